"""Agents that score every action from an observation: trained policies, and wrapped functions."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gofish_agents.agent import Agent, check_turn
from gofish_env import GoFishError, Layout, Rules, View
from gofish_env._input.values import as_flag
from gofish_env.layouts import layout_for

Observations = NDArray[np.float32]
Masks = NDArray[np.int8]


class ScoringAgent(Agent):
    """Plays by scores: logits, or Q-values.

    With `sample`, it draws from the softmax of the legal scores. Otherwise it takes its best legal
    action, and breaks exact ties at random.
    """

    def __init__(self, observation: str, history_length: int | None, sample: object) -> None:
        layout = Layout(Rules(), observation, history_length)
        self.observation, self.history_length = layout.name, layout.history_length
        self.sample = as_flag("sample", sample)

    def layout(self, rules: Rules) -> Layout:
        return layout_for(rules, self.observation, self.history_length)[0]

    def scores(self, rules: Rules, observations: Observations, masks: Masks) -> NDArray[Any]:
        """Scores shaped [batch, actions]. Those of illegal actions mean nothing."""
        raise NotImplementedError

    def batch_probabilities(
        self, rules: Rules, observations: Observations, masks: Masks
    ) -> NDArray[np.float64]:
        """The chance of each action, shaped [batch, actions]."""
        scores = np.where(masks, self.scores(rules, observations, masks), -np.inf).astype(float)
        best = scores.max(axis=1, keepdims=True)
        if not np.isfinite(best).all():
            raise GoFishError(f"agent {self.name} gave no finite best score to a legal action")
        weights = np.exp(scores - best) if self.sample else (scores == best).astype(float)
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def probabilities(self, view: View) -> NDArray[np.float64]:
        return np.asarray(self._chances([view])[0])

    def act(self, view: View, rng: np.random.Generator) -> int:
        return self.act_batch([view], [rng])[0]

    def act_batch(
        self, views: Sequence[View], rngs: Sequence[np.random.Generator]
    ) -> Sequence[int]:
        return [*draw(self._chances(views), np.array([rng.random() for rng in rngs])).tolist()]

    def _chances(self, views: Sequence[View]) -> NDArray[np.float64]:
        for view in views:
            check_turn(view)
        seen = np.stack([view.observation(self.observation, self.history_length) for view in views])
        masks = np.stack([view.action_mask() for view in views])
        return self.batch_probabilities(views[0].rules, seen, masks)


def draw(probabilities: NDArray[np.float64], uniforms: NDArray[np.float64]) -> NDArray[np.int64]:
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
    """

    def __init__(
        self,
        function: Callable[[Observations, Masks], ArrayLike],
        observation: str = "summary",
        *,
        history_length: int | None = None,
        sample: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(observation, history_length, sample)
        self._function = function
        self.name = name or getattr(function, "__name__", type(function).__name__)

    def scores(self, rules: Rules, observations: Observations, masks: Masks) -> NDArray[Any]:
        scores = np.asarray(self._function(observations, masks.copy()))
        if scores.shape != masks.shape or scores.dtype.kind not in "fiub":
            raise GoFishError(
                f"agent {self.name} must return a number for each action, shaped {masks.shape}, "
                f"not {scores.dtype} shaped {scores.shape}"
            )
        return scores
