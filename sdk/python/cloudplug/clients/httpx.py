"""`httpx` through the host."""

from typing import Any

import httpx

from .. import aio, http
from ..messages import Request, Response
from ._parts import request_of


class Transport(httpx.BaseTransport):
    """Clients that are made during a call get this unasked. One that is made on import must be given it."""

    def __init__(self, *_: Any, **__: Any) -> None:
        """The host decides timeouts, proxies, TLS and retries, so those settings are ignored."""

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        return _response(http.send(_request(request, request.read())))


class AsyncTransport(httpx.AsyncBaseTransport):
    def __init__(self, *_: Any, **__: Any) -> None:
        """As `Transport`."""

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        return _response(await aio.send(_request(request, await request.aread())))


def _request(request: httpx.Request, body: bytes) -> Request:
    return request_of(request.method, str(request.url), request.headers.multi_items(), body)


def _response(response: Response) -> httpx.Response:
    headers = [(name.encode(), value.encode()) for name, value in response.headers]
    return httpx.Response(response.status, headers=headers, stream=httpx.ByteStream(response.body))


def response_of(error: BaseException) -> Response | None:
    if not isinstance(error, httpx.HTTPStatusError):
        return None
    try:
        body = error.response.content
    except httpx.ResponseNotRead:
        body = b""
    return Response(error.response.status_code, error.response.headers.multi_items(), body)


REPLACEMENTS = [
    (theirs, name, getattr(ours, name))
    for theirs, ours, names in [
        (httpx.HTTPTransport, Transport, "handle_request close __enter__ __exit__"),
        (httpx.AsyncHTTPTransport, AsyncTransport, "handle_async_request aclose __aenter__ __aexit__"),
    ]
    for name in ["__init__", *names.split()]
]
