"""Requests to the cloud. The host checks each against the grants, paces it and adds the credentials."""

from collections.abc import Iterable
from typing import cast

from ._imports import invoke
from .failure import Failure
from .messages import Request, Response

__all__ = ["Request", "Response", "send", "send_all"]


def send(request: Request) -> Response:
    """Any HTTP status is a response. Redirects are returned, not followed."""
    return cast(Response, invoke("send", request))


def send_all(requests: Iterable[Request]) -> list[Response | Failure]:
    """Sends concurrently and answers in order."""
    return cast(list[Response | Failure], invoke("send_all", list(requests)))
