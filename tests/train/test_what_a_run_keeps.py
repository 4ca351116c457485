"""A run goes on with the opponents and the script that it began with, wherever it has moved."""

import runpy
import shutil
from pathlib import Path

import pytest

from gofish_agents import load
from gofish_env import GoFishError
from gofish_train import train
from gofish_train.runs.folder import RunFolder
from tests.train.test_training_runs import Killed, contents, curve, kill_at, same_weights
from tests.train.test_unchanging_runs import BRIEF, OWN, STORED, project  # noqa: F401

pytestmark = pytest.mark.usefixtures("project")


def save(champion, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    load(champion, "classic").save(path)


def killed(config, out):
    with pytest.raises(Killed):
        train(config, out, progress=kill_at(256))


def test_a_retrained_opponent_changes_no_run(caplog):
    save("champion-v0", "rival.safetensors")
    save("champion-v1", "judge.safetensors")
    named = {"opponents": "rival.safetensors", "eval_opponents": "judge.safetensors"}
    config = BRIEF.replace(curve_games=40, league=True, **named)
    killed(config, "run")
    shutil.copytree("run", "twin")
    expected = train(config, "twin", resume=True)
    assert not caplog.text
    save("champion-v2", "rival.safetensors")
    Path("judge.safetensors").unlink()
    assert same_weights(train(config, "run", resume=True).weights, expected.weights)
    assert "rival.safetensors has changed" in caplog.text
    ours, theirs = ([row | {"seconds": 0} for row in curve(Path(run))] for run in ("run", "twin"))
    assert ours == theirs
    assert "opponent-copy" not in str(ours)


def test_agents_given_by_absolute_paths_leave_none_in_a_run_that_then_moves(tmp_path, monkeypatch):
    home = Path.cwd()
    rivals = [home / name / "best" / "policy.safetensors" for name in "ab"]
    save("champion-v0", rivals[0])
    save("champion-v1", rivals[1])
    config = BRIEF.replace(
        opponents=[*rivals, f"{home}/bot.py:First"],
        eval_opponents=f"{rivals[0]}:sample=true",
        rulesets=[{"rules": "classic", "share": 0.1, "opponents": rivals[1]}],
        start_from=rivals[0],
        league=True,
        curve_games=2,
        report_games=2,
    )
    train(config, "run")
    train(config.replace(steps=768), "run", resume=True)
    moved = shutil.move("run", tmp_path / "moved")
    monkeypatch.chdir(tmp_path)
    shutil.rmtree(home)
    train(RunFolder(moved).config().replace(steps=1024), moved, resume=True)
    assert [path for path, data in contents(moved).items() if bytes(home) in data] == []
    assert ".../b/best/policy.safetensors" in RunFolder(moved).config().opponents
    measures = [
        {row["measure"] for row in curve(moved) if row["steps"] == n} for n in ("0", "1024")
    ]
    assert measures[0] <= measures[1]


def test_an_opponent_that_plays_from_its_source_is_copied_with_it():
    train(OWN.replace(steps=256), "rival")
    config = BRIEF.replace(opponents="rival:trust=true")
    killed(config, "run")
    shutil.rmtree("rival")
    assert train(config, "run", resume=True).provenance["steps"] == 512


def test_the_policy_that_a_search_follows_is_copied_too():
    save("champion-v0", "rival.safetensors")
    config = BRIEF.replace(eval_opponents="search:agent=rival.safetensors")
    killed(config, "run")
    Path("rival.safetensors").unlink()
    assert train(config, "run", resume=True).provenance["steps"] == 512


def test_a_stored_run_resumes_against_its_copy_of_an_opponent():
    run = RunFolder(shutil.copytree(STORED / "run-opponent-copy-v3", "run"))
    config = run.config().replace(steps=512)
    assert [*config.opponents] == [".../rivals/first"]
    assert train(config, run.path, resume=True).provenance["steps"] == 512


def test_a_kill_just_after_more_steps_were_written_does_not_move_the_schedule():
    config = BRIEF.replace(steps=512, learning_rate=0.4)
    killed(config, "run")
    run = RunFolder("run")
    tensors, about = run.last_checkpoint()
    del about["progress"]  # as an earlier release wrote it
    run.save_checkpoint({name: one.copy() for name, one in tensors.items()}, about, 3)
    run.describe(longer := config.replace(steps=1024))
    seen = []
    train(longer, "run", resume=True, progress=seen.append)
    assert seen[0].metrics["train/learning_rate"] == pytest.approx(0.2)


def test_a_run_cannot_be_given_fewer_steps_than_it_has_trained():
    train(BRIEF, "run")
    with pytest.raises(GoFishError, match="has trained for 512 steps already"):
        train(BRIEF.replace(steps=256), "run", resume=True)
    assert RunFolder("run").config().steps == 512


SCRIPT = """
import sys
import types
import numpy as np
from gofish_train import Config, train

SIZES = [1, 2]
TABLE = {"scale": 3, "steps": 64}
ARRAY = np.array([4.0])
args = types.SimpleNamespace(shift=5, resume=len(sys.argv) > 1)
calls = [0] * len(sys.argv)

def shape(before, actions, after, rewards):
    calls.append(1)
    return SIZES[1] * TABLE["scale"] * ARRAY[0] * rewards + args.shift

config = Config(algorithm="ppo", reward=shape, num_envs=2, curve_games=0, report_games=0)
if __name__ == "__main__":
    train(config.replace(steps=TABLE["steps"]), "run", resume=args.resume)
"""


def run_script(text, monkeypatch, *arguments):
    Path("script.py").write_text(text)
    monkeypatch.setattr("sys.argv", ["script.py", *arguments])
    runpy.run_path("script.py", run_name="__main__")


def test_the_data_that_a_scripts_function_reads_counts_as_its_code(monkeypatch):
    run_script(SCRIPT, monkeypatch)
    run_script(SCRIPT.replace('"steps": 64', '"steps": 128'), monkeypatch, "again")
    for old, new in (("2]", "9]"), (": 3", ": 9"), ("4.0", "9.0"), ("=5", "=9")):
        with pytest.raises(GoFishError, match=r"script\.py has changed"):
            run_script(SCRIPT.replace(old, new), monkeypatch, "again")


def test_a_scripts_run_that_is_resumed_by_its_config_notices_an_edit(monkeypatch):
    run_script(SCRIPT, monkeypatch)
    config = RunFolder("run").config()
    Path("script.py").write_text(SCRIPT.replace("+ args", "- args"))
    with pytest.raises(GoFishError, match=r"script\.py has changed"):
        train(config.replace(steps=192), "run", resume=True)
    Path("script.py").unlink()
    assert train(config.replace(steps=128), "run", resume=True).provenance["steps"] == 128
    Path("script.py").write_text(SCRIPT)
    assert train(config.replace(steps=192), "run", resume=True).provenance["steps"] == 192


def test_importing_a_script_for_its_function_starts_no_run(monkeypatch):
    text = SCRIPT.replace('__name__ == "__main__"', "True")
    run_script(text.replace("resume=args.resume", "overwrite=True"), monkeypatch)
    before = contents(Path("run"))
    with pytest.raises(GoFishError, match="starts a training run as it is imported"):
        train(RunFolder("run").config(), "other")
    assert contents(Path("run")) == before
