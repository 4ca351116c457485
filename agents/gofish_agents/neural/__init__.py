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
from gofish_agents.neural.features import AskFeatures
from gofish_agents.neural.layers import aligned
from gofish_agents.neural.networks import CRITIC, NETWORKS, Network

__all__ = [
    "CRITIC",
    "NETWORKS",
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
