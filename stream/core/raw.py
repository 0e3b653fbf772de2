"""Primitives on bytes that numba lacks. None of them checks bounds."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from oddflow.core.arrays import Bytes
from oddflow.core.jit import inlined

type Text = Any
"""A pointer to bytes. Unlike an array it fits a register, and an index is not tested for being negative."""

STRIDE = 32
"""The bytes that `places` looks at."""
_TEXT, _INT = types.CPointer(types.uint8), types.int64


def _pointer(_: object, array: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_array(array)(context, builder, arguments[0]).data

    return _TEXT(array), emit


def _find(_: object, text: Any, byte: Any, start: Any, end: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        text, byte, start, end = arguments
        shape = ir.FunctionType(text.type, [text.type, byte.type, end.type])
        memchr = cgutils.get_or_insert_function(builder.module, shape, "memchr")
        found = builder.call(memchr, [builder.gep(text, [start]), byte, builder.sub(end, start)])
        place = builder.sub(builder.ptrtoint(found, end.type), builder.ptrtoint(text, end.type))
        return builder.select(cgutils.is_null(builder, found), end, place)

    return _INT(text, types.int32, _INT, _INT), emit


def _copy(_: object, target: Any, at: Any, source: Any, start: Any, size: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        target, at, source, start, size = arguments
        cgutils.raw_memcpy(builder, builder.gep(target, [at]), builder.gep(source, [start]), size, 1)
        return size

    return _INT(_TEXT, _INT, _TEXT, _INT, _INT), emit


def _load(builder: Any, text: Any, at: Any, kind: Any) -> Any:
    return builder.load(builder.bitcast(builder.gep(text, [at]), kind.as_pointer()), align=1)


def _places(_: object, text: Any, at: Any, byte: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        text, at, byte = arguments
        vector, index = ir.VectorType(byte.type, STRIDE), ir.IntType(32)
        first = builder.insert_element(vector(None), byte, index(0))
        repeated = builder.shuffle_vector(first, first, ir.VectorType(index, STRIDE)(None))
        equal = builder.icmp_unsigned("==", _load(builder, text, at, vector), repeated)
        return builder.zext(builder.bitcast(equal, ir.IntType(STRIDE)), at.type)

    return _INT(_TEXT, _INT, types.uint8), emit


def _eight_bytes(_: object, text: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        text, at = arguments
        return builder.bswap(_load(builder, text, at, at.type))

    return _INT(_TEXT, _INT), emit


def _on_bits(emit: Callable[[Any, Any], Any]) -> Callable[[int], int]:
    typed = _INT(_INT), lambda context, builder, signature, arguments: emit(builder, arguments[0])
    return cast(Callable[[int], int], intrinsic(lambda _, bits: typed))


bit_count = _on_bits(ir.IRBuilder.ctpop)
lowest_bit = _on_bits(lambda builder, bits: builder.cttz(bits, ir.IntType(1)(0)))
pointer = cast(Callable[[Bytes], Text], intrinsic(_pointer))
find = cast(Callable[[Text, int, int, int], int], intrinsic(_find))
"""Return the first place of a byte from `start` on, or `end`, which must not be less than `start`."""
copy = cast(Callable[[Text, int, Text, int, int], int], intrinsic(_copy))
"""`copy(target, at, source, start, size)` returns the size."""
places = cast(Callable[[Text, int, int], int], intrinsic(_places))
"""`places(text, at, byte)` has a bit for each of the next `STRIDE` bytes that is this one."""
eight_bytes = cast(Callable[[Text, int], int], intrinsic(_eight_bytes))
"""`eight_bytes(text, at)` has the first of them as its highest."""


@inlined
def find_either(text: Text, one: int, other: int, at: int, end: int) -> int:
    """Return the first place of one of two bytes, or `end`."""
    while at + STRIDE <= end:
        found = places(text, at, one) | places(text, at, other)
        if found:
            return at + lowest_bit(found)
        at += STRIDE
    while at < end and text[at] != one and text[at] != other:
        at += 1
    return at


@inlined
def append(target: Text, at: int, source: Text, start: int, size: int, room: int) -> int:
    """Like `copy`, but quicker for a few bytes, since it may spill over into the `room` that both sides have."""
    if size <= STRIDE <= room:
        copy(target, at, source, start, STRIDE)
        return size
    return copy(target, at, source, start, min(size, room))
