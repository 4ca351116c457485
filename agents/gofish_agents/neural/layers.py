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
from gofish_env._jit import simd
from gofish_env._jit.decorators import Array, Record, jit_inline
from gofish_env._jit.simd import LANES

Tensor = Any
"""A PyTorch tensor. Networks use only its methods, so that this package never imports PyTorch."""

BLOCK = 2 * LANES
"""Outputs are computed this many at a time, and every layer is padded to a multiple of it."""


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
    """For training. Takes a module that has those lists, and a `gofish_train.networks.Inputs`.
    Gives the logits, and a function that makes the critic's input."""
    score: Callable[..., None]
    """For play. A compiled function of (rules, plan, weights, seen, work, asks, scores), which
    writes a score for at least each legal action. The plan numbers the layers in order."""
    scratch: Callable[[int, int], int]
    """How many floats `work` needs, given the widest layer and the number of actions."""
    shared: bool = False
    """Whether it scores each legal ask with the same weights. Then it fits any table, needs no
    mask, and its layers are equally wide and use relu."""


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
    """`work[to:] = matrix @ work[source:]`. Eight running sums keep the multipliers busy."""
    at, inputs = plan.first_weight + plan.matrices[layer], plan.inputs[layer]
    for block in range(0, plan.outputs[layer], BLOCK):
        a = b = c = d = e = f = g = h = simd.splat(0)
        for index in range(source, source + inputs, 4):
            a, b = _accumulate(weights, at, work[index], a, b)
            c, d = _accumulate(weights, at + BLOCK, work[index + 1], c, d)
            e, f = _accumulate(weights, at + 2 * BLOCK, work[index + 2], e, f)
            g, h = _accumulate(weights, at + 3 * BLOCK, work[index + 3], g, h)
            at += 4 * BLOCK
        simd.store(work, to + block, (a + c) + (e + g), LANES)
        simd.store(work, to + block + LANES, (b + d) + (f + h), LANES)


@jit_inline
def _accumulate(weights: Array, at: int, x: float, low: simd.Lanes, high: simd.Lanes) -> Array:
    low = simd.multiply_add(simd.load(weights, at), x, low)
    return low, simd.multiply_add(simd.load(weights, at + LANES), x, high)


@jit_inline
def dot(plan: Record, layer: int, weights: Array, work: Array, source: int) -> float:
    """The one output of a layer that is packed as a row, its bias included."""
    at, total = plan.first_weight + plan.matrices[layer], simd.splat(0)
    for part in range(0, plan.inputs[layer], LANES):
        total = simd.multiply_add(
            simd.load(work, source + part), simd.load(weights, at + part), total
        )
    return simd.total(total) + weights[bias_of(plan, layer)]  # type: ignore[no-any-return]
