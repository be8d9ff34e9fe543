// Finds the SDK's own packages. Where a project links to the SDK, npm installs them in the project.

import { createRequire } from "node:module";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";

export const SDK = fileURLToPath(new URL("..", import.meta.url));
export const PROJECT_PACKAGES = resolve("node_modules");

const require = createRequire(import.meta.url);
const load = (name: string) => require(require.resolve(name, { paths: [SDK, process.cwd()] }));

export const esbuild: typeof import("esbuild") = load("esbuild");
export const { componentize }: typeof import("componentize-qjs") = load("componentize-qjs");

/** For esbuild's `supported`. engine/promise.ts says why. */
export const WITHOUT_ASYNC = {
  "async-await": false,
  "async-generator": false,
  "for-await": false,
  using: false,
};
