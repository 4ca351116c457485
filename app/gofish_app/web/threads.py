"""Running work that may be slow beside the server, so that it holds up no table."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

_Result = TypeVar("_Result")


async def in_thread(work: Callable[[], _Result], seconds: float | None = None) -> _Result:
    """Return or raise what `work` does, or raise `TimeoutError` after `seconds`.

    Each call has a thread of its own: stuck agents could fill a pool, and keep it from exiting.
    """
    future: Future[_Result] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except (SystemExit, StopIteration) as error:  # asyncio cannot pass these on
                future.set_exception(RuntimeError(repr(error)))
            except Exception as error:
                future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    async with asyncio.timeout(seconds):
        return await asyncio.wrap_future(future)
