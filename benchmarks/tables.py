"""Hold many tables at once on one `gofish serve`, and measure its replies over the loopback.

    python benchmarks/tables.py --tables 200 --seconds 60

Half of the tables seat a person with the easy, medium and hard bots, and half seat two people with
the hard bot. Each person is a WebSocket client that asks at random, and plays again after a game.

A reply's time runs from sending an ask to receiving the update that shows it. A move is lost if it
is refused or unanswered, if the reply shows another ask, if anyone at its table never hears of it,
or if the table's downloaded records disagree. The exit status is 1 if any is lost.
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
import time
import urllib.request
from collections.abc import Iterator
from typing import Any

import numpy as np
import psutil
from websockets.asyncio.client import ClientConnection, connect

from gofish_env import GameRecord

SEATINGS = (("person", "easy", "medium", "hard"), ("person", "person", "hard"))
UNANSWERED_SECONDS = 30

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclasses.dataclass
class Person:
    token: str
    socket: ClientConnection
    now: dict[str, Any] = dataclasses.field(default_factory=dict)
    seat: int = 0
    heard: int = 0
    """Deals and asks, each of which the table counts as a move."""
    asks: list[list[tuple[int, int]]] = dataclasses.field(default_factory=list)
    """The (target, want) of this person's asks, game by game."""
    replies: list[float] = dataclasses.field(default_factory=list)
    lost: int = 0

    async def receive(self) -> None:
        message = json.loads(await self.socket.recv())
        if message["type"] == "welcome":
            self.seat = message["you"]
            await self.receive()
        elif message["type"] == "update":
            self.now = message
            kinds = [step["kind"] for step in message.get("steps", ())]
            self.heard += kinds.count("ask") + kinds.count("deal")
            self.asks += [[] for _ in range(kinds.count("deal"))]
        else:
            self.lost += 1

    async def send_and_wait(self, **message: Any) -> None:
        move = self.now["move"]
        await self.socket.send(json.dumps({**message, "move": move}))
        while self.now["move"] == move:
            await self.receive()

    async def ask(self, rng: random.Random) -> None:
        target, want = (rng.choice(self.now["asks"][part]) for part in ("targets", "wants"))
        self.asks[-1].append((target, want))
        sent = time.perf_counter()
        try:
            async with asyncio.timeout(UNANSWERED_SECONDS):
                await self.send_and_wait(type="ask", target=target, want=want)
        except TimeoutError:
            self.lost += 1
        else:
            shown = self.now["steps"][0]
            self.lost += (shown["seat"], shown["target"], *shown["wants"]) != (
                self.seat,
                target,
                want,
            )
        self.replies.append(time.perf_counter() - sent)

    async def play(self, until: float, think: float, rng: random.Random) -> None:
        with contextlib.suppress(TimeoutError):
            while time.monotonic() < until:
                if "asks" in self.now:
                    await asyncio.sleep(rng.uniform(0, 2 * think))
                    await self.ask(rng)  # never cut short, or the slowest replies would go unseen
                    continue
                async with asyncio.timeout(until - time.monotonic()):
                    await (
                        self.send_and_wait(type="ready") if "result" in self.now else self.receive()
                    )

    async def audit(self, url: str) -> None:
        """Count the moves that this person never heard of, or that the records lack."""
        with contextlib.suppress(TimeoutError):
            while True:
                await asyncio.wait_for(self.receive(), 2)
        self.lost += self.now["move"] - self.heard
        if not self.now["records"]:
            return
        lines = await asyncio.to_thread(fetch, f"{url}/api/seats/{self.token}/record")
        finished = self.asks if "result" in self.now else self.asks[:-1]
        for line, sent in zip(lines.splitlines()[::-1], finished[::-1], strict=False):
            events = GameRecord.from_line(line).game().events
            kept = [(e.target, e.want) for e in events if (e.kind, e.seat) == ("ask", self.seat)]
            self.lost += kept != sent


def fetch(url: str, body: object = None) -> str:
    with _DIRECT.open(url, None if body is None else json.dumps(body).encode()) as response:
        return str(response.read().decode())


async def sit(url: str, token: str) -> Person:
    address = f"{url.replace('http', 'ws', 1)}/api/seats/{token}"
    person = Person(token, await connect(address, proxy=None, max_queue=None, open_timeout=120))
    await person.receive()
    return person


async def set_table(url: str, players: tuple[str, ...]) -> list[Person]:
    setup = {"seats": [{"player": player} for player in players]}
    host = await sit(url, json.loads(fetch(f"{url}/api/tables", setup))["token"])
    invites = [seat["invite"] for seat in host.now["seats"] if "invite" in seat]
    return [host, *[await sit(url, invite) for invite in invites]]


@contextlib.contextmanager
def server() -> Iterator[tuple[str, psutil.Process]]:
    command = [sys.executable, "-m", "gofish_app", "serve", "--host", "127.0.0.1", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield process.stdout.readline().split()[-1], psutil.Process(process.pid)
        finally:
            process.terminate()


async def measure(tables: int, seconds: float, think: float, seed: int) -> dict[str, Any]:
    with server() as (url, process):
        seated = [await set_table(url, SEATINGS[number % 2]) for number in range(tables)]
        people = [person for table in seated for person in table]
        cpu, until = sum(process.cpu_times()[:2]), time.monotonic() + seconds
        rngs = [random.Random(f"{seed} {number}") for number in range(len(people))]
        await asyncio.gather(
            *(one.play(until, think, rng) for one, rng in zip(people, rngs, strict=True))
        )
        cpu = sum(process.cpu_times()[:2]) - cpu
        await asyncio.gather(*(person.audit(url) for person in people))
        await asyncio.gather(*(person.socket.close() for person in people))
    replies = 1000 * np.array([reply for person in people for reply in person.replies])
    return {
        "tables": tables,
        "people": len(people),
        "asks_by_people": len(replies),
        "moves_with_bots": sum(table[0].now["move"] for table in seated),
        "games_finished": sum(table[0].now["records"] for table in seated),
        "lost_moves": sum(person.lost for person in people),
        "median_reply_ms": round(float(np.median(replies)), 1),
        "p99_reply_ms": round(float(np.percentile(replies, 99)), 1),
        "slowest_reply_ms": round(float(replies.max()), 1),
        "server_cpu_ms_per_ask": round(1000 * cpu / len(replies), 2),
    }


def run(**settings: Any) -> dict[str, Any]:
    gc.freeze()  # or this process's own collections would be timed as slow replies
    try:
        return asyncio.run(measure(**settings))
    finally:
        gc.unfreeze()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tables", type=int, default=200)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--think", type=float, default=0.5, help="mean seconds before each ask")
    parser.add_argument("--seed", type=int, default=0, help="for the people; deals are random")
    report = run(**vars(parser.parse_args()))
    print(json.dumps(report, indent=2))
    sys.exit(report["lost_moves"] > 0)


if __name__ == "__main__":
    main()
