"""The rules of Go Fish. Everything else in the project plays by calling these functions.

`game` is a `state.GAME` record, `log` its ring of events, and a want is a spot (see `cards`).
Nothing here checks its input: `is_legal` comes before `step`.
"""

import numpy as np

from gofish_env.core import cards, knowledge
from gofish_env.core.cards import of_rank, rank_of, suit_of
from gofish_env.core.knowledge import AFTER_DEALING, AFTER_SEEN_CARD, AFTER_UNSEEN_DRAW, NO_WANT
from gofish_env.core.log import BOOK, DEAL, DRAW, REFILL, log_ask, log_event
from gofish_env.core.state import holds_cards, left_of, places_between
from gofish_env.jit import random_streams
from gofish_env.jit.decorators import Array, Record, jit, jit_inline


@jit
def shuffle(game: Record, state: np.uint64) -> None:
    """Fill the deck in a uniformly random order, from the stream that starts at `state`."""
    placed = 0
    for rank in range(game.public.ranks):
        for suit in range(game.public.suits):
            state = random_streams.advance(state)
            place = random_streams.value_below(state, placed + 1)
            game.deck[placed] = game.deck[place]
            game.deck[place] = 4 * rank + suit
            placed += 1


@jit
def deal(game: Record, log: Array, dealer: int) -> None:
    """Start a game with the deck as it lies."""
    public = game.public
    public.dealer, public.turn = dealer, left_of(public, dealer, 1)
    public.over = public.forfeited = public.quiet_asks = public.events = game.hidden = 0
    dealt = public.players * public.cards_each
    public.stock_size = public.ranks * public.suits - dealt
    knowledge.forget_all(public)
    for place in range(public.players):
        seat, hand = left_of(public, public.turn, place), 0
        for card in range(place, dealt, public.players):
            hand |= 1 << game.deck[card]
        public.books[seat] = game.laid[seat] = game.paid_leads[seat] = 0
        set_hand(game, seat, hand)
        log_event(public, log, DEAL, seat, hand, False)
        knowledge.drew_unseen(public, seat, public.cards_each, NO_WANT)
    for place in range(public.players):
        lay_books(game, log, left_of(public, public.turn, place), AFTER_DEALING, NO_WANT)
    settle(game, log, public.turn)


@jit_inline
def ask(game: Record, log: Array, target: int, want: int) -> None:
    """The seat with the turn asks `target` for `want`, and play runs on to the next decision."""
    public = game.public
    asker = public.turn
    caught = game.hands[target] & matching(public, want)
    public.quiet_asks += 1
    log_ask(public, log, asker, target, want, caught)
    knowledge.asked(public, asker, target, want, cards.size(caught))
    keeps_turn = caught != 0
    if caught:
        set_hand(game, target, game.hands[target] & ~caught)
        set_hand(game, asker, game.hands[asker] | caught)
        lay_books(game, log, asker, AFTER_SEEN_CARD, NO_WANT)
    elif public.stock_size:
        keeps_turn = go_fish(game, log, asker, want)
    if not keeps_turn:
        public.turn = target if public.pass_to_asked else left_of(public, asker, 1)
    settle(game, log, asker)


@jit_inline
def go_fish(game: Record, log: Array, seat: int, want: int) -> bool:
    """Draw the top card, lay any book, and return whether the draw earns another turn."""
    public = game.public
    card = draw(game, seat, 1)
    lucky: bool = (card & matching(public, want)) * public.lucky_draw_again != 0
    shown = lucky or public.show_draws != 0
    not_drawn = want if public.lucky_draw_again else NO_WANT
    log_event(public, log, DRAW, seat, card, shown)
    if shown:
        knowledge.drew_shown(public, seat, want_of(public, cards.lowest(card)))
    else:
        knowledge.drew_unseen(public, seat, 1, not_drawn)
    lay_books(game, log, seat, AFTER_SEEN_CARD if shown else AFTER_UNSEEN_DRAW, not_drawn)
    return lucky


@jit_inline
def lay_books(game: Record, log: Array, seat: int, cause: int, not_drawn: int) -> None:
    """Lay every book in a hand, lowest rank first. `cause` and `not_drawn` are for `knowledge`."""
    while _complete_ranks(game, seat):
        lowest = rank_of(cards.lowest(_complete_ranks(game, seat)))
        _lay_book(game, log, seat, lowest, cause, not_drawn)


@jit_inline
def _complete_ranks(game: Record, seat: int) -> int:
    return cards.at_least(cards.tally(game.hands[seat]), game.public.book_size)


@jit
def _lay_book(game: Record, log: Array, seat: int, rank: int, cause: int, not_drawn: int) -> None:
    public = game.public
    held = game.hands[seat] & of_rank(rank)
    book = held & ~cards.without_lowest(held, public.book_size)
    set_hand(game, seat, game.hands[seat] & ~book)
    game.laid[seat] |= book
    public.books[seat] += 1
    public.quiet_asks = 0
    log_event(public, log, BOOK, seat, book, public.books_face_up != 0)
    if public.books_face_up or cause == AFTER_SEEN_CARD:
        knowledge.laid(public, seat, rank, book * public.books_face_up * public.by_card, cause)
    else:
        game.hidden |= book
        knowledge.laid_hidden(public, seat, not_drawn)


@jit
def refill(game: Record, log: Array, seat: int) -> None:
    """An empty hand draws until it keeps a card, if the rules and the stock allow."""
    public = game.public
    while game.hands[seat] == 0 and can_refill(public):
        drawn = draw(game, seat, min(public.refill, public.stock_size))
        log_event(public, log, REFILL, seat, drawn, False)
        knowledge.drew_unseen(public, seat, cards.size(drawn), NO_WANT)
        lay_books(game, log, seat, AFTER_DEALING, NO_WANT)


@jit_inline
def settle(game: Record, log: Array, asker: int) -> None:
    """End the game, or find the next seat with a decision."""
    public = game.public
    any_hand_empty = cards.size(public.holders) < public.players
    if stalled(public) or (public.first_out and (any_hand_empty or public.stock_size == 0)):
        public.over = True
    elif any_hand_empty:
        _settle_empty_hands(game, log, asker)


@jit
def _settle_empty_hands(game: Record, log: Array, asker: int) -> None:
    public = game.public
    if public.refill_at_once and can_refill(public):
        for places in range(public.players):
            refill(game, log, left_of(public, asker, places))
    while cards.size(public.holders) >= 2 or can_refill(public):
        if can_refill(public):
            refill(game, log, public.turn)
        if holds_cards(public, public.turn) and cards.size(public.holders) >= 2:
            return
        public.turn = left_of(public, public.turn, 1)
    public.over = True


@jit_inline
def draw(game: Record, seat: int, how_many: int) -> int:
    """Move cards from the top of the stock to a hand, and return them."""
    public, drawn = game.public, 0
    top = public.ranks * public.suits - public.stock_size
    for place in range(top, top + how_many):
        drawn |= 1 << game.deck[place]
    public.stock_size -= how_many
    set_hand(game, seat, game.hands[seat] | drawn)
    public.quiet_asks = 0
    return drawn


@jit_inline
def set_hand(game: Record, seat: int, hand: int) -> None:
    game.hands[seat] = hand
    game.public.hand_sizes[seat] = cards.size(hand)
    game.public.holders = game.public.holders & ~(1 << seat) | (hand != 0) << seat


@jit_inline
def can_refill(public: Record) -> bool:
    return bool(public.refill > 0 and public.stock_size > 0)


@jit_inline
def stalled(public: Record) -> bool:
    return bool(public.quiet_asks >= public.stall_limit)


@jit_inline
def matching(public: Record, want: int) -> int:
    """The cards that answer an ask for `want`."""
    return (1 if public.by_card else 15) << want


@jit_inline
def want_of(public: Record, spot: int) -> int:
    return spot if public.by_card else 4 * rank_of(spot)


@jit_inline
def legal_wants(public: Record, hand: int) -> int:
    """What a hand may ask for, of any other seat that holds a card."""
    ranks = cards.ranks_held(hand) if public.must_hold else cards.first_ranks(public.ranks)
    return cards.in_all_suits(ranks, public.suits) & ~hand if public.by_card else ranks


@jit_inline
def want_number(public: Record, want: int) -> int:
    """A want as users number it: a rank, or a card."""
    return int(rank_of(want) * public.planes + suit_of(want))


@jit_inline
def to_action(public: Record, seat: int, target: int, want: int) -> int:
    before = (places_between(public, seat, target) - 1) * public.ranks * public.planes
    return int(before + want_number(public, want))


@jit_inline
def from_action(public: Record, seat: int, action: int) -> tuple[int, int]:
    """The target and the want of an action that is in range."""
    width, places = public.ranks * public.planes, 1
    while action >= width:
        action, places = action - width, places + 1
    want = 4 * (action // public.suits) + action % public.suits if public.by_card else 4 * action
    return left_of(public, seat, places), want


@jit_inline
def num_actions(public: Record) -> int:
    return int((public.players - 1) * public.ranks * public.planes)


@jit_inline
def is_legal(game: Record, action: int) -> bool:
    public = game.public
    if public.over or not 0 <= action < num_actions(public):
        return False
    target, want = from_action(public, public.turn, action)
    wants = legal_wants(public, game.hands[public.turn])
    return holds_cards(public, target) and wants >> want & 1 != 0


@jit
def step(game: Record, log: Array, action: int) -> None:
    """Play a legal action."""
    target, want = from_action(game.public, game.public.turn, action)
    ask(game, log, target, want)


@jit_inline
def result(public: Record, seat: int) -> tuple[bool, int]:
    """Whether the seat is among those with the most books, and how many seats are.

    After a forfeit, every other seat has won.
    """
    if public.forfeited:
        return seat != public.turn, public.players - 1
    most = winners = 0
    for other in range(public.players):
        most = max(most, public.books[other])
    for other in range(public.players):
        winners += public.books[other] == most
    return public.books[seat] == most, winners


@jit
def final_return(public: Record, seat: int) -> float:
    won, winners = result(public, seat)
    if winners == public.players:
        return 0.0
    return float(1 / winners if won else -1 / (public.players - winners))


@jit
def win_share(public: Record, seat: int) -> float:
    won, winners = result(public, seat)
    return won / winners
