"""The `greedy` bot."""

from gofish_agents.bots.strategy import Liking, Strategy, held_most
from gofish_env.core.state import Own
from gofish_env.jit import Array, Record, jit_inline


@jit_inline
def likes(
    public: Record, me: Own, target: int, wants: int, settings: Array, stream: Record
) -> Liking:
    return held_most(me, wants)


V0 = Strategy("asks for the rank that it holds most of", likes, reads_knowledge=False)
