"""What the server keeps secret, and what it refuses."""

import base64
import importlib.util
import inspect
import json
import socket
import types

import numpy as np
import psutil
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from gofish_agents.beliefs import sample_games
from gofish_app.commands.serve import serve
from gofish_app.table import match
from gofish_app.web import serving
from gofish_app.web.seats import new_token
from gofish_app.web.settings import Rate
from gofish_env import Game, GoFishError
from gofish_env.rules import changes_from
from tests.app.table_server import PATIENCE, play_on, running
from tests.variants import every_variant

PAIR = {"seats": [{"player": "person"}, {"player": "easy"}]}


@pytest.fixture(scope="module")
def server():
    with running(patience_seconds=PATIENCE, return_seconds=PATIENCE) as server:
        yield server


def traffic(server, monkeypatch, game, seat):
    """All that `seat` is sent while `game` is played out, with its hints, slips and a return."""
    rules = game.rules
    monkeypatch.setattr(match, "shuffled", lambda *_: game.deck)
    token = server.open(*["person"] * rules.players, rules=changes_from("classic", rules))
    tokens = [each.token for each in server.table(token).seats]
    clients = {other: server.sit(tokens[other]) for other in range(rules.players) if other != seat}
    clients[seat] = spy = server.sit(tokens[seat])
    for move, action in enumerate(game.actions, 1):
        turn = spy.now["turn"]
        if turn == seat and move < 6:
            spy.send("hint", move=move)
            spy.next("hint")
        spy.refused("ask", move=move, target=seat, want=0)
        gap, want = divmod(action, rules.width)
        clients[turn].send("ask", move=move, target=(turn + 1 + gap) % rules.players, want=want)
        spy.next("update")
    record = server.http.get(f"/api/seats/{spy.token}/record")
    assert record.status_code == 404
    messages = [json.loads(text) for text in spy.heard + server.sit(spy.token).heard]
    assert messages[-1]["scene"]["hands"][seat] == game.hand(seat)
    for part in (part for message in messages for part in (message, *message.get("steps", ()))):
        if "scene" in part and rules.ask == "rank":  # a view leaves even its own suits open
            hands = part["scene"]["hands"]
            hands[seat] = [card // rules.suits for card in hands[seat]]
    for client in clients.values():
        client.socket.close()
    for message in messages:
        message.pop("table", None)  # its random id
    return messages, record.text


@every_variant
def test_games_that_look_the_same_from_a_seat_send_it_the_same_traffic(server, monkeypatch, rules):
    rng = np.random.default_rng(0)
    whole = Game(rules, seed=1)
    while not whole.over:
        whole.step(rng.choice(whole.legal_actions()))
    game = Game(rules, seed=1)
    for action in whole.actions[: min(len(whole.actions) // 3, 25)]:
        game.step(action)
    for seat in (0, 1):
        twins = sample_games(game.view(seat), 50, rng)
        twin = next(each for each in twins[::-1] if each.events != game.events)
        assert traffic(server, monkeypatch, twin, seat) == traffic(server, monkeypatch, game, seat)


def test_a_guest_gets_no_link_and_no_record_of_a_round_in_play(server):
    host = server.sit(server.open("person", "person", "person", rounds=2))
    guest = server.sit(host.now["seats"][1]["invite"])
    host.send("hand_over", seat=2)
    host.until(lambda now: now["phase"] != "waiting")
    play_on(host, guest)
    for client in (host, guest):
        client.send("ready", move=client.now["move"])
    assert "invite" not in host.until(lambda now: now["phase"] == "playing")["seats"][1]
    table = server.table(host.token)
    assert not any(seat.token in "".join(guest.heard) for seat in table.seats)
    (line,) = server.http.get(f"/api/seats/{guest.token}/record").text.splitlines()
    assert json.loads(line)["deck"] != table.match.game.deck
    assert "seed" not in line + "".join(host.heard + guest.heard)


def test_only_the_host_replaces_anothers_link_and_only_an_absent_persons(server):
    host, guest = server.friends("easy")
    assert "Only the host" in guest.refused("new_link", seat=0)
    assert "still here" in host.refused("new_link", seat=1)
    for seat in (-1, 2, 3):
        assert "not a person's" in host.refused("new_link", seat=seat)
    for before in (-1, 0, 1):
        assert "no such ask" in guest.refused("earlier", before=before)


def test_a_claimed_seat_is_never_opened_with_its_invitation_in_silence(server):
    host = server.sit(server.open("person", "person"))
    invite = host.now["seats"][1]["invite"]
    for _ in range(2):
        assert server.sit(f"{invite}.mine?claim=true").now["announced"] == 0
    other = server.connect(f"{invite}.other?claim=true")
    assert json.loads(other.recv(PATIENCE))["type"] == "taken"
    with pytest.raises(ConnectionClosed, match="4403"):
        other.recv(PATIENCE)
    for told, key in enumerate([invite, f"{invite}.other?insist=true"], 1):
        assert server.sit(key).now["announced"] == told


def test_links_are_long_and_random_and_a_wrong_one_gets_nothing(server):
    tokens = [server.open("person", "easy") for _ in range(20)]
    assert len({token[:6] for token in tokens}) == 20
    assert all(new_token()[-1].isalnum() for _ in range(500))  # or a chat app would cut it off
    assert all(len(base64.urlsafe_b64decode(token)) >= 24 for token in tokens)
    assert len({tuple(server.table(token).match.game.deck) for token in tokens}) == 20
    with pytest.raises(ConnectionClosed, match="4404"):
        server.connect(tokens[0][:-1]).recv(PATIENCE)


def test_a_request_cannot_choose_the_shuffle_or_name_a_file_or_a_module(server, tmp_path):
    (tmp_path / "agent.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nAgent = None\n")
    (rules := tmp_path / "rules.toml").write_text("ranks = 7\n")
    names = [f"{tmp_path}/agent.py:Agent", "gofish_agents.bots:random", str(tmp_path), "cheater"]
    setups = [{"seats": [{"player": "person"}, {"player": name}]} for name in names]
    setups += [{**PAIR, "rules": given} for given in (str(rules), {"preset": str(rules)})]
    setups += [{**PAIR, "seed": 1}, {**PAIR, "rules": {"seed": 1}}, {**PAIR, "deck": [0]}]
    tables = len(server.tables.in_use)
    for setup in setups:
        assert server.http.post("/api/tables", json=setup).status_code == 400, setup
    assert server.http.post("/api/replay", json={"record": str(rules)}).status_code == 400
    assert server.http.get("/static/%2e%2e/routes.py").status_code == 404
    assert (len(server.tables.in_use), (tmp_path / "ran").exists()) == (tables, False)


@pytest.mark.parametrize(
    "body",
    [
        *(b"", b"{", b"[]", b"\xff", b"[" * 2000, json.dumps({"seats": PAIR["seats"][:1]})),
        *(json.dumps({**PAIR, key: value}) for key, value in [("rounds", 0), ("dealer", 2)]),
        json.dumps({**PAIR, "rules": {"hand_size": 40}}),
        json.dumps({"seats": [{"player": "person", "name": "\x1b[2J"}, {"player": "easy"}]}),
    ],
    ids=range(10),
)
def test_a_malformed_set_up_gets_a_reason(server, body):
    response = server.http.post("/api/tables", content=body)
    assert (response.status_code, [*response.json()]) == (400, ["error"])


def test_bad_moves_are_refused_and_change_nothing(server):
    host, guest = server.friends()
    good, game = host.an_ask(), server.table(host.token).match.game
    unheld = next(rank for rank in range(13) if rank not in host.now["asks"]["wants"])
    assert "not your turn" in guest.refused("ask", **{**good, "target": 0})
    assert "not your turn" in guest.refused("hint", move=good["move"])
    for change in (
        *({"move": move} for move in (0, 2, None, "1", True)),
        *({"target": target} for target in (0, -1, 2, 10**30, 1.0, True)),
        *({"want": want} for want in (unheld, -1, 13, 2**64, "7", [1])),
        {"seat": 1},
    ):
        assert host.refused("ask", **{**good, **change}), change
    for text in ("", "{", "null", "[" * 2000, '{"type": "deal"}', '{"type": []}', b"\0\xff"):
        host.socket.send(text)
        assert "malformed" in host.next("refused")["reason"]
    assert (game.actions, host.now["move"]) == ([], 1)


def test_a_repeated_move_counts_once_even_while_it_is_still_legal(server, monkeypatch):
    monkeypatch.setattr(match, "shuffled", lambda *_: [0, 1, *range(4, 52), 2, 3])
    host, _ = server.friends()
    for _ in range(2):
        host.send("ask", move=1, target=1, want=0)
    assert "moved on" in host.next("refused")["reason"]
    game = server.table(host.token).match.game
    assert (game.actions, game.turn, 0 in game.legal_actions()) == ([0], 0, True)


def test_other_hosts_and_origins_are_refused(server):
    token, tables = server.open("person", "easy"), len(server.tables.in_use)
    for host in ("other.test", "localhost.other.test", "other.test@localhost", "10.0.0.1", ""):
        assert server.http.get("/", headers={"Host": host}).status_code == 400, host
    for origin in ("http://other.test", "null", "http://127.0.0.1:1", server.url + ".other.test"):
        response = server.http.post("/api/tables", json=PAIR, headers={"Origin": origin})
        assert response.status_code == 403
        with pytest.raises(InvalidStatus, match="403"):
            server.connect(token, origin=origin)
    assert len(server.tables.in_use) == tables
    assert "welcome" in server.connect(token, origin=server.url).recv(PATIENCE)
    page = server.http.get("/", headers={"Host": f"localhost:{server.port}"})
    assert "default-src 'self'" in page.headers["content-security-policy"]
    assert server.http.get("/docs").status_code == 404


@pytest.fixture(scope="module")
def open_to_all():
    """What `--host 0.0.0.0 --allow-host Cards.test` answers to."""
    with running(host="0.0.0.0", other_hosts=("Cards.test",)) as server:
        yield server


def answers(server, host, origin):
    """The statuses of the page, a new table and a seat. The names go in the headers alone."""
    headers, token = {"Host": host, "Origin": origin}, server.open("person", "easy")
    page = server.http.get("/", headers={"Host": host})
    table = server.http.post("/api/tables", json=PAIR, headers=headers)
    with socket.create_connection(("127.0.0.1", server.port)) as loopback:
        try:
            address = f"ws://{host}/api/seats/{token}"
            with connect(address, sock=loopback, proxy=None, origin=origin) as seat:
                assert "welcome" in seat.recv(PATIENCE)
                opened = seat.response
        except InvalidStatus as refusal:
            opened = refusal.response
    return page.status_code, table.status_code, opened.status_code


@pytest.mark.parametrize(
    "host",
    ["192.0.2.9:8000", "[2001:db8::1]:8000", "localhost", "CARDS.test", "{}:8000", "{}.local:8000"],
)
def test_on_every_address_it_answers_its_own_pages_at_any_address_or_name_of_its_own(
    open_to_all, host
):
    host = host.format(socket.gethostname())
    for scheme in ("http", "https"):
        assert answers(open_to_all, host, f"{scheme}://{host}") == (200, 200, 101)
    for origin in ("http://other.test", "http://192.0.2.10:8000", "http://192.0.2.9:1", "null"):
        assert answers(open_to_all, host, origin) == (200, 403, 403)


@pytest.mark.parametrize("host", ["other.test", "192.0.2.9.other.test", "a.cards.test", "192.0.2"])
def test_on_every_address_it_refuses_a_name_that_another_site_could_point_at_it(open_to_all, host):
    assert answers(open_to_all, host, f"http://{host}") == (400, 400, 403)


def test_on_the_loopback_it_refuses_other_addresses(server):
    assert answers(server, "192.0.2.9", "http://192.0.2.9") == (400, 400, 403)


def test_friends_are_given_the_home_networks_address(monkeypatch):
    found = [["127.0.0.1"], ["172.17.0.1", "169.254.3.3"], ["192.168.1.9"]]
    interfaces = {
        number: [types.SimpleNamespace(family=socket.AF_INET, address=each) for each in addresses]
        for number, addresses in enumerate(found)
    }
    monkeypatch.setattr(psutil, "net_if_addrs", lambda: interfaces)
    assert serving.network_addresses("0.0.0.0") == ["192.168.1.9", "172.17.0.1"]
    assert serving.network_addresses("127.0.0.1") == []


def test_it_binds_the_loopback_by_default_and_explains_a_busy_port(server, gofish):
    assert inspect.signature(serve).parameters["host"].default == "127.0.0.1"
    run = gofish("serve", "--port", server.port)
    assert run.code == 2
    assert f"cannot listen on 127.0.0.1, port {server.port}" in run.err
    with pytest.raises(GoFishError, match="--host is empty"):
        serving.listen("", 0)


def test_a_missing_extra_gets_one_line(gofish, monkeypatch):
    real = importlib.util.find_spec
    without = lambda name, *rest: None if name == "fastapi" else real(name, *rest)  # noqa: E731
    monkeypatch.setattr(importlib.util, "find_spec", without)
    run = gofish("serve")
    assert (run.code, run.err.count("\n")) == (2, 1)
    assert 'pip install ".[web]"' in run.err


def test_messages_and_requests_have_a_largest_size(server):
    padded = json.dumps(PAIR) + " " * 4096
    assert server.http.post("/api/tables", content=padded).status_code == 413
    assert server.http.post("/api/tables", content=iter([b"{}"])).status_code == 411
    host = server.sit(server.open("person", "easy"))
    host.send("rename", name="x" * 4096)
    with pytest.raises(ConnectionClosed):
        host.next("nothing")
    assert server.sit(host.token).now["seats"][0]["name"] == "Player 1"


def test_messages_and_requests_have_a_highest_rate():
    with running(requests=Rate(4, 0), messages=Rate(2, 0)) as server:
        host = server.sit(server.open("person", "easy"))
        for _ in range(2):
            host.send("ping")
            host.next("pong")
        again = server.sit(host.token)
        assert "Too many" in again.refused("ask", **again.an_ask())
        assert server.table(host.token).move == 1
        spoofed = [{"X-Forwarded-For": f"10.0.0.{number}"} for number in range(2)]
        assert [server.http.get("/", headers=each).status_code for each in spoofed] == [200, 429]
