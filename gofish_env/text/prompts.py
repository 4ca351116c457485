"""A seat's view as a prompt for a language model."""

from collections.abc import Sequence
from typing import Protocol

from gofish_env.core.names import want_name
from gofish_env.events import Event
from gofish_env.rules import Rules
from gofish_env.text import wording
from gofish_env.text.wording import counted, listed

VERSION = 1


class Known(Protocol):
    """The part of `View` that is put into words."""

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
    """Players are numbered as their seats are, from 0."""
    return [f"Player {seat}" for seat in range(rules.players)]


def prompt(view: Known) -> str:
    rules, names = view.rules, player_names(view.rules)
    lines = [
        f"You are {names[view.seat]} in a game of Go Fish. Going left, the players are "
        f"{listed(names)}.",
        "\nRules:",
        *wording.how_to_play(rules),
        "\nHistory:",
        news(view, 0),
    ]
    return "\n".join(lines)


def news(view: Known, since: int) -> str:
    """The end of a prompt: what followed the first `since` events, and how things now stand."""
    rules, names = view.rules, player_names(view.rules)
    lines = [wording.describe(rules, event, names) for event in view.events[since:]]
    lines += ["\nTable:", f"Stock: {counted(view.stock_size, 'card')}"]
    for seat, size in enumerate(view.hand_sizes):
        who = f"{names[seat]} (you)" if seat == view.seat else names[seat]
        books = wording.books_laid(rules, view.events, seat)
        lines.append(f"{who}: {counted(size, 'card')}, {books}")
    lines.append(f"Your hand: {wording.symbols(rules, view.hand) or 'empty'}\n")
    return "\n".join([*lines, _next(view, names)])


def _next(view: Known, names: Sequence[str]) -> str:
    if view.over:
        return result(view, names)
    if view.turn != view.seat:
        return f"It is {names[view.turn]}'s turn."
    targets, wants = zip(*map(view.ask_of, view.legal_actions()), strict=True)
    whom = listed([names[seat] for seat in sorted(set(targets))], "or")
    what = listed([want_name(view.rules, want) for want in sorted(set(wants))], "or")
    return (
        f"It is your turn. You may ask {whom} for {what}.\n"
        f"End your answer with your ask, on a line of its own, in this form: {form(view.rules)}"
    )


def result(view: Known, names: Sequence[str]) -> str:
    """How a finished game ended, as a sentence."""
    if view.forfeited:
        return f"Game over: {names[view.turn]} forfeits."
    winners = [names[seat] for seat, books in enumerate(view.books) if books == max(view.books)]
    return f"Game over: {' and '.join(winners)} {'tie' if winners[1:] else 'wins'}."


def form(rules: Rules) -> str:
    """How to write an ask. A real one would be copied, and would hint at a move."""
    return f"Player NUMBER, {'do you have the CARD' if rules.ask == 'card' else 'any RANK'}?"
