"""Which of a config's settings each of our algorithms takes, and where its defaults differ.

These facts are not in the algorithms' classes, so that reading a config needs no PyTorch.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from gofish_env import GoFishError

SELF = "self"
"""This opponent is the learner itself, which then learns from every seat."""
MASKABLE_PPO = "maskable-ppo"


class AlgorithmSettings(NamedTuple):
    """How the config suits one algorithm.

    Attributes:
        takes: the settings that apply to it, among those that do not apply to every algorithm.
        defaults: its defaults, where they are not the config's.
    """

    takes: frozenset[str]
    defaults: dict[str, Any]


_ON_POLICY = frozenset(
    {
        *("table_sizes", "variants", "league", "start_from"),
        *("entropy", "final_entropy", "gae_lambda", "clip_range", "value_weight"),
    }
)
_OURS = _ON_POLICY | {"update_share", "rulesets", "stall_cost"}
_SELF_PLAY = {
    "opponents": {SELF: 1.0},
    "reward": {"win": 1.0, "books": 0.0},
    "sample": True,
    "exact_points": 10,
}

ALGORITHMS = {
    MASKABLE_PPO: AlgorithmSettings(_ON_POLICY, {}),
    "ppo": AlgorithmSettings(_OURS, {"exact_points": 10}),
    "mmd": AlgorithmSettings(
        _OURS | {"kl_weight", "average_decay"},
        _SELF_PLAY | {"entropy": 0.04, "final_entropy": 0.005},
    ),
    "nfsp": AlgorithmSettings(
        frozenset({"anticipation", "exploration", "replay_size", "reservoir_size"}), _SELF_PLAY
    ),
}


def foreign_settings(algorithm: str) -> frozenset[str]:
    """Return the settings that only other algorithms take."""
    every = frozenset[str]().union(*(other.takes for other in ALGORITHMS.values()))
    return every - ALGORITHMS[algorithm].takes


def check_settings_apply(algorithm: str, given: Iterable[str]) -> None:
    """Refuse a setting that the algorithm would ignore."""
    for key in sorted(foreign_settings(algorithm).intersection(given)):
        takers = [name for name, other in ALGORITHMS.items() if key in other.takes]
        raise GoFishError(
            f"{key} does not apply to algorithm {algorithm!r}: leave it out, or set algorithm to "
            f"{' or '.join(takers)}"
        )


def check_trains_a_state(algorithm: object) -> None:
    """Refuse an algorithm that cannot train a network with a hidden state."""
    if algorithm in (MASKABLE_PPO, "nfsp"):
        raise GoFishError(
            f"algorithm {algorithm!r} cannot train a network with a state: set algorithm to ppo or "
            "mmd"
        )
