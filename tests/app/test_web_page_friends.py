"""Friends who leave, return, lose their links and keep the table waiting, in real Chromium."""

import json

import pytest
from websockets.exceptions import ConnectionClosed

from gofish_app.web.settings import ServerSettings
from gofish_env import read_records
from tests.app.table_browser import SMALL_PHONE
from tests.app.table_server import PATIENCE, play_on, running, wait_until

ANA, BEN = ({"player": "person", "name": name} for name in ("Ana", "Ben"))
SHORT = {"ranks": 5, "hand_size": 3}


@pytest.fixture(scope="module")
def server():
    with running(return_seconds=PATIENCE, patience_seconds=PATIENCE) as server:
        yield server


def test_when_the_host_closes_the_tab_another_player_becomes_host(visitor, server, shorten):
    token = server.open(ANA, BEN)
    ana, ben = visitor(f"/table#{token}"), visitor(server.link(token, 1)).sit_down()
    ben.see("Waiting for Ana")
    assert not ben.page.locator("#stuck").is_visible()
    shorten("return_seconds")
    ana.page.close()
    ben.see("You are now the host.")
    ben.press("Let a bot play")
    ben.wait("asking")
    server.sit(token)
    ben.see("Ana is now the host.")


def test_whoever_is_kept_waiting_can_seat_a_bot_though_the_new_host_does_nothing(
    visitor, server, shorten
):
    token = server.open(ANA, BEN, "person")
    ana, _ = server.sit(token), server.sit(server.table(token).seats[1].token)
    cy = visitor(server.link(token, 2)).sit_down()
    cy.see("Waiting for Ana")
    shorten("return_seconds")
    ana.socket.close()
    cy.see("Ben is now the host.")
    cy.press("Let a bot play")
    cy.see("Waiting for Ben")


def test_a_browser_whose_seat_has_moved_to_its_owner_can_take_its_own(server):
    host = server.sit(server.open(ANA, BEN, "person"))
    bens, own = (seat["invite"] for seat in host.now["seats"][1:])
    server.sit(f"{bens}.cy?claim=true")
    opening = f"{own}.cy?claim=true&others={bens}.cy.1"
    assert json.loads(server.connect(opening).recv(PATIENCE))["own"] == bens
    server.sit(f"{bens}.ben?insist=true")
    assert server.sit(opening).seat == 2


@pytest.mark.parametrize("seat", [0, 1], ids=["host", "guest"])
def test_anyone_can_replace_their_own_link_and_play_on(visitor, server, seat):
    table = server.table(server.open(ANA, BEN, dealer=1 - seat))
    other, old = server.sit(table.seats[1 - seat].token), table.seats[seat].token
    player = visitor(f"/table#{old}")
    if seat:
        player.sit_down()
    player.wait("asking")
    hand = player.hand()
    player.double_click("Players")
    player.double_click("Replace my link")
    player.double_click("Replace it")
    player.see("the old one no longer works")
    with pytest.raises(ConnectionClosed, match="4410"):
        server.connect(old).recv(PATIENCE)
    assert old not in player.page.url
    player.reload("asking")
    assert (player.hand(), table.announced) == (hand, 1)
    assert "has replaced their own link" in other.until(lambda now: now["announced"])["notes"][0]
    assert table.seats[seat].token not in "".join(other.heard)


@pytest.mark.parametrize("arrives", [False, True], ids=["before it arrives", "before its use"])
def test_a_connection_that_drops_as_a_link_is_replaced_loses_no_table(visitor, server, arrives):
    old, online = server.open(ANA, "easy"), [True]

    def network(route):
        def pass_on(message):
            is_link = "link" in json.loads(message)
            if is_link:
                online.clear()
            if arrives or not is_link:
                route.send(message)
            if is_link and not arrives:
                route.close(code=4000)

        route.connect_to_server().on_message(pass_on) if online else route.close(code=4000)

    ana = visitor(f"/table#{old}", prepare=lambda page: page.route_web_socket("**", network))
    ana.wait("asking")
    hand = ana.hand()
    ana.press("Players")
    ana.press("Replace my link")
    ana.press("Replace it")
    ana.wait("lost")
    assert ana.page.text_content("#link-replaced") == ""
    ana.page.goto(server.url)
    online.append(True)
    ana.page.get_by_role("link", name="Back to your table").click()
    ana.wait("asking")
    assert (ana.hand(), old not in ana.page.url) == (hand, arrives)
    assert server.table(old).seats[0].opens_with(old) != arrives


def test_a_player_who_was_away_sees_how_the_match_ended_and_who_played(visitor, server):
    ana, ben = server.friends(rules=SHORT, dealer=0)
    server.hang_up(ben)
    ana.send("hand_over", seat=1)
    play_on(ana)
    (record,) = server.records(ana.token)
    asks = sum(record.game(move).turn == 1 for move in range(len(record.actions)))
    ana.ready()
    ana.until(lambda now: "result" not in now)
    page = visitor(f"/table#{ben.token}", SMALL_PHONE)
    page.press("It is mine: move it here")
    page.see("While you were away")
    assert page.in_view("#missed tr, #missed-dialog .button")
    assert page.page.inner_text("#missed-round") == "Game 1"
    rows = [page.page.locator(f"#missed [data-seat='{seat}']") for seat in (0, 1)]
    assert [int(row.locator("td").inner_text()) for row in rows] == list(record.books)
    marks = [row.locator("small").all_inner_texts() for row in rows]
    assert marks == [[], [f"medium bot stood in for {asks} asks"]]
    page.press("Carry on")
    wait_until(lambda: page.page.evaluate("1") and not server.table(ana.token).seats[1].missed)
    page.reload("asking", "playing")
    assert not page.page.is_visible("#missed")


def test_a_double_click_is_one_press_and_no_error(visitor, server):
    token = server.open(ANA, BEN, "person", "person")
    table, ana = server.table(token), visitor(f"/table#{token}")
    ana.wait("waiting")
    ana.page.evaluate("""() => {
        const send = WebSocket.prototype.send;
        window.sent = [];
        WebSocket.prototype.send = function (text) {
            sent.push(JSON.parse(text).type);
            send.call(this, text);
        };
    }""")
    ana.double_click("Let a bot play for Ben")
    ana.see("medium bot standing in")
    ana.page.fill("#my-name", "Anna")
    ana.double_click("Change")
    ana.see("Anna")
    ana.double_click("Let a bot play for Player 3")
    ana.double_click("Let a bot play for Player 4")
    ana.double_click("Hint")
    ana.see("would ask")
    assert ana.page.evaluate("sent") == ["hand_over", "rename", "hand_over", "hand_over", "hint"]
    assert (ana.heard("refused"), table.started) == ([], True)


def test_a_connection_that_dies_without_closing_shows_within_five_seconds(visitor, server, shorten):
    shorten("ping_seconds", ServerSettings.ping_seconds)
    alive = [True]

    def network(route):
        far = route.connect_to_server()
        route.on_message(lambda message: alive and far.send(message))

    def prepare(page):
        page.route_web_socket("**", network)
        page.clock.install(time=0)
        page.clock.pause_at(10**6)

    ana = visitor(f"/table#{server.open(ANA, 'easy')}", prepare=prepare)
    ana.see("Your turn!")
    alive.clear()
    ana.page.clock.run_for(5000)
    assert ana.in_view("#connection")
    assert "Your turn" not in ana.page.inner_text("body")
    alive.append(True)
    ana.page.clock.run_for(1000)
    ana.see("Your turn!")


def test_a_device_that_comes_back_online_leaves_the_seat_to_the_newer_one(visitor, server):
    token, online, routes = server.open(ANA, BEN, dealer=0), [True], []
    server.sit(token)

    def network(route):
        routes.append(route)
        route.connect_to_server() if online else route.close(code=4000)

    phone = visitor(
        server.link(token, 1), prepare=lambda page: page.route_web_socket("**", network)
    )
    phone.sit_down().wait("asking")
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
    ben, cy = visitor(invitation).sit_down(), server.sit(server.table(token).seats[2].token)
    ben.wait("playing")
    hand = ben.hand()
    ben.page.goto(server.url)
    ana.press("Players")
    ana.page.get_by_label("Make a new link for Ben").wait_for()
    assert ana.page.locator("#people-list .link-to-copy").count() == 0

    ana.page.goto(invitation)
    ana.see("This is Ben's link")
    assert ana.page.get_by_role("button").all_inner_texts() == ["I am not Ana"]
    scenes = [json.loads(frame).get("scene") for frame in ana.frames]
    assert {scene["hands"][1] for scene in scenes if scene} == {None}
    ana.page.get_by_role("link", name="Back to your seat").click()
    ana.wait("asking", "playing")
    ana.press("Players")
    ana.press("Make a new link for Ben")
    ana.press("Make a new link")
    told = "Ana has made a new link for Ben's seat."
    assert cy.until(lambda now: now["announced"])["notes"] == [told]
    ben.page.goto(invitation)
    ben.see("This link has been replaced")
    ben.page.goto(ana.page.get_by_label("Link for Ben", exact=True).input_value())
    ben.sit_down().wait("playing")
    assert ben.hand() == hand
    assert told in ben.page.locator("#news").inner_text()


def test_an_invitation_returns_its_own_browser_and_moves_to_another_only_openly(visitor, server):
    token = server.open(ANA, BEN)
    ana, invitation = server.sit(token), server.link(token, 1)
    phone = visitor(invitation).sit_down()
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


def test_the_record_says_which_asks_a_stand_in_made(visitor, server, gofish):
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
    told = gofish("replay", download.value.path()).out
    assert 0 < told.index("memory-v0 plays for Player 2.") < told.index("Player 2 is back.")
    stood_in = f"medium bot stood in for {returned_at - taken_at} ask"
    assert stood_in in page.page.inner_text("#scores [data-seat='1']")
    page.page.goto(f"{server.url}/replay#{table.id}")
    page.press("End")
    page.see("Game over")
    assert sum("(medium bot)" in line for line in page.log()) == returned_at - taken_at
