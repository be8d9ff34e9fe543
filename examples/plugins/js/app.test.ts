// `node --test` runs the plugin against a fake host, with no build and no cloud.

import assert from "node:assert/strict";
import { test } from "node:test";
import { FakeHost, OWNER } from "@cloudplug/sdk/fake";

const placement = { instanceType: "small", zone: "north" };
const tags = { "cloudplug-owner": OWNER, "cloudplug-key": "k1" };
const server = { id: "srv-1", type: "small", zone: "north", status: "active", tags };

const start = () => new FakeHost(import.meta.resolve("./app.ts"), { endpoint: "http://127.0.0.1:1" });

test("a repeated create buys one server", async () => {
  const host = start();
  host.cloud.on("GET", "/servers", { servers: [], next: null }, { servers: [server], next: null });
  host.cloud.on("POST", "/servers", server);

  for (let turn = 0; turn < 2; turn++) {
    const machine = await host.call("createMachine", { key: "k1", placement });
    assert.equal(machine.providerId, "mini://srv-1");
  }
  const orders = host.cloud.requests.filter(({ method }) => method === "POST");
  assert.equal(orders.length, 1);
  assert.deepEqual(JSON.parse(orders[0].body).tags, tags);
});

test("a stock-out lets the host buy elsewhere", async () => {
  const host = start();
  const error = { code: "out_of_stock", message: "none left" };
  host.cloud.on("GET", "/servers", { servers: [], next: null });
  host.cloud.on("POST", "/servers", Response.json({ error }, { status: 409 }));

  await assert.rejects(host.call("createMachine", { placement }), { kind: "insufficient-capacity" });
});

test("someone else's server is not deleted", async () => {
  const host = start();
  host.cloud.on("GET", "/servers/srv-1", { ...server, tags: {} });

  await assert.rejects(host.call("deleteMachine", "srv-1"), { code: "NotOwned" });
  assert.equal(host.cloud.requests.length, 1);
});
