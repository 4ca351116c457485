"""The names by which a run stores agents that were given as objects, or by absolute paths."""

import os
import re
from collections.abc import Collection
from pathlib import PurePath
from typing import Any

from gofish_agents.loading import WILDCARD, without_settings
from gofish_env import GoFishError

_STORED = re.compile(r"<.*>")


class ObjectName(str):
    """The name, such as `<policy>`, by which a config stores an object. It carries the object."""

    value: Any
    """This is the object, or else the name under which the agent is really found."""
    label: str | None = None
    """If this is given, results call the agent so."""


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


def redirected(stored_name: str, source: str, label: str | None = None) -> ObjectName:
    """Return a name that is stored as `stored_name`, and whose agent is loaded from `source`."""
    name = ObjectName(stored_name)
    name.value = source
    name.label = label
    return name


def stored_names(names: Collection[str]) -> list[str]:
    """Return one setting's agents as a run stores them, which is with no path from the root.

    Such a path keeps its last two parts, as in `.../runs/first`, or as many as tell the names
    apart. A pattern stays as it is, because a run keeps no copy of its matches.
    """

    def shortened(name: str, count: int) -> str:
        path = without_settings(name)
        if not os.path.isabs(path) or (WILDCARD.search(path) and not os.path.exists(path)):
            return str(name)
        return "/".join(["...", *PurePath(path).parts[1:][-count:]]) + name.removeprefix(path)

    for count in range(2, 3 + max((len(PurePath(name).parts) for name in names), default=0)):
        if len({*(stored := [shortened(name, count) for name in names])}) == len(names):
            return stored
    return [*map(str, names)]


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
