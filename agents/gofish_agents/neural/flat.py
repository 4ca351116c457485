"""The `flat` network: a plain MLP from the observation to every action, and another as critic."""

import math
from collections.abc import Callable
from typing import Any

from gofish_agents.neural.layers import (
    Architecture,
    Dense,
    Tensor,
    bias_of,
    multiply,
    run_stack,
    stack,
)
from gofish_env import Layout
from gofish_env.jit import Array, Record, jit


def layers(hidden: tuple[int, ...], layout: Layout) -> dict[str, list[Dense]]:
    return {
        "layers": stack(layout.size, hidden, layout.rules.num_actions, 0.01),
        "value": stack(layout.size, hidden, 1, 1),
    }


def forward(net: Any, inputs: Any) -> tuple[Tensor, Callable[[], Tensor]]:
    seen = inputs.observations
    return run_stack(net.layers, net.network.activation, seen), lambda: seen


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
    source, to = 0, plan.widest
    for index in range(plan.inputs[0]):
        work[index] = seen[index] if index < plan.at.size else 0
    for layer in range(plan.depth + 1):
        multiply(plan, layer, weights, work, source, to)
        bias = bias_of(plan, layer)
        for index in range(plan.outputs[layer]):
            total = work[to + index] + weights[bias + index]
            if layer < plan.depth:
                total = 1 - 2 / (math.exp(2 * total) + 1) if plan.tanh else max(total, 0)
            work[to + index] = total
        source, to = to, source
    for action in range(len(scores)):
        scores[action] = work[source + action]


V0 = Architecture((128, 128), layers, forward, score, lambda widest, _: 2 * widest)
