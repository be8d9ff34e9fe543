import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { QueuedPromise, runJobs } from "../src/engine/promise.ts";

function exercise(Class) {
  const events = [];
  const watch = (name, promise) =>
    promise.then(
      (value) => events.push([name, value]),
      (error) => events.push([name, "rejected", error?.name ?? error]),
    );
  const fail = () => {
    throw "thrown";
  };
  const itself = Class.resolve().then(() => itself);
  // biome-ignore lint/suspicious/noThenProperty: a foreign promise that breaks the rules
  const unruly = { then: (resolve, reject) => [resolve(1), reject(2), fail()] };
  watch("nested", new Class((resolve) => resolve(Class.resolve(1))));
  watch("executor", new Class(fail));
  watch("itself", itself);
  watch("unruly", Class.resolve(unruly));
  watch("catch", Class.reject(1).then(fail).catch(String));
  watch("finally", Class.resolve(1).finally(String));
  watch("all", Class.all([1, Class.resolve(2)]));
  watch("allSettled", Class.allSettled([1, Class.reject(2)]));
  watch("any", Class.any([Class.reject(1)]));
  watch("race", Class.race([Class.withResolvers().promise, 2]));
  return events;
}

test("promises settle as the standard's do, and in the same order", async () => {
  const [ours, native] = [exercise(QueuedPromise), exercise(Promise)];
  assert.deepEqual(ours, []);
  runJobs();
  await setImmediate();
  assert.equal(native.length, 10);
  assert.deepEqual(ours, native);
});
