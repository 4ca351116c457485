"""Measure gofish-env beside OpenSpiel, PettingZoo and PyTorch. Run nothing else meanwhile.

    python -m benchmarks.speed [SECTION ...] [--beside CHECKOUT ...] [--write]

It prints the tables of docs/performance.md as Markdown, and that page explains each.
"""

import argparse
import importlib.metadata
import os
import platform
import re
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import llvmlite.binding

from benchmarks import commands, comparisons, learners, opponents, workloads
from benchmarks.checkouts import ROOT, Checkout
from benchmarks.timing import Table, duration, rates, rounded
from gofish_agents import load
from gofish_env import Rules
from gofish_env.io import write_atomically
from gofish_env.observations.registry import OBSERVATIONS

PAGE = ROOT / "docs" / "performance.md"

_FEATURES = "64bit avx avx2 bmi bmi2 cmov cx16 f16c fma lzcnt movbe popcnt sse4.2"
HASWELL = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": ",".join(f"+{name}" for name in _FEATURES.split()),
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}
"""Many processors have no AVX-512. The last two hold PyTorch to the same instructions."""


def machine(rounds: int, others: list[Path]) -> Iterator[Table]:
    """Name the processor and the libraries."""
    libraries = ("numba", "open-spiel", "pettingzoo", "torch")
    header = ("processor", "cores", "Python", *libraries)
    processor = os.environ.get("NUMBA_CPU_NAME") or llvmlite.binding.get_host_cpu_name()
    row = (f"`{processor}`", str(os.cpu_count()), platform.python_version())
    yield Table("machine", header, [(*row, *map(importlib.metadata.version, libraries))])


def _compare(
    title: str, compared: list[comparisons.Comparison], rounds: int, others: list[Path]
) -> tuple[list[tuple[float, float]], list[Table]]:
    """Return our rate and the peer's for each comparison, and a table for each other checkout."""
    pairs = []
    tables = [
        Table(f"{title} in {other}", ("work", "its time", "ours", "our speed"), [])
        for other in others
    ]
    with ExitStack() as stack:
        checkouts = [Checkout(other, stack) for other in others]
        for one in compared:
            works = [one.ours(), one.peer(), *(checkout.work(one.name) for checkout in checkouts)]
            ours, peer, *theirs = rates(works, min(rounds, one.most_rounds))
            pairs.append((ours, peer))
            for table, rate in zip(tables, theirs, strict=True):
                table.rows.append(
                    (one.name, duration(1 / rate), duration(1 / ours), f"{rounded(ours / rate)}×")
                )
    return pairs, tables


def peers(rounds: int, others: list[Path]) -> Iterator[Table]:
    """Measure the fastest paths beside other libraries."""
    pairs, beside = _compare("peers", comparisons.HEADLINES, rounds, others)
    rows = [
        (one.name, rounded(ours), one.peer_name, rounded(peer), f"{rounded(ours / peer)}×")
        for one, (ours, peer) in zip(comparisons.HEADLINES, pairs, strict=True)
    ]
    yield Table("peers", ("work", "a second", "peer", "a second", "our speed"), rows)
    yield from beside


def interfaces(rounds: int, others: list[Path]) -> Iterator[Table]:
    """Measure what users call one at a time."""
    pairs, beside = _compare("interfaces", comparisons.INTERFACES, rounds, others)
    rows = [
        (
            one.name,
            duration(1 / ours),
            one.peer_name,
            duration(1 / peer),
            f"{rounded(peer / ours)}×",
        )
        for one, (ours, peer) in zip(comparisons.INTERFACES, pairs, strict=True)
    ]
    yield Table("interfaces", ("work", "time", "for scale", "time", "our cost"), rows)
    yield from beside


def variants(rounds: int, others: list[Path]) -> Iterator[Table]:
    """Measure a `Batch` decision under other rules and observations."""
    cases = {f"`classic`, `{name}`": (Rules(), name) for name in OBSERVATIONS.short_names()}
    cases["`pairs`, `summary`"] = (Rules.preset("pairs"), "summary")
    cases["exact-card asks, `summary`"] = (Rules(ask="card"), "summary")
    columns = []
    for players in (2, 4, 6):
        works = [
            workloads.batch_steps(rules.replace(players=players), seen)
            for rules, seen in cases.values()
        ]
        columns.append([duration(1 / speed) for speed in rates(works, rounds, 0.03)])
    header = ("rules and observation", "2 players", "4 players", "6 players")
    yield Table("variants", header, list(zip(cases, *columns, strict=True)))


def against_opponents(rounds: int, others: list[Path]) -> Iterator[Table]:
    """Measure `VecEnv` steps against each kind of opponent."""
    columns = []
    for players in (2, 4):
        champion = load("champion-v2", Rules(players=players))
        agents = {
            "`random`": "random",
            "`champion-v2`": champion,
            "the same, exported to ONNX": opponents.in_onnx(champion, players),
            "the same in PyTorch, as a `FunctionAgent`": opponents.in_pytorch(champion, players),
            "a `recurrent` policy": opponents.recurrent_policy(players),
            "a small NumPy `FunctionAgent`": opponents.recurrent_function(players, False),
            "the same with a state": opponents.recurrent_function(players, True),
        }
        speeds = rates([workloads.steps_against(one, players) for one in agents.values()], rounds)
        columns.append(list(map(rounded, speeds)))
    header = ("opponent", "2 players", "4 players")
    yield Table("opponents", header, list(zip(agents, *columns, strict=True)))


def search(rounds: int, others: list[Path]) -> Iterator[Table]:
    """Measure the moves of `search-v2`, in a game for each round."""
    rows = []
    for rules in (*map(Rules, (2, 4, 6)), Rules(players=6, ask="card", must_hold=False)):
        seconds = workloads.move_times("search-v2", rules, rounds)
        rows.append((f"`{rules}`", duration(seconds.mean()), duration(seconds.max())))
    yield Table("search", ("rules", "the mean move", "the slowest"), rows)


def scaling(rounds: int, others: list[Path]) -> Iterator[Table]:
    """Measure a `VectorEnv` step with `copy=False` in batches too large for the cache."""
    rows = []
    for players in (2, 4):
        works = [
            workloads.vector_steps(count, players=players, threads=threads, copy=False)
            for count, threads in ((1024, 1), (100_000, 1), (100_000, 2))
        ]
        rows.append((str(players), *(duration(1 / speed) for speed in rates(works, rounds))))
    header = ("players", "1,024 games", "100,000 games", "100,000 games, two threads")
    yield Table("scaling", header, rows)


ON_THE_PAGE = {
    "machine": machine,
    "peers": peers,
    "interfaces": interfaces,
    "variants": variants,
    "memory": commands.memory,
    "opponents": against_opponents,
    "search": search,
    "learners": learners.speeds,
    "start-up": commands.start_up,
}
SECTIONS = ON_THE_PAGE | {
    "scaling": scaling,
    "long-evaluations": commands.long_evaluations,
    "strength": learners.strength,
}


def write(table: Table) -> None:
    """Put a table in the page, under the comment that names it, if there is one."""
    place = re.compile(rf"(<!-- make bench: {re.escape(table.title)} -->\n\n)(?:\|.*\n)*")
    text = place.sub(lambda found: f"{found[1]}{table}\n", PAGE.read_text(encoding="utf-8"))
    write_atomically(PAGE, text)


def main() -> None:
    """Run the sections that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; by default the page's"
    )
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--beside", nargs="+", default=[], type=Path, help="other checkouts to time"
    )
    parser.add_argument("--write", action="store_true", help="also put the tables in the page")
    parser.add_argument("--avx2", action="store_true", help="compile as for a Haswell processor")
    args = parser.parse_args()
    if args.avx2 and not HASWELL.items() <= os.environ.items():  # numba has read them by now
        os.execve(sys.executable, sys.orig_argv, os.environ | HASWELL)
    for name in set(args.sections) - SECTIONS.keys():
        parser.error(f"unknown section {name!r}: choose from {', '.join(SECTIONS)}")
    others = [path.resolve() for path in args.beside]
    for other in others:
        if not (other / "gofish_env").is_dir():
            parser.error(f"{other} is not a checkout of gofish-env")
    for name in args.sections or ON_THE_PAGE:
        began = time.perf_counter()
        for table in SECTIONS[name](args.rounds, others):
            print(f"{table.title}\n\n{table}\n", flush=True)
            if args.write:
                write(table)
        print(f"({name} took {time.perf_counter() - began:.0f} s)", file=sys.stderr)


if __name__ == "__main__":
    main()
