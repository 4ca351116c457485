"""Action masks for Stable-Baselines3's A2C and DQN, which have none of their own.

The mask travels at the end of the observation. So every stored step keeps its own, and DQN's
targets, which read the next observation, take their maximum over legal actions alone.
"""

from typing import Any, ClassVar, Self

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3 import DQN
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork
from torch import Tensor, nn

from gofish_agents import Policy
from gofish_agents.neural import NETWORKS, Network
from gofish_env import GoFishError, Layout
from gofish_train.networks import ILLEGAL
from gofish_train.sb3.vec_env import GoFishVecEnv

_HIDDEN = NETWORKS["flat-v0"]


def _box(size: int) -> spaces.Box:
    return spaces.Box(0, 1, (size,), np.float32)


class WithMasks(VecEnvWrapper):
    """This wrapper puts each action mask at the end of its observation."""

    venv: GoFishVecEnv

    def __init__(self, envs: GoFishVecEnv) -> None:
        super().__init__(envs, _box(envs.layout.size + envs.rules.num_actions))
        self._no_actions = np.zeros(envs.rules.num_actions, np.float32)

    def _joined(self, observations: Any) -> NDArray[np.float32]:
        return np.concatenate([observations, self.venv.action_masks()], axis=1, dtype=np.float32)

    def reset(self) -> NDArray[np.float32]:
        """Deal every game again."""
        return self._joined(self.venv.reset())

    def step_wait(self) -> VecEnvStepReturn:
        """Finish a step. The last observation of a game gets a mask that allows nothing."""
        observations, rewards, ended, infos = self.venv.step_wait()
        for index in np.flatnonzero(ended).tolist():
            last = infos[index]["terminal_observation"]
            infos[index]["terminal_observation"] = np.concatenate([last, self._no_actions])
        return self._joined(observations), rewards, ended, infos


class _WithoutMask(BaseFeaturesExtractor):
    def forward(self, observations: Tensor) -> Tensor:
        return observations[:, : self.features_dim]


class _MaskedQNetwork(QNetwork):
    def forward(self, obs: Any) -> Tensor:
        return super().forward(obs).masked_fill(obs[:, self.features_dim :] == 0, ILLEGAL)


class _MaskedDQNPolicy(DQNPolicy):
    def make_q_net(self) -> QNetwork:
        arguments = self._update_features_extractor(self.net_args, features_extractor=None)
        return _MaskedQNetwork(**arguments).to(self.device)


class MaskedDQN(DQN):
    """This is DQN over legal actions alone, with the flat network's shape.

    Example:
        >>> policy = MaskedDQN(make_vec_env(num_envs=16)).learn(100_000).to_policy()
    """

    layout: Layout
    """This is the layout of the environments that it was last given."""
    _POLICY: ClassVar[type[DQNPolicy]] = _MaskedDQNPolicy

    def __init__(self, envs: GoFishVecEnv | None = None, **keywords: Any) -> None:
        if "policy" not in keywords:  # Stable-Baselines3's `load` gives it, and sets the rest
            if envs is None:
                raise GoFishError("MaskedDQN needs environments, from make_vec_env")
            self.layout = envs.layout
            keywords |= {"policy": self._POLICY, "env": WithMasks(envs)}
        super().__init__(**keywords)

    def _setup_model(self) -> None:
        network = {
            "net_arch": list(_HIDDEN),
            "features_extractor_class": _WithoutMask,
            "features_extractor_kwargs": {"features_dim": self.layout.size},
        }
        if self.policy_kwargs:
            raise GoFishError("MaskedDQN has a fixed network, so takes no policy_kwargs")
        self.policy_kwargs = network
        super()._setup_model()

    @classmethod
    def load(cls, path: Any, env: Any = None, **keywords: Any) -> Self:  # type: ignore[override]
        """Unpickle an archive. To train it further, give it environments from `make_vec_env`."""
        # These are the same in every archive, and older ones name them in a module that has gone.
        fixed = {"policy_class": _MaskedDQNPolicy, "policy_kwargs": {}}
        keywords["custom_objects"] = fixed | (keywords.get("custom_objects") or {})
        if env is not None:  # the action space records the rules
            keywords |= {"layout": env.layout, "action_space": env.action_space}
        return super().load(path, None if env is None else WithMasks(env), **keywords)

    def set_env(self, env: Any, force_reset: bool = True) -> None:
        """Go on in other environments from `make_vec_env`, whose rules it then records."""
        envs = env if isinstance(env, WithMasks) else WithMasks(env)
        super().set_env(envs, force_reset)
        self.layout = envs.venv.layout
        self.action_space = envs.action_space

    def _sample_action(self, learning_starts: int, *_: Any, **__: Any) -> tuple[Any, Any]:
        assert isinstance(self._last_obs, np.ndarray)
        seen = torch.as_tensor(self._last_obs, device=self.device)
        masks = seen[:, self.layout.size :]
        rate = 1.0 if self.num_timesteps < learning_starts else self.exploration_rate
        with torch.no_grad():
            best = self.q_net(seen).argmax(dim=1)
        any_legal = (masks * (1 + torch.rand_like(masks))).argmax(dim=1)
        actions = torch.where(torch.rand_like(masks[:, 0]) < rate, any_legal, best).cpu().numpy()
        return actions, actions

    def to_policy(self) -> Policy:
        """Return a copy that takes the action of highest value, without PyTorch."""
        layers = [layer for layer in self.q_net.q_net if isinstance(layer, nn.Linear)]
        weights = {
            f"layers.{number}.{name}": values.detach().cpu().numpy()
            for number, layer in enumerate(layers)
            for name, values in layer.named_parameters()
        }
        return Policy(Network("flat", _HIDDEN), weights, self.layout)
