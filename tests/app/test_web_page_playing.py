"""One person's table in real Chromium: long games, taps, keys, hints, names and small screens."""

import pytest

from tests.app.table_browser import DESKTOP, PHONE_ON_ITS_SIDE, SMALL_PHONE
from tests.app.table_server import play_on, running

TENS = '.hand [data-rank="9"]'
LONG_NAMES = ["M" * 20, "Maximiliane Hoffmann", *("W" * 19 + str(seat) for seat in range(4))]


@pytest.fixture(scope="module")
def server():
    with running() as server:
        yield server


def chosen(visitor):
    pressed = visitor.page.locator('#board [aria-pressed="true"]')
    return [button.get_attribute("aria-label").split(",")[0] for button in pressed.all()]


def test_after_a_reload_the_log_leads_back_to_the_deal_of_a_long_game(visitor, server):
    rules = {"ask": "card", "must_hold": False, "stall_limit": 400}
    watcher = server.sit(server.open(*["easy"] * 3, rules=rules))
    watcher.until(lambda now: "result" in now)
    assert watcher.now["move"] > 201
    ana = visitor(f"/table#{watcher.token}")
    ana.wait("match_over")
    earlier = ana.page.get_by_role("button", name="Show earlier asks")
    while earlier.is_visible():
        lines = len(ana.log())
        earlier.click()
        ana.page.locator("#log p").nth(lines).wait_for(state="attached")
    assert ana.log() == [step["text"] for step in watcher.steps()]


def test_the_logo_leads_to_a_home_page_with_the_way_back(visitor, server):
    token = server.open("person", "easy", rounds=3)
    ana = visitor(f"/table#{token}")
    ana.wait("asking")
    hand = ana.hand()
    ana.page.get_by_role("link", name="Go Fish").click()
    ana.see("With Finn · Round 1 of 3 · Your turn")
    ana.page.get_by_role("link", name="Back to your table").click()
    ana.wait("asking")
    assert ana.hand() == hand


def test_a_double_tap_is_one_choice_and_typing_10_chooses_tens(visitor, server):
    token = server.open("person", "easy", rules={"hand_size": 2})
    game = server.stack(token, [0, 36], [37, 8])
    ana = visitor(f"/table#{token}", SMALL_PHONE)
    ana.wait("asking")
    keyboard = ana.page.keyboard
    for selector, name in ((TENS, "ten of clubs"), (".opponents button", "Finn")):
        ana.page.dblclick(selector)
        assert chosen(ana) == [name]
        keyboard.press("Escape")
    keyboard.type("10")
    assert chosen(ana) == ["ten of clubs"]
    keyboard.press("Escape")
    ana.page.focus(".opponents button")
    keyboard.press("Enter")
    keyboard.press("1")
    ana.wait("asking", move=2)
    keyboard.press("0")
    assert (game.actions, chosen(ana)) == ([9], [])


def test_a_ranks_key_works_wherever_the_focus_is_left_but_not_in_a_dialog(visitor, server):
    token = server.open("person", "easy", rules={"hand_size": 2})
    server.stack(token, [0, 36], [37, 8])
    ana = visitor(f"/table#{token}")
    ana.wait("asking")
    ana.click("#open-rules")
    ana.page.keyboard.press("t")
    assert chosen(ana) == []
    ana.click("#rules-dialog [data-close]")
    ana.page.keyboard.press("t")
    assert chosen(ana) == ["ten of clubs"]
    ana.page.focus("#pace")
    ana.page.keyboard.press("a")
    assert chosen(ana) == ["ace of clubs"]


def test_a_hint_for_an_exact_card_stays_until_the_ask_is_made(visitor, server):
    ana = visitor(f"/table#{server.open('person', 'easy', rules={'ask': 'card'})}", SMALL_PHONE)
    ana.press("Hint")
    ana.see("The hard bot would ask")
    ana.click(".hand .hinted")
    ana.page.keyboard.press("Escape")
    for part in (".hand", "#suits", ".opponents"):
        assert ana.in_view(f"#advice, {part} .hinted"), part
        ana.page.locator(f"{part} .hinted").press("Enter")
    ana.wait("asking", move=2)
    assert ana.page.text_content("#advice") == ""


def test_a_hint_with_no_chance_of_a_catch_gives_its_reason(visitor, server):
    token = server.open("person", "person", rules={"hand_size": 2})
    server.stack(token, [0, 1], [4, 5], stock=[2])
    ana = server.sit(token)
    server.sit(ana.now["seats"][1]["invite"])
    ana.until(lambda now: "asks" in now)
    ana.ask()  # a miss, and then a lucky draw: Ana holds aces alone, and everyone knows
    page = visitor(f"/table#{token}")
    page.press("Hint")
    page.see("It gives nothing away: everyone knows that you hold aces.")
    assert "0%" not in page.page.inner_text("#advice")


@pytest.mark.parametrize("phone", [SMALL_PHONE, PHONE_ON_ITS_SIDE], ids=["upright", "on its side"])
def test_the_next_thing_to_tap_is_in_view_on_a_small_phone(visitor, server, phone):
    ana = visitor("/", phone)
    assert ana.in_view("#quick")
    ana.page.get_by_role("link", name="Set up a table").click()
    ana.see("Collect the most books")
    assert ana.in_view(".start button")

    def sit(token, state):
        ana.page.goto("about:blank")  # or the last table's state would linger
        ana.page.goto(f"{server.url}/table#{token}")
        ana.wait(state)

    sit(server.open("person", *["easy"] * 4, "person"), "waiting")
    assert ana.in_view("#people-list .link-to-copy button")
    sit(server.open("person", "easy", "easy"), "asking")
    assert ana.in_view(".hand button, .opponents button, #hint")
    ana.click("#open-rules")
    ana.page.eval_on_selector("#rules-dialog", "dialog => dialog.scrollTo(0, 9999)")
    assert ana.in_view("#rules-dialog [data-close], #how-to-play li:last-child")
    sit(
        server.open(
            "person", *["easy"] * 5, rules={"hand_size": 8, "ask": "card", "must_hold": False}
        ),
        "asking",
    )
    for choices in (".mine [data-rank]", "#suits button", ".opponents button"):
        assert ana.in_view(choices), choices
        ana.click(choices)
    watcher = server.sit(server.open(*["easy"] * 6, rounds=2))
    watcher.until(lambda now: "result" in now)
    sit(watcher.token, "round_over")
    assert ana.in_view("#again")
    ana.page.goto(f"{server.url}/replay#{watcher.token}")
    ana.see("0 of")
    assert ana.in_view("#controls :is(button, select)")


@pytest.mark.parametrize("phone", [SMALL_PHONE, PHONE_ON_ITS_SIDE], ids=["upright", "on its side"])
def test_a_replays_buttons_stay_in_view_of_its_grids_on_a_phone(visitor, server, phone):
    watcher = server.sit(server.open("easy", "easy", rules={"ranks": 6}))
    watcher.until(lambda now: "result" in now)
    ana = visitor(f"/replay#{watcher.token}", phone)
    ana.page.locator("#beliefs .grid").scroll_into_view_if_needed()
    assert ana.in_view("#beliefs .grid, .transport button")


@pytest.mark.parametrize("device", [SMALL_PHONE, DESKTOP], ids=["phone", "desktop"])
def test_the_longest_names_can_be_read_in_full(visitor, server, device):
    def check(selector, count):
        cut = ana.page.eval_on_selector_all(
            selector,
            """all => all.map(one => {
                const words = document.createRange();
                words.selectNodeContents(one);
                const [text, box] = [words, one.closest(".seat, .result, .panel")].map(
                    (each) => each.getBoundingClientRect());
                return text.left < box.left || text.right > box.right || text.bottom > box.bottom
                    || one.scrollWidth > one.clientWidth + 1;
            })""",
        )
        assert cut == [False] * count
        assert ana.page.evaluate("document.documentElement.scrollWidth") == width

    width = device["viewport"]["width"]
    bots = [{"player": "easy", "name": name} for name in LONG_NAMES[1:]]
    token = server.open({"player": "person", "name": LONG_NAMES[0]}, *bots)
    ana = visitor(f"/table#{token}", device)
    ana.wait("asking")
    check(".seat b:not(.card b)", 6)
    play_on(server.sit(token))
    ana.reload("match_over")
    check("#headline, #scores bdi", 7)
    ana.page.goto(f"{server.url}/replay#{token}")
    ana.see("can work out")
    check(".who b, #choice h2, #beliefs h2", 8)


def test_a_match_ends_with_the_standings(visitor, server):
    watcher = server.sit(server.open("easy", "medium", "easy", rounds=3, rules={"ranks": 7}))
    while watcher.until(lambda now: "result" in now)["phase"] == "round_over":
        move = watcher.now["move"]
        watcher.send("ready", move=move)
        watcher.until(lambda now, move=move: now["move"] > move)
    ana = visitor(f"/table#{watcher.token}")
    ana.see("Final standings")
    rounds = server.records(watcher.token)
    shares = [record.game().win_shares() for record in rounds]
    wins = [round(sum(seat), 6) for seat in zip(*shares, strict=True)]
    expected = [
        [
            f"{1 + sum(other > wins[seat] for other in wins)}.",
            rounds[0].names[seat],
            watcher.now["result"]["wins"][seat],
            str(sum(record.books[seat] for record in rounds)),
        ]
        for seat in sorted(range(3), key=lambda seat: -wins[seat])
    ]
    rows = ana.page.locator("#scores tbody tr").all()
    assert [row.locator(".place, bdi, td").all_text_contents() for row in rows] == expected
