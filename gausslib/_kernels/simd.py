"""SIMD intrinsics for Numba: row operations and a matrix product, on four floats at a time.

LLVM's own vectorized loops take sixteen entries at a time, and on short rows spend most of their
time in the scalar remainder. These have no remainder: `stop` must be a multiple of LANE_COUNT, and
`start` is rounded down to one. Each operation is defined in NumPy, which runs when
``NUMBA_DISABLE_JIT`` is set, and the function in its decorator emits the same operation in LLVM IR.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import config, float64, intp, void
from numba.core import cgutils
from numba.extending import intrinsic

from gausslib._kernels.views import emit_pointer
from gausslib._validation import Array

LANE_COUNT = 4
_VECTOR = ir.VectorType(ir.DoubleType(), LANE_COUNT)
_FUSED = ("contract",)


def pad_length(length: int) -> int:
    """Round a length up to a multiple of LANE_COUNT."""
    return length + -length % LANE_COUNT


def _broadcast_scalar(builder: Any, value: Any) -> Any:
    """Emit a vector with `value` in every lane."""
    vector = ir.VectorType(value.type, LANE_COUNT)(None)
    for lane in range(LANE_COUNT):
        vector = builder.insert_element(vector, value, cgutils.int32_t(lane))
    return vector


def _get_pointer(builder: Any, matrix: Any, i: Any, j: Any) -> Any:
    """Emit a pointer to the vector that starts at ``matrix[i, j]``."""
    return builder.bitcast(emit_pointer(builder, matrix, [i, j]), _VECTOR.as_pointer())


def _emit_sum(builder: Any, target: Any, product: Any, *_: Any) -> Any:
    return builder.fadd(target, product, flags=_FUSED)


def _emit_masked_copy(builder: Any, _: Any, product: Any, column: Any, start: Any) -> Any:
    columns = _broadcast_scalar(builder, column)
    columns = builder.add(columns, columns.type(list(range(LANE_COUNT))))
    is_in_range = builder.icmp_signed(">=", columns, _broadcast_scalar(builder, start))
    return builder.select(is_in_range, product, _VECTOR(None))


def _emit_maximum(builder: Any, target: Any, product: Any, *_: Any) -> Any:
    function_type = ir.FunctionType(_VECTOR, [_VECTOR])
    fabs = cgutils.get_or_insert_function(
        builder.module, function_type, f"llvm.fabs.v{LANE_COUNT}f64"
    )
    magnitude = builder.call(fabs, [product])
    return builder.select(builder.fcmp_ordered(">", magnitude, target), magnitude, target)


def _vectorize_row_operation(emit_result: Callable[..., Any]) -> Callable[[Any], Any]:
    """Return a decorator that replaces a row operation by a loop around `emit_result`."""

    def emit_loop(context: Any, builder: Any, signature: Any, args: Any) -> None:
        A, i, B, k, start, stop, weight = args
        weights, first = (
            _broadcast_scalar(builder, weight),
            builder.and_(start, i.type(-LANE_COUNT)),
        )
        with cgutils.for_range_slice(builder, first, stop, i.type(LANE_COUNT)) as (j, _):
            pointers = _get_pointer(builder, A, i, j), _get_pointer(builder, B, k, j)
            target, source = (builder.load(pointer, align=8) for pointer in pointers)
            product = builder.fmul(weights, source, flags=_FUSED)
            builder.store(emit_result(builder, target, product, j, start), pointers[0], align=8)

    def infer_types(_, A, i, B, k, start, stop, weight):  # type: ignore[no-untyped-def]
        return void(A, intp, B, intp, intp, intp, float64), emit_loop

    return lambda function: function if config.DISABLE_JIT else intrinsic(infer_types)


@_vectorize_row_operation(_emit_sum)
def add_scaled_row(A: Array, i: int, B: Array, k: int, start: int, stop: int, scale: float) -> None:
    """Add `scale` times row k of B to row i of A."""
    columns = slice(start & -LANE_COUNT, stop)
    A[i, columns] += scale * B[k, columns]


@_vectorize_row_operation(_emit_masked_copy)
def set_scaled_row(A: Array, i: int, B: Array, k: int, start: int, stop: int, scale: float) -> None:
    """Set row i of A to `scale` times row k of B, with zeros in the lanes before `start`."""
    A[i, start:stop] = scale * B[k, start:stop]
    A[i, start & -LANE_COUNT : start] = 0


@_vectorize_row_operation(_emit_maximum)
def maximize_row(A: Array, i: int, B: Array, k: int, start: int, stop: int, scale: float) -> None:
    """Raise row i of A to the absolute value of `scale` times row k of B, where that is larger."""
    columns = slice(start & -LANE_COUNT, stop)
    A[i, columns] = np.fmax(A[i, columns], abs(scale * B[k, columns]))


def _emit_panel_product(
    is_transposed: bool, context: Any, builder: Any, signature: Any, args: Any
) -> None:
    """Emit `multiply_panel` in tiles of two vectors, then of one, accumulated in registers."""
    out, base, A, B, i, start, stop, inner_start, inner_stop, sign = args
    index, signs = i.type, _broadcast_scalar(builder, sign)
    rows = [builder.add(i, index(row)) for row in range(LANE_COUNT)]
    middle = builder.sub(stop, builder.and_(builder.sub(stop, start), index(LANE_COUNT)))
    for first, last, width in (start, middle, 2 * LANE_COUNT), (middle, stop, LANE_COUNT):
        with cgutils.for_range_slice(builder, first, last, index(width)) as (j, _):
            columns = [builder.add(j, index(offset)) for offset in range(0, width, LANE_COUNT)]
            sums = [
                [cgutils.alloca_once_value(builder, _VECTOR(None)) for _ in columns] for _ in rows
            ]
            with cgutils.for_range_slice(builder, inner_start, inner_stop, index(1)) as (k, _):
                right = [builder.load(_get_pointer(builder, B, k, j), align=8) for j in columns]
                for row, row_sums in zip(rows, sums):
                    entry = emit_pointer(builder, A, [k, row] if is_transposed else [row, k])
                    left = _broadcast_scalar(builder, builder.load(entry))
                    for vector, total in zip(right, row_sums):
                        product = builder.fmul(left, vector, flags=_FUSED)
                        builder.store(_emit_sum(builder, builder.load(total), product), total)
            for row, row_sums in zip(rows, sums):
                for column, total in zip(columns, row_sums):
                    addend = builder.load(_get_pointer(builder, base, row, column), align=8)
                    product = builder.fmul(signs, builder.load(total), flags=_FUSED)
                    pointer = _get_pointer(builder, out, row, column)
                    builder.store(_emit_sum(builder, addend, product), pointer, align=8)


def _vectorize_panel_product(is_transposed: bool) -> Callable[[Any], Any]:
    """Return a decorator that replaces a panel product by `_emit_panel_product`."""

    def infer_types(_, out, base, A, B, i, start, stop, inner_start, inner_stop, sign):  # type: ignore[no-untyped-def]
        return void(out, base, A, B, *[intp] * 5, float64), partial(
            _emit_panel_product, is_transposed
        )

    return lambda function: function if config.DISABLE_JIT else intrinsic(infer_types)


@_vectorize_panel_product(is_transposed=False)
def multiply_panel(
    out: Array,
    base: Array,
    A: Array,
    B: Array,
    i: int,
    start: int,
    stop: int,
    inner_start: int,
    inner_stop: int,
    sign: float,
) -> None:
    """Set LANE_COUNT rows of `out`, from row i, to those of ``base + sign * A @ B``.

    `start` and `stop` are the range of columns, and the `inner` pair is the range of the sum.
    """
    panel, inner = np.s_[i : i + LANE_COUNT, start:stop], slice(inner_start, inner_stop)
    out[panel] = base[panel] + sign * (A[panel[0], inner] @ B[inner, panel[1]])


@_vectorize_panel_product(is_transposed=True)
def multiply_transposed_panel(out: Array, base: Array, A: Array, *args: Any) -> None:
    """Do as `multiply_panel`, with ``A.T`` for A."""
    multiply_panel(out, base, A.T, *args)


def _vectorize_copy(function: Any) -> Any:
    def emit_copy(context: Any, builder: Any, signature: Any, args: Any) -> None:
        (out, row_count, column_count), (matrix, _, _) = (
            cgutils.unpack_tuple(builder, view) for view in args
        )
        cgutils.raw_memcpy(builder, out, matrix, builder.mul(row_count, column_count), 8)

    def infer_types(_, out, matrix):  # type: ignore[no-untyped-def]
        return void(out, matrix), emit_copy

    return function if config.DISABLE_JIT else intrinsic(infer_types)


@_vectorize_copy
def copy_matrix(out: Array, matrix: Array) -> None:
    """Copy `matrix` into `out`, which has the same shape and does not overlap it."""
    out[:] = matrix
