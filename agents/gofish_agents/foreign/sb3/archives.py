"""A Stable-Baselines3 `.zip` as an agent."""

import dataclasses
import itertools
import os
from pathlib import Path

from gofish_agents.agent import Agent
from gofish_agents.foreign.models import WithoutRules
from gofish_agents.foreign.sb3 import files as sb3_files
from gofish_agents.foreign.sb3.description import AS_A_MODEL, MAX_FRAMES, Description
from gofish_agents.foreign.sb3.inputs import Normalize, Stack, Stage
from gofish_agents.foreign.sb3.networks import Scorer
from gofish_agents.foreign.sb3.player import player
from gofish_env import GoFishError, Layout, Rules
from gofish_env.io import as_choice, as_count, as_flag, as_path, prefix_errors, read_bytes
from gofish_env.observations import OBSERVATIONS

MAX_ZIP_BYTES = 2**30


@dataclasses.dataclass(frozen=True)
class Settings:
    """What an archive does not record. See `load_zip`."""

    observation: str | None = None
    frames: int | None = None
    padding: str | None = None
    normalize: Normalize | None = None
    sample: bool = False


def load_zip(
    path: Path,
    observation: str | None = None,
    sample: object = False,
    trust: object = False,
    frames: object = None,
    padding: str | None = None,
    normalize: str | None = None,
) -> Agent:
    """The policy in an archive, with illegal actions masked.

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
        sample, trust = as_flag("sample", sample), as_flag("trust", trust)
        observation = None if observation is None else OBSERVATIONS.full_name(observation)
        frames = None if frames is None else as_count("frames", frames, 1, MAX_FRAMES)
        padding = None if padding is None else as_choice("padding", padding, ("zero", "reset"))
        if padding and not frames:
            raise GoFishError("padding fills a stack of frames, so set frames too")
        if normalize is not None and not trust:
            raise GoFishError(f"normalize names a pickle. Loading that {sb3_files.ADD_TRUST}")
        description, network = sb3_files.read_archive(contents, trust)
        kept = None if normalize is None else as_path(normalize)
        if kept and not os.path.exists(kept) and os.path.exists(path.parent / kept):
            kept = path.parent / kept
        statistics = sb3_files.read_statistics(kept) if kept else None
        if kept and not statistics and description.is_scaled:
            raise GoFishError(f"it was trained on scaled observations, but {kept} scales none")
        if not kept:
            description.check_not_normalized(
                "add the settings normalize=FILE,trust=true, with the file from VecNormalize.save. "
                f"Or {AS_A_MODEL}"
            )
    shown = {"observation": frames and observation, "frames": frames, "padding": padding}
    named = [f"{key}={value}" for key, value in (shown | {"normalize": kept}).items() if value]
    name = f"{path}:{','.join([*named, *['sample=true'] * sample])}".removesuffix(":")
    settings = Settings(observation, frames, padding, statistics, sample)
    return Archive(name, description, network, settings).seated()


class Archive(WithoutRules):
    """One that records no rules takes the game's, and its observation from its size under them."""

    needs_rules = True

    def __init__(self, name: str, about: Description, network: Scorer, settings: Settings) -> None:
        self.name, self._about, self._network, self._settings = name, about, network, settings
        self._seated: dict[Rules, Agent] = {}

    def seated(self) -> Agent:
        """The agent for the rules that it records, or with none recorded, itself."""
        return self.for_rules(self._about.layout.rules) if self._about.layout else self

    def for_rules(self, rules: Rules) -> Agent:
        if rules not in self._seated:
            with prefix_errors(self.name):
                layout, sample = self._layout(rules), self._settings.sample
                stages = self._stages(layout)
                self._seated[rules] = player(self.name, layout, stages, self._network, sample)
        return self._seated[rules]

    def _stages(self, layout: Layout) -> list[Stage]:
        settings, stages = self._settings, list[Stage]()
        if settings.frames and settings.frames > 1:
            # VecFrameStack joins its frames end to end. FrameStackObservation gives each a row.
            padding = settings.padding or ("zero" if len(self._about.shape) == 1 else "reset")
            stages.append(Stack(settings.frames, layout.size, 0 if padding == "zero" else "reset"))
        if settings.normalize:
            size = len(settings.normalize.mean)
            if size not in (layout.size, self._network.inputs):
                raise GoFishError(
                    f"its statistics are for {size} numbers, but it takes {self._network.inputs}: "
                    "they come from another model"
                )
            stages.insert(0 if size == layout.size else 1, settings.normalize)
        return stages

    def _layout(self, rules: Rules) -> Layout:
        about, named, frames = self._about, self._settings.observation, self._settings.frames
        if (self._network.inputs, self._network.actions) != (about.inputs, about.actions):
            raise GoFishError("its weights do not fit its spaces: copy or save it again")
        if not (fitting := about.readings(rules, frames)):
            sizes = f"its {about.inputs} inputs and {about.actions} actions"
            if about.layout:
                raise GoFishError(
                    f"{sizes} are not those of {about.layout.name} under its rules ({rules}). A "
                    f"wrapper changed them, which a .zip does not keep: {AS_A_MODEL}"
                )
            raise GoFishError(
                f"{sizes} fit no observation of this game ({rules}). Play it under the rules that "
                f"it was trained on, perhaps {about.likely_rules()}"
            )
        chosen = [
            layout
            for layout, count in fitting
            if count == (frames or 1) and named in (None, layout.name)
        ]
        # With the length free, a size can fit by chance, so such a history must be named.
        if len(chosen) == 1 and (named or about.layout or _is_usual(chosen[0])):
            return chosen[0]
        unnamed = (
            f", not of {named}" if named not in {None, *(one.name for one, _ in fitting)} else ""
        )
        readings = ", or ".join(itertools.starmap(_with_cure, fitting))
        raise GoFishError(f"its {about.inputs} inputs are those of {readings}{unnamed}")


def _is_usual(layout: Layout) -> bool:
    return layout == Layout(layout.rules, layout.name)


def _with_cure(layout: Layout, frames: int) -> str:
    what = layout.name if _is_usual(layout) else f"a history of {layout.history_length} events"
    cure = f"observation={layout.name.removesuffix('-v0')}"
    if frames > 1:
        return (
            f"{frames} stacked frames of {what} (set frames={frames},{cure}, and "
            "padding=reset if Gymnasium's FrameStackObservation stacked them with its default)"
        )
    return f"{what} (one frame; set {cure})"
