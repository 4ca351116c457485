"""A match in the terminal: one person, in seat 0, against agents."""

import contextlib
import re
from collections.abc import Callable, Sequence

from gofish_app.table.attribution import Spell, about_round
from gofish_app.table.hints import hint
from gofish_app.table.match import Match
from gofish_app.table.players import Player
from gofish_app.table.scenes import Sighting
from gofish_app.table.wording import Narrator, mixed_number, round_title
from gofish_app.terminal.screen import Screen
from gofish_env import GameRecord, GoFishError, View
from gofish_env.text import UnclearError, how_to_play, listed, may_be_asked, read_ask, why_not

YOU = 0
_COMMANDS = "You can also type hint, hand, rules or quit."
_QUIT = ("quit", "exit", "bye")


class _QuitError(Exception):
    """The player asked to leave."""


class TerminalMatch:
    """This plays a match in the terminal. `bots` has a player for each seat from 1 on.

    `save` gets every round so far before each wait for the player, who may close the terminal.
    """

    def __init__(
        self,
        match: Match,
        names: Sequence[str],
        bots: Sequence[Player],
        pause: float,
        save: Callable[[list[GameRecord]], object],
    ) -> None:
        self._match = match
        self._names = names
        self._bots = dict(enumerate(bots, 1))
        self._save = save
        self._records: list[GameRecord] = []
        self._screen = Screen(match.rules, pause)
        self._narrator = Narrator(match.rules, names, YOU)
        others = [f"{seat} {names[seat]} ({bot.id.tag})" for seat, bot in self._bots.items()]
        self._labels = ["You", *others]

    def play(self) -> None:
        """Play until the match ends or the player leaves."""
        self._record()
        try:
            self._welcome()
            while True:
                try:
                    self._play_round()
                finally:
                    self._record()
                if self._match.over:
                    return
                self._read("Press Enter for the next round. ")
                self._match.deal()
        except (KeyboardInterrupt, EOFError, _QuitError):
            self._screen.say("\nGoodbye!")

    def _record(self) -> None:
        match = self._match
        bots = [Spell(at, 0, bot.agent.name, bot.id.fingerprint) for at, bot in self._bots.items()]
        about = about_round(match.round, [Spell(YOU, 0, None), *bots], [])
        self._records[match.round - 1 :] = [GameRecord.of(match.game, self._names, about)]
        self._save(self._records)

    def _examples(self) -> str:
        long, short = ("2 of diamonds", "2d") if self._match.rules.ask == "card" else ("aces", "2")
        if len(self._names) == 2:
            return f"Type an ask such as '{long}' or '{short}'."
        name = self._names[1].lower()
        return f"Type a player and an ask, such as '{name} {long}' or '1 {short}'."

    def _welcome(self) -> None:
        self._screen.say(f"Go Fish ({self._match.rules})", "bold cyan")
        self._screen.say(f"{self._examples()} {_COMMANDS}", "dim")

    def _play_round(self) -> None:
        game = self._match.game
        told = 0
        title = round_title(self._match)
        self._screen.say(title and f"\n{title}", "bold")
        while True:
            sighting = Sighting(game, YOU)
            self._screen.show_steps(sighting.steps(self._narrator, told))
            told = sighting.events
            if game.over:
                break
            game.step(self._your_ask() if game.turn == YOU else self._bots[game.turn].choose(game))
        self._screen.show_scene(sighting.scene, self._labels)
        self._show_result()

    def _show_result(self) -> None:
        self._screen.say()
        for sentence in self._narrator.result(self._match):
            self._screen.say(sentence, "bold green")
        if round_title(self._match):
            wins = zip(["You", *self._names[1:]], map(mixed_number, self._match.wins), strict=True)
            self._screen.say("Rounds won: " + ", ".join(f"{name} {won}" for name, won in wins))

    def _show_table(self) -> None:
        self._screen.show_scene(Sighting(self._match.game, YOU).scene, self._labels)
        self._screen.show_hand(self._match.game.hand(YOU))

    def _read(self, prompt: str) -> str:
        line = self._screen.read(prompt)
        if _command(line) in _QUIT:
            raise _QuitError
        return line

    def _your_ask(self) -> int:
        view = self._match.game.view(YOU)
        self._record()
        self._show_table()
        while True:
            line = self._read("Your ask: ")
            if self._obeyed(_command(line), view):
                continue
            try:
                return self._action(line, view)
            except UnclearError as slip:
                self._screen.say(f"{slip} {self._examples()}", "red")
            except GoFishError as slip:
                self._screen.say(str(slip), "red")

    def _obeyed(self, command: str, view: View) -> bool:
        match = self._match
        if command == "hint":
            self._screen.say(hint(view, self._names)["text"], "magenta")
        elif command in ("hand", "table"):
            self._show_table()
        elif command == "rules":
            self._screen.say("\n".join(how_to_play(match.rules, match.rounds, match.decider)))
        elif command in ("", "help"):
            self._screen.say(f"{self._examples()} {_COMMANDS}")
        else:
            return False
        return True

    def _action(self, line: str, view: View) -> int:
        target, want = read_ask(line, view.rules, YOU, self._names)
        if want is None:
            raise UnclearError(f"You named no {view.rules.ask}.")
        holders = may_be_asked(view)
        if why := why_not(view, holders[0] if target is None else target, want, self._names):
            raise GoFishError(why)
        if target is None and len(holders) > 1:
            choices = listed([f"{seat} {self._names[seat]}" for seat in holders], "or")
            whom = self._read(f"Ask whom: {choices}? ")
            with contextlib.suppress(GoFishError):
                target = read_ask(f"player {whom}", view.rules, YOU, self._names).target
            if target not in holders:
                raise GoFishError(f"You can ask {choices}.")
        return view.action(target or holders[0], want)


def _command(line: str) -> str:
    """Return the command in a line, such as `hint` for `Hint, please!`."""
    return " ".join(re.findall(r"\b(?!(?:please|the)\b)\w+", line.casefold()))
