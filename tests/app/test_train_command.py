import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from gofish_agents import load
from gofish_env import Rules
from gofish_train import trainer, worker

SMOKE = Path(__file__).parents[2] / "configs" / "smoke.toml"
QUICK = ("--steps", "2048", "--set", "report_games=60")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gofish_train.runs.curves.draw", lambda *_: None)


def test_training_reports_what_gofish_eval_confirms(gofish):
    trained = gofish("train", SMOKE, *QUICK, "--json")
    assert "steps/s" in trained.err
    report = json.loads(trained.out)
    assert report == json.loads(Path("runs/smoke/results.json").read_text())
    measured = gofish("eval", "runs/smoke", "--vs", "memory", "--games", 60, "--json")
    assert json.loads(measured.out) in report["results"]


def test_a_second_run_gets_its_own_folder_and_resume_finds_the_latest(gofish):
    gofish("train", SMOKE, *QUICK)
    second = gofish("train", SMOKE, *QUICK, "--rules", "pairs", "--players", 3, "--seed", 7)
    assert all(f"{bot}-v0" in second.out for bot in ("random", "greedy", "memory"))
    assert gofish("train", "--resume", "--steps", 4096).code == 0
    first, latest = load("runs/smoke"), load("runs/smoke-2")
    assert (first.rules, first.provenance["steps"]) == (Rules(), 2048)
    assert (latest.rules, latest.provenance["steps"]) == (Rules.preset("pairs", players=3), 4096)
    assert latest.provenance["config"]["seed"] == 7


def test_runs_that_start_together_each_get_a_folder(gofish, monkeypatch):
    learner_for = worker.learner_for

    def overtaken(*arguments):
        monkeypatch.setattr(worker, "learner_for", learner_for)
        assert gofish("train", SMOKE, *QUICK, "--seed", 2).code == 0
        return learner_for(*arguments)

    monkeypatch.setattr(worker, "learner_for", overtaken)
    assert gofish("train", SMOKE, *QUICK, "--seed", 1).code == 0
    seeds = [load(f"runs/{name}").provenance["config"]["seed"] for name in ("smoke", "smoke-2")]
    assert seeds == [2, 1]


def test_the_hint_for_resuming_can_be_pasted_into_a_shell(gofish, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(trainer, "Progress", interrupt)
        stopped = gofish("train", SMOKE, *QUICK, "--out", "my run's $HOME")
    assert stopped.code == 130
    assert gofish(*shlex.split(stopped.err.partition("To go on: gofish")[2])).code == 0
    assert load("my run's $HOME").provenance["steps"] == 2048


def test_choosing_the_rules_keeps_the_configs_number_of_players(gofish):
    Path("four.toml").write_text(SMOKE.read_text() + "[rules]\nplayers = 4\n")
    gofish("train", "four.toml", *QUICK, "--rules", "pairs")
    assert load("runs/four").rules == Rules.preset("pairs", players=4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere.toml"], "nowhere.toml does not exist"),
        (["--resume"], "holds no run to resume"),
        (["--resume", "--out", "typo"], "typo holds no run to resume"),
        (["--overwrite"], "needs --out"),
        (["--steps", "many"], "steps must be a whole number"),
        (["--set", "opponents=memry"], "Did you mean 'memory'"),
        (["--out", SMOKE], "cannot train in"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(gofish, arguments, message):
    finished = gofish("train", *arguments)
    assert (finished.code, finished.out) == (2, "")
    assert message in finished.err
    assert not list(Path().iterdir())


def test_a_killed_process_is_resumed_from_its_last_checkpoint(gofish):
    command = [sys.executable, "-m", "gofish_app", "train", SMOKE, "--out", "run", "--steps", "1e9"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any("steps/s" in line for line in process.stderr)
        finally:
            process.kill()
    saved = int(max(Path("run/checkpoints").glob("step-*")).stem.removeprefix("step-"))
    resumed = gofish("train", "--resume", "--out", "run", "--steps", saved + 1)
    assert resumed.code == 0
    assert resumed.err.count("steps/s") == 1
    assert load("run").provenance["steps"] == saved + 2048
