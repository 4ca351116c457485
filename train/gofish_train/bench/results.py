"""Runs' raw numbers, as CSV: one row for each time that a run was scored."""

import csv
import io
import logging
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from gofish_env import GoFishError
from gofish_env._input.files import blaming, check_version, read_text, write_atomically

VERSION = 1
MAX_FILE_BYTES = 2**28
SHIPPED = Path(__file__).with_name("shipped")
"""Each file there is the `runs.csv` of a benchmark of the baselines."""


class Row(NamedTuple):
    version: int
    run: str
    """The run's fingerprint."""
    algorithm: str
    task: str
    seed: int
    final: int
    """1 for the agent that the algorithm returned, and 0 for a point on its curve."""
    steps: int
    seconds: float
    """Wall time spent training, without the time spent scoring."""
    cpu_seconds: float
    score: float
    measure: str
    value: float
    low: float
    high: float
    games: int
    deals: str
    budget: int
    settings: str
    machine: str
    """The processor and the libraries' versions, in a final row."""


Curve = Sequence[Row]
"""A finished run's rows, which end with its final one."""


def write_rows(path: Path, rows: Iterable[Row]) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([Row._fields, *rows])
    write_atomically(path, text.getvalue())


def read_curves(path: Path) -> dict[str, Curve]:
    """A file's runs, by fingerprint. Raises `GoFishError` if it is damaged or newer."""
    text, kinds = read_text(path, MAX_FILE_BYTES), Row.__annotations__.values()
    curves: dict[str, Curve] = {}
    rows: list[Row] = []
    with blaming(path):
        try:
            header, *lines = csv.reader(io.StringIO(text))
            for line in lines:
                check_version(int(line[0]), VERSION)
                rows.append(Row(*(kind(cell) for kind, cell in zip(kinds, line, strict=True))))
                if not math.isfinite(rows[-1].score) or rows[-1].run != rows[0].run:
                    raise ValueError
                if rows[-1].final:
                    curves[rows[-1].run], rows = rows, []
            if rows or not curves or tuple(header) != Row._fields or not text.endswith("\n"):
                raise ValueError
        except GoFishError:
            raise
        except (ValueError, IndexError, csv.Error):
            raise GoFishError("not a whole file of benchmark results") from None
    return curves


def shipped_curves() -> dict[str, Curve]:
    files = sorted(SHIPPED.glob("*.csv"))
    return {run: curve for file in files for run, curve in read_curves(file).items()}


class Folder:
    """A benchmark's folder. Each run has a file of its own, so a kill can lose no finished one."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def claim(self) -> None:
        """Refuse a folder that cannot be written, or whose files would be replaced."""
        mark = self.path / ".gofish-bench"
        outputs = ("runs.csv", "scores.csv", "report.md", "steps.png", "seconds.png", "scores.png")
        for name in (name for name in outputs if not mark.exists() and (self.path / name).exists()):
            raise GoFishError(
                f"{self.path} is no benchmark, but holds {name}: choose another --out"
            )
        write_atomically(mark, f"{VERSION}\n")

    def finished(self, run: str) -> Curve | None:
        path = self.path / "finished" / f"{run}.csv"
        try:
            return read_curves(path).get(run) if path.exists() else None
        except GoFishError as error:
            if "upgrade gofish-env" in str(error):
                raise
            logging.getLogger("gofish").warning("%s. That run will be done again.", error)
            return None

    def keep(self, curve: Curve) -> None:
        write_rows(self.path / "finished" / f"{curve[0].run}.csv", curve)
        self.failure_file(curve[0].run).unlink(missing_ok=True)

    def failure_file(self, run: str) -> Path:
        return self.path / "failed" / f"{run}.txt"
