"""Playing through the server: seats, matches, hints, records and replays."""

import json
import os
import threading
import types

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed

import gofish_agents
from benchmarks import tables as benchmark
from gofish_agents.loading import pinned
from gofish_app.table import match
from gofish_app.table.players import NamedAgent
from gofish_env import FORFEIT, Game, GameRecord, GoFishError, Rules
from tests.app.table_server import PATIENCE, play_on, running
from tests.policies import random_policy

pytestmark = pytest.mark.usefixtures("known_decks")


@pytest.fixture(scope="module")
def server():
    with running() as server:
        yield server


def test_a_match_rotates_the_deal_waits_for_everyone_and_can_be_played_again(server):
    host, guest = server.friends("hard", rounds=2, dealer=0, rules={"ranks": 6})
    assert (host.now["title"], host.now["turn"]) == ("Round 1 of 2", 1)
    assert "not over" in host.refused("ready", move=host.now["move"])
    for phase in ("round_over", "match_over"):
        play_on(host, guest)
        move = host.now["move"]
        assert host.now["phase"] == guest.now["phase"] == phase
        host.send("ready", move=move)
        assert guest.until(lambda now: now["seats"][0]["ready"])["result"]["awaited"] == [1]
        guest.send("ready", move=move)
        host.until(lambda now, move=move: now["move"] > move)
    records = server.records(guest.token)
    assert [(each.dealer, each.over) for each in records] == [(0, True), (1, True)]
    assert records[1].about == {"round": 2, "agents": [None, None, pinned("hard")]}
    assert host.now["title"] == "Round 1 of 2"
    assert [step["seat"] for step in host.steps() if step["kind"] == "deal"] == [0, 1, 2]
    asks = [step for step in guest.steps() if step["kind"] == "ask"]
    assert len(asks) == sum(len(record.actions) for record in records)


def test_a_game_that_ends_at_the_deal_has_a_result_and_a_record(server, monkeypatch):
    monkeypatch.setattr(match, "shuffled", lambda *_: [0, 4, 1, 5, 2, 6, 3, 7])
    host = server.sit(server.open("person", "easy", rules={"ranks": 2, "hand_size": 4}))
    assert host.now["result"]["sentences"] == ["You and Finn share the game with 1 book."]
    assert server.records(host.token)[0].books == (1, 1)


def test_with_no_people_the_host_watches(server):
    host = server.sit(server.open(*["easy"] * 6, rules={"ask": "card", "must_hold": False}))
    host.until(lambda now: "result" in now)
    kinds = [step["kind"] for step in host.steps()]
    assert (kinds[0], kinds.count("ask")) == ("deal", host.now["move"] - 1)
    assert host.now["move"] > 200
    assert not any("You" in step["text"] for step in host.steps())
    assert "not a person's" in host.refused("take_back")


def test_a_link_returns_to_its_seat_and_shuts_out_the_older_browser(server):
    host, guest = server.friends()
    play_on(host, guest, asks=5)
    again = server.sit(guest.token)
    assert (again.seat, again.now["scene"], again.now["steps"]) == (1, guest.now["scene"], [])
    assert [line["text"] for line in again.now["log"]] == [step["text"] for step in guest.steps()]
    with pytest.raises(ConnectionClosed, match="4409"):
        guest.next("nothing")
    play_on(host, again)


def test_the_host_hands_an_abandoned_seat_to_a_bot_until_its_player_returns(server):
    host, guest = server.friends(dealer=0)
    for client, seat in ((guest, 0), (host, 1), (host, 0)):
        assert "once they have left" in client.refused("hand_over", seat=seat)
    for seat in (-1, 2):
        assert "not a person's" in host.refused("hand_over", seat=seat)
    guest.socket.close()
    host.until(lambda now: not now["seats"][1]["here"])
    host.send("hand_over", seat=1)
    assert host.until(lambda now: "asks" in now)["seats"][1]["bot"] == "medium bot"
    assert server.sit(guest.token).now["seats"][1]["bot"] is None


def test_a_player_who_keeps_the_table_waiting_can_lose_the_seat_and_take_it_back():
    with running(patience_seconds=0) as server:
        host, guest = server.friends(dealer=0)
        host.send("hand_over", seat=1)
        guest.until(lambda now: now["turn"] == 0)
        guest.send("take_back")
        guest.until(lambda now: now["seats"][1]["bot"] is None)
        assert "once they have left" in host.refused("hand_over", seat=1)


def test_anyone_can_seat_a_bot_for_a_host_who_keeps_the_table_waiting():
    with running(patience_seconds=0) as server:
        _, guest = server.friends()
        assert guest.now["stuck"] == [0]
        guest.send("hand_over", seat=0)
        assert guest.until(lambda now: "asks" in now)["host"] == 1


def test_a_guest_can_start_a_game_whose_host_keeps_everyone_waiting_for_another():
    with running(patience_seconds=0) as server:
        host = server.sit(server.open("person", "person", "person"))
        guest = server.sit(host.now["seats"][1]["invite"])
        assert [seat["replaceable"] for seat in guest.now["seats"]] == [False, False, True]
        guest.send("hand_over", seat=2)
        guest.until(lambda now: now["phase"] == "playing")


def test_a_request_that_has_been_met_already_is_no_error(server):
    host, guest = server.friends(rules={"ranks": 5, "hand_size": 3}, rounds=2)
    server.hang_up(guest)
    host.send("take_back")
    host.send("hand_over", seat=1)
    host.send("hand_over", seat=1)
    play_on(host)
    host.ready()
    host.ready()
    host.send("ping")
    host.next("pong")
    assert server.table(host.token).match.round == 2


def test_a_missed_match_is_shown_in_place_of_the_rounds_that_follow_it(server):
    host, guest = server.friends(rules={"ranks": 5, "hand_size": 3}, rounds=2)
    server.hang_up(guest)
    host.send("hand_over", seat=1)
    results = []
    for _ in range(3):
        play_on(host)
        results.append(host.now["result"])
        host.ready()
        host.until(lambda now: "result" not in now)
    missed = server.sit(guest.token).now["missed"]
    assert "missed" not in host.now
    assert missed["over"]
    for part in ("wins", "books", "stand_ins"):
        assert missed[part] == results[1][part]


def test_a_friend_who_never_comes_can_be_replaced(server):
    host = server.sit(server.open("easy", "person", "person"))
    assert (host.seat, host.now["phase"], host.now.get("scene")) == (1, "waiting", None)
    host.send("hand_over", seat=2)
    host.until(lambda now: "asks" in now)


def test_the_hint_is_the_hard_bots_ask_with_the_odds_of_a_catch(server):
    host = server.sit(server.open("person", "easy"))
    host.send("hint", move=host.now["move"])
    hint, view = host.next("hint"), server.table(host.token).match.game.view(0)
    champion = gofish_agents.load("hard:sample=false", view.rules)
    assert champion.probabilities(view)[view.action(hint["target"], hint["want"])] > 0
    assert hint["text"].startswith("The hard bot would ask Finn for")
    missing = 4 - view.hand.count(hint["want"])
    in_the_stock = np.prod([(38 - card) / (45 - card) for card in range(missing)])
    assert hint["odds"] == pytest.approx(1 - in_the_stock, abs=0.07)


def test_hints_can_be_forbidden_and_are_the_hard_bots_under_any_rules(server):
    strict = server.sit(server.open("person", "easy", hints=False))
    assert "without hints" in strict.refused("hint", move=1)
    host = server.sit(server.open("person", "hard", rules={"ask": "card"}))
    host.send("hint", move=1)
    assert host.next("hint")["text"].startswith("The hard bot would ask Finn for the ")
    assert host.now["notes"] == []


def test_the_master_bot_plays_a_round_and_its_record_names_it(server):
    host = server.sit(server.open("person", "master", rules={"ranks": 5, "hand_size": 4}))
    play_on(host)
    assert server.records(host.token)[0].about["agents"][1] == pinned("master")


class Stuck:
    """The first of these to be asked waits until it is released."""

    thinking, release = threading.Event(), threading.Event()

    def act(self, view, rng):
        if not self.thinking.is_set():
            self.thinking.set()
            self.release.wait(PATIENCE)
        return view.legal_actions()[0]


class Broken:
    def act(self, view, rng):
        raise RuntimeError(f"my secret hand is {view.hand}")


class Counting:
    """Makes its first legal ask on its first turn, and its last one after that."""

    turns = 0

    def for_game(self):
        return Counting()

    def act(self, view, rng):
        self.turns += 1
        return view.legal_actions()[0 if self.turns == 1 else -1]


def named(name):
    return NamedAgent(f"{__name__}:{name}")


class Connected:
    """Like an agent with a client for some service, this one cannot be copied."""

    def __init__(self):
        self.lock = threading.Lock()

    def act(self, view, rng):
        return view.legal_actions()[0]


class Resigning:
    def act(self, view, rng):
        return FORFEIT


ready_made = Counting()
locked = types.SimpleNamespace(act=print, lock=threading.Lock())


def test_a_slow_agent_holds_up_only_its_own_table():
    Stuck.thinking.clear(), Stuck.release.clear()
    with running(agents=(named("Stuck"),), agent_seconds=PATIENCE) as server:
        held = server.sit(server.open("person", "agent-1", dealer=0))
        assert Stuck.thinking.wait(PATIENCE)
        play_on(server.sit(server.open("person", "agent-1", "hard")))
        assert "not your turn" in held.refused("ask", move=1, target=1, want=0)
        assert held.now["move"] == 1
        Stuck.release.set()
        play_on(held)


def test_an_agent_that_fails_loses_its_seat_and_gives_nothing_away(caplog):
    with running(agents=(named("Broken"),)) as server:
        host = server.sit(server.open("person", "agent-1", dealer=0))
        play_on(host)
    assert "Broken failed or took too long" in host.now["notes"][0]
    assert "secret" in caplog.text
    assert "secret" not in "".join(host.heard)


def test_an_agent_that_forfeits_loses_its_seat_and_the_round_goes_on():
    with running(agents=(named("Resigning"),)) as server:
        host = server.sit(server.open("person", "agent-1", dealer=0))
        assert "Resigning has forfeited" in host.until(lambda now: "asks" in now)["notes"][0]


def test_an_agent_that_never_answers_loses_its_seat():
    Stuck.thinking.clear(), Stuck.release.clear()
    with running(agents=(named("Stuck"),)) as server:
        token = server.open("person", "agent-1", dealer=0)
        object.__setattr__(server.table(token).settings, "agent_seconds", 0.01)
        assert server.sit(token).until(lambda now: "asks" in now)["seats"][1]["bot"] == "medium bot"
    Stuck.release.set()


def test_tables_never_share_an_agent_that_is_not_thread_safe():
    for source in (named("Counting"), named("ready_made")):
        assert source.for_another_thread().agent.player is not source.agent.player
    with running(agents=(named("Connected"),)) as server:
        host = server.sit(server.open("person", "agent-1", "agent-1", dealer=0))
        assert host.until(lambda now: "asks" in now)["notes"] == []
    with pytest.raises(GoFishError, match="name its class"):
        named("locked").for_another_thread()


@pytest.fixture(scope="module")
def reviewer(tmp_path_factory):
    path = tmp_path_factory.mktemp("run") / "policy.safetensors"
    random_policy(Rules(players=3), sample=True).save(path)
    game = Game(Rules(players=3), seed=0)
    while not game.over:
        game.step(game.legal_actions()[len(game.actions) % len(game.legal_actions())])
    record = GameRecord.of(game, ["Ana", "Ben", "Cy"])
    agents = (NamedAgent(str(path)), named("Counting"), NamedAgent("cheater"))
    with running(agents=agents) as server:

        def review(**position):
            return server.http.post("/api/replay", json={"record": record.to_line(), **position})

        yield types.SimpleNamespace(record=record, policy=agents[0].agent, review=review)


def test_the_replay_shows_an_agents_probabilities_and_the_movers_beliefs(reviewer):
    game, found = reviewer.record.game(12), reviewer.review(move=12, agent="agent-1").json()
    view, asks = game.view(game.turn), found["choice"]["asks"]
    assert found["scene"]["hands"] == [game.hand(seat) for seat in range(3)]
    probs = {view.action(ask["target"], ask["want"]): ask["chance"] for ask in asks}
    exact = reviewer.policy.probabilities(view)
    assert probs == pytest.approx({action: exact[action] for action in view.legal_actions()})
    played = [view.action(ask["target"], ask["want"]) for ask in asks if ask["played"]]
    assert played == [reviewer.record.actions[12]]
    odds = np.array(found["beliefs"]["odds"])
    assert odds[game.turn].nonzero()[0].tolist() == sorted(set(view.hand))
    assert all(odds[seat, card // 4] > 0 for seat in range(3) for card in game.hand(seat))


def test_the_replay_says_when_it_cannot_vouch_for_the_agent_that_played(reviewer):
    def caveat(**about):
        record = GameRecord.of(reviewer.record.game(), reviewer.record.names, about)
        return reviewer.review(record=record.to_line(), as_played=True).json()["caveat"]

    name = reviewer.policy.name
    for spelling in (name, os.path.dirname(name)):
        assert "does not say whether" in caveat(agents=[spelling] * 3)
    assert "does not offer it" in caveat(agents=["other"] * 3, fingerprints=["0"] * 3)
    assert caveat(agents=["other"] * 3, fingerprints=[NamedAgent(name).id.fingerprint] * 3) == ""


def test_the_replay_from_one_seat_shows_only_what_that_seat_knew(reviewer):
    turn = reviewer.record.game(12).turn
    other = reviewer.review(move=12, seat=(turn + 1) % 3, agent="hard").json()
    assert [hand is None for hand in other["scene"]["hands"]].count(True) == 2
    assert other["beliefs"]["seat"] == (turn + 1) % 3
    assert "choice" not in other
    assert "choice" in reviewer.review(move=12, seat=turn, agent="hard").json()
    assert "choice" not in reviewer.review(move=12, seat=turn, agent="agent-3").json()


def test_an_agent_with_only_act_is_counted_and_one_with_state_is_caught_up(reviewer):
    for move, place in ((0, 0), (12, -1)):
        choice = reviewer.review(move=move, agent="agent-2").json()["choice"]
        assert choice["trials"] >= 1
        assert choice["asks"][place]["chance"] == 1


def test_the_replay_ends_with_the_result_and_refuses_bad_positions(reviewer):
    moves, line = len(reviewer.record.actions), reviewer.record.to_line()
    assert reviewer.review(move=moves, agent="hard").json()["result"].startswith("Game over")
    edited = json.dumps({**json.loads(line), "dealer": 0})
    two = GameRecord.of(Game("tiny", seed=0)).to_line()
    for position in (
        *({"move": moves + 1}, {"move": -1}, {"seat": 3}, {"agent": "champion"}),
        *({"record": line[:-9]}, {"record": edited}, {"record": two, "agent": "agent-1"}),
    ):
        response = reviewer.review(**position)
        assert (response.status_code, [*response.json()]) == (400, ["error"]), position
        assert "safetensors" not in response.text


def test_the_benchmark_plays_through_the_real_command_kills_it_and_loses_nothing():
    report = benchmark.run(tables=4, seconds=1, think=0.01, seed=0, kills=1)
    assert (report["people"], report["lost_moves"]) == (6, 0)
    assert report["asks_by_people"] > 0
