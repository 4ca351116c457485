"""What an agent is."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gofish_env import GoFishError, Rules, View
from gofish_env.errors import visible
from gofish_env.io import StrPath


class Agent:
    """A player. Subclass it and write `act`; any object with such an `act` will do as well."""

    sees_all = False
    """True for the cheater alone, which gets more than a view."""

    thread_safe = False
    """Whether `evaluate` may call this agent from several threads at once."""

    _why_no_policy = "that holds one of our own networks, or a plain MLP with no wrappers"

    @property
    def name(self) -> str:
        """What results call this agent."""
        return str(vars(self).get("name", type(self).__name__))

    @name.setter
    def name(self, name: str) -> None:
        vars(self)["name"] = name

    def act(self, view: View, rng: np.random.Generator) -> int:
        """One of `view.legal_actions()`. Take any randomness from `rng`."""
        raise NotImplementedError

    def act_batch(
        self, views: Sequence[View], rngs: Sequence[np.random.Generator]
    ) -> Sequence[int]:
        """An action for each of several games. Override this where a batch is cheaper."""
        return [self.act(view, rng) for view, rng in zip(views, rngs, strict=True)]

    def probabilities(self, view: View) -> NDArray[np.float64]:
        """The probability that `act` gives each action. Exact exploitability needs it."""
        raise GoFishError(f"{self.name} cannot state its action probabilities")

    def for_rules(self, rules: Rules) -> "Agent":
        """The agent to seat under `rules`. Raise `GoFishError` if this one cannot play them."""
        return self

    def for_game(self) -> "Agent":
        """The agent that plays one seat for one game. To keep state, return a fresh one."""
        return self

    def save(self, path: StrPath) -> None:
        """Write a policy file. Only a `Policy` can: any other agent raises `GoFishError`."""
        raise GoFishError(f"{self.name} cannot be saved as a policy file: {self._why_no_policy}")

    def __repr__(self) -> str:
        return f"<Agent {self.name}>"


class _Borrowed(Agent):
    """Gives the rest of `Agent` to an object that has `act`, and keeps what else it has."""

    def __init__(self, player: Any) -> None:
        self.player = player
        self.name = str(getattr(player, "name", type(player).__name__))

    def act(self, view: View, rng: np.random.Generator) -> int:
        return self.player.act(view, rng)  # type: ignore[no-any-return]

    def act_batch(
        self, views: Sequence[View], rngs: Sequence[np.random.Generator]
    ) -> Sequence[int]:
        return getattr(self.player, "act_batch", super().act_batch)(views, rngs)

    def probabilities(self, view: View) -> NDArray[np.float64]:
        return getattr(self.player, "probabilities", super().probabilities)(view)

    def for_rules(self, rules: Rules) -> Agent:
        return as_agent(self.player.for_rules(rules)) if hasattr(self.player, "for_rules") else self

    def for_game(self) -> Agent:
        return as_agent(self.player.for_game()) if hasattr(self.player, "for_game") else self


def as_agent(player: object) -> Agent:
    """An `Agent` from any object with an `act` method."""
    act = getattr(type(player), "act", None) or getattr(player, "act", None)
    if isinstance(player, type) or not callable(act) or act is Agent.act:
        name = getattr(player, "__name__", type(player).__name__)
        raise GoFishError(f"{name} is not an agent: pass an object with an act(view, rng) method")
    return player if isinstance(player, Agent) else _Borrowed(player)


def label(agent: Agent) -> str:
    """An agent's name as results record it."""
    return visible(f"{agent.name} (sees all cards)" if agent.sees_all else agent.name)


def check_turn(view: View) -> None:
    if view.over or view.turn != view.seat:
        why = "the game is over" if view.over else f"it is seat {view.turn}'s turn"
        raise GoFishError(f"seat {view.seat} has no ask to make: {why}")
