"""Carrying the label of `spaces_of` through Stable-Baselines3's `SubprocVecEnv`.

An archive names its rules by the label on the type of the model's last observations. Other
`VecEnv`s make those with the space's own type. This one calls `np.stack`, which drops the label.
"""

import multiprocessing
from typing import Any

import numpy as np


def is_in_subproc_vec_env() -> bool:
    """Tell whether this process is one of a `SubprocVecEnv`'s."""
    target = getattr(multiprocessing.current_process(), "_target", None)
    return getattr(target, "__module__", "").startswith("stable_baselines3.")


class KeepsLabel(np.ndarray[Any, Any]):
    """`np.stack` keeps the label of these arrays. In the model's process it gives a plain one."""

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        result = super().__array_function__(function, types, arguments, keywords)
        if function is np.stack and result.dtype == self.dtype:
            # A wrapper may stack frames first, in the environment's own process.
            return result.view(self.dtype, KeepsLabel if is_in_subproc_vec_env() else np.ndarray)
        return result
