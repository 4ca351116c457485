"""Objects that a config is given in Python, where a file could give only a name."""

import re
from collections.abc import Collection
from typing import Any

from gofish_env import GoFishError

_STORED = re.compile(r"<.*>")


class ObjectName(str):
    """The name, such as `<policy>`, by which a config stores an object. It carries the object."""

    value: Any


def name_for(value: object, taken: Collection[str] = ()) -> ObjectName:
    """Name an agent or a `state_dict`, with a number if the name is taken."""
    own = str(getattr(value, "name", type(value).__name__))
    number = 1
    name = ObjectName(f"<{own}>")
    while name in taken:
        number += 1
        name = ObjectName(f"<{own} {number}>")
    name.value = value
    return name


def given_object(name: str) -> Any:
    """Return the object that a name carries, or else the name."""
    if isinstance(name, ObjectName):
        return name.value
    if _STORED.fullmatch(name):
        raise GoFishError(
            f"{name} stands for an object that was given in Python: call train there, with a "
            "config that holds it again"
        )
    return name
