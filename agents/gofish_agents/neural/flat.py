"""The compiled copy of `gofish_train.networks.FlatNetwork`, which is its definition."""

import math

from gofish_agents.neural.layers import Shapes, bias_of, mlp_shapes, multiply
from gofish_env import Layout
from gofish_env.jit import Array, Record, jit


def shapes(hidden: tuple[int, ...], layout: Layout) -> Shapes:
    """List the weights that play needs."""
    return mlp_shapes("layers", (layout.size, *hidden, layout.rules.num_actions))


def critic_shapes(hidden: tuple[int, ...], layout: Layout) -> Shapes:
    """List the weights of the critic, which reads the observation."""
    return mlp_shapes("value", (layout.size, *hidden, 1))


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
    """Write the score of every action. The layers take turns in the two halves of `work`."""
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
