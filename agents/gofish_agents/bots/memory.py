"""The `memory` bot."""

from gofish_agents.bots.strategy import ScoredWants, Strategy, held_most
from gofish_env.core import cards
from gofish_env.core.state import Own
from gofish_env.io import as_number
from gofish_env.jit import Array, Record, jit, jit_inline, random_streams


@jit_inline
def best_wants(
    public: Record, me: Own, target: int, wants: int, parameters: Array, stream: Record
) -> ScoredWants:
    """The bot prefers what the target was seen to have, then the unknown, then what it lacked."""
    has, lacks = public.has[target] & wants, public.lacks[target] & wants
    if parameters[0] < 1:
        recalled = _recalled(has | lacks, parameters[0], stream)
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
    """Check `recall`, the probability that the bot remembers each fact at each ask."""
    return {"recall": as_number("recall", recall, 0, 1)}


V0 = Strategy(
    "remembers who has and who lacks each rank",
    best_wants,
    options,
    uses_stream=lambda parameters: 0 < parameters[0] < 1,
)
