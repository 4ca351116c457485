"""Where each fact sits in an observation."""

import functools
import json
import math
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from gofish_env.core.state import Records
from gofish_env.errors import GoFishError
from gofish_env.io.values import as_count
from gofish_env.observations.blocks import NO_WANT
from gofish_env.observations.registry import ABSENT, BLOCKS, OBSERVATIONS, OFFSETS
from gofish_env.rules import Rules, RulesLike, as_rules, changes_from, rules_from_table

MAX_HISTORY_LENGTH = 1024


class Layout:
    """A `Layout` says where each block of an observation lies, under some rules.

    Args:
        rules: a `Rules`, a preset's name or a file.
        observation: `summary`, `sorted`, `hand`, `recent`, or `history` of `history_length` events.

    Attributes:
        name: the full name, with its version, such as `summary-v0`.
        size: the length of an observation.
        blocks: each block's slice of an observation, in order.
        shapes: each block's shape.
        history_length: how many events a `history` observation holds; 0 for the others.

    Example:
        ```python
        layout = Layout("classic", "summary")
        blocks = layout.split(Game("classic", seed=0).view(0).observation())
        print(blocks["hand"])
        ```
    """

    def __init__(
        self, rules: RulesLike, observation: str = "summary", history_length: int | None = None
    ) -> None:
        self.rules = as_rules(rules)
        self.name = OBSERVATIONS.full_name(observation)
        kind = OBSERVATIONS[self.name]
        self.history_length = kind.history_length
        if kind.history_length and history_length is not None:
            self.history_length = as_count("history_length", history_length, 1, MAX_HISTORY_LENGTH)
        elif history_length not in (None, 0):
            raise GoFishError(f"history_length needs observation='history', not {observation!r}")
        blocks = kind.blocks(self.rules, self.history_length)
        self.shapes: dict[str, tuple[int, ...]] = {name: one.shape for name, one in blocks.items()}
        self.blocks: dict[str, slice] = {}
        self.size = 0
        for name, shape in self.shapes.items():
            self.blocks[name] = slice(self.size, self.size + math.prod(shape))
            self.size = self.blocks[name].stop

    @property
    def renumbers(self) -> bool:
        """This is true if the observation numbers the actions in its own way, as `sorted` does."""
        return OBSERVATIONS[self.name].write_order is not None

    def split(self, observation: NDArray[np.float32]) -> dict[str, NDArray[np.float32]]:
        """Return the named blocks of an observation, or of a batch of them."""
        if observation.shape[-1:] != (self.size,):
            raise GoFishError(
                f"a {self.name} observation has {self.size} numbers under these rules, "
                f"but this array has shape {observation.shape}"
            )
        return {
            name: observation[..., block].reshape(*observation.shape[:-1], *self.shapes[name])
            for name, block in self.blocks.items()
        }

    @functools.cached_property
    def by_want(self) -> NDArray[np.int64]:
        """These indices, shaped [wants, k], let a network share its weights across wants.

        `observations[:, layout.by_want]` has a row for each want: its own numbers, and then those
        that belong to no want. Every index appears, and relabelling the ranks permutes the rows.
        Under card asks, a rank's numbers are in the row of each of its cards.
        """
        if self.renumbers:
            raise GoFishError(
                f"a {self.name} observation has a row for each ask, and none for a want: read "
                "layout.split(observations)['sorted_asks'], or use observation='summary'"
            )
        blocks = OBSERVATIONS[self.name].blocks(self.rules, self.history_length).values()
        about = np.concatenate([block.ravel() for block in blocks])
        width = self.rules.width
        rows = [
            np.flatnonzero(np.isin(about, (want, width + want * self.rules.ranks // width)))
            for want in range(width)
        ]
        return np.hstack([rows, np.tile(np.flatnonzero(about == NO_WANT), (width, 1))])

    def _identity(self) -> tuple[Rules, str, int]:
        return self.rules, self.name, self.history_length

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Layout) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        return f"<Layout {self.name}: {self.size} numbers under {self.rules}>"


@functools.lru_cache(maxsize=256)
def layout_for(
    rules: Rules, observation: str, history_length: int | None
) -> tuple[Layout, Records]:
    """Return a layout and its offsets, for callers that need them at every move."""
    layout = Layout(rules, observation, history_length)
    return layout, offsets_of(layout)


def spaces_of(
    layout: Layout, vec_env: bool = False
) -> tuple[spaces.Space[NDArray[np.float32]], spaces.Discrete[np.int64]]:
    """Return the observation and action spaces, each with a label that names the layout in JSON.

    Stable-Baselines3 copies a space's attribute `gofish` into a model's archive, where loading
    finds it. A wrapper that changes the observations still keeps the action space.

    A model keeps its first spaces even after `set_env`. So the label is also in the metadata of
    the observations' type, and reaches the archive with the last observations that the model saw.

    Args:
        vec_env: record that the environment is a `VecEnv`, which no Gymnasium wrapper can wrap.
    """
    about = {
        "rules": changes_from("classic", layout.rules),
        "observation": layout.name,
        "history_length": layout.history_length,
    }
    label = json.dumps(about | {"vec_env": True} if vec_env else about)
    dtype: Any = np.dtype(np.float32, metadata={"gofish": label})
    observations: Any = spaces.Box(0, 1, (layout.size,), dtype)
    actions: spaces.Discrete[np.int64] = spaces.Discrete(layout.rules.num_actions)
    vars(observations)["gofish"] = label
    vars(actions)["gofish"] = label
    return observations, actions


@functools.lru_cache(maxsize=256)
def layout_of_label(label: str) -> Layout:
    """Return the layout that a space's attribute `gofish` names, as `spaces_of` wrote it."""
    about = json.loads(label)
    return Layout(rules_from_table(about["rules"]), about["observation"], about["history_length"])


def reads_whole_log(observation: str) -> bool:
    """Tell whether an observation, given by its full name, may read any event of a game."""
    return OBSERVATIONS[observation].reads_whole_log


def offsets_of(layout: Layout) -> Records:
    """Return a layout as compiled code reads it: an array of one `OFFSETS` record."""
    starts = [layout.blocks[name].start if name in layout.blocks else ABSENT for name in BLOCKS]
    which = list(OBSERVATIONS).index(layout.name)
    fields = (*starts, layout.size, layout.history_length, which, layout.renumbers)
    return np.array([fields], OFFSETS)
