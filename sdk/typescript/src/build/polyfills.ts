// Prepares the polyfills that engine/lazy.ts loads on demand.

import type { Polyfill } from "../engine/lazy.ts";
import { esbuild, PROJECT_PACKAGES, SDK, WITHOUT_ASYNC } from "./tools.ts";

/** Each is loaded as one. For each global: its module, and its name there. */
const POLYFILLS: Record<string, [module: string, name: string]>[] = [
  {
    URL: ["core-js-pure/stable/url", "default"],
    URLSearchParams: ["core-js-pure/stable/url-search-params", "default"],
  },
  { structuredClone: ["core-js-pure/stable/structured-clone", "default"] },
  {
    ReadableStream: ["web-streams-polyfill", "ReadableStream"],
    TransformStream: ["web-streams-polyfill", "TransformStream"],
    WritableStream: ["web-streams-polyfill", "WritableStream"],
  },
];

export function lazyPolyfills(): Promise<Polyfill[]> {
  return Promise.all(POLYFILLS.map(prepare));
}

async function prepare(polyfill: (typeof POLYFILLS)[number]): Promise<Polyfill> {
  const lines = Object.entries(polyfill).map(
    ([as, [from, name]]) => `export { ${name} as ${as} } from "${from}";`,
  );
  const { outputFiles } = await esbuild.build({
    stdin: { contents: lines.join("\n"), resolveDir: SDK },
    nodePaths: [PROJECT_PACKAGES],
    bundle: true,
    minify: true,
    supported: WITHOUT_ASYNC,
    globalName: "polyfill",
    write: false,
  });
  return { globals: Object.keys(polyfill), source: `${outputFiles[0]?.text}\nreturn polyfill;` };
}
