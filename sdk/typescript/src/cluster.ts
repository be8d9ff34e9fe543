// Kubernetes, as far as the Provider's `spec.cluster` grants it.

import { Call } from "./call/call.ts";
import {
  type Imports,
  liftFailure,
  type NodeCondition,
  type Result,
  type WireFailure,
} from "./call/imports.ts";
import type { Failure } from "./failure.ts";
import type { Strings } from "./records.ts";

export type { NodeCondition };

export interface Node {
  name: string;
  providerId: string;
  labels: Strings;
  annotations: Strings;
  /** This Provider made it with `createNodes`. */
  owned: boolean;
}

/** The selector is terms joined by commas: `key`, `!key`, `key=value` and `key!=value`. */
export function listNodes(labelSelector = ""): Node[] {
  return ask((cluster) => cluster.listNodes(labelSelector)).map((node) => ({
    ...node,
    labels: Object.fromEntries(node.labels),
    annotations: Object.fromEntries(node.annotations),
  }));
}

/** The conditions other than `Ready` that are true. */
export function listNodeConditions(): NodeCondition[] {
  return ask((cluster) => cluster.listNodeConditions());
}

/** One whole Node, as the Kubernetes API gives it. */
export function getNode(name: string): unknown {
  return JSON.parse(ask((cluster) => cluster.getNode(name)));
}

export function configMap(name: string): Strings {
  return Object.fromEntries(ask((cluster) => cluster.configMap(name)));
}

/** Gives each Node's failure, or undefined if it was made. */
export function createNodes(nodes: object[]): (Failure | undefined)[] {
  return ask((cluster) => cluster.createNodes(nodes.map((node) => JSON.stringify(node)))).map(failureOf);
}

/** Gives each Node's failure, or undefined if it is gone. */
export function deleteNodes(names: string[]): (Failure | undefined)[] {
  return ask((cluster) => cluster.deleteNodes(names)).map(failureOf);
}

function failureOf(result: Result<void>): Failure | undefined {
  return result.tag === "err" ? liftFailure(result.val) : undefined;
}

/** An import throws its failure as the `payload` of an error. */
function ask<T>(question: (cluster: Imports["cluster"]) => T): T {
  try {
    return question(Call.current().imports.cluster);
  } catch (error) {
    const { payload } = error as { payload?: WireFailure };
    throw payload ? liftFailure(payload) : error;
  }
}
