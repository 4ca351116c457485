"""Where runs go: local processes, or a Dask cluster.

Either way a run happens in a `worker` process, with one thread. So a crash fails that run alone,
runs share no global generator, and the scores are the same on both.
"""

import concurrent.futures
import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import threading
import uuid
from collections.abc import Iterable, Iterator
from typing import Any, Protocol

from gofish_env import GoFishError
from gofish_env.errors import brief, missing_extra
from gofish_train.bench.running import dependencies

Message = dict[str, Any]
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
_CONNECT_SECONDS = 15


class _Processes:
    """Baselines reuse worker processes; a user's code may change anything, so gets its own."""

    def __init__(self) -> None:
        self._idle: list[subprocess.Popen[str]] = []
        self._all: set[subprocess.Popen[str]] = set()
        self._lock, self._closed = threading.Lock(), False

    def ask(self, request: Message) -> Message:
        reusable = not (request["run"]["sources"] or request["run"]["own_task"])
        with self._lock:
            if self._closed:
                raise concurrent.futures.CancelledError
            process = self._idle.pop() if reusable and self._idle else self._start()
        assert process.stdin is not None
        assert process.stdout is not None
        with contextlib.suppress(OSError):
            print(json.dumps(request), file=process.stdin, flush=True)
        line = process.stdout.readline()
        if not line.endswith("\n"):
            error = f"its process ended with code {self._end(process)}, and no result"
            return {"error": error, "details": error}
        reply: Message = json.loads(line)
        if reusable and "rows" in reply:
            self._idle.append(process)
        else:
            self._end(process)
        return reply

    def _start(self) -> "subprocess.Popen[str]":
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "gofish_train.bench.running.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, **_ONE_THREAD, "PYTHONHASHSEED": "0"},
            start_new_session=True,
        )
        threading.Thread(target=_end_its_children, args=[process], daemon=True).start()
        self._all.add(process)
        return process

    def _end(self, process: "subprocess.Popen[str]") -> int:
        self._all.discard(process)
        with contextlib.suppress(OSError), process:  # which closes its input, and so ends it
            pass
        return process.wait()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for process in list(self._all):
                process.kill()
            while self._idle:
                self._end(self._idle.pop())


def _end_its_children(process: "subprocess.Popen[str]") -> None:
    """Once it has ended. They hold its pipes and our standard error open, and would do for ever."""
    process.wait()
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)


class Pending(Protocol):
    def done(self) -> bool: ...


class Executor(Protocol):
    def capacity(self) -> int:
        """How many runs can be under way at once."""

    def submit(self, request: Message) -> Pending: ...

    def reply(self, pending: Any) -> Message: ...

    def states(self, keys: Iterable[str]) -> dict[str, str]:
        """`dependencies.states`, as a run would find them."""


class _Local:
    states = staticmethod(dependencies.states)

    def __init__(self, jobs: int) -> None:
        self.processes, self.threads = _Processes(), concurrent.futures.ThreadPoolExecutor(jobs)
        self._jobs = jobs

    def capacity(self) -> int:
        return self._jobs

    def submit(self, request: Message) -> Pending:
        return self.threads.submit(self.processes.ask, request)

    def reply(self, pending: "concurrent.futures.Future[Message]") -> Message:
        return pending.result()


@contextlib.contextmanager
def local(jobs: int) -> Iterator[Executor]:
    executor = _Local(jobs)
    with executor.threads, contextlib.closing(executor.processes):
        yield executor


_on_this_worker = _Processes()


def _ask_on_worker(request: str) -> str:
    return json.dumps(_on_this_worker.ask(json.loads(request)))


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
        pending: Pending = self._client.submit(_ask_on_worker, json.dumps(request), key=key)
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
    """Without a whole address, Dask would start a cluster of its own, or guess at a host."""
    found = re.fullmatch(r"(?:(?:tcp|tls)://)?(?:[\w.-]+|\[[\da-fA-F:.]+\]):(\d{1,5})", address)
    if not found or not 0 < int(found[1]) < 2**16:
        raise GoFishError(
            f"--cluster needs a scheduler's address, such as tcp://127.0.0.1:8786, "
            f"not {brief(address)}"
        )


@contextlib.contextmanager
def cluster(address: str) -> Iterator[Executor]:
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
