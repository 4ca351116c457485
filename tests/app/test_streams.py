"""The command where its output is a closed pipe, a full disk, a narrow code page or a terminal."""

import contextlib
import errno
import io
import os
import re
from pathlib import Path

import pytest

import gofish_env
from gofish_app.cli import build, main

TOURNAMENT = ("tournament", "memory", "random", "--games", "40", "--out", "d")
SAVED = ["tournament.csv", "tournament.json", "tournament.png"]
ESCAPING = """
class Bot:
    name = "red\\x1b[31m\\r"

    def act(self, view, rng):
        return view.legal_actions()[0]

    def probabilities(self, view):
        return [float(n == view.legal_actions()[0]) for n in range(view.rules.num_actions)]
"""


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def exit_code(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code or 0


def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    return open(writer, "w")


def printed_in(encoding, *arguments):
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO(), encoding)) as out:
        assert exit_code(*arguments) == 0
    return out.buffer.getvalue().decode(encoding)


def test_the_version_is_the_packages(gofish):
    assert gofish("--version") == (0, f"gofish-env {gofish_env.__version__}\n", "")


def test_results_are_saved_though_nobody_reads_them(capsys):
    with closed_pipe() as pipe, contextlib.redirect_stdout(pipe):
        assert exit_code(*TOURNAMENT) == 1
    assert sorted(os.listdir("d")) == SAVED
    assert "Error" not in capsys.readouterr().err


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_output_to_a_full_disk_gets_one_message(capsys):
    with open("/dev/full", "w") as full, contextlib.redirect_stdout(full):
        assert exit_code(*TOURNAMENT, "--json") == 2
    assert sorted(os.listdir("d")) == SAVED
    assert "cannot print the results: No space left on device" in capsys.readouterr().err


def test_results_that_cannot_be_saved_are_still_printed(gofish, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    done = gofish(*TOURNAMENT)
    assert (done.code, os.listdir("d")) == (2, [])
    assert "memory-v0" in done.out
    assert re.search(r"cannot write d/tournament\.\w+: No space", done.err)


def test_progress_that_cannot_be_shown_ends_no_work():
    command = "exploit memory --rules tiny --train --games 2 --steps 1 --set num_envs=8 --out run"
    with closed_pipe() as pipe, contextlib.redirect_stderr(pipe):
        assert exit_code(*command.split()) == 0
    assert Path("run/policy.safetensors").exists()


@pytest.mark.parametrize("encoding", ["cp1251", "ascii"])
def test_every_help_page_prints_in_a_narrow_code_page(encoding):
    for command in build().registered_commands:
        assert "--help" in printed_in(encoding, command.name, "--help")


def test_a_replay_spells_suits_that_the_code_page_lacks():
    record = gofish_env.GameRecord.of(
        gofish_env.Game(gofish_env.Rules(ask="card"), seed=0), ["Zoë", "小明"]
    )
    gofish_env.write_records(sample := "games.jsonl", [record])
    whole, narrow = (printed_in(name, "replay", sample) for name in ("utf-8", "cp1252"))
    assert "♠" in whole
    assert narrow == whole.translate(str.maketrans("♣♦♥♠小明", "cdhs??"))


@pytest.mark.parametrize(
    "command",
    [
        "eval bot.py:Bot --vs bot.py:Bot --games 2",
        "tournament bot.py:Bot random --games 2 --out d",
        "exploit bot.py:Bot --rules tiny",
    ],
)
def test_an_escape_code_in_a_name_stays_text(gofish, command):
    Path("bot.py").write_text(ESCAPING)
    done = gofish(*command.split())
    for text in (done.out, *(path.read_text() for path in Path().glob("d/*.csv"))):
        assert r"red\x1b[31m\r" in text
        assert "\x1b" not in text


def test_an_escape_code_in_a_message_stays_text(gofish):
    assert gofish("replay", "\x1b[2J.jsonl").err == "Error: \\x1b[2J.jsonl does not exist\n"
