"""Playing rollouts with a shared network's compiled twin, which is twice as fast as PyTorch."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gofish_agents.neural import aligned, inference, run_stack, shared
from gofish_env.core.state import new_games
from gofish_env.jit import Array, jit, run_all, spans
from gofish_train.networks.actor_critic import ILLEGAL, ActorCritic


class CompiledActor:
    """An `Actor` with the weights that `net` has now."""

    def __init__(self, net: ActorCritic, threads: int) -> None:
        self._net, self._threads, self._rules = net, threads, new_games(net.layout.rules, 1)
        self._plan, self._weights = inference.pack(net.network, net.layout, net.weights())

    @torch.inference_mode()
    def __call__(
        self,
        observations: NDArray[np.float32],
        masks: NDArray[np.int8],
        states: NDArray[np.float32],
    ) -> tuple[Tensor, Tensor]:
        rules, plan, weights, (count, actions) = self._rules, self._plan, self._weights, masks.shape
        scores = np.full((actions, count), ILLEGAL, np.float32)
        means = np.empty((count, plan["outputs"][0, 0]), np.float32)

        def run(span: tuple[int, int]) -> None:
            asks, row = np.empty(actions, np.int64), np.empty(actions, np.float32)
            scratch = (aligned(plan["scratch"][0]), asks, row)
            _score(
                *span, rules, plan, weights, observations, masks, states, *scratch, scores, means
            )

        run_all(run, spans(count, self._threads))
        network = self._net.network
        for_critic = torch.from_numpy(means)[:, : network.hidden[0]]
        values = run_stack(self._net.value, network.activation, for_critic)
        return torch.from_numpy(scores), values.squeeze(1)


@jit
def _score(
    start: int,
    stop: int,
    rules: Array,
    plans: Array,
    weights: Array,
    seen: Array,
    masks: Array,
    states: Array,
    work: Array,
    asks: Array,
    row: Array,
    scores: Array,
    means: Array,
) -> None:
    public, plan = rules[0].public, plans[0]
    for index in range(start, stop):
        inference.score(public, plan, weights, seen[index], states[index], work, asks, row)
        count = 0
        for action in range(len(row)):
            count += masks[index, action]
        for ask in range(count):
            scores[asks[ask], index] = row[asks[ask]]
        shared.mean_over_asks(plan, work, count, means[index], 0)
