"""The copies of its opponents' models that a run keeps, so that retraining one changes no run."""

import contextlib
import functools
import hashlib
import json
import logging
import os
from pathlib import Path
from typing import NamedTuple

from gofish_agents.code_copies import CODE_FOLDER, files_in
from gofish_agents.files import CHECKPOINTS_FOLDER
from gofish_agents.loading import stored_file, with_settings, without_settings
from gofish_env import GoFishError
from gofish_env.io import check_version, prefix_errors, reading, write_atomically
from gofish_train.config.objects import ObjectName, redirected

OPPONENTS_FOLDER = "opponent-copy"
_VERSION = 1
_INDEX = "index.json"
_STATISTICS = "copied-statistics.pkl"


class ModelCopy(NamedTuple):
    """The copy of one model is the file `main_file`, in a folder that is named by `checksum`."""

    checksum: str
    main_file: str


class OpponentCopies:
    """These are a run's opponents that are files. A resumed run plays its own copy of each.

    Args:
        resumed: the folder of a run that is going on.

    Attributes:
        copies: the copy of each model that `add` has met, by its setting and its stored name.
    """

    def __init__(self, resumed: Path | None) -> None:
        self.copies: dict[str, ModelCopy] = {}
        self._resumed = resumed
        self._stored = stored_copies(resumed) if resumed else {}
        self._unwritten: dict[str, bytes] = {}

    def add(self, setting: str, name: str, stored_name: str) -> ObjectName | None:
        """Read the model that a name means, and return the name to load it by, if it is a file."""
        file, settings = stored_file(name)
        shown = {key: value for key, value in settings.items() if key != "trust"}
        label = with_settings(without_settings(stored_name), shown)
        key = f"{setting}: {stored_name}"
        if self._resumed and key in self._stored:
            copy = self.copies[key] = self._stored[key]
            _warn_of_change(copy, file, settings, label)
            if "normalize" in settings:
                settings["normalize"] = _STATISTICS
            path = self._resumed / OPPONENTS_FOLDER / copy.checksum / copy.main_file
            return redirected(stored_name, with_settings(os.path.abspath(path), settings), label)
        if file:
            files = _files_of(file, settings)
            copy = self.copies[key] = ModelCopy(_checksum(files), file.name)
            self._unwritten |= {f"{copy.checksum}/{path}": data for path, data in files.items()}
            return redirected(stored_name, name, label)
        inner = settings.get("agent")  # as in `search:agent=runs/first`
        if inner and (copied := self.add(setting, inner, inner)):
            source = with_settings(without_settings(name), settings | {"agent": copied.value})
            return redirected(stored_name, source, label)
        return None

    def write(self, run: Path) -> None:
        """Put the new copies in a run's folder, and then the index that names them."""
        if not self._unwritten:
            return
        models = self._stored | self.copies
        index = {"format": "gofish-opponents", "version": _VERSION, "models": models}
        for name, contents in (self._unwritten | {_INDEX: json.dumps(index).encode()}).items():
            path = run / OPPONENTS_FOLDER / name
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, contents)
        self._unwritten = {}


def stored_copies(run: Path) -> dict[str, ModelCopy]:
    """Return the copies in a run's folder, by their settings and their stored names."""
    path = run / OPPONENTS_FOLDER / _INDEX
    if not path.exists():
        return {}
    try:
        index = json.loads(_read(path))
        with prefix_errors(path):
            check_version(index["version"], _VERSION)
        return {key: ModelCopy(*one) for key, one in index["models"].items()}
    except GoFishError:
        raise
    except (ValueError, TypeError, KeyError):
        raise GoFishError(f"{path} is damaged: delete it, to read the opponents again") from None


def _warn_of_change(
    copy: ModelCopy, original: Path | None, settings: dict[str, str], label: str
) -> None:
    with contextlib.suppress(GoFishError):  # a damaged original must not stop the run
        if original and _checksum(_files_of(original, settings)) != copy.checksum:
            logging.getLogger("gofish").warning(
                "%s has changed since the run began, so the run goes on with its own copy.", label
            )


def _files_of(model: Path, settings: dict[str, str]) -> dict[str, bytes]:
    """Read a model, and all beside it that it needs to play."""
    files = {model.name: _read(model)}
    if model.suffix.lower() == ".onnx":
        from gofish_agents.foreign.onnx import external_weights, models  # these load slowly

        find = functools.partial(external_weights.file_beside, model)
        whole = external_weights.with_weights_inside(files[model.name], find, models.MAX_BYTES)
        files[model.name] = whole
    if "trust" in settings:  # it may be a module that plays from its run's copy of the source
        run = model.parent.parent if model.parent.name == CHECKPOINTS_FOLDER else model.parent
        source = files_in(run / CODE_FOLDER / "network")
        files |= {f"{CODE_FOLDER}/network/{name}": data for name, data in source.items()}
    if statistics := settings.get("normalize"):
        here = Path(statistics).expanduser()
        files[_STATISTICS] = _read(here if here.is_file() else model.parent / statistics)
    return files


def _read(path: Path) -> bytes:
    with reading(path) as file:
        return bytes(file.read())


def _checksum(files: dict[str, bytes]) -> str:
    each = sorted((name, hashlib.sha256(data).hexdigest()) for name, data in files.items())
    return hashlib.sha256(repr(each).encode()).hexdigest()[:16]
