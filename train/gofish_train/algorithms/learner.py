"""What every algorithm shares: the network, the tables and leagues, schedules and checkpoints."""

import abc
import dataclasses
import math
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch

from gofish_agents import Policy, load
from gofish_agents.neural.networks import ARCHITECTURES, CRITIC, Network
from gofish_agents.neural.tensor_files import Tensors
from gofish_env import GoFishError, Layout
from gofish_env.io.files import blaming
from gofish_train.algorithms.league import League
from gofish_train.config.training import Config
from gofish_train.networks.actor_critic import ActorCritic

Saved = tuple[Tensors, Mapping[str, Any]]
"""A checkpoint's tensors, each named `group/name`, and its metadata."""

PLAYING = "network"
"""The group that holds the weights of the run's policy, whatever the algorithm."""
ADAM: dict[str, Any] = {"eps": 1e-5, "fused": True}
LOSS = "train/loss"


class DivergedError(GoFishError):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"training has diverged ({what} is no longer finite): start again with a lower "
            "learning_rate"
        )


class Table(NamedTuple):
    """The rules, or a variant of them, at one table size."""

    layout: Layout
    league: League


class Outcome(NamedTuple):
    """What came of one rollout and its update."""

    games: int
    """How many games against other agents ended."""
    wins: float
    """The learner's total win share in those."""
    figures: dict[str, float]
    """For TensorBoard. `LOSS` is among them if anything was learnt."""


class Learner(abc.ABC):
    """An algorithm and all that its checkpoint keeps. It seeds PyTorch's global generator.

    Args:
        saved: a checkpoint to go on from.
    """

    NAME: ClassVar[str]
    """As a policy's provenance gives it."""

    def __init__(self, config: Config, saved: Saved | None) -> None:
        self.config = config
        self.steps: int = saved[1]["steps"] if saved else 0
        start = _starting_policy(config) if config.start_from and not saved else None
        self.network = Network(**saved[1]["network"]) if saved else _network(config, start)
        self.device = _device(config.device)
        # A resumed run takes new streams, so that it does not play its first deals over again.
        self._seeds = np.random.SeedSequence([config.seed, self.steps]).generate_state(8).tolist()
        self.tables = [
            Table(layout, League(config, layout.rules, self._seeds[7] + place))
            for place, layout in enumerate(config.layouts)
        ]
        self.nets: dict[str, ActorCritic] = {}
        """Each network, by its group in a checkpoint. `PLAYING` must be one."""
        self.optimizers: dict[str, tuple[ActorCritic, torch.optim.Optimizer]] = {}
        """Each optimiser, after its network, by the prefix of its groups in a checkpoint."""
        torch.manual_seed(self._seeds[0])
        self.build(self._seeds[0])
        for table in self.tables if config.league and not saved else ():
            table.league.rate_opponents()
        if start:
            for net in self.nets.values():
                own = net.weights()
                if "notes.1.weight" in own:  # a shared network's play, until the notes are of use
                    own["notes.1.weight"][:] = 0
                playing = {name: one for name, one in own.items() if not name.startswith(CRITIC)}
                net.load_weights(playing | start.weights)
        if saved:
            groups: dict[str, dict[str, Any]] = {}
            for key, values in saved[0].items():
                group, _, name = key.partition("/")
                groups.setdefault(group, {})[name] = values
            self.restore(groups, saved[1])

    @abc.abstractmethod
    def build(self, seed: int) -> None:
        """Make each table's games, and fill `nets` and `optimizers`."""

    @abc.abstractmethod
    def learn(self, table: Table) -> Outcome:
        """Play one rollout at a table, and learn from it."""

    def deal_seed(self, table: Table) -> int:
        rules = table.layout.rules
        variant = 0 if rules in self.config.main_rules else self.config.layouts.index(table.layout)
        return int(self._seeds[rules.players] << 32 | self._seeds[1] ^ variant << 1)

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

    def improve(self) -> tuple[Table, Outcome]:
        """One rollout and its update, at the next table. Raises `DivergedError`."""
        config = self.config
        table = self.tables[self.steps // config.rollout_size % len(self.tables)]
        outcome = self.learn(table)
        if not math.isfinite(outcome.figures.get(LOSS, 0)):
            raise DivergedError("its loss")
        if not all(one.isfinite().all() for net in self.nets.values() for one in net.parameters()):
            raise DivergedError("a weight")
        self.steps += config.rollout_size
        if config.league and self.has_passed(config.league.snapshot_every):
            snapshot = self.policy(config.sample)
            for each in self.tables:
                each.league.add_snapshot(self.steps, snapshot)
        return table, outcome

    def has_passed(self, interval: int) -> bool:
        """Whether the last rollout reached a multiple of `interval` steps."""
        return self.steps % interval < self.config.rollout_size

    def policy(self, sample: bool, weights: Tensors | None = None, **more: Any) -> Policy:
        """The run's policy as it is now, or with other weights."""
        weights = weights or self.nets[PLAYING].weights()
        main, layouts = self.config.main_rules, self.config.layouts
        more["table_sizes"] = [rules.players for rules in main]
        more["variants"] = [layout.rules for layout in layouts[len(main) :]]
        return Policy(self.network, weights, layouts[0], sample=sample, **more)

    def state(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """A checkpoint's tensors and metadata."""
        groups: dict[str, Tensors] = {group: net.weights() for group, net in self.nets.items()}
        for prefix, (net, optimizer) in self.optimizers.items():
            for name, parameter in net.named_parameters():
                moments = optimizer.state.get(parameter, {}).items()
                groups[f"{prefix}:{name}"] = {key: values.cpu().numpy() for key, values in moments}
        for table in self.tables:
            for steps, snapshot in table.league.snapshots.items():
                assert isinstance(snapshot, Policy)
                groups[f"snapshot:{steps}"] = snapshot.weights
        tensors = {
            f"{group}/{name}": values for group in groups for name, values in groups[group].items()
        }
        leagues = [table.league.to_json() for table in self.tables]
        return tensors, {"steps": self.steps, "network": vars(self.network), "leagues": leagues}

    def restore(self, groups: Mapping[str, Tensors], about: Mapping[str, Any]) -> None:
        """The inverse of `state`, with the tensors sorted into their groups."""
        for group, net in self.nets.items():
            net.load_weights(groups[group])
        for prefix, (net, optimizer) in self.optimizers.items():
            adam = optimizer.state_dict()
            for index, (name, _) in enumerate(net.named_parameters()):
                # A weight that no loss has reached yet has no moments.
                if moments := groups.get(f"{prefix}:{name}"):
                    adam["state"][index] = {key: torch.tensor(moments[key]) for key in moments}
            optimizer.load_state_dict(adam)
        snapshots = {
            int(group.partition(":")[2]): self.policy(self.config.sample, weights)
            for group, weights in groups.items()
            if group.startswith("snapshot:")
        }
        for table, standings in zip(self.tables, about["leagues"], strict=True):
            table.league.restore(standings, snapshots)


def _device(name: str) -> torch.device:
    """Refuse a missing device, where Stable-Baselines3 would use the CPU without a word."""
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
    usual = ARCHITECTURES[ARCHITECTURES.full_name(config.network)].hidden
    hidden = config.hidden or (start.network.hidden if start else usual)
    network, layout = Network(config.network, hidden, config.activation), config.layouts[0]
    grows = start and start.network.kind == "shared-v0" and network.recurrent
    like = dataclasses.replace(network, kind="shared-v0") if grows else network
    wanted = (like, layout.name, layout.history_length)
    if start and (start.network, start.observation, start.history_length) != wanted:
        raise GoFishError(
            f"start_from: {start.name} is {start.network} on {start.observation}, but the config "
            f"asks for {network} on {layout.name}: make the config match"
        )
    return network
