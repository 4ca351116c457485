"""Training a network with a state: its states through a rollout, with their gradients."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gofish_env import Layout
from gofish_train.algorithms.rollouts import Rollout
from gofish_train.networks.model import Model


def replayed_states(
    model: Model, layout: Layout, rollout: Rollout, moves: NDArray[np.intp]
) -> Tensor | None:
    """The states that `model.outputs` needs for some moves, by the present weights, if any.

    Each game's moves are run seat by seat. The gradient goes back to the deal, or to the rollout's
    start.
    """
    if not rollout.states.size:
        return None
    steps, columns = np.divmod(moves, rollout.seats.shape[1])
    games, indices = np.unique(columns, return_inverse=True)
    order = rollout.seats[:, games].argsort(axis=0, kind="stable")
    ended = rollout.terminated[:, games]
    deals = np.take_along_axis(ended.cumsum(axis=0) - ended, order, axis=0)
    owners = deals * layout.rules.players + rollout.seats[order, games]
    begins = np.diff(owners, axis=0, prepend=-1) != 0
    rows = order.argsort(axis=0)[steps, indices]

    device, found = model.device, []
    state = torch.zeros(len(games), rollout.states.shape[2], device=device)
    for row, begin in zip(order[: rows.max() + 1], begins, strict=False):
        fresh = np.flatnonzero(begin)
        brought = torch.as_tensor(rollout.states[row[fresh], games[fresh]], device=device)
        state = state.index_copy(0, torch.as_tensor(fresh, device=device), brought)
        seen = rollout.observations[row, games], rollout.masks[row, games]
        for_outputs, state = model.advance(layout, *seen, state)
        found.append(for_outputs)
    wanted = torch.as_tensor(rows * len(games) + indices, device=device)
    return torch.cat(found).index_select(0, wanted)
