"""The page, in real Chromium."""

import json
import re

import pytest

from gofish_app.web.routes import STATIC
from gofish_env import Rules, read_records
from tests.app.table_browser import PHONE
from tests.app.table_server import running, wait_until

MARKUP = "<img src=x onerror=a"
OVER = ("match_over", "round_over")


@pytest.fixture(scope="module")
def server():
    with running() as server:
        yield server


def table_of(server, visitor):
    return server.table(visitor.page.url.split("#")[1])


def scores(visitor):
    rows = visitor.page.locator("#scores tbody tr").all()
    found = {row.get_attribute("data-seat"): row.locator("td").text_content() for row in rows}
    return [int(found[seat]) for seat in sorted(found)]


def test_one_click_starts_a_whole_game_against_bots_with_a_record_and_a_replay(visitor, server):
    ana = visitor("/")
    ana.press("Play against bots")
    state, move = ana.wait("asking")
    game = table_of(server, ana).match.game
    assert ana.page.locator(".hand .card b").all_text_contents() == [
        "A 2 3 4 5 6 7 8 9 10 J Q K".split()[card // 4]  # noqa: SIM905
        for card in game.hand(0)
    ]
    ana.press("Hint")
    ana.page.get_by_text(re.compile(r"The hard bot would ask .* about \d+%")).wait_for()
    assert ana.page.locator(".hinted").count() == 2
    while state == "asking":
        ana.ask(move)
        state, move = ana.wait("asking", *OVER, move=move + 1)
    assert scores(ana) == game.books
    assert ana.page.locator(".tracker .laid").count() == 13
    assert sum(" for " in line for line in ana.log()) == len(game.actions)
    with ana.page.expect_download() as download:
        ana.page.get_by_role("link", name="Download the record").click()
    (record,) = read_records(download.value.path())
    assert list(record.actions) == game.actions

    page = ana.page
    page.goto(f"{server.url}/replay")
    page.set_input_files("#file", download.value.path())
    page.get_by_text(f"0 of {len(game.actions)} asks").wait_for()
    assert page.locator(".seat .card:not(.back)").count() == 14
    page.select_option("#agent", "easy")
    page.get_by_text("Easy bot in Player 1's seat").wait_for()
    assert page.locator("#choice .played").count() == 1
    page.select_option("#viewer", "1")
    page.get_by_text("What Finn can work out").wait_for()
    assert page.locator(".seat .card:not(.back), #choice table").count() == 0
    ana.press("Next")
    page.get_by_text(f"1 of {len(game.actions)} asks").wait_for()
    ana.press("End")
    page.get_by_text("Game over").wait_for()


def test_two_browsers_play_a_whole_game_with_a_reload_in_the_middle(visitor, server):
    host = visitor("/#setup")
    host.page.select_option("#seat-count", "2")
    host.page.get_by_label("Seat 2 is played by").select_option("person")
    host.page.get_by_label("Name for seat 1").fill(MARKUP)
    host.page.select_option("#preset", "pairs")
    host.page.get_by_text("House rules", exact=True).click()
    host.page.get_by_label("Ranks in the deck").select_option("7")
    host.page.get_by_text("The deck has 28 cards").wait_for()
    host.press("Start the game")
    link = host.page.get_by_label("Link for Player 2").input_value()
    guest = visitor(link, PHONE).sit_down()
    players, table = [host, guest], table_of(server, host)
    game = table.match.game
    assert game.rules == Rules.preset("pairs", ranks=7)
    host.wait("asking")
    while not game.over:
        move, player = table.move, players[game.turn]
        if move == 4:
            guest.wait("asking", "playing", move=move)
            before = guest.hand(), guest.log()
            guest.page.reload()
            guest.wait("asking", "playing", move=move)
            assert (guest.hand(), guest.log()) == before
        player.wait("asking", move=move)
        player.ask(move)
        player.wait("asking", "playing", *OVER, move=move + 1)
    assert table.move > 6
    for seat, player in enumerate(players):
        player.wait("match_over")
        assert scores(player) == game.books
        assert player.page.locator("img").count() == 0
        updates = [json.loads(frame) for frame in player.frames]
        scenes = [step["scene"] for update in updates for step in update.get("steps", ())]
        assert {scene["hands"][1 - seat] for scene in scenes} == {None}
    assert guest.page.locator("#scores [data-seat='0'] bdi").text_content() == MARKUP
    assert any(line.startswith(f"{MARKUP} asks you for") for line in guest.log())
    for player in players:
        player.press("Play again")
    guest.wait("asking", move=move + 2)


def test_a_dropped_connection_mends_itself_and_the_host_can_seat_a_bot(visitor, server):
    token = server.open("person", "person", dealer=0)
    friend = server.sit(server.table(token).seats[1].token)
    host = visitor(f"/table#{token}")
    host.wait("playing")
    seat = server.table(token).seats[0]
    visit = seat.visit
    server.on_loop(lambda: visit.close(1012))
    wait_until(lambda: seat.visit not in (visit, None))
    friend.socket.close()
    host.page.get_by_text("It is Player 2's turn, but they are away.").wait_for()
    host.press("Let a bot play")
    host.wait("asking")
    assert "medium bot standing in" in host.page.locator(".opponents").text_content()
    assert host.log().count("You deal 7 cards each.") == 1
    server.sit(token)
    host.page.get_by_text("Your seat has been opened somewhere else").wait_for()
    host.page.goto(f"{server.url}/table#wrong")
    host.page.get_by_text("This table is gone").wait_for()


def test_exact_cards_can_be_asked_for_by_keyboard_alone_and_everything_is_named(visitor, server):
    token = server.open("person", "easy", "easy", rules={"ask": "card", "must_hold": False})
    ana = visitor(f"/table#{token}")
    ana.wait("asking")
    page, game = ana.page, server.table(token).match.game
    spoken = page.locator("#table").aria_snapshot()
    for expected in ('button "Finn, easy bot, 7 cards, 0 books"', 'img "Stock: 31 cards"',
                     'group "Your hand"', "status: Your turn!", 'log "What happened"'):  # fmt: skip
        assert expected in spoken
    assert not re.search(r"- (button|combobox|link)( \[.*\])?:?$", spoken, re.MULTILINE)
    while not page.evaluate("document.activeElement.matches('.hand button')"):
        page.keyboard.press("Tab")
    for key in ("ArrowRight", "Enter", "Escape", "q", "ArrowLeft", "Enter", "ArrowRight"):
        page.keyboard.press(key)
    queen = max(set(range(44, 48)) - set(game.hand(0)))
    page.keyboard.press("Enter")
    ana.wait("asking", move=2)
    assert game.actions[0] == 52 + queen
    assert page.evaluate("document.activeElement.matches('.hand button')")


def test_steps_are_shown_one_at_a_time_until_they_are_skipped(visitor, server):
    def prepare(page):
        page.add_init_script("localStorage.pace = 'normal'")
        page.clock.install(time=0)
        page.clock.pause_at(10**6)

    ana = visitor(f"/table#{server.open('easy', 'easy', rules={'ranks': 6})}", prepare=prepare)
    ana.page.get_by_role("button", name="Skip").wait_for()
    for shown in (1, 2, 3):
        assert len(ana.log()) == shown
        assert ana.log()[-1] in ana.page.locator(".stage").text_content()
        ana.page.clock.run_for(1400)
    ana.click("#skip")
    ana.page.get_by_role("button", name="Play again").wait_for()


@pytest.mark.parametrize(("players", "cards"), [(2, 20), (6, 8)])
def test_a_crowded_table_fits_a_phone(visitor, server, players, cards):
    bots = [{"player": "easy", "name": "W" * 19 + str(seat)} for seat in range(1, players)]
    ana = visitor(f"/table#{server.open('person', *bots, rules={'hand_size': cards})}", PHONE)
    ana.wait("asking")
    boxes = ana.page.eval_on_selector_all(
        ".hand button, .opponents button", "all => all.map(one => one.getBoundingClientRect())"
    )
    assert ana.page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
    assert max(box["bottom"] for box in boxes) <= PHONE["viewport"]["height"]
    assert min(min(box["width"], box["height"]) for box in boxes) >= 44


def test_no_script_writes_markup_or_names_another_site():
    for path in STATIC.iterdir():
        text = path.read_text("utf-8").replace("http://www.w3.org/2000/svg", "")
        assert not re.search(r"(inner|outer|Adjacent)HTML|https?://", text), path.name
