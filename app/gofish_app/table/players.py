"""The agents that a table offers, and the names that players go by."""

import copy
import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from gofish_agents import Agent, load
from gofish_agents.bots import Bot
from gofish_agents.copying import copy_with_own_notes
from gofish_agents.loading import LEVELS, pinned
from gofish_agents.play.seat import Seat
from gofish_app.table.identity import AgentId, identify
from gofish_env import Game, GoFishError, Rules
from gofish_env.errors import brief
from gofish_env.game import Forfeit

STAND_IN = "medium"
"""The level that takes over a seat."""
BOT_NAMES = ("Marina", "Finn", "Coral", "Gill", "Pearl", "Ray")
MAX_NAME_LENGTH = 20

_JOINERS = "\u200c\u200d"
"""Unprintable alone, but part of many emoji and of Persian and Indic names."""


class Player(Seat):
    """A player is an agent in one seat of a table, with its identity and its random stream."""

    def __init__(
        self, agent: Agent, id: AgentId, rules: Rules, rng: np.random.Generator, alone: bool
    ) -> None:
        super().__init__(load(agent, rules), alone)
        self.id = id
        self.quick = isinstance(self.agent, Bot) or id.level not in (None, "master")
        """Whether it is one of the project's own agents that answer within a millisecond."""
        self.note = ""
        """What the other players should be told about it under these rules."""
        if not self.agent.is_trained_for(rules):
            self.note = f"{id.tag} was not trained for these house rules."
        self._rng = rng

    def choose(self, game: Game) -> int | Forfeit:
        """Return the player's action, in a game in which it has the turn."""
        return self.action(game, self._rng)


class NamedAgent:
    """This is an agent as a user has named it. It is loaded at once, so a bad name fails early."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.agent = load(name)
        self.id = identify(name, self.agent)

    def player(
        self,
        rules: Rules,
        rng: np.random.Generator | None = None,
        tag: str | None = None,
        alone: bool = False,
    ) -> Player:
        """Seat the agent, or raise `GoFishError` if it cannot play `rules`.

        Args:
            rng: its random stream. With None, nobody can foresee its choices.
            tag: what to call it, in place of its own tag.
            alone: whether this is its only seat, so that it need not be copied for each game.
        """
        id = dataclasses.replace(self.id, tag=tag or self.id.tag)
        return Player(self.agent, id, rules, rng or np.random.default_rng(), alone)

    def for_another_thread(self) -> "NamedAgent":
        """Return one that shares no state with this, so that neither has to wait for the other."""
        if self.agent.thread_safe:
            return self
        other = copy.copy(self)
        try:
            # A copy comes first, since loading again could bring in weights trained meanwhile.
            other.agent = copy_with_own_notes(self.agent)
        except Exception as error:  # a user's object may refuse in any way
            other = NamedAgent(self.name)
            if _users_object(other.agent) is _users_object(self.agent):
                raise GoFishError(
                    f"{self.name} cannot be copied for each table ({error}): name its class "
                    "instead, or set thread_safe = True"
                ) from None
        return other


def _users_object(agent: Agent) -> object:
    """Return the object behind an agent, which `load` wraps anew unless it is an `Agent`."""
    return getattr(agent, "player", agent)


@functools.cache
def at_level(level: str, source: str | None = None) -> NamedAgent:
    """Return the agent of one of `LEVELS`. `source` names the version that a stored table had."""
    named = NamedAgent(source or pinned(LEVELS[level]))
    named.id = dataclasses.replace(named.id, tag=f"{level} bot", level=level)
    return named


def as_name(text: str) -> str:
    """Return a player's name, on one line. It is text, and whoever shows it must keep it so."""
    name = " ".join(text.split())
    visible = "".join(letter for letter in name if letter not in _JOINERS).strip()
    if not visible or len(name) > MAX_NAME_LENGTH or not visible.isprintable():
        raise GoFishError(
            f"a name needs 1 to {MAX_NAME_LENGTH} printable characters, not {brief(text)}"
        )
    return name


def table_names(given: Sequence[str], is_bot: Sequence[bool]) -> list[str]:
    """Return a different name for each seat: the one given, or for a blank a default."""
    names = [as_name(name) if name.strip() else "" for name in given]
    taken = [name.casefold() for name in names if name]
    for name in names:
        if taken.count(name.casefold()) > 1:
            raise GoFishError(f"two players are called {name}: give each a different name")
    for seat, bot in enumerate(is_bot):
        defaults = [
            BOT_NAMES[number % len(BOT_NAMES)] if bot else f"Player {number + 1}"
            for number in range(seat, seat + len(BOT_NAMES))
        ]
        names[seat] = names[seat] or next(name for name in defaults if name.casefold() not in taken)
        taken.append(names[seat].casefold())
    return names
