"""An ONNX model's inputs and outputs, checked, and called as a batched function."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gofish_agents.foreign.onnx.session import Session
from gofish_agents.function_agent import MAX_BATCH_SIZE, in_pieces
from gofish_agents.scoring import Masks, Observations, Scores, States
from gofish_env import Batch, GoFishError, Layout
from gofish_env.errors import brief

MAX_STATE = 2**16
_ROWS = 512
"""This is the most rows of one run, which bounds the memory that a model's layers take."""

_INPUTS = ("observation", "action_mask", "state")
_TYPES = {"tensor(float)": "float32", "tensor(double)": "float64"} | {
    f"tensor({name})": name
    for name in ("float16", "bool", "int8", "uint8", "int16", "int32", "int64")
}
# These say how far each may move a score when its batch changes, as a share of the largest score.
_ROUNDING = 1e-4
_QUANTISING = 0.05


class OnnxNetwork:
    """This calls an ONNX model as a policy's function, once its inputs and outputs are checked.

    Attributes:
        size: the length of an observation, unless the model leaves it open.
        state: one seat's at the deal. It is empty if the model has none.
        has_values: whether the model has an output named `values`, which is its critic's.
    """

    def __init__(self, file: Session) -> None:
        self._file = file
        self.has_values = "values" in file.outputs[1:]
        if "observation" not in file.inputs or file.inputs.keys() - _INPUTS:
            raise GoFishError(
                f"its inputs are {brief(list(file.inputs))}, but must be observation, and may be "
                "action_mask and state too: name them so when you export it"
            )
        self._types: dict[str, str] = {}
        shapes: dict[str, list[int | None]] = {}
        for key, (kind, shape) in file.inputs.items():
            if kind not in _TYPES or (key == "observation" and _TYPES[kind] != "float32"):
                wanted = "float32" if key == "observation" else "floats, integers or flags"
                raise GoFishError(f"its {key} must be {wanted}, not {kind}")
            self._types[key] = _TYPES[kind]
            shapes[key] = [size if isinstance(size, int) else None for size in shape]
            if key != "state" and len(shape) != 2:
                raise GoFishError(f"its {key} must be shaped [batch, size], not {brief(shape)}")
        self._fixed_batch, self.size = shapes["observation"]
        if self._fixed_batch is not None and not 1 <= self._fixed_batch <= MAX_BATCH_SIZE:
            raise GoFishError(f"its batch must be of any size, or of 1 to {MAX_BATCH_SIZE:,}")
        # Dynamic quantisation takes its scale from the whole batch, so each row needs its own.
        self._rows = 1 if b"DynamicQuantize" in file.contents else self._fixed_batch or _ROWS
        self._outputs = file.outputs[:1]
        if self._outputs in ([], ["next_state"]):
            raise GoFishError("its first output must be a score for each action")
        self.state: States = np.zeros(0, np.float32)
        if "state" in shapes:
            self.state = self._first_state(shapes["state"])

    def _first_state(self, shape: list[int | None]) -> NDArray[Any]:
        if "next_state" not in self._file.outputs:
            raise GoFishError("it takes a state, so must give an output named next_state")
        sizes = [size for size in shape[1:] if size is not None and size > 0]
        if len(sizes) != len(shape) - 1 or shape[0] not in (None, self._fixed_batch):
            raise GoFishError(
                "its state must have the batch first, and then fixed sizes, "
                f"not the shape {brief(self._file.inputs['state'][1])}"
            )
        if math.prod(sizes) > MAX_STATE:
            raise GoFishError(f"its state is larger than the limit of {MAX_STATE:,} numbers")
        self._outputs.append("next_state")
        return np.zeros(sizes, self._types["state"])

    def forward(self, *inputs: NDArray[Any]) -> tuple[Scores, States]:
        """Give the scores and the next states for observations, masks and states."""
        scores, states = self._answers(*inputs)
        if states.size and np.isnan(states).any():
            raise GoFishError("its next_state holds NaN")
        return scores, states

    def values(self, *inputs: NDArray[Any]) -> NDArray[np.float32]:
        """Give the critic's values for observations, masks and states."""

        def run(*piece: NDArray[Any]) -> list[NDArray[Any]]:
            (values,) = self._file.run(["values"], self._named(*piece))
            if np.size(values) != len(piece[0]):
                raise GoFishError(f"its values must be one for each row, not {_described(values)}")
            return [np.ravel(values)]

        values = in_pieces(run, inputs, self._rows, self._fixed_batch)[0]
        return values.astype(np.float32).ravel()

    def try_out(self, layout: Layout) -> NDArray[Any]:
        """Score a few positions. Raises `GoFishError` if the model cannot play them rightly."""
        seen, masks = some_positions(layout, games=3, steps=3)
        inputs = (seen, masks, np.stack([self.state] * len(seen)))

        def scores(rows: slice) -> NDArray[Any]:
            return self._answers(*(values[rows] for values in inputs))[0].astype(float)

        alone = np.concatenate([scores(slice(row, row + 1)) for row in range(len(seen))])
        legal = np.where(masks, alone, 0)
        if np.isnan(legal).any():
            raise GoFishError("it gives NaN as the score of a legal action")
        if not np.array_equal(scores(slice(1)), alone[:1], equal_nan=True):
            raise GoFishError(
                "its scores for one position change from run to run, so no seed could repeat its "
                "games: export it in evaluation mode, with no dropout and no sampling"
            )
        try:
            together = np.where(masks, scores(slice(None)), 0)
        except GoFishError:  # a tracer can fix a batch of one inside a model that declares any
            self._rows = 1
            return alone
        largest = np.abs(legal[np.isfinite(legal)]).max(initial=0)
        if not np.allclose(together, legal, rtol=0, atol=_QUANTISING * largest + 1e-5):
            raise GoFishError(
                "its scores for one position depend on the others in the batch: export it in "
                "evaluation mode, with the batch as the first axis in every layer"
            )
        if not np.allclose(together, legal, rtol=0, atol=_ROUNDING * largest + 1e-5):
            self._rows = 1
        return alone

    def _answers(self, *inputs: NDArray[Any]) -> Sequence[NDArray[Any]]:
        return in_pieces(self._run, inputs, self._rows, self._fixed_batch)

    def _named(self, *arrays: NDArray[Any]) -> dict[str, NDArray[Any]]:
        given = dict(zip(_INPUTS, arrays, strict=True))
        return {key: np.asarray(given[key], kind) for key, kind in self._types.items()}

    def _run(self, seen: Observations, masks: Masks, states: States) -> tuple[Scores, States]:
        inputs = self._named(seen, masks, states)
        answers = self._file.run(self._outputs, inputs)
        shape = masks.shape
        if getattr(answers[0], "shape", None) != shape or answers[0].dtype.kind not in "fiub":
            raise GoFishError(
                f"its first output must be a score for each of this game's {shape[1]} actions, "
                f"shaped {list(shape)}, not {_described(answers[0])}"
            )
        if (state := inputs.get("state")) is None:
            return answers[0], states
        later = answers[1]
        if getattr(later, "shape", None) != state.shape or later.dtype != state.dtype:
            raise GoFishError(
                f"its next_state must be {_described(state)} as its state is, "
                f"not {_described(later)}"
            )
        return answers[0], later


def _described(one: object) -> str:
    return f"{one.dtype} shaped {list(one.shape)}" if isinstance(one, np.ndarray) else "no tensor"


def some_positions(layout: Layout, games: int, steps: int) -> tuple[Observations, Masks]:
    """Give the observations and masks of random games, after each of their first moves."""
    batch = Batch(
        layout.rules, games, 0, observation=layout.name, history_length=layout.history_length
    )
    rng = np.random.default_rng(0)
    masks = batch.observe().action_mask
    played = []
    for _ in range(steps):
        played.append(batch.step((masks * rng.uniform(1, 2, masks.shape)).argmax(axis=1)))
        masks = played[-1].action_mask
    seen = np.concatenate([step.observation for step in played])
    return seen, np.concatenate([step.action_mask for step in played])
