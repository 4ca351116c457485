"""The `counter` bot."""

from gofish_agents.bots.strategy import NOTHING, ScoredWants, Strategy, better
from gofish_env.core import odds
from gofish_env.core.state import Own
from gofish_env.jit import Array, Record, jit


@jit
def best_wants(
    public: Record, me: Own, target: int, wants: int, parameters: Array, stream: Record
) -> ScoredWants:
    """The counter prefers the wants that are likeliest to catch."""
    best = (NOTHING, 0)
    for plane in range(public.planes):
        best = better(best, odds.catch_odds(public, me, target, plane), wants, plane)
    return best


V0 = Strategy("makes the likeliest catch", best_wants)
