"""What a browser is told of its table. Nothing else about a game in play leaves the server."""

from fractions import Fraction
from typing import Any

from gofish_app.table.match import Match, round_winners
from gofish_app.table.players import STAND_IN
from gofish_app.table.scenes import Sighting, log_lines
from gofish_app.table.wording import Narrator, mixed_number, round_title
from gofish_app.web import seating
from gofish_app.web.history import MOST_RECORDS
from gofish_app.web.seats import Visit
from gofish_app.web.table import Table
from gofish_env import Game, GameRecord
from gofish_env.text import book_word, counted, how_to_play, listed

_MOST_RIVALS_NAMED = 2


def welcome(table: Table, visit: Visit) -> dict[str, Any]:
    """Return a connection's first message, which holds what stays the same during the visit."""
    match = table.match
    seat = table.seats[visit.seat]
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
        "ping_seconds": table.settings.ping_seconds,
        "pong_seconds": table.settings.pong_seconds,
    }


def update(table: Table, visit: Visit) -> dict[str, Any]:
    """Return the table now, with the steps that this browser has yet to see, and mark them told."""
    match = table.match
    game = match.game
    seat = table.seats[visit.seat]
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
    sighting = Sighting(game, visit.seat)
    narrator = table.narrator(visit.seat)
    following = visit.game is game
    steps = sighting.steps(narrator, (visit.told or 0) if following else 0)
    if following and visit.told is None:  # back in mid-round: the past is for the log alone
        message["log"] = log_lines(steps)
        steps = []
    visit.game = game
    visit.told = sighting.events
    message.update(phase="playing", steps=steps, scene=sighting.scene, turn=game.turn)
    if seat.missed:
        message["missed"] = _result(seat.missed, narrator) | {"game": seat.missed_game}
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


def earlier(game: Game, seat: int, narrator: Narrator, before: int) -> dict[str, Any]:
    """Return the part of a round's log that comes before an ask."""
    past = GameRecord.of(game).game(before - 1)
    log = log_lines(Sighting(past, seat).steps(narrator))
    return {"type": "earlier", "before": before, "log": log}


def summary(table: Table, seat: int) -> dict[str, Any]:
    """Return what a player needs to tell their tables apart. `used_at` is a `time.time`."""
    names = [name for number, name in enumerate(table.names) if number != seat]
    if len(names) > _MOST_RIVALS_NAMED:
        names = [names[0], f"{len(names) - 1} others"]
    over = table.started and table.match.over
    stage = "Finished" if over else "Your turn" if table.has_turn(seat) else ""
    parts = [f"With {listed(names)}", round_title(table.match), stage]
    return {
        "title": " · ".join(filter(None, parts)),
        "score": _score(table, seat) if table.started else "Not dealt yet",
        "used_at": table.active_at,
    }


def _score(table: Table, seat: int) -> str:
    """Return a seat's score beside its best rivals', as in `Books: you 2, Finn 3`."""
    match = table.match
    counts_rounds = match.round > 1
    scores = match.wins if counts_rounds else [Fraction(books) for books in match.game.books]
    names = table.names
    if table.seats[seat].is_person:
        names[seat] = "you"
    order = sorted(range(len(names)), key=lambda each: (each != seat, -scores[each]))
    shown = [f"{names[each]} {mixed_number(scores[each])}" for each in order]
    unit = "Rounds won" if counts_rounds else f"{book_word(match.rules).capitalize()}s"
    return f"{unit}: {', '.join(shown[: 1 + _MOST_RIVALS_NAMED])}"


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
        "bot": seat.bot and seat.bot.id.tag,
        "stand_in": seat.has_stand_in,
        "here": seat.visit is not None,
        "claimed": seat.stays > 0,
        "ready": seat.ready,
        "replaceable": seating.may_hand_over(table, viewer, number),
    }
    if viewer == table.attendance.host and seat.invited and not seat.stays:
        described["invite"] = seat.token
    return described
