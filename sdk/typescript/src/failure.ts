// How a function says that it failed.

/** Decides what the host does next. Every kind but `transient` promises that nothing changed. */
export type FailureKind =
  | "not-found"
  | "throttled"
  | "insufficient-capacity"
  | "quota"
  | "conflict"
  | "unauthorized"
  | "invalid"
  | "unsupported"
  | "transient";

export interface FailureDetails {
  requestId?: string;
  retryAfterMs?: number;
  /** It concerns the whole account, not just this group or offering. */
  accountWide?: boolean;
}

const MAX_CAUSES = 16;

/** Throw it to fail a call. Anything else that is thrown is a crash. */
export class Failure extends Error implements FailureDetails {
  override readonly name = "Failure";
  readonly kind: FailureKind;
  /** The cloud's own code, or one of the plugin's. */
  readonly code: string;
  readonly requestId?: string;
  readonly retryAfterMs?: number;
  readonly accountWide: boolean;

  constructor(kind: FailureKind, code: string, message: string, details: FailureDetails = {}) {
    super(message);
    this.kind = kind;
    this.code = code;
    this.requestId = details.requestId;
    this.retryAfterMs = details.retryAfterMs;
    this.accountWide = details.accountWide ?? false;
  }

  /** The error itself or the Failure among its causes, where an HTTP library puts what `fetch` threw. */
  static within(error: unknown): Failure | undefined {
    let link = error;
    for (let depth = 0; depth < MAX_CAUSES && link instanceof Error; depth++) {
      if (link instanceof Failure) return link;
      link = link.cause;
    }
    return undefined;
  }

  /** The Provider has no grant for the call. Optional features degrade on it. */
  get isNotGranted(): boolean {
    return this.code === "EgressDenied" || this.code === "ClusterDenied";
  }
}

/** Runs the steps that follow an accepted write. Something has changed by then, so any failure is transient. */
export async function afterWrite<T>(steps: () => T | Promise<T>): Promise<T> {
  try {
    return await steps();
  } catch (error) {
    const failure = Failure.within(error);
    throw failure ? new Failure("transient", failure.code, failure.message, failure) : error;
  }
}
