"""The memory layout of the Kalman kernels.

A *factor* here has a column for each variable and a row for each *source*, an independent normal of
variance 1, so the variables have covariance ``factor.T @ factor``. The columns of one step are
y[t], x[t] and, for the smoother, z[t-1], each block zero-padded by `pad_length`. Kernels share two
arrays, because Numba's cost of a call grows with the number of arrays passed.
"""

from typing import NamedTuple

import numpy as np

from gausslib._kernels.simd import LANE_COUNT, pad_length
from gausslib._validation import Array

# The matrices in `scratch`
VECTORS = 0
OBSERVATION_TRANSPOSE = 1  # H.T, in the rows that have the indices of the columns of x[t]
LOADINGS = 2  # y[t] and x[t] as linear functions of x[t-1] and of the two standardized noises
PRE_ARRAY = 3  # a factor of the joint covariance
POST_ARRAY = 4  # its upper triangular factor
GRAM = 5  # the joint covariance
NOISE_GRAM = 6  # the covariance of y[t] and x[t] given x[t-1]
LOADING_MAGNITUDES = 7  # the largest term in each entry of LOADINGS
TERM_MAGNITUDES = 8  # the largest term in each entry of PRE_ARRAY
PRODUCT = 9  # a temporary
REFERENCE_FACTOR = 10  # see `store_factor`
ZEROS = 11
LOW = 12  # plus the index of a matrix up to POST_ARRAY: its low part; see `double_double`

# The rows of scratch[VECTORS]
JOINT_MEAN = 0  # the mean of each variable, minus the observed value in the columns of y[t]
JOINT_PERTURBATION = 1  # the change in JOINT_MEAN when the input is perturbed
SOURCE_MEANS = 2  # the mean of the source of each row of PRE_ARRAY
SOURCE_VALUES = 3  # the observed value of the source of each row of POST_ARRAY
REMAINDERS = 4  # what SOURCE_MEANS omits of the mean of x[t-1], then of the transition offset
VARIANCES = 5  # the variance of each variable, or SKIPPED
ROW_SUM = 6  # a temporary
ROW_MAGNITUDES = 7  # a temporary
NONZERO_ROWS = 8  # a temporary
INNOVATIONS = 9  # standardized, or NaN for a missing or redundant observation
COLUMN_PIVOTS = 10  # the column that each column of x[t] was swapped with
SENSITIVITIES = 11  # for each state, its largest abs(H[i, j]) over the noise's standard deviation
SKIPPED = -1.0

# The rows of `state`, in which x[t] = reference + U.T @ z[t], and z[t] has identity covariance
MEAN = 0  # of x[t]
REFERENCE_POINT = 1
WHITENED_MEAN = 2  # of z[t]
PERTURBATION = 3  # the change in MEAN when the input is perturbed
MAX_ABS_MEAN = 4  # over the steps so far
SCALARS = 5
REFERENCE_POINT_LOW = 6
WHITENED_MEAN_LOW = 7  # in the backward pass only
MEAN_LOW = 8
ERROR_BOUND = 9
FACTOR = 10  # the first row of U, which its low part and the factor of the round-off in MEAN follow

# The entries of state[SCALARS]
FLUSH_RTOL = 0
CONDITION_NUMBER = 1  # of the last step's joint correlation matrix, omitting zero pivots
RANDOM_STATE = 2
LOWER_BANDWIDTH = 3  # of U: n after column pivoting, and otherwise 0
RANDOM_SEED = 619925131

# The entries of state[ERROR_BOUND]
DOUBLE_CONDITION_NUMBER = 0  # the largest CONDITION_NUMBER of a double-precision step so far
NEEDS_EXTENDED_PASS = 1  # 1 once that times a squared Mahalanobis distance is too large

# The status that a pass returns
SUCCESS, REDUNDANT, INCONSISTENT, UNSTABLE, OVERFLOW, BUFFER_FULL = range(6)


class Layout(NamedTuple):
    """The dimensions of x[t] and y[t], and the columns at which the blocks start and stop."""

    n: int
    p: int
    x_start: int
    z_start: int
    stop: int


def allocate_scratch(n: int, p: int) -> Array:
    """Return zeroed scratch matrices for these dimensions, aligned for vector instructions."""
    row_count = 2 * pad_length(n) + pad_length(p)
    shape = (LOW + POST_ARRAY + 1, row_count, row_count + LANE_COUNT)
    memory = np.zeros(shape[0] * shape[1] * shape[2] + LANE_COUNT)
    return np.ndarray(shape, float, memory, -memory.ctypes.data % (8 * LANE_COUNT))


def allocate_state(n: int) -> Array:
    """Return the state of a point mass at zero, from which step 0 moves to the prior."""
    state = np.zeros((FACTOR + 3 * pad_length(n), pad_length(n)))
    state[SCALARS, RANDOM_STATE] = RANDOM_SEED
    return state
