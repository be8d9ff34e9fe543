// The event loop of one call. The engine and the fake host both drive it, so they behave alike.

import { Failure } from "../failure.ts";
import { type Imports, liftFailure, type WireRequest, type WireResponse } from "./imports.ts";

/** Timers take no real time. This much lets a library yield or debounce; more is a sleep. */
const MAX_SKIPPED_MS = 1000;

export type Outcome = { value: unknown } | { error: unknown };

interface Exchange {
  request: WireRequest;
  resolve(response: WireResponse): void;
  reject(error: unknown): void;
}

interface Timer {
  dueMs: number;
  periodMs: number | undefined;
  callback(): void;
}

let running: Call | undefined;

export class Call {
  readonly imports: Imports;
  /** Undefined while the function is at work. */
  outcome: Outcome | undefined;
  #unsent: Exchange[] = [];
  readonly #timers = new Map<number, Timer>();
  #lastTimer = 0;
  #skippedMs = 0;

  constructor(imports: Imports) {
    this.imports = imports;
  }

  static get isRunning(): boolean {
    return running !== undefined;
  }

  static current(): Call {
    if (running) return running;
    throw new Error(
      "no call is running, so there is no host. A module's top level runs once, as the plugin is built: " +
        "move this into one of the plugin's functions",
    );
  }

  /**
   * Runs `work` until it has an outcome. After each yield, the driver must run every promise job and let
   * the yielded promise settle.
   */
  *run(work: () => Promise<unknown>): Generator<unknown, Outcome> {
    running = this;
    try {
      work().then(
        (value) => this.end({ value }),
        (error) => this.end({ error }),
      );
      yield;
      while (!this.outcome) yield this.#unsent.length > 0 ? this.#flush() : this.#fireNextTimer();
      // A request whose `await` was forgotten must not be reported as done and never sent.
      if ("value" in this.outcome && this.#unsent.length > 0) {
        yield this.imports.http.sendAll(this.#unsent.map(({ request }) => request));
      }
      return this.outcome;
    } finally {
      running = undefined;
    }
  }

  /** The first outcome stands. */
  end(outcome: Outcome): void {
    this.outcome ??= outcome;
  }

  /** Requests wait until nothing else can run, and then go together. */
  send(request: WireRequest, signal: AbortSignal): Promise<WireResponse> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const exchange = { request, resolve, reject };
      this.#unsent.push(exchange);
      signal.addEventListener("abort", () => {
        this.#unsent = this.#unsent.filter((other) => other !== exchange);
        reject(signal.reason);
      });
    });
  }

  startTimer(callback: () => void, delayMs: number, repeats: boolean): number {
    const waitMs = Math.max(Number(delayMs) || 1, 1);
    const timer = { callback, dueMs: this.#skippedMs + waitMs, periodMs: repeats ? waitMs : undefined };
    this.#timers.set(++this.#lastTimer, timer);
    return this.#lastTimer;
  }

  stopTimer(id: number): void {
    this.#timers.delete(id);
  }

  #flush(): Promise<void> {
    const exchanges = this.#unsent.splice(0);
    const answers = this.imports.http.sendAll(exchanges.map(({ request }) => request));
    return Promise.resolve(answers).then((results) => {
      results.forEach((result, index) => {
        if (result.tag === "ok") exchanges[index]?.resolve(result.val);
        else exchanges[index]?.reject(liftFailure(result.val));
      });
    });
  }

  #fireNextTimer(): void {
    const [id, timer] = [...this.#timers].sort(([, a], [, b]) => a.dueMs - b.dueMs)[0] ?? [];
    if (id === undefined || timer === undefined) {
      this.end({ error: new Error("the function awaits a promise that nothing is left to settle") });
    } else if (timer.dueMs > MAX_SKIPPED_MS) {
      const message =
        `the plugin waits ${timer.dueMs} ms for timers, but it must never sleep or retry; ` +
        "turn off its HTTP library's retries, and throw a Failure or return an operation";
      this.end({ error: new Failure("transient", "PluginSlept", message) });
    } else {
      this.#skippedMs = timer.dueMs;
      if (timer.periodMs === undefined) this.#timers.delete(id);
      else timer.dueMs += timer.periodMs;
      try {
        timer.callback();
      } catch (error) {
        this.end({ error });
      }
    }
  }
}
