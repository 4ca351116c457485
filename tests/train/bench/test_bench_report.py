"""Benchmarks and their reports, from made-up scores."""

import shutil
import subprocess
from concurrent.futures import Future
from dataclasses import asdict
from pathlib import Path

import pytest

from gofish_env import GoFishError
from gofish_train.bench.reporting import groups, plots
from gofish_train.bench.reporting.report import Report
from gofish_train.bench.running.results import Folder, Row, read_curves
from gofish_train.bench.running.run import Run
from gofish_train.bench.running.runner import Benchmark
from tests.train.bench.plans import plan


class Scripted:
    """An executor whose runs score what a function says, or fail where it says None."""

    def __init__(self, score):
        self.score, self.runs = score, []

    def capacity(self):
        return 10_000

    def submit(self, request):
        self.runs.append(run := Run(**request["run"]))
        score, done = self.score(run), Future()
        row = Row(1, run.fingerprint, run.algorithm, run.task, run.seed, 1, run.budget, *[0] * 12)
        row = row._replace(score=score, value=score, games=1, deals=run.deals, plays="sampling")
        used = {"package:mine": str(score)}
        failure = {"error": "no", "details": "no"}
        done.set_result(failure if score is None else {"rows": [row], "dependencies": used})
        return done

    def reply(self, pending):
        return pending.result()


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plots, "draw_all", lambda *_: {})

    def bench(config, score=lambda run: run.seed / 100, shipped=True):
        benchmark, executor = Benchmark(plan(config), Folder(Path()), shipped), Scripted(score)
        benchmark.work(executor, 600)
        return Report(benchmark), executor.runs

    return bench


GRID = {"tasks": ["duel"], "baselines": ["dqn"], "grid": {"gamma": [0.1, 0.2, 0.3]}}


def test_a_grid_is_tuned_on_other_seeds_and_deals_and_only_its_best_is_tested(bench):
    def score(run):
        return {0.1: 0.3, 0.2: 0.6, 0.3: None if run.seed % 2 else 0.9}[run.settings["gamma"]]

    report, runs = bench(GRID, score)
    tested = [(run.algorithm, run.seed) for run in runs if run.deals == "test"]
    assert tested == [("dqn-v1 gamma=0.2", seed) for seed in range(3)]
    assert {run.seed for run in runs if run.deals == "validation"} == {1000, 1001, 1002}
    assert [*report.to_json()["iqm"]] == ["dqn-v1 gamma=0.2"]
    report.write()
    assert {row.deals for (row,) in read_curves(Path("scores.csv")).values()} == {"test"}
    assert "| dqn-v1 gamma=0.2 | 0.60 | yes |" in Path("report.md").read_text()
    assert [run.settings["gamma"] for run in bench(GRID, score)[1]] == [0.3]  # the failure alone


def test_a_grid_that_is_still_being_tuned_has_a_report_with_no_score(tmp_path):
    report = Report(Benchmark(plan(GRID), Folder(tmp_path)))
    report.write()
    assert (report.to_json()["iqm"], report.notes()) == ({}, ["9 of 9 runs are still to do."])


def test_a_grid_of_version_1_keeps_its_meaning_and_the_report_says_what_that_costs(bench):
    report, runs = bench(GRID | {"version": 1, "tasks": ["duel-v1"], "steps": 4096})
    assert [run.deals for run in runs] == ["test"] * 9
    assert "A whole grid was scored on the test deals" in report.notes()[-1]


RANGES = {"gamma": [0.5, 0.1, 0.3, 0.7, 0.9], "tau": [0.1, 0.2, 0.3, 0.4, 0.5]}
TUNED = {"tasks": ["duel", "table"], "steps": 4096, "baselines": []}
TUNED["algorithms"] = {"a": {"function": "dqn", "tune": RANGES}}


def peak(gamma, tau, steepness=1):
    return lambda run: (
        -steepness * (abs(run.settings["gamma"] - gamma) + abs(run.settings["tau"] - tau))
    )


def test_settings_are_tuned_in_turn_from_the_middle_by_one_run_each_on_the_first_task(bench):
    report, runs = bench(TUNED, peak(0.7, 0.2))
    trials = [run for run in runs if run.trial]
    assert {(run.task, run.seed, run.deals) for run in trials} == {("duel-v2", 1000, "validation")}
    assert [(run.settings["gamma"], run.settings["tau"]) for run in trials] == [
        *((gamma, 0.3) for gamma in (0.1, 0.3, 0.5, 0.7, 0.9)),
        *((0.7, tau) for tau in (0.1, 0.2, 0.4, 0.5)),
    ]
    tested = [(run.algorithm, run.deals) for run in runs if not run.trial]
    assert (tested, report.notes()) == ([("a gamma=0.7 tau=0.2", "test")] * 6, [])
    assert bench(TUNED)[1] == []


def test_a_gain_within_one_runs_luck_does_not_move_a_setting(bench):
    report, _ = bench(TUNED, peak(0.9, 0.1, steepness=0.05))
    assert report.groups[0].algorithms == ["a gamma=0.5 tau=0.3"]


def test_the_report_tells_of_a_value_at_its_ranges_end_and_of_more_trials_than_the_baselines(bench):
    more = RANGES | {"exploration": [0, 0.1, 0.2, 0.3, 0.4, 0.5]}
    config = TUNED | {"algorithms": {"a": {"function": "dqn", "tune": more}}}
    assert bench(config, peak(0.9, 0.3))[0].notes() == [
        "a did best with gamma=0.9, at the end of its range: shift that range.",
        "a was tuned with 14 runs in a group, and the baselines with 13.",
    ]


def test_the_report_opens_with_each_algorithms_lead_over_the_best_baseline(bench):
    means = {"dqn-v1": 0.4, "a2c-v1": 0.5, "greedy-v0": 0.1, "expert-v0": 0.6}
    mine = {"up": 0.8, "level": 0.505, "down": 0.2}
    algorithms = {name: {"function": "dqn", "settings": {"tau": one}} for name, one in mine.items()}
    config = {"tasks": ["duel"], "steps": 4096, "baselines": [*means], "algorithms": algorithms}
    report, _ = bench(config, lambda run: (means | mine)[run.algorithm] + run.seed / 200)
    report.write()
    title, table, picture, *_ = Path("report.md").read_text().split("\n\n")
    rows = [row.split(" | ") for row in table.splitlines()[2:]]
    assert [(row[1], row[3][:5], row[4][:-2]) for row in rows] == [
        ("up", "+0.30", "better"),
        ("expert-v0", "", "the best scripted bot"),
        ("level", "+0.01", "a tie"),
        ("a2c-v1", "", "the best baseline"),
        ("dqn-v1", "-0.10", "worse"),
        ("down", "-0.30", "worse"),
    ]
    assert (title, picture.endswith("(scores.png)")) == ("# Benchmark report", True)
    assert "The chance that" not in Path("report.md").read_text()


def test_code_that_changes_between_a_commands_runs_is_reported(bench):
    Path("mine.py").write_text("def train(): ...")
    config = {"tasks": ["duel"], "baselines": [], "algorithms": {"a": "mine.py:train"}}
    report, _ = bench(config, lambda run: min(run.seed, 1))
    assert report.notes() == ["1 of 3 runs are outdated by a change to package mine."]


def test_a_reports_work_grows_in_step_with_a_grid(bench, monkeypatch):
    estimates, counts = [], []
    monkeypatch.setattr(
        groups, "estimate", lambda *_: estimates.append(1) or groups.Estimate(0, None)
    )
    for points in (20, 40, 60):
        grid = {"gamma": [point / 100 for point in range(points)]}
        bench(GRID | {"grid": grid, "deals": "validation", "seeds": 1})
        counts.append(len(estimates))
        estimates.clear()
    assert counts[2] - counts[1] == counts[1] - counts[0]


def test_a_retired_baselines_stored_results_are_never_mixed_with_new_runs(bench):
    suite = {"suite": "quick-v1", "tasks": ["selfplay-v1"]}
    report, runs = bench(suite)
    assert (runs, report.groups[0].algorithms[-2:]) == ([], ["mmd-v1", "nfsp-v1"])
    assert "mmd-v0" not in str(report.to_json())

    stored = [run for run in plan(suite) if run.function == "mmd-v0"]
    for run in stored:
        reply = Scripted(lambda _: 0.5).submit({"run": asdict(run)}).result()
        Folder(Path()).keep(reply["rows"], {})
    report, runs = bench(suite | {"seeds": 4})
    (group,) = report.groups
    assert [str(run) for run in runs if "mmd" in run.function] == ["mmd-v1 on selfplay-v1, seed 3"]
    assert [row.score for row in group.cells["mmd-v0", "selfplay-v1"]] == [0.5] * 3
    assert ("mmd-v1" in group.iqm, "mmd-v0" in group.iqm) == (True, False)
    assert "mmd-v0 are not what today's code gives" in report.notes()[-1]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("quick-v0", "suite quick-v0 is retired: use quick-v1"),
        ({"version": 1}, "suite quick-v0 is retired: use quick-v1"),
        ({"tasks": ["forgetful-v0"], "steps": 4096}, "retired: use recent-duel-v0"),
        ({"tasks": ["selfplay-v1"], "baselines": ["mmd-v0"], "seeds": 4}, "retired: use mmd-v1"),
    ],
)
def test_what_is_retired_is_not_run_and_names_its_successor(bench, config, message):
    with pytest.raises(GoFishError, match=message):
        bench(config)


def test_the_gap_runs_from_the_floor_to_the_ceiling(bench):
    def gap(steps, floor):
        shares = {"floor": floor, "recurrent": [0.35] * 3, "ceiling": [0.39, 0.4, 0.41]}
        config = {"suite": "quick-v1", "tasks": ["recent-table"], "steps": steps}
        (group,) = bench(config, lambda run: shares[run.algorithm.split("-")[1]][run.seed])[
            0
        ].groups
        assert [*group.improvement] == [("ppo-recurrent-v1", "ppo-floor-v1")]
        return group.gaps["ppo-recurrent-v1", "recent-table-v0"].closed

    closed = gap(4096, [0.19, 0.2, 0.21])
    assert closed.ci95[0] < closed.value == pytest.approx(0.75)
    assert gap(8192, [0.2, 0.3, 0.4]) is None


@pytest.mark.skipif(
    not shutil.which("pdflatex"),
    reason="needs TeX: apt-get install --no-install-recommends texlive-latex-recommended",
)
def test_the_tables_compile_and_fit_their_pages_whatever_the_names(bench):
    odd = ["a_b", "TD(λ) -1", "小さい", "Жук", "Müller", "ząb", "a--b", "x²", "w" * 120]
    names = [*odd, *(f"a{number}" for number in range(80))]
    config = {"suite": "full", "groups": "control", "seeds": 1, "baselines": []}
    bench(config | {"algorithms": dict.fromkeys(names, "a2c")}, shipped=False)[0].write()
    Path("paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}"
        r"\begin{document}\input{tables}\end{document}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=300)
    assert done.returncode == 0, done.stdout
    log = Path("paper.log").read_text(errors="replace")
    assert [one for one in ("Overfull", "too large", "Missing character") if one in log] == []
