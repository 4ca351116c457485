"""Trying a user's module on random play, so that its faults show before any training."""

import copy

import torch
from torch import Tensor, nn

from gofish_agents.foreign.onnx import MAX_STATE, some_positions
from gofish_agents.foreign.torch_modules import to_arrays, to_tensors
from gofish_agents.user_code import wrap_user_errors
from gofish_env import GoFishError, Layout
from gofish_env.errors import brief
from gofish_env.io import as_count

# No other axis is as long as this batch, so a transposed output has the wrong shape.
_GAMES = 4
_STEPS = 127


def check_module(module: nn.Module, spare: nn.Module, layout: Layout) -> None:
    """Raise `GoFishError`, with the reason, if a new module could not be trained or stored.

    Args:
        spare: a second module that was made in the same way. It takes the trials that change it.
    """
    size = as_count("its state_size", getattr(module, "state_size", 0), 0, MAX_STATE)
    seen, masks = some_positions(layout, _GAMES, _STEPS)
    inputs = [torch.tensor(seen), torch.tensor(masks != 0)]
    with torch.no_grad():
        if size:  # any that are not blank
            blank = torch.zeros(len(seen), size)
            inputs.append(_outputs(module.eval(), [*inputs, blank])[2].flip(0))
        outputs = _outputs(module.eval(), inputs)
        stored = to_arrays(module.state_dict())  # a lazy layer has its weights only by now
        logits = module(*inputs)[0]
        if (logits >= 0).all() and ((logits.sum(dim=1) - 1).abs() < 1e-4).all():
            raise GoFishError("its logits are probabilities: leave the softmax to the learner")
        if not _alike(outputs, _outputs(module, inputs)):
            raise GoFishError(
                "its outputs for one position change from call to call in eval() mode, so no seed "
                "could repeat its games. Is dropout left on? Use nn.Dropout, or pass "
                "training=self.training"
            )
        for rows in (slice(1), slice(-3, None)):
            alone = _outputs(module, [one[rows] for one in inputs])
            if not _alike([one[rows] for one in outputs], alone, 1e-3):
                raise GoFishError(
                    "its outputs for one position depend on the others in the batch: keep the "
                    "batch as the first axis in every layer, with batch_first=True where offered"
                )
        with wrap_user_errors("its state_dict() does not load into a new one"):
            spare.load_state_dict(to_tensors(stored))
        if not _alike(outputs, _outputs(spare.eval(), inputs)):
            raise GoFishError(
                "it has weights outside its state_dict(), which are neither trained nor saved: "
                "put a list of layers in nn.ModuleList, and a random tensor in register_buffer"
            )
    _check_gradients(spare.train(), inputs)
    with wrap_user_errors("it cannot be copied"):
        copy.deepcopy(spare)
    _check_steps(spare)


def _outputs(module: nn.Module, inputs: list[Tensor]) -> list[Tensor]:
    """Return the checked outputs, with 0 for the logits of illegal actions."""
    given = [one.clone() for one in inputs]
    arguments = ("observations", "masks", "states")[: len(given)]
    with wrap_user_errors(f"forward({', '.join(arguments)}) failed"):
        outputs = module(*given)
    if not all(map(torch.equal, given, inputs)):
        raise GoFishError(
            "it changes its inputs in place, and training needs them: copy them first"
        )
    masks, *states = inputs[1:]
    shapes = {"logits": masks.shape, "values": masks.shape[:1]}
    shapes |= {"states": states[0].shape} if states else {}
    if not isinstance(outputs, tuple | list) or len(outputs) != len(shapes):
        hint = "" if states else ". A module with a state says so by its state_size"
        raise GoFishError(f"forward must return ({', '.join(shapes)}){hint}")
    for (name, shape), output in zip(shapes.items(), outputs, strict=True):
        is_tensor = isinstance(output, Tensor)
        if not is_tensor or output.shape != shape or output.dtype != torch.float32:
            found = f"{output.dtype} shaped {list(output.shape)}" if is_tensor else brief(output)
            raise GoFishError(
                f"for a batch of {len(masks)}, its {name} must be torch.float32 shaped "
                f"{list(shape)}, not {found}"
            )
    outputs = [outputs[0].masked_fill(~masks, 0), *outputs[1:]]
    for name, output in zip(shapes, outputs, strict=True):
        if not output.isfinite().all():
            raise GoFishError(f"its {name} hold {'NaN' if output.isnan().any() else 'infinity'}")
    return outputs


def _alike(ones: list[Tensor], others: list[Tensor], tolerance: float = 1e-6) -> bool:
    """Say whether each pair differs by at most this share of the first one's largest number."""
    pairs = zip(ones, others, strict=True)
    return all((a - b).abs().max() <= tolerance * a.abs().max() + 1e-6 for a, b in pairs)


def _check_gradients(module: nn.Module, inputs: list[Tensor]) -> None:
    logits, values, *_ = _outputs(module, inputs)
    if not logits.requires_grad:
        raise GoFishError("its logits have no gradient, so it could not learn: is one detached?")
    with wrap_user_errors("its backward pass failed"):
        torch.autograd.backward(logits.sum() + values.sum())


def _check_steps(module: nn.Module) -> None:
    """Take a step of Adam on each weight that has a gradient, to name one that it cannot train."""
    for name, parameter in module.named_parameters():
        if parameter.grad is None:
            continue
        if parameter.grad.is_sparse:
            raise GoFishError(f"the gradient of {name} is sparse, which Adam cannot take")
        with wrap_user_errors(f"Adam cannot train {name}, which is {parameter.dtype}"):
            if not parameter.grad.isfinite().all():
                raise GoFishError(f"the gradient of {name} holds NaN or infinity")
            nn.utils.clip_grad_norm_(parameter, 1.0)
            torch.optim.Adam([parameter], eps=1e-5).step()
