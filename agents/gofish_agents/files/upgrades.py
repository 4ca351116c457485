"""Every old form of a policy's metadata, turned into today's, so that no other module knows them.

Before version 3 there were these:

- A policy file of one of our networks had its description at the top, in a longer form.
- A checkpoint had that longer form under `policy`. In version 1 it might have none, and then only
  its run's config says what it plays.
- A user's own network had its description inside `module`, beside its source.
- A checkpoint's tensors had a group for each of our algorithms' parts, where today they are named
  after the algorithm's attributes.
"""

import dataclasses
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gofish_agents.description import Description
from gofish_env import GoFishError, Layout, Rules
from gofish_env.errors import brief
from gofish_env.io import prefix_errors, read_versioned
from gofish_env.observations import OBSERVATIONS
from gofish_env.rules import as_rules, rules_from_table

_REQUIRED = {
    "rules": (
        *("players", "book_size", "hand_size", "ask", "must_hold", "lucky_draw_again"),
        *("show_draws", "books_face_up", "refill", "refill_when", "turn_passes_to", "ends"),
        *("stall_limit", "ranks", "suits"),
    ),
    "observation": ("name", "history_length", "size", "blocks"),
    "network": ("kind", "hidden", "activation"),
    "provenance": (),
}
"""The longer form always held these. Version 1 has no checksum of its metadata, so a missing key is
the only sign of damage."""

_TRAINING_NAMES = {
    "current/": "algorithm/network/",
    "(q|reservoir)/": r"algorithm/\1/",
    "adam:": "algorithm/optimizer/network.",
    "q-adam:": "algorithm/q_optimizer/q.",
    "exploiter/": "exploiter/network/",
    "exploiter-adam:": "exploiter/optimizer/network.",
}
"""This maps how a training tensor's name began to how it begins today."""

_ANY_CONFIG_VERSION = 10**6
"""Resuming rewrites a run's config in the newest version, which keeps the keys read here."""


def upgraded(about: dict[str, Any], path: Path) -> dict[str, Any]:
    """Give the metadata of the file at `path` in today's form. Its `version` stays as stored."""
    if about["version"] not in (1, 2):
        return about
    if isinstance(about.get("module"), dict):
        return about | _from_module(about["module"], about.get("provenance", {}))
    if about["format"] == "gofish-policy":
        return about | _from_longer_form(about)
    if isinstance(about.get("policy"), dict):
        return about | _from_longer_form(about["policy"])
    return about | _from_config(path.resolve().parent.parent / "config.toml", about)


def upgraded_training(
    tensors: dict[str, Any], about: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Give what a checkpoint keeps for resuming in today's form."""
    if about["version"] not in (1, 2):
        return tensors, about
    renamed = {}
    is_conditioned = about.get("network", {}).get("kind") == "conditioned-v0"
    for name, values in tensors.items():
        if is_conditioned:  # it held a shared network called `net`, and its `changes`
            name = name.replace("adam:net.", "adam:").replace("adam:changes", "adam:rules.0.weight")
        for old, new in _TRAINING_NAMES.items():
            name, found = re.subn(f"^{old}", new, name)
            if found:
                break
        renamed[name] = values
    attributes = {}
    if "reservoir" in about:
        arrays = ("observations", "masks", "actions")
        items = [[key, {"array": f"reservoir/{key}"}] for key in arrays]
        items.append(["offered", about["reservoir"]])
        attributes["reservoir"] = {"dict": items}
    return renamed, about | {"algorithm": attributes}


def _from_module(module: Mapping[str, Any], provenance: object) -> dict[str, Any]:
    own = {key: module.get(key) for key in ("source", "settings")}
    description = {key: value for key, value in module.items() if key not in own}
    return {"module": own, "policy": description | {"provenance": provenance}}


def _from_longer_form(old: Mapping[str, Any]) -> dict[str, Any]:
    for key, names in _REQUIRED.items():
        if not isinstance(old.get(key), dict) or not old[key].keys() >= {*names}:
            raise GoFishError(f"the metadata's {key!r} is missing or damaged")
    seen = old["observation"]
    layout = Layout(rules_from_table(old["rules"]), seen["name"], seen["history_length"])
    blocks = {name: [block.start, block.stop] for name, block in layout.blocks.items()}
    expected = (layout.name, layout.history_length, layout.size, blocks)
    if tuple(seen[key] for key in _REQUIRED["observation"]) != expected:
        raise GoFishError(f"the metadata's layout is not that of {layout.name} under its rules")
    variants = _at_each_size(layout.rules, old.get("table_sizes"))
    variants += map(rules_from_table, _as_list("variants", old.get("variants", [])))
    description = Description.of(
        layout, old.get("sample"), variants, old.get("any_rules", False), old["provenance"]
    )
    return {"network": old["network"], "policy": description.to_json()}


def _from_config(source: Path, about: Mapping[str, Any]) -> dict[str, Any]:
    if not source.exists():
        raise GoFishError(
            f"this checkpoint does not record its rules, and there is no {source}: keep it in the "
            "checkpoints folder of its run"
        )
    network = about.get("network")
    if not isinstance(network, dict) or not network.keys() >= {*_REQUIRED["network"]}:
        raise GoFishError("the metadata's 'network' is missing or damaged")
    config, _ = read_versioned(source, _ANY_CONFIG_VERSION)
    with prefix_errors(source):
        sizes = config.get("table_sizes") or []
        if not isinstance(sizes, list) or "rules" not in config:
            raise GoFishError("not a config as a run saves it, with its rules and table_sizes")
        configured = {
            "kind": str(config.get("network", "shared")).removesuffix("-v0") + "-v0",
            "hidden": config.get("hidden") or network["hidden"],
            "activation": config.get("activation", "relu"),
        }
        if configured != network:
            raise GoFishError("its network is not the checkpoint's, which is from another run")
        rules = as_rules(config["rules"], **({"players": sizes[0]} if sizes else {}))
        observation = OBSERVATIONS.upgraded(config.get("observation", "summary"))
        layout = Layout(rules, observation, config.get("history_length") or None)
        description = Description.of(
            layout, config.get("sample", False), _at_each_size(rules, sizes)
        )
    description = dataclasses.replace(description, provenance={"steps": about.get("steps")})
    return {"policy": description.to_json()}


def _at_each_size(rules: Rules, table_sizes: object) -> list[Rules]:
    return [rules.replace(players=size) for size in _as_list("table_sizes", table_sizes)]


def _as_list(name: str, value: object) -> list[Any]:
    if not isinstance(value, list):
        raise GoFishError(f"{name} must be a list, not {brief(value)}")
    return value
