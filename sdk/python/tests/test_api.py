import pytest
from cloudplug import Api, Kind, paging
from cloudplug.testing import reply

API = Api("http://127.0.0.1/v1/", {"gone": Kind.NOT_FOUND, "full": Kind.QUOTA}, account_wide={"full"})


def error(code):
    return {"error": {"code": code, "message": "no"}}


def things():
    return API.get_all("things", items="things", next="next", token="cursor")


@pytest.mark.parametrize(
    ("method", "status", "body", "kind"),
    [
        ("GET", 404, error("gone"), Kind.NOT_FOUND),
        ("GET", 404, error("other"), Kind.INVALID),
        ("GET", 404, b"<html>", Kind.TRANSIENT),
        ("GET", 403, [], Kind.TRANSIENT),
        ("GET", 401, b"<html>", Kind.UNAUTHORIZED),
        ("GET", 200, b"", Kind.TRANSIENT),
        ("GET", 200, b"\xff{", Kind.TRANSIENT),
        ("GET", 200, b"[" * 100_000, Kind.TRANSIENT),
        ("POST", 409, error("full"), Kind.QUOTA),
        ("POST", 409, error("other"), Kind.CONFLICT),
        ("POST", 503, error("full"), Kind.TRANSIENT),
        ("POST", 408, error("gone"), Kind.TRANSIENT),
    ],
    ids=lambda value: str(value)[:20],
)
def test_answers_are_classified(host, failure, method, status, body, kind):
    host.on(method, "/a", reply(status, body))
    assert failure(host.plugin.resize, lambda: API.call(method, "a")).kind is kind


@pytest.mark.parametrize(
    ("value", "wait"),
    [
        (" 7", 7000),
        ("9" * 30, 2**32 - 1),
        ("Thu, 01 Jan 2026 00:01:00 GMT", 60_000),
        ("Thu Jan  1 00:00:05 2026", 5000),
        ("Wed, 01 Jan 2025 00:00:00 GMT", 0),
        ("-1", None),
        ("soon", None),
    ],
)
def test_a_failure_has_the_wait_and_the_request_id(host, failure, value, wait):
    host.on("GET", "/a", reply(429, error("full"), {"Retry-After": value, "X-Request-Id": "r1"}))
    found = failure(host.plugin.probe, lambda: API.get("a"))
    assert (found.retry_after_ms, found.request_id, found.account_wide) == (wait, "r1", True)


def test_text_stays_text_in_a_url(host, failure):
    host.on("PUT", "", reply(204))
    body = {"b": [{"none": None}], "a": 0}
    host.plugin.resize(lambda: API.call("PUT", "a/b?é", query={"q": "x&y z", "no": None}, body=body))
    assert failure(host.plugin.resize, lambda: API.call("PUT", "..")).code == "InvalidName"
    [sent] = host.requests
    assert (sent.url, sent.body) == ("http://127.0.0.1/v1/a%2Fb%3F%C3%A9?q=x%26y%20z", b'{"a":0,"b":[{}]}')


def test_an_empty_page_may_lead_on(host):
    host.on("GET", "/things", {"things": [1], "next": "a"}, {"things": [], "next": "b"}, {"things": [2]})
    assert host.plugin.probe(things) == [1, 2]
    assert [request.query.get("cursor") for request in host.requests] == [None, "a", "b"]


@pytest.mark.parametrize(
    ("second", "code"),
    [
        ({"things": [2], "next": "a"}, "PagingLoop"),
        ({"things": None}, "BadResponse"),
        (reply(500, error("internal")), "internal"),
        (lambda request: {"things": [], "next": request.query["cursor"] + "a"}, "TooManyPages"),
    ],
)
def test_a_part_is_never_the_whole(host, failure, second, code):
    host.on("GET", "/things", {"things": [1], "next": "a"}, second)
    assert failure(host.plugin.probe, things).code == code


def test_counted_pages_are_whole():
    assert paging.by_count(lambda _, offset: ("abcde"[offset : offset + 2], 5), str) == list("abcde")


@pytest.mark.parametrize("second", [("c", 2), ("b", 3), ("", 3)])
def test_counted_pages_that_change_fail(failure, second):
    pages = {1: ("ab", 3), 2: second}
    assert failure(paging.by_count, lambda number, _: pages[number], str).code == "ListChanged"
