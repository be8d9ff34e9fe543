"""HTTP requests and responses."""

import json
from dataclasses import dataclass, field
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from . import host
from .failure import Failure, Kind

MAX_MS = 2**32 - 1
EXCERPT_BYTES = 200


@dataclass
class Request:
    method: str
    url: str
    headers: list[tuple[str, str]] = field(default_factory=list)
    body: bytes = field(default=b"", repr=False)

    def header(self, name: str) -> str | None:
        return _find(self.headers, name)

    @property
    def path(self) -> str:
        return urlsplit(self.url).path

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.url).query, keep_blank_values=True))

    def json(self) -> Any:
        return json.loads(self.body)


@dataclass
class Response:
    status: int
    headers: list[tuple[str, str]] = field(default_factory=list)
    body: bytes = field(default=b"", repr=False)

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    def header(self, name: str) -> str | None:
        return _find(self.headers, name)

    def json(self) -> Any:
        """A proxy's HTML, or a body cut short, is transient. It is not quoted: it may hold user data."""
        try:
            return json.loads(self.body)
        except (ValueError, RecursionError) as error:
            message = f"the answer (HTTP {self.status}) is not JSON: {error}"
            raise Failure(Kind.TRANSIENT, "BadResponse", message) from None

    @property
    def retry_after_ms(self) -> int | None:
        """`Retry-After`, given in seconds or as a date."""
        value = (self.header("retry-after") or "").strip()
        try:
            if value.isdecimal():
                return min(int(value) * 1000, MAX_MS)
            date = parsedate_to_datetime(value)
            until = int(date.replace(tzinfo=date.tzinfo or UTC).timestamp() * 1000)
        except (ValueError, OverflowError):
            return None
        return min(max(until - host.now_unix_ms(), 0), MAX_MS)

    def unrecognised(self) -> Failure:
        """For an error that is not in the cloud's format, and so may be a proxy's. It proves little."""
        kind = Kind.of_status(self.status) if self.status in (401, 429) else Kind.TRANSIENT
        excerpt = " ".join(self.body[:EXCERPT_BYTES].decode(errors="replace").split())
        message = f"an answer that the plugin does not recognise: {excerpt}"
        return Failure(kind, f"Http{self.status}", message, retry_after_ms=self.retry_after_ms)


def _find(headers: list[tuple[str, str]], name: str) -> str | None:
    return next((value for key, value in headers if key.lower() == name.lower()), None)
