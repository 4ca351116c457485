"""Timing pieces of work in turn, so that a noisy machine treats them all alike."""

import statistics
import time
from collections.abc import Callable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

Work = Callable[[], tuple[int, float]]
"""Does a little work, and returns how many units it did and the seconds that count."""


def timed(work: Callable[[], int]) -> Work:
    """Work in which every second counts."""

    def run() -> tuple[int, float]:
        began = time.perf_counter()
        units = work()
        return units, time.perf_counter() - began

    return run


def rates(works: Sequence[Work], rounds: int, seconds: float = 0.3) -> list[float]:
    """The median units per second of each, after a round that only warms up."""
    measured: list[list[float]] = [[] for _ in works]
    for _ in range(rounds + 1):
        for work, results in zip(works, measured, strict=True):
            units, spent = 0, 0.0
            while spent < seconds:
                more, took = work()
                units, spent = units + more, spent + took
            results.append(units / spent)
    return [statistics.median(results[1:]) for results in measured]


def show(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    table = Table(*header, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*row)
    print(title)
    Console(width=200).print(table)
