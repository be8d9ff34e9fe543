import asyncio
import urllib.request

import httpx
import pytest
import requests
from cloudplug import Failure, Kind, aio, http
from cloudplug.testing import reply

URL = "https://127.0.0.1/a?b=c"


def with_urllib():
    with urllib.request.urlopen(urllib.request.Request(URL, b"order", {"X-Key": "k"})) as answer:
        return answer.status, answer.headers["X-Id"], answer.read()


def with_requests():
    session = requests.Session()
    session.mount("https://", requests.adapters.HTTPAdapter(max_retries=3))
    answer = session.post(URL, iter([b"or", b"der"]), headers={"X-Key": "k"})
    answer.raise_for_status()
    return answer.status_code, answer.headers["X-Id"], answer.content


def with_httpx():
    answer = httpx.post(URL, content=b"order", headers={"X-Key": "k"}).raise_for_status()
    return answer.status_code, answer.headers["X-Id"], answer.content


async def with_async_httpx():
    async with httpx.AsyncClient() as client:
        answer = (await client.post(URL, content=b"order", headers={"X-Key": "k"})).raise_for_status()
    return answer.status_code, answer.headers["X-Id"], answer.content


each_client = pytest.mark.parametrize("post", [with_urllib, with_requests, with_httpx, with_async_httpx])


@each_client
def test_a_request_goes_through_the_host(host, post):
    host.on("POST", "/a", reply(201, b"made", {"x-id": "7"}))
    assert host.plugin.resize(post) == (201, "7", b"made")
    [sent] = host.requests
    assert (sent.url, sent.header("x-key"), sent.body) == (URL, "k", b"order")
    assert (sent.header("host"), sent.header("transfer-encoding")) == (None, None)


@each_client
def test_a_lost_answer_is_not_retried(host, failure, post):
    host.on("POST", "/a", Failure(Kind.TRANSIENT, "Timeout", "no answer"))
    assert (failure(host.plugin.resize, post).code, len(host.requests)) == ("Timeout", 1)


@each_client
def test_an_exception_for_a_status_is_a_failure(host, failure, post):
    host.on("POST", "/a", reply(429, headers={"Retry-After": "3"}), reply(404))
    found = failure(host.plugin.resize, post)
    assert (found.kind, found.retry_after_ms) == (Kind.THROTTLED, 3000)
    assert failure(host.plugin.resize, post).kind is Kind.TRANSIENT


def test_a_failure_that_a_library_wraps_keeps_its_kind(host, failure):
    def vendor():
        try:
            requests.get(URL)
        except Exception as error:
            raise OSError("the vendor's own") from error

    host.on("GET", "/a", Failure(Kind.THROTTLED, "RateLimited", "wait"))
    assert failure(host.plugin.probe, vendor).kind is Kind.THROTTLED


def test_the_libraries_are_put_back(host):
    before = requests.adapters.HTTPAdapter.send
    assert host.plugin.probe(lambda: requests.adapters.HTTPAdapter.send) is not before
    assert requests.adapters.HTTPAdapter.send is before


def test_tasks_send_together(host, monkeypatch):
    batches, send_all = [], http.send_all
    monkeypatch.setattr(http, "send_all", lambda batch: batches.append(send_all(batch)) or batches[-1])

    async def work():
        sends = (aio.send(http.Request("GET", f"http://127.0.0.1/{name}")) for name in "abc")
        answers = await asyncio.wait_for(asyncio.gather(*sends), 60)
        return await asyncio.to_thread(lambda: [answer.json() for answer in answers])

    host.on("GET", "", lambda request: request.path)
    assert host.plugin.probe(work) == ["/a", "/b", "/c"]
    assert [len(batch) for batch in batches] == [3]


@pytest.mark.parametrize(("count", "kind"), [(1, Kind.NOT_FOUND), (2, Kind.TRANSIENT)])
def test_a_task_group_fails_with_what_holds_for_all_its_tasks(host, failure, count, kind):
    async def fail():
        raise Failure(Kind.NOT_FOUND, "gone", "no")

    async def work():
        async with asyncio.TaskGroup() as tasks:
            for _ in range(count):
                tasks.create_task(fail())

    assert failure(host.plugin.probe, work).kind is kind


def test_a_task_may_not_sleep(host):
    with pytest.raises(RuntimeError, match="never sleeps"):
        host.plugin.probe(lambda: asyncio.sleep(60))
