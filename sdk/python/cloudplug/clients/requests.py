"""`requests` through the host."""

from http.client import responses
from io import BytesIO
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3 import HTTPHeaderDict, HTTPResponse

from .. import http
from ..messages import Response
from ._parts import request_of


def _send(adapter: HTTPAdapter, request: requests.PreparedRequest, *_: Any, **__: Any) -> requests.Response:
    """The host decides timeouts, proxies, TLS and retries, so those settings are ignored."""
    method, url = request.method or "GET", request.url or ""
    response = http.send(request_of(method, url, request.headers.items(), request.body))
    raw = HTTPResponse(
        BytesIO(response.body),
        HTTPHeaderDict(response.headers),
        response.status,
        reason=responses.get(response.status, ""),
        preload_content=False,
        enforce_content_length=False,
    )
    return adapter.build_response(request, raw)


def response_of(error: BaseException) -> Response | None:
    if isinstance(error, requests.HTTPError) and (response := error.response) is not None:
        return Response(response.status_code, list(response.headers.items()), response.content)
    return None


REPLACEMENTS = [(HTTPAdapter, "send", _send)]
