"""Joins a provider to the real host. `cloudplug plugin build` imports this into the component."""

import inspect
import json
import logging
import sys
from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any, get_type_hints

from componentize_py_types import Err
from wit_world.imports import cluster, host, http, types

from . import _imports, clients
from ._dispatch import Dispatcher
from ._wire import lift, lift_named, lowerer
from .failure import Failure
from .provider import Catalog, Grants, GroupAdmin, Groups, Machines, Notices, Provider
from .records import Machine

INTERFACES = {
    "catalog": Catalog,
    "machines": Machines,
    "groups": Groups,
    "group-admin": GroupAdmin,
    "notices": Notices,
    "grants": Grants,
}
# The standard library imports these on first use, when a component no longer has its files.
LATE_IMPORTS = [
    "_strptime",
    *(f"encodings.{name}" for name in ("ascii", "idna", "latin_1", "utf_8_sig", "utf_16", "utf_32")),
]


class RealHost:
    def __init__(self) -> None:
        self.functions = {
            name: (function, [lowerer(hint) for _, hint in _parameters(function)])
            for module in (host, http, cluster)
            for name, function in inspect.getmembers(module, inspect.isfunction)
            if function.__module__ == module.__name__
        }

    def invoke(self, function: str, /, *arguments: Any) -> Any:
        imported, lowerers = self.functions[function]
        try:
            return lift(imported(*(lower(it) for lower, it in zip(lowerers, arguments, strict=True))))
        except Err as error:
            raise lift(error.value) from None


class HostLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        levels = [(logging.ERROR, "ERROR"), (logging.WARNING, "WARN"), (logging.INFO, "INFO")]
        level = next((name for least, name in levels if record.levelno >= least), "DEBUG")
        host.log(host.Level[level], self.format(record))


def exports(app: ModuleType, protocols: list[type]) -> dict[str, type]:
    """A class for each of the world's protocols. Raises a TypeError if the app's provider does not fit."""
    provider = _provider_in(app)
    exported = {protocol.__name__ for protocol in protocols}
    for name, base in INTERFACES.items():
        if base.__name__ in exported and not issubclass(provider, base):
            functions = ", ".join(sorted(base.__abstractmethods__ - set(dir(provider)))) or "its functions"
            raise TypeError(
                f"the world exports {name}, so {provider.__name__} must derive from {base.__name__} "
                f"and have {functions}; or choose another world in cloudplug.yaml"
            )
        if base.__name__ not in exported and issubclass(provider, base):
            raise TypeError(
                f"{provider.__name__} derives from {base.__name__}, which the host would never call; "
                f"add {name} to `exports` in cloudplug.yaml"
            )
    dispatcher, real = Dispatcher(provider), RealHost()
    _prepare(provider)
    return {
        protocol.__name__: type(
            protocol.__name__,
            (),
            {
                name: _export(dispatcher, real, getattr(protocol, name))
                for name in getattr(protocol, "__abstractmethods__", ())
            },
        )
        for protocol in protocols
    }


def _provider_in(app: ModuleType) -> type[Provider]:
    classes = {it for it in vars(app).values() if isinstance(it, type) and issubclass(it, Provider)}
    classes -= {Provider, *INTERFACES.values()}
    leaves = [cls for cls in classes if not any(cls in other.__mro__[1:] for other in classes)]
    if len(leaves) != 1:
        found = ", ".join(sorted(cls.__name__ for cls in leaves)) or "none"
        raise TypeError(f"it needs one class that derives from cloudplug.Machines or Groups, and has {found}")
    return leaves[0]


def _prepare(provider: type[Provider]) -> None:
    """What is done here is in the snapshot that each call starts from."""
    for module in LATE_IMPORTS:
        import_module(module)
    if "asyncio" in sys.modules or inspect.getmembers(provider, inspect.iscoroutinefunction):
        import_module(".aio", __package__)
    clients.connect()
    logging.getLogger().addHandler(HostLog())


def _export(dispatcher: Dispatcher, real: RealHost, declared: Any) -> Callable[..., Any]:
    function, names = declared.__name__, [name for name, _ in _parameters(declared)]
    lower, lower_failure = lowerer(get_type_hints(declared)["return"]), lowerer(types.Failure)

    def export(_self: object, *arguments: Any) -> Any:
        _imports.current = real
        try:
            answer = dispatcher.call(function, *map(lift_named, names, arguments))
        except Failure as failure:
            raise Err(lower_failure(failure)) from None
        except ModuleNotFoundError as error:
            error.add_note(f"A plugin has no files to import from. Import {error.name} at the top of app.py.")
            raise
        if function == "create_machine" and isinstance(answer, Machine):
            answer = (answer, None)
        return lower(json.dumps(dict(answer)) if function == "required_grants" else answer)

    return export


def _parameters(function: Any) -> list[tuple[str, Any]]:
    return [(name, hint) for name, hint in get_type_hints(function).items() if name != "return"]
