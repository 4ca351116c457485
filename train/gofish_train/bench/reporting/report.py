"""A benchmark's summary, and the files that show it."""

import itertools
from collections.abc import Iterator
from typing import Any

from gofish_env.io.files import write_together
from gofish_train.bench.reporting import plots, tables
from gofish_train.bench.reporting.groups import Group
from gofish_train.bench.reporting.tables import Table
from gofish_train.bench.running.results import as_csv
from gofish_train.bench.running.runner import Benchmark

FORMAT, VERSION = "gofish-benchmark", 1

_SHARED_CORE = 0.8
"""A run that got less of a core than this has a wall time that says little of its algorithm."""


class Report:
    def __init__(self, benchmark: Benchmark) -> None:
        self._benchmark, self._curves = benchmark, benchmark.finished()
        runs, self._finals = benchmark.runs, [curve[-1] for curve in self._curves]
        self.algorithms = list(dict.fromkeys(run.algorithm for run in runs))
        self.seeds = list(dict.fromkeys(run.seed for run in runs))
        self.groups = [
            Group(name, [run for run in runs if run.spec.group == name], self._finals)
            for name in dict.fromkeys(run.spec.group for run in runs)
        ]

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
        """The statistics at the top are over all tasks, whatever their groups."""
        runs, agents = self._benchmark.runs, self._benchmark.folder.agent_files()
        whole = Group("", runs, self._finals) if self.groups[1:] else self.groups[0]
        return {
            "format": FORMAT,
            "version": VERSION,
            "out": str(self._benchmark.folder.path),
            "runs": len(runs),
            "finished": len(self._finals),
            "seeds": self.seeds,
            **{key: part for key, part in whole.to_json().items() if key != "gaps"},
            "groups": {group.name: group.to_json() for group in self.groups if group.name},
            "agents": [
                {"algorithm": row.algorithm, "task": row.task, "seed": row.seed}
                | {"file": str(agents[row.run])}
                for row in self._finals
                if row.run in agents
            ],
            "failures": self.failures(),
            "notes": self.notes(),
        }

    def write(self) -> None:
        latex = [
            tables.as_latex(table, f"{group.name}: {caption}" if group.name else caption)
            for group in self.groups
            for caption, table in _tables(group)
        ]
        files: dict[str, bytes | str] = {
            "runs.csv": as_csv(itertools.chain(*self._curves)),
            "scores.csv": as_csv(self._finals),
            **plots.draw_all(self._curves, self.groups, self.algorithms),
            "tables.tex": "\n\n".join([r"% Needs \usepackage{booktabs}.", *latex]) + "\n",
            "report.md": self._markdown(),
        }
        write_together(self._benchmark.folder.path, files)

    def _markdown(self) -> str:
        first = self._benchmark.runs[0]
        budgets = {run.task: run.budget for run in self._benchmark.runs}
        failures = [
            tables.plain("Failed: {algorithm} on {task}, seed {seed}: {error}".format(**one))
            for one in self.failures()
        ]
        steps = "; ".join(f"{tables.plain(task)} {budget:,}" for task, budget in budgets.items())
        parts = [
            "# Benchmark report",
            f"Seeds: {', '.join(map(str, self.seeds))}. Final scores are from {first.games:,} "
            f"games against each judge, on the {first.deals} deals. Steps: {steps}.",
            "\n".join(f"- {line}" for line in (*self.notes(), *failures)),
            "A score of 0 is `random`, and 1 is the task's reference. IQM is the interquartile "
            "mean of all runs, and a task shows the mean over seeds. Brackets hold 95% intervals "
            "from a bootstrap that is stratified by task.",
        ]
        for group in self.groups:
            parts.append(f"## Scores: {group.name}" if group.name else "## Scores")
            for caption, table in _tables(group):
                parts += [caption, tables.as_markdown(table)]
        parts += [
            "## Pictures",
            "![The interquartile mean of each algorithm](scores.png)",
            "A performance profile gives the share of an algorithm's runs above each score.",
            "![Performance profiles](profiles.png)",
            "In a learning curve, a line is the mean over seeds, and its band spans them.",
            "![Scores against steps](steps.png)",
            "![Scores against wall time](seconds.png)",
        ]
        return "\n\n".join(filter(None, parts)) + "\n"


def _tables(group: Group) -> Iterator[tuple[str, Table]]:
    """Each after its caption."""
    yield "Scores, with 95% intervals.", tables.scores(group)
    yield "Before normalising: the mean win share, or exploitability.", tables.measures(group)
    if gaps := tables.gaps(group):
        caption = "Recurrent PPO with no state is the floor, and on the summary it is the ceiling."
        yield caption, gaps
    caption = "The chance that a run of one algorithm beats a run of the other on a random task."
    yield caption, tables.improvement(group)
