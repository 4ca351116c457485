"""The user's code that a run trains with, and the copy of it in the run's folder."""

import os
from pathlib import Path
from typing import Any

from gofish_agents.code_copies import CODE_FOLDER, CodeCopy, checksum_of, import_copied
from gofish_agents.user_code import CODE_NAME, can_be_found
from gofish_env import GoFishError
from gofish_env.io import prefix_errors, write_atomically
from gofish_train.config.objects import ObjectName
from gofish_train.config.training import Config
from gofish_train.config.values import imported, name_of


class RunCode:
    """The algorithm, network, reward and opponents that a config takes from the user's code.

    Each is imported once, and its source is read then, so a later edit changes nothing.

    Args:
        resumed: the folder of a run that is going on. Its copy stands in for a file that is gone.
    """

    def __init__(self, config: Config, resumed: Path | None = None) -> None:
        self._config = config
        self._objects: dict[str, Any] = {}
        self._copies: dict[str, CodeCopy] = {}
        self._sources: dict[str, str] = {}
        for setting, code in config.code.items():
            source = _copy_in(resumed, setting, code) if resumed else None
            if resumed and source and not can_be_found(str(code)):
                with prefix_errors(setting):
                    self._objects[setting] = import_copied(resumed, source)
                self._sources[setting] = source
                continue
            self._objects[setting] = imported(setting, code)
            self._copies[setting] = copy = CodeCopy(code)
            name = name_of(code)
            if copy.main_file:
                name = f"{CODE_FOLDER}/{setting}/{copy.main_file}:{name.rpartition(':')[2]}"
            self._sources[setting] = name
        for number, name in enumerate(sorted({*_opponents_code(config)}), 1):
            with prefix_errors("opponents"):
                self._copies[f"opponent-{number}"] = CodeCopy(name)

    def loaded(self, config: Config) -> Config:
        """Return a config with the classes and functions in place of their names."""
        return config.replace(**self._objects) if self._objects else config

    def source(self, setting: str) -> str:
        """Return the name by which a policy file finds a setting's code in the run's folder."""
        return self._sources[setting]

    def checksums(self) -> dict[str, str]:
        """Return a checksum for each setting, by which ranks see that they run the same code."""
        return {setting: checksum_of(copy.files) for setting, copy in self._copies.items()}

    def check_unchanged(self, folder: Path) -> None:
        """Refuse to go on with a run that was trained with other code."""
        for setting, copy in self._copies.items():
            kept = folder / CODE_FOLDER / setting
            if changed := copy.changed_file(kept):
                raise GoFishError(
                    f"{changed} has changed since {folder} trained with it, as its {setting}. Put "
                    f"back the copy in {kept} to resume, or start a new run with start_from set "
                    "to this one"
                )

    def write(self, folder: Path) -> None:
        """Put the copy in a run's folder. What is there from the run's start stays."""
        for setting, copy in self._copies.items():
            for name, contents in copy.files.items():
                path = folder / CODE_FOLDER / setting / name
                if not path.exists():
                    path.parent.mkdir(parents=True, exist_ok=True)
                    write_atomically(path, contents)


def names_code(config: Config) -> str | None:
    """Return a name in the config for which training would run code, if there is one."""
    agents = [config.start_from, *(name for _, _, own in config.parts for name in own.opponents)]
    trusted = (name for name in agents if "trust" in name.rpartition(":")[2].lower())
    named = (name for name in agents if _code_in(name))
    return next(iter([*map(name_of, config.code.values()), *named, *trusted]), None)


def _opponents_code(config: Config) -> list[str]:
    names = (name for _, _, own in config.parts for name in own.opponents)
    return [code for name in names if (code := _code_in(name)) and can_be_found(code)]


def _code_in(agent: str) -> str | None:
    """Return the `file.py:Name` that an agent's name begins with, before any settings."""
    name, _, last = agent.strip().rpartition(":")
    name = name.strip() if "=" in last else agent.strip()
    return name if CODE_NAME.fullmatch(name) and not isinstance(agent, ObjectName) else None


def _copy_in(folder: Path, setting: str, code: Any) -> str | None:
    """Return the name of the copy of a named class or function, if the folder has one."""
    if not isinstance(code, str):
        return None
    source, _, name = code.rpartition(":")
    module = source.replace(".", "/")
    files = [f"{module}.py", f"{module}/__init__.py"]
    if source.endswith(".py"):
        files = [os.path.basename(source)]
    paths = (f"{CODE_FOLDER}/{setting}/{file}" for file in files)
    return next((f"{path}:{name}" for path in paths if (folder / path).is_file()), None)
