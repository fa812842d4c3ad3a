"""The numerical thresholds of the linear algebra and of the Gaussian update.

The error model is a running error bound (Higham, *Accuracy and Stability of Numerical
Algorithms*). Beside a sum ``s = t_1 + ... + t_n`` the code computes its term magnitude
``|t_1| + ... + |t_n|``, and takes the error of ``s`` to be a relative tolerance times that.
A sum below its error bound is *flushed*: set to exactly zero.

Invariant: an entry is compared only with the terms that formed it, or with its own row after
equilibration, and never with the norm of the matrix. So no decision about rank or support
depends on the units of a coordinate.
"""

import sys

EPS = sys.float_info.epsilon

# Relative errors
ROUNDOFF_RTOL = 1e-14  # left by one operation of the library
RANK_RTOL = 1e-11  # of a computed null space, within which a dependence counts as exact
COEFFICIENT_RTOL = 1e-13  # of the coefficients of a constraint that the caller gives
FLOAT32_RTOL = 5e-7  # of an argument that was computed in single precision

# Validation of a covariance, after scaling to unit diagonal
SYMMETRY_RTOL = 1e-9  # asymmetry and indefiniteness that need no correction
FLOAT32_SYMMETRY_RTOL = 1e-4  # the same, in single precision
MAX_ASYMMETRY = 5e-5  # left by an ill-conditioned computation, such as a Lyapunov solver
MAX_CORRELATION_ERROR = 1e-4  # cap on the tolerated negative eigenvalue, SYMMETRY_RTOL * dim**3
CANCELLED_VARIANCE_RTOL = 1e6 * EPS  # a variance's error over a larger variance, as in SciPy
UNCORRELATED_VARIANCE_WEIGHT = 4e-3  # scales that error if the two are exactly uncorrelated
CANCELLED_VARIANCE_ATOL = 1e-9  # cap on that error, unless one of the next two is larger
SHORT_MANTISSA_ATOL = 1e-3  # for a variance with at most 24 significant bits
LARGE_VARIANCE_RTOL = 1e3 * EPS  # times the largest variance that it is correlated with
MAX_ROUNDOFF_CORRELATION = 1e-2  # of a cancelled variance with a far larger one
MIN_ROUNDOFF_RATIO = 1e-22  # rows further below all other variances are in different units
MAX_SMALL_VARIANCE_RTOL = 1e-2  # the relative error of a variance that partly cancelled
ZERO_VARIANCE_MARGIN = 16  # a variance within this multiple of the observed round-off is zero

# Rank of a covariance, after scaling to unit diagonal
NULL_EIGENVALUE = 8 * EPS  # round-off in an eigenvalue; dim times this in a pivot
CHOLESKY_MARGIN = 16  # the multiple of a pivot's round-off above which no pivoting is needed
RANK_GAP_EXPONENT = 0.7  # there is a gap if all retained pivots exceed round-off to this power
MAX_ROUNDOFF_NULLITY = 8  # the most null eigenvalues that round-off makes all positive
DISCARDED_SD_MULTIPLE = 6  # the support's half-width, in discarded standard deviations

# Factors
MIN_RCOND = 1e-4  # above this reciprocal condition number, plain LAPACK keeps 12 digits
MIN_QR_EIGENVALUE = 1e-10  # of a correlation matrix whose factor needs no pivoting
MAX_RANGE_PERTURBATION = 1e-7  # the largest angle by which round-off rotates a covariance's range
MAX_PIVOT_GROWTH = 100  # the largest ratio of an entry to the pivot of its column
MAX_COORDINATE_RTOL = 1e-6  # cap on a propagated coordinate error, over the coordinate's scale
CONSTANT_SCALE_RATIO = 1e-30  # the scale of a constant coordinate, over the least non-zero scale
MAX_SQUARABLE = 1e150  # sums of squares of smaller numbers do not overflow
MAX_FACTOR_ENTRY = 1e153  # the covariance of a factor with larger entries may overflow

# The update
MAX_MEAN_TO_SCALE_RATIO = 1e3  # prior mean over posterior scale, for the normal equations
MAX_WHITENED_INNOVATION = 1e5  # its root mean square, for the normal equations
MAX_CANCELLATION_RATIO = 1e8  # term magnitude over residual, for iterative refinement
REGULARIZATION_RATIO = 100  # of the two noise levels at which a truncated prior is updated
MAX_REGULARIZATION_EFFECT = 1e-3  # on the posterior mean, over the prior's standard deviation

# The Kalman filter
SINGULAR_FLUSH_RTOL = 1e-13  # replaces ROUNDOFF_RTOL if observation_cov is singular
CONSISTENCY_RTOL = 1e-10  # tolerated between a redundant observation and its prediction
FLOAT32_CONSISTENCY_RTOL = 1e-5  # the same, in single precision
MAX_UNTRACKED_CONDITION_NUMBER = 1e8  # of a step's joint correlations, for plain reflections
MAX_CHOLESKY_CONDITION_PER_VARIABLE = 10  # the same over n + p, for the Cholesky factorization
MAX_MEAN_CONDITION_NUMBER = 1e11  # the same times a squared standardized residual, for doubles
MAX_ONLINE_CONDITION_NUMBER = 1e3  # for doubles online, where a later residual is unknown
MAX_SMOOTHER_CANCELLATION_RATIO = 1e5  # a term of a smoothed moment, over the result's scale
MAX_SMOOTHER_CONDITION_NUMBER = 1e4  # that of a Cholesky step, times its backward step's
STEADY_STATE_RTOL = 1e-16  # times the column count, the change in a factor at its fixed point
MAX_STEADY_STATE_AGE = 16  # the number of steps over which that change may be averaged
MAX_COLUMN_PIVOT_RATIO = 100  # of a later state's signal-to-noise ratio over the pivot's
MIN_PIVOT = 1e-290  # the reciprocal of a smaller pivot could overflow
MAX_OBSERVED_SOURCE_MEAN = 100  # the largest whitened mean that an observation depends on
MAX_UNOBSERVED_SOURCE_MEAN = 1e5  # the largest other whitened mean
MAX_EM_ROUNDOFF = 1e-3  # in a re-estimated noise covariance, relative to the previous one
MAX_INNOVATION_SENSITIVITY = 1e-3  # change in a standardized innovation from rounding the input
