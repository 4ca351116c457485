"""Training one config with several seeds, each in a process of its own where there are cores."""

import contextlib
import multiprocessing
import signal
from collections.abc import Callable, Iterable, Mapping, Sequence
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import NamedTuple

from rich.progress import Progress as Bars

from gofish_app import options, streams
from gofish_app.training_bar import TrainingBar, showing_bars
from gofish_env import GoFishError
from gofish_train import Config, Progress, trainer
from gofish_train.runs import RunFolder
from gofish_train.runs.code import RunCode
from gofish_train.runs.seed_folders import begun_in, seed_folder


class SeedRun(NamedTuple):
    """What one seed's training needs to be told."""

    config: Config
    folder: RunFolder
    resume: bool
    overwrite: bool
    checksums: Mapping[str, str] | None
    """For a new run, those of the user's code as it was when the command began."""

    def train(self, progress: Callable[[Progress], None], measured: Callable[[int], None]) -> None:
        """Train, unless the user's code was edited while this seed waited for its turn."""
        if self.checksums and RunCode(self.config).checksums() != self.checksums:
            raise GoFishError(
                "your code has changed since the command began, so this seed would not match the "
                "others: put the code back, and go on with --resume"
            )
        trainer.train_and_report(
            self.config, self.folder, self.resume, self.overwrite, progress, measured
        )

    def bar(self, bars: Bars) -> TrainingBar:
        """Add a bar for this seed."""
        return TrainingBar(bars, self.config, self.folder, f"seed {self.config.seed}: ")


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
        folder = seed_folder(home, seed)
        own = config.replace(seed=seed)
        if resume and folder.holds_run():
            trainer.check_resumable(own, folder)
            runs.append(SeedRun(own, folder, True, False, None))
        else:
            folder.check_free(overwrite)
            runs.append(SeedRun(own, folder, False, overwrite, RunCode(own).checksums()))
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
            with showing_bars() as bars:
                bar = run.bar(bars)
                run.train(bar.trained, bar.measured)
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
                active[reader] = _Job(run.config.seed, process, run.bar(bars))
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
    if isinstance(message, Progress):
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
            run.train(tell, tell)
    except (GoFishError, OSError) as error:
        tell(GoFishError(str(error)))
    except KeyboardInterrupt:
        raise SystemExit(130) from None
