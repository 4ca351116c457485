"""A checkpoint of a training run as a policy, without PyTorch."""

from pathlib import Path
from typing import Any

from gofish_agents.neural.networks import ARCHITECTURES, Network
from gofish_agents.neural.policy import Policy
from gofish_agents.neural.tensor_files import Tensors
from gofish_env import GoFishError, Layout
from gofish_env.io import prefix_errors, read_versioned
from gofish_env.rules import as_rules

CHECKPOINT, CHECKPOINT_VERSION = "gofish-checkpoint", 2
_CONFIG_FILE, _CONFIG_VERSION = "config.toml", 2


def as_policy(path: Path, about: dict[str, Any], weights: Tensors) -> Policy:
    """Version 1 may lack `policy`, and then only its run's config says what it plays."""
    if isinstance(about.get("policy"), dict):
        return Policy.from_metadata(about["policy"], weights)
    source = path.resolve().parent.parent / _CONFIG_FILE
    if not source.exists():
        raise GoFishError(
            f"this checkpoint does not record its rules, and there is no {source}: keep it in the "
            "checkpoints folder of its run"
        )
    config, version = read_versioned(source, _CONFIG_VERSION)
    try:
        network = Network(**about["network"])
    except (KeyError, TypeError):
        raise GoFishError("the metadata's 'network' is missing or damaged") from None
    with prefix_errors(source):
        sizes = config.get("table_sizes") or []
        if not isinstance(sizes, list) or "rules" not in config:
            raise GoFishError("not a config as a run saves it, with its rules and table_sizes")
        rules = as_rules(config["rules"], **({"players": sizes[0]} if sizes else {}))
        seen = config.get("observation", "summary"), config.get("history_length") or None
        hidden, activation = (
            config.get("hidden") or network.hidden,
            config.get("activation", "relu"),
        )
        kind = ARCHITECTURES.pinned(
            config.get("network", "shared"), "v0" if version == 1 else "latest"
        )
        if Network(kind, hidden, activation) != network:
            raise GoFishError("its network is not the checkpoint's, which is from another run")
        layout, sample = Layout(rules, *seen), config.get("sample", False)
    provenance = {"steps": about.get("steps")}
    return Policy(network, weights, layout, sample=sample, table_sizes=sizes, provenance=provenance)
