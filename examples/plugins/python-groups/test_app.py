import pytest
from app import Mini
from cloudplug import Failure, Group, Kind, State
from cloudplug.testing import FakeHost, reply

WORKERS = Group("workers", "g1", target_size=2)


@pytest.fixture
def host():
    return FakeHost(Mini, {"endpoint": "http://127.0.0.1"})


def test_members_come_from_every_page(host):
    first = {"servers": [{"id": "a", "status": "active"}], "next": "2"}
    host.on("GET", "/servers", first, {"servers": [{"id": "b", "status": "building"}], "next": None})
    members = [(member.provider_id, member.state) for member in host.plugin.list_members(WORKERS)]
    assert members == [("mini://a", State.RUNNING), ("mini://b", State.CREATING)]
    assert [request.query["group"] for request in host.requests] == ["g1", "g1"]


def test_a_resize_from_a_stale_size_is_a_conflict(host):
    host.on("PATCH", "/groups/g1", reply(409, {"error": {"code": "conflict", "message": "the size is 5"}}))
    with pytest.raises(Failure) as raised:
        host.plugin.resize(WORKERS, 3)
    assert raised.value.kind is Kind.CONFLICT
    assert host.writes[0].json() == {"size": 3, "expectedSize": 2}
