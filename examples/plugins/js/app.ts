// A provider for Mini. wit/provider.wit says what each function must do. To fail, throw a Failure.

import { base64, definePlugin, Failure, host, linuxLabels, type OwnedMachine, path } from "@cloudplug/sdk";
import { config, errors, read, Server, send, servers, types } from "./mini.ts";

const [OWNER_TAG, KEY_TAG] = ["cloudplug-owner", "cloudplug-key"];
const STATES: Record<string, OwnedMachine["state"]> = { active: "running", deleting: "deleting" };

export default definePlugin({
  name: "mini-js",
  version: "0.1.0",
  config,
  example: `config: {endpoint: "https://mini.example"}
egress:
  - url: https://mini.example/v1/
    credential: {scheme: header, secret: mini-token, prefix: "Bearer "}
`,
  getMachine,
  listMachines,
  probe: () => types().then(() => ({ currency: "EUR", settleMs: 10_000 })),

  async listInstanceTypes() {
    return (await types()).map(({ name, cpus, memoryMib, diskGib, gpus }) => {
      const devices = { "ephemeral-storage": `${diskGib}Gi`, "nvidia.com/gpu": gpus || undefined };
      const capacity = { cpu: cpus, memory: `${memoryMib}Mi`, pods: 110, ...devices };
      const reserved = { cpu: "100m", memory: "512Mi" };
      return { name, shape: { labels: linuxLabels(name), capacity, reserved } };
    });
  },

  async listOfferings() {
    return (await types()).flatMap(({ name: instanceType, zones }) =>
      zones.map(({ name: zone, hourlyPrice, inStock }) => {
        return { placement: { instanceType, zone }, hourlyPrice, available: inStock };
      }),
    );
  },

  async createMachine({ key, placement, ...launch }) {
    if (placement.capacityType !== "on-demand") {
      throw new Failure("invalid", "OnDemandOnly", "Mini sells only on-demand servers");
    }
    const made = (await listMachines()).find((machine) => machine.key === key);
    if (made) return made;
    // A new server may not be listed yet. Then the token keeps Mini from making a second one.
    const headers = { "content-type": "application/json", "idempotency-key": launch.idempotencyToken };
    const body = JSON.stringify({
      diskGib: launch.diskGib,
      name: launch.name,
      nodeLabels: launch.labels,
      nodeTaints: [...launch.taints, ...launch.startupTaints],
      tags: { [KEY_TAG]: key, [OWNER_TAG]: host.owner() },
      type: placement.instanceType,
      userData: launch.userData && base64(launch.userData),
      zone: placement.zone,
    });
    return machine(await read(Server, "/servers", { method: "POST", headers, body }));
  },

  async deleteMachine(id) {
    await getMachine(id); // It refuses a server that is someone else's.
    await send(path`/servers/${id}`, { method: "DELETE" });
  },
});

async function getMachine(id: string): Promise<OwnedMachine> {
  const server = await read(Server, path`/servers/${id}`);
  if (server.tags[OWNER_TAG] === host.owner()) return machine(server);
  throw new Failure("invalid", "NotOwned", `this Provider did not make ${id}`);
}

async function listMachines(): Promise<OwnedMachine[]> {
  return (await servers()).filter((server) => server.tags[OWNER_TAG] === host.owner()).map(machine);
}

function machine({ id, type: instanceType, zone, status, fault, tags }: Server): OwnedMachine {
  const cause = fault ?? { code: "error", message: "Mini gives no reason" };
  const state = status === "error" ? errors.ofFault(cause) : (STATES[status] ?? "creating");
  return { id, providerId: `mini://${id}`, state, key: tags[KEY_TAG], placement: { instanceType, zone } };
}
