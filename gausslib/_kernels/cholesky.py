"""Blocked Cholesky factorization, and the condition estimate that decides if it is accurate.

Both omit a variable whose entry in ``scratch[VECTORS, VARIANCES]`` is SKIPPED.
"""

import math

from gausslib._kernels.simd import (
    LANE_COUNT,
    add_scaled_row,
    multiply_transposed_panel,
    set_scaled_row,
)
from gausslib._kernels.subroutines import compile_subroutine
from gausslib._kernels.workspace import (
    GRAM,
    POST_ARRAY,
    ROW_SUM,
    SKIPPED,
    VARIANCES,
    VECTORS,
    ZEROS,
)
from gausslib._linalg.tolerances import MIN_PIVOT
from gausslib._validation import Array


@compile_subroutine
def factor_gram(scratch: Array, pivot_count: int, stop: int) -> float:
    """Factor GRAM into POST_ARRAY. Return its condition number, or infinity at a bad pivot.

    The rows from `pivot_count` to `stop` get the upper triangle of the Schur complement.
    """
    gram, post, variances = scratch[GRAM], scratch[POST_ARRAY], scratch[VECTORS, VARIANCES]
    for panel in range(0, stop, LANE_COUNT):
        multiply_transposed_panel(
            post, gram, post, post, panel, panel, stop, 0, min(panel, pivot_count), -1.0
        )
        panel_stop = min(panel + LANE_COUNT, pivot_count)
        for i in range(panel, panel_stop):
            if variances[i] == SKIPPED:
                set_scaled_row(post, i, scratch[ZEROS], 0, i, stop, 1.0)
                continue
            pivot = post[i, i]
            if not MIN_PIVOT < pivot < 1 / MIN_PIVOT:
                return math.inf
            inverse = 1 / pivot
            for k in range(i + 1, panel_stop):
                add_scaled_row(post, k, post, i, i, stop, -post[i, k] * inverse)
            set_scaled_row(post, i, post, i, i, stop, math.sqrt(pivot) * inverse)
    return estimate_condition_number(scratch, pivot_count)


@compile_subroutine
def estimate_condition_number(scratch: Array, stop: int) -> float:
    """Estimate one over the least eigenvalue of the covariance of POST_ARRAY, scaled by VARIANCES.

    This is LINPACK's estimate: one triangular solve, with the signs that make the solution grow.
    """
    post, vectors = scratch[POST_ARRAY], scratch[VECTORS]
    set_scaled_row(vectors, ROW_SUM, scratch[ZEROS], 0, 0, stop, 1.0)
    squared_norm, count = 0.0, 0
    for i in range(stop):
        if vectors[VARIANCES, i] != SKIPPED:
            total, inverse = vectors[ROW_SUM, i], 1 / post[i, i]
            entry = (total + math.copysign(math.sqrt(vectors[VARIANCES, i]), total)) * inverse
            add_scaled_row(vectors, ROW_SUM, post, i, i, stop, -entry)
            squared_norm += entry * entry
            count += 1
    return squared_norm / max(count, 1)
