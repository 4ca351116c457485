"""Timing pieces of work in turn, so that a noisy machine treats them all alike."""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

Work = Callable[[], tuple[int, float]]
"""A piece of work returns how many units it did, and the seconds that count."""


def timed(work: Callable[[], int]) -> Work:
    """Return work in which every second counts. `work` returns its units."""

    def run() -> tuple[int, float]:
        began = time.perf_counter()
        units = work()
        return units, time.perf_counter() - began

    return run


def for_each(call: Callable[[Any], object], inputs: Sequence[Any]) -> Work:
    """Return work whose unit is one call."""

    def run() -> int:
        for one in inputs:
            call(one)
        return len(inputs)

    return timed(run)


def repeat(work: Work, seconds: float) -> tuple[int, float]:
    """Do some work until `seconds` have been counted, and return its totals."""
    units = 0
    spent = 0.0
    while spent < seconds:
        more, took = work()
        units += more
        spent += took
    return units, spent


def rates(works: Sequence[Work], rounds: int, seconds: float = 0.1) -> list[float]:
    """Return the median units per second of each, after a round that only warms up."""
    measured: list[list[float]] = [[] for _ in works]
    for _ in range(rounds + 1):
        for work, results in zip(works, measured, strict=True):
            units, spent = repeat(work, seconds)
            results.append(units / spent)
    return [statistics.median(results[1:]) for results in measured]


def rounded(number: float) -> str:
    """Return a number with three significant digits, such as `1,270,000` or `2.6`."""
    return f"{float(f'{number:.3g}'):,.10g}"


def duration(seconds: float) -> str:
    """Return a time in the unit that suits it, such as `2.6 µs`."""
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{rounded(seconds / size)} {unit}"
    return f"{rounded(seconds * 1e9)} ns"


class Table(NamedTuple):
    """A table prints as Markdown, without its title."""

    title: str
    header: Sequence[str]
    rows: list[Sequence[str]]

    def __str__(self) -> str:
        lines = [f"| {' | '.join(cells)} |" for cells in (self.header, *self.rows)]
        lines.insert(1, "|---" * len(self.header) + "|")
        return "\n".join(lines)


def show(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print a table under its title."""
    print(f"{title}\n\n{Table(title, header, list(rows))}\n", flush=True)
