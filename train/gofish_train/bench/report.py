"""A benchmark's summary, and the files that show it."""

import itertools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from gofish_env._input.files import write_together
from gofish_train.bench import plots, statistics
from gofish_train.bench.results import Row, as_csv
from gofish_train.bench.runner import Benchmark
from gofish_train.bench.statistics import Estimate, estimate

FORMAT, VERSION = "gofish-benchmark", 1
Table = tuple[list[str], list[list[str]]]
"""A header and rows."""

_SHARED_CORE = 0.8
"""A run that got less of a core than this has a wall time that says little of its algorithm."""


class Report:
    """An algorithm is summed up only once all its runs are there: a failure may hide a bad seed."""

    def __init__(self, benchmark: Benchmark) -> None:
        self._benchmark, self._curves = benchmark, benchmark.finished()
        runs, self._finals = benchmark.runs, [curve[-1] for curve in self._curves]
        self.algorithms = list(dict.fromkeys(run.algorithm for run in runs))
        self.tasks = list(dict.fromkeys(run.task for run in runs))
        self.seeds = list(dict.fromkeys(run.seed for run in runs))
        self._cells: dict[tuple[str, str], list[Row]] = {}
        for row in self._finals:
            self._cells.setdefault((row.algorithm, row.task), []).append(row)
        whole = {
            name: np.array([self._scores(name, task) for task in self.tasks])
            for name in self.algorithms
            if all(len(self._scores(name, task)) == len(self.seeds) for task in self.tasks)
        }
        self.iqm = {name: estimate(statistics.interquartile_mean, whole[name]) for name in whole}
        self.improvement = {
            (ours, theirs): estimate(statistics.improvement, whole[ours], whole[theirs])
            for ours, theirs in itertools.combinations(sorted(whole, key=self._rank), 2)
        }
        self.means = {
            cell: estimate(statistics.mean, np.array([self._scores(*cell)])) for cell in self._cells
        }

    def _scores(self, algorithm: str, task: str) -> list[float]:
        return [row.score for row in self._cells.get((algorithm, task), [])]

    def _rank(self, algorithm: str) -> float:
        return -self.iqm[algorithm].value

    def scores_table(self) -> Table:
        def cell(name: str, task: str) -> str:
            done = len(self._scores(name, task))
            short = f", {done} of {len(self.seeds)} seeds" if done < len(self.seeds) else ""
            return _shown(self.means[name, task]) + short if done else "no runs"

        return ["algorithm", "IQM", *self.tasks], [
            [
                name,
                _shown(self.iqm[name]) if name in self.iqm else "incomplete",
                *(cell(name, task) for task in self.tasks),
            ]
            for name in self.algorithms
        ]

    def measures_table(self) -> Table:
        def cell(rows: Sequence[Row]) -> str:
            value = np.mean([row.value for row in rows])
            return f"{value:.1%}" if rows[0].games else f"{value:.4f}"

        return ["algorithm", *self.tasks], [
            [
                name,
                *(cell(rows) if (rows := self._cells.get((name, t))) else "" for t in self.tasks),
            ]
            for name in self.algorithms
        ]

    def improvement_table(self) -> Table:
        pairs = self.improvement.items()
        return ["algorithm", "beats", "probability"], [[*pair, _shown(one)] for pair, one in pairs]

    def failures(self) -> list[dict[str, Any]]:
        found = self._benchmark.failures
        return [
            {"algorithm": run.algorithm, "task": run.task, "seed": run.seed, "error": error}
            | {"details": str(self._benchmark.folder.failure_file(run.fingerprint))}
            for run in self._benchmark.runs
            if (error := found.get(run.fingerprint)) is not None
        ]

    def notes(self) -> list[str]:
        """What a reader must know before trusting the numbers."""
        total, finals, failed = len(self._benchmark.runs), self._finals, len(self.failures())
        counts = {
            "failed, and will be tried again by the same command": failed,
            "are still to do": total - len(finals) - failed,
            "are results that come with gofish-env, timed on another machine": sum(
                row.run in self._benchmark.shipped for row in finals
            ),
            "used under half of their budget in the task's environments": sum(
                2 * row.steps < row.budget for row in finals
            ),
            "had to share a core, so their wall times are too long": sum(
                row.seconds > 1 and row.cpu_seconds < _SHARED_CORE * row.seconds for row in finals
            ),
        }
        notes = [f"{count} of {total} runs {what}." for what, count in counts.items() if count]
        if len(self.seeds) < 5:
            notes.append("With fewer than 5 seeds, the intervals are too narrow to publish.")
        return notes

    def to_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "version": VERSION,
            "out": str(self._benchmark.folder.path),
            "runs": len(self._benchmark.runs),
            "finished": len(self._finals),
            "seeds": self.seeds,
            "iqm": {name: found._asdict() for name, found in self.iqm.items()},
            "scores": [
                {"algorithm": name, "task": task, "scores": self._scores(name, task)}
                | found._asdict()
                for (name, task), found in self.means.items()
            ],
            "improvement": [
                {"algorithm": ours, "over": theirs, **found._asdict()}
                for (ours, theirs), found in self.improvement.items()
            ],
            "failures": self.failures(),
            "notes": self.notes(),
        }

    def write(self) -> None:
        files: dict[str, bytes | str] = {
            "runs.csv": as_csv(itertools.chain(*self._curves)),
            "scores.csv": as_csv(self._finals),
            "steps.png": plots.draw_curves(self._curves, self.algorithms, "steps"),
            "seconds.png": plots.draw_curves(self._curves, self.algorithms, "seconds"),
            "scores.png": plots.draw_scores(self.iqm, self.algorithms),
            "report.md": self._markdown(),
        }
        write_together(self._benchmark.folder.path, files)

    def _markdown(self) -> str:
        first = self._benchmark.runs[0]
        budgets = {run.task: run.budget for run in self._benchmark.runs}
        failures = [
            _plain("Failed: {algorithm} on {task}, seed {seed}: {error}".format(**one))
            for one in self.failures()
        ]
        parts = [
            "# Benchmark report",
            f"Seeds: {', '.join(map(str, self.seeds))}. Final scores are from {first.games:,} "
            f"games against each judge, on the {first.deals} deals. Steps: "
            f"{'; '.join(f'{task} {budget:,}' for task, budget in budgets.items())}.",
            "\n".join(f"- {line}" for line in (*self.notes(), *failures)),
            "## Scores",
            "0 is `random`, and 1 is the task's reference. IQM is the interquartile mean of all "
            "runs, and a task shows the mean over seeds. Brackets hold 95% intervals from a "
            "bootstrap that is stratified by task.",
            _markdown_table(self.scores_table()),
            "![The interquartile mean of each algorithm](scores.png)",
            "Before normalising: the mean win share, or in self-play the mean exploitability.",
            _markdown_table(self.measures_table()),
            "## Probability of improvement",
            "The chance that a run of one algorithm beats a run of the other on a random task.",
            _markdown_table(self.improvement_table()),
            "## Learning curves",
            "A line is the mean over seeds, and its band spans them.",
            "![Scores against steps](steps.png)",
            "![Scores against wall time](seconds.png)",
        ]
        return "\n\n".join(filter(None, parts)) + "\n"


def _shown(found: Estimate) -> str:
    ends = f" ({found.ci95[0]:z.2f} to {found.ci95[1]:z.2f})" if found.ci95 else ""
    return f"{found.value:z.2f}{ends}"


def _plain(text: str) -> str:
    """Text that Markdown will not read as markup."""
    return re.sub(r"([\\`*_\[\]<>&|~$!])", r"\\\1", text)


def _markdown_table(table: Table) -> str:
    header, rows = table
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(_plain, line))} |" for line in lines)
