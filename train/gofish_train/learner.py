"""The learner: an algorithm with its games and leagues, and all that a checkpoint keeps of them."""

import contextlib
import copy
import dataclasses
import functools
import itertools
import math
import random
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from gofish_agents import Agent
from gofish_agents.foreign.torch_modules import to_arrays
from gofish_agents.scoring import ScoringAgent
from gofish_agents.user_code import wrap_user_errors
from gofish_env import GoFishError, Layout
from gofish_train.algorithms import state
from gofish_train.algorithms.algorithm import Algorithm, Context
from gofish_train.algorithms.ppo import PPO
from gofish_train.algorithms.rollouts import Rollout
from gofish_train.algorithms.state import Arrays, prefixed, within
from gofish_train.choosing import algorithm_class, check_network, completed
from gofish_train.config.rulesets import RANDOM
from gofish_train.config.training import Config
from gofish_train.config.values import imported, name_of
from gofish_train.distributed.group import WorkerGroup
from gofish_train.experience.games import Games
from gofish_train.experience.rulesets import Ruleset, Rulesets
from gofish_train.networks import BuiltInNetwork, playing, starting
from gofish_train.networks.playing import DivergedError

POLICY_GROUP = "network/"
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

        # A resumed run takes new streams, so that it does not play its first deals over again.
        stream = (workers.rank,) if workers.rank else ()
        sequence = np.random.SeedSequence([config.seed, self.steps], spawn_key=stream)
        seeds = sequence.generate_state(8).tolist()
        self.rulesets = Rulesets(config, seeds, workers)
        self._device = starting.device_named(config.device, workers.local_rank)
        self._make_network = starting.network_maker(config, about, self._device)
        for seed in (random.seed, np.random.seed, torch.manual_seed):
            seed(seeds[0])

        self._contexts: dict[Algorithm, Context] = {}
        self._networks: list[nn.Module] = []
        with self._naming_users_errors():
            self.algorithm = self._new_algorithm(kind, config, seeds[0])
        self._exploiter = None
        self._leagues = [(rules, own.league) for _, rules, own in config.parts if own.league]
        if any(league.exploiter_share for _, league in self._leagues):
            self._exploiter = self._new_algorithm(PPO, _exploiters_config(config), seeds[0] + 1)
        self._snapshots: dict[int, tuple[Arrays, Agent]] = {}
        if checkpoint:
            self._restore(checkpoint)
        else:
            for ruleset in self.rulesets.fixed:
                ruleset.league.rate_opponents()
        for algorithm in self._contexts:
            modules = state.modules_of(algorithm)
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
            league.keep_latest({steps: agent for steps, (_, agent) in self._snapshots.items()})
        opponents = league.pool(functools.partial(self.policy, sample=True))
        with self._naming_users_errors():
            self._prepare(self.algorithm, ruleset.layout)
            if not ruleset.games:
                own = ruleset.config
                ruleset.games = Games(self.algorithm, own, ruleset.layout, ruleset.seed)
            rollout, results = ruleset.games.play(opponents)
            games, wins = league.record(*results)
            metrics |= self._update(self.algorithm, rollout)
            if not self.workers.started:
                state.state_of(self.algorithm)  # which refuses now what no checkpoint could keep
        self.workers.started = True
        self.steps += self.config.rollout_size
        self._take_any_snapshot()
        return Outcome(ruleset.layout, games, wins, metrics)

    def policy(self, sample: bool | None = None) -> ScoringAgent:
        """Return a copy of the run's policy as it is now.

        Args:
            sample: whether it draws its actions or takes its best. By default the config decides.
        """
        return self._as_policy(self.algorithm.policy_network(), sample)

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
            tensors |= prefixed("exploiter/", state.state_of(self._exploiter)[0])
        for steps, (weights, _) in self._snapshots.items():
            tensors |= prefixed(f"snapshot:{steps}/", weights)
        (cpu_seconds,) = self.workers.sum([time.process_time() - self._began_cpu]).round(1).tolist()
        about = {
            "steps": self.steps,
            "progress": self.progress,
            "algorithm": described,
            "leagues": [ruleset.league.to_json() for ruleset in self.rulesets.fixed],
            "cpu_seconds": cpu_seconds,
        }
        network = self.algorithm.network
        if isinstance(network, BuiltInNetwork) and not self.config.has_own_network:
            about["network"] = dataclasses.asdict(network.network)
        return Checkpoint(tensors, about)

    def _restore(self, checkpoint: Checkpoint) -> None:
        tensors, about = checkpoint
        arrays = within("algorithm/", tensors)
        arrays |= prefixed(self._policy_prefix(), within(POLICY_GROUP, tensors))
        state.restore(self.algorithm, arrays, about["algorithm"])
        if self._exploiter:
            state.restore(self._exploiter, within("exploiter/", tensors), {})
        groups = {name.partition("/")[0] for name in tensors if name.startswith("snapshot:")}
        for steps in sorted(int(group.removeprefix("snapshot:")) for group in groups):
            weights = within(f"snapshot:{steps}/", tensors)
            module = copy.deepcopy(self.algorithm.policy_network())
            starting.load_weights(module, weights)
            self._snapshots[steps] = weights, self._as_policy(module, None)
        agents = {steps: agent for steps, (_, agent) in self._snapshots.items()}
        for ruleset, standings in zip(self.rulesets.fixed, about["leagues"], strict=True):
            ruleset.league.restore(standings, agents)

    def _new_algorithm(self, kind: type[Algorithm], config: Config, seed: int) -> Algorithm:
        rng = np.random.default_rng(seed)
        context = Context(
            config, self.workers, self._device, rng, self._new_network, config.layouts[0]
        )
        algorithm = kind(context)
        check_network(config, kind, algorithm.network)
        algorithm.setup()
        modules = state.modules_of(algorithm).to(self._device)
        if "optimizer" not in vars(algorithm):
            taken = {
                parameter
                for value in vars(algorithm).values()
                if isinstance(value, torch.optim.Optimizer)
                for group in value.param_groups
                for parameter in group["params"]
            }
            if rest := [one for one in modules.parameters() if one not in taken]:
                algorithm.optimizer = algorithm.new_optimizer(*rest)
        context.parameters = {*modules.parameters()}
        self._contexts[algorithm] = context
        return algorithm

    def _new_network(self) -> nn.Module:
        self._networks.append(self._make_network())
        return self._networks[-1]

    def _prepare(self, algorithm: Algorithm, layout: Layout) -> None:
        """Bring an algorithm's rules and schedules up to date, before a rollout."""
        context = self._contexts[algorithm]
        if layout != context.layout:
            playing.set_layout(state.modules_of(algorithm), layout)
        context.layout = layout
        context.steps = self.steps
        context.progress = self.progress
        context.logged.clear()
        context.losses.clear()
        for optimizer in context.scheduled_optimizers:
            for group in optimizer.param_groups:
                group["lr"] = algorithm.learning_rate

    def _update(self, algorithm: Algorithm, rollout: Rollout) -> dict[str, float]:
        """Let an algorithm learn from a rollout, check the result, and return its metrics."""
        context = self._contexts[algorithm]
        algorithm.update(rollout)

        metrics = {"learning_rate": algorithm.learning_rate}
        if context.losses:
            metrics["loss"] = sum(float(np.mean(losses)) for losses in context.losses.values())
        metrics |= {name: float(np.mean(values)) for name, values in context.logged.items()}
        if not math.isfinite(metrics.get("loss", 0)):
            raise DivergedError("its loss")
        modules = state.modules_of(algorithm)
        for name, parameter in modules.named_parameters():
            if parameter.requires_grad and parameter not in context.parameters:
                raise GoFishError(
                    f"self.{name} was made too late to be trained: make it in setup()"
                )
            if not parameter.isfinite().all():
                raise DivergedError("a weight")

        if self.config.has_own_network or self.config.has_own_algorithm:
            latest = rollout.observations[-1], rollout.masks[-1], rollout.states[-1]
            for network in modules.children():
                if network in self._networks:
                    playing.update_statistics(network, *latest)
            self.workers.copy_from_first(modules.buffers())  # each worker's games have moved them
        return {f"train/{name}": value for name, value in metrics.items()}

    def _train_exploiter(self, ruleset: Ruleset) -> dict[str, float]:
        """Give any exploiter a rollout against the run's policy, and seat it in the league."""
        exploiter = self._exploiter
        settings = ruleset.config.league
        if not (exploiter and settings and settings.exploiter_share):
            return {}
        self._prepare(exploiter, ruleset.layout)
        if not ruleset.exploiter_games:
            seed = int(exploiter.rng.integers(2**63))
            ruleset.exploiter_games = Games(exploiter, exploiter.config, ruleset.layout, seed)
        rollout, results = ruleset.exploiter_games.play(self.policy())
        self._update(exploiter, rollout)
        ruleset.league.exploiter = playing.as_policy(exploiter.network, self.config, sample=True)
        games, wins = self.workers.sum([results.games.sum(), results.win_shares.sum()]).tolist()
        return {"train/exploiter_win_share": wins / games} if games else {}

    def _take_any_snapshot(self) -> None:
        """Add the policy to each league that is due a snapshot, and drop those that none keeps."""
        if not any(self.has_passed(league.snapshot_every) for _, league in self._leagues):
            return
        weights = to_arrays(copy.deepcopy(self.algorithm.policy_network().state_dict()))
        agent = self.policy()
        self._snapshots[self.steps] = weights, agent
        kept: set[int] = set()
        for ruleset in self.rulesets.fixed:
            settings = ruleset.config.league
            if settings and self.has_passed(settings.snapshot_every):
                ruleset.league.add_snapshot(self.steps, agent)
            kept |= ruleset.league.snapshots.keys()
        for rules, league in self._leagues:
            if rules == RANDOM:  # drawn rules have no standings to choose by
                kept |= {*itertools.islice(reversed(self._snapshots), league.snapshots)}
        self._snapshots = {steps: self._snapshots[steps] for steps in sorted(kept)}

    def _as_policy(self, module: nn.Module, sample: bool | None) -> ScoringAgent:
        sample = self.config.sample if sample is None else sample
        return playing.as_policy(module, self.config, sample and not self.algorithm.learns_q_values)

    def _policy_prefix(self) -> str:
        """Return how the names of the policy's tensors begin in the algorithm's state."""
        policy = self.algorithm.policy_network()
        for name, value in vars(self.algorithm).items():
            if value is policy and name not in self.algorithm.unsaved:
                return f"{name}/"
        raise GoFishError("policy_network() must return a module that is one of self's attributes")

    @contextlib.contextmanager
    def _naming_users_errors(self) -> Iterator[None]:
        if not self.config.has_own_algorithm:
            yield
            return
        with wrap_user_errors(f"algorithm {name_of(self.config.algorithm)} failed"):
            yield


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
