"""Search that plays its rollouts to the end, as search-v0 does."""

import pickle

import numpy as np
import pytest
from hypothesis import given

from gofish_agents import FunctionAgent, choose, evaluate, load
from gofish_agents.beliefs import sample_games
from gofish_agents.search import search, search_v0
from gofish_agents.search.rollouts import LEAD, SHARE, Rollouts
from gofish_env import Game, GoFishError, Rules
from tests.policies import random_policy
from tests.variants import any_rules, examples, seeds


def rng(seed=0):
    return np.random.default_rng(seed)


def play(agent, game, generator, moves=10**6):
    for _ in range(moves):
        if game.over:
            break
        game.step(choose(agent, game, generator))
    return game


@pytest.fixture
def spent(monkeypatch):
    """The number of rollouts in each batch that is played."""
    batches, real = [], Rollouts.play

    def counting(self, actions, deals):
        batches.append(len(actions) * deals)
        return real(self, actions, deals)

    monkeypatch.setattr(Rollouts, "play", counting)
    return batches


@examples(30)
@given(any_rules(), seeds)
def test_it_plays_legally_under_any_rules(rules, seed):
    game = Game(rules.replace(stall_limit=min(rules.stall_limit, 40)), seed)
    play(search_v0(30), game, rng(seed), 25)
    assert game.over or len(game.actions) == 25


def test_a_seed_reproduces_its_games_at_any_thread_count_and_after_pickling():
    agent = load("search-v0:rollouts=40")
    first = evaluate(agent, "expert", "small", games=80, seed=1)
    assert first == evaluate(pickle.loads(pickle.dumps(agent)), "expert", "small", 80, 1, threads=2)


def test_its_version_never_changes_its_play():
    game = play(load("search-v0"), Game(Rules(players=3), seed=0), rng(), 16)
    assert game.actions == [22, 22, 22, 10, 23, 0, 24, 22, 24, 12, 25, 17, 23, 15, 15, 12]


def test_games_that_look_alike_get_the_same_ask():
    game = play(load("memory"), Game(Rules(players=3), seed=2), rng(), 15)
    twins = [game, *sample_games(game.view(game.turn), 4, rng())]
    assert len({tuple(twin.deck) for twin in twins}) == 5
    for seed in range(5):
        assert len({choose(search_v0(200), twin, rng(seed)) for twin in twins}) == 1


@pytest.mark.parametrize("kind", ["bot", "policy with history"])
def test_a_rollout_ends_as_a_game_does_in_which_each_seat_gets_only_its_view(kind):
    rules = Rules.preset("small", players=3, hand_size=2)
    agent = load("memory") if kind == "bot" else random_policy(rules, "history", kind="flat")
    game = play(load("random"), Game(rules, seed=1), rng(), 1)
    view, action, generator = game.view(game.turn), game.legal_actions()[0], rng()

    def mean_books(player, games):
        samples = sample_games(view, games, generator)
        for sample in samples:
            sample.step(action)
        return np.mean([play(player, sample, generator).books[view.seat] for sample in samples])

    outcomes = Rollouts(view, agent, generator).play(np.array([action]), 4000)[0]
    books = (2 * outcomes[..., LEAD].mean() + rules.num_books) / 3
    assert books == pytest.approx(mean_books(agent, 600), abs=0.1)
    assert books != pytest.approx(mean_books(load("cheater"), 300), abs=0.1)


def test_every_ask_is_tried_on_the_same_deals_with_the_same_luck():
    game = Game(seed=0)
    twice = np.array(game.legal_actions()[:1] * 2)
    outcomes = Rollouts(game.view(0), load("random"), rng()).play(twice, 100)[0]
    assert np.array_equal(outcomes[:, 0], outcomes[:, 1])
    assert 0.2 < outcomes[..., SHARE].mean() < 0.8


@pytest.mark.parametrize("budget", [4, 7, 50, 600])
@pytest.mark.parametrize("rules", [Rules(), Rules(players=6, ask="card", must_hold=False)])
def test_it_spends_nearly_all_of_its_budget_and_never_more(rules, budget, spent):
    choose(search_v0(budget), Game(rules, seed=0), rng())
    assert 0.8 * budget <= sum(spent) <= budget


def test_a_forced_ask_or_a_certain_book_costs_no_rollouts(spent):
    forced = Game("tiny", deck=[0, 4, 1, 5, 2, 8, 3, 6, 7, 9, 10, 11])
    assert choose(search_v0(), forced, rng()) == 0
    # Seat 0 holds three aces and a two. Seat 1 then draws the last ace, and everyone sees it.
    rules = Rules(ranks=4, hand_size=4, show_draws=True)
    game = Game(rules, deck=[0, 8, 1, 9, 2, 12, 4, 13, 14, 3, 5, 6, 7, 10, 11, 15])
    game.step(1)
    game.step(2)
    assert game.legal_actions() == [0, 1, 3]
    assert choose(search_v0(), game, rng()) == 0
    assert not spent


def test_without_clear_evidence_it_makes_the_rollout_agents_ask(monkeypatch):
    def slight_edge(self, actions, deals):
        outcomes = np.zeros((deals, len(actions), 4))
        outcomes[:, 1:, SHARE] = np.resize([0.5, -0.5], deals)[:, None] + edge
        return outcomes, None

    game = Game(seed=0)
    usual = choose(load("expert"), game, rng())
    assert choose(search_v0(0), game, rng()) == usual
    monkeypatch.setattr(Rollouts, "play", slight_edge)
    edge = 0.01
    assert choose(search_v0(), game, rng()) == usual
    edge = 0.2
    assert choose(search_v0(), game, rng()) != usual


@pytest.mark.parametrize("make", [search_v0, search])
def test_more_rollouts_play_better_against_the_bot_that_it_rolls_out_with(make):
    rules = Rules(players=3, ranks=6, hand_size=4)
    few, many = (evaluate(make(budget, "greedy"), "greedy", rules, 300) for budget in (0, 150))
    assert few.ci95[1] < many.ci95[0]
    assert many.ci95[0] > 1 / 3


def test_its_name_holds_its_settings_and_loads_again(tmp_path):
    random_policy("tiny").save(tmp_path / "p.safetensors")
    for settings in ("", ":rollouts=9", f":rollouts=9,agent={tmp_path / 'p.safetensors'}"):
        assert load(f"search{settings}", "tiny").name == f"search-v3{settings}"
    named = load("search:rollouts=200,agent=memory").name
    assert named == "search-v3:rollouts=200,agent=memory-v0"
    assert load("search-v0:agent=champion").name == "search-v0:agent=champion-v3"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"agent": "cheater"}, "sees all cards"),
        ({"agent": "search"}, "not compiled"),
        ({"agent": FunctionAgent(lambda seen, masks: masks)}, "not compiled"),
        ({"agent": random_policy("tiny")}, "does not fit"),
        ({"rollouts": -1}, "rollouts must be"),
    ],
)
def test_bad_settings_are_refused_before_any_game(settings, message):
    with pytest.raises(GoFishError, match=message):
        load(search(**settings), "classic")
