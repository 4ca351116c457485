"""A Stable-Baselines3 network, behind the stages that its wrappers were, as an agent."""

import contextlib
import itertools
import re
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from gofish_agents.description import Description
from gofish_agents.foreign.sb3.inputs import Rows, Stage
from gofish_agents.foreign.sb3.networks import Scorer, Standard
from gofish_agents.neural.networks import ACTIVATIONS, MAX_LAYERS, MAX_WIDTH, Network
from gofish_agents.neural.policy import Policy
from gofish_agents.scoring import Masks, Observations, Scores, ScoringAgent, States
from gofish_env import GoFishError, Layout
from gofish_env.errors import brief


def player(
    name: str, layout: Layout, stages: Sequence[Stage], network: Scorer, sample: bool = False
) -> ScoringAgent:
    """Give a `Policy` where one can hold the whole model, since that plays in compiled code."""
    if not stages and isinstance(network, Standard) and not network.cells:
        hidden = tuple(len(bias) for _, bias in network.layers[:-1])
        fits = 1 <= len(hidden) <= MAX_LAYERS and max(hidden) <= MAX_WIDTH
        if fits and network.activation in ACTIVATIONS:
            flat = Network("flat", hidden, network.activation)
            weights = dict(zip(flat.shapes(layout), itertools.chain(*network.layers), strict=True))
            critic_shapes = flat.critic_shapes(layout)
            critic = list(itertools.chain(*network.critic))
            if [values.shape for values in critic] == list(critic_shapes.values()):
                weights.update(zip(critic_shapes, critic, strict=True))
            return Policy(flat, weights, layout, sample=sample, name=name)
    return SB3Agent(stages, network, Description.of(layout, sample), name)


def our_player(name: str, layout: Layout, ours: Policy, sample: bool = False) -> ScoringAgent:
    """Give the agent for a `SharedPolicy` or a `FlatPolicy` that last trained on `layout`.

    A shared network makes its features by the rules that it was built for, even after `set_env`
    has moved it to others. To play as it trained, it must go on doing so.
    """
    if ours.network.shared and ours.rules != layout.rules:
        return SB3Agent([], _UnderFirstRules(ours), Description.of(layout, sample), name)
    return Policy(ours.network, ours.weights, layout, sample=sample, name=name)


class _UnderFirstRules(Scorer):
    def __init__(self, policy: Policy) -> None:
        self.has_critic = policy.has_critic
        self._policy = policy

    def __call__(self, rows: Rows, kept: Rows) -> tuple[Rows, Rows]:
        return self._policy.forward(rows, np.zeros(0, np.int8), kept)  # it reads no masks

    def values(self, rows: Rows) -> Rows:
        return self._policy.values(rows)


class SB3Agent(ScoringAgent):
    """This agent runs the stages and then the network. Its state is their memories, in order."""

    def __init__(
        self, stages: Sequence[Stage], network: Scorer, description: Description, name: str
    ) -> None:
        memory = sum(stage.memory for stage in (*stages, network))
        super().__init__(description, name, np.zeros(memory, np.float32))
        self.has_critic = network.has_critic
        self._stages = stages
        self._network = network

    def forward(
        self, observations: Observations, masks: Masks, states: States
    ) -> tuple[Scores, States]:
        with self._short_errors():
            return _through([*self._stages, self._network], observations, states)

    def _values(
        self, observations: Observations, masks: Masks, states: States
    ) -> NDArray[np.float32]:
        with self._short_errors():
            return self._network.values(_through(self._stages, observations, states)[0])

    @contextlib.contextmanager
    def _short_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # PyTorch's distributions raise on NaN, at great length
            cause = "it returned NaN" if re.search(r"\bnan\b", str(error)) else brief(error)
            raise GoFishError(f"agent {self.name} failed: {cause}") from error


def _through(stages: Sequence[Stage], rows: Rows, states: States) -> tuple[Rows, States]:
    memories = [states[:, :0]]
    start = 0
    for stage in stages:
        rows, memory = stage(rows, states[:, start : start + stage.memory])
        memories.append(memory)
        start += stage.memory
    return rows, np.hstack(memories, dtype=np.float32)
