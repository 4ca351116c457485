"""The statistics of one group of tasks."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gofish_train.bench.reporting import statistics
from gofish_train.bench.reporting.statistics import Estimate, Scores, estimate
from gofish_train.bench.running.results import Curve, RunResult
from gofish_train.bench.tasks.spec import unversioned
from gofish_train.bench.tasks.suite import CEILING, FLOOR

_BOUNDS = (FLOOR, CEILING)
LEADERS = 10
"""A pair of algorithms is compared if one of them is among this many best."""


class Gap(NamedTuple):
    """An algorithm's mean win share on a memory task, between the floor's and the ceiling's."""

    floor: Estimate
    win_share: Estimate
    ceiling: Estimate
    closed: Estimate | None
    """The share of the gap that is closed, or None if the floor's and ceiling's runs overlap."""


class Group:
    """The statistics of some runs, which are usually those of one group of tasks.

    An algorithm is summed up only once all its runs are there, since a failure may hide a bad seed.

    Attributes:
        tasks: every task.
        scored: the tasks that make an algorithm's score, which are all but any checks.
        curves: the finished runs of each algorithm on each task that it enters.
        cells: the final rows of those runs.
        whole: the scores [tasks, seeds] of each learner whose runs are all there.
        overall: the score of each of those learners and of each bot, best first.
        ranked: those learners, best first, but for the controls and the ceiling.
        best: the baseline to beat.
        leads: each other learner's lead over that one, but for the ceiling, which sees more.
    """

    def __init__(self, name: str, runs: Sequence[RunResult]) -> None:
        self.name = name
        self.algorithms = list(dict.fromkeys(run.algorithm for run in runs))
        self.bots = list(dict.fromkeys(run.algorithm for run in runs if run.is_untrained))
        self.baselines = {run.algorithm for run in runs if run.is_baseline}
        self.controls = {run.algorithm for run in runs if run.is_control}
        self.tasks = list(dict.fromkeys(run.task for run in runs))
        checks = {run.task for run in runs if run.is_check}
        self.scored = [task for task in self.tasks if task not in checks] or self.tasks
        self.seeds = len({run.seed for run in runs if not run.is_untrained})
        self.saw_hidden_hands = {
            run.algorithm for run in runs if run.curve and run.curve[-1].hidden_hands
        }
        self.curves: dict[tuple[str, str], list[Curve]] = {}
        for run in runs:
            finished = self.curves.setdefault((run.algorithm, run.task), [])
            if run.curve:
                finished.append(run.curve)
        self.cells = {cell: [curve[-1] for curve in seeds] for cell, seeds in self.curves.items()}
        self.means = {
            cell: estimate(statistics.mean, self._scores(*cell))
            for cell, rows in self.cells.items()
            if rows
        }

        done = {
            name: np.array([self._scores(name, task)[0] for task in self.scored])
            for name in self.algorithms
            if all(self.is_done(name, task) for task in self.scored)
        }
        self.whole = {name: scores for name, scores in done.items() if name not in self.bots}
        self.iqm = {
            name: estimate(statistics.interquartile_mean, scores)
            for name, scores in self.whole.items()
        }
        overall = {name: self._overall(name, scores) for name, scores in done.items()}
        self.overall = dict(sorted(overall.items(), key=lambda item: -item[1].value))

        ceilings = {run.algorithm for run in runs if unversioned(run.baseline) == CEILING}
        rivals = self.whole.keys() - ceilings - self.controls
        self.ranked = [name for name in self.overall if name in rivals]
        self.best = next((name for name in self.ranked if name in self.baselines), None)
        scripted = {*self.bots} - self.controls
        self.best_bot = next((name for name in self.overall if name in scripted), None)
        self.leads = {
            name: estimate(statistics.lead, self.whole[name], self.whole[self.best])
            for name in self.overall
            if self.best and name in self.whole.keys() - ceilings - {self.best}
        }
        by_iqm = sorted(self.ranked, key=lambda name: -self.iqm[name].value)
        self.improvement = {
            (ours, theirs): estimate(statistics.improvement, self.whole[ours], self.whole[theirs])
            for rank, ours in enumerate(by_iqm[:LEADERS], 1)
            for theirs in by_iqm[rank:]
        }
        newest = {unversioned(name): name for name in sorted(self.baselines)}
        has_bounds = FLOOR in newest and CEILING in newest
        self.gaps = self._gaps(newest[FLOOR], newest[CEILING]) if has_bounds else {}

    def is_done(self, algorithm: str, task: str) -> bool:
        """Return whether an algorithm has a finished run on a task for every seed."""
        wanted = 1 if algorithm in self.bots else self.seeds
        return len(self.cells.get((algorithm, task), ())) == wanted

    def _overall(self, name: str, scores: Scores) -> Estimate:
        if name in self.bots:  # as if each seed had given its one result
            return Estimate(float(statistics.overall(scores.repeat(max(self.seeds, 1), 1))), None)
        return self.iqm[name] if self.scored[1:] else self.means[name, self.scored[0]]

    def _scores(self, algorithm: str, task: str, field: str = "score") -> Scores:
        return np.array([[getattr(row, field) for row in self.cells[algorithm, task]]])

    def _gaps(self, below: str, above: str) -> dict[tuple[str, str], Gap]:
        gaps = {}
        for task, name in itertools.product(self.tasks, self.algorithms):
            if name in self.bots:
                continue
            three = (below, name, above)
            if unversioned(name) not in _BOUNDS and all(self.is_done(one, task) for one in three):
                floor, ours, ceiling = shares = [self._scores(one, task, "value") for one in three]
                is_open = ceiling.min() > floor.max()
                closed = estimate(statistics.gap_closed, ours, floor, ceiling) if is_open else None
                low, middle, high = (estimate(statistics.mean, one) for one in shares)
                gaps[name, task] = Gap(low, middle, high, closed)
        return gaps

    def to_json(self) -> dict[str, Any]:
        """Return the statistics as `--json` gives them."""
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
            "best_baseline": self.best,
            "leads": {name: found._asdict() for name, found in self.leads.items()},
            "bots": self.bots,
            "controls": sorted(self.controls),
            "checks": [task for task in self.tasks if task not in self.scored],
            "saw_hidden_hands": sorted(self.saw_hidden_hands),
            "gaps": [
                {"algorithm": name, "task": task}
                | {key: found and found._asdict() for key, found in gap._asdict().items()}
                for (name, task), gap in self.gaps.items()
            ],
        }
