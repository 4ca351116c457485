"""A real server on the loopback, and a client that speaks to it as the page does."""

import asyncio
import contextlib
import json
import shutil
import threading
import time

import httpx
from starlette.datastructures import MutableHeaders
from websockets.sync.client import connect

from gofish_app.web import serving
from gofish_app.web.settings import Rate, ServerSettings
from gofish_env import Game, GameRecord

PATIENCE = 300
"""Seconds. Only a fault takes this long, even on a busy machine that has to compile."""

UNLIMITED = Rate(10**9, 10**9)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Server:
    def __init__(self, server, port, http, stack):
        self._server, self.port, self.http, self._stack = server, port, http, stack
        self.config = server.config
        self.tables = server.config.app.state.tables
        self.url = f"http://127.0.0.1:{port}"

    def open(self, *players, **setup):
        """Set a table, and return the host's token."""
        seats = [{"player": each} if isinstance(each, str) else each for each in players]
        response = self.http.post("/api/tables", json={"seats": seats, **setup})
        assert response.status_code == 200, response.text
        return response.json()["token"]

    def connect(self, token, **options):
        address = f"ws://127.0.0.1:{self.port}/api/seats/{token}"
        waits = {"open_timeout": PATIENCE, "ping_interval": None, "max_queue": None}
        return self._stack.enter_context(connect(address, proxy=None, **waits, **options))

    def sit(self, token):
        return Client(self.connect(token), token)

    def friends(self, *bots, **setup):
        """Two people at a table whose cards are dealt."""
        host = self.sit(self.open("person", "person", *bots, **setup))
        guest = self.sit(host.now["seats"][1]["invite"])
        host.until(lambda now: now["phase"] != "waiting")
        return host, guest

    def on_loop(self, function):
        """What a function returns on the server's own thread."""

        async def call():
            result = function()
            return await result if asyncio.iscoroutine(result) else result

        wait_until(lambda: self._server.started)
        loop = self._server.servers[0].get_loop()
        return asyncio.run_coroutine_threadsafe(call(), loop).result(PATIENCE)

    def table(self, token):
        return self.on_loop(lambda: self.tables.find(token))[0]

    def records(self, token):
        answer = self.http.get(f"/api/seats/{token}/record")
        return [GameRecord.from_line(line) for line in answer.text.splitlines()]

    def age(self, token, days):
        """Make a table's last use that much older, and let the server tidy up."""
        table = self.table(token)

        def age():
            table.active_at -= days * 86_400
            table._changed = True
            self.tables.tidy()

        self.on_loop(age)

    def hang_up(self, *clients):
        """Returns once the server has noticed."""
        for client in clients:
            seat = self.table(client.token).seats[client.seat]
            client.socket.close()
            wait_until(lambda seat=seat: not seat.visit)

    def link(self, token, seat):
        """The page of another seat at a token's table."""
        return f"/table#{self.table(token).seats[seat].token}"

    def stack(self, token, *hands, stock=()):
        """Before anyone sits, deal these cards to its seats. The first seat asks first."""
        match = self.table(token).match
        dealt = [card for cards in zip(*hands, strict=True) for card in cards] + [*stock]
        rest = sorted(set(range(match.rules.deck_size)) - set(dealt))
        match.game = Game(match.rules, deck=dealt + rest)
        return match.game


def _cached_files(app):
    """Lets a browser keep the page's files, which cannot change during a test."""

    async def answer(scope, receive, send):
        async def send_for_keeps(message):
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["cache-control"] = "max-age=3600"
            await send(message)

        is_file = scope.get("path", "").startswith("/static/")
        await app(scope, receive, send_for_keeps if is_file else send)

    return answer


@contextlib.contextmanager
def running(port=0, **settings):
    """Whatever `host` is given, it listens on the loopback alone."""
    lenient = {"requests": UNLIMITED, "messages": UNLIMITED, "ping_seconds": PATIENCE}
    settings = ServerSettings(**lenient | settings)
    server = serving.make_server(settings)
    server.config.app.add_middleware(_cached_files)
    with serving.listen("127.0.0.1", port) as listener, contextlib.ExitStack() as stack:
        port = listener.getsockname()[1]
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        options = {"timeout": PATIENCE, "trust_env": False, "verify": False}
        http = stack.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{port}", **options))
        yield Server(server, port, http, stack)


class Client:
    """`now` is the latest update, and `heard` is every message just as it arrived."""

    def __init__(self, socket, token):
        self.socket, self.token, self.heard, self.now = socket, token, [], None
        self.welcome = self.next("welcome")
        self.seat = self.welcome["you"]
        self.next("update")

    def receive(self):
        self.heard.append(self.socket.recv(PATIENCE))
        message = json.loads(self.heard[-1])
        if message["type"] == "update":
            self.now = message
        return message

    def next(self, kind):
        while (message := self.receive())["type"] != kind:
            assert message["type"] == "update", message
        return message

    def until(self, condition):
        while not condition(self.now):
            self.next("update")
        return self.now

    def send(self, kind, **fields):
        self.socket.send(json.dumps({"type": kind, **fields}))

    def refused(self, kind, **fields):
        self.send(kind, **fields)
        return self.next("refused")["reason"]

    def an_ask(self):
        """A legal ask, which varies from move to move."""
        move, asks = self.now["move"], self.now["asks"]
        target, want = (asks[part][move % len(asks[part])] for part in ("targets", "wants"))
        return {"move": move, "target": target, "want": want}

    def ready(self):
        """Be ready for the next round, which for a player alone starts it."""
        self.send("ready", move=self.now["move"])

    def ask(self):
        ask = self.an_ask()
        self.send("ask", **ask)
        self.until(lambda now: now["move"] > ask["move"])

    def steps(self):
        return [step for text in self.heard for step in json.loads(text).get("steps", ())]


def play_on(*clients, asks=10**6):
    """Play the people's turns to the end of the round, or for some asks."""
    seats = {client.seat: client for client in clients}
    for made in range(asks + 1):
        move = max(client.now["move"] for client in clients)
        while True:
            latest = [
                client.until(lambda now, move=move: now["move"] >= move) for client in clients
            ]
            if any(now["move"] > move for now in latest):
                move = max(now["move"] for now in latest)
            elif "result" in latest[0] or latest[0]["turn"] in seats:
                break
            else:
                move += 1
        if "result" in latest[0] or made == asks:
            return
        seats[latest[0]["turn"]].ask()


def copy_as_a_kill_would_leave_it(data, folder):
    """The file and its log, taken from under a server that is still running."""
    folder.mkdir(exist_ok=True)
    for suffix in ("", "-wal"):
        shutil.copyfile(f"{data}{suffix}", folder / f"{data.name}{suffix}")
    return folder / data.name
