// Each real call runs in a new instance, so a plugin's own modules are loaded anew for each fake one.

import { registerHooks } from "node:module";
import type { Plugin } from "../plugin.ts";

const MARK = /\?instance=\d+$/;
let instances = 0;

// Node.js keeps a module by its URL. Packages keep theirs, and so their state.
registerHooks({
  resolve(specifier, context, next) {
    const resolved = next(specifier, context);
    const mark = context.parentURL?.match(MARK)?.[0];
    return mark && /^[.#]/.test(specifier) ? { ...resolved, url: resolved.url + mark } : resolved;
  },
});

export async function instantiate(source: string | URL | Plugin): Promise<Plugin> {
  if (typeof source !== "string" && !(source instanceof URL)) return source;
  return (await import(`${source}?instance=${++instances}`)).default;
}
