"""The kinds of opponent whose speed is measured."""

import tempfile
from typing import Any

import numpy as np

from gofish_agents import Agent, FunctionAgent, Policy, load
from gofish_agents.neural.networks import Network
from gofish_env import Layout, Rules


def in_pytorch(policy: Policy, players: int) -> FunctionAgent:
    """Return the same network in PyTorch, called once for all the games that wait for it."""
    import torch

    from gofish_train.networks import make_network

    torch.set_num_threads(1)
    layout = Layout(Rules(players=players))
    net = make_network(policy.network, layout)
    net.start_from(policy)

    def scores(observations: Any, masks: Any) -> Any:
        with torch.inference_mode():
            return net(torch.as_tensor(observations), None)[0].numpy()

    return FunctionAgent(scores)


def recurrent_function(players: int, keeps_state: bool) -> FunctionAgent:
    """Return a small recurrent network in NumPy. Without a state, it does its sums on zeros."""
    rules, rng, width = Rules(players=players), np.random.default_rng(0), 64
    shapes = ((Layout(rules, "recent").size, width), (width, width), (width, rules.num_actions))
    reading, keeping, scoring = (rng.normal(0, 0.05, shape).astype(np.float32) for shape in shapes)

    def recur(observations: Any, masks: Any, states: Any) -> Any:
        states = np.tanh(observations @ reading + states @ keeping)
        return states @ scoring, states

    def forget(observations: Any, masks: Any) -> Any:
        return recur(observations, masks, np.zeros((len(masks), width), np.float32))[0]

    if keeps_state:
        return FunctionAgent(recur, "recent", sample=True, state=np.zeros(width, np.float32))
    return FunctionAgent(forget, "recent", sample=True)


def recurrent_policy(players: int) -> Policy:
    """Return one of the default size, on `recent`. Random weights cost as much as any others."""
    network, layout = Network("recurrent"), Layout(Rules(players=players), "recent")
    rng, shapes = np.random.default_rng(0), network.shapes(layout)
    weights = {name: rng.normal(0, 0.1, shape).astype(np.float32) for name, shape in shapes.items()}
    return Policy(network, weights, layout, sample=True)


def in_onnx(policy: Policy, players: int) -> Agent:
    """Return the same network, exported and loaded again."""
    from gofish_train.networks.exporting import export

    with tempfile.TemporaryDirectory() as folder:
        export(policy, Rules(players=players), f"{folder}/policy.onnx")
        return load(f"{folder}/policy.onnx")
