"""The agents that a server offers: the levels, and those of `--agent`."""

import itertools
import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import PurePath

from gofish_agents.loading import BUILT_IN, LEVELS, pinned
from gofish_app.table.attribution import Spell
from gofish_app.table.identity import AgentId, source_of, spellings
from gofish_app.table.players import NamedAgent, Player, at_level
from gofish_app.web.threads import in_thread
from gofish_env import GoFishError, Rules
from gofish_env.errors import unknown

LEVEL_SUMMARIES = {
    "easy": "asks at random.",
    "medium": "remembers who asked for what.",
    "hard": "is a trained neural network. It also gives the hints.",
    "master": "is the hard bot, looking ahead before each ask.",
}

logger = logging.getLogger("gofish")


def labels_for(agents: Sequence[AgentId], given: Mapping[str, str]) -> dict[str, str]:
    """Return a different label for each source. Those already `given` stay, as records hold them.

    A new agent with a namesake adds the last part of its path that tells it apart.
    """
    labels = dict(given)
    for source, label in given.items():
        labels.setdefault(source_of(source), label)  # it may have been spelt in another way
    for agent in agents:
        tag = agent.tag
        namesakes = {other.source for other in agents if other.tag == tag}
        namesakes |= {source for source in labels if labels[source].partition(" (")[0] == tag}
        theirs = {part for each in namesakes - {agent.source} for part in PurePath(each).parts}
        marks = [part for part in PurePath(agent.source).parts[::-1] if part not in theirs]
        marked = (f"{tag} ({mark})" for mark in itertools.chain(marks, itertools.count(2)))
        choices = itertools.chain([] if theirs else [tag], marked)
        labels.setdefault(agent.source, next(one for one in choices if one not in labels.values()))
    return labels


class Menu:
    """The menu holds the only agents that a request or a stored table can choose.

    Args:
        labels: a label for each agent's source.
        seconds: how long an agent may take to get ready for a seat.
    """

    def __init__(
        self, agents: Sequence[NamedAgent], labels: Mapping[str, str], seconds: float
    ) -> None:
        self._seconds = seconds
        self._named = {f"agent-{number}": named for number, named in enumerate(agents, 1)}
        self.labels = {level: f"{level.capitalize()} bot" for level in LEVELS}
        """Each agent's key, and its label."""
        self.labels |= {key: labels[named.id.source] for key, named in self._named.items()}
        # A record may call an agent by any of these names. The later ones take precedence.
        self._keys = {pinned(name): level for level, name in LEVELS.items()}
        for key, named in self._named.items():
            self._keys |= dict.fromkeys([*spellings(named.name), named.agent.name], key)
        self._keys |= {self.labels[key]: key for key in self._named}

    async def player(self, key: str, rules: Rules) -> Player:
        """Seat the agent with this key, or raise `GoFishError`."""
        if key in LEVELS:
            return at_level(key).player(rules)
        if key not in self._named:
            raise unknown("player", key, self.labels)
        named = self._named[key]
        label = self.labels[key]
        try:
            return await in_thread(lambda: _own_player(named, rules, label), self._seconds)
        except GoFishError as error:  # it speaks of paths and options, which the pages do not
            logger.warning("%s", error)
            raise GoFishError(
                f"{label} cannot play by these rules with {rules.players} players. Choose "
                "another player, or other rules. The server's terminal has the details."
            ) from None

    async def returning(self, stored: AgentId, rules: Rules) -> Player | None:
        """Seat the agent that a table had, if it is still offered. A file can load no other."""

        def seat() -> Player | None:
            named = self._offered(stored)
            return _own_player(named, rules, stored.tag) if named else None

        try:
            return await in_thread(seat, self._seconds)
        except Exception as error:  # a user's code, which must not keep the table shut
            logger.warning("%s cannot return to its table: %r", stored.tag, error)
            return None

    def _offered(self, stored: AgentId) -> NamedAgent | None:
        """Find a stored agent. A built-in one counts as offered in any of its versions."""
        if stored.level and stored.source in BUILT_IN:
            return at_level(stored.level, stored.source)
        if key := self._key_with(stored.fingerprint):
            return self._named[key]
        source = source_of(stored.source)
        served = {named.id.source: named for named in self._named.values()}
        if source in served:
            return served[source]
        return NamedAgent(source) if _unversioned(source) in map(_unversioned, served) else None

    def _key_with(self, fingerprint: str | None, preferred: str | None = None) -> str | None:
        """Return the key of an agent with this fingerprint. Copies of one file all have it."""
        keys = [key for key, named in self._named.items() if named.id.fingerprint == fingerprint]
        if not (fingerprint and keys):
            return None
        return preferred if preferred in keys else keys[0]

    def as_played(self, played: Spell) -> tuple[str | None, str]:
        """Return the key of the agent that a record names, and a note if it may differ now."""
        if played.agent is None:
            return None, ""
        key = self._keys.get(played.agent)
        if same := self._key_with(played.fingerprint, preferred=key):
            return same, ""
        if key is None:
            missing = "made this ask, but this server does not offer it: see --agent."
            return None, f"{played.agent} {missing}"
        if key in LEVELS or not self._named[key].id.fingerprint:
            return key, ""
        label = self.labels[key]
        if played.fingerprint:
            return key, f"{label} has changed since it made this ask: these are its new chances."
        return key, f"The record does not say whether {label} has changed since it made this ask."

    def label_of(self, recorded: str) -> str:
        """Return what the pages call an agent that a record names."""
        key = self._keys.get(recorded)
        return f"{key} bot" if key in LEVELS else self.labels[key] if key else recorded


def _own_player(named: NamedAgent, rules: Rules, tag: str) -> Player:
    return named.for_another_thread().player(rules, tag=tag, alone=True)


def _unversioned(source: str) -> str:
    return re.sub(r"-v\d+\b", "", source) if source.partition(":")[0] in BUILT_IN else source
