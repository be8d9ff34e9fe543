import socket
import time
from datetime import timedelta
from functools import cache

import pytest
from cloudplug import Api, Failure, Kind, Provider, cluster, memo
from cloudplug.testing import FakeHost, reply

API = Api("http://127.0.0.1")
SEEN = []


def post():
    return API.call("POST", "a")


def post_and_fail():
    try:
        post()
    finally:
        raise Failure(Kind.NOT_FOUND, "Mine", "the plugin's own account")


def test_a_read_may_not_write_whatever_the_plugin_says(host, failure):
    host.on("POST", "/a", "done")
    assert failure(host.plugin.probe, post_and_fail).not_granted
    assert host.requests == []
    host.is_read = lambda request: True
    assert host.plugin.probe(post) == "done"
    assert failure(host.plugin.required_grants, post).not_granted


def test_a_pause_stops_writes(host, failure):
    host.on("POST", "/a", "done")
    host.paused = True
    assert (failure(host.plugin.resize, post).code, host.requests, host.in_doubt) == ("Paused", [], False)


@pytest.mark.parametrize(
    ("function", "answer", "in_doubt"),
    [
        ("resize", reply(200), True),
        ("resize", reply(409), False),
        ("delete_machine", reply(200), False),
        ("delete_machine", Failure(Kind.TRANSIENT, "Timeout", ""), True),
    ],
)
def test_a_failure_after_a_write_is_in_doubt(host, failure, function, answer, in_doubt):
    host.on("POST", "/a", answer)
    failure(host.call, function, post_and_fail)
    assert host.in_doubt is in_doubt


@cache
def first_time():
    return memo.get("calls")


class Hoarder(Provider):
    name, version, calls = "hoarder", "1", 0

    def probe(self):
        SEEN.append(1)
        Hoarder.calls += 1
        memo.put("calls", (memo.get("calls") or 0) + 1, timedelta(seconds=1))
        return len(SEEN), Hoarder.calls, first_time()


def test_only_the_memo_outlives_a_call():
    host = FakeHost(Hoarder)
    assert [host.plugin.probe(), host.plugin.probe()] == [(1, 1, 1), (1, 1, 2)]
    host.now_unix_ms += 1000
    assert host.plugin.probe() == (1, 1, 1)


def test_there_are_no_sockets_and_no_sleep(host):
    with socket.create_server(("127.0.0.1", 0)) as server, pytest.raises(RuntimeError, match="no sockets"):
        host.plugin.probe(lambda: socket.create_connection(server.getsockname()))
    with pytest.raises(RuntimeError, match="never sleeps"):
        host.plugin.probe(lambda: time.sleep(1))


def test_the_host_is_there_only_during_a_call():
    with pytest.raises(RuntimeError, match="FakeHost"):
        memo.get("a")


def test_nodes_are_selected_and_only_its_own_are_deleted(host):
    def node(name, **labels):
        return {"metadata": {"name": name, "labels": labels}}

    def names(selector):
        return [found.name for found in host.plugin.probe(lambda: cluster.list_nodes(selector))]

    host.cluster.nodes["real"] = node("real", pool="a")
    made, taken = host.plugin.resize(lambda: cluster.create_nodes([node("fake"), node("real")]))
    assert (made, taken.kind) == (None, Kind.CONFLICT)
    assert [names(it) for it in ("pool", "pool=a", "!pool", "pool!=a")] == [["real"]] * 2 + [["fake"]] * 2
    assert host.plugin.probe(lambda: cluster.delete_nodes(["fake"]))[0].not_granted
    gone, refused = host.plugin.resize(lambda: cluster.delete_nodes(["fake", "real"]))
    assert (gone, refused.not_granted, names("")) == (None, True, ["real"])
