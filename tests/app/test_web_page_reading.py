"""What the pages say, and whether it can be read on a phone, in real Chromium."""

import datetime
import functools

import pytest

from tests.app.table_browser import PHONE_ON_ITS_SIDE, SMALL_PHONE
from tests.app.table_server import PATIENCE, play_on, running, wait_until

SHORT = {"ranks": 5, "hand_size": 3}


@pytest.fixture(scope="module")
def server():
    with running(return_seconds=PATIENCE, patience_seconds=PATIENCE) as server:
        yield server


def people(*names):
    return [{"player": "person", "name": name} for name in names]


def lines_of(visitor, selector):
    """Over how many lines the text of each such element runs."""
    return visitor.page.eval_on_selector_all(
        selector,
        """all => all.map(one => {
            const words = document.createRange();
            words.selectNodeContents(one);
            return words.getClientRects().length;
        })""",
    )


def finish_round(client):
    play_on(client)
    client.ready()
    client.until(lambda now: "result" not in now)


def test_the_home_page_tells_tables_apart_by_their_time_and_score(visitor, server):
    hosts = [server.sit(server.open("person", "easy", rules=SHORT, rounds=2)) for _ in range(3)]
    play_on(hosts[1])
    finish_round(hosts[2])
    ana = visitor("/", {**SMALL_PHONE, "timezone_id": "Asia/Tokyo"})
    for host in hosts:
        ana.page.goto(f"{server.url}/table#{host.token}")
        ana.wait("asking", "round_over")
        ana.page.goto(server.url)
    ana.see("Back to your table")
    tables = [server.table(host.token) for host in hosts]
    moment = datetime.datetime(2099, 3, 4, 5, 6, tzinfo=datetime.UTC).timestamp()
    for hours, table in enumerate(tables):
        wait_until(lambda table=table: not table.seats[0].visit)
        server.on_loop(functools.partial(setattr, table, "active_at", moment + 3600 * hours))
    ana.page.reload()
    ana.see("Back to your table")
    lines = ana.page.locator(".my-table").all_inner_texts()
    assert [" ".join(text.split("\n", 2)[2].split()) for text in lines] == [
        "Rounds won: you {}, Finn {} Mar 4, 2099, 4:06 PM".format(*tables[2].match.wins),
        "Books: you {}, Finn {} Mar 4, 2099, 3:06 PM".format(*tables[1].match.game.books),
        "Books: you 0, Finn 0 Mar 4, 2099, 2:06 PM",
    ]
    assert ana.in_view(".my-table, #quick")


def test_ranks_that_are_laid_are_marked_and_how_to_play_says_that_a_game_can_stall(visitor, server):
    rules = {"must_hold": False, "hand_size": 5, "stall_limit": 50}
    token = server.open("person", "easy", rules=rules)
    server.stack(token, [4, 8, 12, 16, 20], [0, 1, 2, 3, 24])
    ana = visitor(f"/table#{token}")
    ana.wait("asking")
    lines = ana.page.eval_on_selector_all(
        "#other-ranks button", "all => all.map(one => getComputedStyle(one).textDecorationLine)"
    )
    assert lines == ["line-through", *["none"] * 7]
    assert ana.page.get_by_role("button", name="aces, already laid").is_enabled()
    assert ana.in_view("#other-ranks button")
    ana.press("How to play")
    ana.see("The game also ends after 50 asks in a row")


def test_the_players_dialog_keeps_a_name_on_one_line_on_a_phone(visitor, server):
    host = server.sit(server.open(*people("Ana", "Charlotte", "Maximiliane Hoffmann")))
    friends = [server.sit(seat["invite"]) for seat in host.now["seats"][1:]]
    server.hang_up(*friends)
    ana = visitor(f"/table#{host.token}", SMALL_PHONE)
    ana.press("Players")
    ana.page.get_by_label("Let a bot play for Charlotte").wait_for()
    assert lines_of(ana, "#people-list b") == [1, 1, 1]
    assert ana.in_view("#people-list button")


@pytest.mark.parametrize("phone", [SMALL_PHONE, PHONE_ON_ITS_SIDE], ids=["upright", "on its side"])
def test_a_notice_hides_neither_the_hand_nor_next_round_with_six_players(visitor, server, phone):
    token = server.open(*people("Ana", "Charlotte"), *["easy"] * 4, rounds=2)
    table = server.table(token)
    ana = visitor(f"/table#{token}", phone)
    ana.press("Let a bot play for Charlotte")
    ana.wait("asking")
    charlotte = server.sit(table.seats[1].token)
    ana.page.locator("#news").wait_for()
    assert ana.in_view(".hand button, .opponents button, #dismiss")
    assert lines_of(ana, ".opponents .who b") == [1] * 5
    play_on(server.sit(token), charlotte)
    ana.reload("round_over")
    assert ana.in_view("#result :is(h2, tr, .button), #dismiss")


def test_the_set_up_form_says_when_the_options_fail_to_load_and_numbers_its_seats(visitor):
    def fail_once(page):
        page.route("**/api/options", lambda route: route.abort(), times=1)

    ana = visitor("/#setup", SMALL_PHONE, prepare=fail_once)
    ana.see("The server cannot be reached")
    assert not ana.page.is_visible("#setup-form")
    ana.press("Try again")
    ana.see("Collect the most books")
    assert ana.page.inner_text("#options-error") == ""
    rows = ana.page.locator(".seat-choice:visible > :first-child").all_inner_texts()
    assert ana.in_view(".seat-choice:not([hidden])")
    assert rows == ana.page.locator("#first option").all_text_contents()
    ana.allow("ERR_FAILED")


def test_while_you_were_away_names_the_round_and_leads_to_its_replay(visitor, server):
    ana, ben = server.friends(rules=SHORT, rounds=4)
    server.hang_up(ben)
    ana.send("hand_over", seat=1)
    for _ in range(2):
        finish_round(ana)
    page = visitor(f"/table#{ben.token}", PHONE_ON_ITS_SIDE)
    page.press("It is mine: move it here")
    page.see("While you were away")
    assert page.in_view("#missed-dialog :is(.button, tr)")
    assert "Round 2 of 4" in page.page.inner_text("#missed-dialog")
    page.page.goto(
        server.url + page.page.get_by_role("link", name="Replay it").get_attribute("href")
    )
    page.see(f"0 of {len(server.records(ana.token)[1].actions)} asks")
    assert page.page.input_value("#game") == "2"
