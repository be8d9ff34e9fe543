"""One call of a provider, in the same way for the real host and the fake."""

import inspect
import json
from collections.abc import Awaitable
from dataclasses import replace
from typing import Any, get_type_hints

from . import clients, typed
from ._imports import invoke
from .failure import Failure, HostFailure, Kind
from .provider import Provider
from .records import GroupSpec, Info, Launch

MAX_CAUSES = 16


class Dispatcher:
    def __init__(self, provider: type[Provider]) -> None:
        """Raises a TypeError for a class that the host could not use."""
        for attribute in ("name", "version"):
            if not isinstance(getattr(provider, attribute, None), str):
                raise TypeError(f'{provider.__name__} needs a class attribute {attribute} = "..."')
        if missing := ", ".join(sorted(provider.__abstractmethods__)):
            raise TypeError(f"{provider.__name__} lacks {missing}")
        self.provider = provider
        self.config_type = get_type_hints(provider)["config"]
        parameters = provider.parameters_type
        self.info = Info(
            provider.name,
            provider.version,
            json.dumps({"type": "object"} | typed.schema(self.config_type)),
            None if parameters is None else json.dumps(typed.schema(parameters)),
            provider.example,
        )

    def call(self, function: str, *arguments: Any) -> Any:
        """NodeClass parameters come as JSON values. Any exception but a Failure is a crash."""
        if function == "describe":
            return self.info
        try:
            answer = getattr(self._instance(), function)(*self._typed(function, arguments))
            return _awaited(answer) if inspect.isawaitable(answer) else answer
        except Failure:
            raise
        except Exception as error:
            if failure := _failure_behind(error):
                raise replace(failure) from error
            raise

    def _instance(self) -> Provider:
        instance = object.__new__(self.provider)
        instance.config = _decode(self.config_type, json.loads(invoke("config")), "config")
        self.provider.__init__(instance)
        return instance

    def _typed(self, function: str, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        hint = self.provider.parameters_type or Any
        match arguments:
            case [Launch() | GroupSpec() as record]:
                return (replace(record, parameters=_decode(hint, record.parameters, "parameters")),)
            case [parameters] if function in ("list_instance_types", "list_offerings"):
                return (_decode(hint, parameters, "parameters"),)
            case _:
                return arguments


def _decode(hint: Any, value: Any, name: str) -> Any:
    try:
        return typed.decode(hint, {} if value is None else value, name)
    except typed.Mismatch as mismatch:
        raise Failure(Kind.INVALID, f"Invalid{name.capitalize()}", str(mismatch)) from None


def _awaited(answer: Awaitable[Any]) -> Any:
    # Here, so that a plugin with nothing async does not bundle asyncio.
    from . import aio

    return aio.run(answer)


def _failure_behind(error: BaseException | None) -> Failure | None:
    """What went wrong with a request, if a library or a task group has put its own exception around it."""
    for _ in range(MAX_CAUSES):
        if error is None:
            break
        if isinstance(error, BaseExceptionGroup):
            found = [it if isinstance(it, Failure) else _failure_behind(it) for it in error.exceptions]
            # Of several, only a transient one holds for all.
            first = found[0] if all(found) else None
            return first and (first if len(found) == 1 else replace(first, kind=Kind.TRANSIENT))
        # A Node that is not found is not the object of the call.
        if isinstance(error, HostFailure) and error.kind is not Kind.NOT_FOUND:
            return error
        if response := clients.response_of(error):
            return response.unrecognised()
        error = error.__cause__ or error.__context__
    return None
