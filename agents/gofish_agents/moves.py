"""Asking an agent for its moves, in games that the caller steps."""

import os
import weakref
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from gofish_agents.agent import Agent
from gofish_agents.loading import AgentLike, load
from gofish_agents.play.batch_player import BatchPlayer
from gofish_env import Batch, Game, GoFishError, IllegalActionError
from gofish_env.checks import as_action
from gofish_env.errors import brief

_AGENTS_KEPT = 64
"""For each batch. Self-play may bring a new snapshot of its policy at every update."""

_players: weakref.WeakKeyDictionary[Batch, dict[object, tuple[AgentLike, BatchPlayer]]]
_players = weakref.WeakKeyDictionary()


@overload
def choose(agent: AgentLike, game: Game, rng: np.random.Generator) -> int: ...
@overload
def choose(agent: AgentLike, game: Batch, rng: np.random.Generator) -> NDArray[np.int64]: ...
def choose(agent: AgentLike, game: Game | Batch, rng: np.random.Generator) -> Any:
    """The agent's action for the seat with the turn, checked to be legal.

    Given a `Batch`, it returns an action for each game, and 0 for one that is over. Bots and
    policies choose in one compiled call. A name is loaded once for each batch, and an agent with a
    state gets one for each seat of each game.
    """
    if isinstance(game, Batch):
        return _player(agent, game).actions(game, rng)
    if not isinstance(game, Game):
        raise GoFishError(f"choose takes a Game or a Batch, not {brief(game)}")
    agent = agent if isinstance(agent, Agent) else load(agent, game.rules)
    if agent.sees_all and hasattr(agent, "act_on_game"):
        return int(agent.act_on_game(game, rng))
    answer = agent.act(game.view(game.turn), rng)
    try:
        action = as_action(game.rules, answer)
        game.clone().step(action)
    except IllegalActionError as error:
        raise IllegalActionError(f"agent {agent.name}: {error}") from None
    return action


def _player(agent: AgentLike, batch: Batch) -> BatchPlayer:
    kept = _players.setdefault(batch, {})
    key = agent if isinstance(agent, str | os.PathLike) else id(agent)
    # The agent is kept too, so that no other can take its id. The latest used goes last.
    entry = kept.pop(key) if key in kept else (agent, BatchPlayer(load(agent, batch.rules), batch))
    kept[key] = entry
    if len(kept) > _AGENTS_KEPT:
        del kept[next(iter(kept))]
    return kept[key][1]
