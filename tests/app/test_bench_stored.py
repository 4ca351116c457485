"""The results of retired suites open as data, and no command loses them."""

import json
import shutil
from pathlib import Path

import pytest

from gofish_train.bench.reporting import plots
from gofish_train.bench.running.results import read_curves
from tests.later_release import FORMATS, holds, without_intervals


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plots, "draw_all", lambda *_: {})  # slow, and tested elsewhere


def copy_here(sample):
    shutil.copytree(FORMATS / sample, ".", dirs_exist_ok=True)


def rows_in(pattern):
    return {row for path in Path().glob(pattern) for curve in read_curves(path) for row in curve}


@pytest.mark.parametrize(
    "sample", ["benchmark-v1", "benchmark-v1-shipped", "benchmark-v2", "benchmark-v2-shipped"]
)
def test_a_stored_benchmark_opens_whole_with_its_own_config(gofish, sample):
    copy_here(sample)
    stored = rows_in("out/**/*.csv")
    for _ in range(2):
        done = gofish("bench", "config.toml", "--out", "out", "--json")
        assert "nothing was run" in done.err
        assert holds(json.loads(done.out), without_intervals(Path("summary.json").read_text()))
        assert rows_in("out/runs.csv") == stored


@pytest.mark.parametrize("suite", ["full", "full-v2"])
def test_full_v2_opens_even_without_its_retired_task(gofish, suite):
    copy_here("benchmark-v2-shipped")
    lines = Path("out/runs.csv").read_text().splitlines(keepends=True)
    Path("out/runs.csv").write_text("".join(line for line in lines if "exact-v0" not in line))
    stored = rows_in("out/runs.csv")
    assert "nothing was run" in gofish("bench", suite, "--out", "out").err
    assert rows_in("out/runs.csv") == stored


def test_a_newer_suite_in_the_same_folder_loses_no_retired_run(gofish):
    copy_here("benchmark-v1-shipped")  # whose runs are in runs.csv alone
    stored = rows_in("out/runs.csv")
    whole = Path("out/runs.csv").read_text()
    newer = ("bench", "quick-v2", "--seeds", 1, "--out", "out")
    Path("out/runs.csv").write_text(whole + "a note\n")
    assert "Mend that file" in gofish(*newer).err
    assert Path("out/runs.csv").read_text().startswith(whole)

    Path("out/runs.csv").write_text(whole)
    assert gofish(*newer).code == 0
    assert rows_in("out/runs.csv").isdisjoint(stored)
    assert gofish("bench", "quick-v0", "--out", "out").code == 0
    assert rows_in("out/runs.csv") == stored
    assert gofish(*newer).code == 0


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("suite = 'Full-v1'", "suite full-v1 is retired: use full-v3"),
        ("version = 1", "version 1 of the benchmark is retired: use quick-v3"),
        ("tasks = ['cards']", "task cards-v0 is retired: use table-v3"),
        ("baselines = ['mmd-v1']", "baseline mmd-v1 is retired: use mmd-v3"),
        ("algorithms.a = 'ppo-flat'", "baseline ppo-flat-v0 is retired: use ppo-mlp-v1"),
    ],
)
def test_what_is_retired_is_not_run_and_names_its_successor(gofish, config, message):
    Path("old.toml").write_text(config)
    done = gofish("bench", "old.toml")
    assert (done.code, message in done.err) == (2, True)
    assert not Path("runs").exists()


def test_a_retired_suite_does_not_pass_off_newer_results_as_its_own(gofish):
    assert gofish("bench", "--seeds", 1, "--out", "out").code == 0
    assert "use quick-v3" in (done := gofish("bench", "quick-v1", "--out", "out")).err
    assert done.code == 2
