"""Reading the wrappers between a live Stable-Baselines3 model and our environment."""

import functools
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnvWrapper

from gofish_agents.foreign.sb3.inputs import Normalize, Stack, Stage, Transform
from gofish_agents.foreign.torch_modules import generators_kept
from gofish_env import GoFishError, Layout

_LIBRARIES = ("gymnasium.", "stable_baselines3.", "sb3_contrib.")
_OURS = ("gofish_agents.envs.", "gofish_train.")
_HARMLESS = {
    *("Monitor", "VecMonitor", "VecCheckNan", "VecVideoRecorder", "TimeLimit", "OrderEnforcing"),
    *("PassiveEnvChecker", "RecordEpisodeStatistics", "RecordVideo", "RenderCollection"),
    *("HumanRendering", "NormalizeReward", "ClipReward", "TransformReward", "RewardWrapper"),
    *("FlattenObservation", "ReshapeObservation", "Wrapper"),
}
"""These leave the numbers of an observation, their order and the actions as they are."""
_TRANSFORMS = ("TransformObservation", "RescaleObservation", "DtypeObservation")
_ACTING = {"step", "step_async", "step_wait", "reset", "observation", "action", "action_masks"}
_FEW_STEPS = 100


class Wrapper(NamedTuple):
    """This is one wrapper of an environment, in this process or another."""

    name: str
    get: Callable[[str], Any]
    """This reads one of its attributes."""
    is_here: bool = True
    """This is false in another process, from which no function can be fetched."""


class Wrapping(NamedTuple):
    """This says what lies between our environment and a model."""

    layout: Layout
    labels: list[str]
    stages: list[Stage]
    """The stages run from the innermost. Each has a label, for results and messages."""


def read_wrappers(model: Any) -> Wrapping:
    """Read what a model's wrappers do to our observations. Refuses what it cannot reproduce."""
    envs = model.get_env()
    outer = list[Wrapper]()
    while isinstance(envs, VecEnvWrapper):
        outer.insert(0, _as_wrapper(envs))
        envs = envs.venv
    if isinstance(envs, DummyVecEnv):
        layout, inner = _in_this_process(envs)
    elif isinstance(envs, SubprocVecEnv):
        layout, inner = _in_subprocesses(envs)
    else:
        layout = _layout_of(envs)
        inner = []
    steps = model.num_timesteps / envs.num_envs
    found = [pair for wrapper in [*inner, *outer] for pair in _stages(wrapper, layout, steps)]
    return Wrapping(layout, [label for label, _ in found], [stage for _, stage in found])


def _acting_class(env: object, homes: tuple[str, ...]) -> type | None:
    """Give the nearest class from `homes`, unless a subclass changes what a policy sees or does."""
    for kind in type(env).__mro__:
        if kind.__module__.startswith(homes):
            return kind
        if _ACTING & vars(kind).keys():
            break
    return None


def _unknown(name: str) -> GoFishError:
    return GoFishError(
        f"cannot reproduce what {name} does to its observations and actions. If it leaves them "
        "alone, save the model and load the .zip. Otherwise wrap the model in a FunctionAgent"
    )


def _as_wrapper(wrapper: object) -> Wrapper:
    if not (kind := _acting_class(wrapper, _LIBRARIES)):
        raise _unknown(type(wrapper).__name__)
    return Wrapper(kind.__name__, functools.partial(getattr, wrapper))


def _layout_of(env: Any) -> Layout:
    if not _acting_class(env, _OURS):
        raise _unknown(type(env).__name__)
    layout: Layout = env.layout
    return layout


def _in_this_process(envs: DummyVecEnv) -> tuple[Layout, list[Wrapper]]:
    found = []
    for env in envs.envs:
        wrappers: list[Wrapper] = []
        while isinstance(env, gymnasium.Wrapper):
            wrappers.insert(0, _as_wrapper(env))
            env = env.env
        found.append((_layout_of(env), wrappers))
    _check_alike([(layout, [one.name for one in wrappers]) for layout, wrappers in found])
    return found[0]


def _in_subprocesses(envs: SubprocVecEnv) -> tuple[Layout, list[Wrapper]]:
    """Fetch only names and plain values, because a worker dies if it cannot pickle its answer."""
    if envs.closed or envs.waiting:
        raise GoFishError(
            "its SubprocVecEnv is closed or busy, so its wrappers cannot be read: load it before "
            "closing that, or save the model and load the .zip"
        )
    chains = [re.findall(r"<(\w+)(?=[< ])", text)[::-1] for text in envs.env_method("__str__")]
    for chain in chains:
        if chain[:1] != ["GoFishGymEnv"]:
            raise _unknown(chain[0] if chain else "its environment")
    layouts = envs.get_attr("layout")
    names = chains[0][1:]
    _check_alike([*zip(layouts, chains, strict=True)])
    for name in {*names} - _HARMLESS:
        if names.count(name) > 1:  # only the outer one would answer
            raise _unknown(f"a second {name}")
    return layouts[0], [
        Wrapper(name, lambda key: envs.get_attr(key, 0)[0], False) for name in names
    ]


def _check_alike(found: list[tuple[Layout, list[str]]]) -> None:
    kinds = {
        (layout.name, *(name for name in names if name not in _HARMLESS)) for layout, names in found
    }
    if len(kinds) > 1:
        raise GoFishError("its environments differ in their observations or their wrappers")


def _stages(wrapper: Wrapper, layout: Layout, steps: float) -> Iterator[tuple[str, Stage]]:
    name = wrapper.name
    get = wrapper.get
    if name == "VecNormalize":
        if get("norm_obs"):
            _check_statistics(wrapper, get("training"), steps)
            yield name, Normalize(get("obs_rms"), get("epsilon"), get("clip_obs"))
    elif name == "NormalizeObservation":
        _check_statistics(wrapper, get("update_running_mean"), steps)
        yield name, Normalize(get("obs_rms"), get("epsilon"))
    elif name == "VecFrameStack" and len(shape := get("venv").observation_space.shape) == 1:
        frames = get("stacked_obs").n_stack
        yield f"{name}({frames})", Stack(frames, shape[0], 0)
    elif name == "FrameStackObservation":
        frames = get("stack_size")
        frame = np.array(get("padding_value")).ravel()
        resets = get("padding_type") == "reset"
        yield f"{name}({frames})", Stack(frames, len(frame), "reset" if resets else frame)
    elif name in _TRANSFORMS and wrapper.is_here:
        yield name, _transform(wrapper)
    elif name == "ActionMasker":
        if wrapper.is_here:
            _check_masks(wrapper, layout)
    elif name not in _HARMLESS:
        raise _unknown(name if wrapper.is_here else f"{name}, in another process,")


def _check_statistics(wrapper: Wrapper, updating: bool, steps: float) -> None:
    """Refuse a trained model behind a new wrapper, the usual slip after `PPO.load(path, env)`."""
    statistics = wrapper.get("obs_rms")
    if statistics.count < min(steps, _FEW_STEPS) and (updating or not statistics.mean.any()):
        raise GoFishError(
            f"its {wrapper.name} has seen {statistics.count:.0f} observations, fewer than the "
            "model has: restore the statistics (obs_rms) that it had in training"
        )


def _transform(wrapper: Wrapper) -> Stage:
    space = wrapper.get("env").observation_space
    stage = Transform(wrapper.get("func"), space.shape)
    rows = np.random.default_rng(0).random((4, int(np.prod(space.shape))), np.float32)
    with generators_kept():
        once = stage(rows, rows)[0]
        again = stage(rows[::-1], rows)[0][::-1]
    if not np.array_equal(once, again, equal_nan=True):
        raise _unknown(f"{wrapper.name}, whose function is random or has a memory,")
    return stage


def _check_masks(wrapper: Wrapper, layout: Layout) -> None:
    """Refuse masks that hide legal asks, since we would offer asks that the model never learnt."""
    seen: dict[str, Any] = {"observation": layout.name, "history_length": layout.history_length}
    env: Any = gymnasium.make("GoFish-v0", rules=layout.rules, opponents="random", **seen)
    env.reset(seed=0)
    for _ in range(_FEW_STEPS):
        try:
            with generators_kept():
                theirs = np.asarray(wrapper.get("_action_mask_fn")(env), bool)
        except Exception:
            raise _unknown("ActionMasker, whose function needs its own environment,") from None
        if not np.array_equal(theirs, env.action_masks()):
            raise _unknown("ActionMasker, whose masks are not the legal actions,")
        if env.step(theirs.argmax())[2]:
            env.reset()
