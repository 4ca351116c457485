"""The rules that a run trains under, and which of them each rollout has."""

import dataclasses
import math

import numpy as np

from gofish_agents import load
from gofish_env import Layout, Rules
from gofish_env.io import prefix_errors
from gofish_train.algorithms.league import League
from gofish_train.algorithms.random_rules import random_rules
from gofish_train.algorithms.workers import Workers
from gofish_train.config.algorithms import SELF
from gofish_train.config.rulesets import RANDOM
from gofish_train.config.training import Config

_DRAWN_AT_ONCE, _MOVES_UNDER_A_DRAW = 8, 256
"""Drawn rules last for about so many moves in each environment, so that long games end too."""
_GOLDEN = (math.sqrt(5) - 1) / 2
_FAR_APART = (Rules(6, ask="card"), Rules(2, ranks=2, suits=2, book_size=2, hand_size=1))


@dataclasses.dataclass(eq=False)
class Ruleset:
    """One set of rules, at one number of players."""

    layout: Layout
    league: League
    config: Config
    """The run's, with this ruleset's opponents."""
    seed: int
    """Of this worker's deals."""


class Rulesets:
    """Which comes next follows from the config and the steps alone, so every worker agrees.

    Args:
        seeds: eight of this worker's own.

    Attributes:
        fixed: all that are not drawn at random, the config's own rules first.
    """

    def __init__(self, config: Config, seeds: list[int], workers: Workers) -> None:
        self._config, self._seeds, self._workers = config, seeds, workers
        self.fixed: list[Ruleset] = []
        self._random: list[Config] = []
        self._drawn: dict[int, tuple[int, Ruleset]] = {}
        fixed, drawn = [], []
        for share, rules, own in config.parts:
            if rules == RANDOM:
                _check_play_any_rules(own)
                self._random += [own] * _DRAWN_AT_ONCE
                drawn += [share / _DRAWN_AT_ONCE] * _DRAWN_AT_ONCE
            else:
                for layout in own.own_layouts:
                    self.fixed.append(self._made(own, layout, len(self.fixed)))
                    fixed.append(share / len(own.own_layouts))
        self._shares = np.array(fixed + drawn)

    def _made(self, config: Config, layout: Layout, number: int) -> Ruleset:
        seeds, rules = self._seeds, layout.rules
        variant = number * (number >= len(self._config.main_rules))
        league = League(config, rules, seeds[7] + number, self._workers)
        return Ruleset(layout, league, config, seeds[rules.players] << 32 | seeds[1] ^ variant << 1)

    def at(self, steps: int) -> Ruleset:
        """That of the rollout which begins after so many steps."""
        config, rollout = self._config, steps // self._config.rollout_size
        if not config.rulesets:
            return self.fixed[rollout % len(self.fixed)]
        # Multiples of the golden ratio fall evenly, so each gets its share of any stretch.
        index = int(self._shares.cumsum()[:-1].searchsorted(rollout * _GOLDEN % 1, "right"))
        if (slot := index - len(self.fixed)) < 0:
            return self.fixed[index]
        life = math.ceil(_MOVES_UNDER_A_DRAW / config.rollout_steps)
        draw = int(rollout * self._shares[index] / life + slot / _DRAWN_AT_ONCE)
        if self._drawn.get(slot, (None,))[0] != draw:
            own = self._random[slot]
            rules = random_rules(np.random.default_rng([config.seed, slot, draw]), own.table_sizes)
            layout = Layout(rules, config.observation, config.history_length or None)
            self._drawn[slot] = draw, self._made(own, layout, index + draw * len(self._shares))
        return self._drawn[slot][1]


def _check_play_any_rules(config: Config) -> None:
    """Now, and not hours into the run."""
    for name in config.opponents.keys() - {SELF}:
        with prefix_errors(f"with rules = {RANDOM!r}, every opponent must play any rules"):
            for rules in _FAR_APART:
                load(name, rules)
