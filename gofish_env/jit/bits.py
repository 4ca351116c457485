"""The processor's instructions for counting bits. They exist in compiled code only."""

from collections.abc import Callable
from typing import Any, cast

from numba import types
from numba.extending import intrinsic


def _instruction(emit: Callable[[Any, Any, Any], Any]) -> Callable[[int], int]:
    def typer(_: Any, bits: Any) -> Any:
        return types.int64(types.int64), lambda context, ir, _, args: emit(context, ir, args[0])

    return cast(Callable[[int], int], intrinsic(typer))


count_ones = _instruction(lambda _, ir, bits: ir.ctpop(bits))
lowest_one = _instruction(
    lambda context, ir, bits: ir.cttz(bits, context.get_constant(types.bool, 0))
)
