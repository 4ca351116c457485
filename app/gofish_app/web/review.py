"""A place in a recorded game, for the replay page: the cards, an agent's choice, and beliefs."""

import functools
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gofish_agents import Agent, choose
from gofish_agents.beliefs import hold_probabilities
from gofish_app.table.attribution import asker
from gofish_app.table.hints import SAMPLES
from gofish_app.table.players import Fitted, caught_up
from gofish_app.table.scenes import Sighting, log_lines
from gofish_app.table.wording import Narrator
from gofish_env import Game, GameRecord, GoFishError
from gofish_env.checks import as_seat
from gofish_env.io import as_count
from gofish_env.render import game_over

_MOST_TRIALS = 200
_TRIAL_SECONDS = 1.0
"""For an agent that cannot state its probabilities, and is asked over and over instead."""

read_record = functools.lru_cache(maxsize=4)(GameRecord.from_line)


def played_by(record: GameRecord, move: int) -> str | None:
    """The agent that made the ask after the first `move`, if the record names one."""
    return asker(record, record.game(move).turn, move) if 0 <= move < len(record.actions) else None


def review(
    record: GameRecord,
    move: int,
    seat: int | None,
    agent: Fitted | None,
    label_of: Callable[[str], str],
) -> dict[str, Any]:
    """The game after `move` asks, from `seat`, or with every hand open if it is None."""
    rules = record.rules
    move = as_count("move", move, 0, len(record.actions))
    seat = None if seat is None else as_seat(rules, "seat", seat)
    game = record.game(move)
    sighting = Sighting(game, seat)
    log = log_lines(sighting.steps(Narrator(rules, record.names, None)))
    for line in log if "takeovers" in record.about else ():
        if line["kind"] == "ask" and (name := asker(record, line["seat"], line["ask"] - 1)):
            line["text"] += f" ({label_of(name)})"
    askers = (asker(record, each, move) for each in range(rules.players))
    found: dict[str, Any] = {
        "rules": vars(rules),
        "names": record.names,
        "tags": [name and label_of(name) for name in askers],
        "move": move,
        "moves": len(record.actions),
        "scene": sighting.scene,
        "turn": None if game.over else game.turn,
        "log": log,
    }
    if game.over:
        return found | {"result": game_over(game, record.names)}
    view = game.view(game.turn if seat is None else seat)
    odds = hold_probabilities(view, np.random.default_rng(0), SAMPLES)
    found["beliefs"] = {"seat": view.seat, "odds": odds.tolist()}
    # Another seat's choices would give away its hand, and a cheater's would give away them all.
    if agent and view.seat == game.turn and (seat is None or not agent.agent.sees_all):
        probs, trials = _probs(agent.agent, game)
        played = record.actions[move : move + 1]
        asks = [
            dict(zip(("target", "want"), view.ask_of(action), strict=True))
            | {"chance": float(probs[action]), "played": action in played}
            for action in view.legal_actions()
        ]
        found["choice"] = {"asks": asks, "trials": trials, "note": agent.note}
    return found


def _probs(agent: Agent, game: Game) -> tuple[NDArray[np.float64], int | None]:
    """The probability of each action, and the number of trials if they had to be counted."""
    rng = np.random.default_rng(0)
    try:
        return caught_up(agent, game).probabilities(game.view(game.turn)), None
    except GoFishError:
        counts = np.zeros(game.rules.num_actions)
        deadline = time.monotonic() + _TRIAL_SECONDS
    while not counts.any() or (counts.sum() < _MOST_TRIALS and time.monotonic() < deadline):
        counts[choose(caught_up(agent, game), game, rng)] += 1
    return counts / counts.sum(), int(counts.sum())
