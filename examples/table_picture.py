"""Save a picture of the table in mid-game. The README's picture comes from:

python examples/table_picture.py docs/images/table.png
"""

import sys

import numpy as np
from PIL import Image

import gofish_agents
import gofish_env

env = gofish_env.env(players=4, render_mode="rgb_array")
env.reset(seed=7)
bot, rng = gofish_agents.load("memory"), np.random.default_rng(0)
for _ in range(36):
    env.step(gofish_agents.choose(bot, env.game, rng))
Image.fromarray(env.render()).save(sys.argv[1] if sys.argv[1:] else "table.png", optimize=True)
