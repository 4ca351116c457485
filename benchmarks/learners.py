"""Our PPO beside the default MaskablePPO run: the same task and network, in processor time."""

import statistics
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING

from benchmarks.timing import Work, rates, show
from gofish_agents import evaluate

if TYPE_CHECKING:
    from gofish_train import Config

OURS = Path(__file__).parents[1] / "configs" / "ppo.toml"
TARGET, GAMES, SEEDS = 0.58, 20_000, (0, 1, 2)
_SCREEN, _SCREEN_GAMES = 0.56, 4000
"""A checkpoint that is plainly short of the target in a few games is spared the rest."""


class _Reached(Exception):
    pass


def _rollouts(config: "Config") -> Work:
    from gofish_train.worker import learner_for

    learner = learner_for(config.replace(steps=10**9), None)

    def work() -> tuple[int, float]:
        began = time.process_time()
        learner.improve()
        return config.rollout_size, time.process_time() - began

    return work


def _time_to_target(config: "Config") -> tuple[float, str]:
    """The seconds and steps of training before a checkpoint reaches the target, or else in all."""
    from gofish_train import train
    from gofish_train.trainer import Progress

    spent, since, steps = 0.0, time.process_time(), 0

    def check(now: Progress) -> None:
        nonlocal spent, since, steps
        spent, steps = spent + time.process_time() - since, now.steps
        tests = ((_SCREEN_GAMES, _SCREEN), (GAMES, TARGET))
        if now.saved and all(evaluate(out, games=n).win_share >= bar for n, bar in tests):
            raise _Reached
        since = time.process_time()

    with tempfile.TemporaryDirectory() as out:
        try:
            train(config.replace(curve_games=0, report_games=0), out, progress=check)
        except _Reached:
            return spent, f"{spent:.1f} ({steps / 1e6:.2f}M steps)"
    return spent, f"not reached in {spent:.1f}"


def side_by_side(rounds: int) -> None:
    import torch

    from gofish_train import Config

    torch.set_num_threads(1)
    default, ours = Config(), Config.from_file(OURS)
    cases = [
        ("default MaskablePPO", default, ""),
        ("`configs/ppo.toml`", ours, "2.5×"),
        ("the same, with `update_share=1`", ours.replace(update_share=1), ""),
        ('`configs/ppo.toml`, with `opponents="self"`', ours.replace(opponents="self"), ""),
    ]
    speeds = rates([_rollouts(config) for _, config, _ in cases], rounds)
    rows = [
        (name, f"{speed:,.0f}", f"{speed / speeds[0]:.1f}×", bar)
        for (name, _, bar), speed in zip(cases, speeds, strict=True)
    ]
    show("Learners", ("learner", "steps/s", "ratio", "bar"), rows)

    rows, ratios = [], []
    for seed in SEEDS:
        slow, fast = (_time_to_target(config.replace(seed=seed)) for config in (default, ours))
        ratios.append(fast[0] / slow[0])
        rows.append((str(seed), slow[1], fast[1], f"{ratios[-1]:.2f}"))
    rows.append(("median", "", "", f"{statistics.median(ratios):.2f}"))
    header = ("seed", "default MaskablePPO", "`configs/ppo.toml`", "ratio")
    show(f"Seconds to {TARGET:.0%} against memory (bar: a ratio of 0.5)", header, rows)
