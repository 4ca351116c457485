"""A user's own module plays from its source only when trusted, and otherwise from its export."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from gofish_agents import evaluate, load
from gofish_agents.files import write_checkpoint
from gofish_agents.files.tensors import write_tensors
from gofish_agents.foreign import torch_modules
from gofish_agents.foreign.onnx.network import some_positions
from gofish_agents.user_code import import_named
from gofish_env import GoFishError, Layout, Rules
from tests.variants import DATA

LAYOUT = Layout("pairs", "hand")
SOURCE = DATA / "formats" / "module-v2" / "net.py"


@pytest.fixture
def run(tmp_path):
    """A copy of the stored sample, whose source leaves a mark when it runs."""
    run = shutil.copytree(SOURCE.parent, tmp_path / "run")
    (run / "net.py").write_text(SOURCE.read_text() + f"open({str(run / 'ran')!r}, 'w').close()")
    return run


def test_the_stored_sample_runs_its_source_only_when_trusted(run):
    with pytest.raises(GoFishError, match=r"net\.py:Net.*runs that code.*trust=true"):
        load(run)
    assert not (run / "ran").exists()
    before = torch.get_rng_state()
    result = evaluate(f"{run}:trust=true,sample=true", "random", games=20)
    assert (run / "ran").exists()
    assert torch.equal(torch.get_rng_state(), before)
    assert (result.rules, result.agent) == (LAYOUT.rules, f"{run}:sample=true")


def test_a_saved_module_and_its_checkpoint_score_as_it_did(tmp_path):
    module = import_named(f"{SOURCE}:Net")(LAYOUT, width=3)
    seen, masks = some_positions(LAYOUT, games=4, steps=2)
    states = np.random.default_rng(0).random((8, 3), np.float32)
    inputs = [torch.tensor(values) for values in (seen, masks != 0, states)]
    module(*inputs)  # which moves the batch statistics
    logits, _, later = module.eval()(*inputs)
    trained = torch_modules.ModuleAgent(
        module, LAYOUT, source=f"{SOURCE}:Net", settings={"width": 3}
    )
    trained.save(tmp_path / "policy")
    tensors = {f"network/{name}": one for name, one in trained.weights.items()}
    write_checkpoint(tmp_path / "step", tensors, trained.metadata())
    for name in ("policy", "step"):
        agent = pickle.loads(pickle.dumps(load(f"{tmp_path / name}:trust=true")))
        found = agent.recur(LAYOUT.rules, seen, masks, states)
        assert all(map(np.array_equal, found, (logits.detach(), later.detach())))


def test_a_source_that_has_gone_or_changed_is_reported(run):
    (run / "net.py").write_text(SOURCE.read_text().replace("self.head", "self.top"))
    with pytest.raises(GoFishError, match=r"policy\.safetensors: cannot rebuild .*top\.weight"):
        load(f"{run}:trust=true")
    (run / "net.py").unlink()
    with pytest.raises(GoFishError, match=r"policy\.safetensors: .*net\.py does not exist"):
        load(f"{run}:trust=true")


def test_a_checkpoint_that_holds_an_export_needs_no_source(tmp_path):
    model = Path(DATA / "formats" / "onnx-shared-v1.onnx")
    tensors = {"policy.onnx": np.frombuffer(model.read_bytes(), np.uint8)}
    about = {"module": {"source": "gone.py:Net"}}
    write_tensors(tmp_path / "step", "gofish-checkpoint", 2, tensors, about)
    ours, theirs = (evaluate(f"{one}:sample=true", games=6) for one in (tmp_path / "step", model))
    assert (ours.rules, ours.mean_books) == (Rules(players=3), theirs.mean_books)


def test_a_module_plays_from_the_copy_in_its_runs_folder_wherever_that_has_moved(tmp_path):
    run = shutil.copytree(DATA / "formats" / "module-v3", tmp_path / "moved")
    shutil.copytree(run, tmp_path / "other", ignore=shutil.ignore_patterns("code-copy"))
    (run / "checkpoints").mkdir()
    shutil.copy(run / "policy.safetensors", run / "checkpoints" / "step")
    names = (SOURCE.parent, run, run / "checkpoints" / "step")
    assert len({evaluate(f"{name}:trust=true", games=10).mean_books for name in names}) == 1
    with pytest.raises(
        GoFishError, match=r"plays from code-copy/network/net\.py in its run's folder"
    ):
        load(f"{tmp_path}/other:trust=true")
