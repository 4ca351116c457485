"""The process that does runs. It reads one as a line of JSON, and answers with a line of JSON."""

import contextlib
import importlib.metadata
import json
import os
import platform
import queue
import random
import re
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import gofish_env
from gofish_agents import load
from gofish_agents.loading import AgentLike
from gofish_agents.user_code import import_named
from gofish_env import GoFishError
from gofish_env.io import prefix_errors
from gofish_train.bench.running import plugins, results, saved_agents
from gofish_train.bench.running.dependencies import Recorder
from gofish_train.bench.running.results import Row
from gofish_train.bench.running.run import Run
from gofish_train.bench.tasks.evaluation import check_scorable, judge
from gofish_train.bench.tasks.suite import BASELINE_ROLLOUT, CHECKPOINT_SHARE, DEALS
from gofish_train.bench.tasks.task import Task


def perform(run: Run, scratch: Path) -> tuple[list[Row], AgentLike]:
    """Train and score. This seeds the global generators, so it belongs in a process of its own."""
    train = _function(run, scratch)
    if run.sources and run.budget > BASELINE_ROLLOUT:
        _rehearse(train, run)
    _seed_globals(run.seed)
    scorer = _Scorer(run)
    task = Task(run.spec, run.seed, run.budget, scorer.add)
    task.make_vec_env(1)  # compiling the engine is no part of an algorithm's time
    scorer.start_clock()
    agent = _returned(run, train(task, run.seed, run.budget, **run.settings))
    scorer.add(lambda: agent, task.steps_used, final=True)
    return scorer.rows, agent


def _rehearse(train: Callable[..., AgentLike], run: Run) -> None:
    """Get an agent from a tiny budget, so that one that cannot be scored costs no training."""
    _seed_globals(run.seed)
    task = Task(run.spec, run.seed, BASELINE_ROLLOUT, lambda *_: None)
    try:
        agent = train(task, run.seed, BASELINE_ROLLOUT, **run.settings)
    except Exception:  # it may need a larger budget, and any other fault will show again
        return
    with prefix_errors("refused before training"):
        check_scorable(_returned(run, agent), run.spec)


def _returned(run: Run, agent: AgentLike) -> AgentLike:
    if agent is None:
        raise GoFishError(f"{run.function} returned nothing: return the trained agent")
    return agent


def _seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        # A process's first optimiser takes seconds of imports, which a reused process would save.
        torch.optim.SGD([torch.zeros(1)]).step()
        torch.manual_seed(seed)


def _function(run: Run, scratch: Path) -> Any:
    """A plug-in runs from a copy of the text that was fingerprinted."""
    if run.is_bot:
        return lambda *_: run.function
    if not run.sources:
        from gofish_train.bench.baselines import FUNCTIONS

        return FUNCTIONS[run.function]
    for name, source in run.sources.items():
        (scratch / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch / name).write_text(source, encoding="utf-8")
    sys.path.insert(0, str(scratch))
    return import_named(str(scratch / run.function))


def _clocks() -> Any:
    return np.array([time.perf_counter(), time.process_time()])


class _Scorer:
    """A run's rows, and its clocks, which stand still while an agent is scored."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self.rows: list[Row] = []
        self.start_clock()

    def start_clock(self) -> None:
        self._began = _clocks()

    def add(self, current: Callable[[], AgentLike], steps: int, final: bool = False) -> None:
        run, spec, stopped = self._run, self._run.spec, _clocks()
        games = run.games if final else run.games // CHECKPOINT_SHARE
        found = judge(current(), spec, games, DEALS[run.deals], run.is_bot)
        seconds, cpu_seconds = (stopped - self._began).round(2).tolist()
        self.rows.append(
            Row(
                *(results.VERSION, run.fingerprint, run.algorithm, run.task, run.seed, int(final)),
                *(steps, seconds, cpu_seconds, round(spec.score(found.value), 6), found.measure),
                *(round(found.value, 7), round(found.low, 7), round(found.high, 7), found.games),
                *(run.deals, run.budget, json.dumps(run.settings), _machine() if final else ""),
                found.plays,
            )
        )
        self._began += _clocks() - stopped


def _machine() -> str:
    processor = platform.processor() or platform.machine()
    with contextlib.suppress(OSError):
        named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        processor = named[1] if named else processor
    libraries = ("numpy", "torch", "stable_baselines3")
    versions = [f"{one} {importlib.metadata.version(one)}" for one in libraries]
    return "; ".join([f"gofish-env {gofish_env.__version__}", *versions, processor])


def _recorder(run: Run, scratch: Path) -> Recorder:
    data = filter(os.path.exists, plugins.texts_in(dict(run.settings)))
    recorder = Recorder(scratch, data)
    with recorder.counting_every_read():  # a model may keep its weights in other files
        for agent in (*run.spec.opponents, *run.spec.judges):
            load(agent)
    return recorder


def answer(request: dict[str, Any], scratch: Path) -> dict[str, Any]:
    """A run's `rows`, `dependencies` and `agent`, or else its `error` and `details`."""
    try:
        run = Run(**request["run"])
        if (request["version"], request["fingerprint"]) != (
            gofish_env.__version__,
            run.fingerprint,
        ):
            raise GoFishError(
                f"this worker has another gofish-env ({gofish_env.__version__}) than the command "
                f"({request['version']}): install the same one everywhere"
            )
        recorder = _recorder(run, scratch) if run.has_users_code else None
        rows, agent = perform(run, scratch)
        reply = {"rows": rows, "dependencies": recorder.found() if recorder else {}}
        return reply | {"agent": saved_agents.as_message(agent, run.spec.rules, scratch)}
    except (Exception, SystemExit) as error:
        kind = "" if isinstance(error, GoFishError) else f"{type(error).__name__}: "
        return {"error": f"{kind}{error}", "details": traceback.format_exc()}


def main() -> None:
    requests, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    if sys.platform != "win32":  # the command waits for as long as any process holds that pipe
        os.register_at_fork(after_in_child=lambda: os.dup2(nothing, answers.fileno(), False))
    os.dup2(2, 1)  # what an algorithm prints is progress, not a result
    lines: queue.SimpleQueue[str] = queue.SimpleQueue()

    def listen() -> None:
        for line in requests:
            lines.put(line)
        # Whoever asked has gone, perhaps killed, so nobody would keep a result or end our children.
        if sys.platform != "win32" and os.getpgrp() == os.getpid():
            os.killpg(0, signal.SIGKILL)
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    with contextlib.suppress(KeyboardInterrupt):
        while True:
            request = json.loads(lines.get())
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
                reply = answer(request, Path(scratch))
            sys.stdout.flush()
            print(json.dumps(reply), file=answers, flush=True)


if __name__ == "__main__":
    main()
