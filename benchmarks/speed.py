"""Measure gofish-env beside OpenSpiel, PettingZoo and PyTorch. Run nothing else meanwhile.

    python -m benchmarks.speed [SECTION ...]

docs/performance.md explains each figure.
"""

import argparse
import importlib.metadata
import os
import platform

import pettingzoo

import gofish_env
from benchmarks import commands, learners, workloads
from benchmarks.timing import Work, rates, show
from gofish_agents import Policy, load
from gofish_env import Rules
from gofish_env.core.state import GAME
from gofish_env.rules import PRESETS


def _pairs(players: int) -> dict[tuple[str, str], tuple[Work, Work]]:
    """Our work and the peer's, under their description and the ratio that must be reached."""
    champion = load("champion", Rules(players=players))
    assert isinstance(champion, Policy)
    return {
        ("`evaluate`, games/s, beside OpenSpiel's `evaluate_bots`", "12×"): (
            workloads.whole_games(players),
            workloads.open_spiel_games(players),
        ),
        ("`VectorEnv`, steps/s, beside OpenSpiel's Python loop", "60×"): (
            workloads.vector_steps(players=players),
            workloads.open_spiel_decisions(players),
        ),
        ("the same, beside writing the observations' bytes alone", ""): (
            workloads.vector_steps(players=players),
            workloads.observation_bytes(players),
        ),
        ("AEC loop, steps/s, beside `leduc_holdem`", "15×"): (
            workloads.aec_steps(gofish_env.env(players=players)),
            workloads.aec_steps(pettingzoo.make("aec", "classic/leduc_holdem-v4")),
        ),
        ("`evaluate` on two threads, games/s, beside one", "1.8×"): (
            workloads.whole_games(players, 400_000, threads=2),
            workloads.whole_games(players),
        ),
        ("`VecEnv` against `champion`, steps/s, beside it in PyTorch", "1×"): (
            workloads.steps_against(champion, players),
            workloads.steps_against(workloads.in_pytorch(champion, players), players),
        ),
    }


def peers(rounds: int) -> None:
    rows = []
    for players in (2, 4):
        for (name, bar), works in _pairs(players).items():
            ours, theirs = rates(works, rounds)
            ratio = f"{ours / theirs:.{0 if ours > 10 * theirs else 2}f}×"
            rows.append((name, str(players), f"{ours:,.0f}", f"{theirs:,.0f}", ratio, bar))
    show("Beside the peers", ("work", "players", "ours", "peer", "ratio", "bar"), rows)


def variants(rounds: int) -> None:
    cases = {f"`{name}`": (Rules.preset(name), "summary") for name in PRESETS}
    cases |= {f"`classic`, `{name}`": (Rules(), name) for name in ("hand", "history")}
    cases["exact-card asks"] = (Rules(ask="card"), "summary")
    columns = []
    for players in (2, 4):
        tables = [(rules.replace(players=players), seen) for rules, seen in cases.values()]
        speeds = rates([workloads.batch_steps(*table) for table in tables], rounds, 0.1)
        columns.append([f"{1e9 / speed:,.0f} ({speeds[0] / speed:.1f}×)" for speed in speeds])
    title = "`Batch`: ns per decision, and beside `classic` (bar: 3×, cards and history aside)"
    show(title, ("game", "2 players", "4 players"), list(zip(cases, *columns, strict=True)))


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
    show("`VectorEnv` with `copy=False`: ns per step (bar: 2×)", header, rows)
    print(f"A game's state takes {GAME.itemsize} bytes, history aside.\n")
    commands.long_evaluations()


SECTIONS = {
    "peers": peers,
    "variants": variants,
    "scaling": scaling,
    "start-up": commands.start_up,
    "training": commands.training,
    "learners": learners.side_by_side,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; by default all")
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    for name in set(args.sections) - SECTIONS.keys():
        parser.error(f"unknown section {name!r}: choose from {', '.join(SECTIONS)}")
    libraries = ("numba", "open-spiel", "pettingzoo", "torch")
    print(
        f"{os.cpu_count()} {platform.machine()} cores, Python {platform.python_version()},", end=" "
    )
    print(", ".join(f"{name} {importlib.metadata.version(name)}" for name in libraries), end="\n\n")
    for name in args.sections or SECTIONS:
        SECTIONS[name](args.rounds)


if __name__ == "__main__":
    main()
