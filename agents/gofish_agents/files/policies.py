"""Today's form of policy files and checkpoints.

The metadata of both holds `policy`, which is a `Description`, and then either `network`, for one of
our networks, or `module`, for a user's own. A checkpoint adds whatever its run needs to go on.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from gofish_agents.description import Description
from gofish_agents.files.tensors import Tensors, read_tensors, write_tensors
from gofish_agents.files.upgrades import upgraded, upgraded_training
from gofish_env import GoFishError
from gofish_env.io import StrPath, as_path, prefix_errors

POLICY_FORMAT = "gofish-policy"
CHECKPOINT_FORMAT = "gofish-checkpoint"
VERSION = 3

CHECKPOINTS_FOLDER = "checkpoints"
POLICY_FILE = "policy.safetensors"
ONNX_POLICY_FILE = "policy.onnx"
"""A run's folder holds this in place of `POLICY_FILE` if its network is a user's own. Such a run's
checkpoints hold the same model, as a tensor of bytes with this name."""

POLICY_GROUP = "network/"
"""In a checkpoint, the names of the policy's own weights begin with this."""


class StoredPolicy(NamedTuple):
    """This is the policy in a policy file or a checkpoint. It has a `network` or a `module`."""

    description: Description
    weights: Tensors
    network: dict[str, Any] | None
    """One of our networks is stored as its `kind`, `hidden` and `activation`."""
    module: dict[str, Any] | None
    """A user's network is stored as its `source` and its `settings`."""
    onnx: bytes | None
    """A checkpoint holds a user's network as ONNX too, if it could be exported."""


def write_policy(path: StrPath, weights: Tensors, about: Mapping[str, Any]) -> None:
    """Write a policy file from a policy's `weights` and its `metadata()`."""
    write_tensors(path, POLICY_FORMAT, VERSION, weights, about)


def write_checkpoint(path: StrPath, tensors: Tensors, about: Mapping[str, Any]) -> None:
    """Write a checkpoint. To play, it needs a policy's `metadata()`, and weights in `network/`."""
    write_tensors(path, CHECKPOINT_FORMAT, VERSION, tensors, about)


def read_checkpoint(path: StrPath, prefix: str = "") -> tuple[Tensors, dict[str, Any]]:
    """Give a checkpoint's tensors, and its metadata in today's form.

    Raises `GoFishError` for a damaged, foreign or newer file.

    Args:
        prefix: only the tensors whose names begin with this are kept in memory.
    """
    return upgraded_training(*_read(path, {CHECKPOINT_FORMAT: (prefix,)}))


def read_policy(path: StrPath) -> StoredPolicy:
    """Give the policy in a policy file or a checkpoint, of any version. No code is run."""
    wanted = {POLICY_FORMAT: ("",), CHECKPOINT_FORMAT: (POLICY_GROUP, ONNX_POLICY_FILE)}
    tensors, about = _read(path, wanted)
    onnx = tensors.pop(ONNX_POLICY_FILE).tobytes() if ONNX_POLICY_FILE in tensors else None
    if about["format"] == CHECKPOINT_FORMAT:
        tensors = {name.removeprefix(POLICY_GROUP): values for name, values in tensors.items()}
    kind = "module" if "module" in about else "network"
    with prefix_errors(path):
        for key in ("policy", kind):
            if not isinstance(about.get(key), dict):
                raise GoFishError(f"the metadata's {key!r} is missing or damaged")
        description = Description.from_json(about["policy"])
    if kind == "module":
        return StoredPolicy(description, tensors, None, about["module"], onnx)
    return StoredPolicy(description, tensors, about["network"], None, onnx)


def _read(
    path: StrPath, prefixes: Mapping[str, tuple[str, ...]]
) -> tuple[dict[str, Any], dict[str, Any]]:
    tensors, about = read_tensors(path, prefixes, VERSION)
    with prefix_errors(path):
        return tensors, upgraded(about, as_path(path))
