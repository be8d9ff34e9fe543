"""Kubernetes, within the Provider's `spec.cluster`."""

import json
from collections.abc import Iterable
from typing import Any, cast

from ._imports import invoke
from .failure import Failure
from .records import Node, NodeCondition


def list_nodes(label_selector: str = "") -> list[Node]:
    """The selector is terms joined by commas: `key`, `!key`, `key=value` and `key!=value`."""
    return cast(list[Node], invoke("list_nodes", label_selector))


def list_node_conditions() -> list[NodeCondition]:
    """The conditions other than `Ready` that are true, of the Nodes that `list_nodes` gives."""
    return cast(list[NodeCondition], invoke("list_node_conditions"))


def get_node(name: str) -> Any:
    return json.loads(invoke("get_node", name))


def config_map(name: str) -> dict[str, str]:
    return dict(invoke("config_map", name))


def create_nodes(nodes: Iterable[Any]) -> list[Failure | None]:
    """Answers in order. A name that is taken is a conflict."""
    return cast(list[Failure | None], invoke("create_nodes", [json.dumps(node) for node in nodes]))


def delete_nodes(names: Iterable[str]) -> list[Failure | None]:
    """A Node that is already gone counts as deleted."""
    return cast(list[Failure | None], invoke("delete_nodes", list(names)))
