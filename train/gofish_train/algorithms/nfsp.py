"""Neural fictitious self-play (Heinrich and Silver, arXiv 1603.01121).

One network learns a best response by Q-learning, and another, the run's policy, learns to imitate
the average of all past best responses. It differs from the paper in these ways:

- All seats share both networks, and both learn by Adam.
- Each epoch is one pass of Q-learning over a stored rollout, drawn at random. The target network
  is the Q-network as that pass begins.
- The reservoir keeps the best response's own choice, even where it explored, and no forced move.
- A resumed run keeps its reservoir, and starts with an empty replay memory.
"""

import collections
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gofish_env import Layout
from gofish_train.algorithms.base import TorchLearner, draw, finite
from gofish_train.algorithms.learner import ENTROPY, LOSS, Outcome
from gofish_train.algorithms.rollouts import Rollout
from gofish_train.algorithms.rulesets import Ruleset
from gofish_train.networks.actor_critic import ILLEGAL
from gofish_train.networks.model import PLAYING, Weights

_Q_LOSS, _AVERAGE_LOSS = "train/q_loss", "train/average_policy_loss"
_RESERVOIR = "reservoir"


class NFSP(TorchLearner):
    NAME = "NFSP"

    def build(self, seed: int) -> None:
        config, (ruleset,) = self.config, self.rulesets
        self.layout, self.rng = ruleset.layout, np.random.default_rng(seed)
        self.average, self.average_optimizer = self.add_model(PLAYING, "adam")
        self.q, self.q_optimizer = self.add_model("q", "q-adam")  # its logits are the Q-values
        self.games = self.make_games(ruleset)
        rollouts = -(-config.replay_size // config.rollout_size)
        self.replay = collections.deque[Rollout](maxlen=rollouts)
        self.reservoir = Reservoir(self.workers.share(config.reservoir_size), ruleset.layout)
        self.responding = self._draw_roles(self.workers.share(config.num_envs))

    def learn(self, ruleset: Ruleset) -> Outcome:
        with self.workers.apart(equal=True):
            self.replay.append(self._play())
        self.games.finish(self.replay[-1])
        logged = collections.defaultdict[str, list[float]](list)
        for _ in range(self.config.epochs):
            rollout = self.replay[self.rng.integers(len(self.replay))]
            for name, value in (*self._learn_response(rollout), *self._learn_average()):
                logged[name].append(value)
        metrics = {name: float(np.mean(values)) for name, values in logged.items()}
        metrics[LOSS] = metrics.get(_Q_LOSS, 0.0) + metrics.get(_AVERAGE_LOSS, 0.0)
        return Outcome(0, 0.0, metrics | {"train/learning_rate": self.learning_rate})

    def _draw_roles(self, games: int) -> NDArray[np.bool_]:
        """For each seat of new games, whether it plays the best response throughout."""
        return self.rng.random((games, self.layout.rules.players)) < self.config.anticipation

    def _play(self) -> Rollout:
        config, rng = self.config, self.rng
        rollout = self.games.begin(self.policy(sample=True), reuse=False)
        average, q = self.average.actor(self.layout), self.q.actor(self.layout)
        exploration = self.scheduled(config.exploration, 0)
        for step in self.games.steps:
            observations, masks, states = self.games.observe(rollout, step)
            actions = draw(finite(average(observations, masks, states))[0], rng)

            responding = self.responding[np.arange(len(actions)), rollout.seats[step]]
            if len(games := np.flatnonzero(responding & (masks.sum(axis=1) > 1))):
                seen, legal = observations[games], masks[games]
                # Asks that look alike have equal values, and the noise picks evenly among them.
                noise = rng.random(legal.shape)
                worth = finite(q(seen, legal, states[games]))[0].numpy().T
                best = np.where(worth == worth.max(axis=1, keepdims=True), noise, -1).argmax(axis=1)
                any_legal = np.where(legal, noise, ILLEGAL).argmax(axis=1)
                actions[games] = np.where(rng.random(len(games)) < exploration, any_legal, best)
                self.reservoir.add(seen, legal, best, rng)

            self.games.play(rollout, step, actions, states)
            ended = np.flatnonzero(rollout.terminated[step])
            self.responding[ended] = self._draw_roles(len(ended))
        return rollout

    def _learn_response(self, rollout: Rollout) -> Iterator[tuple[str, float]]:
        """One pass of Q-learning."""
        target = self.q.actor(self.layout)
        steps = zip(rollout.observations, rollout.masks, rollout.states, strict=True)
        best = np.stack([finite(target(*step))[0].amax(dim=0).numpy() for step in steps])
        # With λ = 0, an advantage is the reward plus the seat's next best value, less this one's.
        errors, known = rollout.advantages(best, self.config.gamma, 0.0)
        targets, order = best + errors, self.rng.permutation(np.flatnonzero(known))
        for moves in np.array_split(order, self.minibatches()):
            loss = None
            if len(moves):
                observations, masks, actions = rollout.take(
                    moves, "observations", "masks", "actions"
                )
                worth, _ = self.q.outputs(self.layout, observations, masks)
                chosen = worth.gather(0, self.tensor(actions)[None])[0]
                loss = (chosen - self.tensor(targets.take(moves))).square().mean()
                yield _Q_LOSS, loss.item()
            self.descend(self.q_optimizer, loss)

    def _learn_average(self) -> Iterator[tuple[str, float]]:
        """Imitate about as many of the reservoir's moves as best responses make in a rollout."""
        for _ in range(self.minibatches(self.config.anticipation)):
            loss = None
            if self.reservoir.offered:
                count = self.workers.share(self.config.batch_size)
                observations, masks, actions = self.reservoir.sample(count, self.rng)
                logits, _ = self.average.outputs(self.layout, observations, masks)
                log_probs = logits.log_softmax(dim=0)
                loss = -log_probs.gather(0, self.tensor(actions)[None]).mean()
                yield _AVERAGE_LOSS, loss.item()
                yield ENTROPY, -(logits.softmax(dim=0) * log_probs).sum(dim=0).mean().item()
            self.descend(self.average_optimizer, loss)

    def state(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The replay memory is left out: it holds only recent play, and soon fills again."""
        tensors, about = super().state()
        for name, kept in self.reservoir.kept().items():
            tensors[f"{_RESERVOIR}/{name}"] = self.workers.concatenate(kept)
        offered, held = self.workers.sum([self.reservoir.offered, len(kept)]).astype(int).tolist()
        # Some workers' parts may be full before the whole is.
        return tensors, about | {_RESERVOIR: held if held < self.config.reservoir_size else offered}

    def restore(self, groups: Mapping[str, Weights], about: Mapping[str, Any]) -> None:
        super().restore(groups, about)
        self.reservoir.offered = self.workers.share(about[_RESERVOIR])
        for name, kept in self.reservoir.kept().items():
            kept[:] = groups[_RESERVOIR][name][self.workers.rank :: self.workers.count]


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
        slots = np.where(numbers < self._size, numbers, rng.integers(numbers + 1))
        stays = slots < self._size
        moves: list[NDArray[Any]] = [observations, masks, actions]
        for array, new in zip(self._arrays.values(), moves, strict=True):
            array[slots[stays]] = new[stays]
        self.offered += len(actions)

    def sample(self, count: int, rng: np.random.Generator) -> list[NDArray[Any]]:
        slots = rng.integers(min(self.offered, self._size), size=count)
        return [array.take(slots, axis=0) for array in self._arrays.values()]
