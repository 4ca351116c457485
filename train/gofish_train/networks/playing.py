"""Playing with a module that is being trained, whether it is ours or a user's."""

import copy
from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from gofish_agents.foreign.torch_modules import ModuleAgent
from gofish_agents.scoring import ScoringAgent
from gofish_env import GoFishError, Layout
from gofish_train.config.training import Config
from gofish_train.networks import ILLEGAL, BuiltInNetwork, compiled_actor
from gofish_train.networks.base import is_built_in
from gofish_train.networks.compiled import Floats


class Actor(Protocol):
    """A network without gradients, from NumPy arrays to its logits, values and next states."""

    def __call__(
        self, observations: Floats, masks: NDArray[np.int8], states: Floats | None = None
    ) -> tuple[Floats, Floats, Floats]: ...


class DivergedError(GoFishError):
    """A number of the training is no longer finite."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"training has diverged ({what} is no longer finite): start again with a lower "
            "learning_rate, and with start_from set to this run if it has a checkpoint"
        )


def state_size(module: nn.Module) -> int:
    """Return the length of a module's hidden state, which is 0 if it declares none."""
    return int(getattr(module, "state_size", 0))


def masks_itself(module: nn.Module) -> bool:
    """Return whether a module gives every illegal action the logit `ILLEGAL` unaided."""
    return is_built_in(module) and module.masks_itself


def set_layout(module: nn.Module, layout: Layout) -> None:
    """Switch each of our networks within a module to the rules of another layout."""
    for part in module.modules():
        if isinstance(part, BuiltInNetwork):
            part.layout = layout


def actor(module: nn.Module, threads: int) -> Actor:
    """Return the fastest way to run a module, with its weights as they are now."""
    compiled = compiled_actor(module, threads)
    device = next(module.parameters()).device

    def act(
        observations: Floats, masks: NDArray[np.int8], states: Floats | None = None
    ) -> tuple[Floats, Floats, Floats]:
        if states is None:
            states = np.zeros((len(masks), 0), np.float32)
        if compiled:
            return compiled(observations, masks, states)
        legal = torch.as_tensor(masks.view(np.bool_), device=device)
        inputs = [torch.as_tensor(observations, device=device), legal]
        if states.size:
            inputs.append(torch.as_tensor(states, device=device))
        with torch.no_grad():
            logits, values, *later = module(*inputs)
            logits = logits.masked_fill(~legal, ILLEGAL)
        next_states = later[0].cpu().numpy() if later else states
        return logits.cpu().numpy(), values.cpu().numpy(), next_states

    return act


def as_policy(
    module: nn.Module,
    config: Config,
    sample: bool,
    provenance: Mapping[str, Any] | None = None,
) -> ScoringAgent:
    """Return an agent that plays with a copy of a module's weights as they are now."""
    if not is_built_in(module):
        return as_module_agent(module, config, sample, provenance)
    main = config.main_rules
    present = module.layout
    module.layout = config.layouts[0]
    policy = module.to_policy(
        sample,
        table_sizes=[rules.players for rules in main],
        variants=[layout.rules for layout in config.layouts[len(main) :]],
        any_rules=config.has_random_rules,
        provenance=provenance,
    )
    module.layout = present
    return policy


def as_module_agent(
    module: nn.Module,
    config: Config,
    sample: bool,
    provenance: Mapping[str, Any] | None = None,
    source: str | None = None,
) -> ModuleAgent:
    """Return an agent that PyTorch plays, with a copy of a module on the CPU."""
    return ModuleAgent(
        copy.deepcopy(module).cpu().eval(),
        config.layouts[0],
        sample=sample,
        provenance=provenance,
        source=source,
        settings=config.network_settings,
    )


def make_repeatable(module: nn.Module) -> None:
    """Put a module in the one mode that it keeps for both rollouts and updates.

    An update compares a move's probability with the one that it was played with, so the same
    weights must give the same outputs. Dropout is therefore off, and BatchNorm uses its running
    statistics, which `update_statistics` moves between rollouts.
    """
    module.eval()
    for part in module.modules():
        if isinstance(part, nn.RNNBase):  # cuDNN gives gradients only in training mode
            part.dropout = 0
            part.train()


def update_statistics(
    module: nn.Module, observations: Floats, masks: NDArray[np.int8], states: Floats
) -> None:
    """Run a module once with its layers that have buffers, such as BatchNorm, in training mode."""
    keepers = [part for part in module.modules() if [*part.buffers(recurse=False)]]
    if not keepers or is_built_in(module) or len(observations) < 2:
        return
    for part in keepers:
        part.training = True
    actor(module, 1)(observations, masks, states)
    make_repeatable(module)
