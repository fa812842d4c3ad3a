"""The tolerances and resource limits of the numeric check."""

# Comparison of two sides
AGREEMENT_RTOL = 1e-11  # sides this close, relative to the larger, are equal
RESOLUTION_RTOL = 1e-7  # a sample whose round-off bound is larger is indeterminate
PERTURBATION_RTOL = 1e-14  # about 50 times the round-off of one operation
NOISE_SAFETY_FACTOR = 100  # the round-off bound, over the change that perturbation causes
STRICT_SAFETY_FACTOR = 5  # the least margin of a strict inequality, over that change
MAX_RELATIVE_NOISE = 1e-4  # a side that changes by more is unusable, unless it is well scaled
MAX_MODERATE_VALUE = 1e4  # a scalar pinned within this factor of 1 counts as well scaled there
MAX_WELL_SCALED_VALUE = 25  # the same, for a sample of any strategy and all of its values
MAX_CANCELLATION_RATIO = 1e5  # of the terms that cancel to zero, over the largest input
TIE_RTOL = 1e-13  # closer values are equal, at the jump of an indicator or a branch cut
ABSORPTION_RTOL = 1e-12  # a term this small, relative to another, may be lost in their sum
ZERO_ATOL = 1e-9  # smaller sides count as zero when size coverage is assessed
UNCONFIRMED_TOL = 1e-4  # a larger violation on a well-scaled sample is never discarded
EXTREME_RTOL = 1e-8  # a smaller relative violation is no counterexample at an extreme scale

# Floating-point range
MIN_MAGNITUDE, MAX_MAGNITUDE = 1e-300, 1e300  # of a non-zero result

# Domains of functions and membership of types
DOMAIN_RTOL = 1e-9  # round-off allowed in a value that must be real, integer or semidefinite
SEMIDEFINITE_ATOL = 1e-11
CANCELLED_EIGENVALUE_ATOL = 1e-6  # a negative eigenvalue this small may come from cancellation
SYMMETRY_RTOL = 1e-11  # of the difference in a matrix inequality
INTEGER_EXPONENT_ATOL = 1e-12
MAX_CONDITION_NUMBER = 1e13  # a matrix with a larger one is singular

# Rank decisions
EIGENVALUE_RTOL = 1e-12  # smaller eigenvalues of a semidefinite matrix are zero
RANK_RTOL = 2e-14  # smaller singular values of a denoised matrix are zero
RANK_SAFETY_FACTOR = 10  # singular values below this multiple of the measured noise are removed
AMBIGUOUS_RANK_RTOL = 1e-10  # a smaller singular value may be either round-off or data

# Assumptions
MAX_RESOLVED_LITERAL = 1e7  # a larger one can absorb other values
EQUATION_RTOL = 1e-6  # a smaller violation may come from the residual of an assumed equation
ASSUMPTION_RTOL = 1e-13  # violation allowed in a non-strict assumption
STRICT_ASSUMPTION_ATOL = 1e-12
STRICT_ASSUMPTION_RTOL = 1e-8  # least eigenvalue of a strict assumption's gap, over its norm
WELL_SCALED_ASSUMPTION_RTOL = 1e-4  # the same, in a well-scaled sample

# Quadrature and finite differences
CONVERGENCE_RTOL = 1e-9  # between the coarse and the fine estimate
REFINEMENT_RTOL = 1e-5  # estimates that differ by less are refined once more
COARSE_RTOL = 1e-3  # at a kink, estimates that differ by less count as Monte Carlo ones
MAGNITUDE_RTOL = 0.02  # between the two estimates of the integral of the absolute value
MAGNITUDE_ATOL = 1e-12
MIN_INTEGRAL_MAGNITUDE = 1e-250  # below it, every node may have missed a narrow peak
MAGNITUDE_FLOOR = 1e-240  # added where a result of exactly zero is valid
NEGLIGIBLE_TERM_RTOL = 1e-15  # non-finite terms next to such a term are dropped
BREAKPOINT_FIT_RTOL = 1e-7  # for recognizing a linear or quadratic breakpoint expression
BREAKPOINT_RTOL = 1e-13  # closer breakpoints coincide
KINK_RTOL = 1e-7  # a larger high-order difference means that no derivative was resolved

# Divergence
RESOLVED_NODE_RTOL = 1e-11  # closer nodes are distorted by rounding at a non-zero edge
POWER_LAW_ATOL = 1e-4  # of the exponent of an integrand at an edge
DIVERGENCE_FIT_ATOL = 1e-8  # of the coefficients of the logarithm of an integrand
MIN_OVERFLOWING_MASS = 1e10  # of a divergent integrand, at its last finite node
MIN_DIVERGENT_LOG_GROWTH = 30  # over a grid in space; a polynomial factor gives less

# Quasi-Monte Carlo, used where a full-precision rule exceeds the node limit
MONTE_CARLO_NODES = 4096
MONTE_CARLO_RTOL = 0.004  # the least error assumed, relative to the magnitudes of the terms
MONTE_CARLO_CONVERGENCE_RTOL = 0.03
MONTE_CARLO_SAFETY_FACTOR = 6
MONTE_CARLO_RESOLUTION_RTOL = 0.1
MAX_MONTE_CARLO_TERM_SHARE = 0.02  # a larger share of one node indicates a heavy tail

# Size coverage
MAX_ENUMERATED_SIZE = 200
MIN_COVERED_SIZE = 4  # a claim that is not proved must pass with each size at least this
LARGE_SIZES = (31, 13, 7)  # each size is also tested at the first of these within the limits
SWEPT_SIZES = (range(6, 30), (45, 100, 199, 2500, 10**6, 10**12))  # the second, if it is not smooth
# The trend of a margin is read at the first of these sizes that can be evaluated. It has not
# settled if its second decrement exceeds this multiple of its first; 1/sqrt(n) gives 0.5 at most.
TREND_RATIOS = {(12, 48, 192): 0.6, (3, 6, 12): 1.9, (6, 8, 10): 1, (3, 4, 5): 1, (1, 2, 4): 1.9}
STRUCTURED_SIZES = (2, 3, 5, 8, 12, 30)  # of samples with patterned entries
MAX_STRUCTURED_RANK_SIZE = 8  # larger patterns are too ill-conditioned for a rank decision
FAR_VALUES = (1, 1e9, 1e-9, 1e16, 1e-16, 1e40, 1e-40, 1e140, 1e-140)  # of a scalar, with both signs

# Resource limits. Work is counted in operations, so that no verdict depends on the clock.
MAX_EVALUATION_OPERATIONS = 40_000  # in one evaluation; a large array counts as several
MAX_PROBE_OPERATIONS = 1_200  # in one sample at a large size
FULL_SIZE_OPERATIONS = 2_000  # after these, random samples may use smaller sizes
TARGET_CLAIM_OPERATIONS = 4_000  # after these, the minimum number of samples suffices
COSTLY_CLAIM_OPERATIONS, COSTLY_CLAIM_SAMPLE_COUNT = 10_000, 8  # after these, this many suffice
LITERAL_OPERATIONS = 2_500  # in all samples near literals
STRUCTURED_OPERATIONS = 2_500  # in all samples with patterned entries
INTEGER_OPERATIONS = 12_000  # in the enumeration for a claim whose symbols are all integers
TAIL_OPERATIONS = 6_000  # in interval arithmetic, for a claim in real scalars
CONSEQUENCE_OPERATIONS = 2_500  # in the search of each equation that a claim implies
SEARCH_OPERATIONS = 7_000  # half for an identity, or after the next number of operations
DOMAIN_SEARCH_OPERATIONS = 500  # for values at which a smooth identity is undefined
COSTLY_SEARCH_OPERATIONS = 16_000
MAX_CLAIM_OPERATIONS = 400_000
MAX_TEXT_OPERATIONS, TEXT_STEP_COUNT = 1_000_000, 250  # a longer text gets proportionally more
MIN_CLAIM_OPERATIONS = 1_000  # allowed for each claim even after the text's limit is reached
# A claim gets these optional tests only if its average sample takes fewer operations.
MAX_SWEEP_SAMPLE_COST, MAX_PROBE_SAMPLE_COST = 100, 400
PROBE_NODE_LIMIT, DEFAULT_NODE_LIMIT = 1_000, 4_000  # of a rule for Gaussian variables
HIGH_NODE_LIMIT, MAX_NODE_LIMIT = 30_000, 700_000  # the same, at reduced sizes
MAX_BATCH_POINTS = 2_000_000  # product of the node counts of nested rules
MAX_BATCH_DEPTH = 12
MAX_DEGREE = 24  # of a polynomial under a Gaussian expectation
MAX_INTEGER = 10**6  # of the bounds of an integer type
MAX_PAIRING_ITEMS = 10
MAX_PERMUTATION_ITEMS = 6
