"""A client for a JSON API, which raises the cloud's errors as failures."""

import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any
from urllib.parse import quote, urlencode

from . import http, paging
from .failure import Failure, Kind
from .messages import Request, Response

type Query = Mapping[str, str | int | None]


def nested_error(body: Any) -> tuple[str, str]:
    return body["error"]["code"], body["error"]["message"]


@dataclass
class Api:
    url: str
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    """By the cloud's error code. For any other code, the HTTP status decides."""
    _: KW_ONLY
    account_wide: Collection[str] = ()
    """The codes that concern the whole account."""
    read_error: Callable[[Any], tuple[str, str]] = nested_error
    """Finds the code and the message in an error's JSON."""
    request_id_header: str = "x-request-id"
    headers: Mapping[str, str] = field(default_factory=dict)

    def get(self, *path: str, query: Query | None = None) -> Any:
        return self.call("GET", *path, query=query)

    def get_all(self, *path: str, items: str, next: str, token: str, query: Query | None = None) -> list[Any]:
        """The property `items` of every page. A page's property `next` is sent as the parameter `token`."""

        def fetch(cursor: str | None) -> tuple[list[Any], str | None]:
            page = self.get(*path, query={**(query or {}), token: cursor})
            if not isinstance(page, dict) or not isinstance(page.get(items), list):
                raise Failure(Kind.TRANSIENT, "BadResponse", f"the answer has no list {items!r}")
            return page[items], page.get(next)

        return paging.by_token(fetch)

    def call(
        self,
        method: str,
        *path: str,
        query: Query | None = None,
        body: Any = None,
        headers: Mapping[str, str] | None = None,
    ) -> Any:
        """The answer's JSON, or None if a write's is empty. Parameters and properties of None are left out.

        Each part of `path` stays one segment, whatever it holds.
        """
        request = Request(
            method, self._url(path, query or {}), [*{**self.headers, **(headers or {})}.items()]
        )
        if body is not None:
            if request.header("content-type") is None:
                request.headers.append(("content-type", "application/json"))
            # Sorted, so that a repeated write has the same bytes.
            request.body = json.dumps(_present(body), separators=(",", ":"), sort_keys=True).encode()
        response = http.send(request)
        if not response.ok:
            raise self.refusal(method, response)
        return response.json() if response.body or method == "GET" else None

    def failure(self, code: str, message: str, otherwise: Kind = Kind.TRANSIENT) -> Failure:
        """Classifies one of the cloud's codes, such as that of a machine's fault."""
        return Failure(self.kinds.get(code, otherwise), code, message, account_wide=code in self.account_wide)

    def refusal(self, method: str, response: Response) -> Failure:
        """Classifies an error response, from this client or any other."""
        by_status = Kind.of_status(response.status)
        try:
            code, message = self.read_error(response.json())
        except (Failure, LookupError, TypeError, ValueError, AttributeError):
            failure = response.unrecognised()
        else:
            failure = self.failure(str(code), str(message), by_status)
        # Only a refusal shows that a write did not happen.
        if by_status is Kind.TRANSIENT and method not in ("GET", "HEAD"):
            failure.kind = Kind.TRANSIENT
        failure.request_id = response.header(self.request_id_header)
        failure.retry_after_ms = response.retry_after_ms
        return failure

    def _url(self, path: tuple[str, ...], query: Query) -> str:
        for segment in path:
            # No encoding keeps these from naming the parent.
            if segment in ("", ".", ".."):
                raise Failure(Kind.INVALID, "InvalidName", f"{segment!r} cannot name anything in {self.url}")
        url = "/".join([self.url.rstrip("/"), *(quote(segment, safe="") for segment in path)])
        parameters = urlencode(_present(query), quote_via=quote)
        return f"{url}?{parameters}" if parameters else url


def _present(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _present(item) for key, item in value.items() if item is not None}
    return [_present(item) for item in value] if isinstance(value, list) else value
