"""Trained policies: their networks, their files, and playing them without PyTorch."""

from gofish_agents import files
from gofish_agents.files import POLICY_FILE
from gofish_agents.neural import (
    champions,
    conditioned,
    critic,
    features,
    inference,
    recurrent,
    shared,
)
from gofish_agents.neural.features import AskFeatures
from gofish_agents.neural.layers import aligned
from gofish_agents.neural.networks import ARCHITECTURES, CRITIC, NETWORKS, Network

__all__ = [
    "ARCHITECTURES",
    "CRITIC",
    "NETWORKS",
    "POLICY_FILE",
    "AskFeatures",
    "Network",
    "aligned",
    "champions",
    "conditioned",
    "critic",
    "features",
    "inference",
    "recurrent",
    "shared",
]

# These go once the trainer has moved to `gofish_agents.files`.
CHECKPOINT = CHECKPOINT_VERSION = None
MAX_FILE_BYTES = 2**62
Tensors = files.Tensors


def read_tensors(path, *_):  # type: ignore[no-untyped-def]
    return files.read_checkpoint(path)


def write_tensors(path, _, __, tensors, about):  # type: ignore[no-untyped-def]
    if "policy" in about.get("module", ()):
        about = {**about, **about["module"]}
    elif "policy" in about.get("policy", ()):
        about = {**about, **about["policy"]}
    files.write_checkpoint(path, tensors, about)
