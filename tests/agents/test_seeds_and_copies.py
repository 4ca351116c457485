"""Seeds decide everything and nothing else does; and a copy in mid-game carries on the same."""

import copy
import hashlib
import os
import pickle
import random
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from scipy import stats

import gofish_env
from gofish_agents import evaluate, load
from gofish_agents.evaluation.arena import Arena
from gofish_env import Batch, Game, Rules
from gofish_env.jit import random_streams
from tests.policies import random_policy
from tests.variants import Dice, legal_choice, plain


def pool():
    return {"memory:recall=0.5": 1, random_policy("small", sample=True): 1, Dice(): 1}


def play_game(game, number):
    if not game.over:
        game.step(legal_choice(game.view(game.turn).action_mask(), number))
    return game.events


def play_aec(env, number):
    if not env.agents:
        env.reset()
    seen, _, terminated, _, _ = last = env.last()
    env.step(None if terminated else legal_choice(seen["action_mask"], number) * (number % 4 > 0))
    return last


def play_batch(batch, number):
    return batch.step(legal_choice(batch.observe().action_mask, number))


def play_gym(env, number):
    step = env.step(legal_choice(env.action_masks(), number))
    return step, step[2] and env.reset()


def play_vector(envs, number):
    return envs.step(legal_choice(envs.action_masks(), number))


KEYWORDS = {"rules": "small", "reward": "books", "observation": "history"}
INTERFACES = {
    "aec": (lambda: gofish_env.env(on_illegal="random", **KEYWORDS), play_aec),
    "batch": (lambda: Batch(games=5, threads=2, **KEYWORDS), play_batch),
    "gym": (lambda: gymnasium.make("GoFish-v0", opponents=pool(), **KEYWORDS), play_gym),
    "vector": (
        lambda: gymnasium.make_vec("GoFish-v0", 5, opponents=pool(), threads=2, **KEYWORDS),
        play_vector,
    ),
}
every_interface = pytest.mark.parametrize(("make", "play"), INTERFACES.values(), ids=INTERFACES)


def run(env, play, seed, steps=40):
    if seed is not None:
        env.reset(seed=seed)
    return plain([play(env, number) for number in range(steps)])


def everything():
    runs = [run(make(), play, 3) for make, play in INTERFACES.values()]
    result = evaluate(Dice(), "expert", "small", games=20, seed=3)
    return hashlib.sha256(repr([runs, result]).encode()).hexdigest()


def test_a_seed_gives_the_same_games_in_another_process(pytestconfig):
    code = "from tests.agents.test_seeds_and_copies import everything; print(everything())"
    here, variables = everything(), os.environ | {"PYTHONHASHSEED": "123"}
    there = subprocess.check_output(
        [sys.executable, "-c", code], cwd=pytestconfig.rootpath, env=variables, text=True
    )
    assert there.strip() == here


@every_interface
def test_reseeding_starts_again_and_keeps_the_configuration(make, play):
    env = make()
    first = run(env, play, 0)
    assert run(env, play, 1) != first
    assert run(env, play, 0) == first == run(make(), play, 0)


@every_interface
def test_without_a_seed_each_environment_deals_its_own_games(make, play):
    envs = [make(), make()]
    for env in envs:
        env.reset()
    assert run(envs[0], play, None) != run(envs[1], play, None)


def test_play_neither_reads_nor_changes_the_global_generators():
    import torch

    def states():
        return plain([random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()])  # noqa: NPY002

    outcomes = set()
    for seed in range(2):
        for reseed in (random.seed, np.random.seed, torch.manual_seed):
            reseed(seed)
        before = states()
        outcomes.add(everything())
        assert states() == before
    assert len(outcomes) == 1


@pytest.mark.parametrize("kind", ["batch", "vector"])
def test_a_tables_games_are_the_same_at_any_batch_size_and_thread_count(kind):
    def first_three(count, threads):
        if kind == "batch":
            envs = Batch(games=count, threads=threads, **KEYWORDS)
        else:
            envs = gymnasium.make_vec(
                "GoFish-v0", count, opponents=pool(), threads=threads, **KEYWORDS
            )
        envs.reset(seed=9)
        steps = [INTERFACES[kind][1](envs, number) for number in range(40)]
        return plain([[array[:3] for array in step[:4]] for step in steps])

    assert first_three(3, 1) == first_three(17, 1) == first_three(4, 4) == first_three(17, 3)


def test_neighbouring_seeds_tables_and_games_share_no_deal():
    hands = []
    for seed in range(4):
        envs = gymnasium.make_vec(
            "GoFish-v0", 200, players=4, hand_size=9, ask="card", seat=0, hidden_hands=True
        )
        for reset in range(3):
            hands += map(bytes, envs.reset(seed=None if reset else seed)[1]["hidden_hands"])
    assert len(set(hands)) == len(hands) == 2400


def test_every_purpose_and_seed_has_a_key_of_its_own():
    keys = {
        random_streams.key(seed, purpose)
        for seed in range(50)
        for purpose in random_streams.Purpose
    }
    assert len(keys) == 50 * len(random_streams.Purpose)


def test_the_deals_do_not_depend_on_what_the_bots_draw():
    def decks(opponents):
        env = gymnasium.make("GoFish-v0", opponents=opponents, seat=1)
        return [env.reset(seed=None if game else 0) and env.game.deck for game in range(5)]

    assert decks("random") == decks("memory:recall=0.5") == decks(Dice())


def test_a_bots_random_numbers_say_nothing_of_the_shuffle():
    """A bot that may ask for anything picks by its stream alone, and the seat is drawn from it."""
    rules = Rules(players=3, ranks=3, suits=2, book_size=2, hand_size=1, must_hold=False)
    arena = Arena(rules, [load("random")] * 3, 0, 600, keep_games=True)
    arena.play(0, 600)
    pairs = [(game.actions[0], game.deck) for game, seat in arena.games() if seat == 0]
    env = gymnasium.make("GoFish-v0", rules=Rules(players=3))
    seats = [(env.reset(seed=None if n else 0)[1]["seat"], env.game.deck) for n in range(600)]
    for draws, decks in (zip(*pairs, strict=True), zip(*seats, strict=True)):
        # The shuffle places each card with one number, so compare the order of the first few.
        for card in range(1, 6):
            places = [
                sum(deck.index(low) < deck.index(card) for low in range(card)) for deck in decks
            ]
            table = stats.contingency.crosstab(draws, places).count
            assert stats.chi2_contingency(table).pvalue > 1e-4


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda one: pickle.loads(pickle.dumps(one))])
@every_interface
def test_a_copy_of_an_environment_in_mid_game_continues_identically(make, play, duplicate):
    env = make()
    run(env, play, 0, steps=13)
    twin = duplicate(env)
    assert run(twin, play, None) == run(env, play, None)


@pytest.mark.parametrize(
    "duplicate", [Game.clone, copy.copy, copy.deepcopy, lambda one: pickle.loads(pickle.dumps(one))]
)
def test_a_copy_of_a_game_is_independent_and_continues_identically(duplicate):
    game = Game("pairs", seed=0)
    before = run(game, play_game, None, steps=5)[-1]
    ending = run(duplicate(game), play_game, None)
    assert plain(game.events) == before
    assert run(game, play_game, None) == ending


@pytest.mark.parametrize("name", ["random", "memory:recall=0.5", "expert"])
def test_a_bot_takes_its_randomness_from_the_generator_that_it_is_given(name):
    view, bot = Game(Rules(players=4), seed=0).view(0), pickle.loads(pickle.dumps(load(name)))
    first, again = ([bot.act(view, np.random.default_rng(s)) for s in range(30)] for _ in range(2))
    assert first == again
    assert len(set(first)) > 1
