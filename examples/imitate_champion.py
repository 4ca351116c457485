"""Imitate the champion from the records of its games, and then train on from there.

python examples/imitate_champion.py --games 2000 --steps 500000
"""

import argparse

import numpy as np
import torch

from gofish_agents import evaluate
from gofish_env import Layout, Rules, read_records
from gofish_train import Config, make_network, train

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--games", type=int, default=2000)
parser.add_argument("--steps", type=int, default=500_000)
parser.add_argument("--out", default="runs/imitation")
args = parser.parse_args()
rules = Rules(players=4)
torch.manual_seed(0)
torch.set_num_threads(1)  # the network is too small to gain from more

# Record the champion's games, on other deals than the seed 0 that measures the results below.
path = f"{args.out}/games.jsonl"
evaluate("champion", vs="memory", rules=rules, games=args.games, seed=1, record=path)

# Replay each game, and keep what the champion saw and did at each of its asks.
asks = []
for record in read_records(path):
    game = record.game(moves=0)
    for action in record.actions:
        if game.turn == record.about["seat"]:
            view = game.view(game.turn)
            asks.append((view.observation(), view.action_mask(), action))
        game.step(action)
observations, masks, actions = (torch.as_tensor(np.array(part)) for part in zip(*asks, strict=True))

# Teach a network to predict those asks.
network = make_network("shared", Layout(rules))
optimiser = torch.optim.Adam(network.parameters(), lr=3e-3)
for _ in range(5):
    for batch in torch.randperm(len(actions)).split(256):
        logits, _ = network(observations[batch], masks[batch])
        loss = torch.nn.functional.cross_entropy(logits, actions[batch])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
imitator = network.to_policy(name="imitator")
print(evaluate(imitator, vs="memory", games=5 * args.games))

# Go on by reinforcement learning. A low learning rate keeps what imitation taught.
config = Config(
    algorithm="ppo",
    rules=rules,
    opponents="memory",
    start_from=imitator,
    learning_rate=1e-3,
    steps=args.steps,
    curve_games=args.games,
    report_games=0,
)
trained = train(config, args.out)
print(evaluate(trained, vs="memory", games=5 * args.games))
