"""Finding the one ask that an answer makes, among its reasons and its chatter.

A misread answer is worse than a refused one. So two different asks are refused, unless a
correction withdraws the first, or `Answer:` marks one, or the last picks one from a list.
"""

import contextlib
import dataclasses
import re
from collections.abc import Iterator, Sequence

from gofish_env.core.names import PLURALS, want_name
from gofish_env.errors import GoFishError, brief
from gofish_env.rules import Rules
from gofish_env.text.markup import plain_text
from gofish_env.text.prompts import Known, form, may_be_asked, player_names
from gofish_env.text.sentences import LEAD_IN, Ask, UnclearError, joined, named_in, read_sentence

_LIST_ITEM = re.compile(r" ?(?:[-•]|\d+[.)]) ")
_SENTENCE_END = re.compile(r"""(?<=[.?!])(?<!e\.g\.)(?:["')]+ (?![a-z])| )""")
_PLEASANTRY = re.compile(
    r"(?i)\W*+(?:sure|good luck|thanks|thank you|please|fingers crossed|your (?:turn|move))?\W*"
)

_ASKING = re.compile(
    r"(?i)\b(?:any|ask|say|choose|pick|go with|you|me|i have|i want|answer|move|choice|boxed)\b"
    r"|\b(?:player|seat|opponent|target|rank|card|want|action)\W?[:=]|^\W*+player.*\?"
)
"""This tells an ask from a note such as `Player 2: 5`, or from the `2.` of a list."""

_ANSWER = re.compile(r"(?i)\b(?:answer|boxed|final (?:ask|move|choice))\b")

_CONDITION = re.compile(r"(?i)\W*+(?:but |and )?(?:if|unless)\b")
_FOR_LATER = re.compile(
    r"(?i)\W*+(?:but |and )?(?:otherwise|alternatively|(?:on )?(?:my |the )?next turn|after that"
    r"|if (?:not|(?:un)?successful|(?:that|this|it) (?:fails|works|misses|succeeds|does)))"
)
_DISOWNING = re.compile(
    r"""(?ix)
    (?:n't|\bnot|\bnever) (?:\ \w+){0,2}?
        (?: \ (?:say|ask|play|choose|pick|answer|do|go\ with) (?:\ (?:this|that|the\ following))?
            \W*+$
          | \ (?:allowed|legal|valid|work|wise|good\ (?:move|ask|idea|choice))\b )
    | \b(?:bad|wrong|worst|poor|illegal)\ (?:move|ask|answer|idea|choice|play|option)
    | \b(?<!no\ )(?:other|another|rejected)\ (?:\w+\ )?(?:option|ask|move|choice)
    | \b(?:alternative|(?:for|an)\ example|(?:i|also)\ considered)
    | \b(?:not|never|avoid|wrong|bad|example|instance|or) \W*+$
    | \b(?:player\ \d|i|he|she|they|opponent)\ (?:\w+\ )?(?:said|says|asked|asks) \W*+$
    """
)
"""A lead-in that matches one of these makes its ask a plan, a quotation or the thing not to do."""

_CORRECTION = re.compile(
    r"""(?ix) \W*+ (?:
      (?: (?:(?:no|oh|but|hmm|sorry)\W+)*
          (?: wait\b(?!\ for|\ and) | actually | oops | correction | scratch\ that | never\ mind
            | on\ second\ thoughts? | i\ meant? | i(?:'ve)?\ changed\ my\ mind
            | let\ me\ try\ again | hm+,\ no\b | instead(?=,) ) \W*+ (?:no\b\W*+)? )+
      | no,\ (?=(?:he|she|they|that|it|not|i'll|i\ will)\b|player\ \d,)
    )"""
)
"""This starts a sentence that takes back the asks before it. A bare `No` may be a reply."""

_DOUBT = re.compile(
    r"""(?ix)
    ^\W*+ (?: hm+\b | alternatively | or\b | (?:no|nope)\W*$ | not\ (?:that|this)\b
            | (?:but\ )? let(?:'s|\ me|\ us)\ (?:think|check|double|verify|make\ sure|recon|reth) )
    | \b(?:that|this|it|which)\b [^,]{0,20}
      \b(?<!not\ a\ ) (?: bad|wrong|mistake|illegal|invalid|pointless|example
                        | (?:not|\w+n't)\ (?:allowed|legal|valid|work|a\ good) )\b
    | \bi\ (?:can't|cannot|shouldn't|won't)\ (?:ask|say|do)\ (?:for\ )?(?:that|this)
    """
)
"""After an ask, this shows that the speaker has not settled on it."""

_IN_FORM = r"player \d, (?:any|do you|got|have you)\b"
_SPOKEN = re.compile(rf"(?i)\W*+(?:\w+[ ,]+){{0,2}}{_IN_FORM}")
_RIVAL = re.compile(
    rf"(?i)^\W*+(?:but|however|maybe|perhaps)\b,?[^,]*"
    rf"|(?:{_IN_FORM}|\b(?:ask|asking) (?:player|for|him|her|them)"
    r"|\b(?:go with|choose|pick|try|make (?:that|it)|switch to|(?:how|what) about))(?: \S+){1,4}"
    r"|(?<!\S)(?:\S+ ){1,3}(?:instead\W*$|(?:would be|might be|are|is) (?:better|best|safer))"
)
"""After an ask, these words put forward the players and cards that they name."""


@dataclasses.dataclass(eq=False)
class _Sentence:
    text: str
    lead_in: str
    """The lead-in is the line that introduces the sentence or its list, with a colon or an `or`."""
    listed: bool
    """This is true for a sentence in an item of a list."""
    corrects: bool
    ask: Ask = dataclasses.field(default_factory=Ask)


def legal_ask(view: Known, answer: str) -> tuple[int, int]:
    """Return the target and the want of an answer. With one player to ask, it need name none."""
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


def why_not(view: Known, target: int, want: int, names: Sequence[str]) -> str | None:
    """Return why the seat with the turn may not make this ask, or None if it may."""
    rules = view.rules
    legal_wants = {action % rules.width for action in view.legal_actions()}
    if want in legal_wants and target in may_be_asked(view):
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
    """Return the ask that `seat` makes in an answer. A player may go by the start of its name."""
    if not isinstance(answer, str):
        raise UnclearError(f"An answer is text, not {brief(answer)}.")
    text = plain_text(answer)
    # Only at the start is this the speaker's own ask. Further on, it may be a copy of the history.
    text = re.sub(rf"(?i)^\W*player {seat}(?: asks\b|: (?=player))", "I ask ", text)
    sentences = list(_split(text))
    if not sentences:
        raise UnclearError("That does not end with an ask.")
    _read_each(sentences, rules, seat, names)
    if (ask := _settled_ask(sentences, rules, seat)) is not None:
        return ask
    last = sentences[-1]
    read_sentence(last.text, rules, seat, names)  # its own error, if it has one, says the most
    if last.ask == Ask() or last.ask.want is not None or _is_disowned(last):
        raise UnclearError("That does not end with an ask.")
    return last.ask  # it names a player alone


def _split(text: str) -> Iterator[_Sentence]:
    lead_in = ""
    for line in text.split("\n"):
        item = _LIST_ITEM.match(line)
        for words in _SENTENCE_END.split(line[item.end() :] if item else line):
            if _PLEASANTRY.fullmatch(words):
                continue
            correction = _CORRECTION.match(words)
            words = words[correction.end() :] if correction else words
            yield _Sentence(words, lead_in, bool(item), bool(correction))
            if item is None:
                lead_in = words if re.search(r"(?i):\s*$|^\W*or\W*$", words) else ""


def _read_each(sentences: list[_Sentence], rules: Rules, seat: int, names: Sequence[str]) -> None:
    """Give each sentence that asks its ask. Among others, it must ask in so many words."""

    def ask_in(sentence: _Sentence) -> Ask:
        with contextlib.suppress(GoFishError):
            return read_sentence(sentence.text, rules, seat, names)
        return Ask()

    for index, sentence in enumerate(sentences):
        if len(sentences) > 1 and not _ASKING.search(sentence.text):
            continue
        sentence.ask = ask = ask_in(sentence)
        if index and ask.count(None) == 1:
            before = ask_in(sentences[index - 1])
            if before.count(None) == 1 and before.index(None) != ask.index(None):
                sentence.ask = joined([before, ask], rules)  # as in `Player 2? Any queens?`
                sentences[index - 1].ask = Ask()


def _settled_ask(sentences: list[_Sentence], rules: Rules, seat: int) -> Ask | None:
    """Return the ask that stands when the answer ends, or None if none does."""
    made: list[_Sentence] = []
    unread: list[Ask] = []  # parts of earlier questions that were put in other words
    played_on = False  # an ask that has had an imagined reply cannot be corrected
    for sentence in sentences:
        if made and "go fish" in sentence.text.lower():
            played_on = True
        if sentence.corrects and not played_on:
            made.clear()
            unread.clear()
        if sentence.ask.want is not None and not _is_disowned(sentence):
            made.append(sentence)
        elif not made and sentence.ask == Ask() and _SPOKEN.match(sentence.text):
            unread += named_in(sentence.text, rules, seat)
    if not made:
        return None
    last = made[-1]
    after = sentences[sentences.index(last) + 1 :]
    if any(sentence.corrects for sentence in after):
        raise UnclearError("That takes its ask back.")
    if answers := [one.ask for one in made if _ANSWER.search(one.lead_in + one.text)]:
        return joined(answers, rules)
    if not last.listed and any(one.listed and one.ask == last.ask for one in made):
        made = [one for one in made if not one.listed]
    ask = joined([one.ask for one in made], rules)
    joined([ask, *unread, *_rivals_in(after, rules, seat)], rules)
    if any(_DOUBT.search(sentence.text) for sentence in after):
        raise UnclearError("That does not settle on its ask.")
    # A chat template may open the thinking, which then has no mark until it ends.
    if after and made[0] is not sentences[0] and re.search(r"[\w,:] ?$", after[-1].text):
        raise UnclearError("The answer stops in the middle of a sentence.")
    return ask


def _rivals_in(sentences: list[_Sentence], rules: Rules, seat: int) -> Iterator[Ask]:
    for sentence in sentences:
        yield sentence.ask
        for words in _RIVAL.findall(sentence.text):
            yield from named_in(words, rules, seat)


def _is_disowned(sentence: _Sentence) -> bool:
    """Tell whether what leads up to an ask makes it a plan, a quotation, or the thing not to do."""
    own = LEAD_IN.match(sentence.text)
    if own and _CONDITION.match(own[0]):
        return True
    for lead_in in (sentence.lead_in, own[0] if own else ""):
        last_clause = re.split(r"[,;]|\bso\b", lead_in)[-1]
        if _FOR_LATER.match(lead_in) or _DISOWNING.search(last_clause):
            return True
    return False
