"""The trained policies that ship with the package. Their cards are in docs/agents.md."""

import functools
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gofish_agents.agent import Agent
from gofish_agents.neural.policy import Policy
from gofish_env import Rules, View
from gofish_env._input.values import as_flag

FOLDER = Path(__file__).parent / "trained"


@functools.cache
def _shipped(file: str, name: str, sample: bool) -> Policy:
    policy = Policy.load(FOLDER / f"{file}.safetensors")
    policy.name = name
    return policy.sampling(sample)


class Champion(Agent):
    """Stands for whichever shipped policy suits the game at hand."""

    thread_safe = True

    def __init__(self, sample: bool) -> None:
        self.name = "champion-v0:sample=true" if sample else "champion-v0"
        self._sample = sample

    def _policy(self, rules: Rules) -> Policy:
        classic = "classic-2" if rules.players == 2 else "classic-3to6"
        game = "pairs" if rules.book_size == 2 else classic
        return _shipped(f"champion-v0-{game}", "champion-v0", self._sample)

    def for_rules(self, rules: Rules) -> Policy:
        return self._policy(rules).for_rules(rules)

    def act(self, view: View, rng: np.random.Generator) -> int:
        return self._policy(view.rules).act(view, rng)

    def probabilities(self, view: View) -> NDArray[np.float64]:
        return self._policy(view.rules).probabilities(view)


def champion(sample: object = False) -> Champion:
    return Champion(as_flag("sample", sample))


def robust(sample: object = True) -> Policy:
    return _shipped("robust-v0", "robust-v0", as_flag("sample", sample))
