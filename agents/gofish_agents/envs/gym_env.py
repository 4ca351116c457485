"""The Gymnasium environment: one learner against agents."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from gofish_agents.envs.learner_games import LearnerGames, Step
from gofish_agents.envs.learner_step import DISABLED
from gofish_agents.pool import Opponents
from gofish_env import Game
from gofish_env.checks import as_action
from gofish_env.io import as_flag, as_seed
from gofish_env.render import RENDER_FPS, RENDER_MODES, Renderer
from gofish_env.rules import RulesLike, check_options

Observation = NDArray[np.float32]


class GoFishGymEnv(gymnasium.Env[Observation, Any]):
    """A step is the learner's ask, and then its opponents' asks until its next turn.

    It takes the keywords of `LearnerGames`, `render_mode`, and `render_view` (`seat` for what the
    learner knows, or `omniscient`). The info holds `action_mask`, `seat` and `illegal_action`, and
    at the end `win_share`. Every step returns new arrays whatever `copy` says, since wrappers keep
    those of earlier steps.

    Args:
        uniform_infos: give every info the same keys, with NumPy values; `win_share` is 0 until the
            end. Libraries that store infos as arrays need this, as TorchRL and Minari do.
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
        self._renderer = Renderer(render_mode, render_view)
        self.render_mode = self._renderer.mode
        self._learners = learners = LearnerGames(1, DISABLED, True, rules, **keywords)
        learners.copies = True
        self.rules, self.layout = learners.rules, learners.layout
        self.observation_space = learners.observation_space
        self.action_space = learners.action_space
        self._seat = 0

    @property
    def game(self) -> Game:
        """A copy of the game in play, with all its secrets."""
        return self._learners.game(0)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Deal a game. `options` may hold a `deck` and a `dealer`; other keys are ignored."""
        seed = None if seed is None else as_seed(seed)
        deck, dealer = (options or {}).get("deck"), (options or {}).get("dealer")
        step = self._learners.reset(seed, None if deck is None else [deck], [dealer])
        super().reset(seed=seed)
        return step.observations[0], self._report(step)

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        step = self._learners.step([as_action(self.rules, action)])
        reward, terminated = float(step.rewards[0]), bool(step.terminated[0])
        return step.observations[0], reward, terminated, False, self._report(step)

    def action_masks(self) -> NDArray[np.bool_]:
        """The legal actions, under the name that sb3-contrib looks for."""
        return np.asarray(self._learners.masks()[0])

    def set_opponents(self, opponents: Opponents) -> None:
        """Seat these opponents from the next `reset` on."""
        self._learners.set_opponents(opponents)

    def render(self) -> Any:
        return self._renderer.render(self.game, self._seat)

    def close(self) -> None:
        self._renderer.close()

    def _report(self, step: Step) -> dict[str, Any]:
        self._seat = int(step.seats[0])
        info = {
            "action_mask": step.masks[0],
            "seat": self._seat,
            "illegal_action": bool(step.illegal[0]),
        }
        if self._uniform:
            info["seat"], info["illegal_action"] = step.seats[0], step.illegal[0]
            info["win_share"] = step.win_shares[0]
        elif step.terminated[0]:
            info["win_share"] = float(step.win_shares[0])
        if self._learners.shows_hands:
            info["hidden_hands"] = self._learners.hidden_hands()[0]
        if self.render_mode == "human":
            self.render()
        return info
