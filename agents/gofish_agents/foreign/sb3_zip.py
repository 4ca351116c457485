"""A Stable-Baselines3 `.zip` as an agent. An archive records no rules, so the game gives them."""

import contextlib
import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gofish_agents.agent import Agent
from gofish_agents.foreign import sb3_files
from gofish_agents.neural.networks import ACTIVATIONS, MAX_LAYERS, MAX_WIDTH, Network
from gofish_agents.neural.policy import Policy
from gofish_agents.scoring import FunctionAgent
from gofish_env import GoFishError, Layout, Rules, View
from gofish_env._input.files import StrPath, blaming, read_bytes
from gofish_env._input.values import as_flag
from gofish_env.layouts import MAX_HISTORY_LENGTH
from gofish_env.observing import history
from gofish_env.rules import MAX_PLAYERS, PRESETS

MAX_ZIP_BYTES = 2**30


def load_zip(
    path: StrPath, observation: str | None = None, sample: object = False, trust: object = False
) -> Agent:
    """The policy in an archive, with illegal actions masked.

    Args:
        observation: the one that it was trained on, where its size leaves doubt.
        sample: draw each action from the softmax of its scores, instead of taking the best.
        trust: if it is not a standard MLP, unpickle it. That runs any code that it holds.
    """
    contents = read_bytes(path, MAX_ZIP_BYTES)
    with blaming(path):
        sample, trust = as_flag("sample", sample), as_flag("trust", trust)
        observation = None if observation is None else Layout(Rules(), observation).name
        try:
            saved = sb3_files.read_standard(contents)
        except sb3_files.NotStandardError as reason:
            if not trust:
                raise GoFishError(
                    f"not a standard MLP: {reason}. Loading it runs code from the file. If you "
                    "trust its author, add :trust=true to its name"
                ) from None
            saved = sb3_files.read_trusted(contents)
    return _Archive(f"{path}:sample=true" if sample else str(path), saved, observation, sample)


class _Archive(Agent):
    def __init__(
        self, name: str, saved: sb3_files.Saved, observation: str | None, sample: bool
    ) -> None:
        self.name, self._saved, self._observation, self._sample = name, saved, observation, sample
        self._seated: dict[Rules, Agent] = {}

    def act(self, view: View, rng: np.random.Generator) -> int:
        return self.for_rules(view.rules).act(view, rng)

    def act_batch(
        self, views: Sequence[View], rngs: Sequence[np.random.Generator]
    ) -> Sequence[int]:
        return self.for_rules(views[0].rules).act_batch(views, rngs) if views else []

    def probabilities(self, view: View) -> NDArray[np.float64]:
        return self.for_rules(view.rules).probabilities(view)

    def for_rules(self, rules: Rules) -> Agent:
        if rules not in self._seated:
            with blaming(self.name):
                self._seated[rules] = self._player(self._layout(rules))
        return self._seated[rules]

    def _layout(self, rules: Rules) -> Layout:
        saved, layout = self._saved, _fitting_layout(self._saved, rules)
        if layout is None:
            raise GoFishError(
                f"its {saved.inputs} inputs and {saved.actions} actions fit no observation of "
                f"this game ({rules}). Play it under the rules that it was trained on"
                + _likely_rules(saved)
            )
        if self._observation not in (None, layout.name):
            raise GoFishError(
                f"its {saved.inputs} inputs are those of {layout.name} under these rules, "
                f"not of {self._observation}"
            )
        # With the length free, a size can fit by chance: that of stacked frames, say.
        if self._observation is None and layout.history_length not in (
            0,
            history.V0.history_length,
        ):
            raise GoFishError(
                f"its {saved.inputs} inputs may be a history of {layout.history_length} events. "
                "If so, add :observation=history to its name"
            )
        return layout

    def _player(self, layout: Layout) -> Agent:
        """A `Policy` where one can hold the network, since that plays in compiled code."""
        saved, name, sample = self._saved, self.name, self._sample
        hidden = tuple(len(bias) for _, bias in saved.layers[:-1])
        fits = 1 <= len(hidden) <= MAX_LAYERS and max(hidden) <= MAX_WIDTH
        if not fits or saved.activation not in ACTIVATIONS:
            length = layout.history_length
            return FunctionAgent(
                saved.scores, layout.name, history_length=length, sample=sample, name=name
            )
        network = Network("flat", hidden, saved.activation)
        weights = dict(zip(network.shapes(layout), itertools.chain(*saved.layers), strict=True))
        return Policy(network, weights, layout, sample=sample, name=name)


def _fitting_layout(saved: sb3_files.Saved, rules: Rules) -> Layout | None:
    hand, summary = Layout(rules, "hand"), Layout(rules, "summary")
    events = (saved.inputs - summary.size) // (Layout(rules, "history", 1).size - summary.size)
    longer = Layout(rules, "history", min(max(events, 1), MAX_HISTORY_LENGTH))
    fitting = [layout for layout in (hand, summary, longer) if layout.size == saved.inputs]
    return fitting[0] if fitting and saved.actions == rules.num_actions else None


def _likely_rules(saved: sb3_files.Saved) -> str:
    seats = range(2, MAX_PLAYERS + 1)
    for preset, ask, players in itertools.product(PRESETS, ("rank", "card"), seats):
        with contextlib.suppress(GoFishError):  # small decks seat few
            rules = Rules.preset(preset, ask=ask, players=players)
            if _fitting_layout(saved, rules):
                return f", perhaps {rules}"
    return ""
