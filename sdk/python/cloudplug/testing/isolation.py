"""Takes from a native call what a plugin does not have: sockets, sleep, and a memory of earlier calls."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from copy import copy
from typing import Any, NoReturn
from unittest.mock import patch

SDK = __name__.partition(".")[0]


@contextmanager
def isolated(provider: type) -> Iterator[None]:
    with ExitStack() as undo:
        for target in ("socket.socket.connect", "socket.socket.connect_ex", "socket.getaddrinfo"):
            undo.enter_context(patch(target, _no_sockets))
        undo.enter_context(patch("time.sleep", _no_sleep))
        for cls in provider.__mro__:
            if cls.__module__.partition(".")[0] not in (SDK, *sys.stdlib_module_names):
                _restore_attributes(cls, undo)
                _restore_attributes(sys.modules[cls.__module__], undo)
        yield


def _no_sockets(*_: Any, **__: Any) -> NoReturn:
    raise RuntimeError("a plugin has no sockets; use cloudplug.Api, urllib.request, requests or httpx")


def _no_sleep(*_: Any) -> NoReturn:
    raise RuntimeError("a plugin never sleeps or retries; raise a Failure, and the host calls again")


def _restore_attributes(owner: Any, undo: ExitStack) -> None:
    before = {name: value for name, value in vars(owner).items() if not name.startswith("__")}
    for name, value in before.items():
        undo.callback(setattr, owner, name, value)
        if type(value) in (list, dict, set):
            undo.callback(_refill, value, copy(value))
        elif callable(clear := getattr(value, "cache_clear", None)) and not isinstance(value, type):
            undo.callback(clear)

    def remove_new() -> None:
        for name in vars(owner).keys() - before.keys():
            if not name.startswith("__"):
                delattr(owner, name)

    undo.callback(remove_new)


def _refill(container: Any, content: Any) -> None:
    container.clear()
    if isinstance(container, list):
        container.extend(content)
    else:
        container.update(content)
