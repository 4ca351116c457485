"""Asking an agent for its moves, in games that the caller steps."""

import os
import weakref
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from gofish_agents.loading import AgentLike, load
from gofish_agents.play.seat import BatchSeats, Seat
from gofish_env import FORFEIT, Batch, Game, GoFishEnv, GoFishError
from gofish_env.errors import brief
from gofish_env.game import Forfeit

_AGENTS_KEPT = 64
"""Each game keeps this many agents seated. Self-play may bring a new snapshot at every update."""

_seats: weakref.WeakKeyDictionary[Any, dict[object, tuple[AgentLike, Any]]]
_seats = weakref.WeakKeyDictionary()


@overload
def choose(agent: AgentLike, game: Game, rng: np.random.Generator) -> int | Forfeit: ...
@overload
def choose(agent: AgentLike, game: Batch, rng: np.random.Generator) -> NDArray[np.int64]: ...
@overload
def choose(agent: AgentLike, game: object, rng: np.random.Generator) -> Any: ...
def choose(agent: AgentLike, game: Any, rng: np.random.Generator) -> Any:
    """Return an agent's action for the seat with the turn, ready to pass to `game.step`.

    The action is checked to be legal, and has the number that this game or environment uses. An
    agent's hidden state or notes are kept for each seat of each game, and caught up if it missed
    any asks. A name is loaded once for each game, batch or environment.

    Args:
        game: a `Game`; a `Batch`, which gets an action for each game, and 0 for one that is over;
            or a PettingZoo or Gymnasium environment, wrapped or not. A PettingZoo agent that has
            terminated gets None.
        rng: the source of all the agent's randomness.

    Example:
        ```python
        env = gofish_env.env(players=3)
        env.reset(seed=0)
        rng = np.random.default_rng(0)
        for _ in env.agent_iter():
            env.step(choose("champion", env, rng))
        ```
    """
    if not isinstance(rng, np.random.Generator):
        raise GoFishError(f"rng must be np.random.default_rng(seed), not {brief(rng)}")
    if isinstance(game, Game):
        return _seat_at(game, agent).action(game, rng)
    if isinstance(game, Batch):
        actions = _seat_at(game, agent).actions(game, rng)
        return game.from_engine_actions(actions) if game.layout.renumbers else actions
    env: Any = getattr(game, "unwrapped", None)
    if not hasattr(env, "from_engine_action"):
        raise GoFishError(
            "choose takes a Game or a Batch, or a PettingZoo or Gymnasium environment of one game, "
            f"not {brief(game)}"
        )
    position = env.game
    if isinstance(env, GoFishEnv) and (position.over or any(env.truncations.values())):
        return None
    action = _seat_at(env, agent).action(position, rng)
    return (
        action if action is FORFEIT or not env.layout.renumbers else env.from_engine_action(action)
    )


def _seat_at(game: Any, agent: AgentLike) -> Any:
    """Return the `Seat` or `BatchSeats` that an agent has at a game, a batch or an environment."""
    kept = _seats.setdefault(game, {})
    key = agent if isinstance(agent, str | os.PathLike) else id(agent)
    if key in kept:
        kept[key] = kept.pop(key)  # the latest used goes last
        return kept[key][1]
    loaded = load(agent, game.rules)
    seat = BatchSeats(loaded, game) if isinstance(game, Batch) else Seat(loaded)
    kept[key] = (agent, seat)  # the agent is kept too, so that no other can take its id
    if len(kept) > _AGENTS_KEPT:
        del kept[next(iter(kept))]
    return seat
