import contextlib
import csv
import json
import os
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
import safetensors.numpy

from gofish_agents import evaluate
from gofish_env import Rules
from gofish_train.bench.reporting import plots, report
from gofish_train.bench.running.folder import BenchFolder
from gofish_train.bench.tasks import own_tasks
from gofish_train.bench.tasks.spec import DEALS
from gofish_train.bench.tasks.suite import TASKS
from tests.onnx_samples import written

ROOT = Path(__file__).parents[2]
# It notes each run that starts, and a run whose seed has a `hold` file waits for a `released`.
PLUGIN = """
import os, pathlib, time
import numpy as np
from gofish_agents import FunctionAgent

def train(task, seed, budget, fault=""):
    notes = os.environ["NOTES"]
    with open(os.path.join(notes, "started"), "a") as file:
        print(seed, file=file)
    print("chatter")
    if (hold := pathlib.Path(notes, f"hold-{seed}")).exists():
        hold.write_text(str(os.getpid()))
        hold.rename(pathlib.Path(notes, "held"))
        while not pathlib.Path(notes, "released").exists():
            time.sleep(0.05)
    if fault == "raises" and seed == 0:
        raise RuntimeError("<b>no</b>")
    if fault == "raises" and seed == 1:
        if not os.fork():
            pathlib.Path(notes, "child").write_text(str(os.getpid()))
            time.sleep(600)
        while not pathlib.Path(notes, "child").exists() or not os.path.getsize(f"{notes}/child"):
            time.sleep(0.01)
        os._exit(3)
    envs = task.make_vec_env(64)
    weights = np.random.normal(size=(task.layout.size, task.rules.num_actions))
    weights += envs.step(envs.action_masks().argmax(axis=1))[0].mean(axis=0)[:, None]
    return FunctionAgent(lambda seen, masks: seen @ weights)
"""
UNDRAWN = (
    "import gofish_app.cli, gofish_train.bench.reporting.plots as plots;"
    "plots.draw_all = lambda *_: {}; gofish_app.cli.main()"
)
"""The command, without its slow pictures."""
LOOPBACK = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard")


@pytest.fixture
def notes(tmp_path, monkeypatch):
    """A folder with the plug-in and its config. Plots are slow, and have their own test."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plots, "draw_all", lambda *_: {})
    Path("mine.py").write_text(PLUGIN)
    monkeypatch.setenv("NOTES", str(tmp_path))
    configure()
    return tmp_path


def configure(fault=""):
    Path("mine.toml").write_text(
        "tasks = ['duel']\nseeds = 3\ngames = 200\nbaselines = []\n"
        "[algorithms.mine]\nfunction = 'mine.py:train'\n"
        f"settings = {{ fault = '{fault}' }}\n"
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
    configure("raises")
    finished = gofish("bench", "mine.toml", "--jobs", 1, "--out", "out", "--json")
    found = json.loads(finished.out)
    assert (finished.code, found["finished"], found["iqm"]) == (1, 1, {})
    raised, crashed = found["failures"]
    assert raised["error"] == "RuntimeError: <b>no</b>"
    assert "raise RuntimeError" in Path(raised["details"]).read_text()
    assert "code 3" in crashed["error"]
    with contextlib.suppress(psutil.NoSuchProcess):  # the child that it had forked
        child = psutil.Process(int(Path("child").read_text()))
        wait_for(lambda: has_ended(child))
    text = Path("out/report.md").read_text()
    assert "incomplete" in text
    assert "<b>" not in text
    assert "2 of 3 runs to do" in gofish("bench", "mine.toml", "--out", "out", "--minutes", 0).err


def test_a_cluster_that_loses_a_worker_gives_the_local_scores(gofish, notes, tmp_path_factory):
    assert gofish("bench", "mine.toml", "--seeds", 2, "--out", "local").code == 0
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
        bench = ("bench", "mine.toml", "--seeds", 2, "--out", "cluster", "--cluster", address)
        command = stack.enter_context(running("gofish_app", *bench))
        held = held_process()
        os.remove("mine.py")  # the workers must not need the command's files
        (doomed,) = [worker for worker in workers if worker.pid == held.ppid()]
        doomed.kill()
        assert command.wait(300) == 0
    assert started() == [0, 1, 1]
    assert scores("cluster") == scores("local")
    assert len({score for score, _ in scores("local").values()}) == 2
    wait_for(lambda: has_ended(held))


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs OpenSSL: apt-get install openssl")
def test_the_slurm_script_admits_only_holders_of_its_key(notes):
    stand_ins = {
        "hostname": "echo 127.0.0.1",
        "srun": 'echo "$@" > asked; shift; exec "$@" --host 127.0.0.1',
        "dask": f'exec "{sys.executable}" -m dask "$@"',
        "gofish": f'exec "{sys.executable}" -c "{UNDRAWN}" "$@"',
    }
    Path("bin").mkdir()
    for name, line in stand_ins.items():
        Path("bin", name).write_text(f"#!/bin/sh\n{line}\n")
        Path("bin", name).chmod(0o755)
    Path("hold-0").touch()
    command = [
        "bash",
        ROOT / "examples/bench/slurm.sh",
        "mine.toml",
        "--seeds",
        "1",
        "--out",
        "out",
    ]
    job = os.environ | {"PATH": f"{notes}/bin:{os.environ['PATH']}", "SLURM_CPUS_PER_TASK": "1"}
    with subprocess.Popen(command, env=job, start_new_session=True) as script:
        try:
            wait_for(lambda: Path("held").exists() or script.poll() is not None)
            parts = psutil.Process(script.pid).children()
            found = [one for part in parts for one in part.net_connections()]
            assert {one.laddr.ip for one in found} == {"127.0.0.1"}
            cpus, *_, address = Path("asked").read_text().split()[:4]
            assert (cpus, address[:16]) == ("--cpus-per-task=1", "tls://127.0.0.1:")
            keyless = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            keyless.check_hostname, keyless.verify_mode = False, ssl.CERT_NONE
            with (
                socket.create_connection(("127.0.0.1", int(address[16:])), 60) as plain,
                pytest.raises((ssl.SSLError, ConnectionError)),
            ):
                keyless.wrap_socket(plain, suppress_ragged_eofs=False).recv(1)
            Path("released").touch()
            assert script.wait(300) == 0
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(script.pid, signal.SIGKILL)  # as SLURM does
    assert (len(scores("out")), [*Path().glob(".dask-keys-*")]) == (1, [])


IMPORTING = """
import gofish_helper, outside, safetensors.numpy
from gofish_agents import FunctionAgent

def train(task, seed, budget, data, weights, logs):
    open(data).read()
    safetensors.numpy.load_file(weights)  # which Python does not see being opened
    with open(f"{logs}/shared.log", "a") as log:
        print(seed, file=log)
    return FunctionAgent(lambda seen, masks: masks * outside.ORDER * gofish_helper.ONE)
"""


def test_a_change_to_anything_that_a_run_used_outdates_it(gofish, notes, monkeypatch):
    site = Path("site-packages").absolute()
    used = {
        "library/outside/__init__.py": "import tool\nORDER = range(13)",
        "library/rival.py": "from gofish_agents import load\nrival = load('greedy')",
        "site-packages/tool-1.dist-info/METADATA": "Name: tool\nVersion: 1",
        "site-packages/gofish_env-1.dist-info/METADATA": "Name: gofish-env\nVersion: 1",
        "data.txt": "1",
    }
    others = {site / "tool.py": "", site / "tool-1.dist-info/top_level.txt": "tool"}
    for name, text in (
        used | others | {"gofish_helper.py": "ONE = 1", "mine.py": IMPORTING}
    ).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    written(notes / "model.onnx", save_as_external_data=True, location="model.bin")
    safetensors.numpy.save_file({"w": np.ones(4)}, "weights.bin")
    used |= {"model.bin": "", "weights.bin": ""}
    Path("logs").mkdir()
    for folder in (notes / "library", site):
        monkeypatch.syspath_prepend(folder)
        monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    monkeypatch.setattr(own_tasks, "SCALE_GAMES", 200)
    Path("mine.toml").write_text(
        "seeds = 1\ngames = 200\nsteps = 4096\nbaselines = []\n"
        "own_tasks.a = { opponents = ['rival:rival', 'model.onnx'], judges = 'random' }\n"
        "algorithms.mine = { function = 'mine.py:train', "
        "settings = { data = 'data.txt', weights = 'weights.bin', logs = 'logs' } }"
    )

    def notes_on(*more):
        return str(
            json.loads(gofish("bench", "mine.toml", "--out", "out", "--json", *more).out)["notes"]
        )

    assert "outdated" not in notes_on() + notes_on("--minutes", 0)
    first = scores("out")
    for name in used:
        before = Path(name).read_bytes()
        Path(name).write_bytes(
            before[:-1] + b"\0"
            if name.endswith(".bin")
            else before + b"0" * ("py" not in name) + b"\n"
        )
        cause = f"package {used[name].split()[1]}" if "METADATA" in name else f"file {notes / name}"
        assert f"outdated by a change to {cause}" in notes_on("--minutes", 0)
        Path(name).write_bytes(before)

    Path("library/outside/__init__.py").write_text("ORDER = range(13, 0, -1)")
    assert "outdated" not in notes_on()
    assert (scores("out").keys(), scores("out") != first) == (first.keys(), True)
    assert len([*Path("out").glob("outdated/*/*.csv")]) == 1


def test_shipped_baselines_appear_beside_a_users_run(gofish, tmp_path):
    example = f"{ROOT}/examples/bench/reinforce.py:train"
    chosen = ("quick", "--algorithm", example, "--only", "table", "--seeds", 1)
    finished = gofish("bench", *chosen, "--out", tmp_path)
    assert (finished.code, "1 of 32 runs to do" in finished.err) == (0, True)
    text = (tmp_path / "report.md").read_text()
    for shown in (finished.out, text):
        assert all(name in shown for name in ("reinforce", "ppo-v1", "self-play"))
        assert "29 of 32 runs are results that come with gofish-env" in shown
    assert ("seconds.png" in text, (tmp_path / "seconds.png").exists()) == (False, False)
    for picture in ("steps", "scores", "profiles"):
        assert f"({picture}.png)" in text
        assert (tmp_path / f"{picture}.png").read_bytes().startswith(b"\x89PNG")
        assert (tmp_path / f"{picture}.pdf").read_bytes().startswith(b"%PDF")


def test_another_librarys_algorithm_gets_trials_planned_and_a_verdict(gofish, notes):
    example = ROOT / "examples/bench/tianshou_dqn.py"
    assert len(example.read_text().splitlines()) < 60
    chosen = ("--group", "control", "--algorithm", f"{example}:train", "--out", "out")
    waiting = gofish("bench", *chosen, "--tune", "gamma=0.5,0.9,1", "--minutes", 0)
    assert waiting.err.startswith("3 of 20 runs to do")

    Path("short.toml").write_text("steps = 8192\nseeds = 1\ngames = 40\nbaselines = ['ppo']")
    found = json.loads(gofish("bench", "short.toml", *chosen, "--json").out)["groups"]["control"]
    assert (found["best_baseline"], [*found["leads"]]) == ("ppo-v1", ["tianshou_dqn"])
    text = Path("out/report.md").read_text()
    assert (r"| control | tianshou\_dqn |" in text, "(seconds.png)" in text) == (True, True)


def test_a_users_recurrent_algorithm_appears_in_the_memory_group(gofish, notes):
    example = f"{ROOT}/examples/bench/recurrent.py:train"
    Path("short.toml").write_text("baselines = ['ppo-recurrent']\nseeds = 1\ngames = 40\n")
    chosen = ("--group", "memory", "--algorithm", example, "--jobs", 1, "--out", "out", "--json")
    found = json.loads(gofish("bench", "short.toml", *chosen, "--steps", 8192).out)
    assert (found["finished"], [*found["groups"]]) == (2, ["memory"])
    assert "\nmemory & recurrent & " in Path("out/tables.tex").read_text()
    assert [kept["algorithm"] for kept in found["agents"]] == ["ppo-recurrent-v3"]
    again = evaluate(found["agents"][0]["file"], "champion-v1", Rules(4), 40, DEALS["test"])
    score = TASKS["recent-table-v1"].score(again.win_share)
    assert score == pytest.approx(found["scores"][0]["value"], abs=1e-5)


def test_the_documented_tables_are_those_of_the_shipped_results(gofish, notes):
    assert gofish("bench", "full", "--minutes", 0).err.startswith("0 of 325 ")
    reported = Path("runs/bench/full-v3/report.md").read_text().split("\n\n")
    page = (ROOT / "docs/benchmark-results.md").read_text().split("\n\n")
    shown = [part.strip() for part in page if part.startswith("|")]
    assert len(shown) >= 3
    assert [table for table in shown if table not in reported] == []
    (gaps,) = (table for table in reported if "gap closed" in table)
    for row in gaps.splitlines()[2:]:
        assert row.split("|")[-2].strip() in "".join(page)


def test_a_second_benchmark_in_one_folder_is_refused(gofish, notes):
    with BenchFolder(Path("out")).held():
        second = gofish("bench", "--out", "out", "--minutes", 0)
    assert (second.code, "another process" in second.err) == (2, True)
    assert not Path("out/runs.csv").exists()


def test_a_name_stays_text_in_the_report(gofish, notes):
    Path("new.toml").write_text("algorithms = { 'ppo _new_' = 'ppo' }")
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
        (["--only", "pop"], "unknown algorithm or task"),
        (["--tune", "gamma=0,0.5,1"], "--tune is for an --algorithm"),
        (["--algorithm", "mine.py:train", "--tune", "fault"], "must be such as"),
        (["--set", "gamma=1"], "--set is for an --algorithm"),
        (["--algorithm", "mine.py:train", "--set", "fault"], "must be such as"),
        (["--steps", "100"], "steps must be"),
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
