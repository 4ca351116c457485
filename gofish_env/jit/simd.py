"""`Lanes`: 16 floats that compiled code works on at once, usually one for each rank.

numba does not vectorise loops as short as 13, and most of an observation is such loops. LLVM maps
these operations to whatever vector instructions the processor has. They exist in compiled code
only. Arithmetic mixes lanes with numbers, and a comparison gives 1 or 0 in each lane.

For exact cards there are lanes four times as wide, one for each spot (see `cards`).
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES, CARD_LANES = 16, 64

_FEATURES = vars(config)["CPU_FEATURES"]
HAS_WIDE_REGISTERS = "+avx512f" in (get_host_cpu_features() if _FEATURES is None else _FEATURES)
"""Whether one register holds all 16 lanes."""

Lanes = Any


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(name=f"Lanes{width}")


_TYPE, _CARDS, _HALF = _LanesType(LANES), _LanesType(CARD_LANES), _LanesType(LANES // 2)
_INT8, _INT32, _INT64, _FLOAT = ir.IntType(8), ir.IntType(32), ir.IntType(64), ir.FloatType()
_FLOATS, _INTS = ir.VectorType(_FLOAT, LANES), ir.VectorType(_INT32, LANES)
_ZERO = _FLOATS([0.0] * LANES)
register_model(_LanesType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, ir.VectorType(_FLOAT, kind.width))
)


def _type_of(*kinds: Any) -> Any:
    """The type of the lanes among some arguments, or None if they hold none, or two widths."""
    found = {kind for kind in kinds if isinstance(kind, _LanesType)}
    return found.pop() if len(found) == 1 else None


def _constant(element: Any, values: Iterable[int]) -> Any:
    listed = list(values)
    return ir.VectorType(element, len(listed))(listed)


def _shuffle(builder: Any, first: Any, second: Any, order: Iterable[int]) -> Any:
    return builder.shuffle_vector(first, second, _constant(_INT32, order))


def _broadcast(builder: Any, scalar: Any, width: int) -> Any:
    first = builder.insert_element(ir.VectorType(scalar.type, width)(None), scalar, _INT32(0))
    return _shuffle(builder, first, first, [0] * width)


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _lowered(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Code generation that turns each argument into lanes, then calls `emit(builder, *lanes)`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        width = (_type_of(*signature.args) or _TYPE).width
        lanes = [
            arg
            if isinstance(kind, _LanesType)
            else _broadcast(builder, context.cast(builder, arg, kind, types.f4), width)
            for arg, kind in zip(args, signature.args, strict=True)
        ]
        return emit(builder, *lanes)

    return generate


def _define_operator(symbol: Any, emit: Callable[..., Any]) -> None:
    type_callable(symbol)(lambda _: lambda a, b: _type_of(a, b))
    for kinds in ((_LanesType,) * 2, (_LanesType, types.Number), (types.Number, _LanesType)):
        lower_builtin(symbol, *kinds)(_lowered(emit))


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.uitofp(builder.fcmp_ordered(sign, a, b), a.type)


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
    return builder.fcmp_unordered("!=", lanes, lanes.type(None))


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
    return _type_of(a, b)(a, b), _lowered(_larger)


@_operation
def minimum(_: Any, a: Any, b: Any) -> Any:
    return _type_of(a, b)(a, b), _lowered(
        lambda to, a, b: to.select(to.fcmp_ordered("<", a, b), a, b)
    )


@_operation
def where(_: Any, test: Any, yes: Any, no: Any) -> Any:
    signature = _type_of(test, yes, no)(test, yes, no)
    return signature, _lowered(lambda to, t, a, b: to.select(_nonzero(to, t), a, b))


@_operation
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, in one instruction where the processor has it."""
    name = "llvm.fmuladd.v16f32"
    return _TYPE(a, b, c), _lowered(lambda to, *abc: _call(to, name, _FLOATS, *abc))


def _swapped(builder: Any, lanes: Any, step: int) -> Any:
    return _shuffle(builder, lanes, lanes, (lane ^ step for lane in range(lanes.type.count)))


def _reduced(combine: Callable[..., Any]) -> Callable[..., Any]:
    def emit(builder: Any, lanes: Any) -> Any:
        for step in (8, 4, 2, 1):
            lanes = combine(builder, lanes, _swapped(builder, lanes, step))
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
        words = _shuffle(builder, halves, halves, [0] * 8 + [1] * 8)
        shifted = builder.lshr(words, _constant(_INT32, [*range(0, 32, 4)] * 2))
        return builder.sitofp(builder.and_(shifted, _constant(_INT32, [15] * LANES)), _FLOATS)

    return _TYPE(types.int64), generate


@_operation
def to_tally(_: Any, lanes: Any) -> Any:
    """A tally of each lane's whole part, up to 7."""

    def emit(builder: Any, lanes: Any) -> Any:
        counts = builder.and_(builder.fptosi(lanes, _INTS), _constant(_INT32, [7] * LANES))
        places = _constant(_INT64, range(0, 4 * LANES, 4))
        shifted = builder.shl(builder.zext(counts, places.type), places)
        return _call(builder, "llvm.vector.reduce.or.v16i64", _INT64, shifted)

    return types.int64(lanes), _lowered(emit)


@_operation
def differ(_: Any, a: Any, b: Any) -> Any:
    """Whether any two lanes are unequal."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        unequal = builder.fcmp_unordered("!=", a, b)
        return _call(builder, "llvm.vector.reduce.or.v16i1", ir.IntType(1), unequal)

    return types.boolean(a, b), _lowered(emit)


@_operation
def to_ranks(_: Any, lanes: Any) -> Any:
    """The set of the ranks whose lanes are not 0."""

    def emit(builder: Any, lanes: Any) -> Any:
        ranks = _constant(_INT64, (1 << 4 * lane for lane in range(LANES)))
        chosen = builder.select(_nonzero(builder, lanes), ranks, ranks.type(None))
        return _call(builder, "llvm.vector.reduce.or.v16i64", _INT64, chosen)

    return types.int64(lanes), _lowered(emit)


@_operation
def from_cards(_: Any, members: Any) -> Any:
    """A lane for each card, which is 1 for the members of a set."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        halves = builder.bitcast(args[0], ir.VectorType(_INT32, 2))
        words = _shuffle(builder, halves, halves, [0] * 32 + [1] * 32)
        bits = builder.and_(words, _constant(_INT32, [1 << bit for bit in range(32)] * 2))
        is_set = builder.icmp_unsigned("!=", bits, bits.type(None))
        return builder.uitofp(is_set, ir.VectorType(_FLOAT, CARD_LANES))

    return _CARDS(types.int64), generate


@_operation
def from_suits(_: Any, clubs: Any, diamonds: Any, hearts: Any, spades: Any) -> Any:
    """A lane for each card, from each suit's lane for each rank."""

    def emit(builder: Any, *suits: Any) -> Any:
        low, high = (_shuffle(builder, suits[n], suits[n + 1], range(2 * LANES)) for n in (0, 2))
        return _shuffle(
            builder, low, high, (spot % 4 * LANES + spot // 4 for spot in range(CARD_LANES))
        )

    return _CARDS(clubs, diamonds, hearts, spades), _lowered(emit)


@_operation
def in_suit(_: Any, lanes: Any, suit: Any) -> Any:
    """One suit's lane for each rank, from a lane for each card."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        chosen, *others = (
            _shuffle(builder, args[0], args[0], range(n, CARD_LANES, 4)) for n in range(4)
        )
        for number, other in enumerate(others, 1):
            chosen = builder.select(
                builder.icmp_signed("==", args[1], _INT64(number)), other, chosen
            )
        return chosen

    return _TYPE(_CARDS, types.int64), generate


@_operation
def rank_totals(_: Any, lanes: Any) -> Any:
    """In each card's lane, the sum over the four cards of its rank."""

    def emit(builder: Any, lanes: Any) -> Any:
        pairs = builder.fadd(lanes, _swapped(builder, lanes, 1))
        return builder.fadd(pairs, _swapped(builder, pairs, 2))

    return _CARDS(_CARDS), _lowered(emit)


@_operation
def lane(_: Any, lanes: Any, index: Any) -> Any:
    return types.float32(lanes, types.int64), lambda _, to, __, args: to.extract_element(*args)


def _address(
    context: Any, builder: Any, kind: Any, array: Any, start: Any, count: Any, width: int
) -> Any:
    """Where `count` elements of a contiguous int8 or float32 array begin."""
    if kind.ndim != 1 or kind.layout != "C" or kind.dtype not in (types.int8, types.float32):
        raise TypeError(f"lanes need a contiguous 1-d int8 or float32 array, not {kind}")
    parts = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        for index in (start, builder.add(start, builder.sub(count, _INT64(1)))):
            cgutils.do_boundscheck(context, builder, index, parts.nitems)
    element = context.get_data_type(kind.dtype)
    return builder.bitcast(
        builder.gep(parts.data, [start]), ir.VectorType(element, width).as_pointer()
    )


@_operation
def load(_: Any, array: Any, start: Any) -> Any:
    """`array[start : start + 16]`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source, first = args
        address = _address(context, builder, array, source, first, _INT64(LANES), LANES)
        values = builder.load(address, align=1)
        return values if array.dtype == types.float32 else builder.sitofp(values, _FLOATS)

    return _TYPE(array, types.int64), generate


@_operation
def load_half(_: Any, array: Any, start: Any) -> Any:
    """The floats `array[start : start + 8]`, as lanes half as wide."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source, first = args
        address = _address(context, builder, array, source, first, _INT64(_HALF.width), _HALF.width)
        return builder.load(address, align=1)

    return _HALF(array, types.int64), generate


def _first(builder: Any, count: Any, width: int) -> Any:
    limit = _broadcast(builder, builder.trunc(count, _INT32), width)
    return builder.icmp_signed("<", _constant(_INT32, range(width)), limit)


@_operation
def load_first(_: Any, array: Any, start: Any, count: Any) -> Any:
    """The floats `array[start : start + count]`, and then zeros."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, array, args[0], args[1], args[2], LANES)
        wanted = _first(builder, args[2], LANES)
        return _call(
            builder, "llvm.masked.load.v16f32.p0", _FLOATS, address, _INT32(1), wanted, _ZERO
        )

    return _TYPE(array, types.int64, types.int64), generate


@_operation
def store(_: Any, array: Any, start: Any, lanes: Any, count: Any) -> Any:
    """Write the first `count` lanes to `array[start : start + count]`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        target, first, values, how_many = args
        width, element = lanes.width, "f32"
        address = _address(context, builder, array, target, first, how_many, width)
        if array.dtype == types.int8:
            values, element = builder.fptosi(values, ir.VectorType(_INT8, width)), "i8"
        wanted = _first(builder, how_many, width)
        name = f"llvm.masked.store.v{width}{element}.p0"
        _call(builder, name, ir.VoidType(), values, address, _INT32(1), wanted)
        return context.get_dummy_value()

    return types.none(array, types.int64, lanes, types.int64), generate
