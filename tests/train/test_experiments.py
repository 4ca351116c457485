"""What an experiment needs of the trainer: opponents of any kind, shared curves, and any start."""

import json
import pydoc

import pytest
import torch

import gofish_train
from gofish_agents import Pool, load
from gofish_env import GoFishError
from gofish_train import Config, Learner, make_network, train
from gofish_train.runs.folder import RunFolder
from tests.train.test_own_networks import Net
from tests.train.test_training_runs import curve, same_weights

BRIEF = Config(
    steps=512,
    num_envs=16,
    rollout_steps=16,
    batch_size=64,
    checkpoint_every=256,
    curve_games=10,
    report_games=4,
)


class First:
    def act(self, view, rng):
        return view.legal_actions()[0]


def final_opponents(folder):
    return [one["vs"][0] for one in json.loads((folder / "results.json").read_text())["results"]]


def test_the_curve_starts_at_step_0_and_has_the_opponents_and_the_eval_opponents(tmp_path):
    seen = []
    config = BRIEF.replace(opponents="robust", eval_opponents=["champion-v1", "robust"])
    train(config, tmp_path, progress=seen.append)
    for name in ("robust-v0", "champion-v1"):
        rows = [row for row in curve(tmp_path) if row["measure"] == f"win share against {name}"]
        assert [row["steps"] for row in rows] == ["0", "256", "512"]
    assert final_opponents(tmp_path)[-2:] == ["robust-v0", "champion-v1"]
    assert seen[-1].opponents == "robust-v0"


def test_an_eval_opponent_that_cannot_play_is_refused_before_training(tmp_path):
    with pytest.raises(GoFishError, match="eval_opponents: unknown agent 'champoin'"):
        train(BRIEF.replace(eval_opponents="champoin", curve_games=0), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_agents_may_be_objects_and_their_run_resumes_only_with_objects(tmp_path):
    config = BRIEF.replace(opponents=[First(), First()], eval_opponents=load("memory:recall=0.5"))
    assert config.opponents == {"<First>": 1, "<First 2>": 1}
    train(config, tmp_path)
    assert final_opponents(tmp_path)[-3:] == ["First", "First", "memory-v0:recall=0.5"]
    assert len({row["measure"] for row in curve(tmp_path) if row["steps"] == "0"}) == 3
    with pytest.raises(GoFishError, match="<First> stands for an object that was given in Python"):
        train(RunFolder(tmp_path).config(), tmp_path, resume=True)
    assert train(config.replace(steps=768), tmp_path, resume=True).provenance["steps"] == 768


def test_a_pool_and_a_table_of_objects_keep_their_weights():
    agent = First()
    assert Config(opponents={agent: 3, "memory": 1}).opponents == {"<First>": 3, "memory-v0": 1}
    assert [*Config(opponents=Pool({agent: 3, "memory": 1})).opponents.values()] == [3, 1]


def test_a_pattern_becomes_the_files_that_it_matches_now(tmp_path):
    train(BRIEF.replace(curve_games=0, report_games=0), tmp_path)
    opponents = Config(opponents={f"{tmp_path}/checkpoints/*": 3}).opponents
    assert opponents == {str(path): 1.5 for path in (tmp_path / "checkpoints").iterdir()}


def test_train_takes_a_configs_path(tmp_path):
    (tmp_path / "brief.toml").write_text(BRIEF.to_toml())
    assert train(tmp_path / "brief.toml", tmp_path / "run").provenance["steps"] == 512


@pytest.mark.parametrize("algorithm", ["maskable-ppo", "mmd"])
@pytest.mark.parametrize("form", ["state_dict", "to_policy", "eval"])
def test_one_of_our_networks_starts_from_a_state_dict_a_live_policy_or_a_module(algorithm, form):
    module = make_network("shared", BRIEF.layouts[0])
    learner = Learner(BRIEF.replace(algorithm=algorithm, start_from=getattr(module, form)()))
    torch.testing.assert_close(learner.policy().weights, module.weights())


def test_a_users_network_starts_from_its_state_dict_or_a_live_policy():
    config = BRIEF.replace(network=Net)
    first = Learner(config.replace(seed=1)).policy()
    for start in (first, first.module.state_dict()):
        assert same_weights(
            Learner(config.replace(start_from=start)).policy().weights, first.weights
        )
    with pytest.raises(GoFishError, match="start_from: the weights do not fit Net"):
        Learner(config.replace(start_from={"weight": torch.ones(1)}))


def test_a_notebook_offers_the_public_names_and_help_lists_each_setting():
    assert {"train", "Config", "PPO"} <= {*dir(gofish_train)}
    text = pydoc.render_doc(Config, renderer=pydoc.plaintext)
    assert "gamma: The discount from one of a seat's moves to its next. Default: 1.0." in text
    assert "model_dump" not in text
    assert len(text.splitlines()) < 350
