"""Which of a config's settings each algorithm takes, and where its defaults differ."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from gofish_env import GoFishError

SELF = "self"
"""The opponent that is the learner itself, learning from every seat."""
MASKABLE_PPO = "maskable-ppo"


class Algorithm(NamedTuple):
    takes: frozenset[str]
    """The settings that apply to it, among those that do not apply to every algorithm."""
    defaults: dict[str, Any]


_ON_POLICY = frozenset(
    {
        *("table_sizes", "variants", "league", "start_from"),
        *("entropy", "final_entropy", "gae_lambda", "clip_range", "value_weight"),
    }
)
_OURS = _ON_POLICY | {"workers", "update_share", "rulesets", "stall_cost"}
_SELF_PLAY = {
    "opponents": {SELF: 1.0},
    "reward": {"win": 1.0, "books": 0.0},
    "sample": True,
    "exact_points": 10,
}

ALGORITHMS = {
    MASKABLE_PPO: Algorithm(_ON_POLICY, {}),
    "ppo": Algorithm(
        _OURS,
        {"exact_points": 10},
    ),
    "mmd": Algorithm(
        _OURS | {"kl_weight", "average_decay"},
        _SELF_PLAY | {"entropy": 0.04, "final_entropy": 0.005},
    ),
    "nfsp": Algorithm(
        frozenset({"workers", "anticipation", "exploration", "replay_size", "reservoir_size"}),
        _SELF_PLAY,
    ),
}


def foreign_settings(algorithm: str) -> frozenset[str]:
    """The settings that only other algorithms take."""
    every = frozenset[str]().union(*(other.takes for other in ALGORITHMS.values()))
    return every - ALGORITHMS[algorithm].takes


def check_settings_apply(algorithm: str, given: Iterable[str]) -> None:
    for key in sorted(foreign_settings(algorithm).intersection(given)):
        takers = [name for name, other in ALGORITHMS.items() if key in other.takes]
        raise GoFishError(
            f"{key} does not apply to algorithm {algorithm!r}: leave it out, or set algorithm to "
            f"{' or '.join(takers)}"
        )
