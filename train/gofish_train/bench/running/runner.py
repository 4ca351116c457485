"""Doing whichever of a benchmark's runs are missing."""

import base64
import logging
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import asdict

import gofish_env
from gofish_env import GoFishError
from gofish_env.errors import visible
from gofish_env.io import best_effort, write_atomically
from gofish_train.bench.running import dependencies
from gofish_train.bench.running.executors import Executor, Message, Pending
from gofish_train.bench.running.results import Curve, Folder, Row, shipped_curves
from gofish_train.bench.running.run import Run
from gofish_train.bench.running.tuning import Tuning
from gofish_train.bench.tasks.suite import BASELINES, SUITES, TASKS

_POLL_SECONDS, _CAPACITY_SECONDS = 0.05, 1.0
_log = logging.getLogger("gofish")


class Benchmark:
    """A plan, and what is known of its runs. Everything is keyed by fingerprint.

    Args:
        use_shipped: count the baselines' results that come with the package as finished.
        states: `dependencies.states`, in the place where runs are done.
        use_outdated: count a run as finished though something that it used has changed.
    """

    def __init__(
        self,
        plan: Sequence[Run],
        folder: Folder,
        use_shipped: bool = True,
        states: Callable[[Iterable[str]], dict[str, str]] = dependencies.states,
        use_outdated: bool = False,
    ) -> None:
        self.folder, self._states, self._use_outdated = folder, states, use_outdated
        self._shipped = shipped_curves() if use_shipped else {}
        self._looked_for: set[str] = set()
        self.curves: dict[str, Curve] = {}
        self.shipped: set[str] = set()
        self.failures: dict[str, str] = {}
        self.outdated: dict[str, str] = {}
        """One dependency that has changed."""
        self.used: dict[str, dict[str, str]] = {}
        """The dependencies of each run of a user's code, or none if it was stored without them."""
        self._latest: dict[str, str] = {}
        self._look_for(plan)
        self.refusal = self._refusal(plan)
        """Why some of the plan can never be done."""
        lacking = {run.function for run in plan if run.retired and not self._has(run)}
        lacking |= {run.replaces for run in plan if self._has(run)}
        self._plan = [
            run
            for run in plan
            if self._has(run) or not (run.retired or (run.replaces and run.replaces not in lacking))
        ]
        self._choose()

    def _has(self, run: Run) -> bool:
        return run.fingerprint in self.curves

    def _look_for(self, runs: Iterable[Run]) -> None:
        new = {run.fingerprint: run for run in runs if run.fingerprint not in self._looked_for}
        self._looked_for.update(new)
        for key, run in new.items():
            if own := self.folder.finished(key):
                self.curves[key] = own
                if run.has_users_code:
                    self.used[key] = self.folder.dependencies(key)
            elif key in self._shipped:
                self.curves[key] = self._shipped[key]
                self.shipped.add(key)
        if unknown := {name for used in self.used.values() for name in used} - self._latest.keys():
            self._latest |= self._states(unknown)
        # A change while this command runs is reported, and the next command mends it.
        for key, used in self.used.items():
            if changed := [name for name in used if used[name] != self._latest[name]]:
                self.outdated[key] = visible(changed[0].replace(":", " ", 1))
                if key in new and not self._use_outdated:
                    del self.curves[key]

    def _refusal(self, plan: Sequence[Run]) -> str:
        """Raise it, unless the folder holds results under a retired name, which must open."""
        replaced = {run.replaces for run in plan}
        stuck = [run for run in plan if run.on_retired_task or run.function not in replaced]
        stuck = [run for run in stuck if run.retired]
        try:
            for run in (run for run in stuck if not self._has(run)):
                if run.on_retired_task and run.suite:
                    SUITES.full_name(run.suite)
                if run.on_retired_task:
                    TASKS.full_name(run.task)
                BASELINES.full_name(run.function)
        except GoFishError as error:
            if not any(self._has(run) and run.fingerprint not in self.shipped for run in stuck):
                raise
            return str(error)
        return ""

    def _choose(self) -> None:
        """Add the runs that tuning has come to."""

        def results(trials: Sequence[Run]) -> tuple[dict[str, float], bool]:
            self._look_for(trials)
            scores = {
                run.fingerprint: self.curve(run)[-1].score for run in filter(self._has, trials)
            }
            return scores, all(map(self._has_ended, trials))

        self.tuning = Tuning(self._plan, results)
        self._look_for(self.tuning.runs)
        self.runs = [run for run in self.tuning.runs if self._has(run) or not run.retired]

    def _has_ended(self, run: Run) -> bool:
        key = run.fingerprint
        return self._has(run) or key in self.failures or self.folder.failure_file(key).exists()

    def curve(self, run: Run) -> Curve:
        """Under the plan's names and on its task's scale, since it may have been done on others."""
        rows = [row._replace(algorithm=run.algorithm) for row in self.curves[run.fingerprint]]
        if rows[0].task == run.task and not run.own_task:
            return rows
        return [
            one._replace(task=run.task, score=round(run.spec.score(one.value), 6)) for one in rows
        ]

    def missing(self, only: Collection[str] = ()) -> list[Run]:
        """Runs that this command has yet to try, and only once where two names share an algorithm.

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

    def _do(self, runs: Sequence[Run], executor: Executor, deadline: float) -> None:
        waiting = list(reversed(runs))
        started: list[tuple[Run, Pending]] = []
        capacity, counted, ended = -1, -_CAPACITY_SECONDS, 0
        while started or (waiting and time.monotonic() < deadline):
            if time.monotonic() - counted >= _CAPACITY_SECONDS:
                before, capacity, counted = capacity, executor.capacity(), time.monotonic()
                if before and not capacity:
                    _log.info("The cluster has no workers. Waiting for one.")
            while waiting and len(started) < capacity and time.monotonic() < deadline:
                run = waiting.pop()
                about = {"version": gofish_env.__version__, "fingerprint": run.fingerprint}
                started.append((run, executor.submit(about | {"run": asdict(run)})))
            time.sleep(_POLL_SECONDS)
            for run, pending in [pair for pair in started if pair[1].done()]:
                started.remove((run, pending))
                ended += 1
                outcome = self._record(run, executor.reply(pending))
                _log.info("[%d/%d] %s: %s", ended, len(runs), run, outcome)

    def _record(self, run: Run, reply: Message) -> str:
        key = run.fingerprint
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
            self.used[key] = reply["dependencies"]
            self._latest |= self.used[key]
        return f"score {curve[-1].score:.2f} after {curve[-1].seconds:.0f} s"
