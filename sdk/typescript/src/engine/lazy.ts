// The large polyfills, kept as text until one of their globals is used. Evaluated, they would double the component.

export interface Polyfill {
  globals: string[];
  /** A function's body, which returns the globals by name. */
  source: string;
}

/** The build supplies it. */
declare const LAZY_POLYFILLS: Polyfill[];

for (const { globals, source } of LAZY_POLYFILLS) {
  const load = () => {
    // A polyfill looks for the native one first.
    for (const name of globals) Reflect.deleteProperty(globalThis, name);
    return Object.assign(globalThis, new Function(source)());
  };
  for (const name of globals) {
    const set = (value: unknown) => Object.assign(load(), { [name]: value });
    Object.defineProperty(globalThis, name, { configurable: true, get: () => load()[name], set });
  }
}
