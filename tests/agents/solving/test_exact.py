import collections
import itertools

import numpy as np
import pytest

from gofish_agents import Agent, FunctionAgent, bots, evaluate, load
from gofish_agents.cfr import cfr, solve
from gofish_agents.solving import game_tree
from gofish_agents.solving.exact import exploitability
from gofish_env import Game, GoFishError, Rules

NINE = Rules(ranks=3, suits=3, book_size=3, hand_size=2)
SIX = Rules(ranks=3, suits=2, book_size=2, hand_size=2)
EIGHT = Rules(ranks=2, hand_size=2)

ODD_RULES = {
    "refills": SIX.replace(hand_size=1, refill=3, refill_when="at_once"),
    "hidden": EIGHT.replace(book_size=2, books_face_up=False, lucky_draw_again=False, refill=2),
    "cards": SIX.replace(ask="card", books_face_up=False, stall_limit=2),
    "bluffs": EIGHT.replace(must_hold=False, stall_limit=2, show_draws=True, refill=0),
    "first_out": SIX.replace(ends="first_out"),
}


class Moody(Agent):
    """Its probabilities depend on every detail of the view."""

    def probabilities(self, view):
        weights = np.random.default_rng(list(view.key())).random(view.rules.num_actions)
        return weights * view.action_mask() / (weights @ view.action_mask())

    def act(self, view, rng):
        return rng.choice(view.rules.num_actions, p=self.probabilities(view))


def every_deal(rules):
    """One game for each order of the wants. They are equally likely."""
    per_want = 1 if rules.ask == "card" else rules.suits
    for order in set(itertools.permutations(card // per_want for card in range(rules.deck_size))):
        deck = [want * per_want + order[:place].count(want) for place, want in enumerate(order)]
        yield Game(rules, deck=deck)


def after(game, action):
    game = game.clone()
    game.step(action)
    return game


def brute_best_response(agent, seat, weighted_games):
    """Plays whole decks through `Game`, and groups them by `View.key`."""
    total, decisions, pending = 0.0, collections.defaultdict(list), list(weighted_games)
    while pending:
        game, weight = pending.pop()
        if game.over:
            total += weight * game.returns()[seat]
        elif game.turn == seat:
            decisions[game.view(seat).key()].append((game, weight))
        else:
            chances = agent.probabilities(game.view(game.turn))
            pending += [(after(game, a), weight * chances[a]) for a in np.flatnonzero(chances)]
    for alike in decisions.values():
        total += max(
            brute_best_response(agent, seat, [(after(game, action), w) for game, w in alike])
            for action in alike[0][0].legal_actions()
        )
    return total


def test_random_concedes_the_known_values():
    tiny = exploitability("random", "tiny")
    assert tiny.by_seat == pytest.approx((0.0916450, 0.0392873), abs=5e-8)
    assert tiny.exploitability == pytest.approx(0.0654662, abs=5e-8)
    assert tiny.histories == 295_390
    assert exploitability("random", NINE).by_seat == pytest.approx((0.0392857, 0.0321429), abs=5e-8)


@pytest.mark.parametrize("rules", ODD_RULES.values(), ids=ODD_RULES)
def test_it_equals_a_search_of_every_deck(rules):
    games = list(every_deal(rules))
    weighted = [(game, 1 / len(games)) for game in games]
    expected = [brute_best_response(Moody(), seat, weighted) for seat in range(2)]
    assert exploitability(Moody(), rules).by_seat == pytest.approx(expected, abs=1e-12)


class ByViews:
    """Hides what kind of agent it wraps, so that it is asked one view at a time."""

    def __init__(self, agent):
        self.act, self.probabilities = agent.act, agent.probabilities


def wavy(seen, masks):
    return np.sin(seen @ np.arange(seen.shape[1] * masks.shape[1]).reshape(-1, masks.shape[1]))


@pytest.mark.parametrize(
    "rules", [EIGHT, NINE.replace(ranks=2, ask="card", stall_limit=2)], ids=["ranks", "cards"]
)
@pytest.mark.parametrize(
    "agent",
    ["memory", "expert", FunctionAgent(wavy), FunctionAgent(wavy, "history", sample=True)],
    ids=["memory", "expert", "best", "sampling"],
)
def test_batches_give_what_single_views_do(agent, rules):
    expected = exploitability(ByViews(load(agent)), rules).by_seat
    assert exploitability(agent, rules).by_seat == pytest.approx(expected, abs=1e-6)


def test_a_game_that_is_over_at_the_deal_has_no_exploitability():
    found = exploitability("random", Rules(ranks=2, suits=2, book_size=2, hand_size=2))
    assert found.exploitability == pytest.approx(0)


class OnlyActs:
    def act(self, view, rng):
        return view.legal_actions()[0]


class ActsOtherwise(bots.Bot):
    def act(self, view, rng):
        return view.legal_actions()[0]


class Remembers(Moody):
    def for_game(self):
        return Remembers()


@pytest.mark.parametrize(
    ("agent", "reason"),
    [
        (OnlyActs(), "cannot state"),
        ("memory:recall=0.5", "cannot state"),
        ("cheater", "cards that a view does not hold"),
        (ActsOtherwise("odd", load("random").kind), "inherits"),
        (Remembers(), "keeps state"),
    ],
)
def test_an_agent_whose_probabilities_are_unknown_is_refused(agent, reason):
    with pytest.raises(GoFishError, match=f"{reason}.*probabilities\\(view\\)"):
        exploitability(agent, SIX)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda chances: 2 * chances,
        lambda chances: np.full(3, 1 / 3),
        lambda chances: chances * np.nan,
        lambda chances: chances[:2],
        lambda chances: None,
    ],
)
def test_improper_probabilities_are_refused(spoil):
    agent = ByViews(load("random"))
    agent.probabilities = lambda view: spoil(load("random").probabilities(view))
    with pytest.raises(GoFishError, match="must"):
        exploitability(agent, SIX)


@pytest.mark.parametrize(
    "rules",
    [
        Rules(),
        Rules(hand_size=26, ask="card"),
        Rules(hand_size=1, refill=20),
        Rules.preset("tiny", ranks=4),
        Rules.preset("tiny", must_hold=False),
        Rules.preset("tiny", players=3),
    ],
    ids=str,
)
def test_a_large_game_is_refused_before_its_tree_is_built(rules, monkeypatch):
    monkeypatch.delattr(game_tree, "_grow")
    with pytest.raises(game_tree.TooLargeError):
        exploitability("random", rules)


def test_small_is_within_the_limit():
    assert game_tree.check_solvable(Rules.preset("small")) is None
    assert game_tree.MAX_HISTORIES > 8_389_936


def test_a_tree_stops_growing_at_the_limit(monkeypatch):
    monkeypatch.setattr(game_tree, "MAX_HISTORIES", 13_208)
    monkeypatch.setattr(game_tree, "check_solvable", lambda rules: None)
    with pytest.raises(game_tree.TooLargeError):
        game_tree.tree_of.__wrapped__(NINE)


def test_cfr_solves_tiny_and_finds_the_documented_value():
    solution = solve("tiny")
    assert 0 <= solution.exploitability < 1e-4
    assert solution.value[0] < 0.04097 < solution.value[1]


def test_the_cfr_agent_plays_the_solution():
    solution = solve(NINE)
    found = exploitability(cfr(), NINE)
    assert found.by_seat == pytest.approx((solution.value[1], -solution.value[0]), abs=1e-12)
    assert evaluate(cfr(), "greedy", NINE, games=200).games == 200


def test_the_cfr_agent_plays_alike_whoever_deals():
    rng = np.random.default_rng(0)
    for seed in range(20):
        games = [Game(NINE, seed, dealer=dealer) for dealer in range(2)]
        while not games[0].over:
            views = [game.view(game.turn) for game in games]
            assert np.array_equal(*map(cfr().probabilities, views))
            action = cfr().act(views[0], rng)
            games = [after(game, action) for game in games]


def test_the_cfr_agent_refuses_a_large_game():
    with pytest.raises(GoFishError, match="tiny"):
        load(cfr(), "classic")
