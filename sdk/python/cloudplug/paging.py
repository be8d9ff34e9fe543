"""Every page or a failure, never a part: a machine that is left out would be taken for gone."""

from collections.abc import Callable, Hashable, Sequence

from .failure import Failure, Kind

MAX_PAGES = 1000


def by_token[T](fetch: Callable[[str | None], tuple[Sequence[T], str | None]]) -> list[T]:
    """Follows tokens or links until one is None or empty.

    `fetch` gets None first, and returns a page and the next token. An empty page may still lead on.
    """
    items: list[T] = []
    seen: set[str] = set()
    token = None
    for _ in range(MAX_PAGES):
        page, token = fetch(token)
        items += page
        if not token:
            return items
        if token in seen:
            raise Failure(Kind.TRANSIENT, "PagingLoop", "the cloud gave the same page token twice")
        seen.add(token)
    raise _too_many_pages()


def by_count[T](fetch: Callable[[int, int], tuple[Sequence[T], int]], id: Callable[[T], Hashable]) -> list[T]:
    """Pages by number or offset.

    `fetch` gets both, from 1 and from 0, and returns a page and the total count. `id` tells items apart.
    A list that changes meanwhile can skip an item, so a repeat or a total that moves is a transient failure.
    """
    items: list[T] = []
    seen: set[Hashable] = set()
    totals = set()
    for number in range(1, MAX_PAGES + 1):
        page, total = fetch(number, len(items))
        items += page
        seen.update(map(id, page))
        totals.add(total)
        if len(seen) < len(items) or len(totals) > 1 or (not page and len(items) < total):
            raise Failure(Kind.TRANSIENT, "ListChanged", "the list changed while its pages were being read")
        if len(items) >= total:
            return items
    raise _too_many_pages()


def _too_many_pages() -> Failure:
    return Failure(Kind.INVALID, "TooManyPages", f"the list has more than {MAX_PAGES} pages")
