"""The web application: the pages, and the few requests that they make."""

import asyncio
import contextlib
import functools
import mimetypes
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from fastapi import APIRouter, FastAPI, Request, WebSocket
from fastapi.responses import FileResponse, JSONResponse, Response
from fastapi.staticfiles import StaticFiles
from starlette.requests import ClientDisconnect

from gofish_app.web import messages, seating, updates
from gofish_app.web.connection import attend
from gofish_app.web.guard import REPLAY_PATH, Guard
from gofish_app.web.menu import LEVEL_SUMMARIES
from gofish_app.web.review import played_by, read_record, review
from gofish_app.web.seats import Arrival
from gofish_app.web.settings import ServerSettings
from gofish_app.web.table import Table
from gofish_app.web.tables import BusyError, Tables
from gofish_app.web.threads import in_thread
from gofish_env import GoFishError, Rules
from gofish_env.rules import PRESETS
from gofish_env.text import how_to_play

STATIC = Path(__file__).parent / "static"
_PAGES = {"/": "index.html", "/table": "table.html", "/replay": "replay.html"}
_MOST_REVIEWS = 8

router = APIRouter()


def make_app(settings: ServerSettings, shared_address: str | None = None) -> FastAPI:
    """Make the application. `shared_address` is where other devices can reach it, if they can."""
    tables = Tables(settings)

    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        tidying = asyncio.create_task(tables.keep_tidy())
        yield
        tidying.cancel()
        tables.close()

    # With no schema there are no documentation pages, which would load scripts from the internet.
    app = FastAPI(openapi_url=None, lifespan=lifespan)
    app.state.tables = tables
    app.state.settings = settings
    app.state.shared_address = shared_address
    app.state.reviews = asyncio.Semaphore(_MOST_REVIEWS)
    app.include_router(router)
    mimetypes.add_type("text/javascript", ".js")  # Windows may say otherwise, and modules then fail
    app.mount("/static", StaticFiles(directory=STATIC))
    for failure in (GoFishError, TimeoutError, ClientDisconnect):
        app.add_exception_handler(failure, _refuse)
    app.add_middleware(Guard, settings=settings)
    return app


async def _refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, TimeoutError):
        error = BusyError("that took too long")
    return JSONResponse({"error": str(error)}, 503 if isinstance(error, BusyError) else 400)


async def page(request: Request) -> Response:
    """Send one of the three pages."""
    return FileResponse(STATIC / _PAGES[request.scope["path"]])


for path in _PAGES:
    router.add_api_route(path, page, methods=["GET", "HEAD"])


@router.get("/api/options")
async def options(request: Request) -> dict[str, Any]:
    """List what this server offers, and the address at which other devices can reach it."""
    state = request.app.state
    return {
        "agents": state.tables.menu.labels,
        "levels": LEVEL_SUMMARIES,
        "presets": {name: vars(Rules.preset(name)) for name in PRESETS},
        "rules": vars(state.settings.rules),
        "shared_address": state.shared_address,
    }


@router.post("/api/preview")
async def preview(request: Request) -> dict[str, Any]:
    """Say how a table with this set-up would play."""
    setup = messages.parse(messages.SETUP, await request.body())
    return {"how_to_play": how_to_play(setup.checked_rules(), setup.rounds, setup.decider)}


@router.post("/api/tables")
async def open_table(request: Request) -> dict[str, Any]:
    """Set a new table, and return the token of its founder's seat."""
    setup = messages.parse(messages.SETUP, await request.body())
    table = await request.app.state.tables.open(setup)
    return {"token": table.seats[table.founder].token}


@router.websocket("/api/seats/{key}")
async def sit(
    socket: WebSocket,
    key: str,
    resume: int | None = None,
    claim: bool = False,
    insist: bool = False,
    others: str = "",
) -> None:
    """Connect a browser to a seat. `Arrival` explains the parameters."""
    held = tuple(map(Arrival.of, others.split(",")))
    arrival = Arrival.of(key)._replace(resume=resume, claim=claim, insist=insist, others=held)
    await attend(socket, socket.app.state.tables, arrival)


async def _seat_of(request: Request, key: str) -> tuple[Table, int] | None:
    tables: Tables = request.app.state.tables
    token = Arrival.of(key).token
    found = await tables.find(token)
    return found if found and found[0].seats[found[1]].opens_with(token) else None


@router.get("/api/seats/{key}/summary")
async def summary(request: Request, key: str) -> dict[str, Any]:
    """Describe a seat's table for the home page, or give None if the link no longer works."""
    found = await _seat_of(request, key)
    return {"summary": found and updates.summary(*found)}


@router.post("/api/seats/{key}/give_up")
async def give_up(request: Request, key: str) -> dict[str, Any]:
    """Take a browser out of a seat that it has opened by mistake."""
    if found := await _seat_of(request, key):
        seating.give_up(*found, Arrival.of(key))
    return {}


@router.get("/api/records/{key}")
@router.get("/api/seats/{key}/record")
async def records(request: Request, key: str) -> Response:
    """Send a table's finished rounds, by its id or a seat's key. One in play would show a deck."""
    found = await _seat_of(request, key)
    store = request.app.state.tables.store
    table_id = found[0].id if found else key
    if not (rounds := store.records(table_id)):
        exists = store.load(table_id)
        why = "this link has no finished game" if exists else "this link's table is gone"
        return JSONResponse({"error": why}, 404)
    headers = {
        "content-disposition": 'attachment; filename="gofish.jsonl"',
        "content-location": f"/api/records/{table_id}",
        "gofish-first-game": str(min(rounds) + 1),  # older ones may have been dropped
    }
    lines = "".join(f"{line}\n" for line in rounds.values())
    return Response(lines, media_type="application/jsonl", headers=headers)


@router.post(REPLAY_PATH)
async def replay(request: Request) -> Response:
    """Work out one position of a record, for the replay page."""
    state = request.app.state
    menu = state.tables.menu
    if state.reviews.locked():
        raise BusyError("the server is busy with other replays: try again in a moment")
    async with state.reviews, asyncio.timeout(state.settings.agent_seconds):
        at = messages.parse(messages.POSITION, await request.body())
        game = await in_thread(functools.partial(read_record, at.record))
        played = await in_thread(lambda: played_by(game, at.move)) if at.as_played else None
        offered, caveat = menu.as_played(played) if played else (None, "")
        key = offered or at.agent
        player = None if key is None else await menu.player(key, game.rules)
        found = await in_thread(lambda: review(game, at.move, at.seat, player, menu.label_of))
        return JSONResponse(found | {"agent": key, "caveat": caveat})
