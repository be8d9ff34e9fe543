"""Uses what the examples do not, for a test in the real sandbox. Its cloud echoes each request's URL."""

import asyncio
import json
import logging
import urllib.request
from dataclasses import dataclass
from datetime import datetime, timedelta

import cloudplug as cp
import httpx
import requests
from cloudplug import Failure, Kind, cluster, host, memo

URL = "https://127.0.0.1"


@dataclass
class Parameters:
    disk_gib: int = 40


class Everything(cp.GroupAdmin, cp.Notices, cp.Grants):
    name, version, parameters_type = "everything", "1", Parameters

    async def probe(self):
        async with httpx.AsyncClient(base_url=URL) as client:
            answers = await asyncio.gather(client.get("/first"), client.get("/second"))
        found = [answer.json() for answer in answers]
        found.append(httpx.get(f"{URL}/httpx").json())
        found.append(await asyncio.to_thread(lambda: requests.get(f"{URL}/requests").json()))
        found.append(json.load(urllib.request.urlopen(f"{URL}/urllib")))
        logging.getLogger(__name__).warning("probed as %s", host.owner())
        return cp.Traits(gpu_types=[url.removeprefix(f"{URL}/") for url in found])

    def poll(self, token):
        return cp.Failed(Failure(Kind.QUOTA, token, "no", account_wide=True))

    def list_groups(self):
        calls = (memo.get("calls") or 0) + 1
        memo.put("calls", calls, timedelta(hours=1))
        return [cp.Group("web", "g1", calls, placement=cp.Placement("small"), extra={"a": "b"})]

    def get_group(self, id):
        return cp.Group("web", id, "many")

    def list_members(self, group):
        [denial] = cluster.delete_nodes(["a"])
        failed = cp.Machine(group.extra["a"], None, Failure(Kind.QUOTA, denial.code, "no"))
        return [failed, cp.Machine("c", "cloud://c", cp.State.STOPPED)]

    def template(self, group):
        import colorsys

        return colorsys

    def resize(self, group, size):
        group.expect_target(size)

    def remove_members(self, group, members):
        return cp.Pending(f"{members[0].state.kind.name} {members[1].state.name}")

    def create_group(self, spec):
        return cp.Pending(f"{spec.parameters.disk_gib} {spec.taints[0].effect} {spec.labels}")

    def delete_group(self, group):
        cluster.list_nodes()

    def list_notices(self):
        year = datetime.strptime("2026", "%Y").year
        return [cp.Notice("cloud://c", cp.NoticeKind.RECLAIM, str(year))]

    def required_grants(self):
        return {"egress": [{"url": f"{URL}/"}]}
