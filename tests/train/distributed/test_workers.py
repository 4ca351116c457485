"""Learners that train together. Each worker is a thread here, over real sockets on the loopback."""

import concurrent.futures
import threading

import numpy as np
import pytest
import torch

from gofish_env import GoFishError
from gofish_train import PPO, Config, Learner
from gofish_train.distributed import group, launching
from gofish_train.distributed.group import LostWorkerError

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
    learner = Learner(config, saved, workers)
    outcomes = [learner.improve() for _ in range(4)]
    return learner, outcomes, learner.checkpoint()


@pytest.mark.parametrize("name", CONFIGS)
def test_workers_share_the_games_and_end_with_the_same_weights_and_league(name, together):
    ends = together(3, lambda workers: trained(CONFIGS[name], workers))
    (first, outcomes, (tensors, about)), *others = ends
    assert first.steps == 4 * 7 * 16
    for _, their_outcomes, (theirs, their_about) in others:
        assert [one[:3] for one in their_outcomes] == [one[:3] for one in outcomes]
        assert their_about["leagues"] == about["leagues"]
        for key in (key for key in tensors if "reservoir" not in key):
            np.testing.assert_array_equal(theirs[key], tensors[key], key)
    rulesets = [end[0].rulesets.fixed[0] for end in ends]
    assert [len(one.games._all) for one in rulesets] == [3, 2, 2]
    assert len({one.seed for one in rulesets}) == 3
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
    def moves_and_weight(workers):
        batches = []

        class Counting(PPO):
            def loss(self, moves):
                batches.append(moves)
                return super().loss(moves)

        Learner(Config(algorithm=Counting, update_share=1, **SIZES), None, workers).improve()
        weight = sum(one.weights.sum().item() for one in batches) / len(batches) / workers.count
        return sum(map(len, batches)), weight

    (more, weight), (fewer, other_weight) = together(2, moves_and_weight)
    assert more > fewer
    assert [weight, other_weight] == pytest.approx([more / (more + fewer), fewer / (more + fewer)])


def test_an_algorithm_whose_workers_take_different_numbers_of_steps_is_told_so(together):
    class Uneven(PPO):
        def update(self, rollout):
            for _ in range(1 + self.workers.rank):
                self.descend(self.loss(rollout.moves(rollout.values, 1, 1)))

    def message(workers):
        learner = Learner(Config(algorithm=Uneven, **SIZES), None, workers)
        with pytest.raises(GoFishError, match="out of step") as raised:
            [learner.improve(), learner.improve()]
        return raised.type

    assert together(2, message) == [GoFishError] * 2


@pytest.mark.parametrize("size", [50, 5000])
def test_a_reservoir_is_whole_after_a_change_in_the_number_of_workers(size, together):
    config = CONFIGS["nfsp"].replace(reservoir_size=size)
    ends = together(2, lambda workers: trained(config, workers))
    saved = ends[0][2]
    held = sum(min(one.offered, one._size) for one in (end[0].algorithm.reservoir for end in ends))

    def stored(workers):
        return Learner(config, saved, workers).algorithm.reservoir.state_dict()

    alone, shared = stored(None), together(3, stored)[0]
    assert len(alone["actions"]) == held >= 50
    assert shared["offered"] == alone["offered"]
    assert sorted(shared["observations"].tolist()) == sorted(alone["observations"].tolist())


@pytest.mark.parametrize(
    ("own_seconds", "others_seconds", "expected"),
    [(0, 30, "a worker has died or hung"), (0.6, 1.2, "finished"), (1.5, 0, "finished")],
    ids=["a hung worker", "a slower worker", "rank 0 is busy or paused"],
)
def test_a_hung_worker_is_given_up_and_a_slow_one_is_waited_for(
    own_seconds, others_seconds, expected, together, monkeypatch
):
    monkeypatch.setattr(group, "PATIENCE_SECONDS", 1)
    gave_up = threading.Event()

    def work(workers):
        workers.wait_for_all()
        workers.started = True
        gave_up.wait(others_seconds if workers.rank else own_seconds)
        try:
            workers.wait_for_all()
        except LostWorkerError as error:
            gave_up.set()
            return str(error)
        return "finished"

    assert together(2, work)[0].startswith(expected)


@pytest.mark.parametrize(
    ("own", "expected"), [("127.0.0.1", "192.0.2.1"), ("192.0.2.2", "192.0.2.2")]
)
def test_the_first_machine_takes_the_address_by_which_the_others_reach_it(own, expected):
    on_first, on_second = ["127.0.0.1", "127.0.1.1"], ["192.0.2.2", "192.0.2.1"]
    assert launching.reachable_address(own, [on_first, on_second]) == expected
    assert launching.reachable_address("127.0.0.1", [on_first, on_first]) == "127.0.0.1"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"workers": 2}, "'maskable-ppo' trains in one process"),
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
