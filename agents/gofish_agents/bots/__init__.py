"""The scripted bots as agents. `strategies` has their play."""

import numpy as np
from numpy.typing import NDArray

from gofish_agents import strategies
from gofish_agents.agent import Agent, check_turn
from gofish_agents.strategies import MAX_SETTINGS, MIND
from gofish_env import Game, GoFishError, Rules, View
from gofish_env._input.values import as_number
from gofish_env._jit.decorators import Array, jit
from gofish_env.core import engine
from gofish_env.core.state import Records, own_in
from gofish_env.view import wants_in

EXPERT_WEIGHTS = {
    "two players": (2.41, -0.33, 3.19, -1.74, 0.64, 0.27, 1.57, 1.4, -1.75, -4.35, -1.73, 0.08),
    "more players": (
        2.26,
        -0.49,
        0.46,
        -0.86,
        1.69,
        -0.68,
        -2.11,
        -0.66,
        -1.69,
        -4.81,
        1.45,
        -0.06,
    ),
}
"""One for each of `strategies.EXPERT_TERMS`, from `train/tune_expert.py`. They define expert-v0."""


class Bot(Agent):
    """A compiled strategy, which the environments and the arena play without calling Python."""

    thread_safe = True

    def __init__(self, name: str, kind: int, settings: tuple[float, ...] = ()) -> None:
        self.name, self.kind = name, kind
        self._settings = np.array([*settings, *[0.0] * (MAX_SETTINGS - len(settings))])

    def settings(self, rules: Rules) -> NDArray[np.float64]:
        """The numbers that the strategy plays by."""
        return self._settings

    def act(self, view: View, rng: np.random.Generator) -> int:
        check_turn(view)
        return _act(view._sight, self.kind, self.settings(view.rules), _mind(rng))

    def probabilities(self, view: View) -> NDArray[np.float64]:
        if self.kind == strategies.MEMORY and 0 < self._settings[0] < 1:
            return super().probabilities(view)
        check_turn(view)
        mind, liked = np.zeros(1, MIND), np.zeros((view.rules.players - 1, view.rules.width))
        _act(view._sight, self.kind, self.settings(view.rules), mind)
        for row, wants in zip(liked, mind["liked"][0, 1:].tolist(), strict=False):
            row[list(wants_in(view.rules, wants))] = 1
        return liked.ravel() / float(liked.sum())


class _Expert(Bot):
    def settings(self, rules: Rules) -> NDArray[np.float64]:
        weights = EXPERT_WEIGHTS["two players" if rules.players == 2 else "more players"]
        return np.array([*weights, *[0.0] * (MAX_SETTINGS - len(weights))])


class _Cheater(Bot):
    sees_all = True

    def act(self, view: View, rng: np.random.Generator) -> int:
        raise GoFishError("the cheater needs more than a view: use choose(agent, game, rng)")

    def probabilities(self, view: View) -> NDArray[np.float64]:
        raise GoFishError("the cheater's play depends on cards that a view does not hold")

    def act_on_game(self, game: Game, rng: np.random.Generator) -> int:
        check_turn(game.view(game.turn))
        return _cheat(game._games, _mind(rng))


def random() -> Bot:
    return Bot("random-v0", strategies.RANDOM)


def greedy() -> Bot:
    return Bot("greedy-v0", strategies.GREEDY)


def memory(recall: object = 1.0) -> Bot:
    chance = as_number("recall", recall, 0, 1)
    name = "memory-v0" if chance == 1 else f"memory-v0:recall={chance}"
    return Bot(name, strategies.MEMORY, (chance,))


def counter() -> Bot:
    return Bot("counter-v0", strategies.COUNTER)


def expert() -> Bot:
    return _Expert("expert-v0", strategies.EXPERT)


def cheater() -> Bot:
    return _Cheater("cheater-v0", strategies.CHEATER)


def _mind(rng: np.random.Generator) -> Records:
    mind = np.zeros(1, MIND)
    mind["stream"]["state"] = rng.integers(2**63)
    return mind


@jit
def _act(sights: Array, kind: int, settings: Array, minds: Array) -> int:
    public, me = sights[0].public, own_in(sights[0])
    strategies.weigh(public, me, kind, settings, minds[0])
    target, want = strategies.pick(public, me.seat, minds[0])
    return engine.to_action(public, me.seat, target, want)


@jit
def _cheat(games: Array, minds: Array) -> int:
    public = games[0].public
    strategies.weigh_cheating(games[0], minds[0])
    target, want = strategies.pick(public, public.turn, minds[0])
    return engine.to_action(public, public.turn, target, want)
