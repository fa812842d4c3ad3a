"""The covariance update of the array-form square-root Kalman filter.

With ``x[t-1] = reference + U.T @ z[t-1]``, and Q and R the factors of the noise covariances, the
joint covariance of a step has the factor

                         y[t]       x[t]      z[t-1]
    z[t-1]               U F' H'    U F'      I
    transition noise     Q' H'      Q'        0
    observation noise    R'         0         0

This pre-array is reduced to the upper triangular post-array, which has the same covariance. Its
rows are the innovations, then z[t], whose block is the next U, then noise that is independent of
all later observations. A missing or dependent variable has a zero row.

A well-conditioned step takes the Cholesky factor of the Gram matrix. Any other uses Householder
reflections, which do not square the condition number. A nearly singular one also tracks
cancellation, so that round-off is not mistaken for information, and pivots the columns of x[t].
Unless its only small pivots are exact zeros, it does so in double-double.
"""

import math

from gausslib._kernels.cholesky import estimate_condition_number, factor_gram
from gausslib._kernels.householder import flush_entry, reflect_column
from gausslib._kernels.kalman_extended import predict_extended_factor
from gausslib._kernels.matrices import (
    add_gram,
    clear_matrix,
    compute_dot,
    compute_term_magnitudes,
    copy_symmetric,
    copy_transpose,
    swap_columns,
)
from gausslib._kernels.simd import (
    LANE_COUNT,
    maximize_row,
    multiply_panel,
    multiply_transposed_panel,
    set_scaled_row,
)
from gausslib._kernels.subroutines import compile_subroutine
from gausslib._kernels.workspace import (
    COLUMN_PIVOTS,
    FLUSH_RTOL,
    GRAM,
    LOADING_MAGNITUDES,
    LOADINGS,
    LOW,
    LOWER_BANDWIDTH,
    NOISE_GRAM,
    OBSERVATION_TRANSPOSE,
    POST_ARRAY,
    PRE_ARRAY,
    PRODUCT,
    SENSITIVITIES,
    SKIPPED,
    SOURCE_MEANS,
    TERM_MAGNITUDES,
    VARIANCES,
    VECTORS,
    ZEROS,
    Layout,
)
from gausslib._linalg.dense import LOG_2PI
from gausslib._linalg.tolerances import (
    COEFFICIENT_RTOL,
    EPS,
    MAX_CHOLESKY_CONDITION_PER_VARIABLE,
    MAX_COLUMN_PIVOT_RATIO,
    MAX_UNTRACKED_CONDITION_NUMBER,
    RANK_RTOL,
)
from gausslib._validation import Array

# The methods, from the fastest. The last is the fourth, with the whole mean whitened.
CHOLESKY, REFLECTIONS, TRACKED_REFLECTIONS, EXTENDED_REFLECTIONS, WHITENED_REFLECTIONS = range(5)
SINGULAR = MAX_UNTRACKED_CONDITION_NUMBER  # stands for the condition number of an exact dependence


@compile_subroutine
def select_method(condition_number: float, variable_count: int) -> int:
    """Return the fastest factorization that is accurate at this condition number.

    The error of Cholesky grows with `condition_number`, and that of reflections with
    `variable_count`, so the limit keeps the two errors comparable.
    """
    if condition_number < MAX_CHOLESKY_CONDITION_PER_VARIABLE * variable_count:
        return CHOLESKY
    if condition_number < MAX_UNTRACKED_CONDITION_NUMBER:
        return REFLECTIONS
    return TRACKED_REFLECTIONS if condition_number == SINGULAR else EXTENDED_REFLECTIONS


@compile_subroutine
def select_precision(is_extended: bool, has_singular_noise: bool) -> float:
    """Return the round-off of a step over that of double precision, which scales term magnitudes.

    Whether noise-free observations determine a variable is tested at the precision of the input.
    """
    return EPS if is_extended and not has_singular_noise else 1.0


@compile_subroutine
def load_model(scratch: Array, layout: Layout, F: Array, H: Array, Q: Array, R: Array) -> None:
    """Fill LOADINGS and NOISE_GRAM from the matrices of one step."""
    n, p, x_start, z_start, _ = layout
    loadings, padded_n = scratch[LOADINGS], z_start - x_start
    transpose, zeros = scratch[OBSERVATION_TRANSPOSE], scratch[ZEROS]
    copy_transpose(transpose[x_start:], 0, H, n)
    copy_transpose(loadings, x_start, F, n)
    copy_transpose(loadings[padded_n:], x_start, Q, n)
    copy_transpose(loadings[2 * padded_n :], 0, R, p)
    for i in range(0, 2 * padded_n, LANE_COUNT):
        multiply_panel(
            loadings, zeros, loadings, transpose, i, 0, x_start, x_start, x_start + n, 1.0
        )
    add_gram(scratch[NOISE_GRAM], zeros, loadings[padded_n : 2 * padded_n + p], z_start)


@compile_subroutine
def load_magnitudes(scratch: Array, layout: Layout, Q: Array, R: Array) -> None:
    """Write the largest absolute term of each entry of LOADINGS into LOADING_MAGNITUDES."""
    n, _, x_start, z_start, _ = layout
    magnitudes, padded_n = scratch[LOADING_MAGNITUDES], z_start - x_start
    clear_matrix(magnitudes)
    for i in range(n):
        maximize_row(magnitudes, i, scratch[LOADINGS], i, x_start, z_start, 1.0)
    _write_noise_magnitudes(magnitudes[padded_n:], x_start, Q)
    _write_noise_magnitudes(magnitudes[2 * padded_n :], 0, R)
    transpose = scratch[OBSERVATION_TRANSPOSE]
    for i in range(2 * padded_n):
        for k in range(x_start, x_start + n):
            maximize_row(magnitudes, i, transpose, k, 0, x_start, magnitudes[i, k])


@compile_subroutine
def _write_noise_magnitudes(out: Array, column: int, factor: Array) -> None:
    """Write ``abs(factor.T)`` at `column`. If singular, use each variable's standard deviation.

    A small entry of a singular factor may be the round-off of its pivoted factorization.
    """
    is_singular = _is_singular(factor)
    for j in range(len(factor)):
        sd = math.sqrt(compute_dot(factor[j], factor[j]))
        for k in range(len(factor)):
            out[k, column + j] = sd if is_singular and factor[j, k] != 0 else abs(factor[j, k])


@compile_subroutine
def _is_singular(factor: Array) -> bool:
    """Return whether a noise factor, with one column for each source, has a zero last column."""
    is_singular = True
    for j in range(len(factor)):
        is_singular &= factor[j, len(factor) - 1] == 0
    return is_singular


@compile_subroutine
def select_rank_rtol(U: Array, Q: Array, R: Array) -> float:
    """Return the tolerance within which an observation is redundant, as `Gaussian.observe` does.

    It is looser if the null space of the predicted or the noise covariance was itself computed.
    """
    if _is_singular(Q):
        for j in range(len(Q)):
            if compute_dot(U[j], U[j]) == 0:
                return RANK_RTOL
    for k in range(len(R) * _is_singular(R)):
        nonzero_count = 0
        for i in range(len(R)):
            nonzero_count += R[i, k] != 0
        if nonzero_count > 1:
            return RANK_RTOL
    return COEFFICIENT_RTOL


@compile_subroutine
def factor_by_cholesky(scratch: Array, layout: Layout, y: Array) -> float:
    """Compute POST_ARRAY from the rows of z[t-1] in PRE_ARRAY. Return the condition number.

    The last block of POST_ARRAY gets the covariance of the independent noise, not its factor.
    """
    n, p, x_start, z_start, stop = layout
    gram, pre, variances = scratch[GRAM], scratch[PRE_ARRAY][:n], scratch[VECTORS, VARIANCES]
    add_gram(gram, scratch[NOISE_GRAM], pre, z_start)
    for j in range(z_start):
        is_used = not math.isnan(y[j]) if j < p else gram[j, j] != 0
        variances[j] = gram[j, j] if is_used else SKIPPED
    if stop > z_start:
        copy_transpose(gram, z_start, pre, z_start)
        for j in range(z_start, z_start + n):
            gram[j, j] = 1.0
    return factor_gram(scratch, z_start, stop)


@compile_subroutine
def subtract_explained_covariance(cov: Array, scratch: Array, layout: Layout) -> None:
    """Write the covariance of x[t] given y[t], after `factor_by_cholesky`, in O(p n^2) time."""
    _, p, x_start, z_start, _ = layout
    product, post = scratch[PRODUCT], scratch[POST_ARRAY]
    for i in range(x_start, z_start, LANE_COUNT):
        multiply_transposed_panel(product, scratch[GRAM], post, post, i, i, z_start, 0, p, -1.0)
    copy_symmetric(cov, product, x_start)


@compile_subroutine
def factor_by_reflections(
    scratch: Array,
    layout: Layout,
    U: Array,
    R: Array,
    y: Array,
    scalars: Array,
    rank_rtol: float,
    is_extended: bool,
) -> float:
    """Complete PRE_ARRAY and reduce it to POST_ARRAY. Return the condition number.

    GRAM gets the covariance of y[t]. If `rank_rtol` is positive, cancellation is tracked, and
    SOURCE_MEANS is transformed with the rows, in the column ``layout.stop``.
    """
    n, p, x_start, z_start, stop = layout
    pre, magnitudes, post = scratch[PRE_ARRAY], scratch[TERM_MAGNITUDES], scratch[POST_ARRAY]
    vectors, zeros, is_tracked = scratch[VECTORS], scratch[ZEROS], rank_rtol > 0
    padded_n, width = z_start - x_start, stop + LANE_COUNT * is_tracked
    precision = select_precision(is_extended, _is_singular(R))
    for k in range(len(pre)):
        if k < padded_n:
            set_scaled_row(pre, k, zeros, 0, z_start, width, 1.0)
        else:
            set_scaled_row(pre, k, scratch[LOADINGS], k, 0, width, 1.0)
        if is_tracked:
            source = zeros if k < padded_n else scratch[LOADING_MAGNITUDES]
            set_scaled_row(magnitudes, k, source, k, 0, width, precision)
            pre[k, stop] = vectors[SOURCE_MEANS, k]
        if k < n and stop > z_start:
            pre[k, z_start + k], magnitudes[k, z_start + k] = 1.0, precision
    if is_extended:
        predict_extended_factor(scratch, layout, U)
    if is_tracked:
        compute_term_magnitudes(magnitudes, U, scratch[LOADING_MAGNITUDES], n, z_start, precision)
        for k in range(n):
            for i in range(p):
                pre[k, i] = flush_entry(pre[k, i], magnitudes[k, i], scalars)
        _write_sensitivities(scratch, layout, R)
    add_gram(scratch[GRAM], zeros, pre, x_start)

    magnitudes = magnitudes[: len(pre) * is_tracked]
    for j in range(stop):
        is_observed = j < p and not math.isnan(y[j])
        if is_tracked and x_start <= j < x_start + n:
            if j == x_start and is_extended and precision == 1:
                _cap_term_magnitudes(scratch, j, j + n, scalars[FLUSH_RTOL])
            pivot = _select_pivot_column(scratch, j, x_start + n)
            vectors[COLUMN_PIVOTS, j] = pivot
            if pivot != j:
                scalars[LOWER_BANDWIDTH] = n
                for matrix in pre, magnitudes, post[:j], vectors[SENSITIVITIES : SENSITIVITIES + 1]:
                    swap_columns(matrix, j, pivot)
                if is_extended:
                    swap_columns(scratch[LOW + PRE_ARRAY], j, pivot)
                    swap_columns(scratch[LOW + POST_ARRAY, :j], j, pivot)
        if is_observed or x_start <= j < x_start + n or z_start <= j < z_start + n:
            reflect_column(
                scratch,
                magnitudes,
                POST_ARRAY,
                j,
                width,
                scalars,
                rank_rtol * is_observed,
                is_extended,
            )
            if is_observed and post[j, j] != 0:
                # Cancellation in this pivot amplifies the round-off in the later columns.
                amplification = math.sqrt(scratch[GRAM, j, j]) / post[j, j]
                rank_rtol = max(rank_rtol, min(COEFFICIENT_RTOL * amplification, RANK_RTOL))
        elif j < p:
            set_scaled_row(post, j, zeros, 0, j, width, 1.0)
    condition_number = _estimate_post_array_condition(scratch, layout, y)
    for j in range(x_start + n * is_tracked - 1, x_start - 1, -1):
        swap_columns(post[:z_start], j, int(vectors[COLUMN_PIVOTS, j]))
        if is_extended:
            swap_columns(scratch[LOW + POST_ARRAY, :z_start], j, int(vectors[COLUMN_PIVOTS, j]))
    return condition_number


@compile_subroutine
def _cap_term_magnitudes(scratch: Array, start: int, stop: int, flush_rtol: float) -> None:
    """Cap each column of TERM_MAGNITUDES at its largest entry of PRE_ARRAY that is not flushed.

    Noise-free observations do not determine a state that has such an entry. So its other entries
    keep their double-double values, which may be true correlations with a diffuse state.
    """
    pre, magnitudes = scratch[PRE_ARRAY], scratch[TERM_MAGNITUDES]
    for j in range(start, stop):
        largest = 0.0
        for k in range(len(pre)):
            if abs(pre[k, j]) > flush_rtol * magnitudes[k, j]:
                largest = max(largest, abs(pre[k, j]))
        for k in range(len(pre) * (largest > 0)):
            magnitudes[k, j] = min(magnitudes[k, j], largest)


@compile_subroutine
def _write_sensitivities(scratch: Array, layout: Layout, R: Array) -> None:
    """Fill SENSITIVITIES from the observations that have noise."""
    sensitivities, transpose = scratch[VECTORS, SENSITIVITIES], scratch[OBSERVATION_TRANSPOSE]
    for j in range(layout.x_start, layout.z_start):
        sensitivities[j] = 0.0
    for i in range(layout.p):
        sd = math.sqrt(compute_dot(R[i], R[i]))
        for j in range(layout.x_start, layout.z_start * (sd > 0)):
            sensitivities[j] = max(sensitivities[j], abs(transpose[j, i]) / sd)


@compile_subroutine
def _select_pivot_column(scratch: Array, start: int, stop: int) -> int:
    """Return the column of PRE_ARRAY with the largest signal-to-noise ratio, if far above `start`.

    Otherwise return `start`. An earlier pivot would spread a diffuse observed state over several
    rows, whose independent round-off the next observation would mistake for variance.
    """
    pivot, largest = start, 0.0
    for j in range(start, stop):
        ratio, sensitivity = 1.0, scratch[VECTORS, SENSITIVITIES, j]
        for k in range(scratch.shape[1] * (sensitivity > 0)):
            ratio = max(ratio, abs(scratch[PRE_ARRAY, k, j]) * sensitivity)
        if ratio > largest:
            pivot, largest = j, ratio * (MAX_COLUMN_PIVOT_RATIO if j == start else 1)
    return pivot


@compile_subroutine
def _estimate_post_array_condition(scratch: Array, layout: Layout, y: Array) -> float:
    """Return the condition number of the correlations of y[t] and x[t], from POST_ARRAY.

    If it is large, it is the largest ratio of a variance to its squared pivot, or SINGULAR.
    """
    largest_ratio = 0.0
    post, vectors, p, z_start = scratch[POST_ARRAY], scratch[VECTORS], layout.p, layout.z_start
    for j in range(z_start):
        variance = 0.0
        for k in range(j + 1):
            variance += post[k, j] * post[k, j]
        is_used = not math.isnan(y[j]) if j < p else variance != 0
        if is_used:
            ratio = variance / post[j, j] / post[j, j] if post[j, j] else SINGULAR
            largest_ratio = largest_ratio if ratio < largest_ratio else ratio
        vectors[VARIANCES, j] = variance if is_used else SKIPPED
    if not largest_ratio < MAX_UNTRACKED_CONDITION_NUMBER:
        return largest_ratio
    return estimate_condition_number(scratch, z_start)


@compile_subroutine
def compute_log_normalizer(triangle: Array, p: int) -> float:
    """Return the log density at the mean of p variables with this factor, omitting zero rows."""
    log_normalizer = 0.0
    for i in range(p):
        if triangle[i, i] != 0:
            log_normalizer -= LOG_2PI / 2 + math.log(triangle[i, i])
    return log_normalizer


@compile_subroutine
def compute_singular_log_normalizer(scratch: Array, y: Array, scalars: Array) -> float:
    """Return the log density at zero of a singular innovation, on its support.

    The pseudo-determinant comes from the QR factorization of the transposed factor, which
    overwrites PRE_ARRAY and PRODUCT.
    """
    p, pre, triangle = len(y), scratch[PRE_ARRAY], scratch[PRODUCT]
    clear_matrix(pre)
    for i in range(p):
        for k in range(0 if math.isnan(y[i]) else i + 1):
            pre[i, k] = scratch[POST_ARRAY, k, i]
    for i in range(p):
        reflect_column(scratch, pre[:0], PRODUCT, i, p + -p % LANE_COUNT, scalars, 0.0, False)
    return compute_log_normalizer(triangle, p)
