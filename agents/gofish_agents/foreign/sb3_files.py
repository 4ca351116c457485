"""Reading the policy out of a Stable-Baselines3 archive."""

import contextlib
import functools
import io
import json
import random
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gofish_agents.neural.networks import MAX_PARAMETERS
from gofish_env import GoFishError
from gofish_env.errors import brief, missing_extra

try:
    import torch
except ImportError:
    raise missing_extra("loading a Stable-Baselines3 .zip", "train") from None

MAX_DATA_BYTES, MAX_WEIGHT_BYTES = 2**28, 2**29
"""Limits once unpacked. The description also holds the last observation of every environment."""

_Q_POLICIES = "stable_baselines3.dqn.policies"
_POLICIES = ("stable_baselines3.common.policies", "sb3_contrib.common.maskable.policies")
_HARMLESS_KEYWORDS = {
    *(":type:", ":serialized:", "net_arch", "activation_fn", "ortho_init", "normalize_images"),
    *("optimizer_class", "optimizer_kwargs", "share_features_extractor", "log_std_init"),
}
_FLATTEN = "<class 'stable_baselines3.common.torch_layers.FlattenExtractor'>"
_ACTIVATIONS = {
    f"<class 'torch.nn.modules.activation.{name}'>": name
    for name in (
        *("Tanh", "ReLU", "ReLU6", "LeakyReLU", "ELU", "SELU", "CELU", "GELU", "SiLU", "Mish"),
        *("Sigmoid", "Softplus", "Softsign", "Hardtanh", "Hardswish"),
    )
}
_UNUSED_WEIGHTS = re.compile(r"(mlp_extractor\.)?value_net\.|q_net_target\.")

Layer = tuple[NDArray[np.float32], NDArray[np.float32]]


class NotStandardError(GoFishError):
    """Only the archive's pickled code can say how this policy plays."""


class Saved(NamedTuple):
    """A policy from an archive."""

    inputs: int
    actions: int
    scores: Callable[[Any, Any], NDArray[np.float32]]
    """From observations and masks to logits or Q-values."""
    layers: tuple[Layer, ...] = ()
    """For a standard MLP, each layer's matrix and bias."""
    activation: str = ""


@contextlib.contextmanager
def _damage(what: str) -> Iterator[None]:
    """zipfile and PyTorch answer bad bytes with almost any exception."""
    try:
        yield
    except GoFishError:
        raise
    except Exception as error:
        raise GoFishError(
            f"{what} ({type(error).__name__}): copy it again, or save it again with model.save"
        ) from None


def _check_size(archive: zipfile.ZipFile, limit: int) -> None:
    if sum(member.file_size for member in archive.infolist()) > limit:
        raise GoFishError(f"it unpacks to more than the limit of {limit // 2**20} MiB")


def _member(contents: bytes, name: str, limit: int) -> bytes:
    with _damage("not a whole zip file"), zipfile.ZipFile(io.BytesIO(contents)) as archive:
        if name not in archive.namelist():
            raise GoFishError(f"not a Stable-Baselines3 model: it holds no file named {name!r}")
        member = archive.getinfo(name)
        if member.file_size > limit:
            raise GoFishError(f"its {name} unpacks to more than the limit of {limit // 2**20} MiB")
        # zipfile unpacks the other methods without regard to how much was asked for.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise GoFishError("it is compressed in an unusual way: zip it again with deflate")
        with archive.open(member) as file:
            return file.read(limit)


def _weights(contents: bytes) -> dict[str, Any]:
    if torch.__version__ < "2.6":
        raise GoFishError("PyTorch before 2.6 cannot read weights safely: upgrade torch")
    packed = _member(contents, "policy.pth", MAX_WEIGHT_BYTES)
    with _damage("its policy.pth is not plain weights"), warnings.catch_warnings(action="ignore"):
        _check_size(zipfile.ZipFile(io.BytesIO(packed)), MAX_WEIGHT_BYTES)
        return dict(torch.load(io.BytesIO(packed), map_location="cpu", weights_only=True))


def read_standard(contents: bytes) -> Saved:
    """A standard MLP, from the archive's JSON and bare weights. None of its code runs."""
    with _damage("its description is damaged"):
        about = json.loads(_member(contents, "data", MAX_DATA_BYTES))
        module = about["policy_class"].get("__module__")
        activation = _activation(module, about.get("policy_kwargs") or {})
        seen, actions = about["observation_space"], about["action_space"]
        if ".Box'" not in seen[":type:"] or ".Discrete'" not in actions[":type:"]:
            raise NotStandardError("its spaces are not those of gofish_env:GoFish-v0")
    # Only on-policy algorithms leave this empty when nothing was normalised.
    if module != _Q_POLICIES and about.get("_last_original_obs") is not None:
        warnings.warn(
            "this model was trained under VecNormalize, whose statistics a .zip does not keep. "
            "Unless norm_obs was off, it will play wrongly: wrap it in a FunctionAgent",
            stacklevel=2,
        )
    with _damage("its weights are damaged"):
        layers = _layers(_weights(contents), module == _Q_POLICIES)
    scores = functools.partial(_run_layers, layers, getattr(torch.nn, activation)())
    return Saved(layers[0][0].shape[1], len(layers[-1][0]), scores, layers, activation.lower())


def _activation(module: object, keywords: dict[str, Any]) -> str:
    """The name of a standard policy's activation. Raises `NotStandardError` for any other."""
    if module not in (*_POLICIES, _Q_POLICIES):
        raise NotStandardError(f"its policy comes from {brief(module)}")
    for key in sorted(keywords.keys() - _HARMLESS_KEYWORDS):
        if keywords[key] and (key, keywords[key]) != ("features_extractor_class", _FLATTEN):
            raise NotStandardError(f"its policy sets {brief(key)}")
    if "activation_fn" not in keywords:
        return "ReLU" if module == _Q_POLICIES else "Tanh"
    if keywords["activation_fn"] not in _ACTIVATIONS:
        raise NotStandardError(f"its activation is {brief(keywords['activation_fn'])}")
    return _ACTIVATIONS[keywords["activation_fn"]]


def _layers(weights: dict[str, Any], q_values: bool) -> tuple[Layer, ...]:
    used = {name: tensor for name, tensor in weights.items() if not _UNUSED_WEIGHTS.match(name)}
    stack = "q_net.q_net" if q_values else "mlp_extractor.policy_net"
    names = [f"{stack}.{2 * layer}" for layer in range(len(used) // 2 - (not q_values))]
    names += [] if q_values else ["action_net"]
    if not names or used.keys() != {f"{n}.{part}" for n in names for part in ("weight", "bias")}:
        raise NotStandardError("its weights are not those of a plain MLP")
    if sum(tensor.numel() for tensor in used.values()) > MAX_PARAMETERS:
        raise GoFishError(f"a network may have at most {MAX_PARAMETERS:,} parameters")
    arrays = {name: tensor.detach().float().numpy().copy() for name, tensor in used.items()}
    layers = tuple((arrays[f"{name}.weight"], arrays[f"{name}.bias"]) for name in names)
    inputs = layers[0][0].shape[-1]
    for name, (matrix, bias) in zip(names, layers, strict=True):
        if matrix.shape != (len(bias), inputs) or bias.ndim != 1:
            raise GoFishError(f"the shape of {name} does not fit the layer before it")
        if not (np.isfinite(matrix).all() and np.isfinite(bias).all()):
            raise GoFishError(f"{name} holds a number that is not finite: its training diverged")
        inputs = len(bias)
    return layers


def _run_layers(layers: tuple[Layer, ...], activation: Any, seen: Any, _: Any) -> Any:
    values = torch.as_tensor(seen)
    for index, layer in enumerate(layers):
        values = activation(values) if index else values
        values = torch.nn.functional.linear(values, *map(torch.from_numpy, layer))
    return values.numpy()


@contextlib.contextmanager
def _generators_kept() -> Iterator[None]:
    """Building a network draws its first weights from the global generators."""
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002


def read_trusted(contents: bytes) -> Saved:
    """Any feed-forward policy, by unpickling the archive, which runs whatever code it holds."""
    try:
        from stable_baselines3.common.save_util import json_to_data
    except ImportError:
        raise missing_extra("loading a Stable-Baselines3 .zip", "train") from None

    text, weights = _member(contents, "data", MAX_DATA_BYTES), _weights(contents)
    needed = ("policy_class", "observation_space", "action_space", "policy_kwargs")
    try:
        with _generators_kept():
            about = json.loads(text)
            about = json_to_data(json.dumps({key: about[key] for key in needed}))
            make, seen, actions, keywords = (about[key] for key in needed)
            policy = make(seen, actions, lambda _: 0.0, **keywords)
            policy.load_state_dict(weights)
            policy.set_training_mode(False)
            (inputs,), scores = seen.shape, functools.partial(_run_policy, policy)
            scores(np.zeros((1, inputs), np.float32), None)
            return Saved(inputs, int(actions.n), scores)
    except Exception as error:
        raise GoFishError(
            f"cannot rebuild its policy ({brief(error)}). Install the code that it needs. If it is "
            "recurrent or has other spaces, wrap it in an Agent or a FunctionAgent of your own"
        ) from None


def _run_policy(policy: Any, seen: Any, _: Any) -> Any:
    with torch.no_grad():
        observations = torch.as_tensor(seen)
        if hasattr(policy, "q_net"):
            return policy.q_net(observations).numpy()
        if hasattr(policy, "quantile_net"):
            return policy.quantile_net(observations).mean(dim=1).numpy()
        return policy.get_distribution(observations).distribution.logits.numpy()
