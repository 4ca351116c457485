"""What every algorithm shares: its models, rules and leagues, schedules and checkpoints."""

import abc
import math
import random
import time
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch

from gofish_agents.scoring import ScoringAgent
from gofish_env import GoFishError
from gofish_train.algorithms.league import League
from gofish_train.algorithms.rulesets import Ruleset, Rulesets
from gofish_train.algorithms.workers import Workers
from gofish_train.config.training import Config
from gofish_train.networks import built_in
from gofish_train.networks.model import PLAYING, Model, Weights

Saved = tuple[Weights, Mapping[str, Any]]
"""A checkpoint's tensors, each named `group/name`, and its metadata. The groups are:

- `network`, the saved policy's weights, and `current`, those of `mmd` before averaging;
- `q` and `reservoir`, the best response of `nfsp` and its sample of moves;
- `exploiter` and `snapshot:STEPS`, a league's;
- `adam:…`, `q-adam:…` and `exploiter-adam:…`, the optimisers' moments.
"""

LOSS, ENTROPY = "train/loss", "train/entropy"


class DivergedError(GoFishError):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"training has diverged ({what} is no longer finite): start again with a lower "
            "learning_rate"
        )


class Outcome(NamedTuple):
    """What came of one rollout and its update."""

    games: int
    """How many games against other agents ended."""
    wins: float
    """The learner's total win share in those."""
    metrics: dict[str, float]
    """`LOSS` is among them if anything was learnt."""


class Learner(abc.ABC):
    """An algorithm and all that its checkpoint keeps. It seeds the global generators.

    Args:
        saved: a checkpoint to go on from.
        workers: each has a learner, with the same weights and its own share of the games.
        make_model: in place of the config's network.
    """

    NAME: ClassVar[str]
    """As a policy's provenance gives it."""

    def __init__(
        self,
        config: Config,
        saved: Saved | None,
        workers: Workers,
        make_model: Callable[[], Model] | None = None,
    ) -> None:
        self.config, self.workers = config, workers
        before = saved[1].get("cpu_seconds", 0) if saved and workers.rank == 0 else 0
        self._began_cpu = time.process_time() - before
        self.steps: int = saved[1]["steps"] if saved else 0
        self.device = _device(config.device, workers.local_rank)
        self.make_model = make_model or _maker(config, saved[1] if saved else None, self.device)
        # A resumed run takes new streams, so that it does not play its first deals over again.
        stream = (workers.rank,) if workers.rank else ()
        seeds = np.random.SeedSequence([config.seed, self.steps], spawn_key=stream)
        self._seeds = seeds.generate_state(8).tolist()
        self._every_ruleset = Rulesets(config, self._seeds, workers)
        self.rulesets = self._every_ruleset.fixed
        self.models: dict[str, Model] = {}
        """Each model, by its group in a checkpoint. `PLAYING` must be one."""
        self.optimizers: dict[str, tuple[Model, torch.optim.Optimizer]] = {}
        """Each optimiser, after its model, by the prefix of its groups in a checkpoint."""
        self._snapshots: dict[int, Weights] = {}
        for seed in (random.seed, np.random.seed, torch.manual_seed):
            seed(self._seeds[0])
        self.build(self._seeds[0])
        if saved:
            groups: dict[str, dict[str, Any]] = {}
            for key, values in saved[0].items():
                group, _, name = key.partition("/")
                groups.setdefault(group, {})[name] = values
            self.restore(groups, saved[1])
        else:
            for ruleset in (one for one in self.rulesets if one.config.league):
                ruleset.league.rate_opponents()

    @abc.abstractmethod
    def build(self, seed: int) -> None:
        """Make each ruleset's games, and call `add_model`."""

    @abc.abstractmethod
    def learn(self, ruleset: Ruleset) -> Outcome:
        """Play one rollout, and learn from it."""

    def add_model(self, group: str, optimizer: str) -> tuple[Model, torch.optim.Optimizer]:
        """A new model and its Adam, which checkpoints keep under these names."""
        self.models[group] = model = self.make_model()
        adam = torch.optim.Adam(model.module.parameters(), eps=1e-5, fused=True)
        self.optimizers[optimizer] = model, adam
        return model, adam

    def scheduled(self, first: float, last: float | None) -> float:
        """A setting that moves in a straight line over the run, or with no `last`, stays."""
        ends = (first, first if last is None else last)
        return float(np.interp(self.steps / self.config.steps, (0, 1), ends))

    @property
    def learning_rate(self) -> float:
        return self.scheduled(self.config.learning_rate, self.config.final_learning_rate)

    @property
    def entropy(self) -> float:
        return self.scheduled(self.config.entropy, self.config.final_entropy)

    def improve(self) -> tuple[Ruleset, Outcome]:
        """One rollout and its update, under the next ruleset. Raises `DivergedError`."""
        config = self.config
        ruleset = self._every_ruleset.at(self.steps)
        outcome = self.learn(ruleset)
        self.workers.warm = True
        if not math.isfinite(outcome.metrics.get(LOSS, 0)):
            raise DivergedError("its loss")
        for model in self.models.values():
            if not all(one.isfinite().all() for one in model.module.parameters()):
                raise DivergedError("a weight")
            if config.has_own_network:  # such as BatchNorm's, which each worker's games move
                self.workers.copy_from_first(model.module.buffers())
        self.steps += config.rollout_size
        if due := [one.league for one in self.rulesets if self._wants_snapshot(one.config)]:
            self._take_snapshot(due)
        return ruleset, outcome

    def _wants_snapshot(self, config: Config) -> bool:
        return bool(config.league and self.has_passed(config.league.snapshot_every))

    def _take_snapshot(self, leagues: list[League]) -> None:
        self._snapshots[self.steps] = self.models[PLAYING].weights()
        snapshot = self.policy(self.config.sample)
        for league in leagues:
            league.add_snapshot(self.steps, snapshot)
        kept = {steps for ruleset in self.rulesets for steps in ruleset.league.snapshots}
        self._snapshots = {steps: self._snapshots[steps] for steps in sorted(kept)}

    def has_passed(self, interval: int) -> bool:
        """Whether the last rollout reached a multiple of `interval` steps."""
        return self.steps % interval < self.config.rollout_size

    def policy(self, sample: bool) -> ScoringAgent:
        """A copy of the run's policy as it is now."""
        return self.models[PLAYING].policy(sample)

    def state(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """A checkpoint's tensors and metadata, but for those of `Model.saving`. All must call."""
        groups = {group: model.weights() for group, model in self.models.items()}
        for prefix, (model, optimizer) in self.optimizers.items():
            for name, parameter in model.module.named_parameters():
                moments = optimizer.state.get(parameter, {}).items()
                groups[f"{prefix}:{name}"] = {key: values.cpu().numpy() for key, values in moments}
        groups |= {f"snapshot:{steps}": weights for steps, weights in self._snapshots.items()}
        tensors = {
            f"{group}/{name}": values for group in groups for name, values in groups[group].items()
        }
        leagues = [ruleset.league.to_json() for ruleset in self.rulesets]
        (cpu,) = self.workers.sum([time.process_time() - self._began_cpu]).round(1).tolist()
        return tensors, {"steps": self.steps, "leagues": leagues, "cpu_seconds": cpu}

    def restore(self, groups: Mapping[str, Weights], about: Mapping[str, Any]) -> None:
        """The inverse of `state`, with the tensors sorted into their groups."""
        for group, model in self.models.items():
            model.load_weights(groups[group])
        for prefix, (model, optimizer) in self.optimizers.items():
            adam = optimizer.state_dict()
            for index, (name, _) in enumerate(model.module.named_parameters()):
                # A weight that no loss has reached yet has no moments.
                if moments := groups.get(f"{prefix}:{name}"):
                    adam["state"][index] = {key: torch.tensor(moments[key]) for key in moments}
            optimizer.load_state_dict(adam)
        self._snapshots = {
            int(group.partition(":")[2]): weights
            for group, weights in groups.items()
            if group.startswith("snapshot:")
        }
        snapshots = {
            steps: self.models[PLAYING].policy(self.config.sample, weights)
            for steps, weights in self._snapshots.items()
        }
        for ruleset, standings in zip(self.rulesets, about["leagues"], strict=True):
            ruleset.league.restore(standings, snapshots)


def _maker(
    config: Config, saved: Mapping[str, Any] | None, device: torch.device
) -> Callable[[], Model]:
    if not config.has_own_network:
        return built_in.maker(config, saved, device)
    from gofish_train.networks import own  # which waits for the ONNX libraries

    return own.maker(config, saved, device)


def _device(name: str, local_rank: int) -> torch.device:
    """Refuse a missing device, where Stable-Baselines3 would use the CPU without a word."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda" and local_rank:  # a machine's workers take its cards in turn
        name = f"cuda:{local_rank % max(torch.cuda.device_count(), 1)}"
    device = torch.device(name)
    found = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": torch.backends.mps.is_available()}
    if (device.index or 0) >= found[device.type]:
        raise GoFishError(f"PyTorch finds no device {name!r} here: set device to cpu or auto")
    return device
