"""Stable-Baselines3 archives as agents."""

import base64
import io
import json
import os
import pickle
import random
import subprocess
import sys
import zipfile

import gymnasium
import numpy as np
import pytest
import torch
from sb3_contrib import QRDQN, MaskablePPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.torch_layers import FlattenExtractor

from gofish_agents import Policy, UntrainedRulesWarning, evaluate, load
from gofish_agents.foreign.sb3 import unpacking
from gofish_env import Game, GoFishError, Rules
from tests.damage import damaged_bytes, damaged_tables
from tests.variants import positions


class Doubling(FlattenExtractor):
    """It has no weights, so only the archive's description gives it away."""

    def forward(self, observations):
        return 2 * observations


class Trap:
    """Unpickling this makes a folder."""

    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def saved(path, algorithm=PPO, game=None, policy="MlpPolicy", **policy_kwargs):
    env = gymnasium.make("gofish_env:GoFish-v0", **(game or {}))
    extras = {"buffer_size": 10} if algorithm in (DQN, QRDQN) else {}
    model = algorithm(policy, env, policy_kwargs=policy_kwargs, seed=0, device="cpu", **extras)
    with torch.no_grad():  # a new policy is almost uniform, which would hide a mistake
        for weights in model.policy.parameters():
            weights.normal_(0, 0.3)
    model.save(path)
    return model


def rewritten(source, target, changes):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as new:
        for name, contents in ({name: old.read(name) for name in old.namelist()} | changes).items():
            if contents is not None:
                new.writestr(name, contents)
    return target


def as_bytes(weights):
    torch.save(weights, buffer := io.BytesIO())
    return buffer.getvalue()


def description(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("data"))


def without_rules(path):
    """As release 0.1.0 saved it."""
    about = description(path)
    del about["observation_space"]["gofish"], about["action_space"]["gofish"]
    return rewritten(io.BytesIO(path.read_bytes()), path, {"data": json.dumps(about)})


def check_same_play(model, name, rules, observation="summary", length=None):
    """Stable-Baselines3's own forward pass is the oracle."""
    drawing, best = load(f"{name}sample=true"), load(f"{name}sample=false")
    for view in [game.view(game.turn) for game, _ in positions(rules, 0) if not game.over][::9]:
        seen = torch.as_tensor(view.observation(observation, length))[None]
        with torch.no_grad():
            if isinstance(model, DQN | QRDQN):
                scores = (
                    model.q_net(seen) if type(model) is DQN else model.quantile_net(seen).mean(1)
                )
            else:
                scores = model.policy.get_distribution(seen).distribution.logits
        expected = scores[0].masked_fill(torch.as_tensor(view.action_mask() == 0), -torch.inf)
        assert np.allclose(drawing.probabilities(view), expected.softmax(0), atol=1e-4)
        assert best.act(view, np.random.default_rng(0)) == expected.argmax()


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    path = tmp_path_factory.mktemp("sb3") / "model.zip"
    saved(path, net_arch=[4])
    return path


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.zip"


@pytest.mark.parametrize("algorithm", [MaskablePPO, PPO, A2C, DQN])
@pytest.mark.parametrize(
    "network",
    [
        {},
        {"net_arch": []},
        {"net_arch": [9, 40, 7], "activation_fn": torch.nn.ReLU},
        {"activation_fn": torch.nn.ELU, "features_extractor_class": FlattenExtractor},
    ],
    ids=["default", "linear", "relu", "elu"],
)
def test_a_standard_mlp_plays_as_its_model_does_but_masked(algorithm, network, path):
    check_same_play(saved(path, algorithm, {"players": 3}, **network), f"{path}:", Rules(players=3))
    assert evaluate(path, "random", games=9, players=3).agent == str(path)


def test_separate_actor_and_critic_load_as_a_policy_that_can_be_saved(path):
    model = saved(path, net_arch={"pi": [8], "vf": [5, 5]}, share_features_extractor=False)
    check_same_play(model, f"{path}:", Rules())
    load(path, "classic").save(path.with_suffix(".safetensors"))
    assert Policy.load(path.with_suffix(".safetensors")).network.hidden == (8,)


@pytest.mark.parametrize("observation", ["hand", "summary", "history", "recent"])
def test_the_observation_is_told_by_its_size(observation, path):
    model = saved(path, game={"observation": observation, "ask": "card"}, net_arch=[8])
    without_rules(path)
    check_same_play(model, f"{path}:", Rules(ask="card"), observation)


def test_a_history_of_another_length_must_be_recorded_or_named(path):
    model = saved(path, game={"observation": "history", "history_length": 5})
    check_same_play(model, f"{path}:", Rules(), "history", 5)
    without_rules(path)
    with pytest.raises(GoFishError, match=r"history of 5 events.*observation=history"):
        load(path, "classic")
    check_same_play(model, f"{path}:observation=history,", Rules(), "history", 5)
    with pytest.raises(GoFishError, match="not of hand-v0"):
        load(f"{path}:observation=hand", "classic")


def test_the_wrong_table_is_refused_with_the_likely_one_named(path, gofish):
    saved(path, game={"players": 4})
    finished = gofish("eval", without_rules(path), "--games", 8, "--rules", "classic")
    assert finished.code == 2
    assert "perhaps classic, players=4" in finished.err
    assert gofish("eval", path, "--games", 8, "--rules", "classic", "--players", 4).code == 0


def test_an_archive_plays_and_is_converted_under_the_rules_that_it_records(path):
    model, pairs = saved(path, game={"rules": "pairs"}, net_arch=[4]), Rules.preset("pairs")
    assert evaluate(path, games=2).rules == evaluate(PPO.load(path), games=2).rules == pairs
    with pytest.warns(UntrainedRulesWarning, match="book_size=2"):
        load(path, "classic").save(path.with_suffix(".safetensors"))
    assert load(path.with_suffix(".safetensors")).rules == pairs
    check_same_play(model, f"{path}:", pairs)


def test_one_that_records_no_rules_needs_them_named(path, gofish):
    saved(path, game={"rules": "pairs"}, net_arch=[4])
    for command in (["eval", without_rules(path)], ["export", path, path.with_suffix(".onnx")]):
        assert "does not record its rules" in gofish(*command).err
    with pytest.raises(GoFishError, match="name the rules"):
        load(path).save(path.with_suffix(".safetensors"))
    assert list(path.parent.iterdir()) == [path]
    assert evaluate(path, rules="pairs", games=2).rules == load(path, "pairs").rules != Rules()


@pytest.mark.parametrize("name", ["CartPole-v1", "Acrobot-v1", "Pendulum-v1", "FrozenLake-v1"])
def test_a_model_of_another_environment_is_refused_as_such(name, path):
    model = PPO("MlpPolicy", name, policy_kwargs={"net_arch": [4]}, device="cpu")
    model.save(path)
    for agent in (path, model):
        with pytest.raises(GoFishError, match="its spaces fit no Go Fish game"):
            load(agent)


def test_a_pytorch_that_cannot_read_weights_safely_never_sees_them(plain, monkeypatch):
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)("2.9.1"))
    monkeypatch.delattr(torch, "load")
    with pytest.raises(GoFishError, match=r"PyTorch before 2\.10"):
        load(plain)


def test_it_sits_as_an_opponent(plain):
    env = gymnasium.make("gofish_env:GoFish-v0", opponents=str(plain), seat=1)
    assert env.reset(seed=0)[1]["action_mask"].any()


@pytest.mark.parametrize("trust", ["false", "true"])
def test_the_pickles_of_a_standard_archive_never_run(plain, path, tmp_path, trust):
    about, trap = description(plain), pickle.dumps(Trap(tmp_path / "sprung"))
    for entry in about.values():
        if isinstance(entry, dict) and ":serialized:" in entry:
            entry[":serialized:"] = base64.b64encode(trap).decode()
    others = dict.fromkeys(("pytorch_variables.pth", "policy.optimizer.pth"), trap)
    rewritten(plain, path, {"data": json.dumps(about), **others})
    assert evaluate(f"{path}:trust={trust}", games=2).games == 2
    assert not (tmp_path / "sprung").exists()
    pickle.loads(trap)
    assert (tmp_path / "sprung").exists()


@pytest.mark.parametrize("pack", [as_bytes, pickle.dumps])
def test_code_among_the_weights_is_refused_and_never_runs(plain, path, tmp_path, pack):
    rewritten(plain, path, {"policy.pth": pack({"action_net.bias": Trap(tmp_path / "sprung")})})
    with pytest.raises(GoFishError, match="not plain weights"):
        load(path)
    assert not (tmp_path / "sprung").exists()


def test_a_custom_policys_pickle_does_not_run_without_trust(plain, path, tmp_path):
    about, trap = description(plain), base64.b64encode(pickle.dumps(Trap(tmp_path / "sprung")))
    about["policy_class"] |= {"__module__": "theirs", ":serialized:": trap.decode()}
    with pytest.raises(GoFishError, match="trust=true"):
        load(rewritten(plain, path, {"data": json.dumps(about)}))
    assert not (tmp_path / "sprung").exists()


def generators():
    return pickle.dumps((random.getstate(), np.random.get_state(), torch.get_rng_state().tolist()))  # noqa: NPY002


@pytest.mark.parametrize(
    ("algorithm", "network"),
    [
        (MaskablePPO, {"features_extractor_class": Doubling}),
        (DQN, {"activation_fn": lambda: torch.nn.LeakyReLU(0.5)}),
        (A2C, {"activation_fn": torch.nn.PReLU}),
        (QRDQN, {"n_quantiles": 3}),
    ],
)
def test_anything_else_needs_trust_and_leaves_the_global_generators_alone(algorithm, network, path):
    model = saved(path, algorithm, **network)
    with pytest.raises(GoFishError, match=r"not a standard MLP.*trust=true"):
        load(path)
    before = generators()
    check_same_play(model, f"{path}:trust=true,", Rules())
    assert generators() == before


@pytest.mark.parametrize("name", ["ppo", "ppo_lr0.001", "ppo.v2.zip", "champion-v7", "a,b"])
def test_any_name_that_the_library_saves_under_and_loads_will_do(
    name, tmp_path, monkeypatch, gofish
):
    monkeypatch.chdir(tmp_path)
    model = saved(name, net_arch=[4])
    assert PPO.load(name).policy.net_arch == [4]
    check_same_play(model, f"{name}:", Rules())
    assert isinstance(load(tmp_path / name, "classic"), Policy)
    assert gofish("eval", name, "--vs", name, "--games", 2).code == 0


def test_an_archive_is_found_beside_a_folder_of_logs_with_its_name(plain, path):
    path.write_bytes(plain.read_bytes())
    path.with_suffix("").mkdir()
    assert load(path.with_suffix("")).metadata() == load(path).metadata()


def test_another_pytorch_file_is_sent_to_onnx(tmp_path):
    torch.save({"weight": torch.ones(1)}, tmp_path / "net.pt")
    with pytest.raises(GoFishError, match=r"net\.pt: not a Stable-Baselines3 model.*ONNX"):
        load(tmp_path / "net.pt")


@pytest.mark.parametrize("limit", ["MAX_DATA_BYTES", "MAX_WEIGHT_BYTES"])
def test_a_member_that_unpacks_past_its_limit_is_refused(plain, limit, monkeypatch):
    monkeypatch.setattr(unpacking, limit, 1000)
    with pytest.raises(GoFishError, match="unpacks to more than"):
        load(plain)


@pytest.mark.parametrize(
    ("tensor", "message"),
    [
        (torch.zeros(1).expand(10**6, 10**6), "at most 50,000,000 parameters"),
        (torch.full((13, 4), torch.nan), "not finite"),
        (torch.zeros(13, 5), "does not fit the layer before"),
        ("text", "damaged"),
        (torch.full((13, 4), 3e38), "returns NaN or infinity"),
    ],
    ids=["huge", "nan", "misshapen", "text", "overflowing"],
)
def test_bad_weights_are_refused(plain, path, tensor, message):
    weights = PPO.load(plain).policy.state_dict() | {"action_net.weight": tensor}
    with pytest.raises(GoFishError, match=message):
        load(rewritten(plain, path, {"policy.pth": as_bytes(weights)}))


def test_a_damaged_archive_plays_or_is_refused_by_name(plain, path):
    rng, refusals, view = random.Random(0), [], Game(seed=0).view(0)
    tables = damaged_tables(description(plain), rng, 100)
    changes = [{"data": None}, {"policy.pth": None}, *({"data": json.dumps(t)} for t in tables)]
    archives = [rewritten(plain, path, change).read_bytes() for change in changes]
    for contents in (b"", *archives, *damaged_bytes(plain.read_bytes(), rng, 100)):
        path.write_bytes(contents)
        try:
            assert load(path).act(view, np.random.default_rng(0)) in view.legal_actions()
        except GoFishError as error:
            refusals.append(str(error))
    assert len(refusals) > 20
    assert all(refusal.startswith(str(path)) for refusal in refusals)


def test_without_pytorch_the_extra_is_named(plain):
    code = "import sys; sys.modules['torch'] = None; from gofish_app.cli import main; main()"
    finished = subprocess.run([sys.executable, "-c", code, "eval", plain], capture_output=True)
    assert finished.returncode == 2
    assert finished.stderr.startswith(b"Error: Playing a PyTorch model needs the 'train'")
