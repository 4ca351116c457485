"""Trained policies: their networks, their files, and playing them without PyTorch."""

from gofish_agents.neural import (
    champions,
    conditioned,
    critic,
    features,
    inference,
    recurrent,
    shared,
)
from gofish_agents.neural.checkpoints import CHECKPOINT, CHECKPOINT_VERSION
from gofish_agents.neural.features import AskFeatures
from gofish_agents.neural.layers import aligned
from gofish_agents.neural.networks import ARCHITECTURES, CRITIC, NETWORKS, Network
from gofish_agents.neural.policy import POLICY_FILE
from gofish_agents.neural.tensor_files import MAX_FILE_BYTES, Tensors, read_tensors, write_tensors

__all__ = [
    "ARCHITECTURES",
    "CHECKPOINT",
    "CHECKPOINT_VERSION",
    "CRITIC",
    "MAX_FILE_BYTES",
    "NETWORKS",
    "POLICY_FILE",
    "AskFeatures",
    "Network",
    "Tensors",
    "aligned",
    "champions",
    "conditioned",
    "critic",
    "features",
    "inference",
    "read_tensors",
    "recurrent",
    "shared",
    "write_tensors",
]
