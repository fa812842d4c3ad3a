"""Run the compiled Kalman passes: allocate their buffers, and raise their errors.

A series is processed in chunks, because Python handles Ctrl-C only between calls to a kernel.
"""

from functools import lru_cache
from itertools import pairwise

import numpy as np

from gausslib._kernels import workspace
from gausslib._kernels.kalman_covariance import EXTENDED_REFLECTIONS, TRACKED_REFLECTIONS
from gausslib._kernels.kalman_filter import (
    FilterOptions,
    FilterOutput,
    Model,
    SmootherBuffers,
    run_forward_pass,
)
from gausslib._kernels.kalman_simulation import simulate_steps
from gausslib._kernels.kalman_smoother import run_backward_pass
from gausslib._kernels.simd import pad_length
from gausslib._kernels.workspace import allocate_scratch, allocate_state
from gausslib._linalg.tolerances import (
    CONSISTENCY_RTOL,
    EPS,
    FLOAT32_CONSISTENCY_RTOL,
    MAX_INNOVATION_SENSITIVITY,
    ROUNDOFF_RTOL,
    SINGULAR_FLUSH_RTOL,
)
from gausslib._validation import Array
from gausslib.kalman.arguments import Problem

CHUNK_OPERATION_COUNT = 10**8  # about a tenth of a second
LOW_BLOCK_COUNT = 128  # enough for a diffuse start; a later extended step repeats the forward pass

NO_OUTPUT = FilterOutput(np.empty((0, 0)), np.empty((0, 0, 0)), np.empty((0, 0, 0)), np.empty(0))
NO_BUFFERS = SmootherBuffers(
    np.empty(0, np.intp),
    np.empty((0, 0)),
    np.empty((0,) * 4),
    np.empty((0,) * 4),
    np.empty(0, np.int8),
    np.empty(0),
)
_OVERFLOW_MESSAGE = (
    "the state must stay within floating-point range, got overflow: check that transition"
    " is stable, and that observation_cov is not understated"
)


def filter_series(problem: Problem) -> tuple[Array, Array, float]:
    """Return the filtered means and covariances, and the log-likelihood."""
    step_count, n, _ = problem.sizes
    means, covs = np.empty((step_count, n)), np.empty((step_count, n, n))
    output = FilterOutput(means, covs, NO_OUTPUT.innovations, NO_OUTPUT.logliks)
    return means, covs, _run_filter(problem, output, NO_BUFFERS)[0]


def compute_innovations(problem: Problem) -> tuple[Array, Array, Array, Array]:
    """Return the residuals, their covariances, their standardized values and log densities."""
    step_count, _, p = problem.sizes
    innovations, logliks = np.empty((step_count, 2 + p, p)), np.empty(step_count)
    _run_filter(problem, NO_OUTPUT._replace(innovations=innovations, logliks=logliks), NO_BUFFERS)
    _check_overflow(innovations[:, 2:])
    return innovations[:, 0], innovations[:, 2:], innovations[:, 1], logliks


def smooth_series(problem: Problem, needs_lag_covs: bool) -> tuple[Array, Array, float, Array]:
    """Return smoothed means and covariances, the log-likelihood and any lag-one covariances.

    Where the backward pass loses accuracy, the forward pass is repeated with a slower method.
    """
    step_count, n, _ = problem.sizes
    means, covs = np.empty((step_count, n)), np.empty((step_count, n, n))
    lag_covs = np.empty((max(step_count - 1, 0) * needs_lag_covs, n, n))
    output = FilterOutput(means, *NO_OUTPUT[1:])
    blocks = np.empty((step_count, 3, n, pad_length(n)))
    low_blocks = np.empty((min(step_count, LOW_BLOCK_COUNT + 2 * n), 3, n + 1, pad_length(n)))
    indices, offsets = np.empty(step_count, np.intp), np.empty((step_count, n))
    methods = np.empty(step_count, np.int8)
    buffers = SmootherBuffers(indices, offsets, blocks, low_blocks, methods, np.empty(step_count))
    step_counts = (0, 0, 0)
    while True:
        loglik, state = _run_filter(problem, output, buffers, step_counts)
        if state is None:
            buffers = buffers._replace(low_blocks=np.empty((step_count, *low_blocks.shape[1:])))
            continue
        state[workspace.FACTOR :] = 0
        state[workspace.FACTOR :][:n, :n] = problem.first_model[0][0]  # the identity
        scratch, inaccurate_step = allocate_scratch(n, 1), -1
        for start, stop in reversed(_split_steps(problem, 0)):
            inaccurate_step = run_backward_pass(
                start,
                stop,
                state,
                scratch,
                means,
                covs,
                lag_covs,
                tuple(buffers),
                problem.has_singular_noise,
            )
            if inaccurate_step >= 0:
                break
        if inaccurate_step < 0:
            _check_overflow(means, covs.diagonal(0, 1, 2))
            return means, covs, loglik, lag_covs
        # Tracked steps flush at double precision, which would undo the gain of an extended one.
        method, count = methods[indices[inaccurate_step]], max(step_counts[0], inaccurate_step + 1)
        step_counts = (
            count,
            count if method >= TRACKED_REFLECTIONS else step_counts[1],
            inaccurate_step + 1 if method == EXTENDED_REFLECTIONS else step_counts[2],
        )


def simulate_series(problem: Problem, rng: np.random.Generator) -> Array:
    """Return sampled states, and fill ``problem.y`` with their observations."""
    step_count, n, p = problem.sizes
    states, noise = np.empty((step_count, n)), rng.standard_normal((step_count, n + p))
    for model, start, stop in _list_chunks(problem):
        simulate_steps(model, start, stop, states, problem.y, noise)
    _check_overflow(states, problem.y)
    return states


@lru_cache
def make_options(
    input_rtol: float, has_singular_noise: bool, step_counts: tuple[int, ...] = (0, 0, 0)
) -> tuple[FilterOptions, float]:
    """Return the options and `consistency_rtol`, for an input error beyond double precision."""
    consistency_rtol = FLOAT32_CONSISTENCY_RTOL if input_rtol else CONSISTENCY_RTOL
    perturbation_rtol = (input_rtol or 8 * EPS) * has_singular_noise
    options = FilterOptions(
        SINGULAR_FLUSH_RTOL if has_singular_noise else ROUNDOFF_RTOL,
        input_rtol * has_singular_noise,
        max(consistency_rtol, perturbation_rtol / MAX_INNOVATION_SENSITIVITY),
        perturbation_rtol,
        *step_counts,
    )
    return options, consistency_rtol


def make_error(status: int, step: int, entry_name: str, entry: float) -> ValueError:
    """Return the error for a forward pass that stopped with `status` at this entry of y."""
    if status == workspace.INCONSISTENT:
        return ValueError(
            f"y must lie on the model's support, but {entry_name} = {entry} contradicts"
            " the value that the model and the earlier observations determine exactly"
        )
    if status == workspace.UNSTABLE:
        return ValueError(
            f"filter is unstable at step={step}: observation_cov is singular and the innovation's"
            " sensitivity to round-off in y exceeds 1e-3; add observation noise, however small"
        )
    return ValueError(_OVERFLOW_MESSAGE)


def _run_filter(
    problem: Problem,
    output: FilterOutput,
    buffers: SmootherBuffers,
    step_counts: tuple[int, ...] = (0, 0, 0),
) -> tuple[float, Array | None]:
    """Run the forward pass, again with round-off tracking if an observation is redundant.

    Repeat it in double-double if a large innovation amplified the round-off of earlier steps.
    `step_counts` are the last three `FilterOptions`. Return the log-likelihood and the last state,
    which is None if ``buffers.low_blocks`` is too short.
    """
    (_, n, p), y = problem.sizes, problem.y
    options, rtol = make_options(problem.input_rtol, problem.has_singular_noise, step_counts)
    for consistency_rtol in None, rtol:
        state, scratch, total_loglik = allocate_state(n), allocate_scratch(n, p), 0.0
        for model, start, stop in _list_chunks(problem):
            loglik, status, t, i = run_forward_pass(
                model,
                y,
                start,
                stop,
                state,
                scratch,
                tuple(options),
                consistency_rtol,
                tuple(output),
                tuple(buffers),
            )
            total_loglik += loglik
            if status != workspace.SUCCESS:
                break
        else:
            needs_extended_pass = state.item(workspace.ERROR_BOUND, workspace.NEEDS_EXTENDED_PASS)
            if needs_extended_pass and options.extended_step_count < len(y):
                return _run_filter(problem, output, buffers, (len(y), len(y), step_counts[2]))
            return total_loglik, state
        if status == workspace.BUFFER_FULL:
            return total_loglik, None
        if status != workspace.REDUNDANT:
            break
    raise make_error(status, t, f"y[{t}, {i}]", y[t, i])


def _list_chunks(problem: Problem) -> list[tuple[Model, int, int]]:
    """Return the model and the range of steps for each call. Step 0 has a model of its own."""
    chunks = [(problem.model, start, stop) for start, stop in _split_steps(problem, 1)]
    return [(problem.first_model, 0, 1), *chunks] if len(problem.y) else []


def _split_steps(problem: Problem, first_step: int) -> list[tuple[int, int]]:
    """Return the ranges of steps from `first_step` on, each of bounded run time."""
    step_count, n, p = problem.sizes
    chunk_length = 1 + CHUNK_OPERATION_COUNT // ((n + p) ** 3 + 1000)
    return list(pairwise([*range(first_step, step_count, chunk_length), step_count]))


def _check_overflow(*results: Array) -> None:
    if not all(np.isfinite(result).all() for result in results):
        raise ValueError(_OVERFLOW_MESSAGE)
