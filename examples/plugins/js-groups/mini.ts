// Mini's API. The host checks each request against the Provider's grants, and adds the token.

import { Classifier, defineConfig, listByToken, path, readJson } from "@cloudplug/sdk";
import { toStandardJsonSchema } from "@valibot/to-json-schema";
import * as v from "valibot";

const endpoint = v.pipe(v.string(), v.description("Mini's origin, without /v1"));
export const config = defineConfig(toStandardJsonSchema(v.strictObject({ endpoint })));

const [text, number] = [v.string(), v.number()];
const fault = v.nullish(v.object({ code: text, message: text }));
const Type = v.object({ name: text, cpus: number, memoryMib: number, diskGib: number, gpus: number });
const Server = v.object({ id: text, status: text, fault });
const sizes = { size: number, minSize: number, maxSize: number, busy: v.boolean() };
const nodeLabels = v.record(text, text);
const Group = v.object({ id: text, name: text, type: text, zone: text, ...sizes, nodeLabels, fault });
export type Group = v.InferOutput<typeof Group>;

export const errors = new Classifier({
  kinds: { no_such_group: "not-found", out_of_stock: "insufficient-capacity", quota_exceeded: "quota" },
  accountWide: ["quota_exceeded"],
});

async function send(route: string, init?: RequestInit): Promise<Response> {
  const response = await fetch(`${config().endpoint.replace(/\/+$/, "")}/v1${route}`, init);
  if (!response.ok) throw await errors.ofResponse(response);
  return response;
}

export async function write(method: string, route: string, body: object): Promise<void> {
  await send(route, { method, headers: { "content-type": "application/json" }, body: JSON.stringify(body) });
}

const get = async <T>(route: string, schema: v.GenericSchema<unknown, T>) =>
  readJson(await send(route), schema);

function list<T>(name: "groups" | "servers", item: v.GenericSchema<unknown, T>, filter = {}): Promise<T[]> {
  const Page = v.object({ [name]: v.array(item), next: v.nullable(text) });
  return listByToken(async (cursor) => {
    const query = new URLSearchParams({ limit: "1000", ...filter, ...(cursor && { cursor }) });
    const page = await get(`/${name}?${query}`, Page);
    return [page[name] as T[], page.next as string | null];
  });
}

export const types = async () => (await get("/types", v.object({ types: v.array(Type) }))).types;
export const group = (id: string) => get(path`/groups/${id}`, Group);
export const groups = () => list("groups", Group);
export const members = (id: string) => list("servers", Server, { group: id });
