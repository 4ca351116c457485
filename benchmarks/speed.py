"""Measure gofish-env beside OpenSpiel, PettingZoo and PyTorch. Run nothing else meanwhile.

    python -m benchmarks.speed [SECTION ...] [--avx2] [--beside CHECKOUT ...]

docs/performance.md explains each figure.
"""

import argparse
import importlib.metadata
import os
import platform
import sys
from pathlib import Path

import pettingzoo

import gofish_env
from benchmarks import commands, learners, workloads
from benchmarks.timing import Work, rates, show
from gofish_agents import Policy, load
from gofish_env import Rules
from gofish_env.rules import PRESETS

_FEATURES = "64bit avx avx2 bmi bmi2 cmov cx16 f16c fma lzcnt movbe popcnt sse4.2"
HASWELL = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": ",".join(f"+{name}" for name in _FEATURES.split()),
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}
"""Many processors have no AVX-512. The last two hold PyTorch to the same instructions."""


def _pairs(players: int) -> dict[str, tuple[Work, Work]]:
    """Our work and the peer's, under their description."""
    champion = load("champion-v0", Rules(players=players))
    assert isinstance(champion, Policy)
    return {
        "`evaluate`, games/s, beside OpenSpiel's `evaluate_bots`": (
            workloads.whole_games(players),
            workloads.open_spiel_games(players),
        ),
        "`VectorEnv`, steps/s, beside OpenSpiel's Python loop": (
            workloads.vector_steps(players=players),
            workloads.open_spiel_decisions(players),
        ),
        "the same, beside writing the observations' bytes alone": (
            workloads.vector_steps(players=players),
            workloads.observation_bytes(players),
        ),
        "AEC loop, steps/s, beside `leduc_holdem`": (
            workloads.aec_steps(gofish_env.env(players=players)),
            workloads.aec_steps(pettingzoo.make("aec", "classic/leduc_holdem-v4")),
        ),
        "`evaluate` on two threads, games/s, beside one": (
            workloads.whole_games(players, 400_000, threads=2),
            workloads.whole_games(players),
        ),
        "`VecEnv` against `champion-v0`, steps/s, beside it in PyTorch": (
            workloads.steps_against(champion, players),
            workloads.steps_against(workloads.in_pytorch(champion, players), players),
        ),
    }


def peers(rounds: int) -> None:
    rows = []
    for players in (2, 4):
        for name, works in _pairs(players).items():
            ours, theirs = rates(works, rounds)
            ratio = f"{ours / theirs:.{0 if ours > 10 * theirs else 2}f}×"
            rows.append((name, str(players), f"{ours:,.0f}", f"{theirs:,.0f}", ratio))
    show("Beside the peers", ("work", "players", "ours", "peer", "ratio"), rows)


def variants(rounds: int) -> None:
    cases = {f"`{name}`": (Rules.preset(name), "summary") for name in PRESETS}
    cases |= {f"`classic`, `{name}`": (Rules(), name) for name in ("hand", "recent", "history")}
    cases["exact-card asks"] = (Rules(ask="card"), "summary")
    columns = []
    for players in (2, 4):
        tables = [(rules.replace(players=players), seen) for rules, seen in cases.values()]
        speeds = rates([workloads.batch_steps(*table) for table in tables], rounds, 0.1)
        columns.append([f"{1e9 / speed:,.0f} ({speeds[0] / speed:.1f}×)" for speed in speeds])
    title = "`Batch`: ns per decision, and beside `classic`"
    show(title, ("game", "2 players", "4 players"), list(zip(cases, *columns, strict=True)))


def opponents(rounds: int) -> None:
    columns = []
    for players in (2, 4):
        champion = load("champion-v2", Rules(players=players))
        assert isinstance(champion, Policy)
        agents = {
            "`random`": "random",
            "`champion-v2`": champion,
            "a `recurrent` policy": workloads.recurrent_policy(players),
            "`champion-v2`, exported to ONNX": workloads.in_onnx(champion, players),
            "a `FunctionAgent`": workloads.recurrent_function(players, keeps_state=False),
            "the same with `state=`": workloads.recurrent_function(players, keeps_state=True),
        }
        speeds = rates([workloads.steps_against(one, players) for one in agents.values()], rounds)
        columns.append([*(f"{speed:,.0f}" for speed in speeds), f"{speeds[-1] / speeds[-2]:.0%}"])
    rows = list(zip([*agents, "with a state, beside none"], *columns, strict=True))
    show("`VecEnv` of 1,024: steps/s", ("opponent", "2 players", "4 players"), rows)


def champions(rounds: int) -> None:
    rows = []
    for rules in (*map(Rules, (2, 4, 6)), Rules.preset("pairs"), Rules(players=4, ask="card")):
        works = [workloads.decisions(name, rules) for name in ("champion-v2", "champion-v1")]
        new, old = rates(works, rounds)
        rows.append((str(rules), f"{1e9 / new:,.0f}", f"{old / new:.2f}×"))
    show("A decision of `champion-v2`", ("rules", "ns", "beside `champion-v1`"), rows)


def scaling(rounds: int) -> None:
    sizes, rows = ((1024, 1), (100_000, 1), (100_000, 2)), []
    for players in (2, 4):
        works = [
            workloads.vector_steps(count, players=players, threads=threads, copy=False)
            for count, threads in sizes
        ]
        speeds = rates(works, rounds)
        rows.append((str(players), *(f"{1e9 / s:,.0f} ({speeds[0] / s:.1f}×)" for s in speeds)))
    header = ("players", "1,024 games", "100,000 games", "100,000 games, two threads")
    show("`VectorEnv` with `copy=False`: ns per step", header, rows)
    commands.large_batches()
    commands.long_evaluations()


def search(games: int) -> None:
    rows = []
    for rules in (*map(Rules, (2, 4, 6)), Rules(players=6, ask="card", must_hold=False)):
        cells = [workloads.move_times(name, rules, games) for name in ("search-v2", "search-v0")]
        rows.append(
            (str(rules), *(f"{1e3 * of.mean():.0f} ({1e3 * of.max():.0f})" for of in cells))
        )
    show("A move: mean (and slowest) processor ms", ("rules", "`search-v2`", "`search-v0`"), rows)


BESIDE_CHECKOUTS = {
    "start-up": commands.start_up,
    "learners": learners.speeds,
    "strength": learners.strength,
}
SECTIONS = {
    "peers": peers,
    "variants": variants,
    "opponents": opponents,
    "champions": champions,
    "scaling": scaling,
    "search": search,
    "training": commands.training,
    **BESIDE_CHECKOUTS,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; by default all")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument(
        "--beside", nargs="+", default=[], type=Path, help="other checkouts to time"
    )
    parser.add_argument("--avx2", action="store_true", help="compile as for a Haswell processor")
    args = parser.parse_args()
    if args.avx2 and not HASWELL.items() <= os.environ.items():  # numba has read them by now
        os.execve(sys.executable, sys.orig_argv, os.environ | HASWELL)
    for name in set(args.sections) - SECTIONS.keys():
        parser.error(f"unknown section {name!r}: choose from {', '.join(SECTIONS)}")
    libraries = ("numba", "open-spiel", "pettingzoo", "torch")
    print(
        f"{os.cpu_count()} {platform.machine()} cores, Python {platform.python_version()},", end=" "
    )
    print(", ".join(f"{name} {importlib.metadata.version(name)}" for name in libraries), end="\n\n")
    for name in args.sections or SECTIONS:
        others = [path.resolve() for path in args.beside if name in BESIDE_CHECKOUTS]
        SECTIONS[name](args.rounds, *others)


if __name__ == "__main__":
    main()
