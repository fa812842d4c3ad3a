"""The round-off in the mean under noise-free observations, which may amplify it at every step."""

import math

from gausslib._kernels.householder import reflect_column
from gausslib._kernels.kalman_mean import apply_innovation
from gausslib._kernels.matrices import clear_matrix, copy_block, multiply_triangular
from gausslib._kernels.simd import add_scaled_row, set_scaled_row
from gausslib._kernels.subroutines import compile_subroutine
from gausslib._kernels.workspace import (
    FACTOR,
    INNOVATIONS,
    JOINT_MEAN,
    JOINT_PERTURBATION,
    LOADINGS,
    MAX_ABS_MEAN,
    MEAN,
    PERTURBATION,
    POST_ARRAY,
    PRE_ARRAY,
    PRODUCT,
    RANDOM_STATE,
    ROW_SUM,
    SCALARS,
    SOURCE_MEANS,
    SOURCE_VALUES,
    VECTORS,
    ZEROS,
    Layout,
)
from gausslib._linalg.tolerances import MAX_INNOVATION_SENSITIVITY, MIN_PIVOT
from gausslib._validation import Array


@compile_subroutine
def _sample_uniform(state: Array) -> float:
    """Return a number of mean 0 and variance 1, from the Park-Miller generator."""
    modulus = 2**31 - 1
    state[SCALARS, RANDOM_STATE] = int(state[SCALARS, RANDOM_STATE]) * 48271 % modulus
    return (state[SCALARS, RANDOM_STATE] - modulus / 2) * (12**0.5 / modulus)


@compile_subroutine
def predict_perturbation(
    scratch: Array, layout: Layout, state: Array, H: Array, c: Array, y: Array, rtol: float
) -> None:
    """Propagate PERTURBATION into JOINT_PERTURBATION, adding relative errors `rtol` in y and c.

    Also update the running maximum MAX_ABS_MEAN with the prediction in JOINT_MEAN.
    """
    n, p, x_start, z_start, _ = layout
    vectors, loadings = scratch[VECTORS], scratch[LOADINGS]
    set_scaled_row(vectors, JOINT_PERTURBATION, scratch[ZEROS], 0, 0, z_start, 1.0)
    for j in range(n):
        add_scaled_row(vectors, JOINT_PERTURBATION, loadings, j, 0, z_start, state[PERTURBATION, j])
    for j in range(n):
        state[MAX_ABS_MEAN, j] = max(state[MAX_ABS_MEAN, j], abs(vectors[JOINT_MEAN, x_start + j]))
        if c[j] != 0:
            error = rtol * c[j] * _sample_uniform(state)
            vectors[JOINT_PERTURBATION, x_start + j] += error
            for i in range(p):
                vectors[JOINT_PERTURBATION, i] += H[i, j] * error
    for i in range(p):
        vectors[JOINT_PERTURBATION, i] += rtol * y[i] * _sample_uniform(state)


@compile_subroutine
def update_perturbation(
    scratch: Array, layout: Layout, state: Array, H: Array, y: Array, amplification_rtol: float
) -> int:
    """Apply the gain to JOINT_PERTURBATION. Return the index of an unstable innovation, or -1.

    A large observation with a small variance has a sensitive innovation without amplification. So
    its residual must also change by `amplification_rtol` times its largest terms so far.
    """
    vectors, post = scratch[VECTORS], scratch[POST_ARRAY]
    for i in range(layout.p):
        if post[i, i] != 0:
            change = abs(
                apply_innovation(scratch, JOINT_PERTURBATION, POST_ARRAY, i, layout.z_start, False)
            )
            if change > MAX_INNOVATION_SENSITIVITY * max(abs(vectors[INNOVATIONS, i]), 1.0):
                magnitude = abs(y[i])
                for j in range(layout.n):
                    magnitude += abs(H[i, j]) * state[MAX_ABS_MEAN, j]
                if change * post[i, i] > amplification_rtol * magnitude:
                    return i
    return -1


@compile_subroutine
def write_roundoff_terms(
    scratch: Array,
    layout: Layout,
    state: Array,
    F: Array,
    H: Array,
    c: Array,
    d: Array,
    is_whitened: bool,
) -> None:
    """Fill PRE_ARRAY with a factor of the predicted mean's round-off, in units of the precision.

    It has the earlier round-off, and for each sum an independent error as large as its terms.
    """
    n, p, x_start, z_start, _ = layout
    pre, vectors, padded_n = scratch[PRE_ARRAY], scratch[VECTORS], z_start - x_start
    loadings, source_means, magnitudes = scratch[LOADINGS], vectors[SOURCE_MEANS], vectors[ROW_SUM]
    if not is_whitened:
        set_scaled_row(vectors, SOURCE_MEANS, scratch[ZEROS], 0, 0, 2 * padded_n, 1.0)
    clear_matrix(pre)
    multiply_triangular(
        pre, state[FACTOR + 2 * padded_n :], loadings, n, z_start, scratch[ZEROS], 0
    )
    for j in range(n):
        magnitudes[j] = abs(state[MEAN, j])
        for k in range(n):
            magnitudes[j] += abs(state[FACTOR + k, j] * source_means[k])
    for i in range(p):
        pre[padded_n + i, i] = abs(d[i])
    for j in range(n):
        magnitude = abs(c[j])
        for k in range(n):
            noise_term = loadings[padded_n + k, x_start + j] * source_means[padded_n + k]
            magnitude += abs(F[j, k]) * magnitudes[k] + abs(noise_term)
        pre[z_start + j, x_start + j] = magnitude
        for i in range(p):
            pre[padded_n + i, i] += abs(H[i, j]) * magnitude


@compile_subroutine
def correct_mean_roundoff(
    scratch: Array, layout: Layout, state: Array, y: Array, consistency_rtol: float
) -> int:
    """Apply the redundant observations. Return the index of an inconsistent one, or -1.

    This is the update of a second Kalman filter, whose state is the round-off, after
    `write_roundoff_terms`. An observation is inconsistent if its standardized innovation in that
    filter exceeds `consistency_rtol`. It changes JOINT_MEAN, JOINT_PERTURBATION and the factor of
    the round-off in `state`.
    """
    n, p, x_start, z_start, _ = layout
    pre, post, error_post = scratch[PRE_ARRAY], scratch[POST_ARRAY], scratch[PRODUCT]
    vectors, padded_n = scratch[VECTORS], z_start - x_start
    for i in range(p):
        if post[i, i] != 0:
            for j in range(i + 1, z_start):
                pre[padded_n + j, j] += abs(vectors[SOURCE_VALUES, i] * post[i, j])
            for k in range(padded_n + i + 1):
                add_scaled_row(pre, k, post, i, i, z_start, -pre[k, i] / post[i, i])
    for i in range(p):
        if post[i, i] == 0 and not math.isnan(y[i]):
            reflect_column(scratch, pre[:0], PRODUCT, i, z_start, state[SCALARS], 0.0, False)
            if not abs(vectors[JOINT_MEAN, i]) <= consistency_rtol * error_post[i, i] + MIN_PIVOT:
                return i
            if error_post[i, i] != 0:
                for row in range(JOINT_MEAN, JOINT_PERTURBATION + 1):
                    apply_innovation(scratch, row, PRODUCT, i, z_start, False)
    clear_matrix(error_post)
    for j in range(x_start, x_start + n):
        reflect_column(scratch, pre[:0], PRODUCT, j, z_start, state[SCALARS], 0.0, False)
    copy_block(state[FACTOR + 2 * padded_n :], error_post[x_start:], x_start)
    return -1
