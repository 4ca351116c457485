"""A Stable-Baselines3 `.zip` as an agent."""

import dataclasses
import functools
import itertools
import os
from pathlib import Path

from gofish_agents.agent import Agent
from gofish_agents.fitting import UnfittedAgent
from gofish_agents.foreign.input_sizes import has_usual_length
from gofish_agents.foreign.sb3 import unpacking
from gofish_agents.foreign.sb3.inputs import Normalize, Stack, Stage
from gofish_agents.foreign.sb3.model_info import AS_A_MODEL, MAX_FRAMES, ModelInfo
from gofish_agents.foreign.sb3.networks import Scorer
from gofish_agents.foreign.sb3.player import our_player, player
from gofish_env import GoFishError, Layout, Rules
from gofish_env.io import as_choice, as_count, as_flag, as_path, prefix_errors, read_bytes
from gofish_env.observations import OBSERVATIONS

MAX_ZIP_BYTES = 2**30


@dataclasses.dataclass(frozen=True)
class Unrecorded:
    """This holds what an archive does not record, and so its user says. See `load_zip`."""

    observation: str | None = None
    frames: int | None = None
    padding: str | None = None
    normalize: Normalize | None = None
    sample: bool = False


def load_zip(
    path: Path,
    name: str,
    observation: str | None = None,
    sample: object = False,
    trust: object = False,
    frames: object = None,
    padding: str | None = None,
    normalize: str | None = None,
) -> Agent:
    """Make an agent of the policy in an archive, with illegal actions masked.

    Args:
        observation: the one that it was trained on, where its size leaves doubt.
        sample: draw each action from the softmax of its scores, instead of taking the best.
        trust: unpickle what cannot be read otherwise. That runs any code in those files.
        frames: how many observations were stacked.
        padding: what fills a stack at the deal: `zero`, or the first observation, `reset`.
        normalize: a file from `VecNormalize.save`, here or beside the archive.
    """
    contents = read_bytes(path, MAX_ZIP_BYTES)
    with prefix_errors(path):
        sample = as_flag("sample", sample)
        trust = as_flag("trust", trust)
        observation = None if observation is None else OBSERVATIONS.full_name(observation)
        frames = None if frames is None else as_count("frames", frames, 1, MAX_FRAMES)
        padding = None if padding is None else as_choice("padding", padding, ("zero", "reset"))
        if padding and not frames:
            raise GoFishError("padding fills a stack of frames, so set frames too")
        if normalize is not None and not trust:
            raise GoFishError(f"normalize names a pickle. Loading that {unpacking.ADD_TRUST}")
        about, info = unpacking.read_description(contents)
        if info.is_plainly_ours and normalize is None:
            assert info.layout is not None
            _layout(info, Unrecorded(observation, frames), info.layout.rules)
            ours = unpacking.read_our_policy(contents, about, info.first_layout or info.layout)
            return our_player(name, info.layout, ours, sample)
        network = unpacking.read_network(contents, about, info, trust)
        statistics = _statistics(info, normalize, path.parent)
    return agent_of(
        name, info, network, Unrecorded(observation, frames, padding, statistics, sample)
    )


def _statistics(info: ModelInfo, normalize: str | None, folder: Path) -> Normalize | None:
    if normalize is None:
        info.check_not_normalized(
            "add the settings normalize=FILE,trust=true, with the file from VecNormalize.save. "
            f"Or {AS_A_MODEL}"
        )
        return None
    file = as_path(normalize)
    if not os.path.exists(file) and os.path.exists(folder / file):
        file = folder / file
    statistics = unpacking.read_statistics(file)
    if not statistics and info.is_scaled:
        raise GoFishError(f"it was trained on scaled observations, but {file} scales none")
    return statistics


def agent_of(
    name: str, info: ModelInfo, network: Scorer, given: Unrecorded, advice: str = ""
) -> Agent:
    """Give the agent for the rules that a model records. One that records none must be told them.

    Args:
        advice: ends the message of any error in fitting the model to a game.
    """
    make = functools.partial(_agent_for, name, info, network, given, advice)
    return make(info.layout.rules) if info.layout else UnfittedAgent(name, make, needs_rules=True)


def _agent_for(
    name: str, info: ModelInfo, network: Scorer, given: Unrecorded, advice: str, rules: Rules
) -> Agent:
    try:
        if (network.inputs, network.actions) != (info.inputs, info.actions):
            raise GoFishError("its weights do not fit its spaces: copy or save it again")
        layout = _layout(info, given, rules)
        return player(name, layout, _stages(info, given, layout), network, given.sample)
    except GoFishError as error:
        raise GoFishError(f"{name}: {error}{advice}") from None


def _stages(info: ModelInfo, given: Unrecorded, layout: Layout) -> list[Stage]:
    """List what the model's wrappers did, from the innermost."""
    scaling: list[Stage] = [given.normalize] if given.normalize else []
    scaled_size = len(given.normalize.mean) if given.normalize else info.inputs
    if scaled_size not in (layout.size, info.inputs):
        raise GoFishError(
            f"its statistics are for {scaled_size} numbers, but it takes {info.inputs}: "
            "they come from another model"
        )
    if not given.frames or given.frames == 1:
        return scaling
    scales_first = scaled_size == layout.size  # and only VecFrameStack can wrap VecNormalize
    padding = given.padding or ("zero" if scales_first else info.padding(layout))
    if padding is None:
        raise GoFishError(
            "it does not record what fills its stack at the deal: add padding=zero for "
            "VecFrameStack, or padding=reset for the default of FrameStackObservation"
        )
    stack = Stack(given.frames, layout.size, 0 if padding == "zero" else "reset")
    return [*scaling, stack] if scales_first else [stack, *scaling]


def _layout(info: ModelInfo, given: Unrecorded, rules: Rules) -> Layout:
    """Find the observation that the model reads under these rules, from the size of its input."""
    named = given.observation
    if not (fitting := info.readings(rules, given.frames, named)):
        sizes = f"its {info.inputs} inputs and {info.actions} actions"
        if info.layout:
            raise GoFishError(
                f"{sizes} are not those of {info.layout.name} under its rules ({rules}). A "
                f"wrapper changed them, which a .zip does not keep: {AS_A_MODEL}"
            )
        raise GoFishError(
            f"{sizes} fit no observation of this game ({rules}). Play it under the rules that "
            f"it was trained on, perhaps {info.likely_rules()}"
        )
    chosen = [
        layout
        for layout, frames in fitting
        if frames == (given.frames or 1) and named in (None, layout.name)
    ]
    if len(chosen) == 1 and (named or info.layout or has_usual_length(chosen[0])):
        return chosen[0]
    readings = ", or ".join(itertools.starmap(_with_advice, fitting))
    is_among_them = named in {None, *(layout.name for layout, _ in fitting)}
    but_not = "" if is_among_them else f", not of {named}"
    raise GoFishError(f"its {info.inputs} inputs are those of {readings}{but_not}")


def _with_advice(layout: Layout, frames: int) -> str:
    what = layout.name
    if not has_usual_length(layout):
        what = f"a history of {layout.history_length} events"
    setting = f"observation={layout.name.removesuffix('-v0')}"
    if frames > 1:
        return f"{frames} stacked frames of {what} (set frames={frames},{setting})"
    return f"{what} (one frame; set {setting})"
