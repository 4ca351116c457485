"""The agents that a server offers: the levels, and those of `--agent`."""

import itertools
import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import PurePath

from gofish_agents.loading import BUILT_IN, LEVELS, pinned
from gofish_app.table.players import AgentId, Fitted, NamedAgent, at_level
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


def labels_for(agents: Sequence[NamedAgent], given: Mapping[str, str]) -> dict[str, str]:
    """A different label for each source. Those already `given` stay, since records hold them.

    A new agent with a namesake adds the last part of its path that tells it apart.
    """
    labels = dict(given)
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
    """`labels` has one for each agent's source, and `seconds` is how long one may take to load."""

    def __init__(
        self, agents: Sequence[NamedAgent], labels: Mapping[str, str], seconds: float
    ) -> None:
        self._seconds = seconds
        self._named = {f"agent-{number}": named for number, named in enumerate(agents, 1)}
        self.labels = {level: f"{level.capitalize()} bot" for level in LEVELS}
        """The only agents that a request can choose: each one's key, and its label."""
        self.labels |= {key: labels[named.source] for key, named in self._named.items()}

    async def agent(self, key: str, rules: Rules) -> Fitted:
        if key in LEVELS:
            return at_level(key, rules)
        if key not in self._named:
            raise unknown("player", key, self.labels)
        named = self._named[key]
        label = self.labels[key]
        try:
            return await in_thread(
                lambda: named.for_another_thread().fit(rules, label), self._seconds
            )
        except GoFishError as error:  # it speaks of paths and options, which the pages do not
            logger.warning("%s", error)
            raise GoFishError(
                f"{label} cannot play by these rules with {rules.players} players. Choose "
                "another player, or other rules. The server's terminal has the details."
            ) from None

    async def returning(self, stored: AgentId, rules: Rules) -> Fitted | None:
        """The very agent that a table had, if it is still offered. A file can load no other.

        A built-in agent counts as offered in any of its versions.
        """

        def fit() -> Fitted | None:
            if stored.level and stored.source in BUILT_IN:
                return at_level(stored.level, rules, stored.source)
            for named in self._named.values():
                if named.source == stored.source:
                    return named.for_another_thread().fit(rules, stored.tag)
                if _unversioned(named.source) == _unversioned(stored.source):
                    return NamedAgent(stored.source).fit(rules, stored.tag)
            return None

        try:
            return await in_thread(fit, self._seconds)
        except Exception as error:  # a user's code, which must not keep the table shut
            logger.warning("%s cannot return to its table: %r", stored.tag, error)
            return None

    def key_of(self, recorded: str) -> str | None:
        """The key of the agent that a record calls `recorded`."""
        keys = {pinned(name): level for level, name in LEVELS.items()}
        keys |= {named.agent.name: key for key, named in self._named.items()}
        keys |= {self.labels[key]: key for key in self._named}
        return keys.get(recorded)

    def label_of(self, recorded: str) -> str:
        """What the pages call an agent that a record names."""
        key = self.key_of(recorded)
        return f"{key} bot" if key in LEVELS else self.labels[key] if key else recorded


def _unversioned(source: str) -> str:
    return re.sub(r"-v\d+\b", "", source) if source.partition(":")[0] in BUILT_IN else source
