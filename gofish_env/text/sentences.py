"""Reading one sentence as an ask.

Each of its words must be a player, a card, or a known way of asking. So `not queens` and
`he has queens` are no asks.
"""

import contextlib
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gofish_env.core.names import PLURALS, RANKS, SUITS
from gofish_env.errors import GoFishError, brief
from gofish_env.rules import MAX_PLAYERS, Rules
from gofish_env.text.wording import SINGULARS

_RANKS = {
    word.lower(): rank for words in (RANKS, SINGULARS, PLURALS) for rank, word in enumerate(words)
} | {"t": 9, "deuce": 1, "deuces": 1}
_SUITS = {
    word: suit
    for suit, name in enumerate(("club", "diamond", "heart", "spade"))
    for word in (name, name + "s", name[0], SUITS[suit], "♧♢♡♤"[suit])
}
_SEAT_WORDS = ("zero", "one", "two", "three", "four", "five")
_RANK = "|".join(sorted(_RANKS, key=len, reverse=True))
_SUIT = "|".join(sorted(_SUITS, key=len, reverse=True))
_I_ASK = (
    r"(?:let(?:'s| me)|i(?:'ll| will| shall| should|(?:'m| am) going to|(?:'d| would)(?: like to)?"
    r"| want to| choose to)?) (?:ask|say|choose|pick|go with)"
)
_BEFORE_A_RANK = "for|any|have|got|me|your|the|rank|card|want"

_PARTS = re.compile(
    rf"""
    (?:player|seat|opponent|target|from|p)[\s:=\#'"]*(?P<seat>\d+|{"|".join(_SEAT_WORDS)})\b
    | ask\s+(?P<asked>\d+)(?=\s+for\b)
    | (?P<not_a_face>(?:action|move|want)\W*\d+\b|(?:\d+|{"|".join(SINGULARS[1:10])})\s+cards?\b)
    | (?:(?<=for\ )|(?<=have\ )|(?<=got\ )|(?<=me\ ))(?-i:a)(?:\s+(?={_RANK})|(?P<cut>\W*$))
    | a\s+(?=(?:{"|".join(SINGULARS)})\b)
    | (?P<rank>{_RANK})(?:'s\b|(?:\s+of\s+|\W*suit\W*|\s*)(?P<suit>{_SUIT})(?!\w)|\b)
    | (?:{_I_ASK.replace(" ", "[ ]")}|i[ ]want|(?:do|if)[ ](?:you|they)[ ]have|have[ ]you
        |(?<!\w[ ])got|(?<=you[ ])got|got[ ]any|any[ ]more|for[ ]me|best[ ]move(?:[ ]is[ ]to)?
        |(?:can|could|may)[ ]i[ ]have|give[ ]me|here(?:'s|[ ]is)|in[ ]your[ ]hand|ok(?:ay)?|now
        |(?:answer|ask|move|choice)(?:[ ]is)?|action|final|my|so|therefore|hey|please
        |instead|again
        |player|seat|opponent|target|from|for|any|an|of|your|the|rank|cards?|want|boxed|text)\b
    | (?P<other>(?<!\w)-\d+|\w+|[♠-♧%≠❌✗]|~~)
    """,
    re.VERBOSE | re.IGNORECASE,
)
"""These are the parts of an ask. A match with no named group is only a way of asking."""

LEAD_IN = re.compile(
    rf"(?i)^.*(?:(?:[,;:—]|\bso) (?={_I_ASK} player|my (?:ask|move|answer|choice)\b)"
    r"|[a-z] ?: (?=\W*player \d,))"
)
"""This leads up to the ask in `Kings are safest: Player 2, any kings?` or `..., so I ask ...`."""

_REASON = re.compile(
    r"(?i)[ ,(](?:because|since|hoping|in the hope|as (?:i|he|she|they)"
    r"|(?:in order )?to (?:complete|finish|try|see))\b"
)
"""This starts a reason that follows the ask in the same sentence."""

_SURELY_A_CARD = re.compile(
    rf"(?i)\b(?:(?P<rank>{_RANK})(?: of | ?)(?P<suit>[♠-♧]|(?:club|diamond|heart|spade)s?\b)"
    rf"|(?P<plural>{'|'.join(PLURALS)}|(?:[2-9]|10|(?-i:[JQK]))(?='?s\b|\?))(?:'?s)?\b)"
)
"""This is a card that cannot be a count or an ordinary word, as `two` and `a` can."""


class Ask(NamedTuple):
    """An ask names a seat and a want. Either is None if it was not named."""

    target: int | None = None
    want: int | None = None


class UnclearError(GoFishError):
    """This is raised for words that are no ask at all."""


def joined(asks: Sequence[Ask], rules: Rules) -> Ask:
    """Return the one ask that these all agree on, or raise `UnclearError`."""
    target = _one({ask.target for ask in asks}, "player")
    return Ask(target, _one({ask.want for ask in asks}, rules.ask))


def named_in(words: str, rules: Rules, seat: int) -> Iterator[Ask]:
    """Yield half an ask for each other player and each want that some free text surely names."""
    for number in re.findall(r"(?i)\bplayer (\d)\b", words):
        if int(number) != seat:
            yield Ask(target=int(number))
    for card in _SURELY_A_CARD.finditer(words):
        with contextlib.suppress(GoFishError):
            yield Ask(want=_want(rules, card["rank"] or card["plural"], card["suit"]))


def read_sentence(sentence: str, rules: Rules, seat: int, names: Sequence[str]) -> Ask:
    """Return the ask that `seat` makes in a sentence, or raise `GoFishError` with the reason."""
    unclear = UnclearError(f"I did not understand {brief(sentence.strip())}.")
    clause = _REASON.split(LEAD_IN.sub("", sentence).strip())[0]
    targets: set[int | None] = set()
    cards: list[re.Match[str]] = []
    for part in _PARTS.finditer(clause):
        if number := (part["seat"] or part["asked"] or "").lower():
            targets.add(_SEAT_WORDS.index(number) if number in _SEAT_WORDS else int(number[:9]))
        elif part["rank"] or part["other"] in ("0", "1"):
            cards.append(part)
        elif part["other"]:
            start = part["other"].casefold()
            named = [n for n, name in enumerate(names) if name.casefold().startswith(start)]
            if len(others := set(named) - {seat}) != 1:
                raise unclear
            targets |= others
        elif part["not_a_face"] or part["cut"] is not None:
            raise unclear
    if not targets and len(cards) > 1 and _is_seat(cards[0], cards[1]):
        targets.add(int(cards.pop(0)[0]))
    if any(card["other"] for card in cards):
        raise unclear
    target = _one(targets, "player")
    if target is not None and target >= rules.players:
        raise GoFishError(f"There is no player {target}.")
    return Ask(
        target, _one({_want(rules, card["rank"], _suit_of(card)) for card in cards}, rules.ask)
    )


def _is_seat(first: re.Match[str], second: re.Match[str]) -> bool:
    """Tell whether a bare number is a player, as in `2 queens`. In `any 2 queens` it is not."""
    seats = [str(number) for number in range(MAX_PLAYERS)]
    before = first.string[: first.start()]
    between = first.string[first.end() : second.start()]
    if first[0] not in seats or re.search(rf"(?i)\b({_BEFORE_A_RANK})\b", before):
        return False
    if first["rank"] and second[0] in seats and first[0] != second[0]:
        raise UnclearError(f"Either of {first[0]} and {second[0]} could be the player.")
    return "/" not in between


def _one(found: set[int | None], what: str) -> int | None:
    if len(found := found - {None}) > 1:
        raise UnclearError(f"That names more than one {what}.")
    return next(iter(found), None)


def _suit_of(card: re.Match[str]) -> str | None:
    """Return the suit that a card names. In `any 7s` the `s` makes a plural, and not a spade."""
    before = card.string[: card.start()].lower()
    is_plural = card["suit"] == "s" and before.endswith(("any ", "for ", "have ", "got ", "your "))
    return None if is_plural else card["suit"]


def _want(rules: Rules, rank_word: str, suit_word: str | None) -> int:
    rank = _RANKS[rank_word.casefold()]
    if rank >= rules.ranks:
        raise GoFishError(f"This deck has no {PLURALS[rank]}.")
    if rules.ask == "rank":
        return rank
    if not suit_word:
        raise GoFishError(f"Name one exact card, such as '{SINGULARS[rank]} of diamonds'.")
    if (suit := _SUITS[suit_word.casefold()]) >= rules.suits:
        raise GoFishError(f"This deck has no {SUITS[suit]} suit.")
    return rank * rules.suits + suit
