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
from gofish_env.checks import reset_options
from gofish_env.io import as_seed
from gofish_env.jit import random_streams
from gofish_env.layouts import spaces_of
from gofish_env.render import RENDER_FPS, Renderer
from gofish_env.rules import RulesLike, check_options


def make_vec_env(
    rules: RulesLike = "classic", num_envs: int = 1024, seed: int | None = None, **keywords: Any
) -> "GoFishVecEnv":
    """Make a Stable-Baselines3 `VecEnv` of `num_envs` games of one learner against agents.

    It takes the Gymnasium environment's keywords. An algorithm that is given a seed of its own
    reseeds the environment with it.

    Example:
        ```python
        envs = make_vec_env("classic", num_envs=256, observation="sorted", opponents="memory")
        model = MaskablePPO("MlpPolicy", envs, n_steps=32)
        ```
    """
    check_options(keywords, make_vec_env, GoFishVecEnv, LearnerGames)
    envs = GoFishVecEnv(rules, num_envs, **keywords)
    if seed is not None:
        envs.seed(seed)
    return envs


class GoFishVecEnv(VecEnv):
    """This `VecEnv` steps every game in one compiled call, and deals a finished one again at once.

    A finished game's info holds `terminal_observation`, `win_share`, `skipped_games`,
    `skipped_win_share`, and `episode` as `Monitor` would write it. Other infos are empty, but for
    `illegal_action` and `hidden_hands`. With `copy=False`, each environment's empty info is the
    same object at every step.
    """

    latest: Step
    """These are the latest step's arrays, which are quicker to read than its infos."""

    def __init__(
        self,
        rules: RulesLike,
        num_envs: int,
        *,
        render_mode: str | None = None,
        render_view: str = "seat",
        **keywords: Any,
    ) -> None:
        self._renderer = Renderer(render_mode, render_view, whole_step=True)
        self.render_mode = self._renderer.mode
        self.learners = LearnerGames(num_envs, SAME_STEP, bool(render_mode), rules, **keywords)
        self.rules = self.learners.rules
        self.layout = self.learners.layout
        count = self.learners.count
        super().__init__(count, *spaces_of(self.layout, vec_env=True))
        self._labelled_float: Any = self.observation_space.dtype
        self.metadata["render_fps"] = RENDER_FPS  # type: ignore[assignment]
        self._next_seed: int | None = None
        self._actions: Any = None
        self._idle_infos: list[dict[str, Any]] = [{} for _ in range(count)]
        self._began = time.perf_counter()

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """Seed the next reset. Each game derives a stream of its own, so runs share no deals.

        None draws a seed of 32 bits, as in any `VecEnv`, so that an algorithm can take it too.
        """
        self._next_seed = random_streams.fresh_seed() % 2**32 if seed is None else as_seed(seed)
        return [self._next_seed] * self.num_envs

    def reset(self) -> NDArray[np.float32]:
        """Start new games. `set_options` may have given each a `game`, or a `deck` and `dealer`."""
        pending = self._options
        self._reset_options()
        options = [reset_options(one, ("game", "deck", "dealer")) for one in pending]
        self.latest = self.learners.reset(
            self._next_seed,
            decks=[one.get("deck") for one in options],
            dealer=[one.get("dealer") for one in options],
            games=[one.get("game") for one in options],
        )
        self._next_seed = None
        self.reset_infos = self._plain_infos()
        return self._observations()

    def step_async(self, actions: NDArray[Any]) -> None:
        """Keep the actions for `step_wait`, which plays them."""
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        """Play an ask in each game, and the opponents' asks until the learner's next turn."""
        actions = self._actions
        self._actions = None
        learners = self.learners
        self.latest = step = learners.step(actions)
        infos = self._plain_infos()
        if learners.any_illegal:
            for index in step.illegal.nonzero()[0].tolist():
                infos[index] = infos[index] | {"illegal_action": True}
        if learners.any_ended:
            self._add_endings(step, infos)
        return self._observations(), step.rewards.astype(np.float32), step.terminated.copy(), infos

    def _add_endings(self, step: Step, infos: list[dict[str, Any]]) -> None:
        seconds = time.perf_counter() - self._began
        for index in step.terminated.nonzero()[0].tolist():
            earned = step.last_returns.item(index)
            infos[index] = {
                **infos[index],
                "terminal_observation": step.last_observations[index].copy(),
                "TimeLimit.truncated": False,
                "win_share": step.win_shares.item(index),
                "skipped_games": step.skipped_games.item(index),
                "skipped_win_share": step.skipped_win_shares.item(index),
                "episode": {"r": earned, "l": step.last_lengths.item(index), "t": seconds},
            }

    def _observations(self) -> NDArray[np.float32]:
        """Return a new array, since Stable-Baselines3 stores it only after the next step."""
        if self.render_mode == "human":
            self.render()
        # The space's type carries the rules into a model's archive, with its last observations.
        seen: NDArray[np.float32] = self.latest.observations.view(self._labelled_float)
        return seen if self.learners.copies else seen.copy()

    def _plain_infos(self) -> list[dict[str, Any]]:
        if self.learners.shows_hands:
            return [{"hidden_hands": hands} for hands in self.learners.hidden_hands()]
        return [{} for _ in range(self.num_envs)] if self.learners.copies else [*self._idle_infos]

    def action_masks(self) -> NDArray[np.bool_]:
        """Return True for each legal action, shaped [games, actions]."""
        return self.learners.masks()

    def to_engine_actions(self, actions: Any) -> NDArray[np.int64]:
        """Return the numbers that a `Game` uses for one of the learner's actions in each game."""
        return self.learners.to_engine_actions(actions)

    def from_engine_actions(self, actions: Any) -> NDArray[np.int64]:
        """Return the numbers that `step` takes now, for an action of a `Game` in each game."""
        return self.learners.from_engine_actions(actions)

    def set_opponents(self, opponents: Opponents) -> None:
        """Seat these opponents from each environment's next game on."""
        self.learners.set_opponents(opponents)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **keywords: Any
    ) -> Any:
        """Call `action_masks`, `render` or `set_opponents`, and return a result for each game."""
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
        """Return an attribute, which is the same for every game."""
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Set `opponents`. Anything else would silently do nothing, so it is refused."""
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
        """Return True for `Monitor` alone, whose `episode` infos this environment writes itself."""
        return [wrapper_class.__name__ == "Monitor" for _ in self._get_indices(indices)]

    def get_images(self) -> Sequence[Any]:
        """Return a frame for each game, which shows every ask of its latest step."""
        return self.learners.render(self._renderer) or [None] * self.num_envs

    def render(self, mode: str | None = None) -> Any:
        """Tile the pictures as any `VecEnv` does. The other modes show the first game alone."""
        if self.render_mode in ("ansi", "human") and mode in (None, self.render_mode):
            return self.learners.frame(self._renderer, 0)
        return super().render(mode)

    def close(self) -> None:
        """Close the window, if there is one."""
        self._renderer.close()
