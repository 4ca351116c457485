"""What users wait for, timed as whole processes."""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.checkouts import ROOT, importing
from benchmarks.timing import Table
from gofish_env.observations.registry import OBSERVATIONS

GOFISH = (sys.executable, "-m", "gofish_app")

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


def _processor_seconds(command: tuple[str, ...], checkout: Path, cache: str) -> float:
    env = importing(checkout) | {"NUMBA_CACHE_DIR": cache}
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, cwd=checkout, env=env, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def start_up(rounds: int, others: list[Path]) -> Iterator[Table]:
    """Time each command with an empty compile cache, and then three times with a warm one."""
    for checkout in (ROOT, *others):
        rows = []
        for name, command in FIRST_USES.items():
            with tempfile.TemporaryDirectory() as cache:
                first, *later = (_processor_seconds(command, checkout, cache) for _ in range(4))
            rows.append((name, f"{first:.1f}", f"{statistics.median(later):.2f}"))
        header = ("processor seconds", "the first time, compiling", "afterwards")
        yield Table("start-up" if checkout == ROOT else f"start-up in {checkout}", header, rows)


_LONG_EVALUATION = """
import re, sys, time, gofish_agents
gofish_agents.evaluate("random", "random", games=10_000)
began = time.perf_counter()
games = gofish_agents.evaluate("random", "random", games=int(sys.argv[1])).games
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print([(time.perf_counter() - began) / games * 1e6, int(peak) / 1024])
"""


def long_evaluations(rounds: int, others: list[Path]) -> Iterator[Table]:
    """Show that an evaluation's speed and memory do not depend on its number of games."""
    rows = []
    for games in (100_000, 10_000_000):
        command = [sys.executable, "-c", _LONG_EVALUATION, str(games)]
        each, peak = json.loads(subprocess.check_output(command))
        rows.append((f"{games:,}", f"{each:.2f}", f"{peak:.0f}"))
    yield Table("long evaluations", ("games", "µs per game", "peak memory, MiB"), rows)


_LARGE_BATCH = """
import re, sys, gymnasium

def play(games):
    envs = gymnasium.make_vec("gofish_env:GoFish-v0", games, observation=sys.argv[1], copy=False)
    masks = envs.reset(seed=0)[1]["action_mask"]
    for _ in range(10):
        masks = envs.step(masks.argmax(axis=1))[4]["action_mask"]
    return int(re.search(r"VmRSS:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024

before = play(1)
print(play(100_000) - before)
"""


def memory(rounds: int, others: list[Path]) -> Iterator[Table]:
    """Measure the memory of a large `VectorEnv` with `copy=False`, for each observation."""
    rows = []
    for observation in OBSERVATIONS.short_names():
        taken = json.loads(
            subprocess.check_output([sys.executable, "-c", _LARGE_BATCH, observation])
        )
        rows.append((f"`{observation}`", f"{taken:,.0f}"))
    yield Table("memory", ("observation", "MiB for 100,000 games"), rows)
