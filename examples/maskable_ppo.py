"""MaskablePPO on the Gymnasium environment, with nothing else from this project.

python examples/maskable_ppo.py [STEPS]
"""

import sys

import gymnasium
import numpy as np
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

GAMES = 200
steps = int(sys.argv[1]) if sys.argv[1:] else 100_000

env = gymnasium.make("gofish_env:GoFish-v0", opponents="random")
model = MaskablePPO("MlpPolicy", env, n_steps=512, gamma=1.0, seed=0)
model.learn(steps)

env.reset(seed=1)  # other deals than those of training
returns, _ = evaluate_policy(model, Monitor(env), GAMES, return_episode_rewards=True)
margin = 1.96 * np.std(returns) / np.sqrt(GAMES)
print(f"mean return {np.mean(returns):+.2f} ± {margin:.2f} in {GAMES} games")
