"""Reading a Stable-Baselines3 archive, and the file of its `VecNormalize`."""

import contextlib
import io
import json
import pickle
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gofish_agents.foreign.sb3 import networks
from gofish_agents.foreign.sb3.inputs import Normalize
from gofish_agents.foreign.sb3.model_info import KEYS, ModelInfo
from gofish_agents.foreign.torch_modules import generators_kept, torch  # type: ignore[attr-defined]
from gofish_agents.neural.networks import NETWORKS, Network
from gofish_agents.neural.policy import Policy
from gofish_env import GoFishError, Layout
from gofish_env.errors import brief, missing_extra
from gofish_env.io import prefix_errors, read_bytes

# These limits are for once it is unpacked. The description holds each environment's last input.
MAX_DATA_BYTES = 2**28
MAX_WEIGHT_BYTES = 2**29

ADD_TRUST = "runs code from the file. If you trust its author, add the setting trust=true"


@contextlib.contextmanager
def _damage(what: str) -> Iterator[None]:
    """Report damage, to which zipfile and PyTorch answer with almost any exception."""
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
            raise GoFishError(
                f"not a Stable-Baselines3 model: it holds no file named {name!r}. Export any other "
                "PyTorch model to ONNX"
            )
        member = archive.getinfo(name)
        if member.file_size > limit:
            raise GoFishError(f"its {name} unpacks to more than the limit of {limit // 2**20} MiB")
        # zipfile unpacks the other methods without regard to how much was asked for.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise GoFishError("it is compressed in an unusual way: zip it again with deflate")
        with archive.open(member) as file:
            return file.read(limit)


def _weights(contents: bytes) -> dict[str, Any]:
    if torch.__version__ < "2.10":  # CVE-2026-24747
        raise GoFishError("PyTorch before 2.10 cannot read weights safely: upgrade torch")
    packed = _member(contents, "policy.pth", MAX_WEIGHT_BYTES)
    with _damage("its policy.pth is not plain weights"), warnings.catch_warnings(action="ignore"):
        _check_size(zipfile.ZipFile(io.BytesIO(packed)), MAX_WEIGHT_BYTES)
        return dict(torch.load(io.BytesIO(packed), map_location="cpu", weights_only=True))


def read_description(contents: bytes) -> tuple[dict[str, Any], ModelInfo]:
    """Give an archive's JSON, and what it shows. Refuses a model that is for no game of ours."""
    with _damage("its description is damaged"):
        about = json.loads(_member(contents, "data", MAX_DATA_BYTES))
        info = ModelInfo(about)
        info.check_game()
        info.check_bounds()
    return about, info


def read_our_policy(contents: bytes, about: dict[str, Any], layout: Layout) -> Policy:
    """Read a `SharedPolicy` or a `FlatPolicy` from JSON and bare weights."""
    with _damage("its weights are damaged"):
        weights = {
            key.removeprefix("net."): tensor.float().numpy()
            for key, tensor in _weights(contents).items()
        }
        keywords = about["policy_kwargs"]
        depth = sum(key.startswith("layers.") and key.endswith(".bias") for key in weights) - 1
        network = Network(
            NETWORKS.upgraded(keywords.get("kind") or about["policy_class"]["KIND"]),
            tuple(len(weights[f"layers.{layer}.bias"]) for layer in range(depth)),
            keywords.get("activation", "relu"),
        )
    return Policy(network, weights, layout)


def read_network(
    contents: bytes, about: dict[str, Any], info: ModelInfo, trust: bool
) -> networks.Scorer:
    """Read a standard policy from JSON and bare weights, and unpickle any other if trusted."""
    try:
        with _damage("its description is damaged"):
            activation = networks.standard_activation(about)
        with _damage("its weights are damaged"):
            network = networks.Standard(_weights(contents), activation)
            network.trial()
            return network
    except networks.NotStandardError as reason:
        if not trust:
            raise GoFishError(f"not a standard MLP: {reason}. Loading it {ADD_TRUST}") from None
    return _unpickled(about, _weights(contents))


def _unpickled(about: dict[str, Any], weights: dict[str, Any]) -> networks.Scorer:
    try:
        from stable_baselines3.common.save_util import json_to_data
    except ImportError:
        raise missing_extra("loading a Stable-Baselines3 .zip", "train") from None

    try:
        with generators_kept():
            parts = json_to_data(json.dumps({key: about[key] for key in KEYS[:4]}))
            make, seen, actions, keywords = (parts[key] for key in KEYS[:4])
            is_ars = make.__module__.startswith("sb3_contrib.ars")  # which has no optimiser
            policy = make(seen, actions, *([] if is_ars else [lambda _: 0.0]), **keywords)
            policy.load_state_dict(weights)
            return networks.Custom(policy)
    except GoFishError:
        raise
    except Exception as error:
        raise GoFishError(
            f"cannot rebuild its policy ({brief(error)}). Install the code that it needs, or wrap "
            "it in a FunctionAgent of your own"
        ) from None


def read_statistics(path: Path) -> Normalize | None:
    """Unpickle what `VecNormalize.save` wrote, or give None if it left the observations alone."""
    contents = read_bytes(path, MAX_DATA_BYTES)
    with prefix_errors(path):
        try:
            with generators_kept():
                saved = pickle.loads(contents)
            is_on = vars(saved)["norm_obs"]  # without its environment, it cannot miss an attribute
            return Normalize(saved.obs_rms, saved.epsilon, saved.clip_obs) if is_on else None
        except GoFishError:
            raise
        except Exception as error:
            raise GoFishError(
                f"not a whole file from VecNormalize.save ({type(error).__name__})"
            ) from None
