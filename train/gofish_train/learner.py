"""The learner: an algorithm with its games and leagues, and all that a checkpoint keeps of them."""

import contextlib
import dataclasses
import functools
import random
import time
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from gofish_agents.files import POLICY_GROUP
from gofish_agents.scoring import ScoringAgent
from gofish_agents.user_code import wrap_user_errors
from gofish_env import GoFishError, Layout
from gofish_train.algorithms import state
from gofish_train.algorithms.driver import Driver
from gofish_train.algorithms.ppo import PPO
from gofish_train.algorithms.state import Arrays, prefixed, within
from gofish_train.choosing import algorithm_class, check_network, completed
from gofish_train.config.training import Config
from gofish_train.config.values import imported, name_of
from gofish_train.distributed.group import WorkerGroup
from gofish_train.experience.games import Games
from gofish_train.experience.rulesets import Ruleset, Rulesets
from gofish_train.experience.snapshots import Snapshots
from gofish_train.networks import BuiltInNetwork, playing, starting
from gofish_train.networks.base import is_built_in

_EXPLOITER_ENTROPY = 0.005


class Checkpoint(NamedTuple):
    """A learner's state.

    Attributes:
        tensors: `network/…` is the run's policy, and `algorithm/…` the algorithm's other
            attributes. `exploiter/…` and `snapshot:STEPS/…` are a league's.
        about: the rest, as JSON.
    """

    tensors: Arrays
    about: dict[str, Any]


class Outcome(NamedTuple):
    """What came of one rollout and its update.

    Attributes:
        layout: the rules and the observation that it was played under.
        games: how many games against other agents ended.
        wins: the learner's total win share in those.
        metrics: what the algorithm logged, such as `train/loss`.
    """

    layout: Layout
    games: int
    wins: float
    metrics: dict[str, float]


class Learner:
    """A config's algorithm at work, in memory. `train` adds the folder, the curve and the workers.

    Making one seeds the global generators of Python, NumPy and PyTorch, which users' code draws on.

    Example:
        ```python
        learner = Learner(Config(algorithm="ppo", steps=100_000))
        while learner.steps < learner.config.steps:
            print(learner.improve().metrics["train/loss"])
        policy = learner.policy()
        ```

    Args:
        config: the settings of the run.
        checkpoint: the state to go on from.
        workers: each has a learner, with the same weights and its own share of the games.

    Attributes:
        algorithm: the `Algorithm`, with its networks.
        steps: how many moves it has made.
    """

    def __init__(
        self,
        config: Config,
        checkpoint: Checkpoint | None = None,
        workers: WorkerGroup | None = None,
    ) -> None:
        kind = algorithm_class(config)
        config = completed(config, kind)
        if not isinstance(config.reward, dict):
            config = config.replace(reward=imported("reward", config.reward))
        self.config = config
        self.workers = workers = workers or WorkerGroup()
        workers.checks_order = config.has_own_algorithm

        _, about = checkpoint or ({}, {})
        self.steps: int = about.get("steps", 0)
        self._first_steps = self.steps
        self._first_progress: float = about.get("progress", 1)
        if self._first_progress >= 1:  # a finished run that goes on needs a learning rate again
            self._first_progress = self.steps / config.steps
        cpu_before = about.get("cpu_seconds", 0) if workers.rank == 0 else 0
        self._began_cpu = time.process_time() - cpu_before

        seeds = _seeds(config.seed, self.steps, workers.rank)
        self.rulesets = Rulesets(config, seeds, workers)
        self._snapshots = Snapshots(config, self.rulesets.fixed, self._as_policy)
        device = starting.device_named(config.device, workers.local_rank)
        make_network = starting.network_maker(config, about, device)

        # Every worker draws rank 0's numbers in `setup`, so that all make the same tensors.
        _seed_globals(_seeds(config.seed, self.steps, rank=0)[0])
        with self._naming_users_errors():
            self._driver = Driver(kind, config, workers, device, seeds[0], make_network)
        self.algorithm = self._driver.algorithm
        check_network(config, kind, self.algorithm.network)
        self._exploiter = None
        if any(own.league and own.league.exploiter_share for _, _, own in config.parts):
            settings = _exploiters_config(config)
            self._exploiter = Driver(PPO, settings, workers, device, seeds[0] + 1, make_network)
        if workers.rank:
            _seed_globals(seeds[0])

        if checkpoint:
            self._restore(checkpoint)
        else:
            for ruleset in self.rulesets.fixed:
                ruleset.league.rate_opponents()
        for driver in filter(None, (self._driver, self._exploiter)):
            modules = state.modules_of(driver.algorithm)
            workers.copy_from_first([*modules.parameters(), *modules.buffers()])

    @property
    def progress(self) -> float:
        """How far the schedules have gone, from 0 to 1. A change of `steps` does not move it."""
        left = self.config.steps - self._first_steps
        done = min((self.steps - self._first_steps) / left, 1) if left > 0 else 1
        return self._first_progress + done * (1 - self._first_progress)

    def improve(self) -> Outcome:
        """Play one rollout under the next ruleset, and learn from it.

        Raises `GoFishError` if the training diverges.
        """
        ruleset = self.rulesets.at(self.steps)
        league = ruleset.league
        metrics = self._train_exploiter(ruleset)
        if ruleset.is_drawn:
            league.keep_latest(self._snapshots.agents)
        opponents = league.pool(functools.partial(self.policy, sample=True))
        with self._naming_users_errors():
            self._driver.prepare(ruleset.layout, self.steps, self.progress, ruleset.config.entropy)
            if not ruleset.games:
                own = ruleset.config
                ruleset.games = Games(self.algorithm, own, ruleset.layout, ruleset.seed)
            rollout, results = ruleset.games.play(opponents)
            games, wins = league.record(*results)
            metrics |= self._driver.update(rollout)
            if not self.workers.started:
                state.state_of(self.algorithm)  # which refuses now what no checkpoint could keep
        self.workers.started = True
        self.steps += self.config.rollout_size
        self._snapshots.take_if_due(self.algorithm.policy_network(), self.steps, self.has_passed)
        return Outcome(ruleset.layout, games, wins, metrics)

    def policy(self, sample: bool | None = None) -> ScoringAgent:
        """Return a copy of the run's policy as it is now.

        Args:
            sample: whether it draws its actions or takes its best. By default the config decides.
        """
        return self._as_policy(self.algorithm.policy_network(), sample)

    def is_configs_network(self, module: nn.Module) -> bool:
        """Return whether the config's `network` makes a module of this class."""
        return type(module) is type(self._driver.networks[0])

    def has_passed(self, interval: int) -> bool:
        """Return whether the last rollout reached a multiple of `interval` steps."""
        return self.steps % interval < self.config.rollout_size

    def checkpoint(self) -> Checkpoint:
        """Return the state, which shares memory with the weights. Every worker must call this."""
        arrays, described = state.state_of(self.algorithm)
        prefix = self._policy_prefix()
        others = {name: array for name, array in arrays.items() if not name.startswith(prefix)}
        tensors = prefixed(POLICY_GROUP, within(prefix, arrays)) | prefixed("algorithm/", others)
        if self._exploiter:
            tensors |= prefixed("exploiter/", state.state_of(self._exploiter.algorithm)[0])
        tensors |= self._snapshots.tensors()
        (cpu_seconds,) = self.workers.sum([time.process_time() - self._began_cpu]).round(1).tolist()
        about = {
            "steps": self.steps,
            "progress": self.progress,
            "algorithm": described,
            "leagues": [ruleset.league.to_json() for ruleset in self.rulesets.fixed],
            "cpu_seconds": cpu_seconds,
        }
        network = self._driver.networks[0]
        if isinstance(network, BuiltInNetwork) and not self.config.has_own_network:
            # Under the key `network`, a reader looks for the policy's own.
            policy = self.algorithm.policy_network()
            is_policys = is_built_in(policy) and policy.network == network.network
            key = "network" if is_policys else "configs_network"
            about[key] = dataclasses.asdict(network.network)
        return Checkpoint(tensors, about)

    def _restore(self, checkpoint: Checkpoint) -> None:
        tensors, about = checkpoint
        arrays = within("algorithm/", tensors)
        arrays |= prefixed(self._policy_prefix(), within(POLICY_GROUP, tensors))
        state.restore(self.algorithm, arrays, about["algorithm"])
        if self._exploiter:
            state.restore(self._exploiter.algorithm, within("exploiter/", tensors), {})
        self._snapshots.restore(self.algorithm.policy_network(), tensors)
        for ruleset, standings in zip(self.rulesets.fixed, about["leagues"], strict=True):
            ruleset.league.restore(standings, self._snapshots.agents)

    def _train_exploiter(self, ruleset: Ruleset) -> dict[str, float]:
        """Give any exploiter a rollout against the run's policy, and seat it in the league."""
        settings = ruleset.config.league
        if not (self._exploiter and settings and settings.exploiter_share):
            return {}
        exploiter = self._exploiter.algorithm
        self._exploiter.prepare(ruleset.layout, self.steps, self.progress)
        if not ruleset.exploiter_games:
            seed = int(exploiter.rng.integers(2**63))
            ruleset.exploiter_games = Games(exploiter, exploiter.config, ruleset.layout, seed)
        rollout, results = ruleset.exploiter_games.play(self.policy())
        self._exploiter.update(rollout)
        ruleset.league.exploiter = playing.as_policy(exploiter.network, self.config, sample=True)
        games, wins = self.workers.sum([results.games.sum(), results.win_shares.sum()]).tolist()
        return {"train/exploiter_win_share": wins / games} if games else {}

    def _as_policy(self, module: nn.Module, sample: bool | None = None) -> ScoringAgent:
        sample = self.config.sample if sample is None else sample
        return playing.as_policy(module, self.config, sample and not self.algorithm.learns_q_values)

    def _policy_prefix(self) -> str:
        """Return how the names of the policy's tensors begin in the algorithm's state."""
        policy = self.algorithm.policy_network()
        for name, value in vars(self.algorithm).items():
            if value is policy and name not in self.algorithm.unsaved:
                return f"{name}/"
        raise GoFishError("policy_network() must return a module that is one of self's attributes")

    def _naming_users_errors(self) -> contextlib.AbstractContextManager[None]:
        if not self.config.has_own_algorithm:
            return contextlib.nullcontext()
        return wrap_user_errors(f"algorithm {name_of(self.config.algorithm)} failed")


def _seeds(seed: int, steps: int, rank: int) -> list[int]:
    """Return a worker's eight seeds. A resumed run has new ones, so that its deals are new too."""
    sequence = np.random.SeedSequence([seed, steps], spawn_key=(rank,) if rank else ())
    return [*map(int, sequence.generate_state(8))]


def _seed_globals(seed: int) -> None:
    for seed_library in (random.seed, np.random.seed, torch.manual_seed):
        seed_library(seed)


def _exploiters_config(config: Config) -> Config:
    """Return the settings of a league's exploiter, which meets the policy in half as many games."""
    changes = {
        "algorithm": "ppo",
        "algorithm_settings": {},
        "opponents": {"random-v0": 1},  # any but `self`, because the policy takes their seats
        "num_envs": max(-(-config.num_envs // 2), config.workers),
        "entropy": _EXPLOITER_ENTROPY,
        "final_entropy": None,
    }
    return config.model_copy(update=changes)
