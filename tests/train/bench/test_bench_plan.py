from pathlib import Path

import numpy as np
import pytest
import scipy.stats

from gofish_agents import evaluate
from gofish_agents.solving.exact import exploitability
from gofish_env import GoFishError
from gofish_train.bench.reporting import statistics
from gofish_train.bench.reporting.report import Report
from gofish_train.bench.running import results
from gofish_train.bench.running.plan import chosen_by, plan, read_config
from gofish_train.bench.running.runner import Benchmark
from gofish_train.bench.tasks.suite import BASELINES, CEILING, FLOOR, RECURRENT, SUITES, TASKS

ROOT = Path(__file__).parents[3]
TUNING = [str(ROOT / "configs/bench" / name) for name in ("tune.toml", "tune-v1.toml")]
TUNED = {name: settings for name, settings in BASELINES.items() if name not in (FLOOR, CEILING)}


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text("import helper\nfrom parts.net import size\ntrain = helper.train\n")
    Path("helper.py").write_text("def train(task, seed, budget): ...\n")
    Path("parts").mkdir()
    Path("parts/net.py").write_text("size = 1\n")
    Path("unrelated.py").write_text("")
    return {"baselines": [], "tasks": ["duel"], "seeds": 1, "algorithms": {"a": "mine.py:train"}}


def fingerprint(config):
    (run,) = plan(config)
    return run.fingerprint


def test_every_change_gives_a_new_fingerprint(plugin):
    changes = [{}, {"steps": 8192}, {"games": 100}, {"deals": "validation"}, {"seeds": [1]}]
    changes += [{"tasks": ["pairs"]}]
    changes += [{"algorithms": {"a": {"function": "mine.py:train", "settings": {"rate": 1}}}}]
    found = [fingerprint(plugin | change) for change in changes]
    for name in ("mine.py", "helper.py", "parts/net.py"):
        Path(name).write_text(Path(name).read_text() + "more = 1\n")
        found.append(fingerprint(plugin))
    assert len(set(found)) == len(found)


def test_a_label_a_folder_or_an_unused_file_changes_no_fingerprint(plugin):
    before = fingerprint(plugin)
    Path("unrelated.py").write_text("more = 1\n")
    moved = {"algorithms": {"b": f"{Path.cwd()}/mine.py:train"}, "tasks": ["Duel-v0"]}
    assert fingerprint(plugin | moved) == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"step": 1}, "Did you mean 'steps'"),
        ({"tasks": ["duell"]}, "Did you mean 'duel'"),
        ({"tasks": ["cards"]}, "no budget for cards-v0"),
        ({"tasks": []}, "needs an algorithm, a task and a seed"),
        ({"seeds": 0}, "seeds must be"),
        ({"steps": 100}, "steps must be"),
        ({"baselines": ["dqn"], "grid": {"rate": [1]}}, "unknown setting 'rate'"),
        ({"baselines": ["dqn"], "grid": {"gamma": 1}}, "must be a list"),
        ({"baselines": ["dqn"], "algorithms": {"DQN-v0": "a2c"}}, "two algorithms"),
        ({"algorithms": {"=1+1": "dqn"}}, "starts with a letter"),
        ({"algorithms": {"a|b": "dqn"}}, "starts with a letter"),
        ({"algorithms": {"a": "mine.py"}}, "must be file.py:function"),
        ({"algorithms": {"a": "mine.py:trian"}}, "Did you mean 'train'"),
        ({"algorithms": {"a": "absent.py:train"}}, "does not exist"),
        ({"algorithms": {"a": {"function": "dqn", "gamma": 1}}}, "unknown key 'gamma'"),
        ({"algorithms": {"a": {}}}, "needs a function"),
        ({"tasks": ["duel-v9"]}, "unknown version of task 'duel-v9': this release has duel-v0"),
        ({"suite": "quick-v9"}, "unknown version of suite .* has quick-v0"),
        ({"baselines": ["dqn-v9"]}, "unknown version of baseline .* has dqn-v0"),
        ({"grid": {"lerning": 3}}, r"under \[algorithms.NAME.grid\]"),
        ({"grid": {"seeds": [1, 2]}}, "move seeds to the top"),
        ({"algorithms": {"steps": 5}}, "move steps to the top"),
        ({"algorithms": {"a": {"function": "dqn", "steps": 5}}}, "move steps to the top"),
        ({"baselines": ["dqn"], "grid": {"gamma": [1], "Gamma": [0]}}, "gamma is set twice"),
        ({"baselines": ["dqn"], "grid": {"gamma": [1] * 1001}}, "at most 1,000 points"),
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
    ("only", "count"), [("DQN", 8), ("dqn-v0 gamma=0.5 learning_rate=0.1", 2), ("pairs", 16)]
)
def test_only_takes_a_task_an_algorithm_or_one_point_of_its_grid(only, count):
    grid = {"gamma": [0.5, 1], "learning_rate": [0.1, 0.2]}
    runs = plan({"tasks": ["duel", "pairs"], "seeds": 1, "grid": grid})
    chosen = chosen_by(only, runs)
    assert len(chosen) == count
    assert all(only.lower() in f"{run.algorithm} {run.task}" for run in chosen)


def test_latest_means_the_newest_version_and_runs_record_it_in_full():
    newest = {"suite": "Quick-latest", "tasks": ["duel-latest"], "baselines": ["dqn-latest"]}
    runs = plan(newest | {"seeds": 1})
    assert [(run.task, run.algorithm) for run in runs] == [("duel-v1", "dqn-v0")]
    assert chosen_by("dqn-latest", runs) == chosen_by("duel-latest", runs) == runs
    assert read_config("full-latest") == {"suite": "full-v1"}
    with pytest.raises(GoFishError, match="unknown version of suite"):
        read_config("full-v9")


def test_a_users_own_name_may_end_in_a_version(plugin):
    runs = plan(plugin | {"algorithms": {"mine-v0": "a2c", "dqn-v7": "dqn"}})
    assert [*chosen_by("mine", runs), *chosen_by("dqn-v7", runs)] == runs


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
        plan(read_config("bench.toml"))
    Path("bench.toml").write_text(config.replace("1.000", "'1.000'"))
    assert "'1.000'" in str(plan(read_config("bench.toml"))[-1].settings)


def test_too_many_runs_are_refused_before_the_rest_are_planned():
    entry = {"function": "dqn", "grid": {"gamma": [n / 1000 for n in range(999)]}}
    algorithms = dict.fromkeys(map(str, range(40)), entry) | {"never reached": {}}
    with pytest.raises(GoFishError, match="at most 100,000 runs"):
        plan({"algorithms": algorithms})


def test_a_syntax_error_names_its_file_and_line(plugin):
    Path("helper.py").write_text("\ndef train(:\n")
    with pytest.raises(GoFishError, match=r"helper.py is not valid Python.*line 2"):
        plan(plugin)


def test_the_sample_configs_load_and_tune_each_baseline_alike(monkeypatch):
    monkeypatch.chdir(ROOT)
    plans = {path.stem: plan(read_config(str(path))) for path in Path("configs/bench").iterdir()}
    tuning = plans["tune"] + plans["tune-v1"]
    assert {(run.deals, run.budget) for run in tuning} == {("validation", 2**21)}
    for baseline, chosen in TUNED.items():
        tried = [run.settings for run in tuning if run.function == baseline]
        assert len(tried) == 4
        assert chosen in tried


def test_the_baselines_keep_the_settings_that_tuning_chose():
    shipped, scores = results.shipped_curves(), {}
    for run in (run for config in TUNING for run in plan(read_config(config))):
        scores.setdefault(run.function, {})[shipped[run.fingerprint][-1].score] = run.settings
    assert {name: tried[max(tried)] for name, tried in scores.items()} == TUNED
    assert BASELINES[FLOOR] == BASELINES[CEILING] == BASELINES[RECURRENT]


def test_no_shipped_result_is_stale():
    planned = {run.fingerprint for name in (*SUITES, *TUNING) for run in plan(read_config(name))}
    assert results.shipped_curves().keys() <= planned


def test_recurrent_ppo_closes_half_the_gap_with_four_players(tmp_path):
    runs = plan({"suite": "full-v1", "tasks": ["recent-table"]})
    (group,) = Report(Benchmark(runs, results.Folder(tmp_path))).groups
    gap = group.gaps[RECURRENT, "recent-table-v0"]
    assert group.seeds == 5
    assert gap.closed.ci95[0] > 0.5
    assert gap.win_share.ci95[0] > gap.floor.ci95[1]


def test_every_shipped_run_of_the_full_suite_learns_where_it_sees_the_history():
    shipped = results.shipped_curves()
    for run in plan(read_config("full")):
        untrained, *_, trained = shipped[run.fingerprint]
        assert (untrained.steps, trained.steps) == (0, run.budget)
        if run.task != "forgetful-v0":
            assert trained.score > max(untrained.score, 0) + 0.25


@pytest.mark.parametrize("spec", TASKS.values(), ids=TASKS)
def test_random_scores_0_and_the_reference_1(spec):
    if not spec.judges:
        assert spec.score(exploitability("random", spec.rules).exploitability) < 1e-6
        assert spec.score(0) == 1
        return
    expecting = {"random": spec.random, "champion" if spec.group else "expert": spec.reference}
    if spec.group and spec.rules.ask == "card":
        shipped = results.shipped_curves()
        runs = plan({"suite": "full", "tasks": ["cards"], "baselines": ["ppo-shared"]})
        mean = np.mean([shipped[run.fingerprint][-1].value for run in runs])
        assert mean == pytest.approx(expecting.pop("champion"), abs=1e-4)
    for agent, expected in expecting.items():
        shares = [evaluate(agent, judge, spec.rules, 10_000).win_share for judge in spec.judges]
        assert np.mean(shares) == pytest.approx(expected, abs=0.015)


def test_the_statistics_agree_with_scipy():
    ours, theirs = np.random.default_rng(0).integers(6, size=(2, 3, 7)).astype(float)
    trimmed = scipy.stats.trim_mean(ours, 0.25, axis=None)
    assert statistics.interquartile_mean(ours) == pytest.approx(trimmed)
    wins = scipy.stats.mannwhitneyu(ours, theirs, axis=1).statistic
    assert statistics.improvement(ours, theirs) == pytest.approx(wins.mean() / 49)


def test_the_bootstrap_redraws_seeds_within_each_task():
    steady = np.array([[0.0] * 5, [1.0] * 5])
    assert statistics.estimate(statistics.mean, steady) == (0.5, (0.5, 0.5))
    noisy = np.random.default_rng(0).normal(size=(4, 100)) + 10 * np.arange(4)[:, None]
    low, high = statistics.estimate(statistics.mean, noisy).ci95
    assert high - low == pytest.approx(2 * 1.96 * np.sqrt(noisy.var(axis=1).mean() / 400), rel=0.05)
    assert statistics.estimate(statistics.mean, noisy[:, :1]).ci95 is None
