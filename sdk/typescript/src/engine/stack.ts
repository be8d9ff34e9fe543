// Reports a crash by the author's files and lines, not the bundle's.

/** For each line of the bundle, its spans. An origin is `FILE:LINE` in the author's code, and otherwise empty. */
export type Origins = [startColumn: number, origin: string][][];

const FRAME = /at (.*) \(.*:(\d+):(\d+)\)/g;

export function report(error: unknown, origins: Origins): string {
  if (!(error instanceof Error)) return `the plugin threw ${String(error)}, which is not a Failure`;
  return [String(error), ...frames(error.stack ?? "", origins)].join("\n");
}

export function frames(stack: string, origins: Origins): string[] {
  return [...stack.matchAll(FRAME)].flatMap(([, name, line, column]) => {
    const origin = origins[Number(line) - 1]?.findLast(([start]) => start < Number(column))?.[1];
    return origin ? [`    at ${name} (${origin})`] : [];
  });
}
