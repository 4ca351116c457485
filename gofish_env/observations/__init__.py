"""Observations, one file for each, written from one seat's knowledge."""

from gofish_env.observations import registry
from gofish_env.observations.registry import ABSENT, OBSERVATIONS, OFFSETS
from gofish_env.observations.summary import MOST_UNSEEN

__all__ = ["ABSENT", "MOST_UNSEEN", "OBSERVATIONS", "OFFSETS", "registry"]
