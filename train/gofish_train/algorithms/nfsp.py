"""Neural fictitious self-play (Heinrich and Silver, arXiv 1603.01121).

One network learns a best response by Q-learning, and another, the run's policy, learns to imitate
the average of all past best responses. Every seat shares both.
"""

import collections
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gofish_agents.neural.tensor_files import Tensors
from gofish_env import Layout, seat_advantages
from gofish_train.algorithms.acting import Actor, draw, masked_forward
from gofish_train.algorithms.base import TorchLearner
from gofish_train.algorithms.learner import LOSS, PLAYING, Outcome, Table
from gofish_train.algorithms.rollouts import Games, Rollout
from gofish_train.networks.actor_critic import ILLEGAL

_RESERVOIR = "reservoir"


class NFSP(TorchLearner):
    NAME = "NFSP"

    def build(self, seed: int) -> None:
        config, (table,) = self.config, self.tables
        self.layout, self.rng = table.layout, np.random.default_rng(seed)
        self.average, self.average_optimizer = self.add_net(PLAYING, "adam")
        self.q, self.q_optimizer = self.add_net("q", "q-adam")  # its logits are the Q-values
        self.games = Games(config, table, self.deal_seed(table))
        rollouts = -(-config.replay_size // config.rollout_size)
        self.replay = collections.deque[Rollout](maxlen=rollouts)
        self.reservoir = Reservoir(config.reservoir_size, table.layout)
        self.responding = self._draw_roles(config.num_envs)

    def learn(self, table: Table) -> Outcome:
        self.replay.append(self._play())
        q_losses, average_losses = list[float](), list[float]()
        for _ in range(self.config.epochs):
            q_losses += self._learn_response(self.replay[self.rng.integers(len(self.replay))])
            average_losses += self._learn_average()
        losses = {"train/q_loss": q_losses, "train/average_policy_loss": average_losses}
        figures = {name: float(np.mean(found)) for name, found in losses.items() if found}
        figures |= {LOSS: sum(figures.values()), "train/learning_rate": self.learning_rate}
        return Outcome(0, 0.0, figures)

    def _draw_roles(self, games: int) -> NDArray[np.bool_]:
        """For each seat of new games, whether it plays the best response throughout."""
        return self.rng.random((games, self.layout.rules.players)) < self.config.anticipation

    def _play(self) -> Rollout:
        config, rng = self.config, self.rng
        rollout = self.games.begin(self.policy(sample=True))
        average, q = (Actor(net, self.layout, config.threads) for net in (self.average, self.q))
        exploration = self.scheduled(config.exploration, 0)
        for step in range(config.rollout_steps):
            observations, masks = self.games.observe(rollout, step)
            actions = draw(average(observations, masks)[0], rng)

            responding = self.responding[np.arange(config.num_envs), rollout.seats[step]]
            games = np.flatnonzero(responding & (masks.sum(axis=1) > 1))
            seen, legal = observations[games], masks[games]
            # Asks that look alike have equal values, and the noise picks evenly among them.
            noise = rng.random(legal.shape)
            worth = q(seen, legal)[0].numpy().T
            best = np.where(worth == worth.max(axis=1, keepdims=True), noise, -1).argmax(axis=1)
            any_legal = np.where(legal, noise, ILLEGAL).argmax(axis=1)
            actions[games] = np.where(rng.random(len(games)) < exploration, any_legal, best)
            self.reservoir.add(seen, legal, best, rng)

            self.games.play(rollout, step, actions)
            ended = np.flatnonzero(rollout.terminated[step])
            self.responding[ended] = self._draw_roles(len(ended))
        return rollout

    def _learn_response(self, rollout: Rollout) -> Iterator[float]:
        """One pass of Q-learning. The target network is the Q-network as the pass finds it."""
        target = Actor(self.q, self.layout, self.config.threads)
        steps = zip(rollout.observations, rollout.masks, strict=True)
        best = np.stack([target(*step)[0].amax(dim=0).numpy() for step in steps])
        # With λ = 0, an advantage is the reward plus the seat's next best value, less this one's.
        errors, known = seat_advantages(
            rollout.seats, best, rollout.rewards, rollout.terminated, self.config.gamma, 0.0
        )
        targets, order = best + errors, self.rng.permutation(np.flatnonzero(known))
        parts = max(round(len(order) / self.config.batch_size), 1)
        for moves in np.array_split(order, parts) if len(order) else ():
            observations, masks, actions = rollout.take(moves)
            worth, _ = masked_forward(self.q, self.layout, observations, masks)
            chosen = worth.gather(0, self.tensor(actions)[None])[0]
            wanted = self.tensor(targets.take(moves))
            loss = (chosen - wanted).square().mean()
            self.descend(self.q_optimizer, loss)
            yield loss.item()

    def _learn_average(self) -> Iterator[float]:
        """Imitate about as many of the reservoir's moves as best responses make in a rollout."""
        config = self.config
        batches = max(round(config.anticipation * config.rollout_size / config.batch_size), 1)
        for _ in range(batches if self.reservoir.offered else 0):
            observations, masks, actions = self.reservoir.sample(config.batch_size, self.rng)
            logits, _ = masked_forward(self.average, self.layout, observations, masks)
            action = self.tensor(actions)[None]
            loss = -logits.log_softmax(dim=0).gather(0, action).mean()
            self.descend(self.average_optimizer, loss)
            yield loss.item()

    def state(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The replay memory is left out: it holds only recent play, and soon fills again."""
        tensors, about = super().state()
        tensors |= {f"{_RESERVOIR}/{name}": kept for name, kept in self.reservoir.kept().items()}
        return tensors, about | {_RESERVOIR: self.reservoir.offered}

    def restore(self, groups: Mapping[str, Tensors], about: Mapping[str, Any]) -> None:
        super().restore(groups, about)
        self.reservoir.offered = about[_RESERVOIR]
        for name, kept in self.reservoir.kept().items():
            kept[:] = groups[_RESERVOIR][name]


class Reservoir:
    """A sample of `size` moves, in which every move ever offered is equally likely to be."""

    def __init__(self, size: int, layout: Layout) -> None:
        self.offered, self._size = 0, size
        self._arrays: dict[str, NDArray[Any]] = {
            "observations": np.zeros((size, layout.size), np.float32),
            "masks": np.zeros((size, layout.rules.num_actions), np.int8),
            "actions": np.zeros(size, np.int64),
        }

    def kept(self) -> dict[str, NDArray[Any]]:
        return {name: array[: self.offered] for name, array in self._arrays.items()}

    def add(
        self,
        observations: NDArray[np.float32],
        masks: NDArray[np.int8],
        actions: NDArray[np.int64],
        rng: np.random.Generator,
    ) -> None:
        numbers = self.offered + np.arange(len(actions))
        places = np.where(numbers < self._size, numbers, rng.integers(numbers + 1))
        stays = places < self._size
        moves: list[NDArray[Any]] = [observations, masks, actions]
        for array, new in zip(self._arrays.values(), moves, strict=True):
            array[places[stays]] = new[stays]
        self.offered += len(actions)

    def sample(self, count: int, rng: np.random.Generator) -> list[NDArray[Any]]:
        places = rng.integers(min(self.offered, self._size), size=count)
        return [array.take(places, axis=0) for array in self._arrays.values()]
