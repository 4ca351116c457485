"""A network as the learners hold it, whoever wrote it."""

import abc
import copy
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from gofish_agents.scoring import Masks, Observations, ScoringAgent, States
from gofish_env import Layout
from gofish_train.config.training import Config
from gofish_train.networks import ILLEGAL

Weights = Mapping[str, NDArray[Any]]

PLAYING = "network"
"""The checkpoint's group that holds the weights of the run's policy, whatever the algorithm."""

Actor = Callable[[Observations, Masks, States], tuple[Tensor, Tensor]]
"""`Model.outputs` on the CPU with no gradients. It moves the states on, in place."""


class Saving(NamedTuple):
    """A model's policy at one moment, ready to be stored."""

    tensors: Weights
    about: dict[str, Any]
    """With `tensors`, what a checkpoint needs beside the weights to load as an agent."""
    write: Callable[[Path], Path]
    """Takes the run's folder, and returns the policy's file."""
    needs_trust: bool = False
    """Whether loading that file runs the user's code."""


class Model(abc.ABC):
    """A module with `forward(observations, masks[, states])`, and how to play and store it.

    Our logits are [actions, batch], because sums over actions vectorise in that order.
    """

    reads_masks = True
    """False for a module that gives illegal actions the logit `ILLEGAL` unaided."""

    def __init__(self, module: nn.Module, config: Config, device: torch.device) -> None:
        self.module, self.config, self.device = module.to(device), config, device

    @abc.abstractmethod
    def policy(self, sample: bool, weights: Weights | None = None) -> ScoringAgent:
        """An agent with a copy of the weights as they are now, or with others."""

    @abc.abstractmethod
    def saving(self, provenance: Mapping[str, Any]) -> Saving: ...

    @abc.abstractmethod
    def weights(self) -> Weights:
        """A copy of every weight and buffer."""

    @abc.abstractmethod
    def load_weights(self, weights: Weights) -> None: ...

    def at(self, layout: Layout) -> nn.Module:
        """The module for one of the config's layouts."""
        return self.module

    def state_size(self, layout: Layout) -> int:
        return int(getattr(self.at(layout), "state_size", 0))

    def outputs(
        self, layout: Layout, observations: Observations, masks: Masks, states: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """For an update: the logits, with `ILLEGAL` for each action that is, and the values.

        Args:
            states: with a state, the first of what `advance` gave for these observations.
        """
        inputs = self._inputs(observations, masks, states)
        logits, values, *_ = self._in_mode(layout, training=True)(*inputs)
        return self._masked(logits, inputs[1]), values

    def advance(
        self, layout: Layout, observations: Observations, masks: Masks, states: Tensor
    ) -> tuple[Tensor, Tensor]:
        """For an update: the states that `outputs` needs, and those after these observations."""
        module = self._in_mode(layout, training=True)
        return states, module(*self._inputs(observations, masks, states))[2]

    def actor(self, layout: Layout) -> Actor:
        """For a rollout. Make a new one whenever the weights have changed."""

        @torch.no_grad()
        def act(observations: Observations, masks: Masks, states: States) -> tuple[Tensor, Tensor]:
            inputs = self._inputs(observations, masks, states if states.size else None)
            logits, values, *later = self._in_mode(layout, training=False)(*inputs)
            if later:
                states[:] = later[0].cpu().numpy()
            return self._masked(logits, inputs[1]).cpu(), values.cpu()

        return act

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.module = copy.deepcopy(self.module)
        return twin

    def _in_mode(self, layout: Layout, training: bool) -> nn.Module:
        if self.module.training != training:
            self.module.train(training)
        return self.at(layout)

    def _inputs(self, observations: Observations, masks: Masks, states: Any) -> list[Tensor]:
        given = (observations, masks.view(np.bool_), states)
        return [torch.as_tensor(one, device=self.device) for one in given if one is not None]

    def _masked(self, logits: Tensor, masks: Tensor) -> Tensor:
        return (logits.masked_fill(~masks, ILLEGAL) if self.reads_masks else logits).T
