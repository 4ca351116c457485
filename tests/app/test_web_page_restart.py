"""Pages that stay open while their server dies and starts again, in real Chromium."""

import contextlib
import shutil

import pytest

from gofish_app.table.players import NamedAgent
from gofish_env import Rules
from tests.app.table_server import copy_as_a_kill_would_leave_it, play_on, running
from tests.policies import random_policy

OFFLINE = ("WebSocket", "net::ERR_")
SHORT = {"ranks": 8, "hand_size": 4}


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
    host, guest = first.friends("hard", rounds=2, rules=SHORT)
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


@pytest.fixture
def train(tmp_path, monkeypatch):
    """Writes a run's policy in the working folder. Another seed stands for more training."""
    monkeypatch.chdir(tmp_path)

    def write(run, seed):
        (tmp_path / run).mkdir(parents=True, exist_ok=True)
        random_policy(Rules(**SHORT), seed=seed).save(tmp_path / run / "policy.safetensors")

    return write


def one_round_and_a_bit(server, name):
    """Play this agent until it has asked in a second round, stop the server, and give the host."""
    first = server.start(agents=(NamedAgent(name),))
    host = first.sit(first.open("agent-1", "person", rules=SHORT, rounds=2))
    play_on(host)
    host.ready()
    host.until(lambda now: "asks" in now)
    while len(first.table(host.token).history.spells) < 2:
        play_on(host, asks=1)
    server.stop()
    return host


def test_a_policy_that_was_trained_further_is_said_to_have_changed(visitor, server, train):
    train("mine", seed=0)
    host = one_round_and_a_bit(server, "mine")
    train("mine", seed=1)
    second = server.start(agents=(NamedAgent("mine"),))
    ana = visitor(f"/table#{host.token}")
    ana.see("mine has changed, and its new version plays for Marina.")
    ana.page.goto(f"{server.url}/replay#{host.token}")
    ana.see("mine has changed since it made this ask")
    play_on(second.sit(host.token))
    record = second.records(host.token)[1]
    asks = [move for move in range(len(record.actions)) if record.game(move).turn == 0]
    for move, notes in ((asks[0], 1), (asks[-1], 0)):
        ana.page.goto("about:blank")
        ana.page.goto(f"{server.url}/replay#{host.token}&game=2&move={move}")
        ana.see("mine in Marina's seat")
        assert ana.page.locator("#choice .note").count() == notes
    server.stop()
    assert server.start(agents=(NamedAgent("mine"),)).sit(host.token).now["announced"] == 1


def test_a_copy_of_the_policy_that_played_is_found_by_its_contents(visitor, server, train):
    train("runs/mine", seed=0)
    host = one_round_and_a_bit(server, "runs/mine")
    shutil.copytree("runs/mine", "runs/kept")
    train("runs/mine", seed=1)
    second = server.start(agents=(NamedAgent("runs/mine"), NamedAgent("runs/kept")))
    assert second.sit(host.token).now["notes"] == []
    ana = visitor(f"/replay#{host.token}")
    ana.see("runs/kept in Marina's seat")
    assert ana.page.input_value("#agent") == "agent-2"
    assert ana.page.locator("#choice .note").count() == 0


@pytest.mark.parametrize("seed", [0, 1], ids=["as it was", "trained further"])
def test_a_runs_folder_and_the_policy_in_it_are_one_agent(visitor, server, train, seed):
    train("mine", seed=0)
    host = one_round_and_a_bit(server, "mine")
    if seed:
        train("mine", seed)
    second = server.start(agents=(NamedAgent("./mine/policy.safetensors"),))
    ana = visitor(f"/table#{host.token}")
    ana.wait("asking")
    assert ana.page.text_content(".opponents small") == "mine"
    assert ("has changed" in ana.page.text_content("#notes")) == bool(seed)
    assert second.tables.menu.labels["agent-1"] == "mine"
