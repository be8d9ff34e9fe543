// The fake host's Kubernetes.

import { type Imports, lowerFailure, type Result } from "../call/imports.ts";
import { Failure } from "../failure.ts";
import type { Strings } from "../records.ts";

interface Node {
  metadata: { name: string; labels?: Strings; annotations?: Strings };
  spec?: { providerID?: string };
  status?: { conditions?: { type: string; status: string; reason?: string; message?: string }[] };
}

export class FakeCluster {
  /** False acts as a Provider with no `spec.cluster`. */
  isGranted = true;
  /** As the Kubernetes API gives them. The plugin owns those that it creates. */
  nodes: Node[] = [];
  configMaps: Record<string, Strings> = {};
  readonly #owned = new WeakSet<Node>();

  /** @internal */
  imports(mayWrite: boolean): Imports["cluster"] {
    const write = (change: () => Failure | undefined): Result<void> => {
      const failure =
        this.#denial() ?? (mayWrite ? change() : denied("a read function may not change Nodes"));
      return failure ? { tag: "err", val: lowerFailure(failure) } : { tag: "ok", val: undefined };
    };
    return {
      listNodes: (selector) => this.#read(this.#list(selector)),
      listNodeConditions: () => this.#read(this.nodes.flatMap(conditions)),
      getNode: (name) => JSON.stringify(this.#read(this.#node(name), `Node ${name}`)),
      configMap: (name) => Object.entries(this.#read(this.configMaps[name], `ConfigMap ${name}`)),
      createNodes: (nodes) => nodes.map((json) => write(() => this.#create(JSON.parse(json)))),
      deleteNodes: (names) => names.map((name) => write(() => this.#delete(name))),
    };
  }

  #node(name: string): Node | undefined {
    return this.nodes.find((node) => node.metadata.name === name);
  }

  #denial(): Failure | undefined {
    return this.isGranted ? undefined : denied("the Provider's spec.cluster does not allow this");
  }

  #read<T>(found: T | undefined, what?: string): T {
    if (this.isGranted && found !== undefined) return found;
    const failure = this.#denial() ?? new Failure("not-found", "NotFound", `${what} does not exist`);
    throw Object.assign(new Error(failure.message), { payload: lowerFailure(failure) });
  }

  #list(selector: string) {
    const terms = selector.split(",").filter((term) => term !== "");
    return this.nodes
      .filter((node) => terms.every((term) => holds(term.trim(), node.metadata.labels ?? {})))
      .map((node) => ({
        name: node.metadata.name,
        providerId: node.spec?.providerID ?? "",
        labels: Object.entries(node.metadata.labels ?? {}),
        annotations: Object.entries(node.metadata.annotations ?? {}),
        owned: this.#owned.has(node),
      }));
  }

  #create(node: Node): Failure | undefined {
    const { name } = node.metadata;
    if (this.#node(name)) return new Failure("conflict", "AlreadyExists", `Node ${name} exists`);
    this.nodes.push(node);
    this.#owned.add(node);
    return undefined;
  }

  #delete(name: string): Failure | undefined {
    const node = this.#node(name);
    if (node && !this.#owned.has(node)) return denied(`this Provider did not make Node ${name}`);
    this.nodes = this.nodes.filter((other) => other !== node);
    return undefined;
  }
}

function denied(message: string): Failure {
  return new Failure("invalid", "ClusterDenied", message);
}

function conditions({ spec, status }: Node) {
  const active = status?.conditions?.filter((it) => it.status === "True" && it.type !== "Ready") ?? [];
  const providerId = spec?.providerID ?? "";
  return active.map(({ type, reason = "", message = "" }) => ({ providerId, name: type, reason, message }));
}

function holds(term: string, labels: Strings): boolean {
  const [key = "", value] = term.replace(/^!/, "").split(/!?=/);
  const matches = value === undefined ? Object.hasOwn(labels, key) : labels[key] === value;
  return term.includes("!") ? !matches : matches;
}
