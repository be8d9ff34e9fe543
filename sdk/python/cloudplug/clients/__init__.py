"""Sends the requests of the usual HTTP libraries through the host, also from inside a vendor's SDK."""

import sys
from collections.abc import Iterable
from contextlib import ExitStack
from importlib import import_module
from typing import Any

from ..messages import Response

ADAPTERS = {"urllib.request": ".urllib", "requests": ".requests", "httpx": ".httpx"}


def _adapters() -> list[Any]:
    """Only for the libraries that the plugin has imported, so that no other is bundled."""
    return [
        import_module(adapter, __name__) for library, adapter in ADAPTERS.items() if library in sys.modules
    ]


def connect() -> ExitStack:
    """Replaces each library's own transport, until the result is closed."""
    undo = ExitStack()
    for adapter in _adapters():
        for cls, name, replacement in adapter.REPLACEMENTS:
            if name in vars(cls):
                undo.callback(setattr, cls, name, vars(cls)[name])
            else:
                undo.callback(delattr, cls, name)
            setattr(cls, name, replacement)
    return undo


def response_of(error: BaseException) -> Response | None:
    """The response in a library's exception for an HTTP status."""
    found: Iterable[Response | None] = (adapter.response_of(error) for adapter in _adapters())
    return next(filter(None, found), None)
