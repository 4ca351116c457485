import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import gofish_app.seeds  # noqa: F401 (it must not first load while a test has replaced Progress)
from gofish_agents import load
from gofish_env import Rules
from gofish_train import trainer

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
    learner = trainer.Learner

    def overtaken(*arguments):
        monkeypatch.setattr(trainer, "Learner", learner)
        assert gofish("train", SMOKE, *QUICK, "--seed", 2).code == 0
        return learner(*arguments)

    monkeypatch.setattr(trainer, "Learner", overtaken)
    assert gofish("train", SMOKE, *QUICK, "--seed", 1).code == 0
    seeds = [load(f"runs/{name}").provenance["config"]["seed"] for name in ("smoke", "smoke-2")]
    assert seeds == [2, 1]


def test_the_hint_for_resuming_can_be_pasted_into_a_shell(gofish, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("gofish_app.training_bar.TrainingBar.trained", interrupt)
        stopped = gofish("train", SMOKE, *QUICK, "--out", "my run's $HOME")
    assert stopped.code == 130
    assert gofish(*shlex.split(stopped.err.partition("To go on: gofish")[2])).code == 0
    assert load("my run's $HOME").provenance["steps"] == 2048


def weights(run):
    return {name: one.tolist() for name, one in load(run).weights.items()}


def test_seeds_that_are_stopped_go_on_with_those_that_had_not_begun(gofish, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("gofish_app.training_bar.TrainingBar.trained", interrupt)
        stopped = gofish("train", SMOKE, *QUICK, "--seed", 5, "--seeds", 2, "--jobs", 1)
    assert (stopped.code, "--resume --out runs/smoke" in stopped.err) == (130, True)
    (group,) = json.loads(gofish("train", "--resume", "--jobs", 1, "--json").out)["groups"]
    assert group["runs"] == ["runs/smoke/seed-5", "runs/smoke/seed-6"]
    gofish("train", SMOKE, *QUICK, "--seed", 6, "--out", "alone")
    assert weights("runs/smoke/seed-5") != weights("runs/smoke/seed-6") == weights("alone")
    for arguments, message in [
        (["--out", "runs/smoke"], "holds several seeds"),
        (["--out", "runs/smoke", "--seeds", 2, "--seed", 5], "already holds a run"),
        (["--out", "runs/smoke", "--seeds", 2, "--overwrite"], "also holds seed-5"),
        (["--out", "alone", "--seeds", 2, "--overwrite"], "holds a single run"),
    ]:
        assert message in gofish("train", SMOKE, *arguments).err


MINE = """
from gofish_train import PPO

class Mine(PPO):
    defaults = {"entropy": 0.07}
    weight: float = 1.0
"""


def test_the_seeds_of_a_users_algorithm_all_have_the_same_code(gofish, monkeypatch):
    source = Path("mine.py")
    source.write_text(MINE)
    command = ("train", SMOKE, *QUICK, "--set", "algorithm=mine.py:Mine", "--out")
    seeds = (*command, "both", "--seeds", 2, "--jobs", 1, "--json")
    with monkeypatch.context() as patch:  # as if it were edited while the first seed trained
        patch.setattr("gofish_train.runs.curves.draw", lambda *_: source.write_text(MINE + "A = 1"))
        assert "seed 1: your code has changed" in gofish(*seeds).err
    assert "mine.py has changed" in gofish(*seeds, "--resume").err
    gofish(*command, "edited", "--seed", 2)
    source.write_text(MINE)
    assert gofish(*seeds, "--resume").code == 0
    found = json.loads(gofish("compare", "both", "edited", "--json").out)
    assert [len(group["runs"]) for group in found["groups"]] == [2, 1]
    assert found["differences"].keys() == {"seed", "code of algorithm"}


def test_vs_puts_an_agent_on_the_curve_and_in_the_final_table(gofish):
    vs = ("--vs", "champion-v0", "--vs", "robust")
    done = gofish("train", SMOKE, *QUICK, *vs, "--set", "num_envs=32", "--out", "run")
    for text in (done.out, Path("run/curve.csv").read_text()):
        assert ("champion-v0" in text, "robust-v0" in text) == (True, True)
    assert re.search(r"win share [\d.]+% against \w+-v0", done.err)


def test_a_bad_setting_is_refused_before_pytorch_is_loaded():
    command = [sys.executable, "-X", "importtime", "-m", "gofish_app", "train", "--set", "step=1"]
    said = subprocess.run(command, capture_output=True, text=True, check=False).stderr
    assert ("Did you mean 'steps'" in said, " torch\n" in said) == (True, False)


@pytest.mark.long
def test_seeds_side_by_side_save_when_the_command_is_killed_and_then_go_on(gofish):
    command = [sys.executable, "-m", "gofish_app", "train", SMOKE, "--out", "run", "--steps", "1e9"]
    command += ["--seeds", "3", "--jobs", "2"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            for seed in (0, 1):
                assert any(re.match(f"seed {seed}: .*steps/s", line) for line in process.stderr)
        finally:
            process.kill()
        assert "Traceback" not in process.stderr.read()  # which ends once both seeds have stopped
    assert not any(Path("run/seed-2").iterdir())
    steps = max(int(path.stem[5:]) for path in Path().glob("run/*/checkpoints/step-*")) + 2048
    resumed = gofish("train", "--resume", "--out", "run", "--steps", steps, "--jobs", 2, "--json")
    assert [run["steps"] for run in json.loads(resumed.out)["runs"]] == [steps] * 3


def test_seeds_train_side_by_side_and_one_that_fails_spares_the_other(gofish):
    Path("run/seed-0/.lock").mkdir(parents=True)
    done = gofish("train", SMOKE, *QUICK, "--seeds", 2, "--jobs", 2, "--out", "run")
    assert (done.code, "Error: seed 0: cannot train in" in done.err) == (2, True)
    assert "seed 1: 2,048 of 2,048 steps" in done.err
    assert load("run/seed-1").provenance["config"]["seed"] == 1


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
        (["--seeds", 0], "--seeds must be"),
        (["--seeds", 2, "--resume", "--out", "typo"], "typo holds no run to resume"),
        (["--jobs", 2], "--jobs is for --seeds"),
        (["--set", "entropy=0.1", "--set", "Entropy = 0.2"], "would undo --set entropy=0.1"),
        (["--seed", 1, "--set", "seed=2"], "would undo --seed"),
        (["--players", 3, "--set", "rules=pairs"], "would undo --players"),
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
