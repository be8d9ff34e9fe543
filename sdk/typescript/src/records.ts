// The records of wit/provider.wit, whose comments say what each field means. What is optional has a default.

import type { Failure } from "./failure.ts";

export type Strings = Record<string, string>;
/** Kubernetes quantities by name. One that is undefined is left out. */
export type Resources = Record<string, string | number | undefined>;

export interface Taint {
  key: string;
  value: string;
  effect: "NoSchedule" | "PreferNoSchedule" | "NoExecute";
}

export interface NodeShape {
  labels?: Strings;
  annotations?: Strings;
  taints?: Taint[];
  capacity: Resources & { cpu: string | number; memory: string | number; pods: string | number };
  reserved?: Resources;
  extra?: Strings;
}

export interface Placement {
  instanceType: string;
  zone?: string;
  /** By default `on-demand`. */
  capacityType?: "on-demand" | "spot" | "reserved";
}

/** A machine that has failed has the reason as its state. */
export type MachineState = "creating" | "running" | "stopped" | "deleting" | Failure;

export interface Machine {
  id: string;
  providerId?: string;
  state: MachineState;
  extra?: Strings;
}

export interface OwnedMachine extends Machine {
  /** Undefined only for a machine taken over from another controller. */
  key: string | undefined;
  placement: Placement;
  labels?: Strings;
  image?: string;
}

/** The host hands the token to `poll`. */
export interface Operation {
  token: string;
  pollAfterMs?: number;
}

/** Nothing if the write is done, an operation if it goes on, and a Failure if it was accepted and then failed. */
// biome-ignore lint/suspicious/noConfusingVoidType: a function with no `return` has to fit
export type Progress = void | Operation | Failure;

export interface Traits {
  settleMs: number;
  currency?: string;
  gpuLabel?: string;
  gpuTypes?: string[];
  extra?: Strings;
}

export interface InstanceType {
  name: string;
  shape: NodeShape;
}

export interface Offering {
  placement: Placement;
  /** By default, the placement's zone as `topology.kubernetes.io/zone`. */
  labels?: Strings;
  hourlyPrice?: number;
  pricePending?: boolean;
  /** By default true. */
  available?: boolean;
  provisionTimeoutMs?: number;
  extra?: Strings;
}

export interface Group {
  name: string;
  id: string;
  targetSize: number;
  key?: string;
  placement?: Placement;
  minSize?: number;
  maxSize?: number;
  initialSize?: number;
  busy?: boolean;
  frozen?: string;
  problem?: Failure;
  options?: Strings;
  extra?: Strings;
}

export interface GroupSpec<Parameters = unknown> {
  key: string;
  name: string;
  placement: Placement;
  minSize: number;
  maxSize: number;
  size: number;
  labels: Strings;
  taints: Taint[];
  parameters: Parameters;
  extra: Strings;
}

export interface Launch<Parameters = unknown> {
  key: string;
  idempotencyToken: string;
  name: string;
  placement: Placement;
  labels: Strings;
  annotations: Strings;
  taints: Taint[];
  startupTaints: Taint[];
  diskGib?: number;
  /** It may hold a join token: keep it out of logs and operation tokens. */
  userData?: Uint8Array;
  parameters: Parameters;
  extra: Strings;
}

export interface Notice {
  providerId: string;
  kind: "reclaim" | "maintenance";
  code: string;
  deadline?: Date;
  extra?: Strings;
}

/** The labels that the kubelet gives a Linux Node of this type. */
export function linuxLabels(instanceType: string, architecture = "amd64"): Strings {
  return {
    "kubernetes.io/os": "linux",
    "kubernetes.io/arch": architecture,
    "node.kubernetes.io/instance-type": instanceType,
  };
}
