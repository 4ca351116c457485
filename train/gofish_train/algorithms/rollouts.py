"""The games that a learner plays, from every seat or from one, and its record of them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gofish_agents import Agent
from gofish_agents.envs.learner_games import LearnerGames, Step
from gofish_agents.envs.learner_step import SAME_STEP
from gofish_env import Batch
from gofish_train.algorithms.learner import Table
from gofish_train.config.training import Config


class Rollout(NamedTuple):
    """The learner's moves. Every array begins [steps, games]."""

    seats: NDArray[np.int64]
    observations: NDArray[np.float32]
    masks: NDArray[np.int8]
    actions: NDArray[np.int64]
    rewards: NDArray[np.float32]
    """What each move paid each seat, as [steps, games, players]."""
    terminated: NDArray[np.bool_]

    def take(self, moves: NDArray[np.intp]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """The observations, masks and actions of some moves, numbered along the rows."""
        observations = self.observations.reshape(self.actions.size, -1).take(moves, axis=0)
        masks = self.masks.reshape(self.actions.size, -1).take(moves, axis=0)
        return observations, masks, self.actions.take(moves)


class Games:
    """One table size's games. The learner has every seat in the first, and one seat in the rest.

    In the rest, the league's agents play inside the compiled step, and the learner's seat is
    recorded as 0 wherever it sits.
    """

    def __init__(self, config: Config, table: Table, seed: int) -> None:
        self._config, (self._layout, self._league) = config, table
        count, share = config.num_envs, config.self_share
        alone = min(max(round(count * share), int(share > 0)), count - (share < 1))
        self._alone, self._others = slice(0, alone), slice(alone, count)
        settings: dict[str, Any] = {
            "observation": self._layout.name,
            "history_length": self._layout.history_length,
            "reward": config.reward,
            "threads": config.threads,
            "copy": False,
        }
        rules = self._layout.rules
        self._batch = Batch(rules, alone, seed ^ 1, **settings) if alone else None
        self._pool = None
        if alone < count:
            self._pool = LearnerGames(
                count - alone, SAME_STEP, False, rules, on_illegal="raise", **settings
            )
        self._seed = seed
        self._own_step = self._batch.observe() if self._batch else None
        self._pool_step: Step | None = None
        self._opponents: list[NDArray[np.int64]] = []
        self._shares: list[NDArray[np.float64]] = []

    def begin(self, current: Agent) -> Rollout:
        """Seat the league's next opponents, `current` among them, and return an empty rollout."""
        if self._pool:
            self._pool.set_opponents(self._league.pool(current))
            self._pool_step = self._pool_step or self._pool.reset(self._seed)
        shape, rules = (self._config.rollout_steps, self._config.num_envs), self._layout.rules
        return Rollout(
            np.zeros(shape, np.int64),
            np.empty((*shape, self._layout.size), np.float32),
            np.empty((*shape, rules.num_actions), np.int8),
            np.empty(shape, np.int64),
            np.zeros((*shape, rules.players), np.float32),
            np.empty(shape, np.bool_),
        )

    def observe(self, rollout: Rollout, step: int) -> tuple[NDArray[np.float32], NDArray[np.int8]]:
        """Record the acting seats' observations and masks, and return them."""
        observations, masks = rollout.observations[step], rollout.masks[step]
        if now := self._own_step:
            rollout.seats[step, self._alone] = now.seat
            observations[self._alone], masks[self._alone] = now.observation, now.action_mask
        if latest := self._pool_step:
            observations[self._others], masks[self._others] = latest.observations, latest.masks
        return observations, masks

    def play(self, rollout: Rollout, step: int, actions: NDArray[np.int64]) -> None:
        """Make a move in each game, and record it with what it paid and ended."""
        rollout.actions[step] = actions
        if self._batch:
            now = self._own_step = self._batch.step(actions[self._alone])
            rollout.rewards[step, self._alone] = now.rewards
            rollout.terminated[step, self._alone] = now.terminated
        if self._pool:
            latest = self._pool_step = self._pool.step(actions[self._others])
            rollout.rewards[step, self._others, 0] = latest.rewards
            rollout.terminated[step, self._others] = latest.terminated
            self._opponents.append(latest.opponents[latest.terminated])
            self._shares.append(latest.win_shares[latest.terminated])

    def finish(self) -> tuple[int, float]:
        """Tell the league of the games that ended. Returns their number and total win share."""
        if not self._pool:
            return 0, 0.0
        opponents, shares = np.concatenate(self._opponents), np.concatenate(self._shares)
        self._opponents, self._shares = [], []
        self._league.record_games(self._pool.agents, opponents, shares)
        return len(shares), float(shares.sum())
