import csv
import json
import re
import shutil
from pathlib import Path

import pytest

from gofish_agents import load
from gofish_env import Rules, read_records
from tests.variants import DATA

FORMATS = DATA / "formats"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    shutil.copy(FORMATS / "policy-flat-v1.safetensors", "small.safetensors")
    Path("cut.safetensors").write_bytes(Path("small.safetensors").read_bytes()[:-1])
    Path("house.toml").write_text("players = 3")
    Path("misspelt.toml").write_text("playres = 3")
    Path("games.jsonl").write_text("earlier games")
    Path("wild.py").write_text("class Bot:\n    def act(self, view, rng):\n        return 99")


def files():
    return {path: path.read_bytes() for path in Path().iterdir()}


def rounded(text):
    return json.loads(text, parse_float=lambda number: round(float(number), 9))


def test_the_stored_result_is_reproduced_from_what_it_says(gofish):
    stored = rounded((FORMATS / "evaluation-v1.json").read_text())
    assert Rules(**stored["rules"]) == Rules.preset("pairs", players=3)
    done = gofish(
        *("eval", stored["agent"], "--vs", ",".join(stored["vs"]), "--rules", "pairs"),
        *("--players", 3, "--games", stored["games"], "--seed", stored["seed"], "--json"),
    )
    assert rounded(done.out).items() >= stored.items()


def test_record_writes_the_games_and_leaves_the_result_alone(gofish):
    command = ("eval", "memory", "--rules", "house.toml", "--games", "2e1", "--json")
    done = gofish(*command, "--record=~/new/games.jsonl")
    assert (done.code, done.out) == (0, gofish(*command).out)
    records = list(read_records("home/new/games.jsonl"))
    assert len(records) == json.loads(done.out)["games"] == 21
    assert {(one.rules, one.over) for one in records} == {(Rules(players=3), True)}


@pytest.mark.parametrize("flag", ["--record", "--by-deal"])
def test_a_file_is_replaced_only_on_request(flag, gofish):
    before, command = files(), ("eval", "memory", "--games", 2, flag, "games.jsonl")
    done = gofish(*command)
    assert (done.code, done.out, files()) == (2, "", before)
    assert "--overwrite" in done.err
    assert gofish(*command, "--overwrite").code == 0
    assert "memory-v0" in Path("games.jsonl").read_text()


def test_the_stored_deals_are_reproduced_from_what_they_say(gofish):
    sample = (FORMATS / "deals-v1.csv").read_text()
    rows = list(csv.DictReader(sample.splitlines()))
    first = rows[0]
    done = gofish(
        *("eval", first["agent"], "--vs", first["vs"], "--players", first["players"]),
        *("--games", 3 * len(rows), "--seed", first["seed"], "--json", "--by-deal", "deals.csv"),
    )
    assert Path("deals.csv").read_text() == sample
    mean = sum(float(row["win_share"]) for row in rows) / len(rows)
    assert json.loads(done.out)["win_share"] == pytest.approx(mean)


def test_each_vs_is_measured_as_it_would_be_alone(gofish):
    command = ("eval", "expert", "--games", 20, "--json")
    alone = [json.loads(gofish(*command, "--vs", vs).out) for vs in ("random", "memory")]
    both = ("--vs", "random", "--vs", "memory")
    assert json.loads(gofish(*command, *both).out) == alone
    assert re.search(r"random-v0 .*\n +memory-v0", gofish(*command[:-1], *both).out)


def test_an_opponent_brings_the_rules_that_it_was_trained_for(gofish):
    done = gofish("eval", "expert", "--vs", "small.safetensors", "--games", 2, "--json")
    assert Rules(**json.loads(done.out)["rules"]) == load("small.safetensors").rules != Rules()


def test_results_name_the_versions_that_played(gofish):
    done = gofish("eval", "hard", "--vs", "champion", "--rules", "tiny", "--games", 2, "--json")
    result = json.loads(done.out)
    assert all(re.match(r"champion-v[1-9]", name) for name in (result["agent"], *result["vs"]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("memroy", "Did you mean 'memory'"),
        ("memory --vs randon", "Did you mean 'random'"),
        ("memory --vs random,", "not an agent's name"),
        ("memory --vs random,random --players 4", "2 opponents were named"),
        ("memory --vs random --vs memory", "give --vs once"),
        ("memory --players 7", "players must be a whole number from 2 to 6"),
        ("memory --rules tiny --players 5", "lower players or hand_size"),
        ("memory --rules pair", "Did you mean 'pairs'"),
        ("memory --rules none.toml", "none.toml does not exist"),
        ("memory --rules misspelt.toml", "misspelt.toml: unknown option 'playres'"),
        ("memory --rules small.safetensors", "not readable text"),
        ("memory --games 0", "--games must be a whole number"),
        ("memory --games 1.000", "--games is ambiguous"),
        ("memory --games 1e13", "to 1,000,000,000,000"),
        ("memory --seed -1", "seed must be"),
        ("memory --threads 1025", "threads must be a whole number from 1 to 1,024"),
        ("cut.safetensors", "not a whole safetensors file"),
        ("house.toml", "name a gofish-policy file"),
        ("small.safetensors --rules classic", "trained with ranks=4"),
        ("wild.py:Bot", "agent Bot: action 99 is out of range"),
        ("memory --record .", "cannot write"),
        ("memory --record house.toml/games.jsonl", "cannot write"),
        ("memory --by-deal .", "cannot write"),
        ("memory --by-deal ./games.jsonl", "two outputs"),
    ],
)
def test_bad_input_exits_2_with_one_line_and_changes_no_file(arguments, message, gofish):
    before = files()
    record = () if "--record" in arguments else ("--record", "games.jsonl")
    done = gofish("eval", *record, "--overwrite", *arguments.split())
    (line,) = done.err.splitlines()
    assert (done.code, done.out) == (2, "")
    assert line.startswith("Error: ")
    assert message in line
    assert files() == before


@pytest.mark.parametrize("arguments", ["", "memory --gmes 3", "memory --players two"])
def test_a_malformed_command_exits_2_with_its_usage(arguments, gofish):
    done = gofish("eval", *arguments.split())
    assert (done.code, done.out) == (2, "")
    assert "Usage" in done.err
