"""Choosing settings on the validation deals: by a whole grid, or one setting at a time."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import scipy.stats

from gofish_env import GoFishError
from gofish_env.errors import brief
from gofish_env.io import toml_value
from gofish_train.bench.running.run import Run

TOLERANCE = 0.03
"""Scores this near each other are one run's luck, so the value nearer the middle is taken."""
FEWEST_VALUES = 3

Points = Mapping[str, Sequence[Run]]
"""The trials of each point, by its label."""
Results = Callable[[Sequence[Run]], tuple[Mapping[str, float], bool]]
"""For some trials: the finished ones' scores by fingerprint, and whether all have ended."""


def read_ranges(texts: Iterable[str]) -> dict[str, Any]:
    ranges = {}
    for text in texts:
        if not (found := re.fullmatch(r"([\w -]+)=\s*\[?(.*?)\]?\s*", text, re.DOTALL)):
            raise GoFishError(f"--tune {brief(text)} must be such as entropy=0.003,0.01,0.03")
        if (key := found[1].strip()) in ranges:
            raise GoFishError(f"--tune names {key} twice")
        ranges[key] = toml_value(f"[{found[2]}]")
    return ranges


def as_range(key: str, values: list[Any]) -> list[Any]:
    """Numbers are put in order, since the search starts in the middle."""
    if len(values) < FEWEST_VALUES or any(values.count(value) > 1 for value in values):
        raise GoFishError(f"tune.{key} needs at least {FEWEST_VALUES} values, all different")
    return sorted(values) if all(isinstance(value, int | float) for value in values) else values


class Tuning:
    """How far the results take a plan's tuning. A point with a failed trial is out.

    Attributes:
        runs: the plan's, with the trials that are known so far, and the runs that they chose.
        scores: the IQM of each finished point's trials, by its group and its label.
        at_ends: a family and a setting, where the value that was chosen ends its range.
    """

    def __init__(self, plan: Sequence[Run], results: Results) -> None:
        self._results = results
        self.runs = [run for run in plan if not run.ranges]
        self.scores: dict[tuple[str, str], float] = {}
        self.at_ends: list[tuple[str, str]] = []
        families: dict[tuple[str, str], list[Run]] = {}
        for run in (run for run in plan if run.trial or run.ranges):
            families.setdefault((run.spec.group, run.family), []).append(run)
        for runs in families.values():
            self._by_setting(runs) if runs[0].ranges else self._by_grid(runs)

    def _compared(self, points: Points) -> dict[str, float]:
        """The points' scores, once all their trials have ended."""
        trials = [run for runs in points.values() for run in runs]
        finished, ended = self._results(trials)
        scores = {
            point: float(scipy.stats.trim_mean([finished[run.fingerprint] for run in runs], 0.25))
            for point, runs in points.items()
            if all(run.fingerprint in finished for run in runs)
        }
        self.scores |= {(trials[0].spec.group, point): score for point, score in scores.items()}
        return scores if ended else {}

    def _by_grid(self, trials: Sequence[Run]) -> None:
        points: dict[str, list[Run]] = {}
        for run in trials:
            points.setdefault(run.algorithm, []).append(run)
        if scores := self._compared(points):
            self.runs += [run.as_test() for run in points[max(scores, key=scores.__getitem__)]]

    def _by_setting(self, runs: Sequence[Run]) -> None:
        """A trial is one run on the group's first task. The others stay at their best so far."""
        first, trials = runs[0], dict[str, Run]()
        middles = {key: (len(values) - 1) // 2 for key, values in first.ranges.items()}
        chosen = {key: values[middles[key]] for key, values in first.ranges.items()}
        for key, values in first.ranges.items():
            sweep = [first.at(chosen | {key: value}).as_trial() for value in values]
            trials |= {run.algorithm: run for run in sweep}
            if not (scores := self._compared({run.algorithm: [run] for run in sweep})):
                break
            enough = max(scores.values()) - TOLERANCE
            place = min(
                (abs(place - middles[key]), -scores[run.algorithm], place)
                for place, run in enumerate(sweep)
                if run.algorithm in scores and scores[run.algorithm] >= enough
            )[-1]
            chosen[key] = values[place]
            if place in (0, len(values) - 1):
                self.at_ends.append((first.family, f"{key}={values[place]}"))
        else:
            self.runs += [run.at(chosen) for run in runs]
        self.runs += trials.values()
