"""A Stable-Baselines3 policy as the last stage: from its inputs to a score for each action."""

import itertools
import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gofish_agents.foreign.sb3.inputs import Rows, Stage
from gofish_agents.foreign.sb3.model_info import is_masked_dqn
from gofish_agents.foreign.torch_modules import generators_kept, torch  # type: ignore[attr-defined]
from gofish_agents.neural.networks import MAX_PARAMETERS
from gofish_env import GoFishError
from gofish_env.errors import brief

_Q_POLICIES = "stable_baselines3.dqn.policies"
_POLICIES = (
    "stable_baselines3.common.policies",
    "sb3_contrib.common.maskable.policies",
    "sb3_contrib.common.recurrent.policies",
)
_HARMLESS_KEYWORDS = {
    *(":type:", ":serialized:", "net_arch", "activation_fn", "ortho_init", "normalize_images"),
    *("optimizer_class", "optimizer_kwargs", "share_features_extractor", "log_std_init"),
    *("lstm_hidden_size", "n_lstm_layers", "shared_lstm", "enable_critic_lstm"),
}
_FLATTEN = "<class 'stable_baselines3.common.torch_layers.FlattenExtractor'>"
_ACTIVATIONS = {
    f"<class 'torch.nn.modules.activation.{name}'>": name
    for name in (
        *("Tanh", "ReLU", "ReLU6", "LeakyReLU", "ELU", "SELU", "CELU", "GELU", "SiLU", "Mish"),
        *("Sigmoid", "Softplus", "Softsign", "Hardtanh", "Hardswish"),
    )
}
_UNUSED_WEIGHTS = re.compile(r"((mlp_extractor\.)?value_net|q_net_target|(lstm_)?critic)\.")
_CELL = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")

Layer = tuple[NDArray[np.float32], ...]


class NotStandardError(GoFishError):
    """This error means that only a policy's own code can say how it plays."""


class Scorer(Stage):
    """This is the last stage, which gives logits or Q-values."""

    inputs: int
    actions: int
    has_critic = False

    def values(self, rows: Rows) -> Rows:
        """Give the critic's value for each row of inputs."""
        raise NotImplementedError

    def trial(self) -> Rows:
        """Score made-up inputs twice, so that its memory counts. Raises unless all are finite."""
        kept = np.zeros((len(self._made_up()), self.memory), np.float32)
        scores, _ = self(self._made_up(), self(self._made_up(), kept)[1])
        if scores.shape != (len(kept), self.actions):
            raise GoFishError(f"its network gives scores shaped {scores.shape[1:]}")
        if not np.isfinite(scores).all():
            raise GoFishError("its network returns NaN or infinity: its training diverged")
        return scores

    def _made_up(self) -> Rows:
        return np.random.default_rng(0).random((32, self.inputs), np.float32)


def standard_activation(about: Mapping[str, Any]) -> str:
    """Name a model's activation. Raises `NotStandardError` unless its policy is a usual one."""
    if is_masked_dqn(about):
        return "ReLU"
    module = about["policy_class"].get("__module__")
    keywords = about.get("policy_kwargs") or {}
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


def check_weights(weights: Mapping[str, Any]) -> None:
    """Refuse weights that are too many, or not finite."""
    if sum(tensor.numel() for tensor in weights.values()) > MAX_PARAMETERS:
        raise GoFishError(f"a network may have at most {MAX_PARAMETERS:,} parameters")
    for name, tensor in weights.items():
        if not tensor.isfinite().all():
            raise GoFishError(f"{name} holds a number that is not finite: its training diverged")


class Standard(Scorer):
    """This runs an `MlpPolicy` or an `MlpLstmPolicy` from its bare weights alone."""

    def __init__(self, weights: Mapping[str, Any], activation: str) -> None:
        used = {name: one for name, one in weights.items() if not _UNUSED_WEIGHTS.match(name)}
        depth = sum(name.startswith("lstm_actor.") for name in used) // len(_CELL)
        cells = [[f"lstm_actor.{part}_l{layer}" for part in _CELL] for layer in range(depth)]
        q_values = "q_net.q_net.0.weight" in used
        dense = (len(used) - depth * len(_CELL)) // 2
        stack = "q_net.q_net" if q_values else "mlp_extractor.policy_net"
        names = [f"{stack}.{2 * layer}" for layer in range(dense - (not q_values))]
        names += [] if q_values else ["action_net"]
        layers = [[f"{name}.weight", f"{name}.bias"] for name in names]
        if used.keys() != {*itertools.chain(*cells, *layers)}:
            raise NotStandardError("its weights are not those of a plain MLP or LSTM")
        check_weights(used)
        arrays = {name: _copied(one) for name, one in used.items()}
        self.inputs = width = arrays[[*cells, *layers][0][0]].shape[-1]
        for parts in [*cells, *layers]:
            rows = len(arrays[parts[0]])
            shapes = [(rows, width), (rows,)]
            width = rows // 4 if parts in cells else rows
            if parts in cells:
                shapes = [shapes[0], (4 * width, width), (4 * width,), (rows,)]
                self.memory += 2 * width
            if [arrays[part].shape for part in parts] != shapes:
                raise GoFishError(f"the shape of {parts[0]} does not fit the layer before it")
        self.cells: list[Layer] = [tuple(map(arrays.__getitem__, parts)) for parts in cells]
        self.layers: list[Layer] = [tuple(map(arrays.__getitem__, parts)) for parts in layers]
        self.critic = [] if cells else _critic_layers(weights)
        self.has_critic = bool(self.critic)
        self.actions = width
        self.activation = activation.lower()
        self._activate = getattr(torch.nn, activation)()

    def __call__(self, rows: Rows, kept: Rows) -> tuple[Rows, Rows]:
        values = torch.as_tensor(rows, dtype=torch.float32)
        later = [kept[:, :0]]
        for cell in self.cells:
            size = 2 * cell[1].shape[1]
            before = torch.as_tensor(kept[:, :size]).chunk(2, dim=1)
            kept = kept[:, size:]
            values, long_term = torch.lstm_cell(values, before, *map(torch.from_numpy, cell))
            later += [values.numpy(), long_term.numpy()]
        return self._through(self.layers, values), np.hstack(later)

    def values(self, rows: Rows) -> Rows:
        return self._through(self.critic, torch.as_tensor(rows, dtype=torch.float32))[:, 0]

    def _through(self, layers: list[Layer], values: Any) -> Rows:
        for index, layer in enumerate(layers):
            values = self._activate(values) if index else values
            values = torch.nn.functional.linear(values, *map(torch.from_numpy, layer))
        return np.asarray(values.numpy())


def _copied(tensor: Any) -> NDArray[np.float32]:
    return np.array(tensor.detach().cpu().float().numpy())


def _critic_layers(weights: Mapping[str, Any]) -> list[Layer]:
    """List an MLP's critic's layers. There are none if it has no critic, or one that diverged."""
    depth = sum(name.startswith("mlp_extractor.value_net.") for name in weights) // 2
    names = [*(f"mlp_extractor.value_net.{2 * layer}" for layer in range(depth)), "value_net"]
    keys = [(f"{name}.weight", f"{name}.bias") for name in names]
    if not all(key in weights and weights[key].isfinite().all() for key in itertools.chain(*keys)):
        return []
    return [(_copied(weights[weight]), _copied(weights[bias])) for weight, bias in keys]


class Custom(Scorer):
    """This runs any policy on the CPU by its own code, once it is seen to act by its scores."""

    def __init__(self, policy: Any) -> None:
        self._policy = policy
        self._shape = policy.observation_space.shape
        self.inputs = math.prod(self._shape)
        self.actions = int(policy.action_space.n)
        self._lstm = getattr(policy, "lstm_hidden_state_shape", (0, 1, 0))[::2]
        self.memory = 2 * math.prod(self._lstm)
        self.has_critic = hasattr(policy, "predict_values") and not self.memory
        policy.set_training_mode(False)
        check_weights(
            {n: one for n, one in policy.named_parameters() if not _UNUSED_WEIGHTS.match(n)}
        )
        with generators_kept():
            if not np.array_equal(self.trial(), self.trial()):
                raise GoFishError("its network gives other scores each time, so no seed would hold")
            self._check_choices()

    def _check_choices(self) -> None:
        """Refuse a subclass that acts by methods of its own, and not by those that we call."""
        rows = self._made_up()
        policy = self._policy
        scores, _ = self(rows, np.zeros((len(rows), self.memory), np.float32))
        inputs = rows.reshape(-1, *self._shape)
        choices = [policy.predict(inputs, deterministic=True)[0]]
        if hasattr(policy, "evaluate_actions") and not self.memory:
            with torch.no_grad():  # training acts through `forward`
                choices.append(policy(torch.as_tensor(inputs), deterministic=True)[0].numpy())
        for chosen in choices:
            if not np.allclose(scores[range(len(rows)), chosen], scores.max(axis=1), atol=1e-5):
                raise GoFishError(
                    f"{type(policy).__name__} does not act by the scores of its distribution or "
                    "Q-network: wrap it in a FunctionAgent of your own"
                )

    @torch.no_grad()
    def values(self, rows: Rows) -> Rows:
        seen = torch.as_tensor(rows, dtype=torch.float32).reshape(-1, *self._shape)
        return np.ravel(self._policy.predict_values(seen).numpy())

    @torch.no_grad()
    def __call__(self, rows: Rows, kept: Rows) -> tuple[Rows, Rows]:
        policy = self._policy
        seen = torch.as_tensor(rows, dtype=torch.float32).reshape(-1, *self._shape)
        if self.memory:
            before = torch.as_tensor(kept).reshape(len(rows), 2, *self._lstm).permute(1, 2, 0, 3)
            starts = torch.zeros(len(rows))
            probs, after = policy.get_distribution(seen, tuple(before.contiguous()), starts)
            later = torch.stack(after).permute(2, 0, 1, 3).reshape(kept.shape)
            return probs.distribution.logits.numpy(), later.numpy()
        if hasattr(policy, "q_net"):
            scores = policy.q_net(seen)
        elif hasattr(policy, "quantile_net"):
            scores = policy.quantile_net(seen).mean(dim=1)
        elif hasattr(policy, "get_distribution"):
            scores = policy.get_distribution(seen).distribution.logits
        else:  # ARS
            scores = policy.action_net(policy.extract_features(seen, policy.features_extractor))
        return scores.numpy(), kept
