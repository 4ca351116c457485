import collections
import functools
from pathlib import Path

import numpy as np
import pytest

from gofish_agents import evaluate
from gofish_agents.loading import pinned
from gofish_agents.solving.exact import exploitability
from gofish_env import GoFishError
from gofish_train.bench.reporting.report import Report
from gofish_train.bench.running import plan as planning
from gofish_train.bench.running import results
from gofish_train.bench.running.config import BenchConfig
from gofish_train.bench.running.folder import BenchFolder
from gofish_train.bench.running.plan import chosen_by
from gofish_train.bench.running.runner import Benchmark
from gofish_train.bench.tasks import own_tasks, suite_v2
from gofish_train.bench.tasks.suite import BASELINES, SUITES, TASKS, TUNING_TRIALS
from tests.train.bench.plans import plan

ROOT = Path(__file__).parents[3]
TUNING = ROOT / "configs/bench/tune.toml"


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text("import helper\nfrom parts.net import size\ntrain = helper.train\n")
    Path("helper.py").write_text("def train(task, seed, budget): ...\n")
    Path("parts").mkdir()
    Path("parts/net.py").write_text("size = 1\n")
    Path("unrelated.py").write_text("")
    return {"baselines": [], "tasks": ["duel"], "seeds": 1, "algorithms": {"a": "mine.py:train"}}


def tuned(**entry):
    return {"algorithms": {"a": {"function": "dqn"} | entry}}


def fingerprint(config):
    (run,) = plan(config)
    return run.fingerprint


def test_every_change_gives_a_new_fingerprint(plugin):
    changes = [{}, {"steps": 8192}, {"games": 100}, {"deals": "validation"}, {"seeds": [1]}]
    changes += [{"tasks": ["recent-duel"]}]
    changes += [{"algorithms": {"a": {"function": "mine.py:train", "settings": {"rate": 1}}}}]
    found = [fingerprint(plugin | change) for change in changes]
    for name in ("mine.py", "helper.py", "parts/net.py"):
        Path(name).write_text(Path(name).read_text() + "more = 1\n")
        found.append(fingerprint(plugin))
    assert len(set(found)) == len(found)


def test_a_label_a_folder_or_an_unused_file_changes_no_fingerprint(plugin):
    before = fingerprint(plugin)
    Path("unrelated.py").write_text("more = 1\n")
    moved = {"algorithms": {"b": f"{Path.cwd()}/mine.py:train"}, "tasks": ["Duel-v2"]}
    assert fingerprint(plugin | moved) == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"step": 1}, "Did you mean 'steps'"),
        ({"tasks": ["duell"]}, "Did you mean 'duel'"),
        ({"tasks": ["cards-v0"]}, "cards-v0 is retired: use table-v3"),
        ({"tasks": ["pairs"]}, "pairs-v0 is retired: use table-v3"),
        ({"players": 4}, "unknown setting 'players'"),
        ({"tasks": []}, "needs an algorithm, a task and a seed"),
        ({"seeds": 0}, "seeds must be"),
        ({"steps": 100}, "steps must be"),
        ({"baselines": ["dqn"], "grid": {"rate": [1]}}, "unknown setting 'rate'"),
        ({"baselines": ["dqn"], "grid": {"gamma": 1}}, "must be a list"),
        ({"baselines": ["dqn"], "algorithms": {"DQN-v2": "a2c"}}, "two algorithms"),
        ({"algorithms": {"=1+1": "dqn"}}, "starts with a letter"),
        ({"algorithms": {"a|b": "dqn"}}, "starts with a letter"),
        ({"algorithms": {"a": "mine.py"}}, "must be file.py:function"),
        ({"algorithms": {"a": "mine.py:trian"}}, "Did you mean 'train'"),
        ({"algorithms": {"a": "absent.py:train"}}, "does not exist"),
        ({"algorithms": {"a": {"function": "dqn", "gamma": 1}}}, "unknown setting 'gamma'"),
        ({"algorithms": {"a": {}}}, "needs a function"),
        ({"tasks": ["duel-v9"]}, "unknown version of task 'duel-v9': this release has duel-v2"),
        ({"suite": "quick-v9"}, "unknown version of suite .* has quick-v2"),
        ({"baselines": ["dqn-v9"]}, "unknown version of baseline .* has dqn-v1"),
        ({"grid": {"lerning": 3}}, r"under \[algorithms.NAME.grid\]"),
        ({"grid": {"seeds": [1, 2]}}, "move seeds to the top"),
        ({"algorithms": {"steps": 5}}, "move steps to the top"),
        ({"algorithms": {"a": {"function": "dqn", "steps": 5}}}, "move steps to the top"),
        ({"baselines": ["dqn"], "grid": {"gamma": [1], "Gamma": [0]}}, "gamma is set twice"),
        ({"baselines": ["dqn"], "grid": {"gamma": [1] * 1001}}, "at most 1,000 points"),
        (tuned(tune={"gamma": [0.5, 1]}), "at least 3 values"),
        (tuned(tune={"gamma": [0.5, 1, 1]}), "all different"),
        (tuned(tune={"gamma": [0.5, 1, 2]}), "gamma must be a number from 0 to 1"),
        (tuned(tune={"gama": [0, 0.5, 1]}), "Did you mean 'gamma'"),
        (tuned(tune={"gamma": [0, 0.5, 1]}, settings={"gamma": 1}), "not in settings too"),
        (tuned(tune={"gamma": [0, 0.5, 1]}, grid={"tau": [1]}), "one of grid and tune"),
        (
            {"algorithms": {"a": {"function": "mine.py:train", "grid": {"n": [16**10**6]}}}},
            "finite numbers",
        ),
    ],
)
def test_a_bad_config_is_refused_before_any_run(plugin, change, message):
    with pytest.raises(GoFishError, match=message):
        plan(plugin | change)


@pytest.mark.parametrize(
    ("only", "count"), [("DQN", 8), ("dqn-v2 gamma=0.5 learning_rate=0.1", 2), ("duel-latest", 21)]
)
def test_only_takes_a_task_an_algorithm_or_one_point_of_its_grid(only, count):
    grid = {"gamma": [0.5, 1], "learning_rate": [0.1, 0.2]}
    runs = plan({"suite": "full", "tasks": ["duel", "table"], "seeds": 1, "grid": grid})
    (name,) = chosen_by([only], runs)
    assert sum(name in run.names for run in runs) == count


def test_a_users_own_name_may_end_in_a_version(plugin):
    runs = plan(plugin | {"algorithms": {"mine-v0": "a2c", "dqn-v7": "dqn"}})
    assert chosen_by(["mine", "dqn-v7"], runs) == {"mine-v0", "dqn-v7"}


def test_a_bare_suite_is_the_newest_and_has_the_folder_of_its_full_name():
    assert plan("quick") == plan({}) == plan("quick-v3")
    assert BenchConfig.named("Full")[1] == BenchConfig.named("full-latest")[1] == "full-v3"


def test_a_task_names_its_agents_in_full():
    names = {name for spec in TASKS.values() for name in (*spec.opponents, *spec.judges)}
    assert "champion-v0" in names
    assert {pinned(name) for name in names} == names


def test_steps_replaces_every_tasks_budget(monkeypatch):
    monkeypatch.setattr(own_tasks, "SCALE_GAMES", 200)
    config = BenchConfig(tasks=["duel"], own_tasks={"mine": {"steps": 8192}})
    assert {run.budget for run in planning.plan(config)} == {8192, 2**19}
    assert {run.budget for run in planning.plan(config.with_steps("5000"))} == {5000}


def test_the_command_line_names_an_algorithm_and_gives_it_settings(plugin):
    Path("mine.py").write_text("class Guessing: ...\ndef train(): ...\ndef other(): ...")
    functions = ["mine.py:Guessing", "mine.py:train", "mine.py:other"]
    config = planning.with_algorithms(BenchConfig(baselines=[]), functions, ["a = 0.5", "b=x"], [])
    settings = {run.algorithm: run.settings for run in planning.plan(config)}
    assert settings == {name: {"a": 0.5, "b": "x"} for name in ("Guessing", "mine", "mine.other")}


def test_a_settings_name_may_be_typed_in_any_case(plugin):
    assert plan({"grid": {"Learning-Rate": [0.1]}}) == plan({"grid": {"learning_rate": [0.1]}})
    Path("mine.py").write_text("def train(task, seed, budget, step_size, N=1, n=2): ...\n")
    entry = {"function": "mine.py:train", "settings": {"N": 3}, "grid": {"Step-Size": [4]}}
    (run,) = plan(plugin | {"algorithms": {"a": entry}})
    assert run.settings == {"N": 3, "step_size": 4}


@pytest.mark.parametrize("line", ["settings.scale = 1.000", "grid.scale = [[2.5, 1.000]]"])
def test_a_plugin_never_gets_a_number_as_text(plugin, line):
    config = f"[algorithms.a]\nfunction = 'mine.py:train'\n{line}"
    Path("bench.toml").write_text(config)
    with pytest.raises(GoFishError, match=r"scale is ambiguous as 1\.000: write 1\.0 or 1000"):
        plan("bench.toml")
    Path("bench.toml").write_text(config.replace("1.000", "'1.000'"))
    assert "'1.000'" in str(plan("bench.toml")[-1].settings)


def test_too_many_runs_are_refused_before_the_rest_are_planned():
    entry = {"function": "dqn", "grid": {"gamma": [n / 1000 for n in range(999)]}}
    algorithms = dict.fromkeys(map(str, range(40)), entry) | {"never reached": "absent.py:train"}
    with pytest.raises(GoFishError, match="at most 100,000 runs"):
        plan({"algorithms": algorithms})


def test_a_syntax_error_names_its_file_and_line(plugin):
    Path("helper.py").write_text("\ndef train(:\n")
    with pytest.raises(GoFishError, match=r"helper.py is not valid Python.*line 2"):
        plan(plugin)


def test_the_sample_config_tunes_the_example(monkeypatch):
    monkeypatch.chdir(ROOT)
    mine = [run for run in plan("configs/bench/my-algorithm.toml") if run.sources]
    ours = [len(values) for values in BASELINES["dqn-v2"].ranges.values()]
    assert {tuple(map(len, run.ranges.values())) for run in mine} == {tuple(ours)}


@pytest.fixture(scope="module")
def tuning(tmp_path_factory):
    return Benchmark(plan(TUNING), BenchFolder(tmp_path_factory.mktemp("tuning")))


def test_the_baselines_keep_the_settings_that_equal_tuning_chose(tuning):
    learners = [name for name in SUITES["full-v3"].baselines if BASELINES[name].ranges]
    trials = {run.fingerprint: run for run in tuning.runs if run.trial}.values()
    assert collections.Counter(run.function for run in trials) == dict.fromkeys(
        learners, TUNING_TRIALS
    )
    assert {(run.deals, run.budget) for run in trials} == {("validation", 2**19)}
    assert any(point.trials > 1 for point in tuning.tuning.points.values())
    chosen = {run.function: run.settings for run in tuning.runs if not run.trial}
    assert {name: chosen[name] for name in learners} == {
        name: BASELINES[name].settings for name in learners
    }


def test_exactly_the_suites_and_their_tuning_ship(tuning):
    v2 = {"suite": "quick-v2", "tasks": [spec.name for spec in suite_v2.TASKS], "seeds": 10}
    runs = [run for config in (*SUITES, v2) for run in plan(config)] + tuning.runs
    assert results.shipped_curves().keys() == {run.fingerprint for run in runs}


def test_each_scored_task_separates_two_baselines_and_its_best_beats_the_controls(tmp_path):
    folder = BenchFolder(tmp_path)
    for group in Report(Benchmark(plan("full-v3"), folder).results(), folder).groups:
        for task in group.scored:
            means = [group.means[name, task] for name in group.ranked]
            best = max(one.ci95[0] for one in means)
            assert 0 < min(one.ci95[0] for one in means) < best < 1
            differ = min(one.ci95[1] for one in means) < best
            assert differ == (task != "selfplay-table-v0")  # which the manual calls inconclusive
            for control in (group.means[name, task] for name in group.controls):
                assert (control.ci95[1] if control.ci95 else control.value) < best


def test_the_quick_suite_separates_its_best_baseline_from_its_worst(tmp_path):
    folder = BenchFolder(tmp_path)
    groups = Report(Benchmark(plan("quick-v3"), folder).results(), folder).groups
    assert any(group.leads[group.ranked[-1]].ci95[1] < 0 for group in groups)


@pytest.mark.parametrize("spec", TASKS.values(), ids=TASKS)
def test_random_scores_0_and_the_reference_1(spec):
    if spec.exploiter_steps:  # training gains little on what its start takes from `random`
        assert win_share("champion-v2", "random", spec.rules) == pytest.approx(
            spec.random, abs=0.03
        )
        assert spec.score(1 / spec.rules.players) == 1
        return
    if not spec.judges:
        assert abs(spec.score(exploitability("random", spec.rules).exploitability)) < 1e-6
        assert spec.score(0) == 1
        return
    shares = [win_share("random-v0", judge, spec.rules) for judge in spec.judges]
    assert np.mean(shares) == pytest.approx(spec.random, abs=0.015)


@functools.cache
def win_share(agent, judge, rules):
    return evaluate(agent, judge, rules, 10_000).win_share
