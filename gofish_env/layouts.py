"""Where each fact sits in an observation. `observations` fills the blocks in."""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from gofish_env._input.values import as_choice, as_count
from gofish_env.core.log import KINDS
from gofish_env.core.state import Records
from gofish_env.errors import GoFishError
from gofish_env.rules import Rules, RulesLike, as_rules

OBSERVATIONS = ("hand", "summary", "history")
DEFAULT_HISTORY_LENGTH = 32
MAX_HISTORY_LENGTH = 1024

MOST_ASKS, MOST_UNSEEN = 8, 16
"""The counts at which the `asks` and `unseen` blocks reach 1, and stop."""

_BLOCKS = (
    *("hand", "booked", "hand_sizes", "books", "stock", "turn"),
    *("stall", "known", "asks", "unseen", "odds", "known_ranks", "booked_ranks", "events"),
)
ABSENT = -1
OFFSETS = np.dtype([(name, "i4") for name in (*_BLOCKS, "size", "history_length")], align=True)
"""A layout for compiled code: each block's first index, or `ABSENT`."""


class Layout:
    """The blocks of one observation under a `Rules`, a preset or a file.

    Attributes:
        name: the full name, with its version, such as `summary-v0`.
        size: the length of an observation.
        blocks: each block's slice of an observation, in order.
        shapes: each block's shape.
        history_length: how many events a `history` observation holds; 0 for the others.
    """

    def __init__(
        self, rules: RulesLike, observation: str = "summary", history_length: int | None = None
    ) -> None:
        rules = as_rules(rules)
        versioned = [f"{name}-v0" for name in OBSERVATIONS]
        kind = as_choice("observation", observation, [*OBSERVATIONS, *versioned]).split("-")[0]
        if kind != "history" and history_length not in (None, 0):
            raise GoFishError(f"history_length needs observation='history', not {observation!r}")
        self.rules, self.name, self.history_length = rules, f"{kind}-v0", 0
        if kind == "history":
            length = DEFAULT_HISTORY_LENGTH if history_length is None else history_length
            self.history_length = as_count("history_length", length, 1, MAX_HISTORY_LENGTH)
        self.shapes = _shapes(rules, kind, self.history_length)
        self.blocks: dict[str, slice] = {}
        self.size = 0
        for name, shape in self.shapes.items():
            self.blocks[name] = slice(self.size, self.size + math.prod(shape))
            self.size = self.blocks[name].stop

    def split(self, observation: NDArray[np.float32]) -> dict[str, NDArray[np.float32]]:
        """The named blocks of an observation, or of a batch of them."""
        if observation.shape[-1:] != (self.size,):
            raise GoFishError(
                f"a {self.name} observation has {self.size} numbers under these rules, "
                f"but this array has shape {observation.shape}"
            )
        return {
            name: observation[..., block].reshape(*observation.shape[:-1], *self.shapes[name])
            for name, block in self.blocks.items()
        }

    def __repr__(self) -> str:
        return f"<Layout {self.name}: {self.size} numbers under {self.rules}>"


@functools.lru_cache(maxsize=256)
def layout_for(
    rules: Rules, observation: str, history_length: int | None
) -> tuple[Layout, Records]:
    """A layout and its offsets, for callers that need them at every move."""
    layout = Layout(rules, observation, history_length)
    return layout, offsets_of(layout)


def offsets_of(layout: Layout) -> Records:
    starts = [layout.blocks[name].start if name in layout.blocks else ABSENT for name in _BLOCKS]
    return np.array([(*starts, layout.size, layout.history_length)], OFFSETS)


def _shapes(rules: Rules, kind: str, history_length: int) -> dict[str, tuple[int, ...]]:
    seats, wants = rules.players, rules.width
    shapes: dict[str, tuple[int, ...]] = {"hand": (wants,), "booked": (wants,)}
    shapes |= {"hand_sizes": (seats,), "books": (seats,), "stock": (1,), "turn": (seats,)}
    if kind != "hand":
        shapes["stall"] = (1,)
        shapes |= dict.fromkeys(("known", "asks", "unseen", "odds"), (seats, wants))
        if rules.ask == "card":
            shapes |= {"known_ranks": (seats, rules.ranks), "booked_ranks": (rules.ranks,)}
    if kind == "history":
        shapes["events"] = (history_length, len(KINDS) + 2 * seats + wants + 2)
    return shapes
