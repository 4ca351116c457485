"""The Gymnasium environment: one learner against agents."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from gofish_agents.envs.learner_games import LearnerGames
from gofish_agents.envs.learner_step import DISABLED, Step
from gofish_agents.envs.subprocesses import KeepsLabel, is_in_subproc_vec_env
from gofish_agents.pool import Opponents
from gofish_env import Game
from gofish_env.checks import as_action, reset_options
from gofish_env.io import as_flag, as_seed
from gofish_env.render import RENDER_FPS, RENDER_MODES, Renderer
from gofish_env.rules import RulesLike, check_options

Observation = NDArray[np.float32]


class GoFishGymEnv(gymnasium.Env[Observation, Any]):
    """This Gymnasium environment seats one learner against agents.

    A step is the learner's ask, and then its opponents' asks until its next turn. The info holds
    `action_mask`, `seat` and `illegal_action`. At the end it also holds `win_share`, and
    `skipped_games` and `skipped_win_share` for any games that ended before the learner's first ask.

    Args:
        rules: a `Rules`, a preset's name or a file.
        render_mode: `ansi`, `rgb_array` or `human`. A frame shows every ask of its step.
        render_view: `seat` shows what the learner knows, and `omniscient` opens every hand.
        uniform_infos: give every info the same keys, with NumPy values. Libraries that store infos
            as arrays need this, as TorchRL and Minari do.
        **keywords: those of `LearnerGames`, such as `opponents`, `observation` and `players`. Every
            step returns new arrays whatever `copy` says, since wrappers keep earlier ones.

    Example:
        ```python
        env = gymnasium.make("gofish_env:GoFish-v0", players=4, opponents="memory")
        observation, info = env.reset(seed=0)
        action = env.action_space.sample(info["action_mask"])
        observation, reward, terminated, truncated, info = env.step(action)
        ```
    """

    metadata = {"render_modes": list(RENDER_MODES), "render_fps": RENDER_FPS}  # noqa: RUF012

    def __init__(
        self,
        rules: RulesLike = "classic",
        *,
        render_mode: str | None = None,
        render_view: str = "seat",
        uniform_infos: bool = False,
        **keywords: Any,
    ) -> None:
        check_options(keywords, GoFishGymEnv, LearnerGames)
        self._uniform = as_flag("uniform_infos", uniform_infos)
        self._renderer = Renderer(render_mode, render_view, whole_step=True)
        self.render_mode = self._renderer.mode
        self._learners = learners = LearnerGames(1, DISABLED, True, rules, **keywords)
        learners.copies = False  # we copy the two arrays that the caller gets
        self.rules = learners.rules
        self.layout = learners.layout
        self.observation_space = learners.observation_space
        self.action_space = learners.action_space
        self._actions = np.zeros(1, np.int64)
        self._is_stacked = is_in_subproc_vec_env()

    @property
    def game(self) -> Game:
        """This is a copy of the game in play, with all its secrets."""
        return self._learners.game(0)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Start a game, and play the opponents' asks up to the learner's first.

        Args:
            options: a `deck` and a `dealer`; or a `game`, a copy of which is played on from where
                it stands. The learner takes the seat with the turn, unless it has a fixed `seat`.
        """
        seed = None if seed is None else as_seed(seed)
        given = reset_options(options, ("deck", "dealer", "game"))
        step = self._learners.reset(
            seed, [given.get("deck")], [given.get("dealer")], games=[given.get("game")]
        )
        super().reset(seed=seed)
        return self._observation(step), self._info(step)

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Play the learner's ask, and its opponents' asks until its next turn or the end."""
        self._actions[0] = as_action(self.rules, action)
        learners = self._learners
        step = learners.step(self._actions)
        observation = self._observation(step)
        return observation, step.rewards.item(), learners.any_ended, False, self._info(step)

    def action_masks(self) -> NDArray[np.bool_]:
        """Return True for each legal action, under the name that sb3-contrib looks for."""
        return np.asarray(self._learners.masks()[0])

    def set_opponents(self, opponents: Opponents) -> None:
        """Seat these opponents from the next `reset` on."""
        self._learners.set_opponents(opponents)

    def to_engine_action(self, action: Any) -> int:
        """Return the number that a `Game` uses for one of the learner's actions.

        The two differ only under `observation="sorted"`, where they change at every step.
        """
        return int(self._learners.to_engine_actions([as_action(self.rules, action)])[0])

    def from_engine_action(self, action: Any) -> int:
        """Return the number that `step` takes now for an action of `env.game`."""
        return int(self._learners.from_engine_actions([as_action(self.rules, action)])[0])

    def render(self) -> Any:
        """Show the table from the learner's seat, with every ask of the latest step."""
        return self._learners.frame(self._renderer, 0)

    def close(self) -> None:
        """Close the window, if there is one."""
        self._renderer.close()

    def _observation(self, step: Step) -> Observation:
        seen: Observation = step.observations[0].copy()
        if self._is_stacked:
            labelled: Any = self.observation_space.dtype
            return seen.view(labelled, KeepsLabel)
        return seen

    def _info(self, step: Step) -> dict[str, Any]:
        learners = self._learners
        value_of: Any = _numpy_value if self._uniform else np.ndarray.item
        info = {
            "action_mask": step.masks[0].copy(),
            "seat": value_of(step.seats),
            "illegal_action": value_of(step.illegal),
        }
        if learners.any_ended or self._uniform:
            info["win_share"] = value_of(step.win_shares)
            info["skipped_games"] = value_of(step.skipped_games)
            info["skipped_win_share"] = value_of(step.skipped_win_shares)
        if learners.shows_hands:
            info["hidden_hands"] = learners.hidden_hands()[0]
        if self.render_mode == "human":
            self.render()
        return info


def _numpy_value(values: NDArray[Any]) -> Any:
    return values[0]
