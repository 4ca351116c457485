"""One game, move by move."""

import contextlib
import enum
from collections.abc import Sequence
from typing import Any, Final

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
from gofish_env.core.log import ASK, EVENT, MAX_EVENTS_AT_ONCE, WHOLE_GAME
from gofish_env.core.state import GAME, Records, new_games, own
from gofish_env.errors import GoFishError
from gofish_env.events import Event
from gofish_env.jit import random_streams
from gofish_env.jit.decorators import Array, jit, jit_unchecked
from gofish_env.observations import registry
from gofish_env.public_facts import PublicFacts
from gofish_env.rules import Rules, RulesLike, as_rules
from gofish_env.view import View, count_events, decode_events


class Forfeit(enum.Enum):
    """`Forfeit` is the type of `FORFEIT`. It is no integer, so no slip in arithmetic gives it."""

    FORFEIT = "forfeit"

    def __repr__(self) -> str:
        return "FORFEIT"


FORFEIT: Final = Forfeit.FORFEIT
"""An agent returns `FORFEIT` in place of an action to give up. Its seat then loses alone."""


class Game(PublicFacts):
    """A `Game` is one game of Go Fish, with all its secrets. Agents get a `view` of it.

    Under odd rules, a game can be over as soon as it is dealt.

    Args:
        rules: a `Rules`, a preset's name or a file.
        seed: decides the shuffle. With neither this nor `deck`, the operating system decides.
        deck: every card once, top card first, instead of a shuffle.
        dealer: the last seat by default. The seat on its left asks first.

    Example:
        ```python
        game = Game("classic", seed=0)
        while not game.over:
            game.step(game.legal_actions()[0])
        print(game.books)
        ```
    """

    _RECORD = GAME

    def __init__(
        self,
        rules: RulesLike = "classic",
        seed: int | None = None,
        *,
        deck: Sequence[int] | None = None,
        dealer: int | None = None,
    ) -> None:
        rules = as_rules(rules)
        self._keep(rules, new_games(rules, 1).tobytes(), bytearray(WHOLE_GAME * EVENT.itemsize))
        if deck is None:
            seed = random_streams.fresh_seed() if seed is None else seed
            shuffle_one(self._games, random_streams.key(seed, random_streams.Purpose.DEALS), 0)
        elif seed is None:
            set_deck(self.rules, self._games, 0, deck)
        else:
            raise GoFishError("give a game a seed or a deck, not both")
        deal_one(self._games, self._logs, 0, as_dealer(self.rules, dealer))

    def _keep(self, rules: Rules, record: bytes | bytearray, log: bytearray) -> None:
        """Hold a copy of a game's record, and its log. NumPy copies records far more slowly."""
        self.rules = rules
        self._bytes = bytearray(record)
        self._games: Records = np.frombuffer(self._bytes, GAME)
        self._logs: Records = np.frombuffer(log, EVENT)[None]

    @property
    def arrays(self) -> tuple[Records, Records]:
        """The game's record and its log are given to compiled code as a batch of one game."""
        return self._games, self._logs

    @property
    def stalled(self) -> bool:
        """This is true if `stall_limit` ended the game."""
        return bool(_stalled(self._games))

    @property
    def books(self) -> list[int]:
        """The list holds the number of books that each seat has laid."""
        return list(self._of_each_seat("books"))

    @property
    def deck(self) -> list[int]:
        """The deck is listed as it was before the deal, top card first. The stock is its tail."""
        return list(deck_of(self.rules, self._games[0]))

    @property
    def events(self) -> tuple[Event, ...]:
        """The events are all that has happened, with the cards that only one seat saw too."""
        return decode_events(self.rules, self._logs[0, : self._event_count()])

    @property
    def actions(self) -> list[int]:
        """The actions are those played so far. With `deck` and `dealer`, they replay the game."""
        actions = np.empty(self._event_count(), np.int64)
        return [*actions[: _list_actions(self._games, self._logs, actions)].tolist()]

    def hand(self, seat: int) -> list[int]:
        """Return a seat's cards, ascending."""
        return self._cards("hands", seat)

    def laid(self, seat: int) -> list[int]:
        """Return the cards of a seat's books, ascending."""
        return self._cards("laid", seat)

    def _cards(self, field: str, seat: int) -> list[int]:
        members = self._games[field][0, as_seat(self.rules, "seat", seat)]
        return list(cards_in(self.rules, int(members)))

    def legal_actions(self) -> list[int]:
        """Return the actions open to the seat with the turn, ascending: none at the end."""
        mask = np.empty(self.rules.num_actions, np.int8)
        _write_mask(self._games, mask)
        return [*mask.nonzero()[0].tolist()]

    def step(self, action: int | Forfeit) -> None:
        """Play an action or `FORFEIT`. A bad one raises `IllegalActionError`, changing nothing."""
        if action is FORFEIT:
            if self.over:
                raise why_illegal(self.rules, self._games[0], 0)
            self._games["public"][["over", "forfeited"]] = (True, True)
            return
        action = as_action(self.rules, action)
        events = _step(self._games, self._logs, action)
        if events < 0:
            raise why_illegal(self.rules, self._games[0], action)
        self._make_room(events)

    def _make_room(self, events: int) -> None:
        """Keep the log long enough for the next ask, given how many events there have been."""
        if events + MAX_EVENTS_AT_ONCE > self._logs.shape[1]:
            log = bytearray(self._logs.tobytes()).ljust(2 * self._logs.nbytes, b"\0")
            self._logs = np.frombuffer(log, EVENT)[None]

    def returns(self) -> list[float]:
        """Return each seat's result. They sum to 0, and are all 0 until the game is over.

        A seat that forfeited has lost alone.
        """
        return [_outcome(self._games, seat)[0] for seat in range(self.rules.players)]

    def win_shares(self) -> list[float]:
        """Return 1 / winners for each winner, and 0 for the others or until the game is over."""
        return [_outcome(self._games, seat)[1] for seat in range(self.rules.players)]

    def view(self, seat: int) -> View:
        """Return all that `seat` knows now."""
        return View(self.rules, self._games, self._logs, 0, as_seat(self.rules, "seat", seat))

    def clone(self) -> "Game":
        """Return an independent copy, which continues identically."""
        copy = Game.__new__(Game)
        copy._keep(self.rules, self._bytes, bytearray(self._logs.tobytes()))
        return copy

    __copy__ = clone

    def __deepcopy__(self, memo: object) -> "Game":
        return self.clone()

    def __getstate__(self) -> dict[str, Any]:
        return {"rules": self.rules, "_games": self._bytes, "_logs": self._logs.tobytes()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._keep(state["rules"], bytes(state["_games"]), bytearray(state["_logs"]))

    def __repr__(self) -> str:
        stage = "over" if self.over else f"seat {self.turn} to ask"
        return f"<Game of {self.rules}: {stage}, books {self.books}>"


def game_at(rules: Rules, games: Records, logs: Records, index: int) -> Game:
    """Return a copy of one game of a batch, whose log must hold all its events."""
    events = count_events(games, index)
    room = max(WHOLE_GAME, 1 << (events + MAX_EVENTS_AT_ONCE - 1).bit_length())
    log = bytearray(logs[index, :events].tobytes()).ljust(room * EVENT.itemsize, b"\0")
    game = Game.__new__(Game)
    game._keep(rules, games[index : index + 1].tobytes(), log)
    return game


def replay(game: Game, actions: Sequence[int]) -> None:
    """Play many actions at once. A bad one raises `GoFishError`, which gives its number."""
    played = 0
    if {*map(type, actions)} == {int}:
        with contextlib.suppress(OverflowError):
            array = np.array(actions, np.int64)
            while played < len(array) and (more := _step_many(*game.arrays, array[played:])):
                played += more
                game._make_room(game._event_count())
    # Any actions that are left start with a bad one, or are NumPy's integers.
    for index in range(played, len(actions)):
        try:
            game.step(as_action(game.rules, actions[index]))
        except GoFishError as error:
            raise GoFishError(f"move {index + 1} does not replay: {error}") from None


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
def _step_many(games: Array, logs: Array, actions: Array) -> int:
    """Play until an action is illegal or the log is nearly full, and return how many were."""
    game = games[0]
    for played in range(len(actions)):
        has_room = game.public.events + MAX_EVENTS_AT_ONCE <= logs.shape[1]
        if not (has_room and engine.is_legal(game, actions[played])):
            return played
        engine.step(game, logs[0], actions[played])
    return len(actions)


@jit_unchecked
def _step(games: Array, logs: Array, action: int) -> int:
    """Play an action, and return the number of events, or -1 if the action is illegal."""
    if not engine.is_legal(games[0], action):
        return -1
    engine.step(games[0], logs[0], action)
    return int(games[0].public.events)


@jit_unchecked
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
