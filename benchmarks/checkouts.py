"""Timing this checkout's workloads on the packages of another checkout of the project."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from benchmarks.timing import Work

ROOT = Path(__file__).resolve().parents[1]

# The other checkout's `gofish_env` is imported first, since this one's lies beside `benchmarks`.
_SERVER = """
import functools, json, sys
import gofish_env
sys.path.insert(0, sys.argv[1])
from benchmarks import comparisons, timing

made = functools.cache(lambda name: comparisons.OURS[name]())
for line in sys.stdin:
    print(json.dumps(timing.repeat(made(json.loads(line)), 0.05)), flush=True)
"""


def importing(checkout: Path) -> dict[str, str]:
    """Return the environment in which Python imports the packages of that checkout."""
    path = os.pathsep.join(str(checkout / folder) for folder in ("", "agents", "train", "app"))
    return os.environ | {"PYTHONPATH": path}


class Process:
    """This runs a script on a checkout's packages, and exchanges lines of JSON with it."""

    def __init__(self, checkout: Path, script: str, arguments: list[str], stack: ExitStack) -> None:
        self.checkout = checkout
        self.popen = subprocess.Popen(
            [sys.executable, "-c", script, *arguments],
            cwd=checkout,
            env=importing(checkout),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        stack.enter_context(self.popen)

    def read(self) -> list[float]:
        """Return the script's next line."""
        if not (line := self.popen.stdout.readline()):
            raise SystemExit(f"the process for {self.checkout} failed, as shown above")
        return json.loads(line)

    def ask(self, request: object = None) -> list[float]:
        """Send the script a line, and return its reply."""
        self.popen.stdin.write(json.dumps(request).encode() + b"\n")
        return self.read()


class Checkout(Process):
    """A checkout does the work of `comparisons.OURS` in its own process, whenever it is asked."""

    def __init__(self, checkout: Path, stack: ExitStack) -> None:
        super().__init__(checkout, _SERVER, [str(ROOT)], stack)

    def work(self, name: str) -> Work:
        """Return the work of that name."""
        return lambda: tuple(self.ask(name))
