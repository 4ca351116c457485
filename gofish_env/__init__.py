"""Go Fish as a reinforcement-learning environment: the game alone, with no agent in it."""

import gymnasium
import pettingzoo

from gofish_env.advantages import seat_advantages, waiting_moves
from gofish_env.aec import GoFishEnv
from gofish_env.batch import Batch, BatchStep
from gofish_env.errors import GoFishError, IllegalActionError
from gofish_env.events import Event
from gofish_env.game import FORFEIT, Game
from gofish_env.layouts import Layout
from gofish_env.records import GameRecord, read_records, write_records
from gofish_env.rules import Rules
from gofish_env.view import View

__version__ = "0.1.0"
__all__ = [
    "FORFEIT",
    "Batch",
    "BatchStep",
    "Event",
    "Game",
    "GameRecord",
    "GoFishEnv",
    "GoFishError",
    "IllegalActionError",
    "Layout",
    "Rules",
    "View",
    "env",
    "read_records",
    "seat_advantages",
    "waiting_moves",
    "write_records",
]

env = GoFishEnv
"""Make the PettingZoo environment, as `env()` does in PettingZoo's own games."""

if hasattr(pettingzoo, "register"):  # older releases, which AgileRL needs, have no registry
    pettingzoo.register("aec", "gofish/GoFish-v0", "gofish_env.aec:GoFishEnv")
gymnasium.register(
    "GoFish-v0",
    entry_point="gofish_agents.envs.gym_env:GoFishGymEnv",
    vector_entry_point="gofish_agents.envs.vector_env:GoFishVectorEnv",
    # The default wrappers would hide `action_masks`, and the environment makes their checks itself.
    order_enforce=False,
    disable_env_checker=True,
)
