"""Running a network that has a hidden state through a rollout again, for its gradients."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from gofish_env.rules import MAX_PLAYERS
from gofish_train.algorithms.rollouts import Moves
from gofish_train.networks import RecurrentNetwork


def recurrent_outputs(network: nn.Module, moves: Moves) -> tuple[Tensor, Tensor]:
    """Return the logits and values of some moves, with states made by the present weights."""
    # Most moves are run only for their states. A subclass's own `forward` must not be passed over.
    if isinstance(network, RecurrentNetwork) and type(network).forward is RecurrentNetwork.forward:
        _, after = replayed_states(moves, lambda seen, _, states: network.remember(seen, states))
        return network.read(moves.observations, after)
    before, _ = replayed_states(moves, lambda *inputs: network(*inputs)[2])
    logits, values, _ = network(moves.observations, moves.masks, before)
    return logits, values


def replayed_states(
    moves: Moves, advance: Callable[[Tensor, Tensor, Tensor], Tensor]
) -> tuple[Tensor, Tensor]:
    """Return each mover's state before its move and after it.

    Each game's moves are run seat by seat. The gradient goes back to the deal, or to the rollout's
    start.

    Args:
        advance: gives the next states from observations, masks and states.
    """
    rollout = moves.rollout
    steps, columns = np.divmod(moves.indices, rollout.seats.shape[1])
    games, game_of_move = np.unique(columns, return_inverse=True)
    order = rollout.seats[:, games].argsort(axis=0, kind="stable")
    ended = rollout.terminated[:, games]
    deals = np.take_along_axis(ended.cumsum(axis=0) - ended, order, axis=0)
    owners = deals * MAX_PLAYERS + rollout.seats[order, games]
    begins = np.diff(owners, axis=0, prepend=-1) != 0
    row_of_move = order.argsort(axis=0)[steps, game_of_move]

    def tensor(array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=rollout.device)

    before = []
    after = []
    states = torch.zeros(len(games), rollout.states.shape[2], device=rollout.device)
    for row, begin in zip(order[: row_of_move.max() + 1], begins, strict=False):
        fresh = np.flatnonzero(begin)
        brought = rollout.states[row[fresh], games[fresh]]
        before.append(states.index_copy(0, tensor(fresh), tensor(brought)))
        masks = rollout.masks[row, games].view(np.bool_)
        states = advance(tensor(rollout.observations[row, games]), tensor(masks), before[-1])
        after.append(states)
    wanted = tensor(row_of_move * len(games) + game_of_move)
    return torch.cat(before).index_select(0, wanted), torch.cat(after).index_select(0, wanted)
