"""Reading an ask as people type it and as language models write it.

A misread answer is worse than a refused one. So only the last sentence counts, and each of its
words must be a player, a card, or a known way of asking: `not queens` and `he has queens` are not.
"""

import json
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from gofish_env.core.names import PLURALS, RANKS, SUITS, want_name
from gofish_env.errors import GoFishError, brief
from gofish_env.rules import MAX_PLAYERS, Rules
from gofish_env.text.prompts import Known, form, player_names
from gofish_env.text.wording import SINGULARS

MAX_LENGTH = 20_000
"""Characters. Of a longer answer, only the whole lines within this much of its end are read."""

_RANKS = {
    word.lower(): rank for words in (RANKS, SINGULARS, PLURALS) for rank, word in enumerate(words)
} | {"t": 9, "deuce": 1, "deuces": 1}
_SUITS = {
    word: suit
    for suit, name in enumerate(("club", "diamond", "heart", "spade"))
    for word in (name, name + "s", name[0], SUITS[suit], "♧♢♡♤"[suit])
}
_SEAT_WORDS = ("zero", "one", "two", "three", "four", "five")
_RANK, _SUIT = ("|".join(sorted(words, key=len, reverse=True)) for words in (_RANKS, _SUITS))
_I_ASK = (
    r"(?:let(?:'s| me)|i(?:'ll| will| shall|(?:'m| am) going to|(?:'d| would)(?: like to)?"
    r"| want to| choose to)?) (?:ask|say|choose|pick|go with)"
)
_BEFORE_A_RANK = "for|any|have|got|me|your|the|rank|card|want"

_PARTS = re.compile(
    rf"""
    (?:player|seat|opponent|target|from|p)[\s:=\#'"]*(?P<seat>\d+|{"|".join(_SEAT_WORDS)})\b
    | ask\s+(?P<asked>\d+)(?=\s+for\b)
    | (?P<not_a_face>(?:action|move|want)\W*\d+\b|\d+\s+cards?\b)
    | (?:(?<=for\ )|(?<=have\ )|(?<=got\ )|(?<=me\ ))(?-i:a)(?:\s+(?={_RANK})|(?P<cut>\W*$))
    | a\s+(?=(?:{"|".join(SINGULARS)})\b)
    | (?P<rank>{_RANK})(?:'s\b|(?:\s+of\s+|\W*suit\W*|\s*)(?P<suit>{_SUIT})(?!\w)|\b)
    | (?:{_I_ASK.replace(" ", "[ ]")}|i[ ]want|(?:do|if)[ ]you[ ]have|have[ ]you|got
        |(?:can|could|may)[ ]i[ ]have|give[ ]me|here(?:'s|[ ]is)|in[ ]your[ ]hand|ok(?:ay)?|now
        |(?:answer|ask|move|choice)(?:[ ]is)?|action|final|my|so|therefore|hey|please
        |player|seat|opponent|target|from|for|any|an|of|your|the|rank|cards?|want|boxed|text)\b
    | (?P<other>(?<!\w)-\d+|\w+|[♠-♧])
    """,
    re.VERBOSE | re.IGNORECASE,
)
"""The parts of an ask. A match with no named group is a way of asking, and says nothing."""

_BREAKS = re.compile(
    r"(?im)^ ?\d+[.)][ \t]+|\n|(?<=[.?!])[\"')]*[ \t]+"
    rf"|(?:[,;:—]|\bso) (?={_I_ASK} player|my (?:ask|move|answer|choice)\b)"
)
"""Where a sentence starts, or the clause that draws a conclusion from the reasons before it."""

_LEAD_IN = re.compile(
    r"(?i)^(?!.*(?:n't|\b(?:not|never|avoid|wrong|bad|example))\b).*[a-z] ?: (?=\W*player \d,)"
)
"""What comes before the ask in `Kings are safest: Player 2, any kings?`."""

_NOTHING = re.compile(r"(?i)\W*+(?:good luck|thanks|thank you|please)?\W*")
_PLAIN_LETTERS = str.maketrans("\u2019\u0130\u0131", "'Ii")
_JSON_KEYS = re.compile(
    r"(?i)(?:final|target|asked)?[ _]?"
    r"(player|seat|opponent|target|rank|card|want|suit|answer|ask|action|move|arguments)"
)


class Ask(NamedTuple):
    """Either part is None if it was not named."""

    target: int | None = None
    want: int | None = None


class UnclearError(GoFishError):
    """Words that are no ask at all."""


def legal_ask(view: Known, answer: str) -> tuple[int, int]:
    """The target and the want of a model's answer. With one player to ask, it need name none."""
    if view.over or view.turn != view.seat:
        raise GoFishError("The game is over." if view.over else "It is not your turn.")
    advice = f"End your answer with one ask, in this form: {form(view.rules)}"
    try:
        target, want = read_ask(answer, view.rules, view.seat)
    except UnclearError as error:
        raise GoFishError(f"{error} {advice}") from None
    if target is None and len(holders := may_be_asked(view)) == 1:
        target = holders[0]
    if target is None or want is None:
        raise GoFishError(f"You named no {view.rules.ask if want is None else 'player'}. {advice}")
    if why := why_not(view, target, want, player_names(view.rules)):
        raise GoFishError(why)
    return target, want


def may_be_asked(view: Known) -> list[int]:
    return [seat for seat, size in enumerate(view.hand_sizes) if size and seat != view.seat]


def why_not(view: Known, target: int, want: int, names: Sequence[str]) -> str | None:
    """Why the seat with the turn may not make this ask, or None if it may."""
    rules = view.rules
    if (target, want) in map(view.ask_of, view.legal_actions()):
        return None
    if target == view.seat:
        return "You cannot ask yourself."
    if not 0 <= target < rules.players:
        return "There is no such player."
    if not 0 <= want < rules.width:
        return "That card is not in this deck."
    if not view.hand_sizes[target]:
        return f"{names[target]} has no cards."
    if rules.ask == "card" and want in view.hand:
        return f"You hold {want_name(rules, want)} yourself."
    rank = PLURALS[want * rules.ranks // rules.width]
    return f"You hold no {rank}. Ask for a rank that is in your hand."


def read_ask(answer: str, rules: Rules, seat: int, names: Sequence[str] = ()) -> Ask:
    """The ask that `seat` ends an answer with. A player may go by the start of one of `names`."""
    if not isinstance(answer, str):
        raise UnclearError(f"An answer is text, not {brief(answer)}.")
    own_name = rf"(?i)\bplayer {seat} asks\b"  # as a prompt's history puts it
    pieces = _BREAKS.split(re.sub(own_name, "I ask", _plain(answer)))
    *_, before, sentence = "", "", *(one for one in pieces if not _NOTHING.fullmatch(one))
    last = _read_sentence(sentence, rules, seat, names)
    if last == Ask():
        raise UnclearError("That does not end with an ask.")
    if last.want is not None and re.search(r"(?i)\banswer\b", sentence):
        return last
    try:  # two asks together may be a list of choices, and half an ask may follow its other half
        earlier = _read_sentence(before, rules, seat, names)
    except GoFishError:
        return last
    return Ask(
        _one({earlier.target, last.target}, "player"), _one({earlier.want, last.want}, rules.ask)
    )


def _plain(answer: str) -> str:
    """An answer without a model's thinking and mark-up, and with any JSON put as words."""
    text = answer.rpartition("</think>")[2]
    if "<think>" in text:
        raise UnclearError("The answer stops before its thinking does.")
    if len(text) > MAX_LENGTH:
        text = text[-MAX_LENGTH:].partition("\n")[2]
    text = re.sub(r"(?i)<answer>", "\nanswer: ", _without_json(text))
    text = re.sub(r"</\w+>|<tool_call>|<\|\w+\|>|```(?:json|text)?|[_*`]", " ", text)
    text = unicodedata.normalize("NFKC", text).translate(_PLAIN_LETTERS)
    return re.sub(r"[^\S\n]+", " ", text)


def _without_json(text: str) -> str:
    def as_words(pairs: list[tuple[str, object]]) -> str:
        known = [(found[1], value) for key, value in pairs if (found := _JSON_KEYS.fullmatch(key))]
        known.sort(key=lambda pair: (pair[0].lower() == "suit", pair[0].lower() == "rank"))
        return " ".join(f"{key.replace('arguments', '')} {value}" for key, value in known) or "none"

    decoder, at = json.JSONDecoder(object_pairs_hook=as_words), 0
    while (start := text.find("{", at)) >= 0:
        try:
            words, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            at = start + 1
        else:
            text, at = f"{text[:start]} {words} {text[end:]}", start + len(words)
    return text


def _read_sentence(sentence: str, rules: Rules, seat: int, names: Sequence[str]) -> Ask:
    unclear = UnclearError(f"I did not understand {brief(sentence.strip())}.")
    clause = re.split(r"(?i)(?<=\S)[ ,(]+(?:because|since)\b", _LEAD_IN.sub("", sentence))[0]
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
    return Ask(target, _one({_want(rules, card) for card in cards}, rules.ask))


def _is_seat(first: re.Match[str], second: re.Match[str]) -> bool:
    """Whether a bare number is a player, as in `2 queens`. In `any 2 queens` it is not."""
    seats = [str(number) for number in range(MAX_PLAYERS)]
    before, between = first.string[: first.start()], first.string[first.end() : second.start()]
    if first[0] not in seats or re.search(rf"(?i)\b({_BEFORE_A_RANK})\b", before):
        return False
    if first["rank"] and second[0] in seats and first[0] != second[0]:
        raise UnclearError(f"Either of {first[0]} and {second[0]} could be the player.")
    return "/" not in between


def _one(found: set[int | None], what: str) -> int | None:
    if len(found := found - {None}) > 1:
        raise UnclearError(f"That names more than one {what}.")
    return next(iter(found), None)


def _want(rules: Rules, card: re.Match[str]) -> int:
    rank = _RANKS[card["rank"].casefold()]
    if rank >= rules.ranks:
        raise GoFishError(f"This deck has no {PLURALS[rank]}.")
    if rules.ask == "rank":  # where `7s` comes to the same, as sevens or as a spade
        return rank
    is_plural = card["suit"] == "s" and card.string[: card.start()].lower().endswith("any ")
    if not card["suit"] or is_plural:
        raise GoFishError(f"Name one exact card, such as '{SINGULARS[rank]} of diamonds'.")
    if (suit := _SUITS[card["suit"].casefold()]) >= rules.suits:
        raise GoFishError(f"This deck has no {SUITS[suit]} suit.")
    return rank * rules.suits + suit
