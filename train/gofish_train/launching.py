"""Bringing a run's workers together: those that `torchrun` started, or local ones started here."""

import contextlib
import datetime
import itertools
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

import cloudpickle
import torch.distributed as dist

from gofish_train.algorithms import workers
from gofish_train.algorithms.workers import ALONE, LostWorkerError, Workers
from gofish_train.config.training import Config

_START_UP = datetime.timedelta(minutes=5)
"""How long one machine waits for another to import PyTorch."""
_runs = itertools.count()


def torchrun_rank_and_count() -> tuple[int, int]:
    """(0, 1) for a process that `torchrun` did not start."""
    if not dist.is_torchelastic_launched():
        return 0, 1
    return int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])


@contextlib.contextmanager
def under_torchrun() -> Iterator[Workers]:
    rank, count = torchrun_rank_and_count()
    with _meeting():
        shared, _, _ = next(dist.rendezvous("env://", timeout=_START_UP))
        restarts = os.environ["TORCHELASTIC_RESTART_COUNT"]
        store = dist.PrefixStore(f"gofish/{restarts}/{next(_runs)}", shared)
        store.set(f"ready/{rank}", "")
        store.wait([f"ready/{other}" for other in range(count)], _START_UP)
        group = dist.ProcessGroupGloo(store, rank, count, workers.TIMEOUT)
    yield Workers(group, int(os.environ["LOCAL_WORLD_SIZE"]), int(os.environ["LOCAL_RANK"]))


@contextlib.contextmanager
def as_first(config: Config) -> Iterator[Workers]:
    """Be rank 0. Any workers that this starts are ended when the block is."""
    if torchrun_rank_and_count()[1] > 1:
        with under_torchrun() as joined:
            yield joined
    elif config.workers == 1:
        yield ALONE
    else:
        with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
            with open(os.path.join(folder, "config"), "wb") as file:
                cloudpickle.dump(config, file)  # which can hold a notebook's classes
            paths = os.pathsep.join(map(os.path.abspath, sys.path))
            for rank in range(1, config.workers):
                child = subprocess.Popen(
                    [sys.executable, "-P", "-m", "gofish_train.worker", folder, str(rank)],
                    env=os.environ | {"PYTHONPATH": paths},
                    stdin=subprocess.DEVNULL,
                    start_new_session=True,  # so a terminal's Ctrl-C reaches rank 0 alone
                )
                stack.callback(child.wait)
                stack.callback(child.kill)
            yield meet(folder, 0, config.workers)


def as_started(folder: str, rank: int) -> tuple[Config, Workers]:
    """In a process that `as_first` started. Only its user can write to that folder."""
    with open(os.path.join(folder, "config"), "rb") as file:
        config = cloudpickle.load(file)
    return config, meet(folder, rank, config.workers)


def meet(folder: str, rank: int, count: int) -> Workers:
    """Local workers find each other through a file, and talk over the loopback alone."""
    gloo: Any = dist.ProcessGroupGloo
    options = gloo._Options()  # the public way is a variable of the whole process's environment
    options._devices, options._timeout = [gloo.create_device("127.0.0.1")], workers.TIMEOUT
    with _meeting():
        store = dist.FileStore(os.path.join(folder, "meeting"), count)
        return Workers(gloo(store, rank, count, options), count, rank)


@contextlib.contextmanager
def _meeting() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise LostWorkerError(error) from None
