// The entry of a project that has no SDK. The build appends a call of `check`.

import * as app from "./app.js";

export * from "./app.js";

/** @param {Record<string, string[]>} world The functions of each interface that it exports. */
// biome-ignore lint/correctness/noUnusedVariables: the build calls it
function check(world) {
  const problems = [];
  for (const [group, names] of Object.entries(world)) {
    for (const name of names) {
      const path = [group, name].map((word) => word.replace(/-(.)/g, (_, letter) => letter.toUpperCase()));
      const found = Reflect.get(app, path[0])?.[path[1]];
      if (typeof found !== "function") {
        problems.push(`app.js lacks ${path.join(".")}, which the world in cloudplug.yaml exports`);
      } else if (found[Symbol.toStringTag] === "AsyncFunction") {
        problems.push(
          `${path.join(".")} is async, which needs the SDK that \`cloudplug plugin new\` provides`,
        );
      }
    }
  }
  if (problems.length > 0) throw new Error(problems.join("; "));
}
