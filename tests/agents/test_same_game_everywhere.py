"""One deck and one list of asks, through every interface, against `Game` and the plain rules."""

import zlib
from typing import NamedTuple

import gymnasium
import numpy as np
import pytest
from hypothesis import given

import gofish_env
import gofish_train
from gofish_env import Batch, Game
from tests.reference import ReferenceGame
from tests.variants import OBSERVATIONS, any_rules, every_variant, examples, seeds

REWARD = {"win": 0.5, "books": 0.15}


class Habit:
    """Random to look at, but always the same ask from the same view."""

    def act(self, view, rng):
        legal = view.legal_actions()
        return legal[zlib.crc32(view.key()) % len(legal)]


class Position(NamedTuple):
    turn: int | None
    action: int | None
    observations: list
    masks: list
    earned: np.ndarray
    """Each seat's rewards so far."""
    hands: np.ndarray
    win_shares: list


def story_of(rules, deck, dealer, observation):
    game, reference = Game(rules, deck=deck, dealer=dealer), ReferenceGame(rules, deck, dealer)
    story = []
    while True:
        views = [game.view(seat) for seat in range(rules.players)]
        turn, action = (None, None) if game.over else (game.turn, Habit().act(views[game.turn], 0))
        earned = 0.5 * np.array(reference.returns()) + 0.15 * np.array(reference.book_rewards())
        hands = np.zeros((rules.players, rules.width))
        for row, hand in zip(hands, reference.hands, strict=True):
            np.add.at(row, [*map(reference.want, hand)], rules.width / rules.deck_size)
        seen = [view.observation(observation) for view in views]
        masks = [view.action_mask(observation) for view in views]
        number = None if game.over else views[turn].action_order(observation).tolist().index(action)
        story.append(Position(turn, number, seen, masks, earned, hands, reference.win_shares()))
        if game.over:
            return story
        game.step(action)
        reference.step(action)


def check_every_seat(story, options, **keywords):
    env, batch = gofish_env.env(**keywords), Batch(games=2, seed=0, autoreset=False, **keywords)
    env.reset(options=options)
    step = batch.reset(decks=[options["deck"]] * 2, dealer=options["dealer"])
    by_aec = by_batch = 0
    for now in story:
        for seat, agent in enumerate(env.possible_agents):
            observed = env.observe(agent)
            assert (observed["observation"] == now.observations[seat]).all()
            assert (observed["action_mask"] == now.masks[seat]).all()
        seat = step.seat[0]
        assert (step.observation == now.observations[seat]).all()
        assert (step.action_mask == now.masks[seat]).all()
        assert np.allclose(batch.hidden_hands(), np.roll(now.hands, -seat, axis=0))
        assert [*step.terminated, *env.terminations.values()].count(now.turn is not None) == 0
        if now is not story[0]:
            by_aec, by_batch = by_aec + np.array([*env.rewards.values()]), by_batch + step.rewards
            assert np.allclose([by_aec, *by_batch], now.earned, atol=1e-5)
        if now.turn is not None:
            assert (seat, env.agent_selection) == (now.turn, f"player_{now.turn}")
            env.step(now.action)
            step = batch.step([now.action] * 2)


def through_gymnasium(actions, options, **keywords):
    env = gymnasium.make("gofish_env:GoFish-v0", **keywords)
    seen, info = env.reset(options=options)
    yield seen, 0, False, info
    for action in actions:
        seen, reward, terminated, truncated, info = env.step(action)
        assert not truncated
        assert (env.action_masks() == info["action_mask"]).all()
        yield seen, reward, terminated, info


def through_vector_env(actions, options, **keywords):
    envs = gymnasium.make_vec("gofish_env:GoFish-v0", num_envs=2, **keywords)
    seen, info = envs.reset(options=options)
    yield seen[1], 0, False, {key: values[1] for key, values in info.items()}
    for action in actions:
        seen, rewards, terminated, _, info = envs.step([action] * 2)
        assert (envs.action_masks() == info["action_mask"]).all()
        yield seen[1], rewards[1], terminated[1], {key: values[1] for key, values in info.items()}


def through_vec_env(actions, options, **keywords):
    envs = gofish_train.make_vec_env(num_envs=2, seed=0, **keywords)
    envs.set_options(options)
    seen = envs.reset()
    yield seen[1], 0, False, {**envs.reset_infos[1], "action_mask": envs.action_masks()[1]}
    for action in actions:
        seen, rewards, done, infos = envs.step(np.array([action] * 2))
        if done[1]:  # all else now belongs to the next game
            last = infos[1]["terminal_observation"]
            yield last, rewards[1], True, {"win_share": infos[1]["win_share"]}
        else:
            yield seen[1], rewards[1], False, {**infos[1], "action_mask": envs.action_masks()[1]}


def check_learner(route, story, seat, options, **keywords):
    """A transition runs from one of the learner's asks to its next, or to the end."""
    stops = [now for now in story if now.turn in (seat, None)]
    actions, total = [now.action for now in stops[:-1]], 0
    steps = route(actions, options, seat=seat, opponents=Habit(), hidden_hands=True, **keywords)
    for now, (seen, reward, terminated, info) in zip(stops, steps, strict=True):
        total += reward
        assert (seen == now.observations[seat]).all()
        assert terminated == (now.turn is None)
        assert total == pytest.approx(0 if now is stops[0] else now.earned[seat], abs=1e-5)
        if terminated:
            assert info["win_share"] == pytest.approx(now.win_shares[seat])
        if not terminated or "action_mask" in info:
            assert (info["action_mask"] == now.masks[seat]).all()
            assert np.allclose(info["hidden_hands"], np.roll(now.hands, -seat, axis=0))


def check_everywhere(rules, seed, observation):
    options = {"deck": Game(rules, seed).deck, "dealer": seed % rules.players}
    keywords = {"rules": rules, "observation": observation, "reward": REWARD}
    story = story_of(rules, **options, observation=observation)
    if len(story) == 1:
        return
    check_every_seat(story, options, **keywords)
    seat = story[seed % (len(story) - 1)].turn
    for route in (through_gymnasium, through_vector_env, through_vec_env):
        check_learner(route, story, seat, options, **keywords)


@every_variant
@pytest.mark.parametrize("observation", OBSERVATIONS)
def test_every_interface_plays_the_same_game_in_each_variant(rules, observation):
    check_everywhere(rules, len(observation) + 3 * (observation == "history"), observation)


@examples(25)
@given(any_rules(most_ranks=6), seeds)
def test_every_interface_plays_the_same_game_under_any_rules(rules, seed):
    rules = rules.replace(stall_limit=min(rules.stall_limit, 200))
    check_everywhere(rules, seed, OBSERVATIONS[seed % len(OBSERVATIONS)])


def test_a_seed_deals_the_same_first_games_in_every_interface():
    env, aec = gymnasium.make("GoFish-v0", seat=0), gofish_env.env()
    batch, envs = Batch("classic", 3, seed=0), gymnasium.make_vec("GoFish-v0", 3, seat=0)
    for seed in (11, None, None):
        aec.reset(seed=seed)
        seen, _ = env.reset(seed=seed)
        assert aec.game.deck == env.game.deck
        assert (aec.game.deck == Game(seed=11).deck) == (seed == 11)
        assert (batch.reset(seed).observation == envs.reset(seed=seed)[0]).all()
        assert (batch.observe().observation[0] == seen).all()
