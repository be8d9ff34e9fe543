// What the host offers besides `fetch`, the memo and the cluster. Only a call that is running can use it.

import { Call } from "./call/call.ts";
import type { Level } from "./call/imports.ts";

/** Names this cluster and Provider in at most 16 of `a-z0-9`. Mark what you create with it. */
export function owner(): string {
  return Call.current().imports.host.owner();
}

/** A value of a credential whose scheme is `expose`. */
export function secret(key: string): string | undefined {
  return Call.current().imports.host.secret(key) ?? undefined;
}

export function log(level: Level, message: string): void {
  Call.current().imports.host.log(level, message.toWellFormed());
}

export function nowUnixMs(): number {
  return Number(Call.current().imports.host.nowUnixMs());
}
