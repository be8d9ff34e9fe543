// Request and Response. The host sends whole bodies, so they are bytes until a stream is asked for.

import { bytesOf } from "./encoding.ts";

type Content = Uint8Array | ReadableStream<Uint8Array> | null;

const STANDARD_METHOD = /^(delete|get|head|options|post|put)$/i;

/** Nothing in it needs encoding or resolving. */
const PLAIN_URL = /^https?:\/\/[a-z0-9.-]+(:\d+)?(\/(?!\.|%2[eE])[\w.~%:@,=-]*)+(\?[\w.~%:@,=&+-]*)?$/;

/** Most calls need not load the URL parser. */
function normalise(url: string): string {
  return PLAIN_URL.test(url) ? url : new URL(url).href;
}

/** With the Content-Type that it implies. */
function extract(body: BodyInit | null | undefined): [Content, string?] {
  if (body === null || body === undefined) return [null];
  if (body instanceof ArrayBuffer || ArrayBuffer.isView(body)) return [bytesOf(body)];
  if (typeof body === "object" && "getReader" in body) return [body];
  const isForm = typeof body === "object" && body instanceof URLSearchParams;
  const type = isForm ? "application/x-www-form-urlencoded" : "text/plain";
  return [new TextEncoder().encode(`${body}`), `${type};charset=UTF-8`];
}

async function collect(stream: ReadableStream<Uint8Array>): Promise<Uint8Array<ArrayBuffer>> {
  const chunks = await Array.fromAsync(stream);
  const bytes = new Uint8Array(chunks.reduce((length, chunk) => length + chunk.length, 0));
  let offset = 0;
  for (const chunk of chunks) {
    bytes.set(chunk, offset);
    offset += chunk.length;
  }
  return bytes;
}

class Message {
  readonly headers: Headers;
  bodyUsed = false;
  #content: Content;

  constructor(body: BodyInit | null | undefined, headers: HeadersInit | undefined) {
    const [content, type] = extract(body);
    this.#content = content;
    this.headers = new Headers(headers);
    if (type && !this.headers.has("content-type")) this.headers.set("content-type", type);
  }

  get body(): ReadableStream<Uint8Array> | null {
    if (!(this.#content instanceof Uint8Array)) return this.#content;
    const bytes = this.#content;
    this.#content = new ReadableStream({
      start(controller) {
        controller.enqueue(bytes);
        controller.close();
      },
    });
    return this.#content;
  }

  async bytes(): Promise<Uint8Array> {
    const content = this.#unread();
    this.bodyUsed = content !== null;
    return content instanceof Uint8Array ? content : content ? collect(content) : new Uint8Array();
  }

  async arrayBuffer(): Promise<ArrayBuffer> {
    return (await this.bytes()).slice().buffer;
  }

  async text(): Promise<string> {
    return new TextDecoder().decode(await this.bytes());
  }

  async json(): Promise<unknown> {
    return JSON.parse(await this.text());
  }

  /** The body for another message. This one stays readable. */
  protected shareBody(): BodyInit | null {
    const content = this.#unread();
    if (content === null || content instanceof Uint8Array) return content as Uint8Array<ArrayBuffer> | null;
    const [kept, shared] = content.tee();
    this.#content = kept;
    return shared;
  }

  #unread(): Content {
    if (this.bodyUsed) throw new TypeError("the body has already been read");
    return this.#content;
  }
}

export class Request extends Message {
  readonly url: string;
  readonly method: string;
  readonly signal: AbortSignal;
  readonly redirect = "manual";
  readonly [Symbol.toStringTag] = "Request";

  constructor(input: Request | URL | string, init: RequestInit = {}) {
    const source = input instanceof Request ? input : undefined;
    const body = init.body ?? source?.shareBody();
    super(body, init.headers ?? source?.headers);
    const method = init.method ?? source?.method ?? "GET";
    this.url = source?.url ?? normalise(`${input}`);
    this.method = STANDARD_METHOD.test(method) ? method.toUpperCase() : method;
    this.signal = init.signal ?? source?.signal ?? new AbortController().signal;
    if (body && ["GET", "HEAD"].includes(this.method))
      throw new TypeError(`a ${this.method} cannot have a body`);
  }

  clone(): Request {
    return new Request(this);
  }
}

export class Response extends Message {
  readonly status: number;
  readonly statusText: string;
  readonly url: string = "";
  readonly type = "default";
  readonly redirected = false;
  readonly [Symbol.toStringTag] = "Response";

  constructor(body?: BodyInit | null, { status = 200, statusText = "", headers }: ResponseInit = {}) {
    super(body, headers);
    this.status = status;
    this.statusText = statusText;
  }

  static json(value: unknown, init: ResponseInit = {}): Response {
    const headers = new Headers(init.headers);
    if (!headers.has("content-type")) headers.set("content-type", "application/json");
    return new Response(JSON.stringify(value), { ...init, headers });
  }

  get ok(): boolean {
    return this.status >= 200 && this.status < 300;
  }

  clone(): Response {
    return Object.assign(new Response(this.shareBody(), this), { url: this.url });
  }
}
