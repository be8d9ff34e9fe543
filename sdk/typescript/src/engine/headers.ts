// Headers. One that is invalid is refused, never dropped: it may be what keeps a create from being repeated.

const NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const PADDING = /^[\t\n\r ]+|[\t\n\r ]+$/g;

function keyOf(name: string): string {
  if (!NAME.test(name)) throw new TypeError(`${JSON.stringify(name)} cannot name a header`);
  return `${name}`.toLowerCase();
}

function checked(name: string, value: string): string {
  const trimmed = `${value}`.replace(PADDING, "");
  if (/[\0\n\r\u0100-\uffff]/.test(trimmed)) throw new TypeError(`the header ${name} has an invalid value`);
  return trimmed;
}

export class Headers {
  readonly #values = new Map<string, string[]>();
  readonly [Symbol.toStringTag] = "Headers";

  constructor(init: Iterable<[string, string]> | Record<string, string> = []) {
    for (const [name, value] of Symbol.iterator in init ? init : Object.entries(init))
      this.append(name, value);
  }

  append(name: string, value: string): void {
    this.#values.set(keyOf(name), [...(this.#values.get(keyOf(name)) ?? []), checked(name, value)]);
  }

  set(name: string, value: string): void {
    this.#values.set(keyOf(name), [checked(name, value)]);
  }

  delete(name: string): void {
    this.#values.delete(keyOf(name));
  }

  has(name: string): boolean {
    return this.#values.has(keyOf(name));
  }

  get(name: string): string | null {
    return this.#values.get(keyOf(name))?.join(", ") ?? null;
  }

  getSetCookie(): string[] {
    return [...(this.#values.get("set-cookie") ?? [])];
  }

  keys(): IteratorObject<string> {
    return [...this.#values.keys()].sort().values();
  }

  values(): IteratorObject<string> {
    return this.entries().map(([, value]) => value);
  }

  entries(): IteratorObject<[string, string]> {
    return this.keys().map((name) => [name, this.get(name) ?? ""]);
  }

  forEach(visit: (value: string, name: string, headers: Headers) => void, self?: unknown): void {
    for (const [name, value] of this) visit.call(self, value, name, this);
  }

  [Symbol.iterator](): IteratorObject<[string, string]> {
    return this.entries();
  }
}
