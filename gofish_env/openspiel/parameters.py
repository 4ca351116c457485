"""Rules as OpenSpiel's game parameters, and back."""

from collections.abc import Mapping
from typing import Any

from gofish_env.rules import PRESETS, Rules, changes_from

_UNSET = {
    name: "" if isinstance(default, bool | str) else -1 for name, default in vars(Rules()).items()
}
"""OpenSpiel fills in every default and fixes every type, so "as the rules say" needs a value of
its own. A bool has none to spare, so flags are the strings "yes" and "no"."""

DEFAULTS = {"rules": "classic", "tensor_asks": -1, **_UNSET}


def given(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters that a user set."""
    return {name: value for name, value in parameters.items() if value != DEFAULTS.get(name)}


def parameters_of(rules: Rules) -> dict[str, Any]:
    """The nearest preset and what differs from it, so that a game's name needs no file."""
    changes = {preset: changes_from(preset, rules) for preset in PRESETS}
    usable = [preset for preset in PRESETS if None not in changes[preset].values()]
    nearest = min(usable, key=lambda preset: len(changes[preset]))
    parameters = {"rules": nearest, "players": rules.players, **changes[nearest]}
    return {
        name: ("yes" if value else "no") if isinstance(value, bool) else value
        for name, value in parameters.items()
    }
