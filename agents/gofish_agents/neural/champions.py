"""The trained policies that ship with the package. Their cards are in docs/agents.md."""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gofish_agents.agent import Agent
from gofish_agents.neural.policy import Policy
from gofish_env import Rules, View
from gofish_env.io import as_flag

FOLDER = Path(__file__).parent / "trained"


@functools.cache
def _shipped(file: str, name: str, sample: bool) -> Policy:
    policy = Policy.load(FOLDER / f"{file}.safetensors")
    policy.name = name
    return policy.sampling(sample)


def _policy_v0(rules: Rules, sample: bool) -> Policy:
    classic = "classic-2" if rules.players == 2 else "classic-3to6"
    game = "pairs" if rules.book_size == 2 else classic
    return _shipped(f"champion-v0-{game}", "champion-v0", sample)


def _game_v1(rules: Rules) -> str:
    """Which of champion-v1's files plays these rules."""
    plain = rules.replace(stall_limit=Rules.stall_limit, hand_size=rules.cards_each)
    for preset in ("tiny", "small"):
        if plain == Rules.preset(preset):
            return preset
    if rules.ask == "card":
        return "cards"
    if rules.book_size == 2:
        return "pairs"
    if plain == Rules(rules.players, hand_size=Rules(rules.players).cards_each):
        return f"classic-{rules.players}" if rules.players in (2, 4) else "classic-3to6"
    return "house"


@functools.lru_cache(maxsize=64)
def policy_v1(rules: Rules, sample: bool | None = None) -> Policy:
    """Its weights belong to no deck and no table, so they are given these rules as their own."""
    file = Policy.load(FOLDER / f"champion-v1-{_game_v1(rules)}.safetensors")
    return Policy(
        file.network,
        file.weights,
        file.layout(rules),
        sample=file.sample if sample is None else sample,
        provenance=file.provenance,
        name=_name("champion-v1", sample),
    )


@functools.lru_cache(maxsize=64)
def _policy_v2(rules: Rules, name: str, sample: bool) -> Policy:
    policy = Policy.load(FOLDER / "champion-v2.safetensors", sample)
    policy.name = name
    return policy.for_rules(rules)


def _name(champion: str, sample: bool | None) -> str:
    return champion if sample is None else f"{champion}:sample={str(sample).lower()}"


class Champion(Agent):
    """Stands for whichever shipped policy suits the game at hand."""

    thread_safe = True
    _why_no_policy = "each game has its own policy, so name the rules, as in load(name, rules)"

    def __init__(self, name: str, policy: Callable[[Rules], Policy]) -> None:
        self.name, self._policy = name, policy

    def for_rules(self, rules: Rules) -> Policy:
        return self._policy(rules).for_rules(rules)

    def act(self, view: View, rng: np.random.Generator) -> int:
        return self._policy(view.rules).act(view, rng)

    def probabilities(self, view: View) -> NDArray[np.float64]:
        return self._policy(view.rules).probabilities(view)


def champion_v0(sample: object = False) -> Champion:
    chosen = as_flag("sample", sample)
    return Champion(
        _name("champion-v0", chosen or None), functools.partial(_policy_v0, sample=chosen)
    )


def champion_v1(sample: object = None) -> Champion:
    """By default it samples in the games where that makes it harder to read."""
    chosen = None if sample is None else as_flag("sample", sample)
    return Champion(_name("champion-v1", chosen), functools.partial(policy_v1, sample=chosen))


def champion_v2(sample: object = True) -> Champion:
    chosen = as_flag("sample", sample)
    name = _name("champion-v2", None if chosen else False)
    return Champion(name, functools.partial(_policy_v2, name=name, sample=chosen))


def robust(sample: object = True) -> Policy:
    return _shipped("robust-v0", "robust-v0", as_flag("sample", sample))
