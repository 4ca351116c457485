"""The trained policies that ship with the package. Their cards are in docs/agents.md."""

import functools
from collections.abc import Callable
from pathlib import Path

from gofish_agents.fitting import UnfittedAgent
from gofish_agents.neural.policy import Policy
from gofish_env import Rules
from gofish_env.io import as_flag

FOLDER = Path(__file__).parent / "trained"


@functools.cache
def _shipped(file: str, name: str, sample: bool | None) -> Policy:
    """Read a file once. With `sample` None, the policy acts as its file says."""
    policy = Policy.load(FOLDER / f"{file}.safetensors", sample)
    policy.name = name
    return policy


def _policy_v0(rules: Rules, name: str, sample: bool) -> Policy:
    classic = "classic-2" if rules.players == 2 else "classic-3to6"
    game = "pairs" if rules.book_size == 2 else classic
    return _shipped(f"champion-v0-{game}", name, sample)


def _game_v1(rules: Rules) -> str:
    """Name the file of champion-v1's that plays these rules."""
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


@functools.lru_cache(maxsize=8)
def _policy_v1(rules: Rules, name: str, sample: bool | None) -> Policy:
    """Give these rules to the weights as their own, since they belong to no deck and no table."""
    file = _shipped(f"champion-v1-{_game_v1(rules)}", name, sample)
    return Policy(
        file.network,
        file.weights,
        file.layout(rules),
        sample=file.sample,
        provenance=file.provenance,
        name=name,
    )


def _policy_v2(rules: Rules, name: str, sample: bool) -> Policy:
    return _shipped("champion-v2", name, sample).for_rules(rules)


@functools.cache
def _all_rules_v3(name: str, sample: bool) -> Policy:
    return _shipped("champion-v3", name, sample).skipping_dead_asks()


def _policy_v3(rules: Rules, name: str, sample: bool) -> Policy:
    return _all_rules_v3(name, sample).for_rules(rules)


def _champion(
    name: str, policy: Callable[..., Policy], sample: object, usual: bool | None
) -> UnfittedAgent:
    chosen = None if sample is None and usual is None else as_flag("sample", sample)
    name = _with_setting(name, chosen, usual)
    make = functools.partial(policy, name=name, sample=chosen)
    return UnfittedAgent(name, make, thread_safe=True)


def _with_setting(name: str, sample: bool | None, usual: bool | None) -> str:
    return name if sample == usual else f"{name}:sample={str(sample).lower()}"


def champion_v0(sample: object = False) -> UnfittedAgent:
    """Make `champion-v0`, which has a policy for `pairs` and two for `classic`."""
    return _champion("champion-v0", _policy_v0, sample, usual=False)


def champion_v1(sample: object = None) -> UnfittedAgent:
    """Make `champion-v1`. By default it samples in the games where that makes it harder to read."""
    return _champion("champion-v1", _policy_v1, sample, usual=None)


def champion_v2(sample: object = True) -> UnfittedAgent:
    """Make `champion-v2`, which is one conditioned network for all rules."""
    return _champion("champion-v2", _policy_v2, sample, usual=True)


def champion_v3(sample: object = True) -> UnfittedAgent:
    """Make `champion-v3`, which is one conditioned network for all rules, and skips dead asks."""
    return _champion("champion-v3", _policy_v3, sample, usual=True)


def robust(sample: object = True) -> Policy:
    """Make `robust-v0`, which was trained to be hard to exploit in two-player `classic`."""
    chosen = as_flag("sample", sample)
    return _shipped("robust-v0", _with_setting("robust-v0", chosen, usual=True), chosen)
