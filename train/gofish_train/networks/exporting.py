"""Writing our policies as ONNX models. This needs the `export` extra."""

import contextlib
import logging
import warnings
from collections.abc import Iterator

import numpy as np
import torch
from onnxscript import ir
from torch import Tensor, nn

import gofish_env
from gofish_agents import Policy
from gofish_agents.foreign.onnx import metadata
from gofish_agents.foreign.onnx.files import OnnxFile
from gofish_agents.foreign.onnx.network import some_positions
from gofish_env import GoFishError, Layout, Rules
from gofish_env.io.files import StrPath, replacing
from gofish_train.networks.actor_critic import ActorCritic

OPSET = 18
_OUTPUTS = ["scores", "next_state"]


class _Scores(nn.Module):
    def __init__(self, policy: Policy, layout: Layout) -> None:
        super().__init__()
        with torch.random.fork_rng(devices=[]):  # a new network draws its first weights
            self.net, self._layout = ActorCritic(policy.network, layout), layout
        self.net.load_weights(policy.weights)

    def forward(self, observation: Tensor, state: Tensor | None = None) -> tuple[Tensor, ...]:
        if state is None:
            return (self.net.logits(observation, self._layout),)
        later = self.net.remember(observation, self._layout, state)
        return self.net.logits(observation, self._layout, later), later


def export(policy: Policy, rules: Rules, path: StrPath) -> None:
    """Write one file that plays `rules` as `policy` does, or raise `GoFishError` and write none."""
    layout = policy.layout(rules)
    about = metadata.Metadata(rules, layout.name, layout.history_length, policy.sample)
    provenance = {
        "gofish_env": gofish_env.__version__,
        "trained_rules": vars(policy.rules),
        "network": vars(policy.network),
        "training": policy.provenance,
    }
    with replacing(path) as scratch:
        model = _traced(_Scores(policy, layout).eval(), _inputs(policy, layout))
        model.metadata_props[metadata.KEY] = about.to_json(provenance)
        model.metadata_props[metadata.CHECKSUM_KEY] = metadata.BLANK_CHECKSUM
        contents = metadata.with_checksum(ir.to_proto(model).SerializeToString())
        _check_scores(OnnxFile(contents, {}), policy, layout)
        scratch.write_bytes(contents)


def _inputs(policy: Policy, layout: Layout) -> dict[str, int]:
    """The model's inputs, and their sizes."""
    state = policy.network.architecture.state_size(layout)
    return {"observation": layout.size} | ({"state": state} if state else {})


def _traced(module: nn.Module, inputs: dict[str, int]) -> ir.Model:
    # Unless the batch has a bound, PyTorch 2.6 falls back to a trace that fixes it.
    batch = torch.export.Dim("batch", max=2**31)
    with _quietly():
        program = torch.onnx.export(
            module,
            # An example of one row would fix the batch at one.
            tuple(torch.zeros(2, size) for size in inputs.values()),
            input_names=list(inputs),
            output_names=_OUTPUTS[: len(inputs)],
            dynamic_shapes=tuple({0: batch} for _ in inputs),
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    # PyTorch leaves a stack trace on each node, with the paths of the user's machine.
    ir.passes.common.ClearMetadataAndDocStringPass()(program.model)
    return program.model


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """The exporter warns of its own deprecations, and of packages that our networks do not use."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)


def _check_scores(file: OnnxFile, policy: Policy, layout: Layout) -> None:
    seen, masks = some_positions(layout, games=16, steps=128)
    legal, inputs = masks != 0, _inputs(policy, layout)
    size = inputs.get("state", 0)
    states = np.zeros((len(seen), 0 if policy.state is None else len(policy.state)), np.float32)
    states = policy.recur(layout.rules, seen, masks, states)[1][::-1]  # any that are not blank
    scores, later = policy.recur(layout.rules, seen, masks, states)
    given = dict(zip(inputs, (seen, states[:, :size].copy()), strict=False))
    scored, *kept = file.run(_OUTPUTS[: len(inputs)], given)  # a fixed batch fails here
    expected = np.concatenate([scores[legal], later[:, :size].ravel()])
    found = np.concatenate([scored[legal], *(state.ravel() for state in kept)])
    if not np.allclose(found, expected, rtol=0, atol=1e-4 * max(1, np.abs(expected).max())):
        raise GoFishError(
            f"{policy.name} does not score as its ONNX model does, so nothing was written: they "
            f"differ by up to {np.abs(found - expected).max():.2g}"
        )
