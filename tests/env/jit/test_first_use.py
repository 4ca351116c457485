"""What a new process compiles, loads and says."""

import os
import subprocess
import sys

from benchmarks.soak import unchecked_accesses

NOTICE = "Compiling __main__.ask for its first use.\n"
TOY = """
from gofish_env.jit.decorators import jit, jit_inline
from gofish_env.jit.dispatch import one_of
import numpy as np

@jit_inline
def answer() -> int:
    return len(SUITS)

@jit
def fill(out):
    out[0] = answer()

call, SUITS = one_of("toy", [fill]), (0, 1, 2, 3)

@jit
def ask(out):
    call(0, out)
    return out[0]

print(ask(np.zeros(1, int)))
"""


def run(*arguments, cwd, **variables):
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=cwd,
        env=os.environ | variables,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip(), done.stderr


def test_compiling_is_announced_once_and_serves_a_copy_elsewhere_under_any_hash_seed(tmp_path):
    for seed, notice in enumerate([NOTICE, ""]):
        (folder := tmp_path / str(seed)).mkdir()
        (folder / "toy.py").write_text(TOY)
        variables = {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONHASHSEED": str(seed)}
        assert run("toy.py", cwd=folder, **variables) == ("4", notice)


FINGERPRINTS = """
import sys, gofish_agents.cfr, gofish_agents.envs.gym_env, gofish_agents.search
from gofish_env.jit import decorators, dispatch, fingerprints
modules = [module for name, module in sorted(sys.modules.items()) if name.startswith("gofish")]
late = [function for listed in dispatch._Linker.functions.values() for function in listed]
for value in [*late, *(value for module in modules for value in vars(module).values())]:
    if isinstance(value, decorators.Compiled):
        print(value.__name__, fingerprints.fingerprint(value.py_func))
"""


def test_every_shipped_function_has_the_same_fingerprint_in_another_process(tmp_path):
    one, other = (run("-c", FINGERPRINTS, cwd=tmp_path, PYTHONHASHSEED=seed)[0] for seed in "12")
    assert one.splitlines() == other.splitlines()
    assert "\nadvance " in one


def test_disabling_the_compiler_is_refused_with_what_to_do(tmp_path):
    code = "try: import gofish_env\nexcept ImportError as error: print(error)"
    assert "unset it" in run("-c", code, cwd=tmp_path, NUMBA_DISABLE_JIT="1")[0]


def test_bounds_are_checked_on_request_even_when_unchecked_code_is_cached(pytestconfig):
    assert len(unchecked_accesses()) == 7
    code = "from benchmarks.soak import unchecked_accesses as f; print(f())"
    assert run("-c", code, cwd=pytestconfig.rootpath, NUMBA_BOUNDSCHECK="1")[0] == "[]"


def test_playing_takes_only_the_code_and_the_libraries_that_it_uses(tmp_path):
    code = """
import sys, gymnasium, gofish_env
heavy = {"torch", "matplotlib", "stable_baselines3"}
print(*sys.modules.keys() & {*heavy, "gofish_agents", "PIL"})
env = gymnasium.make("GoFish-v0", seat=1)
env.step(env.reset(seed=0)[1]["action_mask"].argmax())
print(*sys.modules.keys() & heavy)
from gofish_env.jit.dispatch import _Linker
for name, functions in sorted(_Linker.functions.items()):
    print(*(f"{name}[{n}]" for n, function in enumerate(functions) if function.overloads))
"""
    assert run("-c", code, cwd=tmp_path)[0].split() == ["bots[2]", "observations[1]"]
