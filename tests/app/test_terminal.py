"""`gofish play` and `gofish replay`."""

import io
import os
import select
import signal
import subprocess
import sys
import time

import pytest

from gofish_app.table import match
from gofish_app.terminal.asks import read_ask
from gofish_env import Game, GameRecord, GoFishError, Rules, read_records, write_records
from tests.policies import random_policy

TWO, FOUR = ["Me", "Finn"], ["Me", "Finn", "Coral", "Gill"]
DECK = [0, 2, 1, 4, 8, 12, 3, 9, 5, 6, 7, 10, 11, 13, 14, 15]
"""With four ranks and three cards each, deals you A A 3 and the bot A 2 4."""


@pytest.mark.parametrize(
    ("line", "names", "target", "rank"),
    [
        *[
            (line, TWO, None, 6)
            for line in ("7", "sevens", " Seven ", "7s", "7's", "a seven", "\uff17")
        ],
        *[(line, TWO, None, 11) for line in ("q", "Q", "queens", "Do you have any queens?")],
        *[(line, TWO, None, 0) for line in ("a", "an ace", "aces", "a of spades")],
        *[(line, FOUR, 2, 11) for line in ("2 queens", "2 q", "coral q", "Co, any queens?")],
        *[(line, FOUR, 3, 11) for line in ("ask Gill for queens", "queens from 3", "player 3: Q")],
        ("2 queens", TWO, 1, 11),
        ("3 of hearts", FOUR, None, 2),
        ("2 3 of hearts", FOUR, 2, 2),
        ("2 3", FOUR, 2, 2),
        ("7 2", FOUR, 2, 6),
        ("2", FOUR, None, 1),
        ("1 10", FOUR, 1, 9),
        ("sixes", TWO, None, 5),
    ],
)
def test_asks_are_read_as_people_type_them(line, names, target, rank):
    assert read_ask(line, Rules(players=len(names)), names) == (target, rank)


@pytest.mark.parametrize(
    ("line", "target", "card"),
    [
        *[(line, None, 10) for line in ("3 of hearts", "3h", "3♥", "3 ♥️", "the three of hearts")],
        *[(line, 2, 10) for line in ("2 3 of hearts", "2 3h", "coral 3♥", "3h coral")],
        ("as", None, 3),
        ("a c", None, 0),
        ("1 10d", 1, 37),
    ],
)
def test_exact_cards_are_read_too(line, target, card):
    assert read_ask(line, Rules(players=4, ask="card"), FOUR) == (target, card)


@pytest.mark.parametrize(
    ("line", "changes", "advice"),
    [
        *[
            (line, {}, "did not understand")
            for line in ("11", "0", "7 8 9", "j q", "²³", "x" * 9999)
        ],
        ("5 queens", {}, "no player 5"),
        ("queens", {"ask": "card"}, "one exact card"),
        ("kings", {"ranks": 12}, "no kings"),
        ("2 of spades", {"ask": "card", "suits": 2, "book_size": 2}, "no ♠"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_slips_get_advice(line, changes, advice):
    with pytest.raises(GoFishError, match=advice):
        read_ask(line, Rules(players=4, **changes), FOUR)


@pytest.fixture
def play(gofish, monkeypatch):
    def run(typed, *arguments):
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        return gofish("play", *arguments)

    return run


@pytest.fixture
def stacked(tmp_path, monkeypatch):
    monkeypatch.setattr(match, "shuffled", lambda *_: DECK)
    (tmp_path / "rules.toml").write_text("ranks = 4\nhand_size = 3\n")
    return "--rules", tmp_path / "rules.toml", "--record", tmp_path / "game.jsonl"


def test_it_asks_again_after_each_slip_and_keeps_the_game_on_leaving(play, stacked):
    run = play("banana\n\nfours\nkings\n[bold]\nhint\nrules\naces\n", *stacked)
    assert (run.code, run.err) == (0, "")
    said = [
        *("Your hand:  A♣ A♦  3♣", "did not understand 'banana'", "You hold no fours"),
        *("This deck has no kings", "'[bold]'", "The champion would ask Finn", "Collect the most"),
        *("You ask Finn for aces.", "Finn gives you an ace.", "A♣ A♦ A♥  3♣", "Goodbye!"),
    ]
    places = [run.out.index(text) for text in said]
    assert places == sorted(places)
    assert "2♣" not in run.out
    assert [(each.actions, each.over) for each in read_records(stacked[-1])] == [((0,), False)]


def test_with_several_opponents_it_asks_whom(play):
    hand = match.Match(Rules(players=3), seed=0).game.hand(0)
    rank = "a23456789tjqk"[hand[0] // 4]
    run = play(f"{rank}\nnobody\n{rank}\ncoral\nquit\n{rank}\n", "--vs", "easy,memory", "--seed", 0)
    assert "Ask whom: 1 Finn or 2 Coral?" in run.out
    assert "You can ask 1 Finn or 2 Coral." in run.out
    assert run.out.count("You ask ") == run.out.count("You ask Coral") == 1


def test_a_whole_match_against_the_champion_repeats_under_a_seed(play, tmp_path):
    typed = "".join(f"{rank}\n" for rank in "a23456789tjqk") * 300
    arguments = ("--vs", "champion", "--rounds", 2, "--decider", "--seed", 3, "--name", "Ana")
    run = play(typed, *arguments, "--record", tmp_path / "match.jsonl")
    records = list(read_records(tmp_path / "match.jsonl"))
    assert [record.dealer for record in records] == [1, 0, 1][: len(records)]
    assert all(record.over and record.names == ("Ana", "Finn") for record in records)
    assert records[0].about["agents"][1].startswith("champion")
    won = sum(record.books[0] > record.books[1] for record in records)
    assert ("You win the match!" if won == 2 else "Finn wins the match!") in run.out
    assert f"Rounds won: You {won}, Finn {len(records) - won}" in run.out
    assert play(typed, *arguments).out == run.out


def test_a_policy_brings_its_own_rules(play, tmp_path):
    random_policy(Rules.preset("pairs", players=3)).save(tmp_path / "mine.safetensors")
    out = play("", "--vs", tmp_path / "mine.safetensors").out
    assert "Go Fish (pairs, players=3)" in out
    assert "2 Coral (mine)" in out


def test_the_record_survives_an_agent_that_fails(play, tmp_path):
    (tmp_path / "bad.py").write_text("class Bad:\n    def act(self, view, rng):\n        return 99")
    run = play("", "--vs", f"{tmp_path}/bad.py:Bad", "--dealer", 0, "--record", tmp_path / "kept")
    assert (run.code, len(list(read_records(tmp_path / "kept")))) == (2, 1)
    assert "agent Bad" in run.err


def test_it_says_when_the_champion_cannot_play(play):
    assert "expert bot stands in" in play("", "--vs", "champion", "--rules", "tiny").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--vs", "memmory"), "Did you mean 'memory'"),
        (("--vs", "easy,easy", "--players", 4), "names 2 opponents"),
        (("--rounds", 0), "rounds must be"),
        (("--dealer", 2), "dealer must be"),
        (("--pace", -1), "--pace must be"),
        (("--seed", -1), "seed must be"),
        (("--record", "."), "cannot write"),
    ],
)
def test_bad_options_stop_it_before_the_deal(play, arguments, message):
    run = play("", *arguments)
    assert (run.code, run.out) == (2, "")
    assert message in run.err


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_in_a_real_terminal_it_has_colour_and_leaves_cleanly_on_ctrl_c(tmp_path):
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "gofish_app", "play", "--pace", "0", "--record", "game.jsonl"]
    env = {key: value for key, value in os.environ.items() if key != "NO_COLOR"}
    with subprocess.Popen(
        command,
        **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
        cwd=tmp_path,
        env=env | {"TERM": "xterm", "PYTHONIOENCODING": "ascii"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.close(theirs)
        seen = b""
        while b"Your ask: " not in seen:
            seen += os.read(ours, 4096)
        # Python misses a signal that falls between printing a prompt and reading the answer.
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        while b"Goodbye!" not in seen:
            while not select.select([ours], [], [], 20)[0]:
                process.send_signal(signal.SIGINT)
            seen += os.read(ours, 4096)
        assert process.wait() == 0
    os.close(ours)
    assert b";107m" in seen
    assert b"Traceback" not in seen
    assert len(list(read_records(tmp_path / "game.jsonl"))) == 1


@pytest.fixture
def records(tmp_path):
    part, whole = Game(Rules(ranks=4, hand_size=3), deck=DECK), Game("tiny", seed=0)
    for want in (0, 2):
        part.step(want)
    while not whole.over:
        whole.step(whole.legal_actions()[0])
    games = [GameRecord.of(part, ["Ana", "[red]Ben"]), GameRecord.of(whole)]
    write_records(tmp_path / "games.jsonl", games)
    return tmp_path / "games.jsonl"


def test_replay_tells_every_game_in_words(gofish, records):
    first, second = gofish("replay", records).out.split("\n\n")
    assert "1. Ana asks [red]Ben for aces and gets 1." in first
    assert "2. Ana asks [red]Ben for threes. Go fish!\n      Ana draws an ace." in first
    assert first.endswith("ends before the game does.\nBooks: Ana 1, [red]Ben 0.")
    assert second.startswith("Game 2: Go Fish (tiny)")
    assert "Game over: player_" in second


def test_replay_from_a_seat_hides_what_it_did_not_see(gofish, records):
    out = gofish("replay", records, "--game", 1, "--seat", 1).out
    assert "Ana is dealt 3 cards." in out
    assert "Ana draws 1 card." in out
    assert "Game 2" not in out


def test_replay_refuses_what_is_not_there(gofish, records, tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "cut").write_text(records.read_text()[:50])
    for arguments, message in [
        ((records, "--game", 3), "holds 2 games"),
        ((records, "--seat", 2), "--seat must be"),
        ((tmp_path / "empty",), "holds no games"),
        ((tmp_path / "cut",), "line 1"),
        ((tmp_path / "missing",), "does not exist"),
    ]:
        run = gofish("replay", *arguments)
        assert (run.code, run.out) == (2, "")
        assert message in run.err
