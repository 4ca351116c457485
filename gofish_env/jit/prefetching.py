"""Asking the processor for memory early. A large batch does not fit its nearest caches."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gofish_env.jit.decorators import Array, jit_inline

_CACHE_LINE = 64


def _typer(_: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        address = builder.gep(builder.bitcast(data, cgutils.voidptr_t), [args[1]])
        for_writing, into_every_cache, as_data = map(cgutils.int32_t, (1, 3, 1))
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, for_writing, into_every_cache, as_data])
        return context.get_dummy_value()

    return types.none(array, types.int64), generate


_prefetch_byte = intrinsic(_typer)


@jit_inline
def prefetch(array: Array, index: int) -> None:
    """Begin to load `array[index]`. It is only a hint, so an index past the end does no harm."""
    size = array.strides[0]
    for offset in range(index * size, (index + 1) * size, _CACHE_LINE):
        _prefetch_byte(array, offset)
