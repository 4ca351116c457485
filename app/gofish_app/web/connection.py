"""One browser's WebSocket: its requests in, and its table's news out."""

import asyncio
import contextlib
import functools
from typing import Any

from pydantic_core import to_json
from starlette.websockets import WebSocket, WebSocketDisconnect

from gofish_app.table.hints import hint
from gofish_app.web import messages, seating, updates
from gofish_app.web.seats import Arrival, Closed, Visit
from gofish_app.web.table import Table
from gofish_app.web.tables import Tables
from gofish_app.web.threads import in_thread
from gofish_env import GoFishError

_RETRY_SECONDS = 1
_PAUSED = "The server cannot save this table, so play waits until it can. Its terminal says why."


async def attend(socket: WebSocket, tables: Tables, arrival: Arrival, ping_seconds: float) -> None:
    """Seat a browser for as long as it stays, or hang up with the reason."""
    await socket.accept()
    if not (found := await tables.find(arrival.token)):
        return await _hang_up(socket, Closed.NO_TABLE)
    table, number = found
    seat, held = table.seats[number], seating.seat_held(table, arrival)
    refusal = seat.refusal(arrival)
    if refusal in (None, Closed.TAKEN) and held and held is not seat:
        await _send(socket, {"type": "taken", "name": seat.name, "own": held.token})
        return await _hang_up(socket, Closed.SEATED)
    if refusal is Closed.TAKEN:
        await _send(socket, {"type": "taken", "name": seat.name})
    if refusal:
        return await _hang_up(socket, refusal)
    return await Connection(socket, table, seating.join(table, number, arrival)).run(ping_seconds)


async def _send(socket: WebSocket, message: dict[str, Any]) -> None:
    text = to_json(message).decode()
    with contextlib.suppress(WebSocketDisconnect, RuntimeError):  # `_listen` hears of it too
        await socket.send_text(text)


async def _hang_up(socket: WebSocket, code: int) -> None:
    with contextlib.suppress(WebSocketDisconnect, RuntimeError):
        await socket.close(code)


class Connection:
    def __init__(self, socket: WebSocket, table: Table, visit: Visit) -> None:
        self._socket, self._table, self._visit = socket, table, visit
        self._send = functools.partial(_send, socket)

    async def run(self, ping_seconds: float) -> None:
        """Returns once either side has hung up."""
        try:
            self._table.store()  # the number of this stay must outlive a restart
            await self._send(updates.welcome(self._table, self._visit, ping_seconds))
            async with asyncio.TaskGroup() as tasks:
                telling = tasks.create_task(self._tell())
                await self._listen()
                telling.cancel()
        finally:
            seating.leave(self._table, self._visit)

    async def _tell(self) -> None:
        """Nothing queues up for a slow browser: its next update covers what it has missed."""
        visit = self._visit
        while await visit.news.wait() and not visit.closed:
            visit.news.clear()
            if self._table.store():
                await self._send(updates.update(self._table, visit))
            else:
                await self._send({"type": "paused", "reason": _PAUSED})
                await asyncio.sleep(_RETRY_SECONDS)
                visit.news.set()
        await _hang_up(self._socket, visit.closed or 1000)

    async def _listen(self) -> None:
        allowance = self._table.seats[self._visit.seat].allowance
        while (frame := await self._socket.receive())["type"] == "websocket.receive":
            if self._visit.closed:
                continue
            try:
                if not allowance.spend():
                    raise GoFishError("Too many messages: wait a moment.")
                await self._obey(messages.parse(messages.MESSAGE, frame.get("text") or ""))
            except GoFishError as refusal:
                await self._send({"type": "refused", "reason": str(refusal)})
            await asyncio.sleep(0)  # a flood of messages must not starve the other tables

    async def _obey(self, message: messages.Message) -> None:
        table, seat = self._table, self._visit.seat
        match message:
            case messages.Ask():
                table.ask(seat, message.move, message.target, message.want)
            case messages.Request(type="ready"):
                table.ready(seat, message.move)
            case messages.Request():
                if not table.hints:
                    raise GoFishError("This table plays without hints.")
                view = table.view_to_ask(seat, message.move)
                advice = await in_thread(functools.partial(hint, view, table.names))
                await self._send({"type": "hint", "move": message.move, **advice})
            case messages.SeatChange(type="hand_over"):
                seating.hand_over(table, seat, message.seat)
            case messages.SeatChange():
                seating.new_link(table, self._visit, message.seat)
            case messages.Earlier():
                await self._send(await updates.earlier(table, seat, message.before))
            case messages.Rename():
                seating.rename(table, seat, message.name)
            case messages.Signal(type="take_back"):
                seating.take_back(table, seat)
            case messages.Signal(type="seen"):
                table.seen(seat)
            case messages.Signal():
                await self._send({"type": "pong"})
