"""Solving a small deck with CFR+, and the agent that plays the solution."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gofish_agents.agent import Agent, check_turn
from gofish_agents.scoring import draw_one
from gofish_agents.solving import branching
from gofish_agents.solving.game_tree import (
    Tree,
    best_response,
    check_solvable,
    pay_against,
    tree_of,
)
from gofish_env import GoFishError, Rules, View
from gofish_env.io import as_number
from gofish_env.jit import Array, jit
from gofish_env.rules import RulesLike, as_rules

DEFAULT_TOLERANCE = 1e-4
_CHECK_EVERY = 20
_MAX_ITERATIONS = 100_000


class Solution(NamedTuple):
    """A solution is a strategy for both seats that is close to an equilibrium."""

    tree: Tree
    """This is the tree of the game."""
    strategy: NDArray[np.float64]
    """This gives the probability of each of the tree's sequences, at its decision."""
    iterations: int
    """This counts the iterations that CFR+ took."""
    value: tuple[float, float]
    """These bound the first seat's expected return when both seats play perfectly."""

    @property
    def exploitability(self) -> float:
        """This is what a best response earns against the strategy, as a mean of the two seats."""
        return (self.value[1] - self.value[0]) / 2


def solve(rules: RulesLike = "tiny", tolerance: float = DEFAULT_TOLERANCE) -> Solution:
    """Run CFR+, with alternating updates and linear averaging, to this exploitability."""
    tolerance = _as_tolerance(tolerance)
    tree = tree_of(as_rules(rules))
    regrets, current, average, strategy, reach, earned = np.zeros((6, len(tree.actions)))
    _normalise(tree, regrets, current)
    for iteration in range(1, _MAX_ITERATIONS + 1):
        for seat in range(2):
            _update(tree, seat, iteration, regrets, current, average, reach, earned)
        if iteration % _CHECK_EVERY == 0:
            _normalise(tree, average, strategy)
            value = (-best_response(tree, strategy, 1), best_response(tree, strategy, 0))
            if (solution := Solution(tree, strategy, iteration, value)).exploitability < tolerance:
                return solution._replace(strategy=strategy.copy())
    raise GoFishError(
        f"CFR+ did not reach {tolerance:g} in {_MAX_ITERATIONS:,} iterations: raise the tolerance"
    )


def _as_tolerance(tolerance: object) -> float:
    return as_number("tolerance", tolerance, 1e-8, 1)


class _Lookup:
    """This arranges a solution so that a view can be looked up."""

    def __init__(self, solution: Solution) -> None:
        tree = solution.tree
        self._strategy = solution.strategy
        self._firsts = tree.firsts
        self._actions = tree.actions
        keys = tree.keys.view("S16").ravel()
        self._decisions = np.argsort(keys)
        self._keys = keys[self._decisions]

    def probabilities(self, view: View) -> NDArray[np.float64]:
        key = np.zeros(1, branching.KEY)
        _write_key(*view.arrays, key)
        place = min(int(self._keys.searchsorted(key.view("S16"))[0]), len(self._keys) - 1)
        if self._keys[place] != key.view("S16")[0]:
            raise GoFishError("no game under these rules gives this view")
        first, stop = self._firsts[self._decisions[place] :][:2]
        probs = np.zeros(view.rules.num_actions)
        probs[self._actions[first:stop]] = self._strategy[first:stop]
        return probs


@functools.lru_cache(maxsize=4)
def _lookup(rules: Rules, tolerance: float) -> _Lookup:
    return _Lookup(solve(rules, tolerance))


class Equilibrium(Agent):
    """This agent solves whichever small deck it is asked to play, once per process."""

    def __init__(self, tolerance: float) -> None:
        self._tolerance = tolerance
        self.name = "cfr-v0" if tolerance == DEFAULT_TOLERANCE else f"cfr-v0:tolerance={tolerance}"

    def for_game(self) -> Agent:
        return self

    def for_rules(self, rules: Rules) -> "Equilibrium":
        check_solvable(rules)
        return self

    def probabilities(self, view: View) -> NDArray[np.float64]:
        check_turn(view)
        return _lookup(view.rules, self._tolerance).probabilities(view)

    def act(self, view: View, rng: np.random.Generator) -> int:
        return draw_one(self.probabilities(view), rng.random())


def cfr(tolerance: object = DEFAULT_TOLERANCE) -> Equilibrium:
    """Make `cfr-v0`, which plays a solution that is at most this exploitable."""
    return Equilibrium(_as_tolerance(tolerance))


@jit
def _write_key(sights: Array, log: Array, keys: Array) -> None:
    branching.see(sights[0].public, log, 0, len(log), sights[0].seat, keys[0])


@jit
def _normalise_one(first: int, stop: int, weights: Array, strategy: Array) -> None:
    total = 0.0
    for sequence in range(first, stop):
        total += weights[sequence]
    for sequence in range(first, stop):
        strategy[sequence] = weights[sequence] / total if total > 0 else 1 / (stop - first)


@jit
def _normalise(tree: Array, weights: Array, strategy: Array) -> None:
    for decision in range(len(tree.seats)):
        _normalise_one(tree.firsts[decision], tree.firsts[decision + 1], weights, strategy)


@jit
def _update(
    tree: Array,
    seat: int,
    iteration: int,
    regrets: Array,
    current: Array,
    average: Array,
    reach: Array,
    earned: Array,
) -> None:
    """Update one seat's regrets and strategy, and add the other's strategy to its average."""
    pay_against(tree, current, seat, reach, earned)
    for decision in range(len(tree.seats) - 1, -1, -1):
        first = tree.firsts[decision]
        stop = tree.firsts[decision + 1]
        if tree.seats[decision] != seat:
            for sequence in range(first, stop):
                average[sequence] += iteration * reach[sequence]
            continue
        value = 0.0
        for sequence in range(first, stop):
            value += current[sequence] * earned[sequence]
        for sequence in range(first, stop):
            regrets[sequence] = max(0.0, regrets[sequence] + earned[sequence] - value)
        earned[tree.parents[decision]] += value
        _normalise_one(first, stop, regrets, current)
