"""Checking the actions, decks and seats that callers pass, before compiled code sees it."""

import operator
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gofish_env.core.names import want_name
from gofish_env.core.state import Records
from gofish_env.errors import GoFishError, IllegalActionError, brief, unknown
from gofish_env.io.values import as_count
from gofish_env.rules import Rules

_FLAGS = (bool, np.bool_)
MAX_BATCH = 2**22
MAX_BATCH_BYTES = 2**34

# For each number of suits, these tables let `bytes.translate` turn cards into spots, and back.
_SPOT_OF = {n: bytes(card // n * 4 % 256 + card % n for card in range(256)) for n in (2, 3, 4)}
_CARD_AT = {n: bytes(spot // 4 * n + spot % 4 for spot in range(256)) for n in (2, 3, 4)}


def as_action(rules: Rules, action: Any) -> int:
    """Return an action that is in range, from an integer of Python or NumPy, or a 0-d array."""
    try:
        if isinstance(action, _FLAGS):
            raise TypeError
        number = operator.index(action)
    except TypeError:
        raise IllegalActionError(f"an action must be one integer, not {brief(action)}") from None
    if not 0 <= number < rules.num_actions:
        raise out_of_range(rules, number)
    return number


def as_actions(actions: Any, games: int) -> NDArray[np.int64]:
    """Return one integer per game. The caller checks their range, since some may be ignored."""
    try:
        array = np.asarray(actions)
    except (ValueError, TypeError):
        raise IllegalActionError(
            f"actions must be {games} integers, not {brief(actions)}"
        ) from None
    if array.shape != (games,):
        raise IllegalActionError(
            f"actions must have shape ({games},), one for each game, not {array.shape}"
        )
    if array.dtype.kind not in "iu":
        raise IllegalActionError(f"actions must be integers, not {array.dtype}")
    return array.astype(np.int64)


def out_of_range(rules: Rules, action: int) -> IllegalActionError:
    """Return the error for a number that is no action under these rules."""
    return IllegalActionError(
        f"action {brief(action)} is out of range: actions run from 0 to {rules.num_actions - 1}"
    )


def why_illegal(
    rules: Rules, game: np.void, action: int, given: int | None = None
) -> IllegalActionError:
    """Return the error for an action that the engine has refused.

    `given` is the caller's number for the action, where its observation renumbers them.
    """
    if not 0 <= action < rules.num_actions:
        return out_of_range(rules, action)
    if game["public"]["over"]:
        return IllegalActionError("the game is over: start another before the next action")
    seat = int(game["public"]["turn"])
    places, want = divmod(action, rules.width)
    target = (seat + places + 1) % rules.players
    if not game["public"]["hand_sizes"][target]:
        reason = f"seat {target} has no cards"
    elif rules.ask == "card" and want in cards_in(rules, int(game["hands"][seat])):
        reason = "it holds that card itself"
    else:
        reason = "it holds no card of that rank"
    number = action if given is None else given
    return IllegalActionError(
        f"action {number} is illegal: seat {seat} cannot ask seat {target} for "
        f"{want_name(rules, want)}, because {reason}. Choose an action that the mask allows."
    )


def cards_in(rules: Rules, members: int) -> tuple[int, ...]:
    """Return the cards of one of the engine's sets, ascending."""
    found = []
    while members:
        spot = (members & -members).bit_length() - 1
        found.append(spot // 4 * rules.suits + spot % 4)
        members &= members - 1
    return tuple(found)


def set_deck(rules: Rules, games: Records, index: int, deck: Any) -> None:
    """Put a user's deck, top card first, in a game that is about to be dealt."""
    try:
        cards = deck[: rules.deck_size + 1]
        order = list(map(operator.index, cards))
        if bool in map(type, cards):
            raise TypeError
    except (TypeError, KeyError, IndexError):
        raise GoFishError(f"a deck must be a list of integers, not {brief(deck)}") from None
    if sorted(order) != list(range(rules.deck_size)):
        missing = sorted(set(range(rules.deck_size)) - set(order))
        problem = f"lacks card {missing[0]}" if missing else "has more cards"
        raise GoFishError(
            f"a deck must hold each card from 0 to {rules.deck_size - 1} once, "
            f"but this one {problem}"
        )
    games["deck"][index, : len(order)] = bytearray(order).translate(_SPOT_OF[rules.suits])


def set_decks(rules: Rules, games: Records, decks: Any) -> None:
    """Put a deck in each game. An array of good decks is checked at once, which is far quicker."""
    size = rules.deck_size
    is_table = isinstance(decks, np.ndarray) and decks.shape == (len(games), size)
    if is_table and decks.dtype.kind in "iu" and (np.sort(decks) == np.arange(size)).all():
        games["deck"][:, :size] = np.frombuffer(_SPOT_OF[rules.suits], np.uint8)[decks]
        return
    for index, deck in enumerate(decks):
        set_deck(rules, games, index, deck)


def deck_of(rules: Rules, game: np.void) -> tuple[int, ...]:
    """Return a game's deck as users number its cards, top card first."""
    return tuple(game["deck"][: rules.deck_size].tobytes().translate(_CARD_AT[rules.suits]))


def as_seat(rules: Rules, name: str, seat: object) -> int:
    """Return a seat that exists. An error calls it `name`."""
    if type(seat) is int and 0 <= seat < rules.players:
        return seat
    return as_count(name, seat, 0, rules.players - 1)


def as_dealer(rules: Rules, dealer: object) -> int:
    """Return the dealer's seat, which for None is the last."""
    return rules.players - 1 if dealer is None else as_seat(rules, "dealer", dealer)


def reset_options(options: object, allowed: tuple[str, ...]) -> dict[str, Any]:
    """Return the `options` of an environment's `reset`, less those that are None.

    Raises:
        GoFishError: if a key is not among `allowed`, or a game comes with a deck or a dealer.
    """
    if options is None:
        return {}
    if not isinstance(options, Mapping):
        raise GoFishError(f"reset's options must be a dict, not {brief(options)}")
    for key in options:
        if key not in allowed:
            error = unknown("reset option", key, allowed)
            if key == "actions" and "game" in allowed:
                raise GoFishError(f"{error} To start in mid-play, step a Game and pass that.")
            raise error
    given = {key: value for key, value in options.items() if value is not None}
    starts = [key for key in ("game", "games", "deck", "decks") if key in given]
    if len(starts) > 1:
        raise GoFishError(f"give reset either {starts[0]!r} or {starts[1]!r}, not both")
    if "dealer" in given and starts in (["game"], ["games"]):
        raise GoFishError(f"give reset no 'dealer' with {starts[0]!r}: a game has its own")
    return given


def as_batch_size(name: str, games: object, observation_size: int) -> int:
    """Return a number of games whose observations fit within the limits."""
    count = as_count(name, games, 1, MAX_BATCH)
    if 4 * count * observation_size > MAX_BATCH_BYTES:
        raise GoFishError(
            f"{name}={count:,} needs over {MAX_BATCH_BYTES // 2**30} GiB for one step's "
            f"observations: lower {name} or history_length"
        )
    return count
