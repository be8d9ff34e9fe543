"""asyncio in a plugin, which has no sockets, threads or time to sleep."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from . import http
from .failure import Failure
from .messages import Request, Response


class _Loop(asyncio.BaseEventLoop):
    """Where another loop would wait for its sockets, this one sends the requests that its tasks wait for."""

    def __init__(self) -> None:
        super().__init__()
        self._selector = self
        self.waiting: list[tuple[Request, asyncio.Future[Response]]] = []

    def select(self, timeout: float | None) -> list[Any]:
        if timeout == 0:
            return []
        batch = [(request, future) for request, future in self.waiting if not future.cancelled()]
        self.waiting = []
        if not batch:
            raise RuntimeError("every task waits for something other than a request; a plugin never sleeps")
        for (_, future), answer in zip(batch, http.send_all(request for request, _ in batch), strict=True):
            if isinstance(answer, Failure):
                future.set_exception(answer)
            else:
                future.set_result(answer)
        return []

    def run_in_executor[*Ts, T](
        self, executor: Any, func: Callable[[*Ts], T], *args: *Ts
    ) -> asyncio.Future[T]:
        async def inline() -> T:
            return func(*args)

        return self.create_task(inline())

    def _process_events(self, events: list[Any]) -> None:
        pass

    def _write_to_self(self) -> None:
        pass


async def send(request: Request) -> Response:
    """As `http.send`. The requests of tasks that run side by side are sent concurrently."""
    loop = asyncio.get_running_loop()
    if not isinstance(loop, _Loop):
        raise RuntimeError("a plugin cannot start an event loop; make the provider's method `async def`")
    future: asyncio.Future[Response] = loop.create_future()
    loop.waiting.append((request, future))
    return await future


def run[T](work: Awaitable[T]) -> T:
    """The SDK runs a provider's `async def` methods with this. Tasks that are left over are cancelled."""
    loop = _Loop()
    try:
        return loop.run_until_complete(work)
    finally:
        left = asyncio.all_tasks(loop)
        for task in left:
            task.cancel()
        if left:
            loop.run_until_complete(asyncio.wait(left))
        loop.close()
