// The globals that the other polyfills take hold of as they load.

import { TextDecoder, TextEncoder } from "./encoding.ts";
import { QueuedPromise, queueMicrotask } from "./promise.ts";

Object.assign(globalThis, {
  self: globalThis,
  Promise: QueuedPromise,
  queueMicrotask,
  TextDecoder,
  TextEncoder,
});

// The engine's own would wait for a job that never runs.
Array.fromAsync = async (items: AsyncIterable<unknown>, map = (item: unknown, _index: number) => item) => {
  const all: unknown[] = [];
  for await (const item of items) all.push(await map(item, all.length));
  return all;
};
