"""The fake host's Kubernetes."""

import json
from typing import Any

from ..failure import HostFailure, Kind
from ..records import Node, NodeCondition


class FakeCluster:
    """A test fills `nodes` and `config_maps`. The methods are for the fake host."""

    def __init__(self) -> None:
        self.nodes: dict[str, Any] = {}
        """Whole Nodes as JSON values, by name."""
        self.owned: set[str] = set()
        self.config_maps: dict[str, dict[str, str]] = {}

    def list_nodes(self, selector: str) -> list[Node]:
        nodes = [
            Node(
                name,
                _provider_id(node),
                labels=dict(node.get("metadata", {}).get("labels", {})),
                annotations=dict(node.get("metadata", {}).get("annotations", {})),
                owned=name in self.owned,
            )
            for name, node in self.nodes.items()
        ]
        terms = [term.strip() for term in selector.split(",") if term]
        return [node for node in nodes if all(_holds(term, node.labels) for term in terms)]

    def list_node_conditions(self) -> list[NodeCondition]:
        return [
            NodeCondition(_provider_id(node), it["type"], it.get("reason", ""), it.get("message", ""))
            for node in self.nodes.values()
            for it in node.get("status", {}).get("conditions", [])
            if it["status"] == "True" and it["type"] != "Ready"
        ]

    def get_node(self, name: str) -> str:
        if name not in self.nodes:
            raise HostFailure(Kind.NOT_FOUND, "NotFound", f"Node {name} does not exist")
        return json.dumps(self.nodes[name])

    def config_map(self, name: str) -> dict[str, str]:
        if name not in self.config_maps:
            raise HostFailure(Kind.NOT_FOUND, "NotFound", f"ConfigMap {name} does not exist")
        return self.config_maps[name]

    def create_node(self, text: str) -> None:
        node = json.loads(text)
        name = node["metadata"]["name"]
        if name in self.nodes:
            raise HostFailure(Kind.CONFLICT, "AlreadyExists", f"Node {name} exists")
        self.nodes[name] = node
        self.owned.add(name)

    def delete_node(self, name: str) -> None:
        if name in self.nodes and name not in self.owned:
            raise HostFailure(Kind.INVALID, "ClusterDenied", f"this Provider did not make the Node {name}")
        self.nodes.pop(name, None)
        self.owned.discard(name)


def _provider_id(node: Any) -> str:
    return str(node.get("spec", {}).get("providerID", ""))


def _holds(term: str, labels: dict[str, str]) -> bool:
    key, equals, value = term.partition("=")
    if not equals:
        return (key.removeprefix("!") in labels) != key.startswith("!")
    return (labels.get(key.removesuffix("!")) == value) != key.endswith("!")
