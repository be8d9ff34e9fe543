// A console that writes to the host's log.

import { Call } from "../call/call.ts";
import type { Level } from "../call/imports.ts";
import { log } from "../host.ts";

function show(value: unknown): string {
  try {
    return typeof value !== "object" || value instanceof Error ? String(value) : JSON.stringify(value);
  } catch {
    return Object.prototype.toString.call(value);
  }
}

function at(level: Level) {
  return (...values: unknown[]): void => {
    if (Call.isRunning) log(level, values.map(show).join(" "));
  };
}

export const console = {
  trace: at("debug"),
  debug: at("debug"),
  log: at("info"),
  info: at("info"),
  warn: at("warn"),
  error: at("error"),
};
