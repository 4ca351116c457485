import copy
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from gofish_agents import FunctionAgent, evaluate, load
from gofish_env import GoFishError, IllegalActionError
from gofish_train.bench import Task
from gofish_train.bench.baselines import train_ppo
from gofish_train.bench.running.run_process import perform
from gofish_train.bench.tasks import own_tasks
from gofish_train.bench.tasks.evaluation import _Confined, judge
from gofish_train.bench.tasks.spec import MEMORY, SELF_PLAY
from gofish_train.bench.tasks.suite import BASELINES, SUITES, TASKS
from gofish_train.masked import MaskedDQN
from tests.policies import scores_of
from tests.train.bench.plans import plan

EXAMPLE = f"{Path(__file__).parents[3]}/examples/bench/reinforce.py:train"
TIANSHOU = EXAMPLE.replace("reinforce", "tianshou_dqn")
LEARNERS = [
    name
    for name in SUITES["full-v3"].baselines
    if BASELINES[name].ranges and MEMORY not in BASELINES[name].groups
]
"""test_recurrence.py shows that the others learn."""
QUICK_LEARNERS = ("ppo-v1", "a2c-v2", "dqn-v2")
ONE_OF_EACH_GROUP = ("no-odds", "recent-table", "networks")


def new_task(name="duel-v2", budget=800, seed=0, checkpoint=None):
    return Task(TASKS[name], seed, budget, checkpoint)


def test_every_kind_of_environment_draws_on_one_budget():
    task = new_task("selfplay-v2", budget=16)
    env, vector, sb3 = task.make_env(), task.make_vec_env(2), task.make_sb3_env(4)
    batch, copied = task.make_batch(8), copy.deepcopy(env)
    sb3.reset()
    for single in (env, copied):
        single.step(single.action_masks().argmax())
    for envs in (vector, sb3):
        envs.step(envs.action_masks().argmax(axis=1))
    batch.step(batch.observe().action_mask.argmax(axis=1))
    assert (task.steps_used, task.steps_left) == (16, 0)
    with pytest.raises(GoFishError, match="would pass the budget"):
        env.step(0)
    with pytest.raises(GoFishError, match="could not be counted"):
        pickle.dumps(env)


def test_a_step_that_only_resets_is_free():
    task = new_task("selfplay-v2")
    envs, ended, asks = task.make_vec_env(4), np.zeros(4, bool), 0
    for _ in range(30):
        asks += np.count_nonzero(~ended)
        ended = envs.step(envs.action_masks().argmax(axis=1))[2]
    assert task.steps_used == asks < 120


def test_environments_are_seeded_by_the_run_and_differ_from_each_other():
    def deals(seed):
        task = new_task(seed=seed)
        return [task.make_vec_env(8).reset()[0].tobytes() for _ in range(2)]

    assert deals(0) == deals(0)
    assert len({*deals(0), *deals(1)}) == 4


def test_a_task_keeps_its_opponents_and_refuses_illegal_actions():
    task = new_task()
    for env in (task.make_env(), task.make_vec_env(1), task.make_sb3_env(1)):
        with pytest.raises(GoFishError, match="are fixed"):
            env.set_opponents("random")
    with pytest.raises(GoFishError, match="are fixed"):
        task.make_batch(1)
    env = task.make_env()
    with pytest.raises(IllegalActionError):
        env.step(env.action_masks().argmin())


def test_the_curve_has_20_points_before_the_end_which_are_closer_early_on():
    points = []
    task = new_task(budget=1280, checkpoint=lambda _, steps: points.append(steps))
    task.watch(lambda: "random")
    envs = task.make_vec_env(10, autoreset_mode="same_step")
    while task.steps_left:
        envs.step(envs.action_masks().argmax(axis=1))
    gaps = np.diff(points)
    assert (len(points), points[0]) == (20, 0)
    assert 0 < gaps[:3].min() <= gaps[:3].max() < gaps[-5:].min() / 2


ASKING_FOR_HANDS = {
    "env": lambda task: task.make_env(hidden_hands=True).reset()[1]["hidden_hands"],
    "vector": lambda task: task.make_vec_env(1, hidden_hands=True).reset()[1]["hidden_hands"][0],
    "sb3": lambda task: first_sb3_info(task.make_sb3_env(1, hidden_hands=True))["hidden_hands"],
    "batch": lambda task: task.make_batch(1).hidden_hands()[0],
}


def first_sb3_info(envs):
    envs.reset()
    return envs.step(envs.action_masks().argmax(axis=1))[3][0]


@pytest.mark.parametrize("ask", ASKING_FOR_HANDS.values(), ids=ASKING_FOR_HANDS)
def test_every_environment_shows_the_hidden_hands_if_asked_and_the_task_notes_it(ask):
    task = new_task("selfplay-classic-v1")
    task.make_batch(1)
    assert "hidden_hands" not in task.make_vec_env(1).reset()[1]
    assert not task.showed_hidden_hands
    assert ask(task).shape == (2, 13)
    assert task.showed_hidden_hands


class Reads:
    def __init__(self, read):
        self.read = read

    def act(self, view, rng):
        self.read(view)
        return rng.choice(view.legal_actions())


def test_a_bot_whose_seats_share_its_notes_is_refused_behind_the_tasks_views():
    class Counts:
        asks = 0

        def act(self, view, rng):
            Counts.asks += 1
            return view.legal_actions()[0]

    spec = TASKS["recent-duel-v1"]
    agent = _Confined(load(Counts()), new_task(spec.name).layout)
    with pytest.raises(GoFishError, match="all change one 'asks'"):
        evaluate(agent, agent, games=4)


def test_an_agent_sees_only_the_tasks_observation():
    spec, sizes = TASKS["recent-duel-v1"], set()
    assert judge(Reads(lambda view: sizes.add(len(view.observation()))), spec, 4, 0).games == 4
    assert sizes == {new_task(spec.name).layout.size}
    for agent in (
        FunctionAgent(lambda seen, masks: masks, "summary"),
        Reads(lambda view: view.observation("summary")),
        Reads(lambda view: view.events),
        "memory",
    ):
        with pytest.raises((GoFishError, AttributeError), match=r"recent-v0|in a benchmark"):
            judge(agent, spec, 4, 0)


def test_dqn_takes_its_targets_over_legal_actions_alone():
    model = MaskedDQN(new_task(budget=4096).make_sb3_env(16), buffer_size=4096, seed=0)
    model.learn(2048)  # an illegal action, in warming up or in exploring, would raise
    stored, size = model.replay_buffer.sample(512), model.layout.size
    going_on = stored.next_observations[stored.dones[:, 0] == 0]
    legal = going_on[:, size:] > 0
    assert torch.equal(legal, going_on[:, model.layout.blocks["hand"]] > 0)
    plain = model.q_net_target.q_net(going_on[:, :size])
    assert not legal.gather(1, plain.argmax(dim=1, keepdim=True)).all()
    expected = plain.where(legal, -torch.inf).amax(dim=1)
    assert torch.allclose(model.q_net_target(going_on).amax(dim=1), expected)
    scores = scores_of(
        model.to_policy(), model.layout.rules, going_on[:, :size].numpy(), legal.numpy()
    )
    assert scores == pytest.approx(model.q_net.q_net(going_on[:, :size]).detach().numpy(), abs=1e-5)


@pytest.mark.parametrize("task", ONE_OF_EACH_GROUP)
def test_each_baseline_spends_its_budget_and_is_scored_along_it(task, tmp_path):
    for run in plan({"tasks": [task], "steps": 4096, "seeds": 1, "games": 24}):
        if not run.is_untrained or run.function == "greedy-v0":
            rows, _ = perform(run, tmp_path)
            steps = [row.steps for row in rows]
            assert (steps[0], steps[-1]) == (0, 0 if run.is_untrained else 4096)
            assert len(steps) >= (1 if run.is_untrained else 9)  # 8 rollouts, and the end
            assert rows[-1].games == 24


def weights(net):
    return torch.cat([one.flatten() for one in net.parameters()])


def test_the_network_depends_on_the_task_and_the_seed_alone():
    busy = new_task("duel-v2")
    busy.make_vec_env(1)
    torch.rand(1)
    first, same, other = (
        weights(task.make_network()) for task in (new_task("duel-v2"), busy, new_task(seed=1))
    )
    assert (torch.equal(first, same), torch.equal(first, other)) == (True, False)


@pytest.mark.parametrize("name", ["table-v2", "recent-duel-v1"])
def test_the_networks_policy_takes_its_best_legal_logit(name):
    task = new_task(name)
    net, (seen, info) = task.make_network(), task.make_vec_env(64).reset()
    logits, values = net(torch.as_tensor(seen), torch.as_tensor(info["action_mask"] != 0))
    assert values.shape == (64,)
    legal = info["action_mask"] != 0
    scores = scores_of(net.to_policy(), task.rules, seen, legal)
    assert scores[legal] == pytest.approx(logits.detach().numpy()[legal], abs=1e-5)


@pytest.mark.parametrize("task", ["duel", "selfplay-classic"])
def test_every_baseline_of_a_group_starts_from_the_tasks_network(task, tmp_path, monkeypatch):
    first, usual = {}, Task.make_network

    def make_network(task, *arguments):
        first.setdefault(task, weights(net := usual(task, *arguments)))
        return net

    monkeypatch.setattr(Task, "make_network", make_network)
    runs = plan({"tasks": [task], "steps": 8192, "seeds": 1, "games": 16})
    runs = [run for run in runs if not run.is_untrained]
    for run in runs:
        perform(run, tmp_path)
    assert len(first) == len(runs) >= 3
    assert len({one.detach().numpy().tobytes() for one in first.values()}) == 1


class Linear(torch.nn.Module):
    def __init__(self, layout):
        super().__init__()
        self.layer = torch.nn.Linear(layout.size, layout.rules.num_actions + 1)

    def forward(self, observations, masks):
        outputs = self.layer(observations)
        return outputs[:, 1:], outputs[:, 0]


def test_our_ppo_trains_a_users_network_on_the_tasks_budget():
    task = new_task("duel-v2", budget=4096, checkpoint=lambda *_: None)
    agent = train_ppo(task, 0, 4096, Linear)
    assert (task.steps_left, type(agent.module)) == (0, Linear)
    assert judge(agent, TASKS["duel-v2"], 16, 0).games == 16


UNCHANGED = """
from gofish_train import MMD, NFSP, PPO

class Same(PPO):
    scale: float = 1.0

    def loss(self, moves):
        return self.scale * super().loss(moves)

class SameMMD(MMD): ...
class SameNFSP(NFSP): ...
"""


@pytest.fixture
def entered(tmp_path, monkeypatch):
    """Do a short run of a baseline or a class, and return its rows and its agent."""
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.chdir(tmp_path)
    Path("same.py").write_text(UNCHANGED)

    def entered(function, task="duel", steps=4096, **settings):
        entry = {"function": function, "settings": settings}
        config = {"tasks": [task], "baselines": [], "algorithms": {"it": entry}}
        (run,) = plan(config | {"steps": steps, "seeds": 1, "games": 16})
        return perform(run, tmp_path / "copy")

    return entered


def have_same_weights(ours, theirs):
    return all(np.array_equal(ours.weights[key], one) for key, one in theirs.weights.items())


@pytest.mark.parametrize(
    ("name", "baseline", "task"),
    [
        ("Same", "ppo", "table"),
        ("Same", "ppo-v0", "duel"),
        ("Same", "ppo-floor", "recent-table"),
        ("Same", "ppo-selfplay-v0", "selfplay-classic"),
        ("SameMMD", "mmd-v2", "selfplay-classic"),
        ("SameNFSP", "nfsp-v2", "selfplay-classic"),
    ],
)
def test_a_subclass_that_changes_nothing_is_the_baseline(entered, name, baseline, task):
    (rows, ours), (_, theirs) = entered(f"same.py:{name}", task), entered(baseline, task)
    assert have_same_weights(ours, theirs)
    assert (ours.sample, rows[-1].hidden_hands) == (theirs.sample, 0)


def test_a_class_takes_its_own_settings_and_the_trainers_but_cannot_change_the_task(entered):
    usual = entered("same.py:Same")[1]
    for change in ({"scale": 0}, {"learning_rate": 0.001}, {"network": "recurrent"}):
        assert not have_same_weights(entered("same.py:Same", **change)[1], usual)
    for change, message in (
        ({"opponents": "champion"}, "opponents cannot be set"),
        ({"Start-From": "champion"}, "start_from cannot be set"),
        ({"scael": 2}, "Did you mean 'scale'"),
        ({"num_envs": 4096}, "more than the budget"),
    ):
        with pytest.raises(GoFishError, match=message):
            entered("same.py:Same", **change)


@pytest.mark.parametrize(
    ("name", "peeks"),
    [
        ("guessing.py:Guessing", 1),
        ("central_critic.py:CentralCritic", 1),
        ("deep_monte_carlo.py:DeepMonteCarlo", 0),
    ],
)
@pytest.mark.parametrize(
    "task", ["selfplay-classic", pytest.param("recent-duel", marks=pytest.mark.long)]
)
def test_each_example_algorithm_enters_as_it_is(entered, name, peeks, task):
    rows, _ = entered(f"{Path(EXAMPLE).parents[1]}/algorithms/{name}", task, 16_384)
    assert (rows[-1].steps, rows[-1].hidden_hands) == (16_384, peeks)


def test_the_formula_that_is_found_for_two_players_draws_early_and_beats_expert(tmp_path):
    (run,) = plan({"tasks": ["duel"], "baselines": ["formula"], "games": 4000})
    (row,), _ = perform(run, tmp_path)
    assert row.plays.startswith("hand 1.3")
    assert not row.plays.endswith("early_stock 1")
    assert row.low > 0.52


def test_the_self_play_control_meets_random_alone():
    task = new_task("selfplay-table-v0", budget=4096)
    learner = task.make_learner(algorithm="ppo", num_envs=8, plays_itself=False)
    assert learner.config.opponents == {"random-v0": 1}


@pytest.mark.parametrize(
    "function",
    [
        *(
            pytest.param(name, marks=[pytest.mark.long] * (name not in QUICK_LEARNERS))
            for name in LEARNERS
        ),
        pytest.param(EXAMPLE, id="example"),
        pytest.param(TIANSHOU, id="tianshou"),
    ],
)
def test_each_algorithm_learns(function, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    alone = function in BASELINES and BASELINES[function].groups == (SELF_PLAY,)
    entry = {"function": function, "groups": ["self-play" if alone else "control"]}
    config = {"baselines": [], "algorithms": {"it": entry}, "seeds": [7]}
    monkeypatch.setattr(own_tasks, "SCALE_GAMES", 2000)
    easy = {"rules": "tiny", "group": "self-play"} if alone else {"rules": "pairs"}
    config |= {"own_tasks": {"easy": easy}}
    steps = 131_072 if alone or function == EXAMPLE else 65_536
    steps *= 2 if function == EXAMPLE else 1  # whose steps cost far less
    (run,) = plan(config | {"steps": steps, "games": 1000})
    first, *_, last = perform(run, tmp_path)[0]
    assert (first.steps, last.steps, last.final) == (0, run.budget, 1)
    assert last.score > max(first.score, 0) + 0.25
    assert last.plays == ("sampling" if alone else "best action")
