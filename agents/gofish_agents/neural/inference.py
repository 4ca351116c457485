"""Running a policy's network in compiled code, one observation at a time."""

import math

import numpy as np
from numpy.typing import NDArray

from gofish_agents.neural.layers import BLOCK, aligned
from gofish_agents.neural.networks import ARCHITECTURES, MAX_LAYERS, Network, Weights
from gofish_env import Layout
from gofish_env.core.state import Records
from gofish_env.jit import LANES, Array, Record, jit, jit_inline, one_of, random_streams
from gofish_env.layouts import offsets_of
from gofish_env.observations import OFFSETS

_PER_LAYER = ("matrices", "biases", "inputs", "outputs")

PLAN = np.dtype(
    [
        ("first_weight", "i8"),
        ("scratch", "i8"),
        ("constants", "i8"),
        ("state_size", "i8"),
        # Where each layer's weights begin, and its sizes once padded.
        *((name, "i4", 3 * MAX_LAYERS) for name in _PER_LAYER),
        ("widest", "i4"),
        ("depth", "i4"),  # how many hidden layers there are
        ("architecture", "i1"),
        ("tanh", "i1"),
        ("at", OFFSETS),
    ],
    align=True,
)

_score = one_of("networks", [architecture.score for architecture in ARCHITECTURES.values()])


def _padded(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def pack(network: Network, layout: Layout, weights: Weights) -> tuple[Records, NDArray[np.float32]]:
    """A network's plan, and its weights as `layers.multiply` and `layers.dot` read them."""
    plan, parts = np.zeros(1, PLAN), list[NDArray[np.float32]]()
    for index, (name, layer) in enumerate(network.playing_layers(layout).items()):
        inputs, outputs = _padded(layer.inputs, LANES), _padded(layer.outputs, LANES)
        matrix, bias = np.zeros((outputs, inputs), np.float32), np.zeros(outputs, np.float32)
        matrix[: layer.outputs, : layer.inputs] = weights[f"{name}.weight"]
        bias[: layer.outputs] = weights[f"{name}.bias"] if layer.bias else 0
        blocks = np.split(matrix.reshape(outputs, -1, 4), range(BLOCK, outputs, BLOCK))
        packed = matrix[0] if layer.as_row else np.concatenate([one.T.ravel() for one in blocks])
        at = sum(map(len, parts))
        for field, value in zip(_PER_LAYER, (at, at + packed.size, inputs, outputs), strict=True):
            plan[field][0, index] = value
        parts += [packed, bias]
    constants = network.architecture.constants(layout).astype(np.float32)
    plan["constants"] = sum(map(len, parts))
    parts.append(np.pad(constants, (0, -len(constants) % LANES)))
    plan["state_size"] = network.architecture.state_size(layout)
    plan["widest"] = widest = int(max(plan["inputs"].max(), plan["outputs"].max()))
    plan["scratch"] = network.architecture.scratch(widest, layout.rules.num_actions)
    plan["architecture"], plan["at"] = list(ARCHITECTURES).index(network.kind), offsets_of(layout)
    plan["depth"], plan["tanh"] = len(network.hidden), network.activation == "tanh"
    return plan, np.concatenate(parts, out=aligned(sum(map(len, parts))))


@jit_inline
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
    """Write the network's score for at least each legal action. `work` and `asks` are scratch."""
    _score(plan.architecture, rules, plan, weights, seen, state, work, asks, scores)


@jit
def pick(scores: Array, mask: Array, asks: Array, sample: bool, stream: Record) -> int:
    """A legal action: drawn from the softmax of the scores, or uniformly among the best."""
    legal, best = 0, -np.inf
    for action in range(len(mask)):  # gathering them needs no branch, and masks follow no pattern
        asks[legal] = action
        legal += mask[action]
    for ask in range(legal):
        best = max(best, scores[asks[ask]])
    chosen, so_far = -1, 0.0
    for ask in range(legal):
        action = asks[ask]
        weight = math.exp(scores[action] - best) if sample else 1.0 * (scores[action] == best)
        so_far += weight
        if chosen < 0 or (weight > 0 and random_streams.uniform(stream) * so_far < weight):
            chosen = action
    return chosen
