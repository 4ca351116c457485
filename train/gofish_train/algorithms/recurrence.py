"""Training a recurrent network: its states through a rollout, with their gradients."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gofish_agents.neural.networks import Network
from gofish_env import Layout
from gofish_train.algorithms.rollouts import Rollout
from gofish_train.config.training import Config
from gofish_train.networks.actor_critic import ActorCritic


class RolloutStates:
    """The state of each seat of each game in play, and those that a rollout's moves began with."""

    def __init__(self, config: Config, layout: Layout, network: Network) -> None:
        games, size = config.num_envs, network.architecture.state_size(layout)
        self._kept = np.zeros((games, layout.rules.players, size), np.float32)
        self._brought = np.zeros((config.rollout_steps, games, size), np.float32)
        self._games = np.arange(games)

    def take(self, rollout: Rollout, step: int) -> NDArray[np.float32]:
        """Copies of the acting seats' states."""
        self._brought[step] = states = self._kept[self._games, rollout.seats[step]]
        return np.asarray(states)

    def put(self, rollout: Rollout, step: int, states: NDArray[np.float32]) -> None:
        """Keep the acting seats' states after their moves, and wipe those of games that ended."""
        self._kept[self._games, rollout.seats[step]] = states
        self._kept[rollout.terminated[step]] = 0

    def replay(
        self, net: ActorCritic, layout: Layout, rollout: Rollout, moves: NDArray[np.intp]
    ) -> Tensor | None:
        """The states after some moves' observations, by the present weights, if there are any.

        Each game's moves are run seat by seat. The gradient goes back to the deal, or to the
        rollout's start.
        """
        if not net.network.recurrent:
            return None
        device = next(net.parameters()).device
        steps, columns = np.divmod(moves, len(self._games))
        games, places = np.unique(columns, return_inverse=True)
        order = rollout.seats[:, games].argsort(axis=0, kind="stable")
        ended = rollout.terminated[:, games]
        deals = np.take_along_axis(ended.cumsum(axis=0) - ended, order, axis=0)
        owners = deals * layout.rules.players + rollout.seats[order, games]
        begins = np.diff(owners, axis=0, prepend=-1) != 0

        state, states = torch.zeros(len(games), self._kept.shape[2], device=device), []
        for row, begin in zip(order, begins, strict=True):
            fresh = np.flatnonzero(begin)
            brought = torch.as_tensor(self._brought[row[fresh], games[fresh]], device=device)
            state = state.index_copy(0, torch.as_tensor(fresh, device=device), brought)
            seen = torch.as_tensor(rollout.observations[row, games], device=device)
            state = net.remember(seen, layout, state)
            states.append(state)
        wanted = order.argsort(axis=0)[steps, places] * len(games) + places
        return torch.cat(states).index_select(0, torch.as_tensor(wanted, device=device))
