"""Doing whichever of a benchmark's runs are missing."""

import base64
import collections
import logging
import os
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import asdict
from typing import Any

import gofish_env
from gofish_env.errors import visible
from gofish_env.io import best_effort, write_atomically
from gofish_train.bench.running import dependencies, plugins
from gofish_train.bench.running.executors import Executor, Message, Pending
from gofish_train.bench.running.folder import BenchFolder
from gofish_train.bench.running.results import BenchResults, Curve, Row, RunResult, shipped_curves
from gofish_train.bench.running.run import BenchRun
from gofish_train.bench.running.tuning import Tuning
from gofish_train.bench.tasks.suite import TUNING_TRIALS

_POLL_SECONDS = 0.05
_CAPACITY_SECONDS = 1.0
_log = logging.getLogger("gofish")


class Benchmark:
    """A plan, and what is known of its runs. Its mappings are keyed by the runs' fingerprints.

    Args:
        use_shipped: count the baselines' results that come with the package as finished.
        states: `dependencies.states`, in the place where runs are done.
        use_outdated: count a run as finished though something that it used has changed.
        tuning_trials: the config's setting of that name.

    Attributes:
        runs: the plan's runs, with those that tuning has added so far.
        curves: the rows of each finished run.
        failures: the error of each run that failed in this command.
        outdated: one dependency that has changed, for each run that has any.
    """

    def __init__(
        self,
        plan: Sequence[BenchRun],
        folder: BenchFolder,
        use_shipped: bool = True,
        states: Callable[[Iterable[str]], dict[str, str]] = dependencies.states,
        use_outdated: bool = False,
        tuning_trials: int | None = None,
    ) -> None:
        self.folder = folder
        self.curves: dict[str, Curve] = {}
        self.failures: dict[str, str] = {}
        self.outdated: dict[str, str] = {}
        self._plan = plan
        self._states = states
        self._use_outdated = use_outdated
        self._tuning_trials = tuning_trials
        self._shipped = shipped_curves() if use_shipped else {}
        self._taken_from_shipped: set[str] = set()
        self._looked_for: set[str] = set()
        self._used: dict[str, dict[str, str]] = {}
        """The dependencies of each run of a user's code, or none if it was stored without them."""
        self._states_now: dict[str, str] = {}
        self._choose()

    def _has(self, run: BenchRun) -> bool:
        return run.fingerprint in self.curves

    def _look_for(self, runs: Iterable[BenchRun]) -> None:
        """Read the results of those of these runs that are finished, and see which are outdated."""
        new = {run.fingerprint: run for run in runs if run.fingerprint not in self._looked_for}
        self._looked_for.update(new)
        for key, run in new.items():
            if own := self.folder.finished(key):
                self.curves[key] = own
                if run.has_users_code:
                    self._used[key] = self._stored_dependencies(run)
            elif key in self._shipped:
                self.curves[key] = self._shipped[key]
                self._taken_from_shipped.add(key)
        names = {name for used in self._used.values() for name in used}
        if unknown := names - self._states_now.keys():
            self._states_now |= self._states(unknown)
        outputs = {f"file:{path}" for path in self.folder.outputs()}
        # A change while this command runs is reported, and the next command mends it.
        for key, used in self._used.items():
            inputs = (name for name in used if name not in outputs)
            if changed := [name for name in inputs if used[name] != self._states_now[name]]:
                self.outdated[key] = visible(changed[0].replace(":", " ", 1))
                if key in new and not self._use_outdated:
                    del self.curves[key]

    def _stored_dependencies(self, run: BenchRun) -> dict[str, str]:
        """Return what a stored run used. A named file that it does not list counts as changed."""
        used = self.folder.dependencies(run.fingerprint)
        named = filter(os.path.isabs, plugins.texts_in(dict(run.settings)))
        return used and {f"file:{os.path.abspath(path)}": "" for path in named} | used

    def _choose(self) -> None:
        """Add the runs that tuning has come to."""

        def lookup(runs: Sequence[BenchRun]) -> tuple[dict[str, float], bool]:
            self._look_for(runs)
            scores = {run.fingerprint: self._curve(run)[-1].score for run in runs if self._has(run)}
            return scores, all(map(self._has_ended, runs))

        trials = self._tuning_trials or TUNING_TRIALS
        self.tuning = Tuning(self._plan, lookup, trials, keeps_tested=not self._tuning_trials)
        self.runs = self.tuning.runs
        self._look_for(self.runs)

    def _has_ended(self, run: BenchRun) -> bool:
        key = run.fingerprint
        return self._has(run) or key in self.failures or self.folder.failure_file(key).exists()

    def _curve(self, run: BenchRun) -> Curve:
        """Return a run's rows under its present names and scale, which may have been others."""
        stored = self.curves.get(run.fingerprint, ())
        rows = [row._replace(algorithm=run.algorithm, task=run.task) for row in stored]
        if run.own_task:
            return [row._replace(score=round(run.spec.score(row.value), 6)) for row in rows]
        return rows

    def missing(self, only: Collection[str] = ()) -> list[BenchRun]:
        """Return the runs that this command has yet to try, once for each fingerprint.

        Args:
            only: if any, the algorithms and tasks whose runs are wanted.
        """
        tuned_for = {run.spec.group for run in self._plan if run.task in only}
        wanted = (
            run
            for run in self.runs
            if not only or {*run.names} & {*only} or (run.trial and run.spec.group in tuned_for)
        )
        distinct = {run.fingerprint: run for run in wanted if not self._has(run)}
        return [run for key, run in distinct.items() if key not in self.failures]

    def work(self, executor: Executor, seconds: float, only: Collection[str] = ()) -> None:
        """Do the missing runs, and keep each as it ends. None starts after that many seconds."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and (runs := self.missing(only)):
            # A choice waits for the trials that are tried again.
            self._do([run for run in runs if run.trial] or runs, executor, deadline)
            self._choose()

    def _do(self, runs: Sequence[BenchRun], executor: Executor, deadline: float) -> None:
        waiting = list(reversed(runs))
        started: list[tuple[BenchRun, Pending]] = []
        capacity = None
        counted_at = -_CAPACITY_SECONDS
        while started or (waiting and time.monotonic() < deadline):
            if time.monotonic() - counted_at >= _CAPACITY_SECONDS:
                had_workers = capacity != 0
                capacity = executor.capacity()
                counted_at = time.monotonic()
                if had_workers and not capacity:
                    _log.info("The cluster has no workers. Waiting for one.")
            while waiting and len(started) < (capacity or 0) and time.monotonic() < deadline:
                run = waiting.pop()
                about = {"version": gofish_env.__version__, "fingerprint": run.fingerprint}
                started.append((run, executor.submit(about | {"run": asdict(run)})))
            time.sleep(_POLL_SECONDS)
            for run, pending in [pair for pair in started if pair[1].done()]:
                started.remove((run, pending))
                outcome = self._record(run, executor.reply(pending))
                ended = len(runs) - len(waiting) - len(started)
                _log.info("[%d/%d] %s: %s", ended, len(runs), run, outcome)

    def _record(self, run: BenchRun, reply: Message) -> str:
        key = run.fingerprint
        self.folder.add_outputs(reply.get("outputs", ()))
        if "rows" not in reply:
            path = self.folder.failure_file(key)
            with best_effort():
                write_atomically(path, f"{run}\n\n{reply['details']}".encode(errors="replace"))
            self.failures[key] = visible(" ".join(reply["error"].split()))[:300]
            return f"FAILED: {self.failures[key]} (see {path})"
        if self.outdated.pop(key, None):
            self.folder.set_aside(key)
        curve = self.curves[key] = [Row(*row) for row in reply["rows"]]
        if agent := reply.get("agent"):
            self.folder.keep_agent(key, agent["suffix"], base64.b64decode(agent["contents"]))
        self.folder.keep(curve, reply["dependencies"])
        if run.has_users_code:
            self._used[key] = reply["dependencies"]
            # They are read again before the report, since the user may have changed one meanwhile.
            self._states_now.clear()
        return f"score {curve[-1].score:.2f} after {curve[-1].seconds:.0f} s"

    def results(self) -> BenchResults:
        """Return all that a report needs."""
        runs = [
            RunResult(
                algorithm=run.algorithm,
                baseline="" if run.sources else run.function,
                task=run.task,
                group=run.spec.group,
                seed=run.seed,
                budget=run.budget,
                deals=run.deals,
                trial=run.trial,
                curve=self._curve(run),
                is_check=run.spec.is_check,
            )
            for run in self.runs
        ]
        tested = {run.fingerprint for run in self.runs if not run.trial}
        return BenchResults(
            runs,
            list(self.tuning.points.values()),
            self._notes(),
            self._failed(),
            may_compare_times=tested.isdisjoint(self._taken_from_shipped),
        )

    def _failed(self) -> list[dict[str, Any]]:
        return [
            {
                "algorithm": run.algorithm,
                "task": run.task,
                "seed": run.seed,
                "error": self.failures[run.fingerprint],
                "details": str(self.folder.failure_file(run.fingerprint)),
            }
            for run in self.runs
            if run.fingerprint in self.failures
        ]

    def _notes(self) -> list[str]:
        """Return what a reader must know of where the results came from."""
        total = len(self.runs)
        failed = len(self._failed())
        finished = [run.fingerprint for run in self.runs if self._has(run)]
        outdated = [self.outdated[key] for key in finished if key in self.outdated]
        counts = {
            "failed, and will be tried again by the same command": failed,
            "are still to do": total - len(finished) - failed,
            "are results that come with gofish-env": sum(
                key in self._taken_from_shipped for key in finished
            ),
            f"are outdated by a change to {min(outdated, default='')}": len(outdated),
            "were stored without a list of their imports, so changes to those go unseen": sum(
                self._used.get(key) == {} for key in finished
            ),
        }
        notes = [f"{count} of {total} runs {what}." for what, count in counts.items() if count]
        notes += [
            f"{family} did best with {setting}, at the end of its range: shift that range."
            for family, setting in dict.fromkeys(self.tuning.at_ends)
        ]
        budget = self._tuning_trials or TUNING_TRIALS
        trials = collections.Counter((run.family, run.spec.group) for run in self.runs if run.trial)
        notes += dict.fromkeys(
            f"{family} was tuned with {count} runs in a group, and the baselines with {budget}."
            for (family, _), count in trials.items()
            if count > budget
        )
        return notes
