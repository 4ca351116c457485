"""The `random` bot."""

from gofish_agents.bots.strategy import ScoredWants, Strategy
from gofish_env.core.state import Own
from gofish_env.jit import Array, Record, jit_inline


@jit_inline
def best_wants(
    public: Record, me: Own, target: int, wants: int, parameters: Array, stream: Record
) -> ScoredWants:
    """Every legal want is as good as any other."""
    return 0.0, wants


V0 = Strategy("any legal ask", best_wants, reads_knowledge=False)
