"""Writing policies as ONNX models, each checked against the policy that it is made from."""

import contextlib
import io
import logging
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from onnxscript import ir
from torch import Tensor, nn

import gofish_env
from gofish_agents import Policy
from gofish_agents.description import Description
from gofish_agents.foreign.onnx import from_bytes, metadata, some_positions
from gofish_agents.foreign.torch_modules import ModuleAgent
from gofish_agents.scoring import ScoringAgent
from gofish_env import GoFishError, Layout, Rules
from gofish_env.io import StrPath, replacing
from gofish_train.networks import make_network

OPSET = 18


def export(policy: Policy, rules: Rules, path: StrPath) -> None:
    """Write one file that plays `rules` as `policy` does, or raise `GoFishError` and write none."""
    policy, layout = policy.for_rules(rules), policy.layout(rules)
    with torch.random.fork_rng(devices=[]):  # a new network draws its first weights
        net = make_network(policy.network, layout)
    net.start_from(policy)
    provenance = {
        "trained_rules": vars(policy.rules),
        "network": vars(policy.network),
        "training": policy.provenance,
    }
    with replacing(path) as scratch:
        model = _traced(net, layout, takes_masks=False, optimize=True)
        try:
            scratch.write_bytes(_checked(model, policy, layout, provenance))
        except GoFishError as error:
            raise GoFishError(f"{policy.name}: {error}, so nothing was written") from None


class Exporter:
    """Exports one module again and again as it trains.

    Tracing takes seconds, so it is done once, and only the weights are replaced. The graph is left
    for onnxruntime to optimise, since that would fold weights into constants.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._model: ir.Model | None = None

    def contents(self, policy: ModuleAgent, provenance: Mapping[str, Any]) -> bytes:
        """The ONNX file. Raises `GoFishError` if there can be none that plays as `policy` does."""
        if self._model is None:
            self._model = _traced(policy.module, self._layout, takes_masks=True, optimize=False)
        for name, tensor in policy.module.state_dict().items():
            if weight := self._model.graph.initializers.get(f"net.{name}"):
                weight.const_value = ir.tensor(tensor.numpy(), name=weight.name)
        return _checked(self._model, policy, self._layout, {"training": provenance})


class _Scores(nn.Module):
    """A module without its values, which takes the inputs that are named, in order."""

    def __init__(self, net: nn.Module, takes_masks: bool) -> None:
        super().__init__()
        self.net, self._takes_masks = net, takes_masks

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        given = inputs if self._takes_masks else (inputs[0], None, *inputs[1:])
        logits, _, *states = self.net(*given)
        return logits, *states


def _traced(net: nn.Module, layout: Layout, takes_masks: bool, optimize: bool) -> ir.Model:
    seen, masks = some_positions(layout, games=3, steps=1)  # one row would fix the batch at one
    inputs, outputs = {"observation": torch.tensor(seen)}, ["scores"]
    if takes_masks:
        inputs["action_mask"] = torch.tensor(masks != 0)
    if size := getattr(net, "state_size", 0):
        inputs["state"] = torch.zeros(len(seen), size)
        outputs.append("next_state")
    batch = torch.export.Dim("batch", max=2**31)
    try:
        with _quietly():
            program = torch.onnx.export(
                _Scores(net, takes_masks).eval(),
                tuple(inputs.values()),
                input_names=list(inputs),
                output_names=outputs,
                dynamic_shapes=(tuple({0: batch} for _ in inputs),),
                opset_version=OPSET,
                dynamo=True,
                optimize=optimize,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise GoFishError(f"PyTorch's exporter failed: {cause[:300]}") from None
    assert program is not None
    ir.passes.common.RemoveUnusedNodesPass()(program.model)
    # PyTorch leaves a stack trace on each node, with the paths of the user's machine.
    ir.passes.common.ClearMetadataAndDocStringPass()(program.model)
    return program.model


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """The exporter warns of its own deprecations, and prints the whole graph when it fails."""
    level = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(level)


def _checked(
    model: ir.Model, policy: ScoringAgent, layout: Layout, provenance: Mapping[str, Any]
) -> bytes:
    """The model's file, once it has loaded as any other does, and has scored as `policy` does."""
    provenance = {"gofish_env": gofish_env.__version__, **provenance}
    model.metadata_props[metadata.KEY] = metadata.to_json(
        Description.of(layout, policy.sample, provenance=provenance)
    )
    model.metadata_props[metadata.CHECKSUM_KEY] = metadata.BLANK_CHECKSUM
    contents = metadata.with_checksum(ir.to_proto(model).SerializeToString())

    exported = from_bytes(contents, "its ONNX model")
    assert isinstance(exported, ScoringAgent)
    seen, masks = some_positions(layout, games=8, steps=128)
    inputs, legal = (layout.rules, seen, masks), masks != 0
    size = exported.state.size
    states = policy.recur(*inputs, policy.first_states(len(seen)))[1][
        ::-1
    ]  # any that are not blank
    both = (
        policy.recur(*inputs, states.copy()),
        exported.recur(*inputs, states[:, :size].copy()),
    )
    expected, found = (np.append(scores[legal], later[:, :size]) for scores, later in both)
    if not np.allclose(found, expected, rtol=0, atol=1e-4 * max(1, np.abs(expected).max())):
        raise GoFishError(
            f"the scores of its ONNX model differ by up to {np.abs(found - expected).max():.2g}"
        )
    return contents
