"""The `recurrent` network: the `shared` one, with a hidden state of one cell a seat and want.

At each of a seat's asks, one minGRU (Feng et al., arXiv 2410.01201) updates every cell from what
the observation says of its seat and its want. Each legal ask then adds a reading of the cells that
concern it to the first layer. No weight belongs to a rank or to a number of players.

`stateless` is the same network with its state wiped before every ask. Policy files store the
weights of both steps under `notes`.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gofish_agents.neural import shared
from gofish_agents.neural.features import FEATURES, write_rows
from gofish_agents.neural.layers import Architecture, Dense, Tensor, multiply_rows
from gofish_env import GoFishError, Layout
from gofish_env.jit import LANES, Array, Lanes, Record, jit, jit_inline, simd

CELL = 8
"""The numbers in one cell. A state is [seats, wants, CELL], flattened."""
_GAIN, _SHUT = 4.0, 3.0
"""A gate starts nearly shut, and small weights can open it."""

_READS = ("hand-v0", "summary-v0", "recent-v0")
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
    """The places in an observation that each cell reads, as [cells, inputs]."""
    rules = layout.rules
    places = layout.split(np.arange(layout.size))  # type: ignore[arg-type]
    places |= {name: places[name][:, None] for name in _BY_SEAT if name in places}
    blocks = [places[name] for name in _ITS_OWN if name in places]
    blocks += [places[name][0] for name in _THE_OBSERVERS if name in places]
    by_want = [block.repeat(rules.width // block.shape[-1], axis=-1) for block in blocks]
    columns = [np.broadcast_to(block, (rules.players, rules.width)).ravel() for block in by_want]
    return np.stack(columns, axis=1, dtype=np.int64)


def layers(hidden: tuple[int, ...], layout: Layout) -> dict[str, list[Dense]]:
    if layout.name not in _READS:
        raise GoFishError(
            "the recurrent network reads the recent, summary or hand observation: "
            f"use the flat network for {layout.name}"
        )
    *playing, critic = shared.stacks(hidden).items()
    sizes = (sources(layout).shape[1], 2 * CELL), (FEATURES, hidden[0])
    cells = [Dense(inputs, outputs, 1, bias=False) for inputs, outputs in sizes]
    return dict([*playing, ("notes", cells), critic])


def remember(net: Any, inputs: Any, states: Tensor | None) -> Tensor:
    seen = inputs.take(sources(inputs.layout))
    to_gates, to_news = net.notes[0].weight.split(CELL)
    gates, news = (seen @ (_GAIN * to_gates.T)).sub_(_SHUT).sigmoid_(), seen @ to_news.T
    cells = gates * news if states is None else states.reshape(-1, CELL).lerp(news, gates)
    return cells.reshape(-1, state_size(inputs.layout))


def forward(net: Any, inputs: Any) -> tuple[Tensor, Callable[[], Tensor]]:
    rules, asks = inputs.layout.rules, inputs.asks()
    states = remember(net, inputs, None) if inputs.states is None else inputs.states
    cells = states.reshape(-1, rules.players, rules.ranks, rules.width // rules.ranks, CELL)
    mine, theirs = cells.split([1, rules.players - 1], dim=1)
    anyones = theirs.sum(dim=1, keepdim=True)
    by_rank = [
        part.mean(dim=3, keepdim=True) if rules.ask == "card" else part
        for part in (theirs, anyones, mine)
    ]
    reading = asks.pick([theirs, anyones, *by_rank, by_rank[0].mean(dim=2, keepdim=True)])
    return shared.above(net, asks, net.layers[0](asks.rows).addmm(reading, net.notes[1].weight.T))


def state_size(layout: Layout) -> int:
    return layout.rules.players * layout.rules.width * CELL


def _constants(layout: Layout) -> NDArray[np.int64]:
    """`sources` with whole vectors for rows. The padding meets weights of 0."""
    return np.pad(sources(layout), ((0, 0), (0, LANES - sources(layout).shape[1]))).ravel()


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
    _update(rules, plan, weights, seen, state, work)
    count = write_rows(rules, plan.at, seen, work, asks)
    (twins, first), width = shared.places(count), plan.outputs[0]
    multiply_rows(plan, 0, weights, work, 0, FEATURES, count, first)
    read = first + (count + 1) * width
    _write_readings(rules, state, asks, count, work, read)
    multiply_rows(plan, 2 * plan.depth + 1, weights, work, 0, FEATURES, count, read)
    for at in range(0, count * width, LANES):
        both = simd.load(work, first + at) + simd.load(work, read + at)
        simd.store(work, first + at, both, LANES)
    for ask in range(count):
        work[twins + ask] = ask
    shared.score_above(plan, weights, work, count, count, asks, scores)


@jit
def _score_afresh(
    rules: Record,
    plan: Record,
    weights: Array,
    seen: Array,
    state: Array,
    work: Array,
    asks: Array,
    scores: Array,
) -> None:
    cells = work[plan.scratch - rules.players * rules.ranks * rules.planes * CELL :]
    for index in range(len(cells)):
        cells[index] = 0
    score(rules, plan, weights, seen, cells, work, asks, scores)


@jit_inline
def _update(
    rules: Record, plan: Record, weights: Array, seen: Array, state: Array, work: Array
) -> None:
    cells, layer = rules.players * rules.ranks * rules.planes, 2 * plan.depth
    constants, out = plan.first_weight + plan.constants, (cells + 1) * LANES
    for index in range(cells * LANES):
        work[index] = seen[np.uint32(weights[constants + index])]
    multiply_rows(plan, layer, weights, work, 0, LANES, cells, out)
    for cell in range(cells):
        at = out + cell * 2 * CELL
        gate = _sigmoid(simd.load_half(work, at) * _GAIN - _SHUT)
        news, old = simd.load_half(work, at + CELL), simd.load_half(state, cell * CELL)
        simd.store(state, cell * CELL, old + gate * (news - old), CELL)


@jit_inline
def _write_readings(
    rules: Record, state: Array, asks: Array, count: int, work: Array, spare: int
) -> None:
    """A row for each ask, in the order of `forward`'s."""
    width = rules.ranks * rules.planes
    for seat in range(1, rules.players):
        simd.store(work, spare + seat * CELL, _sum(state, seat * width, width, 1) / width, CELL)
    target = 1
    for ask in range(count):
        while asks[ask] >= target * width:
            target += 1
        want = asks[ask] - (target - 1) * width
        rank = want - want % rules.planes if rules.by_card else want
        anyones = _sum(state, width + rank, rules.planes, 1)
        for seat in range(2, rules.players):
            anyones += _sum(state, seat * width + rank, rules.planes, 1)
        parts = (
            simd.load_half(state, (target * width + want) * CELL),
            _sum(state, width + want, rules.players - 1, width),
            _sum(state, target * width + rank, rules.planes, 1) / rules.planes,
            anyones / rules.planes,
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


V0 = Architecture(
    (32, 32),
    layers,
    forward,
    score,
    lambda widest, actions: (5 * actions + 8) * widest,
    shared=True,
    constants=_constants,
    state_size=state_size,
    remember=remember,
)
STATELESS_V0 = V0._replace(score=_score_afresh, state_size=lambda _: 0, remember=None)
