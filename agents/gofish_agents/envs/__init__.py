"""The Gymnasium environments: one learner against agents."""

from gofish_agents.envs.gym_env import GoFishGymEnv
from gofish_agents.envs.learner_games import LearnerGames
from gofish_agents.envs.learner_step import SAME_STEP, Step
from gofish_agents.envs.vector_env import GoFishVectorEnv

__all__ = ["SAME_STEP", "GoFishGymEnv", "GoFishVectorEnv", "LearnerGames", "Step"]
