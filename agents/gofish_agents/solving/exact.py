"""Exact results: what a best response with perfect recall earns against an agent."""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeGuard

import numpy as np

from gofish_agents.agent import Agent, label
from gofish_agents.bots import Bot, choosing
from gofish_agents.bots.choosing import CHOICE
from gofish_agents.loading import AgentLike, load, own_rules
from gofish_agents.population import Population
from gofish_agents.scoring import Probs, ScoringAgent
from gofish_agents.solving.game_tree import (
    Tree,
    best_response,
    check_solvable,
    games_at_decisions,
    mixture,
    tree_of,
)
from gofish_env import Game, GoFishError, Rules, View
from gofish_env.core import cards, engine
from gofish_env.core.state import Records, own
from gofish_env.jit import Array, jit
from gofish_env.rules import RulesLike, as_rules

REPORT_FORMAT = "gofish-exploitability"
REPORT_VERSION = 1

MAX_STATE_BYTES = 2**32

_ROUNDING = 1e-5
"""An agent's probabilities may sum to this far from 1, which is enough for float32."""


class NoProbabilitiesError(GoFishError):
    """This is raised for an agent whose true action probabilities are not known."""


@dataclasses.dataclass(frozen=True)
class Exploitability:
    """This says what a best response earns against an agent, as a return between -1 and 1."""

    agent: str
    """This is the agent's name."""
    rules: Rules
    """These are the rules of the game that was solved."""
    exploitability: float
    """This is the mean of `by_seat`. An equilibrium's is 0."""
    by_seat: tuple[float, float]
    """These are a best response's expected returns from the first seat, and from the second."""
    histories: int
    """This counts the histories at which someone asks."""
    information_states: int
    """This counts the different views in which a seat asks."""
    untrained: tuple[str, ...] = ()
    """This holds the agent's name if it is a model, and these rules lie outside its training."""

    def to_json(self) -> dict[str, Any]:
        """Give the report that `gofish exploit --json` prints."""
        fields = dataclasses.asdict(self)
        if not self.untrained:
            del fields["untrained"]
        return {"format": REPORT_FORMAT, "version": REPORT_VERSION, "exact": True, **fields}


def exploitability(
    agent: AgentLike,
    rules: RulesLike | None = None,
    *,
    progress: Callable[[int], object] | None = None,
    **options: Any,
) -> Exploitability:
    """Compute an agent's exact exploitability in a two-player game with a small deck.

    Raises `GoFishError` if the game is too large, or the agent cannot state its probabilities.

    Args:
        rules: a `Rules`, a preset or a file. By default a policy's own, and otherwise `classic`.
        progress: called with the number of information states just put to the agent.
        **options: any field of `Rules`.

    Example:
        ```python
        gofish_agents.exploitability("champion", "tiny").exploitability
        ```
    """
    player = load(agent)
    rules = as_rules(own_rules(player) if rules is None else rules, **options)
    check_solvable(rules)
    player = load(player, rules)
    check_states_probabilities(player, rules)
    tree = tree_of(rules)
    strategy = _strategy_of(player, rules, tree, progress)
    first, second = (best_response(tree, strategy, seat) for seat in range(2))
    return Exploitability(
        agent=label(player),
        rules=rules,
        exploitability=(first + second) / 2,
        by_seat=(first, second),
        histories=tree.histories,
        information_states=len(tree.seats),
        untrained=() if player.is_trained_for(rules) else (label(player),),
    )


def check_states_probabilities(agent: Agent, rules: Rules) -> None:
    """Refuse, before any long work, an agent whose `probabilities` may not be how it plays."""
    if isinstance(agent, Population):
        for member in agent.members:
            check_states_probabilities(member, rules)
        return
    game = next((game for seed in range(100) if not (game := Game(rules, seed)).over), None)
    try:
        if game is not None:
            agent.probabilities(game.view(game.turn))
        if not agent.states_probabilities:
            raise GoFishError(f"{agent.name} changes how it acts, but inherits `probabilities`")
        if agent.has_own_for_game and agent.for_game() is not agent and not _by_scores(agent):
            raise GoFishError(f"{agent.name} keeps state between moves, which a view does not hold")
    except GoFishError as error:
        raise NoProbabilitiesError(
            f"{error}. An exact answer needs a method probabilities(view) that gives the true "
            "probability of each action from the view alone"
        ) from None


def _strategy_of(
    agent: Agent, rules: Rules, tree: Tree, progress: Callable[[int], object] | None
) -> Probs:
    if isinstance(agent, Population):
        members = (_strategy_of(member, rules, tree, None) for member in agent.members)
        strategy = mixture(tree, members)
        if progress:
            progress(len(tree.seats))
        return strategy
    strategy = np.ones(len(tree.actions))
    ask = _StateCarrier(agent, tree) if _by_scores(agent) and agent.has_state else None
    for first, games, logs in games_at_decisions(rules, tree):
        firsts = tree.firsts[first : first + len(games) + 1]
        sequences = slice(firsts[0], firsts[-1])
        legal = np.zeros((len(games), rules.num_actions), np.bool_)
        legal[np.repeat(np.arange(len(games)), np.diff(firsts)), tree.actions[sequences]] = True
        probs = ask(rules, first, games, logs) if ask else _ask(agent, rules, games, logs)
        totals = probs.sum(axis=1, keepdims=True)
        proper = ((probs == 0) | (legal & (probs > 0))) & (abs(totals - 1) < _ROUNDING)
        if not proper.all():
            row = proper.all(axis=1).argmin()
            raise GoFishError(
                f"agent {agent.name} stated the probabilities {probs[row].tolist()}, but they "
                f"must sum to 1 over the legal actions {np.flatnonzero(legal[row]).tolist()}"
            )
        strategy[sequences] = (probs / totals)[legal]
        if progress:
            progress(len(games))
    return strategy


def _by_scores(agent: Agent) -> TypeGuard[ScoringAgent]:
    return agent.plays_by_scores


class _StateCarrier:
    """This asks an agent with a state, which each decision takes from its seat's one before."""

    def __init__(self, agent: ScoringAgent, tree: Tree) -> None:
        self._agent = agent
        self._before = tree.firsts.searchsorted(tree.parents, "right") - 1  # -1 for a first ask
        # Only decisions that lead to another need their state kept. Row 0 is that of the deal.
        self._leading = np.union1d([-1], self._before)
        if len(self._leading) * agent.state.nbytes > MAX_STATE_BYTES:
            raise NoProbabilitiesError(
                f"the states of {agent.name} would take over {MAX_STATE_BYTES // 2**30} GiB in "
                "this game's tree: use a smaller deck"
            )
        self._states = agent.first_states(len(self._leading))

    def __call__(self, rules: Rules, first: int, games: Records, logs: Records) -> Probs:
        probs = np.zeros((len(games), rules.num_actions))
        before = self._before[first:][: len(games)]
        waiting = np.ones(len(games), bool)
        while waiting.any():
            ready = np.flatnonzero(
                waiting & ((before < first) | ~waiting[(before - first).clip(0)])
            )
            states = self._states[self._leading.searchsorted(before[ready])]
            probs[ready], states = self._agent.probabilities_in(rules, games, logs, ready, states)
            rows = self._leading.searchsorted(first + ready).clip(max=len(self._leading) - 1)
            leads = self._leading[rows] == first + ready
            self._states[rows[leads]] = states[leads]
            waiting[ready] = False
        return probs


def _ask(agent: Agent, rules: Rules, games: Records, logs: Records) -> Probs:
    """Give the agent's probabilities in each game, for the seat with the turn."""
    probs = np.zeros((len(games), rules.num_actions))
    if isinstance(agent, Bot) and agent.compiled:
        _ask_bot(games, agent.kind, agent.parameters(rules), np.zeros(1, CHOICE), probs)
    elif _by_scores(agent):
        states = agent.first_states(len(games))
        probs, _ = agent.probabilities_in(rules, games, logs, np.arange(len(games)), states)
    else:
        for index, seat in enumerate(games["public"]["turn"].tolist()):
            stated = np.asarray(agent.probabilities(View(rules, games, logs, index, seat)))
            if stated.shape != (rules.num_actions,) or stated.dtype.kind not in "fiub":
                raise GoFishError(
                    f"agent {agent.name} must state a probability for each of the "
                    f"{rules.num_actions} actions, not {stated.dtype} shaped {stated.shape}"
                )
            probs[index] = stated
    return probs


@jit
def _ask_bot(games: Array, kind: int, parameters: Array, choices: Array, probs: Array) -> None:
    for index in range(len(games)):
        public = games[index].public
        choosing.weigh(public, own(games[index], public.turn), kind, parameters, choices[0])
        best = choices[0].candidates[1]
        for nth in range(cards.size(best)):
            action = engine.want_number(public, cards.nth(best, nth))
            probs[index, action] = 1 / cards.size(best)
