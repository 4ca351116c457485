"""Small ONNX models for tests: written as text, or traced from PyTorch."""

import json
import warnings

import numpy as np
import onnx
import torch

from gofish_env import Layout

SIZE = Layout("classic").size
PLAIN = f"(float[batch, {SIZE}] observation) => (float[batch, 13] scores)"
LINEAR = "scores = MatMul(observation, weights)"


def weights(size=SIZE, actions=13):
    return np.random.default_rng(0).standard_normal((size, actions), np.float32)


def written(path, signature=PLAIN, body=LINEAR, about=None, matrix=None, **saving):
    """A model in ONNX's text syntax, which may use the matrix `weights`."""
    head = '<ir_version: 9, opset_import: ["" : 18, "mine" : 1]>'
    model = onnx.parser.parse_model(f"{head} sample {signature} {{ {body} }}")
    matrix = weights() if matrix is None else matrix
    model.graph.initializer.append(onnx.numpy_helper.from_array(matrix, "weights"))
    if about is not None:
        text = about if isinstance(about, str) else json.dumps(about)
        onnx.helper.set_model_props(model, {"gofish": text})
    onnx.save_model(model, path, **saving)
    return str(path)


def traced(path, module, inputs, outputs, any_batch=True):
    """Through PyTorch's older exporter, which is some twenty times quicker than its default."""
    axes = {name: {0: "batch"} for name in (*inputs, *outputs)} if any_batch else None
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes=axes,
            dynamo=False,
        )
    return str(path)
