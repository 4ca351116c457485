"""One network that MaskablePPO improves a rollout at a time, at one table size or at several."""

import random
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from gofish_agents import Agent, Policy, load
from gofish_agents.neural.networks import Network
from gofish_agents.neural.tensor_files import Tensors
from gofish_env import GoFishError, Layout
from gofish_env._input.files import blaming
from gofish_train._sb3.policy import GoFishPolicy
from gofish_train._sb3.vec_env import make_vec_env
from gofish_train.config import Config
from gofish_train.league import League
from gofish_train.policies import FlatPolicy, SharedPolicy

_NEVER = 2
"""Logging every second rollout of a call that makes one leaves its figures to be read here."""


class _QuietPPO(MaskablePPO):
    def _update_info_buffer(self, infos: list[dict[str, Any]], dones: Any = None) -> None:
        """`Trainee` counts the results, without this loop over every environment at every step."""


class Trainee(BaseCallback):
    """The environments, league and model of one table size. It counts results as they come."""

    def __init__(self, config: Config, layout: Layout, network: Network) -> None:
        super().__init__()
        self.layout, self.league = layout, League(config, layout.rules)
        self.envs = make_vec_env(
            layout.rules,
            config.num_envs,
            observation=layout.name,
            history_length=layout.history_length,
            reward=config.reward,
            on_illegal="raise",
            threads=config.threads,
            copy=False,
        )
        self.ppo = _QuietPPO(
            SharedPolicy if network.shared else FlatPolicy,
            self.envs,
            n_steps=config.rollout_steps,
            batch_size=config.batch_size,
            n_epochs=config.epochs,
            gamma=config.gamma,
            gae_lambda=config.gae_lambda,
            clip_range=config.clip_range,
            vf_coef=config.value_weight,
            max_grad_norm=config.max_grad_norm,
            policy_kwargs={
                "layout": layout,
                "hidden": network.hidden,
                "activation": network.activation,
                "optimizer_kwargs": {"eps": 1e-5, "fused": True},
            },
            device=_device(config.device),
        )
        self.ppo.set_logger(Logger(None, []))
        self._opponents: list[Any] = []
        self._shares: list[Any] = []

    def _on_step(self) -> bool:
        step = self.envs.latest
        self._opponents.append(step.opponents[step.terminated])
        self._shares.append(step.win_shares[step.terminated])
        return True

    def improve(self, current: Agent, learning_rate: float, entropy: float) -> tuple[int, float]:
        """One rollout and its update. Returns the games finished, and their total win share."""
        self.envs.set_opponents(self.league.pool(current))
        self.ppo.lr_schedule, self.ppo.ent_coef = (lambda _: learning_rate), entropy
        self._opponents, self._shares = [], []
        # The shared network scores legal asks alone, so needs no mask, and stacking them is slow.
        masked = not isinstance(self.ppo.policy, SharedPolicy)
        self.ppo.learn(1, self, log_interval=_NEVER, reset_num_timesteps=False, use_masking=masked)
        seated = self.envs.learners.agents
        opponents, shares = np.concatenate(self._opponents), np.concatenate(self._shares)
        games = np.bincount(opponents, minlength=len(seated))
        self.league.record(seated, games, np.bincount(opponents, shares, len(seated)))
        return len(shares), float(shares.sum())


class Learner:
    """All that a checkpoint keeps. It seeds the global generators, which Stable-Baselines3 uses.

    Args:
        saved: a checkpoint's tensors and metadata, to go on from.
    """

    def __init__(self, config: Config, saved: tuple[Tensors, Mapping[str, Any]] | None) -> None:
        self.config = config
        self.steps: int = saved[1]["steps"] if saved else 0
        start = _starting_policy(config) if config.start_from and not saved else None
        self.network = Network(**saved[1]["network"]) if saved else _network(config, start)
        # A resumed run takes new streams, so that it does not play its first deals over again.
        seeds = np.random.SeedSequence([config.seed, self.steps]).generate_state(8).tolist()
        random.seed(seeds[0])
        np.random.seed(seeds[0])  # noqa: NPY002
        torch.manual_seed(seeds[0])
        self.tables = [Trainee(config, layout, self.network) for layout in config.layouts]
        first = self.tables[0].ppo.policy
        assert isinstance(first, GoFishPolicy)
        self._net, self._optimizer = first.net, first.optimizer
        for table in self.tables:
            table.ppo.policy.net, table.ppo.policy.optimizer = self._net, self._optimizer
            table.envs.seed(seeds[table.layout.rules.players] << 32 | seeds[1])
            if config.league and not saved:
                table.league.rate_opponents()
        if start:
            self._net.load_weights(start.weights)
        if saved:
            self._restore(*saved)

    def improve(self) -> tuple[Trainee, int, float]:
        """One rollout at the next table. Returns that table, and what `Trainee.improve` does."""
        config = self.config
        table = self.tables[self.steps // config.rollout_size % len(self.tables)]
        done = self.steps / config.steps
        rate = np.interp(done, (0, 1), (config.learning_rate, config.final_learning_rate))
        last_entropy = config.entropy if config.final_entropy is None else config.final_entropy
        entropy = np.interp(done, (0, 1), (config.entropy, last_entropy))
        games, wins = table.improve(self.policy(sample=True), float(rate), float(entropy))
        self.steps += config.rollout_size
        if config.league and self.has_passed(config.league.snapshot_every):
            snapshot = self.policy(config.sample)
            for each in self.tables:
                each.league.add_snapshot(self.steps, snapshot)
        return table, games, wins

    def has_passed(self, interval: int) -> bool:
        """Whether the last rollout reached a multiple of `interval` steps."""
        return self.steps % interval < self.config.rollout_size

    def policy(self, sample: bool, weights: Tensors | None = None, **more: Any) -> Policy:
        """The network as it is now, or with other weights."""
        weights = weights or self._net.weights()
        if not all(np.isfinite(values).all() for values in weights.values()):
            raise GoFishError("training has diverged: start again with a lower learning_rate")
        sizes = [table.layout.rules.players for table in self.tables]
        layout = self.tables[0].layout
        return Policy(self.network, weights, layout, sample=sample, table_sizes=sizes, **more)

    def state(self) -> tuple[Tensors, dict[str, Any]]:
        groups: dict[str, Tensors] = {"network": self._net.weights()}
        for name, parameter in self._net.named_parameters():
            moments = self._optimizer.state[parameter].items()
            groups[f"adam:{name}"] = {key: values.cpu().numpy() for key, values in moments}
        for table in self.tables:
            for steps, snapshot in table.league.snapshots.items():
                assert isinstance(snapshot, Policy)
                groups[f"snapshot:{steps}"] = snapshot.weights
        tensors = {
            f"{group}/{name}": values for group in groups for name, values in groups[group].items()
        }
        leagues = [table.league.to_json() for table in self.tables]
        return tensors, {"steps": self.steps, "network": vars(self.network), "leagues": leagues}

    def _restore(self, tensors: Tensors, about: Mapping[str, Any]) -> None:
        groups: dict[str, dict[str, Any]] = {}
        for key, values in tensors.items():
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = values
        self._net.load_weights(groups["network"])
        adam = self._optimizer.state_dict()
        for index, (name, _) in enumerate(self._net.named_parameters()):
            moments = groups[f"adam:{name}"].items()
            adam["state"][index] = {key: torch.tensor(values) for key, values in moments}
        self._optimizer.load_state_dict(adam)
        snapshots = {
            int(group.partition(":")[2]): self.policy(self.config.sample, weights)
            for group, weights in groups.items()
            if group.startswith("snapshot:")
        }
        for table, standings in zip(self.tables, about["leagues"], strict=True):
            table.league.restore(standings, snapshots)


def _device(name: str) -> torch.device:
    """Stable-Baselines3 would fall back on the CPU without a word."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    device = torch.device(name)
    found = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": torch.backends.mps.is_available()}
    if (device.index or 0) >= found[device.type]:
        raise GoFishError(f"PyTorch finds no device {name!r} here: set device to cpu or auto")
    return device


def _starting_policy(config: Config) -> Policy:
    with blaming("start_from"):
        start = load(config.start_from, config.layouts[0].rules)
        if not isinstance(start, Policy):
            raise GoFishError(f"{start.name} is not a trained policy, so has no weights")
        return start


def _network(config: Config, start: Policy | None) -> Network:
    usual = FlatPolicy.HIDDEN if config.network.startswith("flat") else SharedPolicy.HIDDEN
    hidden = config.hidden or (start.network.hidden if start else usual)
    network, layout = Network(config.network, hidden, config.activation), config.layouts[0]
    wanted = (network, layout.name, layout.history_length)
    if start and (start.network, start.observation, start.history_length) != wanted:
        raise GoFishError(
            f"start_from: {start.name} is {start.network} on {start.observation}, but the config "
            f"asks for {network} on {layout.name}: make the config match"
        )
    return network
