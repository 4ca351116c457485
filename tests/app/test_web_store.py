"""The file in which tables outlive their server."""

import contextlib
import dataclasses
import json
import random
import shutil
import sqlite3
import stat
import zlib

import pytest
import uvicorn

from gofish_app.table.players import NamedAgent
from gofish_app.web import history, saved, store
from gofish_app.web.hall import Hall
from gofish_app.web.settings import Settings
from gofish_env import GameRecord, GoFishError, Rules, rules
from gofish_env.errors import NewerFormatError
from tests.app.table_server import copy_as_a_kill_would_leave_it, play_on, running, wait_until
from tests.variants import DATA

SAMPLE = DATA / "formats" / "tables-v1.sqlite3"
HEARD = DATA / "formats" / "tables-v1-heard.json"
"""What each seat's link was told just before the sample's server stopped."""
FOR_EVER = 10**12

pytestmark = pytest.mark.usefixtures("known_decks")


@pytest.fixture
def data(tmp_path):
    return tmp_path / "new folder?" / "tables.sqlite3"


@pytest.fixture
def sample(tmp_path):
    return shutil.copy(SAMPLE, tmp_path / "tables.sqlite3")


def sql(path, statement, *values):
    with contextlib.closing(sqlite3.connect(path)) as file, file:
        return file.execute(statement, values).fetchall()


def found_in(path):
    with contextlib.closing(store.Store(path)) as opened:
        return sorted(opened.found, key=lambda each: each[0].id)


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


def test_the_stored_sample_opens_whole_and_plays_on(sample):
    with running(data=sample, idle_seconds=FOR_EVER, agents=(NamedAgent("greedy"),)) as server:
        for table in json.loads(HEARD.read_text()):
            clients = [server.sit(key) for key in table["keys"]]
            latest = server.sit(table["keys"][0])
            assert_within(table["update"], latest.now)
            records = server.http.get(f"/api/records/{latest.welcome['table']}")
            assert (records.text.splitlines() if records.is_success else []) == table["records"]
            if latest.now["phase"] == "playing":
                play_on(latest, *clients[1:])
                record = GameRecord.from_line(
                    server.hall.tables[latest.welcome["table"]].history.records[-1]
                )
                assert record.about["takeovers"][0]["agent"] == "memory-v0"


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
    before = {table.id: (table, records) for table, records in found_in(sample)}
    hall = Hall(Settings(data=sample, idle_seconds=FOR_EVER, agents=(NamedAgent("greedy"),)))
    hall.close()
    tables = hall.tables.values()
    assert {t.id: (saved.SavedTable.of(t), [*t.history.records]) for t in tables} == before


def test_the_whole_table_is_in_the_file_by_the_time_that_an_ask_is_acknowledged(data, tmp_path):
    with running(data=data) as server:
        host = server.sit(server.open("person", "easy", rules={"ranks": 6}))
        table = server.table(host.token)
        while "asks" in host.now:
            host.ask()
            host.until(lambda now: "asks" in now or "result" in now)
            left = copy_as_a_kill_would_leave_it(data, tmp_path / str(host.now["move"]))
            assert found_in(left) == [(saved.SavedTable.of(table), [*table.history.records])]
    assert len(found_in(data)[0][1]) == 1


def test_the_log_reaches_the_file_itself_while_the_server_runs(data, monkeypatch):
    monkeypatch.setattr(store, "_CHECKPOINT_SECONDS", 0.01)
    with running(data=data) as server:
        token = server.open("person", "easy")
        wait_until(lambda: token.encode() in data.read_bytes())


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


def test_a_stand_in_for_someone_who_is_not_looking_stays_when_their_page_reconnects(data):
    with running(data=data, patience_seconds=0) as server:
        host, guest = server.friends(dealer=0)
        host.send("hand_over", seat=1)
        host.until(lambda now: "asks" in now)
    with running(data=data) as server:
        resumed = server.sit(f"{guest.token}?resume={guest.welcome['stay']}").now
        assert (resumed["seats"][1]["bot"], resumed["host"]) == ("medium bot", 0)
        assert server.sit(guest.token).now["seats"][1]["bot"] is None


def test_only_the_latest_rounds_are_kept(data, monkeypatch):
    for module in (history, store):
        monkeypatch.setattr(module, "MOST_RECORDS", 2)
    with running(data=data) as server:
        watcher = server.sit(server.open("easy", "easy", rules={"preset": "tiny"}, rounds=9))
        for _ in range(3):
            move = watcher.until(lambda now: "result" in now)["move"]
            watcher.send("ready", move=move)
            watcher.until(lambda now, move=move: now["move"] > move and "result" in now)
    assert [json.loads(line)["about"]["round"] for line in found_in(data)[0][1]] == [3, 4]


def test_expired_tables_are_dropped_at_the_start_and_while_serving(sample):
    with running(data=sample, idle_seconds=0.05) as server:
        assert not server.hall.tables
        server.open("easy", "easy")
        wait_until(lambda: not server.hall.tables)
    assert sql(sample, "SELECT id FROM tables UNION SELECT id FROM rounds") == []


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
    ((table_id, state),) = sql(path, "SELECT id, state FROM tables LIMIT 1")
    state = json.dumps({**json.loads(state), "chat": True})
    change = "UPDATE tables SET state = ?, crc32 = ? WHERE id = ?"
    sql(path, change, state, zlib.crc32(state.encode()), table_id)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (newer, "version 2 is newer"),
        (with_a_later_setting, "upgrade gofish-env"),
        (lambda path: path.write_text("My diary\n" * 99), "holds no tables"),
        (lambda path: path.write_text("x"), "holds no tables"),
        (lambda path: path.write_bytes(path.read_bytes()[:-5000]), "damaged"),
        (lambda path: sql(path, "PRAGMA application_id = 0"), "holds no tables"),
        (
            lambda path: sql(path, "UPDATE tables SET state = replace(state, 'Ana', 'Ann')"),
            "damaged",
        ),
        (lambda path: sql(path, "DELETE FROM rounds"), "damaged"),
        (lambda path: sql(path, "DROP TABLE rounds"), "damaged"),
    ],
    ids=range(9),
)
def test_a_damaged_foreign_or_newer_file_is_refused_and_left_untouched(sample, spoil, message):
    path = spoil(sample) if spoil is newer else (spoil(sample), sample)[1]
    parts = [each for each in (path, path.with_name(f"{path.name}-wal")) if each.exists()]
    before = [(each.read_bytes(), each.stat().st_mode) for each in parts]
    with pytest.raises(NewerFormatError if spoil is newer else GoFishError, match=message) as error:
        store.Store(path)
    assert str(path) in str(error.value)
    assert [(each.read_bytes(), each.stat().st_mode) for each in parts] == before


def test_a_changed_byte_is_refused_or_changes_nothing(sample):
    whole, expected, rng, refused = sample.read_bytes(), found_in(sample), random.Random(0), 0
    used = [at for at, byte in enumerate(whole) if byte]
    for at in rng.sample(used[:400], 60) + rng.sample(used, 60):
        sample.write_bytes(
            whole[:at] + bytes([whole[at] ^ 1 << rng.randrange(8)]) + whole[at + 1 :]
        )
        try:
            assert found_in(sample) == expected, at
        except GoFishError:
            refused += 1
    assert refused > 60


@pytest.fixture
def serve(gofish, monkeypatch):
    """Runs the command up to where it would start to answer, and leaves its file open."""
    halls = []
    monkeypatch.setattr(store, "_LOCK_SECONDS", 0)
    monkeypatch.setattr(uvicorn.Server, "run", lambda s, _: halls.append(s.config.app.state.hall))
    for tuning in ("gc.freeze", "sys.setswitchinterval"):
        monkeypatch.setattr(tuning, lambda *_: None)
    yield lambda *options: gofish("serve", "--port", 0, *options)
    for hall in halls:
        hall.close()


def test_the_command_keeps_tables_in_the_users_folder_unless_told_otherwise(serve, data_folder):
    assert "Tables live in memory" in serve("--data", ":memory:").err
    assert not data_folder.exists()
    assert f"Tables are kept in {data_folder / 'gofish-env' / 'tables.sqlite3'}" in serve().err
    second = serve()
    assert second.code == 0
    assert "its own --data" in second.err
    assert "Tables live in memory" in second.err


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
