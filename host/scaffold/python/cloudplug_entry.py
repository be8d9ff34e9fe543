"""What componentize-py takes for the app. It holds the project's app.py to the world, as the build runs."""

import inspect
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NoReturn


def refuse(problem: str) -> NoReturn:
    """`cloudplug plugin build` reports what it finds in this file."""
    Path(__file__).with_name("problem.txt").write_text(problem, encoding="utf-8")
    raise RuntimeError(problem) from None


def import_app() -> ModuleType:
    try:
        return import_module("app")
    except ModuleNotFoundError as error:
        if error.name == "app":
            refuse("there is no such file")
        if error.name in sys.stdlib_module_names:
            refuse(f"it needs {error.name}, a part of Python that WebAssembly lacks{importer(error)}")
        refuse(
            f"{error}{importer(error)}; name its package under `dependencies` in pyproject.toml. "
            "Only pure Python can be bundled"
        )


def importer(error: Exception) -> str:
    """The modules that led to the import."""
    names, trace = [], error.__traceback__
    while trace:
        name = trace.tb_frame.f_globals.get("__name__", "")
        if name != __name__ and "importlib" not in name:
            names.append(name)
        trace = trace.tb_next
    return f" (imported by {', then '.join(names)})"


def own_classes(app: ModuleType, protocols: list[type]) -> dict[str, type]:
    """Without the SDK, the app has a class for each interface, which the runtime calls as it is."""
    for protocol in protocols:
        name = protocol.__name__
        for function in sorted(getattr(protocol, "__abstractmethods__", ())):
            found = getattr(getattr(app, name, None), function, None)
            if found is None or getattr(found, "__isabstractmethod__", False):
                refuse(f"the world in cloudplug.yaml needs a class {name} with the method {function}")
            if inspect.iscoroutinefunction(found):
                refuse(f"{name}.{function} is async, which works only in a provider that uses the SDK")
    return {protocol.__name__: getattr(app, protocol.__name__) for protocol in protocols}


def exports() -> dict[str, type]:
    app, world = import_app(), import_module("wit_world.exports")
    protocols = [
        cls for _, cls in inspect.getmembers(world, inspect.isclass) if cls.__module__ == world.__name__
    ]
    if "cloudplug.provider" not in sys.modules:
        return own_classes(app, protocols)
    try:
        return dict(import_module("cloudplug._component").exports(app, protocols))
    except TypeError as error:
        refuse(str(error))


globals().update(exports())
