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
    """Return the `suffix` and base64 `contents` of a file that plays just as the agent does.

    A model whose wrappers or settings a file would leave out has no such file, and gives None.
    """
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            path = _saved(agent, rules, scratch / "final-agent")
            if path is None or path.stat().st_size > MAX_BYTES:
                return None
            # The archive can be trusted, since we have just written it.
            copy = f"{path}:trust=true" if path.suffix == ".zip" else path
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
