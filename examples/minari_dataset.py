"""Record an agent's games as a Minari dataset, and load them again.

python examples/minari_dataset.py [GAMES]

It needs `pip install "minari[create,hdf5]"`. Datasets go to $MINARI_DATASETS_PATH, or ~/.minari.
"""

import sys

import gymnasium
import minari
import numpy as np

import gofish_agents

GAMES = int(sys.argv[1]) if len(sys.argv) > 1 else 100
NAME = f"gofish/expert-v{len(minari.list_local_datasets(prefix='gofish'))}"  # never overwrite one

# Minari stores infos only if they have the same keys and types at every step.
inner = gymnasium.make("gofish_env:GoFish-v0", opponents="memory", uniform_infos=True)
env = minari.DataCollector(inner, record_infos=True)  # the infos hold the action masks
agent, rng = gofish_agents.load("expert", inner.rules), np.random.default_rng(0)

for seed in range(GAMES):
    env.reset(seed=seed)
    player, over = agent.for_game(), False
    while not over:
        _, _, over, _, _ = env.step(gofish_agents.choose(player, inner.game, rng))
env.create_dataset(NAME, algorithm_name=agent.name, description="Go Fish against memory")
env.close()

dataset = minari.load_dataset(NAME)
share = np.mean([game.infos["win_share"][-1] for game in dataset])
print(f"{NAME}: {dataset.total_episodes} games, {dataset.total_steps} asks, {share:.0%} won")
