"""A place in a recorded game, for the replay page: the cards, an agent's choice, and beliefs."""

import contextlib
import functools
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gofish_agents.beliefs import hold_probabilities
from gofish_app.table.attribution import Spell, asker, spell_at
from gofish_app.table.hints import SAMPLES
from gofish_app.table.players import Player
from gofish_app.table.scenes import Sighting, log_lines
from gofish_app.table.wording import Narrator
from gofish_env import FORFEIT, Game, GameRecord, GoFishError
from gofish_env.checks import as_seat
from gofish_env.io import as_count
from gofish_env.render import game_over

_MOST_TRIALS = 200
_TRIAL_SECONDS = 1.0
"""These limit how often an agent is asked, if it cannot state its probabilities."""

read_record = functools.lru_cache(maxsize=4)(GameRecord.from_line)


def played_by(record: GameRecord, move: int) -> Spell | None:
    """Return who made the ask after the first `move`, if there was one."""
    if not 0 <= move < len(record.actions):
        return None
    return spell_at(record, record.game(move).turn, move)


def review(
    record: GameRecord,
    move: int,
    seat: int | None,
    player: Player | None,
    label_of: Callable[[str], str],
) -> dict[str, Any]:
    """Describe the game after `move` asks, from `seat`, or with every hand open if it is None."""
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
    if player and view.seat == game.turn and (seat is None or not player.agent.sees_all):
        probs, trials = _probs(player, game)
        played = record.actions[move : move + 1]
        asks = [
            dict(zip(("target", "want"), view.ask_of(action), strict=True))
            | {"chance": float(probs[action]), "played": action in played}
            for action in view.legal_actions()
        ]
        found["choice"] = {"asks": asks, "trials": trials, "note": player.note}
    return found


def _probs(player: Player, game: Game) -> tuple[NDArray[np.float64], int | None]:
    """Return the probability of each action, and the number of trials if they had to be counted."""
    with contextlib.suppress(GoFishError):
        return player.probabilities(game), None
    rng = np.random.default_rng(0)
    counts = np.zeros(game.rules.num_actions)
    deadline = time.monotonic() + _TRIAL_SECONDS
    trials = 0
    while not trials or (trials < _MOST_TRIALS and time.monotonic() < deadline):
        action = player.action(game, rng)  # it catches up anew each time that it is asked again
        trials += 1
        if action is not FORFEIT:
            counts[action] += 1
    return counts / trials, trials
