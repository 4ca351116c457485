"""The `shared` network, which gives every legal ask's `features` to the same layers.

Each layer but the first also sees the mean over the legal asks, and adds its output to its input.
"""

from collections.abc import Callable
from typing import Any

from gofish_agents.neural.features import FEATURES, merge_twins, write_rows
from gofish_agents.neural.layers import (
    Architecture,
    Dense,
    Tensor,
    bias_of,
    dot,
    multiply_rows,
    stack,
)
from gofish_env import GoFishError, Layout
from gofish_env.jit import LANES, Array, Record, jit, jit_inline, simd

_READS = ("hand-v0", "summary-v0")


def layers(hidden: tuple[int, ...], layout: Layout) -> dict[str, list[Dense]]:
    if layout.name not in _READS:
        other = "recurrent or the flat" if layout.name == "recent-v0" else "flat"
        raise GoFishError(
            "the shared network reads the hand or summary observation: "
            f"use the {other} network for {layout.name}"
        )
    return stacks(hidden)


def stacks(hidden: tuple[int, ...]) -> dict[str, list[Dense]]:
    width, (*body, last) = hidden[0], stack(FEATURES, hidden, 1, 0.01)
    return {
        "layers": [*body, last._replace(as_row=True)],
        "context": [Dense(width, width, 0.5, bias=False)] * (len(hidden) - 1),
        "value": stack(width, (2 * width,), 1, 0.1),
    }


def forward(net: Any, inputs: Any) -> tuple[Tensor, Callable[[], Tensor]]:
    asks = inputs.asks(merged=True)
    return above(net, asks, net.layers[0](asks.rows))


def above(net: Any, asks: Any, first: Tensor) -> tuple[Tensor, Callable[[], Tensor]]:
    """All of `forward` that follows the first layer's sums."""
    _, *middle, last = net.layers
    hidden = first.relu_()
    for layer, context in zip(middle, net.context, strict=True):
        shift = asks.spread(context(asks.mean(hidden)) + layer.bias)
        hidden = hidden + shift.addmm(hidden, layer.weight.T).relu_()
    return asks.logits(last(hidden)), lambda: asks.mean(hidden)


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
    count = write_rows(rules, plan.at, seen, work, asks)
    twins, first = places(count)
    rows = merge_twins(work, count, twins)
    multiply_rows(plan, 0, weights, work, 0, FEATURES, rows, first)
    score_above(plan, weights, work, count, rows, asks, scores)


@jit
def score_above(
    plan: Record, weights: Array, work: Array, count: int, rows: int, asks: Array, scores: Array
) -> None:
    """All of `score` that follows the first layer's products, which lie at `places`."""
    (twins, first), width = places(count), plan.outputs[0]
    last, product = first + rows * width, first + (rows + 1) * width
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
            shift = simd.load(work, context + part) + simd.load(
                weights, bias_of(plan, layer) + part
            )
            for at in range(first + part, last, width):
                change = simd.maximum(simd.load(work, at + product - first) + shift, 0)
                simd.store(work, at, simd.load(work, at) + change, LANES)
    for row in range(rows):
        work[product + row] = dot(plan, plan.depth, weights, work, first + row * width)
    for ask in range(count):
        scores[asks[ask]] = work[product + int(work[twins + ask])]


@jit_inline
def places(count: int) -> tuple[int, int]:
    """Where `work` says which row each ask has, and where the hidden rows begin."""
    twins = (count + 1) * FEATURES  # each run of rows has a spare one for `multiply_rows`
    return twins, twins + -(-count // LANES) * LANES


@jit_inline
def mean_over_asks(plan: Record, work: Array, count: int, out: Array, to: int) -> None:
    """Write the mean of the hidden rows in `work`. After `score`, that is the critic's input.

    The padding is left out if `out` ends before it.
    """
    (twins, first), width = places(count), plan.outputs[0]
    for part in range(0, width, LANES):
        total = simd.splat(0)
        for ask in range(count):
            total += simd.load(work, first + int(work[twins + ask]) * width + part)
        simd.store(out, to + part, total / count, min(LANES, len(out) - to - part))


V0 = Architecture(
    (32, 32),
    layers,
    forward,
    score,
    lambda widest, actions: (4 * actions + 6) * widest,
    shared=True,
)
