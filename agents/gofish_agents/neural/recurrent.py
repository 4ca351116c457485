"""The compiled copy of `gofish_train.networks.RecurrentNetwork`, which is its definition.

The sizes and the inputs of its cells are here too, since both need them.
"""

import functools

import numpy as np
from numpy.typing import NDArray

from gofish_agents.neural import shared
from gofish_agents.neural.features import FEATURES, write_rows
from gofish_agents.neural.layers import Shapes, multiply_rows
from gofish_env import Layout
from gofish_env.jit import LANES, Array, Lanes, Record, jit, jit_inline, simd

CELL = 8
"""How many numbers one cell holds. A state is [seats, wants, CELL], flattened."""
GATE_GAIN = 4.0
"""A gate's weights are multiplied by this, so that small ones can open it."""
GATE_BIAS = -3.0
"""This is added to every gate, so that it starts nearly shut."""

_ITS_OWN = (
    *("hand", "booked", "hand_sizes", "books", "stock", "turn", "known", "asks", "unseen", "odds"),
    *("has", "lacks", "asked_for", "was_asked", "gained", "laid", "drawn"),
)
_THE_OBSERVERS = ("known", "asks", "odds", "has", "gained", "turn")
"""A cell reads these blocks at its own seat, and these at the observer's, where they exist. The
last input is always 1, and serves as a bias."""
_BY_SEAT = ("hand_sizes", "books", "turn", "drawn")


@functools.lru_cache(maxsize=256)
def sources(layout: Layout) -> NDArray[np.int64]:
    """Return the places in an observation that each cell reads, as [cells, inputs]."""
    rules = layout.rules
    places = layout.split(np.arange(layout.size))  # type: ignore[arg-type]
    places |= {name: places[name][:, None] for name in _BY_SEAT if name in places}
    blocks = [places[name] for name in _ITS_OWN if name in places]
    blocks += [places[name][0] for name in _THE_OBSERVERS if name in places]
    by_want = [block.repeat(rules.width // block.shape[-1], axis=-1) for block in blocks]
    columns = [np.broadcast_to(block, (rules.players, rules.width)).ravel() for block in by_want]
    return np.stack(columns, axis=1, dtype=np.int64)


def shapes(hidden: tuple[int, ...], layout: Layout) -> Shapes:
    """List the weights that play needs: the shared network's, and two more under `notes`."""
    return shared.shapes(hidden) | {
        "notes.0.weight": (2 * CELL, sources(layout).shape[1]),
        "notes.1.weight": (hidden[0], FEATURES),
    }


def padded_sources(layout: Layout) -> NDArray[np.float32]:
    """Return `sources` as `score` reads them among the weights, with a whole vector for a row.

    The padding meets weights of 0.
    """
    padding = LANES - sources(layout).shape[1]
    return np.pad(sources(layout), ((0, 0), (0, padding))).ravel().astype(np.float32)


@jit
def score(
    rules: Record,
    plan: Record,
    weights: Array,
    seen: Array,
    state: Array,
    work: Array,
    asks: Array,
    scores: Array,
) -> None:
    """Advance `state` in place, and then write the score of each legal ask."""
    _update(rules, plan, weights, seen, state, work)
    count = write_rows(rules, plan.at, seen, work, asks)
    row_of, first = shared.places(count)
    width = plan.outputs[0]
    multiply_rows(plan, 0, weights, work, 0, FEATURES, count, first)
    read = first + (count + 1) * width
    _write_readings(rules, state, asks, count, work, read)
    multiply_rows(plan, 2 * plan.depth + 1, weights, work, 0, FEATURES, count, read)
    for at in range(0, count * width, LANES):
        both = simd.load(work, first + at) + simd.load(work, read + at)
        simd.store(work, first + at, both, LANES)
    for ask in range(count):
        work[row_of + ask] = ask
    shared.score_after_first_layer(plan, weights, work, count, count, asks, scores)


@jit
def score_stateless(
    rules: Record,
    plan: Record,
    weights: Array,
    seen: Array,
    state: Array,
    work: Array,
    asks: Array,
    scores: Array,
) -> None:
    """Do `score` from a blank state, which lies at the end of `work`."""
    cells = work[plan.scratch - rules.players * rules.ranks * rules.planes * CELL :]
    for index in range(len(cells)):
        cells[index] = 0
    score(rules, plan, weights, seen, cells, work, asks, scores)


@jit_inline
def _update(
    rules: Record, plan: Record, weights: Array, seen: Array, state: Array, work: Array
) -> None:
    cells = rules.players * rules.ranks * rules.planes
    layer = 2 * plan.depth
    sources = plan.first_weight + plan.sources
    out = (cells + 1) * LANES
    for index in range(cells * LANES):
        work[index] = seen[np.uint32(weights[sources + index])]
    multiply_rows(plan, layer, weights, work, 0, LANES, cells, out)
    for cell in range(cells):
        at = out + cell * 2 * CELL
        gate = _sigmoid(simd.load_half(work, at) * GATE_GAIN + GATE_BIAS)
        new = simd.load_half(work, at + CELL)
        old = simd.load_half(state, cell * CELL)
        simd.store(state, cell * CELL, old + gate * (new - old), CELL)


@jit_inline
def _write_readings(
    rules: Record, state: Array, asks: Array, count: int, work: Array, spare: int
) -> None:
    """Write what each ask reads from the state, in the order that the module reads it."""
    width = rules.ranks * rules.planes
    for seat in range(1, rules.players):
        simd.store(work, spare + seat * CELL, _sum(state, seat * width, width, 1) / width, CELL)
    target = 1
    for ask in range(count):
        while asks[ask] >= target * width:
            target += 1
        want = asks[ask] - (target - 1) * width
        rank = want - want % rules.planes if rules.by_card else want
        all_opponents = _sum(state, width + rank, rules.planes, 1)
        for seat in range(2, rules.players):
            all_opponents += _sum(state, seat * width + rank, rules.planes, 1)
        parts = (
            simd.load_half(state, (target * width + want) * CELL),
            _sum(state, width + want, rules.players - 1, width),
            _sum(state, target * width + rank, rules.planes, 1) / rules.planes,
            all_opponents / rules.planes,
            _sum(state, rank, rules.planes, 1) / rules.planes,
            simd.load_half(work, spare + target * CELL),
        )
        for place, part in enumerate(parts):
            simd.store(work, ask * FEATURES + place * CELL, part, CELL)


@jit_inline
def _sum(state: Array, first: int, cells: int, stride: int) -> Lanes:
    total = simd.load_half(state, first * CELL)
    for index in range(1, cells):
        total += simd.load_half(state, (first + index * stride) * CELL)
    return total


@jit_inline
def _sigmoid(x: Lanes) -> Lanes:
    """The exponential is a short series for a 32nd of the power, squared five times."""
    small = simd.maximum(simd.minimum(x, 20), -20) * (-1 / 32)
    power = 1 + small * (1 / 7)
    for term in range(6, 0, -1):
        power = 1 + small * (1 / term) * power
    for _ in range(5):
        power *= power
    return 1 / (1 + power)
