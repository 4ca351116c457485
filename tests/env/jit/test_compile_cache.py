"""Machine code on disk is reused, but never when it is stale or damaged."""

import errno
import gc
import importlib
import os
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from gofish_env.jit import cache

HEAD = """
import collections, enum, numpy as np
from gofish_env.jit import simd
from gofish_env.jit.decorators import jit, jit_inline
from gofish_env.jit.dispatch import jit_late, one_of
from numba import njit, types
from numba.extending import intrinsic, overload
"""
CALLER = """
from gofish_env.jit.decorators import jit
import toy.middle

@jit
def ask(out):
    "The docstring."
    return toy.middle.answer(out)
"""
CALLEES = {
    "body": "@jit_inline\ndef answer(out): return {}",
    "callee": "@jit\ndef deep(): return {}\n@jit\ndef answer(out): return deep()",
    "plain numba": "@njit\ndef deep(): return {}\n@jit\ndef answer(out): return deep()",
    "global": "N = {}\n@jit\ndef answer(out): return N",
    "tuple": "N = (0, (0, {})[1])\n@jit\ndef answer(out): return N[1]",
    "array": "N = np.full(2000, 0); N[999] = {}\n@jit\ndef answer(out): return N[999]",
    "scalar": "N = np.int8({})\n@jit\ndef answer(out): return N",
    "enum": "E = enum.IntEnum('E', dict(A={}))\n@jit\ndef answer(out): return E.A.value",
    "fields": (
        "P = collections.namedtuple('P', ['a b', 'b a'][{} - 1])\n"
        "@jit\ndef answer(out): return P(1, 2).a"
    ),
    "default": "@jit\ndef deep(n={}): return n\n@jit\ndef answer(out): return deep()",
    "closure": "def make(n): return jit(lambda out: n)\nanswer = make({})",
    "inner function": "N = {}\n@jit\ndef answer(out): return (lambda: N)()",
    "intrinsic": (
        "@intrinsic\ndef deep(_): return types.i8(), lambda c, *_: c.get_constant(types.i8, {})\n"
        "@jit\ndef answer(out): return deep()"
    ),
    "overload": (
        "def deep(): pass\noverload(deep)(lambda: lambda: {})\n@jit\ndef answer(out): return deep()"
    ),
    "late": (
        "@jit_late\ndef deep(out): out[0] = {}\n@jit\ndef answer(out): deep(out); return out[0]"
    ),
    "registry order": (
        "@jit\ndef one(out): out[0] = 1\n@jit\ndef two(out): out[0] = 2\n"
        "call = one_of('toy', [one, two][{} - 1 :])\n"
        "@jit\ndef answer(out): call(0, out); return out[0]"
    ),
}


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Imports a package anew, as another process would. Its callee is two files away."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(cache.Cache, "_trusted", True)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "toy").mkdir()
    files = {"__init__": "", "middle": "from .callee import answer"}

    def forget():
        for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
            del sys.modules[name]

    def start(callee=CALLEES["body"].format(1), caller=CALLER):  # noqa: B008
        for name, text in (files | {"callee": HEAD + callee, "caller": caller}).items():
            (tmp_path / "toy" / f"{name}.py").write_text(text)
        forget()
        importlib.invalidate_caches()
        return importlib.import_module("toy.caller").ask

    yield start
    forget()


def run(ask):
    """The answer, and whether its code came from the disk."""
    return ask(np.zeros(1, int)), bool(ask.stats.cache_hits)


@pytest.mark.parametrize("kind", CALLEES)
def test_a_change_to_anything_that_a_function_reaches_is_seen(start, kind):
    first, second = (CALLEES[kind].format(number) for number in (1, 2))
    assert run(start(first)) == (1, False)
    assert run(start(second))[0] == 2
    assert run(start(first)) == (1, True)


def test_an_edit_that_cannot_change_the_code_compiles_nothing(start):
    callee = "@jit\ndef answer(out):\n    {}\n    return 1\n"
    assert run(start(callee.format(""))) == (1, False)
    more = "UNUSED = 3\n@jit\ndef other(): return UNUSED\n"
    edited = "\n# A comment.\n" + CALLER.replace("The docstring", "Another")
    assert run(start(more + callee.format('"A new docstring."'), edited)) == (1, True)


def test_a_change_to_a_late_function_leaves_its_callers_alone(start):
    answers = [run(start(CALLEES["late"].format(number))) for number in (1, 2)]
    assert answers == [(1, False), (2, True)]


def test_a_late_function_that_fails_raises_in_its_callers_caller(start):
    ask = start(CALLEES["late"].format("unknown"))
    for _ in range(2):
        with pytest.raises(numba.TypingError, match="unknown"):
            run(ask)
    assert gc.isenabled()


def test_a_changed_record_is_seen(start):
    callee = "@jit\ndef answer(out): return out[0].a"
    for names, expected in (("ab", 1), ("ba", 2)):
        assert start(callee)(np.array([(1, 2)], [(name, "i8") for name in names])) == expected


def test_a_constant_that_is_changed_at_run_time_never_reaches_the_disk(start):
    callee = CALLEES["global"].format(1)
    run(start(callee))
    ask = start(callee)
    assert run(ask) == (1, True)
    sys.modules["toy.callee"].N = 2
    assert ask(np.zeros(1)) == 2
    assert start(callee)(np.zeros(1)) == 1


def test_the_toolkits_code_counts_but_not_its_docstrings(monkeypatch):
    def toolchain(source):
        monkeypatch.setattr(cache, "_TOOLKIT", [source])
        return cache._toolchain.__wrapped__()

    assert toolchain("def f(): return 1") == toolchain("'A.'\ndef f():\n 'B.'\n return 1")
    assert toolchain("def f(): return 1") != toolchain("def f(): return 2")


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda data: data[:-9], lambda data: data[:900] + bytes(900) + data[1800:]],
    ids=["empty", "cut off", "zeroed"],
)
def test_a_damaged_file_is_compiled_again_and_replaced(start, tmp_path, damage):
    run(start())
    (file,) = tmp_path.rglob("*.nbc")
    file.write_bytes(damage(file.read_bytes()))
    assert [run(start()), run(start())] == [(1, False), (1, True)]


@pytest.mark.parametrize("fault", [errno.ENOSPC, errno.EROFS], ids=["full", "read-only"])
def test_a_disk_that_takes_nothing_is_still_read(start, tmp_path, monkeypatch, fault):
    def refuse(*_, **__):
        raise OSError(fault, os.strerror(fault))

    run(start())
    for name in ("write_bytes", *("mkdir", "touch") * (fault == errno.EROFS)):
        monkeypatch.setattr(Path, name, refuse)
    assert run(start()) == (1, True)
    assert run(start(CALLEES["body"].format(2))) == (2, False)
    assert len([*(tmp_path / "cache/gofish").iterdir()]) == 1


def test_an_installation_that_cannot_be_written_uses_the_users_cache(start, tmp_path, monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR")
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(cache, "_HERE", Path(__file__))  # a file stops even root
    assert [run(start()), run(start())] == [(1, False), (1, True)]


def test_print_works_in_a_callee(start, capsys):
    for _ in range(2):
        run(start("@jit_inline\ndef answer(out): print('at', out[0]); return 1"))
    assert capsys.readouterr().out == "at 0\n" * 2


def test_a_callers_own_copy_of_a_callee_is_linked_to_nothing_else(start):
    start(
        "@jit\ndef deep(unused, out, n: int): return out[0] + n\n"
        "@jit\ndef answer(out): return deep(out, out, 1)\n"
        "@njit\ndef other(out): return deep(out, out + 5, 2)"
    )(np.zeros(1, int))
    assert sys.modules["toy.callee"].other(np.zeros(1, int)) == 7
