"""The group of processes that train one run, and the messages that they exchange.

Every worker must call the group's methods in the same order. No pickle travels between workers.
"""

import contextlib
import datetime
import io
import os
import re
import threading
import time
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from gofish_env import GoFishError

PATIENCE_SECONDS = 40.0
"""Rank 0 gives up on a worker that needs this much more than twice its own time for some work."""
START_UP_SECONDS = 300.0
"""Until the first update is done, workers may still be importing and compiling."""

_POLL = datetime.timedelta(seconds=0.25)
_SMALL_BYTES = 2**19
_SPIN_SECONDS = 0.01 if hasattr(os, "sched_yield") else -1
"""A short wait is spent awake, because a core that has slept is slow to start again."""


class LostWorkerError(GoFishError):
    """Another worker's process has ended, or no longer answers."""

    def __init__(self, cause: object) -> None:
        # Gloo starts its messages with the place in its own source.
        brief = re.sub(r"^\[.*?\] ", "", str(cause)).split(". ")[0]
        super().__init__(f"a worker has died or hung ({brief})")


class WorkerGroup:
    """One process's view of the workers that train a run. An algorithm has it as `self.workers`.

    With a single worker every method is trivial, so code that uses it needs no special case.

    Args:
        backend: PyTorch's process group, or None for a single worker.
        local_count: how many of the workers share this machine.
        local_rank: this worker's index among those.

    Attributes:
        rank: this worker's index. Rank 0 alone reads and writes the run's folder.
        count: the number of workers.
        started: whether the first update is done, so that equal work takes equal time.
        checks_order: whether to check before each message that all send the same kind. That
            costs a message, so only a user's algorithm pays for it.
    """

    def __init__(self, backend: Any = None, local_count: int = 1, local_rank: int = 0) -> None:
        self._backend = backend
        self.local_count = local_count
        self.local_rank = local_rank
        self.rank: int = backend.rank() if backend else 0
        self.count: int = backend.size() if backend else 1
        self.started = False
        self.checks_order = False
        self._last_message = time.monotonic()

    def share(self, total: int) -> int:
        """Return this worker's part of a number of things. The first ranks take what is over."""
        return len(range(self.rank, total, self.count))

    def sum(self, values: ArrayLike) -> NDArray[np.float64]:
        """Add up every worker's values, element by element, and give the totals to all."""
        total = np.array(values, np.float64)
        self._add_up(torch.from_numpy(total))
        return total

    def least(self, value: int) -> int:
        """Return the smallest of the workers' values."""
        each = np.zeros(self.count)
        each[self.rank] = value
        return int(self.sum(each).min())

    def any(self, flag: bool) -> bool:
        """Return whether any worker's flag is set."""
        return bool(self.sum([flag])[0])

    def wait_for_all(self) -> None:
        """Return once every worker has reached this call."""
        self.sum([0])

    def average_gradients(self, parameters: Sequence[Tensor]) -> None:
        """Replace each gradient with the workers' mean. One that is None counts as 0."""
        if not self._backend:
            return
        gradients = []
        for parameter in (one for one in parameters if one.requires_grad):
            if parameter.grad is None:
                parameter.grad = torch.zeros_like(parameter)
            gradient = parameter.grad.resolve_conj()
            parameter.grad = gradient
            gradients.append(torch.view_as_real(gradient) if gradient.is_complex() else gradient)
        flat = torch.cat([one.flatten() for one in gradients]).cpu().div_(self.count)
        self._add_up(flat)
        parts = torch.split(flat, [one.numel() for one in gradients])
        for gradient, part in zip(gradients, parts, strict=True):
            gradient.copy_(part.view(gradient.shape))

    def copy_from_first(self, tensors: Iterable[Tensor]) -> None:
        """Overwrite each tensor with rank 0's."""
        if not self._backend:
            return
        for tensor in tensors:
            flat = tensor.detach().cpu().contiguous()
            self._broadcast(flat.reshape(-1).view(torch.uint8), 0)
            if not torch.equal(tensor.cpu(), flat):  # an expanded constant cannot be written to
                tensor.detach().copy_(flat)

    def broadcast(self, data: bytes, source: int = 0) -> bytes:
        """Return the bytes that the worker of rank `source` passed."""
        is_source = self.rank == source
        (size,) = self.sum([len(data) if is_source else 0]).astype(int)
        received = bytearray(data if is_source else size)
        if self._backend:
            self._broadcast(torch.from_numpy(np.frombuffer(received, np.uint8)), source)
        return bytes(received)

    def concatenate(self, rows: NDArray[Any]) -> NDArray[Any]:
        """Give rank 0 every worker's rows, joined. The other workers get their own back."""
        parts = [rows]
        for source in range(1, self.count):
            own = io.BytesIO()
            if self.rank == source:
                np.save(own, rows)
            sent = self.broadcast(own.getvalue(), source)
            if self.rank == 0:
                parts.append(np.load(io.BytesIO(sent)))
        return np.concatenate(parts) if len(parts) > 1 else rows

    def _broadcast(self, tensor: Tensor, source: int) -> None:
        self._check_order(tensor)
        self._exchange("broadcast", tensor, source)

    def _add_up(self, tensor: Tensor) -> None:
        """Sum in place. Gathering takes half the round trips of gloo's ring, but more bytes."""
        if not self._backend:
            return
        self._check_order(tensor)
        if tensor.nbytes * self.count > _SMALL_BYTES:
            self._exchange("allreduce", tensor)
        else:
            torch.sum(self._gather(tensor), dim=0, out=tensor)

    def _gather(self, tensor: Tensor) -> Tensor:
        parts = tensor.new_empty(self.count, *tensor.shape)
        self._exchange("allgather", [list(parts)], [tensor])
        return parts

    def _check_order(self, tensor: Tensor) -> None:
        """Refuse messages of different sizes, on which gloo would abort the process."""
        if (
            self.checks_order
            and (self._gather(torch.tensor([tensor.nbytes])) != tensor.nbytes).any()
        ):
            raise GoFishError(
                "the workers are out of step: each must call descend() equally often, whatever "
                "its own games were. self.minibatches(moves) gives all the same number"
            )

    def _exchange(self, operation: str, *arguments: Any) -> None:
        own_seconds = time.monotonic() - self._last_message
        try:
            work = getattr(self._backend, operation)(*arguments)
            self._wait(work, own_seconds)
            work.wait()
        except RuntimeError as error:
            raise LostWorkerError(error) from None
        self._last_message = time.monotonic()

    def _wait(self, work: Any, own_seconds: float) -> None:
        """Wait until a message has gone round, or has failed because a process ended.

        Time is counted in polls and not by the clock, so a pause of the whole run counts as one
        poll. The other ranks never give up, because rank 0 may be measuring, or paused by Ctrl-Z.
        """
        awake_until = time.monotonic() + _SPIN_SECONDS
        while not work.is_completed() and time.monotonic() < awake_until:
            os.sched_yield()
        seconds_left = own_seconds + (PATIENCE_SECONDS if self.started else START_UP_SECONDS)
        try:
            while not work.is_completed():
                with contextlib.suppress(RuntimeError):  # the poll's end; a failure is raised again
                    work.wait(_POLL)
                seconds_left -= _POLL.total_seconds()
                if self.rank == 0 and seconds_left < 0:
                    raise LostWorkerError("it does not answer")
        finally:
            if not work.is_completed():
                # Freeing the backend would block until the message ends, so a thread keeps it.
                threading.Thread(target=self._outlast, args=(work,), daemon=True).start()

    def _outlast(self, work: Any) -> None:
        with contextlib.suppress(RuntimeError):
            work.wait()
