"""The forward pass of the square-root Kalman filter.

Invariant: after step t, `state` holds the mean of x[t] given y[: t + 1] and a factor of its
covariance, upper triangular up to the order of its columns. A time-invariant model reuses the last
post-array once that factor has reached its steady state.
"""

import math
from typing import Any, NamedTuple

from gausslib._kernels.jit import compile_entry_point
from gausslib._kernels.kalman_covariance import (
    CHOLESKY,
    EXTENDED_REFLECTIONS,
    TRACKED_REFLECTIONS,
    WHITENED_REFLECTIONS,
    compute_log_normalizer,
    compute_singular_log_normalizer,
    factor_by_cholesky,
    factor_by_reflections,
    load_magnitudes,
    load_model,
    select_method,
    select_rank_rtol,
    subtract_explained_covariance,
)
from gausslib._kernels.kalman_extended import predict_extended_mean
from gausslib._kernels.kalman_mean import (
    apply_innovations,
    compute_cancellation_ratio,
    include_innovation_size,
    load_remainders,
    predict_joint_mean,
    store_mean,
    whiten_means,
)
from gausslib._kernels.kalman_roundoff import (
    correct_mean_roundoff,
    predict_perturbation,
    update_perturbation,
    write_roundoff_terms,
)
from gausslib._kernels.matrices import (
    STEADY,
    clear_matrix,
    compute_covariance,
    copy_block,
    copy_symmetric,
    multiply_triangular,
    store_factor,
)
from gausslib._kernels.simd import LANE_COUNT, copy_matrix
from gausslib._kernels.subroutines import compile_subroutine
from gausslib._kernels.workspace import (
    BUFFER_FULL,
    CONDITION_NUMBER,
    DOUBLE_CONDITION_NUMBER,
    ERROR_BOUND,
    FACTOR,
    FLUSH_RTOL,
    GRAM,
    INCONSISTENT,
    INNOVATIONS,
    JOINT_MEAN,
    LOADINGS,
    LOW,
    LOWER_BANDWIDTH,
    MEAN,
    MEAN_LOW,
    NEEDS_EXTENDED_PASS,
    OVERFLOW,
    POST_ARRAY,
    PRE_ARRAY,
    REDUNDANT,
    REFERENCE_POINT,
    REFERENCE_POINT_LOW,
    REMAINDERS,
    SCALARS,
    SUCCESS,
    UNSTABLE,
    VECTORS,
    WHITENED_MEAN,
    ZEROS,
    Layout,
)
from gausslib._linalg.tolerances import EPS, MAX_MEAN_CONDITION_NUMBER, MAX_MEAN_TO_SCALE_RATIO
from gausslib._validation import Array

Model = tuple[Array, Array, Array, Array, Array, Array]
"""Stacks of F, H, the noise factors Q and R, and the offsets c and d, of length 1 if constant."""


class FilterOptions(NamedTuple):
    """The tolerances and modes of a forward pass."""

    flush_rtol: float  # the least tolerance for `flush_entry`
    coefficient_rtol: float  # the error of the matrices beyond double precision, if R is singular
    amplification_rtol: float  # a smaller change in a residual, over its terms, is not amplified
    perturbation_rtol: float  # the input's relative error, or 0 if R is not singular
    tracked_step_count: int  # the leading steps that use at least TRACKED_REFLECTIONS
    extended_step_count: int  # those that use at least EXTENDED_REFLECTIONS
    whitened_step_count: int  # those that use WHITENED_REFLECTIONS


class FilterOutput(NamedTuple):
    """The arrays that a forward pass fills, one entry for each step. It skips an empty one."""

    means: Array  # (steps, n), or the reference points if smoothing
    covs: Array  # (steps, n, n)
    innovations: Array  # (steps, 2 + p, p): the residual, the standardized residual, the covariance
    logliks: Array  # (steps,)


class SmootherBuffers(NamedTuple):
    """What the forward pass stores for the smoother. Steps in a steady state share their blocks.

    Row n of the first two `low_blocks` has the low parts of the reference point and of the offset.
    """

    block_indices: Array  # (steps,)
    backward_offsets: Array  # (steps, n): the mean of z[t-1] given y[: t + 1] and z[t] = 0
    blocks: Array  # (count, 3, n, padded n): the post-array's rows of z[t], then its last block
    low_blocks: Array  # (at most count, 3, n + 1, padded n): their low parts, if extended
    methods: Array  # (count,)
    condition_numbers: Array  # (count,)


@compile_subroutine
def get_step_arrays(model: Model, t: int) -> Model:
    """Return the arrays that lead from x[t-1] to x[t] and y[t]."""
    F, H, Q, R, c, d = model
    return (
        F[max(min(t, len(F)) - 1, 0)],
        H[min(t, len(H) - 1)],
        Q[max(min(t, len(Q)) - 1, 0)],
        R[min(t, len(R) - 1)],
        c[max(min(t, len(c)) - 1, 0)],
        d[min(t, len(d) - 1)],
    )


@compile_entry_point
def run_forward_pass(
    model: Model,
    series: Array,
    start: int,
    stop: int,
    state: Array,
    scratch: Array,
    option_fields: tuple[Any, ...],
    consistency_rtol: float | None,
    output_fields: tuple[Any, ...],
    buffer_fields: tuple[Any, ...],
) -> tuple[float, int, int, int]:
    """Filter ``series[start:stop]``. Return the log-likelihood, a status, and where it arose.

    That is the index of the step and of the observation component.
    A redundant observation may differ from its prediction by `consistency_rtol` times its terms.
    If that is None, the pass stops there instead, and the code for such a step is not compiled.
    The fields come in plain tuples, which Numba dispatches on in a fraction of the time.
    """
    options, output = FilterOptions(*option_fields), FilterOutput(*output_fields)
    buffers = SmootherBuffers(*buffer_fields)
    all_F, all_H, all_Q, all_R, _, _ = model
    n, p, padded_n = all_F.shape[1], series.shape[1], state.shape[1]
    x_start, is_smoothing = p + -p % LANE_COUNT, len(buffers.blocks) > 0
    z_start = x_start + padded_n
    layout = Layout(n, p, x_start, z_start, z_start + padded_n * is_smoothing)
    vectors, post, U, scalars = (
        scratch[VECTORS],
        scratch[POST_ARRAY],
        state[FACTOR:],
        state[SCALARS],
    )
    is_time_invariant = len(all_F) == len(all_H) == len(all_Q) == len(all_R) == 1
    scalars[FLUSH_RTOL] = max(scalars[FLUSH_RTOL], options.flush_rtol)
    is_steady_state, has_magnitudes, method, age = False, False, CHOLESKY, 0
    total_loglik, log_normalizer, has_low_factor, has_low_mean = 0.0, 0.0, True, True

    for t in range(start, stop):
        (F, H, Q, R, c, d), y = get_step_arrays(model, t), series[t]
        if t == start or not is_time_invariant:
            load_model(scratch, layout, F, H, Q, R)
            has_magnitudes = False

        # Predict the mean.
        predict_joint_mean(scratch, layout, state[MEAN], H, c, d, y)
        predicted_mean = vectors[JOINT_MEAN, x_start:]
        for k in range(n * is_smoothing):
            vectors[JOINT_MEAN, z_start + k] = state[WHITENED_MEAN, k]
        for i in range(p if len(output.innovations) else 0):
            output.innovations[t, 0, i] = 0.0 - vectors[JOINT_MEAN, i]
        if options.perturbation_rtol:
            predict_perturbation(scratch, layout, state, H, c, y, options.perturbation_rtol)

        # Factor the joint covariance, except in a steady state.
        for i in range(p):
            is_steady_state = is_steady_state and math.isnan(y[i]) == math.isnan(series[t - 1, i])
        if is_steady_state and method >= TRACKED_REFLECTIONS:
            ratio = compute_cancellation_ratio(predicted_mean, H, R, y, 0.0)
            is_steady_state = ratio <= MAX_MEAN_TO_SCALE_RATIO
        has_new_factor = not is_steady_state
        is_extended = False
        if has_new_factor:
            # The previous step counts too: its U could cancel in a product, unseen by this step.
            method = select_method(scalars[CONDITION_NUMBER], n + p)
            if t < options.tracked_step_count:
                level = (t < options.extended_step_count) + (t < options.whitened_step_count)
                method = max(method, TRACKED_REFLECTIONS + level)
            bandwidth, ratio = int(scalars[LOWER_BANDWIDTH]), 0.0
            while True:
                if scalars[LOWER_BANDWIDTH] or t == start:
                    clear_matrix(post[x_start:z_start])
                scalars[LOWER_BANDWIDTH] = 0
                multiply_triangular(
                    scratch[PRE_ARRAY], U, scratch[LOADINGS], n, z_start, scratch[ZEROS], bandwidth
                )
                rank_rtol, is_extended = 0.0, method >= EXTENDED_REFLECTIONS
                if method >= TRACKED_REFLECTIONS:
                    if not has_magnitudes:
                        load_magnitudes(scratch, layout, Q, R)
                        has_magnitudes = True
                    rank_rtol = select_rank_rtol(U, Q, R) + options.coefficient_rtol
                    # An earlier iteration leaves only the remainder in `predicted_mean`.
                    ratio = max(
                        ratio, compute_cancellation_ratio(predicted_mean, H, R, y, math.inf)
                    )
                    max_ratio = MAX_MEAN_TO_SCALE_RATIO / (EPS if is_extended else 1.0)
                    ignores_mean_limit = method == WHITENED_REFLECTIONS or ratio > max_ratio
                    if is_extended and len(output.innovations):
                        load_remainders(scratch, padded_n, state[MEAN], state[MEAN_LOW], c)
                        predict_extended_mean(scratch, layout, d, y)
                        for i in range(p):
                            output.innovations[t, 0, i] = 0.0 - vectors[JOINT_MEAN, i]
                    whiten_means(scratch, layout, state, c, y, ignores_mean_limit, is_extended)
                    if is_extended:
                        predict_extended_mean(scratch, layout, d, y)
                    else:
                        mean, offset = vectors[REMAINDERS], vectors[REMAINDERS, padded_n:]
                        predict_joint_mean(scratch, layout, mean, H, offset, d, y)
                if method == CHOLESKY:
                    condition_number = factor_by_cholesky(scratch, layout, y)
                else:
                    condition_number = factor_by_reflections(
                        scratch, layout, U, R, y, scalars, rank_rtol, is_extended
                    )
                condition_number = include_innovation_size(scratch, p, condition_number)
                required_method = select_method(condition_number, n + p)
                if required_method <= method:
                    break
                # Only tracked reflections can tell a zero pivot from a small one.
                method = min(required_method, max(method + 1, TRACKED_REFLECTIONS))
            scalars[CONDITION_NUMBER] = condition_number
            if not is_extended and condition_number > state[ERROR_BOUND, DOUBLE_CONDITION_NUMBER]:
                state[ERROR_BOUND, DOUBLE_CONDITION_NUMBER] = condition_number
            log_normalizer = compute_log_normalizer(post, p)
            for i in range(p):
                if post[i, i] == 0 and not math.isnan(y[i]):
                    if consistency_rtol is None:
                        return total_loglik, REDUNDANT, t, i
                    log_normalizer = compute_singular_log_normalizer(scratch, y, scalars)
                    break

        # Update the mean.
        is_whitened = has_new_factor and method >= TRACKED_REFLECTIONS
        squared_distance = apply_innovations(scratch, layout, is_whitened, is_extended)
        loglik = log_normalizer - squared_distance / 2
        total_loglik += loglik
        if (
            state[ERROR_BOUND, DOUBLE_CONDITION_NUMBER] * squared_distance
            > MAX_MEAN_CONDITION_NUMBER
        ):
            state[ERROR_BOUND, NEEDS_EXTENDED_PASS] = 1.0
        if options.perturbation_rtol:
            i = update_perturbation(scratch, layout, state, H, y, options.amplification_rtol)
            if i >= 0:
                return total_loglik, UNSTABLE, t, i
        if consistency_rtol is not None:
            write_roundoff_terms(scratch, layout, state, F, H, c, d, is_whitened)
            i = correct_mean_roundoff(scratch, layout, state, y, consistency_rtol)
            if i >= 0:
                return total_loglik, INCONSISTENT, t, i

        # Store the results.
        if has_new_factor:
            age = store_factor(U[:n], scratch, x_start, max(age, 0))
            is_steady_state = is_time_invariant and age == STEADY
            if is_extended or has_low_factor:
                low_factor = scratch[LOW + POST_ARRAY if is_extended else ZEROS, x_start:]
                copy_block(U[padded_n : padded_n + n], low_factor, x_start)
            has_low_factor = is_extended
        store_mean(scratch, layout, state, is_whitened, is_extended)
        if is_extended or has_low_mean:
            for j in range(n):
                low = scratch[LOW + VECTORS, JOINT_MEAN, x_start + j]
                state[MEAN_LOW, j] = low if is_extended else 0.0
            has_low_mean = is_extended
        if is_smoothing and not _store_smoother_step(
            buffers, t, scratch, layout, state, method, has_new_factor
        ):
            return total_loglik, BUFFER_FULL, t, 0
        if len(output.logliks):
            output.logliks[t] = loglik
        if not _store_output(output, t, scratch, layout, state, method, has_new_factor):
            return total_loglik, OVERFLOW, t, 0
    return total_loglik, SUCCESS, stop, 0


@compile_subroutine
def _store_smoother_step(
    buffers: SmootherBuffers,
    t: int,
    scratch: Array,
    layout: Layout,
    state: Array,
    method: int,
    has_new_factor: bool,
) -> bool:
    """Store the backward offset of step t, and any new blocks. Return whether they fit."""
    n, z_start = layout.n, layout.z_start
    index = buffers.block_indices[t] = buffers.block_indices[t - 1] + has_new_factor if t else 0
    for k in range(n):
        buffers.backward_offsets[t, k] = scratch[VECTORS, JOINT_MEAN, z_start + k]
    if has_new_factor:
        _copy_post_array(buffers.blocks[index], scratch[POST_ARRAY], layout)
        if method >= EXTENDED_REFLECTIONS:
            if index >= len(buffers.low_blocks):
                return False
            low_blocks = buffers.low_blocks[index]
            _copy_post_array(low_blocks, scratch[LOW + POST_ARRAY], layout)
            for k in range(n):
                low_blocks[0, n, k] = state[REFERENCE_POINT_LOW, k]
                low_blocks[1, n, k] = scratch[LOW + VECTORS, JOINT_MEAN, z_start + k]
        buffers.methods[index] = method
        buffers.condition_numbers[index] = state[SCALARS, CONDITION_NUMBER]
    return True


@compile_subroutine
def _copy_post_array(blocks: Array, post: Array, layout: Layout) -> None:
    """Fill the first n rows of one entry of `SmootherBuffers.blocks` or `low_blocks`."""
    n, _, x_start, z_start, _ = layout
    copy_block(blocks[0, :n], post[x_start:], x_start)
    copy_block(blocks[1, :n], post[x_start:], z_start)
    copy_block(blocks[2, :n], post[z_start:], z_start)


@compile_subroutine
def _store_output(
    output: FilterOutput,
    t: int,
    scratch: Array,
    layout: Layout,
    state: Array,
    method: int,
    has_new_factor: bool,
) -> bool:
    """Store the mean, covariance and innovation of step t. Return whether the state is finite."""
    if len(output.innovations):
        copy_symmetric(output.innovations[t, 2:], scratch[GRAM], 0)
        for i in range(layout.p):
            output.innovations[t, 1, i] = scratch[VECTORS, INNOVATIONS, i]
    if len(output.covs):
        if not has_new_factor:
            copy_matrix(output.covs[t], output.covs[t - 1])
        elif method == CHOLESKY:
            subtract_explained_covariance(output.covs[t], scratch, layout)
        else:
            compute_covariance(
                output.covs[t], state[FACTOR:], scratch, int(state[SCALARS, LOWER_BANDWIDTH])
            )
    is_finite = True
    for j in range(layout.n):
        is_finite &= math.isfinite(state[MEAN, j])
        if len(output.covs):
            is_finite &= math.isfinite(output.covs[t, j, j])
        if len(output.means):
            output.means[t, j] = state[REFERENCE_POINT if layout.stop > layout.z_start else MEAN, j]
    return is_finite
