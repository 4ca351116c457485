"""A run's final agent as a file, where it has a form that `load` reads back."""

import base64
import os
import shutil
import warnings
from pathlib import Path

from gofish_agents import Policy, evaluate, load
from gofish_agents.loading import AgentLike
from gofish_env import Rules

SUFFIXES = (".safetensors", ".zip", ".onnx")
MAX_BYTES = 2**26
_TRIAL_GAMES = 60


def as_message(agent: AgentLike, rules: Rules, scratch: Path) -> dict[str, str] | None:
    """A file's `suffix` and its `contents` in base64, if it plays just as the agent does.

    A model whose wrappers or settings the file would leave out does not, and so is not kept.
    """
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            path = _saved(agent, rules, scratch / "final-agent")
            if path is None or path.stat().st_size > MAX_BYTES:
                return None
            copy = (
                f"{path}:trust=true" if path.suffix == ".zip" else path
            )  # we have just written it
            ours, theirs = (
                evaluate(one, "random-v0", rules, _TRIAL_GAMES, 0) for one in (agent, copy)
            )
    except Exception:  # saving runs the code of a user's model, and must not cost the run
        return None
    if (ours.by_seat, ours.mean_books) != (theirs.by_seat, theirs.mean_books):
        return None
    return {"suffix": path.suffix, "contents": base64.b64encode(path.read_bytes()).decode()}


def _saved(agent: AgentLike, rules: Rules, stem: Path) -> Path | None:
    if isinstance(policy := load(agent, rules), Policy):
        policy.save(stem.with_suffix(".safetensors"))
        return stem.with_suffix(".safetensors")
    if isinstance(agent, str | os.PathLike):
        suffix = Path(agent).suffix.lower()
        return Path(shutil.copy(agent, stem.with_suffix(suffix))) if suffix in SUFFIXES else None
    if any(kind.__module__.startswith("stable_baselines3.") for kind in type(agent).__mro__):
        agent.save(stem.with_suffix(".zip"))
        return stem.with_suffix(".zip")
    return None
