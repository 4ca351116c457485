"""A benchmark's results as plain data, and the CSV files that hold them."""

import csv
import dataclasses
import functools
import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import scipy.stats

from gofish_env import GoFishError
from gofish_env.io import as_count, as_number, check_version, clean_key, prefix_errors, read_text
from gofish_train.bench.tasks.suite import CONTROLS, UNTRAINED

VERSION = 1
MAX_FILE_BYTES = 2**28
SHIPPED = Path(__file__).parents[1] / "shipped"
"""Each file there is the `runs.csv` of a benchmark of the baselines, whole or in part.

To ship results, copy one there. Later commands count its runs as finished.
"""

_HEADER = ("version", "algorithm", "budget")
_NOT_WHOLE = "not a whole file of benchmark results"


class Row(NamedTuple):
    """One scoring of one run, which is one line of a CSV file."""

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
    """How the agent chose when it was scored. A formula gives its weights here."""
    hidden_hands: int = 0
    """1 if the algorithm had asked for the hidden hands in training."""


Curve = Sequence[Row]
"""A finished run's rows, which end with its final one."""


class RunResult(NamedTuple):
    """A run as a report sees it, whether it is finished or not."""

    algorithm: str
    baseline: str
    """The baseline or bot whose code the run used, which is empty for a user's algorithm."""
    task: str
    group: str
    seed: int
    budget: int
    deals: str
    trial: bool
    curve: Curve
    """The run's rows, which are empty until it has finished."""
    is_check: bool = False
    """Whether its task is outside the group's score."""

    @property
    def is_untrained(self) -> bool:
        """Whether the run only scored a scripted bot or a formula."""
        return self.baseline in UNTRAINED

    @property
    def is_control(self) -> bool:
        """Whether the run is of a control, which is there to test the task."""
        return self.baseline in CONTROLS

    @property
    def is_baseline(self) -> bool:
        """Whether the run is of one of our learners, entered under its own name."""
        return self.algorithm == self.baseline and not (self.is_untrained or self.is_control)


class TunedPoint(NamedTuple):
    """Settings that tuning tried, and their score on the validation deals."""

    group: str
    name: str
    score: float
    trials: int
    chosen: bool


@dataclasses.dataclass(frozen=True)
class BenchResults:
    """All that a report is made from."""

    runs: Sequence[RunResult]
    tuning: Sequence[TunedPoint]
    notes: Sequence[str]
    failures: Sequence[dict[str, Any]] = ()
    may_compare_times: bool = False
    """Whether the runs are known to have been done here, and not shipped."""


def interquartile_score(scores: Sequence[float]) -> float:
    """Return the mean of the middle half of some trials' scores."""
    return float(scipy.stats.trim_mean(scores, 0.25))


def as_csv(rows: Iterable[Row]) -> str:
    """Return the text of a CSV file of these rows, under a header."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([Row._fields, *rows])
    return text.getvalue()


def read_curves(path: Path) -> list[Curve]:
    """Return a file's runs. Raise `GoFishError` if it is damaged or newer."""
    text = read_text(path, MAX_FILE_BYTES)
    curves: list[Curve] = []
    rows: list[Row] = []
    with prefix_errors(path):
        for row in _rows(text):
            if rows and row.run != rows[0].run:
                break
            rows.append(row)
            if row.final:
                curves.append(rows)
                rows = []
        if rows or not curves:
            raise GoFishError(f"{_NOT_WHOLE}: a run's rows must end with its final one")
    return curves


def _rows(text: str) -> Iterator[Row]:
    """Read rows as we wrote them, or as a spreadsheet saved them again, by the columns' names."""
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
    """Read one row. A column that was added after the file was written takes its default."""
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
    """Return the baselines' runs that come with the package, by fingerprint."""
    files = sorted(SHIPPED.glob("*.csv"))
    return {curve[0].run: curve for file in files for curve in read_curves(file)}
