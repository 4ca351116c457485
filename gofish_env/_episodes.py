"""Starting the games of an environment, which must each have an ask to make."""

from typing import Any

import numpy as np

from gofish_env._checks import as_dealer, set_deck
from gofish_env._jit import random_streams
from gofish_env._jit.decorators import Array, Record, jit
from gofish_env.core import engine
from gofish_env.core.log import new_logs
from gofish_env.core.state import Records, new_games
from gofish_env.errors import GoFishError
from gofish_env.game import deal_one
from gofish_env.rules import Rules

MAX_TRIES = 1000


def never_acts(rules: Rules, who: str) -> GoFishError:
    return GoFishError(
        f"under the rules ({rules}), {who} had no ask to make in {MAX_TRIES:,} deals in a row: "
        "deal fewer cards, or change the rules"
    )


@jit
def deal_playable(game: Record, log: Array, key: int, table: int, number: int, dealer: int) -> int:
    """Deal a table's games from `number` on, until one has an ask to make.

    Returns the number of the table's next game, or -1 after `MAX_TRIES` deals with no ask.
    """
    for attempt in range(number, number + MAX_TRIES):
        engine.shuffle(game, random_streams.start(key, table, attempt))
        engine.deal(game, log, dealer)
        if not game.public.over:
            return attempt + 1
    return -1


def stacked_games(rules: Rules, decks: Any, dealers: list[int], name: str) -> Records:
    """Games dealt from a caller's decks. Raises `GoFishError` if one leaves no ask to make."""
    if not hasattr(decks, "__len__") or len(decks) != len(dealers):
        raise GoFishError(f"{name} must hold one deck for each of the {len(dealers)} games")
    games, no_logs = new_games(rules, len(dealers)), new_logs(len(dealers), 0)
    for index, (deck, dealer) in enumerate(zip(decks, dealers, strict=True)):
        set_deck(rules, games, index, deck)
        if not deal_one(games, no_logs, index, dealer):
            which = f" (number {index})" if len(dealers) > 1 else ""
            raise GoFishError(f"that deck{which} ends the game before any ask: choose another")
    return games


def as_dealers(rules: Rules, dealers: Any, games: int) -> list[int]:
    """A dealer for each game, from None, one seat, or one seat per game."""
    dealers = dealers.tolist() if isinstance(dealers, np.ndarray) else dealers
    if not hasattr(dealers, "__len__") or isinstance(dealers, str):
        return [as_dealer(rules, dealers)] * games
    if len(dealers) != games:
        raise GoFishError(f"give one dealer, or one for each of the {games} games")
    return [as_dealer(rules, dealer) for dealer in dealers]
