#!/usr/bin/env node
// Makes a component of the project in the working folder. `cloudplug plugin build` runs it.

import { existsSync, writeFileSync } from "node:fs";
import { frames } from "../engine/stack.ts";
import { bundle, type World } from "./bundle.ts";
import { componentize } from "./tools.ts";

interface Job extends World {
  witPath: string;
  world: string;
  output: string;
}

function fail(message: string): never {
  console.error(`error: ${message}`);
  process.exit(1);
}

const job: Job = JSON.parse(process.argv[2] ?? fail("run `cloudplug plugin build` instead"));
const app = ["app.ts", "app.js"].find(existsSync) ?? fail("the project has no app.ts or app.js");

const { script, origins } = await bundle(app, job).catch((error) => {
  // esbuild has printed its errors.
  if (!error.errors) throw error;
  return fail(`cannot bundle ${app}. A plugin has no Node.js modules and no top-level await`);
});

try {
  const { component } = await componentize({
    witPath: job.witPath,
    world: job.world,
    jsSource: script,
    sync: true,
  });
  writeFileSync(job.output, component);
} catch (error) {
  const { message } = error as Error;
  const thrown = message.match(/module evaluation: (?:Error: )?(.*)/)?.[1];
  fail(thrown ? [`${app} cannot start: ${thrown}`, ...frames(message, origins)].join("\n") : message);
}
