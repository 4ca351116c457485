"""Choosing settings on the validation deals: by a whole grid, or one setting at a time."""

import dataclasses
import math
import re
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from gofish_env import GoFishError
from gofish_env.errors import brief
from gofish_env.io import toml_value
from gofish_train.bench.running.results import TunedPoint, interquartile_score
from gofish_train.bench.running.run import BenchRun

TOLERANCE = 0.03
"""Single runs' scores this near each other differ by luck, so the value nearer the middle wins."""
FEWEST_VALUES = 3
_CLOSE_CANDIDATES = 2
"""The number of leading values that get one more seed in each round."""

Lookup = Callable[[Sequence[BenchRun]], tuple[Mapping[str, float], bool]]
"""A lookup of runs gives the finished ones' scores by fingerprint, and whether all have ended."""


def read_ranges(texts: Iterable[str]) -> dict[str, Any]:
    """Return the values of each `--tune SETTING=A,B,C`, by setting."""
    ranges = {}
    for text in texts:
        if not (found := re.fullmatch(r"([\w -]+)=\s*\[?(.*?)\]?\s*", text, re.DOTALL)):
            raise GoFishError(f"--tune {brief(text)} must be such as entropy=0.003,0.01,0.03")
        if (key := found[1].strip()) in ranges:
            raise GoFishError(f"--tune names {key} twice")
        ranges[key] = toml_value(f"[{found[2]}]")
    return ranges


def as_range(key: str, values: list[Any]) -> list[Any]:
    """Check a setting's values, and put numbers in order, since the search starts in the middle."""
    if len(values) < FEWEST_VALUES or any(values.count(value) > 1 for value in values):
        raise GoFishError(f"tune.{key} needs at least {FEWEST_VALUES} values, all different")
    return sorted(values) if all(isinstance(value, int | float) for value in values) else values


class Tuning:
    """How far the results so far take a plan's tuning. A point with a failed trial is out.

    Args:
        trials: the budget of every algorithm that is tuned by setting, in each of its groups.
        keeps_tested: whether a choice stands once it has been tested, even with trials to spare.

    Attributes:
        runs: the plan's runs, with the trials that are known so far and the runs that they chose.
        points: each point whose trials are finished, by its group and its name.
        at_ends: an algorithm and a setting, where the value that was chosen ends its range.
    """

    def __init__(
        self, plan: Sequence[BenchRun], lookup: Lookup, trials: int, keeps_tested: bool
    ) -> None:
        self._lookup = lookup
        self.runs = [run for run in plan if not run.ranges]
        self.points: dict[tuple[str, str], TunedPoint] = {}
        self.at_ends: list[tuple[str, str]] = []
        families: dict[tuple[str, str], list[BenchRun]] = {}
        for run in plan:
            if run.trial or run.ranges:
                families.setdefault((run.spec.group, run.family), []).append(run)
        for runs in families.values():
            if runs[0].ranges:
                self._by_setting(runs, trials, keeps_tested)
            else:
                self._by_grid(runs)

    def _by_grid(self, trials: Sequence[BenchRun]) -> None:
        points: dict[str, list[BenchRun]] = {}
        for run in trials:
            points.setdefault(run.algorithm, []).append(run)
        scores, have_ended = self._record(points, interquartile_score)
        if scores and have_ended:
            best = points[max(scores, key=scores.__getitem__)]
            self._mark_chosen(best[0])
            self.runs += [run.as_test() for run in best]

    def _by_setting(self, runs: Sequence[BenchRun], trials: int, keeps_tested: bool) -> None:
        first = runs[0]
        search = _Search(first, self._lookup, 0)
        repeats = max(trials - 1 - sum(len(values) - 1 for values in first.ranges.values()), 0)
        if repeats:
            longer = _Search(first, self._lookup, repeats)
            is_tested = search.chosen and self._lookup([first.at(search.chosen)])[0]
            if not (keeps_tested and is_tested and not longer.has_repeated):
                search = longer
        self._record(search.trials, statistics.fmean)
        self.at_ends += [(first.family, setting) for setting in search.at_ends]
        if search.chosen:
            self._mark_chosen(first.at(search.chosen))
            tuned = (run.at(search.chosen) for run in runs)
            self.runs += [dataclasses.replace(run, algorithm=run.family) for run in tuned]
        self.runs += [run for point in search.trials.values() for run in point]

    def _record(
        self, points: Mapping[str, Sequence[BenchRun]], average: Callable[[list[float]], float]
    ) -> tuple[dict[str, float], bool]:
        """Note the score of each finished point, and return them and whether all have ended."""
        scores, have_ended = _scores_of(points, self._lookup, average)
        for name, score in scores.items():
            group = points[name][0].spec.group
            self.points[group, name] = TunedPoint(group, name, score, len(points[name]), False)
        return scores, have_ended

    def _mark_chosen(self, run: BenchRun) -> None:
        key = run.spec.group, run.algorithm
        if key in self.points:
            self.points[key] = self.points[key]._replace(chosen=True)


def _scores_of(
    points: Mapping[str, Sequence[BenchRun]],
    lookup: Lookup,
    average: Callable[[list[float]], float],
) -> tuple[dict[str, float], bool]:
    """Return the score of each point whose trials are finished, and whether all have ended."""
    finished, have_ended = lookup([run for runs in points.values() for run in runs])
    scores = {
        name: average([finished[run.fingerprint] for run in runs])
        for name, runs in points.items()
        if all(run.fingerprint in finished for run in runs)
    }
    return scores, have_ended


class _Search:
    """Tuning one setting at a time, while the others stay at their best values so far.

    Each value first gets one trial, which is a run on the group's first task. The setting's share
    of the `repeats` then goes, round by round, to the two values whose mean scores lead.

    Attributes:
        trials: each point's trials so far, by the point's name.
        chosen: the tuned settings, which are empty until all trials have ended.
        has_repeated: whether any value has a finished trial with a second seed.
    """

    def __init__(self, run: BenchRun, lookup: Lookup, repeats: int) -> None:
        self._lookup = lookup
        self.trials: dict[str, list[BenchRun]] = {}
        self.chosen: dict[str, Any] = {}
        self.at_ends: list[str] = []
        self.has_repeated = False
        best = {key: values[_middle(values)] for key, values in run.ranges.items()}
        for number, (key, values) in enumerate(run.ranges.items()):
            share = math.ceil(repeats / (len(run.ranges) - number))
            repeats -= share
            place = self._best_of([run.at(best | {key: value}) for value in values], share)
            if place is None:
                return
            best[key] = values[place]
            if place in (0, len(values) - 1):
                self.at_ends.append(f"{key}={values[place]}")
        self.chosen = best

    def _best_of(self, points: Sequence[BenchRun], repeats: int) -> int | None:
        """Return the place of the point that wins, or None while a trial is still to do."""
        trials = {
            point.algorithm: self.trials.setdefault(point.algorithm, [point.as_trial()])
            for point in points
        }
        while True:
            scores, have_ended = _scores_of(trials, self._lookup, statistics.fmean)
            self.has_repeated |= any(len(trials[name]) > 1 for name in scores)
            if not (scores and have_ended):
                return None
            ranked = [point for point in points if point.algorithm in scores]
            ranked.sort(key=lambda point: -scores[point.algorithm])
            if not repeats:
                break
            for point in ranked[: min(repeats, _CLOSE_CANDIDATES)]:
                own = trials[point.algorithm]
                own.append(point.as_trial(repeat=len(own)))
                repeats -= 1
        leader = ranked[0].algorithm
        enough = scores[leader] - TOLERANCE / math.sqrt(len(trials[leader]))
        places = [points.index(point) for point in ranked if scores[point.algorithm] >= enough]
        return min(places, key=lambda place: abs(place - _middle(points)))


def _middle(values: Sequence[Any]) -> int:
    return (len(values) - 1) // 2
