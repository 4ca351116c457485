"""What an algorithm learns from: a rollout of moves, and batches of those moves as tensors."""

import dataclasses
import functools
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gofish_env import GoFishError, Layout, seat_advantages
from gofish_train.networks import ILLEGAL

Floats = NDArray[np.float32]
Masks = NDArray[np.int8]
Indices = NDArray[np.intp]


class Positions(NamedTuple):
    """The positions in which `Algorithm.act` chooses, as arrays with a row for each game."""

    seats: NDArray[np.int64]
    """This is the seat that is to move. It is 0 in a game in which the learner has only one."""
    observations: Floats
    """This is what that seat sees."""
    masks: Masks
    """This holds 1 for each of its legal actions."""
    logits: Floats
    """This is what `Algorithm.network` gives each action. An illegal one has -1e8."""
    values: Floats
    """This is what that network expects the seat to earn."""


@dataclasses.dataclass(eq=False)
class Rollout:
    """The learner's moves since its last update, as NumPy arrays that begin [steps, games].

    A move's outcome is known only when its seat moves again, or its game ends. So the first steps,
    one for each of the learner's seats, hold the moves that the last rollout left waiting. Most
    algorithms need not mind that, and call `moves`. The arrays are new each time, so they can
    be kept.
    """

    seats: NDArray[np.int64]
    """This is the seat that moved, or -1 in a first step where no move was waiting."""
    rewards: Floats
    """This is what the move paid each of the learner's seats, as [steps, games, seats]."""
    terminated: NDArray[np.bool_]
    """This says whether the game ended with the move."""
    observations: Floats
    """This is what the seat saw."""
    masks: Masks
    """This holds 1 for each of its legal actions."""
    states: Floats
    """This is the hidden state that the seat brought to the move. It may have length 0."""
    actions: NDArray[np.int64]
    """This is the action that it took."""
    logits: Floats
    """This is what the network gave each action at the time."""
    values: Floats
    """This is what the network expected the seat to earn at the time."""
    hidden_hands: Floats
    """This holds every hand, as [steps, games, players, wants], from the mover's own round to the
    left. It has no players unless the algorithm sets `needs_hidden_hands`."""
    catches: Masks
    """This holds 1 for each action whose target holds what it asks for. It has no actions unless
    the algorithm sets `needs_hidden_hands`."""
    next_observations: Floats
    """This is what the seat to move sees after the last step, as [games, size]."""
    next_masks: Masks
    """These are that seat's legal actions."""
    layout: Layout
    """This is the rules and the observation that it was played under."""
    device: torch.device
    """This is where `moves` puts its tensors."""

    def moves(self, values: Floats, gamma: float, gae_lambda: float) -> "Moves":
        """Return the moves whose outcome is known, each with its advantage and its return.

        Every move is among these in exactly one rollout. The advantage is the generalised one
        (GAE), taken along the moves of the seat that made it.

        Args:
            values: the worth of each move's position, as [steps, games], such as `self.values`.
            gamma: the discount from one of a seat's moves to its next.
            gae_lambda: 0 looks one move ahead, and 1 as far as the game or the rollout goes.
        """
        values = np.asarray(values)
        advantages, known = seat_advantages(
            self.seats, values, self.rewards, self.terminated, gamma, gae_lambda
        )
        indices = np.flatnonzero(known)
        returns = (advantages + values).take(indices).astype(np.float32, copy=False)
        return Moves(
            self,
            indices,
            torch.as_tensor(advantages.take(indices), device=self.device),
            torch.as_tensor(returns, device=self.device),
        )


@dataclasses.dataclass(eq=False)
class Moves:
    """Some moves of a rollout, as tensors with a row for each. `moves[rows]` picks some of them.

    A tensor is gathered from the rollout when it is first read, so unused ones cost nothing.
    """

    rollout: Rollout
    """This is where the moves are from."""
    indices: Indices
    """This is each move's place there, counted along the rows of [steps, games]."""
    advantages: Tensor
    """This is how much better each move turned out than its position's value."""
    returns: Tensor
    """This is the position's value plus that advantage, which is a critic's target."""
    weights: Tensor | None = None
    """This is each move's weight in `mean`, if they were not all equally likely to be drawn."""

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, rows: Any) -> "Moves":
        chosen = np.arange(len(self))[rows.cpu().numpy() if isinstance(rows, Tensor) else rows]
        index = torch.as_tensor(chosen, device=self.rollout.device)
        return Moves(
            self.rollout,
            self.indices[chosen],
            self.advantages.index_select(0, index),
            self.returns.index_select(0, index),
            None if self.weights is None else self.weights.index_select(0, index),
        )

    def mean(self, each: Tensor) -> Tensor:
        """Average a number for each move, and correct for how the moves were drawn."""
        return each.mean() if self.weights is None else self.weights @ each

    @functools.cached_property
    def observations(self) -> Tensor:
        """What each mover saw, as float32 [moves, size]."""
        return self._gather(self.rollout.observations)

    @functools.cached_property
    def masks(self) -> Tensor:
        """Which actions were legal, as bool [moves, actions]."""
        return self._gather(self.rollout.masks.view(np.bool_))

    @functools.cached_property
    def states(self) -> Tensor:
        """The hidden state that each mover brought, as [moves, state_size], with no gradient."""
        return self._gather(self.rollout.states)

    @functools.cached_property
    def actions(self) -> Tensor:
        """The action that each mover took, as int64 [moves]."""
        return self._gather(self.rollout.actions)

    @functools.cached_property
    def played(self) -> "Outputs":
        """What the network gave when the moves were played."""
        return Outputs(self._gather(self.rollout.logits), self._gather(self.rollout.values))

    @functools.cached_property
    def hidden_hands(self) -> Tensor:
        """Every hand, as [moves, players, wants], with the mover's own first.

        A hand is its number of cards of each rank over the number of suits, or under exact-card
        asks a 1 for each card. The `sorted` observation numbers its actions in another order, so to
        match hands with actions, read `catches`.
        """
        return self._gather_hidden(self.rollout.hidden_hands)

    @functools.cached_property
    def catches(self) -> Tensor:
        """Whether each action's target holds what it asks for, as bool [moves, actions]."""
        return self._gather_hidden(self.rollout.catches.view(np.bool_))

    def _gather_hidden(self, array: NDArray[Any]) -> Tensor:
        if not array.size:
            raise GoFishError("to read the hands, set needs_hidden_hands = True in your class")
        return self._gather(array)

    def _gather(self, array: NDArray[Any]) -> Tensor:
        rows = array.reshape(self.rollout.seats.size, *array.shape[2:])
        return torch.as_tensor(rows.take(self.indices, axis=0), device=self.rollout.device)


class Outputs:
    """A network's outputs for a batch of moves, and the probabilities that they stand for.

    Args:
        logits: a score for each action, as [moves, actions].
        values: what each mover can expect to earn, as [moves].
        masks: if given, the logits of illegal actions become -1e8.
    """

    def __init__(self, logits: Tensor, values: Tensor, masks: Tensor | None = None) -> None:
        self.logits = logits if masks is None else logits.masked_fill(~masks, ILLEGAL)
        self.values = values

    # PyTorch's softmax over a short last axis is several times slower than over the first.
    @functools.cached_property
    def log_probs(self) -> Tensor:
        """The log-probability of each action, as [moves, actions]."""
        return self.logits.T.log_softmax(dim=0).T

    @functools.cached_property
    def probs(self) -> Tensor:
        """The probability of each action, as [moves, actions]."""
        return self.logits.T.softmax(dim=0).T

    def log_prob(self, actions: Tensor) -> Tensor:
        """Return the log-probability of one action for each move."""
        return self.log_probs.T.gather(0, actions[None])[0]

    def entropy(self) -> Tensor:
        """Return the entropy of each move's probabilities."""
        return -(self.probs * self.log_probs).sum(dim=1)

    def divergence(self, other: "Outputs") -> Tensor:
        """Return KL(self ‖ other) for each move."""
        return (self.probs * (self.log_probs - other.log_probs)).sum(dim=1)
