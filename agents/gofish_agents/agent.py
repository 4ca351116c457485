"""What an agent is, what it declares about itself, and how it is asked for its actions."""

from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gofish_agents.copying import copy_with_own_notes
from gofish_env import Game, GoFishError, IllegalActionError, Rules, View
from gofish_env.errors import visible
from gofish_env.game import Forfeit
from gofish_env.io import StrPath


class Agent:
    """An agent is a player. Subclass this and write `act`, or pass any object that has an `act`.

    An agent may keep notes on `self`, and clear them at its first ask of a game. Its notes are
    never mixed across games: where it must sit in several seats at once, each gets a copy.

    Example:
        ```python
        class Lowest(Agent):
            def act(self, view, rng):
                return view.legal_actions()[0]
        ```
    """

    sees_all = False
    """This is true of the cheater alone, which gets more than a view."""

    thread_safe = False
    """Set this if one object may play many games at once, from several threads."""

    compiled = False
    """This is true if the compiled loop can play the agent without calling Python."""

    plays_by_scores = False
    """This is true if the agent is a policy, which needs only observations and masks."""

    plays_in_batches = False
    """This is true if the agent is asked through `act_batch`, because it has written that."""

    states_probabilities = False
    """This is true if the agent has written `probabilities` for the way that it acts."""

    has_own_for_game = False
    """This is true if the agent has written `for_game`."""

    _why_no_policy = "that holds one of our own networks, or a plain MLP with no wrappers"

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        for name, value in _declarations(cls.__mro__).items():
            setattr(cls, name, value)

    @property
    def name(self) -> str:
        """Results call the agent by this name, which is its class's unless you set one."""
        return str(vars(self).get("name", type(self).__name__))

    @name.setter
    def name(self, name: str) -> None:
        vars(self)["name"] = name

    @property
    def one_game_at_a_time(self) -> bool:
        """This is true unless the agent's author has said how it is to play many games at once."""
        return not (self.thread_safe or self.plays_in_batches or self.has_own_for_game)

    @property
    def unwrapped(self) -> object:
        """This is the object that plays: the agent itself, unless it only wraps another."""
        return self

    def act(self, view: View, rng: np.random.Generator) -> int | Forfeit:
        """Return one of `view.legal_actions()`, or `FORFEIT`. Take any randomness from `rng`."""
        raise NotImplementedError

    def act_batch(
        self, views: Sequence[View], rngs: Sequence[np.random.Generator]
    ) -> Sequence[int | Forfeit]:
        """Return an action for each of several games.

        Override this where a batch is cheaper. One object then plays all the games.
        """
        return [self.act(view, rng) for view, rng in zip(views, rngs, strict=True)]

    def probabilities(self, view: View) -> NDArray[np.float64]:
        """Return the probability that `act` gives each action. Exact exploitability needs it."""
        raise GoFishError(f"{self.name} cannot state its action probabilities")

    def for_rules(self, rules: Rules) -> "Agent":
        """Return the agent to seat under `rules`, or raise `GoFishError` if none can play them."""
        return self

    def for_game(self) -> "Agent":
        """Return the agent that plays one seat for one game.

        By default that is a copy of this one. Return `self` to share one object between all games.
        """
        if self.thread_safe or self.plays_in_batches:
            return self
        try:
            return copy_with_own_notes(self)
        except Exception as error:
            raise GoFishError(
                f"agent {self.name} needs a copy for each seat of each game, so that any notes "
                f"that it keeps are not mixed up, but it cannot be copied ({error}). Give it a "
                "method for_game(self) that returns a new one, or returns self if it keeps no notes"
            ) from error

    def own_rules(self) -> Rules | None:
        """Return the rules that a model was trained under, or None for any other agent."""
        return None

    def is_trained_for(self, rules: Rules) -> bool:
        """Return False if this is a model, and `rules` lie outside its training."""
        return True

    def save(self, path: StrPath) -> None:
        """Write a policy file. Only a `Policy` can: any other agent raises `GoFishError`."""
        raise GoFishError(f"{self.name} cannot be saved as a policy file: {self._why_no_policy}")

    def __repr__(self) -> str:
        return f"<Agent {self.name}>"


def _declarations(owners: Sequence[object]) -> dict[str, bool]:
    """Work out what an agent declares by the methods that it writes, once, as it is defined.

    A subclass that changes how the agent acts loses what its parent declared about the old way,
    so that its own `act`, `act_batch` or `for_game` is never bypassed.

    Args:
        owners: the places where its attributes are looked up, nearest first.
    """
    written = [getattr(owner, "__dict__", {}) for owner in owners if owner is not Agent]

    def distance(name: str) -> int:
        return next((n for n, names in enumerate(written) if name in names), len(written))

    acting = min(distance("act"), distance("act_batch"))
    declared = {
        "plays_in_batches": distance("act_batch") == acting < len(written),
        "states_probabilities": distance("probabilities") <= acting < len(written),
        "has_own_for_game": distance("for_game") < len(written),
    }
    if distance("thread_safe") > acting:
        declared["thread_safe"] = False
    for shortcut in ("compiled", "plays_by_scores"):
        if distance(shortcut) > min(acting, distance("for_game")):
            declared[shortcut] = False
    return declared


class _WrappedObject(Agent):
    """This gives the rest of `Agent` to an object that has `act`, and keeps what else it has."""

    def __init__(self, player: Any) -> None:
        self.player = player
        self.name = str(getattr(player, "name", type(player).__name__))
        # An object may hand out its methods through `__getattr__`, which no class shows.
        members = SimpleNamespace(**{name: None for name in _MEMBERS if hasattr(player, name)})
        self.thread_safe = getattr(player, "thread_safe", False) is True
        vars(self).update(_declarations([player, *type(player).__mro__, members]))

    @property
    def unwrapped(self) -> object:
        return self.player

    def act(self, view: View, rng: np.random.Generator) -> int | Forfeit:
        return self.player.act(view, rng)  # type: ignore[no-any-return]

    def act_batch(
        self, views: Sequence[View], rngs: Sequence[np.random.Generator]
    ) -> Sequence[int | Forfeit]:
        if not self.plays_in_batches:
            return super().act_batch(views, rngs)
        return self.player.act_batch(views, rngs)  # type: ignore[no-any-return]

    def probabilities(self, view: View) -> NDArray[np.float64]:
        return getattr(self.player, "probabilities", super().probabilities)(view)

    def for_rules(self, rules: Rules) -> Agent:
        if not hasattr(self.player, "for_rules"):
            return self
        return self._wrapped(self.player.for_rules(rules))

    def for_game(self) -> Agent:
        if not self.has_own_for_game:
            return super().for_game()
        return self._wrapped(self.player.for_game())

    def _wrapped(self, player: object) -> Agent:
        return self if player is self.player else as_agent(player)


_MEMBERS = ("act", "act_batch", "probabilities", "for_game")


def as_agent(player: object) -> Agent:
    """Make an `Agent` of any object with an `act` method."""
    act = getattr(type(player), "act", None) or getattr(player, "act", None)
    if isinstance(player, type) or not callable(act) or act is Agent.act:
        name = getattr(player, "__name__", type(player).__name__)
        raise GoFishError(f"{name} is not an agent: pass an object with an act(view, rng) method")
    if not isinstance(player, Agent):
        return _WrappedObject(player)
    if "act" in vars(player) or "act_batch" in vars(player):
        _check_assigned_method_would_play(player)
    return player


def _check_assigned_method_would_play(agent: Agent) -> None:
    """Refuse an `act` that was set on one object, if its class is asked in some other way."""
    is_asked_by_act = not (agent.compiled or agent.plays_by_scores or agent.plays_in_batches)
    is_seated_itself = type(agent).for_rules is Agent.for_rules
    if "act_batch" in vars(agent) or not (is_asked_by_act and is_seated_itself):
        raise GoFishError(
            f"a method was assigned to the agent {agent.name}, but its class decides how it is "
            "asked: write a class of your own, whose act calls that agent"
        )


def ask(
    agent: Agent, views: Sequence[View], rngs: Sequence[np.random.Generator]
) -> Sequence[int | Forfeit]:
    """Get an agent's answer to each view, by whichever of `act` and `act_batch` it plays."""
    if not agent.plays_in_batches:
        return Agent.act_batch(agent, views, rngs)
    answers = agent.act_batch(views, rngs)
    if not hasattr(answers, "__len__") or len(answers) != len(views):
        raise IllegalActionError(f"act_batch must return {len(views)} actions, one a view")
    return answers


def views_at_asks(game: Game, seat: int | None = None) -> Iterator[View]:
    """Play a game over, and yield the asker's view at each ask so far, or at each of one seat's.

    This is how an agent that joins a game late catches up.
    """
    replay = Game(game.rules, deck=game.deck, dealer=game.dealer)
    for action in game.actions:
        if seat in (None, replay.turn):
            yield replay.view(replay.turn)
        replay.step(action)


def has_asked(view: View) -> bool:
    """Tell whether a view's seat has made an ask in this game."""
    return any(event.kind == "ask" and event.seat == view.seat for event in view.events)


def label(agent: Agent) -> str:
    """Return an agent's name as results record it."""
    return visible(f"{agent.name} (sees all cards)" if agent.sees_all else agent.name)


def check_turn(view: View) -> None:
    """Raise `GoFishError` unless the view's seat has an ask to make."""
    if view.over or view.turn != view.seat:
        why = "the game is over" if view.over else f"it is seat {view.turn}'s turn"
        raise GoFishError(f"seat {view.seat} has no ask to make: {why}")
