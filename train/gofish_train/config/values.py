"""Checks for the config's settings that are more than one number, in the manner of `values`."""

import os
import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import PlainValidator

from gofish_agents.loading import pinned, split_names
from gofish_env import GoFishError, Rules
from gofish_env.core.rewards import REWARDS, reward_weights
from gofish_env.errors import brief
from gofish_env.io.files import blaming, clean_keys
from gofish_env.io.values import as_count, as_flag, as_number
from gofish_env.io.versions import Registry
from gofish_env.rules import as_rules, rules_from_table
from gofish_train.config.algorithms import SELF

MAX_VARIANTS = 100


def as_text(name: str, value: object, is_path: bool = False) -> str:
    """A word, in lower case; or a path or an agent's name, whose case matters."""
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str):
        raise GoFishError(f"{name} must be text, not {brief(value)}")
    return text.strip() if is_path else text.strip().lower()


def as_versioned(name: str, value: object, registry: Registry[Any]) -> str:
    return registry.pinned(as_text(name, value))


def as_agent_name(name: str, value: object) -> str:
    return pinned(as_text(name, value, is_path=True))


def as_counts(name: str, value: object, low: int, high: int) -> tuple[int, ...]:
    """A list of whole numbers. `"64,64"` and a lone number are lists too."""
    items = value.split(",") if isinstance(value, str) else value
    listed = items if isinstance(items, list | tuple) else [items]
    return tuple(as_count(f"each of {name}", item, low, high) for item in listed)


def as_rules_setting(value: Any) -> Rules:
    with blaming("rules"):
        return rules_from_table(value) if isinstance(value, dict) else as_rules(value)


RulesSetting = Annotated[Rules, PlainValidator(as_rules_setting)]


def as_variants(name: str, value: object) -> tuple[dict[str, Any], ...]:
    """`Config.layouts` checks the changes themselves."""
    if not isinstance(value, list | tuple) or not all(isinstance(one, dict) for one in value):
        raise GoFishError(f"{name} must be a list of tables, such as [{{ must_hold = false }}]")
    if len(value) > MAX_VARIANTS:
        raise GoFishError(f"{name} may hold at most {MAX_VARIANTS} tables, not {len(value):,}")
    # TOML has no None, and `Rules` reads the word as well.
    return tuple(
        {k: "none" if v is None else v for k, v in clean_keys(one).items()} for one in value
    )


def as_reward(name: str, value: Any) -> dict[str, float]:
    with blaming(name):
        return dict(zip(REWARDS, reward_weights(value), strict=True))


def as_opponents(name: str, value: object) -> dict[str, float]:
    """Each opponent's name and weight. The agents are loaded later, since that can run code."""
    named = split_names(value) if isinstance(value, str) else value
    if isinstance(named, Mapping):
        pairs = list(named.items())
    else:
        pairs = [(one, 1) for one in (named if isinstance(named, list | tuple) else [named])]
    weights: dict[str, float] = {}
    for agent, weight in pairs:
        key = as_agent_name(f"each of {name}", agent)
        key = SELF if key.lower() == SELF else key
        if isinstance(weight, dict):
            raise GoFishError(f"{name}: put quotes round a name with a dot in it, such as {key}.…")
        weights[key] = weights.get(key, 0) + as_number(f"{name}: {key}'s weight", weight, 0, 1e6)
    if not any(weights.values()):
        raise GoFishError(f"{name} needs at least one agent with a weight above 0")
    return weights


def as_optional_table(name: str, value: object) -> object:
    """A table of settings, for which `true` means the defaults and `false` none."""
    if isinstance(value, bool | str):
        return {} if as_flag(name, value) else None
    return value


def as_device(name: str, value: object) -> str:
    device = as_text(name, value)
    if not re.fullmatch(r"cpu|auto|mps|cuda(:\d{1,3})?", device, re.ASCII):
        raise GoFishError(f"{name} must be cpu, cuda, cuda:N, mps or auto, not {brief(value)}")
    return device
