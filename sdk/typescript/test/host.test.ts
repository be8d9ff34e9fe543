import assert from "node:assert/strict";
import { test } from "node:test";
import * as z from "zod";
import { FakeHost } from "../src/fake/index.ts";
import { afterWrite, cluster, defineConfig, Failure, host, memo } from "../src/index.ts";

const ORIGIN = "http://127.0.0.1:1";
const placement = { instanceType: "small" };
const hosting = (functions, config?) => new FakeHost({ name: "test", ...functions }, config);
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

test("a read may not write, unless the grant calls it a read", async () => {
  const fake = hosting({ listMachines: async () => (await fetch(ORIGIN, { method: "POST" })).json() });
  fake.cloud.on("POST", "/", []);
  await assert.rejects(fake.call("listMachines"), { kind: "invalid", code: "EgressDenied" });
  assert.equal(fake.cloud.requests.length, 0);
  fake.cloud.isRead = () => true;
  assert.deepEqual(await fake.call("listMachines"), []);
});

test("the host's failure survives a library's wrapping, and is in doubt after a write", async () => {
  const send = () => fetch(ORIGIN).catch((cause) => Promise.reject(new Error("network error", { cause })));
  const fake = hosting({ probe: send, deleteMachine: () => afterWrite(send) });
  fake.cloud.on("GET", "/", new Failure("throttled", "Paced", "wait", { retryAfterMs: 7 }));
  await assert.rejects(fake.call("probe"), { kind: "throttled", code: "Paced", retryAfterMs: 7 });
  await assert.rejects(fake.call("deleteMachine", "a"), { kind: "transient", code: "Paced" });
});

test("a write whose await was forgotten is still sent, and an aborted one is not", async () => {
  const fake = hosting({
    async deleteMachine(id) {
      const controller = new AbortController();
      fetch(`${ORIGIN}/${id}`, { method: "DELETE", signal: controller.signal }).catch(() => {});
      if (id === "aborted") controller.abort();
    },
  });
  await Promise.all([fake.call("deleteMachine", "aborted"), fake.call("deleteMachine", "forgotten")]);
  assert.deepEqual(
    fake.cloud.requests.map(({ url }) => url.pathname),
    ["/forgotten"],
  );
});

test("short timers run in order, a sleep fails, and so does a wait for nothing", async () => {
  const order = [];
  const fake = hosting({
    async probe() {
      clearTimeout(setTimeout(() => order.push("cleared"), 1));
      await Promise.all([20, 10].map((ms) => sleep(ms).then(() => order.push(ms))));
      return { settleMs: 0 };
    },
    poll: () => sleep(5000),
    listMachines: () => new Promise(() => {}),
  });
  await fake.call("probe");
  assert.deepEqual(order, [10, 20]);
  await assert.rejects(fake.call("poll", "a"), { kind: "transient", code: "PluginSlept" });
  await assert.rejects(fake.call("listMachines"), /nothing is left to settle/);
});

test("a module's state lasts for one call, and the memo until it expires", async () => {
  const source = `let calls = 0; export default { probe: () => ({ settleMs: ++calls }) }; //`;
  const stateful = new FakeHost(`data:text/javascript,${encodeURIComponent(source)}`);
  assert.deepEqual(
    [await stateful.call("probe"), await stateful.call("probe")],
    [{ settleMs: 1 }, { settleMs: 1 }],
  );

  let loads = 0;
  const fake = hosting({ probe: () => memo.getOr("traits", 1000, () => ({ settleMs: ++loads })) });
  await fake.call("probe");
  assert.deepEqual(await fake.call("probe"), { settleMs: 1 });
  fake.nowUnixMs += 1000;
  assert.deepEqual(await fake.call("probe"), { settleMs: 2 });
  assert.throws(host.owner, /no call is running/);
});

test("config and parameters get their defaults, and give their schemas", async () => {
  const config = defineConfig(z.strictObject({ region: z.string().default("north") }));
  const parameters = z.object({ image: z.string().default("linux") });
  const createMachine = (launch) => ({
    id: `${config().region}/${launch.parameters.image}`,
    state: "running",
  });
  const fake = hosting({ config, parameters, createMachine });
  assert.equal((await fake.call("createMachine", { placement })).id, "north/linux");
  const { configSchema, classSchema } = await fake.describe();
  assert.deepEqual(JSON.parse(configSchema).properties, { region: { type: "string", default: "north" } });
  assert.match(classSchema, /image/);
  fake.config = { region: 1 };
  await assert.rejects(fake.call("createMachine", { placement }), {
    code: "InvalidConfig",
    message: /^region: /,
  });
});

test("an answer that the interface cannot hold is named", async () => {
  const fake = hosting({
    listGroups: () => [{ name: "a", id: 7, targetSize: 1 }],
    deleteMachine: () => true,
  });
  await assert.rejects(fake.call("listGroups"), /7 in place of a string as id/);
  await assert.rejects(fake.call("deleteMachine", "a"), /a write must return nothing/);
  await assert.rejects(fake.call("poll", "a"), { kind: "unsupported", code: "NoOperations" });
});

test("only a write changes Nodes, and only the plugin's own", async () => {
  const node = (name) => ({ metadata: { name, labels: { name } } });
  const codes = [];
  const change = () => {
    const failures = [...cluster.createNodes([node("fake"), node("real")]), ...cluster.deleteNodes(["real"])];
    codes.push(failures.map((failure) => failure?.code));
  };
  const listMachines = () =>
    cluster.listNodes("name!=real").map(({ name }) => ({ id: name, state: "running", placement }));
  const fake = hosting({ poll: change, deleteMachine: change, listMachines });
  fake.cluster.nodes.push(node("real"));
  await fake.call("poll", "a");
  await fake.call("deleteMachine", "a");
  assert.deepEqual(codes, [Array(3).fill("ClusterDenied"), [undefined, "AlreadyExists", "ClusterDenied"]]);
  assert.deepEqual(await fake.call("listMachines"), [{ id: "fake", state: "running", placement }]);
  fake.cluster.isGranted = false;
  await assert.rejects(fake.call("listMachines"), { isNotGranted: true });
});
