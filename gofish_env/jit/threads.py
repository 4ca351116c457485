"""Running compiled code on several threads. It releases the GIL, so plain threads will do."""

import concurrent.futures
import functools
import os
from collections.abc import Callable, Sequence
from typing import TypeVar

from gofish_env.io.values import as_count

MAX_THREADS = 1024

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")


def as_threads(threads: object) -> int:
    return as_count("threads", threads, 1, MAX_THREADS)


def spans(items: int, threads: int) -> list[tuple[int, int]]:
    """`range(items)` cut evenly into at most `threads` (start, stop) pairs."""
    parts = min(items, threads)
    return [(items * part // parts, items * (part + 1) // parts) for part in range(parts)]


def run_all(work: Callable[[Job], Outcome], jobs: Sequence[Job]) -> list[Outcome]:
    """Do each job on a thread of its own, the first on the caller's, and wait for them all."""
    if len(jobs) == 1:
        return [work(jobs[0])]
    others = [_pool(os.getpid()).submit(work, job) for job in jobs[1:]]
    try:
        return [work(jobs[0]), *(other.result() for other in others)]
    finally:
        concurrent.futures.wait(others)


@functools.cache
def _pool(process: int) -> concurrent.futures.ThreadPoolExecutor:
    """One pool for each process, because a forked child inherits none of its parent's threads."""
    return concurrent.futures.ThreadPoolExecutor(MAX_THREADS, f"gofish-{process}")
