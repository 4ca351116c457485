"""How fast the learners train, by the clock: with one worker and two, and in other checkouts."""

import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import psutil
import scipy.stats

from benchmarks import workloads
from benchmarks.commands import ROOT, importing
from benchmarks.timing import rates, show
from gofish_agents import evaluate

TARGET, GAMES, SEEDS = 0.58, 20_000, range(5)

_PPO = {"config": "configs/ppo.toml"}
_CASES = {
    "`maskable-ppo`": {},
    "`ppo.toml`": _PPO,
    "`mmd`, four players, 3 × 64": {
        "algorithm": "mmd",
        "rules": {"players": 4},
        "hidden": [64] * 3,
    },
}

_RUN = """
import json, sys, time
from gofish_train import Config, train

settings = json.loads(sys.argv[1]) | {"report_games": 0, "exact_points": 0}
file = settings.pop("config", None)
config, since = Config.from_file(file, **settings) if file else Config(**settings), None

def pause(now):
    global since
    print(json.dumps([now.steps, time.time() - since if since else 0, now.saved]), flush=True)
    if not sys.stdin.readline():
        sys.exit()
    since = time.time()

train(config, sys.argv[2], progress=pause)
"""


class Run:
    """A run in a process of its own, which waits after each rollout until it is asked for more.

    Attributes:
        start_up: seconds from the start of the process to the end of the first rollout.
    """

    def __init__(self, checkout: Path, settings: dict[str, Any], stack: ExitStack) -> None:
        self.folder, began = stack.enter_context(tempfile.TemporaryDirectory()), time.time()
        command = [sys.executable, "-c", _RUN, json.dumps(settings), self.folder]
        pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        self._process = subprocess.Popen(command, cwd=checkout, env=importing(checkout), **pipes)
        stack.enter_context(self._process)
        self.steps, _, self.saved = json.loads(self._process.stdout.readline())
        self.start_up = time.time() - began

    def rollout(self) -> tuple[int, float]:
        """Its steps and seconds, with those of any checkpoint."""
        before = self.steps
        self._process.stdin.write(b"\n")
        self.steps, seconds, self.saved = json.loads(self._process.stdout.readline())
        return self.steps - before, seconds

    def mebibytes(self) -> float:
        first = psutil.Process(self._process.pid)
        return sum(one.memory_info().rss for one in (first, *first.children())) / 2**20


def _setups(others: tuple[Path, ...]) -> dict[str, tuple[Path, dict[str, int]]]:
    beside = {other.name: (other, {}) for other in others}
    return {"one worker": (ROOT, {}), "two workers": (ROOT, {"workers": 2}), **beside}


def speeds(rounds: int, *others: Path) -> None:
    rows, endless = [], {"steps": 10**9, "checkpoint_every": 10**9}
    for name, settings in _CASES.items():
        setups = _setups(others)
        if not settings:
            del setups["two workers"]
        with ExitStack() as stack:
            runs = [Run(at, settings | endless | more, stack) for at, more in setups.values()]
            found = rates([run.rollout for run in runs], 2 * rounds + 1)
            for setup, run, rate in zip(setups, runs, found, strict=True):
                cost = f"{run.start_up:.1f}", f"{run.mebibytes():.0f}"
                rows.append((name, setup, f"{rate:,.0f}", f"{rate / found[0]:.2f}", *cost))
    for games, epochs in ((8, 4), (1024, 1)):  # its example's settings, and ours
        (rate,) = rates([workloads.open_spiel_ppo(games, epochs)], 2)
        rows.append(("OpenSpiel's PPO", f"{games} games, {epochs} epochs", f"{rate:,.0f}"))
    show("Learners", ("learner", "", "steps/s", "ratio", "start-up, s", "MiB"), rows)


def _reaches_target(policy: str) -> bool:
    """One that is plainly short in a few games is spared the rest."""
    tests = ((4000, TARGET - 0.02), (GAMES, TARGET))
    return all(evaluate(policy, games=games, threads=2).win_share >= bar for games, bar in tests)


def strength(rounds: int, *others: Path) -> None:
    """`ppo.toml` as it is. The setups take turns from one checkpoint to the next."""
    from gofish_train import Config

    setups, steps = _setups(others), Config.from_file(ROOT / _PPO["config"]).steps
    found: dict[str, list[tuple[float, float]]] = {setup: [] for setup in setups}
    for seed in SEEDS:
        with ExitStack() as stack:
            runs = [Run(at, _PPO | more | {"seed": seed}, stack) for at, more in setups.values()]
            spent, reached = dict.fromkeys(runs, 0.0), {}
            for run in itertools.takewhile(lambda run: run.steps < steps, itertools.cycle(runs)):
                spent[run] += run.rollout()[1]
                while not run.saved:
                    spent[run] += run.rollout()[1]
                if run not in reached and _reaches_target(run.folder):
                    reached[run] = spent[run]
            for setup, run in zip(setups, runs, strict=True):
                final = evaluate(run.folder, games=5 * GAMES, seed=1, threads=2).win_share
                found[setup].append((reached.get(run, float("inf")), 100 * final))
    rows = []
    for setup, results in found.items():
        seconds, shares = zip(*results, strict=True)
        interval = scipy.stats.ttest_1samp(shares, 0).confidence_interval()
        each = ", ".join(f"{one:.1f}" for one in seconds)
        final = f"{statistics.mean(shares):.1f} ({interval.low:.1f} to {interval.high:.1f})"
        rows.append((setup, f"{statistics.median(seconds):.1f}", each, final))
    header = ("", f"median seconds to {TARGET:.0%}", "each seed's", "final win share")
    show("`ppo.toml` against memory", header, rows)
