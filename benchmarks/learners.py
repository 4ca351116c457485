"""How fast the learners train, by the clock: with one worker and two, and in other checkouts."""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import scipy.stats

from benchmarks import workloads
from benchmarks.commands import ROOT, importing
from benchmarks.timing import rates, show
from gofish_agents import evaluate

TARGET, GAMES, SEEDS = 0.58, 20_000, range(5)

_PPO = {"config": "configs/ppo.toml"}
_RATE = {"checkpoint_every": 10**9}
_CASES = {
    "`maskable-ppo`": {"steps": 300_000},
    "`ppo.toml`": _PPO | {"steps": 700_000},
    "`mmd`, four players, 3 × 64": {
        "algorithm": "mmd",
        "rules": {"players": 4},
        "hidden": [64, 64, 64],
        "steps": 400_000,
    },
}

_RUN = """
import json, os, shutil, sys, time, psutil
from gofish_train import Config, train

settings, folder, marks, memory = json.loads(sys.argv[1]), sys.argv[2], [], [0]
file = settings.pop("config", None)
config = Config.from_file(file, **settings) if file else Config(**settings)

def mark(now):
    marks.append((now.steps, time.time(), now.saved))
    if len(marks) == 3:
        processes = [psutil.Process(), *psutil.Process().children()]
        memory[0] = sum(one.memory_info().rss for one in processes) / 2**20
    if now.saved:
        shutil.copy(f"{folder}/run/policy.safetensors", f"{folder}/{now.steps}.safetensors")

train(config.replace(report_games=0, exact_points=0), f"{folder}/run", progress=mark)
print(json.dumps([psutil.Process().create_time(), memory[0], marks]))
"""


class Run(NamedTuple):
    start_up: float
    """Seconds from the start of the process to the end of the first rollout."""
    memory: float
    marks: list[tuple[int, float, bool]]
    """After each rollout: the steps, the seconds since the first, and whether it saved."""

    @property
    def rate(self) -> float:
        """Steps a second, without the first rollout and the last, which saves."""
        return (self.marks[-2][0] - self.marks[0][0]) / self.marks[-2][1]


def _train(checkout: Path, settings: dict[str, Any], folder: str) -> Run:
    command = [sys.executable, "-c", _RUN, json.dumps(settings), folder]
    began, memory, marks = json.loads(
        subprocess.check_output(command, cwd=checkout, env=importing(checkout))
    )
    first = marks[0][1]
    return Run(first - began, memory, [(steps, at - first, saved) for steps, at, saved in marks])


def _setups(others: tuple[Path, ...]) -> dict[str, tuple[Path, dict[str, int]]]:
    beside = {other.name: (other, {}) for other in others}
    return {"one worker": (ROOT, {}), "two workers": (ROOT, {"workers": 2}), **beside}


def speeds(rounds: int, *others: Path) -> None:
    """Each setup's median, of runs made in turn."""
    rows = []
    for name, settings in _CASES.items():
        setups = _setups(others)
        if "algorithm" not in settings and "config" not in settings:
            del setups["two workers"]
        runs: dict[str, list[Run]] = {setup: [] for setup in setups}
        for _ in range(min(rounds, 3)):
            for setup, (checkout, more) in setups.items():
                with tempfile.TemporaryDirectory() as folder:
                    runs[setup].append(_train(checkout, settings | _RATE | more, folder))
        one = statistics.median(run.rate for run in runs["one worker"])
        for setup, made in runs.items():
            rate, last = statistics.median(run.rate for run in made), made[-1]
            cells = (
                f"{rate:,.0f}",
                f"{rate / one:.2f}",
                f"{last.start_up:.1f}",
                f"{last.memory:.0f}",
            )
            rows.append((name, setup, *cells))
    for games, epochs in ((8, 4), (1024, 1)):  # its example's settings, and ours
        (rate,) = rates([workloads.open_spiel_ppo(games, epochs)], 2)
        rows.append(("OpenSpiel's PPO", f"{games} games, {epochs} epochs", f"{rate:,.0f}"))
    show("Learners", ("learner", "", "steps/s", "ratio", "start-up, s", "MiB"), rows)


def _reaches_target(policy: str) -> bool:
    """One that is plainly short in a few games is spared the rest."""
    tests = ((4000, TARGET - 0.02), (GAMES, TARGET))
    return all(evaluate(policy, games=games, threads=2).win_share >= bar for games, bar in tests)


def strength(rounds: int, *others: Path) -> None:
    """`ppo.toml` as it is. Its checkpoints are measured after the run, so that costs it no time."""
    found: dict[str, list[tuple[float, float]]] = {}
    for seed in SEEDS:
        for setup, (checkout, more) in _setups(others).items():
            with tempfile.TemporaryDirectory() as folder:
                run = _train(checkout, _PPO | more | {"seed": seed}, folder)
                saved = {at: f"{folder}/{steps}.safetensors" for steps, at, it in run.marks if it}
                seconds = next((at for at in saved if _reaches_target(saved[at])), float("inf"))
                final = evaluate(f"{folder}/run", games=5 * GAMES, seed=1, threads=2).win_share
            found.setdefault(setup, []).append((seconds, 100 * final))
    rows = []
    for setup, results in found.items():
        seconds, shares = zip(*results, strict=True)
        interval = scipy.stats.ttest_1samp(shares, 0).confidence_interval()
        each = ", ".join(f"{one:.1f}" for one in seconds)
        final = f"{statistics.mean(shares):.1f} ({interval.low:.1f} to {interval.high:.1f})"
        rows.append((setup, f"{statistics.median(seconds):.1f}", each, final))
    header = ("", f"median seconds to {TARGET:.0%}", "each seed's", "final win share")
    show("`ppo.toml` against memory", header, rows)
