"""`urllib.request` through the host."""

import urllib.request
from http.client import HTTPMessage, responses
from io import BytesIO
from typing import Any
from urllib.error import HTTPError
from urllib.response import addinfourl

from .. import http
from ..messages import Response
from ._parts import request_of


class _Answer(addinfourl):
    def __init__(self, url: str, response: Response) -> None:
        headers = HTTPMessage()
        for name, value in response.headers:
            headers[name] = value
        super().__init__(BytesIO(response.body), headers, url, response.status)
        self.msg = self.reason = responses.get(response.status, "")

    def getheader(self, name: str, default: str | None = None) -> str | None:
        return self.headers.get(name, default)

    def getheaders(self) -> list[tuple[str, str]]:
        return self.headers.items()


def _open(_handler: object, request: urllib.request.Request) -> _Answer:
    url = request.full_url
    return _Answer(
        url, http.send(request_of(request.get_method(), url, request.header_items(), request.data))
    )


def response_of(error: BaseException) -> Response | None:
    return Response(error.code, error.headers.items(), error.read()) if isinstance(error, HTTPError) else None


# A component has no `ssl`, and so no HTTPSHandler.
_HTTPS: Any = getattr(urllib.request, "HTTPSHandler", urllib.request.HTTPHandler)
REPLACEMENTS = [
    (urllib.request.HTTPHandler, "http_open", _open),
    (_HTTPS, "https_open", _open),
    (_HTTPS, "https_request", urllib.request.AbstractHTTPHandler.do_request_),
]
