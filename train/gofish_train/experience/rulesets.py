"""The sets of rules that a run trains under, and which of them each rollout has."""

import dataclasses
import math

import numpy as np

from gofish_agents import load
from gofish_env import Layout, Rules
from gofish_env.io import prefix_errors
from gofish_train.config.algorithms import SELF
from gofish_train.config.rulesets import RANDOM, RulesetConfig
from gofish_train.config.training import Config
from gofish_train.distributed.group import WorkerGroup
from gofish_train.experience.games import Games
from gofish_train.experience.league import League
from gofish_train.experience.opponents import LoadedAgents
from gofish_train.experience.random_rules import random_rules

_DRAWN_AT_ONCE = 8
_MOVES_UNDER_A_DRAW = 256
"""Drawn rules last for about so many moves in each environment, so that long games end too."""
_GOLDEN = (math.sqrt(5) - 1) / 2
_FAR_APART = (Rules(6, ask="card"), Rules(2, ranks=2, suits=2, book_size=2, hand_size=1))


@dataclasses.dataclass(eq=False)
class Ruleset:
    """One set of rules at one number of players, with its opponents and its games in progress.

    Attributes:
        config: the run's config, with this ruleset's opponents, reward and entropy.
        seed: this decides this worker's deals.
        is_drawn: whether the rules were drawn at random, and so last only for a while.
    """

    layout: Layout
    league: League
    config: Config
    seed: int
    is_drawn: bool = False
    games: Games | None = None
    exploiter_games: Games | None = None


class Rulesets:
    """A run's rulesets. Their order follows from the config and the steps, so all workers agree.

    Args:
        seeds: eight seeds of this worker's own.

    Attributes:
        fixed: all that are not drawn at random, with the config's own rules first.
        agents: every opponent, each of which is read only once.
    """

    def __init__(self, config: Config, seeds: list[int], workers: WorkerGroup) -> None:
        self._config = config
        self._seeds = seeds
        self._workers = workers
        self.agents = LoadedAgents()
        self.fixed: list[Ruleset] = []
        self._random_parts: list[tuple[Config, RulesetConfig]] = []
        self._drawn: dict[int, tuple[int, Ruleset]] = {}
        fixed_shares = []
        drawn_shares = []
        sections = (None, *config.rulesets)
        for (share, rules, own), section in zip(config.parts, sections, strict=True):
            if section and rules == RANDOM:
                self._check_opponents_play_any_rules(own)
                self._random_parts += [(own, section)] * _DRAWN_AT_ONCE
                drawn_shares += [share / _DRAWN_AT_ONCE] * _DRAWN_AT_ONCE
            else:
                for layout in own.own_layouts:
                    self.fixed.append(self._new_ruleset(own, layout, len(self.fixed)))
                    fixed_shares.append(share / len(own.own_layouts))
        self._shares = np.array(fixed_shares + drawn_shares)

    def at(self, steps: int) -> Ruleset:
        """Return the ruleset of the rollout that begins after so many steps."""
        config = self._config
        rollout = steps // config.rollout_size
        if not config.rulesets:
            return self.fixed[rollout % len(self.fixed)]
        # Multiples of the golden ratio fall evenly, so each gets its share of any stretch.
        index = int(self._shares.cumsum()[:-1].searchsorted(rollout * _GOLDEN % 1, "right"))
        if (slot := index - len(self.fixed)) < 0:
            return self.fixed[index]
        life = math.ceil(_MOVES_UNDER_A_DRAW / config.rollout_steps)
        draw = int(rollout * self._shares[index] / life + slot / _DRAWN_AT_ONCE)
        if self._drawn.get(slot, (None,))[0] != draw:
            own, section = self._random_parts[slot]
            rng = np.random.default_rng([config.seed, slot, draw])
            rules = random_rules(rng, section.table_sizes, section.fixed)
            layout = Layout(rules, config.observation, config.history_length or None)
            ruleset = self._new_ruleset(own, layout, index + draw * len(self._shares))
            ruleset.is_drawn = True
            self._drawn[slot] = draw, ruleset
        return self._drawn[slot][1]

    def _new_ruleset(self, config: Config, layout: Layout, number: int) -> Ruleset:
        seeds = self._seeds
        rules = layout.rules
        variant = number if number >= len(self._config.main_rules) else 0
        league = League(config, rules, self.agents, seeds[7] + number, self._workers)
        return Ruleset(layout, league, config, seeds[rules.players] << 32 | seeds[1] ^ variant << 1)

    def _check_opponents_play_any_rules(self, config: Config) -> None:
        """Refuse an opponent now, and not hours into the run."""
        for name in config.opponents.keys() - {SELF}:
            with prefix_errors(f"with rules = {RANDOM!r}, every opponent must play any rules"):
                for rules in _FAR_APART:
                    load(self.agents[name], rules)
