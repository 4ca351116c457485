"""Where runs go: to this machine's cores, or to a Dask cluster.

Either way each run gets a new process with one thread. So a crash fails that run alone, runs share
no global state, and the scores are the same in both places.
"""

import concurrent.futures
import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Protocol

from gofish_env import GoFishError
from gofish_env.errors import brief, missing_extra
from gofish_train.bench.running import dependencies

Message = dict[str, Any]
REQUEST = "request.json"
REPLY = "reply.json"
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
_CONNECT_SECONDS = 15
_POLL_SECONDS = 0.05


def _in_a_new_process(request: Message, stop: threading.Event | None = None) -> Message:
    """Have `run_process` answer a request. Setting `stop` ends it early.

    This is no `multiprocessing` child, because a Dask worker is a daemon, which may not have one.
    """
    stop = stop or threading.Event()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        Path(folder, REQUEST).write_text(json.dumps(request))
        with subprocess.Popen(
            [sys.executable, "-P", "-m", "gofish_train.bench.running.run_process", folder],
            stdin=subprocess.PIPE,  # it closes if we are killed, which ends the process
            stdout=2,  # what an algorithm prints is progress, and our own output may be JSON
            env={**os.environ, **_ONE_THREAD, "PYTHONHASHSEED": "0"},
            start_new_session=True,
        ) as process:
            while process.poll() is None and not stop.is_set():
                stop.wait(_POLL_SECONDS)
            process.kill()
            if sys.platform != "win32":  # end any children that it has left
                with contextlib.suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)
        if Path(folder, REPLY).exists():
            return dict(json.loads(Path(folder, REPLY).read_text()))
    error = f"its process ended with code {process.returncode}, and no result"
    return {"error": error, "details": error}


class Pending(Protocol):
    """A run that has been submitted."""

    def done(self) -> bool:
        """Return whether the run has ended."""


class Executor(Protocol):
    """A place where runs are done."""

    def capacity(self) -> int:
        """Return how many runs can be under way at once."""

    def submit(self, request: Message) -> Pending:
        """Start a run."""

    def reply(self, pending: Any) -> Message:
        """Return the reply of a run that has ended."""

    def states(self, keys: Iterable[str]) -> dict[str, str]:
        """Return `dependencies.states`, as a run would find them."""


class _Local:
    states = staticmethod(dependencies.states)

    def __init__(self, jobs: int) -> None:
        self.threads = concurrent.futures.ThreadPoolExecutor(jobs)
        self.stop = threading.Event()
        self._jobs = jobs

    def capacity(self) -> int:
        return self._jobs

    def submit(self, request: Message) -> Pending:
        return self.threads.submit(_in_a_new_process, request, self.stop)

    def reply(self, pending: "concurrent.futures.Future[Message]") -> Message:
        return pending.result()


@contextlib.contextmanager
def local(jobs: int) -> Iterator[Executor]:
    """Do up to `jobs` runs at once on this machine. Leaving the block ends those under way."""
    executor = _Local(jobs)
    with executor.threads:
        try:
            yield executor
        finally:
            executor.stop.set()


def _on_a_dask_worker(request: str) -> str:
    """Answer a request as text, since Dask looks inside other arguments for tasks to run."""
    return json.dumps(_in_a_new_process(json.loads(request)))


class _Cluster:
    def __init__(self, client: Any) -> None:
        self._client = client

    def _lost(self) -> GoFishError:
        return GoFishError(
            "lost the Dask scheduler. Finished runs are kept: give the same command to go on"
        )

    def _check_connected(self) -> None:
        if self._client.status != "running":
            raise self._lost()

    def capacity(self) -> int:
        self._check_connected()
        try:
            return int(sum(self._client.nthreads().values()))
        except OSError:
            raise self._lost() from None

    def submit(self, request: Message) -> Pending:
        self._check_connected()
        key = f"gofish-{request['fingerprint']}-{uuid.uuid4().hex}"
        pending: Pending = self._client.submit(_on_a_dask_worker, json.dumps(request), key=key)
        return pending

    def states(self, keys: Iterable[str]) -> dict[str, str]:
        try:
            return dict(self._client.submit(dependencies.states, [*keys], pure=False).result())
        except concurrent.futures.CancelledError:
            raise self._lost() from None

    def reply(self, pending: Any) -> Message:
        try:
            return dict(json.loads(pending.result()))
        except concurrent.futures.CancelledError:
            raise self._lost() from None
        except Exception as error:  # it killed too many workers, or they cannot import gofish-env
            text = f"{type(error).__name__}: {error}"
            return {"error": text, "details": text}


def check_address(address: str) -> None:
    """Refuse part of an address, from which Dask would start a cluster, or guess at a host."""
    found = re.fullmatch(r"(?:(?:tcp|tls)://)?(?:[\w.-]+|\[[\da-fA-F:.]+\]):(\d{1,5})", address)
    if not found or not 0 < int(found[1]) < 2**16:
        raise GoFishError(
            f"--cluster needs a scheduler's address, such as tcp://127.0.0.1:8786, "
            f"not {brief(address)}"
        )


@contextlib.contextmanager
def cluster(address: str) -> Iterator[Executor]:
    """Send runs to the Dask scheduler at this address."""
    check_address(address)
    try:
        import distributed
    except ImportError:
        raise missing_extra("--cluster", "cluster") from None
    connect: Any = distributed.Client
    try:
        client = connect(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, TypeError, RuntimeError) as error:  # the last two are faults of TLS settings
        raise GoFishError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    try:
        yield _Cluster(client)
    finally:
        client.close()
