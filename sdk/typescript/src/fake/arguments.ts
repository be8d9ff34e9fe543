// A test gives only the fields that it cares about, and the plugin gets whole records.

import type { FunctionName } from "../call/functions.ts";
import * as wire from "../call/wire.ts";
import type { Plugin } from "../plugin.ts";
import type { GroupSpec, Launch, Placement } from "../records.ts";

export type Arguments<Name extends FunctionName> = Name extends "createMachine"
  ? [Partial<Launch> & { placement: Placement }]
  : Name extends "createGroup"
    ? [Partial<GroupSpec> & { placement: Placement }]
    : Name extends "listInstanceTypes" | "listOfferings"
      ? [parameters?: object]
      : Parameters<NonNullable<Plugin[Name]>>;

const COMMON = { key: "testkey", name: "test", labels: {}, taints: [], parameters: {}, extra: {} };
const LAUNCH = { ...COMMON, idempotencyToken: "testtoken", annotations: {}, startupTaints: [] };
const GROUP_SPEC = { ...COMMON, minSize: 0, maxSize: 10, size: 0 };

export function lowerArguments(name: FunctionName, args: unknown[]): unknown[] {
  const [first, second] = args as [never, never];
  switch (name) {
    case "listInstanceTypes":
    case "listOfferings":
      return [JSON.stringify(first ?? {})];
    case "createMachine":
      return [wire.lowerLaunch(Object.assign({}, LAUNCH, first))];
    case "createGroup":
      return [wire.lowerGroupSpec(Object.assign({}, GROUP_SPEC, first))];
    case "listMembers":
    case "template":
    case "deleteGroup":
      return [wire.lowerGroup(first)];
    case "resize":
      return [wire.lowerGroup(first), second];
    case "removeMembers":
      return [wire.lowerGroup(first), wire.list(wire.lowerMachine)(second)];
    default:
      return args;
  }
}
