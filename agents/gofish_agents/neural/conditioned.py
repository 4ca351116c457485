"""The `conditioned` network: a `shared` one, some of whose weights depend on the rules.

One more layer turns the rules' `features` into a change to the first layer, the last, and every
bias. The rules hold for a whole game, so that is done once, and a move costs no more than a shared
network's. Stored policies depend on every number here, so a change needs a new version.
"""

import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gofish_agents.neural import shared
from gofish_agents.neural.layers import Dense, Tensor
from gofish_env import Layout, Rules

CHANGES = "rules.0.weight"
"""That layer's weights, as [numbers changed, features]."""
_OPTION = 0.5
"""An option's feature when it is set. Several often are, and their changes add up."""


@functools.lru_cache(maxsize=256)
def features(rules: Rules) -> NDArray[np.float32]:
    """Each option's distance from `classic`, some pairs of options, and which preset this is."""
    two, by_card, any_rank = rules.players == 2, rules.ask == "card", not rules.must_hold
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
def changed(hidden: tuple[int, ...]) -> dict[str, tuple[int, ...]]:
    """The shapes of the weights that the rules change, in the order of `CHANGES`."""
    shapes: dict[str, tuple[int, ...]] = {}
    for group, stack in shared.stacks(hidden).items():
        for number, layer in enumerate(stack if group != "context" else ()):
            if (group, number) == ("layers", 0) or layer.outputs == 1:
                shapes[f"{group}.{number}.weight"] = (layer.outputs, layer.inputs)
            shapes[f"{group}.{number}.bias"] = (layer.outputs,)
    return shapes


def parts(hidden: tuple[int, ...], numbers: Tensor) -> dict[str, Tensor]:
    """Rows in the order of `CHANGES`, as views in the shape of each weight that they change."""
    found, start = {}, 0
    for name, shape in changed(hidden).items():
        stop = start + math.prod(shape)
        found[name], start = numbers[start:stop].reshape(*shape, *numbers.shape[1:]), stop
    return found


def under(hidden: tuple[int, ...], weights: Mapping[str, Any], rules: Rules) -> dict[str, Any]:
    """The weights of the shared network that plays these rules."""
    changes = parts(hidden, (weights[CHANGES] * features(rules)).sum(axis=1))
    return {name: one + changes.get(name, 0) for name, one in weights.items() if name != CHANGES}


def layers(hidden: tuple[int, ...], layout: Layout) -> dict[str, list[Dense]]:
    *playing, critic = shared.layers(hidden, layout).items()
    size = sum(map(math.prod, changed(hidden).values()))
    return dict([*playing, ("rules", [Dense(len(features(Rules())), size, 0, bias=False)]), critic])


V0 = shared.V0._replace(layers=layers)
