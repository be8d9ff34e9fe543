// The host's functions, as the engine's bindings present them. The fake host has the same.

import { Failure, type FailureKind } from "../failure.ts";

export type Pairs = [string, string][];
export type Level = "debug" | "info" | "warn" | "error";
export type Result<T> = { tag: "ok"; val: T } | { tag: "err"; val: WireFailure };

export interface WireFailure {
  kind: FailureKind;
  code: string;
  message: string;
  requestId?: string | null;
  retryAfterMs?: number | null;
  accountWide: boolean;
}

export interface WireRequest {
  method: string;
  url: string;
  headers: Pairs;
  body: Uint8Array<ArrayBuffer>;
}

export interface WireResponse {
  status: number;
  headers: Pairs;
  body: Uint8Array<ArrayBuffer>;
}

export interface WireNode {
  name: string;
  providerId: string;
  labels: Pairs;
  annotations: Pairs;
  owned: boolean;
}

export interface NodeCondition {
  providerId: string;
  /** The condition's `type`. */
  name: string;
  reason: string;
  message: string;
}

export interface Imports {
  host: {
    config(): string;
    owner(): string;
    secret(key: string): string | null;
    log(level: Level, message: string): void;
    nowUnixMs(): bigint;
    random(length: number): Uint8Array;
    cacheGet(key: string): Uint8Array | null;
    cachePut(key: string, value: Uint8Array, ttlMs: number): void;
  };
  http: {
    /** Only the fake host answers with a promise. */
    sendAll(requests: WireRequest[]): Result<WireResponse>[] | Promise<Result<WireResponse>[]>;
  };
  cluster: {
    listNodes(labelSelector: string): WireNode[];
    listNodeConditions(): NodeCondition[];
    getNode(name: string): string;
    configMap(name: string): Pairs;
    createNodes(nodes: string[]): Result<void>[];
    deleteNodes(names: string[]): Result<void>[];
  };
}

/** The nearest wait that the interface can hold. */
export function u32(ms: number): number {
  return Math.min(Math.max(Math.ceil(ms) || 0, 0), 2 ** 32 - 1);
}

export function liftFailure({
  kind,
  code,
  message,
  requestId,
  retryAfterMs,
  accountWide,
}: WireFailure): Failure {
  const details = { requestId: requestId ?? undefined, retryAfterMs: retryAfterMs ?? undefined, accountWide };
  return new Failure(kind, code, message, details);
}

/** Half of a surrogate pair, which cutting a cloud's text can leave, has no UTF-8. */
export function lowerFailure({
  kind,
  code,
  message,
  requestId,
  retryAfterMs,
  accountWide,
}: Failure): WireFailure {
  return {
    kind,
    code: `${code}`.toWellFormed(),
    message: message.toWellFormed(),
    requestId: requestId?.toWellFormed(),
    retryAfterMs: retryAfterMs === undefined ? undefined : u32(retryAfterMs),
    accountWide,
  };
}
