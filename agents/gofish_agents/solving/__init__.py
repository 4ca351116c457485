"""The whole tree of a small game, and exact best responses."""

from gofish_agents.solving.exact import (
    REPORT_FORMAT,
    REPORT_VERSION,
    NoProbabilitiesError,
    check_states_probabilities,
)
from gofish_agents.solving.game_tree import TooLargeError, check_solvable

__all__ = [
    "REPORT_FORMAT",
    "REPORT_VERSION",
    "NoProbabilitiesError",
    "TooLargeError",
    "check_solvable",
    "check_states_probabilities",
]
