"""Writing policies as ONNX models, each checked against the policy that it is made from.

Our networks and a user's module take the same path: the module is traced, and its weights are put
into the graph.
"""

import contextlib
import io
import logging
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from onnxscript import ir, optimizer
from torch import Tensor, nn

import gofish_env
from gofish_agents import Policy
from gofish_agents.description import Description
from gofish_agents.foreign.onnx import from_bytes, metadata, some_positions
from gofish_agents.foreign.torch_modules import ModuleAgent
from gofish_agents.scoring import ScoringAgent
from gofish_env import GoFishError, Layout, Rules
from gofish_env.io import StrPath, replacing
from gofish_train.networks.making import make_network

OPSET = 18


def export(policy: Policy | ModuleAgent, rules: Rules, path: StrPath) -> None:
    """Write one file that plays `rules` as `policy` does, or raise `GoFishError` and write none."""
    policy = policy.for_rules(rules)
    with replacing(path) as scratch:
        try:
            scratch.write_bytes(Exporter(policy.layout(rules)).contents(policy, optimise=True))
        except GoFishError as error:
            raise GoFishError(f"{policy.name}: {error}, so nothing was written") from None


class Exporter:
    """An exporter makes ONNX models of one network, again and again as it trains.

    Tracing takes seconds, so it is done once, and only the weights are replaced.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._model: ir.Model | None = None

    def contents(self, policy: Policy | ModuleAgent, *, optimise: bool = False) -> bytes:
        """Return the ONNX file. Raises `GoFishError` if none can play as `policy` does.

        Args:
            optimise: make the graph smaller. That folds weights into constants, so the next call
                must trace again.
        """
        wrapped = _Exported(policy, self._layout).eval()
        model = _traced(wrapped, self._layout) if self._model is None else self._model
        self._model = None if optimise else model
        # The graph holds the tensors that `forward` reads, which a `state_dict` hook may convert.
        tensors: dict[str, Tensor] = dict(wrapped.named_parameters(remove_duplicate=False))
        tensors |= dict(wrapped.named_buffers(remove_duplicate=False))
        for name, tensor in tensors.items():
            if weight := model.graph.initializers.get(name):
                values = tensor.detach()
                values = torch.view_as_real(values) if values.is_complex() else values
                weight.const_value = ir.tensor(values.contiguous(), name=weight.name)
        if optimise:
            with _quietly():
                optimizer.optimize_ir(model)
        # PyTorch leaves a stack trace on each node, with the paths of the user's machine.
        ir.passes.common.ClearMetadataAndDocStringPass()(model)

        model.metadata_props[metadata.KEY] = metadata.to_json(self._description(policy))
        model.metadata_props[metadata.CHECKSUM_KEY] = metadata.BLANK_CHECKSUM
        contents = metadata.with_checksum(ir.to_proto(model).SerializeToString())
        check_plays_as(contents, policy, self._layout)
        return contents

    def _description(self, policy: Policy | ModuleAgent) -> Description:
        provenance = {
            "gofish_env": gofish_env.__version__,
            "training": policy.description.provenance,
        }
        if isinstance(policy, Policy):
            provenance |= {"trained_rules": vars(policy.rules), "network": vars(policy.network)}
        return Description.of(self._layout, policy.sample, provenance=provenance)


class _Exported(nn.Module):
    """This is a policy's module, with the inputs and outputs that its ONNX model has, in order."""

    def __init__(self, policy: Policy | ModuleAgent, layout: Layout) -> None:
        super().__init__()
        if isinstance(policy, Policy):  # whose logits never depend on the masks
            with torch.random.fork_rng(devices=[]):  # a new network draws its first weights
                network = make_network(policy.network, layout)
            network.start_from(policy)
            self.net: nn.Module = network
            self.inputs = ["observation"]
        else:
            self.net = policy.module
            self.inputs = ["observation", "action_mask"]
        self.outputs = ["scores"]
        if policy.has_state:
            self.inputs.append("state")
            self.outputs.append("next_state")
        if policy.has_critic:
            self.outputs.append("values")

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        given = inputs if "action_mask" in self.inputs else (inputs[0], None, *inputs[1:])
        names = ("scores", "values", "next_state")
        found = dict(zip(names, self.net(*given), strict=False))
        return tuple(found[name] for name in self.outputs)


def _traced(module: _Exported, layout: Layout) -> ir.Model:
    """Trace a module for a batch of any size, unless its code needs one of a fixed size."""
    seen, masks = some_positions(layout, games=3, steps=1)  # one row would fix the batch at one
    examples = {
        "observation": torch.tensor(seen),
        "action_mask": torch.tensor(masks != 0),
        "state": torch.zeros(len(seen), getattr(module.net, "state_size", 0)),
    }
    inputs = tuple(examples[name] for name in module.inputs)
    batch = torch.export.Dim("batch", max=2**31)
    shapes = (tuple({0: batch} for _ in inputs),)

    def to_onnx(source: Any) -> ir.Model:
        program = torch.onnx.export(
            source,
            inputs,
            input_names=module.inputs,
            output_names=module.outputs,
            dynamic_shapes=shapes,
            opset_version=OPSET,
            dynamo=True,
            optimize=False,
            verbose=False,
        )
        assert program is not None
        return program.model

    with _quietly():
        try:
            model = to_onnx(module)
        except torch.onnx.OnnxExporterError as error:
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            raise GoFishError(f"PyTorch's exporter failed: {cause[:300]}") from None
        if _has_fixed_batch(model):
            # Python makes `len(x)` a plain number. The strict tracer reads the bytecode, and so
            # keeps it open, but it follows less of Python, and may fail in any way.
            with contextlib.suppress(Exception):
                model = to_onnx(
                    torch.export.export(module, inputs, dynamic_shapes=shapes, strict=True)
                )
    if _has_fixed_batch(model):
        logging.getLogger("gofish").warning(
            "Warning: the forward of %s depends on the size of its batch, as a loop over the rows "
            "does. Its ONNX model plays the same, but only %d positions at a time, which is slow.",
            type(module.net).__name__,
            len(seen),
        )
    ir.passes.common.RemoveUnusedNodesPass()(model)
    return model


def _has_fixed_batch(model: ir.Model) -> bool:
    shape = model.graph.inputs[0].shape
    return shape is not None and shape.is_static(0)


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Silence the exporter, which warns of its own deprecations and prints a graph that fails."""
    level = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(level)


def check_plays_as(
    contents: bytes, policy: ScoringAgent, layout: Layout, tolerance: float = 1e-4
) -> None:
    """Raise `GoFishError` unless an ONNX file loads as any other, and gives what `policy` gives.

    Args:
        tolerance: how far an output may differ, as a share of the largest, or of 1 if that is more.
    """
    exported = from_bytes(contents, "its ONNX model")
    assert isinstance(exported, ScoringAgent)
    seen, masks = some_positions(layout, games=8, steps=128)
    states = policy.forward(seen, masks, policy.first_states(len(seen)))[1][::-1]  # not blank ones
    size = exported.state.size  # one of our policies has room for the states of a larger table

    def outputs(agent: ScoringAgent) -> dict[str, Any]:
        own = states[:, : agent.state.size].copy()
        scores, next_states = agent.forward(seen, masks, own)
        found = {"scores": scores[masks != 0], "states": next_states[:, :size]}
        return found | {"values": agent.values(seen, own, masks)} if exported.has_critic else found

    found = outputs(exported)
    for name, expected in outputs(policy).items():
        gap = np.abs(found[name] - expected).max(initial=0)
        if not gap <= tolerance * np.abs(expected).max(initial=1):
            raise GoFishError(f"the {name} of its ONNX model differ by up to {gap:.2g}")
