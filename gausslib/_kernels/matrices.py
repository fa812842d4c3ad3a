"""Products and copies of the small padded matrices of the Kalman kernels."""

from functools import partial

from gausslib._kernels.simd import (
    LANE_COUNT,
    maximize_row,
    multiply_panel,
    multiply_transposed_panel,
    set_scaled_row,
)
from gausslib._kernels.subroutines import compile_subroutine
from gausslib._kernels.workspace import POST_ARRAY, PRODUCT, REFERENCE_FACTOR, ZEROS
from gausslib._linalg.tolerances import MAX_STEADY_STATE_AGE, STEADY_STATE_RTOL
from gausslib._validation import Array

STEADY = -1


@partial(compile_subroutine, fastmath={"contract", "reassoc"})
def compute_dot(a: Array, b: Array) -> float:
    """Return ``a @ b[: len(a)]``."""
    total = 0.0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@compile_subroutine
def clear_matrix(matrix: Array) -> None:
    """Set every entry to zero."""
    for i in range(matrix.shape[0]):
        for j in range(matrix.shape[1]):
            matrix[i, j] = 0.0


@partial(compile_subroutine, is_vectorized=True)
def copy_block(out: Array, matrix: Array, column: int) -> None:
    """Fill `out` with the block of `matrix` that starts in row 0 and this `column`."""
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = matrix[i, column + j]


@partial(compile_subroutine, is_vectorized=True)
def copy_transpose(out: Array, column: int, matrix: Array, width: int) -> None:
    """Write ``matrix[:, :width].T`` into `out`, from row 0 and this `column`."""
    for j in range(width):
        for i in range(len(matrix)):
            out[j, column + i] = matrix[i, j]


@compile_subroutine
def swap_columns(matrix: Array, j: int, k: int) -> None:
    """Exchange columns j and k."""
    for i in range(len(matrix) * (j != k)):
        matrix[i, j], matrix[i, k] = matrix[i, k], matrix[i, j]


@compile_subroutine
def store_factor(U: Array, scratch: Array, column: int, age: int) -> int:
    """Copy the factor at `column` of POST_ARRAY into the rows U. Return the next `age`.

    The factor is compared with the one from `age` + 1 steps ago, so that its round-off averages
    out. The result is STEADY if it has changed by at most STEADY_STATE_RTOL for each step.
    """
    post = scratch[POST_ARRAY, column:]
    reference = scratch[REFERENCE_FACTOR] if age > 0 else U
    rtol, change = STEADY_STATE_RTOL * post.shape[1], 0.0
    for j in range(len(U)):
        for k in range(len(U) if change <= MAX_STEADY_STATE_AGE else 0):
            difference = abs(post[k, column + j] - reference[k, j])
            if difference != 0:
                change = max(change, difference / max(abs(U[k, j]), U[j, j]) / rtol)
    if age == 0 and change <= MAX_STEADY_STATE_AGE:
        for k in range(len(U)):
            set_scaled_row(scratch[REFERENCE_FACTOR], k, U, k, 0, U.shape[1], 1.0)
    copy_block(U, post, column)
    if change <= age + 1:
        return STEADY
    return age + 1 if change <= MAX_STEADY_STATE_AGE else 0


@compile_subroutine
def _is_block_zero(matrix: Array, row: int, column: int) -> bool:
    """Return whether the LANE_COUNT entries from ``matrix[row, column]`` are zero."""
    is_zero = True
    for lane in range(LANE_COUNT):
        is_zero &= matrix[row, column + lane] == 0
    return is_zero


@compile_subroutine
def multiply_triangular(
    out: Array, U: Array, B: Array, n: int, stop: int, zeros: Array, bandwidth: int
) -> None:
    """Write the columns of ``U @ B`` before `stop` into `out`. U is n by n, of lower `bandwidth`.

    Each block of columns skips its leading and trailing zero rows of B, which may be banded.
    """
    for j in range(0, stop, 2 * LANE_COUNT):
        last_j, start_row, stop_row = min(j + LANE_COUNT, stop - LANE_COUNT), 0, n
        while (
            stop_row > 0
            and _is_block_zero(B, stop_row - 1, j)
            and _is_block_zero(B, stop_row - 1, last_j)
        ):
            stop_row -= 1
        while (
            start_row < stop_row
            and _is_block_zero(B, start_row, j)
            and _is_block_zero(B, start_row, last_j)
        ):
            start_row += 1
        for i in range(0, n, LANE_COUNT):
            first_row = max(i - bandwidth, start_row)
            multiply_panel(out, zeros, U, B, i, j, last_j + LANE_COUNT, first_row, stop_row, 1.0)


@compile_subroutine
def compute_term_magnitudes(
    out: Array, U: Array, B: Array, n: int, stop: int, scale: float
) -> None:
    """Raise each entry of `out` to `scale` times the largest term of that entry of ``U @ B``."""
    for i in range(n):
        for k in range(n):
            if U[i, k] != 0:
                maximize_row(out, i, B, k, 0, stop, scale * U[i, k])


@compile_subroutine
def add_gram(out: Array, base: Array, A: Array, stop: int) -> None:
    """Write the upper triangle of ``base + A.T @ A`` into `out`, for the columns before `stop`."""
    for i in range(0, stop, LANE_COUNT):
        stop_row = len(A)
        while stop_row > 0 and _is_block_zero(A, stop_row - 1, i):
            stop_row -= 1
        multiply_transposed_panel(out, base, A, A, i, i, stop, 0, stop_row, 1.0)


@partial(compile_subroutine, is_vectorized=True)
def copy_symmetric(out: Array, upper: Array, start: int) -> None:
    """Fill the square matrix `out` from the upper triangle at ``upper[start, start]``."""
    for i in range(len(out)):
        for j in range(i + 1):
            out[i, j] = out[j, i] = upper[start + j, start + i]


@compile_subroutine
def compute_covariance(cov: Array, U: Array, scratch: Array, bandwidth: int) -> None:
    """Write ``U.T @ U`` into `cov`, exactly symmetric, for a U of this lower `bandwidth`."""
    n, product = len(cov), scratch[PRODUCT]
    for i in range(0, n, LANE_COUNT):
        stop, stop_row = n + -n % LANE_COUNT, min(i + LANE_COUNT + bandwidth, n)
        multiply_transposed_panel(product, scratch[ZEROS], U, U, i, i, stop, 0, stop_row, 1.0)
    copy_symmetric(cov, product, 0)
