"""What a browser is told of its table. Nothing else about a game in play leaves the server."""

from typing import Any

from gofish_app.table.match import round_winners
from gofish_app.table.scenes import Sighting
from gofish_app.table.wording import how_to_play, mixed_number, round_title
from gofish_app.web.table import Table, Visit


def welcome(table: Table, visit: Visit) -> dict[str, Any]:
    """What never changes."""
    match = table.match
    return {
        "type": "welcome",
        "you": visit.seat,
        "host": table.host,
        "rules": vars(match.rules),
        "how_to_play": how_to_play(match.rules, match.rounds, match.decider),
        "hints": table.hints,
    }


def update(table: Table, visit: Visit) -> dict[str, Any]:
    """The table now, with the steps that this browser has yet to see, which it marks as told."""
    match, game = table.match, table.match.game
    message: dict[str, Any] = {
        "type": "update",
        "move": table.move,
        "phase": "waiting",
        "title": round_title(match),
        "seats": [_seat(table, number, visit) for number in range(len(table.seats))],
        "notes": table.notes,
        "records": len(table.finished),
    }
    if not table.started:
        return message
    sighting, narrator = Sighting(game, visit.seat), table.narrator(visit.seat)
    following = visit.game is game
    steps = sighting.steps(narrator, (visit.told or 0) if following else 0)
    if following and visit.told is None:  # back in mid-round: the past is for the log alone
        message["log"] = [
            {"kind": step["kind"], "seat": step["seat"], "text": step["text"]} for step in steps
        ]
        steps = []
    visit.game, visit.told = game, sighting.events
    message.update(phase="playing", steps=steps, scene=sighting.scene, turn=game.turn)
    if game.over:
        message.update(phase="match_over" if match.over else "round_over", turn=None)
        message["result"] = {
            "sentences": narrator.result(match),
            "winners": match.leaders if match.over else round_winners(game),
            "wins": [mixed_number(won) for won in match.wins],
            "awaited": table.awaited(),
        }
    elif table.has_turn(visit.seat):
        asks = [divmod(action, game.rules.width) for action in game.legal_actions()]
        message["asks"] = {
            "targets": sorted({(visit.seat + 1 + gap) % game.rules.players for gap, _ in asks}),
            "wants": sorted({want for _, want in asks}),
        }
    return message


def _seat(table: Table, number: int, visit: Visit) -> dict[str, Any]:
    seat = table.seats[number]
    described = {
        "name": seat.name,
        "person": seat.is_person,
        "bot": seat.bot and seat.bot.fitted.tag,
        "here": seat.visit is not None,
        "ready": seat.ready,
    }
    if visit.seat == table.host and seat.is_person and not seat.visit:
        described["invite"] = seat.token
    return described
