"""The toolkit for compiled code. All that reaches into numba is here."""

import numba

if vars(numba.config)["DISABLE_JIT"]:
    raise ImportError(
        "gofish-env cannot run with NUMBA_DISABLE_JIT set, because its vector operations exist "
        "only as machine code: unset it, and debug with NUMBA_BOUNDSCHECK=1 and print()"
    )
