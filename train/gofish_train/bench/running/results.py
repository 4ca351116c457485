"""Runs' raw numbers, as CSV: one row for each time that a run was scored."""

import contextlib
import csv
import functools
import io
import json
import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gofish_env import GoFishError
from gofish_env.errors import NewerFormatError
from gofish_env.io import (
    as_count,
    as_number,
    best_effort,
    check_version,
    clean_key,
    prefix_errors,
    read_text,
    write_atomically,
)
from gofish_train.runs.folder_lock import holding

VERSION = 1
MAX_FILE_BYTES = 2**28
SHIPPED = Path(__file__).parents[1] / "shipped"
"""Each file there is the `runs.csv` of a benchmark of the baselines, whole or in part.

To ship results, copy one there. Later commands count its runs as finished.
"""

PICTURES = ("steps", "seconds", "scores", "profiles")
FOLDER_VERSION = 2
"""In version 1, shipped runs that this release no longer has are in `runs.csv` alone."""

_HEADER = ("version", "algorithm", "budget")
_NOT_WHOLE = "not a whole file of benchmark results"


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
    plays: str = ""
    """How the agent chose when it was scored."""


Curve = Sequence[Row]
"""A finished run's rows, which end with its final one."""


def as_csv(rows: Iterable[Row]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([Row._fields, *rows])
    return text.getvalue()


def read_curves(path: Path) -> dict[str, Curve]:
    """A file's runs, by fingerprint. Raises `GoFishError` if it is damaged or newer."""
    text = read_text(path, MAX_FILE_BYTES)
    curves: dict[str, Curve] = {}
    rows: list[Row] = []
    with prefix_errors(path):
        for row in _rows(text):
            if rows and row.run != rows[0].run:
                break
            rows.append(row)
            if row.final:
                curves[row.run], rows = rows, []
        if rows or not curves:
            raise GoFishError(f"{_NOT_WHOLE}: a run's rows must end with its final one")
    return curves


def _rows(text: str) -> Iterator[Row]:
    """As we wrote them, or as a spreadsheet saved them again. Columns are found by their names."""
    rows = text.split("\n")
    headers = (n for n, row in enumerate(rows) if all(word in row.lower() for word in _HEADER))
    above = next(headers, None)
    if above is None:
        raise GoFishError(f"{_NOT_WHOLE}: it has no header row with {', '.join(_HEADER)}")
    try:
        separator = csv.Sniffer().sniff(rows[above], ",;\t").delimiter
        lines = csv.reader(rows[above:], delimiter=separator, strict=True)
        header = [clean_key(name).replace(" ", "_") for name in next(lines)]
        for name in Row._fields:
            if header.count(name) > 1:
                raise GoFishError(f"it has two columns called {name}")
        for line in (line for line in lines if "".join(line).strip()):
            with prefix_errors(f"line {above + lines.line_num}"):
                if any(cell.strip() for cell in line[len(header) :]):
                    raise GoFishError("it has more cells than the header")
                cells = {name: cell.strip() for name, cell in zip(header, line, strict=False)}
                yield _row(cells, decimal_comma=separator == ";")
    except csv.Error as error:
        raise GoFishError(f"{_NOT_WHOLE}: {error}") from None


def _row(cells: dict[str, str], decimal_comma: bool) -> Row:
    """A column that was added after the file was written takes its default."""
    check_version(cells.get("version"), VERSION)
    if cells.get("final") == "0":
        cells.setdefault("machine", "")  # some programs drop the empty cells at a row's end
    values: dict[str, Any] = {}
    for name, kind in Row.__annotations__.items():
        if name not in cells:
            if name not in Row._field_defaults:
                raise GoFishError(f"{_NOT_WHOLE}: there is no {name}")
        elif kind is int:
            values[name] = as_count(name, cells[name], 0, 1 if name == "final" else 2**63)
        elif kind is float:
            number = cells[name].replace(",", ".") if decimal_comma else cells[name]
            values[name] = as_number(name, number, 0 if "seconds" in name else -1e12, 1e12)
        else:
            values[name] = cells[name]
    return Row(**values)


@functools.cache
def shipped_curves() -> dict[str, Curve]:
    files = sorted(SHIPPED.glob("*.csv"))
    return {run: curve for file in files for run, curve in read_curves(file).items()}


class Folder:
    """A benchmark's folder. Each run has a file of its own, so a kill can lose no finished one."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Refuse a folder that cannot be written, is in use, or whose files would be replaced."""
        mark = self.path / ".gofish-bench"
        outputs: tuple[str, ...] = ("runs.csv", "scores.csv", "report.md", "tables.tex")
        outputs += tuple(f"{name}.{kind}" for name in PICTURES for kind in ("png", "pdf"))
        for name in (name for name in outputs if not mark.exists() and (self.path / name).exists()):
            raise GoFishError(
                f"{self.path} is no benchmark, but holds {name}: choose another --out"
            )
        with holding(self.path, "run a benchmark", "finished", "failed", "agents"):
            with prefix_errors(mark):
                version = mark.exists() and check_version(read_text(mark, 100), FOLDER_VERSION)
            if version == 1:
                self._migrate()
            write_atomically(mark, f"{FOLDER_VERSION}\n")
            yield

    def _migrate(self) -> None:
        path = self.path / "runs.csv"
        if not path.exists() or "\n" not in read_text(path, MAX_FILE_BYTES).strip():
            return
        try:
            reported = read_curves(path)
        except GoFishError as error:  # it may hold the only copy of some runs
            raise GoFishError(f"{error}. Mend that file, or move it away") from None
        for run in reported.keys() - shipped_curves().keys():
            if not self._file(run, ".csv").exists():
                self.keep(reported[run], {})

    def _file(self, run: str, suffix: str) -> Path:
        return self.path / "finished" / f"{Path(run).name}{suffix}"

    def finished(self, run: str) -> Curve | None:
        path = self._file(run, ".csv")
        try:
            return read_curves(path).get(run) if path.exists() else None
        except NewerFormatError:
            raise
        except GoFishError as error:
            logging.getLogger("gofish").warning("%s. That run will be done again.", error)
            return None

    def dependencies(self, run: str) -> dict[str, str]:
        """A finished run's, if they were kept. A damaged list counts as one that has changed."""
        if not (path := self._file(run, ".json")).exists():
            return {}
        try:
            return {f"{kind}:{name}": one for kind, name, one in json.loads(read_text(path, 2**26))}
        except (ValueError, TypeError, RecursionError):
            return {f"file:{path}": "damaged"}

    def set_aside(self, run: str) -> None:
        """Move a run's files to `outdated/`, before it is kept anew."""
        aside = self.path / "outdated" / f"{run}-{time.time_ns()}"
        agents = self.path.glob(f"agents/{run}.*")
        with best_effort():
            aside.mkdir(parents=True)
            for path in (self._file(run, ".csv"), self._file(run, ".json"), *agents):
                path.rename(aside / path.name)

    def keep(self, curve: Curve, dependencies: dict[str, str]) -> None:
        if listed := [[*key.split(":", 1), state] for key, state in dependencies.items()]:
            write_atomically(self._file(curve[0].run, ".json"), json.dumps(listed))
        write_atomically(self._file(curve[0].run, ".csv"), as_csv(curve))
        with best_effort():
            self.failure_file(curve[0].run).unlink(missing_ok=True)

    def keep_agent(self, run: str, suffix: str, contents: bytes) -> None:
        with best_effort():
            write_atomically(self.path / "agents" / f"{run}{suffix}", contents)

    def agent_files(self) -> dict[str, Path]:
        """By fingerprint."""
        return {path.stem: path for path in self.path.glob("agents/*")}

    def failure_file(self, run: str) -> Path:
        return self.path / "failed" / f"{run}.txt"
