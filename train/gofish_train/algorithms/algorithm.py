"""The base class of every algorithm, ours and users' alike."""

import collections
import dataclasses
import inspect
import typing
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from gofish_env import Layout
from gofish_train.algorithms.recurrence import recurrent_outputs
from gofish_train.algorithms.rollouts import Moves, Outputs, Positions, Rollout
from gofish_train.config.training import Config
from gofish_train.distributed.group import WorkerGroup
from gofish_train.networks.playing import Actor, actor, masks_itself, set_layout, state_size


@dataclasses.dataclass
class Context:
    """What the learner shares with an algorithm, which reads it through its own properties."""

    config: Config
    workers: WorkerGroup
    device: torch.device
    rng: np.random.Generator
    make_network: Callable[[], nn.Module]
    layout: Layout
    steps: int = 0
    progress: float = 0.0
    entropy: float | None = None
    logged: dict[str, list[float]] = dataclasses.field(
        default_factory=lambda: collections.defaultdict(list)
    )
    losses: dict[torch.optim.Optimizer, list[float]] = dataclasses.field(
        default_factory=lambda: collections.defaultdict(list)
    )
    scheduled_optimizers: list[torch.optim.Optimizer] = dataclasses.field(default_factory=list)


class Algorithm:
    """A way to learn from rollouts. The trainer does the playing, the saving and the measuring.

    A subclass writes `update`, and may write `setup` and `act`. Each annotated attribute of the
    class is a setting, which the config's `algorithm_settings` can change. Each attribute of the
    object is kept in checkpoints, and comes back when a run is resumed.

    Example:
        ```python
        class Reinforce(Algorithm):
            discount: float = 1.0

            def update(self, rollout):
                moves = rollout.moves(0 * rollout.values, self.discount, gae_lambda=1)
                for batch in self.minibatches(moves):
                    log_probs = self.outputs(batch).log_prob(batch.actions)
                    self.descend(-(log_probs * batch.returns).mean())
        ```

    Attributes:
        network: the module that plays the rollouts, as the config describes it.
    """

    needs_hidden_hands: ClassVar[bool] = False
    """Whether rollouts record every hand, for a critic or a loss. No policy is ever given them."""
    learns_q_values: ClassVar[bool] = False
    """Whether the network's logits are Q-values, so that its policy always takes the best."""
    defaults: ClassVar[Mapping[str, Any]] = {}
    """The values that suit this algorithm, for settings of the config that the user left out."""
    unsaved: ClassVar[tuple[str, ...]] = ()
    """The attributes that checkpoints leave out. A resumed run has them as `setup` made them."""

    optimizer: torch.optim.Optimizer
    """Unless `setup` makes it, this is Adam on every module that has no other optimiser."""

    def __init__(self, context: Context) -> None:
        self._context = context
        vars(self).update(context.config.algorithm_settings)
        self.network = self.new_network()

    # What a subclass writes.

    def setup(self) -> None:
        """Make any further modules, optimisers and state, as attributes. `network` exists."""

    def update(self, rollout: Rollout) -> None:
        """Learn from one rollout."""
        raise NotImplementedError(f"{type(self).__name__} must define update(self, rollout)")

    def act(self, positions: Positions) -> NDArray[np.int64]:
        """Choose a legal action in each game of a rollout. By default it draws from the logits."""
        return draw(positions.logits, 1 - self.rng.random(len(positions.logits), np.float32))

    def games_ended(self, games: NDArray[np.intp]) -> None:
        """Hear which games ended at a step of a rollout. New deals have taken their rows."""

    def policy_network(self) -> nn.Module:
        """Return the module that is measured and saved as the run's policy."""
        return self.network

    # What a subclass reads.

    @property
    def config(self) -> Config:
        """The run's settings."""
        return self._context.config

    @property
    def layout(self) -> Layout:
        """The rules and the observation of the present rollout."""
        return self._context.layout

    @property
    def device(self) -> torch.device:
        """Where the networks and the tensors of `Moves` are."""
        return self._context.device

    @property
    def rng(self) -> np.random.Generator:
        """This worker's random numbers. They follow from the config's seed, as PyTorch's do."""
        return self._context.rng

    @property
    def workers(self) -> WorkerGroup:
        """The processes that share the run's games. Each has its own copy of the algorithm."""
        return self._context.workers

    @property
    def steps(self) -> int:
        """How many moves the run had made before the present rollout."""
        return self._context.steps

    @property
    def learning_rate(self) -> float:
        """The config's learning rate, as it stands now."""
        return self.scheduled(self.config.learning_rate, self.config.final_learning_rate)

    @property
    def entropy_weight(self) -> float:
        """The config's `entropy`, or the present ruleset's own, as it stands now."""
        first = self.config.entropy if self._context.entropy is None else self._context.entropy
        return self.scheduled(first, self.config.final_entropy)

    def scheduled(self, first: float, last: float | None) -> float:
        """Return a value that moves in a straight line over the run, or with no `last`, stays."""
        return first if last is None else first + self._context.progress * (last - first)

    # What a subclass calls.

    def new_network(self) -> nn.Module:
        """Make another module like `network`, with weights of its own."""
        return self._context.make_network()

    def new_optimizer(self, *modules: nn.Module | nn.Parameter) -> torch.optim.Optimizer:
        """Make an Adam for some modules, whose rate follows the config's until you set another."""
        parameters: list[Tensor] = []
        for module in modules:
            parameters += [module] if isinstance(module, Tensor) else module.parameters()
        learnt = [one for one in dict.fromkeys(parameters) if one.requires_grad]
        # The fused kernel is quicker, but takes only real numbers that lie in order.
        fused = all(one.is_floating_point() and one.is_contiguous() for one in learnt)
        optimizer = torch.optim.Adam(learnt, self.learning_rate, eps=1e-5, fused=fused)
        self._context.scheduled_optimizers.append(optimizer)
        return optimizer

    def outputs(self, moves: Moves, network: nn.Module | None = None) -> Outputs:
        """Run a network, by default `self.network`, on some moves, with gradients.

        A network that has a state is run through each seat's earlier moves in the rollout too.
        """
        network = self.network if network is None else network
        is_of_other_rules = moves.rollout.layout != self.layout  # as a replayed rollout may be
        if is_of_other_rules:
            set_layout(network, moves.rollout.layout)
        if state_size(network):
            logits, values = recurrent_outputs(network, moves)
        else:
            logits, values = network(moves.observations, moves.masks)
        if is_of_other_rules:
            set_layout(network, self.layout)
        return Outputs(logits, values, None if masks_itself(network) else moves.masks)

    def actor(self, network: nn.Module) -> Actor:
        """Return a network's fastest form for play, which has no gradients.

        It maps NumPy `(observations, masks, states=None)` to `(logits, values, states)`. Make a
        new one whenever the weights have changed.
        """
        return actor(network, self.config.threads)

    def minibatch_count(self, share: float = 1.0) -> int:
        """Return how many batches of the config's `batch_size` this share of a rollout fills."""
        return max(round(share * self.config.rollout_size / self.config.batch_size), 1)

    def minibatches(self, moves: Moves, count: int | None = None) -> list[Moves]:
        """Shuffle moves into `count` batches, by default as many as a whole rollout fills.

        Every worker gets the same number of batches, and none is empty.
        """
        count = min(count or self.minibatch_count(), self.workers.least(len(moves)))
        order = self.rng.permutation(len(moves))
        if moves.rollout.states.size:  # a game's moves then share one replay of its states
            games = moves.rollout.seats.shape[1]
            order = order[self.rng.permutation(games)[moves.indices[order] % games].argsort()]
        return [moves[rows] for rows in np.array_split(order, count)] if count else []

    def descend(self, loss: Tensor, optimizer: torch.optim.Optimizer | None = None) -> None:
        """Take one step down a loss, with `self.optimizer` by default.

        The gradient is the workers' mean, clipped to the config's `max_grad_norm`. So every worker
        must call this equally often.
        """
        optimizer = self.optimizer if optimizer is None else optimizer
        parameters = parameters_of(optimizer)
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        self.workers.average_gradients(parameters)
        nn.utils.clip_grad_norm_(parameters, self.config.max_grad_norm)
        optimizer.step()
        self._context.losses[optimizer].append(loss.item())

    def log(self, name: str, value: float | Tensor) -> None:
        """Record a number. Its mean over the update appears as the metric `train/NAME`."""
        number = value.item() if isinstance(value, Tensor) else float(value)
        self._context.logged[name].append(number)

    @classmethod
    def settings(cls) -> dict[str, Any]:
        """Return the annotation of each of the class's settings, by its name."""
        found: dict[str, Any] = {}
        for owner in reversed(cls.__mro__):
            if owner is not Algorithm:
                found |= inspect.get_annotations(owner, eval_str=True)
        return {
            name: annotation
            for name, annotation in found.items()
            if hasattr(cls, name)
            and not hasattr(Algorithm, name)
            and not name.startswith("_")
            and ClassVar not in (annotation, typing.get_origin(annotation))
        }


def parameters_of(optimizer: torch.optim.Optimizer) -> list[Tensor]:
    """List the tensors that an optimiser steps."""
    return [parameter for group in optimizer.param_groups for parameter in group["params"]]


def draw(logits: NDArray[np.float32], uniforms: NDArray[np.float32]) -> NDArray[np.int64]:
    """Draw an action from each row of logits, given a number in (0, 1] for each row."""
    running = torch.from_numpy(logits).T.softmax(dim=0).numpy()
    for action in range(1, len(running)):  # this vectorises, and `cumsum` does not
        running[action] += running[action - 1]
    # The draw is above 0, so it can never fall on an action of probability 0.
    return np.asarray((running < uniforms * running[-1]).sum(axis=0, dtype=np.int16), np.int64)
