"""Whom the learner meets under one set of rules, and how it has fared against each of them."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gofish_agents import Agent, Pool, evaluate, load
from gofish_agents.evaluation import elo, odds
from gofish_agents.loading import pinned
from gofish_env import GoFishError, Rules
from gofish_env.io import below_a_table, clean_key
from gofish_train.algorithms.styles import style
from gofish_train.algorithms.workers import ALONE, Workers
from gofish_train.config.algorithms import SELF
from gofish_train.config.rulesets import STYLES_AT_ONCE
from gofish_train.config.training import Config

TUNING_SEED = 2**40
"""Training measures itself on the evaluation deals of this seed, which no report uses."""

_MEMORY_GAMES = 4000
"""Results fade, so that about this many of the latest games against an opponent count."""
_ANCHOR = "memory-v0"
_PRIOR_GAMES = 20
_RATING_GAMES = 1000


@dataclasses.dataclass
class Standing:
    """An opponent's rating, and the learner's recent results against it."""

    rating: float = 0.0
    games: float = 0.0
    wins: float = 0.0

    def add(self, games: int, wins: float) -> None:
        kept = math.exp(-games / _MEMORY_GAMES)
        self.games, self.wins = self.games * kept + games, self.wins * kept + wins

    def lead(self, players: int) -> float:
        """The learner's lead in rating points, drawn toward 0 while there are few games."""
        return elo((self.wins + _PRIOR_GAMES / players) / (self.games + _PRIOR_GAMES), players)


class League:
    """The config's opponents at their own weights, and with `league` set, the learner's selves.

    Ratings are on Elo's scale, with `memory` at 0. An opponent is rated by games against `memory`,
    the learner by its lead over each opponent, and a snapshot keeps the rating that it had.
    """

    def __init__(
        self, config: Config, rules: Rules, seed: int = 0, workers: Workers = ALONE
    ) -> None:
        self.rules, self._settings, self._workers = rules, config.league, workers
        self._rng = np.random.default_rng(seed)
        self.exploiter: Agent | None = None
        """The learner sets it before each rollout, if `exploiter_share` asks for one."""
        self._weights = {name: weight for name, weight in config.opponents.items() if weight}
        self._weights.pop(SELF, None)
        self.opponents = {name: _opponent(name, rules) for name in self._weights}
        self.snapshots: dict[int, Agent] = {}
        """The learner's past selves, by the steps that they had trained."""
        self.standings: dict[str | int, Standing] = {name: Standing() for name in self.opponents}

    def rate_opponents(self) -> None:
        for name, agent in self.opponents.items():
            result = evaluate(agent, _ANCHOR, self.rules, _RATING_GAMES, TUNING_SEED)
            is_anchor = agent.name == _ANCHOR
            self.standings[name].rating = (
                0 if is_anchor else elo(result.win_share, self.rules.players)
            )

    def pool(self, current: Agent) -> Pool:
        """The opponents for the next games."""
        if self._settings is None:
            return Pool(zip(self.opponents.values(), self._weights.values(), strict=True), False)
        now, past = self._settings.current_share, self._settings.snapshot_share
        rest, styled = max(0.0, 1 - self._settings.shares), self._settings.style_share
        styles = [style(self.rules, self._rng) for _ in range(STYLES_AT_ONCE if styled else 0)]
        return Pool(
            [
                (current, now if self.snapshots else now + past),
                *self._share_out(past, self.snapshots, dict.fromkeys(self.snapshots, 1.0)),
                *self._share_out(rest, self.opponents, self._weights),
                *((one, styled / len(styles)) for one in styles),
                *([(self.exploiter, self._settings.exploiter_share)] if self.exploiter else []),
            ],
            mixed=False,
        )

    def _share_out(
        self, share: float, agents: Mapping[Any, Agent], weights: Mapping[Any, float]
    ) -> list[tuple[Agent, float]]:
        """Divide a share of the games, with more for those that the learner does badly against."""
        assert self._settings is not None
        leads = {key: self.standings[key].lead(self.rules.players) for key in agents}
        focus = self._settings.focus
        priorities = {key: weights[key] * odds(-focus * leads[key]) for key in agents}
        return [(agents[key], share * priorities[key] / sum(priorities.values())) for key in agents]

    def record(
        self, seated: list[Agent | None], opponents: NDArray[Any], shares: NDArray[Any]
    ) -> tuple[int, float]:
        """Count finished games, and return their number and total win share, over all workers.

        Args:
            opponents: each game's, as an index of `seated`.
            shares: the learner's win share in each game.
        """
        size = len(seated) + 1  # the last is for a member that is not seated
        results = np.c_[np.bincount(opponents, None, size), np.bincount(opponents, shares, size)]
        indices = {id(agent): index for index, agent in enumerate(seated)}
        members: dict[Any, Agent] = {**self.opponents, **self.snapshots}
        own = [results[indices.get(id(agent), -1)] for agent in members.values()]
        *each, total = self._workers.sum([*own, results.sum(axis=0)]).tolist()
        for key, (games, wins) in zip(members, each, strict=True):
            self.standings[key].add(int(games), wins)
        return int(total[0]), total[1]

    def rating(self) -> float:
        """The learner's rating while it samples: the mean of what each opponent implies."""
        standings, players = self.standings.values(), self.rules.players
        games = sum(standing.games for standing in standings)
        implied = sum(one.games * (one.rating + one.lead(players)) for one in standings)
        return implied / games if games else 0.0

    def add_snapshot(self, steps: int, policy: Agent) -> None:
        assert self._settings is not None
        standing = Standing(self.rating())
        if len(self.snapshots) >= self._settings.snapshots:
            easiest = max(self.snapshots, key=lambda k: self.standings[k].lead(self.rules.players))
            del self.snapshots[easiest], self.standings[easiest]
        self.snapshots[steps], self.standings[steps] = load(policy, self.rules), standing

    def to_json(self) -> list[list[Any]]:
        """Each standing, after an opponent's name or a snapshot's steps."""
        return [[key, *dataclasses.astuple(one)] for key, one in self.standings.items()]

    def restore(self, standings: list[list[Any]], snapshots: Mapping[int, Agent]) -> None:
        self.standings = {  # only a checkpoint of version 1 has bare names
            key if isinstance(key, int) else pinned(key, "v0"): Standing(*numbers)
            for key, *numbers in standings
        }
        self.snapshots = {
            key: load(snapshots[key], self.rules) for key in self.standings if isinstance(key, int)
        }


def _opponent(name: str, rules: Rules) -> Agent:
    try:
        return load(name, rules)
    except GoFishError:
        if clean_key(name) in Config.model_fields:
            raise below_a_table(name, "opponents") from None
        raise
