"""How the rules change the weights of `gofish_train.networks.ConditionedNetwork`.

The rules hold for a whole game, so the changes are made once, and the result plays as a shared
network. Stored policies depend on every number here, so a change needs a new version.
"""

import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gofish_agents.neural import shared
from gofish_agents.neural.layers import Shapes
from gofish_env import Rules

CHANGES = "rules.0.weight"
"""This names the matrix that turns the rules into changes, [numbers changed, features]."""
_OPTION = 0.5
"""This is the feature of an option that is set. Several often are, and their changes add up."""


@functools.lru_cache(maxsize=256)
def features(rules: Rules) -> NDArray[np.float32]:
    """Describe rules: each option's distance from `classic`, some pairs of them, and the preset."""
    two = rules.players == 2
    by_card = rules.ask == "card"
    any_rank = not rules.must_hold
    plain = rules.replace(stall_limit=Rules.stall_limit, hand_size=rules.cards_each)

    def is_preset(name: str) -> bool:
        given = vars(Rules.preset(name)) | {"players": rules.players}
        given["hand_size"] = given["hand_size"] or Rules(rules.players).cards_each
        return given == vars(plain)

    options = (
        *(rules.players == players for players in range(2, 7)),
        *(by_card, any_rank, rules.book_size == 2, rules.book_size == 3),
        *(by_card and any_rank, two and by_card, two and any_rank, two and rules.book_size == 2),
        *(not rules.lucky_draw_again, rules.show_draws, not rules.books_face_up),
        *(rules.refill == 0, math.log(max(rules.refill, 1), 8), rules.refill_when == "at_once"),
        *(rules.turn_passes_to == "asked", rules.ends == "first_out"),
        max(1 - math.log(rules.stall_limit, Rules.stall_limit), 0) * 2,
        *(rules.suits > rules.book_size, math.log(13 / rules.ranks, 4)),
        2 * rules.players * rules.cards_each / rules.deck_size - 1,
    )
    classic = is_preset("classic")
    presets = (
        *(classic and two, classic and not two, classic and rules.players == 4),
        *(is_preset("pairs"), two and is_preset("tiny"), two and is_preset("small")),
    )
    return np.array([*(_OPTION * option for option in options), *presets], np.float32)


@functools.cache
def _changed(hidden: tuple[int, ...]) -> Shapes:
    """List the weights that the rules change: the first layer, the two last, and every bias."""
    every = shared.shapes(hidden) | shared.critic_shapes(hidden)
    return {
        name: shape
        for name, shape in every.items()
        if name.endswith(".bias")
        or name == "layers.0.weight"
        or (shape[0] == 1 and not name.startswith("context."))
    }


def shapes(hidden: tuple[int, ...]) -> Shapes:
    """List the weights that play needs: the shared network's, and `CHANGES`."""
    numbers_changed = sum(map(math.prod, _changed(hidden).values()))
    return shared.shapes(hidden) | {CHANGES: (numbers_changed, len(features(Rules())))}


def parts(hidden: tuple[int, ...], rows: Any) -> dict[str, Any]:
    """Split an array or tensor with the rows of `CHANGES` into a view for each changed weight."""
    found = {}
    start = 0
    for name, shape in _changed(hidden).items():
        stop = start + math.prod(shape)
        found[name] = rows[start:stop].reshape(*shape, *rows.shape[1:])
        start = stop
    return found


def under(hidden: tuple[int, ...], weights: Mapping[str, Any], rules: Rules) -> dict[str, Any]:
    """Return the weights of the shared network that plays these rules."""
    changes = parts(hidden, (weights[CHANGES] * features(rules)).sum(axis=1))
    return {name: one + changes.get(name, 0) for name, one in weights.items() if name != CHANGES}
