"""A benchmark's summary, and the files that show it."""

import collections
import itertools
from typing import Any

from gofish_env.io import best_effort, write_together
from gofish_train.bench.reporting import latex, plots, tables
from gofish_train.bench.reporting.groups import Group
from gofish_train.bench.reporting.statistics import FEWEST_SEEDS
from gofish_train.bench.reporting.tables import Table
from gofish_train.bench.running.results import as_csv
from gofish_train.bench.running.runner import Benchmark
from gofish_train.bench.tasks.suite import RETIRED, TRIALS

FORMAT, VERSION = "gofish-benchmark", 1

_VERDICTS = (
    "A score of 0 is random play, and 1 is the task's reference. Over several tasks it is the "
    "interquartile mean of all runs. Brackets hold 95% intervals for the luck of the seeds, and a "
    "lead whose interval holds 0 is a tie."
)
_SEEDS_FOR_PAIRS = 5
_SHARED_CORE = 0.8
"""A run that got less of a core than this has a wall time that says little of its algorithm."""


class Report:
    """Trials are in `runs.csv` and in a table of their own, and in no statistic."""

    def __init__(self, benchmark: Benchmark) -> None:
        self._benchmark = benchmark
        self._runs = [run for run in benchmark.runs if not run.trial]
        self._finished = [run for run in benchmark.runs if run.fingerprint in benchmark.curves]
        self._curves = [benchmark.curve(run) for run in self._finished if not run.trial]
        self._finals = [curve[-1] for curve in self._curves]
        self._bots = {run.algorithm for run in self._runs if run.is_bot}
        self.seeds = list(dict.fromkeys(run.seed for run in self._runs if not run.is_bot))
        self._timed = len({row.machine for row in self._finals}) == 1 and not any(
            row.run in benchmark.shipped for row in self._finals
        )
        """Whether the wall times can be compared."""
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
            "are results that come with gofish-env": sum(
                row.run in benchmark.shipped for row in finals
            ),
            f"are outdated by a change to {min(outdated, default='')}": len(outdated),
            "were stored without a list of their imports, so changes to those go unseen": sum(
                benchmark.used.get(row.run) == {} for row in finals
            ),
            "used under half of their budget in the task's environments": sum(
                2 * row.steps < row.budget for row in finals if row.algorithm not in self._bots
            ),
            "had to share a core, so their wall times are too long": sum(
                self._timed and row.seconds > 1 and row.cpu_seconds < _SHARED_CORE * row.seconds
                for row in self._finals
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
        notes += [
            f"{family} did best with {setting}, at the end of its range: shift that range."
            for family, setting in dict.fromkeys(benchmark.tuning.at_ends)
        ]
        trials = collections.Counter((r.family, r.spec.group) for r in benchmark.runs if r.trial)
        notes += dict.fromkeys(
            f"{family} was tuned with {count} runs in a group, and the baselines with {TRIALS}."
            for (family, _), count in trials.items()
            if count > TRIALS
        )
        if 0 < len(self.seeds) < FEWEST_SEEDS:
            notes.append(f"With fewer than {FEWEST_SEEDS} seeds there are no intervals.")
        return notes

    def tuning(self, group: Group) -> Table:
        return ["settings", "score", "chosen"], [
            [point, f"{iqm:z.2f}", "yes" * (point in group.algorithms)]
            for (name, point), iqm in self._benchmark.tuning.scores.items()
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
                for (group, point), iqm in self._benchmark.tuning.scores.items()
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
        captioned = [(_VERDICTS, tables.verdicts(self.groups))] + [
            (f"{one.name}: {text}", table)
            for one in self.groups
            for text, table in self._tables(one)
        ]
        learners = [one for one in self._curves if one[0].algorithm not in self._bots]
        files: dict[str, bytes | str] = {
            "runs.csv": as_csv(itertools.chain(*map(self._benchmark.curve, self._finished))),
            "scores.csv": as_csv(self._finals),
            **plots.draw_all(learners, self.groups, self._timed),
            "tables.tex": latex.document(captioned),
            "report.md": self._markdown(),
        }
        write_together(self._benchmark.folder.path, files)
        for kind in () if self._timed else ("png", "pdf"):
            with best_effort():
                (self._benchmark.folder.path / f"seconds.{kind}").unlink(missing_ok=True)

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
            tables.as_markdown(tables.verdicts(self.groups)),
            "![Each algorithm's score, with its interval](scores.png)",
            _VERDICTS,
            "\n".join(f"- {tables.plain(line)}" for line in (*self.notes(), *failures)),
            f"Seeds: {', '.join(map(str, self.seeds))}. Final scores are from {first.games:,} "
            f"games against each judge, on the {first.deals} deals, or are exact. Steps: {steps}.",
        ]
        for group in self.groups:
            parts.append(f"## {group.name.capitalize()}")
            for caption, table in self._tables(group):
                parts += [caption, tables.as_markdown(table)]
        parts += [
            "## Curves",
            "In a learning curve, a line is the mean over seeds, and its band spans them.",
            "![Scores against steps](steps.png)",
            "![Scores against wall time](seconds.png)" * self._timed,
            "A performance profile gives the share of an algorithm's runs above each score.",
            "![Performance profiles](profiles.png)",
        ]
        return "\n\n".join(filter(None, parts)) + "\n"

    def _tables(self, group: Group) -> list[tuple[str, Table]]:
        """Each after its caption."""
        captioned = {
            "The mean score over seeds, and then the win share or the exploitability.": (
                tables.scores(group)
            ),
            "From the floor, which has no state, to the ceiling, which is shown the summary.": (
                tables.gaps(group)
            ),
            "Tuning, on the validation deals.": self.tuning(group),
        }
        if group.seeds >= _SEEDS_FOR_PAIRS:
            caption = "The chance that one's run beats the other's on a random task."
            captioned[caption] = tables.improvement(group)
        return [(caption, table) for caption, table in captioned.items() if table[1]]
