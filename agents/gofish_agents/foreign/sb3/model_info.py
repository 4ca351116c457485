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

from gofish_agents.foreign.input_sizes import nearest_layout
from gofish_agents.foreign.sb3.inputs import Rows
from gofish_env import GoFishError, Layout, Rules
from gofish_env.errors import brief
from gofish_env.io import prefix_errors
from gofish_env.layouts import layout_of_label
from gofish_env.observations import OBSERVATIONS
from gofish_env.rules import MAX_PLAYERS, PRESETS

MAX_FRAMES = 256

KEYS = (
    *("policy_class", "observation_space", "action_space", "policy_kwargs"),
    *("_last_obs", "_last_original_obs", "buffer_size", "layout"),
)
"""These keys are all that we read of a description."""

AS_A_MODEL = (
    "pass the model itself, as in gofish_agents.load(PPO.load(path, env)), with env wrapped as in "
    "training and holding the statistics that it had then"
)


OUR_POLICIES = "gofish_train.policies"


def is_masked_dqn(about: Mapping[str, Any]) -> bool:
    """Tell whether our `MaskedDQN` saved this. Old archives name the second of these modules."""
    modules = ("gofish_train.masked", "gofish_train._sb3.masking")
    policy = about.get("policy_class", {})
    return policy.get("__module__") in modules and "make_q_net" in policy


class ModelInfo:
    """This holds what a model's description shows of its inputs. Nothing in it is unpickled.

    Attributes:
        shape: of the model's input.
        layout: the rules and the observation that it last trained on, if it records them.
        first_layout: those of the environment that it was made with.
        latest: its last inputs in training, one row for each environment, if they were kept.
    """

    def __init__(self, about: Mapping[str, Any]) -> None:
        seen = about["observation_space"]
        actions = about["action_space"]
        if ".Box'" not in seen[":type:"] or ".Discrete'" not in actions[":type:"]:
            raise GoFishError(
                "its spaces fit no Go Fish game, which has a Box and a Discrete. If a wrapper "
                "changed them, wrap the model in a FunctionAgent of your own"
            )
        self.shape = tuple(map(int, seen["_shape"]))
        self.actions = int(actions["n"])
        self._type = seen["dtype"]
        # Under VecNormalize, the last inputs are also kept as the environment gave them.
        unscaled = about.get("_last_original_obs") or about.get("_last_obs")
        first_label = seen.get("gofish") or actions.get("gofish")
        label = _label_of_inputs(unscaled) or first_label
        with prefix_errors("the rules that it records"):
            self.layout = _recorded_layout(about, label)
            self.first_layout = _recorded_layout(about, first_label)
        self._from_our_vec_env = bool(label and json.loads(label).get("vec_env"))
        self._is_ours = about["policy_class"].get("__module__") == OUR_POLICIES
        self._unscaled = self._rows(unscaled)
        self._low, self._high = (
            sorted({*map(float, re.findall(r"-?(?:inf|\d[\d.e+-]*)", str(seen[end])))})
            for end in ("low", "high")
        )
        self.latest = self._rows(about.get("_last_obs"))
        if is_masked_dqn(about):  # whose inputs end in the mask, which its layers never see
            self.shape = (self.shape[0] - self.actions,)
            self.latest = None
        self.inputs = math.prod(self.shape)
        # Off-policy algorithms, which have a buffer, fill this in even when nothing is normalised.
        self._had_vec_normalize = bool(about.get("_last_original_obs")) and (
            "buffer_size" not in about
        )

    def _rows(self, pickled: Any) -> Rows | None:
        """Read a pickled array's numbers, which are the longest run of bytes in the pickle."""
        with contextlib.suppress(ValueError):
            runs = [part for part in _pickled_parts(pickled) if isinstance(part, bytes | bytearray)]
            numbers = np.frombuffer(max(runs, key=len), self._type)
            return numbers.reshape(-1, math.prod(self.shape)) if len(numbers) else None
        return None

    @property
    def is_scaled(self) -> bool:
        """This tells whether the model has seen a number that no observation of ours holds."""
        return self.latest is not None and not ((self.latest >= 0) & (self.latest <= 1)).all()

    @property
    def is_plainly_ours(self) -> bool:
        """This tells whether it is a `SharedPolicy` or a `FlatPolicy` on unscaled inputs."""
        maybe_scaled = self._had_vec_normalize and self.latest is None
        return self._is_ours and self.layout is not None and not (self.is_scaled or maybe_scaled)

    def padding(self, layout: Layout) -> str | None:
        """Give what filled the model's stack of frames at the deal, or None if nothing tells.

        Its last inputs show that if some game had just begun. No observation is all zeros, and
        while there is a stock no two in a row are the same.
        """
        if self._unscaled is not None:
            first = self._unscaled[:, : layout.size]
            second = self._unscaled[:, layout.size : 2 * layout.size]
            if not first.any(axis=1).all():
                return "zero"
            if "stock" in layout.blocks:
                has_stock = first[:, layout.blocks["stock"]].any(axis=1)
                if ((first == second).all(axis=1) & has_stock).any():
                    return "reset"
        if self._from_our_vec_env:  # which only VecFrameStack can wrap
            return "zero"
        # Only FrameStackObservation gives each frame a row, and this is its default.
        return "reset" if len(self.shape) > 1 else None

    def check_game(self) -> None:
        """Refuse a model whose sizes fit no game of ours."""
        if self.layout is None and self.likely_rules() is None:
            raise GoFishError(
                f"its spaces fit no Go Fish game: it has {self.inputs} inputs and {self.actions} "
                "actions. Was it trained on another environment?"
            )

    def check_bounds(self) -> None:
        """Refuse a model whose inputs a wrapper has rescaled."""
        if (self._low, self._high) != ([0], [1]) or self._type not in ("float32", "float64"):
            raise GoFishError(
                f"its inputs are {brief(self._type)} from {min(self._low):g} to "
                f"{max(self._high):g}, but ours are floats from 0 to 1. It was trained under a "
                "wrapper such as NormalizeObservation or RescaleObservation, which a .zip does not "
                f"keep: {AS_A_MODEL}"
            )

    def check_not_normalized(self, advice: str) -> None:
        """Refuse a model that needs statistics, with this advice."""
        if self.is_scaled:
            cause = "it was trained on changed observations, as under VecNormalize"
        elif self._had_vec_normalize and self.latest is None:
            cause = "it was trained under VecNormalize"
        else:
            return
        raise GoFishError(f"{cause}, and needs their statistics: {advice}")

    def readings(
        self, rules: Rules, frames: int | None, named: str | None = None
    ) -> list[tuple[Layout, int]]:
        """List each layout of these rules, and number of frames, that it may have trained on."""
        inputs = self.inputs
        shape = self.shape
        if self.actions != rules.num_actions:
            return []
        usual = [self.layout] if self.layout else [Layout(rules, name) for name in OBSERVATIONS]
        # A model that records no layout is older than those that number the actions anew.
        usual = [one for one in usual if self.layout or not one.renumbers or one.name == named]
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
        """Give a game of the model's sizes, and a preset's if there is one."""
        games = (rules for rules in _one_game_of_each_size() if rules.num_actions == self.actions)
        counts = [count for count in range(1, MAX_FRAMES + 1) if self.inputs % count == 0]
        trials = itertools.product(counts, games)
        return next((rules for frames, rules in trials if self.readings(rules, frames)), None)

    def ends_in(self, layout: Layout) -> bool | None:
        """Tell whether the latest inputs end in a whole observation, or give None if unknown."""
        if self.latest is None or self.is_scaled or not {"hand", "turn"} <= layout.blocks.keys():
            return None
        last = layout.split(self.latest[:, -layout.size :])
        rules = layout.rules
        held = last["hand_sizes"][:, 0]
        adds_up = np.allclose(last["hand"].sum(axis=1) / rules.width, held, atol=1e-4)
        return bool(adds_up and held.all() and (last["turn"] == np.eye(rules.players)[0]).all())


def _pickled_parts(pickled: Any) -> list[Any]:
    """List the strings, bytes and numbers in one of a description's pickles, without running it."""
    try:
        return [
            part for _, part, _ in pickletools.genops(base64.b64decode(pickled[":serialized:"]))
        ]
    except (KeyError, TypeError, ValueError):
        return []


def _label_of_inputs(pickled: Any) -> str | None:
    """Find the label that `gofish_env.layouts.spaces_of` puts on the type of observations.

    A model keeps its first environment's spaces for good, but its last inputs are from its latest.
    """
    texts = (part for part in _pickled_parts(pickled) if isinstance(part, str))
    return next((text for text in texts if text.startswith('{"rules":')), None)


def _recorded_layout(about: Mapping[str, Any], label: str | None) -> Layout | None:
    if label:
        return layout_of_label(label)
    # Archives that are older than the labels show a layout of ours as text.
    if is_masked_dqn(about):
        told = about["layout"]
        return Layout(_rules_from_text(told["rules"]), told["name"], told["history_length"])
    if about["policy_class"].get("__module__") == OUR_POLICIES:
        text = about["policy_kwargs"]["layout"]
        if found := re.fullmatch(r"<Layout (\S+): (\d+) numbers under (.+)>", text):
            return nearest_layout(_rules_from_text(found[3]), found[1], int(found[2]))
    return None


def _rules_from_text(text: str) -> Rules:
    """Read rules as they print, such as `pairs, players=3`."""
    preset, *changes = text.split(", ")
    options = dict(change.split("=") for change in changes)
    return Rules.preset(
        preset, **{key: None if it == "None" else it for key, it in options.items()}
    )


@functools.cache
def _one_game_of_each_size() -> list[Rules]:
    decks = [
        {"ranks": ranks, "suits": suits, "book_size": suits, "hand_size": 1}
        for ranks, suits in itertools.product(range(2, 14), (4, 3, 2))
    ]
    games = []
    seats = range(2, MAX_PLAYERS + 1)
    for deck, ask, players in itertools.product(
        [*PRESETS.values(), *decks], ("rank", "card"), seats
    ):
        with contextlib.suppress(GoFishError):  # small decks seat few
            games.append(Rules(**{**deck, "ask": ask, "players": players}))
    return games
