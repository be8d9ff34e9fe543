// What goes into `fetch` and comes out of it.

import type { StandardSchemaV1 } from "@standard-schema/spec";
import { Failure } from "./failure.ts";
import { describeIssues } from "./schema.ts";

const EXCERPT_LENGTH = 200;
const CHUNK_BYTES = 8192;

/** A template for a path and query, in which each value stays one segment or parameter, whatever it holds. */
export function path(parts: TemplateStringsArray, ...values: (string | number)[]): string {
  return parts.reduce((built, part, index) => {
    const value = `${values[index - 1]}`;
    // No encoding keeps these from naming the parent.
    if (built.endsWith("/") && ["", ".", ".."].includes(value)) {
      throw new Failure("invalid", "InvalidName", `"${value}" cannot name anything under ${built}`);
    }
    return built + encodeURIComponent(value) + part;
  });
}

/** Decodes and checks a body, whatever the status. A proxy's page or a body cut short is transient. */
export async function readJson<T>(response: Response, schema: StandardSchemaV1<unknown, T>): Promise<T> {
  const unexpected = (problem: string) =>
    new Failure("transient", "BadResponse", `the answer (HTTP ${response.status}) ${problem}`);
  const text = await response.text();
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch {
    // Broken JSON is not quoted: it may hold user data.
    throw unexpected(/^\s*[[{]/.test(text) ? "is broken JSON" : `is not JSON: ${excerpt(text)}`);
  }
  const result = await schema["~standard"].validate(json);
  if (result.issues) throw unexpected(`is not the JSON expected: ${describeIssues(result.issues)}`);
  return result.value;
}

export function base64(bytes: Uint8Array): string {
  let binary = "";
  for (let start = 0; start < bytes.length; start += CHUNK_BYTES) {
    binary += String.fromCharCode(...bytes.subarray(start, start + CHUNK_BYTES));
  }
  return btoa(binary);
}

/** The start of a body, on one line. */
export function excerpt(body: string): string {
  return body.slice(0, EXCERPT_LENGTH).replace(/\s+/g, " ").trim();
}
