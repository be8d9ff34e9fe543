// From a cloud's errors to failures.

import { Failure, type FailureKind } from "./failure.ts";
import { nowUnixMs } from "./host.ts";
import { excerpt } from "./http.ts";

/** An error in the cloud's own words. */
export interface Fault {
  code: string;
  message: string;
}

interface Rules {
  /** By the cloud's code. Only this can give `not-found`: a 404 may come from a wrong URL or a proxy. */
  kinds: Record<string, FailureKind>;
  /** The codes that concern the whole account. */
  accountWide?: string[];
  /** Finds the fault in a body, or gives undefined or throws. By default `{code, message}`, bare or in `error`. */
  fault?: (body: string) => Fault | undefined;
  /** By default `x-request-id`. */
  requestIdHeader?: string;
}

/** Classifies one cloud's errors. What is not known to have changed nothing is transient. */
export class Classifier {
  readonly #rules: Required<Rules>;

  constructor(rules: Rules) {
    this.#rules = { accountWide: [], fault: jsonFault, requestIdHeader: "x-request-id", ...rules };
  }

  /** For a fault that a record holds, such as a failed server's. */
  ofFault({ code, message }: Fault): Failure {
    const accountWide = this.#rules.accountWide.includes(code);
    return new Failure(this.#kind(code) ?? "transient", code, message, { accountWide });
  }

  /** For an answer that is not a success. It reads the body. */
  async ofResponse(response: Response): Promise<Failure> {
    const { status, headers } = response;
    const body = await response.text();
    const fault = this.#fault(body);
    const details = {
      requestId: headers.get(this.#rules.requestIdHeader) || undefined,
      retryAfterMs: retryAfterMs(headers),
      accountWide: fault && this.#rules.accountWide.includes(fault.code),
    };
    if (fault) {
      return new Failure(this.#kind(fault.code) ?? statusKind(status), fault.code, fault.message, details);
    }
    // It is probably not the cloud's, so it is believed only if it asks us to authenticate or slow down.
    const kind = status === 401 || status === 429 ? statusKind(status) : "transient";
    const message = `an answer that is not in the cloud's format: ${excerpt(body)}`;
    return new Failure(kind, `Http${status}`, message, details);
  }

  #kind(code: string): FailureKind | undefined {
    return Object.hasOwn(this.#rules.kinds, code) ? this.#rules.kinds[code] : undefined;
  }

  #fault(body: string): Fault | undefined {
    try {
      return this.#rules.fault(body);
    } catch {
      return undefined;
    }
  }
}

/** `Retry-After`, given in seconds or as a date. */
export function retryAfterMs(headers: Headers): number | undefined {
  const value = headers.get("retry-after")?.trim() ?? "";
  if (/^\d+$/.test(value)) return Number(value) * 1000;
  // Date.parse finds a date in almost anything, such as "-1".
  const date = value.endsWith(" GMT") ? Date.parse(value) : Number.NaN;
  return Number.isNaN(date) ? undefined : Math.max(0, date - nowUnixMs());
}

function jsonFault(body: string): Fault | undefined {
  const json = JSON.parse(body);
  const { code, message } = json.error ?? json;
  const isFault = ["string", "number"].includes(typeof code) && typeof message === "string";
  return isFault ? { code: `${code}`, message } : undefined;
}

function statusKind(status: number): FailureKind {
  if (status === 401 || status === 403) return "unauthorized";
  if (status === 409 || status === 412) return "conflict";
  if (status === 429) return "throttled";
  return status >= 400 && status < 499 && status !== 408 ? "invalid" : "transient";
}
