"""The scripted bots against a plain reading of their definitions, and against recorded games."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from scipy import stats

import gofish_agents
from gofish_agents import choose, evaluate, load
from gofish_agents.evaluation.arena import Arena
from gofish_env import Game, GoFishError, Layout, Rules
from tests.reference import ReferenceGame, bot_probabilities
from tests.variants import any_rules, every_variant, examples, positions, sample_lines, seeds

YARDSTICKS = ("random", "greedy", "memory")
RECORDED = sample_lines("bot_games.jsonl")


def check_definitions(rules, seed):
    bots = {name: load(name) for name in YARDSTICKS}
    for move, (game, reference) in enumerate(positions(rules, seed)):
        if reference.over or (move > 60 and move % 7):
            continue
        view = game.view(game.turn)
        for name, bot in bots.items():
            assert np.allclose(bot.probabilities(view), bot_probabilities(reference, name)), name


@every_variant
def test_the_yardstick_bots_follow_their_definitions_in_each_variant(rules):
    for seed in range(2):
        check_definitions(rules, seed)


@examples(70)
@given(any_rules(), seeds)
def test_the_yardstick_bots_follow_their_definitions_under_any_rules(rules, seed):
    check_definitions(rules, seed)


def arena_games(rules, agents, deals):
    arena = Arena(rules, [load(agent, rules) for agent in agents], 0, deals, keep_games=True)
    arena.play(0, deals)
    return list(arena.games())


@every_variant
def test_inside_the_compiled_loop_each_seats_bot_makes_only_asks_that_it_likes(rules):
    names = (["memory", "greedy"] * 3)[: rules.players]
    for game, first_seat in arena_games(rules, names, 1)[:2]:
        reference = ReferenceGame(rules, game.deck)
        for action in game.actions[:80]:
            name = names[reference.turn - first_seat]
            assert bot_probabilities(reference, name)[action] > 0
            reference.step(action)


@pytest.mark.parametrize(
    ("name", "recall"),
    [("random", 1), ("greedy", 1), ("memory", 1), ("memory", 0.6), ("memory", 0)],
)
@pytest.mark.parametrize("ask", ["rank", "card"])
def test_a_bot_picks_with_the_chances_that_its_definition_gives(name, recall, ask):
    rules, rng = Rules(players=3, ranks=6, hand_size=4, ask=ask), np.random.default_rng(0)
    bot = load(name if recall == 1 else f"{name}:recall={recall}")
    for move, (game, reference) in enumerate(positions(rules, 4)):
        if move in (5, 9):
            chances = np.array(bot_probabilities(reference, name, recall))
            view = game.view(game.turn)
            picks = np.bincount([bot.act(view, rng) for _ in range(1500)], minlength=len(chances))
            assert not picks[chances == 0].any()
            assert (stats.binom.sf(picks - 1, 1500, chances) > 1e-4).all()
            assert (stats.binom.cdf(picks, 1500, chances) > 1e-4).all()
    assert move > 9


@every_variant
def test_counter_makes_the_likeliest_catch(rules):
    for game, reference in positions(rules, 0):
        if not reference.over:
            view = game.view(game.turn)
            odds = Layout(rules).split(view.observation())["odds"][1:].ravel()
            odds = np.where(view.action_mask(), odds, -1)
            assert ((load("counter").probabilities(view) > 0) == (odds == odds.max())).all()


@pytest.mark.parametrize("entry", RECORDED, ids=lambda entry: f"{entry['bot']}-{entry['name']}")
def test_a_version_of_a_bot_never_changes_its_play(entry):
    rules = Rules(**entry["rules"])
    game, _ = arena_games(rules, [entry["bot"]] * rules.players, 1)[0]
    assert (game.deck, game.actions) == (entry["deck"], entry["actions"])


def test_every_fair_scripted_bot_is_recorded_under_its_full_name():
    recorded = Counter(entry["bot"] for entry in RECORDED)
    names = [*YARDSTICKS, "memory:recall=0.7", "counter", "expert"]
    assert recorded == {load(name).name: 8 for name in names}


@pytest.mark.parametrize(
    ("bot", "preset", "players", "expected"),
    [
        ("greedy", "classic", 2, 0.375),
        ("greedy", "classic", 4, 0.234),
        ("memory", "classic", 2, 0.620),
        ("memory", "classic", 4, 0.829),
        ("memory", "pairs", 2, 0.845),
        ("memory", "pairs", 4, 0.864),
    ],
)
def test_win_shares_against_random_match_the_specification(bot, preset, players, expected):
    result = evaluate(bot, "random", preset, games=200_000, players=players)
    assert result.win_share == pytest.approx(expected, abs=0.006)


@pytest.mark.parametrize("name", [*YARDSTICKS, "counter", "expert", "cheater"])
def test_a_bot_refuses_to_act_out_of_turn_or_after_the_end(name):
    bot, game, rng = load(name), Game("tiny", seed=0), np.random.default_rng(0)
    with pytest.raises(GoFishError):
        bot.act(game.view(1 - game.turn), rng)
    while not game.over:
        game.step(choose(bot, game, rng))
    with pytest.raises(GoFishError, match="the game is over"):
        gofish_agents.choose(bot, game, rng)


@examples(25)
@given(any_rules(), seeds)
def test_every_bot_plays_legally_under_any_rules(rules, seed):
    """The compiled loop does not check its bots, so replay their games with the checks."""
    bots = ["expert", "counter", "cheater", "memory:recall=0.5", "greedy", "random"]
    rules = rules.replace(stall_limit=min(rules.stall_limit, 200))
    for game, _ in arena_games(rules, np.roll(bots, seed % 6).tolist()[: rules.players], 1):
        replay = Game(rules, deck=game.deck)
        for action in game.actions:
            replay.step(action)
        assert replay.events == game.events
