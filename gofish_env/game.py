"""One game, move by move."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gofish_env.checks import (
    as_action,
    as_dealer,
    as_seat,
    cards_in,
    deck_of,
    set_deck,
    why_illegal,
)
from gofish_env.core import engine
from gofish_env.core.log import ASK, MAX_EVENTS_AT_ONCE, WHOLE_GAME, grown, new_logs
from gofish_env.core.state import Records, copy_records, new_games, own
from gofish_env.errors import GoFishError
from gofish_env.events import Event
from gofish_env.jit import random_streams
from gofish_env.jit.decorators import Array, jit
from gofish_env.observations import registry
from gofish_env.rules import Rules, RulesLike, as_rules
from gofish_env.view import View, decode_events


class Game:
    """A game of Go Fish, with all its secrets. Agents get a `view` of it.

    Args:
        rules: a `Rules`, a preset's name or a file.
        seed: decides the shuffle. With neither this nor `deck`, the operating system decides.
        deck: every card once, top card first, instead of a shuffle.
        dealer: the last seat by default. The seat on its left asks first.

    Under odd rules, a game can be over as soon as it is dealt.
    """

    def __init__(
        self,
        rules: RulesLike = "classic",
        seed: int | None = None,
        *,
        deck: Sequence[int] | None = None,
        dealer: int | None = None,
    ) -> None:
        self.rules = as_rules(rules)
        self._games = new_games(self.rules, 1)
        self._logs = new_logs(1, WHOLE_GAME)
        if deck is None:
            seed = random_streams.fresh_seed() if seed is None else seed
            shuffle_one(self._games, random_streams.key(seed, random_streams.Purpose.DEALS), 0)
        elif seed is None:
            set_deck(self.rules, self._games, 0, deck)
        else:
            raise GoFishError("give a game a seed or a deck, not both")
        deal_one(self._games, self._logs, 0, as_dealer(self.rules, dealer))

    def _public(self, field: str) -> Any:
        return self._games["public"][field][0]

    @property
    def turn(self) -> int:
        """The seat that asks next. It means nothing once the game is over."""
        return int(self._public("turn"))

    @property
    def over(self) -> bool:
        return bool(self._public("over"))

    @property
    def stalled(self) -> bool:
        """Whether the game was ended by `stall_limit`."""
        return bool(_stalled(self._games))

    @property
    def dealer(self) -> int:
        return int(self._public("dealer"))

    @property
    def stock_size(self) -> int:
        return int(self._public("stock_size"))

    @property
    def books(self) -> list[int]:
        """How many books each seat has laid."""
        return [*self._public("books")[: self.rules.players].tolist()]

    @property
    def deck(self) -> list[int]:
        """The deck as it was before the deal, top card first. The stock is its tail."""
        return list(deck_of(self.rules, self._games[0]))

    @property
    def events(self) -> tuple[Event, ...]:
        """Omniscient: everything that has happened, with the cards of unseen events too."""
        return decode_events(self.rules, self._logs[0, : self._public("events")])

    @property
    def actions(self) -> list[int]:
        """The actions played so far. With `deck` and `dealer`, they replay the game."""
        actions = np.empty(self._public("events"), np.int64)
        return [*actions[: _list_actions(self._games, self._logs, actions)].tolist()]

    def hand(self, seat: int) -> list[int]:
        """A seat's cards, ascending."""
        return self._cards("hands", seat)

    def laid(self, seat: int) -> list[int]:
        """The cards of a seat's books, ascending."""
        return self._cards("laid", seat)

    def _cards(self, field: str, seat: int) -> list[int]:
        members = self._games[field][0, as_seat(self.rules, "seat", seat)]
        return list(cards_in(self.rules, int(members)))

    def legal_actions(self) -> list[int]:
        """The actions open to the seat with the turn, ascending. None are once the game is over."""
        mask = np.empty(self.rules.num_actions, np.int8)
        _write_mask(self._games, mask)
        return [*mask.nonzero()[0].tolist()]

    def step(self, action: int) -> None:
        """Play an action. A bad one raises `IllegalActionError` and changes nothing."""
        action = as_action(self.rules, action)
        events = _step(self._games, self._logs, action)
        if events < 0:
            raise why_illegal(self.rules, self._games[0], action)
        self._make_room(events)

    def _make_room(self, events: int) -> None:
        """Keep the log long enough for the next ask, given how many events there have been."""
        if events + MAX_EVENTS_AT_ONCE > self._logs.shape[1]:
            self._logs = grown(self._logs, np.array([events]), 2 * self._logs.shape[1])

    def returns(self) -> list[float]:
        """Each seat's result, summing to 0. All are 0 until the game is over.

        A seat that forfeited an environment's game has lost alone.
        """
        return [_outcome(self._games, seat)[0] for seat in range(self.rules.players)]

    def win_shares(self) -> list[float]:
        """1 / winners for each winner, and 0 for the others. All are 0 until the game is over."""
        return [_outcome(self._games, seat)[1] for seat in range(self.rules.players)]

    def view(self, seat: int) -> View:
        """All that `seat` knows now."""
        return View(self.rules, self._games, self._logs, 0, as_seat(self.rules, "seat", seat))

    def clone(self) -> "Game":
        """An independent copy, which continues identically."""
        return game_at(self.rules, self._games, self._logs, 0)

    __copy__ = clone

    def __repr__(self) -> str:
        stage = "over" if self.over else f"seat {self.turn} to ask"
        return f"<Game of {self.rules}: {stage}, books {self.books}>"


def game_at(rules: Rules, games: Records, logs: Records, index: int) -> Game:
    """A copy of one game of a batch, whose log must hold all its events."""
    game = Game.__new__(Game)
    game.rules, game._games = rules, copy_records(games[index : index + 1])
    events = game._public("events")
    game._logs = new_logs(1, max(WHOLE_GAME, int(events) + MAX_EVENTS_AT_ONCE))
    game._logs[0, :events].view(np.uint8)[:] = logs[index, :events].view(np.uint8)
    return game


@jit
def shuffle_one(games: Array, key: int, number: int) -> None:
    """Shuffle as the first slot of a batch would for its game `number`."""
    engine.shuffle(games[0], random_streams.start(key, 0, number))


@jit
def deal_one(games: Array, logs: Array, index: int, dealer: int) -> bool:
    """Deal one game of a batch, and return whether anyone has an ask to make."""
    engine.deal(games[index], logs[index], dealer)
    return not games[index].public.over


@jit
def _step(games: Array, logs: Array, action: int) -> int:
    """The number of events, or -1 if the action is illegal."""
    if not engine.is_legal(games[0], action):
        return -1
    engine.step(games[0], logs[0], action)
    return int(games[0].public.events)


@jit
def _write_mask(games: Array, mask: Array) -> None:
    registry.write_mask(games[0].public, own(games[0], games[0].public.turn), mask)


@jit
def _stalled(games: Array) -> bool:
    return engine.stalled(games[0].public)


@jit
def _outcome(games: Array, seat: int) -> tuple[float, float]:
    public = games[0].public
    if not public.over:
        return 0.0, 0.0
    return engine.final_return(public, seat), engine.win_share(public, seat)


@jit
def _list_actions(games: Array, logs: Array, actions: Array) -> int:
    public, found = games[0].public, 0
    for number in range(public.events):
        event = logs[0, number]
        if event.kind == ASK:
            actions[found] = engine.to_action(public, event.seat, event.target, event.want)
            found += 1
    return found
