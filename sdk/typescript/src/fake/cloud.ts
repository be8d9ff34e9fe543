// The fake host's HTTP: a test scripts the answers, and reads the requests.

import {
  type Imports,
  lowerFailure,
  type Result,
  type WireRequest,
  type WireResponse,
} from "../call/imports.ts";
import { Failure } from "../failure.ts";

export interface SentRequest {
  method: string;
  url: URL;
  headers: Headers;
  body: string;
}

/** A Failure is one of the host's own, such as a lost answer. Any other object is a 200 with that JSON. */
type Reply = Response | Failure | object;
type Handler = (request: SentRequest) => Reply | undefined | Promise<Reply | undefined>;

export class FakeCloud {
  /** Those that the host would have sent. */
  readonly requests: SentRequest[] = [];
  /** What a read function may send. Replace it where the grants have `readActions`. */
  isRead = (request: SentRequest): boolean => request.method === "GET" || request.method === "HEAD";
  readonly #handlers: Handler[] = [];

  /** Answers requests with this method whose path ends in `path`, with each reply in turn. The last repeats. */
  on(method: string, path: string, ...replies: [Reply, ...Reply[]]): void {
    this.handle((request) => {
      if (request.method !== method || !request.url.pathname.endsWith(path)) return undefined;
      return replies.length > 1 ? replies.shift() : replies[0];
    });
  }

  /** Answers by any rule. The latest script is asked first, and undefined leaves the request to earlier ones. */
  handle(handler: Handler): void {
    this.#handlers.unshift(handler);
  }

  /** @internal */
  imports(mayWrite: boolean): Imports["http"] {
    return { sendAll: (requests) => Promise.all(requests.map((request) => this.#send(request, mayWrite))) };
  }

  async #send({ method, url, headers, body }: WireRequest, mayWrite: boolean): Promise<Result<WireResponse>> {
    const request = {
      method,
      url: new URL(url),
      headers: new Headers(headers),
      body: new TextDecoder().decode(body),
    };
    if (!mayWrite && !this.isRead(request)) return denied(`a read function may not send ${method} ${url}`);
    this.requests.push(request);
    for (const handler of this.#handlers) {
      const reply = await handler(request);
      if (reply !== undefined) return lowerReply(reply);
    }
    return denied(`nothing answers ${method} ${url}`);
  }
}

function denied(message: string): Result<WireResponse> {
  return { tag: "err", val: lowerFailure(new Failure("invalid", "EgressDenied", message)) };
}

async function lowerReply(reply: Reply): Promise<Result<WireResponse>> {
  if (reply instanceof Failure) return { tag: "err", val: lowerFailure(reply) };
  const response = reply instanceof Response ? reply.clone() : Response.json(reply);
  const body = new Uint8Array(await response.arrayBuffer());
  return { tag: "ok", val: { status: response.status, headers: [...response.headers], body } };
}
