"""What every environment adds to the engine: dealing again, illegal actions, and paying rewards."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gofish_env.checks import as_dealer, set_decks
from gofish_env.core import engine, rewards
from gofish_env.core.log import new_logs
from gofish_env.core.state import Records, new_games
from gofish_env.errors import GoFishError
from gofish_env.io.values import as_choice
from gofish_env.jit import random_streams
from gofish_env.jit.decorators import Array, Record, jit, jit_inline
from gofish_env.rules import Rules

MAX_TRIES = 1000

ON_ILLEGAL = ("raise", "forfeit", "random")
RAISE, FORFEIT, RANDOM = range(len(ON_ILLEGAL))

UNDEALT, READY, FAILED = range(3)
"""`check_deal` returns one of these: deal again, play, or give up."""

DEALS = np.dtype(
    [
        ("key", "i8"),  # with the next two, it decides the shuffle
        ("slot", "i8"),
        ("game", "i8"),
        ("tries", "i2"),  # deals in a row that had no ask to make
        ("dealer", "i1"),
        ("stacked", "i1"),  # the next deck is the caller's, not to be shuffled
    ],
    align=True,
)
"""This record tracks the deals of one *slot*, a place in a batch where game follows game."""


def as_on_illegal(name: object) -> int:
    """Return `RAISE`, `FORFEIT` or `RANDOM` for the value of the `on_illegal` keyword."""
    return ON_ILLEGAL.index(as_choice("on_illegal", name, ON_ILLEGAL))


@jit
def first_refused(games: Array, actions: Array, on_illegal: int) -> int:
    """Return the first game whose action must raise, or -1. A finished game's is ignored."""
    limit = engine.num_actions(games[0].public)
    for index in range(len(games)):
        game, action = games[index], actions[index]
        accepted = 0 <= action < limit
        if on_illegal == RAISE:
            accepted = engine.is_legal(game, action)
        if not accepted and not game.public.over:
            return index
    return -1


@jit_inline
def play(game: Record, log: Array, action: int, on_illegal: int) -> bool:
    """Play an action, and return whether it was legal.

    An illegal one moves nothing, but may forfeit. Under `RANDOM`, the caller then plays another,
    drawn from its own seed.
    """
    legal = engine.is_legal(game, action)
    if legal:
        engine.step(game, log, action)
    elif on_illegal == FORFEIT:
        game.public.over = game.public.forfeited = True
    return legal


@jit_inline
def pay_all(game: Record, weights: Record, earned: Array) -> None:
    """Write what each seat has earned since it was last paid."""
    for seat in range(game.public.players):
        earned[seat] = rewards.collect(game, seat, weights)


def never_acts(rules: Rules, who: str) -> GoFishError:
    """Return the error for rules under which dealing again finds no game to play."""
    return GoFishError(
        f"under the rules ({rules}), {who} had no ask to make in {MAX_TRIES:,} deals in a row: "
        "deal fewer cards, or change the rules"
    )


@jit
def deal_next(game: Record, log: Array, deals: Record) -> None:
    """Deal a slot's next game, shuffled unless its deck is stacked."""
    if not deals.stacked:
        engine.shuffle(game, random_streams.start(deals.key, deals.slot, deals.game))
    deals.game += 1
    engine.deal(game, log, deals.dealer)


@jit_inline
def check_deal(game: Record, deals: Record) -> int:
    """Check a new game that has reached the caller's first ask, or else its end."""
    gives_up = deals.stacked or deals.tries + 1 >= MAX_TRIES
    verdict = READY if not game.public.over else FAILED if gives_up else UNDEALT
    deals.tries, deals.stacked = deals.tries + 1 if verdict == UNDEALT else 0, False
    return verdict


@jit
def deal_playable(game: Record, log: Array, deals: Record) -> bool:
    """Deal until a game has an ask to make. Return False if `MAX_TRIES` in a row have none."""
    verdict = UNDEALT
    while verdict == UNDEALT:
        deal_next(game, log, deals)
        verdict = check_deal(game, deals)
    return verdict == READY


def stacked_games(rules: Rules, decks: Any, dealers: ArrayLike, name: str) -> Records:
    """Return games dealt from a caller's decks, or raise if one is bad or leaves no ask to make."""
    dealers = np.array(dealers, np.int64)
    if not hasattr(decks, "__len__") or len(decks) != len(dealers):
        raise GoFishError(f"{name} must hold one deck for each of the {len(dealers)} games")
    games = new_games(rules, len(dealers))
    set_decks(rules, games, decks)
    index = _deal_stacked(games, new_logs(1, 0), dealers)
    if index >= 0:
        which = f" (number {index})" if len(dealers) > 1 else ""
        raise GoFishError(f"that deck{which} ends the game before any ask: choose another")
    return games


@jit
def _deal_stacked(games: Array, no_logs: Array, dealers: Array) -> int:
    """Deal each deck as it lies. Return the first game that is over at once, or -1."""
    for index in range(len(games)):
        engine.deal(games[index], no_logs[0], dealers[index])
        if games[index].public.over:
            return index
    return -1


def for_each_game(
    name: str, check: Callable[[Any], int], seats: Any, games: int
) -> NDArray[np.int64]:
    """Return a checked seat for each game, from one for all or one per game."""
    if isinstance(seats, np.ndarray) and seats.shape == (games,) and seats.dtype.kind in "iu":
        check(int(seats.min()))
        check(int(seats.max()))
        return seats.astype(np.int64)
    seats = seats.tolist() if isinstance(seats, np.ndarray) else seats
    if not hasattr(seats, "__len__") or isinstance(seats, str):
        return np.full(games, check(seats), np.int64)
    if len(seats) != games:
        raise GoFishError(f"give one {name}, or one for each of the {games} games")
    return np.array([check(seat) for seat in seats], np.int64)


def as_dealers(rules: Rules, dealers: Any, games: int) -> NDArray[np.int64]:
    """Return a dealer for each game. None means the last seat."""
    return for_each_game("dealer", lambda dealer: as_dealer(rules, dealer), dealers, games)
