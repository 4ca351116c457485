"""What training needs to know of a live Stable-Baselines3 model."""

from gofish_agents.foreign.sb3.description import AS_A_MODEL, Description
from gofish_agents.foreign.sb3.live import described
from gofish_agents.foreign.sb3.wrappers import read_wrappers

__all__ = ["AS_A_MODEL", "Description", "described", "read_wrappers"]
