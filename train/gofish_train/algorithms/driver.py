"""What the trainer does around an algorithm: it makes it, moves its schedules and checks it."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from gofish_env import Layout
from gofish_train.algorithms import checking, state
from gofish_train.algorithms.algorithm import Algorithm, Context, parameters_of
from gofish_train.algorithms.rollouts import Rollout
from gofish_train.config.training import Config
from gofish_train.distributed.group import WorkerGroup
from gofish_train.networks import playing
from gofish_train.networks.playing import DivergedError

_HAS_OWN_RATE = "has_own_learning_rate"
"""This key marks a group of an optimiser's parameters, so checkpoints keep the mark."""


class Driver:
    """A driver holds one algorithm. Call `prepare` before each rollout, and `update` after it.

    Args:
        kind: the algorithm's class.
        seed: this seeds the algorithm's `rng`.
        make_network: makes a module as the config describes it.
    """

    def __init__(
        self,
        kind: type[Algorithm],
        config: Config,
        workers: WorkerGroup,
        device: torch.device,
        seed: int,
        make_network: Callable[[], nn.Module],
    ) -> None:
        self._make_network = make_network
        self.networks: list[nn.Module] = []
        """These are all the modules that the algorithm has asked for, with `network` first."""
        rng = np.random.default_rng(seed)
        self._context = Context(config, workers, device, rng, self._new_network, config.layouts[0])
        self.algorithm = algorithm = kind(self._context)
        algorithm.setup()

        modules = state.modules_of(algorithm).to(device)
        if "optimizer" not in vars(algorithm):
            taken = {
                parameter
                for optimizer in checking.optimizers_of(algorithm)
                for parameter in parameters_of(optimizer)
            }
            rest = [one for one in modules.parameters() if one.requires_grad and one not in taken]
            if rest:
                algorithm.optimizer = algorithm.new_optimizer(*rest)
        self._mark_own_learning_rates()
        self._checks = checking.UpdateChecks(algorithm) if config.has_own_algorithm else None

    def prepare(
        self, layout: Layout, steps: int, progress: float, entropy: float | None = None
    ) -> None:
        """Bring the algorithm's rules and schedules up to date.

        Args:
            entropy: for the next rollout, this takes the place of the config's.
        """
        context = self._context
        if layout != context.layout:
            playing.set_layout(state.modules_of(self.algorithm), layout)
        context.layout = layout
        context.steps = steps
        context.progress = progress
        context.entropy = entropy
        context.logged.clear()
        context.losses.clear()
        for optimizer in context.scheduled_optimizers:
            for group in optimizer.param_groups:
                if not group.get(_HAS_OWN_RATE):
                    group["lr"] = self.algorithm.learning_rate

    def update(self, rollout: Rollout) -> dict[str, float]:
        """Let the algorithm learn from a rollout, and return what it logged."""
        algorithm = self.algorithm
        context = self._context
        algorithm.update(rollout)
        self._mark_own_learning_rates()

        metrics = self._metrics()
        if not math.isfinite(metrics.get("loss", 0)):
            raise DivergedError("its loss")
        modules = state.modules_of(algorithm)
        if not all(parameter.isfinite().all() for parameter in modules.parameters()):
            raise DivergedError("a weight")
        if self._checks:
            self._checks.after_update(has_descended=bool(context.losses))

        if context.config.has_own_network or context.config.has_own_algorithm:
            latest = rollout.observations[-1], rollout.masks[-1], rollout.states[-1]
            for network in modules.children():
                if network in self.networks:
                    playing.update_statistics(network, *latest)
            context.workers.copy_from_first(modules.buffers())  # each worker's games moved them
        return {f"train/{name}": value for name, value in metrics.items()}

    def _new_network(self) -> nn.Module:
        self.networks.append(self._make_network())
        return self.networks[-1]

    def _mark_own_learning_rates(self) -> None:
        """Take a group of parameters off the config's schedule once the algorithm sets its rate."""
        for optimizer in self._context.scheduled_optimizers:
            for group in optimizer.param_groups:
                if group["lr"] != self.algorithm.learning_rate:
                    group[_HAS_OWN_RATE] = True

    def _metrics(self) -> dict[str, float]:
        context = self._context
        metrics = {}
        if isinstance(main := vars(self.algorithm).get("optimizer"), torch.optim.Optimizer):
            metrics["learning_rate"] = float(main.param_groups[0]["lr"])
        if context.losses:
            metrics["loss"] = sum(float(np.mean(losses)) for losses in context.losses.values())
        return metrics | {name: float(np.mean(values)) for name, values in context.logged.items()}
