"""64 float32 values, one for each of 64 rows, that a kernel keeps in vector registers.

The compiler vectorises an inner loop only through memory, so a sum over columns loads and stores its total at every
step. With the total in registers it runs several times as fast, and every row meets the same instructions wherever it
is in a block. LLVM splits the lanes to fit any processor. A mask is an int64 with a bit for each lane.

Use them in a `kernel`, whose cache notices a change to this file.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model

from oddflow.core.arrays import Floats

LANES = 64

_CACHE_LINE_BYTES = 64
_VECTOR, _BITS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(1), LANES)
_MASK, _INT32 = ir.IntType(LANES), ir.IntType(32)


class _LanesType(types.Type):
    pass


_lanes = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def aligned(*shape: int) -> Floats:
    """Return an empty array that starts on a cache line, so that no load straddles two."""
    size = math.prod(shape)
    spare = np.empty(size + _CACHE_LINE_BYTES // 4, np.float32)
    return spare[-spare.ctypes.data % _CACHE_LINE_BYTES // 4 :][:size].reshape(shape)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), arguments)


def _first(builder: Any, count: Any) -> Any:
    some = builder.sub(builder.shl(_MASK(1), count), _MASK(1))
    return builder.select(builder.icmp_signed("<", count, _MASK(LANES)), some, _MASK(-1))


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    if (kind.dtype, kind.layout) != (types.float32, "C"):
        raise TypeError("lanes need a C-contiguous array of float32")
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), _VECTOR.as_pointer())


def _load(_: Any, array: Any, start: Any, count: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address, loaded = _address(context, builder, array, *values[:2]), cgutils.alloca_once(builder, _VECTOR)
        with builder.if_else(builder.icmp_signed("<", values[2], _MASK(LANES)), likely=False) as (some, every):
            with some:
                bits, name = builder.bitcast(_first(builder, values[2]), _BITS), f"masked.load.v{LANES}f32.p0"
                builder.store(_call(builder, name, _VECTOR, address, _INT32(4), bits, _VECTOR(None)), loaded)
            with every:
                builder.store(builder.load(address, align=4), loaded)
        return builder.load(loaded)

    return _lanes(array, types.intp, types.int64), emit


def _store(_: Any, array: Any, start: Any, count: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        address, bits = _address(context, builder, array, *values[:2]), _first(builder, values[2])
        name = f"masked.store.v{LANES}f32.p0"
        _call(builder, name, ir.VoidType(), values[3], address, _INT32(4), builder.bitcast(bits, _BITS))

    return types.none(array, types.intp, types.int64, _lanes), emit


def _repeat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), value, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, LANES)(None))


def _operation(signature: Any, emit: Callable[..., Any]) -> Callable[..., Any]:
    typed = signature, lambda context, builder, _, values: emit(builder, *values)
    by_arguments = {1: lambda _, a: typed, 2: lambda _, a, b: typed, 3: lambda _, a, b, c: typed}
    operation: Callable[..., Any] = intrinsic(by_arguments[len(signature.args)])
    return operation


load: Callable[[Any, int, int], Any] = intrinsic(_load)
"""`load(array, start, count)` reads up to `count` values from an array as if it were flat, and zeros after them."""
store: Callable[[Any, int, int, Any], None] = intrinsic(_store)
"""`store(array, start, count, lanes)`. Neither checks bounds."""

repeat = _operation(_lanes(types.float32), _repeat)
add = _operation(_lanes(_lanes, _lanes), ir.IRBuilder.fadd)
subtract = _operation(_lanes(_lanes, _lanes), ir.IRBuilder.fsub)
root = _operation(_lanes(_lanes), lambda builder, a: _call(builder, f"sqrt.v{LANES}f32", _VECTOR, a))
add_product = _operation(
    _lanes(_lanes, _lanes, _lanes),
    lambda builder, total, a, b: _call(builder, f"fmuladd.v{LANES}f32", _VECTOR, a, b, total),
)

first_lanes = _operation(types.int64(types.int64), _first)
below = _operation(
    types.int64(_lanes, _lanes), lambda builder, a, b: builder.bitcast(builder.fcmp_ordered("<", a, b), _MASK)
)
choose = _operation(
    _lanes(types.int64, _lanes, _lanes), lambda builder, mask, a, b: builder.select(builder.bitcast(mask, _BITS), a, b)
)
