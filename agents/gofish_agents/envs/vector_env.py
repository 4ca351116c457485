"""The native Gymnasium vector environment."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from gofish_agents.envs import learner_step as kernel
from gofish_agents.envs.learner_games import LearnerGames, Step
from gofish_agents.pool import Opponents
from gofish_env import GoFishError
from gofish_env.io import as_choice, as_count
from gofish_env.render import RENDER_FPS, RENDER_MODES, Renderer
from gofish_env.rules import RulesLike, check_options

Observations = NDArray[np.float32]
Flags = NDArray[np.bool_]

_MODES = {
    "next_step": (AutoresetMode.NEXT_STEP, kernel.NEXT_STEP),
    "same_step": (AutoresetMode.SAME_STEP, kernel.SAME_STEP),
    "disabled": (AutoresetMode.DISABLED, kernel.DISABLED),
}
_SHARED = ("rules", "layout", "spec", "metadata", "render_mode", "max_episode_steps")
"""The attributes that are the same in every environment of a batch."""


class GoFishVectorEnv(VectorEnv[Observations, Any, NDArray[Any]]):
    """`num_envs` copies of `GoFishGymEnv`, with its keywords, stepped by one compiled call.

    Args:
        autoreset_mode: an `AutoresetMode`, or `next_step`, `same_step` or `disabled`. When
            disabled, a game is `terminated` or `truncated` at its last step alone, and then waits
            with an empty mask until it is reset.
        max_episode_steps: truncate a game after this many of the learner's asks.
    """

    def __init__(
        self,
        num_envs: int = 1,
        rules: RulesLike = "classic",
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
        render_view: str = "seat",
        **keywords: Any,
    ) -> None:
        check_options(keywords, GoFishVectorEnv, LearnerGames)
        spellings = {mode.value: name for name, (mode, _) in _MODES.items()}
        spelt = str(getattr(autoreset_mode, "value", autoreset_mode))
        mode, code = _MODES[as_choice("autoreset_mode", spellings.get(spelt, spelt), _MODES)]
        self.metadata = {"autoreset_mode": mode, "render_modes": list(RENDER_MODES)}
        self.metadata["render_fps"] = RENDER_FPS
        self.autoreset_mode, self._same_step = mode, code == kernel.SAME_STEP
        self.max_episode_steps = None
        if max_episode_steps not in (None, -1):  # to `gymnasium.make`, -1 means no limit
            self.max_episode_steps = as_count("max_episode_steps", max_episode_steps, 1, 2**62)
        self._renderer = Renderer(render_mode, render_view)
        self.render_mode = self._renderer.mode
        self._learners = learners = LearnerGames(
            num_envs, code, bool(render_mode), rules, **keywords
        )
        self.num_envs, self.rules, self.layout = learners.count, learners.rules, learners.layout
        self._everywhere = np.ones(self.num_envs, bool)  # copying it is quicker than making one
        self._lengths = np.zeros(self.num_envs, np.int64)
        self.single_observation_space = learners.observation_space
        self.single_action_space = learners.action_space
        self.observation_space = batch_space(learners.observation_space, self.num_envs)
        vars(self.observation_space)["gofish"] = vars(learners.observation_space)["gofish"]
        self.action_space = batch_space(learners.action_space, self.num_envs)

    def reset(
        self, *, seed: int | list[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, dict[str, Any]]:
        """Deal again. `options` may hold `reset_mask`, `dealer`, and a `deck` or `decks`.

        Where `decks` holds None, that game is shuffled.
        """
        options = options or {}
        decks = options.get("decks")
        if options.get("deck") is not None:
            decks = [options["deck"]] * self.num_envs
        which = options.get("reset_mask")
        step = self._learners.reset(seed, decks, options.get("dealer"), which)
        dealt = self._everywhere if which is None else np.asarray(which)
        self._lengths[dealt] = 0
        if isinstance(seed, int):
            super().reset(seed=seed)
        return step.observations, self._report(step, {"_win_share": ~self._everywhere})

    def step(self, actions: Any) -> tuple[Observations, NDArray[Any], Flags, Flags, dict[str, Any]]:
        playing = self.action_masks().any(axis=1) if self.max_episode_steps else None
        step = self._learners.step(actions)
        finished = ended = step.terminated.copy()
        truncated, outcome = np.zeros(self.num_envs, bool), {"_win_share": finished}
        if playing is not None:
            self._lengths += playing
            truncated = self._lengths == self.max_episode_steps
            ended = finished | truncated
            self._lengths[ended] = 0
        if self._same_step and np.count_nonzero(ended):
            outcome |= self._final(step, finished, ended)
        if playing is not None and (cut := truncated & ~finished).any():
            step = self._abandon(step, cut)
        info = self._report(step, outcome)
        return step.observations, step.rewards, step.terminated, truncated, info

    def _final(self, step: Step, finished: Flags, ended: Flags) -> dict[str, Any]:
        """The last observation and info of each game that is dealt again in this step."""
        seen, masks = step.last_observations, np.zeros(step.masks.shape, np.int8)
        final: dict[str, Any] = {"action_mask": masks, "seat": step.last_seats.copy()}
        final |= {"illegal_action": step.illegal.copy(), "win_share": step.win_shares.copy()}
        if self._learners.shows_hands:
            final["hidden_hands"] = step.last_hands * finished[:, None, None]
            final["_hidden_hands"] = ended.copy()
        if ended is not finished:  # a truncated game is still as the learner has just seen it
            cut = ended & ~finished
            seen[cut], masks[cut] = step.observations[cut], step.masks[cut]
            final["seat"][cut] = step.seats[cut]
            if self._learners.shows_hands:
                final["hidden_hands"][cut] = self._learners.hidden_hands()[cut]
        final["_action_mask"], final["_seat"] = ended.copy(), ended.copy()
        final["_illegal_action"], final["_win_share"] = ended.copy(), finished.copy()
        # An array of objects, as in Gymnasium's own: None where the game goes on.
        last, (indices,) = np.empty(self.num_envs, object), ended.nonzero()
        last[indices] = np.fromiter(seen.take(indices, axis=0), object, len(indices))
        marks = {"_final_obs": ended.copy(), "_final_info": ended.copy()}
        return {"final_obs": last, "final_info": final, **marks}

    def _abandon(self, step: Step, cut: Flags) -> Step:
        """Stop the games that have run too long. What the step paid and ended stands."""
        paid = ("rewards", "terminated", "illegal", "win_shares")
        kept = {name: getattr(step, name).copy() for name in paid}
        return (self._learners.abandon(cut) or step)._replace(**kept)

    def call(self, name: str, *arguments: Any, **keywords: Any) -> tuple[Any, ...]:
        """As in `SyncVectorEnv`: each single environment's attribute, or its method's result.

        There are `action_masks`, `render`, `set_opponents`, the spaces, `rules`, `layout`, `spec`,
        `metadata`, `render_mode` and `max_episode_steps`.
        """
        if name == "action_masks":
            return tuple(self.action_masks())
        if name == "render":
            return self.render() or (None,) * self.num_envs
        if name == "set_opponents":
            self.set_opponents(*arguments, **keywords)
            return (None,) * self.num_envs
        if name in ("observation_space", "action_space"):
            return (getattr(self, f"single_{name}"),) * self.num_envs
        if name not in _SHARED:
            raise AttributeError(f"the Go Fish environments in a batch have no {name!r}")
        return (getattr(self, name),) * self.num_envs

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Refused, because a batch has no single environments for it to change."""
        raise GoFishError(f"{name!r} cannot be set: use set_opponents, or make a new environment")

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
        info["win_share"] = step.win_shares
        everywhere: dict[str, Any] = {"action_mask": step.masks, "seat": step.seats}
        everywhere["illegal_action"] = step.illegal
        if self._learners.shows_hands:
            everywhere["hidden_hands"] = self._learners.hidden_hands()
        for key, values in everywhere.items():
            info[key], info[f"_{key}"] = values, self._everywhere.copy()
        if self.render_mode == "human":
            self.render()
        return info
