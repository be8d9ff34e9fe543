// A provider for Mini. Each export is an interface of wit/provider.wit, which says what it must do.
// To fail, throw a Failure. Throwing an Error is a crash.

import { owner } from "cloudplug:provider/host@0.1.2";
import * as mini from "./mini.js";

/**
 * @import { Launch, OwnedMachine } from "cloudplug:provider/machines@0.1.2"
 * @import { MachineState, NodeShape } from "cloudplug:provider/types@0.1.2"
 */

const OWNER_TAG = "cloudplug-owner";
const KEY_TAG = "cloudplug-key";
const ON_DEMAND = "on-demand";
const EFFECTS = {
  "no-schedule": "NoSchedule",
  "prefer-no-schedule": "PreferNoSchedule",
  "no-execute": "NoExecute",
};
const CONFIG_SCHEMA = {
  type: "object",
  properties: { endpoint: { type: "string", description: "Mini's origin, without /v1" } },
  required: ["endpoint"],
  additionalProperties: false,
};
const EXAMPLE = `config: {endpoint: "https://mini.example"}
egress:
  - url: https://mini.example/v1/
    credential: {scheme: header, secret: mini-token, prefix: "Bearer "}
`;

/** @type {typeof import("cloudplug:provider/plugin@0.1.2")} */
export const plugin = {
  describe() {
    return {
      name: "mini-js",
      version: "0.1.0",
      configSchema: JSON.stringify(CONFIG_SCHEMA),
      example: EXAMPLE,
    };
  },

  probe() {
    mini.types();
    return { gpuTypes: [], currency: "EUR", settleMs: 10_000, extra: [] };
  },

  poll() {
    throw mini.failure("unsupported", "NoOperations", "Mini has no operations to poll");
  },
};

/** @type {typeof import("cloudplug:provider/catalog@0.1.2")} */
export const catalog = {
  listInstanceTypes() {
    return mini.types().map((type) => ({ name: type.name, shape: shape(type) }));
  },

  listOfferings() {
    return mini.types().flatMap((type) =>
      type.zones.map((zone) => ({
        placement: { instanceType: type.name, zone: zone.name, capacityType: ON_DEMAND },
        labels: [["topology.kubernetes.io/zone", zone.name]],
        hourlyPrice: zone.hourlyPrice,
        pricePending: false,
        available: zone.inStock,
        extra: [],
      })),
    );
  },
};

/** @type {typeof import("cloudplug:provider/machines@0.1.2")} */
export const machines = {
  createMachine(launch) {
    if (launch.placement.capacityType !== ON_DEMAND) {
      throw mini.failure("invalid", "OnDemandOnly", "Mini sells only on-demand servers");
    }
    // A new server may not be listed yet. Then the token keeps Mini from making a second one.
    const { machine } =
      machines.listMachines().find(({ key }) => key === launch.key) ??
      ownedMachine(mini.call("POST", "/servers", order(launch), launch.idempotencyToken));
    return [machine, { tag: "done" }];
  },

  getMachine(id) {
    const server = mini.call("GET", mini.serverPath(id));
    if (server.tags[OWNER_TAG] !== owner()) {
      throw mini.failure("invalid", "NotOwned", `this Provider did not make ${id}`);
    }
    return ownedMachine(server);
  },

  listMachines() {
    const us = owner();
    const ours = mini.servers().filter((server) => server.tags[OWNER_TAG] === us);
    return ours.map(ownedMachine).toArray();
  },

  deleteMachine(id) {
    machines.getMachine(id); // It refuses a server that is someone else's.
    mini.call("DELETE", mini.serverPath(id));
    return { tag: "done" };
  },
};

/** @type {(type: mini.Type) => NodeShape} */
function shape({ name, cpus, memoryMib, diskGib, gpus }) {
  return {
    labels: Object.entries({
      "kubernetes.io/os": "linux",
      "kubernetes.io/arch": "amd64",
      "node.kubernetes.io/instance-type": name,
    }),
    annotations: [],
    taints: [],
    capacity: Object.entries({
      cpu: `${cpus}`,
      memory: `${memoryMib}Mi`,
      "ephemeral-storage": `${diskGib}Gi`,
      pods: "110",
      ...(gpus > 0 && { "nvidia.com/gpu": `${gpus}` }),
    }),
    reserved: Object.entries({ cpu: "100m", memory: "512Mi" }),
    extra: [],
  };
}

/** Never log this: the user data may hold a join token. @param {Launch} launch */
function order(launch) {
  const taints = [...launch.taints, ...launch.startupTaints];
  return {
    diskGib: launch.diskGib ?? undefined,
    name: launch.name,
    nodeLabels: Object.fromEntries(launch.labels),
    nodeTaints: taints.map(({ effect, key, value }) => ({ effect: EFFECTS[effect], key, value })),
    tags: { [KEY_TAG]: launch.key, [OWNER_TAG]: owner() },
    type: launch.placement.instanceType,
    userData: launch.userData?.toBase64(),
    zone: launch.placement.zone ?? "",
  };
}

/** @type {(server: mini.Server) => MachineState} */
function state({ status, fault }) {
  switch (status) {
    case "active":
      return { tag: "running" };
    case "deleting":
      return { tag: "deleting" };
    case "error":
      return {
        tag: "failed",
        val: mini.classify(fault ?? { code: "error", message: "Mini gives no reason" }),
      };
    default:
      return { tag: "creating" };
  }
}

/** @type {(server: mini.Server) => OwnedMachine} */
function ownedMachine(server) {
  return {
    machine: { id: server.id, providerId: `mini://${server.id}`, state: state(server), extra: [] },
    key: server.tags[KEY_TAG],
    placement: { instanceType: server.type, zone: server.zone, capacityType: ON_DEMAND },
    labels: [],
  };
}
