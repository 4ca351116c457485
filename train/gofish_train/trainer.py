"""A training run from start to finish. `train_loop` is the one loop, and every worker runs it."""

import contextlib
import logging
import os
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch

from gofish_agents.foreign.torch_modules import generators_kept
from gofish_agents.user_code import file_being_imported
from gofish_env import GoFishError
from gofish_env.errors import brief
from gofish_env.io import StrPath
from gofish_train import briefing
from gofish_train.config.training import Config
from gofish_train.distributed import launching
from gofish_train.distributed.group import LostWorkerError, WorkerGroup
from gofish_train.distributed.torchrun import is_torchrun_follower, torchrun_rank_and_count
from gofish_train.learner import Checkpoint, Learner
from gofish_train.networks.playing import DivergedError
from gofish_train.runs.code import RunCode
from gofish_train.runs.final_report import FinalReport
from gofish_train.runs.folder import RunFolder
from gofish_train.runs.recorder import Progress, Recorder


def train(
    config: Config | StrPath,
    out: StrPath,
    *,
    resume: bool = False,
    overwrite: bool = False,
    progress: Callable[[Progress], object] | None = None,
) -> Any:
    """Train with `config.algorithm` in the folder `out`, and return the policy that is saved there.

    That is a `Policy`, or for a network of your own, an agent with the trained `module`. The run
    ends with `config.report_games` games against each bot and opponent, for `results.json`.

    Ctrl-C and SIGTERM save a checkpoint, and then raise `KeyboardInterrupt`. If the loss stops
    being finite, or a worker dies, it raises `GoFishError`, and the last checkpoint stays as it
    was. Under `torchrun` every rank calls this, and rank 0 alone writes to `out`.

    Example:
        ```python
        policy = train(Config(algorithm="ppo", steps=500_000), "runs/first")
        ```

    Args:
        config: the settings, or the path of a TOML file of them.
        resume: go on from the folder's last whole checkpoint. The config and the code that it names
            must be the run's own, but for `steps`, `device`, `threads`, `workers` and how it is
            measured and saved.
        overwrite: replace the run that the folder holds.
        progress: called after each rollout. What it raises ends the run, and reaches the caller.
    """
    if isinstance(config, str | os.PathLike):
        config = Config.from_file(config)
    if not isinstance(config, Config):
        raise GoFishError(f"config must be a Config or a file's path, not {brief(config)}")
    if is_torchrun_follower():
        return follow_under_torchrun(config, RunFolder(out) if resume else None).policy()
    return train_and_report(config, RunFolder(out), resume, overwrite, progress).policy


def train_loop(learner: Learner, recorder: Recorder | None) -> None:
    """Train until the config's steps are done. Only rank 0 has a recorder.

    Ctrl-C or SIGTERM at any worker saves a checkpoint, and raises `KeyboardInterrupt` in them all.
    """
    config = learner.config
    with _stop_requests() as stop:
        while learner.steps < config.steps:
            outcome = learner.improve()
            is_due = learner.steps >= config.steps or learner.has_passed(config.checkpoint_every)
            checkpoint = learner.checkpoint() if is_due else None
            if recorder:
                recorder.record(outcome, checkpoint)
            if learner.workers.any(stop.is_set()):
                if not is_due:
                    checkpoint = learner.checkpoint()
                    if recorder:
                        recorder.save(checkpoint)
                learner.workers.wait_for_all()  # `torchrun` ends rank 0 once another has left
                raise KeyboardInterrupt


def train_and_report(
    config: Config,
    folder: RunFolder,
    resume: bool,
    overwrite: bool,
    progress: Callable[[Progress], object] | None,
    measuring: Callable[[int], None] | None = None,
) -> FinalReport:
    """Do as `train` does on rank 0, and return the final report.

    Args:
        measuring: called with each number of the report's games that has ended.
    """
    if file := file_being_imported():
        raise GoFishError(
            f"{file} starts a training run as it is imported: put that call under "
            "`if __name__ == '__main__':`"
        )
    if resume and overwrite:
        raise GoFishError("choose one of --resume and --overwrite")
    if (count := torchrun_rank_and_count()[1]) > 1:
        config = config.replace(workers=count)
    with contextlib.ExitStack() as stack:
        stack.enter_context(_own_globals(config.threads))
        if resume:
            folder.config()  # which refuses a folder that holds no run, before the lock makes one
            stack.enter_context(folder.held())
        else:
            folder.check_free(overwrite)
        code = RunCode(config, folder.path if resume else None)
        config = code.completed_config
        resumed = _checkpoint_to_resume(folder, config, code) if resume else None

        workers = stack.enter_context(_workers(code.loaded(config)))
        briefing.send(workers, config, code, resumed)
        learner = Learner(code.loaded(config), resumed, workers)
        resumed_steps = learner.steps

        def open_folder() -> None:
            if not resume:
                stack.enter_context(folder.held())
                folder.check_free(overwrite)  # another run may have begun here meanwhile
                if overwrite:
                    folder.clear()
            elif folder.config().steps <= resumed_steps < config.steps:
                _keep_finished_policy(folder, resumed_steps)
            folder.describe(config)
            code.write(folder.path)

        recorder = Recorder(learner, config, code, folder, resumed, open_folder, progress)
        try:
            train_loop(learner, recorder)
        except KeyboardInterrupt:
            recorder.draw()
            raise
        except (DivergedError, LostWorkerError) as error:
            kept = "It had reached no checkpoint"
            if steps := recorder.saved_steps:
                kept = f"{folder.path} keeps its last good checkpoint, from step {steps:,}"
            raise GoFishError(f"{error}. {kept}") from None
        return recorder.report(measuring)


def check_resumable(config: Config, folder: RunFolder) -> None:
    """Raise the error that resuming would, without training. This runs the config's code."""
    code = RunCode(config, folder.path)
    code.check_unchanged(folder.path)
    folder.check_resumable(code.completed_config)


def follow_under_torchrun(own: Config | None, resumed: RunFolder | None) -> Learner:
    """Train as any rank but 0 under `torchrun`, until the run is done.

    Args:
        own: the config that this process was given, if it could read one. Only its code is run.
        resumed: the folder that it was told to resume, which this machine may not have.
    """
    workers = launching.join_torchrun()
    received = briefing.receive(workers)
    config = briefing.checked_config(received, own, resumed.path if resumed else None)
    return follow(workers, config, received.checkpoint)


def follow(workers: WorkerGroup, config: Config, checkpoint: Checkpoint | None) -> Learner:
    """Train as any rank but 0."""
    with _own_globals(config.threads):
        learner = Learner(config, checkpoint, workers)
        train_loop(learner, None)
    return learner


def _checkpoint_to_resume(folder: RunFolder, config: Config, code: RunCode) -> Checkpoint | None:
    code.check_unchanged(folder.path)
    folder.check_resumable(config)
    if not (saved := folder.last_checkpoint()):
        return None
    tensors, about = saved
    if config.steps + config.rollout_size <= about["steps"]:
        raise GoFishError(
            f"{folder.path} has trained for {about['steps']:,} steps already, so steps cannot "
            f"become {config.steps:,}. To finish it where it stands, set steps to the first number"
        )
    # A checkpoint of an earlier release does not say how far its schedules had gone. The folder's
    # config may have been given more steps since, so the checkpoint's own comes first.
    own_config = about.get("policy", {}).get("provenance", {}).get("config", {})
    planned = own_config.get("steps", folder.config().steps)
    about.setdefault("progress", min(about["steps"] / planned, 1))
    return Checkpoint(dict(tensors), about)


def _keep_finished_policy(folder: RunFolder, steps: int) -> None:
    logging.getLogger("gofish").warning(
        "The policy that finished at step %s is kept as %s. Its schedules had run out, so they go "
        "on as in a run that was this long from the start.",
        f"{steps:,}",
        folder.keep_finished(steps),
    )


def _workers(config: Config) -> contextlib.AbstractContextManager[WorkerGroup]:
    if torchrun_rank_and_count()[1] > 1:
        return contextlib.nullcontext(launching.join_torchrun())
    if config.workers > 1:
        return launching.local_workers(config.workers, "gofish_train.local_worker", config)
    return contextlib.nullcontext(WorkerGroup())


@contextlib.contextmanager
def _own_globals(threads: int) -> Iterator[None]:
    """Give the caller back its global generators and its thread count afterwards."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        with generators_kept():
            yield
    finally:
        torch.set_num_threads(before)


@contextlib.contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Turn Ctrl-C or SIGTERM into a flag, so that no update is cut in half.

    Only a second Ctrl-C insists. SIGTERM often comes twice: from SLURM, and again from `torchrun`.
    """
    stop = threading.Event()

    def request(number: int, _: object) -> None:
        if stop.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        stop.set()

    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    handlers = {number: signal.signal(number, request) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
