"""Compiled code on disk is reused, but never when it is stale. Each run is a fresh process."""

import os
import subprocess
import sys

import pytest

CALLEE = """
from gofish_env.jit.decorators import jit_inline

@jit_inline
def answer() -> int:
    return {}
"""
MIDDLE = """
from gofish_env.jit.decorators import jit
from toy.callee import (
    answer,
)

@jit
def relay() -> int:
    return answer()
"""
CALLER = """
from gofish_env.jit.decorators import jit
from toy import middle

@jit
def ask() -> int:
    return middle.relay()
"""
REPORT = "from toy.caller import ask; print(ask(), sum(ask.stats.cache_hits.values()))"


@pytest.fixture
def toy(tmp_path):
    """A package whose compiled function calls one two files away."""
    (tmp_path / "toy").mkdir()
    files = {"__init__": "", "callee": CALLEE.format(1), "middle": MIDDLE, "caller": CALLER}
    for name, text in files.items():
        (tmp_path / "toy" / f"{name}.py").write_text(text)
    return tmp_path / "toy"


def run(code, folder, **variables):
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("NUMBA_")}
    done = subprocess.run(
        [sys.executable, "-c", code],
        cwd=folder,
        env=inherited | variables,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_the_cache_is_reused_until_a_callee_in_another_file_changes(toy):
    assert run(REPORT, toy.parent) == ["1", "0"]
    assert run(REPORT, toy.parent) == ["1", "1"]
    (toy / "callee.py").write_text(CALLEE.format(22))
    assert run(REPORT, toy.parent) == ["22", "0"]


@pytest.mark.parametrize("source", [".callee", "toy"], ids=["relative", "re-exported"])
def test_a_change_is_seen_however_the_callee_is_imported(toy, source):
    (toy / "__init__.py").write_text("from toy.callee import answer")
    (toy / "middle.py").write_text(MIDDLE.replace("toy.callee", source))
    assert run(REPORT, toy.parent) == ["1", "0"]
    (toy / "callee.py").write_text(CALLEE.format(22))
    assert run(REPORT, toy.parent) == ["22", "0"]


def test_disabling_the_compiler_is_refused_with_what_to_do(tmp_path):
    code = "try: import gofish_env\nexcept ImportError as error: print(error)"
    assert "unset it" in " ".join(run(code, tmp_path, NUMBA_DISABLE_JIT="1"))


def test_code_compiles_with_no_writable_folder(toy):
    # A file where each folder should be stops even root, as permissions would not.
    blocker = toy / "__pycache__"
    blocker.write_text("")
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocker))
    assert run(REPORT, toy.parent, **homes) == ["1", "0"]
    assert not list(toy.parent.rglob("*.nbc"))


def test_bounds_are_checked_on_request_even_when_unchecked_code_is_cached(pytestconfig):
    code = "from benchmarks.soak import unchecked_accesses as f; print(len(f()))"
    assert run(code, pytestconfig.rootpath) == ["7"]
    assert run(code, pytestconfig.rootpath, NUMBA_BOUNDSCHECK="1") == ["0"]


def test_playing_imports_neither_torch_nor_matplotlib(tmp_path):
    code = """
import sys, gofish_env
heavy = {"torch", "matplotlib", "stable_baselines3"}
print(*sys.modules.keys() & {*heavy, "gofish_agents", "PIL"}, "env")
import gofish_agents
gofish_agents.evaluate("memory", games=2)
print(*sys.modules.keys() & heavy, "agents")
"""
    assert run(code, tmp_path) == ["env", "agents"]
