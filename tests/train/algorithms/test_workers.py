"""Learners that train together. Each worker is a thread here, over real sockets on the loopback."""

import concurrent.futures
import datetime
import threading
import time

import numpy as np
import pytest
import torch

from gofish_env import GoFishError
from gofish_train import Config, launching
from gofish_train.algorithms import workers as module
from gofish_train.algorithms.workers import LostWorkerError
from gofish_train.worker import learner_for

SIZES = {"rules": "tiny", "num_envs": 7, "rollout_steps": 16, "batch_size": 32}
LEAGUE = {"snapshot_every": 100, "snapshots": 2, "exploiter_share": 0.1, "style_share": 0.1}
CONFIGS = {
    "ppo": Config(algorithm="ppo", league=LEAGUE, **SIZES),
    "mmd": Config(
        algorithm="mmd", network="recurrent", opponents={"self": 6, "memory": 1}, **SIZES
    ),
    "rulesets": Config(
        algorithm="ppo", table_sizes=[2, 3], opponents=["self", "memory"], league=LEAGUE, **SIZES
    ),
    "random rules": Config(
        algorithm="mmd",
        network="conditioned",
        rulesets=[{"rules": "random", "share": 0.7}],
        opponents=["self", "memory"],
        league=LEAGUE,
        **SIZES,
    ),
    "nfsp": Config(algorithm="nfsp", anticipation=0.9, reservoir_size=50, **SIZES),
}


@pytest.fixture
def together(tmp_path_factory):
    """Call a function in each of some workers, and return what each returned."""

    def run(count, work):
        meeting = str(tmp_path_factory.mktemp("workers"))
        with concurrent.futures.ThreadPoolExecutor(count) as pool:
            return [
                *pool.map(lambda rank: work(launching.meet(meeting, rank, count)), range(count))
            ]

    return run


def trained(config, workers, saved=None):
    learner = learner_for(config, saved, workers)
    outcomes = [learner.improve()[1] for _ in range(4)]
    tensors, about = learner.state()
    return learner, outcomes, (tensors, about | learner.models["network"].saving({}).about)


@pytest.mark.parametrize("name", CONFIGS)
def test_workers_share_the_games_and_end_with_the_same_weights_and_league(name, together):
    ends = together(3, lambda workers: trained(CONFIGS[name], workers))
    (first, outcomes, (tensors, about)), *others = ends
    assert first.steps == 4 * 7 * 16
    for _, their_outcomes, (theirs, their_about) in others:
        assert [one[:2] for one in their_outcomes] == [one[:2] for one in outcomes]
        assert their_about["leagues"] == about["leagues"]
        for key in (key for key in tensors if not key.startswith("reservoir")):
            np.testing.assert_array_equal(theirs[key], tensors[key], key)
    games = [end[0].games if name == "nfsp" else next(iter(end[0].games.values())) for end in ends]
    assert [one._rollout.seats.shape[1] for one in games] == [3, 2, 2]
    assert len({one._seed for one in games}) == 3
    assert name == "nfsp" or sum(one.games for one in outcomes) > 0


def test_the_gradient_is_that_of_the_mean_loss(together):
    def gradient(workers):
        weight, unused = (torch.nn.Parameter(torch.ones(2)) for _ in range(2))
        if workers.rank < 2:  # the last has no move
            (weight @ torch.tensor([3.0, 6.0 * workers.rank])).backward()
        workers.average_gradients([weight, unused])
        return weight.grad.tolist(), unused.grad.tolist()

    assert together(3, gradient) == [([2, 2], [0, 0])] * 3


def test_every_workers_moves_weigh_alike_however_many_each_has(together):
    def total_weight(workers):
        learner = learner_for(Config(algorithm="ppo", update_share=1, **SIZES), None, workers)
        known = np.arange(40).reshape(10, 4) < (30, 10)[workers.rank]
        batches = [*learner._minibatches(np.ones((10, 4), np.float32), known, 40, False)]
        return sum(weights.sum().item() for _, weights in batches) / len(batches) / workers.count

    assert together(2, total_weight) == pytest.approx([0.75, 0.25])


@pytest.mark.parametrize("size", [50, 5000])
def test_a_reservoir_is_whole_after_a_change_in_the_number_of_workers(size, together):
    config = CONFIGS["nfsp"].replace(reservoir_size=size)
    ends = together(2, lambda workers: trained(config, workers))
    saved = ends[0][2]
    held = sum(len(end[0].reservoir.kept()["actions"]) for end in ends)
    assert len(saved[0]["reservoir/actions"]) == held >= 50
    tensors, about = together(3, lambda workers: learner_for(config, saved, workers).state())[0]
    assert about["reservoir"] == saved[1]["reservoir"]
    rows = [one["reservoir/observations"].tolist() for one in (tensors, saved[0])]
    assert sorted(rows[0]) == sorted(rows[1])


@pytest.mark.parametrize("fault", ["silent", "answers", None])
def test_a_hung_worker_is_given_up_and_a_slow_one_is_waited_for(fault, together, monkeypatch):
    monkeypatch.setattr(module, "TIMEOUT", datetime.timedelta(seconds=1))
    gave_up = threading.Event()

    def work(workers):
        workers.warm = True
        try:
            if workers.rank and fault == "silent":
                gave_up.wait(30)
            with workers.apart(equal=bool(fault)):
                if workers.rank:
                    gave_up.wait(30) if fault else time.sleep(1.5)
        except LostWorkerError as error:
            gave_up.set()
            return str(error)
        return "finished"

    first, _ = together(2, work)
    assert first.startswith("a worker has died or hung" if fault else "finished")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"workers": 2}, "workers does not apply to algorithm 'maskable-ppo'"),
        ({"algorithm": "ppo", "workers": 0}, "workers must be a whole number from 1"),
        ({"algorithm": "ppo", "workers": 9, "num_envs": 8}, "num_envs must be at least workers"),
    ],
)
def test_workers_that_cannot_share_the_work_are_refused(settings, message):
    with pytest.raises(GoFishError, match=message):
        Config(**settings)


def test_an_expanded_buffer_is_left_as_it_is(together):
    def copied(workers):
        tensors = [torch.arange(2).expand(2, 2), torch.tensor([workers.rank == 0])]
        workers.copy_from_first(tensors)
        return [one.tolist() for one in tensors]

    assert together(2, copied) == [[[[0, 1], [0, 1]], [True]]] * 2


@pytest.mark.parametrize("size", [3, 2**17])
def test_sums_of_any_size_reach_every_worker(size, together):
    sums = together(3, lambda workers: workers.sum(np.arange(size) * (1 + workers.rank)))
    np.testing.assert_array_equal(sums, [6 * np.arange(size)] * 3)
