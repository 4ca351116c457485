"""The file in which tables outlive their server."""

import contextlib
import dataclasses
import gc
import json
import random
import re
import shutil
import sqlite3
import stat
import time
import weakref
import zlib

import pytest
import uvicorn

from gofish_agents.loading import BUILT_IN
from gofish_app.table.attribution import asker
from gofish_app.table.players import NamedAgent
from gofish_app.web import saved, serving, store
from gofish_env import GoFishError, Rules, rules
from gofish_env.errors import NewerFormatError
from tests.app.table_server import copy_as_a_kill_would_leave_it, play_on, running, wait_until
from tests.policies import random_policy
from tests.variants import DATA

SAMPLES = DATA / "formats"
"""Beside each file of tables is what its seats were told just before its server stopped."""
SHORT = {"ranks": 5, "hand_size": 3}
PAIR = {"seats": [{"player": "person"}, {"player": "easy"}]}

pytestmark = pytest.mark.usefixtures("known_decks")


@pytest.fixture
def data(tmp_path):
    return tmp_path / "new folder?" / "tables.sqlite3"


@pytest.fixture(params=[1, 2, 3], ids="v{}".format)
def version(request):
    return request.param


@pytest.fixture
def sample(tmp_path, version):
    return shutil.copy(SAMPLES / f"tables-v{version}.sqlite3", tmp_path / "tables.sqlite3")


def sample_agents():
    """The agents that were served when the samples were stored, at the paths that they had."""
    policy = NamedAgent(str(SAMPLES / "policy-shared-v1.safetensors"))
    policy.id = dataclasses.replace(policy.id, source="/runs/policy-shared-v1.safetensors")
    return NamedAgent("greedy"), policy


def sql(path, statement, *values):
    with contextlib.closing(sqlite3.connect(path)) as file, file:
        return file.execute(statement, values).fetchall()


def found_in(path):
    with contextlib.closing(store.Store(path)) as opened:
        ids = [id for (id,) in opened._file.execute("SELECT id FROM tables ORDER BY id")]
        return [(opened.load(id), opened.records(id)) for id in ids]


def rewrite(path, change):
    """Change the text of each table's state, with a checksum to match."""
    for table_id, state in sql(path, "SELECT id, state FROM tables"):
        new = change(state)
        update = "UPDATE tables SET state = ?, crc32 = ? WHERE id = ?"
        sql(path, update, new, zlib.crc32(new.encode()), table_id)


def assert_within(stored, now):
    """Later releases may tell a browser more, but nothing different."""
    if isinstance(stored, dict):
        for key in stored:
            assert_within(stored[key], now[key])
    elif isinstance(stored, list):
        for pair in zip(stored, now, strict=True):
            assert_within(*pair)
    else:
        assert stored == now


def test_the_stored_sample_opens_whole_and_plays_on(sample, version):
    with running(data=sample, agents=sample_agents()) as server:
        for table in json.loads((SAMPLES / f"tables-v{version}-heard.json").read_text()):
            clients = [server.sit(key) for key in table["keys"]]
            latest = server.sit(table["keys"][0])
            assert_within(table["update"], latest.now)
            records = server.http.get(f"/api/records/{latest.welcome['table']}")
            assert (records.text.splitlines() if records.is_success else []) == table["records"]
            if latest.now["phase"] == "playing":
                play_on(latest, *clients[1:])
                record = server.records(latest.token)[-1]
                assert "memory-v0" in [asker(record, 1, action) for action in range(2)]


@pytest.mark.parametrize("version", [1])
@pytest.mark.parametrize(
    ("given", "agent"),
    [
        ("champion", "champion-v0"),
        ("search:rollouts=9,agent=champion", "search-v0:rollouts=9,agent=champion-v0"),
        ("hard", "champion-v1"),
        ("master", "search-v1"),
    ],
)
def test_a_table_of_version_1_keeps_the_agent_that_its_name_meant(sample, given, agent):
    rewrite(
        sample, lambda state: state.replace(',"ask":"card"', "").replace('"hard"', f'"{given}"')
    )
    (token,) = json.loads((SAMPLES / "tables-v1-heard.json").read_text())[2]["keys"]
    with running(data=sample, agents=(NamedAgent(given),)) as server:
        seat = server.table(token).seats[0]
    assert seat.bot.agent.name.split(":")[0] == agent.split(":")[0]
    (stored,) = (table for table, _ in found_in(sample) if token in table.tokens)
    assert stored.seats[0].agent.source == agent


def test_what_is_stored_names_its_agents_in_full(data):
    with running(data=data, agents=(NamedAgent("Champion"),)) as server:
        server.open("person", "agent-1", "hard", "easy")
    ((table, _),) = found_in(data)
    newest = [name for name in BUILT_IN if name.startswith("champion")][-1]
    assert [seat.agent.source for seat in table.seats[1:]] == [newest, newest, "random-v0"]


def test_the_sample_opens_when_a_release_has_added_a_rule_and_a_setting(sample, monkeypatch):
    @dataclasses.dataclass(frozen=True)
    class LaterRules(Rules):
        jokers: int = 0

    class LaterTable(saved.SavedTable):
        chat: bool = True

    monkeypatch.setattr(rules, "Rules", LaterRules)
    monkeypatch.setattr(store, "SavedTable", LaterTable)
    tables = [table for table, _ in found_in(sample)]
    assert [(each.chat, each.match.restored().rules.jokers) for each in tables] == [(True, 0)] * 3


def test_a_table_is_stored_whole(sample):
    before = [table for table, _ in found_in(sample)]
    with running(data=sample, agents=sample_agents()) as server:
        for table in before:
            restored = saved.SavedTable.of(server.table(min(table.tokens)))
            table.match.stand_in_asks = table.match.stand_in_asks or [0] * len(table.seats)
            assert restored == table


def test_the_whole_table_is_in_the_file_by_the_time_that_an_ask_is_acknowledged(data, tmp_path):
    with running(data=data) as server:
        host = server.sit(server.open("person", "easy", rules={"ranks": 6}))
        table = server.table(host.token)
        while "asks" in host.now:
            host.ask()
            host.until(lambda now: "asks" in now or "result" in now)
            left = copy_as_a_kill_would_leave_it(data, tmp_path / str(host.now["move"]))
            ((stored, records),) = found_in(left)
            assert (stored, len(records)) == (saved.SavedTable.of(table), "result" in host.now)
    assert len(found_in(data)[0][1]) == 1


def test_one_connection_writes_the_log_and_moves_it_into_the_file(data, monkeypatch):
    opened, connect = [], sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda *a, **k: opened.append(a) or connect(*a, **k))
    with running(data=data, idle_seconds=0.01) as server:
        token = server.open("person", "easy")
        wait_until(lambda: len(opened) > 1 or token.encode() in data.read_bytes())
    assert len(opened) == 1


def test_an_ask_that_cannot_be_stored_is_not_acknowledged_until_it_is(data, monkeypatch, caplog):
    monkeypatch.setattr("gofish_app.web.connection._RETRY_SECONDS", 0.01)
    with running(data=data) as server:
        host = server.sit(server.open("person", "easy"))
        with contextlib.closing(sqlite3.connect(data)) as other_program:
            other_program.execute("BEGIN IMMEDIATE")
            host.send("ask", **host.an_ask())
            assert [host.receive()["type"] for _ in range(2)] == ["paused"] * 2
            seats = [{"player": "person"}] * 2
            assert server.http.post("/api/tables", json={"seats": seats}).status_code == 503
        while host.receive()["type"] == "paused":
            pass
        assert host.now["steps"][0]["kind"] == "ask"
    assert len(found_in(data)[0][0].match.actions) >= host.now["move"] - 1 > 0
    assert f"cannot write to {data}" in caplog.text


def test_an_agent_returns_by_its_name_and_not_by_its_place_in_the_list(data):
    greedy, counter = NamedAgent("greedy"), NamedAgent("counter")
    with running(data=data, agents=(greedy, counter)) as server:
        token = server.open("person", "agent-2")
    with running(data=data, agents=(counter, greedy)) as server:
        now = server.sit(token).now
    assert (now["seats"][1]["bot"], now["notes"]) == ("counter-v0", [])


def test_an_agents_seat_is_given_back_when_it_is_served_again(data):
    with running(data=data, agents=(NamedAgent("greedy"),)) as server:
        token = server.open("person", "agent-1")
    for _ in range(2):
        with running(data=data) as server:
            host = server.sit(token)
            play_on(host, asks=1)
            assert (host.now["seats"][1]["bot"], host.now["announced"]) == ("medium bot", 1)
    with running(data=data, agents=(NamedAgent("greedy"),)) as server:
        now = server.sit(token).now
    assert now["seats"][1]["bot"] == "greedy-v0"
    assert now["notes"][-1] == "greedy-v0 is back, and plays for Finn again."


def test_each_agent_keeps_the_first_label_that_it_got(data, tmp_path):
    def labels(*runs):
        agents = tuple(NamedAgent(str(tmp_path / run / "model.safetensors")) for run in runs)
        with running(data=data, agents=agents) as server:
            return [*server.tables.menu.labels.values()][4:]

    for run in ("a", "b", "x/b"):
        (tmp_path / run).mkdir(parents=True)
        random_policy(Rules()).save(tmp_path / run / "model.safetensors")
    assert labels("a") == ["model"]
    assert labels("b") == ["model (b)"]
    assert labels("x/b", "b", "a", "a") == ["model (x)", "model (b)", "model", "model"]


def test_a_runs_folder_in_a_file_of_version_2_means_the_policy_in_it(data, tmp_path):
    (run := tmp_path / "mine").mkdir()
    random_policy(Rules()).save(run / "policy.safetensors")
    with running(data=data, agents=(NamedAgent(str(run)),)) as server:
        token = server.open("person", "agent-1")
    as_then = r'/policy.safetensors|,"fingerprint":"\w+"'
    rewrite(data, lambda state: re.sub(as_then, "", state))
    checksum = zlib.crc32(f"{run}\nmine".encode())
    sql(data, "UPDATE labels SET source = ?, crc32 = ?", str(run), checksum)
    sql(data, "PRAGMA user_version = 2")
    with running(data=data, agents=(NamedAgent(str(run)),)) as server:
        now = server.sit(token).now
        assert (now["seats"][1]["bot"], now["notes"]) == ("mine", [])
        assert server.tables.menu.labels["agent-1"] == "mine"


def test_a_stand_in_for_someone_who_is_not_looking_stays_when_their_page_reconnects(data):
    with running(data=data, patience_seconds=0) as server:
        host, guest = server.friends(dealer=0)
        host.send("hand_over", seat=1)
        host.until(lambda now: "asks" in now)
    with running(data=data) as server:
        resumed = server.sit(f"{guest.token}?resume={guest.welcome['stay']}").now
        assert (resumed["seats"][1]["bot"], resumed["host"]) == ("medium bot", 0)
        assert server.sit(guest.token).now["seats"][1]["bot"] is None


def test_a_new_link_outlives_a_restart_and_ends_the_old_one_once_it_is_used(data):
    with running(data=data) as server:
        ana = server.sit(server.open("person", "easy"))
        links = set()
        for _ in range(2):
            ana.send("new_link", seat=0)
            links.add(ana.next("update").get("link"))
        links.add(ana.until(lambda now: "link" in now)["link"])
        (new,) = links - {None}
    with running(data=data) as server:
        assert new not in "".join(server.sit(ana.token).heard)
        assert server.sit(new).now["notes"] == ["Player 1 has replaced their own link."]
        assert server.http.get(f"/api/seats/{ana.token}/summary").json() == {"summary": None}


def test_only_the_latest_rounds_are_kept(data, monkeypatch):
    monkeypatch.setattr(store, "MOST_RECORDS", 2)
    with running(data=data) as server:
        watcher = server.sit(server.open("easy", "easy", rules={"preset": "tiny"}, rounds=9))
        for _ in range(3):
            move = watcher.until(lambda now: "result" in now)["move"]
            watcher.send("ready", move=move)
            watcher.until(lambda now, move=move: now["move"] > move and "result" in now)
        answer = server.http.get(f"/api/seats/{watcher.token}/record")
    assert [json.loads(line)["about"]["round"] for line in answer.text.splitlines()] == [3, 4]
    assert answer.headers["gofish-first-game"] == "3"


def test_a_match_and_its_replay_are_there_after_a_month_with_the_server_stopped(data):
    with running(data=data) as server:
        host = server.sit(server.open("person", "easy", rules=SHORT, rounds=2))
        play_on(host)
        host.ready()
        before = host.until(lambda now: "asks" in now)
    month = 31 * 86_400
    rewrite(data, lambda text: json.dumps(json.loads(text) | {"active_at": time.time() - month}))
    with running(data=data) as server:
        server.age(server.open("person", "easy"), days=1)
        replay = server.http.get(f"/api/records/{host.welcome['table']}")
        assert (replay.status_code, server.tables.in_use) == (200, {})
        assert server.sit(host.token).now["scene"] == before["scene"]


def test_an_idle_table_leaves_memory_by_itself_and_comes_back():
    with running(idle_seconds=0.01) as server:
        host = server.sit(server.open("person", "easy"))
        host.ask()
        before = host.until(lambda now: "asks" in now)
        table = weakref.ref(server.table(host.token))
        host.socket.close()
        wait_until(lambda: not server.tables.in_use)
        server.on_loop(gc.collect)
        assert table() is None
        play_on(again := server.sit(host.token))
        assert json.loads(again.heard[1])["scene"] == before["scene"]


def test_a_full_server_refuses_a_new_table_and_lets_players_return_to_theirs():
    with running(max_tables=1) as server:
        first = server.sit(server.open("person", "easy"))
        server.age(first.token, days=1)
        assert server.http.post("/api/tables", json=PAIR).status_code == 503
        server.hang_up(first)
        server.age(first.token, days=1)
        second = server.open("person", "easy")
        assert all("asks" in server.sit(token).now for token in (first.token, second))


def test_a_table_is_deleted_whole_once_it_has_been_kept_long_enough(data):
    with running(data=data) as server:
        watcher = server.sit(server.open("easy", "easy", rules=SHORT))
        watcher.until(lambda now: "result" in now)
        server.hang_up(watcher)
        server.age(watcher.token, days=89)
        assert len(server.records(watcher.token)) == 1
        server.age(watcher.token, days=2)
    for part in ("tables", "rounds", "links"):
        assert sql(data, f"SELECT * FROM {part}") == []


def test_the_file_and_its_companions_are_for_their_owner_alone(data, sample):
    sample.chmod(0o644)
    for path in (data, sample):
        with running(data=path) as server:
            server.open("person", "easy")
            files = path.parent.glob("tables*")
            assert {stat.S_IMODE(each.stat().st_mode) for each in files} == {0o600}


def newer(path):
    """With the change still in the log, as a newer server that was killed would leave it."""
    with contextlib.closing(sqlite3.connect(path)) as file:
        file.execute(f"PRAGMA user_version = {store.VERSION + 1}")
        return copy_as_a_kill_would_leave_it(path, path.parent / "killed")


def with_a_later_setting(path):
    rewrite(path, lambda state: json.dumps(json.loads(state) | {"chat": True}))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (newer, f"version {store.VERSION + 1} is newer"),
        (with_a_later_setting, "upgrade gofish-env"),
        (lambda path: path.write_text("My diary\n" * 99), "holds no tables"),
        (lambda path: path.write_text("x"), "holds no tables"),
        (lambda path: shutil.copyfile(SAMPLES / "records-v1.jsonl", path), "holds no tables"),
        (lambda path: path.write_bytes(path.read_bytes()[:-5000]), "damaged"),
        (lambda path: sql(path, "PRAGMA application_id = 0"), "holds no tables"),
        (
            lambda path: sql(path, "UPDATE tables SET state = replace(state, 'Ana', 'Ann')"),
            "damaged",
        ),
        (lambda path: sql(path, "DELETE FROM rounds"), "damaged"),
        (lambda path: sql(path, "DROP TABLE rounds"), "damaged"),
    ],
    ids=range(10),
)
def test_a_damaged_foreign_or_newer_file_is_refused_and_left_untouched(sample, spoil, message):
    path = spoil(sample) if spoil is newer else (spoil(sample), sample)[1]
    parts = [each for each in (path, path.with_name(f"{path.name}-wal")) if each.exists()]
    before = [(each.read_bytes(), each.stat().st_mode) for each in parts]
    with pytest.raises(NewerFormatError if spoil is newer else GoFishError, match=message) as error:
        store.Store(path)
    assert str(path) in str(error.value)
    assert [(each.read_bytes(), each.stat().st_mode) for each in parts] == before


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("change", ["DELETE FROM links", "UPDATE labels SET label = label || 'x'"])
def test_lost_links_and_changed_labels_count_as_damage(sample, change):
    sql(sample, change)
    with pytest.raises(GoFishError, match="damaged"):
        store.Store(sample)


def test_a_changed_byte_is_refused_or_changes_nothing(sample):
    whole, expected, rng, refused = sample.read_bytes(), found_in(sample), random.Random(0), 0
    used = [at for at, byte in enumerate(whole) if byte]
    for at in rng.sample(used[:400], 30) + rng.sample(used, 30):
        sample.write_bytes(
            whole[:at] + bytes([whole[at] ^ 1 << rng.randrange(8)]) + whole[at + 1 :]
        )
        try:
            assert found_in(sample) == expected, at
        except GoFishError:
            refused += 1
    assert refused > 30


@pytest.fixture
def serve(gofish, monkeypatch):
    """Runs the command up to where it would start to answer, and leaves its file open."""
    opened = []
    monkeypatch.setattr(store, "_LOCK_SECONDS", 0)
    monkeypatch.setattr(uvicorn.Server, "run", lambda s, _: opened.append(s.config.app.state))
    monkeypatch.setattr(serving, "warm_up", lambda: None)
    for tuning in ("gc.freeze", "sys.setswitchinterval"):
        monkeypatch.setattr(tuning, lambda *_: None)
    yield lambda *options: gofish("serve", "--port", 0, *options)
    for state in opened:
        state.tables.close()


def test_the_command_keeps_tables_in_the_users_folder_unless_told_otherwise(serve, data_folder):
    assert "Tables live in memory" in serve("--data", ":memory:").err
    assert not data_folder.exists()
    assert f"Tables are kept in {data_folder / 'gofish-env' / 'tables.sqlite3'}" in serve().err
    second = serve()
    assert (second.code, second.out) == (2, "")
    assert "its own --data" in second.err


def test_the_address_that_friends_can_open_is_printed_first(serve, monkeypatch):
    monkeypatch.setattr(serving, "network_addresses", lambda _: ["192.168.1.9"])
    printed = re.findall(r"http://([\d.]+)", serve("--data", ":memory:").out)
    assert printed == ["192.168.1.9", "127.0.0.1"]


def test_two_servers_cannot_share_a_file_and_a_bad_path_is_named(serve, data, tmp_path):
    assert serve("--data", data).code == 0
    (alias := tmp_path / "alias").symlink_to(data)
    for path, message in (
        (data, "another gofish serve"),
        (alias, "another gofish serve"),
        (tmp_path, "not a regular file"),
        (data / "inside", "cannot keep tables in"),
        ("", "not a file's name"),
    ):
        run = serve("--data", path)
        assert (run.code, run.out) == (2, "")
        assert message in run.err
