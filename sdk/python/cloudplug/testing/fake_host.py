"""A host for tests."""

import json
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import Any, cast

from .. import _imports, clients
from .._dispatch import Dispatcher
from ..failure import Failure, HostFailure, Kind
from ..messages import Request, Response
from ..provider import Provider
from .fake_cluster import FakeCluster
from .isolation import isolated

OWNER = "testowner"
NOW_UNIX_MS = 1_767_225_600_000
"""Where the clock starts: 2026-01-01T00:00:00Z."""
DELETES = ("delete_machine", "delete_group")
WRITES = ("create_machine", "create_group", "resize", "remove_members", *DELETES)


def reply(status: int, body: Any = None, headers: Mapping[str, str] | None = None) -> Response:
    """The body is sent as JSON, unless it is bytes."""
    if not isinstance(body, bytes):
        body = b"" if body is None else json.dumps(body).encode()
    return Response(status, [(name.lower(), value) for name, value in (headers or {}).items()], body)


@dataclass
class _Call:
    """What the host has seen of one call, whatever the plugin says of it."""

    function: str
    refusal: HostFailure | None = None
    accepted_write: bool = False
    unanswered_write: bool = False


class FakeHost[P: Provider]:
    def __init__(self, provider: type[P], config: Any = None) -> None:
        self.plugin = cast(P, _Proxy(self))
        """Has the provider's methods. Each is one call from the host, and gives its answer even if async."""
        self.config = config
        self.secrets: dict[str, str] = {}
        self.now_unix_ms = NOW_UNIX_MS
        self.paused = False
        self.is_read: Callable[[Request], bool] = lambda request: request.method in ("GET", "HEAD")
        """Replace it where a grant's `readActions` decide."""
        self.cluster = FakeCluster()
        self.memo: dict[str, tuple[bytes, int]] = {}
        self.requests: list[Request] = []
        """Those that reached the cloud."""
        self.in_doubt = False
        """Whether the last call failed, and the host would take it that a write may have happened."""
        self._dispatcher = Dispatcher(provider)
        self.info = self._dispatcher.info
        self._routes: list[tuple[str, str, list[Any]]] = []
        self._random = Random(0)
        self._call = _Call("")

    def on(self, method: str, path: str, first: Any, *later: Any) -> None:
        """Answers the requests whose path ends in `path`, in turn. The last answer repeats.

        An answer is a `reply`, a Failure of the host's, a function of the request that returns an answer,
        or any other value as the JSON of a 200. The latest script that matches wins.
        """
        self._routes.insert(0, (method, path, [first, *later]))

    @property
    def writes(self) -> list[Request]:
        return [request for request in self.requests if not self.is_read(request)]

    def call(self, function: str, *arguments: Any) -> Any:
        call = self._call = _Call(function)
        self.in_doubt = False
        _imports.current = self
        try:
            with clients.connect(), isolated(self._dispatcher.provider):
                return self._dispatcher.call(function, *deepcopy(arguments))
        except Failure as failure:
            found = call.refusal or failure
            gone = function in DELETES and found.kind is Kind.NOT_FOUND
            self.in_doubt = function in WRITES and (
                found.kind is Kind.TRANSIENT or call.unanswered_write or (call.accepted_write and not gone)
            )
            if found is failure:
                raise
            raise found from failure
        finally:
            _imports.current = None

    def invoke(self, function: str, /, *arguments: Any) -> Any:
        """The functions that the plugin imports."""
        asked: list[Any] = [function, *arguments]
        match asked:
            case ["config"]:
                return json.dumps(self.config)
            case ["owner"]:
                return OWNER
            case ["secret", key]:
                return self.secrets.get(key)
            case ["now_unix_ms"]:
                return self.now_unix_ms
            case ["random", length]:
                return self._random.randbytes(length)
            case ["cache_get", key]:
                value, expires = self.memo.get(key, (None, 0))
                return value if self.now_unix_ms < expires else None
            case ["cache_put", key, value, ttl_ms]:
                self.memo[key] = (value, self.now_unix_ms + ttl_ms)
                return None
            case ["send", request]:
                return self._send(request)
            case ["send_all", requests]:
                return [_outcome(self._send, request) for request in requests]
            case ["create_nodes" | "delete_nodes", items]:
                write = partial(self._write_node, getattr(self.cluster, function.removesuffix("s")))
                return [_outcome(write, item) for item in items]
            case _:
                self._admit("ClusterDenied", function, writes=False)
                return getattr(self.cluster, function)(*arguments)

    def _send(self, request: Request) -> Response:
        what, writes = f"{request.method} {request.url}", not self.is_read(request)
        self._admit("EgressDenied", what, writes)
        for method, path, answers in self._routes:
            if method == request.method and request.path.endswith(path):
                answer = answers.pop(0) if len(answers) > 1 else answers[0]
                break
        else:
            raise self._refuse(Kind.INVALID, "EgressDenied", f"nothing answers {what}; script it with `on`")
        self.requests.append(request)
        answer = answer(request) if callable(answer) else answer
        if isinstance(answer, Failure):
            self._call.unanswered_write |= writes and answer.kind is Kind.TRANSIENT
            raise HostFailure(**vars(answer))
        response = answer if isinstance(answer, Response) else reply(200, answer)
        refused = 400 <= response.status < 499 and response.status != 408
        self._call.accepted_write |= writes and not refused
        return response

    def _write_node(self, write: Callable[[str], None], item: str) -> None:
        self._admit("ClusterDenied", "a change to a Node", writes=True)
        write(item)
        self._call.accepted_write = True

    def _admit(self, code: str, what: str, writes: bool) -> None:
        function = self._call.function
        if function == "required_grants":
            raise self._refuse(Kind.INVALID, code, f"{function} runs with no grants, and sent {what}")
        if writes and function not in WRITES:
            raise self._refuse(Kind.INVALID, code, f"{function} is a read, and may not send {what}")
        if writes and self.paused:
            raise self._refuse(Kind.CONFLICT, "Paused", f"the Provider is paused, so {what} was not sent")

    def _refuse(self, kind: Kind, code: str, message: str) -> HostFailure:
        refusal = HostFailure(kind, code, message)
        self._call.refusal = self._call.refusal or refusal
        return refusal


class _Proxy:
    def __init__(self, host: FakeHost[Any]) -> None:
        self._host = host

    def __getattr__(self, function: str) -> Callable[..., Any]:
        return partial(self._host.call, function)


def _outcome[T](action: Callable[[Any], T], item: Any) -> T | Failure:
    try:
        return action(item)
    except HostFailure as failure:
        return failure
