"""Training one config with several seeds, each in a process of its own where there are cores."""

import contextlib
import multiprocessing
import signal
from collections.abc import Iterable, Sequence
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import NamedTuple

from gofish_app import options, streams
from gofish_app.training_bar import TrainingBar, showing_bars, train_with_bar
from gofish_env import GoFishError
from gofish_train import Config, trainer
from gofish_train.runs import RunFolder


class SeedRun(NamedTuple):
    """The arguments of one seed's training."""

    config: Config
    folder: RunFolder
    resume: bool
    overwrite: bool


def seeds_in(home: Path) -> dict[int, RunFolder]:
    """Find the folder of each seed that `--seeds` has made in `home`, begun or not."""
    found = {path.name.removeprefix("seed-"): path for path in home.glob("seed-*/")}
    numbers = sorted(int(name) for name in found if name.isdecimal())
    return {seed: RunFolder(home / f"seed-{seed}") for seed in numbers}


def begun_in(home: Path) -> list[RunFolder]:
    """Find the seeds in `home` that have begun to train."""
    return [folder for folder in seeds_in(home).values() if folder.holds_run()]


def train_seeds(
    config: Config,
    home: RunFolder,
    seeds: Iterable[int],
    jobs: int | None,
    resume: bool,
    overwrite: bool,
) -> None:
    """Train a run for each seed in `home`. If some fail, the others finish before that is raised.

    Args:
        jobs: how many train at once. None stands for as many as there are cores for.
    """
    if resume and overwrite:
        raise GoFishError("choose one of --resume and --overwrite")
    if resume and not begun_in(home.path) and not home.holds_run():
        raise GoFishError(f"{home.path} holds no run to resume: leave out --resume to start one")
    if jobs is None:
        jobs = options.cores() // (config.threads * config.workers)
    with home.held():
        runs = _plan(config, home.path, seeds, resume, overwrite)
        for run in runs:  # so that --resume knows of a seed that was still waiting for its turn
            run.folder.path.mkdir(exist_ok=True)
        errors = _side_by_side(runs, jobs) if min(jobs, len(runs)) > 1 else _in_turn(runs)
    if len(errors) == len(runs) and len(set(errors.values())) == 1:  # the config is at fault
        for run in runs:
            with contextlib.suppress(OSError):
                run.folder.path.rmdir()
        raise GoFishError(errors.popitem()[1])
    if errors:
        raise GoFishError("\n".join(f"seed {seed}: {errors[seed]}" for seed in sorted(errors)))


def _plan(
    config: Config, home: Path, seeds: Iterable[int], resume: bool, overwrite: bool
) -> list[SeedRun]:
    """Describe a run for each seed. Whatever a later seed would refuse is refused now."""
    if RunFolder(home).holds_run():
        raise GoFishError(f"{home} holds a single run: choose another --out for several seeds")
    runs = []
    for seed in seeds:
        folder = RunFolder(home / f"seed-{seed}")
        run = SeedRun(config.replace(seed=seed), folder, resume and folder.holds_run(), overwrite)
        if run.resume:
            folder.check_resumable(run.config)
        else:
            folder.check_free(overwrite)
        runs.append(run)
    planned = {run.folder.path for run in runs}
    for other in begun_in(home):
        if other.path not in planned and not resume:
            raise GoFishError(
                f"{home} also holds {other.path.name}, which these seeds would not replace: add "
                "seeds to it with --resume, or choose another --out"
            )
    return runs


def _in_turn(runs: Sequence[SeedRun]) -> dict[int, str]:
    """Train each run in this process, and return the error of each seed that failed."""
    errors = {}
    for run in runs:
        try:
            train_with_bar(*run)
        except GoFishError as error:
            errors[run.config.seed] = str(error)
    return errors


class _Job(NamedTuple):
    seed: int
    process: BaseProcess
    bar: TrainingBar


def _side_by_side(runs: Sequence[SeedRun], jobs: int) -> dict[int, str]:
    """Train each run in a new process, and return the error of each seed that failed."""
    context = multiprocessing.get_context("spawn")  # PyTorch's threads do not survive a fork
    waiting = list(runs)
    active: dict[Connection, _Job] = {}
    errors: dict[int, str] = {}
    with showing_bars() as bars, contextlib.ExitStack() as stopping:
        while waiting or active:
            if waiting and len(active) < jobs:
                run = waiting.pop(0)
                reader, writer = context.Pipe(duplex=False)
                process = context.Process(target=_train_and_tell, args=(run, writer))
                with writer:
                    process.start()
                stopping.callback(process.join)
                stopping.callback(reader.close)  # at which the process saves and stops
                bar = TrainingBar(bars, run.config, run.folder, f"seed {run.config.seed}: ")
                active[reader] = _Job(run.config.seed, process, bar)
                continue
            ready = wait(list(active))
            for reader in [reader for reader in active if reader in ready]:
                if not _hear(reader, active[reader], errors):
                    del active[reader]
    return errors


def _hear(reader: Connection, job: _Job, errors: dict[int, str]) -> bool:
    """Act on a process's next message. Return False if the process has ended instead."""
    try:
        message = reader.recv()
    except EOFError:
        job.process.join()
        if job.process.exitcode:
            errors[job.seed] = f"its process ended with the status {job.process.exitcode}"
        return False
    if isinstance(message, trainer.Progress):
        job.bar.trained(message)
    elif isinstance(message, int):
        job.bar.measured(message)
    elif isinstance(message, GoFishError):
        errors[job.seed] = str(message)
    else:
        streams.note(f"seed {job.seed}: {message}")
    return True


def _train_and_tell(run: SeedRun, writer: Connection) -> None:
    """Train one seed, and send its progress, its notices and any error to the command."""

    def tell(message: object) -> None:
        try:
            writer.send(message)
        except OSError:  # the command has ended, and this makes the trainer save and stop too
            signal.raise_signal(signal.SIGTERM)

    try:
        with streams.showing_notices(tell):
            trainer.train_and_report(*run, tell, tell)
    except (GoFishError, OSError) as error:
        tell(GoFishError(str(error)))
    except KeyboardInterrupt:
        raise SystemExit(130) from None
