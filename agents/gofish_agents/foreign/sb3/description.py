"""What a model's description, the JSON in its archive, shows of the game that it trained on."""

import base64
import contextlib
import functools
import itertools
import json
import math
import pickletools
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from gofish_agents.foreign.models import nearest_layout
from gofish_agents.foreign.sb3.inputs import Rows
from gofish_env import GoFishError, Layout, Rules
from gofish_env.errors import brief
from gofish_env.io import prefix_errors
from gofish_env.observations import OBSERVATIONS
from gofish_env.rules import MAX_PLAYERS, PRESETS, rules_from_table

MAX_FRAMES = 256

KEYS = (
    *("policy_class", "observation_space", "action_space", "policy_kwargs"),
    *("_last_obs", "_last_original_obs", "buffer_size", "layout"),
)
"""All that we read of a description."""

AS_A_MODEL = (
    "pass the model itself, as in gofish_agents.load(PPO.load(path, env)), with env wrapped as in "
    "training and holding the statistics that it had then"
)


def is_masked_dqn(about: Mapping[str, Any]) -> bool:
    """Whether `gofish_train.masked.MaskedDQN` saved this. Release 0.1.0 had the second module."""
    modules = ("gofish_train.masked", "gofish_train._sb3.masking")
    policy = about.get("policy_class", {})
    return policy.get("__module__") in modules and "make_q_net" in policy


class Description:
    """Nothing in it is unpickled.

    Attributes:
        shape: of the model's input.
        layout: the rules and the observation of its first environment, if it records them.
        latest: its last inputs in training, one row for each environment, if they were kept.
    """

    def __init__(self, about: Mapping[str, Any]) -> None:
        seen, actions = about["observation_space"], about["action_space"]
        if ".Box'" not in seen[":type:"] or ".Discrete'" not in actions[":type:"]:
            raise GoFishError(
                "its spaces fit no Go Fish game, which has a Box and a Discrete. If a wrapper "
                "changed them, wrap the model in a FunctionAgent of your own"
            )
        self.shape, self.actions = tuple(map(int, seen["_shape"])), int(actions["n"])
        with prefix_errors("the rules that it records"):
            self.layout = _recorded_layout(about)
        self._type = seen["dtype"]
        self._low, self._high = (
            sorted({*map(float, re.findall(r"-?(?:inf|\d[\d.e+-]*)", str(seen[end])))})
            for end in ("low", "high")
        )
        self.latest = self._rows(about.get("_last_obs"))
        if is_masked_dqn(about):  # whose inputs end in the mask, which its layers never see
            self.shape, self.latest = (self.shape[0] - self.actions,), None
        self.inputs = math.prod(self.shape)
        # Off-policy algorithms, which have a buffer, fill this in even when nothing is normalised.
        self._had_vec_normalize = bool(about.get("_last_original_obs")) and (
            "buffer_size" not in about
        )

    def _rows(self, pickled: Any) -> Rows | None:
        """An array's numbers are the longest run of bytes in its pickle."""
        with contextlib.suppress(KeyError, TypeError, ValueError):
            parts = pickletools.genops(base64.b64decode(pickled[":serialized:"]))
            runs = [part for _, part, _ in parts if isinstance(part, bytes | bytearray)]
            numbers = np.frombuffer(max(runs, key=len), self._type)
            return numbers.reshape(-1, math.prod(self.shape)) if len(numbers) else None
        return None

    @property
    def is_scaled(self) -> bool:
        """Whether the model has seen a number that no observation of ours holds."""
        return self.latest is not None and not ((self.latest >= 0) & (self.latest <= 1)).all()

    def check_game(self) -> None:
        if self.layout is None and self.likely_rules() is None:
            raise GoFishError(
                f"its spaces fit no Go Fish game: it has {self.inputs} inputs and {self.actions} "
                "actions. Was it trained on another environment?"
            )

    def check_bounds(self) -> None:
        if (self._low, self._high) != ([0], [1]) or self._type not in ("float32", "float64"):
            raise GoFishError(
                f"its inputs are {brief(self._type)} from {min(self._low):g} to "
                f"{max(self._high):g}, but ours are floats from 0 to 1. It was trained under a "
                "wrapper such as NormalizeObservation or RescaleObservation, which a .zip does not "
                f"keep: {AS_A_MODEL}"
            )

    def check_not_normalized(self, cure: str) -> None:
        if self.is_scaled:
            cause = "it was trained on changed observations, as under VecNormalize"
        elif self._had_vec_normalize and self.latest is None:
            cause = "it was trained under VecNormalize"
        else:
            return
        raise GoFishError(f"{cause}, and needs their statistics: {cure}")

    def readings(self, rules: Rules, frames: int | None) -> list[tuple[Layout, int]]:
        """Each layout of these rules, and number of frames, that it may have been trained on."""
        inputs, shape = self.inputs, self.shape
        if self.actions != rules.num_actions:
            return []
        usual = [self.layout] if self.layout else [Layout(rules, name) for name in OBSERVATIONS]
        sizes = sorted({inputs, inputs // (frames or 1)})
        others = [
            nearest_layout(rules, one.name, size)
            for one in usual
            if one.history_length and not self.layout
            for size in sizes
        ]
        fitting = {
            layout: inputs // layout.size
            for layout in (*usual, *others)
            if inputs % layout.size == 0
            and 1 <= inputs // layout.size <= MAX_FRAMES
            and (layout in usual or layout.size in sizes)
            and (len(shape) == 1 or shape[-1] == layout.size or inputs == layout.size)
        }
        # Its last inputs can show that it had frames, or that it had none.
        stacks = {one: self.ends_in(one) for one, count in fitting.items() if count > 1}
        proven = [layout for layout, verdict in stacks.items() if verdict]
        possible = proven or [layout for layout in fitting if stacks.get(layout) is not False]
        return [(layout, fitting[layout]) for layout in possible]

    def likely_rules(self) -> Rules | None:
        """A game of its sizes, a preset's for choice."""
        games = (rules for rules in _one_game_of_each_size() if rules.num_actions == self.actions)
        counts = [count for count in range(1, MAX_FRAMES + 1) if self.inputs % count == 0]
        trials = itertools.product(counts, games)
        return next((rules for frames, rules in trials if self.readings(rules, frames)), None)

    def ends_in(self, layout: Layout) -> bool | None:
        """Whether the latest inputs end in a whole observation of this layout. None if unknown."""
        if self.latest is None or self.is_scaled or not {"hand", "turn"} <= layout.blocks.keys():
            return None
        last, rules = layout.split(self.latest[:, -layout.size :]), layout.rules
        held = last["hand_sizes"][:, 0]
        adds_up = np.allclose(last["hand"].sum(axis=1) / rules.width, held, atol=1e-4)
        return bool(adds_up and held.all() and (last["turn"] == np.eye(rules.players)[0]).all())


def _recorded_layout(about: Mapping[str, Any]) -> Layout | None:
    """Our environments label both spaces, and a wrapper seldom replaces both."""
    if label := about["observation_space"].get("gofish") or about["action_space"].get("gofish"):
        told = json.loads(label)
        return Layout(rules_from_table(told["rules"]), told["observation"], told["history_length"])
    if is_masked_dqn(about):  # release 0.1.0 has the rules as text, such as "pairs, players=3"
        told = about["layout"]
        preset, *changes = told["rules"].split(", ")
        rules = Rules.preset(preset, **dict(change.split("=") for change in changes))
        return Layout(rules, told["name"], told["history_length"])
    return None


@functools.cache
def _one_game_of_each_size() -> list[Rules]:
    decks = [
        {"ranks": ranks, "suits": suits, "book_size": suits, "hand_size": 1}
        for ranks, suits in itertools.product(range(2, 14), (4, 3, 2))
    ]
    games, seats = [], range(2, MAX_PLAYERS + 1)
    for deck, ask, players in itertools.product(
        [*PRESETS.values(), *decks], ("rank", "card"), seats
    ):
        with contextlib.suppress(GoFishError):  # small decks seat few
            games.append(Rules(**{**deck, "ask": ask, "players": players}))
    return games
