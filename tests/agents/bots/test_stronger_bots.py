"""`counter`, `expert` and `cheater` do what their summaries claim."""

import numpy as np
import pytest

from gofish_agents import choose, evaluate, load
from gofish_env import Game, GoFishError, Layout, Rules
from tests.variants import every_variant, positions


def asks_made(name, rules, games=40):
    """The means, over a bot's asks against `memory`, of: it caught, it told a new rank, held."""
    bot, memory, rng, facts = load(name), load("memory"), np.random.default_rng(0), []
    for seed in range(games):
        game = Game(rules, seed)
        while not game.over:
            action = choose(memory if game.turn else bot, game, rng)
            if game.turn == 0 and game.stock_size:
                view = game.view(0)
                target, rank = view.ask_of(action)
                caught = any(card // 4 == rank for card in game.hand(target))
                told = Layout(rules).split(view.observation())["known"][0, rank] > 0
                facts.append((caught, not told, view.hand.count(rank)))
            game.step(action)
    return dict(zip(("catches", "tells", "held"), np.mean(facts, axis=0), strict=True))


def test_counter_catches_most_while_expert_tells_less_and_asks_nearer_to_books():
    counter, expert, random = (
        asks_made(name, Rules(players=4)) for name in ("counter", "expert", "random")
    )
    assert counter["catches"] > max(expert["catches"], random["catches"])
    assert expert["catches"] > random["catches"]
    assert expert["tells"] < counter["tells"]
    assert expert["held"] > counter["held"]


@pytest.mark.parametrize("players", [2, 4])
@pytest.mark.parametrize("other", ["random", "greedy", "memory", "counter"])
def test_expert_beats_each_simpler_bot(other, players):
    assert evaluate("expert", other, games=4000, players=players).ci95[0] > 1 / players + 0.03


@every_variant
def test_the_cheater_catches_whenever_it_can_and_otherwise_asks_for_its_draw(rules):
    cheater, rng = load("cheater"), np.random.default_rng(0)
    for game, reference in positions(rules, 0):
        if game.over:
            break
        held = {(s, reference.want(c)) for s, hand in enumerate(reference.hands) for c in hand}
        asks = {reference.ask_of(action) for action in game.legal_actions()}
        top = reference.want(game.deck[-game.stock_size])
        lucky = {ask for ask in asks if ask[1] == top and game.stock_size * rules.lucky_draw_again}
        assert reference.ask_of(choose(cheater, game, rng)) in (asks & held or lucky or asks)


def test_the_cheater_is_labelled_and_cannot_play_from_a_view():
    result = evaluate("expert", "cheater", games=2000)
    assert result.vs == ("cheater-v0 (sees all cards)",)
    assert result.ci95[1] < 0.25
    with pytest.raises(GoFishError, match="more than a view"):
        load("cheater").act(Game(seed=0).view(0), np.random.default_rng(0))
