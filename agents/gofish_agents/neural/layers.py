"""Dense layers in compiled code, of which the compiled copies of our networks are made.

They need no PyTorch and no BLAS, and their outputs are the same to the last bit at any batch size
and thread count. A network's `plan` says where each layer lies among its packed `weights`, and
`work` is a scratch array that holds the layers' inputs and outputs.
"""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gofish_env.jit import LANES, Array, Record, jit, jit_inline, simd

Shapes = dict[str, tuple[int, ...]]
"""The shape of each weight, by its name in a policy file."""

BLOCK = 2 * LANES
"""Outputs are computed this many at a time. They are padded to whole vectors, so the last block
may be half as wide. A block's weights lie in four runs, each for every fourth input."""
_TILE = BLOCK if simd.HAS_WIDE_REGISTERS else LANES
"""How many outputs of four rows are summed at once. The sums must all fit in registers."""


def mlp_shapes(name: str, sizes: Sequence[int]) -> Shapes:
    """List the weights of an MLP, given the sizes of its input and of each layer's output."""
    shapes: Shapes = {}
    for number, (inputs, outputs) in enumerate(itertools.pairwise(sizes)):
        shapes[f"{name}.{number}.weight"] = (outputs, inputs)
        shapes[f"{name}.{number}.bias"] = (outputs,)
    return shapes


def aligned(size: int) -> NDArray[np.float32]:
    """Make an array of zeros that starts on a cache line, which halves the cost of a load."""
    room = np.zeros(size + LANES, np.float32)
    return room[-room.ctypes.data % 64 // 4 :][:size]


@jit_inline
def bias_of(plan: Record, layer: int) -> int:
    """Return where a layer's bias begins among the weights."""
    return int(plan.first_weight + plan.biases[layer])


@jit_inline
def multiply(plan: Record, layer: int, weights: Array, work: Array, source: int, to: int) -> None:
    """Compute `work[to:] = matrix @ work[source:]`, for one layer's matrix."""
    at = plan.first_weight + plan.matrices[layer]
    inputs = plan.inputs[layer]
    whole = plan.outputs[layer] // BLOCK * BLOCK
    for block in range(0, whole, BLOCK):
        _one_row(weights, at + block * inputs, work, source, inputs, to + block, BLOCK)
    if whole < plan.outputs[layer]:
        _one_row(weights, at + whole * inputs, work, source, inputs, to + whole, LANES)


@jit_inline
def _one_row(
    weights: Array, at: int, work: Array, source: int, inputs: int, to: int, width: int
) -> None:
    """Compute one block of outputs. Eight running sums keep the multipliers busy."""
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
    """Do `multiply` for rows that lie `stride` apart, into rows that lie end to end.

    Four rows share each load of a weight. The sums are made in the order of `multiply`'s, so a
    row's outputs do not depend on the other rows.
    """
    inputs, outputs = plan.inputs[layer], plan.outputs[layer]
    tiled = (rows + 1) // 4 * 4  # three are worth a tile too, whose fourth row is never read
    for block in range(0, outputs, _TILE):
        at = plan.first_weight + plan.matrices[layer] + block // BLOCK * BLOCK * inputs
        at += block % BLOCK
        half = block // BLOCK * BLOCK + LANES == outputs
        for row in range(0, tiled, 4):
            first = source + row * stride
            out = to + row * outputs + block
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
    """Compute one tile of a block that is `width` wide, for four rows."""
    low = _sum_tiles(
        _tile(weights, at, work, source, stride, inputs, 0, width),
        _tile(weights, at, work, source, stride, inputs, 1, width),
    )
    high = _sum_tiles(
        _tile(weights, at, work, source, stride, inputs, 2, width),
        _tile(weights, at, work, source, stride, inputs, 3, width),
    )
    sums = _sum_tiles(low, high)
    tile = min(width, _TILE)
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
    """Sum every fourth input's part in one block of outputs, for four rows."""
    a = b = c = d = e = f = g = h = simd.splat(0)
    for index in range(inputs // 4):
        place = at + (first * (inputs // 4) + index) * width
        x = source + first + 4 * index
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
    """Return the one output of a layer that is packed as a row, its bias included."""
    at = plan.first_weight + plan.matrices[layer]
    total = simd.splat(0)
    for part in range(0, plan.inputs[layer], LANES):
        total = simd.multiply_add(
            simd.load(work, source + part), simd.load(weights, at + part), total
        )
    return simd.total(total) + weights[bias_of(plan, layer)]  # type: ignore[no-any-return]
