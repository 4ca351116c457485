"""Running one of our networks in compiled code: packing its weights, scoring, and picking."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gofish_agents.neural import flat, recurrent, shared
from gofish_agents.neural.layers import BLOCK, aligned
from gofish_agents.neural.networks import MAX_LAYERS, Network, Weights
from gofish_env import Layout, Rules
from gofish_env.core.state import Records, new_games
from gofish_env.jit import (
    LANES,
    Array,
    Record,
    jit,
    jit_inline,
    one_of,
    random_streams,
    run_all,
    spans,
)
from gofish_env.layouts import offsets_of
from gofish_env.observations import OFFSETS

ILLEGAL = -1e8
"""This is an illegal action's logit. It is finite, so that its share of the entropy is not NaN."""

_PER_LAYER = ("matrices", "biases", "inputs", "outputs")

PLAN = np.dtype(
    [
        ("first_weight", "i8"),  # where this network begins, when several lie end to end
        ("scratch", "i8"),  # how many floats `work` needs
        ("sources", "i8"),  # where `recurrent.padded_sources` lie among the weights
        ("state_size", "i8"),
        # Where each layer's weights begin, and its sizes once padded.
        *((name, "i4", 3 * MAX_LAYERS) for name in _PER_LAYER),
        ("widest", "i4"),
        ("depth", "i4"),  # how many hidden layers there are
        ("kind", "i1"),  # the network's place in `_SCORERS`
        ("tanh", "i1"),
        ("skips_dead_asks", "i1"),
        ("at", OFFSETS),
    ],
    align=True,
)
"""A plan tells compiled code how to read one network's packed weights."""

Packed = tuple[Records, NDArray[np.float32]]

_SCORERS = {
    "flat-v0": flat.score,
    "shared-v0": shared.score,
    "recurrent-v0": recurrent.score,
    "stateless-v0": recurrent.score_stateless,
}
_FLAT = list(_SCORERS).index("flat-v0")
_score = one_of("networks", list(_SCORERS.values()))


def pack(network: Network, layout: Layout, weights: Weights) -> Packed:
    """Make a network's plan, and lay its weights out as `multiply` and `dot` read them.

    A conditioned network is packed as the shared one that `conditioned.under` makes of it.
    """
    plan = np.zeros(1, PLAN)
    parts: list[NDArray[np.float32]] = []
    depth = len(network.hidden)
    names = [name for name in network.shapes(layout) if name.endswith(".weight")]
    for index, name in enumerate(names):
        matrix = _padded(weights[name])
        outputs, inputs = matrix.shape
        bias = weights.get(name.replace(".weight", ".bias"), np.zeros(outputs, np.float32))
        if network.shared and index == depth:  # `dot` reads the layer that has one output
            packed = matrix[0]
        else:
            blocks = np.split(matrix.reshape(outputs, -1, 4), range(BLOCK, outputs, BLOCK))
            packed = np.concatenate([block.T.ravel() for block in blocks])
        at = sum(map(len, parts))
        for field, value in zip(_PER_LAYER, (at, at + packed.size, inputs, outputs), strict=True):
            plan[field][0, index] = value
        parts += [packed, _padded(bias)]
    if network.has_cells:
        plan["sources"] = sum(map(len, parts))
        parts.append(recurrent.padded_sources(layout))

    widest = int(max(plan["inputs"].max(), plan["outputs"].max()))
    scratch_rows = 5 * layout.rules.num_actions + 8 if network.shared else 2
    plan["scratch"] = scratch_rows * widest
    plan["state_size"] = network.state_size(layout)
    plan["widest"] = widest
    plan["depth"] = depth
    plan["kind"] = list(_SCORERS).index(network.kind)
    plan["tanh"] = network.activation == "tanh"
    plan["skips_dead_asks"] = network.skips_dead_asks
    plan["at"] = offsets_of(layout)
    return plan, np.concatenate(parts, out=aligned(sum(map(len, parts))))


def _padded(array: NDArray[np.float32]) -> NDArray[np.float32]:
    """Pad each axis with zeros, to whole vectors."""
    padded = np.zeros([size + -size % LANES for size in array.shape], np.float32)
    padded[tuple(map(slice, array.shape))] = array
    return padded


class Outputs(NamedTuple):
    """This is what a network makes of a batch of observations."""

    logits: NDArray[np.float32]
    """They are [batch, actions]. All but the flat network give illegal actions `ILLEGAL`."""
    critic_inputs: NDArray[np.float32]
    """`critic.values` turns these into values. Padding may follow each row."""
    states: NDArray[np.float32]
    """These are the states after the observations."""


def run(
    rules: Rules,
    packed: Packed,
    observations: NDArray[np.float32],
    states: NDArray[np.float32],
    threads: int = 1,
) -> Outputs:
    """Run a packed network on observations [batch, size] and states [batch, state size].

    Compiled code checks no bounds, so the caller must have checked those shapes.
    """
    plan, weights = packed
    game = new_games(rules, 1)
    seen = np.ascontiguousarray(observations, np.float32)
    next_states = np.array(states, np.float32, order="C")
    logits = np.full((len(seen), rules.num_actions), ILLEGAL, np.float32)
    is_flat = plan["kind"][0] == _FLAT
    means = np.zeros((len(seen), 0 if is_flat else plan["outputs"][0, 0]), np.float32)

    def run_span(span: tuple[int, int]) -> None:
        work = aligned(plan["scratch"][0])
        asks = np.empty(rules.num_actions, np.int64)
        _run_rows(*span, game, plan, weights, seen, next_states, work, asks, logits, means)

    if len(seen):
        run_all(run_span, spans(len(seen), threads))
    return Outputs(logits, seen if is_flat else means, next_states)


@jit
def _run_rows(
    start: int,
    stop: int,
    games: Array,
    plans: Array,
    weights: Array,
    seen: Array,
    states: Array,
    work: Array,
    asks: Array,
    logits: Array,
    means: Array,
) -> None:
    rules = games[0].public
    plan = plans[0]
    for row in range(start, stop):
        score(rules, plan, weights, seen[row], states[row], work, asks, logits[row])
        legal = 0
        for action in range(logits.shape[1]):
            legal += logits[row, action] != ILLEGAL
        if legal and plan.kind != _FLAT:
            shared.mean_over_asks(plan, work, legal, means[row], 0)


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
    _score(plan.kind, rules, plan, weights, seen, state, work, asks, scores)


@jit
def pick(scores: Array, mask: Array, asks: Array, sample: bool, stream: Record) -> int:
    """Draw a legal action from the softmax of the scores, or uniformly among the best."""
    legal = 0
    best = -np.inf
    for action in range(len(mask)):  # gathering them needs no branch, and masks follow no pattern
        asks[legal] = action
        legal += mask[action]
    for ask in range(legal):
        best = max(best, scores[asks[ask]])
    chosen = -1
    so_far = 0.0
    for ask in range(legal):
        action = asks[ask]
        weight = math.exp(scores[action] - best) if sample else 1.0 * (scores[action] == best)
        so_far += weight
        if chosen < 0 or (weight > 0 and random_streams.uniform(stream) * so_far < weight):
            chosen = action
    return chosen
