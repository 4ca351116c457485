"""Tianshou's DQN with its stock network, against a bot, with illegal actions masked.

python examples/tianshou_dqn.py [STEPS]
"""

import sys
from typing import Any

import gymnasium
import numpy as np
import torch
from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.trainer import OffPolicyTrainerParams
from tianshou.utils.net.common import Net

import gofish_agents

ENVS = 8
steps = int(sys.argv[1]) if sys.argv[1:] else 30_000


def make_env() -> Any:
    """Tianshou looks for the mask inside the observation."""
    env: Any = gymnasium.make(
        "gofish_env:GoFish-v0",
        observation="sorted",  # an ordinary MLP learns quickly from this one
        opponents="random",
        reward="books",
        on_illegal="raise",
    )
    masks = gymnasium.spaces.MultiBinary(int(env.action_space.n))
    return gymnasium.wrappers.TransformObservation(
        env,
        lambda seen: {"obs": seen, "mask": env.action_masks()},
        gymnasium.spaces.Dict(obs=env.observation_space, mask=masks),
    )


np.random.seed(0)  # noqa: NPY002 (Tianshou explores with the global generator)
torch.manual_seed(0)
env, envs = make_env(), DummyVectorEnv([make_env] * ENVS)
envs.seed(0)
inputs, actions = env.observation_space["obs"].shape, env.action_space
net = Net(state_shape=inputs, action_shape=actions.n, hidden_sizes=[128, 128])
policy = DiscreteQLearningPolicy(model=net, action_space=actions, eps_training=0.1)
dqn = DQN(
    policy=policy,
    optim=AdamOptimizerFactory(lr=1e-3),
    gamma=0.5,
    target_update_freq=200,
)
collector: Any = Collector(dqn, envs, VectorReplayBuffer(50_000, ENVS), exploration_noise=True)
dqn.run_training(
    OffPolicyTrainerParams(
        training_collector=collector,
        max_epochs=1,
        epoch_num_steps=steps,
        collection_step_num_env_steps=10 * ENVS,
        update_step_num_gradient_steps_per_sample=0.1,
        show_progress=False,
        verbose=False,
    )
)

agent = gofish_agents.FunctionAgent(
    lambda seen, _: net(seen)[0].detach().numpy(), observation="sorted", name="dqn"
)
print(gofish_agents.evaluate(agent, vs="random", games=4000))
