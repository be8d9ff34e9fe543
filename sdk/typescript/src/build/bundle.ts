// From an author's modules and packages to the one script that the engine takes.

import { SourceMap } from "node:module";
import { extname, relative } from "node:path";
import type { Origins } from "../engine/stack.ts";
import { lazyPolyfills } from "./polyfills.ts";
import { esbuild, PROJECT_PACKAGES, SDK, WITHOUT_ASYNC } from "./tools.ts";

export interface World {
  /** Each interface's full name, such as `cloudplug:provider/host@0.1.2`, by its short one. */
  imports: Record<string, string>;
  exports: string[];
}

/** The table is appended to the bundle, so that it moves no line. */
const ORIGINS = "cloudplugOrigins";

export async function bundle(app: string, world: World): Promise<{ script: string; origins: Origins }> {
  const { outputFiles } = await esbuild.build({
    stdin: { contents: entry(app, world), resolveDir: process.cwd() },
    bundle: true,
    format: "esm",
    platform: "browser",
    conditions: ["worker", "module"],
    define: { LAZY_POLYFILLS: JSON.stringify(await lazyPolyfills()) },
    nodePaths: [PROJECT_PACKAGES],
    external: Object.values(world.imports),
    supported: WITHOUT_ASYNC,
    // The engine keeps a copy of each function's source.
    minifyWhitespace: true,
    legalComments: "eof",
    sourcemap: "external",
    sourcesContent: false,
    outfile: "plugin.js",
    write: false,
    logLevel: "warning",
  });
  const output = (suffix: string) => outputFiles.find(({ path }) => path.endsWith(suffix))?.text ?? "";
  const origins = originsOf(output(".js"), new SourceMap(JSON.parse(output(".map"))));
  const table = `function ${ORIGINS}() { return JSON.parse(${JSON.stringify(JSON.stringify(origins))}); }`;
  return { script: `${output(".js")}\n${table}\n`, origins };
}

function entry(app: string, { imports, exports }: World): string {
  const engine = (name: string) => JSON.stringify(`${SDK}engine/${name}${extname(import.meta.url)}`);
  const camelCase = (name: string) => name.replace(/-(.)/g, (_, letter) => letter.toUpperCase());
  const used = ["host", "http", "cluster"].filter((name) => name in imports);
  return [
    `import ${engine("globals")};`,
    `import { exportsOf } from ${engine("exports")};`,
    ...used.map((name) => `import * as ${name} from ${JSON.stringify(imports[name])};`),
    `import app from ${JSON.stringify(`./${app}`)};`,
    `const all = exportsOf(app, ${JSON.stringify(exports)}, { ${used} }, ${ORIGINS});`,
    ...exports.map((name) => `export const ${camelCase(name)} = all["${name}"];`),
  ].join("\n");
}

function originsOf(script: string, map: SourceMap): Origins {
  const sdk = `${relative(process.cwd(), SDK)}/`;
  const isAuthors = (file: string) =>
    file !== "<stdin>" && !file.startsWith(sdk) && !file.includes("node_modules/");
  return script.split("\n").map((text, line) => {
    const spans: Origins[number] = [];
    for (let column = 0; column < text.length; column++) {
      const entry = map.findEntry(line, column);
      const isKnown = "originalSource" in entry && isAuthors(entry.originalSource);
      const origin = isKnown ? `${entry.originalSource}:${entry.originalLine + 1}` : "";
      if (origin !== (spans.at(-1)?.[1] ?? "")) spans.push([column, origin]);
    }
    return spans;
  });
}
