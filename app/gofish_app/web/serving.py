"""Listening on a socket, and saying where."""

import contextlib
import dataclasses
import gc
import ipaddress
import logging
import os
import socket
import sys

import numpy as np
import psutil
import uvicorn

from gofish_agents.loading import LEVELS
from gofish_app.table.hints import hint
from gofish_app.table.players import at_level
from gofish_app.table.scenes import Sighting
from gofish_app.web.guard import EVERY_ADDRESS
from gofish_app.web.routes import make_app
from gofish_app.web.settings import ServerSettings
from gofish_env import Game, GameRecord, GoFishError

logger = logging.getLogger("gofish")


def serve(settings: ServerSettings, port: int) -> None:
    """Serve until Ctrl-C."""
    for named in settings.agents:
        named.for_another_thread()
    with listen(settings.host, port) as listener, contextlib.suppress(KeyboardInterrupt):
        host, port = listener.getsockname()[:2]
        shared = [address(each, port) for each in network_addresses(host)]
        own = address({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port)
        names = (settings.host, *settings.other_hosts)
        bound = dataclasses.replace(settings, host=host, other_hosts=names)
        server = make_server(bound, next(iter(shared), None))
        logger.info("Getting the bots ready. The first time, this can take a minute.")
        warm_up()
        # Full collections would walk all that numba has loaded, and stop every table meanwhile.
        gc.freeze()
        # A busy agent's thread then hands the interpreter back to the tables sooner.
        sys.setswitchinterval(0.0002)
        # The address that friends can open comes first, since the host will copy it to them.
        first, *others = dict.fromkeys([*shared, own])
        print(f"Go Fish is at {first}", flush=True)
        if others:
            print(f"If that does not open, try {' or '.join(others)}", flush=True)
        if bound.data:
            logger.info("Tables are kept in %s. Ctrl-C stops the server.", bound.data)
        else:
            logger.info("Tables live in memory. Ctrl-C stops the server, and ends them.")
        server.run([listener])


def make_server(settings: ServerSettings, shared_address: str | None = None) -> uvicorn.Server:
    """Make a server that is ready to run on a socket from `listen`."""
    config = uvicorn.Config(
        make_app(settings, shared_address),
        log_config=None,  # uvicorn's own would close every handler that the process has
        log_level="warning",
        access_log=False,  # the paths hold seats' tokens
        proxy_headers=False,  # or a request could choose whose allowance it spends
        server_header=False,
        ws="websockets-sansio",  # the older protocol waits 10 seconds for a dead peer to close
        ws_ping_interval=settings.ping_seconds,
        ws_ping_timeout=settings.pong_seconds,
        ws_max_size=settings.max_message_bytes,
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=2,
    )
    return uvicorn.Server(config)


def listen(host: str, port: int) -> socket.socket:
    """Open the server's socket, or raise `GoFishError` with the reason."""
    if not host:
        raise GoFishError("--host is empty: give an address, such as 127.0.0.1")
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, where = min(found, key=lambda each: each[0] != socket.AF_INET)
        listener = socket.create_server(where, family=family, backlog=1024)
    except (OSError, UnicodeError) as error:
        number = getattr(error, "errno", None) or 0
        raise GoFishError(
            f"cannot listen on {host}, port {port} "
            f"({os.strerror(number) if number > 0 else error}): choose another --port or --host"
        ) from None
    # Connections inherit this. Without it, a short message can wait 40 ms behind the one before.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address(host: str, port: int) -> str:
    """Return the address that a browser opens."""
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def network_addresses(host: str) -> list[str]:
    """List where other devices can reach a server on `host`, a home network's address first."""
    hosts = [host]
    if host in EVERY_ADDRESS:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        interfaces = psutil.net_if_addrs().values()
        hosts = [each.address for some in interfaces for each in some if each.family == family]
    parsed = map(ipaddress.ip_address, hosts)
    usable = [str(each) for each in parsed if not (each.is_loopback or each.is_link_local)]
    return sorted(usable, key=lambda each: (not each.startswith("192.168."), each))


def warm_up() -> None:
    """Load or compile all that a table calls, which would otherwise stop every table at once."""
    game = Game(seed=0)
    hint(game.view(game.turn), ["", ""])
    bots = [at_level(level).player(game.rules, np.random.default_rng(0)) for level in LEVELS]
    while not game.over:
        for bot in bots:
            action = bot.choose(game)
        game.step(action)
    Sighting(game, 0)
    game.view(0).observation()
    _ = game.win_shares(), game.stalled, game.legal_actions(), GameRecord.of(game)
