"""Refusing a user's algorithm that would leave a weight untrained, or could not be resumed."""

from typing import Any

import torch
from torch import Tensor, nn

from gofish_env import GoFishError
from gofish_train.algorithms import state
from gofish_train.algorithms.algorithm import Algorithm, parameters_of


class UpdateChecks:
    """These checks compare an algorithm after each update with what its `setup` made."""

    def __init__(self, algorithm: Algorithm) -> None:
        self._algorithm = algorithm
        self._shapes = _shapes_of(algorithm)
        self._parameters = {*state.modules_of(algorithm).parameters()}
        self._first_weights = {
            name: weight.detach().clone()
            for name, weight in _weights_of(algorithm).items()
            if not nn.parameter.is_lazy(weight)
        }
        self._stepped: set[torch.optim.Optimizer] = set()
        for optimizer in optimizers_of(algorithm):
            optimizer.register_step_post_hook(lambda one, *_: self._stepped.add(one))

    def after_update(self, has_descended: bool) -> None:
        """Raise `GoFishError`, which names the attribute and says what to write instead."""
        self._check_nothing_is_late()
        self._check_can_be_rebuilt()
        if has_descended and self._first_weights:
            self._check_gradients_are_used()
            self._first_weights = {}

    def _check_nothing_is_late(self) -> None:
        for name, parameter in state.modules_of(self._algorithm).named_parameters():
            if parameter.requires_grad and parameter not in self._parameters:
                raise GoFishError(
                    f"self.{name} was made too late to be trained: make it in setup(). To renew a "
                    "target network, call its load_state_dict"
                )

    def _check_can_be_rebuilt(self) -> None:
        """Resuming loads each module and optimiser into the one that `setup` makes."""
        shapes = _shapes_of(self._algorithm)
        for name in sorted(shapes.keys() | self._shapes.keys()):
            first = self._shapes.get(name)
            now = shapes.get(name)
            if first is None or now is None or not _fits(first, now):
                raise GoFishError(
                    f"self.{name} is not as setup() made it, so a resumed run could not load it: "
                    "make it in setup() at its full size, or name the attribute in `unsaved`"
                )

    def _check_gradients_are_used(self) -> None:
        stepped = {one for optimizer in self._stepped for one in parameters_of(optimizer)}
        for name, weight in _weights_of(self._algorithm).items():
            first = self._first_weights.get(name)
            if first is None or weight in stepped or weight.grad is None:
                continue
            if weight.grad.any() and torch.equal(weight, first):
                raise GoFishError(
                    f"self.{name} is part of a loss, but no optimiser steps it. To train it, pass "
                    "its optimiser to self.descend(loss, optimizer), or make it an nn.Parameter or "
                    "a module and leave it to self.optimizer. Otherwise call requires_grad_(False)"
                )


def optimizers_of(algorithm: Algorithm) -> list[torch.optim.Optimizer]:
    """List the optimisers among an algorithm's attributes."""
    return [one for one in vars(algorithm).values() if isinstance(one, torch.optim.Optimizer)]


def _weights_of(algorithm: Algorithm) -> dict[str, Tensor]:
    """Return every tensor that can have a gradient, by its name in the algorithm."""
    weights: dict[str, Tensor] = dict(state.modules_of(algorithm).named_parameters())
    weights |= {name: one for name, one in vars(algorithm).items() if isinstance(one, Tensor)}
    return {name: one for name, one in weights.items() if one.requires_grad and one.is_leaf}


def _shapes_of(algorithm: Algorithm) -> dict[str, dict[str, Any]]:
    """Return each saved attribute that has a `state_dict`, and for a module its tensors' shapes.

    A lazy layer has no shape until it is first run, and any shape loads into it.
    """
    shapes: dict[str, dict[str, Any]] = {}
    for name, value in state.saved_attributes(algorithm):
        if isinstance(value, nn.Module):
            shapes[name] = {
                key: None if nn.parameter.is_lazy(one) else getattr(one, "shape", None)
                for key, one in value.state_dict().items()
            }
        elif hasattr(value, "state_dict"):
            shapes[name] = {}
    return shapes


def _fits(first: dict[str, Any], now: dict[str, Any]) -> bool:
    return first.keys() == now.keys() and all(first[key] in (None, now[key]) for key in first)
