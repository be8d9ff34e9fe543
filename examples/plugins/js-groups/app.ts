// A provider for Mini's groups. wit/provider.wit says what each function must do. To fail, throw a Failure.

import { definePlugin, Failure, type Group, linuxLabels, type MachineState, path } from "@cloudplug/sdk";
import * as mini from "./mini.ts";

const STATES: Record<string, MachineState> = { active: "running", deleting: "deleting" };

export default definePlugin({
  name: "mini-js-groups",
  version: "0.1.0",
  config: mini.config,
  example: `config: {endpoint: "https://mini.example"}
egress:
  - url: https://mini.example/v1/
    credential: {scheme: header, secret: mini-token, prefix: "Bearer "}
`,

  async probe() {
    await mini.types();
    return { currency: "EUR", settleMs: 10_000 };
  },

  listGroups: async () => (await mini.groups()).map(group),
  getGroup: async (id) => group(await mini.group(id)),

  async listMembers(group) {
    return (await mini.members(group.id)).map(({ id, status, fault }) => {
      const cause = fault ?? { code: "error", message: "Mini gives no reason" };
      const state = status === "error" ? mini.errors.ofFault(cause) : (STATES[status] ?? "creating");
      return { id, providerId: `mini://${id}`, state };
    });
  },

  async template({ id }) {
    const [group, types] = await Promise.all([mini.group(id), mini.types()]);
    const type = types.find(({ name }) => name === group.type);
    if (!type) throw new Failure("invalid", "UnknownType", `Mini does not list the type ${group.type}`);
    const devices = { "ephemeral-storage": `${type.diskGib}Gi`, "nvidia.com/gpu": type.gpus || undefined };
    return {
      labels: { ...group.nodeLabels, ...linuxLabels(type.name), "topology.kubernetes.io/zone": group.zone },
      capacity: { cpu: type.cpus, memory: `${type.memoryMib}Mi`, pods: 110, ...devices },
      reserved: { cpu: "100m", memory: "512Mi" },
    };
  },

  // With expectedSize, Mini answers `conflict` if another hand has changed the group.
  async resize({ id, targetSize: expectedSize }, size) {
    await mini.write("PATCH", path`/groups/${id}`, { size, expectedSize });
  },

  async removeMembers({ id, targetSize: expectedSize }, members) {
    const servers = members.map((member) => member.id);
    await mini.write("POST", path`/groups/${id}/remove`, { servers, expectedSize });
  },
});

function group({ id, name, type, zone, size, minSize, maxSize, busy, fault }: mini.Group): Group {
  const problem = fault ? mini.errors.ofFault(fault) : undefined;
  const placement = { instanceType: type, zone };
  return { id, name, placement, targetSize: size, minSize, maxSize, busy, problem };
}
