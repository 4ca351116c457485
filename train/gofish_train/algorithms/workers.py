"""The processes that train one run, and what they do together through `torch.distributed`.

Every worker must call these methods in the same order. No pickle travels between them.
"""

import contextlib
import datetime
import io
import os
import re
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from gofish_env import GoFishError

TIMEOUT = datetime.timedelta(seconds=40)
"""A worker that is silent for this long has hung."""
_SMALL_BYTES = 2**19
_SPIN_SECONDS = 0.01 if hasattr(os, "sched_yield") else -1
"""A short wait is spent awake, since a core that has slept is slow to start again."""
_BEATS = 8
"""How often in that time a busy worker says that it is alive."""


class LostWorkerError(GoFishError):
    def __init__(self, cause: object) -> None:
        # Gloo starts its messages with the place in its own source.
        brief = re.sub(r"^\[.*?\] ", "", str(cause)).split(". ")[0]
        super().__init__(f"a worker has died or hung ({brief})")


class Workers:
    """This process's view of the group. Rank 0 alone reads and writes the run's folder.

    Args:
        group: None for a single worker.
        local_count: how many of the workers share this machine.
        local_rank: this one's index among those.
    """

    def __init__(self, group: Any = None, local_count: int = 1, local_rank: int = 0) -> None:
        self._group, self.local_count, self.local_rank = group, local_count, local_rank
        self.rank: int = group.rank() if group else 0
        self.count: int = group.size() if group else 1
        self.warm = False
        """Whether the code is compiled, so that equal work takes each worker about as long."""

    def share(self, total: int) -> int:
        """This worker's part of a number of things. The first ranks take what is left over."""
        return len(range(self.rank, total, self.count))

    def sum(self, values: ArrayLike) -> NDArray[np.float64]:
        total = np.array(values, np.float64)
        self._add_up(torch.from_numpy(total))
        return total

    def average_gradients(self, parameters: Sequence[Tensor]) -> None:
        """In one message. A gradient that is None counts as 0."""
        if not self._group:
            return
        learnt = [one for one in parameters if one.requires_grad]
        own = [torch.zeros_like(one) if one.grad is None else one.grad for one in learnt]
        flat = torch.cat([gradient.flatten() for gradient in own]).cpu().div_(self.count)
        self._add_up(flat)
        parts = torch.split(flat, [one.numel() for one in learnt])
        for one, part in zip(learnt, parts, strict=True):
            one.grad = torch.empty_like(one).copy_(part.view(one.shape))

    def copy_from_first(self, tensors: Iterable[Tensor]) -> None:
        for tensor in tensors if self._group else ():
            flat = tensor.detach().cpu().contiguous()
            self._together("broadcast", flat, 0)
            if not torch.equal(tensor.cpu(), flat):  # an expanded constant cannot be written to
                tensor.detach().copy_(flat)

    def broadcast(self, data: bytes, source: int = 0) -> bytes:
        """What the worker of that rank passed."""
        (size,) = self.sum([len(data) * (self.rank == source)]).astype(int)
        received = bytearray(data if self.rank == source else size)
        self._together("broadcast", torch.from_numpy(np.frombuffer(received, np.uint8)), source)
        return bytes(received)

    def concatenate(self, rows: NDArray[Any]) -> NDArray[Any]:
        """Every worker's rows, on rank 0. The others get their own back."""
        parts = [rows]
        for source in range(1, self.count):
            np.save(own := io.BytesIO(), rows[: len(rows) * (self.rank == source)])
            sent = self.broadcast(own.getvalue(), source)
            parts += [np.load(io.BytesIO(sent))] if self.rank == 0 else []
        return np.concatenate(parts) if len(parts) > 1 else rows

    @contextlib.contextmanager
    def apart(self, equal: bool = False) -> Iterator[None]:
        """Work that each does alone, however long, with no other call here. All leave it together.

        Args:
            equal: all have the same amount. Then one that takes twice as long as this worker, and
                `TIMEOUT` longer, has hung even though it answers.
        """
        if not self._group:
            yield
            return
        began, done, faults = time.monotonic(), threading.Event(), []

        def say_busy() -> None:
            try:
                while not done.wait(TIMEOUT.total_seconds() / _BEATS):
                    self.sum([1])
            except LostWorkerError as fault:
                faults.append(fault)

        beating = threading.Thread(target=say_busy, daemon=True)
        beating.start()
        try:
            yield
        finally:
            done.set()
            beating.join()
        for fault in faults:
            raise fault
        ended = time.monotonic()
        deadline = ended + max(TIMEOUT.total_seconds(), ended - began)
        while self.sum([0])[0]:
            if equal and self.warm and time.monotonic() > deadline:
                raise LostWorkerError("its rollout does not end")

    def _add_up(self, tensor: Tensor) -> None:
        """In place. Gathering takes half the round trips of gloo's ring, but more bytes."""
        if tensor.nbytes * self.count > _SMALL_BYTES:
            self._together("allreduce", tensor)
        elif self._group:
            parts = tensor.new_empty(self.count, *tensor.shape)
            self._together("allgather", [list(parts)], [tensor])
            np.sum(parts.numpy(), axis=0, out=tensor.numpy())

    def _together(self, operation: str, *arguments: Any) -> None:
        if not self._group:
            return
        try:
            work = getattr(self._group, operation)(*arguments)
            patience = time.monotonic() + _SPIN_SECONDS
            while not work.is_completed() and time.monotonic() < patience:
                os.sched_yield()
            work.wait()
        except RuntimeError as error:
            raise LostWorkerError(error) from None


ALONE = Workers()
