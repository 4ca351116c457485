"""Opponents drawn at random, so that a league holds many kinds of play."""

import numpy as np

from gofish_agents import Agent, Policy, load
from gofish_agents.bots import EXPERT, Bot, expert
from gofish_agents.neural import Network, features
from gofish_env import Layout, Rules

_UNITS, _ALWAYS_ON = 4, 100.0


def style(rules: Rules, rng: np.random.Generator) -> Agent:
    kind = rng.choice(3, p=(0.3, 0.1, 0.6))
    agent = (_like_expert, _forgetful, _by_features)[kind](rules, rng)
    agent.name = "style"
    return agent


def _like_expert(rules: Rules, rng: np.random.Generator) -> Agent:
    """`expert`'s terms, with weights from near its own to wholly random."""
    tuned, kept, spread = np.array(expert.V0.weights(rules)), rng.random(), rng.uniform(0.1, 1.5)
    return Bot("style", EXPERT, tuple(rng.normal(kept * tuned, spread)))


def _forgetful(rules: Rules, rng: np.random.Generator) -> Agent:
    return load(f"memory-v0:recall={rng.uniform(0.1, 0.95):.2f}")


def _by_features(rules: Rules, rng: np.random.Generator) -> Agent:
    """A liking for a few of the shared network's features, often on top of common sense.

    The first unit is linear. The others, where they count, make a liking depend on the position.
    """
    shape = (_UNITS, features.FEATURES)
    first = rng.normal(size=shape) * (rng.random(shape) < rng.uniform(0.05, 0.3))
    first[0, features.ODDS] += rng.exponential(2) * (rng.random() < 0.5)
    first[0, features.SURE] += 10 * (rng.random() < 0.7)
    first[0, features.HOPELESS] -= 10 * (rng.random() < 0.55)
    last = np.r_[1, rng.normal(size=_UNITS - 1) * (rng.random() < 0.5)] * rng.uniform(1, 5)
    weights = {
        "layers.0.weight": first,
        "layers.0.bias": np.r_[_ALWAYS_ON, np.zeros(_UNITS - 1)],
        "layers.1.weight": last[None],
        "layers.1.bias": np.zeros(1),
    }
    layout = Layout(rules, "hand-v0" if rng.random() < 0.1 else "summary-v0")
    return Policy(Network("shared-v0", (_UNITS,)), weights, layout, sample=rng.random() < 0.4)
