"""A seat's view as a prompt for a language model."""

import functools
from collections.abc import Sequence
from typing import Protocol

from gofish_env.core.names import want_name
from gofish_env.events import Event
from gofish_env.rules import Rules
from gofish_env.text import wording
from gofish_env.text.wording import counted, listed

VERSION = 1


class Known(Protocol):
    """This is the part of `View` that is put into words."""

    rules: Rules
    seat: int

    @property
    def turn(self) -> int: ...
    @property
    def over(self) -> bool: ...
    @property
    def forfeited(self) -> bool: ...
    @property
    def stock_size(self) -> int: ...
    @property
    def hand_sizes(self) -> tuple[int, ...]: ...
    @property
    def books(self) -> tuple[int, ...]: ...
    @property
    def hand(self) -> tuple[int, ...]: ...
    @property
    def events(self) -> tuple[Event, ...]: ...
    def legal_actions(self) -> list[int]: ...
    def ask_of(self, action: int) -> tuple[int, int]: ...


def player_names(rules: Rules) -> list[str]:
    """Return each seat's name in a prompt. Players are numbered as their seats are, from 0."""
    return [f"Player {seat}" for seat in range(rules.players)]


class _Phrases:
    """This holds the words that every prompt under some rules shares, so they are made once."""

    def __init__(self, rules: Rules) -> None:
        self.names = player_names(rules)
        self.wants = [want_name(rules, want) for want in range(rules.width)]
        self.describe = functools.lru_cache(maxsize=2**13)(
            functools.partial(wording.describe, rules, names=self.names)
        )
        lines = [
            f"Going left, the players are {listed(self.names)}.",
            "\nRules:",
            *wording.how_to_play(rules),
            "\nHistory:",
        ]
        self.introduction = "\n".join(lines)


_phrases = functools.lru_cache(maxsize=16)(_Phrases)


def prompt(view: Known) -> str:
    """Return the whole prompt for a view."""
    phrases = _phrases(view.rules)
    you = f"You are {phrases.names[view.seat]} in a game of Go Fish."
    return f"{you} {phrases.introduction}\n{news(view, 0)}"


def news(view: Known, since: int) -> str:
    """Return a prompt's end: what followed the first `since` events, and how things now stand."""
    rules = view.rules
    phrases = _phrases(rules)
    books = [event for event in view.events if event.kind == "book"]
    lines = list(map(phrases.describe, view.events[since:]))
    lines += ["\nTable:", f"Stock: {counted(view.stock_size, 'card')}"]
    for seat, size in enumerate(view.hand_sizes):
        who = phrases.names[seat] + (" (you)" if seat == view.seat else "")
        lines.append(f"{who}: {counted(size, 'card')}, {wording.books_laid(rules, books, seat)}")
    lines.append(f"Your hand: {wording.symbols(rules, view.hand) or 'empty'}\n")
    lines.append(_next(view, phrases))
    return "\n".join(lines)


def may_be_asked(view: Known) -> list[int]:
    """Return the other seats that hold cards."""
    return [seat for seat, size in enumerate(view.hand_sizes) if size and seat != view.seat]


def _next(view: Known, phrases: _Phrases) -> str:
    if view.over:
        return result(view, phrases.names)
    if view.turn != view.seat:
        return f"It is {phrases.names[view.turn]}'s turn."
    width = view.rules.width
    wants = sorted({action % width for action in view.legal_actions()})
    whom = listed([phrases.names[seat] for seat in may_be_asked(view)], "or")
    what = listed([phrases.wants[want] for want in wants], "or")
    return (
        f"It is your turn. You may ask {whom} for {what}.\n"
        f"End your answer with your ask, on a line of its own, in this form: {form(view.rules)}"
    )


def result(view: Known, names: Sequence[str]) -> str:
    """Return how a finished game ended, as a sentence."""
    if view.forfeited:
        return f"Game over: {names[view.turn]} forfeits."
    winners = [names[seat] for seat, books in enumerate(view.books) if books == max(view.books)]
    return f"Game over: {' and '.join(winners)} {'tie' if winners[1:] else 'wins'}."


def form(rules: Rules) -> str:
    """Return how to write an ask. A real one would be copied, and would hint at a move."""
    return f"Player NUMBER, {'do you have the CARD' if rules.ask == 'card' else 'any RANK'}?"
