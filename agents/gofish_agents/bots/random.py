"""The `random` bot."""

from gofish_agents.bots.strategy import Liking, Strategy
from gofish_env.core.state import Own
from gofish_env.jit import Array, Record, jit_inline


@jit_inline
def likes(
    public: Record, me: Own, target: int, wants: int, settings: Array, stream: Record
) -> Liking:
    return 0.0, wants


V0 = Strategy("any legal ask", likes, reads_knowledge=False)
