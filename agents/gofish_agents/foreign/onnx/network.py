"""An ONNX model's inputs and outputs, checked, and called as a batched function."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gofish_agents.foreign.onnx.files import OnnxFile
from gofish_agents.scoring import Masks, Observations
from gofish_env import Batch, GoFishError, Layout
from gofish_env.errors import brief
from gofish_env.io.files import blaming

MAX_STATE, MAX_FIXED_BATCH = 2**16, 2**16
_ROWS = 512
"""The most rows of one run, which bounds the memory that a model's layers take."""

_INPUTS = ("observation", "action_mask", "state")
_TYPES = {"tensor(float)": "float32", "tensor(double)": "float64"} | {
    f"tensor({name})": name
    for name in ("float16", "bool", "int8", "uint8", "int16", "int32", "int64")
}
_NOISE = 0.05
"""How far a batch may move a score, as a share of the largest. Quantised models need this much."""


class OnnxNetwork:
    """The function of a `FunctionAgent`. Its errors start with `name`, except while it is made.

    Attributes:
        size: the length of an observation, unless the model leaves it open.
        state: one seat's at the deal, if the model has one.
    """

    def __init__(self, file: OnnxFile, name: str) -> None:
        self._file, self._name = file, name
        if "observation" not in file.inputs or file.inputs.keys() - _INPUTS:
            raise GoFishError(
                f"its inputs are {brief(list(file.inputs))}, but must be observation, and may be "
                "action_mask and state too: name them so when you export it"
            )
        self._types, shapes = dict[str, str](), dict[str, list[int | None]]()
        for key, (kind, shape) in file.inputs.items():
            if kind not in _TYPES or (key == "observation" and _TYPES[kind] != "float32"):
                wanted = "float32" if key == "observation" else "floats, integers or flags"
                raise GoFishError(f"its {key} must be {wanted}, not {kind}")
            self._types[key] = _TYPES[kind]
            shapes[key] = [size if isinstance(size, int) else None for size in shape]
            if key != "state" and len(shape) != 2:
                raise GoFishError(f"its {key} must be shaped [batch, size], not {brief(shape)}")
        self._fixed_batch, self.size = shapes["observation"]
        if self._fixed_batch is not None and not 1 <= self._fixed_batch <= MAX_FIXED_BATCH:
            raise GoFishError(f"its batch must be of any size, or of 1 to {MAX_FIXED_BATCH:,}")
        self._outputs = file.outputs[:1]
        if self._outputs in ([], ["next_state"]):
            raise GoFishError("its first output must be a score for each action")
        self.state = self._first_state(shapes["state"]) if "state" in shapes else None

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

    def __call__(
        self, observations: Observations, masks: Masks, states: NDArray[Any] | None = None
    ) -> Any:
        with blaming(self._name):
            answers = self._answers(observations, masks, states)
            if states is not None and np.isnan(answers[1]).any():
                raise GoFishError("its next_state holds NaN")
        return answers[0] if states is None else tuple(answers)

    def try_out(self, layout: Layout) -> NDArray[Any]:
        """The scores of a few positions. Raises `GoFishError` if it cannot play them rightly."""
        seen, masks = some_positions(layout, games=3, steps=1)
        states = None if self.state is None else np.stack([self.state] * len(seen))

        def scores(rows: slice) -> NDArray[Any]:
            given = (seen[rows], masks[rows], None if states is None else states[rows])
            return self._answers(*given)[0].astype(float)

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
            self._fixed_batch = self._fixed_batch or 1
            return alone
        largest = np.abs(legal[np.isfinite(legal)]).max(initial=0)
        if not np.allclose(together, legal, rtol=0, atol=_NOISE * largest + 1e-5):
            raise GoFishError(
                "its scores for one position depend on the others in the batch: export it in "
                "evaluation mode, with the batch as the first axis in every layer"
            )
        return alone

    def _answers(
        self, observations: Observations, masks: Masks, states: NDArray[Any] | None
    ) -> list[NDArray[Any]]:
        given = dict(zip(_INPUTS, (observations, masks, states), strict=True))
        inputs = {key: np.asarray(given[key], kind) for key, kind in self._types.items()}
        rows = self._fixed_batch or _ROWS
        parts = []
        for start in range(0, len(masks), rows):
            part = {key: values[start : start + rows] for key, values in inputs.items()}
            count = len(part["observation"])
            if self._fixed_batch and count < rows:
                part = {key: values[np.arange(rows) % count] for key, values in part.items()}
            parts.append([answer[:count] for answer in self._run(part, masks.shape[1])])
        if not parts:
            return [np.zeros(masks.shape), inputs.get("state", masks)]
        return [np.concatenate(answers) for answers in zip(*parts, strict=True)]

    def _run(self, inputs: dict[str, NDArray[Any]], actions: int) -> list[NDArray[Any]]:
        answers = self._file.run(self._outputs, inputs)
        found = [
            f"{one.dtype} shaped {list(one.shape)}" if isinstance(one, np.ndarray) else "no tensor"
            for one in answers
        ]
        shape = (len(inputs["observation"]), actions)
        if getattr(answers[0], "shape", None) != shape or answers[0].dtype.kind not in "fiub":
            raise GoFishError(
                f"its first output must be a score for each of this game's {actions} actions, "
                f"shaped {list(shape)}, not {found[0]}"
            )
        if (state := inputs.get("state")) is not None:
            wanted = f"{state.dtype} shaped {list(state.shape)}"
            if found[1] != wanted:
                raise GoFishError(
                    f"its next_state must be {wanted} as its state is, not {found[1]}"
                )
        return answers


def some_positions(layout: Layout, games: int, steps: int) -> tuple[Observations, Masks]:
    """The observations and masks of random games, after each of their first moves."""
    batch = Batch(
        layout.rules, games, 0, observation=layout.name, history_length=layout.history_length
    )
    rng, masks, played = np.random.default_rng(0), batch.observe().action_mask, []
    for _ in range(steps):
        played.append(batch.step((masks * rng.uniform(1, 2, masks.shape)).argmax(axis=1)))
        masks = played[-1].action_mask
    seen = np.concatenate([step.observation for step in played])
    return seen, np.concatenate([step.action_mask for step in played])
