"""Pages that stay open while their server dies and starts again, in real Chromium."""

import contextlib

import pytest

from gofish_app.table.players import NamedAgent
from gofish_env import Rules
from tests.app.table_server import copy_as_a_kill_would_leave_it, play_on, running
from tests.policies import random_policy

OFFLINE = ("WebSocket", "net::ERR_")


class Restartable:
    """A server whose next start finds only what a kill would have left of its file."""

    def __init__(self, folder):
        self._stack, self._folder, self._starts = contextlib.ExitStack(), folder, 0
        self.data, self.port = folder / "tables.sqlite3", 0

    def start(self, **settings):
        server = self._stack.enter_context(running(self.port, **{"data": self.data, **settings}))
        self.port, self.url = server.port, server.url
        return server

    def kill(self):
        self._starts += 1
        self.data = copy_as_a_kill_would_leave_it(self.data, self._folder / str(self._starts))
        self.stop()

    def stop(self):
        self._stack.close()


@pytest.fixture
def server(tmp_path):
    server = Restartable(tmp_path)
    yield server
    server.stop()


def test_open_pages_reconnect_to_the_same_hand_log_match_and_seats(visitor, server):
    first = server.start()
    host, guest = first.friends("hard", rounds=2, rules={"ranks": 8, "hand_size": 4})
    play_on(host, guest)
    for client in (host, guest):
        client.send("ready", move=client.now["move"])
    host.until(lambda now: "result" not in now)
    play_on(host, guest, asks=2)
    move, turn = host.now["move"], host.now["turn"]
    pages = [visitor(f"/table#{host.token}"), visitor(f"/table#{guest.token}")]
    pages[1].press("It is mine: move it here")

    def seen():
        for page in pages:
            assert page.wait("asking", "playing")[1] == move
        for page in pages:
            page.page.wait_for_function("!document.body.innerText.includes('away')")
        return [(page.hand(), page.log(), page.page.inner_text("body")) for page in pages]

    before, wins = seen(), first.table(host.token).match.wins
    server.kill()
    asker = pages[turn]
    for page in pages:
        page.wait("lost")
    assert asker.in_view("#connection")
    assert "reconnect by itself" in asker.page.inner_text("#connection")
    assert "Your turn" not in asker.page.inner_text("body") + asker.page.title()
    second = server.start()
    assert seen() == before
    assert second.table(host.token).match.wins == wins
    assert len(second.http.get(f"/api/seats/{host.token}/record").text.splitlines()) == 1
    asker.ask()
    pages[1 - turn].wait("asking", "playing", "match_over", move=move + 1)
    for page in pages:
        page.allow(*OFFLINE)


def test_a_policy_keeps_its_label_when_others_are_served_beside_it(visitor, server, tmp_path):
    paths = [tmp_path / run / "model.safetensors" for run in ("old", "new")]
    for path in paths:
        path.parent.mkdir()
        random_policy(Rules()).save(path)
    old, new = (NamedAgent(str(path)) for path in paths)
    host = (first := server.start(agents=(old,))).sit(first.open("agent-1", "person"))
    play_on(host)
    server.stop()
    server.start(agents=(new, old))
    ana = visitor(f"/table#{host.token}")
    ana.wait("match_over")
    assert ana.page.text_content(".opponents small") == "model"
    ana.page.goto(f"{server.url}/replay#{host.token}")
    ana.see("model in Marina's seat")
    assert ana.page.locator("#agent option").all_text_contents()[-2:] == ["model (new)", "model"]
    assert ana.page.input_value("#agent") == "agent-2"


def test_a_table_says_when_its_agent_is_gone_and_when_it_is_gone_itself(visitor, server):
    token = server.start(agents=(NamedAgent("greedy"),)).open("person", "agent-1")
    ana = visitor(f"/table#{token}")
    ana.wait("asking")
    server.kill()
    server.start(agents=(NamedAgent("counter"),))
    ana.see("greedy-v0 is no longer on this server, so the medium bot now plays for Finn.")
    assert "medium bot standing in" in ana.page.inner_text(".opponents")
    ana.ask()
    ana.wait("asking", move=2)
    server.kill()
    server.start(agents=(NamedAgent("greedy"),))
    ana.see("greedy-v0 is back")
    assert "medium bot" not in ana.page.inner_text(".opponents")
    server.stop()
    server.start(data=None)
    ana.see("This table is gone")
    assert ana.page.get_by_role("button").count() == 0
    ana.page.get_by_role("link", name="Start a new game").click()
    ana.press("Play against bots")
    ana.wait("asking")
    ana.allow(*OFFLINE)
