"""The set-up and replay pages, with the host's own agents, in real Chromium."""

import itertools
import json
import re

import pytest

from gofish_app.table.attribution import asker
from gofish_app.table.players import NamedAgent
from gofish_env import Game, GameRecord, GoFishError, Rules, write_records
from tests.app.table_browser import PHONE_ON_ITS_SIDE
from tests.app.table_server import play_on, running
from tests.policies import random_policy

OPTION_NAMES = re.compile(r"_|=")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    paths = [tmp_path_factory.mktemp("runs") / run / "model.safetensors" for run in ("old", "new")]
    for path in paths:
        random_policy(Rules(players=3)).save(path)
    with running(agents=tuple(NamedAgent(str(path)) for path in paths)) as server:
        yield server


@pytest.fixture(scope="module")
def played(server):
    """The host of a finished game against the newer policy and the easy bot."""
    host = server.sit(server.open("agent-2", "person", "easy"))
    play_on(host)
    return host


def test_each_level_is_described_and_agents_whose_files_have_one_name_get_two_labels(visitor):
    ana = visitor("/#setup")
    ana.see("Collect the most books")
    labels = ana.page.get_by_label("Seat 2 is played by").locator("option").all_text_contents()
    assert labels[-2:] == ["model (old)", "model (new)"]
    levels = ana.page.locator("#levels li").all_inner_texts()
    assert [line.partition(" bot ")[0] + " bot" for line in levels] == labels[1:5]
    assert "hints" in levels[2]


def test_impossible_choices_are_explained_beside_their_field_in_the_forms_words(visitor):
    ana = visitor("/#setup")
    page = ana.page

    def complaint(text, after):
        ana.see(text)
        assert page.locator(f"{after} + #setup-error").count() == 1
        assert not OPTION_NAMES.search(page.inner_text("#setup-error"))

    page.get_by_text("House rules", exact=True).click()
    names = page.eval_on_selector_all("#house-rules select", "all => all.map(one => one.name)")
    assert {*names, "players"} == set(vars(Rules()))
    page.get_by_label("Suits in the deck").select_option("3")
    complaint("books of 4 would leave cards over", ":has(> [name=suits][aria-invalid])")
    page.select_option("#preset", "small")
    page.select_option("#seat-count", "6")
    complaint("Dealing 3 cards to 6 players takes 18", ".spread:has(#seat-count)")
    page.select_option("#seat-count", "2")
    page.fill("#rounds", "100")
    ana.press("Start the game")
    complaint("A match has 1 to 99 rounds.", ":has(> #rounds)")
    page.fill("#rounds", "1")
    page.get_by_label("Seat 2 is played by").select_option("agent-1")
    ana.press("Start the game")
    complaint("model (old) cannot play by these rules", "#seats")
    assert ana.in_view("#setup-error")
    ana.allow("400")


def test_a_refused_set_up_is_scrolled_to_and_has_the_focus(visitor):
    def refused(text):
        ana.press("Start the game")
        ana.page.locator("#setup-error:focus", has_text=text).wait_for()
        assert ana.in_view("#setup-error")

    ana = visitor("/#setup", PHONE_ON_ITS_SIDE)
    for seat in (1, 2):
        ana.page.get_by_label(f"Name for seat {seat}").fill("Ana")
    ana.page.fill("#rounds", "0")
    refused("1 to 99 rounds")
    ana.page.fill("#rounds", "2")
    refused("Two players are called Ana")
    ana.page.route("**/api/tables", lambda route: route.abort(), times=1)
    ana.page.fill("#rounds", "3")
    refused("cannot be reached")
    ana.allow("400", "ERR_FAILED")


def test_the_form_has_words_for_exactly_the_rules_that_the_engine_refuses(visitor):
    def refused(options):
        try:
            return not Rules(**options)
        except GoFishError:
            return True

    ranges = {"players": (2, 3, 4, 6), "book_size": (2, 3, 4), "hand_size": (None, 1, 3, 13)}
    ranges |= {"refill": (0, 7), "ends": ("all_books", "first_out")}
    ranges |= {"ranks": (2, 3, 7, 13), "suits": (2, 3, 4)}
    every = [dict(zip(ranges, each, strict=True)) for each in itertools.product(*ranges.values())]
    explained = visitor("/").page.evaluate(
        """async (every) => {
            const { conflict } = await import("/static/house_rules.js");
            return JSON.parse(every).map((rules) => +Boolean(conflict(rules))).join("");
        }""",
        json.dumps(every),
    )
    assert explained == "".join(str(int(refused(options))) for options in every)


def test_choices_stay_when_the_game_changes_and_after_back_from_a_table(visitor, server):
    ana = visitor("/#setup")
    page = ana.page
    page.select_option("#seat-count", "4")
    page.get_by_label("Name for seat 1").fill("Ana")
    page.get_by_label("Seat 4 is played by").select_option("hard")
    page.select_option("#first", "3")
    page.fill("#rounds", "3")
    page.get_by_text("House rules", exact=True).click()
    page.get_by_label("Books are laid").select_option("false")
    page.select_option("#preset", "small")
    page.select_option("#preset", "pairs")
    form = "JSON.stringify([...new FormData(document.forms[0])])"
    before = page.evaluate(form)
    ana.press("Start the game")
    ana.wait("asking")
    match = server.table(page.url.split("#")[1]).match
    assert match.rules == Rules.preset("pairs", players=4, books_face_up=False)
    assert (match.rounds, match.game.dealer) == (3, 2)
    page.go_back()
    ana.see("(1 change)")
    assert page.evaluate(form) == before


def test_a_replays_address_gives_the_finished_games_and_no_seat(visitor, server, played):
    ana = visitor(f"/table#{played.token}")
    ana.wait("match_over")
    shared = ana.page.get_by_role("link", name="Replay").get_attribute("href")
    assert played.token not in shared
    ana.page.goto(f"{server.url}/replay#{played.token}")  # as the first release wrote it
    ana.see("0 of")
    assert ana.page.url == server.url + shared
    friend = visitor(shared)
    friend.see("0 of")
    friend.page.goto(server.url + shared.replace("replay", "table"))
    friend.see("This table is gone")


def watched(server, players, rounds, **rules):
    """The token of a table whose bots have played some rounds."""
    watcher = server.sit(server.open(*["medium"] * players, rounds=rounds, rules=rules))
    while watcher.until(lambda now: "result" in now)["finished"] < rounds:
        move = watcher.now["move"]
        watcher.ready()
        watcher.until(lambda now, move=move: now["move"] > move)
    return watcher.token


@pytest.mark.parametrize("source", ["table", "file"])
def test_the_address_names_the_game_the_move_and_the_seat(visitor, server, tmp_path, source):
    token = watched(server, 3, rounds=3, ranks=7)
    records, ana = server.records(token), visitor(f"/replay#{token}")
    page, table = ana.page, server.table(token).id
    ana.see("0 of")
    if source == "file":
        records, table = records[::-1], ""
        write_records(tmp_path / "games.jsonl", records)
        page.set_input_files("#file", tmp_path / "games.jsonl")
        page.wait_for_url("**#&game=1&move=0")
    page.select_option("#viewer", "1")
    page.fill("#game", "2")
    page.press("#game", "Enter")
    page.fill("#move", "4")
    ana.see(f"4 of {len(records[1].actions)} asks")
    assert page.url == f"{server.url}/replay#{table}&game=2&move=4&seat=1"
    assert page.locator(".opponents .open").count() == 0
    assert page.locator(".hand .card").count() == len(records[1].game(4).hand(1))
    before = page.inner_text("main")
    page.reload()
    for each in [ana] if source == "file" else [ana, visitor(page.url)]:
        each.see("4 of")
        assert (each.page.inner_text("main"), each.page.input_value("#viewer")) == (before, "1")


def test_six_seats_with_exact_cards_fit_a_laptops_screen_with_a_grid(visitor, server):
    token = watched(server, 6, rounds=2, ask="card", hand_size=8, must_hold=False)
    ana = visitor(f"/replay#{token}&game=1&move=9", {"viewport": {"width": 1280, "height": 800}})
    ana.see("9 of")
    assert ana.in_view(".seat, .hand .rank, #latest, #controls :is(button, select), #choice .grid")
    assert ana.page.evaluate("document.documentElement.scrollHeight") == 800


def test_a_replay_chooses_the_agent_that_played_each_seat(visitor, server, played):
    ana = visitor(f"/replay#{played.token}")
    record = server.records(played.token)[0]
    turns = [record.game(move).turn for move in range(len(record.actions))]
    for seat, key, label in (
        (0, "agent-2", "model (new)"),
        (1, "hard", "Hard"),
        (2, "easy", "Easy"),
    ):
        ana.see("can work out")
        ana.page.fill("#move", str(turns.index(seat)))
        ana.see(f"in {record.names[seat]}'s seat")
        assert ana.page.inner_text("#choice h2").startswith(label)
        assert ana.page.input_value("#agent") == key
    ana.page.select_option("#agent", "medium")
    ana.press("Start")
    ana.see("Medium bot in Marina's seat")


@pytest.mark.parametrize(
    ("about", "agent"),
    [
        ({"seed": 0, "deal": 0, "seat": 0}, "memory-v0"),
        ({}, None),
        ({"agents": 3, "takeovers": [1, {"seat": 1, "from_action": "0", "agent": "x"}]}, None),
        ({"agents": [None, ["x"]], "takeovers": {}}, None),
    ],
)
def test_an_evaluations_record_names_its_agents_and_an_odd_one_names_none(about, agent):
    assert asker(GameRecord.of(Game(seed=0), ["Ana", "memory-v0"], about), 1, 0) == agent


def test_a_failed_request_leaves_the_position_with_a_way_to_try_again(visitor, played):
    ana = visitor(f"/replay#{played.token}")
    ana.see("0 of")
    board = ana.page.inner_text("#board")
    ana.page.route("**/api/replay", lambda route: route.abort(), times=1)
    ana.press("Next")
    ana.see("The server cannot be reached")
    assert (ana.page.inner_text("#board"), ana.page.input_value("#move")) == (board, "0")
    assert ana.page.is_visible("#board")
    ana.press("Try again")
    ana.see("1 of")
    assert ana.page.inner_text("#replay-error") == ""
    ana.allow("ERR_FAILED")


def test_a_record_opens_however_an_editor_has_saved_it(visitor):
    ana = visitor("/replay")
    for encoding in ("utf-8", "utf-8-sig", "utf-16-le", "utf-16-be"):
        line = (
            GameRecord.of(Game(seed=0), [f"Zoe {encoding}", "Ben"]).to_line().replace("Zoe", "Zoë")
        )
        text = "\ufeff" * ("16" in encoding) + f"\r\n{line}\r\n"
        file = {"name": "a.jsonl", "mimeType": "text/plain", "buffer": text.encode(encoding)}
        ana.page.set_input_files("#file", file)
        ana.see(f"What Zoë {encoding} can work out")


def test_the_page_works_when_its_drawing_cannot_be_fetched(visitor):
    ana = visitor("/", prepare=lambda page: page.route("**/fish.svg", lambda route: route.abort()))
    ana.press("Play against bots")
    ana.wait("asking")
    ana.allow("ERR_FAILED")
