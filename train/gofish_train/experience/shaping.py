"""A reward function of the user's own."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gofish_agents.scoring import Observations
from gofish_agents.user_code import wrap_user_errors
from gofish_env import GoFishError
from gofish_env.errors import brief
from gofish_env.io import prefix_errors
from gofish_train.config.values import Code, imported, name_of


class Shaping:
    """A user's reward function, with checks on what it returns."""

    def __init__(self, function: str | Code) -> None:
        self._name = f"reward {name_of(function)}"
        self._function = imported("reward", function)

    def __call__(
        self,
        before: Observations,
        actions: NDArray[np.int64],
        after: Observations,
        rewards: NDArray[np.float32],
    ) -> NDArray[np.float32]:
        """Return what each move earns. The function may change the arrays, so pass copies."""
        with prefix_errors(self._name):
            with wrap_user_errors("called with (before, actions, after, rewards), it failed"):
                answer: Any = self._function(before, actions, after, rewards)
                shaped = np.asarray(answer)
            if shaped.dtype.kind not in "fiub" or shaped.shape != rewards.shape:
                found = f"shaped {list(shaped.shape)}" if shaped.ndim else brief(answer)
                raise GoFishError(
                    f"it must return a number for each move, shaped [{len(rewards)}], not {found}"
                )
            if not (np.abs(shaped) <= np.finfo(np.float32).max).all():
                raise GoFishError(f"it returned {'NaN' if np.isnan(shaped).any() else 'infinity'}")
        return shaped.astype(np.float32)
