import assert from "node:assert/strict";
import { test } from "node:test";
import * as z from "zod";
import { FakeHost } from "../src/fake/index.ts";
import { Classifier, listByCount, listByToken, path, readJson, retryAfterMs } from "../src/index.ts";

test("only the cloud's own word rules out that a write happened", async () => {
  const errors = new Classifier({ kinds: { gone: "not-found", full: "quota" }, accountWide: ["full"] });
  const fault = (code) => JSON.stringify({ error: { code, message: "no" } });
  for (const [status, body, kind] of [
    [404, fault("gone"), "not-found"],
    [404, fault("constructor"), "invalid"],
    [403, fault("other"), "unauthorized"],
    [409, fault("other"), "conflict"],
    ...[303, 408, 499, 503].map((status) => [status, fault("other"), "transient"]),
    ...[400, 403, 404, 502].map((status) => [status, "<html>", "transient"]),
    [401, "<html>", "unauthorized"],
    [429, "null", "throttled"],
  ]) {
    assert.equal((await errors.ofResponse(new Response(body, { status }))).kind, kind, `${status} ${body}`);
  }
  const headers = { "retry-after": "7", "x-request-id": "r1" };
  const quota = await errors.ofResponse(new Response(fault("full"), { status: 409, headers }));
  assert.deepEqual([quota.accountWide, quota.retryAfterMs, quota.requestId], [true, 7000, "r1"]);
});

test("Retry-After is seconds or a date", async () => {
  const values = ["3", "Thu, 01 Jan 2026 00:00:09 GMT", "Wed, 31 Dec 2025 00:00:00 GMT", "-1", "soon"];
  const probe = () => ({
    settleMs: 0,
    waits: values.map((value) => retryAfterMs(new Headers({ "retry-after": value }))),
  });
  assert.deepEqual((await new FakeHost({ probe }).call("probe")).waits, [
    3000,
    9000,
    0,
    undefined,
    undefined,
  ]);
});

test("a value stays one segment or parameter", () => {
  assert.equal(path`/a/${"b/../é?"}?c=${"&d"}&e=${""}`, "/a/b%2F..%2F%C3%A9%3F?c=%26d&e=");
  for (const name of ["", ".", ".."]) assert.throws(() => path`/a/${name}`, { code: "InvalidName" });
});

test("a body that is cut short or of another shape is transient", async () => {
  const schema = z.object({ items: z.array(z.string()) });
  for (const [body, message] of [
    ['{"userData": "abc', /is broken JSON$/],
    ["<p>\n  Proxy", /<p> Proxy/],
    ['{"items": [1]}', /items\.0: /],
  ]) {
    await assert.rejects(readJson(new Response(body), schema), { kind: "transient", message });
  }
});

test("paging by token passes empty pages, and cannot loop", async () => {
  const pages = { first: [[[1]], "a"], a: [[], "b"], b: [[[2]], null] };
  assert.deepEqual(await listByToken(async (token = "first") => pages[token]), [[1], [2]]);
  for (const [read, code] of [
    [async () => [[1], "a"], "PagingLoop"],
    [async (token = "") => [[], `${token}a`], "TooManyPages"],
    [async () => [undefined, null], "BadResponse"],
  ]) {
    await assert.rejects(listByToken(read), { code });
  }
});

test("paging by count fails if the list changes", async () => {
  const list = (second) => listByCount(String, async ({ offset }) => (offset === 0 ? [[1, 2], 3] : second));
  assert.deepEqual(await list([[3], 3]), [1, 2, 3]);
  for (const second of [
    [[2], 3],
    [[], 3],
    [[3], 4],
  ]) {
    await assert.rejects(list(second), { code: "ListChanged" });
  }
});
