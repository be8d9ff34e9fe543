// Mini's API. The host checks each request against the Provider's grants, and adds the token.

import { config } from "cloudplug:provider/host@0.1.2";
import { send } from "cloudplug:provider/http@0.1.2";

/**
 * @import { HttpResponse } from "cloudplug:provider/http@0.1.2"
 * @import { Failure, FailureKind } from "cloudplug:provider/types@0.1.2"
 * @typedef {{code: string, message: string}} Fault
 * @typedef {{name: string, hourlyPrice: number, inStock: boolean}} Zone
 * @typedef {{name: string, cpus: number, memoryMib: number, diskGib: number, gpus: number, zones: Zone[]}} Type
 * @typedef {{id: string, type: string, zone: string, status: string, fault: Fault | null,
 *   tags: Record<string, string>}} Server
 */

/** By Mini's code, or else by the HTTP status. @type {Record<string, FailureKind | undefined>} */
const KINDS = {
  no_such_server: "not-found",
  no_such_route: "invalid",
  invalid: "invalid",
  out_of_stock: "insufficient-capacity",
  quota_exceeded: "quota",
  401: "unauthorized",
  403: "unauthorized",
  429: "throttled",
};

/** @type {(kind: FailureKind, code: string, message: string) => Failure} */
export const failure = (kind, code, message) => ({ kind, code, message, accountWide: kind === "quota" });

/** What is not known to have changed nothing is transient. @param {Fault} fault */
export function classify({ code, message }, status = 0) {
  return failure(KINDS[code] ?? KINDS[status] ?? "transient", code, message);
}

// QuickJS has no TextEncoder or TextDecoder. These go through its native functions, and so are fast.
/** @param {unknown} value */
function encode(value) {
  return Uint8Array.fromBase64(btoa(unescape(encodeURIComponent(JSON.stringify(value)))));
}

/** Undefined if it is not JSON. @param {Uint8Array} bytes */
function decode(bytes) {
  try {
    return JSON.parse(decodeURIComponent(escape(atob(bytes.toBase64()))));
  } catch (error) {
    if (!(error instanceof SyntaxError || error instanceof URIError)) throw error;
  }
}

/** @type {(response: HttpResponse) => Failure} */
function refusal({ status, headers, body }) {
  const fault = decode(body)?.error;
  const unknown = { code: `Http${status}`, message: "the answer is not in Mini's format" };
  const header = new Map(headers.map(([name, value]) => [name.toLowerCase(), value]));
  const seconds = Number(header.get("retry-after"));
  return {
    ...classify(fault?.code && fault.message ? fault : unknown, status),
    requestId: header.get("x-request-id"),
    retryAfterMs: Number.isInteger(seconds) && seconds >= 0 ? Math.min(seconds, 3600) * 1000 : undefined,
  };
}

/** @type {(method: string, path: string, body?: object, idempotencyKey?: string) => any} */
export function call(method, path, body, idempotencyKey = "") {
  const url = `${JSON.parse(config()).endpoint.replace(/\/+$/, "")}/v1${path}`;
  const headers = body ? { "content-type": "application/json", "idempotency-key": idempotencyKey } : {};
  const bytes = body ? encode(body) : new Uint8Array();
  const response = send({ method, url, headers: Object.entries(headers), body: bytes });
  if (response.status < 200 || response.status >= 300) throw refusal(response);
  const answer = method === "DELETE" ? {} : decode(response.body);
  if (!answer) throw failure("transient", "BadResponse", "the answer is not Mini's JSON");
  return answer;
}

/** @type {() => Type[]} */
export const types = () => call("GET", "/types").types;

/** @param {string} id */
export const serverPath = (id) => `/servers/${encodeURIComponent(id)}`;

/** Every page or a failure: a server that is left out would be taken for gone. @returns {Generator<Server>} */
export function* servers() {
  let cursor = "";
  do {
    const page = call("GET", `/servers?limit=1000${cursor}`);
    yield* page.servers;
    cursor = page.next && `&cursor=${encodeURIComponent(page.next)}`;
  } while (cursor);
}
