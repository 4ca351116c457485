"""A network's logits and values without gradients, and actions drawn from them."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gofish_agents.neural import inference, shared
from gofish_agents.neural.layers import aligned, run_stack
from gofish_env import Layout
from gofish_env.core.state import new_games
from gofish_env.jit.decorators import Array, jit
from gofish_env.jit.threads import run_all, spans
from gofish_train.algorithms.learner import DivergedError
from gofish_train.networks.actor_critic import ILLEGAL, ActorCritic


def masked_forward(
    net: ActorCritic,
    layout: Layout,
    observations: NDArray[np.float32],
    masks: NDArray[np.int8],
    states: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """The logits, with `ILLEGAL` for each action that is, and the values.

    The logits are [actions, batch], because sums over actions vectorise in that order.
    """
    device = next(net.parameters()).device
    logits, values = net(torch.as_tensor(observations, device=device), layout, states)
    if not net.network.shared:
        logits = logits.masked_fill(torch.as_tensor(masks == 0, device=device), ILLEGAL)
    return logits.T, values.squeeze(1)


class Actor:
    """`masked_forward` with no gradients. Make a new one whenever the weights have changed.

    Shared networks run as compiled play runs them, which is over twice as fast as PyTorch.
    """

    def __init__(self, net: ActorCritic, layout: Layout, threads: int) -> None:
        self._net, self._layout, self._threads = net, layout, threads
        self._compiled = None
        if net.network.shared and next(net.parameters()).is_cpu:
            packed = inference.pack(net.network, layout, net.weights())
            self._compiled = (new_games(layout.rules, 1), *packed)

    @torch.inference_mode()
    def __call__(
        self,
        observations: NDArray[np.float32],
        masks: NDArray[np.int8],
        states: NDArray[np.float32] | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Moves a recurrent network's `states` on, in place.

        Raises `DivergedError` if any number is not finite.
        """
        states = np.zeros((len(masks), 0), np.float32) if states is None else states
        run = self._run_torch if self._compiled is None else self._run_compiled
        logits, values = run(observations, masks, states)
        if not (logits.sum() + values.sum()).isfinite():
            raise DivergedError("the network's output")
        return logits.cpu(), values.cpu()

    def _run_torch(
        self,
        observations: NDArray[np.float32],
        masks: NDArray[np.int8],
        states: NDArray[np.float32],
    ) -> tuple[Tensor, Tensor]:
        net, later = self._net, None
        if net.network.recurrent:
            device = next(net.parameters()).device
            seen, earlier = (torch.as_tensor(one, device=device) for one in (observations, states))
            later = net.remember(seen, self._layout, earlier)
            states[:] = later.cpu().numpy()
        return masked_forward(net, self._layout, observations, masks, later)

    def _run_compiled(
        self,
        observations: NDArray[np.float32],
        masks: NDArray[np.int8],
        states: NDArray[np.float32],
    ) -> tuple[Tensor, Tensor]:
        assert self._compiled
        (rules, plan, weights), (count, actions) = self._compiled, masks.shape
        scores = np.full((actions, count), ILLEGAL, np.float32)
        means = np.empty((count, plan["outputs"][0, 0]), np.float32)

        def run(span: tuple[int, int]) -> None:
            asks, row = np.empty(actions, np.int64), np.empty(actions, np.float32)
            scratch = (aligned(plan["scratch"][0]), asks, row)
            _score(
                *span, rules, plan, weights, observations, masks, states, *scratch, scores, means
            )

        run_all(run, spans(count, self._threads) or [(0, 0)])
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


def draw(logits: Tensor, rng: np.random.Generator) -> NDArray[np.int64]:
    """An action for each column of [actions, batch]."""
    running = logits.softmax(dim=0).numpy()
    for action in range(1, len(running)):  # this vectorises, and `cumsum` does not
        running[action] += running[action - 1]
    # The draw lies in (0, total], so it can never fall on an action of probability 0.
    drawn = (1 - rng.random(running.shape[1], np.float32)) * running[-1]
    return np.asarray((running < drawn).sum(axis=0, dtype=np.int16), np.int64)
