"""How a table tells agents apart, so that it finds the same one after a restart."""

import dataclasses
import hashlib
import os
from pathlib import PurePath

from gofish_agents import Agent
from gofish_agents.agent import label
from gofish_agents.loading import expand, pinned, stored_file

_LONGEST_TYPED_TAG = 30
_WEIGHTS_BESIDE_A_MODEL = (".data", "_data")
"""Exporters add these to an ONNX model's name, for the file that holds its weights."""


@dataclasses.dataclass(frozen=True)
class AgentId:
    """This is what a stored table keeps of an agent, to find the very same one again."""

    source: str
    """A built-in agent's full name, an absolute path or `module:Name`, with any settings."""
    tag: str
    """What the table shows beside its seat."""
    level: str | None = None
    """The level as which it was chosen."""
    fingerprint: str | None = None
    """A hash of its files and settings, if it comes from a file. Training changes this."""


def identify(name: str, agent: Agent) -> AgentId:
    """Identify the agent that has just been loaded by this name."""
    names = [each for each in expand(name) if stored_file(each)[0]]
    if not names:
        return AgentId(pinned(name), label(agent))
    digest = hashlib.sha256()
    for each in names:
        digest.update(_contents(each))
    return AgentId(source_of(name), _tag(name, agent), fingerprint=digest.hexdigest()[:16])


def source_of(name: str) -> str:
    """Return one spelling of a name, whether it gives a run's folder or the policy in it."""
    file, settings = stored_file(name)
    if file is None:
        return name
    if file.suffix == ".py":
        return f"{os.path.abspath(file)}:{name.partition('.py:')[2]}"
    written = ",".join(f"{key}={value}" for key, value in sorted(settings.items()))
    return ":".join(filter(None, [os.path.abspath(file), written]))


def spellings(name: str) -> list[str]:
    """List the other paths by which an evaluation's record may name the same model."""
    file, settings = stored_file(name)
    if file is None or settings or file.suffix == ".py":
        return []
    return [str(path) for path in (file, file.parent) if stored_file(str(path))[0] == file]


def _contents(name: str) -> bytes:
    """Return all that decides how a stored agent plays, with each of its files as a hash."""
    file, settings = stored_file(name)
    assert file is not None
    # A model plays alike wherever it is copied to, but code may read what lies beside it.
    parts = [source_of(name)] if file.suffix == ".py" else []
    parts += [f"{key}={value}" for key, value in sorted(settings.items())]
    beside = [f"{file}{ending}" for ending in _WEIGHTS_BESIDE_A_MODEL]
    for path in filter(os.path.isfile, [str(file), *beside, *sorted(settings.values())]):
        with open(path, "rb") as opened:
            parts.append(hashlib.file_digest(opened, "sha256").hexdigest())
    return os.fsencode("\n".join(parts))


def _tag(name: str, agent: Agent) -> str:
    """Return what the user typed, unless it would show guests their folders, or not fit a seat."""
    typed = label(agent)
    file, _ = stored_file(name)
    is_code = file is not None and file.suffix == ".py"
    if is_code or not (os.path.isabs(typed) or len(typed) > _LONGEST_TYPED_TAG):
        return typed
    if file is None:  # a pattern
        return "/".join(PurePath(typed).parts[-2:])
    return (file.parent.name if file.stem == "policy" else "") or file.stem
