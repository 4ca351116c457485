"""The native Gymnasium vector environment."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from gofish_agents.envs import learner_step as kernel
from gofish_agents.envs.learner_games import LearnerGames
from gofish_agents.envs.learner_step import Step
from gofish_agents.pool import Opponents
from gofish_env import GoFishError
from gofish_env.checks import reset_options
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
_OUTCOMES = (
    "rewards",
    "terminated",
    "illegal",
    "win_shares",
    "skipped_games",
    "skipped_win_shares",
)
_SHARED = ("rules", "layout", "spec", "metadata", "render_mode", "max_episode_steps")
"""These attributes are the same in every environment of a batch."""


class GoFishVectorEnv(VectorEnv[Observations, Any, NDArray[Any]]):
    """This `VectorEnv` steps `num_envs` copies of `GoFishGymEnv` in one compiled call.

    Args:
        autoreset_mode: an `AutoresetMode`, or `next_step`, `same_step` or `disabled`. When
            disabled, a game is `terminated` or `truncated` at its last step alone, and then waits
            with an empty mask until it is reset.
        max_episode_steps: truncate a game after this many of the learner's asks.
        **keywords: those of `LearnerGames`, such as `opponents`, `observation` and `players`.

    Example:
        ```python
        envs = gymnasium.make_vec("gofish_env:GoFish-v0", num_envs=256)
        observations, infos = envs.reset(seed=0)
        actions = infos["action_mask"].argmax(axis=1)
        observations, rewards, terminated, truncated, infos = envs.step(actions)
        ```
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
        self.autoreset_mode = mode
        self._same_step = code == kernel.SAME_STEP
        self.max_episode_steps = None
        if max_episode_steps not in (None, -1):  # to `gymnasium.make`, -1 means no limit
            self.max_episode_steps = as_count("max_episode_steps", max_episode_steps, 1, 2**62)
        self._renderer = Renderer(render_mode, render_view, whole_step=True)
        self.render_mode = self._renderer.mode
        self._learners = learners = LearnerGames(
            num_envs, code, bool(render_mode), rules, **keywords
        )
        self.num_envs = learners.count
        self.rules = learners.rules
        self.layout = learners.layout
        self._everywhere = np.ones(self.num_envs, bool)  # copying it is quicker than making one
        self._nowhere = np.zeros(self.num_envs, bool)
        self._lengths = np.zeros(self.num_envs, np.int64)
        self.single_observation_space = learners.observation_space
        self.single_action_space = learners.action_space
        self.observation_space = batch_space(learners.observation_space, self.num_envs)
        vars(self.observation_space)["gofish"] = vars(learners.observation_space)["gofish"]
        self.action_space = batch_space(learners.action_space, self.num_envs)

    def reset(
        self, *, seed: int | list[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, dict[str, Any]]:
        """Start new games, and play the opponents' asks up to the learner's first in each.

        Args:
            options: `reset_mask` marks the games to start, which by default are all. They start
                from a `game` or a `deck` for all, or from a list of `games` or `decks`, in which
                None means a shuffled deal. `dealer` is one seat, or one for each game.
        """
        given = reset_options(options, ("reset_mask", "game", "games", "deck", "decks", "dealer"))
        decks = [given["deck"]] * self.num_envs if "deck" in given else given.get("decks")
        games = [given["game"]] * self.num_envs if "game" in given else given.get("games")
        which = given.get("reset_mask")
        step = self._learners.reset(seed, decks, given.get("dealer"), which, games)
        self._lengths[self._everywhere if which is None else np.asarray(which)] = 0
        if isinstance(seed, int):
            super().reset(seed=seed)
        return step.observations, self._infos(step)

    def step(self, actions: Any) -> tuple[Observations, NDArray[Any], Flags, Flags, dict[str, Any]]:
        """Play an ask in each game, and the opponents' asks until the learner's next turn."""
        if self.max_episode_steps:
            return self._step_with_limit(actions)
        step = self._learners.step(actions)
        infos = self._infos(step)
        if self._same_step and self._learners.any_ended:
            infos |= self._final(step, None)
        return step.observations, step.rewards, step.terminated, self._nowhere.copy(), infos

    def _step_with_limit(
        self, actions: Any
    ) -> tuple[Observations, NDArray[Any], Flags, Flags, dict[str, Any]]:
        playing = self.action_masks().any(axis=1)
        step = self._learners.step(actions)
        self._lengths += playing
        truncated = self._lengths == self.max_episode_steps
        ended = step.terminated | truncated
        self._lengths[ended] = 0
        cut = truncated & ~step.terminated
        final = self._final(step, cut) if self._same_step and ended.any() else {}
        if cut.any():  # what the step paid and ended stands, though these games are dealt again
            kept = {name: getattr(step, name).copy() for name in _OUTCOMES}
            step = (self._learners.abandon(cut) or step)._replace(**kept)
        return (
            step.observations,
            step.rewards,
            step.terminated,
            truncated,
            self._infos(step) | final,
        )

    def _final(self, step: Step, cut: Flags | None) -> dict[str, Any]:
        """Return the last observation and info of each game that is dealt again in this step.

        Args:
            cut: the games that are truncated, which are still as the learner has just seen them.
        """
        finished = step.terminated
        ended = finished if cut is None else finished | cut
        seen = step.last_observations
        final: dict[str, Any] = {
            "action_mask": np.zeros(step.masks.shape, np.int8),
            "seat": step.last_seats * finished,
            "illegal_action": step.illegal.copy(),
        }
        if self._learners.shows_hands:
            final["hidden_hands"] = step.last_hands * finished[:, None, None]
        if cut is not None:
            seen[cut] = step.observations[cut]
            final["action_mask"][cut] = step.masks[cut]
            final["seat"][cut] = step.seats[cut]
            if self._learners.shows_hands:
                final["hidden_hands"][cut] = self._learners.hidden_hands()[cut]
        final |= dict.fromkeys([f"_{key}" for key in final], ended.copy())
        final["win_share"] = step.win_shares.copy()
        final["skipped_games"] = step.skipped_games.copy()
        final["skipped_win_share"] = step.skipped_win_shares.copy()
        final["_win_share"] = final["_skipped_games"] = final["_skipped_win_share"] = (
            finished.copy()
        )
        # Gymnasium's own is an array of objects too, with None where the game goes on.
        last = np.empty(self.num_envs, object)
        (indices,) = ended.nonzero()
        last[indices] = np.fromiter(seen.take(indices, axis=0), object, len(indices))
        marks = {"_final_obs": ended.copy(), "_final_info": ended.copy()}
        return {"final_obs": last, "final_info": final, **marks}

    def call(self, name: str, *arguments: Any, **keywords: Any) -> tuple[Any, ...]:
        """Return each single environment's attribute, or its method's result, as in Gymnasium.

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
        """Return each single environment's attribute. `call` lists them."""
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Raise `GoFishError`, because a batch has no single environments to change."""
        raise GoFishError(f"{name!r} cannot be set: use set_opponents, or make a new environment")

    def action_masks(self) -> Flags:
        """Return True for each legal action, shaped [games, actions]."""
        return self._learners.masks()

    def to_engine_actions(self, actions: Any) -> NDArray[np.int64]:
        """Return the numbers that a `Game` uses for one of the learner's actions in each game.

        They differ only under `observation="sorted"`, where they change at every step.
        """
        return self._learners.to_engine_actions(actions)

    def from_engine_actions(self, actions: Any) -> NDArray[np.int64]:
        """Return the numbers that `step` takes now, for an action of a `Game` in each game."""
        return self._learners.from_engine_actions(actions)

    def set_opponents(self, opponents: Opponents) -> None:
        """Seat these opponents from each environment's next game on."""
        self._learners.set_opponents(opponents)

    def render(self) -> tuple[Any, ...] | None:
        """Return a frame for each game, which shows every ask of its latest step."""
        return self._learners.render(self._renderer)

    def close_extras(self, **_: Any) -> None:
        """Close the window, if there is one."""
        self._renderer.close()

    def _infos(self, step: Step) -> dict[str, Any]:
        everywhere = self._everywhere.copy()
        finished = step.terminated.copy()
        infos = {
            "action_mask": step.masks,
            "_action_mask": everywhere,
            "seat": step.seats,
            "_seat": everywhere,
            "illegal_action": step.illegal,
            "_illegal_action": everywhere,
            "win_share": step.win_shares,
            "_win_share": finished,
            "skipped_games": step.skipped_games,
            "_skipped_games": finished,
            "skipped_win_share": step.skipped_win_shares,
            "_skipped_win_share": finished,
        }
        if self._learners.shows_hands:
            infos["hidden_hands"] = self._learners.hidden_hands()
            infos["_hidden_hands"] = everywhere
        if self.render_mode == "human":
            self.render()
        return infos
