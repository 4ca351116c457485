"""An agent from any batched function that a user has written."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gofish_agents.description import Description
from gofish_agents.scoring import Masks, Observations, Scores, ScoringAgent, States
from gofish_env import GoFishError, Layout, Rules
from gofish_env.errors import brief
from gofish_env.io import as_count, as_flag

MAX_BATCH_SIZE = 2**16


class FunctionAgent(ScoringAgent):
    """This makes an agent of any batched function, such as a network of your own.

    Args:
        function: takes observations [batch, size] and masks [batch, actions], and returns a score
            for each action, [batch, actions]. Illegal actions are masked here. The actions are
            numbered as in the environment that has this observation.
        observation: the observation that it was trained on.
        sample: draw from the softmax of the scores, instead of taking the best.
        state: one seat's state at the deal, an array of any shape. `function` then takes a third
            argument, the states [batch, ...], and returns the scores and the next states. Each
            seat of each game has its own, which moves on at that seat's asks.
        batch_size: call `function` with exactly this many rows, so that JAX compiles it once.
            A larger batch is split, and a smaller one is padded with copies of its rows.

    Example:
        ```python
        def prefers_low_actions(observations, masks):
            return -masks.cumsum(axis=1)

        gofish_agents.evaluate(FunctionAgent(prefers_low_actions), vs="random")
        ```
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
        layout = Layout(Rules(), observation, history_length)
        description = Description(
            None, layout.name, layout.history_length, as_flag("sample", sample)
        )
        first_state = None if state is None else _as_array(state).copy()
        if first_state is not None and first_state.dtype.kind not in "fiub":
            raise GoFishError(f"state must be one array of numbers, not {brief(state)}")
        name = name or getattr(function, "__name__", type(function).__name__)
        super().__init__(description, str(name), first_state)
        self._function = function
        self._takes_states = state is not None
        self._batch_size = batch_size
        if batch_size is not None:
            self._batch_size = as_count("batch_size", batch_size, 1, MAX_BATCH_SIZE)

    def forward(
        self, observations: Observations, masks: Masks, states: States
    ) -> tuple[Scores, States]:
        """Call the function on a batch, and return its scores and the next states."""
        inputs = (observations, masks, states)
        if self._batch_size is None:
            return self._call(*inputs)
        scores, states = in_pieces(self._call, inputs, self._batch_size, self._batch_size)
        return scores, states

    def _call(
        self, observations: Observations, masks: Masks, states: States
    ) -> tuple[Scores, States]:
        if not self._takes_states:
            return self._checked(self._function(observations, masks.copy()), masks), states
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

    def _checked(self, answer: object, masks: Masks) -> Scores:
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
    """Call a policy's function on at most `rows` rows at a time, and join its answers.

    Args:
        inputs: observations, masks and states.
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
