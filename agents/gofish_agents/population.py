"""Many agents under one name, such as all the checkpoints of a run."""

from collections.abc import Sequence

import numpy as np

from gofish_agents.agent import Agent, as_agent, ask
from gofish_env import GoFishError, Rules, View
from gofish_env.game import Forfeit


class Population(Agent):
    """For each seat of each game, this agent draws one of its members, who plays that whole game.

    Every member is equally likely.
    """

    def __init__(self, name: str, members: Sequence[Agent]) -> None:
        self.name = name
        self.members = list(members)

    def for_rules(self, rules: Rules) -> "Population":
        return Population(self.name, [as_agent(member.for_rules(rules)) for member in self.members])

    def own_rules(self) -> Rules | None:
        found = (member.own_rules() for member in self.members)
        return next((rules for rules in found if rules is not None), None)

    def is_trained_for(self, rules: Rules) -> bool:
        return all(member.is_trained_for(rules) for member in self.members)

    def for_game(self) -> Agent:
        return _DrawnMember(self)

    def act(self, view: View, rng: np.random.Generator) -> int:
        raise GoFishError(
            f"{self.name} draws a member for each game, so ask the agent that for_game() gives"
        )


class _DrawnMember(Agent):
    """This plays one seat for one game. It draws at its first ask, when it has a generator."""

    def __init__(self, population: Population) -> None:
        self.name = population.name
        self._members = population.members
        self._player: Agent | None = None

    def for_game(self) -> Agent:
        return self

    def act(self, view: View, rng: np.random.Generator) -> int | Forfeit:
        if self._player is None:
            self._player = as_agent(self._members[rng.integers(len(self._members))].for_game())
        return ask(self._player, [view], [rng])[0]
