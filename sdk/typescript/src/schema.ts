// Schemas from any library that has the Standard Schema interfaces, such as Zod, Valibot or ArkType.

import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import { Failure } from "./failure.ts";

export type Schema<T> = StandardSchemaV1<unknown, T> & StandardJSONSchemaV1<unknown, T>;

const SHOWN_ISSUES = 3;

/** What an operator may write. The host takes every schema for draft 2020-12. */
export function jsonSchema(schema: Schema<unknown>): string {
  const json = schema["~standard"].jsonSchema.input({ target: "draft-2020-12" });
  return JSON.stringify({ ...json, $schema: undefined });
}

/** Applies the defaults, and the rules that JSON Schema cannot state and so the host has not checked. */
export function parse<T>(schema: Schema<T>, value: unknown, what: "Config" | "Parameters"): T {
  const result = schema["~standard"].validate(value);
  if ("then" in result) throw new TypeError(`the schema of the ${what.toLowerCase()} must not be async`);
  if (result.issues) throw new Failure("invalid", `Invalid${what}`, describeIssues(result.issues));
  return result.value;
}

export function describeIssues(issues: readonly StandardSchemaV1.Issue[]): string {
  const described = issues.slice(0, SHOWN_ISSUES).map(({ path = [], message }) => {
    const keys = path.map((step) => String(typeof step === "object" ? step.key : step));
    return keys.length > 0 ? `${keys.join(".")}: ${message}` : message;
  });
  return described.join("; ");
}
