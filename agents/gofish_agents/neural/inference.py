"""Running a policy's network in compiled code, one observation at a time.

This needs no PyTorch and no BLAS, so a policy plays inside the compiled loop, and its scores are
the same to the last bit at any batch size and thread count.
"""

import math

import numpy as np
from numpy.typing import NDArray

from gofish_agents.neural.features import FEATURES, write_rows
from gofish_agents.neural.networks import MAX_LAYERS, Network, Weights
from gofish_env import Layout
from gofish_env._jit import random_streams, simd
from gofish_env._jit.decorators import Array, Record, jit, jit_inline
from gofish_env._jit.simd import LANES
from gofish_env.core.state import Records
from gofish_env.layouts import OFFSETS, offsets_of

_BLOCK = 2 * LANES
"""Outputs are computed this many at a time, and every layer is padded to a multiple of it."""

PLAN = np.dtype(
    [
        ("first_weight", "i8"),
        ("sizes", "i4", MAX_LAYERS + 2),  # of the input, each hidden layer and the output, padded
        ("widest", "i4"),
        ("layers", "i4"),
        ("shared", "i1"),
        ("tanh", "i1"),
        ("at", OFFSETS),
    ],
    align=True,
)


def _padded(size: int) -> int:
    return -(-size // _BLOCK) * _BLOCK


def aligned(size: int) -> NDArray[np.float32]:
    """Zeros that start on a cache line, which halves the cost of a 64-byte load."""
    room = np.zeros(size + LANES, np.float32)
    return room[-room.ctypes.data % 64 // 4 :][:size]


def pack(network: Network, layout: Layout, weights: Weights) -> tuple[Records, NDArray[np.float32]]:
    """A network's plan, and its weights in the order that `score` reads them."""
    sizes, parts = [FEATURES if network.shared else _padded(layout.size)], []
    for name in network.shapes(layout):
        values = weights[name]
        if name.startswith("layers.") and values.ndim == 2:
            sizes.append(_padded(len(values)))
        room = np.zeros((sizes[-1], sizes[-2])[: values.ndim], np.float32)
        room[tuple(map(slice, values.shape))] = values
        is_row = network.shared and len(sizes) == len(network.hidden) + 2
        by_block = (
            room[:1] if is_row else room.reshape(sizes[-1] // _BLOCK, _BLOCK, -1).swapaxes(1, 2)
        )
        parts.append(by_block.ravel() if values.ndim == 2 else room)
    plan = np.zeros(1, PLAN)
    plan["sizes"][0, : len(sizes)] = sizes
    plan["layers"], plan["at"] = len(sizes) - 1, offsets_of(layout)
    plan["shared"], plan["tanh"] = network.shared, network.activation == "tanh"
    plan["widest"] = _padded(max(sizes))
    packed = aligned(sum(map(len, parts)))
    return plan, np.concatenate(parts, out=packed)


def scratch_size(plans: Records, actions: int) -> int:
    """How many floats `score` needs to work in, for any of these plans."""
    rows = np.where(plans["shared"], 2 * actions, 0) + 3
    return int((rows * plans["widest"]).max())


@jit_inline
def _multiply(
    weights: Array, at: int, inputs: int, outputs: int, work: Array, source: int, to: int
) -> None:
    """`work[to:] = matrix @ work[source:]`. Eight running sums keep the multipliers busy."""
    for block in range(0, outputs, _BLOCK):
        a = b = c = d = e = f = g = h = simd.splat(0)
        for index in range(source, source + inputs, 4):
            a, b = _accumulate(weights, at, work[index], a, b)
            c, d = _accumulate(weights, at + _BLOCK, work[index + 1], c, d)
            e, f = _accumulate(weights, at + 2 * _BLOCK, work[index + 2], e, f)
            g, h = _accumulate(weights, at + 3 * _BLOCK, work[index + 3], g, h)
            at += 4 * _BLOCK
        simd.store(work, to + block, (a + c) + (e + g), LANES)
        simd.store(work, to + block + LANES, (b + d) + (f + h), LANES)


@jit_inline
def _accumulate(weights: Array, at: int, x: float, low: simd.Lanes, high: simd.Lanes) -> Array:
    low = simd.multiply_add(simd.load(weights, at), x, low)
    return low, simd.multiply_add(simd.load(weights, at + LANES), x, high)


@jit
def score(
    rules: Record,
    plan: Record,
    weights: Array,
    seen: Array,
    work: Array,
    asks: Array,
    scores: Array,
) -> None:
    """Write the network's score for at least each legal action. `work` and `asks` are scratch."""
    if plan.shared:
        _score_shared(rules, plan, weights, seen, work, asks, scores)
    else:
        _score_flat(plan, weights, seen, work, scores)


@jit
def _score_flat(plan: Record, weights: Array, seen: Array, work: Array, scores: Array) -> None:
    at, source, to = plan.first_weight, 0, plan.widest
    for index in range(plan.sizes[0]):
        work[index] = seen[index] if index < plan.at.size else 0
    for layer in range(plan.layers):
        inputs, outputs = plan.sizes[layer], plan.sizes[layer + 1]
        _multiply(weights, at, inputs, outputs, work, source, to)
        at += inputs * outputs
        for index in range(outputs):
            total = work[to + index] + weights[at + index]
            if layer < plan.layers - 1:
                total = 1 - 2 / (math.exp(2 * total) + 1) if plan.tanh else max(total, 0)
            work[to + index] = total
        at, source, to = at + outputs, to, source
    for action in range(len(scores)):
        scores[action] = work[source + action]


@jit
def _score_shared(
    rules: Record,
    plan: Record,
    weights: Array,
    seen: Array,
    work: Array,
    asks: Array,
    scores: Array,
) -> None:
    width, at = plan.sizes[1], plan.first_weight
    count = write_rows(rules, plan.at, seen, work, asks)
    first = count * FEATURES
    mean = first + count * width
    context, product = mean + width, mean + 2 * width
    for ask in range(count):
        row = first + ask * width
        _multiply(weights, at, FEATURES, width, work, ask * FEATURES, row)
        for part in range(0, width, LANES):
            total = simd.load(work, row + part) + simd.load(weights, at + FEATURES * width + part)
            simd.store(work, row + part, simd.maximum(total, 0), LANES)
    at += (FEATURES + 1) * width
    for _ in range(plan.layers - 2):
        bias = at + width * width
        for part in range(0, width, LANES):
            total = simd.splat(0)
            for row in range(first, mean, width):
                total += simd.load(work, row + part)
            simd.store(work, mean + part, total / count, LANES)
        _multiply(weights, bias + width, width, width, work, mean, context)
        for row in range(first, mean, width):
            _multiply(weights, at, width, width, work, row, product)
            for part in range(0, width, LANES):
                shift = simd.load(work, context + part) + simd.load(weights, bias + part)
                change = simd.maximum(simd.load(work, product + part) + shift, 0)
                simd.store(work, row + part, simd.load(work, row + part) + change, LANES)
        at = bias + width + width * width
    for ask in range(count):
        total = simd.splat(0)
        for part in range(0, width, LANES):
            hidden = simd.load(work, first + ask * width + part)
            total = simd.multiply_add(hidden, simd.load(weights, at + part), total)
        scores[asks[ask]] = simd.total(total) + weights[at + width]


@jit
def pick(scores: Array, mask: Array, sample: bool, stream: Record) -> int:
    """A legal action: drawn from the softmax of the scores, or uniformly among the best."""
    best = -np.inf
    for action in range(len(mask)):
        best = max(best, scores[action] if mask[action] else -np.inf)
    chosen, so_far = -1, 0.0
    for action in range(len(mask)):
        if mask[action]:
            weight = math.exp(scores[action] - best) if sample else 1.0 * (scores[action] == best)
            so_far += weight
            if chosen < 0 or (weight > 0 and random_streams.uniform(stream) * so_far < weight):
                chosen = action
    return chosen
