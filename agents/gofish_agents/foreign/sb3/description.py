"""What a model's description, the JSON in its archive, shows of the inputs that it trained on."""

import base64
import contextlib
import math
import pickletools
import re
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from gofish_agents.foreign.sb3.inputs import Rows
from gofish_env import GoFishError, Layout
from gofish_env.errors import brief

KEYS = (
    *("policy_class", "observation_space", "action_space", "policy_kwargs"),
    *("_last_obs", "_last_original_obs", "buffer_size"),
)
"""All that we read of a description."""

AS_A_MODEL = (
    "pass the model itself, as in gofish_agents.load(PPO.load(path, env)), with env wrapped as in "
    "training and holding the statistics that it had then"
)


class Description:
    """Nothing in it is unpickled.

    Attributes:
        shape: of the model's input.
        latest: its last inputs in training, one row for each environment, if they were kept.
    """

    def __init__(self, about: Mapping[str, Any]) -> None:
        seen, actions = about["observation_space"], about["action_space"]
        if ".Box'" not in seen[":type:"] or ".Discrete'" not in actions[":type:"]:
            raise GoFishError(
                "its spaces are not a Box and a Discrete, as those of gofish_env:GoFish-v0 are: "
                "wrap it in a FunctionAgent of your own"
            )
        self.shape = tuple(map(int, seen["_shape"]))
        self._type = seen["dtype"]
        self._low, self._high = (
            sorted({*map(float, re.findall(r"-?(?:inf|\d[\d.e+-]*)", str(seen[end])))})
            for end in ("low", "high")
        )
        self.latest = self._rows(about.get("_last_obs"))
        # Off-policy algorithms, which have a buffer, fill this in even when nothing is normalised.
        self._had_vec_normalize = bool(about.get("_last_original_obs")) and (
            "buffer_size" not in about
        )

    def _rows(self, pickled: Any) -> Rows | None:
        """An array's numbers are the longest run of bytes in its pickle."""
        with contextlib.suppress(KeyError, TypeError, ValueError):
            parts = pickletools.genops(base64.b64decode(pickled[":serialized:"]))
            runs = [part for _, part, _ in parts if isinstance(part, bytes | bytearray)]
            numbers = np.frombuffer(max(runs, key=len), self._type)
            return numbers.reshape(-1, math.prod(self.shape)) if len(numbers) else None
        return None

    @property
    def is_scaled(self) -> bool:
        """Whether the model has seen a number that no observation of ours holds."""
        return self.latest is not None and not ((self.latest >= 0) & (self.latest <= 1)).all()

    def check_bounds(self) -> None:
        if (self._low, self._high) != ([0], [1]) or self._type not in ("float32", "float64"):
            raise GoFishError(
                f"its inputs are {brief(self._type)} from {min(self._low):g} to "
                f"{max(self._high):g}, but ours are floats from 0 to 1. It was trained under a "
                "wrapper such as NormalizeObservation or RescaleObservation, which a .zip does not "
                f"keep: {AS_A_MODEL}"
            )

    def warn_if_normalized(self, name: str, cure: str) -> None:
        if self.is_scaled:
            cause = "it was trained on changed observations, as under VecNormalize, so"
        elif self._had_vec_normalize and self.latest is None:
            cause = "it was trained under VecNormalize, so unless norm_obs was off,"
        else:
            return
        warnings.warn(
            f"{name}: {cause} it will play wrongly without their statistics. {cure}", stacklevel=2
        )

    def ends_in(self, layout: Layout) -> bool | None:
        """Whether the latest inputs end in a whole observation of this layout. None if unknown."""
        if self.latest is None or self.is_scaled or not {"hand", "turn"} <= layout.blocks.keys():
            return None
        last, rules = layout.split(self.latest[:, -layout.size :]), layout.rules
        held = last["hand_sizes"][:, 0]
        adds_up = np.allclose(last["hand"].sum(axis=1) / rules.width, held, atol=1e-4)
        return bool(adds_up and held.all() and (last["turn"] == np.eye(rules.players)[0]).all())
