// The globals that go through a call's event loop.

import { Call } from "./call.ts";

const WITHOUT_BODY = [204, 205, 304];

/** It rejects with the host's own Failure. Redirects are returned, not followed. */
async function fetch(input: RequestInfo | URL, init?: RequestInit): Promise<Response> {
  const request = new Request(input, init);
  const url = request.url.replace(/#.*/, "");
  const body = new Uint8Array(await request.arrayBuffer());
  const sent = { method: request.method, url, headers: [...request.headers], body };
  const { status, headers, body: answer } = await Call.current().send(sent, request.signal);
  // `Response` takes only what a server may send, and a cloud can send anything.
  const response = new Response(WITHOUT_BODY.includes(status) ? null : answer, {
    status: status >= 200 && status <= 599 ? status : 502,
    headers: headers.map(([name, value]) => [name, value.replace(/[^\t -\xff]/g, "?")]),
  });
  return Object.defineProperty(response, "url", { value: url });
}

function timer(repeats: boolean) {
  return (callback: (...args: unknown[]) => void, delayMs = 0, ...args: unknown[]): number =>
    Call.current().startTimer(() => callback(...args), delayMs, repeats);
}

function clearTimer(id: number): void {
  if (Call.isRunning) Call.current().stopTimer(id);
}

export const callGlobals = {
  fetch,
  setTimeout: timer(false),
  setInterval: timer(true),
  clearTimeout: clearTimer,
  clearInterval: clearTimer,
};
