"""Runs in several processes: local workers, and two `torchrun` launchers on the loopback."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import cloudpickle
import numpy as np
import psutil
import pytest
import torch
import torch.distributed.run

from gofish_agents import load
from gofish_env import GoFishError
from gofish_train import Config, briefing, train
from gofish_train.runs.code import RunCode
from gofish_train.runs.folder import RunFolder

SMALL = Config(
    algorithm="mmd",
    rules="tiny",
    opponents={"self": 1, "memory": 1},
    league={"snapshot_every": 512},
    steps=2048,
    num_envs=16,
    rollout_steps=16,
    batch_size=64,
    checkpoint_every=512,
    curve_games=20,
    exact_points=0,
    report_games=0,
    workers=2,
)

# torchrun's own store would listen on every interface. It shares one that its process has made.
LAUNCHER = """
import socket, sys, torch.distributed as dist, torch.distributed.run
port, listener = map(int, sys.argv[1:3])
if listener:
    store = dist.TCPStore(
        "127.0.0.1", port, is_master=True, wait_for_workers=False, multi_tenant=True,
        master_listen_fd=listener,
    )
torch.distributed.run.main(sys.argv[3:])
"""


def workers_here():
    return [
        one for one in psutil.Process().children() if "gofish_train.local_worker" in one.cmdline()
    ]


def addresses(*processes):
    sockets = [one for process in processes for one in process.net_connections()]
    return {one.laddr.ip.removeprefix("::ffff:") for one in sockets}


def steps_saved(folder):
    return RunFolder(folder).last_checkpoint()[1]["steps"]


def test_a_run_whose_worker_is_killed_stops_and_resumes_with_another_number(gofish, tmp_path):
    def kill(now):
        if now.steps == 768:
            (worker,) = workers_here()
            assert addresses(worker) == {"127.0.0.1"}
            worker.kill()

    with pytest.raises(GoFishError, match=r"a worker has died or hung .* from step 512"):
        train(SMALL, tmp_path, progress=kill)
    assert (steps_saved(tmp_path), workers_here()) == (512, [])
    assert gofish("train", "--resume", "--out", tmp_path, "--workers", 1).code == 0
    assert load(tmp_path).provenance["steps"] == 2048


def test_ctrl_c_saves_a_checkpoint_and_leaves_no_process_with_a_class_that_no_file_has(tmp_path):
    class Net(torch.nn.Module):
        def __init__(self, layout):
            super().__init__()
            self.norm = torch.nn.BatchNorm1d(layout.size)
            self.out = torch.nn.Linear(layout.size, layout.rules.num_actions + 1)

        def forward(self, observations, masks):
            out = self.out(self.norm(observations))
            return out[:, 1:], out[:, 0]

    def interrupt(now):
        if now.steps == 768:
            signal.raise_signal(signal.SIGINT)

    config = SMALL.replace(network=Net, reward=lambda before, actions, after, rewards: 2 * rewards)
    with pytest.raises(KeyboardInterrupt):
        train(config, tmp_path, progress=interrupt)
    assert (steps_saved(tmp_path), workers_here()) == (768, [])


PAUSED = """
import os, signal, sys, psutil
from gofish_train import Config, train
from gofish_train.distributed import group

def pause(now):
    if now.steps == 512:
        group.PATIENCE_SECONDS = 2
        print(*(one.pid for one in psutil.Process().children()), flush=True)

train(Config.from_file("config.toml"), "run", progress=pause)
"""


@pytest.mark.long
def test_a_pause_of_every_process_that_outlasts_the_patience_ends_no_run(tmp_path):
    (tmp_path / "config.toml").write_text(SMALL.replace(steps=50_000, curve_games=0).to_toml())
    with subprocess.Popen(
        [sys.executable, "-c", PAUSED], cwd=tmp_path, stdout=subprocess.PIPE
    ) as first:
        worker = int(first.stdout.readline())
        for number in (signal.SIGSTOP, signal.SIGCONT):
            for pid in (worker, first.pid):  # so that rank 0 is paused while it waits
                os.kill(pid, number)
                time.sleep(0.3)
            time.sleep(45 if number == signal.SIGSTOP else 0)
    assert first.returncode == 0


@pytest.mark.parametrize(
    "settings",
    [
        {"algorithm": "mine.py:Mine"},
        {"network": "package.module:Net"},
        {"reward": "shape.py:shape"},
        {"opponents": "bot.py:Bot:pace=2"},
        {"start_from": "model.zip:Trust=true"},
        {"rulesets": [{"rules": "pairs", "share": 0.1, "opponents": "package:Bot"}]},
    ],
    ids=str,
)
def test_a_rank_runs_no_code_that_only_rank_0_names(settings):
    received = briefing.Briefing(SMALL.replace(**settings).to_table(), {}, None)
    with pytest.raises(GoFishError, match="runs only what its own config names"):
        briefing.checked_config(received, None, None)
    with pytest.raises(GoFishError, match=f"but {min(settings)}.* differs"):
        briefing.checked_config(received, SMALL, None)


def test_a_rank_does_not_import_what_rank_0_measures_against(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bot.py").write_text("raise RuntimeError")
    received = briefing.Briefing(SMALL.replace(eval_opponents="bot.py:Bot").to_table(), {}, None)
    assert briefing.checked_config(received, None, None).eval_opponents == []


def test_a_rank_whose_file_is_not_rank_0s_is_refused(tmp_path):
    (tmp_path / "shape.py").write_text("def shape(*arrays):\n    return arrays[3]\n")
    config = SMALL.replace(reward=f"{tmp_path}/shape.py:shape")
    received = briefing.Briefing(config.to_table(), RunCode(config).checksums(), None)
    assert callable(briefing.checked_config(received, config, None).reward)
    (tmp_path / "shape.py").write_text("def shape(*arrays):\n    return -arrays[3]\n")
    with pytest.raises(GoFishError, match="that of its reward differs"):
        briefing.checked_config(received, config, None)


def test_a_worker_that_cannot_start_is_not_waited_for(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", shutil.which("false"))
    with pytest.raises(GoFishError, match="it did not start"):
        train(SMALL, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_worker_ends_with_rank_0_even_before_they_have_met(tmp_path):
    (tmp_path / "job").write_bytes(cloudpickle.dumps(SMALL))
    command = [sys.executable, "-m", "gofish_train.local_worker", tmp_path, "1", "2"]
    ended = subprocess.run(command, input="", capture_output=True, text=True, timeout=120)
    assert (ended.returncode, ended.stderr) == (1, "Worker 1 stops: rank 0 has ended\n")


def test_a_reward_that_cannot_be_sent_to_workers_is_refused(tmp_path):
    lock = threading.Lock()
    with pytest.raises(GoFishError, match=r"cannot send .* functions .*lock"):
        train(SMALL.replace(reward=lambda *arrays: lock and arrays[-1]), tmp_path)


def test_the_slurm_script_gives_each_machines_torchrun_its_rank(tmp_path):
    stand_ins = {
        "scontrol": '[ "$*" = "show hostnames node[7-8]" ] && printf "node7\\nnode8\\n"',
        "srun": 'shift; for node in 0 1; do SLURM_NODEID=$node "$@"; done',
        "torchrun": 'printf "%s\\t" "$@"; echo',
    }
    for name, script in stand_ins.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    job = {"JOB_NODELIST": "node[7-8]", "JOB_ID": "31234", "JOB_NUM_NODES": "2"}
    env = {f"SLURM_{key}": value for key, value in (job | {"CPUS_PER_TASK": "8"}).items()}
    env["PATH"] = f"{tmp_path}{os.pathsep}{os.defpath}"
    given = ["a.toml", "--out", "my run", "--resume", "--rules", "pairs", "--set", "seed=1"]
    script = Path(__file__).parents[3] / "examples" / "train_slurm.sh"
    lines = subprocess.check_output(["bash", script, *given], env=env, text=True).splitlines()
    assert len(lines) == 2
    for node, line in enumerate(lines):
        read = torch.distributed.run.parse_args(line.split("\t")[:-1])
        assert (read.node_rank, read.nnodes, read.nproc_per_node) == (node, "2", "8")
        assert (read.master_addr, read.master_port, read.module) == ("node7", 21234, True)
        assert [read.training_script, *read.training_script_args] == ["gofish_app", "train", *given]


def test_two_machines_with_no_shared_disk_resume_to_the_weights_of_two_local_workers(tmp_path):
    local, first, second = (tmp_path / name for name in ("local", "first", "second"))
    second.mkdir()
    for folder in (local, first):
        train(SMALL.replace(workers=1, steps=512), folder / "run")
    listener = socket.create_server(("127.0.0.1", 0))
    port, launchers = listener.getsockname()[1], []
    for node, folder in enumerate((first, second)):
        where = f"--nnodes 2 --node-rank {node} --master-addr 127.0.0.1 --master-port {port}"
        command = f"{port} {0 if node else listener.fileno()} {where} -m gofish_app train"
        command += " --resume --out run --steps 2048"
        launchers.append(
            subprocess.Popen(
                [sys.executable, "-c", LAUNCHER, *command.split()],
                cwd=folder,
                pass_fds=[] if node else [listener.fileno()],
            )
        )
    listener.close()
    try:
        used = set()
        while all(one.poll() is None for one in launchers):
            with contextlib.suppress(psutil.Error):
                used |= addresses(*psutil.Process().children(recursive=True))
            time.sleep(0.25)
        assert [one.wait(120) for one in launchers] == [0, 0]
    finally:
        for launcher in launchers:
            launcher.terminate()
    assert (used, os.listdir(second)) == ({"127.0.0.1"}, [])
    expected = train(SMALL, local / "run", resume=True).weights
    for name, weights in load(first / "run").weights.items():
        np.testing.assert_array_equal(weights, expected[name], name)
