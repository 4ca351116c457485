"""The statistics of one group of tasks."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gofish_train.bench.reporting import statistics
from gofish_train.bench.reporting.statistics import Estimate, Scores, estimate
from gofish_train.bench.running.results import Row
from gofish_train.bench.running.run import Run
from gofish_train.bench.tasks.suite import CEILING, FLOOR, unversioned

_BOUNDS = (FLOOR, CEILING)
LEADERS = 10
"""A pair of algorithms is compared if one of them is among this many best."""


class Gap(NamedTuple):
    """An algorithm's mean win share on a memory task, between the floor's and the ceiling's."""

    floor: Estimate
    win_share: Estimate
    ceiling: Estimate
    closed: Estimate | None
    """None unless every run of the ceiling beats every run of the floor."""


class Group:
    """An algorithm is summed up only once all its runs are there: a failure may hide a bad seed."""

    def __init__(self, name: str, runs: Sequence[Run], finals: Sequence[Row]) -> None:
        self.name = name
        self.algorithms = list(dict.fromkeys(run.algorithm for run in runs))
        self.tasks = list(dict.fromkeys(run.task for run in runs))
        self.seeds = len({run.seed for run in runs})
        self.cells: dict[tuple[str, str], list[Row]] = {
            (run.algorithm, run.task): [] for run in runs
        }
        """The finished runs of each algorithm on each task that it enters."""
        for row in finals:
            self.cells.get((row.algorithm, row.task), []).append(row)
        self.whole = {
            name: np.array([self._scores(name, task)[0] for task in self.tasks])
            for name in self.algorithms
            if all(self._is_done(name, task) for task in self.tasks)
        }
        self.iqm = {
            name: estimate(statistics.interquartile_mean, scores)
            for name, scores in self.whole.items()
        }
        ceilings = {run.algorithm for run in runs if unversioned(run.function) == CEILING}
        ranked = [name for name in self.whole if name not in ceilings]  # which see more
        ranked.sort(key=lambda name: -self.iqm[name].value)
        self.improvement = {
            (ours, theirs): estimate(statistics.improvement, self.whole[ours], self.whole[theirs])
            for rank, ours in enumerate(ranked[:LEADERS], 1)
            for theirs in ranked[rank:]
        }
        self.means = {
            cell: estimate(statistics.mean, self._scores(*cell))
            for cell, rows in self.cells.items()
            if rows
        }
        baselines = sorted({run.function for run in runs if run.algorithm == run.function})
        self.floor, self.ceiling = map({unversioned(one): one for one in baselines}.get, _BOUNDS)
        """The newest version of each that is here."""
        self.gaps = self._gaps(self.floor, self.ceiling) if self.floor and self.ceiling else {}

    def _is_done(self, algorithm: str, task: str) -> bool:
        return len(self.cells.get((algorithm, task), ())) == self.seeds

    def _scores(self, algorithm: str, task: str, field: str = "score") -> Scores:
        return np.array([[getattr(row, field) for row in self.cells[algorithm, task]]])

    def _gaps(self, below: str, above: str) -> dict[tuple[str, str], Gap]:
        gaps = {}
        for task, name in itertools.product(self.tasks, self.algorithms):
            three = (below, name, above)
            if unversioned(name) not in _BOUNDS and all(self._is_done(one, task) for one in three):
                floor, ours, ceiling = shares = [self._scores(one, task, "value") for one in three]
                is_open = ceiling.min() > floor.max()
                closed = estimate(statistics.gap_closed, ours, floor, ceiling) if is_open else None
                low, middle, high = (estimate(statistics.mean, one) for one in shares)
                gaps[name, task] = Gap(low, middle, high, closed)
        return gaps

    def to_json(self) -> dict[str, Any]:
        return {
            "iqm": {name: found._asdict() for name, found in self.iqm.items()},
            "scores": [
                {"algorithm": name, "task": task, "scores": self._scores(name, task)[0].tolist()}
                | found._asdict()
                for (name, task), found in self.means.items()
            ],
            "improvement": [
                {"algorithm": ours, "over": theirs, **found._asdict()}
                for (ours, theirs), found in self.improvement.items()
            ],
            "gaps": [
                {"algorithm": name, "task": task}
                | {key: found and found._asdict() for key, found in gap._asdict().items()}
                for (name, task), gap in self.gaps.items()
            ],
        }
