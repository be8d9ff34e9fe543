"""Turns what HTTP libraries take for headers and a body into a request."""

from collections.abc import Iterable
from typing import Any

from ..messages import Request

# The host frames the request itself.
FRAMING = ("host", "content-length", "transfer-encoding", "expect")


def request_of(method: str, url: str, headers: Iterable[tuple[Any, Any]], body: Any) -> Request:
    pairs = [(_text(name), _text(value)) for name, value in headers]
    kept = [(name, value) for name, value in pairs if name.lower() not in FRAMING]
    return Request(method, url.partition("#")[0], kept, _bytes(body))


def _text(value: Any) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def _bytes(body: Any) -> bytes:
    if body is None:
        return b""
    if isinstance(body, str):
        return body.encode()
    if isinstance(body, bytes | bytearray | memoryview):
        return bytes(body)
    return _bytes(body.read()) if hasattr(body, "read") else b"".join(map(_bytes, body))
