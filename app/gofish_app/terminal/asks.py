"""Reading an ask as people type it: `7`, `sevens`, `q`, `2 queens`, `finn 3 of hearts`."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from gofish_app.table.wording import SINGULARS
from gofish_env import GoFishError, Rules
from gofish_env.core.names import PLURALS, RANKS, SUITS
from gofish_env.errors import brief

_RANKS = {
    word.lower(): rank for words in (RANKS, SINGULARS, PLURALS) for rank, word in enumerate(words)
} | {"t": 9, "deuce": 1, "deuces": 1}
_SUITS = {
    word: suit
    for suit, name in enumerate(("club", "diamond", "heart", "spade"))
    for word in (name, name + "s", name[0], SUITS[suit], "♧♢♡♤"[suit])
}
_FILLER = re.compile(r"ask|for|from|of|the|do|you|have|got|any|an|please|player|seat|give|me|your")


class Typed(NamedTuple):
    target: int | None
    """None if the line named nobody."""
    want: int


def words_in(line: str) -> list[str]:
    text = re.sub("['\u2019]s\\b", "", unicodedata.normalize("NFKC", line).casefold())
    return [word for word in re.findall(r"\w+|[♠-♧]", text) if not _FILLER.fullmatch(word)]


def read_ask(line: str, rules: Rules, names: Sequence[str]) -> Typed:
    """Raises `GoFishError`, with advice for the player, unless the line names one want."""
    words = words_in(line)
    # Each reading is who is asked, if anyone, and the words that are left for the want.
    readings: list[tuple[int | None, list[str]]] = [(None, words)]
    for who, rest in ((words[:1], words[1:]), (words[-1:], words[:-1])):
        if (target := read_seat(" ".join(who), names)) is not None:
            readings.append((target, rest))
    for target, rest in readings:
        if card := _read_card(rest):
            return Typed(target, _want(rules, *card))
    if len(words) > 1 and words[0].isdigit() and _read_card(words[1:]):
        raise GoFishError(f"There is no player {words[0][:9]}.")
    raise GoFishError(f"I did not understand {brief(line.strip())}. {examples(rules, names)}")


def read_seat(line: str, names: Sequence[str]) -> int | None:
    """The opponent that a number, a name or the start of one means."""
    words = words_in(line)
    if len(words) != 1:
        return None
    if re.fullmatch("[1-5]", words[0]):
        # With one opponent no number is needed, so `2 queens` can only be an ask for queens.
        seat = 1 if len(names) == 2 else int(words[0])
        return seat if seat < len(names) else None
    seats = [
        seat for seat, name in enumerate(names) if seat and name.casefold().startswith(words[0])
    ]
    return seats[0] if len(seats) == 1 else None


def examples(rules: Rules, names: Sequence[str]) -> str:
    long, short = ("2 of diamonds", "2d") if rules.ask == "card" else ("aces", "2")
    if len(names) == 2:
        return f"Type an ask such as '{long}' or '{short}'."
    return f"Type a player and an ask, such as '{names[1].lower()} {long}' or '1 {short}'."


def _read_card(words: list[str]) -> tuple[int, int | None] | None:
    """A rank, and a suit if one is given."""
    if len(words) > 1 and words[0] == "a" and words[1] not in _SUITS:  # the article, not an ace
        words = words[1:]
    if len(words) == 1 and words[0] in _RANKS:
        return _RANKS[words[0]], None
    if len(words) == 1:  # `qh`; and `7s`, which under rank asks comes to the same as sevens
        words = [words[0][:-1], words[0][-1]]
    if len(words) == 2 and words[0] in _RANKS and words[1] in _SUITS:
        return _RANKS[words[0]], _SUITS[words[1]]
    return None


def _want(rules: Rules, rank: int, suit: int | None) -> int:
    if rank >= rules.ranks:
        raise GoFishError(f"This deck has no {PLURALS[rank]}.")
    if rules.ask == "rank":
        return rank
    if suit is None:
        raise GoFishError(f"Name one exact card, such as '{SINGULARS[rank]} of diamonds'.")
    if suit >= rules.suits:
        raise GoFishError(f"This deck has no {SUITS[suit]} suit.")
    return rank * rules.suits + suit
