"""A provider for Mini's scaling groups. wit/provider.wit says what each method must do."""

from dataclasses import dataclass
from typing import Annotated, Any

import cloudplug as cp
from cloudplug import Failure, Kind, State, labels

STATES = {"active": State.RUNNING, "deleting": State.DELETING}
# For any other code, the HTTP status decides.
KINDS = {
    "no_such_group": Kind.NOT_FOUND,
    "out_of_stock": Kind.INSUFFICIENT_CAPACITY,
    "quota_exceeded": Kind.QUOTA,
}
EXAMPLE = """\
config: {endpoint: "https://mini.example"}
egress:
  - url: https://mini.example/v1/
    credential: {scheme: header, secret: mini-token, prefix: "Bearer "}
"""


@dataclass
class Config:
    endpoint: Annotated[str, "Mini's origin, without /v1"]


class Mini(cp.Groups):
    name, version, example = "mini-python-groups", "0.1.0", EXAMPLE
    config: Config

    def __init__(self) -> None:
        self.api = cp.Api(self.config.endpoint.rstrip("/") + "/v1", KINDS, account_wide={"quota_exceeded"})

    def probe(self) -> cp.Traits:
        self.api.get("types")
        return cp.Traits(settle_ms=10_000)

    def list_groups(self) -> list[cp.Group]:
        return [self.group(record) for record in self.every("groups")]

    def get_group(self, id: str) -> cp.Group:
        return self.group(self.api.get("groups", id))

    def list_members(self, group: cp.Group) -> list[cp.Machine]:
        return [self.machine(server) for server in self.every("servers", group=group.id)]

    def template(self, group: cp.Group) -> cp.NodeShape:
        record = self.api.get("groups", group.id)
        for kind in self.api.get("types")["types"]:
            if kind["name"] == record["type"]:
                return shape(kind, record)
        raise Failure(Kind.INVALID, "UnknownType", f"Mini does not sell {record['type']}")

    def resize(self, group: cp.Group, size: int) -> None:
        # Mini answers with a conflict if the size is no longer the one that the host planned from.
        self.api.call("PATCH", "groups", group.id, body={"size": size, "expectedSize": group.target_size})

    def remove_members(self, group: cp.Group, members: list[cp.Machine]) -> None:
        body = {"servers": [member.id for member in members], "expectedSize": group.target_size}
        self.api.call("POST", "groups", group.id, "remove", body=body)

    def every(self, name: str, **query: str) -> list[Any]:
        return self.api.get_all(name, items=name, next="next", token="cursor", query={"limit": 1000, **query})

    def group(self, record: Any) -> cp.Group:
        fault = record["fault"]
        return cp.Group(
            record["name"],
            record["id"],
            record["size"],
            placement=cp.Placement(record["type"], record["zone"]),
            min_size=record["minSize"],
            max_size=record["maxSize"],
            busy=record["busy"],
            problem=fault and self.api.failure(fault["code"], fault["message"]),
            # The host reads the template again when this changes.
            extra={"template": str([record["type"], record["zone"], sorted(record["nodeLabels"].items())])},
        )

    def machine(self, server: Any) -> cp.Machine:
        state: State | Failure = STATES.get(server["status"], State.CREATING)
        if server["status"] == "error":
            fault = server.get("fault") or {"code": "error", "message": "Mini gives no reason"}
            state = self.api.failure(fault["code"], fault["message"])
        return cp.Machine(server["id"], f"mini://{server['id']}", state)


def shape(kind: Any, group: Any) -> cp.NodeShape:
    capacity = {"cpu": kind["cpus"], "memory": f"{kind['memoryMib']}Mi", "pods": 110}
    capacity["ephemeral-storage"] = f"{kind['diskGib']}Gi"
    if kind["gpus"]:
        capacity["nvidia.com/gpu"] = kind["gpus"]
    node_labels = group["nodeLabels"] | labels.linux(kind["name"]) | {labels.ZONE: group["zone"]}
    return cp.NodeShape(capacity, reserved={"cpu": "100m", "memory": "512Mi"}, labels=node_labels)
