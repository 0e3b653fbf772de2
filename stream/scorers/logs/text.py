"""What the log kernels share: primitives that numba lacks, and the reading of digits and words."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from oddflow.core.arrays import Bytes
from oddflow.core.jit import inlined
from oddflow.scorers.logs.vocabulary import BYTE_CLASSES, DIGIT, WORDS, Records

type Text = Any
"""A pointer to bytes. Unlike an array it fits a register, and an index is not tested for being negative."""


def _pointer(_: object, array: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_array(array)(context, builder, arguments[0]).data

    return types.CPointer(types.uint8)(array), emit


def _find(_: object, text: Any, byte: Any, start: Any, end: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        text, byte, start, end = arguments
        shape = ir.FunctionType(text.type, [text.type, byte.type, end.type])
        memchr = cgutils.get_or_insert_function(builder.module, shape, "memchr")
        found = builder.call(memchr, [builder.gep(text, [start]), byte, builder.sub(end, start)])
        place = builder.sub(builder.ptrtoint(found, end.type), builder.ptrtoint(text, end.type))
        return builder.select(cgutils.is_null(builder, found), end, place)

    return types.int64(text, types.int32, types.int64, types.int64), emit


def _bit_count(_: object, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


bit_count = cast(Callable[[int], int], intrinsic(_bit_count))
pointer = cast(Callable[[Bytes], Text], intrinsic(_pointer))
find = cast(Callable[[Text, int, int, int], int], intrinsic(_find))
"""Return the first place of a byte from `start` on, or `end`, which must not be less than `start`."""


@inlined
def digits(text: Text, at: int, count: int, end: int) -> int:
    """Return the number that `count` digits spell, or -1."""
    if at + count > end:
        return -1
    number = 0
    for place in range(at, at + count):
        if not BYTE_CLASSES[text[place]] & DIGIT:
            return -1
        number = number * 10 + (text[place] & 15)
    return number


@inlined
def pack(text: Text, start: int, stop: int) -> int:
    """Return the `word_key` of some bytes."""
    key = 0
    for place in range(max(start, stop - 7), stop):
        key = key << 8 | text[place] | 32
    return key


@inlined
def meaning(text: Text, start: int, stop: int) -> Records:
    """Look a word up by its end. PGPASSWORD is a password, but healthy is too short to be unhealthy."""
    key = pack(text, start, stop)
    entry = WORDS[key % len(WORDS)]
    return entry if entry.key == key and stop - start >= entry.length else WORDS[0]
