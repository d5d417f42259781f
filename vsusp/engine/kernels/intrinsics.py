"""LLVM intrinsics that numba lacks: SIMD dot products, prefetch and population count."""

from itertools import product
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

_INT32, _DOUBLE = ir.IntType(32), ir.DoubleType()


def _vector_dots(_: Any, lefts: Any, rights: Any) -> Any:
    """a'b for each a in ``lefts`` and b in ``rights``, with the accumulators in SIMD registers.

    Without fastmath the compiler may not reorder a sum, so the vectorisation is explicit.
    """
    if not all(x.layout == "C" and x.dtype == types.float64 for x in (*lefts, *rights)):
        return None
    count = len(lefts) * len(rights)
    result_type = types.UniTuple(types.float64, count)

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = [
            [
                context.make_array(array_type)(
                    context, builder, builder.extract_value(operand, position)
                )
                for position, array_type in enumerate(array_types)
            ]
            for array_types, operand in zip(signature.args, arguments, strict=True)
        ]
        # A single sum uses several accumulator registers, to hide the latency of addition.
        max_lanes = 16 if count == 1 else 8 if _has_avx512() else 4
        length = builder.extract_value(operands[0][0].shape, 0)
        start, totals = length.type(0), [ir.VectorType(_DOUBLE, max_lanes)(None)] * count
        for lanes in sorted({max_lanes, 4, 1}, reverse=True):
            stop = builder.and_(length, length.type(-lanes))
            sums = [
                cgutils.alloca_once_value(builder, _reduce_lanes(builder, x, lanes)) for x in totals
            ]
            with cgutils.for_range_slice(builder, start, stop, length.type(lanes)) as (index, _):
                loaded = (
                    [_load_vector(builder, x, index, lanes) for x in operand]
                    for operand in operands
                )
                for total, (x, y) in zip(sums, product(*loaded), strict=True):
                    builder.store(_multiply_add(builder, x, y, builder.load(total)), total)
            start, totals = stop, [builder.load(total) for total in sums]
        values = [builder.extract_element(total, _INT32(0)) for total in totals]
        return context.make_tuple(builder, result_type, values)

    return result_type(lefts, rights), generate_code


def _has_avx512() -> bool:
    """Whether numba targets AVX-512, given ``NUMBA_CPU_FEATURES`` and ``NUMBA_ENABLE_AVX``."""
    settings = vars(config)  # numba defines these at run time
    if settings["CPU_FEATURES"] is not None:
        return "+avx512f" in settings["CPU_FEATURES"]
    try:
        return bool(settings["ENABLE_AVX"] and binding.get_host_cpu_features().get("avx512f"))
    except RuntimeError:  # LLVM cannot detect this processor's features
        return False


def _load_vector(builder: Any, array: Any, index: Any, lanes: int) -> Any:
    pointer = ir.VectorType(_DOUBLE, lanes).as_pointer()
    return builder.load(builder.bitcast(builder.gep(array.data, [index]), pointer), align=8)


def _multiply_add(builder: Any, x: Any, y: Any, total: Any) -> Any:
    """Emit x * y + total, as a fused multiply-add if the processor supports it."""
    function_type, name = ir.FunctionType(x.type, [x.type] * 3), f"llvm.fmuladd.v{x.type.count}f64"
    return builder.call(
        cgutils.get_or_insert_function(builder.module, function_type, name), [x, y, total]
    )


def _reduce_lanes(builder: Any, vector: Any, lanes: int) -> Any:
    """Sum the halves of ``vector`` repeatedly until it has ``lanes`` elements."""
    while (half := vector.type.count // 2) >= lanes:
        masks = (ir.VectorType(_INT32, half)([*range(first, first + half)]) for first in (0, half))
        vector = builder.fadd(*(builder.shuffle_vector(vector, vector, mask) for mask in masks))
    return vector


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """Prefetch the cache line of ``array[index]``."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = context.make_array(array)(context, builder, arguments[0]).data
        pointer = ir.IntType(8).as_pointer()
        function_type = ir.FunctionType(ir.VoidType(), [pointer, _INT32, _INT32, _INT32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], function_type)
        address = builder.bitcast(builder.gep(start, [arguments[1]]), pointer)
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])  # read, locality 3, data
        return context.get_dummy_value()

    return types.void(array, index), generate_code


def _popcount(_: Any, word: Any) -> Any:
    """Count the set bits of ``word``."""
    return word(word), lambda _context, builder, _signature, arguments: builder.ctpop(arguments[0])


popcount: Any = intrinsic(_popcount)
vector_dots: Any = intrinsic(_vector_dots)
prefetch: Any = intrinsic(_prefetch)
