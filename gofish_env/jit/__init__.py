"""The toolkit for compiled code. All that reaches into numba is here."""

import numba

from gofish_env.jit import random_streams, simd
from gofish_env.jit.decorators import Array, Arrays, Record, jit, jit_allocating, jit_inline
from gofish_env.jit.dispatch import jit_late, one_of
from gofish_env.jit.prefetching import prefetch
from gofish_env.jit.random_streams import STREAM
from gofish_env.jit.simd import LANES, Lanes
from gofish_env.jit.threads import MAX_THREADS, as_threads, run_all, spans

__all__ = [
    "LANES",
    "MAX_THREADS",
    "STREAM",
    "Array",
    "Arrays",
    "Lanes",
    "Record",
    "as_threads",
    "jit",
    "jit_allocating",
    "jit_inline",
    "jit_late",
    "one_of",
    "prefetch",
    "random_streams",
    "run_all",
    "simd",
    "spans",
]

if vars(numba.config)["DISABLE_JIT"]:
    raise ImportError(
        "gofish-env cannot run with NUMBA_DISABLE_JIT set, because its vector operations exist "
        "only as machine code: unset it, and debug with NUMBA_BOUNDSCHECK=1 and print()"
    )
