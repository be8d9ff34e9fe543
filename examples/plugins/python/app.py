"""A provider for Mini's single servers. wit/provider.wit says what each method must do."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

import cloudplug as cp
from cloudplug import Failure, Kind, State, host, labels

OWNER_TAG, KEY_TAG = "cloudplug-owner", "cloudplug-key"
STATES = {"active": State.RUNNING, "deleting": State.DELETING}
# For any other code, the HTTP status decides.
KINDS = {
    "no_such_server": Kind.NOT_FOUND,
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


class Mini(cp.Machines):
    name, version, example = "mini-python", "0.1.0", EXAMPLE
    config: Config

    def __init__(self) -> None:
        self.api = cp.Api(self.config.endpoint.rstrip("/") + "/v1", KINDS, account_wide={"quota_exceeded"})

    def probe(self) -> cp.Traits:
        self.api.get("types")
        return cp.Traits(currency="EUR", settle_ms=10_000)

    def list_instance_types(self, parameters: Any) -> list[cp.InstanceType]:
        return [cp.InstanceType(kind["name"], shape(kind)) for kind in self.api.get("types")["types"]]

    def list_offerings(self, parameters: Any) -> list[cp.Offering]:
        return [offering(kind, zone) for kind in self.api.get("types")["types"] for zone in kind["zones"]]

    def create_machine(self, launch: cp.Launch) -> cp.Machine:
        if launch.placement.capacity_type != cp.ON_DEMAND:
            raise Failure(Kind.INVALID, "OnDemandOnly", "Mini sells only on-demand servers")
        if found := next((it for it in self.list_machines() if it.key == launch.key), launch.made_earlier):
            return found
        # A new server may not be listed yet. Then the token keeps Mini from making a second one.
        headers = {"idempotency-key": launch.idempotency_token}
        return self.machine(self.api.call("POST", "servers", body=order(launch), headers=headers))

    def get_machine(self, id: str) -> cp.OwnedMachine:
        server = self.api.get("servers", id)
        if server["tags"].get(OWNER_TAG) != host.owner():
            raise Failure(Kind.INVALID, "NotOwned", f"this Provider did not make {id}")
        return self.machine(server)

    def list_machines(self) -> list[cp.OwnedMachine]:
        found = self.api.get_all(
            "servers", items="servers", next="next", token="cursor", query={"limit": 1000}
        )
        return [self.machine(server) for server in found if server["tags"].get(OWNER_TAG) == host.owner()]

    def delete_machine(self, id: str) -> None:
        self.get_machine(id)  # It refuses a server that is someone else's.
        self.api.call("DELETE", "servers", id)

    def machine(self, server: Any) -> cp.OwnedMachine:
        state: State | Failure = STATES.get(server["status"], State.CREATING)
        if server["status"] == "error":
            fault = server.get("fault") or {"code": "error", "message": "Mini gives no reason"}
            state = self.api.failure(fault["code"], fault["message"])
        placement, key = cp.Placement(server["type"], server["zone"]), server["tags"].get(KEY_TAG)
        return cp.OwnedMachine(server["id"], f"mini://{server['id']}", state, placement, key)


def shape(kind: Any) -> cp.NodeShape:
    capacity = {"cpu": kind["cpus"], "memory": f"{kind['memoryMib']}Mi", "pods": 110}
    capacity["ephemeral-storage"] = f"{kind['diskGib']}Gi"
    if kind["gpus"]:
        capacity["nvidia.com/gpu"] = kind["gpus"]
    reserved = {"cpu": "100m", "memory": "512Mi"}
    return cp.NodeShape(capacity, reserved=reserved, labels=labels.linux(kind["name"]))


def offering(kind: Any, zone: Any) -> cp.Offering:
    placement = cp.Placement(kind["name"], zone["name"])
    return cp.Offering(placement, zone["hourlyPrice"], zone["inStock"], labels={labels.ZONE: zone["name"]})


def order(launch: cp.Launch) -> dict[str, object]:
    """Never log this: the user data may hold a join token."""
    return {
        "name": launch.name,
        "type": launch.placement.instance_type,
        "zone": launch.placement.zone or "",
        "diskGib": launch.disk_gib,
        "tags": {OWNER_TAG: host.owner(), KEY_TAG: launch.key},
        "userData": launch.user_data_base64,
        "nodeLabels": launch.labels,
        "nodeTaints": [asdict(taint) for taint in launch.taints + launch.startup_taints],
    }
