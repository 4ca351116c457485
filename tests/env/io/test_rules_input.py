"""Rules, rules files and decks as people give them."""

import codecs
import dataclasses
import os
import random
from pathlib import Path

import numpy as np
import pytest

import gofish_env
from gofish_env import Batch, Game, GoFishError, Rules
from gofish_env.io.files import MAX_SETTINGS_BYTES
from tests.damage import ODD_VALUES, damaged_bytes
from tests.variants import DATA

SAMPLE = DATA / "formats" / "rules-v1.toml"
SAMPLE_RULES = Rules(
    *(3, 3, 4, "card", False, False, True, False, 2, "at_once", "asked", "first_out", 1000, 9, 3)
)
HOUSE_RULES = Path(__file__).parents[3] / "configs" / "rules"


@pytest.fixture
def read(tmp_path):
    def read(contents, **changes):
        data = contents.encode() if isinstance(contents, str) else contents
        (tmp_path / "house.toml").write_bytes(data)
        return Rules.from_file(tmp_path / "house.toml", **changes)

    return read


def test_the_stored_sample_opens_whole():
    assert Rules.from_file(SAMPLE) == SAMPLE_RULES


def test_the_house_rules_are_what_their_comments_say():
    assert {path.stem: Rules.from_file(path) for path in HOUSE_RULES.iterdir()} == {
        "family": Rules(players=4, turn_passes_to="asked", refill=5, refill_when="at_once"),
        "quick-pairs": Rules.preset("pairs", players=3, ranks=8, hand_size=6, ends="first_out"),
        "exact-card": Rules(players=4, hand_size=13, ask="card", turn_passes_to="asked"),
    }


SAVED = {
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-16-without-bom": lambda text: text.encode("utf-16-le"),
    "utf-32": lambda text: text.encode("utf-32"),
    "capitals": lambda text: text.upper().replace("TRUE", "true").replace("FALSE", "false"),
    "hyphens": lambda text: text.replace("hand_size", "hand-size"),
    "spaces": lambda text: text.replace("\n", " \n\n\t").replace('"card"', '" card "'),
    "exponent": lambda text: text.replace("1000", "1e3"),
    "point": lambda text: text.replace("1000", "1000.0"),
    "quoted-count": lambda text: text.replace("1000", '"1_000"'),
    "quoted-flags": lambda text: text.replace("false", '"No"').replace("true", '"TRUE"'),
    "no-version": lambda text: text.replace("version = 1", ""),
    "no-last-newline": str.rstrip,
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_a_file_gives_the_same_rules_however_it_was_saved(save, read):
    assert read(save(SAMPLE.read_text())) == SAMPLE_RULES


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("", "is empty"),
        (codecs.BOM_UTF8 + b"\r\n", "is empty"),
        ("version = 2\nnew = 1", "version 2 is newer .*upgrade"),
        ("playres = 3", "unknown option 'playres'. Did you mean 'players'"),
        ("[rules]\nplayers = 3", "unknown option 'rules'"),
        ("players = 3\nPlayers = 4", "players is set twice"),
        ("players = 3\nplayers = 4", "line 2.*players = 4|end of document.*players = 4"),
        ("preset = 'pair'", "Did you mean 'pairs'"),
        ("players = 2.5", "players must be a whole number from 2 to 6, not 2.5"),
        ("players = true", "players must be"),
        ("stall_limit = 1.000", "stall_limit is ambiguous"),
        ("stall_limit = '1.000'", "stall_limit is ambiguous"),
        ("stall_limit = '1,000'", "stall_limit must be"),
        ("must_hold = 'maybe'", "must_hold must be true or false"),
        ("must_hold = True", "must_hold = True'. .*true and false in lower case"),
        ("ask = card", "ask = card'. .*words and paths in straight"),
        ("ask = “card”", "“card”.*straight"),
        ("players: 3", "players: 3.*Write name = value"),
        ("players =\xa03", r"players =\\xa03"),
        (r'preset = "C:\Users\rules"', "paths in straight 'quotes'"),
        ("players = 3\n# règles".encode("cp1252"), "line 2: not readable text; save it as UTF-8"),
        ("stall_limit = 1,000", "1,000.*no comma in a number"),
        pytest.param("players = 0x" + "f" * 10**6, "players must be", id="huge"),
        pytest.param("a." * 40_000 + "a = 1", "at most 16 dots", id="dotted"),
        pytest.param("a = { " + "'=' . " * 40_000 + "a = 1 }", "at most 16 dots", id="inline"),
        pytest.param("a = " + "[" * 5000, "not valid TOML", id="deep"),
        pytest.param("#" * (MAX_SETTINGS_BYTES + 1), "larger than the limit of 1 MiB", id="large"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_key(contents, message, read):
    with pytest.raises(GoFishError, match=rf"house\.toml.*({message})"):
        read(contents)


def test_a_keyword_changes_a_file_and_shares_the_blame(read):
    assert read("hand_size = 20\nplayers = 6", players=2) == Rules(hand_size=20)
    with pytest.raises(GoFishError, match=r"house\.toml, with players=3: dealing 20 cards"):
        read("hand_size = 20", players=3)


def test_damaged_files_are_refused_or_give_rules_that_can_be_dealt(read):
    refused = 0
    for data in damaged_bytes(SAMPLE.read_bytes(), random.Random(0), 1000):
        try:
            rules = read(data)
        except GoFishError:
            refused += 1
        else:
            assert sorted(Game(rules, seed=0).deck) == [*range(rules.deck_size)]
    assert refused > 600


def test_what_is_not_a_file_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path in (tmp_path, tmp_path / "pipe", tmp_path / "none", "x" * 300, "", "\0", "\ud800", 3):
        with pytest.raises(GoFishError, match=r"not a regular file|not exist|too long|file's name"):
            Rules.from_file(path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"players": 1}, "players must be a whole number from 2 to 6"),
        ({"players": 7}, "players must be a whole number from 2 to 6"),
        ({"book_size": 3}, "book_size=3 must divide suits=4"),
        ({"hand_size": 0}, "hand_size must be"),
        ({"hand_size": 27}, "takes 54, but the deck has 52: lower players or hand_size"),
        ({"ranks": 3}, "takes 14, but the deck has 12"),
        ({"hand_size": 26, "ends": "first_out"}, "needs a stock"),
        ({"ranks": 5, "refill": 21}, "at most the deck's 20 cards"),
        ({"stall_limit": 10_001}, "from 1 to 10,000"),
        ({"ask": "cards"}, "unknown ask 'cards'. Did you mean 'card'"),
        ({"handsize": 3}, "unknown option 'handsize'. Did you mean 'hand_size'"),
    ],
)
def test_impossible_rules_are_refused_by_every_route(options, message):
    for make in (Rules, Rules().replace, gofish_env.env):
        with pytest.raises(GoFishError, match=message):
            make(**options)


@pytest.mark.parametrize("field", dataclasses.fields(Rules), ids=lambda field: field.name)
def test_any_value_of_an_option_is_refused_or_is_kept_as_a_plain_one(field):
    for value in [*ODD_VALUES, np.int8(2), np.float32(4), np.True_, np.arange(2), b"2"]:
        try:
            kept = vars(Rules(**{field.name: value}))[field.name]
        except GoFishError:
            continue
        assert type(kept) in (int, bool, type(None))
        assert str(kept).lower() == str(value).lower() or kept == value


@pytest.mark.parametrize(
    ("deck", "message"),
    [
        (range(51), "lacks card 51"),
        (range(1, 53), "lacks card 0"),
        ([*range(51), 0], "lacks card 51"),
        ([*range(51), -1], "lacks card 51"),
        ([*range(51), 256 + 51], "lacks card 51"),
        (range(10**30), "has more cards"),
        ([False, True, *range(2, 52)], "list of integers"),
        (np.arange(52.0), "list of integers"),
        (np.arange(52).reshape(52, 1), "list of integers"),
        (set(range(52)), "list of integers"),
        ("AKQJ", "list of integers"),
    ],
)
def test_a_deck_that_is_no_permutation_is_refused_and_the_game_in_play_is_kept(deck, message):
    with pytest.raises(GoFishError, match=message):
        Game(deck=deck)
    env = gofish_env.env()
    env.reset(seed=0)
    before = env.game.events
    with pytest.raises(GoFishError, match=message):
        env.reset(options={"deck": deck})
    assert env.game.events == before


def test_a_batch_past_a_limit_is_refused_before_it_is_allocated():
    with pytest.raises(GoFishError, match="from 1 to 4,194,304"):
        Batch(Rules(), 2**22 + 1)
    with pytest.raises(GoFishError, match=r"over 16 GiB .* lower games or history_length"):
        Batch(Rules(), 2**22, observation="history", history_length=1024)
    with pytest.raises(GoFishError, match="history_length must be a whole number from 1 to 1,024"):
        Batch(Rules(), 1, observation="history", history_length=1025)
