"""A Stable-Baselines3 network, behind the stages that its wrappers were, as an agent."""

import itertools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from gofish_agents.agent import Agent
from gofish_agents.foreign.sb3.inputs import Rows, Stage
from gofish_agents.foreign.sb3.networks import Scorer, Standard
from gofish_agents.neural.networks import ACTIVATIONS, MAX_LAYERS, MAX_WIDTH, Network
from gofish_agents.neural.policy import Policy, check_fit
from gofish_agents.scoring import Masks, Observations, ScoringAgent, States
from gofish_env import GoFishError, Layout, Rules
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
    return _Staged(name, layout, [*stages, network], sample)


class _Staged(ScoringAgent):
    """Its state is the memories of its stages, side by side."""

    def __init__(self, name: str, layout: Layout, stages: list[Stage], sample: bool) -> None:
        super().__init__(layout.name, layout.history_length, sample)
        self.name, self._stages = name, stages
        self.rules = self._last_checked = layout.rules
        memory = sum(stage.memory for stage in stages)
        self.state = np.zeros(memory, np.float32) if memory else None

    def for_rules(self, rules: Rules) -> Agent:
        check_fit(self.name, self.rules, rules)
        self._last_checked = rules
        return self

    def scores(self, rules: Rules, observations: Observations, masks: Masks) -> Rows:
        return self.recur(rules, observations, masks, observations[:, :0])[0]

    def recur(
        self, rules: Rules, observations: Observations, masks: Masks, states: States
    ) -> tuple[Rows, States]:
        if rules != self._last_checked:
            self.for_rules(rules)
        rows: Any = observations
        later = []
        try:
            for stage in self._stages:
                rows, kept = stage(rows, states[:, : stage.memory])
                states = states[:, stage.memory :]
                later.append(kept)
        except Exception as error:  # PyTorch's distributions raise on NaN, at great length
            cause = "it returned NaN" if re.search(r"\bnan\b", str(error)) else brief(error)
            raise GoFishError(f"agent {self.name} failed: {cause}") from error
        return rows, np.hstack(later, dtype=np.float32)
