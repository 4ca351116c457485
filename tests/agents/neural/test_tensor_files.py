import json

import pytest

from gofish_agents import load
from gofish_env import GoFishError


@pytest.mark.parametrize("shape", [[0, 2**62], [2**63, 0]])
def test_an_empty_tensor_of_a_huge_shape_is_refused(shape, tmp_path):
    about = {"gofish": json.dumps({"format": "gofish-policy", "version": 1})}
    tensor = {"dtype": "F32", "shape": shape, "data_offsets": [0, 0]}
    header = json.dumps({"__metadata__": about, "w": tensor}).encode()
    path = tmp_path / "policy.safetensors"
    path.write_bytes(len(header).to_bytes(8, "little") + header)
    with pytest.raises(GoFishError, match=r"policy\.safetensors: 'w' has the impossible shape"):
        load(path)
