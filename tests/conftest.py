import gc
import os
import re
from typing import NamedTuple

import pytest

# The suite runs one worker on each core, so a library's own threads would only fight over them.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Our loader sets this too, but some tests import onnxruntime before it.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
# With PyTorch and numba loaded, a full collection is slow, and the default asks for many.
gc.set_threshold(50_000, 20, 20)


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
        out, err = capsys.readouterr()
        # Whichever test is the first to compile gets this notice, so no test may depend on it.
        return Finished(stop.value.code or 0, out, re.sub(r"(?m)^Compiling .*\n", "", err))

    return run
