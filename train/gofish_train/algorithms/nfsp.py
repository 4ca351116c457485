"""Neural fictitious self-play (Heinrich and Silver, arXiv 1603.01121).

One network learns a best response by Q-learning. Another, which is the run's policy, learns to
imitate the average of all past best responses. It differs from the paper in these ways:

- All seats share both networks, and both learn by Adam.
- Each epoch is one pass of Q-learning over a stored rollout, drawn at random. The target network
  is the Q-network as that pass begins.
- The reservoir keeps the best response's own choice, even where it explored, and no forced move.
- A resumed run keeps its reservoir, and starts with an empty replay memory.
"""

import collections
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from gofish_env import Layout
from gofish_train import Algorithm, Outputs, Positions, Rollout, WorkerGroup


class NFSP(Algorithm):
    """Fictitious self-play, in which `network` is the average policy and `q` the best response."""

    # The replay memory holds only recent play, and soon fills again.
    unsaved = ("replay", "responding", "best_response")

    def setup(self) -> None:
        """Make the Q-network, whose logits are the Q-values, and the two memories."""
        config = self.config
        self.q = self.new_network()
        self.q_optimizer = self.new_optimizer(self.q)
        self.best_response: Any = None
        rollouts = -(-config.replay_size // config.rollout_size)
        self.replay = collections.deque[Rollout](maxlen=rollouts)
        self.reservoir = Reservoir(config.reservoir_size, self.layout, self.workers)
        self.responding = self._draw_roles(self.workers.share(config.num_envs))

    def _draw_roles(self, games: int) -> NDArray[np.bool_]:
        """Decide, for each seat of new games, whether it plays the best response throughout."""
        return self.rng.random((games, self.layout.rules.players)) < self.config.anticipation

    def games_ended(self, games: NDArray[np.intp]) -> None:
        """Give the seats of the new deals their roles."""
        self.responding[games] = self._draw_roles(len(games))

    def act(self, positions: Positions) -> NDArray[np.int64]:
        """Draw from the average policy, but play ε-greedily in the seats that are responding."""
        actions = super().act(positions)
        responding = self.responding[np.arange(len(actions)), positions.seats]
        games = np.flatnonzero(responding & (positions.masks.sum(axis=1) > 1))
        if not len(games):
            return actions
        observations = positions.observations[games]
        masks = positions.masks[games]
        self.best_response = self.best_response or self.actor(self.q)
        q_values = self.best_response(observations, masks)[0]
        # Asks that look alike have equal values, and the noise picks evenly among them.
        noise = self.rng.random(masks.shape)
        best = np.where(q_values == q_values.max(axis=1, keepdims=True), noise, -1).argmax(axis=1)
        any_legal = np.where(masks, noise, -1).argmax(axis=1)
        explores = self.rng.random(len(games)) < self.scheduled(self.config.exploration, 0)
        actions[games] = np.where(explores, any_legal, best)
        self.reservoir.add(observations, masks, best, self.rng)
        return actions

    def update(self, rollout: Rollout) -> None:
        """Store the rollout, and let both networks learn from their memories."""
        self.replay.append(rollout)
        for _ in range(self.config.epochs):
            self._learn_response(self.replay[self.rng.integers(len(self.replay))])
            self._learn_average()
        self.best_response = None  # the Q-network has changed

    def _learn_response(self, rollout: Rollout) -> None:
        """Make one pass of Q-learning."""
        target = self.actor(self.q)
        steps = zip(rollout.observations, rollout.masks, strict=True)
        best = np.stack([target(*step)[0].max(axis=1) for step in steps])
        # With λ = 0, a move's return is its reward plus the best value at the seat's next move.
        for moves in self.minibatches(rollout.moves(best, self.config.gamma, gae_lambda=0)):
            q_values = self.outputs(moves, self.q).logits.gather(1, moves.actions[:, None])[:, 0]
            loss = (q_values - moves.returns).square().mean()
            self.log("q_loss", loss)
            self.descend(loss, self.q_optimizer)

    def _learn_average(self) -> None:
        """Imitate about as many of the reservoir's moves as best responses make in a rollout."""
        if not self.workers.least(self.reservoir.offered):
            return
        for _ in range(self.minibatch_count(self.config.anticipation)):
            drawn = self.reservoir.sample(self.workers.share(self.config.batch_size), self.rng)
            observations, masks, actions = (torch.as_tensor(one).to(self.device) for one in drawn)
            logits, values = self.network(observations, masks.bool())
            outputs = Outputs(logits, values, masks.bool())
            loss = -outputs.log_prob(actions).mean()
            self.log("average_policy_loss", loss)
            self.log("entropy", outputs.entropy().mean())
            self.descend(loss)


class Reservoir:
    """One worker's part of a sample, in which every move ever offered is equally likely to be.

    Args:
        size: how many moves all the workers keep between them.
    """

    def __init__(self, size: int, layout: Layout, workers: WorkerGroup) -> None:
        self.offered = 0
        self._workers = workers
        self._total_size = size
        self._size = workers.share(size)
        self._arrays: dict[str, NDArray[Any]] = {
            "observations": np.zeros((self._size, layout.size), np.float32),
            "masks": np.zeros((self._size, layout.rules.num_actions), np.int8),
            "actions": np.zeros(self._size, np.int64),
        }

    def add(
        self,
        observations: NDArray[np.float32],
        masks: NDArray[np.int8],
        actions: NDArray[np.int64],
        rng: np.random.Generator,
    ) -> None:
        """Offer some moves, each of which may replace one that is kept."""
        numbers = self.offered + np.arange(len(actions))
        slots = np.where(numbers < self._size, numbers, rng.integers(numbers + 1))
        stays = slots < self._size
        moves: list[NDArray[Any]] = [observations, masks, actions]
        for array, new in zip(self._arrays.values(), moves, strict=True):
            array[slots[stays]] = new[stays]
        self.offered += len(actions)

    def sample(self, count: int, rng: np.random.Generator) -> list[NDArray[Any]]:
        """Draw the observations, masks and actions of `count` moves."""
        slots = rng.integers(min(self.offered, self._size), size=count)
        return [array.take(slots, axis=0) for array in self._arrays.values()]

    def state_dict(self) -> dict[str, Any]:
        """Join the workers' parts for a checkpoint, so that any number of workers can resume."""
        state: dict[str, Any] = {
            name: self._workers.concatenate(array[: self.offered])
            for name, array in self._arrays.items()
        }
        offered, held = self._workers.sum([self.offered, min(self.offered, self._size)])
        # Some workers' parts may be full before the whole is.
        return state | {"offered": int(held if held < self._total_size else offered)}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Take this worker's part of what `state_dict` gave."""
        self.offered = self._workers.share(state["offered"])
        for name, array in self._arrays.items():
            array[: self.offered] = state[name][self._workers.rank :: self._workers.count]
