"""An ONNX model as an agent."""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gofish_agents.agent import Agent
from gofish_agents.description import Description
from gofish_agents.fitting import UnfittedAgent
from gofish_agents.foreign.input_sizes import has_usual_length, nearest_layout
from gofish_agents.foreign.onnx.external_weights import file_beside, with_weights_inside
from gofish_agents.foreign.onnx.metadata import read_metadata
from gofish_agents.foreign.onnx.network import OnnxNetwork
from gofish_agents.foreign.onnx.session import Session
from gofish_agents.scoring import Masks, Observations, Scores, ScoringAgent, States
from gofish_env import GoFishError, Layout, Rules
from gofish_env.io import as_flag, prefix_errors, read_bytes
from gofish_env.observations import OBSERVATIONS

MAX_BYTES = 2**31 - 1
"""This is protobuf's limit, and so that of a model and its weights together."""


class OnnxAgent(ScoringAgent):
    """This agent plays an ONNX model whose rules and observation are known."""

    thread_safe = True
    _critic_may_read_masks = True

    def __init__(self, network: OnnxNetwork, description: Description, name: str) -> None:
        super().__init__(description, name, network.state)
        self.has_critic = network.has_values
        self._network = network

    def forward(
        self, observations: Observations, masks: Masks, states: States
    ) -> tuple[Scores, States]:
        with prefix_errors(self.name):
            return self._network.forward(observations, masks, states)

    def _values(
        self, observations: Observations, masks: Masks, states: States
    ) -> NDArray[np.float32]:
        with prefix_errors(self.name):
            return self._network.values(observations, masks, states)


def load_onnx(
    path: Path,
    name: str,
    find: Callable[[str], Path] | None,
    sample: object = None,
    observation: str | None = None,
) -> Agent:
    """Do as `from_bytes` does, for a file. `find` gives any weights that are not beside it."""
    contents = read_bytes(path, MAX_BYTES)
    with prefix_errors(path):
        whole = with_weights_inside(
            contents, find or functools.partial(file_beside, path), MAX_BYTES
        )
    return from_bytes(whole, name, sample, observation)


def from_bytes(
    contents: bytes, name: str, sample: object = None, observation: str | None = None
) -> Agent:
    """Make an agent of an ONNX model. One that records no rules must be told them.

    Args:
        sample: draw each action from the softmax of its scores. By default, as its metadata says.
        observation: the one that it was trained on, where neither metadata nor size tells.
    """
    with prefix_errors(name):
        session = Session(contents)
        description = read_metadata(contents, session.properties)
        if observation is not None:
            observation = OBSERVATIONS.full_name(observation)
            if description.observation not in (None, observation):
                raise GoFishError(f"it was trained on {description.observation}, not {observation}")
            description = dataclasses.replace(description, observation=observation)
        if sample is not None:
            description = dataclasses.replace(description, sample=as_flag("sample", sample))
        make = functools.partial(_agent_for, OnnxNetwork(session), description, name)
    if description.rules is None:
        return UnfittedAgent(name, make, needs_rules=True, thread_safe=True)
    return make(description.rules)


def _agent_for(network: OnnxNetwork, about: Description, name: str, rules: Rules) -> OnnxAgent:
    with prefix_errors(name):
        layout = _layout(network.size, about, rules)
        scores = network.try_out(layout)
        if about.sample and _are_probabilities(scores):
            raise GoFishError(
                "its scores are probabilities, and sampling takes their softmax: export "
                "their logarithms, or the logits"
            )
    whole = Description.of(layout, about.sample, about.variants, provenance=about.provenance)
    return OnnxAgent(network, whole, name)


def _layout(size: int | None, about: Description, rules: Rules) -> Layout:
    """Find the observation that has the size of the model's input under these rules."""
    named = about.observation
    length = about.history_length
    if named is None and size is None:
        raise GoFishError("its input has no fixed size: add :observation=NAME to its name")
    layouts = [
        Layout(rules, name, length) if length or not size else nearest_layout(rules, name, size)
        for name in ([named] if named else OBSERVATIONS)
    ]
    fitting = [layout for layout in layouts if size in (None, layout.size)]
    if not fitting:
        sizes = [Layout(rules, layout.name, length) for layout in layouts]
        raise GoFishError(
            f"it takes {size} numbers, but in this game ({rules}) "
            + ", ".join(f"{layout.name} has {layout.size}" for layout in sizes)
            + ". Play it under the rules that it was trained on"
        )
    usual = [layout for layout in fitting if named or has_usual_length(layout)]
    if len(usual) != 1:
        settings = " or ".join(f":observation={layout.name}" for layout in fitting)
        raise GoFishError(
            f"its {size} inputs do not tell what it was trained on: add {settings} to its "
            "name, if that is right"
        )
    return usual[0]


def _are_probabilities(scores: NDArray[Any]) -> bool:
    return bool((scores >= 0).all() and np.allclose(scores.sum(axis=1), 1, atol=2e-3))
