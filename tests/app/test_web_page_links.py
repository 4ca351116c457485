"""Links that go astray, and the right person in each seat, in real Chromium."""

import pytest

from tests.app.table_browser import OTHER_NAME, SMALL_PHONE
from tests.app.table_server import PATIENCE, play_on, running

ANA, BEN, CY = ({"player": "person", "name": name} for name in ("Ana", "Ben", "Cy"))
SHORT = {"ranks": 5, "hand_size": 3}


@pytest.fixture(scope="module")
def server():
    """As under `--host 0.0.0.0`, other devices are given another origin than 127.0.0.1."""
    waits = {"return_seconds": PATIENCE, "patience_seconds": PATIENCE}
    with running(other_hosts=(OTHER_NAME,), **waits) as server:
        server.shared = f"http://{OTHER_NAME}:{server.port}"
        server.config.app.state.shared_address = server.shared
        yield server


@pytest.mark.parametrize("name", ["127.0.0.1", "localhost", OTHER_NAME])
def test_a_host_who_opens_an_invitation_at_any_address_is_told_whose_it_is(visitor, server, name):
    token = server.open(ANA, BEN)
    ana = visitor(f"/table#{token}")
    invitation = ana.page.get_by_label("Link for Ben").input_value()
    assert invitation == server.shared + server.link(token, 1)
    ana.page.goto(invitation.replace(OTHER_NAME, name))
    ana.see("This is Ben's link")
    assert (len(ana.heard("welcome")), server.table(token).seats[1].stays) == (1, 0)
    if name == "127.0.0.1":
        ana.page.get_by_role("link", name="Back to your seat").click()
    else:
        ana.page.go_back()
    assert ana.page.get_by_label("Link for Ben").input_value() == invitation


def test_the_hosts_own_link_and_a_replays_work_on_other_devices(visitor, server):
    host = server.sit(server.open(ANA, "easy", rules=SHORT))
    play_on(host)
    ana = visitor(f"/table#{host.token}")
    ana.press("Players")
    ana.page.get_by_text("Move to another device").click()
    own = ana.page.get_by_label("Your own link").input_value()
    assert own == f"{server.shared}/table#{host.token}"
    ana.page.goto(f"{server.url}/replay#{host.token}&move=2&seat=1")
    ana.see("2 of")
    ana.press("Share")
    replay = ana.page.get_by_label("Link to this position").input_value()
    assert replay == f"{server.shared}/replay#{host.welcome['table']}&game=1&move=2&seat=1"
    phone = visitor(own, SMALL_PHONE)
    phone.wait("match_over")
    phone.page.goto(replay)
    phone.see("2 of")
    phone.press("Share")
    phone.press("Copy link")
    phone.see("Copied")


@pytest.mark.parametrize("wrong", [0, 2], ids=["the host's", "another friend's"])
def test_a_friend_who_opened_a_wrong_address_gets_their_own_seat(visitor, server, wrong):
    token = server.open(ANA, BEN, CY)
    owner = visitor(server.link(token, wrong))
    if wrong:
        owner.sit_down()
    owner.wait("waiting")
    ben = visitor(owner.page.url)
    owner.press("Play here")
    ben.see("Your seat has been opened somewhere else")
    ben.page.goto(server.url + server.link(token, 1))
    ben.sit_down().wait("waiting")
    assert ben.heard("welcome")[-1]["you"] == 1
    ben.page.goto(server.url)
    ben.see("With Ana and Cy")
    assert ben.page.locator(".my-table").count() == 1


def test_a_friend_who_still_has_the_hosts_seat_can_swap_it_for_their_own(visitor, server):
    token = server.open(ANA, BEN)
    ben = visitor(f"/table#{token}")
    ben.wait("waiting")
    ben.page.goto(server.url + server.link(token, 1))
    ben.see("You already have Ana's seat")
    ben.press("I am not Ana")
    ben.sit_down().wait("waiting")
    assert ben.heard("welcome")[-1]["you"] == 1
    assert token not in "".join(ben.frames[-2:])  # he stands in as host, and is not shown it
    assert "opened Ana's seat by mistake" in server.sit(token).now["notes"][0]


def test_an_invitation_that_is_given_up_is_free_for_its_owner(visitor, server):
    token = server.open(ANA, BEN, CY)
    ana = server.sit(token)
    cy = visitor(server.link(token, 1)).sit_down()
    cy.press("I am not Ben")
    cy.press("Leave the seat")
    cy.see("You have left that seat")
    assert "invite" in ana.until(lambda now: now["announced"])["seats"][1]
    cy.page.goto(server.url + server.link(token, 2))
    cy.sit_down()
    visitor(server.link(token, 1)).sit_down().wait("playing")
    cy.wait("playing")
    assert cy.heard("welcome")[-1]["you"] == 2


def test_only_the_browser_that_has_a_seat_can_give_it_up(server):
    ana = server.sit(server.open(ANA, BEN))
    invite = ana.now["seats"][1]["invite"]
    for _ in range(2):
        server.sit(f"{invite}.ben?claim=true")
    seat = server.table(ana.token).seats[1]
    for key in (invite, f"{invite}.ana.2", f"{invite}.ben.1", f"{invite}.ben.x", "none.ben.2"):
        assert server.http.post(f"/api/seats/{key}/give_up").status_code == 200
        assert seat.visit, key
    server.http.post(f"/api/seats/{invite}.ben.2/give_up")
    assert (seat.visit, seat.stays) == (None, 0)


def test_a_link_with_punctuation_after_it_works_as_the_clean_one_does(visitor, server):
    def paste(who, link):
        who.page.goto("about:blank")
        who.page.goto(link)

    token = server.open(ANA, BEN)
    server.sit(token)
    invitation = server.url + server.link(token, 1)
    ben = visitor(f"{invitation}.").sit_down()
    ben.wait("playing")
    address = ben.page.url
    other = visitor(f"{invitation}.")
    other.see("It has been claimed in another browser")
    for junk in (").", "%20", "_", "…", "%"):
        paste(other, invitation + junk)
        other.see("It has been claimed in another browser")
    paste(other, f"{address},")
    other.wait("playing")
    assert (other.page.url, server.table(token).announced) == (address, 0)


def test_a_replays_address_gives_the_view_that_was_meant_or_a_reason(visitor, server):
    host = server.sit(server.open(ANA, "easy", rules=SHORT, rounds=2))
    play_on(host)
    host.ready()
    host.until(lambda now: "result" not in now)
    start = f"{server.url}/replay#{host.welcome['table']}"
    friend = visitor(f"{start}.")
    friend.see("0 of")
    for ending, expected in {
        "&move=1&seat=1.": "1 of",
        "%26move%3D2%26seat%3D1).": "2 of",
        "&game=3&seat=1": "Game 3 has not finished",
        "&game=1&move=999": "and not 999",
        "&seat=2": "Game 1 has no seat 2",
        "&seat=": "cannot be read at “seat=”",
        "&amp;seat=1": "cannot be read at “amp;seat=1”",
        "?seat=1": "cannot be read",
    }.items():
        friend.page.goto("about:blank")
        friend.page.goto(start + ending)
        friend.see(expected)
        assert friend.page.locator(".opponents .open").count() == 0, ending
        if expected.endswith(" of"):
            assert friend.page.input_value("#viewer") == "1"
        else:
            assert not friend.page.is_visible("#board"), ending


def test_a_link_ends_only_after_a_confirmation(visitor, server):
    host, ben = server.friends()
    server.hang_up(ben)
    ana = visitor(f"/table#{host.token}", SMALL_PHONE)
    ana.press("Players")
    for button in ("Make a new link for Player 2", "Replace my link", "I am not Player 1"):
        ana.press(button)
        assert ana.in_view(".question :is(h2, button)")
        ana.page.keyboard.press("Enter")  # the focus starts on Cancel
        ana.page.locator(".question").wait_for(state="detached")
    ana.page.fill("#my-name", "Anna")
    ana.press("Change")
    ana.see("Anna")  # so the server has had all that the page sent before
    seats = server.table(host.token).seats
    assert [seat.tokens for seat in seats] == [[host.token], [ben.token]]
    ana.press("Make a new link for Player 2")
    ana.press("Make a new link")
    assert ben.token not in ana.page.get_by_label("Link for Player 2", exact=True).input_value()


def test_a_late_friend_is_announced_as_joining(visitor, server):
    token = server.open(ANA, BEN)
    ana = visitor(f"/table#{token}")
    ana.press("Let a bot play for Ben")
    ana.wait("asking")
    server.sit(f"{server.table(token).seats[1].token}.ben?claim=true")
    ana.see("Ben has joined the table.")
    assert server.table(token).announced == 1
