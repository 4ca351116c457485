"""The games of one ruleset, in which an algorithm plays its rollouts."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gofish_agents import Agent
from gofish_agents.envs import SAME_STEP, LearnerGames, Step
from gofish_agents.pool import Opponents
from gofish_env import Batch, GoFishError, Layout, seat_advantages, waiting_moves
from gofish_env.advantages import NO_MOVE
from gofish_train.algorithms.algorithm import Algorithm
from gofish_train.algorithms.rollouts import Floats, Positions, Rollout
from gofish_train.config.training import Config
from gofish_train.experience.shaping import Shaping
from gofish_train.networks.playing import DivergedError, state_size

_OF_A_MOVE = (
    *("observations", "masks", "states", "actions", "logits", "values"),
    *("hidden_hands", "catches"),
)
"""These arrays of a rollout go with a move that waits for the next rollout."""


class Results(NamedTuple):
    """How the games against other agents ended during a rollout.

    Attributes:
        agents: those who were seated.
        games: how many games ended against each, counting those in which the learner never asked.
        win_shares: the learner's total win share against each.
    """

    agents: list[Agent | None]
    games: NDArray[np.int64]
    win_shares: NDArray[np.float64]


class Games:
    """One worker's games under one set of rules. They go on from one rollout to the next.

    In the first of them the learner has every seat. In the rest it has one, which is recorded as
    seat 0, and other agents play inside the environment's step.

    Args:
        config: it gives the number of games, the share that are self-play, and the reward.
        seed: this decides the deals.
    """

    def __init__(self, algorithm: Algorithm, config: Config, layout: Layout, seed: int) -> None:
        self._algorithm = algorithm
        self._config = config
        self._layout = layout
        self._seed = seed
        self._shaping = None if isinstance(config.reward, dict) else Shaping(config.reward)

        count = algorithm.workers.share(config.num_envs)
        own_count = algorithm.workers.share(config.self_play_games)
        self._all = np.arange(count)
        self._own = slice(0, own_count)
        self._others = slice(own_count, count)
        settings: dict[str, Any] = {
            "observation": layout.name,
            "history_length": layout.history_length,
            "reward": "win" if self._shaping else config.reward,
            "threads": config.threads,
            "copy": False,
        }
        self._self_play = None
        if own_count:
            # A reward function needs each seat's last observation, before the next deal.
            autoreset = not self._shaping
            self._self_play = Batch(
                layout.rules, own_count, seed ^ 1, autoreset=autoreset, **settings
            )
        self._against = None
        if own_count < count:
            self._against = LearnerGames(
                count - own_count, SAME_STEP, False, layout.rules, on_illegal="raise", **settings
            )

        self._seats = layout.rules.players if own_count else 1
        self._states = np.zeros((count, self._seats, state_size(algorithm.network)), np.float32)
        self._own_step = self._self_play.observe() if self._self_play else None
        self._other_step: Step | None = None
        self._waiting: list[NDArray[Any]] | None = None
        self._last_observations: list[Floats] = []

    def play(self, opponents: Opponents) -> tuple[Rollout, Results]:
        """Play one rollout. Each new game against other agents draws them from `opponents`."""
        algorithm = self._algorithm
        if self._against:
            self._against.set_opponents(opponents)
            self._other_step = self._other_step or self._against.reset(self._seed)

        rollout = self._new_rollout()
        actor = algorithm.actor(algorithm.network)
        for step in range(self._seats, len(rollout.seats)):
            seats = rollout.seats[step]
            observations = rollout.observations[step]
            masks = rollout.masks[step]
            self._observe(observations, masks)
            if self._own_step:
                seats[self._own] = self._own_step.seat
            if algorithm.needs_hidden_hands:
                self._show_hands(rollout.hidden_hands[step], rollout.catches[step])
            if self._states.size:
                rollout.states[step] = self._states[self._all, seats]

            logits, values, states = actor(observations, masks, rollout.states[step])
            if not math.isfinite(float(logits.sum()) + float(values.sum())):
                raise DivergedError("the network's output")
            rollout.logits[step] = logits
            rollout.values[step] = values
            actions = algorithm.act(Positions(seats, observations, masks, logits, values))
            rollout.actions[step] = _checked_actions(actions, len(seats))

            self._move(rollout, step)
            if self._states.size:
                self._states[self._all, seats] = states
                self._states[rollout.terminated[step]] = 0
            algorithm.games_ended(np.flatnonzero(rollout.terminated[step]))
        self._observe(rollout.next_observations, rollout.next_masks)

        self._carry_waiting_moves(rollout)
        if self._shaping and self._self_play:
            self._shape_self_play(rollout, self._shaping)
        if not self._against:
            return rollout, Results([], np.zeros(0, np.int64), np.zeros(0))
        return rollout, Results(self._against.agents, *self._against.take_results())

    def _new_rollout(self) -> Rollout:
        games, seats, size = self._states.shape
        shape = (seats + self._config.rollout_steps, games)
        rules = self._layout.rules
        hands = rules.players if self._algorithm.needs_hidden_hands else 0
        return Rollout(
            seats=np.zeros(shape, np.int64),
            rewards=np.zeros((*shape, seats), np.float32),
            terminated=np.zeros(shape, np.bool_),
            observations=np.empty((*shape, self._layout.size), np.float32),
            masks=np.empty((*shape, rules.num_actions), np.int8),
            states=np.empty((*shape, size), np.float32),
            actions=np.empty(shape, np.int64),
            logits=np.empty((*shape, rules.num_actions), np.float32),
            values=np.empty(shape, np.float32),
            hidden_hands=np.empty((*shape, hands, rules.width), np.float32),
            catches=np.empty((*shape, rules.num_actions if hands else 0), np.int8),
            next_observations=np.empty((games, self._layout.size), np.float32),
            next_masks=np.empty((games, rules.num_actions), np.int8),
            layout=self._layout,
            device=self._algorithm.device,
        )

    def _observe(self, observations: Floats, masks: NDArray[np.int8]) -> None:
        """Write what the seat to move sees in each game."""
        if self._own_step:
            observations[self._own] = self._own_step.observation
            masks[self._own] = self._own_step.action_mask
        if self._other_step:
            observations[self._others] = self._other_step.observations
            masks[self._others] = self._other_step.masks

    def _show_hands(self, hands: Floats, catches: NDArray[np.int8]) -> None:
        for rows, games in ((self._own, self._self_play), (self._others, self._against)):
            if games:
                hands[rows] = games.hidden_hands()
                # By opponent and then by want, the other hands are in the engine's order of asks.
                held = hands[rows, 1:].reshape(-1, catches.shape[1]) > 0
                catches[rows] = np.take_along_axis(held, games.action_orders(), axis=1)

    def _move(self, rollout: Rollout, step: int) -> None:
        """Make one step's moves, and record what they paid and which games they ended."""
        actions = rollout.actions[step]
        rewards = rollout.rewards[step]
        if self._self_play:
            own = self._own_step = self._self_play.step(actions[self._own])
            rewards[self._own] = own.rewards
            rollout.terminated[step, self._own] = own.terminated
            if self._shaping and own.terminated.any():
                seen = [self._self_play.observe(seat).observation for seat in range(self._seats)]
                self._last_observations.append(np.stack([one[own.terminated] for one in seen], 1))
                self._own_step = self._self_play.deal_finished()
        if self._against:
            other = self._other_step = self._against.step(actions[self._others])
            rewards[self._others, 0] = other.rewards
            rollout.terminated[step, self._others] = other.terminated
        if self._config.stall_cost:
            stall = rollout.observations[step, :, self._layout.blocks["stall"].start]
            rewards[self._all, rollout.seats[step]] -= self._config.stall_cost * stall
        if self._shaping and self._against:  # here the seat's next position is known at once
            after = np.where(other.terminated[:, None], other.last_observations, other.observations)
            before = rollout.observations[step, self._others]
            paid = rewards[self._others, 0]
            paid[:] = self._shaping(before.copy(), actions[self._others].copy(), after, paid.copy())

    def _carry_waiting_moves(self, rollout: Rollout) -> None:
        """Fill the first steps with the last rollout's waiting moves, and keep this one's."""
        first = self._seats
        columns = [getattr(rollout, name) for name in _OF_A_MOVE]
        if self._waiting:
            arrays: list[Any] = [rollout.seats, rollout.rewards, rollout.terminated, *columns]
            for array, waiting in zip(arrays, self._waiting, strict=True):
                array[:first] = waiting
        else:  # a network may be run on these rows, so they hold real positions
            for array in columns:
                array[:first] = array[first]
            rollout.seats[:first] = NO_MOVE
        self._waiting = waiting_moves(rollout.seats, rollout.rewards, rollout.terminated, *columns)

    def _shape_self_play(self, rollout: Rollout, shaping: Shaping) -> None:
        """Pay each move of self-play what the user's function says, at the move's own step."""
        seats = rollout.seats[:, self._own]
        rewards = rollout.rewards[:, self._own]
        terminated = rollout.terminated[:, self._own]
        observations = rollout.observations[:, self._own]
        earned, known = seat_advantages(seats, np.zeros(seats.shape), rewards, terminated, 0, 0)
        positions = [
            one.reshape(-1, self._layout.size) for one in (observations, *self._last_observations)
        ]
        self._last_observations = []
        rewards[:] = 0
        if known.any():
            following = _next_positions(seats, terminated, self._seats)[known]
            actions = rollout.actions[:, self._own][known]
            after = np.concatenate(positions)[following]
            shaped = shaping(observations[known], actions, after, earned[known])
            steps, games = known.nonzero()
            rewards[steps, games, seats[known]] = shaped


def _checked_actions(actions: object, games: int) -> NDArray[Any]:
    array = np.asarray(actions)
    if array.shape != (games,) or array.dtype.kind not in "iu":
        raise GoFishError(
            f"act must return a whole number for each game, shaped [{games}], not {array.dtype} "
            f"shaped {list(array.shape)}"
        )
    return array


def _next_positions(
    seats: NDArray[np.int64], terminated: NDArray[np.bool_], players: int
) -> NDArray[np.intp]:
    """Find where each mover next stands, among the rollout's positions and then the endings'."""
    steps, games = seats.shape
    ending = terminated.cumsum().reshape(steps, games) - 1
    found = np.zeros((steps, games), np.intp)
    ahead = np.zeros((games, players), np.intp)
    for step in reversed(range(steps)):
        ended = terminated[step]
        moved = np.flatnonzero(seats[step] != NO_MOVE)
        ahead[ended] = steps * games + ending[step, ended, None] * players + np.arange(players)
        found[step, moved] = ahead[moved, seats[step, moved]]
        ahead[moved, seats[step, moved]] = step * games + moved
    return found
