// Mini's API. The host checks each request against the Provider's grants, and adds the token.

import { Classifier, defineConfig, listByToken, path, readJson } from "@cloudplug/sdk";
import { toStandardJsonSchema } from "@valibot/to-json-schema";
import * as v from "valibot";

const endpoint = v.pipe(v.string(), v.description("Mini's origin, without /v1"));
export const config = defineConfig(toStandardJsonSchema(v.strictObject({ endpoint })));

const [text, number, tags] = [v.string(), v.number(), v.record(v.string(), v.string())];
const zones = v.array(v.object({ name: text, hourlyPrice: number, inStock: v.boolean() }));
const Type = v.object({ name: text, cpus: number, memoryMib: number, diskGib: number, gpus: number, zones });
const fault = v.nullish(v.object({ code: text, message: text }));
export const Server = v.object({ id: text, type: text, zone: text, status: text, fault, tags });
const Page = v.object({ servers: v.array(Server), next: v.nullable(text) });
export type Server = v.InferOutput<typeof Server>;

export const errors = new Classifier({
  kinds: { no_such_server: "not-found", out_of_stock: "insufficient-capacity", quota_exceeded: "quota" },
  accountWide: ["quota_exceeded"],
});

export async function send(route: string, init?: RequestInit): Promise<Response> {
  const response = await fetch(`${config().endpoint.replace(/\/+$/, "")}/v1${route}`, init);
  if (!response.ok) throw await errors.ofResponse(response);
  return response;
}

export const read = async <T>(schema: v.GenericSchema<unknown, T>, route: string, init?: RequestInit) =>
  readJson(await send(route, init), schema);
export const types = async () => (await read(v.object({ types: v.array(Type) }), "/types")).types;
export const servers = () =>
  listByToken(async (cursor) => {
    const page = await read(Page, `/servers?limit=1000${cursor ? path`&cursor=${cursor}` : ""}`);
    return [page.servers, page.next];
  });
