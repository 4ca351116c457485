"""Dead networks, returning players and slow hints, in real Chromium."""

import socket
import threading
import time

import pytest
from websockets.client import ClientProtocol
from websockets.uri import parse_uri

from gofish_app.web import connection, serving
from gofish_app.web.settings import ServerSettings
from tests.app.table_server import PATIENCE, running, wait_until

ANA, BEN = ({"player": "person", "name": name} for name in ("Ana", "Ben"))


@pytest.fixture(scope="module")
def server():
    with running(return_seconds=PATIENCE, patience_seconds=PATIENCE) as server:
        yield server


@pytest.fixture
def slow_hints(monkeypatch):
    """Hints come only once this event is set."""
    released, hint = threading.Event(), connection.hint
    monkeypatch.setattr(connection, "hint", lambda *given: released.wait() and hint(*given))
    yield released
    released.set()


def test_a_dead_network_is_noticed_within_five_seconds_by_default():
    config = serving.make_server(ServerSettings()).config
    config.app.state.tables.close()
    assert config.ws_ping_interval + config.ws_ping_timeout == 5


def test_the_others_can_act_once_a_silent_friends_time_to_return_is_up(
    visitor, server, shorten, monkeypatch
):
    token = server.open(BEN, ANA)  # Ben is the host, since a host could act at once
    seat = server.table(token).seats[0]
    ana = visitor(server.link(token, 1)).sit_down()
    ana.wait("waiting")
    # The next connection gets a tenth of the usual times. Ana's keeps its long ones.
    shorten("ping_seconds", 0.2)
    shorten("return_seconds", 1)
    monkeypatch.setattr(server.config, "ws_ping_interval", 0.2)
    monkeypatch.setattr(server.config, "ws_ping_timeout", 0.3)
    client = ClientProtocol(parse_uri(f"ws://127.0.0.1:{server.port}/api/seats/{seat.token}"))
    with socket.create_connection(("127.0.0.1", server.port)) as silent:
        silent.sendall(client.connect().serialize())
        wait_until(lambda: seat.stays)
        seated_by = server.on_loop(time.monotonic)
        wait_until(lambda: not seat.visit)
        noticed_by = server.on_loop(time.monotonic)
        # The half second of silence by which it was noticed counts towards the whole one.
        assert seat.expected_until <= max(seated_by, noticed_by - 0.5) + 1
        ana.see("Ben has left the table.")
        ana.press("Let a bot play")
        ana.wait("asking")


@pytest.mark.parametrize("reloads", [False, True], ids=["returns", "reloads"])
def test_a_friend_who_returns_gets_time_to_play_and_one_who_reloads_gets_no_more(
    visitor, server, shorten, reloads
):
    shorten("patience_seconds", 0)
    shorten("return_seconds", PATIENCE if reloads else 0)
    host, ben = server.friends(dealer=0)
    ana = visitor(f"/table#{host.token}")
    server.hang_up(ben)
    ana.see("Player 2 has left the table.")
    shorten("patience_seconds", PATIENCE)
    server.sit(ben.token)
    ana.see("Waiting for Player 2")
    assert ana.page.is_visible("#stuck") == reloads


def test_a_slow_hint_shows_that_it_is_coming_and_holds_up_no_ping(visitor, server, slow_hints):
    ana = visitor(f"/table#{server.open(ANA, 'easy')}")
    ana.press("Hint")
    ana.see("The hard bot is thinking")
    ana.page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")  # which pings
    wait_until(lambda: ana.page.evaluate("1") and ana.heard("pong"))
    assert ana.page.get_attribute("#hint", "aria-disabled") == "true"
    slow_hints.set()
    ana.see("The hard bot would ask")
    assert (len(ana.heard("welcome")), ana.page.locator(".hinted").count()) == (1, 2)


def test_a_player_can_ask_without_waiting_for_the_hint(visitor, server, slow_hints):
    ana = visitor(f"/table#{server.open(ANA, 'easy')}")
    ana.press("Hint")
    ana.ask()
    ana.wait("asking", move=2)
    slow_hints.set()
    wait_until(lambda: ana.page.evaluate("1") and ana.heard("hint"))
    assert (ana.page.text_content("#advice"), ana.page.locator(".hinted").count()) == ("", 0)


def test_hints_are_limited_in_number_and_in_time(server, slow_hints, shorten):
    ana = server.sit(server.open(ANA, "easy"))
    shorten("agent_seconds", 0.01)
    assert "too long" in ana.refused("hint", move=1)
    shorten("agent_seconds", PATIENCE)
    for _ in range(4):
        ana.send("hint", move=1)
    assert "Too many" in ana.refused("hint", move=1)
