"""Doing whichever of a benchmark's runs are missing."""

import base64
import logging
import time
from collections.abc import Sequence

import gofish_env
from gofish_env.io.files import best_effort, write_atomically
from gofish_train.bench.running.executors import Message, Pending, Place
from gofish_train.bench.running.results import BEST, SAMPLING, Curve, Folder, Row, shipped_curves
from gofish_train.bench.running.run import Run
from gofish_train.bench.tasks.suite import baseline_samples

_POLL_SECONDS, _CAPACITY_SECONDS = 0.05, 1.0
_log = logging.getLogger("gofish")


class Benchmark:
    """A plan, and what is known of its runs. Everything is keyed by fingerprint.

    Args:
        use_shipped: count the baselines' results that come with the package as finished.
    """

    def __init__(self, runs: Sequence[Run], folder: Folder, use_shipped: bool = True) -> None:
        self.runs, self.folder = runs, folder
        self.curves: dict[str, Curve] = {}
        self.shipped: set[str] = set()
        self.failures: dict[str, str] = {}
        shipped = shipped_curves() if use_shipped else {}
        for key in (run.fingerprint for run in runs):
            if own := folder.finished(key):
                self.curves[key] = own
            elif key in shipped:
                self.curves[key] = shipped[key]
                self.shipped.add(key)

    def missing(self, among: Sequence[Run]) -> list[Run]:
        """Those that are not finished, and only once where two names share an algorithm."""
        distinct = {run.fingerprint: run for run in among}
        return [run for key, run in distinct.items() if key not in self.curves]

    def finished(self) -> list[Curve]:
        """In the plan's order, under the plan's names and on its tasks' scales."""
        return [
            [_as_planned(row, run) for row in self.curves[run.fingerprint]]
            for run in self.runs
            if run.fingerprint in self.curves
        ]

    def work(self, runs: Sequence[Run], place: Place, seconds: float) -> None:
        """Do runs, and keep each as it ends. None starts after that many seconds."""
        waiting, deadline = list(reversed(runs)), time.monotonic() + seconds
        started: list[tuple[Run, Pending]] = []
        capacity, counted, ended = -1, -_CAPACITY_SECONDS, 0
        while started or (waiting and time.monotonic() < deadline):
            if time.monotonic() - counted >= _CAPACITY_SECONDS:
                before, capacity, counted = capacity, place.capacity(), time.monotonic()
                if before and not capacity:
                    _log.info("The cluster has no workers. Waiting for one.")
            while waiting and len(started) < capacity and time.monotonic() < deadline:
                run = waiting.pop()
                started.append((run, place.submit(_request(run))))
            time.sleep(_POLL_SECONDS)
            for run, pending in [pair for pair in started if pair[1].done()]:
                started.remove((run, pending))
                ended += 1
                outcome = self._record(run, place.reply(pending))
                _log.info("[%d/%d] %s: %s", ended, len(runs), run, outcome)

    def _record(self, run: Run, reply: Message) -> str:
        key = run.fingerprint
        if "rows" not in reply:
            path = self.folder.failure_file(key)
            with best_effort():
                write_atomically(path, f"{run}\n\n{reply['details']}".encode(errors="replace"))
            printable = (letter if letter.isprintable() else " " for letter in reply["error"])
            self.failures[key] = " ".join("".join(printable).split())[:300]
            return f"FAILED: {self.failures[key]} (see {path})"
        curve = [Row(*row) for row in reply["rows"]]
        if agent := reply.get("agent"):
            self.folder.keep_agent(key, agent["suffix"], base64.b64decode(agent["contents"]))
        self.folder.keep(curve)
        self.curves[key] = curve
        return f"score {curve[-1].score:.2f} after {curve[-1].seconds:.0f} s"


def _as_planned(row: Row, run: Run) -> Row:
    """A run may have been done under another name, on another scale, or before `plays` existed."""
    row = row._replace(algorithm=run.algorithm)
    if row.task != run.task or run.own_task:
        row = row._replace(task=run.task, score=round(run.spec.score(row.value), 6))
    if not row.plays and not run.sources:
        row = row._replace(plays=SAMPLING if baseline_samples(run.function, run.spec) else BEST)
    return row


def _request(run: Run) -> Message:
    return {"version": gofish_env.__version__, "fingerprint": run.fingerprint, "run": run.to_json()}
