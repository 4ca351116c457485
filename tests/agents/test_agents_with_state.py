"""A state belongs to one seat of one game, wherever its agent plays."""

import copy
import pickle

import gymnasium
import numpy as np
import pytest

from gofish_agents import Agent, FunctionAgent, choose, evaluate, exploitability
from gofish_env import Batch, Game, GoFishError, Rules, read_records

FIRST = np.array([[7, 1]])


def hashing(observations, masks, states):
    """Its choice turns on every observation that the seat has had in this game, and their order."""
    digest = np.rint(observations * 52).astype(np.int64) @ np.arange(1, observations.shape[1] + 1)
    states[:] = (states * 31 + digest[:, None, None]) % 1009  # in place, as a user's may
    return (states[:, 0, :1] + 1) * np.arange(1, masks.shape[1] + 1) % 1013, states


def stateful():
    return FunctionAgent(hashing, "hand", state=FIRST)


class Plain(Agent):
    """The same player, written with `for_game`."""

    def for_game(self):
        fresh = Plain()
        fresh.states = FIRST[None].copy()
        return fresh

    def act(self, view, rng):
        mask = view.action_mask()
        scores, _ = hashing(view.observation("hand")[None], mask[None], self.states)
        return int(np.where(mask, scores[0], -1).argmax())


def expected(game):
    """What `Plain` would ask next, having sat in that seat from the deal."""
    replay, player = Game(game.rules, deck=game.deck, dealer=game.dealer), Plain().for_game()
    for action in game.actions:
        if replay.turn == game.turn:
            player.act(replay.view(game.turn), None)
        replay.step(action)
    return player.act(game.view(game.turn), None)


@pytest.mark.parametrize("players", [2, 4])
def test_evaluation_keeps_a_state_for_each_seat_of_each_game(players, tmp_path):
    for name, agent in (("batched", stateful()), ("plain", Plain())):
        evaluate(agent, agent, "pairs", 40 * players, players=players, record=tmp_path / name)
    batched, plain = (
        [one.actions for one in read_records(tmp_path / name)] for name in ("batched", "plain")
    )
    assert batched == plain


def played(envs, steps):
    seen = []
    for _ in range(steps):
        seen.append(envs.step(envs.action_masks().argmax(axis=1))[0])
    return np.array(seen)


def test_opponents_start_afresh_with_each_deal_and_each_seed_and_keep_their_state_in_copies():
    runs = []
    for agent in (stateful(), Plain()):
        envs = gymnasium.make_vec("GoFish-v0", 4, rules="small", players=3, opponents=agent)
        envs.reset(seed=0)
        played(envs, 2)
        envs.reset(seed=0)  # the games' numbers are those of the games just dropped
        seen = [played(envs, 21)]
        envs.set_opponents({"greedy": 0, agent: 1})  # which moves the agent down the list
        twins = [copy.deepcopy(envs), pickle.loads(pickle.dumps(envs)), envs]
        runs.append(seen + [played(twin, 20) for twin in twins])
    for batched, plain in zip(*runs, strict=True):
        assert np.array_equal(batched, plain)


def test_a_batch_has_the_right_state_though_asked_twice_or_not_at_all():
    batch, agent, rng = Batch("small", 4, seed=0, players=3), stateful(), np.random.default_rng(0)
    for number in range(80):
        for _ in range(rng.choice([0, 1, 1, 1, 2])):
            assert choose(agent, batch, rng).tolist() == [expected(batch.game(n)) for n in range(4)]
        batch.step(choose("random", batch, rng))
        if number == 30:
            batch.reset()
        if number == 50:
            batch = copy.deepcopy(batch)


@pytest.mark.parametrize(
    "rules", [Rules(), Rules(ask="card", players=3, books_face_up=False)], ids=str
)
def test_a_view_alone_gives_the_state_so_an_agent_may_join_late_or_change_seats(rules):
    game, agent, rng = Game(rules, seed=0), stateful(), np.random.default_rng(0)
    misused = agent.for_game()
    for number in range(40):
        if number % 7 > 2:
            assert choose(agent, game, rng) == choose(misused, game, rng) == expected(game)
        game.step(choose("memory", game, rng))


def test_exact_exploitability_follows_the_state_down_the_tree():
    class ByViews:
        probabilities = staticmethod(stateful().probabilities)

        def act(self, view, rng):
            raise AssertionError

    rules = Rules(ranks=3, suits=2, book_size=2, hand_size=2, must_hold=False, stall_limit=2)
    assert exploitability(stateful(), rules).by_seat == exploitability(ByViews(), rules).by_seat


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda seen, masks, states: masks, r"must return \(scores, states\)"),
        (lambda seen, masks, states: (masks, states[0]), "must return states like those"),
        (lambda seen, masks, states: (masks, states + 0.5), r"int64 shaped .* not float64"),
        (lambda seen, masks, states: (masks * np.nan, states), "agent mine gave .* it was NaN"),
    ],
)
def test_a_wrong_answer_is_refused(function, message):
    with pytest.raises(GoFishError, match=message):
        evaluate(FunctionAgent(function, state=FIRST, name="mine"), games=2)


@pytest.mark.parametrize("state", ["zeros", [np.zeros(2), np.zeros(3)]])
def test_a_state_is_one_array_of_numbers(state):
    with pytest.raises(GoFishError, match="one array of numbers"):
        FunctionAgent(hashing, state=state)


@pytest.mark.parametrize("state", [None, np.zeros(2)], ids=["stateless", "with a state"])
def test_batch_size_gives_a_function_one_shape_and_changes_no_game(state):
    shapes = set()

    def function(seen, masks, *states):
        shapes.add(tuple(len(values) for values in (seen, masks, *states)))
        scores = np.sin(99 * seen[:, :13] + np.arange(13) * (1 + sum(one[:, :1] for one in states)))
        return (scores, states[0] + seen[:, :2]) if states else scores

    padded = evaluate(FunctionAgent(function, state=state, batch_size=16), games=50)
    assert shapes == {(16,) * (2 if state is None else 3)}
    assert padded == evaluate(FunctionAgent(function, state=state), games=50)
    assert len(shapes) > 5
    with pytest.raises(GoFishError, match="batch_size must be"):
        FunctionAgent(function, batch_size=0)
