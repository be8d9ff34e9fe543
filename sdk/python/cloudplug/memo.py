"""Slow-changing facts that outlive one call, as JSON. Never sizes or members. The host may forget them."""

import json
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from ._imports import invoke
from .messages import MAX_MS


def get(key: str) -> Any:
    """None if it is absent."""
    value = invoke("cache_get", key)
    return None if value is None else json.loads(value)


def put(key: str, value: Any, ttl: timedelta) -> None:
    ttl_ms = min(max(ttl // timedelta(milliseconds=1), 0), MAX_MS)
    invoke("cache_put", key, json.dumps(value).encode(), ttl_ms)


def get_or(key: str, ttl: timedelta, load: Callable[[], Any]) -> Any:
    """The remembered value, or else what `load` gives. A failure is not remembered."""
    if (value := get(key)) is None:
        value = load()
        put(key, value, ttl)
    return value
