"""Dataclasses from JSON, and their JSON Schemas. A field `disk_gib` is the property `diskGib`."""

from dataclasses import MISSING, Field, fields, is_dataclass
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

SCALARS = {str: "string", bool: "boolean", int: "integer", float: "number", NoneType: "null"}
MAX_DEPTH = 20


class Mismatch(ValueError):
    """It names the property, and never quotes the value, which may be private."""


def schema(hint: Any, depth: int = 0) -> dict[str, Any]:
    if depth > MAX_DEPTH:
        raise TypeError(f"{hint} is nested over {MAX_DEPTH} deep; a config's type may not contain itself")
    origin, args, depth = get_origin(hint) or hint, get_args(hint), depth + 1
    if origin is Any:
        return {}
    if origin is Annotated:
        found = schema(args[0], depth)
        for note in args[1:]:
            found |= note if isinstance(note, dict) else {"description": str(note)}
        return found
    if origin in SCALARS:
        return {"type": SCALARS[origin]}
    if origin in (Union, UnionType):
        return {"anyOf": [schema(arg, depth) for arg in args]}
    if choices := _choices(hint):
        return {"enum": list(choices)}
    if origin is list and args:
        return {"type": "array", "items": schema(args[0], depth)}
    if origin is dict and args and args[0] is str:
        return {"type": "object", "additionalProperties": schema(args[1], depth)}
    if is_dataclass(hint):
        properties = _properties(hint)
        return {
            "type": "object",
            "properties": {name: schema(inner, depth) for name, _, inner in properties},
            "required": [name for name, field, _ in properties if _is_required(field)],
            "additionalProperties": False,
        }
    raise TypeError(
        f"{hint} has no JSON Schema; use str, int, float, bool, list[T], dict[str, T], a union, "
        "a Literal, an Enum or a dataclass"
    )


def decode(hint: Any, value: Any, path: str) -> Any:
    """Takes the types that `schema` takes."""
    origin, args = get_origin(hint) or hint, get_args(hint)
    if origin is Annotated:
        return decode(args[0], value, path)
    if origin in (Union, UnionType):
        return _decode_union(args, value, path)
    if origin is Any or (origin in SCALARS and type(value) is origin):
        return value
    if origin is float and type(value) is int:
        return float(value)
    if origin is int and type(value) is float and value.is_integer():
        return int(value)
    if choices := _choices(hint):
        if isinstance(value, list | dict) or value not in choices:
            raise Mismatch(f"{path} must be one of {list(choices)}")
        return choices[value]
    if origin is list and isinstance(value, list):
        return [decode(args[0], item, f"{path}[{index}]") for index, item in enumerate(value)]
    if origin is dict and isinstance(value, dict):
        return {key: decode(args[1], item, f"{path}.{key}") for key, item in value.items()}
    if is_dataclass(hint) and isinstance(value, dict):
        return _decode_dataclass(hint, value, path)
    raise Mismatch(f"{path} must be of the type {schema(hint)['type']}")


def _decode_union(choices: tuple[Any, ...], value: Any, path: str) -> Any:
    mismatches = []
    for choice in choices:
        try:
            return decode(choice, value, path)
        except Mismatch as mismatch:
            mismatches.append(str(mismatch))
    raise Mismatch(", or ".join(mismatches))


def _decode_dataclass(cls: Any, value: dict[str, Any], path: str) -> Any:
    properties, arguments = _properties(cls), {}
    known = [name for name, _, _ in properties]
    if unknown := value.keys() - known:
        raise Mismatch(f"{path} has no property {min(unknown)!r}, only {', '.join(known)}")
    for name, field, hint in properties:
        if name in value:
            arguments[field.name] = decode(hint, value[name], f"{path}.{name}")
        elif _is_required(field):
            raise Mismatch(f"{path}.{name} is required")
    try:
        return cls(**arguments)
    except ValueError as error:
        raise Mismatch(f"{path}: {error}") from error


def _choices(hint: Any) -> dict[Any, Any]:
    """What each JSON value of a Literal or an Enum stands for."""
    if get_origin(hint) is Literal:
        return {choice: choice for choice in get_args(hint)}
    if isinstance(hint, type) and issubclass(hint, Enum):
        return {member.value: member for member in hint}
    return {}


def _properties(cls: Any) -> list[tuple[str, Field[Any], Any]]:
    hints = get_type_hints(cls, include_extras=True)
    return [(_camel_case(field.name), field, hints[field.name]) for field in fields(cls) if field.init]


def _camel_case(name: str) -> str:
    first, *others = name.split("_")
    return first + "".join(word.capitalize() for word in others)


def _is_required(field: Field[Any]) -> bool:
    return field.default is MISSING and field.default_factory is MISSING
