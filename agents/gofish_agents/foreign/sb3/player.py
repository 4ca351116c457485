"""A Stable-Baselines3 network, behind the stages that its wrappers were, as an agent."""

import functools
import itertools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from gofish_agents.agent import Agent
from gofish_agents.foreign.models import ModelAgent
from gofish_agents.foreign.sb3.inputs import Rows, Stage
from gofish_agents.foreign.sb3.networks import Scorer, Standard
from gofish_agents.neural.networks import ACTIVATIONS, MAX_LAYERS, MAX_WIDTH, Network
from gofish_agents.neural.policy import Policy
from gofish_agents.scoring import Masks, States
from gofish_env import GoFishError, Layout
from gofish_env.errors import brief


def player(
    name: str, layout: Layout, stages: Sequence[Stage], network: Scorer, sample: bool = False
) -> Agent:
    """A `Policy` where one can hold it all, since that plays in compiled code."""
    if not stages and isinstance(network, Standard) and not network.cells:
        hidden = tuple(len(bias) for _, bias in network.layers[:-1])
        fits = 1 <= len(hidden) <= MAX_LAYERS and max(hidden) <= MAX_WIDTH
        if fits and network.activation in ACTIVATIONS:
            flat = Network("flat", hidden, network.activation)
            weights = dict(zip(flat.shapes(layout), itertools.chain(*network.layers), strict=True))
            return Policy(flat, weights, layout, sample=sample, name=name)
    stages = [*stages, network]
    memory = sum(stage.memory for stage in stages)
    state = np.zeros(memory, np.float32) if memory else None
    return ModelAgent(functools.partial(_through, name, stages), layout, sample, name, state)


def _through(
    name: str, stages: Sequence[Stage], rows: Rows, masks: Masks, states: States | None = None
) -> Any:
    """A seat's state is the memories of the stages, side by side."""
    rest, later = rows[:, :0] if states is None else states, []
    try:
        for stage in stages:
            rows, kept = stage(rows, rest[:, : stage.memory])
            rest = rest[:, stage.memory :]
            later.append(kept)
    except Exception as error:  # PyTorch's distributions raise on NaN, at great length
        cause = "it returned NaN" if re.search(r"\bnan\b", str(error)) else brief(error)
        raise GoFishError(f"agent {name} failed: {cause}") from error
    return rows if states is None else (rows, np.hstack(later, dtype=np.float32))
