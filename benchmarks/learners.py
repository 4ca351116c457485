"""How fast the learners train, by the clock: with one worker and two, and in other checkouts."""

import itertools
import json
import statistics
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import scipy.stats

from benchmarks import peers
from benchmarks.checkouts import ROOT, Process
from benchmarks.timing import Table, rates, rounded
from gofish_agents import evaluate

TARGET = 0.58
GAMES = 20_000
SEEDS = range(5)

_ENDLESS = {"steps": 10**9, "checkpoint_every": 10**9}
_PPO = {"config": "configs/ppo.toml"}
_MMD = {"algorithm": "mmd", "rules": {"players": 4}, "hidden": [64] * 3}
_OWN = _PPO | {"network": f"{ROOT / 'benchmarks' / 'own_network.py'}:Net"}
_LEAGUE_STEPS = 1_000_000
"""A league is timed after so many steps, by when it holds several snapshots."""

_CASES = {
    "`maskable-ppo`, the default": {},
    "`ppo.toml`": _PPO,
    "`mmd`, four players, 3 × 64": _MMD,
    "the same `mmd`, with two workers": _MMD | {"workers": 2},
    "`ppo.toml` with a user's network": _OWN,
    "a user's network in a league": _OWN | {"league": {"snapshot_every": 100_000}},
}
_PAIRS = list(zip([*_CASES][::2], [*_CASES][1::2], strict=True))
"""These cases are timed in turn with each other."""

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


class PausedRun(Process):
    """This is a run in its own process, which waits after each rollout until it is asked again."""

    def __init__(self, checkout: Path, settings: dict[str, Any], stack: ExitStack) -> None:
        self.folder = stack.enter_context(tempfile.TemporaryDirectory())
        super().__init__(checkout, _RUN, [json.dumps(settings), self.folder], stack)
        self.steps = 0
        self.saved = False

    def wait(self) -> None:
        """Wait until the run has started, and played its first rollout."""
        self.steps, _, self.saved = self.read()

    def rollout(self) -> tuple[int, float]:
        """Return the next rollout's steps and seconds, with those of any checkpoint."""
        before = self.steps
        self.steps, seconds, self.saved = self.ask()
        return self.steps - before, seconds


def speeds(rounds: int, others: list[Path]) -> Iterator[Table]:
    """Measure each learner's steps a second."""
    checkouts = [ROOT, *others]
    found = {}
    for names in _PAIRS:
        with ExitStack() as stack:
            runs = {
                (name, checkout): PausedRun(checkout, _CASES[name] | _ENDLESS, stack)
                for name, checkout in itertools.product(names, checkouts)
            }
            for (name, _), run in runs.items():
                run.wait()
                while "league" in _CASES[name] and run.steps < _LEAGUE_STEPS:
                    run.rollout()
            measured = rates([run.rollout for run in runs.values()], rounds, 0.3)
            found.update(zip(runs, measured, strict=True))
    (peer,) = rates([peers.open_spiel_ppo(games=1024, epochs=1)], 1)
    rows = [
        (name, rounded(found[name, ROOT]), f"{rounded(found[name, ROOT] / peer)}×")
        for name in _CASES
    ]
    rows.append(("OpenSpiel's PPO on its `go_fish`, with 1,024 games", rounded(peer), ""))
    yield Table("learners", ("learner", "steps a second", "beside OpenSpiel's PPO"), rows)
    for other in others:
        rows = [
            (name, rounded(found[name, other]), f"{found[name, ROOT] / found[name, other]:.2f}×")
            for name in _CASES
        ]
        yield Table(f"learners in {other}", ("learner", "steps a second", "our speed"), rows)


def _reaches_target(policy: str) -> bool:
    """Tell whether a policy is good enough. One that is plainly short is spared most games."""
    tests = ((4000, TARGET - 0.02), (GAMES, TARGET))
    return all(evaluate(policy, games=games, threads=2).win_share >= bar for games, bar in tests)


def strength(rounds: int, others: list[Path]) -> Iterator[Table]:
    """Train `ppo.toml` to its end. The setups take turns from one checkpoint to the next."""
    from gofish_train import Config

    setups = {"one worker": (ROOT, {}), "two workers": (ROOT, {"workers": 2})}
    setups |= {other.name: (other, {}) for other in others}
    steps = Config.from_file(ROOT / _PPO["config"]).steps
    found: dict[str, list[tuple[float, float]]] = {setup: [] for setup in setups}
    for seed in SEEDS:
        with ExitStack() as stack:
            runs = [
                PausedRun(at, _PPO | more | {"seed": seed}, stack) for at, more in setups.values()
            ]
            for run in runs:
                run.wait()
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
    yield Table("`ppo.toml` against memory", header, rows)
