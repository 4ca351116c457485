"""The folder that `gofish train --seeds` makes, which holds a run's folder for each seed."""

from pathlib import Path

from gofish_train.runs.folder import RunFolder


def seed_folder(home: Path, seed: int) -> RunFolder:
    """Return the folder of one seed's run."""
    return RunFolder(home / f"seed-{seed}")


def seeds_in(home: Path) -> list[int]:
    """List the seeds that have a folder in `home`, whether or not they have begun to train."""
    names = (path.name.removeprefix("seed-") for path in home.glob("seed-*/"))
    return sorted(int(name) for name in names if name.isdecimal())


def begun_in(home: Path) -> list[RunFolder]:
    """List the folders of the seeds in `home` that have begun to train."""
    folders = (seed_folder(home, seed) for seed in seeds_in(home))
    return [folder for folder in folders if folder.holds_run()]
