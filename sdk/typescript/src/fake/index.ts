// A host for `node --test`. It opens no socket.

import { setImmediate } from "node:timers/promises";
import { Call } from "../call/call.ts";
import { describe, FUNCTIONS, type FunctionName, invoke } from "../call/functions.ts";
import { callGlobals } from "../call/globals.ts";
import type { Imports } from "../call/imports.ts";
import { Failure } from "../failure.ts";
import type { Plugin } from "../plugin.ts";
import type { Strings } from "../records.ts";
import { type Arguments, lowerArguments } from "./arguments.ts";
import { FakeCloud } from "./cloud.ts";
import { FakeCluster } from "./cluster.ts";
import { instantiate } from "./instance.ts";

export type { SentRequest } from "./cloud.ts";

/** What `host.owner()` answers. */
export const OWNER = "testowner";

type Answer<Name extends FunctionName> = Awaited<ReturnType<NonNullable<Plugin[Name]>>>;

/** Calls take turns, since each replaces some globals. */
let lastCall: Promise<unknown> = Promise.resolve();

export class FakeHost {
  /** The Provider's `spec.config`. */
  config: object;
  /** What `host.secret` answers. */
  secrets: Strings = {};
  /** What `host.nowUnixMs` answers, and what the memo expires by. */
  nowUnixMs = Date.UTC(2026, 0, 1);
  readonly cloud = new FakeCloud();
  readonly cluster = new FakeCluster();
  readonly memo = new Map<string, { value: Uint8Array; expiresUnixMs: number }>();
  readonly logs: string[] = [];
  readonly #plugin: string | URL | Plugin;

  /** Given a module's URL, as from `import.meta.resolve("./app.ts")`, it loads the module anew for each call. */
  constructor(plugin: string | URL | Plugin, config: object = {}) {
    this.#plugin = plugin;
    this.config = config;
  }

  async describe(): Promise<ReturnType<typeof describe>> {
    return describe(await instantiate(this.#plugin));
  }

  /** Gives what the function returns. It rejects with its Failure, or with the error that would be a crash. */
  call<Name extends FunctionName>(name: Name, ...args: Arguments<Name>): Promise<Answer<Name>> {
    const answer = lastCall.then(() => this.#run(name, args));
    lastCall = answer.catch(() => undefined);
    return answer as Promise<Answer<Name>>;
  }

  async #run(name: FunctionName, args: unknown[]): Promise<unknown> {
    const native = Object.entries(globalThis).filter(([key]) => key in callGlobals);
    Object.assign(globalThis, callGlobals);
    try {
      const plugin = await instantiate(this.#plugin);
      const steps = new Call(this.#imports(name)).run(() => invoke(plugin, name, lowerArguments(name, args)));
      let step = steps.next();
      while (!step.done) {
        // If a test's own handler throws, the call ends with that.
        await Promise.resolve(step.value).catch((error) => steps.throw(error));
        await setImmediate();
        step = steps.next();
      }
      if ("error" in step.value) throw Failure.within(step.value.error) ?? step.value.error;
      FUNCTIONS[name].lower(step.value.value as never);
      return step.value.value;
    } finally {
      Object.assign(globalThis, Object.fromEntries(native));
    }
  }

  #imports(name: FunctionName): Imports {
    const mayWrite = FUNCTIONS[name].writes ?? false;
    const host: Imports["host"] = {
      config: () => JSON.stringify(this.config),
      owner: () => OWNER,
      secret: (key) => this.secrets[key] ?? null,
      log: (_, message) => this.logs.push(message),
      nowUnixMs: () => BigInt(this.nowUnixMs),
      random: (length) => crypto.getRandomValues(new Uint8Array(length)),
      cacheGet: (key) => {
        const entry = this.memo.get(key);
        return entry && this.nowUnixMs < entry.expiresUnixMs ? entry.value : null;
      },
      cachePut: (key, value, ttlMs) => this.memo.set(key, { value, expiresUnixMs: this.nowUnixMs + ttlMs }),
    };
    return { host, http: this.cloud.imports(mayWrite), cluster: this.cluster.imports(mayWrite) };
  }
}
