"""An ONNX model as an agent."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gofish_agents.agent import Agent
from gofish_agents.foreign.models import ModelAgent, WithoutRules, nearest_layout
from gofish_agents.foreign.onnx.files import OnnxFile, read_model
from gofish_agents.foreign.onnx.metadata import Metadata, read_metadata
from gofish_agents.foreign.onnx.network import OnnxNetwork
from gofish_env import GoFishError, Layout, Rules
from gofish_env.io import as_flag, prefix_errors
from gofish_env.observations import OBSERVATIONS


def load_onnx(
    path: Path,
    find: Callable[[str], Path] | None,
    sample: object = None,
    observation: str | None = None,
) -> Agent:
    """As `from_bytes`, for a file. `find` gives its files of weights, if they are not beside it."""
    contents, weights = read_model(path, find)
    return from_bytes(contents, str(path), weights, sample, observation)


def from_bytes(
    contents: bytes,
    name: str,
    weights: Mapping[str, bytes] | None = None,
    sample: object = None,
    observation: str | None = None,
) -> Agent:
    """The model in an ONNX file, with illegal actions masked.

    Args:
        weights: the files that it names.
        sample: draw each action from the softmax of its scores. By default, as its metadata says.
        observation: the one that it was trained on, where neither metadata nor size tells.
    """
    with prefix_errors(name):
        file = OnnxFile(contents, weights or {})
        about = read_metadata(contents, file.properties)
        if observation is not None:
            observation = OBSERVATIONS.full_name(observation)
            if about.observation not in (None, observation):
                raise GoFishError(f"it was trained on {about.observation}, not {observation}")
            about = about._replace(observation=observation)
        if sample is not None and as_flag("sample", sample) != about.sample:
            about = about._replace(sample=not about.sample)
            name += f":sample={str(about.sample).lower()}"
        model = _Unfitted(name, OnnxNetwork(file, name), about)
    return model if about.rules is None else model.for_rules(about.rules)


class _Unfitted(WithoutRules):
    """Takes its rules from the game, and its observation from its size under them."""

    thread_safe = True

    def __init__(self, name: str, network: OnnxNetwork, about: Metadata) -> None:
        self.name, self._network, self._about = name, network, about
        self._latest: ModelAgent | None = None

    def for_rules(self, rules: Rules) -> Agent:
        player = self._latest
        if player is None or player.rules != rules:
            with prefix_errors(self.name):
                layout = self._layout(rules)
                scores = self._network.try_out(layout)
                if self._about.sample and _are_probabilities(scores):
                    raise GoFishError(
                        "its scores are probabilities, and sampling takes their softmax: export "
                        "their logarithms, or the logits"
                    )
            about, state = self._about, self._network.state
            player = ModelAgent(
                self._network, layout, about.sample, self.name, state, about.variants
            )
            player.thread_safe, self._latest = True, player
        return player

    def _layout(self, rules: Rules) -> Layout:
        size, named = self._network.size, self._about.observation
        length = self._about.history_length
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
        # With its length free, a history can fit by chance: the size of stacked frames, say.
        usual = [layout for layout in fitting if named or layout == Layout(rules, layout.name)]
        if len(usual) != 1:
            settings = " or ".join(f":observation={layout.name}" for layout in fitting)
            raise GoFishError(
                f"its {size} inputs do not tell what it was trained on: add {settings} to its "
                "name, if that is right"
            )
        return usual[0]


def _are_probabilities(scores: NDArray[Any]) -> bool:
    return bool((scores >= 0).all() and np.allclose(scores.sum(axis=1), 1, atol=2e-3))
