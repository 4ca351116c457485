"""The agents that a server offers: the levels, and those of `--agent`."""

import logging
from collections.abc import Sequence

from gofish_app.table.players import LEVELS, Fitted, NamedAgent, at_level, told_apart
from gofish_app.web.threads import in_thread
from gofish_env import GoFishError, Rules
from gofish_env.errors import unknown

logger = logging.getLogger("gofish")


class Menu:
    """`seconds` is how long an agent may take to load."""

    def __init__(self, agents: Sequence[NamedAgent], seconds: float) -> None:
        self._seconds = seconds
        self._named = {f"agent-{index}": each for index, each in enumerate(told_apart(agents), 1)}
        self.labels = {level: f"{level.capitalize()} bot" for level in LEVELS}
        """The only agents that a request can choose: each one's key, and its label."""
        self.labels |= {key: named.tag for key, named in self._named.items()}

    async def agent(self, key: str, rules: Rules) -> Fitted:
        if key in LEVELS:
            return at_level(key, rules)
        if key not in self._named:
            raise unknown("player", key, self.labels)
        named = self._named[key]
        try:
            return await in_thread(lambda: named.for_another_thread().fit(rules), self._seconds)
        except GoFishError as error:  # it speaks of paths and options, which the pages do not
            logger.warning("%s", error)
            raise GoFishError(
                f"{named.tag} cannot play by these rules with {rules.players} players. Choose "
                "another player, or other rules. The server's terminal has the details."
            ) from None

    def returning(self, source: str, rules: Rules) -> Fitted | None:
        """The agent that a stored table names, if it is still offered. A file cannot load one."""
        if source in LEVELS:
            return at_level(source, rules)
        for named in self._named.values():
            if named.source == source:
                try:
                    return named.for_another_thread().fit(rules)
                except Exception as error:  # a user's code, which must not keep the server down
                    logger.warning("%s cannot return to its table: %s", named.tag, error)
        return None

    def key_of(self, recorded: str, rules: Rules) -> str | None:
        """The key of the agent that a record calls `recorded`."""
        keys = {at_level(level, rules).agent.name: level for level in LEVELS}
        keys |= {named.agent.name: key for key, named in self._named.items()}
        keys |= {named.tag: key for key, named in self._named.items()}
        return keys.get(recorded)
