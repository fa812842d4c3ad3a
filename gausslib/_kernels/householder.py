"""Householder QR factorization with row pivoting and a running error bound.

Invariant: each entry of `magnitudes` is the largest term that was summed into that entry of
PRE_ARRAY. An entry that is tiny relative to it is round-off, whatever the units of the others.
"""

import math

from gausslib._kernels.double_double import add_row, divide_extended
from gausslib._kernels.simd import maximize_row, set_scaled_row
from gausslib._kernels.subroutines import compile_subroutine
from gausslib._kernels.workspace import (
    FLUSH_RTOL,
    LOW,
    NONZERO_ROWS,
    PRE_ARRAY,
    ROW_MAGNITUDES,
    ROW_SUM,
    VECTORS,
    ZEROS,
)
from gausslib._linalg.tolerances import EPS, MIN_PIVOT
from gausslib._validation import Array


@compile_subroutine
def flush_entry(value: float, term_magnitude: float, scalars: Array) -> float:
    """Return `value`, or zero if it is below ``scalars[FLUSH_RTOL]`` times its `term_magnitude`.

    Round-off accumulates in an unobservable direction. So the tolerance grows by one machine
    epsilon whenever a flushed value is within a factor of 8 of it.
    """
    threshold = scalars[FLUSH_RTOL] * term_magnitude + MIN_PIVOT
    if not abs(value) < threshold:
        return value
    if 8 * abs(value) > threshold + 8 * MIN_PIVOT:
        scalars[FLUSH_RTOL] += EPS
    return 0.0


@compile_subroutine
def reflect_column(
    scratch: Array,
    magnitudes: Array,
    out_index: int,
    j: int,
    stop: int,
    scalars: Array,
    rank_rtol: float,
    is_extended: bool,
) -> None:
    """Reflect column j of PRE_ARRAY into one row, and move it to row j of ``scratch[out_index]``.

    The reflection acts on the columns from j to `stop`. The largest entry is the pivot, so that
    large rows do not absorb small ones. If no entry exceeds `rank_rtol` times its term magnitude,
    the variable is a function of the earlier ones, and that row is zero. If `magnitudes` is
    empty, cancellation is not tracked.

    If `is_extended`, rows are combined in double-double. The reflection is still orthogonal only to
    double precision, which changes the variance in every direction by a relative epsilon.
    """
    pre, vectors, zeros = scratch[PRE_ARRAY], scratch[VECTORS], scratch[ZEROS]
    out, rows, is_tracked = scratch[out_index], vectors[NONZERO_ROWS], len(magnitudes) > 0
    pivot, row_count, largest, is_independent = 0, 0, 0.0, False
    for k in range(len(pre)):
        entry, magnitude = pre[k, j], magnitudes[k, j] if is_tracked else 0.0
        if entry != 0 and flush_entry(entry, magnitude, scalars) != 0:
            is_independent |= not abs(entry) <= rank_rtol * magnitude
            rows[row_count] = k
            row_count += 1
            if not abs(entry) <= largest:
                pivot, largest = k, abs(entry)
    if not is_independent:
        set_scaled_row(out, j, zeros, 0, j, stop, 1.0)
        return

    inverse, squared_norm = 1 / pre[pivot, j], 1.0
    row_sum, pivot_row, pre_low = (VECTORS, ROW_SUM), (PRE_ARRAY, pivot), scratch[LOW + PRE_ARRAY]
    set_scaled_row(vectors, ROW_SUM, pre, pivot, j, stop, 1.0)
    if is_extended:
        set_scaled_row(scratch[LOW + VECTORS], ROW_SUM, pre_low, pivot, j, stop, 1.0)
    if is_tracked:
        set_scaled_row(vectors, ROW_MAGNITUDES, magnitudes, pivot, j, stop, 1.0)
    for index in range(row_count):
        k = int(rows[index])
        if k != pivot:
            weight = pre[k, j] * inverse
            squared_norm += weight * weight
            add_row(scratch, row_sum, (PRE_ARRAY, k), j, stop, weight, 0.0, is_extended)
            if is_tracked:
                maximize_row(vectors, ROW_MAGNITUDES, magnitudes, k, j, stop, weight)
    norm = math.sqrt(squared_norm)
    scale = math.copysign(1 / norm, inverse)
    set_scaled_row(out, j, vectors, ROW_SUM, j, stop, 0.0 if is_extended else scale)
    if is_extended:
        add_row(scratch, (out_index, j), row_sum, j, stop, scale, 0.0, True)
    add_row(scratch, pivot_row, row_sum, j, stop, 1 / norm, 0.0, is_extended)
    scale = -1 / (1 + norm)
    for index in range(row_count):
        k = int(rows[index])
        if k != pivot:
            weight = pre[k, j] * inverse
            multiple, multiple_low = weight * scale, 0.0
            if is_extended:
                multiple, multiple_low = divide_extended(
                    -pre[k, j], -pre_low[k, j], pre[pivot, j], pre_low[pivot, j]
                )
            add_row(
                scratch, (PRE_ARRAY, k), pivot_row, j, stop, multiple, multiple_low, is_extended
            )
            if is_tracked:
                maximize_row(magnitudes, k, vectors, ROW_MAGNITUDES, j, stop, weight)
    set_scaled_row(pre, pivot, zeros, 0, j, stop, 1.0)
    for later in range(j + 1, stop * is_tracked):
        if out[j, later] != 0:
            out[j, later] = flush_entry(out[j, later], vectors[ROW_MAGNITUDES, later], scalars)
