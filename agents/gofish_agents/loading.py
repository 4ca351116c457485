"""Turning whatever names an agent into one."""

import contextlib
import inspect
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from gofish_agents import foreign
from gofish_agents.agent import Agent, as_agent
from gofish_agents.bots import bot
from gofish_agents.bots.choosing import STRATEGIES
from gofish_agents.foreign import hub
from gofish_agents.neural import champions
from gofish_agents.neural.policy import POLICY_FILE, Policy
from gofish_agents.policy_files import ONNX_POLICY_FILE, load_file
from gofish_agents.user_code import CODE_NAME, import_named, wrap_user_errors
from gofish_env import GoFishError, Rules
from gofish_env.errors import brief, unknown
from gofish_env.io import Registry, as_path, clean_key, prefix_errors
from gofish_env.rules import RulesLike, as_rules

AgentLike = Any
"""An object with `act`, a name such as `memory:recall=0.7`, a path, or `file.py:Name`."""

MAX_NAME_LENGTH = 4096


class BuiltIn(NamedTuple):
    source: str | Callable[..., Agent]
    """A function whose arguments are the settings, or its `module:name`, to import on first use."""
    summary: str

    def maker(self) -> Any:
        return import_named(self.source) if isinstance(self.source, str) else self.source


BUILT_IN = Registry(
    "agent",
    {
        **{name: BuiltIn(bot.maker(name), one.summary) for name, one in STRATEGIES.items()},
        "search-v0": BuiltIn(
            "gofish_agents.search:search_v0", "samples hidden deals and plays them out"
        ),
        "search-v1": BuiltIn(
            "gofish_agents.search:search_v1", "champion-v1, with a search at each move"
        ),
        "search-v2": BuiltIn(
            "gofish_agents.search:search_v2", "champion-v2, with a search at each move"
        ),
        "champion-v0": BuiltIn(champions.champion_v0, "a trained policy, hardest on the bots"),
        "champion-v1": BuiltIn(
            champions.champion_v1, "eight trained policies, chosen by the rules"
        ),
        "champion-v2": BuiltIn(champions.champion_v2, "the strongest policy, for any rules"),
        "robust-v0": BuiltIn(champions.robust, "trained to be hard to exploit"),
        "cfr-v0": BuiltIn(
            "gofish_agents.cfr:cfr", "an equilibrium of a two-player small deck, by CFR+"
        ),
        "cheater-v0": BuiltIn(bot.cheater, "sees all cards; for reference only"),
    },
)

LEVELS = {"easy": "random", "medium": "memory", "hard": "champion", "master": "search"}
"""Each level of difficulty, and the built-in agent whose newest version plays it."""

FOREIGN: dict[str, str] = {
    "open_spiel": "gofish_agents.foreign.openspiel:as_openspiel_agent",
    "pyspiel": "gofish_agents.foreign.openspiel:as_openspiel_agent",
    "stable_baselines3": "gofish_agents.foreign.sb3.live:as_sb3_agent",
}
"""For objects whose class comes from another library: its top module, and the `module:function`
that makes an agent of one."""

_SETTINGS = re.compile(r":\s*([\w-]+\s*=[^:]*)$")


def load(agent: AgentLike, rules: RulesLike | None = None) -> Agent:
    """An agent, checked against `rules` if they are given.

    `agent` is an object with `act`; a built-in name or level; a run's folder, policy or
    checkpoint; an ONNX model; a Stable-Baselines3 model or its `.zip`; `hf://owner/repo/file`; an
    OpenSpiel policy or bot; or `package.module:Name` or `file.py:Name`, which runs that code.
    Settings follow a colon, as in `memory:recall=0.7` or `runs/a:sample=true`.
    """
    if isinstance(agent, os.PathLike):
        loaded = _from_path(as_path(agent), {})
    else:
        loaded = _from_name(agent) if isinstance(agent, str) else _from_object(agent)
    return loaded if rules is None else as_agent(loaded.for_rules(as_rules(rules)))


def split_names(names: str) -> list[str]:
    """The agents in `a,b:x=1,y=2,c`. A piece such as `y=2` is a setting of the agent before it."""
    agents: list[str] = []
    if "," in names and _is_stored(os.path.expanduser(_SETTINGS.sub("", names.strip()))):
        return [names.strip()]  # the comma is in the name of a file
    for piece in names.split(","):
        if agents and _SETTINGS.search(agents[-1]) and re.fullmatch(r"\s*[\w-]+\s*=[^:]*", piece):
            agents[-1] += "," + piece
        else:
            agents.append(piece.strip())
    return agents


def pinned(text: str, bare: str = "latest") -> str:
    """The name for a file to keep: one that means the same agent in every later release.

    Args:
        bare: the version that a bare name means. Version 1 of every format needs `v0`. It had no
            levels either, so there `hard` is a path.
    """
    name, settings = _split_settings(text.strip())
    if built_in := _built_in(name, levels=bare == "latest"):
        name = BUILT_IN.pinned(built_in, bare)
        if "agent" in settings:
            settings["agent"] = pinned(settings["agent"], bare)
    elif name.lower() in LEVELS or BUILT_IN.knows(name):
        name = f"./{name}"
    elif name.startswith(hub.PREFIX):
        with prefix_errors(name):
            name = hub.download(name).name
    else:
        return text
    return f"{name}:{_joined(settings)}" if settings else name


def policy_in(folder: Path) -> Path | None:
    """The policy of a run's folder, if it has one."""
    files = (folder / name for name in (POLICY_FILE, ONNX_POLICY_FILE))
    return next(filter(os.path.exists, files), None)


def own_rules(agent: Agent) -> Rules:
    """The game to play when nobody names one: a trained model's own, and otherwise `classic`.

    Raises `GoFishError` for a model that was trained for one game, and cannot say which.
    """
    # In a user's agent, these names may mean anything.
    is_model = isinstance(agent, Policy) or type(agent).__module__.startswith(foreign.__name__)
    if is_model and getattr(agent, "needs_rules", False):
        raise GoFishError(
            f"{agent.name} does not record its rules, and fits several games: name those that it "
            'was trained on, as in --rules classic or rules="classic"'
        )
    rules = getattr(agent, "rules", None) if is_model else None
    return rules if isinstance(rules, Rules) else Rules()


def _from_object(player: object) -> Agent:
    if not hasattr(player, "act"):
        for kind in type(player).__mro__:
            if adapter := FOREIGN.get(kind.__module__.partition(".")[0]):
                return as_agent(import_named(adapter)(player))
    return as_agent(player)


def _from_name(text: str) -> Agent:
    if len(text) > MAX_NAME_LENGTH or not text.strip() or not text.strip().isprintable():
        names = ", ".join([*BUILT_IN.short_names(), *LEVELS])
        raise GoFishError(f"{brief(text)} is not an agent's name: try one of {names}")
    name, settings = _split_settings(text.strip())
    if built_in := _built_in(name):
        maker = BUILT_IN[BUILT_IN.full_name(built_in)].maker()
        with prefix_errors(name.lower()):
            return _make(maker, settings)
    if name.startswith(hub.PREFIX):
        return _from_hub(name, settings)
    name = os.path.expanduser(name)
    if _is_stored(name):
        return _from_path(Path(name), settings)
    head = re.split(r"[:\s(]" if "=" in name else ":", name)[0]
    if BUILT_IN.knows(head) or (head.lower() in LEVELS and not CODE_NAME.fullmatch(name)):
        raise GoFishError(f"{brief(text)}: write settings as {head}:name=value")
    if CODE_NAME.fullmatch(name):
        return _from_code(name, settings)
    if re.search(r"[/\\.]", name):
        return _from_path(Path(name), settings)
    raise unknown("agent", name, [*BUILT_IN.short_names(), *LEVELS])


def _built_in(name: str, levels: bool = True) -> str | None:
    """The built-in agent that a name means, unless it means something of the user's."""
    word = name.lower()
    if word in LEVELS:
        is_theirs = os.path.isfile(name) or os.path.isfile(f"{name}.zip") or policy_in(Path(name))
        return LEVELS[word] if levels and not is_theirs else None
    # A folder called `champion-v7` or `champion-latest` is the user's, unless that version exists.
    is_ours = word in (*BUILT_IN, *BUILT_IN.short_names())
    return name if is_ours or (BUILT_IN.knows(name) and not _is_stored(name)) else None


def _is_stored(name: str) -> bool:
    """Stable-Baselines3 adds `.zip` to a name when it saves, and when it loads."""
    return os.path.exists(name) or os.path.isfile(f"{name}.zip")


def _is_zip(path: Path) -> bool:
    """It adds nothing to a name with a dot, such as `ppo_lr0.001`, so the first bytes must tell."""
    if os.path.isfile(path) and path.suffix.lower() != ".zip":
        with contextlib.suppress(OSError), path.open("rb") as file:
            return file.read(4) == b"PK\x03\x04"
    return path.suffix.lower() == ".zip"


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


def _joined(settings: dict[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in settings.items())


def _make(maker: Callable[..., Any], settings: dict[str, Any], *args: Any) -> Agent:
    signature = inspect.signature(maker)
    parameters = list(signature.parameters.values())[len(args) :]
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        for key in settings.keys() - (known := [parameter.name for parameter in parameters]):
            raise unknown("setting", key, known)
    try:
        signature.bind(*args, **settings)
    except TypeError as error:
        raise GoFishError(f"cannot make this agent ({error}): add :name=value settings") from None
    return _from_object(maker(*args, **settings))


def _from_hub(name: str, settings: dict[str, str]) -> Agent:
    with prefix_errors(name):
        if "trust" in settings or name.endswith(".py") or ".py:" in name:
            raise GoFishError("no code runs from the hub: download the file, and name your copy")
        file = hub.download(name)
    try:
        agent = _from_path(file.path, settings, file.neighbour)
    except GoFishError as error:
        raise type(error)(str(error).replace(str(file.path), file.name)) from None
    agent.name = agent.name.replace(str(file.path), file.name)
    return agent


def _from_path(
    path: Path, settings: dict[str, str], find_weights: Callable[[str], Path] | None = None
) -> Agent:
    if policy := policy_in(path):
        path = policy
    elif not os.path.isfile(path) and os.path.isfile(f"{path}.zip"):
        path = Path(f"{path}.zip")
    elif os.path.isdir(path):
        raise GoFishError(
            f"{path} holds no {POLICY_FILE} or {ONNX_POLICY_FILE}: name a run's folder or a "
            "policy file"
        )
    if path.suffix == ".py":
        raise GoFishError(f"name the agent in {path} too, as {path}:Name")
    if path.suffix.lower() == ".onnx":
        load_onnx = import_named("gofish_agents.foreign.onnx.models:load_onnx")
        return _make(load_onnx, settings, path, find_weights)
    if _is_zip(path):
        return _make(import_named("gofish_agents.foreign.sb3.archives:load_zip"), settings, path)
    return _make(load_file, settings, path)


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
    if settings and agent.name == type(getattr(agent, "player", agent)).__name__:  # not its own
        agent.name += f":{_joined(settings)}"
    return agent


def _literal(text: str) -> Any:
    """A setting for a user's own agent: a number or a flag if it reads as one, or else text."""
    for convert in (int, float):
        try:
            return convert(text)
        except ValueError:
            continue
    return {"true": True, "false": False}.get(text.lower(), text)
