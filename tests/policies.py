"""Untrained policies for tests, and their networks in plain NumPy."""

import numpy as np

from gofish_agents import Policy
from gofish_agents.neural.features import AskFeatures
from gofish_agents.neural.networks import Network
from gofish_env import Layout


def random_policy(rules="classic", observation="summary", sample=False, seed=0, **architecture):
    network, layout = Network(**architecture), Layout(rules, observation)
    rng = np.random.default_rng(seed)
    weights = {
        name: rng.standard_normal(shape) * (2 / shape[-1]) ** 0.5
        for name, shape in network.shapes(layout).items()
    }
    return Policy(network, weights, layout, sample=sample, provenance={"seed": seed})


def reference_scores(policy, rules, observation):
    """`{action: score}` in double precision, for at least every legal action."""
    weights = {name: values.astype(float) for name, values in policy.weights.items()}
    depth = len(policy.network.hidden)

    def layer(number, inputs):
        return inputs @ weights[f"layers.{number}.weight"].T + weights[f"layers.{number}.bias"]

    if policy.network.shared:
        rows, _, actions, _ = AskFeatures(policy.layout(rules))(observation[None])
        hidden = layer(0, rows).clip(0)
        for number in range(1, depth):
            context = weights[f"context.{number - 1}.weight"] @ hidden.mean(axis=0)
            hidden = hidden + (layer(number, hidden) + context).clip(0)
        return dict(zip(actions.tolist(), layer(depth, hidden)[:, 0], strict=True))
    hidden = observation
    for number in range(depth):
        hidden = layer(number, hidden)
        hidden = np.tanh(hidden) if policy.network.activation == "tanh" else hidden.clip(0)
    return dict(enumerate(layer(depth, hidden)))


def scores_of(agent, rules, observations, masks):
    return agent.recur(rules, observations, masks, agent.first_states(len(observations)))[0]


def probabilities_from(scores, masks, sample):
    """What the manual says of scores: their softmax, or an even choice among the best."""
    legal = np.where(masks, scores, -np.inf).astype(float)
    gaps = legal - legal.max(axis=1, keepdims=True)
    weights = np.exp(gaps) if sample else gaps == 0
    return weights / weights.sum(axis=1, keepdims=True)


def probabilities_of(agent, rules, observations, masks):
    return probabilities_from(scores_of(agent, rules, observations, masks), masks, agent.sample)
