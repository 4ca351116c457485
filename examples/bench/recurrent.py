"""A recurrent algorithm for `gofish bench`, in one file: advantage actor-critic with a GRU.

gofish bench quick --group memory --algorithm examples/bench/recurrent.py:train

One small GRU keeps a state for each want, from that want's row of `layout.by_want`.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from gofish_agents import FunctionAgent
from gofish_env import Layout
from gofish_train.bench import Task

ENVS, ROLLOUT, WIDTH = 64, 8, 24
GAE_LAMBDA, ENTROPY = 0.7, 0.01


class Network(nn.Module):
    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.rows = torch.as_tensor(layout.by_want)
        self.read = nn.Sequential(nn.Linear(self.rows.shape[1], WIDTH), nn.ReLU())
        self.remember = nn.GRUCell(WIDTH, WIDTH)
        self.think = nn.Sequential(nn.Linear(2 * WIDTH, WIDTH), nn.ReLU())
        self.act = nn.Linear(WIDTH, layout.rules.players - 1)
        self.value = nn.Linear(WIDTH, 1)

    def forward(self, seen: Tensor, states: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The scores [batch, actions], the values, and the next states [batch, wants, WIDTH]."""
        news = self.read(seen[:, self.rows])
        states = self.remember(news.flatten(0, 1), states.flatten(0, 1)).view_as(states)
        hidden = self.think(torch.cat([news, states], dim=2))
        scores = self.act(hidden).transpose(1, 2).flatten(1)  # actions run by target, then by want
        return scores, self.value(hidden.mean(dim=1))[:, 0], states


def train(task: Task, seed: int, budget: int, learning_rate: float = 0.01) -> FunctionAgent:
    torch.manual_seed(seed)
    net = Network(task.layout)
    optimizer = torch.optim.Adam(net.parameters())
    envs = task.make_vec_env(ENVS, {"win": 0.5, "books": 0.15}, autoreset_mode="same_step")
    blank = np.zeros((task.rules.width, WIDTH), np.float32)

    @torch.no_grad()
    def play(seen: NDArray, masks: NDArray, states: NDArray) -> tuple[NDArray, NDArray]:
        scores, _, later = net(torch.as_tensor(seen), torch.as_tensor(states))
        return scores.numpy(), later.numpy()

    agent = FunctionAgent(play, task.layout.name, state=blank)
    task.watch(lambda: agent)
    seen, info = envs.reset()
    states = torch.zeros(ENVS, *blank.shape)
    while task.steps_left >= ENVS * ROLLOUT:
        steps, states = [], states.detach()
        for _ in range(ROLLOUT):
            scores, values, states = net(torch.as_tensor(seen), states)
            illegal = torch.as_tensor(info["action_mask"] == 0)
            policy = torch.distributions.Categorical(logits=scores.masked_fill(illegal, -1e9))
            actions = policy.sample()
            seen, rewards, ended, _truncated, info = envs.step(actions.numpy())
            goes_on = torch.as_tensor(~ended).float()
            states = states * goes_on[:, None, None]  # a new deal starts with a blank state
            steps.append((policy, actions, values, torch.as_tensor(rewards).float(), goes_on))

        loss, advantages = torch.zeros(()), torch.zeros(ENVS)
        later = net(torch.as_tensor(seen), states)[1].detach()
        for policy, actions, values, rewards, goes_on in reversed(steps):
            errors = rewards + goes_on * later - values.detach()
            advantages, later = errors + GAE_LAMBDA * goes_on * advantages, values.detach()
            loss -= (policy.log_prob(actions) * advantages + ENTROPY * policy.entropy()).mean()
            loss += (values - later - advantages).square().mean()
        optimizer.param_groups[0]["lr"] = learning_rate * task.steps_left / budget
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return agent
