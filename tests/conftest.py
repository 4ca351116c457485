import os
from typing import NamedTuple

import pytest

# The suite runs one worker on each core, so a library's own threads would only fight over them.
os.environ.setdefault("OMP_NUM_THREADS", "1")


class Finished(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def gofish(capsys):
    """Run the `gofish` command in this process."""
    from gofish_app.cli import main

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Finished(stop.value.code or 0, *capsys.readouterr())

    return run
