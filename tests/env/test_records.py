import codecs
import json
import random

import numpy as np
import pytest
from hypothesis import given

from gofish_env import FORFEIT, Game, GameRecord, GoFishError, Rules, read_records, write_records
from gofish_env.records import MAX_LINE_LENGTH
from tests.damage import damaged_bytes, damaged_tables
from tests.variants import DATA, any_rules, examples, finished, seeds

SAMPLE = DATA / "formats" / "records-v1.jsonl"


@pytest.fixture
def record():
    return GameRecord.of(finished(Rules.preset("small"), 0)[0], ["Ann", "Bo"], {"round": 1})


def edited(record, **changes):
    return json.dumps({**json.loads(record.to_line()), **changes})


@examples(40)
@given(any_rules(), seeds)
def test_a_record_replays_to_the_same_game_under_any_rules(rules, seed):
    game, reference = finished(rules, seed)
    again = GameRecord.from_line(GameRecord.of(game).to_line()).game()
    assert (again.rules, again.dealer, again.over) == (rules, game.dealer, True)
    assert again.events == game.events
    assert [again.hand(seat) for seat in range(rules.players)] == list(map(sorted, reference.hands))


def test_a_game_in_progress_can_be_saved_and_continued():
    game = Game(seed=3, dealer=0)
    for _ in range(10):
        game.step(game.legal_actions()[0])
    record = GameRecord.from_line(GameRecord.of(game).to_line())
    assert not record.over
    assert record.game().view(1) == game.view(1)
    assert record.game(0).events == Game(seed=3, dealer=0).events
    assert record.game(4).actions == game.actions[:4]
    with pytest.raises(GoFishError, match="moves must be a whole number from 0 to 10"):
        record.game(11)


def test_the_stored_sample_opens_whole_and_is_written_back_the_same(tmp_path):
    records = list(read_records(SAMPLE))
    assert [(one.dealer, len(one.actions), one.books) for one in records] == [
        (1, 57, (4, 9)),
        (1, 29, (5, 3, 9, 9)),
        (0, 66, (2, 0, 4)),
        (5, 30, (2, 0, 1, 1, 1, 0)),
    ]
    assert [one.rules for one in records[:2]] == [Rules(), Rules.preset("pairs", players=4)]
    assert [one.over for one in records] == [True, True, True, False]
    assert records[0].names == ("memory-v0", "random-v0")
    assert records[0].about == {"seed": 0, "deal": 0, "seat": 0}
    assert records[2].names == ("Zoë", "小明", "=1+1")
    write_records(tmp_path / "again.jsonl", records)
    assert (tmp_path / "again.jsonl").read_bytes().splitlines() == SAMPLE.read_bytes().splitlines()


@pytest.mark.parametrize(
    "save",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.encode("utf-16-be"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", " \n\n").encode(),
        lambda text: text.rstrip().encode(),
        lambda text: text.replace("\n", "\n\ufeff").encode(),
    ],
    ids=["bom", "powershell", "no-bom", "cr", "blank-lines", "no-last-newline", "joined-files"],
)
def test_a_file_reads_the_same_however_it_was_saved(save, tmp_path):
    (tmp_path / "saved.jsonl").write_bytes(save(SAMPLE.read_text()))
    assert list(read_records(tmp_path / "saved.jsonl")) == list(read_records(SAMPLE))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 2, "new": 1}, r"version 2 is newer .*upgrade gofish-env"),
        ({"version": None}, "version must be"),
        ({"format": "gofish-evaluation"}, "not a gofish-game record.*'gofish-evaluation'"),
        ({"action": []}, "unknown key 'action'. Did you mean 'actions'"),
        ({"deck": None}, "lacks 'deck'"),
        ({"deck": [0] * 12}, "lacks card 1"),
        ({"dealer": 2}, "dealer must be a whole number from 0 to 1"),
        ({"rules": {"player": 2}}, "Did you mean 'players'"),
        ({"rules": "rules.toml"}, "rules must be a table"),
        ({"actions": [99]}, "move 1 does not replay: action 99 is out of range"),
        ({"actions": [0.5]}, "move 1 does not replay"),
        ({"actions": "123"}, "actions must be a list"),
        ({"actions": []}, "damaged or edited"),
        ({"books": [4, 4]}, r"says books is \[4, 4\]"),
        ({"over": False}, "says over is False"),
        ({"names": ["Ann"]}, "names must be a list of 2"),
        ({"names": ["Ann", "\x1b[2J"]}, "printable"),
        ({"about": [1]}, "about must be a dict"),
        ({"forfeited": True}, "the forfeit does not replay: the game is over"),
        ({"forfeited": 2}, "forfeited must be true or false"),
        ({"rules": {"must_hold": 1}}, "must_hold must be true or false"),
        ({"actions": [True]}, "move 1 does not replay"),
        ({"actions": [2**70]}, "move 1 does not replay"),
    ],
)
def test_a_bad_record_is_refused_with_its_line(record, changes, message, tmp_path):
    path = tmp_path / "games.jsonl"
    path.write_text(f"{record.to_line()}\n\n{edited(record, **changes)}\n")
    records = read_records(path)
    assert next(records) == record
    with pytest.raises(GoFishError, match=rf"games\.jsonl, line 3: .*{message}"):
        next(records)


def test_a_key_that_is_set_twice_is_refused(record):
    with pytest.raises(GoFishError, match="'dealer' is set twice"):
        GameRecord.from_line(record.to_line()[:-1] + ',"dealer":0}')


def test_a_line_cut_anywhere_is_refused(record):
    line = record.to_line()
    for length in range(len(line)):
        with pytest.raises(GoFishError, match="cut short"):
            GameRecord.from_line(line[:length])


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b'[{"format": "gofish-game"}]', "a JSON array.*a line of its own"),
        (b'[\n  {"format": "gofish-game"}\n]', "a JSON array"),
        (b'[{"a": 1}' + b",{}" * MAX_LINE_LENGTH, "a JSON array"),
        (b"a,b\n1,2\n", "holds no game records"),
        (b'{"moves": []}\n', "names no format"),
        (b"[" * 100_000, "holds no game records"),
        (b" " * (MAX_LINE_LENGTH + 1), "longer than the limit of 8 MiB"),
    ],
    ids=["array", "indented-array", "long-array", "csv", "other-json", "deep", "long"],
)
def test_a_foreign_file_is_refused(contents, message, tmp_path):
    (tmp_path / "other").write_bytes(contents)
    with pytest.raises(GoFishError, match=f"other, line 1: .*{message}"):
        list(read_records(tmp_path / "other"))


def test_a_picture_is_refused(tmp_path):
    (tmp_path / "other").write_bytes(b"\x89PNG\r\n\x1a\n")
    with pytest.raises(GoFishError, match="other is not readable text"):
        list(read_records(tmp_path / "other"))


def test_damaged_bytes_are_refused_or_read_as_games_that_replay(record, tmp_path):
    path, refused = tmp_path / "games.jsonl", 0
    for data in damaged_bytes(record.to_line().encode(), random.Random(0), 600):
        path.write_bytes(data)
        try:
            assert all(tuple(one.game().books) == one.books for one in read_records(path))
        except GoFishError:
            refused += 1
    assert refused > 500


def test_any_value_in_any_field_is_refused_or_survives_a_round_trip(record):
    refused = 0
    for table in damaged_tables(json.loads(record.to_line()), random.Random(0), 1000):
        try:
            read = GameRecord.from_line(json.dumps(table))
        except GoFishError:
            refused += 1
        else:
            assert GameRecord.from_line(read.to_line()) == read
    assert refused > 800


def test_numpy_values_are_stored_as_plain_ones(record):
    deck, actions = np.array(record.deck), list(np.array(record.actions))
    twin = GameRecord(record.rules, deck, np.int8(record.dealer), actions, ["Ann", "Bo"])
    assert twin.to_line() == GameRecord.of(record.game(), ["Ann", "Bo"]).to_line()


def test_a_failed_write_leaves_the_old_file(record, tmp_path):
    path = tmp_path / "games.jsonl"
    write_records(path, [record])
    with pytest.raises(GoFishError, match=r"use GameRecord\.of"):
        write_records(path, [record, record, record.game()])
    assert list(read_records(path)) == [record]
    assert list(tmp_path.iterdir()) == [path]


def test_the_callers_own_error_is_not_blamed_on_the_file(record, tmp_path):
    def records():
        yield record
        raise ConnectionError("the model's server went away")

    with pytest.raises(ConnectionError, match="went away"):
        write_records(tmp_path / "games.jsonl", records())
    assert not list(tmp_path.iterdir())


def test_a_forfeit_loses_alone_and_is_kept_in_the_record():
    game = Game(Rules(players=3), seed=0)
    game.step(game.legal_actions()[0])
    quitter = game.turn
    game.step(FORFEIT)
    assert game.win_shares() == [0.5 * (seat != quitter) for seat in range(3)]
    with pytest.raises(GoFishError, match="the game is over"):
        game.step(FORFEIT)
    (stored,) = read_records(DATA / "formats" / "records-forfeited-v1.jsonl")
    assert stored == GameRecord.of(game) == GameRecord.from_line(stored.to_line())
    assert (stored.over, stored.forfeited) == (True, True)
    assert stored.game().returns() == game.returns()
    assert not stored.game(0).over


def test_a_game_that_outgrows_its_first_log_replays_whole():
    game = Game(Rules(players=4, must_hold=False, stall_limit=900), seed=0)
    while not game.over:
        game.step(game.legal_actions()[0])
    assert len(game.actions) > 900
    assert GameRecord.from_line(GameRecord.of(game).to_line()).game().events == game.events


def test_a_file_can_be_filtered_in_place(tmp_path):
    path = tmp_path / "games.jsonl"
    path.write_bytes(SAMPLE.read_bytes())
    write_records(path, (one for one in read_records(path) if one.over))
    assert list(read_records(path)) == list(read_records(SAMPLE))[:3]
