"""The process that does one run: `python -m gofish_train.bench.running.run_process FOLDER`.

It reads the folder's `request.json`, and writes `reply.json` beside it.
"""

import contextlib
import functools
import importlib.metadata
import json
import os
import platform
import random
import re
import shutil
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import gofish_env
from gofish_agents.loading import AgentLike, load
from gofish_agents.user_code import import_named
from gofish_env import GoFishError
from gofish_env.io import write_atomically
from gofish_train.bench.running import plugins, results, saved_agents
from gofish_train.bench.running.dependencies import Dependencies
from gofish_train.bench.running.executors import REPLY, REQUEST, Message
from gofish_train.bench.running.results import Row
from gofish_train.bench.running.run import BenchRun
from gofish_train.bench.tasks.evaluation import judge
from gofish_train.bench.tasks.spec import DEALS, unversioned
from gofish_train.bench.tasks.suite import FORMULA
from gofish_train.bench.tasks.task import Task

_CURVE_SHARE = 10
"""A point on a curve plays the final score's number of games, divided by this."""


def perform(run: BenchRun, scratch: Path) -> tuple[list[Row], AgentLike]:
    """Train and score. This seeds the global generators, so it belongs in a process of its own."""
    train = _function(run, scratch)
    _seed_globals(run.seed)
    scorer = _Scorer(run)
    scorer.task.make_vec_env(1)  # compiling the engine is no part of an algorithm's time
    scorer.start_clock()
    agent = train(scorer.task, run.seed, run.budget, **run.settings)
    if agent is None:
        raise GoFishError(f"{run.function} returned nothing: return the trained agent")
    scorer.add(lambda: agent, scorer.task.steps_used, final=True)
    return scorer.rows, agent


def _seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        # A process's first optimiser takes seconds of imports, which are no part of training.
        torch.optim.SGD([torch.zeros(1)]).step()
        torch.manual_seed(seed)


def _function(run: BenchRun, scratch: Path) -> Any:
    """Return the run's `train`. A plug-in runs from a copy of the text that was fingerprinted."""
    if run.function == FORMULA:
        from gofish_train.bench.baselines.formulas import best_formula

        return lambda *_: best_formula(run.spec, run.games)
    if run.is_untrained:
        return lambda *_: run.function
    if not run.sources:
        from gofish_train.bench.baselines import FUNCTIONS

        return FUNCTIONS[unversioned(run.function)]
    for name, source in run.sources.items():
        (scratch / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch / name).write_text(source, encoding="utf-8")
    sys.path.insert(0, str(scratch))
    plugin = import_named(str(scratch / run.function))
    if not isinstance(plugin, type):
        return plugin
    from gofish_train.algorithms.algorithm import Algorithm
    from gofish_train.bench.baselines.learners import train_class

    return functools.partial(train_class, plugin) if issubclass(plugin, Algorithm) else plugin


def _clocks() -> Any:
    return np.array([time.perf_counter(), time.process_time()])


class _Scorer:
    """A run's task, its rows, and its clocks, which stand still while an agent is scored."""

    def __init__(self, run: BenchRun) -> None:
        self._run = run
        self.task = Task(run.spec, run.seed, run.budget, self.add)
        self.rows: list[Row] = []
        self.start_clock()

    def start_clock(self) -> None:
        self._began = _clocks()

    def add(self, current: Callable[[], AgentLike], steps: int, final: bool = False) -> None:
        run = self._run
        if run.trial and self.rows and not final:  # no report draws a trial's curve
            return
        stopped = _clocks()
        games = run.games if final else max(run.games // _CURVE_SHARE, run.spec.rules.players)
        agent = current()
        found = judge(agent, run.spec, games, DEALS[run.deals], run.is_untrained, run.seed)
        seconds, cpu_seconds = (stopped - self._began).round(2).tolist()
        row = Row(
            version=results.VERSION,
            run=run.fingerprint,
            algorithm=run.algorithm,
            task=run.task,
            seed=run.seed,
            final=int(final),
            steps=steps,
            seconds=seconds,
            cpu_seconds=cpu_seconds,
            score=round(run.spec.score(found.value), 6),
            measure=found.measure,
            value=round(found.value, 7),
            low=round(found.low, 7),
            high=round(found.high, 7),
            games=found.games,
            deals=run.deals,
            budget=run.budget,
            settings=json.dumps(run.settings),
            machine=_machine() if final else "",
            plays=load(agent).name if run.function == FORMULA else found.plays,
            hidden_hands=int(self.task.showed_hidden_hands),
        )
        self.rows.append(row)
        self._began += _clocks() - stopped


def _machine() -> str:
    processor = platform.processor() or platform.machine()
    with contextlib.suppress(OSError):
        named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        processor = named[1] if named else processor
    libraries = ("numpy", "torch", "stable_baselines3")
    versions = [f"{one} {importlib.metadata.version(one)}" for one in libraries]
    return "; ".join([f"gofish-env {gofish_env.__version__}", *versions, processor])


def answer(request: Message, scratch: Path) -> Message:
    """Return a run's `rows`, `dependencies` and `agent`, or else its `error` and `details`.

    Either kind of reply lists the files that the run created, as `outputs`.
    """
    reply: Message = {}
    try:
        run = BenchRun(**request["run"])
        is_same_release = request["version"] == gofish_env.__version__
        if not is_same_release or request["fingerprint"] != run.fingerprint:
            raise GoFishError(
                f"this worker has another gofish-env ({gofish_env.__version__}) than the command "
                f"({request['version']}): install the same one everywhere"
            )
        texts = list(plugins.texts_in(dict(run.settings)))
        if run.own_task:
            texts += [*run.spec.opponents, *run.spec.judges]
        used = Dependencies(texts, scratch)
        try:
            rows, agent = perform(run, scratch)
        finally:
            reply["outputs"] = used.outputs()
        reply["dependencies"] = used.found() if run.has_users_code else {}
        reply["agent"] = saved_agents.as_message(agent, run.spec.rules, scratch)
        reply["rows"] = rows
    except (Exception, SystemExit) as error:
        kind = "" if isinstance(error, GoFishError) else f"{type(error).__name__}: "
        reply["error"] = f"{kind}{error}"
        reply["details"] = traceback.format_exc()
    return reply


def _end_with_the_command(folder: Path) -> None:
    """End this process and its children when standard input closes, as it does after a kill."""
    # On Windows, importing a C library hangs while a thread reads descriptor 0, so read a copy.
    command = os.fdopen(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def wait() -> None:
        command.read()
        shutil.rmtree(folder, ignore_errors=True)
        if sys.platform != "win32":
            os.killpg(os.getpid(), signal.SIGKILL)
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


def main(folder: Path) -> None:
    """Answer the folder's request, and exit without waiting for threads that the run has left."""
    _end_with_the_command(folder)
    (folder / "code").mkdir()
    reply = answer(json.loads((folder / REQUEST).read_text()), folder / "code")
    write_atomically(folder / REPLY, json.dumps(reply))
    sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
