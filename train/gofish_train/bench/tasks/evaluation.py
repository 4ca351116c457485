"""Measuring an algorithm's agent, which may see the task's observation and no more."""

from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from gofish_agents import Agent, Result, evaluate, exploitability, load
from gofish_agents.agent import ask
from gofish_agents.loading import AgentLike
from gofish_agents.scoring import ScoringAgent
from gofish_agents.solving import check_states_probabilities
from gofish_env import GoFishError, Layout, Rules, View
from gofish_env.game import Forfeit
from gofish_env.layouts import layout_for
from gofish_train.bench.tasks.spec import Spec

BEST = "best action"
SAMPLING = "sampling"
OWN = "its own code"
EXPLOITER_STARTS = ("champion-v2", "champion-v1")
"""These policies share no weights, so their exploiters have different blind spots."""
_EXPLOITER_SETTINGS = (
    "algorithm=ppo",
    "num_envs=256",
    "rollout_steps=16",
    "batch_size=1024",
    "learning_rate=0.004",
    "gae_lambda=0.7",
)
"""The rollouts are small, so that a short training has many updates."""


class Measure(NamedTuple):
    """What one scoring of an agent found."""

    measure: str
    value: float
    low: float
    high: float
    """With `low`, a 95% interval for the luck of the deals. An exact measure has no width."""
    games: int
    plays: str
    """`BEST`, `SAMPLING`, or `OWN` for an agent whose own code chooses."""


def judge(
    agent: AgentLike, spec: Spec, games: int, deals: int, is_untrained: bool = False, seed: int = 0
) -> Measure:
    """Measure an agent on a task.

    Args:
        deals: the evaluation seed.
        is_untrained: whether it is a scripted bot or the formula, which no observation confines.
        seed: the seed of any exploiter's training.
    """
    loaded = load(agent, spec.rules)
    plays = (SAMPLING if loaded.sample else BEST) if isinstance(loaded, ScoringAgent) else OWN
    player = loaded if is_untrained else _confined(loaded, spec)
    if spec.exploiter_steps:
        won = exploited(player, spec.rules, spec.exploiter_steps, games, deals, seed)
        return Measure("exploiter_win_share", won.win_share, *won.ci95, won.games, plays)
    if not spec.judges:
        value = exploitability(player, spec.rules).exploitability
        return Measure("exploitability", value, value, value, 0, plays)
    results = [evaluate(player, other, spec.rules, games, deals) for other in spec.judges]
    # The mean of the intervals is wide enough however the results are correlated.
    share, low, high = np.mean([(one.win_share, *one.ci95) for one in results], axis=0).tolist()
    return Measure("win_share", share, low, high, sum(result.games for result in results), plays)


def exploited(
    agent: AgentLike, rules: Rules, steps: int, games: int, deals: int, seed: int
) -> Result:
    """Train an exploiter from each of two unrelated starts, and return the better one's games."""
    from gofish_train.exploiter import lower_bound  # which imports PyTorch

    bound = lower_bound(
        agent,
        rules,
        steps=steps,
        games=games,
        seed=seed,
        test_seed=deals,
        starts=EXPLOITER_STARTS,
        settings=_EXPLOITER_SETTINGS,
    )
    return bound.result


def _confined(agent: Agent, spec: Spec) -> Agent:
    """Return the agent in a form that can see nothing but the task's observation."""
    layout = Layout(spec.rules, spec.observation)
    if not (spec.judges or spec.exploiter_steps):
        check_states_probabilities(agent, spec.rules)
    if not (isinstance(agent, ScoringAgent) and agent.plays_by_scores):
        return _Confined(agent, layout)
    if agent.observation != layout.name:
        raise GoFishError(
            f"the agent reads the observation {agent.observation}, but the task's is "
            f"{layout.name}: make it with task.layout.name"
        )
    return agent


class _TaskView:
    """This stands in for a `View`, and has only what the task's environments show."""

    def __init__(self, view: View, layout: Layout) -> None:
        self.rules = view.rules
        self.seat = view.seat
        self.turn = view.turn
        self.over = view.over
        self.legal_actions = view.legal_actions
        self._view = view
        self._layout = layout

    def _allowed(self, observation: str | None) -> str:
        """Return the name of the task's observation, and refuse to show any other."""
        if observation and layout_for(self.rules, observation, None)[0].name != self._layout.name:
            raise GoFishError(f"this task shows {self._layout.name}, not {observation}")
        return self._layout.name

    def observation(
        self, observation: str | None = None, history_length: int | None = None
    ) -> NDArray[np.float32]:
        return self._view.observation(self._allowed(observation), history_length)

    def action_mask(self, observation: str | None = None) -> NDArray[np.int8]:
        if observation is None:
            return self._view.action_mask()
        return self._view.action_mask(self._allowed(observation))

    def action_order(self, observation: str | None = None) -> NDArray[np.int64]:
        return self._view.action_order(self._allowed(observation))

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(
            f"in a benchmark, a view has no {name}: an agent sees observation(), action_mask() "
            "and legal_actions(), as in training"
        )


class _Confined(Agent):
    """This plays as another agent does, and hands that agent a `_TaskView` for each view."""

    def __init__(self, agent: Agent, layout: Layout) -> None:
        self._agent = agent
        self._layout = layout
        self.name = agent.name
        self.thread_safe = agent.thread_safe
        self.plays_in_batches = agent.plays_in_batches
        self.states_probabilities = agent.states_probabilities
        self.has_own_for_game = agent.has_own_for_game

    @property
    def unwrapped(self) -> object:
        return self._agent.unwrapped

    def _task_view(self, view: View) -> Any:
        return _TaskView(view, self._layout)

    def act(self, view: View, rng: np.random.Generator) -> int | Forfeit:
        return self.act_batch([view], [rng])[0]

    def act_batch(
        self, views: Sequence[View], rngs: Sequence[np.random.Generator]
    ) -> Sequence[int | Forfeit]:
        return ask(self._agent, [self._task_view(view) for view in views], rngs)

    def probabilities(self, view: View) -> NDArray[np.float64]:
        return self._agent.probabilities(self._task_view(view))

    def for_game(self) -> Agent:
        in_game = load(self._agent.for_game())
        return self if in_game is self._agent else _Confined(in_game, self._layout)
