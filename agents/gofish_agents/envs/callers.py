"""Which library is driving an environment.

Gymnasium tells an environment nothing of its wrappers. A few of them need reports in a form that
would break programs written for the usual one, so the form depends on who is calling.
"""

import inspect
import sys
from typing import Any


def caller_in(module: str) -> Any:
    """The nearest object up the stack whose method is from this module or package, or None."""
    frame = inspect.currentframe() if module in sys.modules else None
    while frame is not None:
        inside = f"{frame.f_globals.get('__name__')}.".startswith(f"{module}.")
        if inside and (caller := frame.f_locals.get("self")) is not None:
            return caller
        frame = frame.f_back
    return None


def stores_infos() -> bool:
    """Whether the caller keeps infos as arrays, so needs the same keys and types at every step."""
    return caller_in("torchrl") is not None or getattr(caller_in("minari"), "_record_infos", False)
