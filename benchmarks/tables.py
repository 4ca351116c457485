"""Hold many tables at once on `gofish serve`, time its replies, and kill it in mid-play.

    python benchmarks/tables.py --tables 200 --seconds 60 --kills 20

Half of the tables seat a person with the easy, medium and hard bots, and half seat two people with
the hard bot. Each person is a WebSocket client that asks at random, and plays again after a game.

Two servers get that many tables each: one stores them in a file, and one has `--data :memory:`.
They take turns of a second, in the order ABBA, so that other work on the machine falls on both
alike. A reply's time runs from sending an ask to receiving the update that shows it. The ratio of
the 99th percentiles is given over all replies, and for the median pair of turns, which a burst of
other work cannot move.

Then the first is killed while people play, and started again, `--kills` times. Each time, everyone
must find every ask that they had heard of, and the same hand unless play has moved on.

A move is also lost if it is refused or unanswered, if the reply shows another ask, if anyone at its
table never hears of it, or if the downloaded records disagree. The exit status is 1 if any is lost.
"""

import argparse
import asyncio
import contextlib
import dataclasses
import gc
import json
import random
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed

from gofish_env import GameRecord

SEATINGS = (("person", "easy", "medium", "hard"), ("person", "person", "hard"))
UNANSWERED_SECONDS = 30
TURN_SECONDS = 1

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(url: str, body: object = None) -> str:
    with _DIRECT.open(url, None if body is None else json.dumps(body).encode()) as response:
        return str(response.read().decode())


@dataclasses.dataclass
class Person:
    url: str
    token: str
    rng: random.Random
    socket: ClientConnection = dataclasses.field(init=False)
    welcome: dict[str, Any] = dataclasses.field(default_factory=dict)
    now: dict[str, Any] = dataclasses.field(default_factory=dict)
    heard: int = 0
    """Deals and asks, each of which the table counts as a move."""
    log: dict[int, str] = dataclasses.field(default_factory=dict)
    """This round's asks, by their numbers."""
    acknowledged: dict[tuple[int, int], tuple[int, int, int]] = dataclasses.field(
        default_factory=dict
    )
    """The (seat, target, want) of this person's own asks, by round and number."""
    replies: list[float] = dataclasses.field(default_factory=list)
    """Seconds, in this turn of the server's."""
    ready_at: int | None = None
    still_to_think: float = 0
    """Carried over to the server's next turn, so that its load is steady from the start."""
    lost: int = 0

    @property
    def round(self) -> int:
        return int(self.now["records"] - ("result" in self.now))

    async def sit(self) -> None:
        resume = f"?resume={self.welcome['stay']}" if self.welcome else ""
        address = f"{self.url.replace('http', 'ws', 1)}/api/seats/{self.token}{resume}"
        self.socket = await connect(address, proxy=None, max_queue=None, open_timeout=120)
        self.welcome = json.loads(await self.socket.recv())
        await self.receive()

    async def sit_again(self) -> None:
        """Come back after a kill, and count what was known before it and is missing now."""
        before, round_before, known = self.now, self.round, self.log
        self.lost += before["move"] - self.heard
        await self.sit()
        self.heard, self.log = self.now["move"], asks_in(self.now["log"])
        already = self.now["seats"][self.welcome["you"]]["ready"]
        self.ready_at = self.now["move"] if already else None
        if self.now["move"] <= before["move"]:
            self.lost += before["move"] - self.now["move"] or self.now["scene"] != before["scene"]
        if self.round == round_before:
            first = min(self.log, default=0)  # a long round's log starts at its latest asks
            self.lost += sum(self.log.get(at) != text for at, text in known.items() if at >= first)

    async def receive(self) -> None:
        message = json.loads(await self.socket.recv())
        if message["type"] != "update":
            self.lost += 1
            return
        self.now, steps = message, message.get("steps", [])
        dealt, asks = any(step["kind"] == "deal" for step in steps), asks_in(steps)
        self.heard += dealt + len(asks)
        self.log = asks if dealt else self.log | asks

    async def ask(self) -> None:
        target, want = (self.rng.choice(self.now["asks"][part]) for part in ("targets", "wants"))
        message = {"type": "ask", "move": self.now["move"], "target": target, "want": want}
        sent = time.perf_counter()
        try:
            async with asyncio.timeout(UNANSWERED_SECONDS):
                await self.socket.send(json.dumps(message))
                while self.now["move"] == message["move"]:
                    await self.receive()
        except TimeoutError:
            self.lost += 1
        else:
            shown, ask = self.now["steps"][0], (self.welcome["you"], target, want)
            self.lost += (shown["seat"], shown["target"], *shown["wants"]) != ask
            self.acknowledged[self.round, shown["ask"]] = ask
        self.replies.append(time.perf_counter() - sent)

    async def play(self, until: float, think: float) -> None:
        with contextlib.suppress(TimeoutError):
            while time.monotonic() < until:
                async with asyncio.timeout(until - time.monotonic()):
                    while "asks" not in self.now:
                        await self.be_ready()
                        await self.receive()
                    thought = self.still_to_think or self.rng.uniform(0, 2 * think)
                    self.still_to_think = max(0, time.monotonic() + thought - until)
                    await asyncio.sleep(thought)
                await self.ask()  # never cut short, or the slowest replies would go unseen

    async def be_ready(self) -> None:
        if "result" in self.now and self.ready_at != self.now["move"]:
            self.ready_at = self.now["move"]
            await self.socket.send(json.dumps({"type": "ready", "move": self.ready_at}))

    async def audit(self, quiet: float) -> None:
        """Count the moves that this person never heard of, or that the records lack."""
        with contextlib.suppress(TimeoutError):
            while True:
                await asyncio.wait_for(self.receive(), quiet)
        self.lost += self.now["move"] - self.heard
        if self.now["records"]:
            lines = await asyncio.to_thread(fetch, f"{self.url}/api/seats/{self.token}/record")
            games = [GameRecord.from_line(line).game() for line in lines.splitlines()]
            kept = {
                (index, number): (ask.seat, ask.target, ask.want)
                for index, game in enumerate(games)
                for number, ask in enumerate((e for e in game.events if e.kind == "ask"), 1)
            }
            asks = self.acknowledged.items()
            self.lost += sum(kept.get(at) != ask for at, ask in asks if at[0] < len(games))


def asks_in(steps: list[dict[str, Any]]) -> dict[int, str]:
    return {step["ask"]: step["text"] for step in steps if step["kind"] == "ask"}


class Server:
    """A `gofish serve` process, and the people at its tables."""

    def __init__(self, data: str) -> None:
        self.data, self.url, self.cpu_seconds = data, "http://127.0.0.1:0", 0.0
        self.tables: list[list[Person]] = []
        self.people: list[Person] = []
        self.turns: list[list[float]] = []
        self.start()

    def start(self) -> None:
        options = ["--host", "127.0.0.1", "--port", self.url.split(":")[-1], "--data", self.data]
        command = [sys.executable, "-m", "gofish_app", "serve", *options]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)

    def wait(self) -> None:
        assert self.process.stdout
        self.url = self.process.stdout.readline().split()[-1]

    def kill(self) -> None:
        with self.process:
            self.process.kill()

    async def set_table(self, seed: int) -> None:
        async def seated(token: str) -> Person:
            self.people.append(Person(self.url, token, random.Random(f"{seed} {len(self.people)}")))
            await self.people[-1].sit()
            return self.people[-1]

        setup = {"seats": [{"player": player} for player in SEATINGS[len(self.tables) % 2]]}
        host = await seated(json.loads(fetch(f"{self.url}/api/tables", setup))["token"])
        invites = [seat["invite"] for seat in host.now["seats"] if "invite" in seat]
        self.tables.append([host, *[await seated(invite) for invite in invites]])
        while host.now["phase"] == "waiting":
            await host.receive()

    async def play(self, seconds: float, think: float) -> None:
        process, until = psutil.Process(self.process.pid), time.monotonic() + seconds
        self.cpu_seconds -= sum(process.cpu_times()[:2])
        await asyncio.gather(*(person.play(until, think) for person in self.people))
        self.cpu_seconds += sum(process.cpu_times()[:2])
        self.turns.append([reply for person in self.people for reply in person.replies])
        for person in self.people:
            person.replies.clear()

    async def play_until_killed(self, seconds: float, think: float) -> None:
        async def play(person: Person) -> None:
            with contextlib.suppress(ConnectionClosed):
                await person.play(time.monotonic() + 3600, think)
            with contextlib.suppress(ConnectionClosed):
                while True:  # whatever was sent before the kill counts as acknowledged
                    await person.receive()

        asyncio.get_running_loop().call_later(seconds, self.kill)
        await asyncio.gather(*map(play, self.people))

    async def restart(self) -> None:
        self.start()
        self.wait()
        await asyncio.gather(*(person.sit_again() for person in self.people))

    async def audit(self, quiet: float) -> int:
        await asyncio.gather(*(person.audit(quiet) for person in self.people))
        await asyncio.gather(*(person.socket.close() for person in self.people))
        return sum(person.lost for person in self.people)

    def timings(self) -> dict[str, float]:
        replies = 1000 * np.concatenate(self.turns)
        return {
            "asks_by_people": len(replies),
            "median_reply_ms": round(float(np.median(replies)), 2),
            "p99_reply_ms": round(float(np.percentile(replies, 99)), 2),
            "slowest_reply_ms": round(float(replies.max()), 2),
            "server_cpu_ms_per_ask": round(1000 * self.cpu_seconds / len(replies), 2),
        }


async def measure(
    tables: int, seconds: float, think: float, seed: int, kills: int = 0
) -> dict[str, Any]:
    with contextlib.ExitStack() as stack:
        file = Path(stack.enter_context(tempfile.TemporaryDirectory()), "tables.sqlite3")
        stored, in_memory = servers = [Server(str(file)), Server(":memory:")]
        for server in servers:
            stack.callback(server.kill)
        for server in servers:
            server.wait()
        for server in tables * servers:
            await server.set_table(seed)
        turns = max(1, round(seconds / TURN_SECONDS))
        for turn in range(turns):
            for server in servers[:: -1 if turn % 2 else 1]:
                await server.play(seconds / turns, think)
        timings, baseline = stored.timings(), in_memory.timings()
        pairs = filter(all, zip(stored.turns, in_memory.turns, strict=True))
        ratios = [np.percentile(one, 99) / np.percentile(other, 99) for one, other in pairs]
        lost = await in_memory.audit(min(2, seconds))
        rng = random.Random(seed)
        for _ in range(kills):
            await stored.play_until_killed(rng.uniform(2, 6) * think, think)
            await stored.restart()
        lost += await stored.audit(min(2, seconds))
    return {
        "tables": tables,
        "people": len(stored.people),
        **timings,
        "in_memory": baseline,
        "p99_over_in_memory": round(timings["p99_reply_ms"] / baseline["p99_reply_ms"], 2),
        "p99_over_in_memory_in_the_median_turn": round(float(np.median(ratios)), 2),
        "kills": kills,
        "asks_acknowledged": sum(len(person.acknowledged) for person in stored.people),
        "moves_with_bots": sum(table[0].now["move"] for table in stored.tables),
        "games_finished": sum(table[0].now["records"] for table in stored.tables),
        "lost_moves": lost,
    }


def run(**settings: Any) -> dict[str, Any]:
    gc.disable()  # or this process's own collections would be timed as slow replies
    try:
        return asyncio.run(measure(**settings))
    finally:
        gc.enable()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tables", type=int, default=200)
    parser.add_argument("--seconds", type=float, default=60, help="of timed play on each server")
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--think", type=float, default=0.5, help="mean seconds before each ask")
    parser.add_argument("--seed", type=int, default=0, help="for the people; deals are random")
    report = run(**vars(parser.parse_args()))
    print(json.dumps(report, indent=2))
    sys.exit(report["lost_moves"] > 0)


if __name__ == "__main__":
    main()
