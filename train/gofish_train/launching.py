"""Bringing a run's workers together: those that `torchrun` started, or local ones started here."""

import contextlib
import datetime
import itertools
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import cloudpickle
import torch.distributed

from gofish_agents.user_code import wrap_user_errors
from gofish_train.algorithms import workers
from gofish_train.algorithms.workers import ALONE, LostWorkerError, Workers
from gofish_train.config.training import Config

dist: Any = torch.distributed  # whose names depend on the build, so mypy sees few of them
_START_UP = datetime.timedelta(minutes=5)
"""How long one worker waits for another to import PyTorch."""
_runs = itertools.count()
_Children = Sequence[subprocess.Popen[bytes]]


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
        _wait_for_all(store, rank, count)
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
            with wrap_user_errors("cannot send the network and the reward to the other workers"):
                sent = cloudpickle.dumps(config)  # which can hold a notebook's classes
            Path(folder, "config").write_bytes(sent)
            paths, children = os.pathsep.join(map(os.path.abspath, sys.path)), []
            for rank in range(1, config.workers):
                child = subprocess.Popen(
                    [sys.executable, "-P", "-m", "gofish_train.worker", folder, str(rank)],
                    env=os.environ | {"PYTHONPATH": paths},
                    stdin=subprocess.PIPE,  # which closes however this process ends
                    start_new_session=True,  # so a terminal's Ctrl-C reaches rank 0 alone
                )
                children.append(stack.enter_context(child))
                stack.callback(child.wait)  # which `with` cuts short after Ctrl-C
                stack.callback(child.kill)
            yield meet(folder, 0, config.workers, children)


def as_started(folder: str, rank: int) -> tuple[Config, Workers]:
    """In a process that `as_first` started. Only its user can write to that folder."""

    def end_with_first() -> None:
        os.read(0, 1)
        try:
            print(f"Worker {rank} stops: rank 0 has ended", file=sys.stderr)
        finally:
            os._exit(1)

    threading.Thread(target=end_with_first, daemon=True).start()
    config = cloudpickle.loads(Path(folder, "config").read_bytes())
    return config, meet(folder, rank, config.workers)


def meet(folder: str, rank: int, count: int, children: _Children = ()) -> Workers:
    """Local workers find each other through a file, and talk over the loopback alone."""
    gloo = dist.ProcessGroupGloo
    options = gloo._Options()  # the public way is a variable of the whole process's environment
    options._devices, options._timeout = [gloo.create_device("127.0.0.1")], workers.TIMEOUT
    with _meeting():
        store = dist.FileStore(os.path.join(folder, "meeting"), count)
        _wait_for_all(store, rank, count, children)
        return Workers(gloo(store, rank, count, options), count, rank)


def _wait_for_all(store: Any, rank: int, count: int, children: _Children = ()) -> None:
    """The store's own `wait` would notice neither Ctrl-C nor a worker's end."""
    store.set(f"ready/{rank}", "")
    deadline = time.monotonic() + _START_UP.total_seconds()
    while not store.check([f"ready/{other}" for other in range(count)]):
        if time.monotonic() > deadline or any(child.poll() is not None for child in children):
            raise LostWorkerError("it did not start")
        time.sleep(0.02)


@contextlib.contextmanager
def _meeting() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise LostWorkerError(error) from None
