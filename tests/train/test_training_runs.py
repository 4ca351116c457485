import csv
import importlib.metadata
import json
import random
import re
import shutil
import signal
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch

from gofish_agents import Policy, evaluate, load
from gofish_agents.files.tensors import write_tensors
from gofish_env import GoFishError, Rules
from gofish_train import Config, train
from gofish_train.learner import Learner
from gofish_train.runs.folder import RunFolder

STORED_RUN = Path(__file__).parents[1] / "data" / "formats" / "run-v1"
BRIEF = Config(
    steps=4096,
    num_envs=32,
    rollout_steps=32,
    batch_size=256,
    checkpoint_every=1024,
    curve_games=20,
    report_games=2,
)
LEAGUE = BRIEF.replace(league={"snapshot_every": 1024, "snapshots": 2}, table_sizes=[2, 3])


class Killed(BaseException):
    pass


class Illegal:
    def act(self, view, rng):
        return 99


def kill_at(steps):
    def watch(now):
        if now.steps >= steps:
            raise Killed

    return watch


def same_weights(one, other):
    return one.keys() == other.keys() and all(np.array_equal(one[k], other[k]) for k in one)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def curve(folder):
    return list(csv.DictReader((folder / "curve.csv").read_text().splitlines()))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    train(BRIEF, folder)
    return folder


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def test_training_learns_to_beat_random(tmp_path):
    config = BRIEF.replace(rules="pairs", steps=65_536, num_envs=128, checkpoint_every=10**6)
    policy = train(config.replace(sample=True), tmp_path)
    assert policy.sample
    assert evaluate(policy, "random", games=2000).ci95[0] > 0.7


def test_a_runs_folder_says_how_it_was_made(finished):
    assert Config.from_file(finished / "config.toml") == BRIEF
    about = json.loads((finished / "run.json").read_text())
    assert (about["seed"], about["versions"]["torch"]) == (0, importlib.metadata.version("torch"))
    assert (finished / "curve.png").read_bytes().startswith(b"\x89PNG")
    assert b"train/value_loss" in next((finished / "tensorboard").iterdir()).read_bytes()
    assert {row["steps"] for row in curve(finished)} == {"0", "1024", "2048", "3072", "4096"}
    assert len(list((finished / "checkpoints").iterdir())) == 3
    assert Config(**load(finished).provenance["config"]) == BRIEF


def test_training_from_python_writes_its_results(finished):
    report = json.loads((finished / "results.json").read_text())
    measured = evaluate(finished, "expert", games=BRIEF.report_games)
    assert report["results"][-1] == json.loads(
        json.dumps(measured.to_json() | {"agent": finished.name})
    )


def test_reports_and_pictures_that_are_held_open_do_not_end_a_run(run, monkeypatch, caplog):
    held = {run / name for name in ("curve.csv", "curve.png", "results.json")}

    def unless_held(change):
        def guarded(path, *others, **keywords):
            if touched := held & {path, *others}:
                raise PermissionError(13, "Permission denied", str(*touched))
            return change(path, *others, **keywords)

        return guarded

    monkeypatch.setattr(Path, "replace", unless_held(Path.replace))
    monkeypatch.setattr(Path, "unlink", unless_held(Path.unlink))
    shutil.rmtree(run / "tensorboard")
    (run / "tensorboard").write_text("in the way")
    assert train(BRIEF.replace(steps=6144), run, resume=True).provenance["steps"] == 6144
    assert all(f"cannot write {path}" in caplog.text for path in held)
    assert caplog.text.count("without a TensorBoard log") == 1
    assert train(BRIEF.replace(steps=1), run, overwrite=True).provenance["steps"] == 1024


def test_the_seed_decides_the_policy_and_global_generators_are_left_alone(finished, tmp_path):
    def draws():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()  # noqa: NPY002

    torch.manual_seed(99)
    before = draws()
    assert same_weights(train(BRIEF, tmp_path / "a").weights, load(finished).weights)
    assert draws() == before
    other = train(BRIEF.replace(seed=1), tmp_path / "b")
    assert not same_weights(other.weights, load(finished).weights)


def test_a_trained_policy_is_an_opponent_and_a_starting_point(finished, tmp_path):
    env = gymnasium.make("gofish_env:GoFish-v0", opponents=str(finished), seat=1)
    assert env.reset(seed=0)[1]["action_mask"].any()
    config = BRIEF.replace(opponents=finished, start_from=finished, learning_rate=0, steps=1)
    assert same_weights(train(config, tmp_path).weights, load(finished).weights)
    assert (
        curve(tmp_path)[-1]["measure"]
        == f"win share against .../{finished.parent.name}/{finished.name}"
    )


def test_an_existing_run_is_replaced_only_when_asked(run):
    (run / "notes.txt").write_text("mine")
    before = contents(run)
    with pytest.raises(GoFishError, match=r"--resume.*--overwrite"):
        train(BRIEF, run)
    with pytest.raises(GoFishError, match="unknown agent 'memry'"):
        train(BRIEF.replace(opponents="memry"), run, overwrite=True)
    with pytest.raises(GoFishError, match=r"entropy was 0\.02, not 0\.5"):
        train(BRIEF.replace(entropy=0.5), run, resume=True)
    assert contents(run) == before
    train(BRIEF.replace(steps=1), run, overwrite=True)
    assert [path.name for path in (run / "checkpoints").iterdir()] == [
        "step-0000000001024.safetensors"
    ]
    assert (run / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"opponents": [f"memory:recall={n / 2000}" for n in range(1001)]}, "at most 1,000"),
        (
            {"opponents": [f"memory:recall={n / 2000}" for n in range(990)], "league": {}},
            "at most 987 in this league",
        ),
        ({"opponents": "tests.train.test_training_runs:Illegal"}, "Illegal"),
        ({"reward": lambda *_: "much"}, "a number for each move"),
    ],
)
def test_a_config_that_cannot_run_never_costs_the_old_run(run, changes, message):
    before = contents(run)
    with pytest.raises(GoFishError, match=message):
        train(BRIEF.replace(**changes), run, overwrite=True)
    assert contents(run) == before


@pytest.mark.parametrize("name", ["policy.safetensors", "policy.onnx", "results.json", "curve.csv"])
def test_a_folder_with_other_results_is_refused_even_with_overwrite(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(GoFishError, match=f"is no run, but holds {name}"):
        train(BRIEF, tmp_path, overwrite=True)
    assert contents(tmp_path) == {tmp_path / name: b"mine"}


def test_a_folder_with_other_peoples_files_of_our_names_is_refused(tmp_path):
    (tmp_path / "config.toml").write_text("steps = 5")
    with pytest.raises(GoFishError, match=r"is no run, but holds config\.toml"):
        train(BRIEF, tmp_path, overwrite=True)
    assert contents(tmp_path) == {tmp_path / "config.toml": b"steps = 5"}


def test_two_trainers_cannot_share_a_folder(run):
    with RunFolder(run).held(), pytest.raises(GoFishError, match="another process"):
        train(BRIEF, run, resume=True)


@pytest.mark.parametrize("numbers", [[signal.SIGINT], [signal.SIGTERM, signal.SIGTERM]])
def test_a_request_to_stop_saves_a_checkpoint(tmp_path, numbers):
    config = BRIEF.replace(checkpoint_every=10**6)
    with pytest.raises(KeyboardInterrupt):
        train(config, tmp_path, progress=lambda _: [*map(signal.raise_signal, numbers)])
    assert RunFolder(tmp_path).last_checkpoint()[1]["steps"] == 1024
    assert load(tmp_path).provenance["steps"] == 1024


@pytest.mark.parametrize("config", [BRIEF, LEAGUE, BRIEF.replace(network="flat")])
def test_a_checkpoint_restores_weights_optimiser_and_league(tmp_path, config):
    with pytest.raises(Killed):
        train(config, tmp_path, progress=kill_at(3072))
    tensors, about = RunFolder(tmp_path).last_checkpoint()
    restored_tensors, restored = Learner(config, (tensors, about)).checkpoint()
    assert same_weights(tensors, restored_tensors)
    assert restored["leagues"] == about["leagues"]
    assert any(values.any() for name, values in tensors.items() if "/optimizer/" in name)
    steps = []
    train(config, tmp_path, resume=True, progress=lambda now: steps.append(now.steps))
    assert steps == [4096]


def test_a_kill_before_the_first_checkpoint_resumes_from_the_start(finished, tmp_path):
    config = BRIEF.replace(checkpoint_every=10**6)
    with pytest.raises(Killed):
        train(config, tmp_path, progress=kill_at(1))
    assert same_weights(train(config, tmp_path, resume=True).weights, load(finished).weights)


def test_a_damaged_checkpoint_gives_way_to_the_one_before(run, caplog):
    newest = max((run / "checkpoints").iterdir())
    newest.write_bytes(newest.read_bytes()[:-10])
    (run / "checkpoints" / ".partial-1234.safetensors").write_bytes(b"half")
    steps = []
    train(BRIEF, run, resume=True, progress=lambda now: steps.append(now.steps))
    assert steps == [4096]
    assert newest.name in caplog.text
    assert not list(run.rglob(".partial*"))
    points = [(row["steps"], row["measure"]) for row in curve(run)]
    assert len(points) == len(set(points))


def test_a_later_releases_checkpoint_is_refused_and_not_skipped(run):
    write_tensors(max((run / "checkpoints").iterdir()), "gofish-checkpoint", 99, {}, {})
    with pytest.raises(GoFishError, match="upgrade gofish-env"):
        train(BRIEF, run, resume=True)


def test_a_finished_run_gets_its_policy_back_and_can_be_lengthened(finished, run):
    (run / "policy.safetensors").unlink()
    assert same_weights(train(BRIEF, run, resume=True).weights, load(finished).weights)
    assert train(BRIEF.replace(steps=5120), run, resume=True).provenance["steps"] == 5120


def test_a_lengthened_run_keeps_the_policy_that_had_finished_and_says_where(finished, run, caplog):
    for steps in (8192, 12_288):
        train(BRIEF.replace(steps=steps, curve_games=0), run, resume=True)
    kept = [Path(name) for name in re.findall(r"kept as (\S+)\.", caplog.text)]
    assert [load(path).provenance["steps"] for path in kept] == [4096, 8192]
    assert same_weights(load(kept[0]).weights, load(finished).weights)
    assert kept[0].with_suffix(".json").read_text() == (finished / "results.json").read_text()


def test_resuming_a_finished_run_without_a_report_leaves_its_results(finished, run):
    train(BRIEF.replace(report_games=0), run, resume=True)
    assert (run / "results.json").read_text() == (finished / "results.json").read_text()


@pytest.mark.parametrize(("keep", "kept"), [(1, [4096]), ("ALL", [1024, 2048, 3072, 4096])])
def test_it_keeps_as_many_checkpoints_as_it_is_told(tmp_path, keep, kept):
    train(BRIEF.replace(keep_checkpoints=keep, curve_games=0), tmp_path)
    files = sorted((tmp_path / "checkpoints").iterdir())
    assert [load(path).provenance["steps"] for path in files] == kept


def test_a_run_of_version_1_goes_on_against_the_first_champion(tmp_path):
    run = shutil.copytree(STORED_RUN.with_name("run-champion-v1"), tmp_path / "run")
    config = RunFolder(run).config()
    assert (config.start_from, list(config.opponents)) == ("champion-v0", ["champion-v0"])
    (ruleset,) = Learner(config, RunFolder(run).last_checkpoint()).rulesets.fixed
    assert ruleset.league.standings["champion-v0"].games > 0
    policy = train(config.replace(steps=config.steps + 1), run, resume=True)
    assert policy.provenance["config"]["opponents"] == {"champion-v0": 1}
    assert "champion-v0" in (run / "config.toml").read_text()


def test_a_run_stored_in_version_1_resumes_with_its_league(tmp_path):
    run = shutil.copytree(STORED_RUN, tmp_path / "run")
    config, (tensors, about) = RunFolder(run).config(), RunFolder(run).last_checkpoint()
    assert same_weights(Learner(config, (tensors, about)).checkpoint()[0], tensors)
    policy = train(config.replace(steps=config.steps + 1, report_games=0), run, resume=True)
    assert policy.provenance["steps"] == 3072
    assert {row["steps"] for row in curve(run) if row["measure"] == "rating"} >= {"2048", "3072"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"opponents": {"memory": 1, "seed": 3}}, "move seed to the top of the file"),
        ({"device": "cuda:99"}, "no device 'cuda:99'"),
        ({"start_from": "memory"}, "start_from: memory-v0 is not a trained policy"),
        ({"start_from": "robust", "hidden": [7]}, "make the config match"),
        ({"opponents": "robust", "rules": {"ask": "card"}}, "does not fit this game"),
    ],
)
def test_a_config_that_cannot_run_leaves_no_folder(tmp_path, changes, message):
    with pytest.raises(GoFishError, match=message):
        train(BRIEF.replace(**changes), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_one_network_trains_at_several_table_sizes(tmp_path):
    policy = train(LEAGUE, tmp_path)
    assert isinstance(policy, Policy)
    assert policy.is_trained_for(Rules(3))
    assert {row["players"] for row in curve(tmp_path) if row["measure"] == "rating"} == {"2", "3"}
