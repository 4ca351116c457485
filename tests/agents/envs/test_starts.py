"""Where a learner's games start: given positions, skipped deals, and the options of `reset`."""

import copy

import gymnasium
import numpy as np
import pytest

import gofish_env
from gofish_agents import FunctionAgent, choose, evaluate, load
from gofish_agents.envs import SAME_STEP, LearnerGames
from gofish_env import Batch, Game, GoFishError, Rules
from tests.agents.test_agents_with_notes import NoNotes, Notes
from tests.agents.test_agents_with_state import stateful
from tests.policies import random_policy
from tests.variants import plain

RULES = Rules(players=3)
QUICK = Rules.preset("pairs", players=3, hand_size=4, ends="first_out", ranks=8)


def position(asks, seed=0):
    game, rng = Game(RULES, seed=seed), np.random.default_rng(0)
    for _ in range(asks):
        game.step(choose("random", game, rng))
    return game


def random_actions(masks, rng):
    return np.where(masks, rng.random(masks.shape), -1).argmax(axis=1)


@pytest.mark.parametrize("mode", ["next_step", "same_step"])
def test_the_infos_account_for_games_that_end_before_the_learners_first_ask(mode):
    envs = gymnasium.make_vec(
        "GoFish-v0", 200, rules=QUICK, opponents="random", autoreset_mode=mode
    )
    envs.reset(seed=0)
    rng, totals = np.random.default_rng(0), np.zeros(4)
    for _ in range(200):
        _, _, terminated, _, infos = envs.step(random_actions(envs.action_masks(), rng))
        keys = ("win_share", "skipped_games", "skipped_win_share")
        totals += [terminated.sum(), *(infos[key].sum() for key in keys)]
    games, shares, skipped, skipped_shares = totals
    assert shares / games > 0.35
    assert (shares + skipped_shares) / (games + skipped) == pytest.approx(1 / 3, abs=0.01)


def test_the_single_environments_info_counts_the_deals_that_a_batch_shows():
    env = gymnasium.make("GoFish-v0", rules=QUICK, seat=2, opponents="random")
    deals = 0
    for number in range(60):
        env.reset(seed=None if number else 0)
        while not (step := env.step(env.action_masks().argmax()))[2]:
            pass
        deals += 1 + step[4]["skipped_games"]
    assert deals == env._learners._seated.slots["deals"]["game"][0] > 60


@pytest.mark.parametrize("threads", [1, 3])
def test_a_learners_results_against_each_opponent_are_those_of_evaluate(threads):
    opponents = {load("random"): 1, load("memory"): 1}
    rules = QUICK.replace(players=2)
    games = LearnerGames(200, SAME_STEP, False, rules, opponents=opponents, threads=threads)
    step, rng = games.reset(0), np.random.default_rng(0)
    for _ in range(200):
        step = games.step(random_actions(step.masks, rng))
    counts, shares = games.take_results()
    assert counts[0] == 0
    for agent, count, share in list(zip(games.agents, counts, shares, strict=True))[1:]:
        expected = evaluate("random", agent, rules, 20_000).win_share
        assert share / count == pytest.approx(expected, abs=0.02)
    assert not games.take_results()[0].any()


@pytest.mark.parametrize("options", [{"actions": [0]}, {"dekc": list(range(52))}, "deck"], ids=str)
def test_an_unknown_option_is_refused(options):
    for env in (gymnasium.make("GoFish-v0"), gymnasium.make_vec("GoFish-v0", 2)):
        with pytest.raises(GoFishError, match="option"):
            env.reset(options=options)


def test_the_learner_plays_on_from_a_copy_of_a_given_game():
    game, env = position(30), gymnasium.make("GoFish-v0", rules=RULES, reward="books")
    seen, info = env.reset(seed=0, options={"game": game})
    assert info["seat"] == game.turn
    assert np.array_equal(seen, game.view(game.turn).observation())
    earned, over = 0, False
    while not over:
        _, reward, over, _, _ = env.step(env.action_masks().argmax())
        earned += reward
    assert env.game.actions[:30] == game.actions
    laid = np.subtract(env.game.books, game.books)
    assert earned == pytest.approx(1.5 * laid[game.turn] - laid.sum() / 2)
    env.reset()
    assert env.game.deck != game.deck


@pytest.mark.parametrize(
    "make",
    [Notes, stateful, lambda: random_policy(RULES, "recent", kind="recurrent")],
    ids=["notes", "function", "compiled"],
)
def test_opponents_catch_up_with_games_at_different_depths(make):
    games, agent = [position(0), position(20, 1), None, position(28, 2)], make()
    envs = gymnasium.make_vec(
        "GoFish-v0", 4, rules=RULES, seat=1, opponents=agent, render_mode="ansi"
    )
    envs.reset(seed=0, options={"games": games})
    for _ in range(3):
        envs.step(envs.action_masks().argmax(axis=1))
    checked = 0
    for index in (0, 1, 3):
        game = games[index].clone()
        for action in envs._learners.game(index).actions[len(game.actions) :]:
            view = game.view(game.turn)
            if game.turn != 1 and isinstance(agent, Notes):
                assert action == NoNotes().act(view, None)
            elif game.turn != 1:
                assert agent.probabilities(view)[action] > 0
            checked += game.turn != 1
            game.step(action)
    assert checked > 10


def test_a_game_that_is_no_good_changes_nothing():
    last = position(0)
    while not (after := last.clone(), after.step(after.legal_actions()[0]))[0].over:
        last = after
    env = gymnasium.make("GoFish-v0", rules=RULES, seat=(last.turn + 1) % 3)
    env.reset(seed=0)
    untouched = copy.deepcopy(env)
    bad = {"is over": after, "never gets to ask": last, "has the rules": Game(seed=0), "a Game": 3}
    for message, game in bad.items():
        with pytest.raises(GoFishError, match=message):
            env.reset(options={"game": game})
    action = env.action_masks().argmax()
    assert plain(env.step(action)) == plain(untouched.step(action))
    assert plain(env.reset()) == plain(untouched.reset())


def last_legal():
    return FunctionAgent(lambda seen, masks: masks.cumsum(axis=1), "sorted")


def test_a_sorted_policy_plays_wherever_it_is_seated_as_it_did_as_the_learner():
    agent, rng = last_legal(), np.random.default_rng(0)
    env = gymnasium.make("GoFish-v0", rules=RULES, observation="sorted", opponents=agent)
    _, info = env.reset(seed=0)
    over = False
    while not over:
        action = np.flatnonzero(info["action_mask"])[-1]
        assert choose(agent, env, rng) == action
        assert env.to_engine_action(action) == choose(agent, env.game, rng)
        _, _, over, _, info = env.step(action)
    for observation in ("sorted", "summary"):
        table = gofish_env.env(RULES, observation=observation)
        table.reset(options={"deck": env.game.deck})
        for _ in table.agent_iter():
            table.step(choose(agent, table, rng))
        batch = Batch(RULES, 1, observation=observation, autoreset=False)
        batch.reset(decks=[env.game.deck])
        while not batch.step(choose(agent, batch, rng)).terminated.all():
            pass
        assert table.game.actions == batch.game(0).actions == env.game.actions
