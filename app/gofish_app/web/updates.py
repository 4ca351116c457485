"""What a browser is told of its table. Nothing else about a game in play leaves the server."""

from typing import Any

from gofish_app.table.match import Match, round_winners
from gofish_app.table.players import STAND_IN
from gofish_app.table.scenes import Sighting, log_lines
from gofish_app.table.wording import Narrator, mixed_number, round_title
from gofish_app.web import seating
from gofish_app.web.history import MOST_RECORDS
from gofish_app.web.seats import Visit
from gofish_app.web.table import Table
from gofish_app.web.threads import in_thread
from gofish_env import GameRecord, GoFishError
from gofish_env.text import counted, how_to_play, listed


def welcome(table: Table, visit: Visit, ping_seconds: float) -> dict[str, Any]:
    match, seat = table.match, table.seats[visit.seat]
    return {
        "type": "welcome",
        "you": visit.seat,
        "host": table.attendance.host,
        "table": table.id,
        "stay": seat.stays,
        "invited": seat.invited,
        "rules": vars(match.rules),
        "how_to_play": how_to_play(match.rules, match.rounds, match.decider),
        "hints": table.hints,
        "ping_seconds": ping_seconds,
    }


def update(table: Table, visit: Visit) -> dict[str, Any]:
    """The table now, with the steps that this browser has yet to see, which it marks as told."""
    match, game, seat = table.match, table.match.game, table.seats[visit.seat]
    message: dict[str, Any] = {
        "type": "update",
        "move": table.move,
        "phase": "waiting",
        "title": round_title(match),
        "seats": [_seat(table, number, visit.seat) for number in range(len(table.seats))],
        "host": table.attendance.host,
        "stuck": seating.stuck(table, visit.seat),
        "notes": table.notes + table.announcements,
        "announced": table.announced,
        "records": min(table.history.rounds, MOST_RECORDS),
        "finished": table.history.rounds,
    }
    if visit.new_link:
        message["link"] = visit.new_link
    if not table.started:
        return message
    sighting, narrator = Sighting(game, visit.seat), table.narrator(visit.seat)
    following = visit.game is game
    steps = sighting.steps(narrator, (visit.told or 0) if following else 0)
    if following and visit.told is None:  # back in mid-round: the past is for the log alone
        message["log"], steps = log_lines(steps), []
    visit.game, visit.told = game, sighting.events
    message.update(phase="playing", steps=steps, scene=sighting.scene, turn=game.turn)
    if seat.missed:
        message["missed"] = _result(seat.missed, narrator)
    if game.over:
        message.update(phase="match_over" if match.over else "round_over", turn=None)
        message["result"] = _result(match, narrator) | {"awaited": table.attendance.awaited}
    elif table.has_turn(visit.seat):
        asks = [divmod(action, game.rules.width) for action in game.legal_actions()]
        message["asks"] = {
            "targets": sorted({(visit.seat + 1 + gap) % game.rules.players for gap, _ in asks}),
            "wants": sorted({want for _, want in asks}),
        }
    return message


async def earlier(table: Table, seat: int, before: int) -> dict[str, Any]:
    """The part of this round's log that comes before an ask."""
    game, narrator = table.match.game.clone(), table.narrator(seat)
    if not (table.started and 1 <= before <= len(game.actions)):
        raise GoFishError("This round has no such ask.")
    past = await in_thread(lambda: GameRecord.of(game).game(before - 1))
    log = log_lines(Sighting(past, seat).steps(narrator))
    return {"type": "earlier", "before": before, "log": log}


def summary(table: Table, seat: int) -> str:
    """A line by which a player can tell their tables apart."""
    names = [name for number, name in enumerate(table.names) if number != seat]
    others = listed(names if len(names) <= 2 else [names[0], f"{len(names) - 1} others"])
    over = table.started and table.match.over
    stage = "Finished" if over else "Your turn" if table.has_turn(seat) else ""
    return " · ".join(filter(None, [f"With {others}", round_title(table.match), stage]))


def _result(match: Match, narrator: Narrator) -> dict[str, Any]:
    return {
        "title": round_title(match),
        "over": match.over,
        "sentences": narrator.result(match),
        "winners": match.leaders if match.over else round_winners(match.game),
        "wins": [mixed_number(won) for won in match.wins],
        "round_books": match.game.books,
        "books": match.books,
        "places": match.places,
        "stand_ins": [
            f"{STAND_IN} bot stood in for {counted(asks, 'ask')}" if asks else ""
            for asks in match.stand_in_asks
        ],
    }


def _seat(table: Table, number: int, viewer: int) -> dict[str, Any]:
    seat = table.seats[number]
    described = {
        "name": seat.name,
        "person": seat.is_person,
        "bot": seat.bot and seat.bot.fitted.tag,
        "stand_in": seat.has_stand_in,
        "here": seat.visit is not None,
        "claimed": seat.stays > 0,
        "ready": seat.ready,
        "replaceable": seating.may_hand_over(table, viewer, number),
    }
    if viewer == table.attendance.host and seat.invited and not seat.stays:
        described["invite"] = seat.token
    return described
