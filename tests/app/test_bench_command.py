import contextlib
import csv
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from gofish_agents import evaluate
from gofish_env import Rules
from gofish_train.bench.reporting import plots, report
from gofish_train.bench.running import results
from gofish_train.bench.tasks.suite import DEALS

# It notes each run that starts, and a run whose seed has a `hold` file waits to be killed.
PLUGIN = """
import os, pathlib, time
import numpy as np
from gofish_agents import FunctionAgent

def train(task, seed, budget, notes, fault=""):
    with open(os.path.join(notes, "started"), "a") as file:
        print(seed, file=file)
    print("chatter")
    if (hold := pathlib.Path(notes, f"hold-{seed}")).exists():
        hold.write_text(str(os.getpid()))
        hold.rename(pathlib.Path(notes, "held"))
        time.sleep(600)
    if fault == "raises" and seed == 0:
        raise RuntimeError("<b>no</b>")
    if fault == "raises" and seed == 1:
        os._exit(3)
    envs = task.make_vec_env(64)
    weights = np.random.normal(size=(task.layout.size, task.rules.num_actions))
    weights += envs.step(envs.action_masks().argmax(axis=1))[0].mean(axis=0)[:, None]
    return FunctionAgent(lambda seen, masks: seen @ weights)
"""
LOOPBACK = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard")


@pytest.fixture
def notes(tmp_path, monkeypatch):
    """A folder with the plug-in and its config. Plots are slow, and have their own test."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plots, "draw_all", lambda *_: {})
    Path("mine.py").write_text(PLUGIN)
    configure(tmp_path)
    return tmp_path


def configure(notes, fault=""):
    Path("mine.toml").write_text(
        "tasks = ['duel']\nseeds = 3\ngames = 200\nbaselines = []\n"
        "[algorithms.mine]\nfunction = 'mine.py:train'\n"
        f"settings = {{ notes = '{notes}', fault = '{fault}' }}\n"
    )


def started():
    return sorted(map(int, Path("started").read_text().split()))


def scores(out):
    with open(Path(out, "scores.csv")) as file:
        return {row["run"]: (row["score"], row["steps"]) for row in csv.DictReader(file)}


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def held_process():
    wait_for(Path("held").exists)
    return psutil.Process(int(Path("held").read_text()))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextlib.contextmanager
def running(module, *arguments, cwd=None):
    command = [sys.executable, "-m", module, *map(str, arguments)]
    with subprocess.Popen(command, cwd=cwd, stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def test_after_a_kill_only_the_missing_runs_are_done(gofish, notes):
    Path("hold-1").touch()
    with running("gofish_app", "bench", "mine.toml", "--seeds", 2, "--jobs", 1) as command:
        worker = held_process()
        command.kill()
    wait_for(lambda: has_ended(worker))
    for _ in range(2):
        finished = gofish("bench", "mine.toml", "--seeds", 2, "--json")
        assert (finished.code, json.loads(finished.out)["finished"]) == (0, 2)
        assert started() == [0, 1, 1]
    assert [steps for _, steps in scores("runs/bench/mine").values()] == ["64", "64"]

    Path("mine.py").write_text(PLUGIN + "changed = True\n")
    assert "2 of 2 runs to do" in gofish("bench", "mine.toml", "--seeds", 2, "--minutes", 0).err


def test_failed_runs_are_reported_and_stop_no_other(gofish, notes):
    configure(notes, "raises")
    finished = gofish("bench", "mine.toml", "--jobs", 1, "--out", "out", "--json")
    found = json.loads(finished.out)
    assert (finished.code, found["finished"], found["iqm"]) == (1, 1, {})
    raised, crashed = found["failures"]
    assert raised["error"] == "RuntimeError: <b>no</b>"
    assert "raise RuntimeError" in Path(raised["details"]).read_text()
    assert "code 3" in crashed["error"]
    text = Path("out/report.md").read_text()
    assert "incomplete" in text
    assert "<b>" not in text
    assert "2 of 3 runs to do" in gofish("bench", "mine.toml", "--out", "out", "--minutes", 0).err


def test_a_cluster_that_loses_a_worker_gives_the_local_scores(gofish, notes, tmp_path_factory):
    assert gofish("bench", "mine.toml", "--out", "local").code == 0
    Path("started").unlink()
    Path("hold-1").touch()
    about = notes / "scheduler.json"
    with contextlib.ExitStack() as stack:

        def dask(*arguments):
            home = tmp_path_factory.mktemp("dask")
            return stack.enter_context(running("dask", *arguments, *LOOPBACK, cwd=home))

        dask("scheduler", "--port", 0, "--scheduler-file", about)
        wait_for(lambda: about.exists() and about.read_text().rstrip().endswith("}"))
        address = json.loads(about.read_text())["address"]
        assert address.startswith("tcp://127.0.0.1:")
        workers = [dask("worker", address, "--nthreads", 1, "--no-nanny") for _ in range(2)]
        bench = ("bench", "mine.toml", "--out", "cluster", "--cluster", address)
        command = stack.enter_context(running("gofish_app", *bench))
        held = held_process()
        os.remove("mine.py")  # the workers must not need the command's files
        (doomed,) = [worker for worker in workers if worker.pid == held.ppid()]
        doomed.kill()
        assert command.wait(300) == 0
    assert started() == [0, 1, 1, 2]
    assert scores("cluster") == scores("local")
    assert len({score for score, _ in scores("local").values()}) == 3
    wait_for(lambda: has_ended(held))


def test_shipped_baselines_appear_beside_a_users_run(gofish, tmp_path):
    example = f"{Path(__file__).parents[2]}/examples/bench/reinforce.py:train"
    chosen = ("--algorithm", example, "--only", "selfplay", "--seeds", 1)
    finished = gofish("bench", "quick", *chosen, "--out", tmp_path)
    assert (finished.code, "1 of 15 runs to do" in finished.err) == (0, True)
    text = (tmp_path / "report.md").read_text()
    for shown in (finished.out, text):
        assert all(name in shown for name in ("reinforce", "ppo-shared-v0", "dqn-v0"))
        assert "12 of 15 runs are results that come with gofish-env" in shown
    for picture in ("steps", "seconds", "scores", "profiles"):
        assert f"({picture}.png)" in text
        assert (tmp_path / f"{picture}.png").read_bytes().startswith(b"\x89PNG")
        assert (tmp_path / f"{picture}.pdf").read_bytes().startswith(b"%PDF")


def test_a_users_recurrent_algorithm_appears_in_the_memory_group(gofish, notes):
    example = f"{Path(__file__).parents[2]}/examples/bench/recurrent.py:train"
    Path("short.toml").write_text("suite = 'quick-v1'\nsteps = 8192\nseeds = 1\ngames = 40\n")
    chosen = ("--group", "memory", "--algorithm", example, "--jobs", 1, "--out", "out", "--json")
    found = json.loads(gofish("bench", "short.toml", *chosen).out)
    assert (found["finished"], [*found["groups"]]) == (4, ["memory"])
    gaps = found["groups"]["memory"]["gaps"]
    assert [gap["algorithm"] for gap in gaps] == ["ppo-recurrent-v0", "recurrent"]
    assert "\nrecurrent & recent-table-v0 & " in Path("out/tables.tex").read_text()
    assert [kept["algorithm"][:4] for kept in found["agents"]] == ["ppo-"] * 3
    again = evaluate(found["agents"][0]["file"], "memory", Rules(players=4), 40, DEALS["test"])
    assert again.win_share == pytest.approx(gaps[0]["win_share"]["value"])


@pytest.mark.parametrize(
    ("suite", "runs", "shown"),
    [
        ("quick", 36, [0]),
        ("full", 140, [0, 1]),
        ("quick-v1", 39, [0, 3, 7]),
        ("full-v1", 215, [0, 1, 3, 5, 7, 8]),
    ],
)
def test_the_documented_tables_are_those_of_the_shipped_results(gofish, notes, suite, runs, shown):
    pages = (Path(__file__).parents[2] / "docs").glob("benchmark*.md")
    docs = "".join(page.read_text() for page in pages)
    assert gofish("bench", suite, "--minutes", 0, "--out", "out").err.startswith(f"0 of {runs} ")
    parts = Path("out/report.md").read_text().split("\n\n")
    tables = [part for part in parts if part.startswith("| algorithm |")]
    assert tables[0].startswith("| algorithm | IQM")
    assert [number for number in shown if tables[number] in docs] == shown


def test_a_second_benchmark_in_one_folder_is_refused(gofish, notes):
    with results.Folder(Path("out")).held():
        second = gofish("bench", "--out", "out", "--minutes", 0)
    assert (second.code, "another process" in second.err) == (2, True)
    assert not Path("out/runs.csv").exists()


def test_a_name_stays_text_in_the_report(gofish, notes):
    Path("new.toml").write_text("baselines = []\nalgorithms = { 'ppo _new_' = 'ppo-flat' }\n")
    assert gofish("bench", "new.toml", "--out", "out", "--minutes", 0).code == 0
    text = Path("out/report.md").read_text()
    assert (r"| ppo \_new\_ |" in text, "_new_" in text) == (True, False)


def test_shipped_results_can_be_left_out(gofish, notes):
    found = json.loads(
        gofish("bench", "--out", "out", "--no-shipped", "--minutes", 0, "--json").out
    )
    assert (found["format"], found["finished"]) == (report.FORMAT, 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["quik"], "Did you mean 'quick'"),
        (["absent.toml"], "does not exist"),
        (["--only", "ppo"], "unknown algorithm or task"),
        (["--jobs", "0"], "--jobs must be"),
        (["--minutes", "soon"], "--minutes must be"),
        (["--cluster", ""], "needs a scheduler's address"),
        (["--cluster", "127.0.0.1"], "needs a scheduler's address"),
        (["--out", "."], "is no benchmark"),
    ],
)
def test_bad_input_gets_one_message(gofish, notes, arguments, message):
    Path("report.md").write_text("mine")
    finished = gofish("bench", *arguments)
    assert (finished.code, finished.out, finished.err.count("\n")) == (2, "", 1)
    assert message in finished.err
    assert Path("report.md").read_text() == "mine"
