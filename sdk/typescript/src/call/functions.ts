// Each function that a plugin can export: its interface, and how its arguments and its answer are converted.

import { Failure } from "../failure.ts";
import type { Plugin } from "../plugin.ts";
import type { Machine, Progress } from "../records.ts";
import { jsonSchema, parse } from "../schema.ts";
import * as wire from "./wire.ts";

const NO_CONFIG = JSON.stringify({ type: "object", additionalProperties: false });

interface Signature {
  interface: string;
  writes?: true;
  /** One for each argument. Those beyond it pass as they are. */
  lift?: ((argument: never, plugin: Plugin) => unknown)[];
  lower: (answer: never) => unknown;
}

function parameters(json: string, plugin: Plugin): unknown {
  const value = JSON.parse(json);
  return plugin.parameters ? parse(plugin.parameters, value, "Parameters") : value;
}

function withParameters<T extends { parameters: string }>(lift: (record: T, parameters: unknown) => unknown) {
  return (record: T, plugin: Plugin) => lift(record, parameters(record.parameters, plugin));
}

function lowerCreated(created: Machine & { progress?: Progress }) {
  return [wire.lowerMachine(created), wire.lowerProgress(created.progress)];
}

const { liftGroup, list } = wire;
const write = { writes: true, lower: wire.lowerProgress } as const;

const signatures = {
  probe: { interface: "plugin", lower: wire.lowerTraits },
  poll: { interface: "plugin", lower: wire.lowerProgress },
  listInstanceTypes: { interface: "catalog", lift: [parameters], lower: list(wire.lowerInstanceType) },
  listOfferings: { interface: "catalog", lift: [parameters], lower: list(wire.lowerOffering) },
  createMachine: {
    interface: "machines",
    ...write,
    lift: [withParameters(wire.liftLaunch)],
    lower: lowerCreated,
  },
  getMachine: { interface: "machines", lower: wire.lowerOwnedMachine },
  listMachines: { interface: "machines", lower: list(wire.lowerOwnedMachine) },
  deleteMachine: { interface: "machines", ...write },
  listGroups: { interface: "groups", lower: list(wire.lowerGroup) },
  getGroup: { interface: "groups", lower: wire.lowerGroup },
  listMembers: { interface: "groups", lift: [liftGroup], lower: list(wire.lowerMachine) },
  template: { interface: "groups", lift: [liftGroup], lower: wire.lowerShape },
  resize: { interface: "groups", ...write, lift: [liftGroup] },
  removeMembers: { interface: "groups", ...write, lift: [liftGroup, list(wire.liftMachine)] },
  createGroup: { interface: "group-admin", ...write, lift: [withParameters(wire.liftGroupSpec)] },
  deleteGroup: { interface: "group-admin", ...write, lift: [liftGroup] },
  listNotices: { interface: "notices", lower: list(wire.lowerNotice) },
  requiredGrants: { interface: "grants", lower: (grants: object) => JSON.stringify(grants) },
} satisfies Partial<Record<keyof Plugin, Signature>>;

export type FunctionName = keyof typeof signatures;
export const FUNCTIONS: Record<FunctionName, Signature> = signatures;

export function describe({ name, version, example, config, parameters }: Plugin) {
  const configSchema = config ? jsonSchema(config.schema) : NO_CONFIG;
  return { name, version, example, configSchema, classSchema: parameters && jsonSchema(parameters) };
}

/** Takes the interface's arguments, and gives the answer as the author wrote it. */
export async function invoke(plugin: Plugin, name: FunctionName, args: unknown[]): Promise<unknown> {
  const implementation = plugin[name];
  if (!implementation && name === "poll")
    throw new Failure("unsupported", "NoOperations", "this plugin starts no operation that can be polled");
  if (!implementation)
    throw new Failure("unsupported", "NotExported", `${plugin.name} has no function ${name}`);
  const lifted = args.map(
    (argument, index) => FUNCTIONS[name].lift?.[index]?.(argument as never, plugin) ?? argument,
  );
  return Reflect.apply(implementation, plugin, lifted);
}
