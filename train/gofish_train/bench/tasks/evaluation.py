"""Measuring an algorithm's agent, which may see the task's observation and no more."""

import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from gofish_agents import Agent, evaluate, exploitability, load
from gofish_agents.loading import AgentLike
from gofish_agents.scoring import ScoringAgent
from gofish_agents.solving import NoProbabilitiesError, check_states_probabilities, exact_win_share
from gofish_env import GoFishError, Layout, View
from gofish_env.layouts import layout_for
from gofish_train.bench.tasks.suite import Spec

BEST, SAMPLING, OWN = "best action", "sampling", "its own code"
_TRIAL_GAMES = 4
_MORE_GAMES = 10
"""Where an agent that states no probabilities must play an exact task, whose scale is narrow."""


class Measure(NamedTuple):
    measure: str
    value: float
    low: float
    high: float
    """With `low`, a 95% interval for the luck of the deals. An exact measure has no width."""
    games: int
    plays: str
    """`BEST`, `SAMPLING`, or `OWN` for an agent whose own code chooses."""


def judge(agent: AgentLike, spec: Spec, games: int, deals: int, is_bot: bool = False) -> Measure:
    """`deals` is the evaluation seed. A scripted bot's row is of the bot as it is, unconfined."""
    loaded = load(agent, spec.rules)
    plays = (SAMPLING if loaded.sample else BEST) if isinstance(loaded, ScoringAgent) else OWN
    player = loaded if is_bot else _seated(loaded, spec)
    if not spec.judges:
        value = exploitability(player, spec.rules).exploitability
        return Measure("exploitability", value, value, value, 0, plays)
    if spec.exact:
        with contextlib.suppress(NoProbabilitiesError):
            (value,) = (exact_win_share(player, one, spec.rules) for one in spec.judges)
            return Measure("win_share", value, value, value, 0, plays)
        games *= _MORE_GAMES
    results = [evaluate(player, other, spec.rules, games, deals) for other in spec.judges]
    # The mean of the intervals is wide enough however the results are correlated.
    share, low, high = np.mean([(one.win_share, *one.ci95) for one in results], axis=0).tolist()
    return Measure("win_share", share, low, high, sum(result.games for result in results), plays)


def check_scorable(agent: AgentLike, spec: Spec) -> None:
    """Raise what `judge` would for such an agent, at a small part of its cost."""
    evaluate(_seated(load(agent, spec.rules), spec), "random-v0", spec.rules, _TRIAL_GAMES, 0)


def _seated(agent: Agent, spec: Spec) -> Agent:
    if not spec.judges:
        check_states_probabilities(agent, spec.rules)
    return _confined(agent, Layout(spec.rules, spec.observation))


def _confined(agent: Agent, layout: Layout) -> Agent:
    methods = ("act", "act_batch", "probabilities")
    if not isinstance(agent, ScoringAgent) or any(
        getattr(type(agent), name) is not getattr(ScoringAgent, name) for name in methods
    ):
        return _Confined(agent, layout)
    if agent.observation != layout.name:
        raise GoFishError(
            f"the agent reads the observation {agent.observation}, but the task's is "
            f"{layout.name}: make it with task.layout.name"
        )
    return agent


class _TaskView:
    """Stands in for a `View`, with only what the task's environments show."""

    def __init__(self, view: View, layout: Layout) -> None:
        self.rules, self.seat, self.turn, self.over = view.rules, view.seat, view.turn, view.over
        self.action_mask, self.legal_actions = view.action_mask, view.legal_actions
        self._observe, self._layout = view.observation, layout

    def observation(
        self, observation: str | None = None, history_length: int | None = None
    ) -> NDArray[np.float32]:
        asked = (
            self._layout if observation is None else layout_for(self.rules, observation, None)[0]
        )
        if asked.name != self._layout.name:
            raise GoFishError(f"this task shows {self._layout.name}, not {observation}")
        return self._observe(self._layout.name, history_length)

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(
            f"in a benchmark, a view has no {name}: an agent sees observation(), action_mask() "
            "and legal_actions(), as in training"
        )


class _Confined(Agent):
    def __init__(self, agent: Agent, layout: Layout) -> None:
        self._agent, self._layout, self.name = agent, layout, agent.name

    def _task_view(self, view: View) -> Any:
        return _TaskView(view, self._layout)

    def act(self, view: View, rng: np.random.Generator) -> int:
        return self._agent.act(self._task_view(view), rng)

    def act_batch(
        self, views: Sequence[View], rngs: Sequence[np.random.Generator]
    ) -> Sequence[int]:
        return self._agent.act_batch([self._task_view(view) for view in views], rngs)

    def probabilities(self, view: View) -> NDArray[np.float64]:
        return self._agent.probabilities(self._task_view(view))

    def for_game(self) -> Agent:
        in_game = load(self._agent.for_game())
        return self if in_game is self._agent else _Confined(in_game, self._layout)
