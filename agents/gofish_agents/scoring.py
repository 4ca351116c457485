"""Agents that score every action from an observation: trained policies, and wrapped functions."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gofish_agents.agent import Agent, check_turn
from gofish_agents.decks.uniform import Uniform
from gofish_env import Game, GoFishError, Layout, Rules, View
from gofish_env.errors import brief
from gofish_env.io import as_count, as_flag
from gofish_env.layouts import layout_for

Observations = NDArray[np.float32]
Masks = NDArray[np.int8]
States = NDArray[Any]
Probs = NDArray[np.float64]

MAX_BATCH_SIZE = 2**16


class ScoringAgent(Agent):
    """Plays by scores: logits, or Q-values.

    With `sample`, it draws from the softmax of the legal scores. Otherwise it takes its best legal
    action, and breaks exact ties at random.
    """

    state: States | None = None
    """For an agent with a hidden state, one seat's at the deal. Such an agent writes `recur`."""

    def __init__(self, observation: str, history_length: int | None, sample: object) -> None:
        layout = Layout(Rules(), observation, history_length)
        self.observation, self.history_length = layout.name, layout.history_length
        self.sample = as_flag("sample", sample)

    def layout(self, rules: Rules) -> Layout:
        return layout_for(rules, self.observation, self.history_length)[0]

    def scores(self, rules: Rules, observations: Observations, masks: Masks) -> NDArray[Any]:
        """Scores shaped [batch, actions]. Those of illegal actions mean nothing."""
        raise NotImplementedError

    def recur(
        self, rules: Rules, observations: Observations, masks: Masks, states: States
    ) -> tuple[NDArray[Any], States]:
        """The scores, and the states that each seat brings to its next ask."""
        raise NotImplementedError

    def batch_probabilities(self, rules: Rules, observations: Observations, masks: Masks) -> Probs:
        """The probability of each action, shaped [batch, actions]."""
        if self.state is not None:
            raise GoFishError(f"agent {self.name} has a state, so an observation is not enough")
        return self._probs(self.scores(rules, observations, masks), masks)

    def recurring_probabilities(
        self, rules: Rules, observations: Observations, masks: Masks, states: States
    ) -> tuple[Probs, States]:
        """The same for an agent with a state, and the next states."""
        scores, states = self.recur(rules, observations, masks, states)
        return self._probs(scores, masks), states

    def _probs(self, scores: NDArray[Any], masks: Masks) -> Probs:
        scores = np.where(masks, scores, -np.inf).astype(float)
        best = scores.max(axis=1, keepdims=True)
        if not np.isfinite(best).all():
            cause = "NaN" if np.isnan(best).any() else "infinite"
            raise GoFishError(
                f"agent {self.name} gave no finite best score to a legal action: it was {cause}"
            )
        weights = np.exp(scores - best) if self.sample else (scores == best).astype(float)
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def probabilities(self, view: View) -> Probs:
        return np.asarray(self._in_views([view])[0])

    def act(self, view: View, rng: np.random.Generator) -> int:
        return self.act_batch([view], [rng])[0]

    def act_batch(
        self, views: Sequence[View], rngs: Sequence[np.random.Generator]
    ) -> Sequence[int]:
        return [*draw(self._in_views(views), np.array([rng.random() for rng in rngs])).tolist()]

    def for_game(self) -> Agent:
        return self if self.state is None else _InGame(self)

    def state_in(self, game: Game, seat: int) -> States:
        """The state that `seat` brings to its next ask, found by playing the game over."""
        assert self.state is not None
        replay, states = Game(game.rules, deck=game.deck, dealer=game.dealer), self.state[None]
        for action in game.actions:
            if replay.turn == seat:
                states = self.recur(*self._inputs([replay.view(seat)]), states.copy())[1]
            replay.step(action)
        return np.array(states[0])

    def _state_at(self, view: View) -> States:
        """A state depends on the seat's own views alone, so any deck that agrees will do."""
        if not isinstance(view, View):
            raise GoFishError(
                f"agent {self.name} has a state: play the agent that for_game() gives"
            )
        if not any(event.kind == "ask" and event.seat == view.seat for event in view.events):
            return np.array(self.state)
        return self.state_in(Uniform(view, np.random.default_rng(0)).game(), view.seat)

    def _inputs(self, views: Sequence[View]) -> tuple[Rules, Observations, Masks]:
        for view in views:
            check_turn(view)
        seen = np.stack([view.observation(self.observation, self.history_length) for view in views])
        return views[0].rules, seen, np.stack([view.action_mask() for view in views])

    def _in_views(self, views: Sequence[View]) -> Probs:
        inputs = self._inputs(views)
        if self.state is None:
            return self.batch_probabilities(*inputs)
        states = np.stack([self._state_at(view) for view in views])
        return self.recurring_probabilities(*inputs, states)[0]


class _InGame(Agent):
    """Carries a state from each ask of one seat to its next, which spares playing the game over."""

    def __init__(self, agent: ScoringAgent) -> None:
        self._agent, self.name = agent, agent.name
        self._latest: View | None = None
        self._state = np.array(agent.state)

    def act(self, view: View, rng: np.random.Generator) -> int:
        agent, inputs = self._agent, self._agent._inputs([view])
        # The benchmark's views show no events, and it never skips an ask.
        if isinstance(view, View) and not (self._latest and view._follows(self._latest)):
            self._state = agent._state_at(view)
        probs, states = agent.recurring_probabilities(*inputs, self._state[None].copy())
        self._latest, self._state = view, np.array(states[0])
        return int(draw(probs, np.array([rng.random()]))[0])

    def probabilities(self, view: View) -> Probs:
        return self._agent.probabilities(view)


def draw(probabilities: Probs, uniforms: NDArray[np.float64]) -> NDArray[np.int64]:
    """One action for each row, given a number in [0, 1) for each. Never one of probability 0."""
    running = probabilities.cumsum(axis=1)
    return np.asarray((running > uniforms[:, None] * running[:, -1:]).argmax(axis=1), np.int64)


class FunctionAgent(ScoringAgent):
    """An agent from any batched function, such as a network of your own.

    Args:
        function: takes observations [batch, size] and masks [batch, actions], and returns a score
            for each action, [batch, actions]. Illegal actions are masked here.
        observation: the observation that it was trained on.
        sample: draw from the softmax of the scores, instead of taking the best.
        state: one seat's state at the deal, an array of any shape. `function` then takes a third
            argument, the states [batch, ...], and returns the scores and the next states. Each
            seat of each game has its own, which moves on at that seat's asks.
        batch_size: call `function` with exactly this many rows, so that JAX compiles it once.
            A larger batch is split, and a smaller one is padded with copies of its rows.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        observation: str = "summary",
        *,
        history_length: int | None = None,
        sample: bool = False,
        name: str | None = None,
        state: ArrayLike | None = None,
        batch_size: int | None = None,
    ) -> None:
        super().__init__(observation, history_length, sample)
        self._function = function
        self._batch_size = batch_size
        if batch_size is not None:
            self._batch_size = as_count("batch_size", batch_size, 1, MAX_BATCH_SIZE)
        self.name = name or getattr(function, "__name__", type(function).__name__)
        if state is not None:
            self.state = _as_array(state).copy()
            if self.state.dtype.kind not in "fiub":
                raise GoFishError(f"state must be one array of numbers, not {brief(state)}")

    def scores(self, rules: Rules, observations: Observations, masks: Masks) -> NDArray[Any]:
        return self._answers(observations, masks)[0]

    def recur(
        self, rules: Rules, observations: Observations, masks: Masks, states: States
    ) -> tuple[NDArray[Any], States]:
        scores, later = self._answers(observations, masks, states)
        return scores, later

    def _answers(self, *inputs: NDArray[Any]) -> Sequence[NDArray[Any]]:
        if self._batch_size is None:
            return self._call(*inputs)
        return in_pieces(self._call, inputs, self._batch_size, self._batch_size)

    def _call(
        self, observations: Observations, masks: Masks, states: States | None = None
    ) -> Sequence[NDArray[Any]]:
        if states is None:
            return (self._checked(self._function(observations, masks.copy()), masks),)
        answer = self._function(observations, masks.copy(), states)
        if not isinstance(answer, tuple | list) or len(answer) != 2:
            raise GoFishError(f"agent {self.name} has a state, so must return (scores, states)")
        later = _as_array(answer[1])
        if later.shape != states.shape or not np.can_cast(later.dtype, states.dtype, "same_kind"):
            raise GoFishError(
                f"agent {self.name} must return states like those that it is given, {states.dtype} "
                f"shaped {states.shape}, not {later.dtype} shaped {later.shape}"
            )
        return self._checked(answer[0], masks), later.astype(states.dtype, copy=False)

    def _checked(self, answer: object, masks: Masks) -> NDArray[Any]:
        scores = _as_array(answer)
        if scores.shape != masks.shape or scores.dtype.kind not in "fiub":
            raise GoFishError(
                f"agent {self.name} must return a number for each action, shaped {masks.shape}, "
                f"not {scores.dtype} shaped {scores.shape}"
            )
        return scores


def in_pieces(
    function: Callable[..., Sequence[NDArray[Any]]],
    inputs: Sequence[NDArray[Any]],
    rows: int,
    padded_to: int | None,
) -> Sequence[NDArray[Any]]:
    """The scores and any next states, from calls on at most `rows` rows of the inputs.

    Args:
        inputs: observations, masks and any states.
        padded_to: repeat the rows of a shorter piece until it has this many.
    """
    pieces = []
    for start in range(0, len(inputs[0]), rows):
        piece = [values[start : start + rows] for values in inputs]
        count = len(piece[0])
        if padded_to and count < padded_to:
            piece = [values[np.arange(padded_to) % count] for values in piece]
        pieces.append([answer[:count] for answer in function(*piece)])
    if len(pieces) < 2:  # with no rows, the masks and states have the answers' shapes
        return pieces[0] if pieces else inputs[1:]
    return [np.concatenate(answers) for answers in zip(*pieces, strict=True)]


def _as_array(values: object) -> NDArray[Any]:
    try:
        return np.asarray(values)
    except ValueError:  # its parts differ in shape, which the caller refuses as it does any object
        return np.array(None)
