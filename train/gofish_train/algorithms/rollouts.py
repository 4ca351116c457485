"""The games that a learner plays, from every seat or from one, and its record of them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gofish_agents import Agent
from gofish_agents.envs import SAME_STEP, LearnerGames, Step
from gofish_agents.scoring import Masks, Observations, States
from gofish_env import Batch, seat_advantages, waiting_moves
from gofish_env.advantages import NO_MOVE
from gofish_train.algorithms.rulesets import Ruleset
from gofish_train.algorithms.shaping import rewards_of
from gofish_train.algorithms.workers import ALONE, Workers


class Rollout(NamedTuple):
    """The learner's moves. Every array begins [steps, games].

    It starts with the last rollout's `waiting_moves`, so every move is learnt from in one rollout.
    """

    seats: NDArray[np.int64]
    rewards: NDArray[np.float32]
    """What each move paid each of the learner's seats, as [steps, games, seats]."""
    terminated: NDArray[np.bool_]
    observations: Observations
    masks: Masks
    states: NDArray[np.float32]
    """The hidden state that the seat brought to the move."""
    actions: NDArray[np.int64]
    logits: NDArray[np.float32]
    values: NDArray[np.float32]
    """With `logits`, what the network gave at the move, if the algorithm keeps that."""

    def take(self, moves: NDArray[np.intp], *fields: str) -> list[NDArray[Any]]:
        """Some fields of some moves, which are numbered along the rows."""
        arrays = (getattr(self, field) for field in fields)
        return [one.reshape(self.seats.size, *one.shape[2:]).take(moves, axis=0) for one in arrays]

    def advantages(
        self, values: NDArray[np.float32], gamma: float, gae_lambda: float
    ) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        return seat_advantages(self.seats, values, self.rewards, self.terminated, gamma, gae_lambda)


class Games:
    """A worker's games of one ruleset. The learner has every seat in the first, one in the rest.

    In the rest, the league's agents play inside the environment's step, and the learner's seat is
    recorded as 0 wherever it sits.

    Attributes:
        steps: the rows of a rollout that are still to be played when it begins.
    """

    def __init__(self, ruleset: Ruleset, state_size: int = 0, workers: Workers = ALONE) -> None:
        self._layout, self._league = ruleset.layout, ruleset.league
        config, seed = ruleset.config, ruleset.seed
        self._stall_cost = config.stall_cost
        count, share, rules = config.num_envs, config.self_share, self._layout.rules
        alone = min(max(round(count * share), int(share > 0)), count - (share < 1))
        count, alone = workers.share(count), workers.share(alone)
        self._alone, self._others = slice(0, alone), slice(alone, count)
        reward, self._shaping = rewards_of(config)
        settings: dict[str, Any] = {
            "observation": self._layout.name,
            "history_length": self._layout.history_length,
            "reward": reward,
            "threads": config.threads,
            "copy": False,
        }
        self._batch = self._pool = None
        if alone:
            self._batch = Batch(rules, alone, seed ^ 1, autoreset=not self._shaping, **settings)
        if alone < count:
            self._pool = LearnerGames(
                count - alone, SAME_STEP, False, rules, on_illegal="raise", **settings
            )
        seats = rules.players if alone else 1
        self.steps, self._games = range(seats, seats + config.rollout_steps), np.arange(count)
        self._states = np.zeros((count, seats, state_size), np.float32)
        self._seed = seed
        self._own_step = self._batch.observe() if self._batch else None
        self._pool_step: Step | None = None
        self._rollout: Rollout | None = None
        self._waiting: list[NDArray[Any]] | None = None
        self._opponents: list[NDArray[np.int64]] = []
        self._shares: list[NDArray[np.float64]] = []
        self._endings: list[Observations] = []
        """For a reward function: each seat's last observation, in each game that has ended."""

    def begin(self, current: Agent, reuse: bool = True) -> Rollout:
        """Seat the league's next opponents, `current` among them, and return a rollout to fill.

        Args:
            reuse: give the last rollout's arrays again, which spares mapping their memory.
        """
        if self._pool:
            self._pool.set_opponents(self._league.pool(current))
            self._pool_step = self._pool_step or self._pool.reset(self._seed)
        if not (reuse and self._rollout):
            self._rollout = self._new_rollout()
        return self._rollout

    def _new_rollout(self) -> Rollout:
        games, seats, state_size = self._states.shape
        shape, actions = (self.steps.stop, games), self._layout.rules.num_actions
        return Rollout(
            seats=np.zeros(shape, np.int64),
            rewards=np.zeros((*shape, seats), np.float32),
            terminated=np.zeros(shape, np.bool_),
            observations=np.empty((*shape, self._layout.size), np.float32),
            masks=np.empty((*shape, actions), np.int8),
            states=np.empty((*shape, state_size), np.float32),
            actions=np.empty(shape, np.int64),
            logits=np.empty((*shape, actions), np.float32),
            values=np.empty(shape, np.float32),
        )

    def observe(self, rollout: Rollout, step: int) -> tuple[Observations, Masks, States]:
        """Record the acting seats' observations, masks and states. The states come as a copy."""
        observations, masks = rollout.observations[step], rollout.masks[step]
        if now := self._own_step:
            rollout.seats[step, self._alone] = now.seat
            observations[self._alone], masks[self._alone] = now.observation, now.action_mask
        if latest := self._pool_step:
            observations[self._others], masks[self._others] = latest.observations, latest.masks
        if self._states.size:
            rollout.states[step] = self._states[self._games, rollout.seats[step]]
        return observations, masks, rollout.states[step].copy()

    def play(self, rollout: Rollout, step: int, actions: NDArray[np.int64], states: States) -> None:
        """Make a move in each game, and record it. `states` are the acting seats' after it."""
        rollout.actions[step] = actions
        if self._batch:
            now = self._own_step = self._batch.step(actions[self._alone])
            rollout.rewards[step, self._alone] = now.rewards
            rollout.terminated[step, self._alone] = now.terminated
            if self._shaping and now.terminated.any():
                seen = [self._batch.observe(seat).observation for seat in range(self.steps.start)]
                self._endings.append(np.stack([one[now.terminated] for one in seen], axis=1))
                self._own_step = self._batch.deal_finished()
        if self._pool:
            latest = self._pool_step = self._pool.step(actions[self._others])
            rollout.rewards[step, self._others, 0] = latest.rewards
            rollout.terminated[step, self._others] = ended = latest.terminated
            self._opponents.append(latest.opponents[ended])
            self._shares.append(latest.win_shares[ended])
            if self._shaping:
                last = latest.last_observations[ended]
                self._endings.append(last[:, None].repeat(self.steps.start, axis=1))
        if self._stall_cost:
            stall = rollout.observations[step, :, self._layout.blocks["stall"].start]
            rollout.rewards[step, self._games, rollout.seats[step]] -= self._stall_cost * stall
        if states.size:
            self._states[self._games, rollout.seats[step]] = states
            self._states[rollout.terminated[step]] = 0

    def finish(self, rollout: Rollout) -> tuple[int, float]:
        """Make the rollout whole, and tell the league of the games that ended in it.

        Returns the number of those, and the learner's total win share in them.
        """
        first = self.steps.start
        arrays: list[NDArray[Any]] = list(rollout)
        if self._waiting:
            for array, waiting in zip(arrays, self._waiting, strict=True):
                array[:first] = waiting
        else:  # a network may be run on these rows, so they hold real positions
            for array in arrays[3:]:
                array[:first] = array[first]
            rollout.seats[:first] = NO_MOVE
        self._waiting = waiting_moves(*rollout)
        if self._shaping:
            self._shape_rewards(rollout)
        opponents = np.concatenate([np.zeros(0, np.int64), *self._opponents])
        shares = np.concatenate([np.zeros(0), *self._shares])
        self._opponents, self._shares = [], []
        return self._league.record(self._pool.agents if self._pool else [], opponents, shares)

    def _shape_rewards(self, rollout: Rollout) -> None:
        """Pay each move what the user's function says, all at the move's own step."""
        assert self._shaping
        endings, self._endings = self._endings, []
        earned, known = rollout.advantages(np.zeros(rollout.seats.shape, np.float32), 0, 0)
        rollout.rewards[:] = 0
        if not known.any():
            return
        positions = [one.reshape(-1, self._layout.size) for one in (rollout.observations, *endings)]
        after = np.concatenate(positions)[_next_positions(rollout)[known]]
        shaped = self._shaping(
            rollout.observations[known], rollout.actions[known], after, earned[known]
        )
        rollout.rewards[*known.nonzero(), rollout.seats[known]] = shaped


def _next_positions(rollout: Rollout) -> NDArray[np.intp]:
    """Where each move's seat next stands, among the rollout's positions and then the endings'."""
    steps, games, seats = rollout.rewards.shape
    ending = rollout.terminated.cumsum().reshape(steps, games) - 1
    found, ahead = np.zeros((steps, games), np.intp), np.zeros((games, seats), np.intp)
    for step in reversed(range(steps)):
        ended, moved = rollout.terminated[step], np.flatnonzero(rollout.seats[step] != NO_MOVE)
        ahead[ended] = steps * games + ending[step, ended, None] * seats + np.arange(seats)
        found[step, moved] = ahead[moved, rollout.seats[step, moved]]
        ahead[moved, rollout.seats[step, moved]] = step * games + moved
    return found
