"""Reading the `key=value` texts of `--set`."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from gofish_agents.loading import pinned
from gofish_env import GoFishError
from gofish_env.errors import brief
from gofish_env.io import clean_key, toml_value
from gofish_train.config import values
from gofish_train.config.algorithms import MASKABLE_PPO

_KEEP_THEIR_CASE = ("opponents", "network_settings", "algorithm_settings")


def assigned(
    assignment: str, given: Mapping[str, Any], defaults: Callable[[str], Mapping[str, Any]]
) -> dict[str, Any]:
    """Return the setting that a text changes. A dot reaches into the given table, or the default.

    Args:
        defaults: gives every setting's default under an algorithm.
    """
    if not (found := re.fullmatch(r"([\w -]+)(?:\.([^=]+))?=(.*)", assignment, re.DOTALL)):
        raise GoFishError(f"{brief(assignment)} must be key=value, such as entropy=0.05")
    key, inner, value = clean_key(found[1]), found[2], toml_value(found[3])
    if inner is None:
        return {key: value}
    name = inner.strip() if key in _KEEP_THEIR_CASE else clean_key(inner)
    section = given.get(key, defaults(given.get("algorithm", MASKABLE_PPO)).get(key))
    if key == "rules":
        section = values.rules_settings(values.as_rules_setting(section))
        if name == "preset":
            section = {"players": section["players"]}
    elif key == "opponents":
        section, name = values.as_opponents(key, section), pinned(name)
    elif key == "reward" and isinstance(section, str):
        section = values.as_reward(key, section)
    if not isinstance(section, dict | None):
        raise GoFishError(f"{brief(assignment)}: {key} is not a table")
    return {key: (section or {}) | {name: value}}
