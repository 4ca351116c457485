"""A benchmark's summary, and the files that show it."""

import itertools
from typing import Any

from gofish_env.io import best_effort, write_together
from gofish_train.bench.reporting import latex, plots, tables
from gofish_train.bench.reporting.groups import Group
from gofish_train.bench.reporting.latex import Captioned
from gofish_train.bench.reporting.statistics import FEWEST_SEEDS
from gofish_train.bench.running.folder import REPORTED, BenchFolder
from gofish_train.bench.running.results import BenchResults, as_csv

FORMAT = "gofish-benchmark"
VERSION = 1

_VERDICTS = (
    "A score of 0 is random play, and 1 is the task's reference. Over several tasks it is the "
    "interquartile mean of all runs. Brackets hold 95% intervals for the luck of the seeds. A lead "
    "whose interval holds 0 is inconclusive: these seeds cannot tell which algorithm is better. "
    "A control shows what the score is without the skill that the group tests."
)
_SEEDS_FOR_PAIRS = 5
_SHARED_CORE = 0.8
"""A run that got less of a core than this has a wall time that says little of its algorithm."""


class Report:
    """The statistics of a benchmark's results, as text, as JSON and as files.

    Tuning's trials are in `runs.csv` and in a table of their own, and in no statistic.
    """

    def __init__(self, results: BenchResults, folder: BenchFolder) -> None:
        self._results = results
        self._folder = folder
        self._runs = [run for run in results.runs if not run.trial]
        self._finals = [run.curve[-1] for run in self._runs if run.curve]
        machines = {row.machine for row in self._finals}
        self._timed = results.may_compare_times and len(machines) == 1
        self.seeds = list(dict.fromkeys(run.seed for run in self._runs if not run.is_untrained))
        self.groups = [
            Group(name, [run for run in self._runs if run.group == name])
            for name in dict.fromkeys(run.group for run in results.runs)
        ]

    def failures(self) -> list[str]:
        """Return a sentence for each run that failed."""
        line = "Failed: {algorithm} on {task}, seed {seed}: {error} (see {details})"
        return [line.format(**failure) for failure in self._results.failures]

    def notes(self) -> list[str]:
        """Return what a reader must know before trusting the numbers."""
        runs = self._results.runs
        learners = [run.curve[-1] for run in runs if run.curve and not run.is_untrained]
        counts = {
            "used under half of their budget in the task's environments": sum(
                2 * row.steps < row.budget for row in learners
            ),
            "had to share a core, so their wall times are too long": sum(
                self._timed and row.seconds > 1 and row.cpu_seconds < _SHARED_CORE * row.seconds
                for row in self._finals
            ),
        }
        notes = list(self._results.notes)
        notes += [f"{count} of {len(runs)} runs {what}." for what, count in counts.items() if count]
        if 0 < len(self.seeds) < FEWEST_SEEDS:
            notes.append(f"With fewer than {FEWEST_SEEDS} seeds there are no intervals.")
        if any(group.saw_hidden_hands for group in self.groups):
            notes.append(tables.HIDDEN_HANDS_NOTE)
        return notes

    def to_json(self) -> dict[str, Any]:
        """Return the summary for `--json`. The statistics at its top are over all the groups."""
        agents = self._folder.agent_files()
        whole = Group("", self._runs) if self.groups[1:] else self.groups[0]
        return {
            "format": FORMAT,
            "version": VERSION,
            "out": str(self._folder.path),
            "runs": len(self._results.runs),
            "finished": sum(bool(run.curve) for run in self._results.runs),
            "seeds": self.seeds,
            **{key: part for key, part in whole.to_json().items() if key != "gaps"},
            "groups": {group.name: group.to_json() for group in self.groups},
            "tuning": [
                {
                    "group": point.group,
                    "algorithm": point.name,
                    "iqm": point.score,
                    "trials": point.trials,
                    "chosen": point.chosen,
                }
                for point in self._results.tuning
            ],
            "agents": [
                {"algorithm": row.algorithm, "task": row.task, "seed": row.seed}
                | {"file": str(agents[row.run])}
                for row in self._finals
                if row.run in agents
            ],
            "failures": list(self._results.failures),
            "notes": self.notes(),
        }

    def write(self) -> None:
        """Write the raw numbers, the tables and the pictures into the benchmark's folder."""
        captioned = [Captioned("verdicts", _VERDICTS, tables.verdicts(self.groups))]
        for group in self.groups:
            captioned += [
                Captioned(f"{group.name}-{label}", f"{group.name.capitalize()}. {caption}", table)
                for label, caption, table in self._tables(group)
            ]
        files: dict[str, bytes | str] = {
            REPORTED: as_csv(itertools.chain(*(run.curve for run in self._results.runs))),
            "scores.csv": as_csv(self._finals),
            **plots.draw_all(self.groups, self._timed),
            "tables.tex": latex.document(captioned),
            "report.md": self._markdown(),
        }
        write_together(self._folder.path, files)
        if not self._timed:
            with best_effort():
                for name in ("seconds.png", "seconds.pdf"):
                    (self._folder.path / name).unlink(missing_ok=True)

    def _markdown(self) -> str:
        parts = [
            "# Benchmark report",
            tables.as_markdown(tables.verdicts(self.groups)),
            "![Each algorithm's score, with its interval and its seeds](scores.png)",
            _VERDICTS,
            "\n".join(f"- {tables.plain(line)}" for line in (*self.notes(), *self.failures())),
            self._protocol(),
        ]
        for group in self.groups:
            parts.append(f"## {group.name.capitalize()}")
            for _, caption, table in self._tables(group):
                parts += [caption, tables.as_markdown(table)]
        parts += [
            "## Curves",
            "In a learning curve, a line is the mean over seeds, and its band spans them. A "
            f"dashed line has under {plots.FEW_POINTS} points, and says nothing between them.",
            "![Scores against steps](steps.png)",
            "![Scores against wall time](seconds.png)" if self._timed else "",
            "A performance profile gives the share of an algorithm's runs above each score.",
            "![Performance profiles](profiles.png)",
        ]
        return "\n\n".join(filter(None, parts)) + "\n"

    def _protocol(self) -> str:
        """Say which seeds, deals, budgets and numbers of games the scores come from."""
        runs = self._runs or self._results.runs
        budgets = {run.task: f"{run.budget:,}" for run in runs}
        games = {row.task: f"{row.games:,}" if row.games else "exact" for row in self._finals}
        return (
            f"Seeds: {', '.join(map(str, self.seeds))}. Deals: {runs[0].deals}. Steps in a run: "
            f"{_by_task(budgets)}. Games in a final score: {_by_task(games) or 'none yet'}."
        )

    def _tables(self, group: Group) -> list[Captioned]:
        """Return those of a group's tables that have any rows."""
        found = [
            Captioned(
                "scores",
                "The mean score over seeds, and then the win share or the exploitability.",
                tables.scores(group),
            ),
            Captioned(
                "gaps",
                "From the floor, which has no state, to the ceiling, which is shown the summary.",
                tables.gaps(group),
            ),
            Captioned(
                "tuning",
                "Tuning, on the validation deals.",
                tables.tuning(group, self._results.tuning),
            ),
        ]
        if group.seeds >= _SEEDS_FOR_PAIRS:
            caption = "The chance that one's run beats the other's on a random task."
            found.append(Captioned("pairs", caption, tables.improvement(group)))
        return [one for one in found if one.table.rows]


def _by_task(texts: dict[str, str]) -> str:
    """Join a text for each task, or give it once if it is the same for all."""
    if len({*texts.values()}) == 1:
        return next(iter(texts.values()))
    return "; ".join(f"{tables.plain(task)} {text}" for task, text in texts.items())
