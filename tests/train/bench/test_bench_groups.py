"""Groups of tasks, tasks of a user's own, and what a run leaves behind."""

import base64
import collections
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3.common.vec_env import VecNormalize

from gofish_agents import FunctionAgent, Pool, evaluate, load
from gofish_agents.neural import champions
from gofish_env import GoFishError, Rules
from gofish_train import make_vec_env
from gofish_train.bench import Task
from gofish_train.bench.running import saved_agents
from gofish_train.bench.running.run_process import perform
from gofish_train.bench.tasks import own_tasks
from gofish_train.bench.tasks.evaluation import judge
from gofish_train.bench.tasks.spec import Spec, unversioned
from gofish_train.bench.tasks.suite import SUITES, TASKS
from tests.policies import random_policy
from tests.train.bench.plans import plan

UNSCORABLE = """
import pathlib
from gofish_agents import FunctionAgent

class Silent:
    def act(self, view, rng):
        return view.legal_actions()[0]

def train(task, seed, budget):
    with open("budgets", "a") as file:
        print(budget, file=file)
    task.watch(Silent if task.self_play else lambda: FunctionAgent(lambda _, m: m, "summary"))
    task.make_env().step(0)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(own_tasks, "SCALE_GAMES", 2000)
    Path("mine.py").write_text(UNSCORABLE)


def entered(config, *plugins):
    groups = {}
    for run in plan({"suite": "full-v3"} | config, *plugins):
        groups.setdefault(run.algorithm, set()).add(run.spec.group)
    return groups


def test_each_algorithm_enters_its_own_groups():
    mine = {"function": "mine.py:train", "groups": ["Memory"]}
    found = entered({"algorithms": {"a": mine}}, "mine.py:train")
    assert found["a"] == found["ppo-recurrent-v3"] == {"memory"}
    assert (found["nfsp-v3"], found["ppo-v1"]) == ({"self-play"}, {"control", "networks"})
    assert found["mine"] == {"control", "memory", "self-play", "networks"}
    assert set().union(*entered({"groups": "memory"}).values()) == {"memory"}


@pytest.mark.parametrize(
    ("task", "cause"),
    [("recent-duel-v1", "the task's is recent-v0"), ("selfplay-v2", "probabilities")],
)
def test_a_watched_agent_that_cannot_be_scored_is_refused_before_training(task, cause, tmp_path):
    (run,) = plan({"tasks": [task], "seeds": 1, "baselines": []}, "mine.py:train")
    with pytest.raises(GoFishError, match=cause):
        perform(run, tmp_path / "scratch")
    assert Path("budgets").read_text().split() == [str(run.budget)]


def test_a_win_share_counts_the_games_that_end_before_the_first_ask():
    """With those left out, `random` would take 38% from its own copies."""
    rules = Rules.from_file(Path(__file__).parents[3] / "configs/rules/quick-pairs.toml")
    spec = Spec("quick-pairs", rules, 0, 1, judges=("random-v0",))
    agent = FunctionAgent(lambda seen, masks: masks, sample=True)
    assert judge(agent, spec, 6000, 0).value == pytest.approx(1 / rules.players, abs=0.02)


@pytest.fixture(scope="module")
def old_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("old")
    random_policy().save(folder / "policy.safetensors")
    os.utime(folder / "policy.safetensors", (0, 0))
    return folder


HELD_OUT = {
    "name": lambda _: "champion-v0",
    "descendant": lambda _: "champion-v1",
    "conditioned": lambda _: "champion-v2",
    "search": lambda _: "search-v0:rollouts=0",
    "weights": lambda _: {"memory:recall=0.9": 1},
    "pool": lambda _: Pool({"counter": 1, "random": 1}),
    "copy": lambda _: shutil.copy(champions.FOLDER / "champion-v0-classic-2.safetensors", "a"),
    "family": lambda _: "gamblers",
    "earlier file": lambda old: f"{old}/policy.safetensors:sample=true",
    "earlier run": lambda old: str(old),
    "earlier files": lambda old: f"{old}/*.safetensors",
}


@pytest.mark.parametrize("met", HELD_OUT.values(), ids=HELD_OUT)
def test_self_play_meets_nothing_that_the_run_did_not_make(met, old_files):
    envs = Task(TASKS["selfplay-classic-v1"], 0, 100, None).make_vec_env(1)
    with pytest.raises(GoFishError, match="only random and agents that this run made"):
        envs.set_opponents(met(old_files))


def test_self_play_meets_random_and_what_the_run_made():
    task = Task(TASKS["selfplay-classic-v1"], 0, 100, None)
    envs, mine = task.make_vec_env(8), FunctionAgent(lambda seen, masks: masks, name="memory")
    random_policy().save("snapshot.safetensors")
    envs.set_opponents(Pool([(one, 1) for one in ("random", mine, "snapshot.safetensors")]))
    envs.step(envs.reset()[1]["action_mask"].argmax(axis=1))
    assert task.steps_used == 8


def test_each_group_of_the_newest_suite_has_its_baselines_and_a_run_of_each_bot_and_a_formula():
    runs = plan("full")
    learners = {}
    for run in (run for run in runs if not run.is_untrained):
        learners.setdefault(run.spec.group, set()).add(unversioned(run.function))
    assert learners == {
        "control": {"ppo", "maskable-ppo", "a2c", "dqn"},
        "memory": {
            f"ppo-{one}" for one in ("recurrent", "gru", "lstm", "frames", "floor", "ceiling")
        },
        "self-play": {"ppo-selfplay", "mmd", "nfsp", "ppo-vs-random"},
        "networks": {"ppo", "ppo-large", "ppo-mlp"},
    }
    bots = collections.Counter(run.task for run in runs if run.is_untrained)
    assert bots == dict.fromkeys(SUITES["full-v3"].tasks, 5)
    assert {run.fingerprint for run in plan("quick")} < {run.fingerprint for run in runs}


def own(**entry):
    config = {"own_tasks": {"mine": {"steps": 4096} | entry}, "seeds": 1, "games": 40}
    return plan(config | {"baselines": ["ppo-selfplay" if "group" in entry else "maskable-ppo"]})[0]


def test_an_own_task_is_scaled_by_its_reference_and_can_be_run():
    run = own(Rules={"preset": "pairs", "players": 3}, opponents="greedy", reference="counter")
    rules = Rules.preset("pairs", players=3)
    for agent, score in (("random", 0), ("counter", 1)):
        assert run.spec.score(evaluate(agent, "greedy", rules, 2000, 6).win_share) == score
    rows, agent = perform(run, Path())
    assert (rows[-1].task, rows[-1].plays, agent.rules) == ("mine", "best action", rules)
    exact = own(rules={"preset": "tiny", "ranks": 2}, group="self-play", judges=[])
    assert (exact.spec.self_play, exact.spec.reference) == (True, 0)


@pytest.mark.long
def test_an_exploiter_scores_self_play_and_punishes_an_agent_that_can_be_read():
    run = own(rules={"players": 3}, group="self-play", exploiter_steps=32_768)
    assert run.spec.score(1 / 3) == 1
    lowest = FunctionAgent(lambda seen, masks: masks * -np.arange(masks.shape[1]))
    weak, strong = (
        judge(agent, run.spec, 2100, 0, is_untrained=agent == "expert")
        for agent in (lowest, "expert")
    )
    assert (weak.measure, weak.games) == ("exploiter_win_share", 2100)
    assert run.spec.score(weak.low) < run.spec.score(strong.high) < 1
    rows, _ = perform(run, Path())
    assert [(row.steps, row.measure) for row in rows] == [(4096, "exploiter_win_share")]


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
        ({"own_tasks": {"a": {"exploiter_steps": 4096}}}, "is for a task of self-play"),
        ({"groups": ["memry"]}, "Did you mean 'memory'"),
        ({"groups": ["memory"], "tasks": ["duel"]}, "none of the tasks is in the group memory"),
        ({"baselines": ["ppo-recurrent"], "tasks": ["duel"]}, "holds none of these tasks"),
        ({"baselines": ["mmd"], "suite": "full"}, "no algorithm enters the group control"),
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


def test_an_own_task_keeps_the_fingerprint_that_the_first_release_gave_it():
    entry = {"opponents": ["Champion-v1", "memory:recall=0.7"], "judges": "expert", "steps": 4096}
    (run,) = plan({"own_tasks": {"mine": entry}, "seeds": 1, "baselines": ["dqn-v1"]})
    assert run.fingerprint == "f851cb1da6648f1c60a3"
    assert run.spec.opponents == ("champion-v1", "memory-v0:recall=0.7")
