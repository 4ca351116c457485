"""The compiled copy of `gofish_train.networks.SharedNetwork`, which is its definition.

The scratch array `work` holds, in order: each distinct row of features; the number of each ask's
row; the hidden rows; and room for the next layer's products.
"""

from gofish_agents.neural.features import FEATURES, HOPELESS, NO_STOCK, merge_equal_rows, write_rows
from gofish_agents.neural.layers import Shapes, bias_of, dot, mlp_shapes, multiply_rows
from gofish_env.jit import LANES, Array, Record, jit, jit_inline, simd

DEAD_ASK_COST = 1000.0
"""This is taken from a dead ask's score, which leaves it no chance while any other ask is open."""


def shapes(hidden: tuple[int, ...]) -> Shapes:
    """List the weights that play needs."""
    width = hidden[0]
    context = {f"context.{number}.weight": (width, width) for number in range(len(hidden) - 1)}
    return mlp_shapes("layers", (FEATURES, *hidden, 1)) | context


def critic_shapes(hidden: tuple[int, ...]) -> Shapes:
    """List the weights of the critic, which reads the mean of the hidden rows."""
    return mlp_shapes("value", (hidden[0], 2 * hidden[0], 1))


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
    """Write the score of each legal ask, and leave the other scores alone."""
    count = write_rows(rules, plan.at, seen, work, asks)
    row_of, first = places(count)
    rows = merge_equal_rows(work, count, row_of)
    multiply_rows(plan, 0, weights, work, 0, FEATURES, rows, first)
    score_after_first_layer(plan, weights, work, count, rows, asks, scores)
    if plan.skips_dead_asks and count and work[NO_STOCK]:
        for ask in range(count):
            scores[asks[ask]] -= DEAD_ASK_COST * work[int(work[row_of + ask]) * FEATURES + HOPELESS]


@jit
def score_after_first_layer(
    plan: Record, weights: Array, work: Array, count: int, rows: int, asks: Array, scores: Array
) -> None:
    """Do all of `score` that follows the first layer's products, which lie at `places`."""
    row_of, first = places(count)
    width = plan.outputs[0]
    last = first + rows * width
    product = first + (rows + 1) * width
    mean = product + (rows + 1) * width
    context = mean + width
    for part in range(0, width, LANES):
        bias = simd.load(weights, bias_of(plan, 0) + part)
        for at in range(first + part, last, width):
            simd.store(work, at, simd.maximum(simd.load(work, at) + bias, 0), LANES)
    for layer in range(1, plan.depth):
        mean_over_asks(plan, work, count, work, mean)
        multiply_rows(plan, layer, weights, work, first, width, rows, product)
        multiply_rows(plan, plan.depth + layer, weights, work, mean, width, 1, context)
        for part in range(0, width, LANES):
            bias = simd.load(weights, bias_of(plan, layer) + part)
            shift = simd.load(work, context + part) + bias
            for at in range(first + part, last, width):
                change = simd.maximum(simd.load(work, at + product - first) + shift, 0)
                simd.store(work, at, simd.load(work, at) + change, LANES)
    for row in range(rows):
        work[product + row] = dot(plan, plan.depth, weights, work, first + row * width)
    for ask in range(count):
        scores[asks[ask]] = work[product + int(work[row_of + ask])]


@jit_inline
def places(count: int) -> tuple[int, int]:
    """Return where `work` says which row each ask has, and where the hidden rows begin."""
    row_of = (count + 1) * FEATURES  # each run of rows has a spare one for `multiply_rows`
    return row_of, row_of + -(-count // LANES) * LANES


@jit_inline
def mean_over_asks(plan: Record, work: Array, count: int, out: Array, to: int) -> None:
    """Write the mean of the hidden rows in `work`. After `score`, that is the critic's input.

    The padding is left out if `out` ends before it.
    """
    row_of, first = places(count)
    width = plan.outputs[0]
    for part in range(0, width, LANES):
        total = simd.splat(0)
        for ask in range(count):
            total += simd.load(work, first + int(work[row_of + ask]) * width + part)
        simd.store(out, to + part, total / count, min(LANES, len(out) - to - part))
