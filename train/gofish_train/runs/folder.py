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
from gofish_agents.code_copies import CODE_FOLDER, checksum_of, files_in
from gofish_agents.files import (
    CHECKPOINTS_FOLDER,
    ONNX_POLICY_FILE,
    POLICY_FILE,
    POLICY_GROUP,
    Tensors,
    read_checkpoint,
    read_policy,
    write_checkpoint,
    write_policy,
)
from gofish_env import GoFishError
from gofish_env.errors import NewerFormatError
from gofish_env.io import StrPath, as_path, best_effort, replacing, write_atomically
from gofish_train.config.training import Config
from gofish_train.runs.folder_lock import LOCK, holding
from gofish_train.runs.opponent_copies import OPPONENTS_FOLDER, stored_copies

MAY_CHANGE = {
    *("steps", "device", "threads", "workers", "keep_checkpoints"),
    *("checkpoint_every", "eval_opponents", "curve_games", "exact_points", "report_games"),
}
"""A resumed run may change these settings."""

CONFIG_FILE = "config.toml"
ABOUT_FILE = "run.json"
RESULTS_FILE = "results.json"
CURVE_TABLE = "curve.csv"
CURVE_PICTURE = "curve.png"
TENSORBOARD = "tensorboard"
_REPORTS = (RESULTS_FILE, CURVE_TABLE, CURVE_PICTURE, TENSORBOARD)
_WEIGHTS = (CHECKPOINTS_FOLDER, POLICY_FILE, ONNX_POLICY_FILE, CODE_FOLDER, OPPONENTS_FOLDER)
_OUTPUTS = (*_WEIGHTS, *_REPORTS)
_LIBRARIES = ("torch", "stable-baselines3", "sb3-contrib", "gymnasium", "numba", "numpy")


def versions() -> dict[str, str]:
    """Return the version of each library that a run's results depend on."""
    found = {name: importlib.metadata.version(name) for name in _LIBRARIES}
    return {"gofish-env": gofish_env.__version__, "python": platform.python_version(), **found}


class RunFolder:
    """The files of one run.

    Args:
        numbered: stand for a new folder: `path`, or else `path-2` and so on. Which one is settled
            only by `held`, so that runs that start together each get their own.
    """

    def __init__(self, path: StrPath, numbered: bool = False) -> None:
        self.path = as_path(path)
        self._unclaimed = numbered

    def holds_run(self) -> bool:
        """Return whether a run has begun here."""
        files = (self.path / ABOUT_FILE, self.path / CONFIG_FILE)
        return not self._unclaimed and all(map(Path.is_file, files))

    def config(self) -> Config:
        """Read the run's config. This runs none of the code that it names."""
        if not self.holds_run():
            raise GoFishError(
                f"{self.path} holds no run to resume: leave out --resume to start one"
            )
        return Config.from_file(self.path / CONFIG_FILE)

    def check_resumable(self, config: Config) -> None:
        """Refuse a config that would make this another run."""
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
        names = (ABOUT_FILE, CONFIG_FILE, *_OUTPUTS)
        taken = [name for name in names if (self.path / name).exists()]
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
            self.path = _new_folder(self.path)
            self._unclaimed = False
        return holding(self.path, "train", CHECKPOINTS_FOLDER)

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
        """Write the config and the libraries' versions, which make the folder a run."""
        about = {"format": "gofish-run", "version": 1, "seed": config.seed, "versions": versions()}
        write_atomically(self.path / ABOUT_FILE, json.dumps(about, indent=2) + "\n")
        write_atomically(self.path / CONFIG_FILE, config.to_toml())

    def _checkpoints(self) -> list[Path]:
        """Return the checkpoints' paths, with the newest first."""
        found = (self.path / CHECKPOINTS_FOLDER).glob("*")
        ours = [path for path in found if re.fullmatch(r"step-\d{13}\.safetensors", path.name)]
        return sorted(ours, reverse=True)

    def _checkpoint(self, steps: int, kind: str = "step") -> Path:
        return self.path / CHECKPOINTS_FOLDER / f"{kind}-{steps:013}.safetensors"

    def keep_finished(self, steps: int) -> Path:
        """Set aside the checkpoint and the results of a finished run, which is about to go on."""
        kept = self._checkpoint(steps, "finished")
        copies = {
            kept: self._checkpoint(steps),
            kept.with_suffix(".json"): self.path / RESULTS_FILE,
        }
        for copy, original in copies.items():
            if original.is_file():
                with replacing(copy) as scratch:
                    shutil.copyfile(original, scratch)
        return kept

    def save_checkpoint(self, tensors: Tensors, about: Mapping[str, Any], keep: int | str) -> None:
        """Write a checkpoint, and remove all but the latest `keep`, unless that is `all`."""
        path = self._checkpoint(about["steps"])
        write_checkpoint(path, tensors, about)
        earlier = [other for other in self._checkpoints() if other <= path]
        for old in earlier[keep:] if isinstance(keep, int) else ():
            with best_effort():
                old.unlink()

    def write_policy(self, tensors: Tensors, about: Mapping[str, Any]) -> None:
        """Write the policy that a checkpoint holds, so that no code has a part in it."""
        if ONNX_POLICY_FILE in tensors:
            write_atomically(self.path / ONNX_POLICY_FILE, tensors[ONNX_POLICY_FILE].tobytes())
            (self.path / POLICY_FILE).unlink(missing_ok=True)
            return
        names = (name for name in tensors if name.startswith(POLICY_GROUP))
        weights = {name.removeprefix(POLICY_GROUP): tensors[name] for name in names}
        described = {key: about[key] for key in ("policy", "network", "module") if key in about}
        write_policy(self.path / POLICY_FILE, weights, described)
        (self.path / ONNX_POLICY_FILE).unlink(missing_ok=True)

    def restore_policy(self) -> None:
        """Write the last checkpoint's policy, unless the folder's own is from that step."""
        saved = self.last_checkpoint()
        assert saved
        with contextlib.suppress(GoFishError):
            stored = read_policy(self.path / POLICY_FILE)
            if stored.description.provenance.get("steps") == saved[1]["steps"]:
                return
        self.write_policy(*saved)

    def policy_file(self) -> Path:
        """Return the path of the run's policy, which is an ONNX model for a user's network."""
        onnx = self.path / ONNX_POLICY_FILE
        return onnx if onnx.exists() else self.path / POLICY_FILE

    def code_checksums(self) -> dict[str, str]:
        """Return a checksum of the run's copy of each piece of code, and of each opponent."""
        copies = sorted((self.path / CODE_FOLDER).glob("*/"))
        models = {key: copy.checksum for key, copy in stored_copies(self.path).items()}
        return {copy.name: checksum_of(files_in(copy)) for copy in copies} | models

    def last_checkpoint(self, prefix: str = "") -> tuple[Tensors, dict[str, Any]] | None:
        """Read the newest whole checkpoint, or return None if the run was stopped before its first.

        Args:
            prefix: only the tensors whose names begin with this are kept in memory.
        """
        faults = []
        for path in self._checkpoints():
            try:
                return read_checkpoint(path, prefix)
            except NewerFormatError:
                raise
            except GoFishError as fault:
                logging.getLogger("gofish").warning("Skipping a checkpoint. %s", fault)
                faults.append(fault)
        if faults:
            raise GoFishError(
                f"no checkpoint in {self.path} can be read ({faults[0]}). Copy them again if you "
                "can, or start a new run with start_from set to this one"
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
