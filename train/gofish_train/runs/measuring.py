"""Measuring a policy as it trains, for the points of the learning curve."""

import collections
from collections.abc import Iterator, Sequence

from gofish_agents import Agent, evaluate, exploitability, load
from gofish_agents.agent import label
from gofish_agents.solving import TooLargeError
from gofish_env import Rules
from gofish_env.io import prefix_errors
from gofish_train.config.objects import given_object
from gofish_train.experience.league import TUNING_SEED
from gofish_train.learner import Learner, Outcome
from gofish_train.runs import curves
from gofish_train.runs.curves import Point

_YARDSTICKS = ("memory-v0", "expert-v0")
"""The curve shows these where training has no opponent but the learner itself."""


class Curve:
    """A run's learning curve, under the config's own rules at each table size.

    Args:
        points: those that a resumed run already has.
        threads: how many play the games.
    """

    def __init__(self, learner: Learner, points: Sequence[Point], threads: int) -> None:
        self.points = list(points)
        self._learner = learner
        self._threads = threads
        config = learner.config
        self._rulesets = learner.rulesets.fixed[: len(config.main_rules)]
        names = [*(self._rulesets[0].league.opponents or _YARDSTICKS), *config.eval_opponents]
        self._opponents: dict[Rules, dict[str, Agent]] = {}
        with prefix_errors("eval_opponents"):
            for rules in config.main_rules:
                self._opponents[rules] = labelled(learner, names, rules)
        self._games = collections.Counter[Rules]()
        self._wins = collections.defaultdict[Rules, float](float)
        self._is_solvable = True

    def count(self, outcome: Outcome) -> None:
        """Add a rollout's games to the training win share of the next point."""
        rules = outcome.layout.rules
        if rules in self._opponents:
            self._games[rules] += outcome.games
            self._wins[rules] += outcome.wins

    def measure(self, seconds: float) -> list[Point]:
        """Add the points for the learner's present policy, and return them."""
        new = list(self._new_points(seconds))
        self.points += new
        return new

    def exploitability_now(self) -> float | None:
        """Return the exact exploitability at the present step, if it was measured."""
        now = (self._learner.steps, curves.EXPLOITABILITY)
        return next((one.value for one in self.points if (one.steps, one.measure) == now), None)

    def _new_points(self, seconds: float) -> Iterator[Point]:
        config = self._learner.config
        policy = self._learner.policy()
        for ruleset in self._rulesets:
            rules = ruleset.layout.rules
            where = (self._learner.steps, seconds, rules.players)
            games = self._games.pop(rules, 0)
            wins = self._wins.pop(rules, 0.0)
            if games:
                yield Point(*where, curves.TRAINING, wins / games, games)
            if games and config.league:
                yield Point(*where, curves.RATING, ruleset.league.rating(), games)
            if config.curve_games:
                for name, agent in self._opponents[rules].items():
                    met = evaluate(
                        policy, agent, rules, config.curve_games, TUNING_SEED, self._threads
                    )
                    yield Point(*where, curves.AGAINST + name, met.win_share, met.games)
            if rules.players == 2 and self._is_solvable and self._is_exact_point():
                try:
                    found = exploitability(policy, rules).exploitability
                except TooLargeError:
                    self._is_solvable = False
                else:
                    yield Point(*where, curves.EXPLOITABILITY, found, 0)

    def _is_exact_point(self) -> bool:
        """Return whether this is the start, or the first point in one of `exact_points` parts."""
        parts = self._learner.config.exact_points
        total = self._learner.config.steps
        exact = [one.steps for one in self.points if one.measure == curves.EXPLOITABILITY]
        if not self._learner.steps:
            return parts > 0
        return self._learner.steps * parts // total > max(exact, default=0) * parts // total


def labelled(learner: Learner, names: Sequence[str], rules: Rules) -> dict[str, Agent]:
    """Return the agents that a config names, each once, under labels that tell them apart."""
    agents: dict[str, Agent] = {}
    loaded = {id(agent := learner.rulesets.agents[name]): (name, agent) for name in names}
    for name, agent in loaded.values():
        fitted = load(agent, rules)
        text = label(fitted)
        if text in agents:
            is_named = isinstance(given_object(name), str)
            text = name if is_named else f"{text} {len(agents) + 1}"
        agents[text] = fitted
    return agents
