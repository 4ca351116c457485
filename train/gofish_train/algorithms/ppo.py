"""Proximal policy optimisation (Schulman et al., arXiv 1707.06347), for every seat it plays."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gofish_agents import Policy
from gofish_env import seat_advantages
from gofish_train.algorithms.acting import Actor, draw, masked_forward
from gofish_train.algorithms.base import TorchLearner
from gofish_train.algorithms.learner import LOSS, PLAYING, Outcome, Table
from gofish_train.algorithms.recurrence import RolloutStates
from gofish_train.algorithms.rollouts import Games
from gofish_train.config.training import Config, LeagueConfig

_FIGURES = (LOSS, "train/policy_gradient_loss", "train/value_loss", "train/entropy", "train/kl")
_LEAST_PRIORITY = 0.2
"""Added to each move's advantage, in standard deviations, so that no move's weight is huge."""
_EXPLOITER_ENTROPY = 0.005
_SHARED_WITH_EXPLOITER = (
    *("rules", "table_sizes", "variants", "observation", "history_length", "reward"),
    *("network", "activation", "steps", "rollout_steps", "batch_size", "epochs", "update_share"),
    *("learning_rate", "final_learning_rate", "gamma", "gae_lambda", "value_weight"),
    *("clip_range", "max_grad_norm", "device", "threads"),
)


class PPO(TorchLearner):
    NAME = "PPO"
    TRAINED = PLAYING
    """The checkpoint's group for the weights that play the rollouts and take the gradient."""

    def build(self, seed: int) -> None:
        self.net, self.optimizer = self.add_net(self.TRAINED, "adam")
        self.games = {one: Games(self.config, one, self.deal_seed(one)) for one in self.tables}
        self.states = {
            one: RolloutStates(self.config, one.layout, self.network) for one in self.tables
        }
        self.rng = np.random.default_rng(seed)
        self.kl_weight = 0.0  # `MMD` sets it
        self.exploiter = None
        if self.config.league and self.config.league.exploiter_share:
            self.exploiter = _Exploiter(self, seed)

    def rival(self) -> Policy:
        """Whom the league seats for its `current_share`."""
        return self.policy(sample=True)

    def learn(self, table: Table) -> Outcome:
        config, layout = self.config, table.layout
        games, states = self.games[table], self.states[table]
        figures = self.exploiter.catch_up(table) if self.exploiter else {}

        # Play a rollout.
        rollout = games.begin(self.rival())
        actor = Actor(self.net, layout, config.threads)
        values = np.empty(rollout.actions.shape, np.float32)
        played = torch.empty(layout.rules.num_actions, *values.shape)
        for step in range(config.rollout_steps):
            observations, masks = games.observe(rollout, step)
            state = states.take(rollout, step)
            logits, values[step] = actor(observations, masks, state)
            played[:, step] = logits
            games.play(rollout, step, draw(logits, self.rng))
            states.put(rollout, step, state)
        finished, wins = games.finish()

        # Give each move its advantage along its own seat's moves.
        advantages, known = seat_advantages(
            rollout.seats,
            values,
            rollout.rewards,
            rollout.terminated,
            gamma=config.gamma,
            gae_lambda=config.gae_lambda,
        )
        if not known.any():
            return Outcome(finished, wins, figures)
        returns = advantages + values
        advantages = (advantages - advantages[known].mean()) / (advantages[known].std() + 1e-8)

        # Learn from minibatches of those moves.
        logged, entropy_weight, clip = [], self.entropy, config.clip_range
        for moves, weight in self._minibatches(advantages, known):
            observations, masks, actions = rollout.take(moves)
            action, advantage = self.tensor(actions)[None], self.tensor(advantages.take(moves))
            before = self.tensor(played.flatten(1).numpy().take(moves, axis=1)).log_softmax(dim=0)

            replayed = states.replay(self.net, layout, rollout, moves)
            logits, value = masked_forward(self.net, layout, observations, masks, replayed)
            log_chances, chances = logits.log_softmax(dim=0), logits.softmax(dim=0)
            log_ratios = log_chances - before
            ratio = log_ratios.gather(0, action)[0].exp()
            gain = torch.min(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage)
            policy_loss = -weight @ gain
            value_loss = weight @ (value - self.tensor(returns.take(moves))).square()
            entropy = -weight @ (chances * log_chances).sum(dim=0)
            divergence = weight @ (chances * log_ratios).sum(dim=0)
            loss = policy_loss + config.value_weight * value_loss - entropy_weight * entropy
            if self.kl_weight:
                loss = loss + self.kl_weight * divergence

            self.descend(self.optimizer, loss)
            logged.append([x.item() for x in (loss, policy_loss, value_loss, entropy, divergence)])

        figures |= dict(zip(_FIGURES, np.mean(logged, axis=0).tolist(), strict=True))
        return Outcome(finished, wins, figures | {"train/learning_rate": self.learning_rate})

    def _minibatches(
        self, advantages: NDArray[np.float32], known: NDArray[np.bool_]
    ) -> Iterator[tuple[NDArray[np.intp], Tensor]]:
        """Each epoch's moves, with weights that turn their sum into the rollout's mean."""
        moves = np.flatnonzero(known)
        chances = inclusion_chances(advantages.take(moves), self.config.update_share)
        for _ in range(self.config.epochs):
            chosen = self.rng.permutation(systematic_sample(chances, self.rng))
            if self.network.recurrent:  # a game's moves stay together, and share one replay
                games = self.config.num_envs
                chosen = chosen[self.rng.permutation(games)[moves[chosen] % games].argsort()]
            parts = max(round(len(chosen) / self.config.batch_size), 1)
            for part in np.array_split(chosen, parts):
                weights = parts / len(moves) / chances[part]
                yield moves[part], self.tensor(weights.astype(np.float32))


class _Exploiter(PPO):
    """A second network, which meets the run's policy alone, in half as many games."""

    def __init__(self, target: PPO, seed: int) -> None:
        self._target, ours = target, target.config
        settings = {key: getattr(ours, key) for key in _SHARED_WITH_EXPLOITER}
        config = Config(
            algorithm="ppo",
            league=LeagueConfig(current_share=1, snapshot_share=0),
            opponents={"random-v0": 1},  # which that share leaves no games
            hidden=target.network.hidden,
            num_envs=-(-ours.num_envs // 2),
            entropy=_EXPLOITER_ENTROPY,
            seed=seed + 1,
            **settings,
        )
        super().__init__(config, None)
        target.nets["exploiter"] = self.net
        target.optimizers["exploiter-adam"] = self.net, self.optimizer

    def rival(self) -> Policy:
        return self._target.policy(self._target.config.sample)

    def catch_up(self, table: Table) -> dict[str, float]:
        """Learn from a rollout at the target's table, and take a seat in the league there."""
        self.steps = self._target.steps
        games, wins, _ = self.learn(self.tables[self._target.tables.index(table)])
        table.league.exploiter = self.policy(sample=True)
        return {"train/exploiter_win_share": wins / games} if games else {}


def inclusion_chances(advantages: NDArray[np.float32], share: float) -> NDArray[np.float64]:
    """Each move's chance of being learnt from. They average `share`, but add up to at least 1.

    A move's gradient grows with its advantage, for the policy and for the critic alike. So drawing
    moves in that proportion, and dividing each by its chance, gives the whole rollout's gradient on
    average, with the least noise for the work.
    """
    priorities = np.abs(advantages, dtype=np.float64) + _LEAST_PRIORITY
    wanted = max(share * len(priorities), 1)
    # With the `n` largest certain, the rest share what is left. Take the least `n` that fits.
    falling = np.sort(priorities)[::-1]
    scales = (wanted - np.arange(len(falling))) / np.cumsum(falling[::-1])[::-1]
    scale = float(scales[np.argmax(scales * falling <= 1 + 1e-9)])
    return np.asarray(np.minimum(priorities * scale, 1))


def systematic_sample(chances: NDArray[np.float64], rng: np.random.Generator) -> NDArray[np.intp]:
    """Indices, each drawn with its chance, and as many as the chances add up to."""
    passed = np.floor(np.cumsum(chances) + rng.random())
    return np.flatnonzero(np.diff(passed, prepend=0))
