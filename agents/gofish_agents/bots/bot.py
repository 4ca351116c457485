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
from gofish_env.view import wants_in


class Bot(Agent):
    """A compiled strategy, which the environments and the arena play without calling Python."""

    thread_safe = True
    compiled = True

    def __init__(self, name: str, kind: int, parameters: tuple[float, ...] = ()) -> None:
        self.name, self.kind, self._parameters = name, kind, tuple(parameters)

    def parameters(self, rules: Rules) -> NDArray[np.float64]:
        """The numbers that the strategy plays by."""
        return _padded(self._parameters)

    @property
    def _reads_knowledge(self) -> bool:
        return self.sees_all or STRATEGIES[KINDS[self.kind]].reads_knowledge

    def act(self, view: View, rng: np.random.Generator) -> int:
        check_turn(view)
        return _act(view._sight, self.kind, self.parameters(view.rules), _new_choice(rng))

    def probabilities(self, view: View) -> NDArray[np.float64]:
        if STRATEGIES[KINDS[self.kind]].uses_stream(self.parameters(view.rules)):
            return super().probabilities(view)
        check_turn(view)
        choice, liked = np.zeros(1, CHOICE), np.zeros((view.rules.players - 1, view.rules.width))
        _act(view._sight, self.kind, self.parameters(view.rules), choice)
        for row, wants in zip(liked, choice["candidates"][0, 1:].tolist(), strict=False):
            row[list(wants_in(view.rules, wants))] = 1
        return liked.ravel() / float(liked.sum())


class _BuiltIn(Bot):
    def parameters(self, rules: Rules) -> NDArray[np.float64]:
        return _padded((*self._parameters, *STRATEGIES[KINDS[self.kind]].weights(rules)))


class _Cheater(Bot):
    sees_all = True
    thread_safe = True
    compiled = True

    def act(self, view: View, rng: np.random.Generator) -> int:
        raise GoFishError("the cheater needs more than a view: use choose(agent, game, rng)")

    def probabilities(self, view: View) -> NDArray[np.float64]:
        raise GoFishError("the cheater's play depends on cards that a view does not hold")

    def act_on_game(self, game: Game, rng: np.random.Generator) -> int:
        check_turn(game.view(game.turn))
        return _cheat(game._games, _new_choice(rng))


def maker(name: str) -> Callable[..., Bot]:
    """The function that makes a registered bot. Its arguments are the bot's options."""
    options = STRATEGIES[name].options

    @functools.wraps(options)
    def make(**given: object) -> Bot:
        chosen, usual = options(**given), options()
        changed = ",".join(f"{key}={chosen[key]}" for key in chosen if chosen[key] != usual[key])
        full_name = f"{name}:{changed}" if changed else name
        return _BuiltIn(full_name, KINDS.index(name), tuple(chosen.values()))

    return make


def cheater() -> Bot:
    return _Cheater("cheater-v0", CHEATER)


def _padded(parameters: tuple[float, ...]) -> NDArray[np.float64]:
    return np.array([*parameters, *[0.0] * (MAX_PARAMETERS - len(parameters))], np.float64)


def _new_choice(rng: np.random.Generator) -> Records:
    choice = np.zeros(1, CHOICE)
    choice["stream"]["state"] = rng.integers(2**63)
    return choice


@jit
def _act(sights: Array, kind: int, parameters: Array, choices: Array) -> int:
    public, me = sights[0].public, own_in(sights[0])
    choosing.weigh(public, me, kind, parameters, choices[0])
    target, want = choosing.pick(public, me.seat, choices[0])
    return engine.to_action(public, me.seat, target, want)


@jit
def _cheat(games: Array, choices: Array) -> int:
    public = games[0].public
    choosing.weigh_cheating(games[0], choices[0])
    target, want = choosing.pick(public, public.turn, choices[0])
    return engine.to_action(public, public.turn, target, want)
