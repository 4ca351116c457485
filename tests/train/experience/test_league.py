import numpy as np
import pytest

from gofish_agents import FunctionAgent, Policy, load
from gofish_agents.evaluation.ratings import elo
from gofish_env import GoFishError, Rules
from gofish_train import Config, WorkerGroup
from gofish_train.experience.league import League
from gofish_train.experience.opponents import LoadedAgents
from gofish_train.learner import Learner

SETTINGS = {"current_share": 0.2, "snapshot_share": 0.3, "snapshots": 2, "focus": 1}


def new_league(**changes):
    config = Config(**{"opponents": ["memory", "random"], "league": SETTINGS} | changes)
    return League(config, Rules(), LoadedAgents(), 0, WorkerGroup())


def play(league, agent, share, games=100_000):
    league.record([None, agent], np.array([0, games]), np.array([0, games * share]))


def weights(league, current):
    pool = league.pool(lambda: current)
    return dict(zip(pool.agents, pool.weights, strict=True))


def test_the_fair_share_is_no_lead_and_ten_to_one_is_400_points():
    assert elo(1 / 4, 4) == pytest.approx(0)
    assert elo(10 / 11, 2) == pytest.approx(400)


def test_without_a_league_the_weights_are_the_configs_whatever_the_results():
    league = new_league(opponents={"memory": 3, "random": 1}, league=False)
    play(league, league.opponents["memory-v0"], 0.99)
    assert list(weights(league, load("greedy")).values()) == [3, 1]


def test_games_go_to_opponents_in_proportion_to_the_odds_of_losing():
    league, current, past = new_league(), load("greedy"), load("counter")
    memory, random = league.opponents.values()
    assert weights(league, current) == pytest.approx({current: 0.5, memory: 0.25, random: 0.25})
    league.add_snapshot(1000, past)
    play(league, memory, 0.5)
    play(league, random, 0.8)
    expected = {current: 0.2, past: 0.3, memory: 0.4, random: 0.1}
    assert weights(league, current) == pytest.approx(expected, abs=1e-3)


def test_a_rollout_meets_two_python_snapshots_drawn_by_the_odds_of_losing():
    league, current = new_league(league=SETTINGS | {"snapshots": 3}), load("greedy")
    for steps, share in enumerate((0.5, 0.5, 0.8)):
        league.add_snapshot(steps, FunctionAgent(lambda seen, masks: masks))
        play(league, league.snapshots[steps], share)
    past, met = list(league.snapshots.values()), np.zeros(3)
    for _ in range(500):
        pool = league.pool(lambda: current)
        seated = [pair for pair in zip(pool.agents, pool.weights, strict=True) if pair[0] in past]
        assert len(seated) == 2
        for agent, weight in seated:
            met[past.index(agent)] += weight / 500
    assert met == pytest.approx(0.3 * np.array([4, 4, 1]) / 9, abs=0.015)


def test_the_snapshot_that_is_easiest_to_beat_makes_way():
    league = new_league()
    for steps, share in ((1, 0.5), (2, 0.9), (3, 0.6)):
        league.add_snapshot(steps, load("random"))
        play(league, league.snapshots[steps], share)
    assert list(league.snapshots) == [1, 3]


def test_ratings_are_anchored_on_memory():
    league = new_league()
    league.rate_opponents()
    assert league.standings["memory-v0"].rating == 0
    assert league.standings["random-v0"].rating == pytest.approx(elo(0.38, 2), abs=35)
    play(league, league.opponents["memory-v0"], 10 / 11)
    assert league.rating() == pytest.approx(400, abs=1)
    league.add_snapshot(1, load("random"))
    assert league.standings[1].rating == pytest.approx(400, abs=1)


def test_styles_are_new_each_time_and_follow_the_seed():
    def styles(league):
        pool = weights(league, load("greedy"))
        drawn = [agent for agent in pool if agent.name == "style"]
        assert sum(pool[agent] for agent in drawn) == pytest.approx(0.25)
        assert sum(pool.values()) == pytest.approx(1)
        return {numbers(agent).tobytes() for agent in drawn}

    def numbers(agent):
        is_network = isinstance(agent, Policy)
        return agent.weights["layers.0.weight"] if is_network else agent.parameters(Rules())

    league, twin = (new_league(league=SETTINGS | {"style_share": 0.25}) for _ in range(2))
    first = styles(league)
    assert first == styles(twin)
    assert not first & styles(league)


def test_the_exploiter_learns_against_the_policy_and_takes_its_seat():
    config = Config(
        algorithm="ppo",
        rules="pairs",
        league={"exploiter_share": 0.4},
        num_envs=256,
        batch_size=256,
        learning_rate=0.01,
    )
    learner = Learner(config)
    learner.algorithm.optimizer.step = lambda: None  # the policy stays as weak as it began
    shares = [learner.improve().metrics["train/exploiter_win_share"] for _ in range(12)]
    assert shares[-1] > 0.7 > shares[0]
    league = learner.rulesets.fixed[0].league
    assert weights(league, load("greedy"))[league.exploiter] == 0.4


@pytest.mark.parametrize(
    ("league", "message"),
    [
        ({"style_share": 0.5}, "snapshot_share and style_share add up to more than 1"),
        ({"exploiter_share": 0.1}, "needs the algorithm ppo or mmd"),
    ],
)
def test_shares_that_cannot_be_played_are_refused(league, message):
    with pytest.raises(GoFishError, match=message):
        Config(league=league)
