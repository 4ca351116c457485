"""Tianshou's DQN in `gofish bench`, on the network that the baselines train.

gofish bench quick --group control --algorithm examples/bench/tianshou_dqn.py:train
"""

import numpy as np
import torch
from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Batch, VectorReplayBuffer
from tianshou.utils.torch_utils import policy_within_training_step

ENVS = 256


class QValues(torch.nn.Module):
    """The task's network, called as Tianshou calls one."""

    def __init__(self, net):
        super().__init__()
        self.net = net

    def forward(self, obs, state=None, info=None):
        return self.net(torch.as_tensor(obs), None)[0], state


def train(task, seed, budget, learning_rate=0.003, exploration=0.1, gamma=0.95):
    net = task.make_network()
    envs = task.make_vec_env(ENVS, {"win": 0.5, "books": 0.15}, autoreset_mode="same_step")
    policy = DiscreteQLearningPolicy(
        model=QValues(net), action_space=envs.single_action_space, eps_training=exploration
    )
    adam = AdamOptimizerFactory(lr=learning_rate)
    dqn = DQN(
        policy=policy, optim=adam, gamma=gamma, n_step_return_horizon=3, target_update_freq=16
    )
    buffer = VectorReplayBuffer(2**17, ENVS)
    task.watch(net.to_policy)
    seen, info = envs.reset()
    with policy_within_training_step(policy):
        while task.steps_left >= ENVS:
            step = Batch(obs={"obs": seen, "mask": info["action_mask"] != 0}, info=Batch())
            with torch.no_grad():
                step.act = policy.add_exploration_noise(policy(step).act, step)
            seen, step.rew, step.terminated, _, info = envs.step(step.act)
            step.obs_next = Batch(obs=seen, mask=info["action_mask"] != 0)
            step.truncated = np.zeros(ENVS, bool)
            buffer.add(step)
            if task.steps_used % (2 * ENVS) == 0:
                dqn.update(buffer, sample_size=2 * ENVS)
    return net.to_policy()
