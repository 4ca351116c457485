"""Proximal policy optimisation (Schulman et al., arXiv 1707.06347), for every seat it plays.

Advantages are normalised over the rollout, so `entropy` and `kl_weight` are in units of their
standard deviation.
"""

import weakref
from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gofish_agents import Agent
from gofish_train.algorithms.base import TorchLearner, draw, finite
from gofish_train.algorithms.league import League
from gofish_train.algorithms.learner import ENTROPY, LOSS, Outcome
from gofish_train.algorithms.recurrence import replayed_states
from gofish_train.algorithms.rollouts import Games
from gofish_train.algorithms.rulesets import Ruleset
from gofish_train.config.rulesets import LeagueConfig
from gofish_train.config.training import Config
from gofish_train.networks.model import PLAYING

_METRICS = (LOSS, "train/policy_gradient_loss", "train/value_loss", ENTROPY, "train/kl")
_LEAST_PRIORITY = 0.2
"""Added to each move's advantage, in standard deviations, so that no move's weight is huge."""
_EXPLOITER_ENTROPY = 0.005
_SHARED_WITH_EXPLOITER = (
    *("rules", "observation", "history_length", "reward"),
    *("network", "steps", "rollout_steps", "batch_size", "epochs", "update_share"),
    *("learning_rate", "final_learning_rate", "gamma", "gae_lambda", "value_weight"),
    *("clip_range", "max_grad_norm", "device", "threads"),
)


class PPO(TorchLearner):
    NAME = "PPO"
    TRAINED = PLAYING
    """The checkpoint's group for the weights that play the rollouts and take the gradient."""

    def build(self, seed: int) -> None:
        self.model, self.optimizer = self.add_model(self.TRAINED, "adam")
        self.games = weakref.WeakKeyDictionary[Ruleset, Games]()
        """They go when drawn rules do."""
        self.rng = np.random.default_rng(seed)
        self.kl_weight = 0.0  # `MMD` sets it
        self.exploiter = None
        if any(_is_exploited(config) for *_, config in self.config.parts):
            self.exploiter = _Exploiter(self, seed)

    def rival(self) -> Agent:
        """Whom the league seats for its `current_share`."""
        return self.policy(sample=True)

    def learn(self, ruleset: Ruleset) -> Outcome:
        config, layout, metrics = self.config, ruleset.layout, {}
        if self.exploiter and _is_exploited(ruleset.config):
            metrics = self.exploiter.catch_up(ruleset)

        # Play a rollout.
        with self.workers.apart(equal=True):
            if ruleset not in self.games:
                self.games[ruleset] = self.make_games(ruleset, self.model.state_size(layout))
            games = self.games[ruleset]
            rollout, actor = games.begin(self.rival()), self.model.actor(layout)
            for step in games.steps:
                observations, masks, states = games.observe(rollout, step)
                logits, values = finite(actor(observations, masks, states))
                rollout.logits[step], rollout.values[step] = logits.numpy().T, values.numpy()
                games.play(rollout, step, draw(logits, self.rng), states)
        finished, wins = games.finish(rollout)

        # Give each move its advantage along its own seat's moves.
        advantages, known = rollout.advantages(rollout.values, config.gamma, config.gae_lambda)
        returns = advantages + rollout.values
        own = advantages[known].astype(np.float64)
        count, total, squares = self.workers.sum(
            [len(own), float(own.sum()), float(own @ own)]
        ).tolist()
        if count:
            mean = total / count
            advantages = (advantages - mean) / (max(squares / count - mean**2, 0) ** 0.5 + 1e-8)

        # Learn from minibatches of those moves.
        logged, entropy_weight, clip = [], self.entropy, config.clip_range
        for moves, weight in self._minibatches(advantages, known, count, bool(rollout.states.size)):
            if not len(moves):
                self.descend(self.optimizer, None)
                continue
            observations, masks = rollout.take(moves, "observations", "masks")
            actions, played = map(self.tensor, rollout.take(moves, "actions", "logits"))
            advantage = self.tensor(advantages.take(moves))

            replayed = replayed_states(self.model, layout, rollout, moves)
            logits, values = self.model.outputs(layout, observations, masks, replayed)
            log_probs, probs = logits.log_softmax(dim=0), logits.softmax(dim=0)
            log_ratios = log_probs - played.T.log_softmax(dim=0)
            ratio = log_ratios.gather(0, actions[None])[0].exp()
            gain = torch.min(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage)
            policy_loss = -weight @ gain
            value_loss = weight @ (values - self.tensor(returns.take(moves))).square()
            entropy = -weight @ (probs * log_probs).sum(dim=0)
            divergence = weight @ (probs * log_ratios).sum(dim=0)
            loss = policy_loss + config.value_weight * value_loss - entropy_weight * entropy
            if self.kl_weight:
                loss = loss + self.kl_weight * divergence

            self.descend(self.optimizer, loss)
            logged.append([x.item() for x in (loss, policy_loss, value_loss, entropy, divergence)])

        if logged:
            metrics |= dict(zip(_METRICS, np.mean(logged, axis=0).tolist(), strict=True))
        return Outcome(finished, wins, metrics | {"train/learning_rate": self.learning_rate})

    def _minibatches(
        self, advantages: NDArray[np.float32], known: NDArray[np.bool_], count: float, by_game: bool
    ) -> Iterator[tuple[NDArray[np.intp], Tensor]]:
        """Each epoch's moves, with weights that turn their sum into the rollout's mean.

        Args:
            count: how many moves all the workers know the advantage of.
            by_game: keep a game's moves together, so that they share one replay of its states.
        """
        share, games = self.config.update_share, known.shape[1]
        moves, parts = np.flatnonzero(known), self.minibatches(share)
        probs = inclusion_probs(advantages.take(moves), share) if len(moves) else np.zeros(0)
        for _ in range(self.config.epochs):
            chosen = self.rng.permutation(systematic_sample(probs, self.rng))
            if by_game:
                chosen = chosen[self.rng.permutation(games)[moves[chosen] % games].argsort()]
            for part in np.array_split(chosen, parts):
                weights = parts * self.workers.count / (count * probs[part])
                yield moves[part], self.tensor(weights.astype(np.float32))


def _is_exploited(config: Config) -> bool:
    return bool(config.league and config.league.exploiter_share)


class _Exploiter(PPO):
    """A second network, which meets the run's policy alone, in half as many games."""

    def __init__(self, target: PPO, seed: int) -> None:
        self._target, ours = target, target.config
        settings = {key: getattr(ours, key) for key in _SHARED_WITH_EXPLOITER}
        config = Config(
            algorithm="ppo",
            league=LeagueConfig(current_share=1, snapshot_share=0),
            opponents={"random-v0": 1},  # which that share leaves no games
            num_envs=max(-(-ours.num_envs // 2), target.workers.count),
            entropy=_EXPLOITER_ENTROPY,
            seed=seed + 1,
            **settings,
        )
        super().__init__(config, None, target.workers, target.make_model)
        self._own = weakref.WeakKeyDictionary[Ruleset, Ruleset]()
        target.models["exploiter"] = self.model
        target.optimizers["exploiter-adam"] = self.model, self.optimizer

    def rival(self) -> Agent:
        return self._target.policy(self._target.config.sample)

    def catch_up(self, ruleset: Ruleset) -> dict[str, float]:
        """Learn from a rollout under one of the target's rulesets, and join the league there."""
        self.steps = self._target.steps
        if ruleset not in self._own:
            league = League(self.config, ruleset.layout.rules, 0, self.workers)
            seed = int(self.rng.integers(2**63))
            self._own[ruleset] = Ruleset(ruleset.layout, league, self.config, seed)
        games, wins, _ = self.learn(self._own[ruleset])
        ruleset.league.exploiter = self.policy(sample=True)
        return {"train/exploiter_win_share": wins / games} if games else {}


def inclusion_probs(advantages: NDArray[np.float32], share: float) -> NDArray[np.float64]:
    """Each move's probability of being learnt from. They average `share`, but sum to at least 1.

    A move's gradient grows with its advantage, for the policy and for the critic alike. So drawing
    moves in that proportion, and dividing each by its probability, gives the whole rollout's
    gradient on average, with the least noise for the work.
    """
    priorities = np.abs(advantages, dtype=np.float64) + _LEAST_PRIORITY
    wanted = max(share * len(priorities), 1)
    # With the `n` largest certain, the rest share what is left. Take the least `n` that fits.
    falling = np.sort(priorities)[::-1]
    scales = (wanted - np.arange(len(falling))) / np.cumsum(falling[::-1])[::-1]
    scale = float(scales[np.argmax(scales * falling <= 1 + 1e-9)])
    return np.asarray(np.minimum(priorities * scale, 1))


def systematic_sample(probs: NDArray[np.float64], rng: np.random.Generator) -> NDArray[np.intp]:
    """Indices, each drawn with its probability, and as many as those add up to."""
    passed = np.floor(np.cumsum(probs) + rng.random())
    return np.flatnonzero(np.diff(passed, prepend=0))
