"""The native Stable-Baselines3 vector environment."""

import time
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from gofish_agents.envs import SAME_STEP, LearnerGames, Step
from gofish_agents.pool import Opponents
from gofish_env import GoFishError
from gofish_env.io import as_seed
from gofish_env.jit import random_streams
from gofish_env.render import RENDER_FPS, Renderer
from gofish_env.rules import RulesLike, check_options


def make_vec_env(
    rules: RulesLike = "classic", num_envs: int = 1024, seed: int | None = None, **keywords: Any
) -> "GoFishVecEnv":
    """`num_envs` games of one learner against agents, with the Gymnasium environment's keywords.

    An algorithm that is given a seed of its own reseeds the environment with it.
    """
    check_options(keywords, make_vec_env, GoFishVecEnv, LearnerGames)
    envs = GoFishVecEnv(rules, num_envs, **keywords)
    if seed is not None:
        envs.seed(seed)
    return envs


class GoFishVecEnv(VecEnv):
    """Steps every game in one compiled call, and deals a finished one again in the same step.

    A finished game's info holds `terminal_observation`, `win_share`, and `episode` as `Monitor`
    would write it. Other infos are empty, but for `illegal_action` and `hidden_hands`. With
    `copy=False`, each environment's empty info is the same object at every step.
    """

    latest: Step
    """The last step's arrays, which are quicker to read than its infos."""

    def __init__(
        self,
        rules: RulesLike,
        num_envs: int,
        *,
        render_mode: str | None = None,
        render_view: str = "seat",
        **keywords: Any,
    ) -> None:
        self._renderer = Renderer(render_mode, render_view)
        self.render_mode = self._renderer.mode
        self.learners = LearnerGames(num_envs, SAME_STEP, bool(render_mode), rules, **keywords)
        self.rules, self.layout = self.learners.rules, self.learners.layout
        count = self.learners.count
        super().__init__(count, self.learners.observation_space, self.learners.action_space)
        self.metadata["render_fps"] = RENDER_FPS  # type: ignore[assignment]
        self._next_seed: int | None = None
        self._actions: Any = None
        self._returns, self._lengths = np.zeros(count), np.zeros(count, np.int64)
        self._idle_infos: list[dict[str, Any]] = [{} for _ in range(count)]
        self._began = time.perf_counter()

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """Seed the next reset. Each game derives a stream of its own, so runs share no deals.

        None draws a seed of 32 bits, as in any `VecEnv`, so that an algorithm can take it too.
        """
        self._next_seed = random_streams.fresh_seed() % 2**32 if seed is None else as_seed(seed)
        return [self._next_seed] * self.num_envs

    def reset(self) -> NDArray[np.float32]:
        """Deal again. `set_options` may have given each game a `deck` and a `dealer`."""
        decks = [(options or {}).get("deck") for options in self._options]
        dealers = [(options or {}).get("dealer") for options in self._options]
        self._reset_options()
        self.latest = self.learners.reset(self._next_seed, decks, dealers)
        self._next_seed = None
        self._returns[:], self._lengths[:] = 0, 0
        self.reset_infos = self._plain_infos()
        return self._observations()

    def step_async(self, actions: NDArray[Any]) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        actions, self._actions = self._actions, None
        self.latest = step = self.learners.step(actions)
        self._returns += step.rewards
        self._lengths += 1
        infos = self._plain_infos()
        for index in step.illegal.nonzero()[0].tolist():
            infos[index] = infos[index] | {"illegal_action": True}
        ended, seconds = step.terminated.nonzero()[0], time.perf_counter() - self._began
        columns = (ended, step.win_shares[ended], self._returns[ended], self._lengths[ended])
        for last, index, share, earned, length in zip(
            step.last_observations[ended], *(column.tolist() for column in columns), strict=True
        ):
            infos[index] = infos[index] | {
                "terminal_observation": last,
                "TimeLimit.truncated": False,
                "win_share": share,
                "episode": {"r": earned, "l": length, "t": seconds},
            }
        self._returns[ended], self._lengths[ended] = 0, 0
        return self._observations(), step.rewards.astype(np.float32), step.terminated.copy(), infos

    def _observations(self) -> NDArray[np.float32]:
        """Always a new array, since Stable-Baselines3 stores it only after the next step."""
        if self.render_mode == "human":
            self.render()
        seen = self.latest.observations
        return seen if self.learners.copies else seen.copy()

    def _plain_infos(self) -> list[dict[str, Any]]:
        if self.learners.shows_hands:
            return [{"hidden_hands": hands} for hands in self.learners.hidden_hands()]
        return [{} for _ in range(self.num_envs)] if self.learners.copies else [*self._idle_infos]

    def action_masks(self) -> NDArray[np.bool_]:
        return self.learners.masks()

    def set_opponents(self, opponents: Opponents) -> None:
        """Seat these opponents from each environment's next game on."""
        self.learners.set_opponents(opponents)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **keywords: Any
    ) -> Any:
        if method_name == "action_masks":
            masks = self.action_masks()
            return masks if indices is None else masks[list(self._get_indices(indices))]
        if method_name == "render":
            frames = self.get_images()
            return [frames[index] for index in self._get_indices(indices)]
        if method_name != "set_opponents":
            raise AttributeError(f"the Go Fish environments have no method {method_name!r}")
        self._check_whole(indices)
        self.set_opponents(*args, **keywords)
        return [None] * self.num_envs

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Only `opponents` can be set. Anything else would silently do nothing, so is refused."""
        if attr_name != "opponents":
            raise GoFishError(f"only 'opponents' can be set, not {attr_name!r}: make a new VecEnv")
        self._check_whole(indices)
        self.set_opponents(value)

    def _check_whole(self, indices: VecEnvIndices) -> None:
        if set(self._get_indices(indices)) != set(range(self.num_envs)):
            raise GoFishError("opponents are set for all environments at once: to mix, use a pool")

    def env_is_wrapped(
        self,
        wrapper_class: type[gymnasium.Wrapper[Any, Any, Any, Any]],
        indices: VecEnvIndices = None,
    ) -> list[bool]:
        """True for `Monitor` alone, whose `episode` infos this environment writes itself."""
        return [wrapper_class.__name__ == "Monitor" for _ in self._get_indices(indices)]

    def get_images(self) -> Sequence[Any]:
        return self.learners.render(self._renderer) or [None] * self.num_envs

    def render(self, mode: str | None = None) -> Any:
        """Tiled pictures as in any `VecEnv`; in the other modes, the first game alone."""
        if self.render_mode in ("ansi", "human") and mode in (None, self.render_mode):
            return self._renderer.render(self.learners.game(0), int(self.latest.seats[0]))
        return super().render(mode)

    def close(self) -> None:
        self._renderer.close()
