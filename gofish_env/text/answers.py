"""Reading an ask as people type it and as language models write it.

A misread answer is worse than a refused one. So only the last sentence counts, and each of its
words must be a player, a card, or a known way of asking: `not queens` and `he has queens` are not.
After other sentences it must also ask in so many words, since the reasons may have been cut off.
"""

import contextlib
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
        |player|seat|opponent|target|from|for|any|an|of|your|the|rank|cards?|want|boxed|text)\b
    | (?P<other>(?<!\w)-\d+|\w+|[♠-♧%≠❌✗]|~~)
    """,
    re.VERBOSE | re.IGNORECASE,
)
"""The parts of an ask. A match with no named group is a way of asking, and says nothing."""

_BREAKS = re.compile(r"""(?m)^ ?\d+[.)] |\n|(?<=[.?!])(?<!e\.g\.)["')]* """)
"""Where a sentence starts."""

_LEAD_IN = re.compile(
    rf"(?i)^.*(?:(?:[,;:—]|\bso) (?={_I_ASK} player|my (?:ask|move|answer|choice)\b)"
    r"|[a-z] ?: (?=\W*player \d,))"
)
"""What comes before the ask in `Kings are safest: Player 2, any kings?` or `..., so I ask ...`."""

_CONDITION = re.compile(r"(?i)\W*+(?:but |and )?(?:if|unless|otherwise|next turn)\b")
_DISOWNING = re.compile(
    r"(?i)n't|\b(?:not|never|avoid|wrong|bad|example|instance|alternative)\b"
    r"|\b(?:or|said|says|asked|asks)\W*+$"
)
"""A lead-in that starts with the one, or has the other in its last clause, makes no move."""

_ASKING = re.compile(
    r"(?i)\b(?:any|ask|say|choose|pick|go with|you|me|i have|i want|answer|move|choice|boxed)\b"
    r"|\b(?:player|seat|opponent|target|rank|card|want|action)\W?[:=]|^\W*+player.*\?"
)
"""What tells an ask from a note such as `Player 2: 5`, or from the `2.` of a list."""

_THINKING = r"(?i)[<\[]{}(?:think|thinking|thought|reasoning)[>\]]"
_NOTHING = re.compile(r"(?i)\W*+(?:good luck|thanks|thank you|please)?\W*")
_PLAIN_LETTERS = str.maketrans("\u2019\u0130\u0131", "'Ii")
_JSON_KEYS = re.compile(
    r"(?i)(?:final|target|ask|asked)?[ _]?"
    r"(player|seat|opponent|target|to|rank|card|want|suit|answer|ask|action|move|arguments)"
    r"(?:[ _](?:id|number|to[ _]ask))?"
)
_JSON_WORDS = {"to": "player", "arguments": ""}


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
    own_name = rf"(?i)^\W*player {seat} asks\b"  # further on, it may be a copy of the history
    pieces = _BREAKS.split(re.sub(own_name, "I ask", _plain(answer)))
    *reasons, sentence = [one for one in pieces if not _NOTHING.fullmatch(one)] or [""]
    ask, before = _read_sentence(sentence, rules, seat, names), "".join(reasons[-1:])
    if ask == Ask() or (reasons and not _ASKING.search(sentence)) or _is_disowned(sentence, before):
        raise UnclearError("That does not end with an ask.")
    if ask.want is not None and re.search(r"(?i)\banswer\b", sentence):
        return ask

    def earlier(reason: str) -> Ask:
        with contextlib.suppress(GoFishError):
            return _read_sentence(reason, rules, seat, names)
        return Ask()

    # Half an ask may follow its other half, and two asks together may be a list of choices.
    if None in ask or _ASKING.search(before):
        ask = _joined(ask, earlier(before), rules)
    # Only the prompt's own form overrules asks further back. Any other may be a plan for later.
    if not re.match(r"(?i)\W*player \w+,", sentence):
        for reason in filter(_ASKING.search, reasons):
            _joined(ask, earlier(reason), rules)
    return ask


def _joined(one: Ask, other: Ask, rules: Rules) -> Ask:
    """Raises `UnclearError` if they disagree."""
    return Ask(_one({one.target, other.target}, "player"), _one({one.want, other.want}, rules.ask))


def _is_disowned(sentence: str, before: str) -> bool:
    """Whether what leads up to an ask makes it a plan, a quotation, or the thing not to do."""
    lead_in = before if re.search(r"(?i):\s*$|^\W*or\W*$", before) else ""
    lead_in = found[0] if (found := _LEAD_IN.match(sentence)) else lead_in
    last_clause = re.split(r"[,;]|\bso\b", lead_in)[-1]
    return bool(_CONDITION.match(lead_in) or _DISOWNING.search(last_clause))


def _plain(answer: str) -> str:
    """An answer without a model's thinking and mark-up, and with any JSON put as words."""
    text = re.split(_THINKING.format("/"), answer)[-1]
    if re.search(_THINKING.format(""), text):
        raise UnclearError("The answer stops before its thinking does.")
    if len(text) > MAX_LENGTH:
        text = text[-MAX_LENGTH:].partition("\n")[2]
    if re.search(r'\{\s*"', text.rpartition("}")[2]):
        raise UnclearError("The answer stops before its JSON does.")
    text = re.sub(r"(?i)<answer>", "\nanswer: ", _without_json(text))
    text = re.sub(r"</\w+>|<tool_call>|<end_of_turn>|<\|\w+\|>|```(?:json|text)?|[_*`]", " ", text)
    text = unicodedata.normalize("NFKC", text).translate(_PLAIN_LETTERS)
    return re.sub(r"[^\S\n]+", " ", re.sub(r"(?i)(\banswer(?: is)? *:)\s+", r"\1 ", text))


def _without_json(text: str) -> str:
    def as_words(pairs: list[tuple[str, object]]) -> str:
        known = [(found[1], value) for key, value in pairs if (found := _JSON_KEYS.fullmatch(key))]
        known.sort(key=lambda pair: (pair[0].lower() == "suit", pair[0].lower() == "rank"))
        words = (f"{_JSON_WORDS.get(key.lower(), key)}: {value}" for key, value in known)
        return " ".join(words) or "none"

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
    clause = re.split(r"(?i)[ ,(](?:because|since)\b", _LEAD_IN.sub("", sentence).strip())[0]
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
    before = card.string[: card.start()].lower()
    is_plural = card["suit"] == "s" and before.endswith(("any ", "for ", "have ", "got ", "your "))
    if not card["suit"] or is_plural:
        raise GoFishError(f"Name one exact card, such as '{SINGULARS[rank]} of diamonds'.")
    if (suit := _SUITS[card["suit"].casefold()]) >= rules.suits:
        raise GoFishError(f"This deck has no {SUITS[suit]} suit.")
    return rank * rules.suits + suit
