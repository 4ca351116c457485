"""`seat_advantages`, against a plain reckoning from whole games."""

import itertools

import numpy as np
import pytest

from gofish_env import Batch, Game, GoFishError, Rules, seat_advantages, waiting_moves

REWARD = {"win": 0.5, "books": 0.15}


def rollout(rules, steps, games=6):
    """A rollout's arrays, and each table's games as (first step, deck)."""
    batch, rng = Batch(rules, games, seed=1, reward=REWARD), np.random.default_rng(0)
    step, rows = batch.observe(), []
    deals = [[(0, batch.game(index).deck)] for index in range(games)]
    for number in range(1, steps + 1):
        seats, actions = (
            step.seat,
            (step.action_mask * rng.uniform(1, 2, step.action_mask.shape)).argmax(1),
        )
        step = batch.step(actions)
        rows.append((seats, actions, step.rewards, step.terminated))
        for index in np.flatnonzero(step.terminated):
            deals[index].append((number, batch.game(index).deck))
    return *map(np.array, zip(*rows, strict=True)), deals


def reckoned(rules, deck, actions, values, gamma, gae_lambda):
    """One game's moves, as (seat, advantage or None), from its scores alone."""
    game, moves = Game(rules, deck=deck), []

    def scores():
        books = np.array(game.books)
        leads = books - (books.sum() - books) / (rules.players - 1)
        return REWARD["books"] * leads + REWARD["win"] * np.array(game.returns())

    for action, value in zip(actions, values, strict=True):
        # Books from the deal are paid with the first step, whoever makes it.
        moves.append((game.turn, value, scores()[game.turn] if moves else 0))
        game.step(action)
        if game.over:
            break
    found = []
    for place, (seat, _, _) in enumerate(moves):
        own = [move[1:] for move in moves[place:] if move[0] == seat]
        own += [(0, scores()[seat])] * game.over
        errors = [b[1] - a[1] + gamma * b[0] - a[0] for a, b in itertools.pairwise(own)]
        total = sum(error * (gamma * gae_lambda) ** n for n, error in enumerate(errors))
        found.append((seat, total if errors else None))
    return found


@pytest.mark.parametrize(("gamma", "gae_lambda"), [(1, 0.9), (0.8, 0.5), (1, 1), (0.9, 0)])
@pytest.mark.parametrize("players", range(2, 7))
@pytest.mark.parametrize("options", [{}, {"book_size": 2, "refill": 0}], ids=["classic", "sit-out"])
def test_advantages_follow_each_seats_own_moves(players, options, gamma, gae_lambda):
    rules = Rules(players=players, ranks=8, hand_size=4, **options)
    seats, actions, rewards, terminated, deals = rollout(rules, 150)
    values = np.random.default_rng(2).normal(size=seats.shape)
    advantages, known = seat_advantages(seats, values, rewards, terminated, gamma, gae_lambda)
    for index, games in enumerate(deals):
        expected = [
            move
            for first, deck in games
            for move in reckoned(
                rules, deck, actions[first:, index], values[first:, index], gamma, gae_lambda
            )
        ]
        assert seats[:, index].tolist() == [seat for seat, _ in expected]
        assert known[:, index].tolist() == [total is not None for _, total in expected]
        totals = [total or 0 for _, total in expected]
        np.testing.assert_allclose(advantages[:, index], totals, atol=1e-5)
    assert terminated.any()
    assert not known.all()
    assert (seats[1:] == seats[:-1])[~terminated[:-1]].any()


@pytest.mark.parametrize("length", [1, 7])
@pytest.mark.parametrize("players", [2, 4, 6])
@pytest.mark.parametrize("options", [{}, {"book_size": 2, "refill": 0}], ids=["classic", "sit-out"])
def test_with_its_waiting_moves_a_rollout_loses_none(players, options, length):
    """Cut into rollouts, each move is known once, and as the whole game reckons it."""
    rules = Rules(players=players, ranks=8, hand_size=4, **options)
    seats, actions, rewards, terminated, deals = rollout(rules, 140)
    values = np.random.default_rng(2).normal(size=seats.shape)
    whole = (seats, rewards, terminated, values, np.arange(seats.size).reshape(seats.shape))
    found, waiting = {}, [array[:0] for array in whole]
    for first in range(0, len(seats), length):
        parts = zip(waiting, whole, strict=True)
        arrays = [np.concatenate([old, new[first : first + length]]) for old, new in parts]
        advantages, known = seat_advantages(arrays[0], arrays[3], *arrays[1:3], 0.9, 0)
        assert found.keys().isdisjoint(arrays[4][known])
        found |= zip(arrays[4][known], advantages[known], strict=True)
        waiting = waiting_moves(*arrays)
    expected = {
        whole[4][first + number, index]: total
        for index, games in enumerate(deals)
        for first, deck in games
        for number, (_, total) in enumerate(
            reckoned(rules, deck, actions[first:, index], values[first:, index], 0.9, 0)
        )
        if total is not None
    }
    assert found == pytest.approx(expected, abs=1e-5)


def test_last_values_bootstrap_each_waiting_seat_from_its_own():
    rewards = [[[0, 0, 0]], [[1, 2, 3]], [[10, 20, 30]]]
    advantages, known = seat_advantages(
        [[0], [1], [1]], [[1], [2], [4]], rewards, [[0]] * 3, 0.5, 0.5, [[100, 200, 300]]
    )
    last = 20 + 0.5 * 200 - 4
    assert advantages.ravel().tolist() == [11 + 0.5 * 100 - 1, 2 + 0.5 * 4 - 2 + last / 4, last]
    assert known.all()


def test_a_game_that_ends_on_anothers_move_pays_the_last_move_of_each_seat():
    rewards = [[[0, 0, 0]], [[-0.5, 1, -0.5]], [[0, 0, 0]]]
    advantages, known = seat_advantages(
        [[0], [1], [0]], [[0.25], [0.5], [9]], rewards, [[0], [1], [0]]
    )
    assert advantages.tolist() == [[-0.75], [0.5], [0]]
    assert known.tolist() == [[True], [True], [False]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seats": np.full((4, 3), 2)}, "seats must run from 0 to 1"),
        ({"seats": np.full((4, 3), 0.5)}, "seats must hold whole"),
        ({"values": np.zeros((4, 3, 1))}, r"values must have shape \(4, 3\)"),
        ({"values": np.full((4, 3), np.nan)}, "values must hold finite"),
        ({"rewards": np.zeros((4, 3))}, "steps, games, players"),
        ({"terminated": "no"}, "terminated must be an array of numbers"),
        ({"last_values": np.zeros(3)}, r"last_values must have shape \(3, 2\)"),
        ({"gamma": 1.5}, "gamma must be a number from 0 to 1"),
    ],
)
def test_bad_arrays_are_refused_by_name(change, message):
    good = dict.fromkeys(("seats", "values", "terminated"), np.zeros((4, 3)))
    with pytest.raises(GoFishError, match=message):
        seat_advantages(**good | {"rewards": np.zeros((4, 3, 2))} | change)
