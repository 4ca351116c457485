"""A scripted bot as an agent."""

import functools
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from gofish_agents.agent import Agent, check_turn
from gofish_agents.bots import choosing
from gofish_agents.bots.choosing import CHEATER, CHOICE, KINDS, MAX_PARAMETERS, STRATEGIES
from gofish_env import Game, GoFishError, Rules, View
from gofish_env.core import engine
from gofish_env.core.state import Records, own_in
from gofish_env.jit import Array, jit
from gofish_env.jit.decorators import jit_unchecked
from gofish_env.view import wants_in


class Bot(Agent):
    """A bot plays by a compiled strategy, so the environments and the arena need not call Python.

    Args:
        kind: the strategy's place in `choosing.KINDS`.
        parameters: the numbers that the strategy plays by.
    """

    thread_safe = True
    compiled = True

    def __init__(self, name: str, kind: int, parameters: tuple[float, ...] = ()) -> None:
        self.name = name
        self.kind = kind
        self._parameters = tuple(parameters)
        if self.sees_all or STRATEGIES[KINDS[kind]].uses_stream(_padded(self._parameters)):
            self.states_probabilities = False

    def parameters(self, rules: Rules) -> NDArray[np.float64]:
        """Return the numbers that the strategy plays by, padded to `MAX_PARAMETERS`."""
        return _padded(self._parameters)

    @property
    def reads_knowledge(self) -> bool:
        """This is true if the bot reads the public facts that `core.knowledge` keeps."""
        return self.sees_all or STRATEGIES[KINDS[self.kind]].reads_knowledge

    def act(self, view: View, rng: np.random.Generator) -> int:
        """Return one of the asks that the strategy scores highest, drawn uniformly."""
        return self._choose(view, int(rng.integers(2**63)), np.zeros(1, CHOICE))

    def probabilities(self, view: View) -> NDArray[np.float64]:
        """Return each action's probability. A bot that forgets at random cannot."""
        rules = view.rules
        if STRATEGIES[KINDS[self.kind]].uses_stream(self.parameters(rules)):
            return super().probabilities(view)
        choice = np.zeros(1, CHOICE)
        self._choose(view, 0, choice)
        chosen = np.zeros((rules.players - 1, rules.width))
        for row, wants in zip(chosen, choice["candidates"][0, 1:].tolist(), strict=False):
            row[list(wants_in(rules, wants))] = 1
        return chosen.ravel() / float(chosen.sum())

    def _choose(self, view: View, seed: int, choice: Records) -> int:
        check_turn(view)
        return _act(view.arrays[0], self.kind, self.parameters(view.rules), seed, choice)


class _BuiltIn(Bot):
    def parameters(self, rules: Rules) -> NDArray[np.float64]:
        return _padded((*self._parameters, *STRATEGIES[KINDS[self.kind]].weights(rules)))


class Cheater(Bot):
    """The cheater is handed the whole game, so it cannot be asked with a view."""

    sees_all = True
    thread_safe = True
    compiled = True

    def act(self, view: View, rng: np.random.Generator) -> int:
        raise GoFishError("the cheater needs more than a view: use choose(agent, game, rng)")

    def probabilities(self, view: View) -> NDArray[np.float64]:
        raise GoFishError("the cheater's play depends on cards that a view does not hold")

    def act_on_game(self, game: Game, rng: np.random.Generator) -> int:
        """Return the action of the seat with the turn."""
        check_turn(game.view(game.turn))
        return _cheat(game.arrays[0], int(rng.integers(2**63)), np.zeros(1, CHOICE))


def maker(name: str) -> Callable[..., Bot]:
    """Return the function that makes a registered bot. Its arguments are the bot's options."""
    options = STRATEGIES[name].options

    @functools.wraps(options)
    def make(**given: object) -> Bot:
        chosen = options(**given)
        usual = options()
        changed = ",".join(f"{key}={chosen[key]}" for key in chosen if chosen[key] != usual[key])
        full_name = f"{name}:{changed}" if changed else name
        return _BuiltIn(full_name, KINDS.index(name), tuple(chosen.values()))

    return make


def cheater() -> Bot:
    """Make the cheater, which has no options."""
    return Cheater("cheater-v0", CHEATER)


def _padded(parameters: tuple[float, ...]) -> NDArray[np.float64]:
    padded = np.zeros(MAX_PARAMETERS)
    if parameters:
        padded[: len(parameters)] = parameters
    return padded


@jit_unchecked
def _act(sights: Array, kind: int, parameters: Array, seed: int, choices: Array) -> int:
    choices[0].stream.state = seed
    public = sights[0].public
    me = own_in(sights[0])
    choosing.weigh(public, me, kind, parameters, choices[0])
    target, want = choosing.pick(public, me.seat, choices[0])
    return engine.to_action(public, me.seat, target, want)


@jit
def _cheat(games: Array, seed: int, choices: Array) -> int:
    choices[0].stream.state = seed
    public = games[0].public
    choosing.weigh_cheating(games[0], choices[0])
    target, want = choosing.pick(public, public.turn, choices[0])
    return engine.to_action(public, public.turn, target, want)
