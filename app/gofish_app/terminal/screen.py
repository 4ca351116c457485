"""Printing a table in colour. Names are users' text, so nothing here reads them as markup."""

import contextlib
import importlib
import itertools
import sys
import time
from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from gofish_app.streams import spell_with
from gofish_app.table.scenes import Scene, Step
from gofish_env import Rules
from gofish_env.core.names import RANKS, SUITS, card_name
from gofish_env.errors import visible
from gofish_env.render import SUITS_AS_LETTERS
from gofish_env.text import book_word, counted

_STEP_STYLES = {"catch": "green", "miss": "cyan", "lucky": "bold magenta", "book": "bold yellow"}


class Screen:
    """A screen prints the table. In a real terminal, each step stays up for `pause` seconds."""

    def __init__(self, rules: Rules, pause: float) -> None:
        spell_with(SUITS_AS_LETTERS)
        self._rules = rules
        self._console = Console(highlight=False)
        self._pause = pause if self._console.is_terminal else 0
        if self._console.is_terminal:
            with contextlib.suppress(ImportError):
                importlib.import_module("readline")  # which gives `input` line editing

    def say(self, text: str = "", style: str = "") -> None:
        """Print text in one of Rich's styles."""
        self._print(Text("\n".join(map(visible, text.split("\n"))), style))

    def _print(self, text: Text) -> None:
        self._console.print(text, soft_wrap=not self._console.is_terminal)

    def read(self, prompt: str) -> str:
        """Return a line from the player. It raises `EOFError` at the end of input."""
        if sys.stdin is None:
            raise EOFError
        try:
            line = input(prompt)
        except UnicodeDecodeError:
            line = "?"
        if not sys.stdin.isatty():  # nothing has echoed the line's end
            self.say()
        return line

    def show_steps(self, steps: Sequence[Step]) -> None:
        """Print steps one at a time."""
        for step in steps:
            indent = "" if step["kind"] in ("deal", "ask") else "  "
            self.say(indent + step["text"], _STEP_STYLES.get(step["kind"], ""))
            time.sleep(self._pause)

    def show_scene(self, scene: Scene, labels: Sequence[str]) -> None:
        """Print each seat's count of cards and books, and the stock's size."""
        self.say()
        width = max(map(len, labels))
        for label, size, books in zip(labels, scene["sizes"], scene["books"], strict=True):
            ranks = " ".join("?" if rank is None else RANKS[rank] for rank in books)
            line = Text(visible(f"  {label:{width}}  {counted(size, 'card'):>8}  "))
            line.append(counted(len(books), book_word(self._rules)))
            self._print(line.append(f": {ranks}" if books else "", "yellow"))
        self.say(f"  {'Stock':{width}}  {counted(scene['stock'], 'card'):>8}", "dim")

    def show_hand(self, hand: Sequence[int]) -> None:
        """Print the player's cards, grouped by rank."""
        line = Text("Your hand:")
        suits = self._rules.suits
        for _, cards in itertools.groupby(hand, lambda card: card // suits):
            line.append(" ")
            for card in cards:
                colour = "red" if SUITS[card % suits] in "♦♥" else "black"
                line.append(" ")
                line.append(card_name(self._rules, card), f"{colour} on bright_white")
        self._print(line)
