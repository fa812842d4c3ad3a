"""The prediction of a nearly singular Kalman step, in double-double.

Rounding a factor changes each row by an epsilon of its largest entry. If one row is 1e12 times
another, as under a diffuse prior, that is an error of 1e-4 in the smaller. It differs from step to
step, so it is not equivalent to rounding the model. Such a step keeps the factor and the mean in
double-double.
"""

from gausslib._kernels.double_double import add_product, add_row
from gausslib._kernels.matrices import clear_matrix
from gausslib._kernels.simd import set_scaled_row
from gausslib._kernels.subroutines import compile_subroutine
from gausslib._kernels.workspace import (
    JOINT_MEAN,
    LOADINGS,
    LOW,
    OBSERVATION_TRANSPOSE,
    PRE_ARRAY,
    REMAINDERS,
    VECTORS,
    ZEROS,
    Layout,
)
from gausslib._validation import Array


@compile_subroutine
def predict_extended_factor(scratch: Array, layout: Layout, U: Array) -> None:
    """Recompute the columns of y[t] and x[t] in PRE_ARRAY. The low part of U follows its rows."""
    n, _, x_start, z_start, _ = layout
    padded_n, zeros = z_start - x_start, scratch[ZEROS]
    clear_matrix(scratch[LOW + PRE_ARRAY])
    for k in range(n):
        set_scaled_row(scratch[PRE_ARRAY], k, zeros, 0, 0, z_start, 1.0)
        _propagate_row(scratch, layout, (PRE_ARRAY, k), U[k], U[padded_n + k])
        _propagate_row(scratch, layout, (PRE_ARRAY, padded_n + k), zeros[0], zeros[0])


@compile_subroutine
def predict_extended_mean(scratch: Array, layout: Layout, d: Array, y: Array) -> None:
    """Do as `predict_joint_mean`, for the mean and the transition offset in REMAINDERS."""
    n, p, x_start, z_start, _ = layout
    vectors, low = scratch[VECTORS], scratch[LOW + VECTORS]
    set_scaled_row(low, JOINT_MEAN, scratch[ZEROS], 0, 0, z_start, 1.0)
    for j in range(n):
        vectors[JOINT_MEAN, x_start + j] = vectors[REMAINDERS, z_start - x_start + j]
        low[JOINT_MEAN, x_start + j] = low[REMAINDERS, z_start - x_start + j]
    _propagate_row(scratch, layout, (VECTORS, JOINT_MEAN), vectors[REMAINDERS], low[REMAINDERS])
    for i in range(p):
        offset, offset_low = add_product(d[i], 0.0, y[i], 0.0, -1.0, 0.0)
        vectors[JOINT_MEAN, i], low[JOINT_MEAN, i] = add_product(
            vectors[JOINT_MEAN, i], low[JOINT_MEAN, i], offset, offset_low, 1.0, 0.0
        )


@compile_subroutine
def _propagate_row(
    scratch: Array, layout: Layout, target: tuple[int, int], x: Array, x_low: Array
) -> None:
    """Add ``F @ x`` to x[t] in the `target` row, and set its y[t] to H times the sum."""
    (n, _, x_start, z_start, _), (matrix, i) = layout, target
    for k in range(n):
        add_row(scratch, target, (LOADINGS, k), x_start, z_start, x[k], x_low[k], True)
    set_scaled_row(scratch[matrix], i, scratch[ZEROS], 0, 0, x_start, 1.0)
    for j in range(x_start, x_start + n):
        entry, entry_low = scratch[matrix, i, j], scratch[LOW + matrix, i, j]
        add_row(scratch, target, (OBSERVATION_TRANSPOSE, j), 0, x_start, entry, entry_low, True)
