"""The `greedy` bot."""

from gofish_agents.bots.strategy import ScoredWants, Strategy, held_most
from gofish_env.core.state import Own
from gofish_env.jit import Array, Record, jit_inline


@jit_inline
def best_wants(
    public: Record, me: Own, target: int, wants: int, parameters: Array, stream: Record
) -> ScoredWants:
    """The bot prefers the ranks that it holds most of, whoever the target is."""
    return held_most(me, wants)


V0 = Strategy("asks for the rank that it holds most of", best_wants, reads_knowledge=False)
