"""Where a game stands after some cards and some asks, found by replaying them in the engine.

The engine takes a whole deck at the deal, while OpenSpiel chooses each card as it is drawn. So the
deck is stacked with the cards chosen so far, above the rest in any order, and the log tells
whether the engine drew from that rest. If it did, chance has a card to choose.

Cards are chosen as wants, so suits are ignored under rank asks. Cards that are dealt or drawn
together are chosen in ascending order only, so each hand is reached in exactly one way.
"""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gofish_env.core import engine
from gofish_env.core.log import DEAL, DRAW, REFILL, new_logs
from gofish_env.core.state import Records, new_games
from gofish_env.game import Game, game_at
from gofish_env.jit.decorators import Array, Record, jit
from gofish_env.rules import Rules
from gofish_env.view import View

CHANCE, TERMINAL = -1, -4
"""OpenSpiel's numbers for these two players."""

ASK_TYPE = np.dtype("<i2")


class Position(NamedTuple):
    """Positions are cached and shared, so nothing may write to one."""

    rules: Rules
    player: int
    """The seat that asks next, `CHANCE` or `TERMINAL`."""
    options: NDArray[np.float64]
    """Each want's chance of being the next card, or else 1 for each legal action."""
    events: int
    """How many events are decided. At a chance node the log runs on, with cards not yet chosen."""
    games: Records
    logs: Records

    def view(self, seat: int) -> View:
        return View(self.rules, self.games, self.logs, 0, seat)

    def game(self) -> Game:
        return game_at(self.rules, self.games, self.logs, 0)


@functools.lru_cache(maxsize=256)
def position_after(rules: Rules, drawn: bytes, asks: bytes) -> Position:
    """`drawn` holds a want for each card so far, and `asks` an `ASK_TYPE` for each. Unchecked."""
    actions = np.frombuffer(asks, ASK_TYPE)
    games = new_games(rules, 1)
    logs = new_logs(1, len(actions) + rules.deck_size + rules.num_books)
    options, left = np.zeros(rules.num_actions), np.empty(rules.width, np.int64)
    player, events = _replay(games, logs, np.frombuffer(drawn, np.int8), actions, left, options)
    return Position(rules, player, options, events, games, logs)


def history_of(game: Game) -> list[int]:
    """The chance outcomes and asks that lead to `game`. They are the same whoever dealt."""
    asks, history = iter(game.actions), []
    for event in game.events:
        if event.kind == "ask":
            history.append(next(asks))
        elif event.kind != "book":
            history += event.cards
    return history


@jit
def _replay(
    games: Array, logs: Array, drawn: Array, actions: Array, left: Array, options: Array
) -> tuple[int, int]:
    """Fill `options`, and `left` with each want's undrawn copies. Returns `player` and `events`."""
    game, log, public = games[0], logs[0], games[0].public
    _stack(game, drawn, left)
    engine.deal(game, log, public.players - 1)
    for action in actions:
        engine.step(game, log, action)
    first = 0
    for number in range(public.events):
        event = log[number]
        if event.kind == DEAL or event.kind == DRAW or event.kind == REFILL:
            if first + event.count > len(drawn):
                _weigh_cards(drawn[first:], event.count, left, options)
                return CHANCE, number
            first += event.count
    for action in range(len(options)):
        options[action] = engine.is_legal(game, action)
    return TERMINAL if public.over else public.turn, public.events


@jit
def _stack(game: Record, drawn: Array, left: Array) -> None:
    public = game.public
    copies, each = public.suits // public.planes, public.cards_each
    for want in range(len(left)):
        left[want] = copies
    for place in range(public.ranks * public.suits):
        if place < len(drawn):
            left[drawn[place]] -= 1
            card = drawn[place] * copies + left[drawn[place]]
        else:
            card = _undrawn(left, copies, place - len(drawn))
        # `drawn` starts with each hand whole, and the dealer gives one card at a time.
        is_dealt = place < public.players * each
        slot = place % each * public.players + place // each if is_dealt else place
        game.deck[slot] = 4 * (card // public.suits) + card % public.suits


@jit
def _undrawn(left: Array, copies: int, nth: int) -> int:
    want = 0
    while nth >= left[want]:
        nth, want = nth - left[want], want + 1
    return want * copies + nth


@jit
def _weigh_cards(so_far: Array, size: int, left: Array, probs: Array) -> None:
    """The chance that each want is the next lowest of `size` cards, whose lowest are `so_far`.

    Each want is weighed by the number of sets of `size` cards that go on with it.
    """
    last, repeats = so_far[len(so_far) - 1] if len(so_far) else 0, 0
    for want in so_far:
        repeats += want == last
    to_come, higher, total = size - len(so_far), 0, 0.0
    for want in range(len(left) - 1, last - 1, -1):
        for taken in range(1, min(left[want], to_come) + 1):
            if want == last:
                ways = _choose(left[last] + repeats, repeats + taken)
            else:
                ways = _choose(left[last] + repeats, repeats) * _choose(left[want], taken)
            probs[want] += ways * _choose(higher, to_come - taken)
        higher, total = higher + left[want], total + probs[want]
    for want in range(len(left)):
        probs[want] /= total


@jit
def _choose(count: int, chosen: int) -> int:
    ways = 1
    for nth in range(chosen):
        ways = ways * (count - nth) // (nth + 1)
    return ways
