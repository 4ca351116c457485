"""The user's code and models that a run trains with, and the copies in the run's folder."""

import os
from pathlib import Path
from typing import Any

from gofish_agents.code_copies import CODE_FOLDER, SCRIPT, CodeCopy, checksum_of, import_copied
from gofish_agents.loading import without_settings
from gofish_agents.user_code import CODE_NAME, can_be_found
from gofish_env import GoFishError
from gofish_env.io import prefix_errors, write_atomically
from gofish_train.choosing import algorithm_class, completed
from gofish_train.config.algorithms import SELF
from gofish_train.config.objects import ObjectName, redirected, stored_names
from gofish_train.config.training import Config
from gofish_train.config.values import imported, name_of
from gofish_train.runs.opponent_copies import OpponentCopies


class RunCode:
    """The algorithm, network, reward and opponents that a config takes from the user's code.

    Each is imported once, and its source is read then, so a later edit changes nothing. The
    opponents that are models' files are copied too.

    Args:
        resumed: the folder of a run that is going on. Its copy stands in for a file that is gone.
    """

    def __init__(self, config: Config, resumed: Path | None = None) -> None:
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
        self.completed_config = completed(config, algorithm_class(config.replace(**self._objects)))
        """This is the config, with the defaults of a user's algorithm filled in."""
        self._resumed = resumed
        self._models = OpponentCopies(resumed)
        self._opponents: dict[str, list[str]] = {}
        self._opponents_folders: dict[str, str] = {}
        self.completed_config.with_opponents_renamed(self._add_opponents)

    def _add_opponents(self, setting: str, names: list[str]) -> list[str]:
        """Copy one setting's opponents, and return the names by which the run loads them."""
        self._opponents[setting] = []
        for name, stored_name in zip(names, stored_names(names), strict=True):
            with prefix_errors(setting):
                if isinstance(name, ObjectName) or name == SELF:
                    loaded = name
                elif _code_in(name):
                    loaded = redirected(stored_name, self._add_opponents_code(name))
                else:
                    loaded = self._models.add(setting, name, stored_name) or name
            self._opponents[setting].append(loaded)
        return self._opponents[setting]

    def _add_opponents_code(self, name: str) -> str:
        """Copy an agent's source. Return its name, or if the file is gone, that of the copy."""
        code = without_settings(name)
        if code not in self._opponents_folders:
            stem = f"opponent-{code.rpartition(':')[2]}"
            alike = sum(one.partition(".")[0] == stem for one in self._opponents_folders.values())
            self._opponents_folders[code] = f"{stem}.{alike + 1}" if alike else stem
        setting = self._opponents_folders[code]
        if can_be_found(code):
            self._copies[setting] = CodeCopy(code)
        elif self._resumed and (source := _copy_in(self._resumed, setting, code)):
            return os.path.abspath(self._resumed / source) + name.removeprefix(code)
        return name

    def loaded(self, config: Config) -> Config:
        """Return a config with the classes and functions, and with where each opponent is read."""
        config = config.replace(**self._objects) if self._objects else config
        return config.with_opponents_renamed(lambda setting, _: self._opponents[setting])

    def source(self, setting: str) -> str:
        """Return the name by which a policy file finds a setting's code in the run's folder."""
        return self._sources[setting]

    def checksums(self) -> dict[str, str]:
        """Return a checksum for each setting, by which ranks see that they run the same code."""
        code = {setting: checksum_of(copy.files) for setting, copy in self._copies.items()}
        return code | {key: copy.checksum for key, copy in self._models.copies.items()}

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
        self._models.write(folder)
        for setting, copy in self._copies.items():
            kept = folder / CODE_FOLDER / setting
            for name, contents in copy.files_to_keep().items():
                if not (path := kept / name).exists():
                    path.parent.mkdir(parents=True, exist_ok=True)
                    write_atomically(path, contents)


def names_code(config: Config) -> str | None:
    """Return a name in the config for which training would run code, if there is one."""
    opponents = (name for _, _, own in config.parts for name in own.opponents)
    agents = [config.start_from, *opponents]
    trusted = (name for name in agents if "trust" in name.rpartition(":")[2].lower())
    named = (name for name in agents if _code_in(name))
    return next(iter([*map(name_of, config.code.values()), *named, *trusted]), None)


def _code_in(agent: str) -> str | None:
    """Return the `file.py:Name` that an agent's name begins with, before any settings."""
    name = without_settings(agent)
    return name if CODE_NAME.fullmatch(name) and not isinstance(agent, ObjectName) else None


def _copy_in(folder: Path, setting: str, code: Any) -> str | None:
    """Return the name of the copy of a named class or function, if the folder has one."""
    if not isinstance(code, str):
        return None
    source, _, name = code.rpartition(":")
    module = source.replace(".", "/")
    files = [f"{module}.py", f"{module}/__init__.py"]
    if source.endswith(".py"):
        files = [os.path.basename(source), SCRIPT]
    paths = (f"{CODE_FOLDER}/{setting}/{file}" for file in files)
    return next((f"{path}:{name}" for path in paths if (folder / path).is_file()), None)
