"""Converts between the SDK's records and the bindings that componentize-py generates.

Fields and enum members have the same names on both sides.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from enum import Enum
from functools import cache
from types import NoneType
from typing import Any, get_args, get_origin, get_type_hints

from componentize_py_types import Err, Ok
from wit_world.imports import types

from . import messages, records
from .failure import HostFailure, Kind
from .records import Failed, Machine, Pending, State

type Convert = Callable[[Any], Any]

STATES = {
    State.CREATING: types.MachineState_Creating,
    State.RUNNING: types.MachineState_Running,
    State.STOPPED: types.MachineState_Stopped,
    State.DELETING: types.MachineState_Deleting,
}
LIFTED_STATES = {case: state for state, case in STATES.items()}
# Where the names differ. The others are in `records`.
LIFTED: dict[str, Any] = {"HttpResponse": messages.Response, "Failure": HostFailure, "FailureKind": Kind}
# Headers may repeat, so they stay a list.
MAPS = ("labels", "annotations", "options", "extra")


def lift(value: Any) -> Any:
    """From the bindings. The failure in a result becomes a value."""
    name = type(value).__name__
    if isinstance(value, list):
        return [lift(item) for item in value]
    if isinstance(value, Ok | Err | types.MachineState_Failed):
        return lift(value.value)
    if type(value) in LIFTED_STATES:
        return LIFTED_STATES[type(value)]
    if not (isinstance(value, Enum) or is_dataclass(value)):
        return value
    cls = LIFTED.get(name) or getattr(records, name)
    if isinstance(value, Enum):
        return cls[value.name]
    return cls(**{field: lift_named(field, item) for field, item in vars(value).items()})


def lift_named(name: str, value: Any) -> Any:
    """A field or an argument."""
    if name == "parameters":
        return json.loads(value.strip() or "null")
    return dict(value) if name in MAPS else lift(value)


@cache
def lowerer(wanted: Any) -> Convert:
    """To this type of the bindings. A wrong value is a TypeError here, and a bare trap later."""
    origin, args = get_origin(wanted), get_args(wanted)
    if wanted == types.MachineState:
        return _lower_state
    if wanted == types.Progress:
        return _lower_progress
    if NoneType in args:
        some = lowerer(args[0])
        return lambda value: None if value is None else some(value)
    if origin is list:
        item = lowerer(args[0])
        return lambda value: [item(it) for it in (value.items() if isinstance(value, Mapping) else value)]
    if origin is tuple:
        first, second = map(lowerer, args)
        return lambda value: (first(value[0]), second(value[1]))
    if issubclass(wanted, Enum):
        return lambda value: wanted[value.name]
    return _record_lowerer(wanted) if is_dataclass(wanted) else _scalar_lowerer(wanted)


def _record_lowerer(wanted: Any) -> Convert:
    fields = [(name, lowerer(hint)) for name, hint in get_type_hints(wanted).items()]

    def lower(record: Any) -> Any:
        values = []
        for name, convert in fields:
            # The SDK's OwnedMachine is a Machine, and the interface's has one.
            value = record if name == "machine" and isinstance(record, Machine) else getattr(record, name)
            try:
                values.append(convert(value))
            except (TypeError, AttributeError) as error:
                raise TypeError(f"{wanted.__name__}.{name}: {error}") from None
        return wanted(*values)

    return lower


def _scalar_lowerer(wanted: type) -> Convert:
    # An int will do for a quantity or a price.
    accepted = (wanted, int) if wanted in (str, float) else (wanted,)

    def lower(value: Any) -> Any:
        if not isinstance(value, accepted):
            raise TypeError(f"expected {wanted.__name__}, not {type(value).__name__}")
        return wanted(value)

    return lower


def _lower_state(state: Any) -> Any:
    if isinstance(state, State):
        return STATES[state]()
    return types.MachineState_Failed(lowerer(types.Failure)(state))


def _lower_progress(progress: Any) -> Any:
    match progress:
        case None:
            return types.Progress_Done()
        case Pending():
            return types.Progress_Pending(lowerer(types.Operation)(progress))
        case Failed(cause):
            return types.Progress_Failed(lowerer(types.Failure)(cause))
    raise TypeError(f"a write returns None, Pending or Failed, not {type(progress).__name__}")
