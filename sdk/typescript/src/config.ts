// The Provider's `spec.config`, typed.

import { Call } from "./call/call.ts";
import { parse, type Schema } from "./schema.ts";

export interface Config<T> {
  /** The config of the call that is running. */
  (): T;
  readonly schema: Schema<T>;
}

export function defineConfig<T>(schema: Schema<T>): Config<T> {
  const read = () => parse(schema, JSON.parse(Call.current().imports.host.config()), "Config");
  return Object.assign(read, { schema });
}
