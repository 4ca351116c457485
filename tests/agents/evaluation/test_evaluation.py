"""`evaluate`: which games it plays, how it counts them, and how far its interval can be trusted."""

import dataclasses

import gymnasium
import numpy as np
import pytest
from scipy import stats

import gofish_env
from gofish_agents import Pool, evaluate
from gofish_agents.evaluation import measuring
from gofish_agents.evaluation.results import SHARE, Totals
from gofish_agents.play.seating import WHOLE_WIN
from gofish_env import Game, GoFishError, Rules, read_records
from tests.policies import random_policy
from tests.reference import ReferenceGame
from tests.variants import VARIANTS, Dice


class Fixed:
    """Always makes the legal ask at one place in the list."""

    def __init__(self, place=0):
        self.place, self.name = place, f"fixed {place}"

    def act(self, view, rng):
        return view.legal_actions()[self.place]


@pytest.fixture
def recorded(tmp_path):
    def run(*arguments, **keywords):
        result = evaluate(
            *arguments, **keywords, by_deal=True, record=tmp_path / "games.jsonl", overwrite=True
        )
        return result, list(read_records(tmp_path / "games.jsonl"))

    return run


def replayed(record):
    reference = ReferenceGame(record.rules, record.deck, record.dealer)
    for action in record.actions:
        reference.step(action)
    assert reference.over
    return reference


@pytest.mark.parametrize(
    "rules",
    [*VARIANTS.values(), Rules(ranks=2, suits=2, book_size=2, hand_size=2), Rules(hand_size=26)],
    ids=[*VARIANTS, "often_no_ask", "one_seat_never_asks"],
)
def test_a_result_is_the_plain_count_of_every_deal_from_every_seat(rules, recorded):
    players, deals = rules.players, 8
    result, records = recorded("memory", "random", rules, deals * players)
    decks = np.array([record.deck for record in records]).reshape(deals, players, -1)
    assert (decks == decks[:, :1]).all()
    seats = [record.names.index("memory-v0") for record in records]
    assert seats == [*range(players)] * deals
    games = list(zip(map(replayed, records), seats, strict=True))
    shares = np.array([game.win_shares()[seat] for game, seat in games])
    assert (result.games, result.deals) == (deals * players, deals)
    assert result.win_share == pytest.approx(shares.mean())
    assert result.by_seat == pytest.approx(shares.reshape(deals, players).mean(axis=0))
    assert result.by_deal == pytest.approx(shares.reshape(deals, players).mean(axis=1))
    assert result.mean_books == pytest.approx(np.mean([game.books[seat] for game, seat in games]))
    assert result.ties == ((shares > 0) & (shares < 1)).sum()
    assert result.stalls == sum(game.quiet_asks >= rules.stall_limit for game, _ in games)
    assert result == evaluate("memory", "random", rules, deals * players)


def test_opponents_sit_clockwise_from_the_agent(recorded):
    _, records = recorded("random", [Fixed(0), Fixed(-1)], players=3, games=3)
    for seat, record in enumerate(records):
        game = Game(record.rules, deck=record.deck)
        for action in record.actions:
            if game.turn != seat:
                assert action == game.legal_actions()[0 if game.turn == (seat + 1) % 3 else -1]
            game.step(action)
        assert record.names[(seat + 1) % 3] == "fixed 0"


def test_deterministic_players_that_stall_are_stopped_and_counted():
    result = evaluate(Fixed(), Fixed(), games=8, must_hold=False, stall_limit=20)
    assert result.stalls == 8
    assert result.win_share == 0.5


@pytest.mark.parametrize(("games", "players", "played"), [(1, 2, 2), (10, 3, 12), (12, 6, 12)])
def test_games_are_rounded_up_to_whole_rotations(games, players, played):
    done = []
    assert evaluate("random", games=games, players=players, progress=done.append).games == played
    assert sum(done) == played


@pytest.mark.parametrize(
    "agent",
    ["memory:recall=0.5", random_policy(sample=True), Dice()],
    ids=["bot", "policy", "python"],
)
def test_a_result_is_the_same_at_any_thread_count_and_batch_size(agent, monkeypatch):
    expected = evaluate(agent, games=46, seed=7, by_deal=True)
    assert evaluate(agent, games=46, seed=7, threads=3) == expected
    monkeypatch.setattr(measuring, "deals_at_once", lambda agents: 5)
    again = evaluate(agent, games=46, seed=7, threads=2, by_deal=True)
    assert (again, again.by_deal.tolist()) == (expected, expected.by_deal.tolist())
    assert dataclasses.replace(evaluate(agent, games=46, seed=8), seed=7) != expected


def test_a_seed_gives_any_agents_the_same_deals_and_no_environment_deals_them(recorded):
    def decks(agent, seed):
        return [tuple(record.deck) for record in recorded(agent, games=40, seed=seed)[1]]

    assert decks("random", 0) == decks("expert", 0)
    evaluated = {*decks("random", 0), *decks("random", 1)}
    assert len(evaluated) == 40
    trained = set()
    for seed in range(2):
        for env in (gymnasium.make("GoFish-v0"), gofish_env.env()):
            for game in range(40):
                env.reset(seed=None if game else seed)
                trained.add(tuple(env.game.deck))
    assert len(trained) == 80
    assert not trained & evaluated


def interval_of(shares):
    totals, outcomes = Totals(shares.shape[1]), np.zeros((3, *shares.shape), np.int64)
    outcomes[SHARE] = shares * WHOLE_WIN
    totals.add(outcomes)
    return totals.result("agent", (), Rules(players=shares.shape[1]), 0).ci95


@pytest.mark.parametrize("together", [0, 0.5, 1])
def test_the_interval_is_clustered_by_deal(together):
    rng = np.random.default_rng(0)
    shares = rng.random((5000, 4)) < 0.3
    shares[: int(5000 * together)] = shares[: int(5000 * together), :1]
    by_deal = shares.mean(axis=1)
    expected = stats.t.interval(0.95, 4999, by_deal.mean(), stats.sem(by_deal))
    assert interval_of(shares) == pytest.approx(expected, abs=3e-4)


@pytest.mark.parametrize(("deals", "share"), [(10, 0.5), (30, 0.9), (200, 0.02), (200, 0.6)])
def test_the_interval_covers_a_known_share(deals, share):
    rng = np.random.default_rng(0)
    # Each deal has its own luck, which both of its games share.
    luck = rng.beta(2 * share, 2 * (1 - share), (1000, deals, 1))
    ends = np.array([interval_of(shares) for shares in rng.random((1000, deals, 2)) < luck])
    assert 0.925 <= np.mean((ends[:, 0] <= share) & (share <= ends[:, 1])) <= 0.99


def test_the_interval_covers_the_fair_share_between_equals():
    ends = np.array([evaluate("memory", games=150, players=3, seed=s).ci95 for s in range(400)])
    assert 0.92 <= np.mean((ends[:, 0] <= 1 / 3) & (ends[:, 1] >= 1 / 3)) <= 0.98


def test_the_interval_is_not_empty_when_every_game_is_won():
    low, high = interval_of(np.ones((50, 2)))
    assert (low, high) == (pytest.approx(0.925, abs=0.005), 1)
    assert interval_of(np.ones((1, 2))) == (0, 1)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"games": 0}, "games must be"),
        ({"games": 2.5}, "games must be"),
        ({"games": 10**9, "by_deal": True}, "to 100,000,000"),
        ({"seed": -1}, "seed must be"),
        ({"threads": 0}, "threads must be"),
        ({"vs": ["random", "memory"]}, "2 opponents were named"),
        ({"vs": Pool({"random": 1})}, "name the opponents"),
        ({"vs": "memroy"}, "Did you mean 'memory'"),
    ],
)
def test_bad_arguments_are_named(keywords, message):
    with pytest.raises(GoFishError, match=message):
        evaluate("random", **keywords)
