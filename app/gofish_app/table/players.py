"""The agents that a table offers, and the names that players go by."""

import copy
import dataclasses
import functools
import os
import threading
import warnings
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

import gofish_agents
from gofish_agents import Agent, Policy, UntrainedRulesWarning
from gofish_agents.agent import label
from gofish_agents.bots import Bot
from gofish_agents.loading import BUILT_IN, LEVELS, pinned
from gofish_agents.scoring import ScoringAgent
from gofish_env import Game, GoFishError, Rules
from gofish_env.errors import brief

STAND_IN = "medium"
"""The level that takes over a seat."""
BOT_NAMES = ("Marina", "Finn", "Coral", "Gill", "Pearl", "Ray")
MAX_NAME_LENGTH = 20

_JOINERS = "\u200c\u200d"
"""Unprintable alone, but part of many emoji and of Persian and Indic names."""
_CATCHING_WARNINGS = threading.Lock()


@dataclasses.dataclass(frozen=True)
class AgentId:
    """What a stored table keeps of an agent, to find the very same one again."""

    source: str
    """A built-in agent's full name, an absolute path or `module:Name`, with any settings."""
    tag: str
    level: str | None = None
    """The level as which it was chosen."""


class Fitted(NamedTuple):
    """An agent that can play some rules."""

    agent: Agent
    tag: str
    """What the table shows beside its seat."""
    note: str = ""
    """What the players should be told about it under these rules."""
    quick: bool = False
    """Whether it is one of the project's own, which answer within a millisecond."""
    source: str = ""
    level: str | None = None

    @property
    def id(self) -> AgentId:
        return AgentId(self.source, self.tag, self.level)


class Player:
    """An agent in a seat."""

    def __init__(self, fitted: Fitted, rng: np.random.Generator) -> None:
        self.fitted = fitted
        self._rng = rng
        self._for_this_game: Agent | None = None

    def new_game(self) -> None:
        self._for_this_game = None

    def choose(self, game: Game) -> int:
        if self._for_this_game is None:
            self._for_this_game = caught_up(self.fitted.agent, game)
        return gofish_agents.choose(self._for_this_game, game, self._rng)


def seated(fitted: Fitted) -> Player:
    """A player whose choices nobody can foresee."""
    return Player(fitted, np.random.default_rng())


def caught_up(agent: Agent, game: Game) -> Agent:
    """The agent for the seat with the turn. One that keeps state is shown its earlier turns."""
    player = agent.for_game()
    if player is not agent:
        past = Game(game.rules, deck=game.deck, dealer=game.dealer)
        rng = np.random.default_rng(0)
        for action in game.actions:
            if past.turn == game.turn:
                gofish_agents.choose(player, past, rng)
            past.step(action)
    return player


@functools.lru_cache(maxsize=256)
def at_level(level: str, rules: Rules, name: str | None = None) -> Fitted:
    """One of `LEVELS`, which all play any rules. `name` is the agent that it once meant."""
    name = name or pinned(LEVELS[level])
    agent = gofish_agents.load(_built_in(name), rules)
    return Fitted(agent, f"{level} bot", quick=level != "master", source=name, level=level)


@functools.cache
def _built_in(name: str) -> Agent:
    return gofish_agents.load(name)


@functools.lru_cache(maxsize=64)
def _fit(agent: Agent, rules: Rules) -> tuple[Agent, bool]:
    """The agent for `rules`, and whether it was trained for others."""
    with _CATCHING_WARNINGS, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UntrainedRulesWarning)
        fitted = gofish_agents.load(agent, rules)
        if isinstance(fitted, Policy):
            # A policy keeps its weights packed for all rules that it has met, and browsers can ask
            # for any number of them. A twin goes when its tables do.
            fitted = fitted.sampling(fitted.sample)
            fitted.packed(rules)  # or its first move would warn again
    return fitted, any(warning.category is UntrainedRulesWarning for warning in caught)


class NamedAgent:
    """An agent from the command line. It is loaded at once, so that a bad name fails early."""

    def __init__(self, source: str) -> None:
        self._given = source
        self.agent = gofish_agents.load(source)
        file, colon, rest = (source, "", "") if os.path.exists(source) else source.partition(":")
        name = pinned(source)
        file = os.path.expanduser(file)
        is_file = name.partition(":")[0] not in BUILT_IN and os.path.exists(file)
        self.source = os.path.abspath(file) + colon + rest if is_file else name
        """The same however its name or path was written, and in every later release."""
        self.tag = label(self.agent)
        if isinstance(self.agent, Policy) or (is_file and not file.endswith(".py")):
            # A model's name is a path, and the end of it says enough.
            path = PurePath(self.agent.name)
            self.tag = (path.parent.name if path.stem == "policy" else "") or path.stem

    def fit(self, rules: Rules, tag: str | None = None) -> Fitted:
        """The agent for one seat. Raises `GoFishError` if it cannot play `rules`."""
        tag = tag or self.tag
        if isinstance(self.agent, ScoringAgent):
            agent, untrained = _fit(self.agent, rules)
            note = f"{tag} was not trained for these house rules." if untrained else ""
            return Fitted(agent, tag, note, source=self.source)
        agent = gofish_agents.load(self.agent, rules)
        return Fitted(agent, tag, quick=isinstance(agent, Bot), source=self.source)

    def for_another_thread(self) -> "NamedAgent":
        """One that shares no state with this, so that neither has to wait for the other."""
        if self.agent.thread_safe:
            return self
        twin = NamedAgent(self._given)
        if getattr(twin.agent, "player", twin.agent) is getattr(self.agent, "player", self.agent):
            try:
                twin.agent = copy.deepcopy(self.agent)
            except (TypeError, copy.Error) as error:
                raise GoFishError(
                    f"{self._given} cannot be copied for each table ({error}): name its class "
                    "instead, or subclass Agent and set thread_safe = True"
                ) from None
        return twin


def as_name(text: str) -> str:
    """A player's name, on one line. It is text, and whoever shows it must keep it so."""
    name = " ".join(text.split())
    visible = "".join(letter for letter in name if letter not in _JOINERS).strip()
    if not visible or len(name) > MAX_NAME_LENGTH or not visible.isprintable():
        raise GoFishError(
            f"a name needs 1 to {MAX_NAME_LENGTH} printable characters, not {brief(text)}"
        )
    return name


def table_names(given: Sequence[str], is_bot: Sequence[bool]) -> list[str]:
    """A different name for each seat: the one given, or for a blank a default."""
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
