// Between an author's records and the interface's. Lowering fills in the defaults.

import { Failure } from "../failure.ts";
import type * as records from "../records.ts";
import { liftFailure, lowerFailure, type Pairs, u32 } from "./imports.ts";

const EFFECTS = {
  NoSchedule: "no-schedule",
  PreferNoSchedule: "prefer-no-schedule",
  NoExecute: "no-execute",
} as const;
const STATES = ["creating", "running", "stopped", "deleting"];

/** The bindings would trap on a value of the wrong type, and not say which. */
function check<T>(value: T, fits: boolean, what: string): T {
  if (fits) return value;
  throw new TypeError(`the plugin answered with ${JSON.stringify(value)} in place of ${what}`);
}

function text(value: string, field: string): string {
  return check(value, typeof value === "string", `a string as ${field}`);
}

function count(value: number, field: string): number {
  return check(value, value === u32(value), `a whole number as ${field}`);
}

function optional<T, U>(value: T | null | undefined, convert: (value: T) => U): U | undefined {
  return value === null || value === undefined ? undefined : convert(value);
}

function pairs(record: records.Resources = {}): Pairs {
  return Object.entries(record).flatMap(([key, value]) => (value === undefined ? [] : [[key, `${value}`]]));
}

export function list<T, U>(lower: (item: T) => U): (items: T[]) => U[] {
  return (items) => check(items, Array.isArray(items), "a list").map((item) => lower(item));
}

function lowerTaint({ key, value, effect }: records.Taint) {
  return { key, value: value ?? "", effect: EFFECTS[check(effect, effect in EFFECTS, "a taint's effect")] };
}

function lowerPlacement({ instanceType, zone, capacityType = "on-demand" }: records.Placement) {
  return { instanceType: text(instanceType, "instanceType"), zone, capacityType };
}

export function lowerTraits(traits: records.Traits) {
  const { settleMs, gpuTypes = [], extra } = traits;
  return { ...traits, settleMs: count(settleMs, "settleMs"), gpuTypes, extra: pairs(extra) };
}

export function lowerShape(shape: records.NodeShape) {
  return {
    labels: pairs(shape.labels),
    annotations: pairs(shape.annotations),
    taints: (shape.taints ?? []).map(lowerTaint),
    capacity: pairs(shape.capacity),
    reserved: pairs(shape.reserved),
    extra: pairs(shape.extra),
  };
}

export function lowerInstanceType({ name, shape }: records.InstanceType) {
  return { name: text(name, "name"), shape: lowerShape(shape) };
}

export function lowerOffering(offering: records.Offering) {
  const { placement, labels, pricePending = false, available = true } = offering;
  return {
    placement: lowerPlacement(placement),
    labels: pairs(labels ?? { "topology.kubernetes.io/zone": placement.zone ?? undefined }),
    hourlyPrice: offering.hourlyPrice,
    pricePending,
    available,
    provisionTimeoutMs: optional(offering.provisionTimeoutMs, u32),
    extra: pairs(offering.extra),
  };
}

export function lowerMachine({ id, providerId, state, extra }: records.Machine) {
  const variant =
    state instanceof Failure
      ? { tag: "failed" as const, val: lowerFailure(state) }
      : { tag: check(state, STATES.includes(state), "a machine's state") };
  return { id: text(id, "id"), providerId, state: variant, extra: pairs(extra) };
}

export function lowerOwnedMachine(owned: records.OwnedMachine) {
  const { key, placement, labels, image } = owned;
  return {
    machine: lowerMachine(owned),
    key,
    placement: lowerPlacement(placement),
    labels: pairs(labels),
    image,
  };
}

export function lowerProgress(progress: records.Progress) {
  if (progress === undefined) return { tag: "done" };
  if (progress instanceof Failure) return { tag: "failed", val: lowerFailure(progress) };
  // What is there instead may be the cloud's answer, with user data, so it is not quoted.
  if (typeof progress?.token !== "string") {
    throw new TypeError("a write must return nothing, a Failure, or an operation with a token");
  }
  return { tag: "pending", val: { token: progress.token, pollAfterMs: optional(progress.pollAfterMs, u32) } };
}

export function lowerGroup(group: records.Group) {
  const size = (field: "minSize" | "maxSize" | "initialSize") =>
    optional(group[field], (it) => count(it, field));
  return {
    name: text(group.name, "name"),
    id: text(group.id, "id"),
    key: group.key,
    placement: optional(group.placement, lowerPlacement),
    minSize: size("minSize"),
    maxSize: size("maxSize"),
    targetSize: count(group.targetSize, "targetSize"),
    initialSize: size("initialSize"),
    busy: group.busy ?? false,
    frozen: group.frozen,
    problem: optional(group.problem, lowerFailure),
    options: pairs(group.options),
    extra: pairs(group.extra),
  };
}

export function lowerNotice({ providerId, kind, code, deadline, extra }: records.Notice) {
  const deadlineMs = deadline?.getTime() ?? Number.NaN;
  return {
    providerId: text(providerId, "providerId"),
    kind: check(kind, kind === "reclaim" || kind === "maintenance", "a notice's kind"),
    code: text(code, "code"),
    // A date that could not be read must not hide the notice.
    deadlineUnixMs: deadlineMs >= 0 ? BigInt(deadlineMs) : undefined,
    extra: pairs(extra),
  };
}

/** Only the fake host sends these two. */
export function lowerLaunch(launch: records.Launch) {
  return {
    ...launch,
    placement: lowerPlacement(launch.placement),
    labels: pairs(launch.labels),
    annotations: pairs(launch.annotations),
    taints: launch.taints.map(lowerTaint),
    startupTaints: launch.startupTaints.map(lowerTaint),
    parameters: JSON.stringify(launch.parameters),
    extra: pairs(launch.extra),
  };
}

export function lowerGroupSpec(spec: records.GroupSpec) {
  return {
    ...spec,
    placement: lowerPlacement(spec.placement),
    labels: pairs(spec.labels),
    taints: spec.taints.map(lowerTaint),
    parameters: JSON.stringify(spec.parameters),
    extra: pairs(spec.extra),
  };
}

/** The bindings give null for an option that is none, and an author expects it to be absent. */
function present<T extends object>(record: T): T {
  const entries = Object.entries(record).filter(([, value]) => value !== null && value !== undefined);
  return Object.fromEntries(entries) as T;
}

function liftTaint({ key, value, effect }: ReturnType<typeof lowerTaint>): records.Taint {
  const name = Object.entries(EFFECTS).find(([, wire]) => wire === effect)?.[0];
  return { effect: name as records.Taint["effect"], key, value };
}

export function liftMachine({ state, extra, ...ids }: ReturnType<typeof lowerMachine>): records.Machine {
  const lifted = state.tag === "failed" ? liftFailure(state.val) : state.tag;
  return present({ ...ids, state: lifted, extra: Object.fromEntries(extra) });
}

export function liftGroup(group: ReturnType<typeof lowerGroup>): records.Group {
  return present({
    ...group,
    placement: optional(group.placement, present),
    problem: optional(group.problem, liftFailure),
    options: Object.fromEntries(group.options),
    extra: Object.fromEntries(group.extra),
  });
}

export function liftLaunch(launch: ReturnType<typeof lowerLaunch>, parameters: unknown): records.Launch {
  return present({
    ...launch,
    placement: present(launch.placement),
    labels: Object.fromEntries(launch.labels),
    annotations: Object.fromEntries(launch.annotations),
    taints: launch.taints.map(liftTaint),
    startupTaints: launch.startupTaints.map(liftTaint),
    parameters,
    extra: Object.fromEntries(launch.extra),
  });
}

export function liftGroupSpec(
  spec: ReturnType<typeof lowerGroupSpec>,
  parameters: unknown,
): records.GroupSpec {
  return {
    ...spec,
    placement: present(spec.placement),
    labels: Object.fromEntries(spec.labels),
    taints: spec.taints.map(liftTaint),
    parameters,
    extra: Object.fromEntries(spec.extra),
  };
}
