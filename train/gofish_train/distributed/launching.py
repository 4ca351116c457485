"""Bringing a run's workers together: those that `torchrun` started, or local ones started here."""

import contextlib
import datetime
import ipaddress
import itertools
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import cloudpickle
import torch

from gofish_agents.user_code import wrap_user_errors
from gofish_env import GoFishError
from gofish_train.distributed.group import START_UP_SECONDS, LostWorkerError, WorkerGroup
from gofish_train.distributed.torchrun import torchrun_rank_and_count

LOOPBACK = "127.0.0.1"
JOB_FILE = "job"
_NO_TIMEOUT = datetime.timedelta(days=365)
"""Gloo's own limit goes by the clock, so a pause would reach it. `WorkerGroup` has its own."""
_runs = itertools.count()
_Children = Sequence[subprocess.Popen[bytes]]


def join_torchrun() -> WorkerGroup:
    """Meet the other processes that `torchrun` started."""
    rank, count = torchrun_rank_and_count()
    distributed = _distributed()
    with _meeting():
        timeout = datetime.timedelta(seconds=START_UP_SECONDS)
        shared, _, _ = next(distributed.rendezvous("env://", timeout=timeout))
        restarts = os.environ["TORCHELASTIC_RESTART_COUNT"]
        store = distributed.PrefixStore(f"gofish/{restarts}/{next(_runs)}", shared)
        route = _route_to(os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))
        routes = [json.loads(one) for one in _greet(store, rank, count, json.dumps(route))]
        if "GLOO_SOCKET_IFNAME" in os.environ:
            backend = distributed.ProcessGroupGloo(store, rank, count, _NO_TIMEOUT)
        else:
            backend = _backend(store, rank, count, reachable_address(route[0], routes))
    return WorkerGroup(backend, int(os.environ["LOCAL_WORLD_SIZE"]), int(os.environ["LOCAL_RANK"]))


def reachable_address(own: str, routes: Sequence[Sequence[str]]) -> str:
    """Choose the address at which the other machines can reach this one.

    Debian resolves a machine's own name to 127.0.1.1, so the first machine cannot tell its address
    by itself. It takes the one by which another machine reaches it.

    Args:
        own: the address from which this process reaches the first machine.
        routes: for every rank, the two ends of its route to the first machine.
    """
    candidates = [own, *(far_end for _, far_end in routes)]
    return next((one for one in candidates if not ipaddress.ip_address(one).is_loopback), own)


def _route_to(host: str, port: int) -> tuple[str, str]:
    """Return both ends of the route to a host. Connecting a datagram socket sends nothing."""
    found = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)
    family, kind, _, _, address = min(found, key=lambda one: one[0] != socket.AF_INET)
    with socket.socket(family, kind) as probe:
        probe.connect(address)
        return probe.getsockname()[0], probe.getpeername()[0]


@contextlib.contextmanager
def local_workers(count: int, module: str, job: object) -> Iterator[WorkerGroup]:
    """Start `count - 1` processes beside this one, which is rank 0, and end them with the block.

    Args:
        module: what each runs, with the meeting's folder, its rank and `count` as arguments.
        job: what each finds pickled in that folder, which only this user can write to.
    """
    _distributed()
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        with wrap_user_errors("cannot send the config's classes, functions and agents to workers"):
            Path(folder, JOB_FILE).write_bytes(cloudpickle.dumps(job))  # a notebook's classes too
        search_path = os.pathsep.join(map(os.path.abspath, sys.path))
        children = []
        for rank in range(1, count):
            child = subprocess.Popen(
                [sys.executable, "-P", "-m", module, folder, str(rank), str(count)],
                env=os.environ | {"PYTHONPATH": search_path},
                stdin=subprocess.PIPE,  # which closes however this process ends
                start_new_session=True,  # so a terminal's Ctrl-C reaches rank 0 alone
            )
            children.append(stack.enter_context(child))
            stack.callback(child.wait)  # which `with` cuts short after Ctrl-C
            stack.callback(child.kill)
        yield meet(folder, 0, count, children)


def meet(folder: str, rank: int, count: int, children: _Children = ()) -> WorkerGroup:
    """Join local workers, which find each other through a file and talk over the loopback."""
    with _meeting():
        store = _distributed().FileStore(os.path.join(folder, "meeting"), count)
        _greet(store, rank, count, "", children)
        return WorkerGroup(_backend(store, rank, count, LOOPBACK), count, rank)


def _distributed() -> Any:
    if not torch.distributed.is_available():
        raise GoFishError("this build of PyTorch has no torch.distributed: set workers to 1")
    return torch.distributed


def _backend(store: Any, rank: int, count: int, address: str) -> Any:
    gloo = _distributed().ProcessGroupGloo
    options = gloo._Options()  # the public way is a variable of the whole process's environment
    options._devices = [gloo.create_device(address)]
    options._timeout = _NO_TIMEOUT
    return gloo(store, rank, count, options)


def _greet(store: Any, rank: int, count: int, text: str, children: _Children = ()) -> list[bytes]:
    """Post a text, and return every rank's. The store's own `wait` would not notice Ctrl-C."""
    store.set(f"ready/{rank}", text)
    keys = [f"ready/{other}" for other in range(count)]
    pause = 0.02
    for _ in range(int(START_UP_SECONDS / pause)):
        if store.check(keys):
            return [store.get(key) for key in keys]
        if any(child.poll() is not None for child in children):
            break
        time.sleep(pause)
    raise LostWorkerError("it did not start")


@contextlib.contextmanager
def _meeting() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, OSError) as error:
        raise LostWorkerError(error) from None
