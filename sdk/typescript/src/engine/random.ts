// Randomness from the host. The engine's own is seeded as the plugin is built, and would repeat in every call.

import { Call } from "../call/call.ts";
import { bytesOf } from "./encoding.ts";

const seededRandom = Math.random;
const pool: number[] = [];

function getRandomValues<T extends ArrayBufferView>(array: T): T {
  bytesOf(array).set(Call.current().imports.host.random(array.byteLength));
  return array;
}

function randomUUID(): string {
  const digits = getRandomValues(new Uint8Array(16)).toHex();
  const variant = "89ab"[Number.parseInt(digits.charAt(16), 16) % 4];
  return digits.replace(/(.{8})(.{4}).(.{3}).(.{3})/, `$1-$2-4$3-${variant}$4-`);
}

export const crypto = { getRandomValues, randomUUID };

export function random(): number {
  // Libraries make up keys as they load.
  if (!Call.isRunning) return seededRandom();
  if (pool.length === 0) pool.push(...getRandomValues(new Uint32Array(64)));
  return (pool.pop() ?? 0) / 2 ** 32;
}
