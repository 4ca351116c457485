"""Modules with unusual tensors or code, at the first check and in ONNX."""

import numpy as np
import onnxruntime
import pytest
import torch
from torch import nn

from gofish_agents import load
from gofish_agents.foreign.onnx import from_bytes, some_positions
from gofish_agents.foreign.torch_modules import ModuleAgent
from gofish_env import GoFishError, Layout
from gofish_train import make_network
from gofish_train.networks.checking import check_module
from gofish_train.networks.exporting import Exporter, export

LAYOUT = Layout("tiny", "hand")
ACTIONS = LAYOUT.rules.num_actions


class Net(nn.Module):
    """One linear layer, whose outputs `finish` may change with the help of the tensor `odd`."""

    def __init__(self, odd=None, finish=lambda outputs, odd: outputs):
        super().__init__()
        self.layer = nn.Linear(LAYOUT.size, ACTIONS + 1)
        self.finish = finish
        if isinstance(odd, nn.Parameter):
            self.odd = odd
        else:
            self.register_buffer("odd", odd)

    def forward(self, observations, masks):
        outputs = self.finish(self.layer(observations), self.odd)
        return outputs[:, :-1], outputs[:, -1]


def weight(dtype):
    return nn.Parameter(torch.linspace(1, 2, ACTIONS + 1).to(dtype))


def scaled(outputs, odd):
    return outputs * (odd.abs() if odd.is_complex() else odd.float())


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Net(torch.eye(2).to_sparse()), "cannot store 'odd'"),
        (lambda: Net(weight(torch.float8_e4m3fn), scaled), "cannot train odd, which is .*float8"),
        (lambda: Net(torch.ones(1).expand(3)), 'does not load .*"odd"'),
    ],
    ids=["sparse", "float8", "overlapping"],
)
def test_a_tensor_that_cannot_be_stored_or_trained_is_refused_by_name(make, message):
    with pytest.raises(GoFishError, match=message):
        check_module(make(), make(), LAYOUT)


@pytest.mark.parametrize("dtype", [torch.complex64, torch.bfloat16], ids=str)
def test_a_weight_of_another_type_passes_the_check_and_is_exported_as_it_trains(dtype):
    net = Net(weight(dtype), scaled)
    check_module(net, Net(weight(dtype), scaled), LAYOUT)
    assert torch.equal(net.odd, weight(dtype))
    exporter = Exporter(LAYOUT)
    exporter.contents(ModuleAgent(net, LAYOUT))
    net.odd.detach().mul_(3)
    check_plays_as(from_bytes(exporter.contents(ModuleAgent(net, LAYOUT)), "exported"), net)


def check_plays_as(agent, net):
    seen, masks = some_positions(LAYOUT, games=5, steps=2)
    logits, values = net(torch.tensor(seen), torch.tensor(masks == 1))
    scores, _ = agent.forward(seen, masks, agent.first_states(len(seen)))
    np.testing.assert_allclose(scores, logits.detach(), atol=1e-5)
    np.testing.assert_allclose(agent.values(seen), values.detach(), atol=1e-5)


def batch_of(contents):
    return onnxruntime.InferenceSession(contents).get_inputs()[0].shape[0]


def test_len_leaves_the_exported_batch_open(caplog):
    net = Net(finish=lambda outputs, _: outputs.reshape(len(outputs), -1)).eval()
    exporter = Exporter(LAYOUT)
    assert batch_of(exporter.contents(ModuleAgent(net, LAYOUT))) == "batch"
    net.layer.bias.detach().add_(1)
    check_plays_as(from_bytes(exporter.contents(ModuleAgent(net, LAYOUT)), "exported"), net)
    assert "depends on the size" not in caplog.text


def test_a_loop_over_the_rows_is_exported_for_a_fixed_batch_and_that_is_said(caplog):
    net = Net(finish=lambda outputs, _: torch.stack([2 * row for row in outputs])).eval()
    check_plays_as(from_bytes(Exporter(LAYOUT).contents(ModuleAgent(net, LAYOUT)), "fixed"), net)
    assert "forward of Net depends on the size of its batch" in caplog.text


def test_a_standardised_network_is_exported_alike_as_a_policy_and_as_a_module(tmp_path):
    net = make_network("flat", LAYOUT, [8], standardise_for=[LAYOUT]).eval()
    for policy in (net.to_policy(), ModuleAgent(net, LAYOUT)):
        export(policy, LAYOUT.rules, tmp_path / "net.onnx")
        check_plays_as(load(tmp_path / "net.onnx"), net)
