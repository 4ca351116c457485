"""The `cheater`, which alone is handed the whole game, and so is no `Strategy`."""

from gofish_agents.bots.strategy import ScoredWants, held_most
from gofish_env.core import cards, engine
from gofish_env.core.state import own
from gofish_env.jit import Record, jit


@jit
def best_wants(game: Record, target: int, wants: int) -> ScoredWants:
    """The cheater prefers a catch, then a lucky draw, then an ask that tells nothing new."""
    public = game.public
    me = own(game, public.turn)
    theirs = game.hands[target] if public.by_card else cards.ranks_held(game.hands[target])
    top = game.deck[public.ranks * public.suits - max(public.stock_size, 1)]
    lucky = (public.stock_size > 0 and public.lucky_draw_again) << engine.want_of(public, top)
    told = cards.in_all_suits(cards.ranks_held(public.known[me.seat]), 4)
    tier = 3
    for preferred in (theirs, lucky, told):
        if wants & preferred:
            held, wants = held_most(me, wants & preferred)
            return 4 * tier + held, wants
        tier -= 1
    return 0.0, wants
