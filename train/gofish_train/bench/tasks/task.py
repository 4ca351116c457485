"""What an algorithm is given: environments that count its steps, and a way to draw its curve."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from gofish_agents import Pool
from gofish_agents.envs import GoFishGymEnv, GoFishVectorEnv
from gofish_agents.loading import AgentLike
from gofish_agents.neural import NETWORKS
from gofish_agents.pool import Opponents
from gofish_env import Batch, BatchStep, GoFishError, Layout
from gofish_env.core.rewards import RewardLike
from gofish_env.io import as_flag, clean_keys
from gofish_train.bench.tasks.self_play import OwnOpponents
from gofish_train.bench.tasks.spec import Spec
from gofish_train.config.algorithms import SELF
from gofish_train.config.training import Config

if TYPE_CHECKING:
    from gofish_train.learner import Learner
    from gofish_train.networks import BuiltInNetwork
    from gofish_train.sb3.vec_env import GoFishVecEnv

_NETWORKS = {"hand-v0": "shared-v0", "summary-v0": "shared-v0", "recent-v0": "stateless-v0"}
"""The network of `make_network` for each observation. Any other gets the flat network."""

_DECIDED_BY_THE_TASK = {
    "rules",
    "table_sizes",
    "variants",
    "rulesets",
    "observation",
    "opponents",
    "league",
    "start_from",
    "seed",
    "workers",
    "threads",
}

CURVE_POINTS = 20
"""A watched run is scored this many times before its end, more often early, when it learns most."""


class Task:
    """One run's access to a task.

    Every environment that it makes is seeded from the run's seed, raises on an illegal action, and
    draws on the one budget. A step is one ask by the algorithm. The reward is the algorithm's
    choice: `win`, `books`, or weights.

    Attributes:
        name: the task's name, such as `table-v3`.
        group: its group, such as `control`.
        rules: the game.
        layout: the observation, which is all that the finished agent may see.
        self_play: whether the algorithm chooses its opponents, with an environment's
            `set_opponents`. They may be `random`, which is the first, and agents that the run made.
        showed_hidden_hands: whether the algorithm has asked for the other players' cards. Every
            environment allows that in training, and the report marks the algorithms that did.
    """

    def __init__(
        self, spec: Spec, seed: int, budget: int, checkpoint: Callable[[AgentLike, int], None]
    ) -> None:
        self.name = spec.name
        self.group = spec.group
        self.rules = spec.rules
        self.layout = Layout(spec.rules, spec.observation)
        self.self_play = spec.self_play
        self.showed_hidden_hands = False
        self._spec = spec
        self._checkpoint = checkpoint
        self._opponents = OwnOpponents(spec)
        self._seeds = np.random.default_rng([seed, *(spec.same_runs or spec.name).encode()])
        self._network = _NETWORKS.get(self.layout.name, "flat-v0")
        self._network_seeds = self._seeds.spawn(1)[0]
        self._budget = budget
        self._used = 0
        self._curve_steps = [budget * (n / CURVE_POINTS) ** 1.5 for n in range(CURVE_POINTS)]
        self._watched: Callable[[], AgentLike] | None = None

    @property
    def steps_used(self) -> int:
        """The number of steps that the task's environments have made."""
        return self._used

    @property
    def steps_left(self) -> int:
        """The number of steps that remain of the budget."""
        return self._budget - self._used

    def watch(self, current_agent: Callable[[], AgentLike]) -> None:
        """Get a learning curve. The function is called inside `step`, 20 times in a run.

        Its agent is scored with the clock stopped, and the algorithm is not told the score. A point
        on the curve plays a tenth of the final score's games. The first point comes before the
        first step, so an agent that cannot be scored is refused before any training. A task that
        is scored by a trained exploiter has no curve.
        """
        if not callable(current_agent):
            raise GoFishError("watch takes a function that returns the agent, not the agent itself")
        if not self._spec.exploiter_steps:  # each point would have to train exploiters
            self._watched = current_agent

    def make_network(
        self, name: str | None = None, hidden: Sequence[int] | None = None
    ) -> "BuiltInNetwork":
        """Make the PyTorch module that the baselines train, with the weights that they start from.

        `net(observations, masks)` gives the logits, which serve as Q-values too, and the values.
        It has no state, and `net.to_policy()` is its agent.

        Args:
            name: with `hidden`, another of our networks, as `gofish_train.make_network` takes them.
        """
        import torch

        from gofish_train.networks import make_network

        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(int(self._network_seeds.integers(2**63)))
            return make_network(
                name or self._network, self.layout, hidden, standardise_for=[self.layout]
            )

    def make_env(self, reward: RewardLike = "win", *, hidden_hands: bool = False) -> GoFishGymEnv:
        """Make a Gymnasium environment. With `hidden_hands`, its info holds every hand."""
        env = _Env(self.rules, **self._keywords(reward, hidden_hands))
        env.task = self
        env.reset(seed=self._seed())
        return env

    def make_vec_env(
        self,
        num_envs: int,
        reward: RewardLike = "win",
        autoreset_mode: Any = "next_step",
        *,
        hidden_hands: bool = False,
    ) -> GoFishVectorEnv:
        """Make a Gymnasium vector environment. A step that only resets a game costs nothing."""
        keywords = self._keywords(reward, hidden_hands)
        envs = _VectorEnv(num_envs, self.rules, autoreset_mode=autoreset_mode, **keywords)
        envs.task = self
        envs.reset(seed=self._seed())
        return envs

    def make_sb3_env(
        self, num_envs: int, reward: RewardLike = "win", *, hidden_hands: bool = False
    ) -> "GoFishVecEnv":
        """Make a Stable-Baselines3 `VecEnv`."""
        from gofish_train.sb3.vec_env import GoFishVecEnv  # which imports PyTorch

        class VecEnv(_Opposed, GoFishVecEnv):
            def step_wait(self) -> Any:
                self.task._spend(self.num_envs)
                return super().step_wait()

        envs = VecEnv(self.rules, num_envs, **self._keywords(reward, hidden_hands))
        envs.task = self
        envs.seed(self._seed())
        return envs

    def make_batch(self, games: int, reward: RewardLike = "win") -> Batch:
        """Make games in which the algorithm plays every seat. Only a self-play task allows it."""
        self._check_self_play()
        batch = _Batch(self.rules, games, self._seed(), observation=self.layout.name, reward=reward)
        batch.task = self
        return batch

    def make_learner(self, *, plays_itself: bool = True, **settings: Any) -> "Learner":
        """Make one of the trainer's learners, whose every `improve()` draws on the budget.

        Args:
            plays_itself: in self-play, whether it plays every seat, or only meets `random`.
            **settings: those of `Config`, but for the game, the opponents and the seed. `steps` is
                by default all that is left, and is rounded down to whole rollouts. One of our
                networks comes from `make_network`.

        Example:
            ```python
            learner = task.make_learner(algorithm="ppo", num_envs=256)
            while learner.steps < learner.config.steps:
                learner.improve()
            agent = learner.policy()
            ```
        """
        from gofish_train.choosing import algorithm_class, completed  # these import PyTorch
        from gofish_train.learner import Learner

        class CountedLearner(Learner):
            task = self

            def improve(self) -> Any:
                self.task._spend(self.config.rollout_size)
                return super().improve()

        settings = {"steps": self.steps_left} | clean_keys(settings)
        if refused := settings.keys() & _DECIDED_BY_THE_TASK:
            raise GoFishError(f"in a benchmark, {min(refused)} cannot be set")
        if NETWORKS.knows(name := settings.get("network", self._network)):
            hidden = settings.pop("hidden", None)
            settings["network"] = lambda layout: self.make_network(name, hidden)
        opponents = (SELF,) if self.self_play and plays_itself else self._spec.opponents
        config = Config(
            rules=self.rules,
            observation=self.layout.name,
            opponents=dict.fromkeys(opponents, 1),
            seed=self._seed(),
            **settings,
        )
        config = completed(config, algorithm_class(config))
        if not (rollouts := config.steps // config.rollout_size):
            raise GoFishError(
                f"a rollout of {config.rollout_size:,} steps is more than the budget of "
                f"{config.steps:,}: lower num_envs or rollout_steps"
            )
        learner = CountedLearner(config.replace(steps=rollouts * config.rollout_size))
        self.showed_hidden_hands |= learner.algorithm.needs_hidden_hands
        return learner

    def _seed(self) -> int:
        return int(self._seeds.integers(2**63))

    def _keywords(self, reward: RewardLike, hidden_hands: bool) -> dict[str, Any]:
        self.showed_hidden_hands |= as_flag("hidden_hands", hidden_hands)
        return {
            "reward": reward,
            "opponents": Pool(dict.fromkeys(self._spec.opponents, 1), mixed=False),
            "observation": self.layout.name,
            "on_illegal": "raise",
            "hidden_hands": hidden_hands,
        }

    def _check_self_play(self) -> None:
        if not self.self_play:
            raise GoFishError(f"the opponents of {self.name} are fixed: test task.self_play first")

    def _spend(self, steps: int) -> None:
        if steps > self.steps_left:
            raise GoFishError(
                f"this step would pass the budget of {self._budget:,}: "
                f"stop when task.steps_left is below {steps:,}"
            )
        if self._watched and self._curve_steps and self._curve_steps[0] <= self._used:
            self._curve_steps = [due for due in self._curve_steps if due > self._used]
            self._checkpoint(self._watched, self._used)
        self._used += steps

    def __deepcopy__(self, _: object) -> "Task":
        """Return this task, so that a copy of an environment draws on the same budget."""
        return self

    def __reduce__(self) -> NoReturn:
        raise GoFishError(
            "steps in another process could not be counted: use one of the task's vector "
            "environments, and save weights instead of whole models"
        )


class _Opposed:
    task: Task

    def set_opponents(self, opponents: Opponents) -> None:
        self.task._check_self_play()
        self.task._opponents.check(opponents)
        super().set_opponents(opponents)  # type: ignore[misc]


class _Env(_Opposed, GoFishGymEnv):
    def step(self, action: Any) -> Any:
        self.task._spend(1)
        return super().step(action)


class _VectorEnv(_Opposed, GoFishVectorEnv):
    def step(self, actions: Any) -> Any:
        self.task._spend(int(self.action_masks().any(axis=1).sum()))
        return super().step(actions)


class _Batch(Batch):
    task: Task

    def step(self, actions: Any) -> BatchStep:
        self.task._spend(self.games)
        return super().step(actions)

    def hidden_hands(self) -> Any:
        self.task.showed_hidden_hands = True
        return super().hidden_hands()
