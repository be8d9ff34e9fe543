import json
from dataclasses import dataclass, field
from typing import Annotated, Literal

import pytest
from cloudplug import Catalog, Kind, Provider
from cloudplug.testing import FakeHost


@dataclass
class Disk:
    size_gib: Annotated[int, "Of the OS disk", {"minimum": 10}]
    tier: Literal["ssd", "hdd"] = "ssd"

    def __post_init__(self):
        if self.size_gib % 2:
            raise ValueError("the size must be even")


@dataclass
class Config:
    disks: list[Disk] = field(default_factory=list)
    prices: dict[str, float] | None = None


@dataclass
class Tree:
    children: "list[Tree]"


class Echo(Catalog):
    name, version, parameters_type = "echo", "1", Disk
    config: Config

    def probe(self):
        return self.config

    def list_offerings(self, parameters):
        return parameters

    list_instance_types = list_offerings


def test_config_and_parameters_are_typed():
    host = FakeHost(Echo, {"disks": [{"sizeGib": 20.0}], "prices": {"a": 1}})
    assert host.plugin.probe() == Config([Disk(20)], {"a": 1.0})
    assert host.plugin.list_offerings({"sizeGib": 30, "tier": "hdd"}) == Disk(30, "hdd")
    assert FakeHost(Echo).plugin.probe() == Config()
    assert json.loads(host.info.class_schema) == {
        "type": "object",
        "properties": {
            "sizeGib": {"type": "integer", "description": "Of the OS disk", "minimum": 10},
            "tier": {"enum": ["ssd", "hdd"]},
        },
        "required": ["sizeGib"],
        "additionalProperties": False,
    }


@pytest.mark.parametrize(
    ("disk", "message"),
    [
        ({}, "config.disks[0].sizeGib is required"),
        ({"sizeGib": True}, "config.disks[0].sizeGib must be of the type integer"),
        ({"sizeGib": 2, "tier": []}, "config.disks[0].tier must be one of ['ssd', 'hdd']"),
        ({"size_gib": 2}, "config.disks[0] has no property 'size_gib', only sizeGib, tier"),
        ({"sizeGib": 3}, "config.disks[0]: the size must be even"),
    ],
)
def test_a_bad_config_is_named(failure, disk, message):
    found = failure(FakeHost(Echo, {"disks": [disk]}).plugin.probe)
    assert (found.kind, found.code, found.message) == (Kind.INVALID, "InvalidConfig", message)


@pytest.mark.parametrize(
    ("base", "body", "message"),
    [
        (Provider, {}, "needs a class attribute name"),
        (Catalog, {"name": "a", "version": "1"}, "lacks list_instance_types, list_offerings, probe"),
        (Echo, {"parameters_type": bytes}, "has no JSON Schema"),
        (Echo, {"parameters_type": Tree}, "may not contain itself"),
    ],
)
def test_an_unusable_provider_is_refused(base, body, message):
    with pytest.raises(TypeError, match=message):
        FakeHost(type("Acme", (base,), body))
