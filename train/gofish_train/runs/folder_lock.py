"""Keeping a second process out of a folder of results."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import filelock

from gofish_env import GoFishError
from gofish_env.io import SCRATCH

LOCK = ".lock"


@contextlib.contextmanager
def holding(folder: Path, work: str, *subfolders: str) -> Iterator[None]:
    """Make `folder` and hold it. The system frees the lock if this process is killed.

    Args:
        work: a verb for messages, such as "train".
        subfolders: where else to sweep up the scratch files of a process that was killed.
    """
    lock = filelock.FileLock(folder / LOCK, timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise GoFishError(f"cannot {work} in {folder}: another process is using it") from None
    except OSError as error:
        raise GoFishError(f"cannot {work} in {folder}: {error.strerror}") from None
    try:
        for name in ("", *subfolders):
            for scrap in (folder / name).glob(f"{SCRATCH}*"):
                with contextlib.suppress(OSError):
                    scrap.unlink()
        yield
    finally:
        lock.release()
