"""The mean update of the Kalman filter.

The usual update ``mean + gain @ (y - H @ mean)`` cancels when the predicted mean is far larger
than the updated one, as after a long gap. So a nearly singular step writes the mean as
``reference + U.T @ whitened_mean``, with a small reference point. The reflections transform the
whitened mean, as in a square-root information filter, and no large terms are subtracted.
"""

import math

from gausslib._kernels.double_double import add_product, add_row, divide_extended
from gausslib._kernels.matrices import compute_dot
from gausslib._kernels.simd import add_scaled_row, set_scaled_row
from gausslib._kernels.subroutines import compile_subroutine
from gausslib._kernels.workspace import (
    FACTOR,
    GRAM,
    INNOVATIONS,
    JOINT_MEAN,
    JOINT_PERTURBATION,
    LOADINGS,
    LOW,
    MEAN,
    PERTURBATION,
    POST_ARRAY,
    PRE_ARRAY,
    REFERENCE_POINT,
    REFERENCE_POINT_LOW,
    REMAINDERS,
    SOURCE_MEANS,
    SOURCE_VALUES,
    VECTORS,
    WHITENED_MEAN,
    ZEROS,
    Layout,
)
from gausslib._linalg.tolerances import (
    EPS,
    MAX_MEAN_CONDITION_NUMBER,
    MAX_MEAN_TO_SCALE_RATIO,
    MAX_OBSERVED_SOURCE_MEAN,
    MAX_UNOBSERVED_SOURCE_MEAN,
    MIN_PIVOT,
)
from gausslib._validation import Array


@compile_subroutine
def predict_joint_mean(
    scratch: Array, layout: Layout, mean: Array, H: Array, c: Array, d: Array, y: Array
) -> None:
    """Write the predicted y[t] minus `y`, and the predicted x[t], into JOINT_MEAN.

    `mean` is that of x[t-1], and c and d are the transition and observation offsets.
    """
    n, p, x_start, z_start, _ = layout
    vectors, loadings = scratch[VECTORS], scratch[LOADINGS]
    set_scaled_row(vectors, JOINT_MEAN, loadings, 0, 0, z_start, mean[0])
    for k in range(1, n):
        add_scaled_row(vectors, JOINT_MEAN, loadings, k, 0, z_start, mean[k])
    for j in range(n):
        if c[j] != 0:
            vectors[JOINT_MEAN, x_start + j] += c[j]
            for i in range(p):
                vectors[JOINT_MEAN, i] += H[i, j] * c[j]
    for i in range(p):
        vectors[JOINT_MEAN, i] += d[i] - y[i]


@compile_subroutine
def compute_cancellation_ratio(x: Array, H: Array, R: Array, y: Array, fill_value: float) -> float:
    """Return the largest ratio of ``H[i] @ x`` to y[i] plus its noise, by which x may cancel.

    `fill_value` stands for a missing y[i]. A ratio below MAX_MEAN_TO_SCALE_RATIO may be omitted.
    """
    ratio = 0.0
    for i in range(len(y)):
        value = fill_value if math.isnan(y[i]) else abs(y[i])
        prediction = abs(compute_dot(H[i], x))
        if prediction > MAX_MEAN_TO_SCALE_RATIO * value:
            scale = max(value + math.sqrt(compute_dot(R[i], R[i])), MIN_PIVOT)
            ratio = max(ratio, prediction / scale)
    return ratio


@compile_subroutine
def include_innovation_size(scratch: Array, p: int, condition_number: float) -> float:
    """Return the condition number of the mean update if it is too large, else `condition_number`.

    The round-off in the gain is multiplied by the residual in JOINT_MEAN.
    """
    for i in range(p):
        residual = scratch[VECTORS, JOINT_MEAN, i] if scratch[POST_ARRAY, i, i] != 0 else 0.0
        product = condition_number * residual * residual
        if product > MAX_MEAN_CONDITION_NUMBER * scratch[GRAM, i, i]:
            return product / scratch[GRAM, i, i]
    return condition_number


@compile_subroutine
def load_remainders(scratch: Array, padded_n: int, mean: Array, mean_low: Array, c: Array) -> None:
    """Write `mean` and the transition offset c into REMAINDERS, in double-double."""
    remainders, remainders_low = scratch[VECTORS, REMAINDERS], scratch[LOW + VECTORS, REMAINDERS]
    for j in range(len(c)):
        remainders[j], remainders_low[j] = mean[j], mean_low[j]
        remainders[padded_n + j], remainders_low[padded_n + j] = c[j], 0.0


@compile_subroutine
def whiten_means(
    scratch: Array,
    layout: Layout,
    state: Array,
    c: Array,
    y: Array,
    ignores_mean_limit: bool,
    is_extended: bool,
) -> None:
    """Split the mean of x[t-1] and the transition offset c between SOURCE_MEANS and REMAINDERS.

    The change of origin of z[t-1] goes to JOINT_MEAN. A source's mean multiplies the round-off in
    its row of the pre-array, so unless `ignores_mean_limit` it is either small or zero.
    """
    n, p, x_start, z_start, stop = layout
    vectors, padded_n = scratch[VECTORS], z_start - x_start
    remainders, remainders_low = vectors[REMAINDERS], scratch[LOW + VECTORS, REMAINDERS]
    load_remainders(scratch, padded_n, state[REFERENCE_POINT], state[REFERENCE_POINT_LOW], c)
    for row in range(2 * padded_n):
        is_noise = row >= padded_n
        first_row = padded_n * is_noise
        k = row - first_row
        if k >= n:
            continue
        x, x_low = remainders[first_row : first_row + n], remainders_low[first_row:]
        factor, column = (
            (scratch[LOADINGS, padded_n:], x_start) if is_noise else (state[FACTOR:], 0)
        )
        source, source_low = (
            factor[k, column:],
            scratch[ZEROS, 0] if is_noise else factor[padded_n + k],
        )
        source_mean, limit = (
            0.0 if is_noise else state[WHITENED_MEAN, k],
            MAX_UNOBSERVED_SOURCE_MEAN,
        )
        for i in range(p):
            if scratch[LOADINGS if is_noise else PRE_ARRAY, row, i] != 0 and not math.isnan(y[i]):
                limit = MAX_OBSERVED_SOURCE_MEAN
        change = change_low = 0.0
        j = _select_eliminated_coordinate(x, factor, k, column)
        if j >= 0:
            change = x[j] / source[j]
            if is_extended:
                change, change_low = divide_extended(x[j], x_low[j], source[j], source_low[j])
        if not abs(source_mean + change) <= (1 / EPS if ignores_mean_limit else limit):
            change, change_low = -source_mean, 0.0
        vectors[SOURCE_MEANS, row] = source_mean + change
        if stop > z_start and not is_noise:
            vectors[JOINT_MEAN, z_start + k] = -change
            scratch[LOW + VECTORS, JOINT_MEAN, z_start + k] = -change_low
        for j in range(n if change != 0 else 0):
            remainder, rtol = x[j] - change * source[j], 4 * EPS
            if is_extended:
                remainder, x_low[j] = add_product(
                    x[j], x_low[j], source[j], source_low[j], -change, -change_low
                )
                rtol *= rtol
            x[j] = remainder if abs(remainder) > rtol * abs(x[j]) else 0.0


@compile_subroutine
def _select_eliminated_coordinate(x: Array, factor: Array, k: int, column: int) -> int:
    """Return the j for which the least multiple of row k of `factor` zeroes x[j], or -1.

    Least means in magnitude, and no later row may affect x[j]. The factor starts at `column`, and
    is triangular up to the order of its columns.
    """
    coordinate, multiple = -1, math.inf
    for j in range(len(x)):
        if x[j] != 0 and factor[k, column + j] != 0:
            ratio, row = abs(x[j] / factor[k, column + j]), k + 1
            while row < len(x) and factor[row, column + j] == 0:
                row += 1
            if row == len(x) and ratio < multiple:
                coordinate, multiple = j, ratio
    return coordinate


@compile_subroutine
def apply_innovation(
    scratch: Array, row: int, matrix: int, i: int, stop: int, is_extended: bool
) -> float:
    """Condition this `row` of VECTORS on variable i being zero. Return that value of source i.

    ``scratch[matrix]`` is the triangular factor of the variables.
    """
    residual, pivot = -scratch[VECTORS, row, i], scratch[matrix, i, i]
    if is_extended:
        residual_low, pivot_low = -scratch[LOW + VECTORS, row, i], scratch[LOW + matrix, i, i]
        value, value_low = divide_extended(residual, residual_low, pivot, pivot_low)
        add_row(scratch, (VECTORS, row), (matrix, i), i, stop, value, value_low, True)
    else:
        value = residual * (1 / pivot)
        add_scaled_row(scratch[VECTORS], row, scratch[matrix], i, i, stop, value)
    return value


@compile_subroutine
def apply_innovations(
    scratch: Array, layout: Layout, is_whitened: bool, is_extended: bool
) -> float:
    """Condition JOINT_MEAN on y[t], and fill INNOVATIONS. Return their sum of squares."""
    vectors, post, squared_norm = scratch[VECTORS], scratch[POST_ARRAY], 0.0
    for i in range(layout.p):
        innovation = math.nan
        if post[i, i] != 0:
            value = apply_innovation(scratch, JOINT_MEAN, POST_ARRAY, i, layout.stop, is_extended)
            vectors[SOURCE_VALUES, i] = value
            innovation = value - post[i, layout.stop] if is_whitened else value
            squared_norm += innovation * innovation
        vectors[INNOVATIONS, i] = innovation
    return squared_norm


@compile_subroutine
def store_mean(
    scratch: Array, layout: Layout, state: Array, is_whitened: bool, is_extended: bool
) -> None:
    """Write the updated mean and its perturbation into `state`.

    If `is_whitened`, also add the means of the independent noise to z[t-1] in JOINT_MEAN.
    """
    n, _, x_start, z_start, stop = layout
    vectors, post, low = scratch[VECTORS], scratch[POST_ARRAY], scratch[LOW + VECTORS, JOINT_MEAN]
    for j in range(n):
        state[MEAN, j] = state[REFERENCE_POINT, j] = vectors[JOINT_MEAN, x_start + j]
        state[PERTURBATION, j] = vectors[JOINT_PERTURBATION, x_start + j]
        state[WHITENED_MEAN, j] = post[x_start + j, stop] if is_whitened else 0.0
        state[REFERENCE_POINT_LOW, j] = low[x_start + j] if is_extended else 0.0
    for k in range(x_start, stop * is_whitened):
        start, last = (x_start, z_start) if k < z_start else (k, stop)
        add_row(
            scratch,
            (VECTORS, JOINT_MEAN),
            (POST_ARRAY, k),
            start,
            last,
            post[k, stop],
            0.0,
            is_extended,
        )
    for j in range(n * is_whitened):
        state[MEAN, j] = vectors[JOINT_MEAN, x_start + j]
