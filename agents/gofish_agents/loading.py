"""Turning whatever names an agent into one."""

import glob
import inspect
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from gofish_agents.agent import Agent, as_agent
from gofish_agents.foreign import hub
from gofish_agents.model_files import is_model, maker_of, model_file
from gofish_agents.population import Population
from gofish_agents.user_code import CODE_NAME, import_named, wrap_user_errors
from gofish_env import GoFishError, Rules
from gofish_env.errors import brief, unknown
from gofish_env.io import Registry, as_path, clean_key, prefix_errors
from gofish_env.rules import RulesLike, as_rules

AgentLike = Any
"""This is an object with `act`, a name such as `memory:recall=0.7`, a path, or `file.py:Name`."""

MAX_NAME_LENGTH = 4096
MAX_MATCHES = 1000


class BuiltIn(NamedTuple):
    """This is an agent that ships with the package."""

    make: Callable[..., Agent]
    """This function makes the agent. Its keywords are the agent's settings."""
    summary: str


BUILT_IN: Registry[BuiltIn] = Registry("agent", {})
"""This holds the built-in agents by their full names. `catalog` fills it."""

LEVELS = {"easy": "random", "medium": "memory", "hard": "champion", "master": "search"}
"""For each level of difficulty, this names the built-in agent whose newest version plays it."""

_SETTINGS = re.compile(r":\s*([\w-]+\s*=[^:]*)$")
WILDCARD = re.compile(r"[*?]|\[.+\]")
"""This finds what makes a path a pattern."""


def load(agent: AgentLike, rules: RulesLike | None = None) -> Agent:
    """Give the agent that a name, a path or an object stands for, ready to play `rules` if given.

    `agent` is an object with `act`; a built-in name or level; a run's folder, policy or
    checkpoint; a pattern of those, which is a population; an ONNX model; a Stable-Baselines3 model
    or its `.zip`; `hf://owner/repo/file`; an OpenSpiel policy or bot; or `package.module:Name` or
    `file.py:Name`, which runs that code. Settings follow a colon.

    Raises `GoFishError` if there is no such agent, or it cannot play these rules.

    Example:
        ```python
        forgetful = gofish_agents.load("memory:recall=0.7")
        champion = gofish_agents.load("champion", gofish_env.Rules(players=4))
        ```
    """
    if isinstance(agent, os.PathLike):
        path = os.fsdecode(agent)
        loaded = _from_path(f"./{path}" if BUILT_IN.knows(path) else path, {})
    else:
        loaded = _from_name(agent) if isinstance(agent, str) else _from_object(agent)
    return loaded if rules is None else as_agent(loaded.for_rules(as_rules(rules)))


def own_rules(*agents: Agent) -> Rules:
    """Give the game to play when nobody names one: the first trained model's, or else `classic`.

    Raises `GoFishError` if that model was trained for one game, and cannot say which.
    """
    found = (agent.own_rules() for agent in agents)
    return next((rules for rules in found if rules is not None), Rules())


def split_names(names: str) -> list[str]:
    """List the agents in `a,b:x=1,y=2,c`, where `y=2` is a setting of the agent before it."""
    agents: list[str] = []
    if "," in names and _is_stored(_SETTINGS.sub("", names.strip())):
        return [names.strip()]  # the comma is in the name of a file
    for piece in names.split(","):
        if agents and _SETTINGS.search(agents[-1]) and re.fullmatch(r"\s*[\w-]+\s*=[^:]*", piece):
            agents[-1] += "," + piece
        else:
            agents.append(piece.strip())
    return agents


def expand(text: str) -> list[str]:
    """List the models that a pattern such as `runs/*` matches. Any other name gives itself."""
    name, settings = _split_settings(text.strip())
    if not _is_pattern(name):
        return [text]
    return [with_settings(match, settings) for match in _matches(name)]


def stored_file(text: str) -> tuple[Path | None, dict[str, str]]:
    """Give the file on this machine that an agent's name means, if it means one, and its settings.

    So `runs/mine` and `runs/mine/policy.safetensors` give the same file.
    """
    name, settings = _split_settings(text.strip())
    if _built_in(name) or name.startswith(hub.PREFIX):
        return None, settings
    code = CODE_NAME.fullmatch(name)
    if code and code[1].endswith(".py") and not _is_stored(name):
        name = code[1]
    return model_file(as_path(name)), settings


def pinned(text: str) -> str:
    """Give the name for a file to keep: one that means the same agent in every later release."""
    name, settings = _split_settings(text.strip())
    if built_in := _built_in(name):
        name = BUILT_IN.pinned(built_in)
        if "agent" in settings:
            settings["agent"] = pinned(settings["agent"])
    elif name.lower() in LEVELS or BUILT_IN.knows(name):
        name = f"./{name}"
    elif name.startswith(hub.PREFIX):
        with prefix_errors(name):
            name = hub.download(name).name
    else:
        return text
    return with_settings(name, settings)


def upgraded_name(text: str) -> str:
    """Pin an agent's name that was read from version 1 of any format.

    There a bare name means `v0`. There were no levels yet, so `hard` is a path.
    """
    name, settings = _split_settings(text.strip())
    if name.lower() in LEVELS:
        return with_settings(f"./{name}", settings)
    if not _built_in(name):
        return pinned(text)
    if "agent" in settings:
        settings["agent"] = upgraded_name(settings["agent"])
    return with_settings(BUILT_IN.upgraded(name), settings)


def _from_object(player: object) -> Agent:
    if hasattr(player, "act"):
        return as_agent(player)
    libraries = {kind.__module__.partition(".")[0] for kind in type(player).__mro__}
    if libraries & {"open_spiel", "pyspiel"}:
        from gofish_agents.foreign.openspiel import as_openspiel_agent

        return as_openspiel_agent(player)
    if "stable_baselines3" in libraries:
        from gofish_agents.foreign.sb3.live import as_sb3_agent

        return as_sb3_agent(player)
    return as_agent(player)


def _from_name(text: str) -> Agent:
    if len(text) > MAX_NAME_LENGTH or not text.strip() or not text.strip().isprintable():
        names = ", ".join([*BUILT_IN.short_names(), *LEVELS])
        raise GoFishError(f"{brief(text)} is not an agent's name: try one of {names}")
    name, settings = _split_settings(text.strip())
    if built_in := _built_in(name):
        maker = BUILT_IN[BUILT_IN.full_name(built_in)].make
        with prefix_errors(name.lower()):
            return _make(maker, settings)
    if name.startswith(hub.PREFIX):
        return _from_hub(name, settings)
    if _is_stored(name):
        return _from_path(name, settings)
    if _is_pattern(name):
        members = [_from_path(match, settings) for match in _matches(name)]
        return Population(_shown(name, settings), members)
    head = re.split(r"[:\s(]" if "=" in name else ":", name)[0]
    if BUILT_IN.knows(head) or (head.lower() in LEVELS and not CODE_NAME.fullmatch(name)):
        raise GoFishError(f"{brief(text)}: write settings as {head}:name=value")
    if CODE_NAME.fullmatch(name):
        return _from_code(name, settings)
    if re.search(r"[/\\.]", name):
        return _from_path(name, settings)
    raise unknown("agent", name, [*BUILT_IN.short_names(), *LEVELS])


def _built_in(name: str) -> str | None:
    """Give the built-in agent that a name means, unless it means something of the user's."""
    word = name.lower()
    if word in LEVELS:
        return None if model_file(Path(name)) else LEVELS[word]
    # A folder called `champion-v7` or `champion-latest` is the user's, unless that version exists.
    is_ours = word in BUILT_IN or word in BUILT_IN.short_names()
    return name if is_ours or (BUILT_IN.knows(name) and not _is_stored(name)) else None


def _is_stored(name: str) -> bool:
    path = os.path.expanduser(name)
    return os.path.exists(path) or os.path.isfile(f"{path}.zip")


def _is_pattern(name: str) -> bool:
    if name.startswith(hub.PREFIX) or CODE_NAME.fullmatch(name) or _is_stored(name):
        return False
    return bool(WILDCARD.search(name))


def _matches(pattern: str) -> list[str]:
    found = sorted(glob.glob(os.path.expanduser(pattern)))
    models = [path for path in found if is_model(Path(path))]
    if not models:
        raise GoFishError(f"no run, policy, checkpoint or model matches {brief(pattern)}")
    if len(models) > MAX_MATCHES:
        raise GoFishError(
            f"{brief(pattern)} matches {len(models):,} models, and a population holds at most "
            f"{MAX_MATCHES:,}: use a narrower pattern"
        )
    return models


def _split_settings(text: str) -> tuple[str, dict[str, str]]:
    found = _SETTINGS.search(text)
    if not found or _is_stored(text):
        return text, {}
    settings: dict[str, str] = {}
    for setting in found[1].split(","):
        key, equals, value = setting.partition("=")
        if not equals or clean_key(key) in settings:
            raise GoFishError(f"{brief(text)}: give each setting once, as name=value")
        settings[clean_key(key)] = value.strip()
    return text[: found.start()].strip(), settings


def without_settings(name: str) -> str:
    """Give an agent's name up to any settings, such as `:sample=true`."""
    return _SETTINGS.sub("", name.strip()).strip()


def with_settings(name: str, settings: dict[str, str]) -> str:
    """Write an agent's name with its settings, as in `memory:recall=0.7`."""
    joined = ",".join(f"{key}={value}" for key, value in settings.items())
    return f"{name}:{joined}" if settings else name


def _shown(name: str, settings: dict[str, str]) -> str:
    """Give a model's name as it was typed. Trust is left out, since each reader must give that."""
    return with_settings(name, {key: value for key, value in settings.items() if key != "trust"})


def _make(maker: Callable[..., Any], settings: dict[str, Any]) -> Agent:
    signature = inspect.signature(maker)
    parameters = signature.parameters.values()
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        for key in settings.keys() - signature.parameters.keys():
            raise unknown("setting", key, signature.parameters)
    try:
        signature.bind(**settings)
    except TypeError as error:
        raise GoFishError(f"cannot make this agent ({error}): add :name=value settings") from None
    return _from_object(maker(**settings))


def _from_hub(name: str, settings: dict[str, str]) -> Agent:
    with prefix_errors(name):
        if "trust" in settings or name.endswith(".py") or ".py:" in name:
            raise GoFishError("no code runs from the hub: download the file, and name your copy")
        file = hub.download(name)
    try:
        return _make(maker_of(file.path, _shown(file.name, settings), file.neighbour), settings)
    except GoFishError as error:
        raise type(error)(str(error).replace(str(file.path), file.name)) from None


def _from_path(name: str, settings: dict[str, str]) -> Agent:
    return _make(maker_of(as_path(name), _shown(name, settings)), settings)


def _from_code(name: str, settings: dict[str, str]) -> Agent:
    found = import_named(name)
    is_instance = hasattr(found, "act") and not isinstance(found, type)
    with prefix_errors(name):
        if (is_instance or not callable(found)) and settings:
            raise GoFishError("this is an agent already made, so it takes no settings")
        if is_instance or not callable(found):
            return _from_object(found)
        with wrap_user_errors("cannot make this agent"):
            agent = _make(found, {key: _literal(value) for key, value in settings.items()})
    if settings and agent.name == type(agent.unwrapped).__name__:  # not its own
        agent.name = with_settings(agent.name, settings)
    return agent


def _literal(text: str) -> Any:
    """Read a setting of a user's own agent as a number or a flag if it is one, and else as text."""
    for convert in (int, float):
        try:
            return convert(text)
        except ValueError:
            continue
    return {"true": True, "false": False}.get(text.lower(), text)
