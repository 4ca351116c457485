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
steps = int(sys.argv[1]) if sys.argv[1:] else 40_000

# The pairs game, paid by the pair, gives a signal that a short run can learn from.
env = gymnasium.make("gofish_env:GoFish-v0", rules="pairs", opponents="random", reward="books")
model = MaskablePPO(
    "MlpPolicy", env, learning_rate=1e-3, n_steps=512, n_epochs=4, gamma=0.5, seed=0
)
model.learn(steps)

env = gymnasium.make("gofish_env:GoFish-v0", rules="pairs", opponents="random")
env.reset(seed=1)  # other deals than those of training
returns, _ = evaluate_policy(model, Monitor(env), GAMES, return_episode_rewards=True)
margin = 1.96 * np.std(returns) / np.sqrt(GAMES)
print(f"mean return {np.mean(returns):+.2f} ± {margin:.2f} in {GAMES} games: a win is 1, a loss -1")
