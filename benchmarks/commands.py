"""What users wait for, timed as whole processes."""

import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks.timing import show
from gofish_agents import evaluate
from gofish_env.observations.registry import OBSERVATIONS

ROOT = Path(__file__).resolve().parents[1]
GOFISH = (sys.executable, "-m", "gofish_app")
TARGET, GAMES = 0.55, 20_000

_FIRST_STEP = """
import gymnasium
env = gymnasium.make("gofish_env:GoFish-v0")
env.step(env.reset(seed=0)[1]["action_mask"].argmax())
"""
FIRST_USES = {
    'the first step of `gymnasium.make("gofish_env:GoFish-v0")`': (
        sys.executable,
        "-c",
        _FIRST_STEP,
    ),
    "`gofish eval champion-v2`": (*GOFISH, "eval", "champion-v2"),
    "`gofish --help`": (*GOFISH, "--help"),
}


def importing(checkout: Path) -> dict[str, str]:
    """The environment in which Python imports the packages of that checkout."""
    path = os.pathsep.join(str(checkout / folder) for folder in ("", "agents", "train", "app"))
    return os.environ | {"PYTHONPATH": path}


def _processor_seconds(command: tuple[str, ...], checkout: Path, cache: str) -> float:
    env = importing(checkout) | {"NUMBA_CACHE_DIR": cache}
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, cwd=checkout, env=env, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def start_up(rounds: int, *others: Path) -> None:
    """Each command with an empty cache and then with a warm one, here and in other checkouts."""
    rows = []
    for name, command in FIRST_USES.items():
        for checkout in (ROOT, *others):
            with tempfile.TemporaryDirectory() as cache:
                first, *later = (
                    _processor_seconds(command, checkout, cache) for _ in range(1 + rounds)
                )
            rows.append((name, checkout.name, f"{first:.1f}", f"{statistics.median(later):.2f}"))
    show("Start-up: processor seconds", ("command", "checkout", "compiling", "afterwards"), rows)


_LONG_EVALUATION = """
import re, sys, time, gofish_agents
gofish_agents.evaluate("random", "random", games=10_000)
began = time.perf_counter()
games = gofish_agents.evaluate("random", "random", games=int(sys.argv[1])).games
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print([(time.perf_counter() - began) / games * 1e6, int(peak) / 1024])
"""


def long_evaluations() -> None:
    rows = []
    for games in (100_000, 10_000_000):
        command = [sys.executable, "-c", _LONG_EVALUATION, str(games)]
        each, peak = json.loads(subprocess.check_output(command))
        rows.append((f"{games:,}", f"{each:.2f}", f"{peak:.0f}"))
    show("Long evaluations", ("games", "µs per game", "peak memory, MiB"), rows)


_LARGE_BATCH = """
import re, sys, gymnasium

def play(games):
    envs = gymnasium.make_vec("gofish_env:GoFish-v0", games, observation=sys.argv[1], copy=False)
    masks = envs.reset(seed=0)[1]["action_mask"]
    for _ in range(50):
        masks = envs.step(masks.argmax(axis=1))[4]["action_mask"]
    return int(re.search(r"VmRSS:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024

before = play(1)
print(play(100_000) - before)
"""


def large_batches() -> None:
    rows = []
    for observation in OBSERVATIONS.short_names():
        taken = json.loads(
            subprocess.check_output([sys.executable, "-c", _LARGE_BATCH, observation])
        )
        rows.append((f"`{observation}`", f"{taken:,.0f}"))
    show("`VectorEnv` of 100,000 two-player games, with `copy=False`", ("observation", "MiB"), rows)


def environment_share(players: int) -> float:
    """The share of the default training loop's time that its environment takes."""
    from gofish_train import Config, train
    from gofish_train.sb3.vec_env import GoFishVecEnv

    inside, marks = 0.0, []

    def counted(method: Any) -> Any:
        def run(*arguments: Any) -> Any:
            nonlocal inside
            began = time.perf_counter()
            result = method(*arguments)
            inside += time.perf_counter() - began
            return result

        return run

    names = ("step", "action_masks", "set_opponents")
    methods = {name: counted(getattr(GoFishVecEnv, name)) for name in names}
    config = Config(rules={"players": players}, steps=1_000_000, curve_games=0)
    with tempfile.TemporaryDirectory() as out, mock.patch.multiple(GoFishVecEnv, **methods):
        train(config, out, progress=lambda _: marks.append((inside, time.perf_counter())))
    return (marks[-1][0] - marks[0][0]) / (marks[-1][1] - marks[0][1])


def _train(seed: int, folder: Path) -> tuple[str, ...]:
    """Run `gofish train`, keep each checkpoint's policy, and only afterwards measure them."""
    command = [*GOFISH, "train", "--out", str(folder / "run"), "--seed", str(seed)]
    began, saved = time.perf_counter(), {}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        for line in process.stderr or ():
            if b"steps/s" in line:
                copy = folder / f"{len(saved)}.safetensors"
                saved[time.perf_counter() - began] = copy
                shutil.copy(folder / "run" / "policy.safetensors", copy)
    whole = time.perf_counter() - began
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} failed")
    good = (at for at, path in saved.items() if evaluate(path, games=GAMES).win_share >= TARGET)
    result = evaluate(folder / "run", games=GAMES, seed=1)
    share = f"{result.win_share:.1%} ({result.ci95[0]:.1%} to {result.ci95[1]:.1%})"
    return str(seed), f"{next(good, float('inf')):.0f}", f"{whole:.0f}", share


def training(rounds: int) -> None:
    shares = [(str(players), f"{environment_share(players):.1%}") for players in (2, 4)]
    show("Training's time in the environment", ("players", "share"), shares)
    rows = []
    for seed in range(3):
        with tempfile.TemporaryDirectory() as folder:
            rows.append(_train(seed, Path(folder)))
    header = ("seed", f"seconds to {TARGET:.0%}", "seconds in all", f"win share, {GAMES:,} games")
    show("`gofish train`, against memory", header, rows)
