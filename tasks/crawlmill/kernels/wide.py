"""Operations on several elements at once, which Numba does not generate by itself. Callers check the bounds."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

LANES = 8


def _pointer(context: Any, builder: Any, array_type: Any, place: Any, element: Any) -> Any:
    array, index = place
    start = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(start, [index]), element.as_pointer())


def _load64(typing: Any, data: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, data, arguments, ir.IntType(64)), align=1)

    return types.uint64(data, types.int64), generate


def _add_lanes(typing: Any, total: Any, total_index: Any, values: Any, values_index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        doubles, floats = ir.VectorType(ir.DoubleType(), LANES), ir.VectorType(ir.FloatType(), LANES)
        target = _pointer(context, builder, total, arguments[:2], doubles)
        addend = builder.load(_pointer(context, builder, values, arguments[2:], floats), align=4)
        builder.store(builder.fadd(builder.load(target, align=8), builder.fpext(addend, doubles)), target, align=8)

    return types.void(total, types.int64, values, types.int64), generate


# load64(data, i): the eight bytes from i, little-endian.
load64: Any = intrinsic(_load64)
# add_lanes(total, i, values, j): adds LANES float32 values from flat index j to the float64 values from i.
add_lanes: Any = intrinsic(_add_lanes)
