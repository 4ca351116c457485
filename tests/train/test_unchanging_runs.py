"""A run must not change under its owner: not by an edit, a move, a longer run or a second look."""

import gc
import runpy
import shutil
import sys
import tracemalloc
from pathlib import Path

import pytest
import torch
from torch import nn

from gofish_agents import evaluate, load
from gofish_env import GoFishError
from gofish_train import Config, Learner, train
from gofish_train.runs.folder import RunFolder
from tests.train.test_training_runs import Killed, contents, kill_at

STORED = Path(__file__).parents[1] / "data" / "formats"
BRIEF = Config(
    algorithm="ppo",
    steps=512,
    num_envs=16,
    rollout_steps=16,
    batch_size=64,
    checkpoint_every=256,
    curve_games=0,
    exact_points=0,
    report_games=0,
)
FILES = {
    "net.py": """
from torch import nn
from net_parts import squash

class Net(nn.Module):
    def __init__(self, layout):
        super().__init__()
        self.out = nn.Linear(layout.size, layout.rules.num_actions + 1)

    def forward(self, observations, masks):
        out = squash(self.out(observations))
        return out[:, 1:], out[:, 0]
""",
    "net_parts.py": "def squash(x):\n    return 2 * x.sin()\n",
    "shape.py": "def shape(before, actions, after, rewards):\n    return 2 * rewards\n",
    "mine.py": "from gofish_train import PPO\n\nclass Mine(PPO):\n    pace: int = 2\n",
    "bot.py": """
class First:
    def act(self, view, rng):
        return view.legal_actions()[2 // 3]
""",
}
OWN = BRIEF.replace(
    algorithm="mine.py:Mine",
    network="net.py:Net",
    reward="shape.py:shape",
    opponents="bot.py:First",
)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A working folder with the user's files. Their network plays from its source."""

    def refuse(*_):
        raise GoFishError("no exporter can follow it")

    folder = tmp_path / "project"
    folder.mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text)
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr("gofish_train.networks.exporting.Exporter.contents", refuse)
    yield folder
    sys.modules.pop("net_parts", None)
    for name in [name for name in sys.modules if name.startswith("gofish_agents.user_code.")]:
        del sys.modules[name]


def edit(name):
    Path(name).write_text(Path(name).read_text().replace("2", "-2"))


@pytest.mark.parametrize("name", ["net_parts.py", "shape.py", "mine.py", "bot.py"])
def test_resuming_with_other_code_is_refused_by_the_files_name(project, name):
    train(OWN, "run")
    before = contents(Path("run"))
    edit(name)
    with pytest.raises(GoFishError, match=f"{name} has changed since run trained with it"):
        train(OWN.replace(steps=1024), "run", resume=True)
    assert contents(Path("run")) == before


def test_a_comment_is_no_change(project):
    train(OWN, "run")
    Path("net.py").write_text(f'"""My network."""\n# To do: more layers\n{FILES["net.py"]}')
    train(OWN.replace(steps=768), "run", resume=True)
    assert RunFolder("run").last_checkpoint()[1]["steps"] == 768


def test_a_run_plays_from_its_own_copy_of_the_source(project):
    trained = evaluate(train(OWN, "run"), "random", games=40).mean_books
    edit("net_parts.py")
    del sys.modules["net_parts"]
    __import__("net_parts")
    for path in ("run", max(Path("run/checkpoints").iterdir())):
        assert evaluate(f"{path}:trust=true", "random", games=40).mean_books == trained


def test_a_moved_run_names_no_path_from_the_root_and_goes_on_without_the_files(
    project, tmp_path, monkeypatch
):
    code = {key: f"{project}/{name}" for key, name in OWN.code.items()}
    train(OWN.replace(opponents="random", report_games=2, **code), project / "run")
    moved = shutil.move(project / "run", tmp_path / "moved")
    monkeypatch.chdir(tmp_path)
    shutil.rmtree(project)
    assert [path for path, data in contents(moved).items() if bytes(project) in data] == []
    config = RunFolder(moved).config().replace(steps=768)
    train(config, moved, resume=True)
    assert load(f"{moved}:trust=true").description.provenance["steps"] == 768


SCRIPT = """
import sys
from gofish_train import Config, train

SCALE = 2

def shape(before, actions, after, rewards):
    return SCALE * rewards

config = Config(algorithm="ppo", reward=shape, steps=64, num_envs=2, curve_games=0, report_games=0)
train(config, "run", resume=len(sys.argv) > 1)
"""


def test_in_a_script_only_the_definitions_that_the_run_uses_count(project, monkeypatch):
    def run(text, *arguments):
        Path("script.py").write_text(text)
        monkeypatch.setattr(sys, "argv", ["script.py", *arguments])
        runpy.run_path("script.py", run_name="__main__")

    run(SCRIPT)
    run(SCRIPT.replace("steps=64", "steps=128"), "again")
    assert load("run").provenance["steps"] == 128
    with pytest.raises(GoFishError, match=r"script\.py has changed"):
        run(SCRIPT.replace("SCALE = 2", "SCALE = -2"), "again")


def test_a_stored_run_with_no_copy_is_refused_a_network_that_plays_differently(tmp_path):
    from tests.train.test_own_networks import Net

    class Other(Net):
        def forward(self, observations, masks):
            return super().forward(-observations, masks)

    run = RunFolder(shutil.copytree(STORED / "run-own-v2", tmp_path / "run"))
    Other.__name__ = "Net"
    config = run.config().replace(network=Other)
    run.describe(config)
    before = (run.path / "policy.onnx").read_bytes()
    with pytest.raises(GoFishError, match="the same weights now play differently"):
        train(config, run.path, resume=True)
    assert (run.path / "policy.onnx").read_bytes() == before


def test_resuming_a_finished_run_leaves_its_policy_as_it_is(tmp_path):
    train(BRIEF, tmp_path)
    before = (tmp_path / "policy.safetensors").read_bytes()
    train(BRIEF, tmp_path, resume=True)
    assert (tmp_path / "policy.safetensors").read_bytes() == before


def test_under_random_rules_the_reward_and_the_opponents_are_read_once(project):
    rulesets = [{"rules": "random", "share": 0.9}]
    config = BRIEF.replace(reward="shape.py:shape", opponents="bot.py:First", rulesets=rulesets)

    def half_type(now):
        for name in ("shape.py", "bot.py"):
            Path(name).write_text("def (")

    assert train(config.replace(steps=1536), "run", progress=half_type).provenance["steps"] == 1536


@pytest.mark.parametrize("algorithm", ["maskable-ppo", "ppo"])
def test_more_steps_go_on_from_the_present_learning_rate(tmp_path, algorithm):
    config, rates = BRIEF.replace(algorithm=algorithm, steps=1024, learning_rate=0.4), []

    def watch(now):
        rates.append(now.metrics["train/learning_rate"])
        if now.steps in (768, 1024):
            raise Killed

    for resume in (False, True):
        with pytest.raises(Killed):
            train(
                config.replace(steps=1792) if resume else config,
                tmp_path,
                resume=resume,
                progress=watch,
            )
    train(config.replace(steps=1792), tmp_path, resume=True, progress=watch)
    assert rates == pytest.approx([0.4, 0.3, 0.2, 0.1, 0.075, 0.05, 0.025])


class Noisy(nn.Module):
    def __init__(self, layout):
        super().__init__()
        self.first = nn.Sequential(nn.Linear(layout.size, 16), nn.BatchNorm1d(16), nn.Dropout(0.5))
        self.attention = nn.TransformerEncoderLayer(8, 2, 8, batch_first=True)
        self.recurrence = nn.GRU(8, 8, 2, dropout=0.5, batch_first=True)
        self.out = nn.Linear(16, layout.rules.num_actions + 1)

    def forward(self, observations, masks):
        rows = self.attention(self.first(observations).reshape(-1, 2, 8))
        out = self.out(self.recurrence(rows)[0].flatten(1))
        return out[:, 1:], out[:, 0]


@pytest.mark.parametrize(
    ("algorithm", "metric"),
    [("maskable-ppo", "train/approx_kl"), ("ppo", "train/kl"), ("mmd", "train/kl")],
)
def test_the_first_divergence_is_0_with_dropout_and_batch_norm(algorithm, metric):
    learner = Learner(BRIEF.replace(algorithm=algorithm, network=Noisy, batch_size=256))
    assert learner.improve().metrics[metric] == pytest.approx(0, abs=1e-6)
    assert learner.algorithm.network.first[1].running_mean.any()


class Unusual(nn.Module):
    def __init__(self, layout):
        super().__init__()
        outputs = layout.rules.num_actions + 1
        self.transposed = nn.Parameter(0.1 * torch.randn(outputs, layout.size).T)
        self.complex = nn.Parameter(torch.randn(outputs, dtype=torch.complex64))
        self.brain = nn.Parameter(torch.randn(outputs, dtype=torch.bfloat16))
        self.double_ = nn.Parameter(torch.randn(outputs, dtype=torch.float64))
        self.register_buffer("phase", torch.randn(outputs, dtype=torch.complex128))

    def forward(self, observations, masks):
        out = observations @ self.transposed * (self.complex * self.phase).imag.float()
        out = out + self.brain.float() + self.double_.float()
        return out[:, 1:], out[:, 0]


def test_every_tensor_and_its_moments_come_back_as_they_went_in(project):
    config = BRIEF.replace(algorithm="mmd", network=Unusual, steps=1024)
    with pytest.raises(Killed):
        train(config, "run", progress=kill_at(512))
    expected = Learner(config)
    expected.improve()
    expected.improve()
    resumed = Learner(config, RunFolder("run").last_checkpoint())
    for name in ("network", "average"):
        ours, theirs = (getattr(one.algorithm, name).state_dict() for one in (resumed, expected))
        torch.testing.assert_close(ours, theirs, atol=0, rtol=0)
    for learner in (resumed, expected):  # a moment that lay wrongly would show in the next step
        for parameter in learner.algorithm.network.parameters():
            parameter.grad = torch.ones_like(parameter)
        learner.algorithm.optimizer.step()
    ours, theirs = (one.algorithm.optimizer.state_dict()["state"] for one in (resumed, expected))
    torch.testing.assert_close(ours, theirs, atol=0, rtol=0)


@pytest.mark.long
def test_a_checkpoint_of_over_a_gibibyte_opens(project):
    class Large(Unusual):
        def __init__(self, layout):
            super().__init__(layout)
            self.register_buffer("table", torch.ones(2**28 + 1))

    train(BRIEF.replace(network=Large, steps=256), "run")
    assert max(Path("run/checkpoints").iterdir()).stat().st_size > 2**30
    train(BRIEF.replace(network=Large), "run", resume=True)
    assert RunFolder("run").last_checkpoint("none")[1]["steps"] == 512


def test_a_ruleset_keeps_its_games_in_progress_and_no_rollout():
    def held(count):
        variants = [{"stall_limit": 100 + number} for number in range(count)]
        config = BRIEF.replace(variants=variants, num_envs=32, rollout_steps=128, update_share=0.01)
        gc.collect()
        tracemalloc.start()
        learner = Learner(config)
        for _ in range(count + 1):
            learner.improve()
        size = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        return size, 4 * config.rollout_size * config.layouts[0].size

    held(1)  # which loads the compiled code
    (few, rollout), (many, _) = held(1), held(5)
    assert (many - few) / 4 < rollout / 8


def test_one_worker_needs_no_torch_distributed(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.distributed, "is_available", lambda: False)
    monkeypatch.delattr(torch.distributed, "is_torchelastic_launched")
    assert train(BRIEF.replace(algorithm="maskable-ppo", workers=1), tmp_path / "one").weights
    with pytest.raises(GoFishError, match=r"has no torch\.distributed: set workers to 1"):
        train(BRIEF.replace(workers=2), tmp_path / "two")
