"""The `memory` bot."""

from gofish_agents.bots.strategy import Liking, Strategy, held_most
from gofish_env.core import cards
from gofish_env.core.state import Own
from gofish_env.io import as_number
from gofish_env.jit import Array, Record, jit, jit_inline, random_streams


@jit_inline
def likes(
    public: Record, me: Own, target: int, wants: int, settings: Array, stream: Record
) -> Liking:
    """What the target was last seen to have, then the unknown, then what it was seen to lack."""
    has, lacks = public.has[target] & wants, public.lacks[target] & wants
    if settings[0] < 1:
        recalled = _recalled(has | lacks, settings[0], stream)
        has, lacks = has & recalled, lacks & recalled
    tier, wants = (2, has) if has else (1, wants & ~lacks) if wants & ~lacks else (0, lacks)
    held, wants = held_most(me, wants)
    return 4 * tier + held, wants


@jit
def _recalled(marks: int, recall: float, stream: Record) -> int:
    recalled = 0
    while marks:
        recalled |= (random_streams.uniform(stream) < recall) << cards.lowest(marks)
        marks = cards.without_lowest(marks, 1)
    return recalled


def options(recall: object = 1.0) -> dict[str, float]:
    return {"recall": as_number("recall", recall, 0, 1)}


V0 = Strategy(
    "remembers who has and who lacks each rank",
    likes,
    options,
    uses_stream=lambda settings: 0 < settings[0] < 1,
)
