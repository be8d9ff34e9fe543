// A Promise whose jobs we can run.
//
// The engine runs its own promise jobs only after an export has returned, which is too late for its answer.
// So the build turns each `async` function into a generator that uses the global Promise, and this replaces that.

type Settled = { state: "fulfilled" | "rejected"; value: unknown };
type Handler = ((value: unknown) => unknown) | null | undefined;
type Settle = (value?: unknown) => void;

let jobs: (() => void)[] = [];

export function queueMicrotask(job: () => void): void {
  jobs.push(job);
}

export function runJobs(): void {
  while (jobs.length > 0) {
    const batch = jobs;
    jobs = [];
    for (const job of batch) job();
  }
}

export class QueuedPromise {
  #settled: Settled | undefined;
  #reactions: ((settled: Settled) => void)[] = [];

  constructor(executor: (resolve: Settle, reject: Settle) => void) {
    this.#follow(executor);
  }

  static resolve(value: unknown): QueuedPromise {
    return value instanceof QueuedPromise ? value : new QueuedPromise((resolve) => resolve(value));
  }

  // biome-ignore lint/suspicious/noThenProperty: it is a promise
  then(onFulfilled?: Handler, onRejected?: Handler): QueuedPromise {
    return new QueuedPromise((resolve, reject) => {
      const react = ({ state, value }: Settled) => {
        const [handler, passOn] = state === "fulfilled" ? [onFulfilled, resolve] : [onRejected, reject];
        try {
          if (typeof handler === "function") resolve(handler(value));
          else passOn(value);
        } catch (error) {
          reject(error);
        }
      };
      const settled = this.#settled;
      if (settled) queueMicrotask(() => react(settled));
      else this.#reactions.push(react);
    });
  }

  /** Only the first thing that `source` does counts. */
  #follow(source: (resolve: Settle, reject: Settle) => void): void {
    let isDecided = false;
    const once = (decide: Settle) => (value: unknown) => {
      if (isDecided) return;
      isDecided = true;
      decide(value);
    };
    const reject = once((value) => this.#settle({ state: "rejected", value }));
    try {
      source(
        once((value) => this.#resolve(value)),
        reject,
      );
    } catch (error) {
      reject(error);
    }
  }

  #resolve(value: unknown): void {
    try {
      if (value === this) throw new TypeError("a promise cannot resolve to itself");
      const then = Object(value) === value ? (value as { then?: unknown }).then : undefined;
      if (typeof then === "function") queueMicrotask(() => this.#follow(then.bind(value)));
      else this.#settle({ state: "fulfilled", value });
    } catch (error) {
      this.#settle({ state: "rejected", value: error });
    }
  }

  #settle(settled: Settled): void {
    this.#settled = settled;
    for (const react of this.#reactions.splice(0)) queueMicrotask(() => react(settled));
  }
}

// The standard's other methods work on any promise class, so the engine's own serve.
for (const [ours, native] of [
  [QueuedPromise, Promise],
  [QueuedPromise.prototype, Promise.prototype],
] as const) {
  for (const key of Reflect.ownKeys(native).filter((key) => !Object.hasOwn(ours, key))) {
    Object.defineProperty(ours, key, Object.getOwnPropertyDescriptor(native, key) ?? {});
  }
}
