"""Self-play by REINFORCE, through TorchRL's PettingZoo wrapper. One network plays every seat.

python examples/torchrl_self_play.py [GAMES]
"""

import sys

import torch
from tensordict import TensorDictBase
from torchrl.envs import PettingZooWrapper
from torchrl.modules import MLP, MaskedCategorical

import gofish_agents
import gofish_env

DISCOUNT = 0.5
games = int(sys.argv[1]) if sys.argv[1:] else 300

torch.manual_seed(0)
table = gofish_env.env("pairs", observation="sorted", reward="books")
group_map = {"seats": table.possible_agents}
env = PettingZooWrapper(table, group_map=group_map, use_mask=True, seed=0)
net = MLP(table.layout.size, table.rules.num_actions, num_cells=[64, 64])
optimiser = torch.optim.Adam(net.parameters(), lr=2e-3)


def choices(seats: TensorDictBase) -> MaskedCategorical:
    logits = net(seats["observation", "observation"])
    return MaskedCategorical(logits, mask=seats["action_mask"])


def act(step: TensorDictBase) -> TensorDictBase:
    """TorchRL wants an action from every seat, and plays that of the seat with the turn."""
    return step.set(("seats", "action"), choices(step["seats"]).sample())


for _ in range(games):
    with torch.no_grad():
        game = env.rollout(100_000, act)
    seats = game["seats"]  # shaped [asks, players]; "mask" marks the seat that asked
    rewards = game["next", "seats", "reward"].squeeze(-1)
    asks = torch.arange(len(rewards))
    returns = (DISCOUNT ** (asks - asks[:, None]).abs()).triu() @ rewards  # each seat's own
    loss = -(choices(seats).log_prob(seats["action"]) * returns)[seats["mask"]].sum()
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()

agent = gofish_agents.FunctionAgent(
    lambda seen, _: net(torch.from_numpy(seen)).detach().numpy(), "sorted", name="reinforce"
)
print(gofish_agents.evaluate(agent, vs="random", rules=table.rules, games=1000))
