"""The agents that a run's config names."""

from gofish_agents import Agent, load
from gofish_env import GoFishError
from gofish_env.io import below_a_table, clean_key
from gofish_train.config.objects import ObjectName, given_object
from gofish_train.config.training import Config


class LoadedAgents:
    """Agents by their names in a config. Each is read once, so editing its file changes no run."""

    def __init__(self) -> None:
        self._agents: dict[object, Agent] = {}

    def __getitem__(self, name: str) -> Agent:
        given = given_object(name)
        label = name.label if isinstance(name, ObjectName) else None
        key = (given, label) if isinstance(given, str) else id(given)
        if key not in self._agents:
            try:
                self._agents[key] = load(given)
            except GoFishError:
                if clean_key(name) == "league":
                    raise GoFishError(
                        "league is a setting, and not an opponent: set league=true, which in a "
                        "file goes above the line [opponents]"
                    ) from None
                if clean_key(name) in Config.model_fields:
                    raise below_a_table(name, "opponents") from None
                raise
            if label:
                self._agents[key].name = label
        return self._agents[key]
