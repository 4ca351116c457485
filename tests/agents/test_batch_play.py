"""Looking into a `Batch`, and seating any agent at it."""

import copy
import gc
import weakref

import numpy as np
import pytest

from gofish_agents import FunctionAgent, choose, load
from gofish_env import Batch, Game, GoFishError, IllegalActionError, Rules
from tests.policies import random_policy
from tests.variants import every_variant


def rng(seed=0):
    return np.random.default_rng(seed)


@every_variant
@pytest.mark.parametrize("autoreset", [True, False])
def test_a_batchs_games_views_and_seats_are_those_of_games_played_alongside(rules, autoreset):
    batch, chance = (
        Batch(rules, 3, 0, observation="history", autoreset=autoreset, copy=False),
        rng(),
    )
    games = [Game(rules, deck=batch.game(index).deck) for index in range(3)]
    for number in range(260):
        actions = choose("random", batch, chance)
        for game, action in zip(games, actions, strict=True):
            if not game.over:
                game.step(action)
        step = batch.step(actions)
        for index in np.flatnonzero(step.terminated & autoreset):
            games[index] = Game(rules, deck=batch.game(index).deck)
        if number % 13:
            continue
        acting, seat = step.observation.copy(), number % rules.players
        seen = batch.observe(seat=seat)
        assert np.array_equal(step.observation, acting)
        for index, game in enumerate(games):
            assert batch.game(index).events == game.events
            assert batch.view(index) == game.view(game.turn)
            assert batch.view(index, seat) == game.view(seat)
            assert np.array_equal(seen.observation[index], game.view(seat).observation("history"))
            assert np.array_equal(seen.action_mask[index], game.view(seat).action_mask())


def test_a_batchs_game_is_a_copy_and_survives_a_reset_with_decks():
    batch, deck = Batch(games=2, seed=0), list(rng().permutation(52))
    batch.step(choose("memory", batch, rng()))
    before = batch.reset(decks=[deck, deck], dealer=[0, 1])
    game = batch.game(1)
    assert (game.deck, game.dealer, game.actions) == (deck, 1, [])
    game.step(game.legal_actions()[0])
    assert np.array_equal(batch.observe().observation, before.observation)
    assert batch.observe(seat=[1, 0]).action_mask.any(axis=1).all()


@pytest.mark.parametrize(
    ("look", "message"),
    [
        (lambda batch: batch.view(2), "index must be a whole number from 0 to 1"),
        (lambda batch: batch.game(-1), "index must be"),
        (lambda batch: batch.observe(seat=2), "seat must be a whole number from 0 to 1"),
        (lambda batch: batch.observe(seat=[0]), "one for each of the 2 games"),
        (lambda batch: choose("memory", batch.observe(), rng()), "a Game or a Batch"),
    ],
)
def test_bad_places_are_refused(look, message):
    with pytest.raises(GoFishError, match=message):
        look(Batch(games=2, seed=0))


class Lowest:
    def act(self, view, rng):
        return view.legal_actions()[0]

    def probabilities(self, view):
        return np.eye(view.rules.num_actions)[view.legal_actions()[0]]


@pytest.mark.parametrize(
    "make",
    [
        lambda _: "expert",
        lambda _: "champion",
        lambda rules: random_policy(rules, "history", kind="flat"),
        lambda _: FunctionAgent(lambda seen, masks: seen[:, -26:], "history", history_length=40),
        lambda _: Lowest(),
    ],
    ids=["bot", "champion", "history policy", "function", "object"],
)
def test_an_agent_chooses_in_a_batch_as_it_does_from_each_view(make):
    rules = Rules(players=3)
    batch, agent, chance = Batch(rules, 5, seed=0, observation="hand"), make(rules), rng()
    for _ in range(20):  # it arrives in mid-game, when no events have been logged for it
        batch.step(choose("random", batch, chance))
    alone = load(agent, rules)
    for _ in range(120):
        actions = choose(agent, batch, chance)
        assert all(alone.probabilities(batch.view(n))[a] > 0 for n, a in enumerate(actions))
        batch.step(actions)


def test_choices_come_from_the_generator_alone_at_any_batch_size():
    small, large = Batch(games=50, seed=0), Batch(games=400, seed=0)
    actions = choose("random", large, rng())
    assert np.array_equal(choose("random", small, rng()), actions[:50])
    assert not np.array_equal(choose("random", large, rng(1)), actions)


def test_an_illegal_answer_names_its_agent():
    class Stubborn:
        def act(self, view, rng):
            return int(view.action_mask().argmin())

    with pytest.raises(IllegalActionError, match=r"agent Stubborn: action \d+ is illegal"):
        choose(Stubborn(), Batch(games=2, seed=0), rng())


def test_an_object_from_for_game_plays_one_seat_of_one_game():
    class Counting(Lowest):
        asks = 0

        def for_game(self):
            return copy.copy(self)

        def act(self, view, rng):
            assert self.asks == sum(e.kind == "ask" and e.seat == view.seat for e in view.events)
            self.asks += 1
            return super().act(view, rng)

    batch, agent = Batch("tiny", 4, seed=0), Counting()
    assert sum(batch.step(choose(agent, batch, rng())).terminated.sum() for _ in range(30)) > 8


def test_choosing_does_not_keep_a_batch_alive():
    batch = Batch(games=2, seed=0)
    choose("memory", batch, rng())
    gone = weakref.ref(batch)
    del batch
    gc.collect()
    assert gone() is None
