import json
import tracemalloc

import numpy as np
import pytest
import safetensors.torch
import torch

from gofish_agents import load
from gofish_agents.files import read_checkpoint, write_checkpoint
from gofish_agents.foreign.torch_modules import to_arrays, to_tensors
from gofish_env import GoFishError
from tests.policies import random_policy


@pytest.mark.parametrize("shape", [[0, 2**62], [2**63, 0]])
def test_an_empty_tensor_of_a_huge_shape_is_refused(shape, tmp_path):
    about = {"gofish": json.dumps({"format": "gofish-policy", "version": 1})}
    tensor = {"dtype": "F32", "shape": shape, "data_offsets": [0, 0]}
    header = json.dumps({"__metadata__": about, "w": tensor}).encode()
    path = tmp_path / "policy.safetensors"
    path.write_bytes(len(header).to_bytes(8, "little") + header)
    with pytest.raises(GoFishError, match=r"policy\.safetensors: 'w' has the impossible shape"):
        load(path)


def every_kind_of_tensor():
    torch.manual_seed(0)
    real = torch.randn(3, 4, dtype=torch.float64)
    floats = (torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.float8_e4m3fn)
    others = (torch.complex64, torch.complex128, torch.int64, torch.int8, torch.uint16, torch.bool)
    for dtype in (*floats, *others):
        whole = (torch.complex(real, real.flip(0)) if dtype.is_complex else 9 * real.abs()).to(
            dtype
        )
        yield from (whole, whole.T, whole[:, ::2], whole[0, 0], whole[:0], whole.conj())


def test_every_tensor_returns_as_it_went_in(tmp_path):
    given = {str(number): tensor for number, tensor in enumerate(every_kind_of_tensor())}
    write_checkpoint(tmp_path / "step", to_arrays(given), {})
    found = to_tensors(read_checkpoint(tmp_path / "step")[0])
    assert found.keys() == given.keys()
    for name, tensor in given.items():
        assert (found[name].dtype, found[name].shape) == (tensor.dtype, tensor.shape)
        assert found[name].tolist() == tensor.tolist()
    assert safetensors.torch.load_file(tmp_path / "step").keys() == given.keys()


def test_what_could_not_return_is_refused_by_name_and_nothing_is_written(tmp_path):
    for value in (torch.eye(2).to_sparse(), torch.empty(2, device="meta"), {"step": 1}):
        with pytest.raises(GoFishError, match="cannot store 'odd'"):
            to_arrays({"odd": value})
    with pytest.raises(GoFishError, match="cannot store 'odd'"):
        write_checkpoint(tmp_path / "step", {"odd": np.array(["text"])}, {})
    assert not list(tmp_path.iterdir())


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("count", [8, pytest.param(300, marks=pytest.mark.long)])
def test_a_checkpoint_of_any_size_opens_without_being_held_twice(count, tmp_path):
    """With 300 moments it is larger than 1 GiB."""
    policy, moment = random_policy(), np.ones(2**20, np.float32)
    tensors = {f"network/{name}": values for name, values in policy.weights.items()}
    tensors |= {f"adam:{number}": moment for number in range(count)}
    path = tmp_path / "step.safetensors"
    assert peak_bytes(lambda: write_checkpoint(path, tensors, policy.metadata())) < moment.nbytes
    assert peak_bytes(lambda: load(path)) < 3 * moment.nbytes
    assert load(path).metadata() == policy.metadata()
    assert read_checkpoint(path)[0].keys() == tensors.keys()
    path.unlink()
