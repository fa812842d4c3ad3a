"""The backward pass of the square-root fixed-interval smoother, in whitened coordinates.

The forward pass writes ``x[t] = reference + U.T @ z[t]``, and stores z[t-1] as
``offset + B.T @ z[t]`` plus independent noise. So the backward pass inverts no matrix.

Invariant: before step t, `state` holds the mean of z[t] given all the observations, and an upper
triangular factor S of its covariance.
"""

import math

from gausslib._kernels.cholesky import factor_gram
from gausslib._kernels.double_double import add_extended_product, multiply_extended
from gausslib._kernels.householder import flush_entry, reflect_column
from gausslib._kernels.jit import compile_entry_point
from gausslib._kernels.kalman_covariance import (
    CHOLESKY,
    EXTENDED_REFLECTIONS,
    TRACKED_REFLECTIONS,
    WHITENED_REFLECTIONS,
    select_precision,
)
from gausslib._kernels.kalman_filter import SmootherBuffers
from gausslib._kernels.matrices import (
    STEADY,
    add_gram,
    clear_matrix,
    compute_covariance,
    compute_term_magnitudes,
    copy_block,
    multiply_triangular,
    store_factor,
)
from gausslib._kernels.simd import (
    LANE_COUNT,
    add_scaled_row,
    copy_matrix,
    maximize_row,
    multiply_panel,
    multiply_transposed_panel,
    set_scaled_row,
)
from gausslib._kernels.subroutines import compile_subroutine
from gausslib._kernels.workspace import (
    FACTOR,
    GRAM,
    LOADINGS,
    LOW,
    MEAN,
    NOISE_GRAM,
    OBSERVATION_TRANSPOSE,
    POST_ARRAY,
    PRE_ARRAY,
    PRODUCT,
    REFERENCE_POINT,
    SCALARS,
    SKIPPED,
    TERM_MAGNITUDES,
    VARIANCES,
    VECTORS,
    WHITENED_MEAN,
    WHITENED_MEAN_LOW,
    ZEROS,
)
from gausslib._linalg.tolerances import (
    EPS,
    MAX_SMOOTHER_CANCELLATION_RATIO,
    MAX_SMOOTHER_CONDITION_NUMBER,
)
from gausslib._validation import Array


@compile_entry_point
def run_backward_pass(
    start: int,
    stop: int,
    state: Array,
    scratch: Array,
    means: Array,
    covs: Array,
    lag_covs: Array,
    buffer_fields: tuple[Array, ...],
    has_singular_noise: bool,
) -> int:
    """Smooth the steps from ``stop - 1`` down to `start`, whose `means` hold the reference points.

    Unless it is empty, ``lag_covs[t-1]`` gets the covariance of x[t] with x[t-1]. Return -1, or the
    step at which the forward pass needs a slower method for the result to be accurate.
    """
    buffers = SmootherBuffers(*buffer_fields)
    n, width, indices = means.shape[1], state.shape[1], buffers.block_indices
    S, smoothed_factor, zeros = state[FACTOR:], scratch[LOADINGS], scratch[ZEROS]
    S_low, scalars = S[width : width + n], state[SCALARS]
    is_steady_state, has_full_factor, has_low_factor, age = False, True, True, 0
    for t in range(stop - 1, start - 1, -1):
        index = indices[t]
        blocks = buffers.blocks[index]
        U, B, noise, method = blocks[0], blocks[1], blocks[2], buffers.methods[index]
        bandwidth = n if method >= TRACKED_REFLECTIONS else 0  # of U, which may be pivoted
        is_extended = method >= EXTENDED_REFLECTIONS and (t == 0 or indices[t - 1] != index)
        low_blocks = buffers.low_blocks[index if is_extended else 0]
        precision = select_precision(is_extended, has_singular_noise)
        offset = buffers.backward_offsets[t]
        _smooth_mean(state, means[t], offset, blocks, low_blocks, bandwidth, is_extended)

        is_steady_state = is_steady_state and index == indices[t + 1]
        if is_steady_state:
            copy_matrix(covs[t], covs[t + 1])
        else:
            if has_full_factor:
                clear_matrix(smoothed_factor[:n])
            has_full_factor = bandwidth > 0
            for i in range(0, n, LANE_COUNT):
                start_column = 0 if bandwidth else i
                multiply_panel(smoothed_factor, zeros, S, U, i, start_column, width, i, n, 1.0)
            if is_extended:
                multiply_extended(scratch, LOADINGS, S, S_low, U, low_blocks[0])
            if method != CHOLESKY:
                _flush_product(scratch, smoothed_factor, S, U, scalars, precision)
            compute_covariance(covs[t], smoothed_factor, scratch, bandwidth)
            # After a Cholesky step, the diagonal of U is of the size of its columns.
            terms, term_bandwidth = (U, 0) if method == CHOLESKY else (scratch[TERM_MAGNITUDES], n)
            if method < EXTENDED_REFLECTIONS and _has_scale_cancelled(
                terms, covs[t], True, term_bandwidth, has_singular_noise
            ):
                return t
        if method != WHITENED_REFLECTIONS and _has_mean_cancelled(
            state[MEAN], means[t], covs[t], is_extended
        ):
            return t
        if t == 0:
            break
        if len(lag_covs):
            _compute_lag_covariance(lag_covs[t - 1], scratch, S, S_low, buffers, t, is_extended)
        if not is_steady_state:
            multiply_triangular(scratch[PRE_ARRAY], S, B, n, width, zeros, 0)
            if is_extended:
                multiply_extended(scratch, PRE_ARRAY, S, S_low, B, low_blocks[1])
                for k in range(n):
                    set_scaled_row(scratch[LOW + PRE_ARRAY], n + k, low_blocks[2], k, 0, width, 1.0)
            if method != CHOLESKY:
                _factor_by_reflections(scratch, S, B, noise, scalars, is_extended, precision)
                post = scratch[POST_ARRAY, :n]
                if method < EXTENDED_REFLECTIONS and _has_scale_cancelled(
                    post, post, False, n, has_singular_noise
                ):
                    return t
            else:
                condition_number = buffers.condition_numbers[index]
                condition_number *= _factor_by_cholesky(scratch, noise)
                if not condition_number < MAX_SMOOTHER_CONDITION_NUMBER:
                    return t
            age = store_factor(S[:n], scratch, 0, max(age, 0))
            is_steady_state = age == STEADY
            if is_extended or has_low_factor:
                copy_block(S_low, scratch[LOW + POST_ARRAY if is_extended else ZEROS], 0)
            has_low_factor = is_extended
    return -1


@compile_subroutine
def _smooth_mean(
    state: Array,
    mean: Array,
    offset: Array,
    blocks: Array,
    low_blocks: Array,
    bandwidth: int,
    is_extended: bool,
) -> None:
    """Add the correction ``U.T @ z[t]`` to `mean`, and replace the mean of z[t] by that of z[t-1].

    ``state[MEAN]`` gets the correction. If `is_extended`, `offset` and the low parts of the two
    vectors are overwritten.
    """
    U, B, z, z_low = blocks[0], blocks[1], state[WHITENED_MEAN], state[WHITENED_MEAN_LOW]
    n, width = U.shape
    set_scaled_row(state, MEAN, U, 0, 0, width, z[0])
    set_scaled_row(state, REFERENCE_POINT, B, 0, 0, width, z[0])
    for k in range(1, n):
        add_scaled_row(state, MEAN, U, k, max(k - bandwidth, 0), width, z[k])
        add_scaled_row(state, REFERENCE_POINT, B, k, 0, width, z[k])
    if is_extended:
        add_extended_product(mean, low_blocks[0, n], z, z_low, U, low_blocks[0])
        add_extended_product(offset, low_blocks[1, n], z, z_low, B, low_blocks[1])
        for j in range(n):
            z[j], z_low[j] = offset[j], low_blocks[1, n, j]
    else:
        for j in range(n):
            mean[j] += state[MEAN, j]
            z[j], z_low[j] = state[REFERENCE_POINT, j] + offset[j], 0.0


@compile_subroutine
def _has_mean_cancelled(correction: Array, mean: Array, cov: Array, is_extended: bool) -> bool:
    """Return whether the smoothed `mean` is far smaller than the `correction` that gave it."""
    max_ratio = MAX_SMOOTHER_CANCELLATION_RATIO / (EPS if is_extended else 1.0)
    for j in range(len(mean)):
        excess = abs(correction[j]) / max_ratio - abs(mean[j])
        if excess > 0 and excess * excess > cov[j, j] > 0:
            return True
    return False


@compile_subroutine
def _has_scale_cancelled(
    terms: Array, scales: Array, is_cov: bool, bandwidth: int, allows_zero: bool
) -> bool:
    """Return whether a diagonal entry of `scales` is far smaller than its column of `terms`.

    If `is_cov`, those entries are variances. Only terms within `bandwidth` of the diagonal count.
    """
    for j in range(len(scales)):
        scale = math.sqrt(scales[j, j]) if is_cov else scales[j, j]
        for i in range(max(j - bandwidth, 0), min(j + bandwidth + 1, len(scales))):
            if abs(terms[i, j]) > MAX_SMOOTHER_CANCELLATION_RATIO * scale and not (
                allows_zero and scale == 0
            ):
                return True
    return False


@compile_subroutine
def _flush_product(
    scratch: Array, product: Array, S: Array, U: Array, scalars: Array, precision: float
) -> None:
    """Zero the entries of `product`, which is ``S @ U``, that have cancelled to round-off."""
    (n, width), magnitudes = U.shape, scratch[TERM_MAGNITUDES]
    clear_matrix(magnitudes[:n])
    compute_term_magnitudes(magnitudes, S, U, n, width, precision)
    for i in range(n):
        for j in range(n):
            product[i, j] = flush_entry(product[i, j], magnitudes[i, j], scalars)


@compile_subroutine
def _compute_lag_covariance(
    out: Array,
    scratch: Array,
    S: Array,
    S_low: Array,
    buffers: SmootherBuffers,
    t: int,
    is_extended: bool,
) -> None:
    """Write ``smoothed_factor.T @ S @ B @ previous_U`` into `out`, with the first in LOADINGS."""
    index, previous_index = buffers.block_indices[t], buffers.block_indices[t - 1]
    B, previous_U = buffers.blocks[index, 1], buffers.blocks[previous_index, 0]
    (n, width), zeros, smoothed_factor = B.shape, scratch[ZEROS], scratch[LOADINGS]
    first, second = scratch[PRE_ARRAY], scratch[OBSERVATION_TRANSPOSE]
    if is_extended:
        has_low_part = buffers.methods[previous_index] >= EXTENDED_REFLECTIONS
        U_low = buffers.low_blocks[previous_index, 0] if has_low_part else zeros
        multiply_extended(scratch, PRE_ARRAY, S, S_low, B, buffers.low_blocks[index, 1])
        first_low = scratch[LOW + PRE_ARRAY]
        multiply_extended(scratch, OBSERVATION_TRANSPOSE, first, first_low, previous_U, U_low)
    else:
        multiply_triangular(first, S, B, n, width, zeros, 0)
        for i in range(0, n, LANE_COUNT):
            multiply_panel(second, zeros, first, previous_U, i, 0, width, 0, n, 1.0)
    product = scratch[PRODUCT]
    for i in range(0, n, LANE_COUNT):
        multiply_transposed_panel(product, zeros, smoothed_factor, second, i, 0, width, 0, n, 1.0)
    copy_block(out, product, 0)


@compile_subroutine
def _factor_by_cholesky(scratch: Array, noise_cov: Array) -> float:
    """Factor the covariance of z[t-1], with ``S @ B`` in PRE_ARRAY.

    Return the norm of its inverse, which is a condition number since the covariance is at most I.
    """
    (n, width), base = noise_cov.shape, scratch[NOISE_GRAM]
    for k in range(width):
        scratch[VECTORS, VARIANCES, k] = 1.0 if k < n else SKIPPED
        if k < n:
            set_scaled_row(base, k, noise_cov, k, k, width, 1.0)
    add_gram(scratch[GRAM], base, scratch[PRE_ARRAY][:n], width)
    return factor_gram(scratch, width, width)


@compile_subroutine
def _factor_by_reflections(
    scratch: Array,
    S: Array,
    B: Array,
    noise_factor: Array,
    scalars: Array,
    is_extended: bool,
    precision: float,
) -> None:
    """Stack `noise_factor` under ``S @ B`` in PRE_ARRAY, and reduce that to POST_ARRAY."""
    (n, width), pre, magnitudes = B.shape, scratch[PRE_ARRAY], scratch[TERM_MAGNITUDES]
    clear_matrix(pre[n:])
    clear_matrix(magnitudes)
    compute_term_magnitudes(magnitudes, S, B, n, width, precision)
    for k in range(n):
        set_scaled_row(pre, n + k, noise_factor, k, k, width, 1.0)
        maximize_row(magnitudes, n + k, pre, n + k, k, width, precision)
    for j in range(n):
        reflect_column(scratch, magnitudes, POST_ARRAY, j, width, scalars, 0.0, is_extended)
