"""Whom the learner meets under one set of rules, and how it has fared against each of them."""

import dataclasses
import math
import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gofish_agents import Agent, Pool, evaluate, load
from gofish_agents.evaluation import elo, odds
from gofish_agents.loading import upgraded_name
from gofish_agents.play.packing import is_compiled
from gofish_env import Rules
from gofish_train.config.algorithms import SELF
from gofish_train.config.rulesets import STYLES_AT_ONCE
from gofish_train.config.training import Config
from gofish_train.distributed.group import WorkerGroup
from gofish_train.experience.opponents import LoadedAgents
from gofish_train.experience.styles import style

TUNING_SEED = 2**40
"""Training measures itself on the evaluation deals of this seed, which no report uses."""

_MEMORY_GAMES = 4000
"""Results fade, so that about this many of the latest games against an opponent count."""
_PYTHON_SNAPSHOTS = 2
"""A rollout's new games meet this many snapshots, if those are not compiled."""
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
        """Count some games, in which the learner had that total win share."""
        kept = math.exp(-games / _MEMORY_GAMES)
        self.games = self.games * kept + games
        self.wins = self.wins * kept + wins

    def lead(self, players: int) -> float:
        """Return the learner's lead in rating points, drawn toward 0 while there are few games."""
        return elo((self.wins + _PRIOR_GAMES / players) / (self.games + _PRIOR_GAMES), players)


class League:
    """The config's opponents at their own weights, and with `league` set, the learner's selves.

    Ratings are on Elo's scale, with `memory` at 0. An opponent is rated by games against `memory`,
    the learner by its lead over each opponent, and a snapshot keeps the rating that it had.
    """

    def __init__(
        self, config: Config, rules: Rules, agents: LoadedAgents, seed: int, workers: WorkerGroup
    ) -> None:
        self.rules = rules
        self._settings = config.league
        self._workers = workers
        self._rng = np.random.default_rng(seed)
        self.exploiter: Agent | None = None
        """The learner sets it before each rollout, if `exploiter_share` asks for one."""
        self._weights = {name: weight for name, weight in config.opponents.items() if weight}
        self._weights.pop(SELF, None)
        self.opponents = {name: load(agents[name], rules) for name in self._weights}
        self.snapshots: dict[int, Agent] = {}
        """The learner's past selves, by the steps that they had trained."""
        self.standings: dict[str | int, Standing] = {name: Standing() for name in self.opponents}

    def rate_opponents(self) -> None:
        """Rate each opponent by games against `memory`, if the config has a league."""
        if not self._settings:
            return
        for name, agent in self.opponents.items():
            result = evaluate(agent, _ANCHOR, self.rules, _RATING_GAMES, TUNING_SEED)
            is_anchor = agent.name == _ANCHOR
            self.standings[name].rating = (
                0 if is_anchor else elo(result.win_share, self.rules.players)
            )

    def pool(self, current: Callable[[], Agent]) -> Pool | None:
        """Return the opponents for the next games, or None if all the games are self-play.

        Args:
            current: makes a copy of the learner's policy, if one is to be seated.
        """
        if not self.opponents:
            return None
        if self._settings is None:
            return Pool(zip(self.opponents.values(), self._weights.values(), strict=True), False)
        past = self._settings.snapshot_share
        now = self._settings.current_share + (0 if self.snapshots else past)
        rest = max(0.0, 1 - self._settings.shares)
        styled = self._settings.style_share
        styles = [style(self.rules, self._rng) for _ in range(STYLES_AT_ONCE if styled else 0)]
        return Pool(
            [
                *([(current(), now)] if now else []),
                *self._snapshots_to_seat(past),
                *self._share_out(rest, self.opponents, self._weights),
                *((one, styled / len(styles)) for one in styles),
                *([(self.exploiter, self._settings.exploiter_share)] if self.exploiter else []),
            ],
            mixed=False,
        )

    def _snapshots_to_seat(self, share: float) -> list[tuple[Agent, float]]:
        """Divide a share of the next games among the snapshots, or among a few drawn from them.

        A network that plays in Python is called several times at each step, however few games it
        has. Drawing a few for each rollout is much quicker, and on average gives each as many.
        """
        shares = self._share_out(share, self.snapshots, dict.fromkeys(self.snapshots, 1.0))
        if not share or len(shares) <= _PYTHON_SNAPSHOTS or is_compiled(shares[0][0]):
            return shares
        probs = [part / share for _, part in shares]
        drawn = self._rng.choice(len(shares), _PYTHON_SNAPSHOTS, p=probs)
        return [(shares[index][0], share / _PYTHON_SNAPSHOTS) for index in drawn]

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
        self, seated: list[Agent | None], games: NDArray[Any], win_shares: NDArray[Any]
    ) -> tuple[int, float]:
        """Count finished games, and return their number and total win share, over all workers.

        Args:
            games: how many this worker finished against each agent of `seated`.
            win_shares: the learner's total win share against each.
        """
        not_seated = [0, 0]
        results = np.vstack([np.c_[games, win_shares], not_seated])
        indices = {id(agent): index for index, agent in enumerate(seated)}
        members: dict[Any, Agent] = {**self.opponents, **self.snapshots}
        own = [results[indices.get(id(agent), -1)] for agent in members.values()]
        *each, total = self._workers.sum([*own, results.sum(axis=0)]).tolist()
        for key, (count, wins) in zip(members, each, strict=True):
            self.standings[key].add(int(count), wins)
        return int(total[0]), total[1]

    def rating(self) -> float:
        """Return the learner's rating while it samples: the mean of what its opponents imply."""
        standings = self.standings.values()
        players = self.rules.players
        games = sum(standing.games for standing in standings)
        implied = sum(one.games * (one.rating + one.lead(players)) for one in standings)
        return implied / games if games else 0.0

    def add_snapshot(self, steps: int, policy: Agent) -> None:
        """Add a past self, in place of the one that is easiest to beat if the league is full."""
        assert self._settings is not None
        standing = Standing(self.rating())
        if len(self.snapshots) >= self._settings.snapshots:
            easiest = max(self.snapshots, key=lambda k: self.standings[k].lead(self.rules.players))
            del self.snapshots[easiest], self.standings[easiest]
        self.snapshots[steps] = load(policy, self.rules)
        self.standings[steps] = standing

    def keep_latest(self, snapshots: Mapping[int, Agent]) -> None:
        """Seat the newest of a run's snapshots. Drawn rules are too brief to gather their own."""
        if not self._settings or not self._settings.snapshot_share:
            return
        latest = sorted(snapshots)[-self._settings.snapshots :]
        for steps in self.snapshots.keys() - latest:
            del self.snapshots[steps], self.standings[steps]
        for steps in latest:
            if steps not in self.snapshots:
                self.add_snapshot(steps, snapshots[steps])

    def to_json(self) -> list[list[Any]]:
        """Return each standing, after an opponent's name or a snapshot's steps."""
        return [[key, *dataclasses.astuple(one)] for key, one in self.standings.items()]

    def restore(self, standings: list[list[Any]], snapshots: Mapping[int, Agent]) -> None:
        """Take the standings that `to_json` gave, and the snapshots that they name."""
        self.standings = {}
        for key, *numbers in standings:
            self.standings[self._todays_key(key)] = Standing(*numbers)
        self.snapshots = {
            key: load(snapshots[key], self.rules) for key in self.standings if isinstance(key, int)
        }

    def _todays_key(self, key: str | int) -> str | int:
        """Translate what earlier releases stored: bare names, and paths from the root."""
        if isinstance(key, int) or key in self.opponents:
            return key
        tails = {name.removeprefix("..."): name for name in self.opponents if name[:4] == ".../"}
        ends = [tail for tail in tails if key.replace(os.sep, "/").endswith(tail)]
        return tails[max(ends, key=len)] if ends else upgraded_name(key)
