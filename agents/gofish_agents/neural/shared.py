"""The `shared` network, which gives every legal ask's `features` to the same layers.

Each layer but the first also sees the mean over the legal asks, and adds its output to its input.
"""

from collections.abc import Callable
from typing import Any

from gofish_agents.neural.features import FEATURES, write_rows
from gofish_agents.neural.layers import Architecture, Dense, Tensor, bias_of, dot, multiply, stack
from gofish_env import GoFishError, Layout
from gofish_env._jit import simd
from gofish_env._jit.decorators import Array, Record, jit
from gofish_env._jit.simd import LANES

_READS = ("hand-v0", "summary-v0")


def layers(hidden: tuple[int, ...], layout: Layout) -> dict[str, list[Dense]]:
    if layout.name not in _READS:
        raise GoFishError(
            "the shared network reads the hand or summary observation: "
            f"use the flat network for {layout.name}"
        )
    width, (*body, last) = hidden[0], stack(FEATURES, hidden, 1, 0.01)
    return {
        "layers": [*body, last._replace(as_row=True)],
        "context": [Dense(width, width, 0.5, bias=False)] * (len(hidden) - 1),
        "value": stack(width, (2 * width,), 1, 0.1),
    }


def forward(net: Any, inputs: Any) -> tuple[Tensor, Callable[[], Tensor]]:
    asks = inputs.asks()
    first, *middle, last = net.layers
    hidden = first(asks.rows).relu_()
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
    work: Array,
    asks: Array,
    scores: Array,
) -> None:
    width, count = plan.outputs[0], write_rows(rules, plan.at, seen, work, asks)
    first = count * FEATURES
    mean = first + count * width
    context, product, bias = mean + width, mean + 2 * width, bias_of(plan, 0)
    for ask in range(count):
        row = first + ask * width
        multiply(plan, 0, weights, work, ask * FEATURES, row)
        for part in range(0, width, LANES):
            total = simd.load(work, row + part) + simd.load(weights, bias + part)
            simd.store(work, row + part, simd.maximum(total, 0), LANES)
    for layer in range(1, plan.depth):
        bias = bias_of(plan, layer)
        for part in range(0, width, LANES):
            total = simd.splat(0)
            for row in range(first, mean, width):
                total += simd.load(work, row + part)
            simd.store(work, mean + part, total / count, LANES)
        multiply(plan, plan.depth + layer, weights, work, mean, context)
        for row in range(first, mean, width):
            multiply(plan, layer, weights, work, row, product)
            for part in range(0, width, LANES):
                shift = simd.load(work, context + part) + simd.load(weights, bias + part)
                change = simd.maximum(simd.load(work, product + part) + shift, 0)
                simd.store(work, row + part, simd.load(work, row + part) + change, LANES)
    for ask in range(count):
        scores[asks[ask]] = dot(plan, plan.depth, weights, work, first + ask * width)


V0 = Architecture(
    (32, 32),
    layers,
    forward,
    score,
    lambda widest, actions: (2 * actions + 3) * widest,
    shared=True,
)
