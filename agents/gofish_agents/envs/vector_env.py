"""The native Gymnasium vector environment."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from gofish_agents.envs import learner_step as kernel
from gofish_agents.envs.learner_games import LearnerGames, Step
from gofish_agents.pool import Opponents
from gofish_env._input.values import as_choice
from gofish_env.render.renderer import RENDER_FPS, RENDER_MODES, Renderer
from gofish_env.rules import RulesLike

Observations = NDArray[np.float32]
Flags = NDArray[np.bool_]

_MODES = {
    "next_step": (AutoresetMode.NEXT_STEP, kernel.NEXT_STEP),
    "same_step": (AutoresetMode.SAME_STEP, kernel.SAME_STEP),
    "disabled": (AutoresetMode.DISABLED, kernel.DISABLED),
}


class GoFishVectorEnv(VectorEnv[Observations, Any, NDArray[Any]]):
    """`num_envs` copies of `GoFishGymEnv`, with its keywords, stepped by one compiled call.

    Args:
        autoreset_mode: an `AutoresetMode`, or `next_step`, `same_step` or `disabled`. When
            disabled, a finished game stays terminated, with no reward, until it is reset.
    """

    def __init__(
        self,
        num_envs: int = 1,
        rules: RulesLike = "classic",
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        render_view: str = "seat",
        **keywords: Any,
    ) -> None:
        spellings = {mode.value: name for name, (mode, _) in _MODES.items()}
        spelt = str(getattr(autoreset_mode, "value", autoreset_mode))
        mode, code = _MODES[as_choice("autoreset_mode", spellings.get(spelt, spelt), _MODES)]
        self.metadata = {"autoreset_mode": mode, "render_modes": list(RENDER_MODES)}
        self.metadata["render_fps"] = RENDER_FPS
        self._same_step = code == kernel.SAME_STEP
        self._renderer = Renderer(render_mode, render_view)
        self.render_mode = self._renderer.mode
        self._learners = learners = LearnerGames(
            num_envs, code, bool(render_mode), rules, **keywords
        )
        self.num_envs, self.rules, self.layout = learners.count, learners.rules, learners.layout
        self._everywhere = np.ones(self.num_envs, bool)  # copying it is quicker than making one
        self.single_observation_space = learners.observation_space
        self.single_action_space = learners.action_space
        self.observation_space = batch_space(learners.observation_space, self.num_envs)
        self.action_space = batch_space(learners.action_space, self.num_envs)

    def reset(
        self, *, seed: int | list[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, dict[str, Any]]:
        """Deal again. `options` may hold `reset_mask`, `dealer`, and a `deck` or `decks`."""
        options = options or {}
        decks = options.get("decks")
        if options.get("deck") is not None:
            decks = [options["deck"]] * self.num_envs
        step = self._learners.reset(seed, decks, options.get("dealer"), options.get("reset_mask"))
        if isinstance(seed, int):
            super().reset(seed=seed)
        return step.observations, self._report(step, {})

    def step(self, actions: Any) -> tuple[Observations, NDArray[Any], Flags, Flags, dict[str, Any]]:
        step = self._learners.step(actions)
        ended = step.opponents != kernel.LEARNER
        outcome: dict[str, Any] = {"win_share": step.win_shares, "_win_share": ended}
        if self._same_step and ended.any():
            # An array of objects, as in Gymnasium's own: None where the game goes on.
            last = np.full(self.num_envs, None)
            last[ended] = np.fromiter(step.last_observations[ended], object)
            final = {"win_share": step.win_shares.copy(), "illegal_action": step.illegal.copy()}
            final |= {f"_{key}": ended.copy() for key in final}
            outcome |= {"final_obs": last, "_final_obs": ended.copy()}
            outcome |= {"final_info": final, "_final_info": ended.copy()}
        truncated = np.zeros(self.num_envs, bool)
        return (
            step.observations,
            step.rewards,
            step.terminated,
            truncated,
            self._report(step, outcome),
        )

    def action_masks(self) -> Flags:
        return self._learners.masks()

    def set_opponents(self, opponents: Opponents) -> None:
        """Seat these opponents from each environment's next game on."""
        self._learners.set_opponents(opponents)

    def render(self) -> tuple[Any, ...] | None:
        return self._learners.render(self._renderer)

    def close_extras(self, **_: Any) -> None:
        self._renderer.close()

    def _report(self, step: Step, info: dict[str, Any]) -> dict[str, Any]:
        everywhere: dict[str, Any] = {"action_mask": step.masks, "seat": step.seats}
        everywhere["illegal_action"] = step.illegal
        if self._learners.shows_hands:
            everywhere["hidden_hands"] = self._learners.hidden_hands()
        for key, values in everywhere.items():
            info[key], info[f"_{key}"] = values, self._everywhere.copy()
        if self.render_mode == "human":
            self.render()
        return info
