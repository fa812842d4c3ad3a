"""The common case of validating a matrix and a covariance, in the time of one NumPy call."""

import math

from gausslib._kernels.jit import compile_entry_point
from gausslib._linalg.tolerances import MIN_RCOND, ROUNDOFF_RTOL
from gausslib._validation import Array


@compile_entry_point
def try_validate_and_factor(matrix: Array, cov: Array, factor: Array) -> bool:
    """Write the Cholesky factor of `cov` into `factor`. All three are stacks of one.

    Return False unless `matrix` is finite, and `cov` is symmetric and far from singular.
    """
    is_valid, correlation_det = True, 1.0
    for i in range(matrix.shape[1]):
        for j in range(matrix.shape[2]):
            is_valid &= math.isfinite(matrix[0, i, j])
    for i in range(cov.shape[1]):
        for j in range(i + 1):
            entry, scale = cov[0, i, j], math.sqrt(abs(cov[0, i, i] * cov[0, j, j]))
            is_valid &= abs(entry - cov[0, j, i]) <= ROUNDOFF_RTOL * scale < math.inf
            for k in range(j):
                entry -= factor[0, i, k] * factor[0, j, k]
            if j < i:
                factor[0, i, j], factor[0, j, i] = entry / factor[0, j, j], 0.0
            elif entry > 0:
                factor[0, i, i] = math.sqrt(entry)
                correlation_det *= entry / cov[0, i, i]
            else:
                return False
    return is_valid and correlation_det > MIN_RCOND * MIN_RCOND
