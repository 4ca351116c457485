"""A benchmark's folder, and the files that its runs are kept in."""

import contextlib
import json
import logging
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from gofish_env import GoFishError
from gofish_env.errors import NewerFormatError
from gofish_env.io import best_effort, check_version, prefix_errors, read_text, write_atomically
from gofish_train.bench.running.results import MAX_FILE_BYTES, Curve, as_csv, read_curves
from gofish_train.bench.tasks.retired import RETIRED_BASELINES, RETIRED_TASKS
from gofish_train.runs.folder_lock import holding

VERSION = 3
"""Before version 3, `runs.csv` may hold the only copy of a retired suite's runs."""

MARK = ".gofish-bench"
"""The file that marks a folder as a benchmark's, and holds its version."""
REPORTED = "runs.csv"
RETIRED = "retired-runs.csv"
PICTURES = ("steps", "seconds", "scores", "profiles")


class BenchFolder:
    """A benchmark's folder. Each run has a file of its own, so a kill can lose no finished one."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Hold the folder. Refuse one that is in use, or whose files are not a benchmark's."""
        if not (self.path / MARK).exists():
            pictures = [f"{name}.{kind}" for name in PICTURES for kind in ("png", "pdf")]
            for name in (REPORTED, "scores.csv", "report.md", "tables.tex", *pictures):
                if (self.path / name).exists():
                    raise GoFishError(
                        f"{self.path} is no benchmark, but holds {name}: choose another --out"
                    )
        with holding(self.path, "run a benchmark", "finished", "failed", "agents"):
            yield

    def version(self) -> int:
        """Return the version of the folder's format, which is 0 for a new folder."""
        mark = self.path / MARK
        with prefix_errors(mark):
            return check_version(read_text(mark, 100), VERSION) if mark.exists() else 0

    def upgrade(self) -> None:
        """Make the folder ready for new runs, whose report will replace `runs.csv`."""
        if self.version() < VERSION:
            try:
                reported = self.curves_in(REPORTED)
            except GoFishError as error:  # it may hold the only copy of some runs
                raise GoFishError(f"{error}. Mend that file, or move it away") from None
            if any(map(is_retired, reported)):
                rows = (row for curve in reported for row in curve)
                write_atomically(self.path / RETIRED, as_csv(rows))
        write_atomically(self.path / MARK, f"{VERSION}\n")

    def curves_in(self, name: str) -> list[Curve]:
        """Return the runs in one of the folder's CSV files, which may be empty or absent."""
        path = self.path / name
        if not path.exists() or "\n" not in read_text(path, MAX_FILE_BYTES).strip():
            return []
        return read_curves(path)

    def _file(self, run: str, suffix: str) -> Path:
        return self.path / "finished" / f"{Path(run).name}{suffix}"

    def finished(self, run: str) -> Curve | None:
        """Return the rows of the run with that fingerprint, if it is finished and undamaged."""
        path = self._file(run, ".csv")
        try:
            curves = read_curves(path) if path.exists() else []
        except NewerFormatError:
            raise
        except GoFishError as error:
            logging.getLogger("gofish").warning("%s. That run will be done again.", error)
            return None
        return next((curve for curve in curves if curve[0].run == run), None)

    def all_finished(self) -> list[Curve]:
        """Return every finished run, oldest first, whichever config it came from."""
        files = self.path.glob("finished/*.csv")
        names = [path.stem for path in sorted(files, key=lambda path: path.stat().st_mtime)]
        return [curve for name in names if (curve := self.finished(name))]

    def dependencies(self, run: str) -> dict[str, str]:
        """Return what a finished run used. A damaged list counts as one that has changed."""
        if not (path := self._file(run, ".json")).exists():
            return {}
        try:
            return {f"{kind}:{name}": one for kind, name, one in json.loads(read_text(path, 2**26))}
        except (ValueError, TypeError, RecursionError):
            return {f"file:{path}": "damaged"}

    def outputs(self) -> set[str]:
        """Return the files that runs have created, such as logs, which are no run's inputs."""
        try:
            return set(map(str, json.loads(read_text(self.path / "outputs.json", 2**26))))
        except (ValueError, TypeError, RecursionError, GoFishError):
            return set()

    def add_outputs(self, files: Iterable[str]) -> None:
        """Add to the files that `outputs` returns."""
        known = self.outputs()
        if not known.issuperset(files):
            write_atomically(self.path / "outputs.json", json.dumps(sorted(known.union(files))))

    def set_aside(self, run: str) -> None:
        """Move a run's files to `outdated/`, before it is kept anew."""
        aside = self.path / "outdated" / f"{run}-{time.time_ns()}"
        agents = self.path.glob(f"agents/{run}.*")
        with best_effort():
            aside.mkdir(parents=True)
            for path in (self._file(run, ".csv"), self._file(run, ".json"), *agents):
                path.rename(aside / path.name)

    def keep(self, curve: Curve, dependencies: dict[str, str]) -> None:
        """Store a finished run, with what it used."""
        if listed := [[*key.split(":", 1), state] for key, state in dependencies.items()]:
            write_atomically(self._file(curve[0].run, ".json"), json.dumps(listed))
        write_atomically(self._file(curve[0].run, ".csv"), as_csv(curve))
        with best_effort():
            self.failure_file(curve[0].run).unlink(missing_ok=True)

    def keep_agent(self, run: str, suffix: str, contents: bytes) -> None:
        """Store the file of a run's final agent."""
        with best_effort():
            write_atomically(self.path / "agents" / f"{run}{suffix}", contents)

    def agent_files(self) -> dict[str, Path]:
        """Return the stored agents' files, by their runs' fingerprints."""
        return {path.stem: path for path in self.path.glob("agents/*")}

    def failure_file(self, run: str) -> Path:
        """Return the file that holds a failed run's traceback."""
        return self.path / "failed" / f"{run}.txt"


def is_retired(curve: Curve) -> bool:
    """Return whether a stored run is of a task or a baseline that this release cannot run."""
    return curve[0].task in RETIRED_TASKS or curve[0].algorithm.split(" ")[0] in RETIRED_BASELINES
