"""Groups of tasks, tasks of a user's own, and what a run leaves behind."""

import base64
import sys
from pathlib import Path

import numpy as np
import pytest
from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3.common.vec_env import VecNormalize

from gofish_agents import FunctionAgent, Pool, evaluate, load
from gofish_env import GoFishError, Rules
from gofish_train import make_vec_env
from gofish_train.bench import Task
from gofish_train.bench.reporting import statistics, tables
from gofish_train.bench.reporting.groups import Group
from gofish_train.bench.running import saved_agents
from gofish_train.bench.running.plan import plan
from gofish_train.bench.running.results import Row
from gofish_train.bench.running.worker import perform
from gofish_train.bench.tasks import own_tasks
from gofish_train.bench.tasks.suite import CEILING, FLOOR, RECURRENT, TASKS
from tests.policies import random_policy

UNSCORABLE = """
import pathlib
from gofish_agents import FunctionAgent

class Silent:
    def act(self, view, rng):
        return view.legal_actions()[0]

def train(task, seed, budget):
    with open("budgets", "a") as file:
        print(budget, file=file)
    return Silent() if task.self_play else FunctionAgent(lambda seen, masks: masks, "summary")
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(own_tasks, "SCALE_GAMES", 2000)
    Path("mine.py").write_text(UNSCORABLE)


def entered(config, *plugins):
    groups = {}
    for run in plan({"suite": "full-v1"} | config, plugins):
        groups.setdefault(run.algorithm, set()).add(run.spec.group)
    return groups


def test_each_algorithm_enters_its_own_groups():
    mine = {"function": "mine.py:train", "groups": ["Memory"]}
    found = entered({"algorithms": {"a": mine}}, "mine.py:train")
    assert (found["a"], found[RECURRENT], found["nfsp-v0"]) == (
        {"memory"},
        {"memory"},
        {"self-play"},
    )
    assert found["dqn-v0"] == {"control", "self-play"} == found["mine"] - {"memory"}
    assert [*entered({"groups": "memory"})] == [RECURRENT, FLOOR, CEILING]


def test_only_a_baselines_run_serves_a_task_and_its_twin():
    config = {"tasks": ["duel-v0", "duel-v1"], "steps": 8192, "seeds": 1, "baselines": ["dqn"]}
    old, old_mine, new, new_mine = plan(config | {"games": 40}, ["mine.py:train"])
    assert old.fingerprint == new.fingerprint
    assert old_mine.fingerprint != new_mine.fingerprint
    first, second = ([row.value for row in perform(run, Path())[0]] for run in (old, new))
    assert first == second


@pytest.mark.parametrize(
    ("task", "cause"),
    [("recent-duel", "the task's is recent-v0"), ("selfplay-v1", "probabilities")],
)
def test_an_agent_that_cannot_be_scored_is_refused_before_training(task, cause, tmp_path):
    config = {"suite": "full-v1", "tasks": [task], "seeds": 1, "baselines": []}
    (run,) = plan(config, ["mine.py:train"])
    with pytest.raises(GoFishError, match=f"refused before training.*{cause}"):
        perform(run, tmp_path / "scratch")
    assert Path("budgets").read_text().split() == ["4096"]


@pytest.mark.parametrize("met", ["champion", {"memory:recall=0.9": 1}, Pool({"expert": 1})])
def test_self_play_may_not_meet_its_panel(met):
    envs = Task(TASKS["selfplay-classic-v0"], 0, 100, None).make_vec_env(1)
    envs.set_opponents("counter")
    with pytest.raises(GoFishError, match="is on the panel"):
        envs.set_opponents(met)


def own(**entry):
    config = {"own_tasks": {"mine": {"steps": 4096} | entry}, "seeds": 1, "games": 40}
    return plan(config | {"baselines": ["ppo-shared"]})[0]


def test_an_own_task_is_scaled_by_its_reference_and_can_be_run():
    run = own(Rules={"preset": "pairs", "players": 3}, opponents="greedy", reference="counter")
    rules = Rules.preset("pairs", players=3)
    for agent, score in (("random", 0), ("counter", 1)):
        assert run.spec.score(evaluate(agent, "greedy", rules, 2000, 6).win_share) == score
    rows, agent = perform(run, Path())
    assert (rows[-1].task, rows[-1].plays, agent.rules) == ("mine", "best action", rules)
    exact = own(rules={"preset": "tiny", "ranks": 2}, group="self-play", judges=[])
    assert (exact.spec.self_play, exact.spec.reference) == (True, 0)


def test_an_own_tasks_fingerprint_follows_its_opponents_files_and_not_its_scale():
    found = []
    for seed in range(2):
        random_policy(seed=seed).save("rival/policy.safetensors")
        found.append(own(opponents="rival:sample=true").fingerprint)
    assert (
        found[0] != found[1] == own(opponents="rival:sample=true", reference="robust").fingerprint
    )


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"own_tasks": {"Duel": {}}}, "must not be a built-in"),
        ({"own_tasks": {"=A1": {}}}, "holds at most 60 letters"),
        ({"own_tasks": {"a": {}}}, "needs a budget"),
        ({"own_tasks": {"a": {"players": 3}}}, "is a rule"),
        ({"own_tasks": {"a": {"seeds": 3}}}, "move seeds to the top"),
        ({"own_tasks": {"a": {"opponent": "memory"}}}, "Did you mean 'opponents'"),
        ({"own_tasks": {"a": {"judges": []}}}, "can do without judges"),
        ({"own_tasks": {"a": {"reference": "random"}}}, "no scale"),
        ({"own_tasks": {"a": {"group": "self-play"}}}, "exact exploitability"),
        ({"groups": ["memry"]}, "Did you mean 'memory'"),
        ({"groups": ["memory"]}, "none of the tasks is in the group memory"),
        ({"baselines": ["ppo-recurrent"]}, "holds none of these tasks"),
        ({"baselines": ["mmd"]}, "no algorithm enters the group control"),
        ({"algorithms": {"a": {"function": "mmd", "groups": "control"}}}, "plays only itself"),
    ],
)
def test_a_config_that_cannot_be_run_is_refused(config, message):
    with pytest.raises(GoFishError, match=message):
        plan(config)


def test_an_agent_is_kept_only_in_a_file_that_plays_as_it_does(tmp_path):
    def kept(agent):
        if message := saved_agents.as_message(agent, Rules(), tmp_path):
            path = tmp_path / f"kept{message['suffix']}"
            path.write_bytes(base64.b64decode(message["contents"]))
            ours, theirs = (evaluate(load(one), games=100, seed=5) for one in (agent, path))
            assert ours.by_seat == theirs.by_seat
        return message and message["suffix"]

    normalised = MaskablePPO("MlpPolicy", VecNormalize(make_vec_env(num_envs=8)), n_steps=8, seed=0)
    assert kept(random_policy(sample=True)) == ".safetensors"
    assert kept(RecurrentPPO("MlpLstmPolicy", make_vec_env(num_envs=2), seed=0)) == ".zip"
    assert kept(normalised.learn(64)) is None
    assert kept(FunctionAgent(lambda seen, masks: masks)) is None


def memory_group(**shares):
    runs = plan({"suite": "full-v1", "tasks": ["recent-table"], "seeds": 3})
    blank = Row(*[0] * len(Row._fields))._replace(games=1, plays="sampling")
    finals = [
        blank._replace(algorithm=run.algorithm, task=run.task, value=value, score=value)
        for run in runs
        for value in [shares[run.algorithm.split("-")[1]][run.seed]]
    ]
    return Group("memory", runs, finals)


def test_the_gap_runs_from_the_floor_to_the_ceiling():
    group = memory_group(floor=[0.19, 0.2, 0.21], recurrent=[0.35] * 3, ceiling=[0.39, 0.4, 0.41])
    closed = group.gaps[RECURRENT, "recent-table-v0"].closed
    assert closed.ci95[0] < closed.value == pytest.approx(0.75)
    assert [*group.improvement] == [(RECURRENT, FLOOR)]
    assert r"& 35.0\% (35.0\% to 35.0\%) &" in tables.as_latex(tables.gaps(group), "")
    shut = memory_group(floor=[0.2, 0.3, 0.4], recurrent=[0.35] * 3, ceiling=[0.39, 0.4, 0.41])
    assert tables.gaps(shut)[1][0][-1] == "no clear gap"


def test_a_profile_is_the_share_of_runs_above_each_score():
    shares, low, high = statistics.profile(np.array([[0, 1], [2, 3.0]]), np.array([-1, 0, 2.5, 3]))
    assert shares.tolist() == [1, 0.75, 0.25, 0]
    assert (low.tolist(), high.tolist()) == ([1, 0.5, 0, 0], [1, 1, 0.5, 0])
