"""One browser's WebSocket: its requests in, and its table's news out."""

import asyncio
import contextlib
import functools
import time
from collections.abc import Callable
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
_TOO_MANY = "Too many messages: wait a moment."
_MOST_SLOW_ANSWERS = 4
_GOODBYES = (1000, 1001)
"""The WebSocket codes with which a browser hangs up on purpose."""
_QUESTIONS = (Closed.UNCLAIMED, Closed.TAKEN)
"""The refusals that a person can lift, by answering that the seat is theirs."""

_Answer = dict[str, Any]


async def attend(socket: WebSocket, tables: Tables, arrival: Arrival) -> None:
    """Seat a browser for as long as it stays, or hang up with the reason."""
    await socket.accept()
    if not (found := await tables.find(arrival.token)):
        return await _hang_up(socket, Closed.NO_TABLE)
    table, number = found
    seat = table.seats[number]
    refusal = seat.refusal(arrival)
    held = seating.seat_held(table, arrival)
    if refusal in (None, *_QUESTIONS) and held and held is not seat:
        own = {"own": held.token, "own_name": held.name}
        await _send(socket, {"type": "taken", "name": seat.name, **own})
        return await _hang_up(socket, Closed.SEATED)
    if refusal in _QUESTIONS:
        await _send(socket, {"type": "taken", "name": seat.name})
    if refusal:
        return await _hang_up(socket, refusal)
    return await Connection(socket, table, seating.join(table, number, arrival)).run()


async def _send(socket: WebSocket, message: dict[str, Any]) -> None:
    text = to_json(message).decode()
    with contextlib.suppress(WebSocketDisconnect, RuntimeError):  # `_listen` hears of it too
        await socket.send_text(text)


async def _hang_up(socket: WebSocket, code: int) -> None:
    with contextlib.suppress(WebSocketDisconnect, RuntimeError):
        await socket.close(code)


class Connection:
    """A connection serves one seated browser, for as long as its socket lasts."""

    def __init__(self, socket: WebSocket, table: Table, visit: Visit) -> None:
        self._socket = socket
        self._table = table
        self._visit = visit
        self._send = functools.partial(_send, socket)
        self._heard_at = time.monotonic()
        self._tasks = asyncio.TaskGroup()
        self._slow_answers: set[asyncio.Task[None]] = set()

    async def run(self) -> None:
        """Talk with the browser until either side hangs up."""
        try:
            self._table.store()  # the number of this stay must outlive a restart
            await self._send(updates.welcome(self._table, self._visit))
            async with self._tasks:
                telling = self._tasks.create_task(self._tell())
                await self._listen()
                for task in (telling, *self._slow_answers):
                    task.cancel()
        finally:
            # A hidden tab says little, but uvicorn would have hung up on a longer silence.
            settings = self._table.settings
            last_pong = time.monotonic() - settings.ping_seconds - settings.pong_seconds
            seating.leave(self._table, self._visit, max(self._heard_at, last_pong))

    async def _tell(self) -> None:
        """Send the table's news. None queues up: a slow browser's next update covers it all."""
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
            self._heard_at = time.monotonic()
            if self._visit.closed:
                continue
            try:
                if not allowance.spend():
                    raise GoFishError(_TOO_MANY)
                await self._obey(messages.parse(messages.MESSAGE, frame.get("text") or ""))
            except GoFishError as refusal:
                await self._send({"type": "refused", "reason": str(refusal)})
            await asyncio.sleep(0)  # a flood of messages must not starve the other tables
        if frame["code"] in _GOODBYES:
            self._heard_at = time.monotonic()

    def _answer_later(self, work: Callable[[], _Answer]) -> None:
        """Work out an answer in a thread, and meanwhile go on answering pings and taking asks."""
        if len(self._slow_answers) >= _MOST_SLOW_ANSWERS:
            raise GoFishError(_TOO_MANY)

        async def answer() -> None:
            try:
                await self._send(await in_thread(work, self._table.settings.agent_seconds))
            except TimeoutError:
                await self._send({"type": "refused", "reason": "That took too long."})
            except GoFishError as refusal:
                await self._send({"type": "refused", "reason": str(refusal)})

        task = self._tasks.create_task(answer())
        self._slow_answers.add(task)
        task.add_done_callback(self._slow_answers.discard)

    async def _obey(self, message: messages.Message) -> None:
        table = self._table
        seat = self._visit.seat
        match message:
            case messages.Ask():
                table.ask(seat, message.move, message.target, message.want)
            case messages.Request(type="ready"):
                table.ready(seat, message.move)
            case messages.Request():
                if not table.hints:
                    raise GoFishError("This table plays without hints.")
                view = table.view_to_ask(seat, message.move)
                answer = {"type": "hint", "move": message.move}
                self._answer_later(lambda: {**answer, **hint(view, table.names)})
            case messages.SeatChange(type="hand_over"):
                seating.hand_over(table, seat, message.seat)
            case messages.SeatChange():
                seating.new_link(table, self._visit, message.seat)
            case messages.Earlier():
                game = table.game_with_ask(message.before)
                narrator = table.narrator(seat)
                self._answer_later(lambda: updates.earlier(game, seat, narrator, message.before))
            case messages.Rename():
                seating.rename(table, seat, message.name)
            case messages.Signal(type="take_back"):
                seating.take_back(table, seat)
            case messages.Signal(type="seen"):
                table.seen(seat)
            case messages.Signal():
                await self._send({"type": "pong"})
