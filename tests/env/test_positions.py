"""Starting a batch or an environment from games in mid-play."""

import copy

import numpy as np
import pytest

import gofish_env
from gofish_env import FORFEIT, Batch, Game, GoFishError, Layout, Rules
from tests.variants import OBSERVATIONS, every_variant, finished, legal_choice, plain


def after(rules, seed, asks):
    """A game after that many asks, or else just before its last."""
    whole, _ = finished(rules, seed)
    game = Game(rules, deck=whole.deck, dealer=whole.dealer)
    for action in whole.actions[:-1][:asks]:
        game.step(action)
    return game


def lead(game):
    """Each seat's `books` reward since the deal."""
    books = np.array(game.books)
    return books - (books.sum() - books) / (len(books) - 1)


def check_batch_follows(batch, games, observation, steps):
    step = batch.observe()
    for number in range(steps):
        for index, game in enumerate(games):
            assert step.terminated[index] == game.over
            assert (step.observation[index] == game.view(game.turn).observation(observation)).all()
        actions = legal_choice(step.action_mask, number)
        for game, action in zip(games, batch.to_engine_actions(actions), strict=True):
            if not game.over:
                game.step(action)
        step = batch.step(actions)
    for index, game in enumerate(games):
        assert batch.game(index).events == game.events


@every_variant
def test_a_batch_plays_on_from_games_at_different_depths(rules):
    observation = OBSERVATIONS[(rules.players + rules.ranks) % len(OBSERVATIONS)]
    games = [after(rules, seed, asks) for seed, asks in enumerate((0, 5, 17, 1000))]
    games.append(games[1])
    before = [game.actions for game in games]
    batch = Batch.from_games(games, observation=observation, autoreset=False)
    check_batch_follows(batch, [game.clone() for game in games], observation, 20)
    assert [game.actions for game in games] == before


@pytest.mark.parametrize("observation", OBSERVATIONS)
def test_a_used_batch_restarts_from_longer_games_than_it_has_had(observation):
    rules = Rules(players=4, ask="card")
    batch = Batch(rules, 2, 0, observation=observation, autoreset=False)
    batch.step(batch.observe().action_mask.argmax(axis=1))
    games = [Game(rules, 0), after(rules, 1, 16)]
    rng = np.random.default_rng(0)
    while len(games[0].events) < 300:
        games[0].step(rng.choice(games[0].legal_actions()))
    batch.reset(games=games)
    check_batch_follows(batch, games, observation, 8)


def test_the_logs_can_be_widened_later_and_the_clock_shows_the_earlier_moves():
    games = [after(Rules(), 0, 9), after(Rules(), 1, 0)]
    state = Batch.from_games(games).engine_state(Layout("classic", "recent"))
    assert (state.clock - state.dealt_at).tolist() == [9, 0]
    events = len(games[0].events)
    assert state.logs[0, :events].tolist() == games[0].arrays[1][0, :events].tolist()


def test_a_finished_copy_is_followed_by_a_seeded_deal():
    whole, _ = finished(Rules(), 0)
    decks = []
    for _ in range(2):
        batch = Batch.from_games([after(Rules(), 0, 1000)], seed=3)
        step = batch.step(whole.actions[-1:])
        assert step.terminated[0]
        assert step.rewards[0].tolist() == whole.returns()
        assert batch.game(0).actions == []
        decks.append(batch.game(0).deck)
    assert decks[0] == decks[1] != whole.deck


@pytest.mark.parametrize("asks", [0, 12])
def test_only_the_books_of_later_asks_are_paid_and_those_of_an_unplayed_deal(asks):
    game = after(Rules.preset("pairs", players=3), 2, asks)
    assert lead(game).any()
    paid = lead(game) if asks else 0
    batch = Batch.from_games([game], reward="books")
    env = gofish_env.env(game.rules, reward="books")
    env.reset(options={"game": game})
    action = game.legal_actions()[0]
    game.step(action)
    env.step(action)
    assert np.allclose(
        [batch.step([action]).rewards[0], [*env.rewards.values()]], lead(game) - paid
    )


@pytest.mark.parametrize("observation", OBSERVATIONS)
def test_an_environment_goes_on_as_the_one_whose_game_it_was_given(observation):
    first = gofish_env.env("pairs", players=3, observation=observation, reward="books")
    second = copy.deepcopy(first)
    first.reset(seed=0)
    for number in range(7):
        first.step(legal_choice(first.last()[0]["action_mask"], number))
    second.reset(options={"game": first.game})
    assert second.game is not first.game
    while not first.game.over:
        seen = [env.observe(env.agent_selection) for env in (first, second)]
        assert plain(seen[0]) == plain(seen[1])
        for env in (first, second):
            env.step(seen[0]["action_mask"].argmax())
        assert first.rewards == second.rewards
    assert all(second.terminations.values())


def test_a_finished_game_waits_in_a_batch_that_does_not_deal_again():
    games = [finished(Rules(), 0)[0], Game(seed=0)]
    batch = Batch.from_games(games, autoreset=False)
    step = batch.step([0, games[1].legal_actions()[0]])
    assert step.terminated.tolist() == [True, False]
    assert not step.rewards.any()
    assert batch.game(0).returns() == games[0].returns()


def test_bad_positions_are_refused_and_change_nothing():
    good, over, forfeited = Game(seed=0), finished(Rules(), 0)[0], Game(seed=0)
    forfeited.step(FORFEIT)
    batch = Batch(games=2, seed=0)
    before = plain(batch.observe())
    for keywords, message in [
        ({"games": [good, over]}, "game 1 is over"),
        ({"games": [good, Game("pairs")]}, r"game 1 has the rules \(pairs\).*plays \(classic\)"),
        ({"games": [good, good.view(0)]}, "must be a Game"),
        ({"games": good}, "must be a list"),
        ({"games": []}, "at least one"),
        ({"games": [good]}, "has 2 games, but was given 1"),
        ({"games": [good] * 2, "dealer": 0}, "a game has its own"),
        ({"games": [good] * 2, "decks": [good.deck] * 2}, "not both"),
    ]:
        with pytest.raises(GoFishError, match=message):
            batch.reset(5, **keywords)
    assert plain(batch.observe()) == before
    with pytest.raises(GoFishError, match="that game was forfeited"):
        Batch.from_games([forfeited], autoreset=False)
    with pytest.raises(GoFishError, match="that game is over"):
        gofish_env.env().reset(options={"game": over})
