"""`Lanes`: 16 floats that compiled code works on at once, usually one for each rank.

numba does not vectorise loops as short as 13, and most of an observation is such loops. LLVM maps
these operations to whatever vector instructions the processor has. They exist in compiled code
only. Arithmetic mixes lanes with numbers, and a comparison gives 1 or 0 in each lane.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16

Lanes = Any


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_TYPE = _LanesType()
_INT8, _INT32, _INT64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_ZERO = _FLOATS([0.0] * LANES)
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _vector(element: Any, values: Any = None) -> Any:
    kind = ir.VectorType(element, LANES)
    return kind if values is None else kind(list(values))


def _broadcast(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(_vector(scalar.type)(None), scalar, _INT32(0))
    return builder.shuffle_vector(first, first, _vector(_INT32)(None))


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _lowered(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Code generation that turns each argument into lanes, then calls `emit(builder, *lanes)`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = [
            arg
            if kind == _TYPE
            else _broadcast(builder, context.cast(builder, arg, kind, types.f4))
            for arg, kind in zip(args, signature.args, strict=True)
        ]
        return emit(builder, *lanes)

    return generate


def _define_operator(symbol: Any, emit: Callable[..., Any]) -> None:
    type_callable(symbol)(lambda _: lambda a, b: _TYPE if _TYPE in (a, b) else None)
    for kinds in ((_TYPE, _TYPE), (_TYPE, types.Number), (types.Number, _TYPE)):
        lower_builtin(symbol, *kinds)(_lowered(emit))


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.uitofp(builder.fcmp_ordered(sign, a, b), _FLOATS)


for _symbol, _emit in {
    operator.add: ir.IRBuilder.fadd,
    operator.iadd: ir.IRBuilder.fadd,
    operator.sub: ir.IRBuilder.fsub,
    operator.mul: ir.IRBuilder.fmul,
    operator.imul: ir.IRBuilder.fmul,
    operator.truediv: ir.IRBuilder.fdiv,
    operator.gt: _comparison(">"),
    operator.ge: _comparison(">="),
}.items():
    _define_operator(_symbol, _emit)


def _operation(typer: Callable[..., Any]) -> Callable[..., Any]:
    return intrinsic(typer)  # type: ignore[no-any-return]


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _nonzero(builder: Any, lanes: Any) -> Any:
    return builder.fcmp_unordered("!=", lanes, _ZERO)


@_operation
def splat(_: Any, number: Any) -> Any:
    """The same number in every lane."""
    return _TYPE(number), _lowered(lambda _, lanes: lanes)


@_operation
def from_tuple(_: Any, numbers: Any) -> Any:
    """A tuple of 16 numbers, one in each lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = _ZERO
        for index, kind in zip(range(LANES), numbers, strict=True):
            number = context.cast(builder, builder.extract_value(args[0], index), kind, types.f4)
            lanes = builder.insert_element(lanes, number, _INT32(index))
        return lanes

    return _TYPE(numbers), generate


@_operation
def maximum(_: Any, a: Any, b: Any) -> Any:
    return _TYPE(a, b), _lowered(_larger)


@_operation
def minimum(_: Any, a: Any, b: Any) -> Any:
    return _TYPE(a, b), _lowered(lambda to, a, b: to.select(to.fcmp_ordered("<", a, b), a, b))


@_operation
def where(_: Any, test: Any, yes: Any, no: Any) -> Any:
    return _TYPE(test, yes, no), _lowered(lambda to, t, a, b: to.select(_nonzero(to, t), a, b))


@_operation
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, in one instruction where the processor has it."""
    name = "llvm.fmuladd.v16f32"
    return _TYPE(a, b, c), _lowered(lambda to, *abc: _call(to, name, _FLOATS, *abc))


def _reduced(combine: Callable[..., Any]) -> Callable[..., Any]:
    def emit(builder: Any, lanes: Any) -> Any:
        for step in (8, 4, 2, 1):
            swapped = _vector(_INT32, (lane ^ step for lane in range(LANES)))
            lanes = combine(builder, lanes, builder.shuffle_vector(lanes, lanes, swapped))
        return builder.extract_element(lanes, _INT32(0))

    return _lowered(emit)


@_operation
def largest(_: Any, lanes: Any) -> Any:
    return types.float32(lanes), _reduced(_larger)


@_operation
def total(_: Any, lanes: Any) -> Any:
    return types.float32(lanes), _reduced(ir.IRBuilder.fadd)


@_operation
def from_tally(_: Any, counts: Any) -> Any:
    """A tally's counts, or 1 for each member of a set of ranks."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        halves = builder.bitcast(args[0], ir.VectorType(_INT32, 2))
        words = builder.shuffle_vector(halves, halves, _vector(_INT32, [0] * 8 + [1] * 8))
        shifted = builder.lshr(words, _vector(_INT32, [*range(0, 32, 4)] * 2))
        return builder.sitofp(builder.and_(shifted, _vector(_INT32, [15] * LANES)), _FLOATS)

    return _TYPE(types.int64), generate


@_operation
def to_ranks(_: Any, lanes: Any) -> Any:
    """The set of the ranks whose lanes are not 0."""

    def emit(builder: Any, lanes: Any) -> Any:
        ranks = _vector(_INT64, (1 << 4 * lane for lane in range(LANES)))
        chosen = builder.select(_nonzero(builder, lanes), ranks, _vector(_INT64)(None))
        return _call(builder, "llvm.vector.reduce.or.v16i64", _INT64, chosen)

    return types.int64(lanes), _lowered(emit)


@_operation
def lane(_: Any, lanes: Any, index: Any) -> Any:
    return types.float32(lanes, types.int64), lambda _, to, __, args: to.extract_element(*args)


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any, count: Any) -> Any:
    """Where `count` elements of a contiguous int8 or float32 array begin."""
    if kind.ndim != 1 or kind.layout != "C" or kind.dtype not in (types.int8, types.float32):
        raise TypeError(f"lanes need a contiguous 1-d int8 or float32 array, not {kind}")
    parts = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        for index in (start, builder.add(start, builder.sub(count, _INT64(1)))):
            cgutils.do_boundscheck(context, builder, index, parts.nitems)
    element = context.get_data_type(kind.dtype)
    return builder.bitcast(builder.gep(parts.data, [start]), _vector(element).as_pointer())


@_operation
def load(_: Any, array: Any, start: Any) -> Any:
    """`array[start : start + 16]`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source, first = args
        address = _address(context, builder, array, source, first, _INT64(LANES))
        values = builder.load(address, align=1)
        return values if array.dtype == types.float32 else builder.sitofp(values, _FLOATS)

    return _TYPE(array, types.int64), generate


@_operation
def store(_: Any, array: Any, start: Any, lanes: Any, count: Any) -> Any:
    """Write the first `count` lanes to `array[start : start + count]`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        target, first, values, how_many = args
        address = _address(context, builder, array, target, first, how_many)
        name = "llvm.masked.store.v16f32.p0"
        if array.dtype == types.int8:
            values, name = builder.fptosi(values, _vector(_INT8)), "llvm.masked.store.v16i8.p0"
        limit = _broadcast(builder, builder.trunc(how_many, _INT32))
        wanted = builder.icmp_signed("<", _vector(_INT32, range(LANES)), limit)
        _call(builder, name, ir.VoidType(), values, address, _INT32(1), wanted)
        return context.get_dummy_value()

    return types.none(array, types.int64, lanes, types.int64), generate
