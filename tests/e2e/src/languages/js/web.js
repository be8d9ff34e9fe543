// Uses the web's globals as packages do. A plugin must see what Node.js sees.

const bytes = (...values) => new Uint8Array(values);
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const ORIGIN = "http://127.0.0.1:1";

const uses = {
  url() {
    const url = new URL("../a b/é?x=1#top", `${ORIGIN}/v1/servers/`);
    url.searchParams.append("y", "a&b c");
    return [url.href, url.port, URL.canParse("nothing")];
  },
  requestUrls: () =>
    ["/a/../b", "/a/%2E%2e/b", "", "/a b", "/a?b=c"].map((it) => new Request(ORIGIN + it).url),
  encode: () => [...new TextEncoder().encode("é🙁\ud800")],
  decode: () => new TextDecoder().decode(bytes(0xef, 0xbb, 0xbf, 0xff, 0xc3, 0xa9, 0xe2, 0x82, 0x41)),
  decodeStrictly: () => new TextDecoder("utf-8", { fatal: true }).decode(bytes(0xff)),
  decodeInParts() {
    const decoder = new TextDecoder();
    return [decoder.decode(bytes(0x41, 0xf0, 0x9f), { stream: true }), decoder.decode(bytes(0x99, 0x81))];
  },
  async request() {
    const body = new URLSearchParams({ a: "b c" });
    const request = new Request(ORIGIN, { method: "post", body, headers: { "X-A": " 1" } });
    request.headers.append("x-a", "2");
    return [request.method, [...request.headers], await request.clone().text(), await request.text()];
  },
  badHeader: () => new Headers({ a: "b\nc" }),
  async readTwice() {
    const response = Response.json({});
    await response.json();
    await response.json();
  },
  async streams() {
    const transform = (chunk, controller) => controller.enqueue(chunk.toReversed());
    const response = new Response(new Response("abc").body.pipeThrough(new TransformStream({ transform })));
    return [await response.clone().text(), await response.text()];
  },
  async generators() {
    async function* count() {
      yield await sleep(1).then(() => 1);
      yield* [2, 3];
    }
    return Array.fromAsync(count(), (number) => number * 2);
  },
  async abort() {
    const signal = AbortSignal.any([new AbortController().signal, AbortSignal.timeout(1)]);
    await new Promise((resolve) => signal.addEventListener("abort", resolve, { once: true }));
    await fetch(ORIGIN, { signal });
  },
  clone: () => [...structuredClone(new Map([["a", new Date(0)]]))],
  uuid: () =>
    /^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$/.test(crypto.randomUUID()),
};

export async function observe() {
  const seen = {};
  // Node.js does not stay for AbortSignal's timer alone.
  const patience = setTimeout(() => {}, 60_000);
  for (const [name, use] of Object.entries(uses)) {
    try {
      seen[name] = await use();
    } catch (error) {
      seen[name] = `threw ${error.name}`;
    }
  }
  clearTimeout(patience);
  return seen;
}
