"""Identity, the clock and random bytes. To log, use `logging`."""

from typing import cast

from ._imports import invoke


def owner() -> str:
    """Names this cluster and Provider in at most 16 of `a-z0-9`. Mark what you create with it."""
    return cast(str, invoke("owner"))


def secret(key: str) -> str | None:
    """A value of a credential whose scheme is `expose`."""
    return cast(str | None, invoke("secret", key))


def now_unix_ms() -> int:
    return cast(int, invoke("now_unix_ms"))


def random(length: int) -> bytes:
    return cast(bytes, invoke("random", length))
