"""Rules drawn at random from all that `Rules` allows, and most often near a preset."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gofish_env import Game, GoFishError, Rules

_PRESETS = {"classic": 0.75, "pairs": 0.15, "tiny": 0.05, "small": 0.05}
_DEALS = 16
_TRIES = 1000


def random_rules(
    rng: np.random.Generator,
    table_sizes: Sequence[int] = (),
    fixed: Mapping[str, Any] | None = None,
) -> Rules:
    """Draw a preset, and each of its options again at one rate, but for those that are `fixed`.

    Half of its deals or more have an ask. Raises `GoFishError` if no such rules come up.
    """
    for _ in range(_TRIES):
        preset, rate = rng.choice([*_PRESETS], p=[*_PRESETS.values()]), rng.uniform(0.2, 1)
        changes = {
            key: one
            for options in _options(rng)
            if rng.random() < rate
            for key, one in options.items()
        }
        changes["players"] = rng.choice(table_sizes or range(2, 7))
        with contextlib.suppress(GoFishError):
            rules = Rules.preset(str(preset), **{**changes, **(fixed or {})})
            if 2 * sum(Game(rules, seed).over for seed in range(_DEALS)) <= _DEALS:
                return rules
    raise GoFishError(f"no playable rules with fixed = {fixed} came up in {_TRIES:,} draws")


def _options(rng: np.random.Generator) -> list[dict[str, Any]]:
    """Any value can come up, and the usual ones most."""

    def count(low: int, high: int) -> int:
        return int(math.exp(rng.uniform(math.log(low), math.log(high + 1))))

    def one_of(*values: Any) -> Any:
        return values[rng.integers(len(values))]

    suits, book_size = one_of((4, 4), (4, 4), (4, 2), (3, 3), (2, 2))
    flags = ("must_hold", "lucky_draw_again", "show_draws", "books_face_up")
    return [
        {"suits": suits, "book_size": book_size},
        {"ranks": one_of(13, rng.integers(2, 14))},
        {"hand_size": one_of(None, rng.integers(3, 10), count(1, 26))},
        {"refill": one_of(0, 1, count(2, 7), count(2, 52))},
        {"stall_limit": one_of(200, 200, count(1, 200), count(1, 10_000))},
        {"ask": one_of("rank", "card")},
        {"refill_when": one_of("own_turn", "at_once")},
        {"turn_passes_to": one_of("left", "asked")},
        {"ends": one_of("all_books", "first_out")},
        *({flag: one_of(True, False)} for flag in flags),
    ]
