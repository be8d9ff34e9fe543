// `node --test` runs the plugin against a fake host, with no build and no cloud.

import assert from "node:assert/strict";
import { test } from "node:test";
import { FakeHost } from "@cloudplug/sdk/fake";

const sizes = { size: 2, minSize: 0, maxSize: 10, busy: false };
const workers = { id: "grp-1", name: "workers", type: "small", zone: "north", nodeLabels: {}, ...sizes };

const start = () => new FakeHost(import.meta.resolve("./app.ts"), { endpoint: "http://127.0.0.1:1" });

test("a listing has every page", async () => {
  const host = start();
  const last = { groups: [{ ...workers, id: "grp-2", name: "batch" }], next: null };
  host.cloud.on("GET", "/groups", { groups: [workers], next: "a&b" }, last);

  const names = (await host.call("listGroups")).map(({ name }) => name);
  assert.deepEqual(names, ["workers", "batch"]);
  assert.equal(host.cloud.requests[1].url.searchParams.get("cursor"), "a&b");
});

test("a resize of a group that has changed is a conflict", async () => {
  const host = start();
  const error = { code: "conflict", message: "its size is 5" };
  host.cloud.on("GET", "/groups/grp-1", workers);
  host.cloud.on("PATCH", "/groups/grp-1", Response.json({ error }, { status: 409 }));

  const group = await host.call("getGroup", "grp-1");
  await assert.rejects(host.call("resize", group, 3), { kind: "conflict" });
  assert.deepEqual(JSON.parse(host.cloud.requests[1].body), { size: 3, expectedSize: 2 });
});
