// Gives QuickJS the web's globals that packages expect. It runs before the author's code.

import "./prelude.ts";
import "./lazy.ts";
import { callGlobals } from "../call/globals.ts";
import { AbortController, AbortSignal } from "./abort.ts";
import { console } from "./console.ts";
import { Event, EventTarget } from "./events.ts";
import { Headers } from "./headers.ts";
import { Request, Response } from "./messages.ts";
import { crypto, random } from "./random.ts";

/** HTTP libraries ask of every body whether it is an instance of these. */
function absent(name: string) {
  return class {
    constructor() {
      throw new TypeError(`a plugin has no ${name}; send a string, URLSearchParams or bytes`);
    }
  };
}

Math.random = random;
Object.assign(globalThis, callGlobals, {
  AbortController,
  AbortSignal,
  Blob: absent("Blob"),
  console,
  crypto,
  File: absent("File"),
  FormData: absent("FormData"),
  Event,
  EventTarget,
  Headers,
  Request,
  Response,
});
