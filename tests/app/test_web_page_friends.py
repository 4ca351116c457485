"""Friends who leave, return, lose their links and keep the table waiting, in real Chromium."""

import json

import pytest

from gofish_env import read_records
from tests.app.table_browser import SMALL_PHONE
from tests.app.table_server import PATIENCE, play_on, running, wait_until

ANA, BEN = ({"player": "person", "name": name} for name in ("Ana", "Ben"))
SHORT = {"ranks": 5, "hand_size": 3}


@pytest.fixture(scope="module")
def server():
    with running(return_seconds=PATIENCE, patience_seconds=PATIENCE) as server:
        yield server


@pytest.fixture
def shorten(server):
    """Make one of the server's waits brief for this test."""
    settings = vars(server.hall._settings)
    before = dict(settings)
    yield lambda name: settings.update({name: 0.2})
    settings.update(before)


def test_when_the_host_closes_the_tab_another_player_becomes_host(visitor, server, shorten):
    token = server.open(ANA, BEN)
    ana, ben = visitor(f"/table#{token}"), visitor(server.link(token, 1))
    ben.see("Waiting for Ana")
    assert not ben.page.locator("#stuck").is_visible()
    shorten("return_seconds")
    ana.page.close()
    ben.see("You are now the host.")
    ben.press("Let a bot play")
    ben.wait("asking")
    server.sit(token)
    ben.see("Ana is now the host.")


def test_a_device_that_comes_back_online_leaves_the_seat_to_the_newer_one(visitor, server):
    token, online, routes = server.open(ANA, BEN, dealer=0), [True], []
    server.sit(token)

    def network(route):
        routes.append(route)
        route.connect_to_server() if online else route.close(code=4000)

    phone = visitor(
        server.link(token, 1), prepare=lambda page: page.route_web_socket("**", network)
    )
    phone.wait("asking")
    online.clear()
    routes[-1].close(code=4000)
    phone.wait("lost")
    laptop = visitor(phone.page.url)
    laptop.wait("asking")
    assert laptop.hand() == phone.hand()
    online.append(True)
    phone.see("Your seat has been opened somewhere else")
    laptop.ask()
    laptop.wait("asking", "playing", move=2)
    phone.press("Play here")
    laptop.see("Your seat has been opened somewhere else")
    assert server.table(token).announced == 0


def test_a_reload_on_a_result_shows_it_again_though_everyone_else_is_ready(visitor, server):
    ana, ben = server.friends(rules=SHORT, rounds=2)
    play_on(ana, ben)
    page = visitor(f"/table#{ana.token}")
    _, move = page.wait("round_over")
    ben.send("ready", move=move)
    ben.until(lambda now: now["seats"][1]["ready"])
    result = page.page.locator("#result").inner_text()
    assert page.reload("round_over", "asking", "playing") == ["round_over", move]
    assert page.page.locator("#result").inner_text() == result
    page.press("Next round")
    page.see("Round 2 of 2")


def test_the_next_round_does_not_wait_long_for_someone_who_has_left(server, shorten, known_decks):
    ana, ben = server.friends(rules=SHORT, rounds=2)
    play_on(ana, ben)
    shorten("return_seconds")
    ana.send("ready", move=ana.now["move"])
    ben.socket.close()
    assert ana.until(lambda now: "result" not in now)["title"] == "Round 2 of 2"


def test_the_host_cannot_open_a_claimed_seat_but_can_replace_its_link(visitor, server):
    token = server.open(ANA, BEN, "person")
    ana = visitor(f"/table#{token}")
    invitation = ana.page.get_by_label("Link for Ben").input_value()
    ben, cy = visitor(invitation), server.sit(server.table(token).seats[2].token)
    ben.wait("playing")
    hand = ben.hand()
    ben.page.goto(server.url)
    ana.press("Players")
    ana.page.get_by_label("Make a new link for Ben").wait_for()
    assert ana.page.locator(".invite").count() == 0

    ana.page.goto(invitation)
    ana.see("This is Ben's seat")
    assert ana.page.get_by_role("button").count() == 0
    scenes = [json.loads(frame).get("scene") for frame in ana.frames]
    assert {scene["hands"][1] for scene in scenes if scene} == {None}
    ana.page.get_by_role("link", name="Back to your seat").click()
    ana.wait("asking", "playing")
    ana.press("Players")
    ana.press("Make a new link for Ben")
    told = "Ana has made a new link for Ben's seat."
    assert cy.until(lambda now: now["announced"])["notes"] == [told]
    ben.page.goto(invitation)
    ben.see("This link has been replaced")
    ben.page.goto(ana.page.get_by_label("Link for Ben", exact=True).input_value())
    ben.wait("playing")
    assert ben.hand() == hand
    assert told in ben.page.locator("#news").inner_text()


def test_an_invitation_returns_its_own_browser_and_moves_to_another_only_openly(visitor, server):
    token = server.open(ANA, BEN)
    ana, invitation = server.sit(token), server.link(token, 1)
    phone = visitor(invitation)
    phone.wait("playing")
    phone.page.goto(server.url)
    phone.page.goto(server.url + invitation)
    phone.wait("playing")
    laptop = visitor(invitation)
    laptop.see("everyone at the table will be told")
    assert (laptop.hand(), server.table(token).announced) == ([], 0)
    laptop.press("It is mine: move it here")
    laptop.wait("playing")
    assert ana.until(lambda now: now["announced"])["notes"] == [
        "Ben's seat has been opened in a new browser."
    ]
    laptop.press("OK")
    laptop.reload("playing")
    assert not laptop.page.locator("#news").is_visible()


def test_a_friend_who_keeps_the_table_waiting_brings_up_a_plain_offer(visitor, server, shorten):
    shorten("patience_seconds")
    token = server.open(ANA, BEN, dealer=0)
    ana = visitor(f"/table#{token}", SMALL_PHONE)
    ana.wait("waiting")
    ben = server.sit(server.table(token).seats[1].token)
    ana.see("Ben is keeping the table waiting.")
    assert ana.in_view("#stuck .primary")
    ana.press("Let a bot play")
    assert ben.until(lambda now: now["turn"] == 0)["seats"][1]["bot"] == "medium bot"
    ana.wait("asking")
    assert not ana.page.locator("#stuck").is_visible()


def test_the_record_says_which_asks_a_stand_in_made(visitor, server):
    ana, ben = server.friends(dealer=0)
    table = server.table(ana.token)
    game = table.match.game
    while game.turn == 0 or len(game.actions) < 4:
        play_on(ana, ben, asks=1)
    taken_at = len(game.actions)
    ben.socket.close()
    wait_until(lambda: not table.seats[1].visit)
    ana.send("hand_over", seat=1)
    play_on(ana, asks=0)
    returned_at, ben = len(game.actions), server.sit(ben.token)
    play_on(ana, ben)
    page = visitor(f"/table#{ana.token}")
    with page.page.expect_download() as download:
        page.page.get_by_role("link", name="Download the record").click()
    (record,) = read_records(download.value.path())
    own_again = next(at for at in range(returned_at, 999) if record.game(at).turn == 1)
    assert record.about["agents"] == [None, None]
    assert record.about["takeovers"] == [
        {"seat": 1, "from_action": taken_at, "agent": "memory-v0"},
        {"seat": 1, "from_action": own_again, "agent": None},
    ]
    page.page.goto(f"{server.url}/replay#{table.id}")
    page.press("End")
    page.see("Game over")
    assert sum("(memory-v0)" in line for line in page.log()) == returned_at - taken_at
