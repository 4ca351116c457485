"""What a network is made of: dense layers, as PyTorch trains them and as compiled code runs them.

Compiled play needs no PyTorch and no BLAS, and its scores are the same to the last bit at any batch
size and thread count.
"""

import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gofish_env import Layout
from gofish_env.jit import LANES, Array, Record, jit, jit_inline, simd

Tensor = Any
"""A PyTorch tensor. Networks use only its methods, so that this package never imports PyTorch."""

BLOCK = 2 * LANES
"""Outputs are computed this many at a time. They are padded to whole vectors, so the last block
may be half as wide. A block's weights lie in four runs, each for every fourth input."""
_TILE = BLOCK if simd.HAS_WIDE_REGISTERS else LANES
"""How many outputs of four rows are summed at once. The sums must all fit in registers."""


class Dense(NamedTuple):
    inputs: int
    outputs: int
    gain: float = math.sqrt(2)
    """The scale of its first, orthogonal weights."""
    bias: bool = True
    as_row: bool = False
    """Pack its one output for `dot`, not for `multiply`."""


class Architecture(NamedTuple):
    """One kind of network."""

    hidden: tuple[int, ...]
    """The default widths."""
    layers: Callable[[tuple[int, ...], Layout], dict[str, list[Dense]]]
    """Named lists of layers, given the widths. The last, `value`, is the critic: a plain MLP."""
    forward: Callable[[Any, Any], tuple[Tensor, Callable[[], Tensor]]]
    """For training. Takes a module that has those lists, and the trainer's `Inputs`.
    Gives the logits, and a function that makes the critic's input."""
    score: Callable[..., None]
    """For play. A compiled function of (rules, plan, weights, seen, state, work, asks, scores),
    which writes a score for at least each legal action, and moves any state on. The plan numbers
    the layers in order."""
    scratch: Callable[[int, int], int]
    """How many floats `work` needs, given the widest layer and the number of actions."""
    shared: bool = False
    """Whether it scores each legal ask with the same weights. Then it fits any table, needs no
    mask, and its layers are equally wide and use relu."""
    constants: Callable[[Layout], NDArray[Any]] = lambda _: np.zeros(0)
    """Numbers that `score` finds among the weights, at `plan.constants`."""
    state_size: Callable[[Layout], int] = lambda _: 0
    """The numbers that a seat carries from ask to ask. They are 0 at the deal."""
    remember: Callable[[Any, Any, Tensor], Tensor] | None = None
    """For training, with a state. Takes `forward`'s arguments and the states that the seats bring,
    and gives the states after these observations, which `forward` reads as `inputs.states`."""


def stack(inputs: int, hidden: tuple[int, ...], outputs: int, last_gain: float) -> list[Dense]:
    layers = [Dense(*sizes) for sizes in itertools.pairwise((inputs, *hidden))]
    return [*layers, Dense(hidden[-1], outputs, last_gain)]


def run_stack(layers: Any, activation: str, inputs: Tensor) -> Tensor:
    *hidden, last = layers
    for layer in hidden:
        inputs = getattr(layer(inputs), f"{activation}_")()
    return last(inputs)


def aligned(size: int) -> NDArray[np.float32]:
    """Zeros that start on a cache line, which halves the cost of a 64-byte load."""
    room = np.zeros(size + LANES, np.float32)
    return room[-room.ctypes.data % 64 // 4 :][:size]


@jit_inline
def bias_of(plan: Record, layer: int) -> int:
    """Where a layer's bias begins among the weights."""
    return int(plan.first_weight + plan.biases[layer])


@jit_inline
def multiply(plan: Record, layer: int, weights: Array, work: Array, source: int, to: int) -> None:
    """`work[to:] = matrix @ work[source:]`."""
    at, inputs = plan.first_weight + plan.matrices[layer], plan.inputs[layer]
    whole = plan.outputs[layer] // BLOCK * BLOCK
    for block in range(0, whole, BLOCK):
        _one_row(weights, at + block * inputs, work, source, inputs, to + block, BLOCK)
    if whole < plan.outputs[layer]:
        _one_row(weights, at + whole * inputs, work, source, inputs, to + whole, LANES)


@jit_inline
def _one_row(
    weights: Array, at: int, work: Array, source: int, inputs: int, to: int, width: int
) -> None:
    """One block of outputs. Eight running sums keep the multipliers busy."""
    run = inputs // 4 * width
    a = b = c = d = e = f = g = h = simd.splat(0)
    for index in range(source, source + inputs, 4):
        a, b = _accumulate(weights, at, work[index], a, b)
        c, d = _accumulate(weights, at + run, work[index + 1], c, d)
        e, f = _accumulate(weights, at + 2 * run, work[index + 2], e, f)
        g, h = _accumulate(weights, at + 3 * run, work[index + 3], g, h)
        at += width
    _put_block(work, to, (a + c) + (e + g), (b + d) + (f + h), width)


@jit_inline
def _accumulate(weights: Array, at: int, x: float, low: simd.Lanes, high: simd.Lanes) -> Array:
    low = simd.multiply_add(simd.load(weights, at), x, low)
    return low, simd.multiply_add(simd.load(weights, at + LANES), x, high)


@jit
def multiply_rows(
    plan: Record,
    layer: int,
    weights: Array,
    work: Array,
    source: int,
    stride: int,
    rows: int,
    to: int,
) -> None:
    """`multiply` for rows that lie `stride` apart, into rows that lie end to end.

    Four rows share each load of a weight. The sums are made in the order of `multiply`'s, so a
    row's outputs do not depend on its company.
    """
    inputs, outputs = plan.inputs[layer], plan.outputs[layer]
    tiled = (rows + 1) // 4 * 4  # three are worth a tile too, whose fourth row is never read
    for block in range(0, outputs, _TILE):
        at = plan.first_weight + plan.matrices[layer] + block // BLOCK * BLOCK * inputs
        at += block % BLOCK
        half = block // BLOCK * BLOCK + LANES == outputs
        for row in range(0, tiled, 4):
            first, out = source + row * stride, to + row * outputs + block
            if half:
                _four_rows(weights, at, work, first, stride, inputs, out, outputs, LANES)
            else:
                _four_rows(weights, at, work, first, stride, inputs, out, outputs, BLOCK)
    for row in range(tiled, rows):
        multiply(plan, layer, weights, work, source + row * stride, to + row * outputs)


@jit_inline
def _four_rows(
    weights: Array,
    at: int,
    work: Array,
    source: int,
    stride: int,
    inputs: int,
    to: int,
    outputs: int,
    width: int,
) -> None:
    """One tile of a block that is `width` wide."""
    low = _sum_tiles(
        _tile(weights, at, work, source, stride, inputs, 0, width),
        _tile(weights, at, work, source, stride, inputs, 1, width),
    )
    high = _sum_tiles(
        _tile(weights, at, work, source, stride, inputs, 2, width),
        _tile(weights, at, work, source, stride, inputs, 3, width),
    )
    sums, tile = _sum_tiles(low, high), min(width, _TILE)
    _put_block(work, to, sums[0], sums[1], tile)
    _put_block(work, to + outputs, sums[2], sums[3], tile)
    _put_block(work, to + 2 * outputs, sums[4], sums[5], tile)
    _put_block(work, to + 3 * outputs, sums[6], sums[7], tile)


@jit_inline
def _tile(
    weights: Array,
    at: int,
    work: Array,
    source: int,
    stride: int,
    inputs: int,
    first: int,
    width: int,
) -> Array:
    """One block of outputs for four rows, from every fourth input."""
    a = b = c = d = e = f = g = h = simd.splat(0)
    for index in range(inputs // 4):
        place, x = at + (first * (inputs // 4) + index) * width, source + first + 4 * index
        a, b = _accumulate(weights, place, work[x], a, b)
        c, d = _accumulate(weights, place, work[x + stride], c, d)
        e, f = _accumulate(weights, place, work[x + 2 * stride], e, f)
        g, h = _accumulate(weights, place, work[x + 3 * stride], g, h)
    return a, b, c, d, e, f, g, h


@jit_inline
def _sum_tiles(x: Array, y: Array) -> Array:
    return (
        x[0] + y[0],
        x[1] + y[1],
        x[2] + y[2],
        x[3] + y[3],
        x[4] + y[4],
        x[5] + y[5],
        x[6] + y[6],
        x[7] + y[7],
    )


@jit_inline
def _put_block(work: Array, at: int, low: simd.Lanes, high: simd.Lanes, width: int) -> None:
    simd.store(work, at, low, LANES)
    if width == BLOCK:  # otherwise the compiler drops all the work for `high`
        simd.store(work, at + LANES, high, LANES)


@jit_inline
def dot(plan: Record, layer: int, weights: Array, work: Array, source: int) -> float:
    """The one output of a layer that is packed as a row, its bias included."""
    at, total = plan.first_weight + plan.matrices[layer], simd.splat(0)
    for part in range(0, plan.inputs[layer], LANES):
        total = simd.multiply_add(
            simd.load(work, source + part), simd.load(weights, at + part), total
        )
    return simd.total(total) + weights[bias_of(plan, layer)]  # type: ignore[no-any-return]
