"""Whichever host runs the plugin: the real one in a component, or a fake in a test."""

from typing import Any, Protocol


class Host(Protocol):
    def invoke(self, function: str, /, *arguments: Any) -> Any:
        """Calls an imported function of wit/provider.wit, with the SDK's records. It raises a HostFailure."""


current: Host | None = None


def invoke(function: str, /, *arguments: Any) -> Any:
    if current is None:
        raise RuntimeError(
            f"the host's {function} works only during a call, not while modules are imported; "
            "in a test, call the provider through a FakeHost"
        )
    return current.invoke(function, *arguments)
