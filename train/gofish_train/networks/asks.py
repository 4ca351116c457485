"""The asks of a batch of observations, as the rows that the shared network scores.

An observation has only a few legal asks, so `LegalAsks` gives rows to those alone, which is several
times cheaper than a row for every action. No exporter can record that, because compiled code finds
them and their number depends on the cards. So a module that is being traced gets `AllAsks`.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gofish_agents.neural.features import AskFeatures
from gofish_agents.neural.inference import ILLEGAL
from gofish_env import Layout
from gofish_train.networks.features import ask_features


def is_traced() -> bool:
    """Say whether `torch.export`, `torch.compile` or `torch.jit.trace` is recording this call."""
    return torch.compiler.is_compiling() or bool(torch.jit.is_tracing())  # type: ignore[attr-defined, no-untyped-call]


class AllAsks:
    """This has a row for every action, and leaves the illegal ones out of each result.

    Attributes:
        rows: the features, [rows, 48].
        legal: which actions are legal, [batch, actions].
    """

    def __init__(self, observations: Tensor, layout: Layout) -> None:
        self.rows, self.legal = ask_features(observations, layout)
        self._actions = layout.rules.num_actions
        counted = self.legal.float()[:, None]
        self._shares = counted / counted.sum(dim=2, keepdim=True).clamp(min=1)

    def mean(self, rows: Tensor) -> Tensor:
        """Average the rows of each observation's legal asks, giving [batch, k]."""
        return (self._shares @ rows.reshape(-1, self._actions, rows.shape[1])).squeeze(1)

    def to_rows(self, totals: Tensor) -> Tensor:
        """Copy each observation's numbers, [batch, k], to every one of its asks' rows."""
        return totals[:, None].expand(-1, self._actions, -1).flatten(0, 1)

    def to_logits(self, scores: Tensor) -> Tensor:
        """Arrange scores [rows, 1] as [batch, actions], with `ILLEGAL` for illegal actions."""
        return torch.where(self.legal, scores.reshape(-1, self._actions), ILLEGAL)

    def to_actions(self, rows: Tensor) -> Tensor:
        """Arrange rows as [batch, actions, k], with zeros for illegal actions."""
        return rows.reshape(-1, self._actions, rows.shape[1]) * self.legal[:, :, None]

    def gather(self, parts: Sequence[Tensor]) -> Tensor:
        """Give each row its own numbers from parts [batch, targets, ranks, suits, k], side by side.

        An axis of length 1 is one along which a part does not vary.
        """
        return torch.cat(torch.broadcast_tensors(*parts), dim=4).flatten(0, 3)  # type: ignore[no-untyped-call]


_compiled_features = functools.lru_cache(maxsize=64)(AskFeatures)


class LegalAsks:
    """This gives the same results as `AllAsks`, with rows for the legal asks alone.

    Args:
        merge: let an observation's asks share a row if their features are equal. That spares a
            third of the rows, but `gather` cannot then be used.
    """

    def __init__(self, observations: Tensor, layout: Layout, merge: bool) -> None:
        asks = _compiled_features(layout)(observations.numpy(force=True), merge)
        rows = len(asks.rows)
        owners = np.empty(rows, np.int64)  # the observation that each row belongs to
        owners[asks.row_of] = asks.owners
        rows_each = np.bincount(owners, minlength=len(observations))
        shares = np.bincount(asks.row_of, minlength=rows) / np.bincount(asks.owners)[owners]

        tensor = functools.partial(torch.as_tensor, device=observations.device)
        self.rows = tensor(asks.rows)
        self._owners = tensor(owners)
        self._shares = tensor(shares, dtype=torch.float)
        self._every_row = tensor(np.arange(rows))
        self._first_rows = tensor(rows_each.cumsum() - rows_each)
        self._actions = tensor(asks.actions)
        self._row_of = tensor(asks.row_of)
        # Results are laid out as [actions, batch], in which order a softmax is much faster.
        self._places = tensor(asks.actions * len(observations) + asks.owners)
        self._shape = (layout.rules.num_actions, len(observations))

    def mean(self, rows: Tensor) -> Tensor:
        """Do as `AllAsks.mean`."""
        average = functools.partial(_sums, self._every_row, self._first_rows, self._shares)
        share_out = functools.partial(_sums, self._owners, self._every_row, self._shares)
        return _LinearMap.run(rows, average, share_out)

    def to_rows(self, totals: Tensor) -> Tensor:
        """Do as `AllAsks.to_rows`."""
        add_up = functools.partial(_sums, self._every_row, self._first_rows, None)
        return _LinearMap.run(totals, lambda each: each.index_select(0, self._owners), add_up)

    def to_logits(self, scores: Tensor) -> Tensor:
        """Do as `AllAsks.to_logits`."""
        logits = scores.new_full((self._shape[0] * self._shape[1],), ILLEGAL)
        logits.scatter_(0, self._places, scores.squeeze(1).gather(0, self._row_of))
        return logits.view(self._shape).T

    def to_actions(self, rows: Tensor) -> Tensor:
        """Do as `AllAsks.to_actions`."""
        every = rows.new_zeros(self._shape[0] * self._shape[1], rows.shape[1])
        every.index_copy_(0, self._places, rows.index_select(0, self._row_of))
        return every.unflatten(0, self._shape).transpose(0, 1)  # type: ignore[no-any-return, no-untyped-call]

    def gather(self, parts: Sequence[Tensor]) -> Tensor:
        """Do as `AllAsks.gather`."""
        axes = torch.broadcast_shapes(*(part.shape[1:4] for part in parts))  # type: ignore[no-untyped-call]
        gathered = []
        for part in parts:
            size = part.shape[1:4].numel()
            places = torch.arange(size, device=part.device)
            by_action = places.reshape(part.shape[1:4]).expand(axes).flatten()
            rows = self._owners * size + by_action.index_select(0, self._actions)
            gathered.append(part.flatten(0, 3).index_select(0, rows))
        return torch.cat(gathered, dim=1)


Asks = AllAsks | LegalAsks


def asks_of(observations: Tensor, layout: Layout, merge: bool) -> Asks:
    """Return the asks of observations [batch, size], in the quicker form unless being traced."""
    if is_traced():
        return AllAsks(observations, layout)
    return LegalAsks(observations, layout, merge)


def _sums(indices: Tensor, starts: Tensor, weights: Tensor | None, rows: Tensor) -> Tensor:
    """Sum `rows[indices] * weights` in groups, each of which begins at one of `starts`."""
    return nn.functional.embedding_bag(
        indices, rows.contiguous(), starts, mode="sum", per_sample_weights=weights
    )


class _LinearMap(torch.autograd.Function):
    """This applies a linear map whose transpose is given, since PyTorch's own gradient is slow."""

    @classmethod
    def run(
        cls,
        inputs: Tensor,
        apply: Callable[[Tensor], Tensor],
        transpose: Callable[[Tensor], Tensor],
    ) -> Tensor:
        outputs: Tensor = cls.apply(inputs, apply, transpose)  # type: ignore[no-untyped-call]
        return outputs

    @staticmethod
    def forward(context: Any, inputs: Tensor, apply: Any, transpose: Any) -> Any:
        context.transpose = transpose
        return apply(inputs.detach())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        return context.transpose(gradient), None, None
