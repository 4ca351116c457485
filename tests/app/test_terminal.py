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
from gofish_app.table.players import NamedAgent
from gofish_env import Game, GameRecord, Rules, read_records, write_records
from tests.policies import random_policy

DECK = [0, 2, 1, 4, 8, 12, 3, 9, 5, 6, 7, 10, 11, 13, 14, 15]
"""With four ranks and three cards each, deals you A A 3 and the bot A 2 4."""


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
        *("This deck has no kings", "'[bold]'", "would ask Finn", "Collect the most"),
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
    assert records[0].about["agents"][1].startswith("champion-v")
    won = sum(record.books[0] > record.books[1] for record in records)
    assert ("You win the match!" if won == 2 else "Finn wins the match!") in run.out
    assert f"Rounds won: You {won}, Finn {len(records) - won}" in run.out
    assert play(typed, *arguments).out == run.out


def test_a_policy_brings_its_own_rules(play, tmp_path):
    random_policy(Rules.preset("pairs", players=3)).save(tmp_path / "mine.safetensors")
    out = play("", "--vs", tmp_path / "mine.safetensors").out
    assert "Go Fish (pairs, players=3)" in out
    assert "2 Coral (mine)" in out


def test_a_forfeit_ends_the_round_and_the_record_knows_the_agents_version(play, tmp_path):
    code = "from gofish_env import FORFEIT\nclass Quitter:\n    act = lambda *_: FORFEIT\n"
    (tmp_path / "quitter.py").write_text(code)
    name = f"{tmp_path}/quitter.py:Quitter"
    run = play("", "--vs", name, "--dealer", 0, "--record", tmp_path / "kept")
    assert "You win the game by a forfeit." in run.out
    (record,) = read_records(tmp_path / "kept")
    assert record.about["fingerprints"] == [None, NamedAgent(name).id.fingerprint]


def test_the_record_survives_an_agent_that_fails(play, tmp_path):
    (tmp_path / "bad.py").write_text("class Bad:\n    def act(self, view, rng):\n        return 99")
    run = play("", "--vs", f"{tmp_path}/bad.py:Bad", "--dealer", 0, "--record", tmp_path / "kept")
    assert (run.code, len(list(read_records(tmp_path / "kept")))) == (2, 1)
    assert "agent Bad" in run.err


def test_earlier_games_are_replaced_only_on_request(play, records):
    before = records.read_bytes()
    run = play("quit\n", "--record", records)
    assert (run.code, run.out, records.read_bytes()) == (2, "", before)
    assert "--overwrite" in run.err
    assert play("quit\n", "--record", records, "--overwrite").code == 0
    assert len(list(read_records(records))) == 1


def test_the_record_is_on_disk_whenever_it_waits_for_the_player(play, stacked, monkeypatch):
    lines, saved = ["aces", "quit"], []

    def read(prompt):
        saved.append([record.actions for record in read_records(stacked[-1])])
        return lines.pop(0)

    monkeypatch.setattr("builtins.input", read)
    play("", *stacked)
    assert saved == [[()], [(0,)]]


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


def test_replay_says_who_played(gofish, records):
    game = next(read_records(records)).game()
    game.step(game.legal_actions()[0])
    takeovers = [
        {"seat": 0, "from_action": 1, "agent": "memory-v0"},
        {"seat": 1, "from_action": 2, "agent": None},
    ]
    about = {"agents": [None, "\x1b[2Jbot"], "takeovers": takeovers}
    write_records(records, [GameRecord.of(game, ["Ana", "Ben"], about)])
    out = gofish("replay", records).out
    assert "Ben deals.\n      \\x1b[2Jbot plays for Ben.\n" in out
    assert "gets 1.\n      memory-v0 plays for Ana.\n   2. Ana asks" in out
    assert "Ben is back.\n   3. Ben asks" in out
    assert out.count("plays for") == 2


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
