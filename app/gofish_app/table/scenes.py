"""A game as a table shows it to one seat: a step at a time, each with the cards as they then lie.

Whatever either table shows of a game comes through here. It is built from the seat's view, plus the
suits of its own hand. Scenes and steps are plain dictionaries, since browsers get them as JSON.
"""

from typing import Any, Literal, TypedDict

import numpy as np

from gofish_app.table.wording import Narrator
from gofish_env import Event, Game
from gofish_env.checks import cards_in
from gofish_env.core.log import ASK, BOOK
from gofish_env.text import book_rank
from gofish_env.view import decode_events

StepKind = Literal["deal", "ask", "catch", "miss", "draw", "lucky", "refill", "book"]


class Scene(TypedDict):
    """A scene says where the cards lie at one moment."""

    hands: list[list[int] | None]
    """Each seat's cards, ascending, or None where they are hidden."""
    sizes: list[int]
    books: list[list[int | None]]
    """The rank of each seat's books in the order laid, or None for one that is face down."""
    stock: int


class Step(TypedDict):
    """A step is one thing that happens at the table, such as an ask, its answer or a draw."""

    kind: StepKind
    ask: int
    """The number of the ask that it is part of, from 1. The deal's is 0."""
    seat: int
    """Who asked, drew or laid; for the deal, the dealer."""
    target: int | None
    count: int
    wants: list[int]
    """What was asked for or moved, where this seat saw it: ranks, or cards under card asks."""
    text: str
    scene: Scene
    """The table after this step."""


class Sighting:
    """A sighting is a game as `seat` sees it now, or with every hand open if `seat` is None."""

    def __init__(self, game: Game, seat: int | None) -> None:
        rules = game.rules
        view = game.view(seat or 0)
        self._rules = rules
        self._dealer = view.dealer
        self.events = len(view._log)
        self._truth = game._logs[0, : self.events]
        self._seen = self._truth if seat is None else view._log
        books: list[list[int | None]] = [[] for _ in range(rules.players)]
        for book in decode_events(rules, self._seen[self._seen["kind"] == BOOK]):
            books[book.seat].append(book_rank(rules, book))
        hands = [game.hand(each) if seat in (None, each) else None for each in range(rules.players)]
        self.scene = Scene(
            hands=hands, sizes=list(view.hand_sizes), books=books, stock=view.stock_size
        )

    def steps(self, narrator: Narrator, since: int = 0, most_asks: int = 200) -> list[Step]:
        """Return the steps after the first `since` events, but of at most `most_asks` asks.

        `since` is the `events` of an earlier sighting of the same game.
        """
        if self.events - since > most_asks:
            asks = np.flatnonzero(self._seen["kind"][since:] == ASK)
            since += int(asks[-most_asks]) if len(asks) > most_asks else 0
        events = decode_events(self._rules, self._seen[since:])
        # Working back from the engine's own state leaves no running copy that could drift from it.
        scenes = [self.scene]
        for event, moved in zip(
            events[::-1], self._truth["cards"][since:][::-1].tolist(), strict=True
        ):
            scenes.append(_before(scenes[-1], event, cards_in(self._rules, moved)))
        scenes.reverse()
        steps: list[Step] = []
        number = int(np.count_nonzero(self._seen["kind"][:since] == ASK))
        for index, event in enumerate(events):
            number += event.kind == "ask"
            asked = events[index - 1].want if index else None
            steps += self._steps_of(narrator, event, number, asked, *scenes[index : index + 2])
        return steps

    def _steps_of(
        self,
        narrator: Narrator,
        event: Event,
        number: int,
        asked: int | None,
        before: Scene,
        after: Scene,
    ) -> list[Step]:
        def step(kind: StepKind, text: str) -> Step:
            return Step(
                kind=kind,
                ask=number,
                seat=event.seat,
                target=event.target,
                count=event.count,
                wants=list(event.cards),
                text=text,
                scene=after,
            )

        if event.kind == "deal":  # the dealer's hand is the last, and one step stands for them all
            last = event.seat == self._dealer
            return [{**step("deal", narrator.deal(event)), "wants": []}] if last else []
        if event.want is not None:
            question = step("ask", narrator.ask(event))
            question.update({"count": 0, "wants": [event.want], "scene": before})
            answer = narrator.answer(event, before["stock"])
            return [question, step("catch" if event.count else "miss", answer)]
        if event.kind == "book":
            return [step("book", narrator.book(event))]
        if event.kind == "draw" and self._rules.lucky_draw_again and event.cards == (asked,):
            return [step("lucky", narrator.lucky_draw(event))]
        return [step(event.kind, narrator.draw(event))]


def log_lines(steps: list[Step]) -> list[dict[str, Any]]:
    """Return steps as a log keeps them, with no cards."""
    return [
        {"kind": step["kind"], "seat": step["seat"], "ask": step["ask"], "text": step["text"]}
        for step in steps
    ]


def _before(scene: Scene, event: Event, moved: tuple[int, ...]) -> Scene:
    """Undo one event in a scene. `moved` is secret, and only touches hands that are shown."""
    hands = [*scene["hands"]]
    sizes = [*scene["sizes"]]
    books = [*scene["books"]]
    stock = scene["stock"]
    giver, taker = (event.seat, None) if event.kind == "book" else (event.target, event.seat)
    if taker is None:
        books[event.seat] = books[event.seat][:-1]
    else:
        sizes[taker] -= event.count
        if (hand := hands[taker]) is not None:
            hands[taker] = [card for card in hand if card not in moved]
    if giver is None:
        stock += event.count
    else:
        sizes[giver] += event.count
        if (hand := hands[giver]) is not None:
            hands[giver] = sorted([*hand, *moved])
    return Scene(hands=hands, sizes=sizes, books=books, stock=stock)
