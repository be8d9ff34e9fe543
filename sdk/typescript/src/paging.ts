// Every page or a failure, never a part: a machine that is left out would be taken for gone.

import { Failure } from "./failure.ts";

const MAX_PAGES = 1000;

/** Follows tokens or links until one is absent or empty. An empty page may still lead on. */
export async function listByToken<T>(
  read: (token: string | undefined) => Promise<[items: T[], next: string | null | undefined]>,
): Promise<T[]> {
  const pages: T[][] = [];
  const seen = new Set<string>();
  let token: string | undefined;
  while (pages.length < MAX_PAGES) {
    const [items, next] = await read(token);
    pages.push(listed(items));
    if (!next) return pages.flat();
    if (seen.has(next))
      throw new Failure("transient", "PagingLoop", "the cloud gave the same page token twice");
    seen.add(next);
    token = next;
  }
  throw tooManyPages();
}

/**
 * Pages by number (from 1) or offset (from 0). `id` tells items apart. A list that changes meanwhile can skip
 * an item, so a total that moves, or that the distinct items do not reach, is a transient failure.
 */
export async function listByCount<T>(
  id: (item: T) => string,
  read: (position: { page: number; offset: number }) => Promise<[items: T[], total: number]>,
): Promise<T[]> {
  const found = new Map<string, T>();
  let firstTotal: number | undefined;
  for (let page = 1; page <= MAX_PAGES; page++) {
    const offset = found.size;
    const [items, total] = await read({ page, offset });
    if (!Number.isInteger(total)) throw new Failure("transient", "BadResponse", "a page has no total count");
    for (const item of listed(items)) found.set(id(item), item);
    firstTotal ??= total;
    const repeats = found.size < offset + items.length;
    if (repeats || total !== firstTotal || (items.length === 0 && offset < total)) {
      throw new Failure("transient", "ListChanged", "the list changed while its pages were being read");
    }
    if (found.size >= total) return [...found.values()];
  }
  throw tooManyPages();
}

/** Types do not hold a cloud to its word. */
function listed<T>(items: T[]): T[] {
  if (!Array.isArray(items)) throw new Failure("transient", "BadResponse", "a page has no list of items");
  return items;
}

function tooManyPages(): Failure {
  return new Failure("invalid", "TooManyPages", `the list has more than ${MAX_PAGES} pages`);
}
