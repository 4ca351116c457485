"""A run's folder: its config, its checkpoints, and the guards that keep it from being lost."""

import contextlib
import importlib.metadata
import itertools
import json
import logging
import platform
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gofish_env
from gofish_agents.neural import (
    CHECKPOINT,
    CHECKPOINT_VERSION,
    MAX_FILE_BYTES,
    POLICY_FILE,
    Tensors,
    read_tensors,
    write_tensors,
)
from gofish_agents.policy_files import ONNX_POLICY_FILE
from gofish_env import GoFishError
from gofish_env.errors import NewerFormatError
from gofish_env.io import StrPath, as_path, best_effort, read_bytes, write_atomically
from gofish_train.config.training import Config
from gofish_train.runs.folder_lock import LOCK, holding

MAY_CHANGE = {
    *("steps", "device", "threads", "workers", "keep_checkpoints"),
    *("checkpoint_every", "curve_games", "exact_points", "report_games"),
}
"""The settings that a resumed run may change."""

CONFIG_FILE, ABOUT_FILE, RESULTS_FILE = "config.toml", "run.json", "results.json"
CURVE_TABLE, CURVE_PICTURE, TENSORBOARD = "curve.csv", "curve.png", "tensorboard"
_CHECKPOINTS = "checkpoints"
_REPORTS = (RESULTS_FILE, CURVE_TABLE, CURVE_PICTURE, TENSORBOARD)
_WEIGHTS = (_CHECKPOINTS, POLICY_FILE, ONNX_POLICY_FILE)
_OUTPUTS = (*_WEIGHTS, *_REPORTS)
_LIBRARIES = ("torch", "stable-baselines3", "sb3-contrib", "gymnasium", "numba", "numpy")


def versions() -> dict[str, str]:
    found = {name: importlib.metadata.version(name) for name in _LIBRARIES}
    return {"gofish-env": gofish_env.__version__, "python": platform.python_version(), **found}


class RunFolder:
    """The files of one run.

    Args:
        numbered: stand for a new folder: `path`, or else `path-2` and so on. Which one is settled
            only by `held`, so that runs that start together each get their own.
    """

    def __init__(self, path: StrPath, numbered: bool = False) -> None:
        self.path, self._unclaimed = as_path(path), numbered

    def holds_run(self) -> bool:
        files = (self.path / ABOUT_FILE, self.path / CONFIG_FILE)
        return not self._unclaimed and all(map(Path.is_file, files))

    def config(self) -> Config:
        if not self.holds_run():
            raise GoFishError(
                f"{self.path} holds no run to resume: leave out --resume to start one"
            )
        return Config.from_file(self.path / CONFIG_FILE)

    def check_resumable(self, config: Config) -> None:
        changes = self.config().differences(config).items()
        if found := [f"{key} was {a}, not {b}" for key, (a, b) in changes if key not in MAY_CHANGE]:
            raise GoFishError(
                f"{self.path} was started with other settings ({'; '.join(found)}): resume it with "
                "its own, or start a new run with start_from set to it"
            )

    def check_free(self, overwrite: bool) -> None:
        """Refuse to start where something would be lost. Other files in the folder are safe."""
        if self._unclaimed:
            return
        taken = [
            name for name in (ABOUT_FILE, CONFIG_FILE, *_OUTPUTS) if (self.path / name).exists()
        ]
        if self.holds_run() and not overwrite:
            raise GoFishError(
                f"{self.path} already holds a run: go on with --resume, replace it with "
                "--overwrite, or choose another --out"
            )
        if taken and not self.holds_run() and not self._is_half_begun(taken):
            raise GoFishError(f"{self.path} is no run, but holds {taken[0]}: choose another --out")

    def _is_half_begun(self, taken: list[str]) -> bool:
        return taken == [ABOUT_FILE] and (self.path / LOCK).exists()

    def held(self) -> contextlib.AbstractContextManager[None]:
        """Keep a second trainer out."""
        if self._unclaimed:
            self.path, self._unclaimed = _new_folder(self.path), False
        return holding(self.path, "train", _CHECKPOINTS)

    def clear(self) -> None:
        """Remove what training wrote, the checkpoints first, so that none outlives its config."""
        try:
            for name in _WEIGHTS:
                _remove(self.path / name)
        except OSError as error:
            raise GoFishError(f"cannot remove {error.filename}: {error.strerror}") from None
        for name in _REPORTS:
            with best_effort():
                _remove(self.path / name)

    def describe(self, config: Config) -> None:
        about = {"format": "gofish-run", "version": 1, "seed": config.seed, "versions": versions()}
        write_atomically(self.path / ABOUT_FILE, json.dumps(about, indent=2) + "\n")
        write_atomically(self.path / CONFIG_FILE, config.to_toml())

    def _checkpoints(self) -> list[Path]:
        """The newest first."""
        found = (self.path / _CHECKPOINTS).glob("*")
        ours = [path for path in found if re.fullmatch(r"step-\d{13}\.safetensors", path.name)]
        return sorted(ours, reverse=True)

    def _checkpoint(self, steps: int, kind: str = "step") -> Path:
        return self.path / _CHECKPOINTS / f"{kind}-{steps:013}.safetensors"

    def keep_finished(self, steps: int) -> Path:
        """Set aside the checkpoint and the results of a finished run, which is about to go on."""
        kept, results = self._checkpoint(steps, "finished"), self.path / RESULTS_FILE
        write_atomically(kept, read_bytes(self._checkpoint(steps), MAX_FILE_BYTES))
        if results.is_file():
            write_atomically(kept.with_suffix(".json"), read_bytes(results, MAX_FILE_BYTES))
        return kept

    def save_checkpoint(self, tensors: Tensors, about: Mapping[str, Any], keep: int | str) -> None:
        """Write it, and remove all but the latest `keep`, unless that is `all`."""
        path = self._checkpoint(about["steps"])
        write_tensors(path, CHECKPOINT, CHECKPOINT_VERSION, tensors, about)
        earlier = [other for other in self._checkpoints() if other <= path]
        for old in earlier[keep:] if isinstance(keep, int) else ():
            with best_effort():
                old.unlink()

    def last_checkpoint(self) -> tuple[Tensors, dict[str, Any]] | None:
        """The newest that is whole, or None if the run was stopped before its first."""
        faults = []
        for path in self._checkpoints():
            try:
                return read_tensors(path, CHECKPOINT, CHECKPOINT_VERSION)
            except NewerFormatError:
                raise
            except GoFishError as fault:
                logging.getLogger("gofish").warning("Skipping a checkpoint. %s", fault)
                faults.append(fault)
        if faults:
            raise GoFishError(
                f"no checkpoint in {self.path} is whole: start again with --overwrite"
            )
        return None


def _new_folder(stem: Path) -> Path:
    """Only one process can make a folder, so that is the test of whether its name is free."""
    try:
        stem.parent.mkdir(parents=True, exist_ok=True)
        for number in itertools.count(1):
            folder = Path(f"{stem}-{number}") if number > 1 else stem
            with contextlib.suppress(FileExistsError):
                folder.mkdir()
                break
    except OSError as error:
        raise GoFishError(f"cannot train in {stem}: {error.strerror}") from None
    return folder


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
