"""Storing an algorithm's attributes in a checkpoint, and putting them back.

A module's tensors are named `ATTRIBUTE/weight`, and an optimiser's `ATTRIBUTE/PARAMETER/moment`.
Any other value is described in JSON, with each array in it stored as a tensor.
"""

import collections
import inspect
from collections.abc import Iterator, Mapping
from typing import Any, TypeGuard

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from gofish_agents.foreign.torch_modules import to_arrays, to_tensors
from gofish_env import GoFishError, Layout, Rules
from gofish_env.io import prefix_errors
from gofish_train.algorithms.algorithm import Algorithm, parameters_of
from gofish_train.networks.starting import load_weights

Arrays = dict[str, NDArray[Any]]

_CONSTANT = (type, Layout, Rules, torch.device, torch.dtype)
"""Training changes no value of these types, and no function, so `setup` makes them again."""
_SEQUENCES: dict[str, Any] = {"list": list, "tuple": tuple, "set": set}


def modules_of(algorithm: Algorithm) -> nn.Module:
    """Return one module that holds every module and parameter among an algorithm's attributes."""
    holder = nn.Module()
    for name, value in vars(algorithm).items():
        # Not `setattr`, which would refuse an attribute called `train` or `buffers`.
        if isinstance(value, nn.Module):
            holder._modules[name] = value
        elif isinstance(value, nn.Parameter):
            holder._parameters[name] = value
    return holder


def state_of(algorithm: Algorithm) -> tuple[Arrays, dict[str, Any]]:
    """Return the tensors and the JSON that `restore` needs. Every worker must call this.

    Raises `GoFishError`, naming the attribute, for a value that cannot be stored.
    """
    arrays: Arrays = {}
    described = {}
    for name, value in saved_attributes(algorithm):
        with prefix_errors(f"cannot store self.{name} in a checkpoint"):
            if isinstance(value, nn.Module):
                arrays |= prefixed(f"{name}/", to_arrays(value.state_dict()))
            elif isinstance(value, torch.optim.Optimizer):
                for key, parameter in _named_parameters(algorithm, value):
                    moments = value.state.get(parameter, {})
                    arrays |= prefixed(f"{name}/{key}/", to_arrays(moments))
                groups = [
                    {key: group[key] for key in sorted(group.keys() - {"params"})}
                    for group in value.param_groups
                ]
                described[name] = _describe(groups, name, arrays)
            else:
                plain = value.state_dict() if hasattr(value, "state_dict") else value
                described[name] = _describe(plain, name, arrays)
    return arrays, described


def restore(algorithm: Algorithm, arrays: Arrays, described: Mapping[str, Any]) -> None:
    """Give a newly made algorithm the attributes that `state_of` returned."""
    values = {name: _rebuild(one, arrays, algorithm.device) for name, one in described.items()}
    for name, own in saved_attributes(algorithm):
        if isinstance(own, nn.Module):
            load_weights(own, within(f"{name}/", arrays))
        elif isinstance(own, torch.optim.Optimizer):
            _restore_optimizer(algorithm, own, within(f"{name}/", arrays), values.pop(name, None))
        elif name in values and hasattr(own, "load_state_dict"):
            own.load_state_dict(values.pop(name))
        elif name in values and _is_weight(own):
            own.detach().copy_(values.pop(name))  # in place, because an optimiser holds it
    vars(algorithm).update(values)


def prefixed(prefix: str, arrays: Mapping[str, NDArray[Any]]) -> Arrays:
    """Return arrays with a prefix before each name."""
    return {prefix + name: array for name, array in arrays.items()}


def within(prefix: str, arrays: Mapping[str, NDArray[Any]]) -> Arrays:
    """Return the arrays whose names have a prefix, without it."""
    return {key.removeprefix(prefix): one for key, one in arrays.items() if key.startswith(prefix)}


def saved_attributes(algorithm: Algorithm) -> list[tuple[str, Any]]:
    """List the attributes that a checkpoint keeps, with their names."""
    left_out = {"_context", *algorithm.unsaved}
    return [
        (name, value)
        for name, value in vars(algorithm).items()
        if name not in left_out and not (inspect.isroutine(value) or isinstance(value, _CONSTANT))
    ]


def _is_weight(value: object) -> TypeGuard[Tensor]:
    return isinstance(value, nn.Parameter) or (isinstance(value, Tensor) and value.requires_grad)


def _named_parameters(
    algorithm: Algorithm, optimizer: torch.optim.Optimizer
) -> Iterator[tuple[str, Tensor]]:
    """Yield an optimiser's parameters, each with its name in the algorithm, or else its index."""
    names: dict[Tensor, str] = {one: name for name, one in modules_of(algorithm).named_parameters()}
    for index, parameter in enumerate(parameters_of(optimizer)):
        yield names.get(parameter, str(index)), parameter


def _restore_optimizer(
    algorithm: Algorithm,
    optimizer: torch.optim.Optimizer,
    arrays: Arrays,
    groups: list[dict[str, Any]] | None,
) -> None:
    state = optimizer.state_dict()
    for index, (name, parameter) in enumerate(_named_parameters(algorithm, optimizer)):
        moments = to_tensors(within(f"{name}/", arrays))
        for key, moment in moments.items():
            is_per_weight = moment.shape == parameter.shape and key != "step"
            room = torch.empty_like(parameter, dtype=moment.dtype) if is_per_weight else None
            # Some kernels take a moment to lie in memory as its parameter does.
            moments[key] = moment.clone() if room is None else room.copy_(moment)
        if moments:  # a weight that no loss has reached yet has none
            state["state"][index] = moments
    for own, stored in zip(state["param_groups"], groups or (), strict=False):
        own.update(stored)
    optimizer.load_state_dict(state)


def _describe(value: Any, path: str, arrays: Arrays) -> Any:
    """Return a value as JSON, and add the arrays within it to `arrays`."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufc":
        arrays[path] = np.asarray(value)
        return {"array" if isinstance(value, np.ndarray) else "scalar": path}
    if isinstance(value, Tensor):
        arrays |= to_arrays({path: value.detach()})
        return {"tensor": path}
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, np.random.Generator) and type(value.bit_generator) is np.random.PCG64:
        return {"generator": value.bit_generator.state}
    if type(value) in (dict, collections.OrderedDict, collections.Counter):
        kind = "counter" if isinstance(value, collections.Counter) else "dict"
        pairs = []
        for index, (key, item) in enumerate(value.items()):
            place = f"{path}/{key if isinstance(key, str) and key.isidentifier() else index}"
            pairs.append([_describe(key, f"{place}:key", arrays), _describe(item, place, arrays)])
        return {kind: pairs}
    if type(value) in (list, tuple, set, collections.deque):
        items = [_describe(one, f"{path}/{index}", arrays) for index, one in enumerate(value)]
        if isinstance(value, collections.deque):
            return {"deque": [items, value.maxlen]}
        return {type(value).__name__: items}
    advice = (
        "make each module an attribute of its own, or put them in an nn.ModuleList"
        if isinstance(value, nn.Module)
        else "give it state_dict() and load_state_dict(), or name the attribute in `unsaved`"
    )
    raise GoFishError(f"it holds a {type(value).__name__}: {advice}")


def _rebuild(described: Any, arrays: Arrays, device: torch.device) -> Any:
    """Return the value that `_describe` described."""
    if not isinstance(described, dict):
        return described
    ((kind, contents),) = described.items()
    if kind == "array":
        return np.array(arrays[contents])
    if kind == "scalar":
        return arrays[contents][()]
    if kind == "tensor":
        return to_tensors({kind: arrays[contents]})[kind].to(device, copy=True)
    if kind == "generator":
        generator = np.random.default_rng(0)
        generator.bit_generator.state = contents
        return generator
    if kind in ("dict", "counter"):
        table = dict([_rebuild(one, arrays, device) for one in pair] for pair in contents)
        return collections.Counter(table) if kind == "counter" else table
    if kind == "deque":
        items, longest = contents
        return collections.deque((_rebuild(one, arrays, device) for one in items), longest)
    return _SEQUENCES[kind](_rebuild(one, arrays, device) for one in contents)
