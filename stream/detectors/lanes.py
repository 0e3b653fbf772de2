"""64 float32 values that a kernel keeps in vector registers.

The compiler vectorises an inner loop only through memory, so a sum over columns loads and stores its total at every
step. With the total in registers it runs four times as fast. LLVM splits the lanes to fit any processor.

The kernel cache does not notice a change to this file: delete `__pycache__` after making one.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model

from oddflow.arrays import Floats

LANES = 64

_CACHE_LINE_BYTES = 64
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _LanesType(types.Type):
    pass


_lanes = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def aligned(*shape: int) -> Floats:
    """Return an empty array that starts on a cache line, so that no load straddles two."""
    size = math.prod(shape)
    spare = np.empty(size + _CACHE_LINE_BYTES // 4, np.float32)
    return spare[-spare.ctypes.data % _CACHE_LINE_BYTES // 4 :][:size].reshape(shape)


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), _VECTOR.as_pointer())


def _load(_: Any, array: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=4)

    return _lanes(array, types.intp), emit


def _store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=4)

    return types.none(array, types.intp, _lanes), emit


def _repeat(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), values[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _lanes(types.float32), emit


def _add_square(_: Any, total: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        fused = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f32")
        return builder.call(fused, [values[1], values[1], values[0]])

    return _lanes(_lanes, _lanes), emit


def _arithmetic(instruction: str) -> Callable[[Any, Any], Any]:
    def typed(_: Any, left: Any, right: Any) -> Any:
        return _lanes(_lanes, _lanes), lambda context, builder, _, values: getattr(builder, instruction)(*values)

    operation: Callable[[Any, Any], Any] = intrinsic(typed)
    return operation


load: Callable[[Any, int], Any] = intrinsic(_load)
"""`load(array, start)` reads from a C-contiguous float32 array as if it were flat. Bounds are not checked."""
store: Callable[[Any, int, Any], None] = intrinsic(_store)
repeat: Callable[[Any], Any] = intrinsic(_repeat)
add_square: Callable[[Any, Any], Any] = intrinsic(_add_square)
add, subtract, multiply = _arithmetic("fadd"), _arithmetic("fsub"), _arithmetic("fmul")
