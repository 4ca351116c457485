"""One browser's WebSocket: its requests in, and its table's news out."""

import asyncio
import contextlib
import functools
from typing import Any

from pydantic_core import to_json
from starlette.websockets import WebSocket, WebSocketDisconnect

from gofish_app.table.hints import hint
from gofish_app.web import messages, updates
from gofish_app.web.table import Table
from gofish_app.web.threads import in_thread
from gofish_env import GoFishError


class Connection:
    def __init__(self, socket: WebSocket, table: Table, seat: int) -> None:
        self._socket, self._table, self._visit = socket, table, table.join(seat)

    async def run(self) -> None:
        """Returns once either side has hung up."""
        try:
            await self._send(updates.welcome(self._table, self._visit))
            async with asyncio.TaskGroup() as tasks:
                telling = tasks.create_task(self._tell())
                await self._listen()
                telling.cancel()
        finally:
            self._table.leave(self._visit)

    async def _send(self, message: dict[str, Any]) -> None:
        text = to_json(message).decode()
        with contextlib.suppress(WebSocketDisconnect, RuntimeError):  # `_listen` hears of it too
            await self._socket.send_text(text)

    async def _tell(self) -> None:
        """Nothing queues up for a slow browser: its next update covers what it has missed."""
        visit = self._visit
        while await visit.news.wait() and not visit.closed:
            visit.news.clear()
            await self._send(updates.update(self._table, visit))
        with contextlib.suppress(WebSocketDisconnect, RuntimeError):
            await self._socket.close(visit.closed or 1000)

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
            case messages.HandOver():
                table.hand_over(seat, message.seat)
            case messages.Rename():
                table.rename(seat, message.name)
            case messages.Signal(type="take_back"):
                table.take_back(seat)
            case messages.Signal():
                await self._send({"type": "pong"})
