"""Your own PyTorch network: share its weights across wants, train it, export it, and seat it.

python examples/own_network.py [STEPS]
"""

import json
import sys

import gymnasium
import torch
from torch import nn

import gofish_agents

ENVS, ROLLOUT, WIDTH = 512, 8, 32
steps = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
torch.manual_seed(0)


class Network(nn.Module):
    """One small MLP reads each want's row, and scores asking each opponent for that want."""

    def __init__(self, layout):
        super().__init__()
        self.register_buffer("by_want", torch.tensor(layout.by_want))
        self.body = nn.Sequential(
            nn.Linear(layout.by_want.shape[1], WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU()
        )
        self.actor, self.critic = nn.Linear(WIDTH, layout.rules.players - 1), nn.Linear(WIDTH, 1)

    def forward(self, observation):
        rows = self.body(4 * observation[:, self.by_want])  # [batch, wants, WIDTH]
        # Actions are numbered by opponent, and then by want.
        return self.actor(rows).transpose(1, 2).flatten(1), self.critic(rows.mean(dim=1))[:, 0]


envs = gymnasium.make_vec(
    "gofish_env:GoFish-v0", ENVS, opponents="memory", reward="books", autoreset_mode="same_step"
)
network = Network(envs.layout)
optimiser = torch.optim.Adam(network.parameters(), lr=0.005)
seen, info = envs.reset(seed=0)
for _ in range(steps // (ENVS * ROLLOUT)):  # advantage actor-critic
    rollout = []
    for _ in range(ROLLOUT):
        scores, values = network(torch.tensor(seen))
        illegal = torch.tensor(info["action_mask"] == 0)
        policy = torch.distributions.Categorical(logits=scores.masked_fill(illegal, -1e8))
        actions = policy.sample()
        seen, rewards, ended, _, info = envs.step(actions.numpy())
        rollout.append(
            (policy.log_prob(actions), values, torch.tensor(rewards), torch.tensor(ended))
        )
    returns, loss = network(torch.tensor(seen))[1].detach(), 0
    for log_chances, values, rewards, ended in reversed(rollout):
        returns = rewards + 0.8 * returns * ~ended
        loss += (0.5 * (returns - values) ** 2 - log_chances * (returns - values).detach()).mean()
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()

program = torch.onnx.export(
    network.eval(),
    (torch.tensor(seen),),
    dynamic_shapes=({0: "batch"},),
    dynamo=True,
    verbose=False,
)
about = {"rules": vars(envs.layout.rules), "observation": envs.layout.name}
program.model.metadata_props["gofish"] = json.dumps(about)
program.save("own_network.onnx")

# From here on, only the file and the `onnx` extra are needed.
print(gofish_agents.evaluate("own_network.onnx", vs="memory", games=max(steps // 100, 2), seed=1))
env = gymnasium.make("gofish_env:GoFish-v0", opponents="own_network.onnx")
env.reset(seed=1)
