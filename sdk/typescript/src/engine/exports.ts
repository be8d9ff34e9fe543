// Makes the component's exports out of an author's plugin.

import { Call } from "../call/call.ts";
import { describe, FUNCTIONS, type FunctionName, invoke } from "../call/functions.ts";
import { type Imports, lowerFailure } from "../call/imports.ts";
import { Failure } from "../failure.ts";
import type { Plugin } from "../plugin.ts";
import { runJobs } from "./promise.ts";
import { type Origins, report } from "./stack.ts";

const NAMES = Object.keys(FUNCTIONS) as FunctionName[];

/** By interface. It runs as the plugin is built, so what it throws fails the build. */
export function exportsOf(plugin: Plugin, interfaces: string[], imports: Imports, origins: () => Origins) {
  runJobs();
  const problems = mismatches(plugin, interfaces);
  if (problems.length > 0) throw new Error(problems.join("; "));

  const info = describe(plugin);
  const exported = (name: FunctionName) => {
    return (...args: unknown[]) => {
      try {
        return FUNCTIONS[name].lower(complete(imports, () => invoke(plugin, name, args)) as never);
      } catch (error) {
        const failure = Failure.within(error);
        // The bindings take a plain record for a failure, and trap on an Error.
        throw failure
          ? lowerFailure(failure)
          : Object.assign(new Error(report(error, origins())), { stack: "" });
      }
    };
  };
  const functionsOf = (name: string) => {
    const own = NAMES.filter((it) => FUNCTIONS[it].interface === name).map((it) => [it, exported(it)]);
    return Object.fromEntries(name === "plugin" ? [...own, ["describe", () => info]] : own);
  };
  return Object.fromEntries(interfaces.map((name) => [name, functionsOf(name)]));
}

function complete(imports: Imports, work: () => Promise<unknown>): unknown {
  const steps = new Call(imports).run(work);
  let step = steps.next();
  for (; !step.done; step = steps.next()) runJobs();
  if ("error" in step.value) throw step.value.error;
  return step.value.value;
}

function mismatches(plugin: Plugin, interfaces: string[]): string[] {
  if (typeof plugin !== "object" || plugin === null) return ["the default export must be definePlugin({…})"];
  const unnamed = (["name", "version", "example"] as const).filter((it) => typeof plugin[it] !== "string");
  const problems = unnamed.map((field) => `the plugin needs a string as its ${field}`);
  for (const name of new Set([...interfaces, ...NAMES.map((it) => FUNCTIONS[it].interface)])) {
    const all = NAMES.filter((it) => FUNCTIONS[it].interface === name && it !== "poll");
    const written = all.filter((it) => typeof plugin[it] === "function");
    const missing = all.filter((it) => !written.includes(it));
    if (all.length === 0) {
      problems.push(`the world exports ${name}, which this SDK does not know`);
    } else if (interfaces.includes(name) && missing.length > 0) {
      problems.push(
        `the world exports ${name}, but the plugin lacks ${missing.join(", ")}: ` +
          "write what is missing, or choose another world in cloudplug.yaml",
      );
    } else if (!interfaces.includes(name) && written.length > 0) {
      problems.push(
        `the plugin has ${written.join(", ")}, which the host would never call: ` +
          `add ${name} to exports in cloudplug.yaml`,
      );
    }
  }
  return problems;
}
