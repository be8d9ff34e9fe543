import pytest
from app import KEY_TAG, OWNER_TAG, Mini
from cloudplug import Failure, Kind, Launch, Placement
from cloudplug.testing import OWNER, FakeHost, reply

LAUNCH = Launch("k1", "web", Placement("small", "north"), idempotency_token="t1")


def server(id, owner=OWNER):
    tags = {OWNER_TAG: owner, KEY_TAG: LAUNCH.key}
    return {"id": id, "type": "small", "zone": "north", "status": "active", "tags": tags}


@pytest.fixture
def host():
    host = FakeHost(Mini, {"endpoint": "http://127.0.0.1"})
    host.on("GET", "/servers", {"servers": [], "next": None})
    return host


def test_a_repeated_create_buys_one_server(host):
    host.on("POST", "/servers", reply(201, server("a")))
    assert host.plugin.create_machine(LAUNCH).provider_id == "mini://a"

    host.on("GET", "/servers", {"servers": [], "next": "2"}, {"servers": [server("a")], "next": None})
    assert host.plugin.create_machine(LAUNCH).id == "a"
    [order] = host.writes
    assert order.header("idempotency-key") == "t1"
    assert order.json()["tags"] == {OWNER_TAG: OWNER, KEY_TAG: "k1"}


def test_the_server_of_another_owner_is_not_deleted(host):
    host.on("GET", "/servers/a", server("a", owner="other"))
    with pytest.raises(Failure, match="NotOwned"):
        host.plugin.delete_machine("a")
    assert host.writes == []


@pytest.mark.parametrize(
    ("status", "code", "kind"),
    [(409, "out_of_stock", Kind.INSUFFICIENT_CAPACITY), (500, "internal", Kind.TRANSIENT)],
)
def test_a_failed_create_has_the_right_kind(host, status, code, kind):
    host.on("POST", "/servers", reply(status, {"error": {"code": code, "message": "no"}}))
    with pytest.raises(Failure) as raised:
        host.plugin.create_machine(LAUNCH)
    assert raised.value.kind is kind
