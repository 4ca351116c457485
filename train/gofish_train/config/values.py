"""Checks for the config's settings that are more than one number, in the manner of `values`."""

import json
import os
import re
import sys
import tomllib
from collections.abc import Callable, Collection, Mapping
from typing import Annotated, Any

import tomli_w
from pydantic import PlainValidator

from gofish_agents import Pool
from gofish_agents.loading import expand, pinned, split_names, upgraded_name
from gofish_agents.neural import NETWORKS
from gofish_agents.user_code import CODE_NAME, import_named
from gofish_env import GoFishError, Rules
from gofish_env.core.rewards import REWARDS, reward_weights
from gofish_env.errors import brief
from gofish_env.io import (
    Ambiguous,
    Registry,
    as_choice,
    as_count,
    as_flag,
    as_number,
    clean_keys,
    prefix_errors,
)
from gofish_env.rules import as_rules, changes_from, rules_from_table
from gofish_train.config.algorithms import ALGORITHMS, SELF
from gofish_train.config.objects import ObjectName, name_for

MAX_VARIANTS = 100
ALL = "all"

Code = Callable[..., Any]
"""This is a class or a function of the user's own."""


def as_text(name: str, value: object, is_path: bool = False) -> str:
    """Return a word in lower case, or a path or an agent's name, whose case matters."""
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str):
        raise GoFishError(f"{name} must be text, not {brief(value)}")
    return text.strip() if is_path else text.strip().lower()


def as_versioned(name: str, value: object, registry: Registry[Any]) -> str:
    return registry.full_name(as_text(name, value))


def as_agent_name(name: str, value: object, taken: Collection[str] = ()) -> str:
    """Return the name that a file keeps for an agent. An object's name carries the object."""
    if isinstance(value, ObjectName):
        return value
    if value is None or isinstance(value, str | os.PathLike | int | float):
        text = as_text(name, value, is_path=True)
        return text and pinned(text)
    return name_for(value, taken)


def as_agent_names(name: str, value: object) -> list[str]:
    """Return the names of one agent, of a list, or of a text with commas."""
    names: list[str] = []
    for agent in _listed(value):
        names.append(as_agent_name(f"each of {name}", agent, names))
    return [*dict.fromkeys(filter(None, names))]


def _listed(agents: object) -> list[object]:
    if isinstance(agents, str) and not isinstance(agents, ObjectName):
        return [*split_names(agents)]
    return [*agents] if isinstance(agents, list | tuple) else [agents]


def as_counts(name: str, value: object, low: int, high: int) -> tuple[int, ...]:
    """Return a list of whole numbers. `"64,64"` and a lone number are lists too."""
    items = value.split(",") if isinstance(value, str) else value
    listed = items if isinstance(items, list | tuple) else [items]
    return tuple(as_count(f"each of {name}", item, low, high) for item in listed)


def as_rules_setting(value: Any) -> Rules:
    with prefix_errors("rules"):
        return rules_from_table(value) if isinstance(value, dict) else as_rules(value)


RulesSetting = Annotated[Rules, PlainValidator(as_rules_setting)]


def rules_settings(rules: Rules) -> dict[str, Any]:
    """Return the table that `as_rules_setting` reads as these rules."""
    return {"preset": "classic", "players": rules.players, **changes_from("classic", rules)}


def as_variants(name: str, value: object) -> tuple[dict[str, Any], ...]:
    """Return a list of tables. `Config.layouts` checks the changes that they hold."""
    if not isinstance(value, list | tuple) or not all(isinstance(one, dict) for one in value):
        raise GoFishError(f"{name} must be a list of tables, such as [{{ must_hold = false }}]")
    if len(value) > MAX_VARIANTS:
        raise GoFishError(f"{name} may hold at most {MAX_VARIANTS} tables, not {len(value):,}")
    return tuple(map(_storable_changes, value))


def as_optional_changes(name: str, value: object) -> dict[str, Any] | None:
    """Return one table of changes to the rules, which the caller checks."""
    if value is not None and not isinstance(value, dict):
        raise GoFishError(f"{name} must be a table, such as {{ must_hold = false }}")
    return _storable_changes(value) if value else None


def _storable_changes(changes: dict[str, Any]) -> dict[str, Any]:
    """TOML has no None, and `Rules` reads the word as well."""
    return {key: "none" if one is None else one for key, one in clean_keys(changes).items()}


def as_algorithm(name: str, value: object) -> str | Code:
    """Return one of our algorithms' name, or the user's class, which is not yet imported."""
    return _as_code(name, value) or as_choice(name, value, ALGORITHMS)


def as_network(name: str, value: object) -> str | Code:
    """Return one of our networks' full name, or the user's class, which is not yet imported."""
    if hasattr(value, "state_dict") and not isinstance(value, type):
        raise GoFishError(
            f"{name} must be a module's class, not an instance: pass {type(value).__name__}, "
            "and its settings as network_settings"
        )
    return _as_code(name, value) or NETWORKS.full_name(as_text(name, value))


def as_keywords(name: str, value: object) -> dict[str, Any]:
    """Return a table as a stored config will give it back, so that a resumed run is the same."""
    if not isinstance(value, Mapping):
        raise GoFishError(f"{name} must be a table, such as {{ width = 64 }}, not {brief(value)}")
    for key, setting in value.items():
        if isinstance(setting, Ambiguous):
            raise GoFishError(
                f"{name}: {key} is ambiguous as {setting}: write it without the zeros"
            )
    try:
        return dict(json.loads(json.dumps(tomllib.loads(tomli_w.dumps(value)), allow_nan=False)))
    except (TypeError, ValueError, RecursionError):
        raise GoFishError(
            f"{name} must hold only finite numbers, flags, text, and lists and tables of those, so "
            f"that the run can store it, not {brief(value)}"
        ) from None


def as_reward(name: str, value: Any) -> dict[str, float] | str | Code:
    return _as_code(name, value) or _as_reward_weights(name, value)


def as_optional_reward_weights(name: str, value: Any) -> dict[str, float] | None:
    return None if value is None else _as_reward_weights(name, value)


def _as_reward_weights(name: str, value: Any) -> dict[str, float]:
    with prefix_errors(name):
        return dict(zip(REWARDS, reward_weights(value), strict=True))


def _as_code(name: str, value: object) -> str | Code | None:
    if callable(value):
        return value
    text = as_text(name, value, is_path=True) if isinstance(value, str | os.PathLike) else ""
    if text.endswith(".py"):
        raise GoFishError(f"{name} must say what to take from that file, as {text}:Name")
    return text if CODE_NAME.fullmatch(text) else None


def name_of(code: str | Code) -> str:
    """Return the name that a file keeps for code: `file.py:Name` or `package.module:Name`.

    A run may move to another machine, so a path from the root becomes one from the working folder,
    or else the file's name alone.
    """
    if isinstance(code, str):
        source, colon, name = code.rpartition(":")
        return f"{_portable(source)}{colon}{name}"
    named = code if hasattr(code, "__name__") else type(code)
    source = named.__module__
    name = re.sub(r"\W", "", named.__name__)
    file = getattr(sys.modules.get(source), "__file__", None)
    if file and not re.fullmatch(r"\w+(\.\w+)+", source):  # it is in no package
        source = _portable(os.path.abspath(file))
    return full if CODE_NAME.fullmatch(full := f"{source}:{name}") else f"__main__:{name}"


def _portable(source: str) -> str:
    if not os.path.isabs(source):
        return source
    relative = source.removeprefix(os.getcwd() + os.sep)
    return os.path.basename(relative) if os.path.isabs(relative) else relative


def imported(setting: str, code: str | Code) -> Code:
    """Return the class or function that a setting names. This runs the user's file."""
    with prefix_errors(setting):
        found: Code = import_named(code) if isinstance(code, str) else code
    return found


def as_checkpoints_kept(name: str, value: object) -> int | str:
    if isinstance(value, str) and value.strip().lower() == ALL:
        return ALL
    return as_count(f"{name}, unless it is {ALL!r},", value, 1, 10**9)


def as_opponents(name: str, value: object) -> dict[str, float]:
    """Return each opponent's name and weight. They are loaded later, since that can run code.

    A pattern gives way to its matches, so that files which come later do not change the run.
    """
    pairs: list[tuple[Any, Any]]
    if isinstance(value, Pool):
        pairs = list(zip(value.agents, value.weights, strict=True))
    elif isinstance(value, Mapping):
        pairs = list(value.items())
    else:
        pairs = [(one, 1) for one in _listed(value)]
    weights: dict[str, float] = {}
    for agent, given in pairs:
        key = as_agent_name(f"each of {name}", agent, weights)
        if isinstance(given, dict):
            raise GoFishError(f"{name}: put quotes round a name with a dot in it, such as {key}.…")
        weight = as_number(f"{name}: {key}'s weight", given, 0, 1e6)
        if key.lower() == SELF:
            members = [SELF]
        else:
            members = [key] if isinstance(key, ObjectName) else expand(key)
        for member in members:
            weights[member] = weights.get(member, 0) + weight / len(members)
    if not any(weights.values()):
        raise GoFishError(f"{name} needs at least one agent with a weight above 0")
    return weights


def upgraded_opponents(value: object) -> object:
    """Return the opponents of a config of version 1, with the names that mean them today."""

    def upgraded(name: object) -> object:
        return upgraded_name(name) if isinstance(name, str) else name

    if isinstance(value, Mapping):
        return {upgraded(name): weight for name, weight in value.items()}
    return [*map(upgraded, _listed(value))]


def as_optional_table(name: str, value: object) -> object:
    """Return a table of settings, for which `true` means the defaults and `false` none."""
    if isinstance(value, bool | str):
        return {} if as_flag(name, value) else None
    return value


def as_device(name: str, value: object) -> str:
    device = as_text(name, value)
    if not re.fullmatch(r"cpu|auto|mps|cuda(:\d{1,3})?", device, re.ASCII):
        raise GoFishError(f"{name} must be cpu, cuda, cuda:N, mps or auto, not {brief(value)}")
    return device
