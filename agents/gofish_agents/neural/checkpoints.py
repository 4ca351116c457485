"""A checkpoint of a training run as a policy, without PyTorch."""

import contextlib
import json
from pathlib import Path
from typing import Any

import safetensors

from gofish_agents.neural.networks import Network
from gofish_agents.neural.policy import Policy
from gofish_agents.neural.tensor_files import Tensors, read_tensors
from gofish_env import GoFishError, Layout
from gofish_env.io.files import blaming, read_settings
from gofish_env.rules import as_rules

CHECKPOINT, CHECKPOINT_VERSION = "gofish-checkpoint", 1
_PLAYING, _CONFIG_FILE, _CONFIG_VERSION = "network/", "config.toml", 1


def is_checkpoint(path: Path) -> bool:
    """By its header alone. A file that is too damaged to tell is not."""
    with contextlib.suppress(Exception):
        if path.is_file():  # opening a pipe could wait for ever
            with safetensors.safe_open(path, "numpy") as file:
                return bool(json.loads(file.metadata()["gofish"])["format"] == CHECKPOINT)
    return False


def load_checkpoint(path: Path, sample: object = None) -> Policy:
    """The policy that the run would have saved at that step. `sample` overrides the run's own."""
    tensors, about = read_tensors(path, CHECKPOINT, CHECKPOINT_VERSION)
    weights = {
        name.removeprefix(_PLAYING): values
        for name, values in tensors.items()
        if name.startswith(_PLAYING)
    }
    with blaming(path):
        if isinstance(about.get("policy"), dict):
            policy = Policy.from_metadata(about["policy"], weights)
        else:
            policy = _by_its_run(path, about, weights)
        policy.name = str(path)
        return policy if sample is None else policy.sampling(sample)


def _by_its_run(path: Path, about: dict[str, Any], weights: Tensors) -> Policy:
    """Where a checkpoint has no `policy` metadata, only its run's config says what it plays."""
    source = path.resolve().parent.parent / _CONFIG_FILE
    if not source.exists():
        raise GoFishError(
            f"this checkpoint does not record its rules, and there is no {source}: keep it in the "
            "checkpoints folder of its run"
        )
    config = read_settings(source, _CONFIG_VERSION)
    try:
        network = Network(**about["network"])
    except (KeyError, TypeError):
        raise GoFishError("the metadata's 'network' is missing or damaged") from None
    with blaming(source):
        sizes = config.get("table_sizes") or []
        if not isinstance(sizes, list) or "rules" not in config:
            raise GoFishError("not a config as a run saves it, with its rules and table_sizes")
        rules = as_rules(config["rules"], **({"players": sizes[0]} if sizes else {}))
        seen = config.get("observation", "summary"), config.get("history_length") or None
        hidden, activation = (
            config.get("hidden") or network.hidden,
            config.get("activation", "relu"),
        )
        if Network(config.get("network", "shared"), hidden, activation) != network:
            raise GoFishError("its network is not the checkpoint's, which is from another run")
        layout, sample = Layout(rules, *seen), config.get("sample", False)
    provenance = {"steps": about.get("steps")}
    return Policy(network, weights, layout, sample=sample, table_sizes=sizes, provenance=provenance)
