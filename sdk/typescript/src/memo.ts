// Slow-changing facts that outlive one call, as JSON. Never sizes or members; the host may forget at any time.

import { Call } from "./call/call.ts";
import { u32 } from "./call/imports.ts";

export function get<T>(key: string): T | undefined {
  const bytes = Call.current().imports.host.cacheGet(key);
  return bytes?.length ? JSON.parse(new TextDecoder().decode(bytes)) : undefined;
}

export function put(key: string, value: unknown, ttlMs: number): void {
  Call.current().imports.host.cachePut(key, new TextEncoder().encode(JSON.stringify(value)), u32(ttlMs));
}

/** The remembered value, or else what `load` gives. A failure is not remembered. */
export async function getOr<T>(key: string, ttlMs: number, load: () => T | Promise<T>): Promise<T> {
  const known = get<T>(key);
  if (known !== undefined) return known;
  const value = await load();
  put(key, value, ttlMs);
  return value;
}
