"""A benchmark's summary, and the files that show it."""

import itertools
from typing import Any

from gofish_env.io import write_together
from gofish_train.bench.reporting import latex, plots, tables
from gofish_train.bench.reporting.groups import Group
from gofish_train.bench.reporting.statistics import FEWEST_SEEDS
from gofish_train.bench.reporting.tables import Table
from gofish_train.bench.running.results import as_csv
from gofish_train.bench.running.runner import Benchmark
from gofish_train.bench.tasks.suite import RETIRED

FORMAT, VERSION = "gofish-benchmark", 1

_SHARED_CORE = 0.8
"""A run that got less of a core than this has a wall time that says little of its algorithm."""


class Report:
    """A grid's trials are in `runs.csv` and in a table of their own, and in no statistic."""

    def __init__(self, benchmark: Benchmark) -> None:
        self._benchmark = benchmark
        self._runs = [run for run in benchmark.runs if not run.trial]
        self._finished = [run for run in benchmark.runs if run.fingerprint in benchmark.curves]
        self._curves = [benchmark.curve(run) for run in self._finished if not run.trial]
        self._finals = [curve[-1] for curve in self._curves]
        self.seeds = list(dict.fromkeys(run.seed for run in self._runs))
        self.groups = [
            Group(name, [run for run in self._runs if run.spec.group == name], self._finals)
            for name in dict.fromkeys(run.spec.group for run in benchmark.runs)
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
        benchmark, failed = self._benchmark, len(self.failures())
        total, finals = len(benchmark.runs), [benchmark.curve(run)[-1] for run in self._finished]
        outdated = [benchmark.outdated[row.run] for row in finals if row.run in benchmark.outdated]
        counts = {
            "failed, and will be tried again by the same command": failed,
            "are still to do": total - len(finals) - failed,
            "are results that come with gofish-env, timed on another machine": sum(
                row.run in benchmark.shipped for row in finals
            ),
            f"are outdated by a change to {min(outdated, default='')}": len(outdated),
            "were stored without a list of their imports, so changes to those go unseen": sum(
                benchmark.used.get(row.run) == {} for row in finals
            ),
            "used under half of their budget in the task's environments": sum(
                2 * row.steps < row.budget for row in finals
            ),
            "had to share a core, so their wall times are too long": sum(
                row.seconds > 1 and row.cpu_seconds < _SHARED_CORE * row.seconds for row in finals
            ),
        }
        notes = [f"{count} of {total} runs {what}." for what, count in counts.items() if count]
        retired = dict.fromkeys(run.function for run in self._finished if run.function in RETIRED)
        if retired:
            notes.append(
                f"The results of {', '.join(retired)} are not what today's code gives. It runs "
                f"them as {', '.join(map(RETIRED.__getitem__, retired))}."
            )
        if benchmark.refusal:
            notes.append(f"Runs that cannot be done are left out: {benchmark.refusal}.")
        tested = {
            (run.family, run.task, run.algorithm) for run in self._runs if run.deals == "test"
        }
        if len(tested) > len({point[:2] for point in tested}):
            notes.append(
                "A whole grid was scored on the test deals, which flatters its best point. "
                "Without version = 1 in the config, it is tuned on the validation deals."
            )
        if 0 < len(self.seeds) < FEWEST_SEEDS:
            notes.append(f"With fewer than {FEWEST_SEEDS} seeds there are no intervals.")
        return notes

    def tuning(self, group: Group) -> Table:
        return ["point of a grid", "IQM on the validation deals", "chosen"], [
            [point, f"{iqm:z.2f}", "yes" * (point in group.algorithms)]
            for (name, point), iqm in self._benchmark.tuning.items()
            if name == group.name
        ]

    def to_json(self) -> dict[str, Any]:
        """The statistics at the top are over all tasks, whatever their groups."""
        runs, agents = self._benchmark.runs, self._benchmark.folder.agent_files()
        whole = Group("", self._runs, self._finals) if self.groups[1:] else self.groups[0]
        return {
            "format": FORMAT,
            "version": VERSION,
            "out": str(self._benchmark.folder.path),
            "runs": len(runs),
            "finished": len(self._finished),
            "seeds": self.seeds,
            **{key: part for key, part in whole.to_json().items() if key != "gaps"},
            "groups": {group.name: group.to_json() for group in self.groups},
            "tuning": [
                {"group": group, "algorithm": point, "iqm": iqm}
                for (group, point), iqm in self._benchmark.tuning.items()
            ],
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
        captioned = [
            (f"{one.name}: {text}", table)
            for one in self.groups
            for text, table in self._tables(one)
        ]
        files: dict[str, bytes | str] = {
            "runs.csv": as_csv(itertools.chain(*map(self._benchmark.curve, self._finished))),
            "scores.csv": as_csv(self._finals),
            **plots.draw_all(self._curves, self.groups),
            "tables.tex": latex.document(captioned),
            "report.md": self._markdown(),
        }
        write_together(self._benchmark.folder.path, files)

    def _markdown(self) -> str:
        first = (self._runs or self._benchmark.runs)[0]
        budgets = {run.task: run.budget for run in self._benchmark.runs}
        failures = [
            "Failed: {algorithm} on {task}, seed {seed}: {error}".format(**one)
            for one in self.failures()
        ]
        steps = "; ".join(f"{tables.plain(task)} {budget:,}" for task, budget in budgets.items())
        parts = [
            "# Benchmark report",
            f"Seeds: {', '.join(map(str, self.seeds))}. Final scores are from {first.games:,} "
            f"games against each judge, on the {first.deals} deals. Steps: {steps}.",
            "\n".join(f"- {tables.plain(line)}" for line in (*self.notes(), *failures)),
            "A score of 0 is `random`, and 1 is the task's reference. IQM is the interquartile "
            "mean of all runs, and a task shows the mean over seeds. Brackets hold 95% intervals "
            "for the luck of the seeds.",
        ]
        for group in self.groups:
            parts.append(f"## Scores: {group.name}")
            for caption, table in self._tables(group):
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

    def _tables(self, group: Group) -> list[tuple[str, Table]]:
        """Each after its caption."""
        captioned = {
            "Scores, with 95% intervals.": tables.scores(group),
            "Before normalising: the mean win share, or exploitability.": tables.measures(group),
            "The floor has no state, and the ceiling is shown the summary.": tables.gaps(group),
            "The chance that one's run beats the other's on a random task.": tables.improvement(
                group
            ),
            "Each grid's trials, whose best point alone meets the test deals.": self.tuning(group),
        }
        return [(caption, table) for caption, table in captioned.items() if table[1]]
