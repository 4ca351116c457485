"""The one way to be a policy: a function from observations, masks and states to scores and states.

Our networks, ONNX models, Stable-Baselines3 models, PyTorch modules and `FunctionAgent` each write
`forward`. All that turns its scores into moves is here.
"""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gofish_agents.agent import Agent, check_turn, has_asked, views_at_asks
from gofish_agents.description import Description
from gofish_env import Game, GoFishError, Layout, Rules, View
from gofish_env.core.state import Records, own
from gofish_env.decks.uniform import Uniform
from gofish_env.io import as_flag
from gofish_env.jit import Array, jit
from gofish_env.jit.decorators import jit_unchecked
from gofish_env.layouts import layout_for
from gofish_env.observations import registry

Observations = NDArray[np.float32]
Masks = NDArray[np.int8]
Scores = NDArray[Any]
States = NDArray[Any]
Probs = NDArray[np.float64]

_ENGINE_ORDER = np.zeros((0, 0), np.int64)
"""This stands for the orders of an observation that numbers its actions as the engine does."""


class ScoringAgent(Agent):
    """This agent plays by a score for each action, which is a logit or a Q-value.

    With `sample`, it draws from the softmax of the legal scores. Otherwise it takes its best legal
    action, and breaks exact ties at random.

    Attributes:
        description: what it reads, how it acts, and the rules that it trained under.
        rules: the game that it trained on, or None if it has none of its own.
        state: one seat's hidden state at the deal. It is empty if the agent keeps none.
    """

    plays_by_scores = True
    """Seats may call `forward` on a batch of games, instead of building a view for each."""

    has_critic = False
    """This is true if `values` can be called."""

    _fits_any_table = False
    _critic_may_read_masks = False

    def __init__(self, description: Description, name: str, state: States | None = None) -> None:
        assert description.observation is not None
        self.name = name
        self.description = description
        self.rules = description.rules
        self.observation = description.observation
        self.history_length = description.history_length or 0
        self.state: States = np.zeros(0, np.float32) if state is None else state
        self._checked_rules = description.rules

    def forward(
        self, observations: Observations, masks: Masks, states: States
    ) -> tuple[Scores, States]:
        """Give a score for each action, and the state that each seat brings to its next ask.

        The masks and the scores are shaped [batch, actions], and number the actions as the
        observation does. The score of an illegal action means nothing. The game is the one that
        `load` or `for_rules` was given, or else the agent's own.
        """
        raise NotImplementedError

    def recur(
        self, rules: Rules, observations: Observations, masks: Masks, states: States
    ) -> tuple[Scores, States]:
        """Call `forward` for a game under these rules, which are checked as by `for_rules`."""
        return self._ready_for(rules).forward(observations, masks, states)

    def values(
        self, observations: ArrayLike, states: States | None = None, masks: Masks | None = None
    ) -> NDArray[np.float32]:
        """Give the critic's estimate of the reward to come, for each of a batch of observations.

        Raises `GoFishError` if the agent has no critic.

        Args:
            states: those that `forward` would get, for an agent that has a state.
            masks: those that `forward` would get, for a user's network whose critic reads them.
        """
        if not self.has_critic:
            raise GoFishError(f"{self.name} has no critic, so it gives no values")
        if states is None and self.has_state:
            raise GoFishError(f"{self.name} has a state, so pass states with the observations")
        layout = self._playing_layout()
        rules = layout.rules
        seen = as_observations(observations, layout)
        states = self.first_states(len(seen)) if states is None else states
        if masks is not None:
            return self._values(seen, np.asarray(masks, np.int8), states)
        every_action = np.ones((len(seen), rules.num_actions), np.int8)
        values = self._values(seen, every_action, states)
        if self._critic_may_read_masks:
            first_action = every_action * (np.arange(rules.num_actions) == 0)
            if not np.array_equal(values, self._values(seen, first_action, states)):
                raise GoFishError(f"the critic of {self.name} reads the masks, so pass masks too")
        return values

    def _playing_layout(self) -> Layout:
        """Give the layout that `forward` reads, for an agent that has rules of its own."""
        return self.description.layout()

    def _values(
        self, observations: Observations, masks: Masks, states: States
    ) -> NDArray[np.float32]:
        raise NotImplementedError

    @property
    def sample(self) -> bool:
        """This tells whether the agent draws from the softmax, instead of taking its best."""
        return self.description.sample

    @sample.setter
    def sample(self, sample: object) -> None:
        self.description = dataclasses.replace(self.description, sample=as_flag("sample", sample))

    @property
    def provenance(self) -> Mapping[str, Any]:
        """This says how the policy was made. For a run's policy it holds the run's config."""
        return self.description.provenance

    @property
    def has_state(self) -> bool:
        """This tells whether each seat carries a hidden state from one ask to its next."""
        return self.state.size > 0

    def first_states(self, count: int) -> States:
        """Give the states of `count` seats at the deal."""
        return np.repeat(self.state[None], count, axis=0)

    def layout(self, rules: Rules) -> Layout:
        """Give the layout of the agent's observations under these rules."""
        return layout_for(rules, self.observation, self.history_length)[0]

    def own_rules(self) -> Rules | None:
        return self.description.rules

    def is_trained_for(self, rules: Rules) -> bool:
        return self.description.covers(rules)

    def for_rules(self, rules: Rules) -> Self:
        self._check_fit(rules)
        return self._under(rules)

    def _ready_for(self, rules: Rules) -> Self:
        """Do as `for_rules` does, but check the rules only when they change."""
        if rules is not self._checked_rules and rules != self._checked_rules:
            self._check_fit(rules)
        return self._under(rules)

    def _check_fit(self, rules: Rules) -> None:
        self.description.check_fit(self.name, rules, self._fits_any_table)
        self._checked_rules = rules

    def _under(self, rules: Rules) -> Self:
        """Give the agent whose `forward` plays these rules."""
        return self

    def probabilities_in(
        self,
        rules: Rules,
        games: Records,
        logs: Records,
        indices: NDArray[np.intp],
        states: States,
    ) -> tuple[Probs, States]:
        """Give the probabilities of the seat with the turn in some games, and its next states.

        The actions have the engine's numbers, whatever the observation.
        """
        layout, offsets = layout_for(rules, self.observation, self.history_length)
        seen = np.empty((len(indices), layout.size), np.float32)
        masks = np.empty((len(indices), rules.num_actions), np.int8)
        orders = np.empty(masks.shape, np.int64) if layout.renumbers else _ENGINE_ORDER
        _observe(games, logs, np.array(indices, np.intp), offsets, seen, masks, orders)
        return self._probabilities(rules, seen, masks, states, orders)

    def _probabilities_of(self, views: Sequence[View], states: States) -> tuple[Probs, States]:
        """Do as `probabilities_in` does, for views."""
        for view in views:
            check_turn(view)
        rules = views[0].rules
        seen = np.array([view.observation(self.observation, self.history_length) for view in views])
        masks = np.array([view.action_mask() for view in views], np.int8)
        orders = _ENGINE_ORDER
        if self.layout(rules).renumbers:
            orders = np.array([view.action_order(self.observation) for view in views])
            masks = np.ascontiguousarray(np.take_along_axis(masks, orders, axis=1))
        return self._probabilities(rules, seen, masks, states, orders)

    def _probabilities(
        self, rules: Rules, seen: Observations, masks: Masks, states: States, orders: Array
    ) -> tuple[Probs, States]:
        scores, states = self._ready_for(rules).forward(seen, masks, states)
        if scores.shape != masks.shape:  # compiled code checks no bounds
            raise GoFishError(f"agent {self.name} gave scores shaped {scores.shape}")
        probs = np.zeros(masks.shape)
        best = _write_probabilities(
            np.array(scores, float, order="C"), masks, orders, self.sample, probs
        )
        self._check_best(best)
        return probs, states

    def _check_best(self, best: float) -> None:
        if not math.isfinite(best):
            cause = "NaN" if math.isnan(best) else "infinite"
            raise GoFishError(
                f"agent {self.name} gave no finite best score to a legal action: it was {cause}"
            )

    def probabilities(self, view: View) -> Probs:
        return self._probabilities_at(view)

    def act(self, view: View, rng: np.random.Generator) -> int:
        if not self.plays_by_scores and type(self).act is ScoringAgent.act:
            return self.act_batch([view], [rng])[0]  # which a subclass may have written
        return draw_one(self._probabilities_at(view), rng.random())

    def act_batch(
        self, views: Sequence[View], rngs: Sequence[np.random.Generator]
    ) -> Sequence[int]:
        if not views:
            return []
        states = np.array([self._state_at(view) for view in views])
        probs, _ = self._probabilities_of(views, states)
        return [*draw(probs, np.array([rng.random() for rng in rngs])).tolist()]

    def _probabilities_at(self, view: View) -> Probs:
        probs: Probs = self._probabilities_of([view], self._state_at(view)[None])[0][0]
        return probs

    def for_game(self) -> Agent:
        if not self.plays_by_scores:
            return super().for_game()
        return _InGame(self) if self.has_state else self

    def state_in(self, game: Game, seat: int) -> States:
        """Give the state that `seat` brings to its next ask, by playing the game over."""
        states = self.first_states(1)
        for view in views_at_asks(game, seat):
            _, states = self._probabilities_of([view], np.array(states))
        return np.array(states[0])

    def _state_at(self, view: View) -> States:
        """Find a seat's state. It depends on that seat's views alone, so any deck will do."""
        if not self.has_state:
            return self.state
        if not isinstance(view, View):
            raise GoFishError(
                f"agent {self.name} has a state: play the agent that for_game() gives"
            )
        if not has_asked(view):
            return np.array(self.state)
        return self.state_in(Uniform(view, np.random.default_rng(0)).game(), view.seat)


class _InGame(Agent):
    """This carries a state from each ask of one seat to its next, to spare replaying the game."""

    def __init__(self, agent: ScoringAgent) -> None:
        self.name = agent.name
        self._agent = agent
        self._latest: View | None = None
        self._states = agent.first_states(1)

    def act(self, view: View, rng: np.random.Generator) -> int:
        # The benchmark's views show no events, and it never skips an ask.
        if isinstance(view, View) and not (self._latest and view.follows(self._latest)):
            check_turn(view)
            self._states = self._agent._state_at(view)[None]
        probs, self._states = self._agent._probabilities_of([view], np.array(self._states))
        self._latest = view
        return draw_one(probs[0], rng.random())

    def probabilities(self, view: View) -> Probs:
        return self._agent.probabilities(view)

    def for_game(self) -> Agent:
        return self


def as_observations(observations: ArrayLike, layout: Layout) -> Observations:
    """Give a contiguous batch of this layout's observations, or raise `GoFishError`."""
    seen = np.ascontiguousarray(observations, np.float32)
    if seen.ndim != 2 or seen.shape[1] != layout.size:
        raise GoFishError(f"observations must have shape (batch, {layout.size}), not {seen.shape}")
    return seen


def draw(probabilities: Probs, uniforms: NDArray[np.float64]) -> NDArray[np.int64]:
    """Draw one action for each row, given a number in [0, 1) for each."""
    actions = np.empty(len(probabilities), np.int64)
    assert len(uniforms) == len(actions)
    _draw_rows(np.array(probabilities, float, order="C"), np.array(uniforms, float), actions)
    return actions


@jit
def draw_one(probabilities: Array, uniform: float) -> int:
    """Draw an action, given a number in [0, 1). It is never one of probability 0."""
    total = 0.0
    for probability in probabilities:
        total += probability
    running = 0.0
    last = 0
    for action in range(len(probabilities)):
        if probabilities[action] > 0:
            running += probabilities[action]
            last = action
            if running > uniform * total:
                break
    return last


@jit_unchecked
def _draw_rows(probabilities: Array, uniforms: Array, actions: Array) -> None:
    for row in range(len(actions)):
        actions[row] = draw_one(probabilities[row], uniforms[row])


@jit_unchecked
def _observe(
    games: Array,
    logs: Array,
    indices: Array,
    offsets: Array,
    seen: Array,
    masks: Array,
    orders: Array,
) -> None:
    for row in range(len(indices)):
        game = games[indices[row]]
        seat = game.public.turn
        registry.observe_seat(game, logs[indices[row]], seat, offsets[0], seen[row], masks[row])
        if len(orders):
            registry.write_order(game.public, own(game, seat), offsets[0], orders[row])


@jit_unchecked
def _write_probabilities(
    scores: Array, masks: Array, orders: Array, sample: bool, probs: Array
) -> float:
    """Turn scores into probabilities, and return the first best score that is not finite, or 0.

    This is the one place where a policy's numbers for the actions become the engine's.
    """
    for row in range(len(scores)):
        best = normalise(scores[row], masks[row], sample)
        if not math.isfinite(best):
            return best
        for action in range(scores.shape[1]):
            probs[row, orders[row, action] if len(orders) else action] = scores[row, action]
    return 0.0


@jit
def normalise(scores: Array, mask: Array, sample: bool) -> float:
    """Turn one row of scores into probabilities in place, and return its best legal score."""
    best = -math.inf
    for action in range(len(mask)):
        if mask[action]:
            if math.isnan(scores[action]):
                return math.nan
            best = max(best, scores[action])
    total = 0.0
    for action in range(len(mask)):
        if not mask[action]:
            scores[action] = 0.0
        elif sample:
            scores[action] = math.exp(scores[action] - best)
        else:
            scores[action] = 1.0 if scores[action] == best else 0.0
        total += scores[action]
    if math.isfinite(best):
        for action in range(len(mask)):
            scores[action] /= total
    return best
