"""Benchmarks and their reports, from made-up scores."""

import shutil
import subprocess
from concurrent.futures import Future
from pathlib import Path

import numpy as np
import pytest

from gofish_train.bench.reporting import groups, plots
from gofish_train.bench.reporting.report import Report
from gofish_train.bench.running import runner
from gofish_train.bench.running.folder import BenchFolder
from gofish_train.bench.running.results import Row, read_curves
from gofish_train.bench.running.run import BenchRun
from gofish_train.bench.running.runner import Benchmark
from gofish_train.bench.running.tuning import Tuning
from tests.train.bench.plans import plan


class Scripted:
    """An executor whose runs score what a function says, or fail where it says None."""

    def __init__(self, score):
        self.score, self.runs = score, []

    def capacity(self):
        return 10_000

    def submit(self, request):
        self.runs.append(run := BenchRun(**request["run"]))
        score, done = self.score(run), Future()
        row = Row(1, run.fingerprint, run.algorithm, run.task, run.seed, 1, run.budget, *[0] * 12)
        row = row._replace(score=score, value=score, games=1, deals=run.deals, plays="sampling")
        row = row._replace(hidden_hands=int(run.algorithm == "peeks"))
        used = {"package:mine": "old" if score == 0.5 else "new"}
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
        folder = BenchFolder(Path())
        benchmark = Benchmark(
            plan(config),
            folder,
            shipped,
            states=lambda keys: dict.fromkeys(keys, "new"),
            tuning_trials=config.get("tuning_trials"),
        )
        executor = Scripted(score)
        benchmark.work(executor, 600)
        return Report(benchmark.results(), folder), executor.runs

    return bench


GRID = {"tasks": ["duel"], "baselines": ["dqn"], "grid": {"gamma": [0.1, 0.2, 0.3]}}


def test_a_grid_is_tuned_on_other_seeds_and_deals_and_only_its_best_is_tested(bench):
    def score(run):
        return {0.1: 0.3, 0.2: 0.6, 0.3: None if run.seed % 2 else 0.9}[run.settings["gamma"]]

    report, runs = bench(GRID, score)
    tested = [(run.algorithm, run.seed) for run in runs if run.deals == "test"]
    assert tested == [("dqn-v2", seed) for seed in range(3)]
    assert {run.seed for run in runs if run.deals == "validation"} == {1000, 1001, 1002}
    assert [*report.to_json()["iqm"]] == ["dqn-v2"]
    assert {run.settings["gamma"] for run in runs if run.deals == "test"} == {0.2}
    report.write()
    assert {row.deals for (row,) in read_curves(Path("scores.csv"))} == {"test"}
    assert "| dqn-v2 gamma=0.2 | 0.60 | 3 | yes |" in Path("report.md").read_text()
    assert [run.settings["gamma"] for run in bench(GRID, score)[1]] == [0.3]  # the failure alone


def test_a_grid_that_is_still_being_tuned_has_a_report_with_no_score(tmp_path):
    report = Report(Benchmark(plan(GRID), BenchFolder(tmp_path)).results(), BenchFolder(tmp_path))
    report.write()
    assert (report.to_json()["iqm"], report.notes()) == ({}, ["9 of 9 runs are still to do."])


RANGES = {"gamma": [0.5, 0.1, 0.3, 0.7, 0.9], "tau": [0.1, 0.2, 0.3, 0.4, 0.5]}
TUNED = {"tasks": ["duel", "table"], "steps": 4096, "baselines": []}
TUNED["algorithms"] = {"a": {"function": "dqn", "tune": RANGES}}


def chosen(report):
    return [point["algorithm"] for point in report.to_json()["tuning"] if point["chosen"]]


def peak(gamma, tau, steepness=1):
    return lambda run: (
        -steepness * (abs(run.settings["gamma"] - gamma) + abs(run.settings["tau"] - tau))
    )


def test_settings_are_tuned_in_turn_from_the_middle_on_the_first_task(bench):
    report, runs = bench(TUNED, peak(0.7, 0.2))
    trials = [run for run in runs if run.trial]
    assert {(run.task, run.seed, run.deals) for run in trials} == {
        ("duel-v2", seed, "validation") for seed in (1000, 1001, 1002)
    }
    assert len(trials) == 13
    assert [(run.settings["gamma"], run.settings["tau"]) for run in trials if run.seed == 1000] == [
        *((gamma, 0.3) for gamma in (0.1, 0.3, 0.5, 0.7, 0.9)),
        *((0.7, tau) for tau in (0.1, 0.2, 0.4, 0.5)),
    ]
    tested = [(run.algorithm, run.deals) for run in runs if not run.trial]
    assert (tested, report.notes()) == ([("a", "test")] * 6, [])
    assert chosen(report) == ["a gamma=0.7 tau=0.2"]
    assert bench(TUNED)[1] == []


def test_a_gain_within_one_runs_luck_does_not_move_a_setting(bench):
    report, _ = bench(TUNED, peak(0.9, 0.1, steepness=0.05))
    assert chosen(report) == ["a gamma=0.5 tau=0.3"]


def test_spare_trials_give_close_candidates_more_seeds_which_undo_a_lucky_one(bench):
    first_seeds = {0.1: 0.11, 0.3: 0.38, 0.5: 0.24, 0.7: 0.65, 0.9: 0.37}
    others = {0.1: 0.1, 0.3: 0.5, 0.5: 0.3, 0.7: 0.2, 0.9: 0.3}
    config = TUNED | {"algorithms": {"a": {"function": "dqn", "tune": {"gamma": RANGES["gamma"]}}}}
    report, runs = bench(
        config, lambda run: (first_seeds if run.seed == 1000 else others)[run.settings["gamma"]]
    )
    trials = [run.settings["gamma"] for run in runs if run.trial]
    assert (len(trials), trials.count(0.1), chosen(report)) == (13, 1, ["a gamma=0.3"])


def test_more_trials_choose_the_truly_best_value_more_often():
    entry = {"function": "dqn", "tune": {"gamma": RANGES["gamma"]}}
    runs = plan(TUNED | {"algorithms": {"a": entry}, "seeds": 1})
    truth = {0.1: 0.2, 0.3: 0.45, 0.5: 0.35, 0.7: 0.35, 0.9: 0.2}

    def is_right(world, trials):
        def score(run):
            luck = np.random.default_rng([world, int(run.fingerprint, 16)]).normal(0, 0.12)
            return truth[run.settings["gamma"]] + luck

        tuning = Tuning(
            runs, lambda some: ({r.fingerprint: score(r) for r in some}, True), trials, False
        )
        return tuning.runs[0].settings["gamma"] == 0.3

    few, many = (sum(is_right(world, trials) for world in range(100)) for trials in (5, 13))
    assert many > few + 10


def test_a_larger_budget_is_the_same_for_the_baselines_whose_shipped_trials_count(bench):
    entry = {"function": "a2c", "tune": {"gamma": [0.1, 0.5, 0.9]}}
    config = {"tasks": ["table"], "baselines": ["ppo"], "algorithms": {"a": entry}}
    report, runs = bench(config | {"tuning_trials": 19}, lambda run: 0.7)
    tuning = report.to_json()["tuning"]
    for name in ("ppo-v1 ", "a "):
        assert sum(one["trials"] for one in tuning if one["algorithm"].startswith(name)) == 19
    assert sum(run.trial and run.family == "ppo-v1" for run in runs) < 19
    assert report.groups[0].best == "ppo-v1"


def test_a_choice_that_was_tested_before_there_were_repeats_stands(bench, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(runner, "TUNING_TRIALS", 9)
        stored = bench(TUNED, peak(0.7, 0.2))[0].to_json()
    report, runs = bench(TUNED)
    assert (runs, report.to_json()) == ([], stored)


def test_the_report_tells_of_a_value_at_its_ranges_end_and_of_more_trials_than_the_baselines(bench):
    more = RANGES | {"exploration": [0, 0.1, 0.2, 0.3, 0.4, 0.5]}
    config = TUNED | {"algorithms": {"a": {"function": "dqn", "tune": more}}}
    assert bench(config, peak(0.9, 0.3))[0].notes() == [
        "a did best with gamma=0.9, at the end of its range: shift that range.",
        "a was tuned with 14 runs in a group, and the baselines with 13.",
    ]


def test_the_report_opens_with_each_algorithms_lead_over_the_best_baseline(bench):
    means = {"dqn-v2": 0.4, "a2c-v2": 0.5, "greedy-v0": 0.1, "expert-v0": 0.6}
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
        ("level", "+0.01", "inconclusive"),
        ("a2c-v2", "", "the best baseline"),
        ("dqn-v2", "-0.10", "worse"),
        ("down", "-0.30", "worse"),
    ]
    assert (title, picture.endswith("(scores.png)")) == ("# Benchmark report", True)
    assert "The chance that" not in Path("report.md").read_text()


def test_a_control_is_never_the_best_baseline_and_a_check_is_outside_the_score(bench):
    means = {"mmd-v3": 0.5, "nfsp-v3": 0.3, "ppo-vs-random-v0": 0.7, "formula-v0": 0.8}

    def score(run):
        return -5 if run.spec.is_check else means[run.algorithm] + run.seed / 200

    config = {"suite": "full", "groups": "self-play", "seeds": 3, "baselines": [*means]}
    report, _ = bench(config | {"steps": 4096}, score)
    report.write()
    text = Path("report.md").read_text()
    rows = [row.split(" | ") for row in text.split("\n\n")[1].splitlines()[2:]]
    assert [(row[1], row[2][:3], row[4][:-2]) for row in rows] == [
        ("formula-v0", "0.8", "a control"),
        ("ppo-vs-random-v0", "0.7", "a control"),
        ("mmd-v3", "0.5", "the best baseline"),
        ("nfsp-v3", "0.3", "worse"),
    ]
    assert "| selfplay-exact-v0 (a check) |" in text
    assert report.to_json()["checks"] == ["selfplay-exact-v0"]


def test_code_that_changes_between_a_commands_runs_is_reported(bench):
    Path("mine.py").write_text("def train(): ...")
    config = {"tasks": ["duel"], "baselines": [], "algorithms": {"a": "mine.py:train"}}
    report, _ = bench(config, lambda run: 0.5 + run.seed)
    assert report.notes() == ["1 of 3 runs are outdated by a change to package mine."]


def test_a_run_that_was_stored_without_a_file_that_it_names_is_done_again(bench):
    Path("mine.py").write_text("def train(): ...")
    entry = {"function": "mine.py:train", "settings": {"weights": str(Path("w.bin").absolute())}}
    config = {"tasks": ["duel"], "baselines": [], "algorithms": {"a": entry}}
    assert [len(bench(config)[1]) for _ in range(2)] == [3, 3]  # `Scripted` lists no file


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


def test_the_report_marks_who_trained_on_the_hidden_hands(bench):
    Path("mine.py").write_text("def train(): ...")
    algorithms = {"peeks": "mine.py:train"}
    report, _ = bench({"tasks": ["duel"], "baselines": ["ppo"], "algorithms": algorithms})
    report.write()
    assert report.to_json()["saw_hidden_hands"] == ["peeks"]
    assert r"| control | peeks\* |" in Path("report.md").read_text()
    assert r"marked \* saw the hidden hands" in Path("report.md").read_text()
    assert "marked * saw the hidden hands" in Path("tables.tex").read_text()


def test_the_latex_has_labels_names_on_the_left_and_the_best_in_bold(bench):
    bench({"suite": "quick-v2", "seeds": 10, "groups": "memory"})[0].write()
    verdicts, scores, *_ = Path("tables.tex").read_text().split(r"\end{table}")
    assert r"\label{tab:gofish-verdicts}" in verdicts
    assert r"\label{tab:gofish-memory-scores}" in scores
    assert ("{llrrl}" in verdicts, "{lrl}" in scores) == (True, True)
    for table in (verdicts, scores):  # the ceiling scores more, but sees more
        (bold,) = (line for line in table.splitlines() if "textbf" in line)
        assert r"ppo-recurrent-v2 & \textbf{0.77" in bold


def test_no_two_lines_of_a_panel_share_a_colour_and_no_legend_covers_one(bench):
    algorithms = {f"a{n}": {"function": "dqn", "settings": {"tau": n / 100}} for n in range(19)}
    report, _ = bench({"groups": ["control", "memory"], "seeds": 1, "algorithms": algorithms})
    for figure in (plots.draw_curves(report.groups, "steps"), plots.draw_profiles(report.groups)):
        figure.draw_without_rendering()
        for axes, count in zip(figure.axes, (23, 6), strict=True):
            lines = axes.get_legend_handles_labels()[0]
            assert len({line.get_color() for line in lines}) == count
            legend = axes.get_legend().get_window_extent()
            assert not any(legend.overlaps(one.get_window_extent()) for one in figure.axes)


def test_a_task_that_is_scored_by_exploiters_has_no_panel_of_curves(bench):
    report, _ = bench({"suite": "full", "groups": "self-play", "seeds": 1})
    figure = plots.draw_curves(report.groups, "steps")
    assert [axes.get_title() for axes in figure.axes] == ["selfplay-exact-v0"]


def test_the_picture_of_scores_shows_each_seed(bench):
    report, _ = bench({"tasks": ["duel"], "steps": 4096, "baselines": ["dqn"]})
    (axes,) = plots.draw_scores(report.groups).axes
    assert axes.collections[-1].get_offsets()[:, 0].tolist() == [0, 0.01, 0.02]


def test_the_gap_runs_from_the_floor_to_the_ceiling(bench):
    def gap(steps, floor):
        shares = {"floor": floor, "recurrent": [0.35] * 3, "ceiling": [0.39, 0.4, 0.41]}
        config = {"suite": "quick", "tasks": ["recent-duel"], "steps": steps}
        config["baselines"] = [f"ppo-{name}" for name in shares]
        (group,) = bench(config, lambda run: shares[run.algorithm.split("-")[1]][run.seed])[
            0
        ].groups
        assert [*group.improvement] == [("ppo-recurrent-v3", "ppo-floor-v3")]
        return group.gaps["ppo-recurrent-v3", "recent-duel-v1"].closed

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
