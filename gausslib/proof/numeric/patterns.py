"""Integer patterns for the entries of a structured sample, as functions of the row and column."""

from collections.abc import Callable

from .arrays import Array

Patterns = tuple[Callable[[Array, Array], Array], ...]

ENTRIES: Patterns = (
    lambda i, k: i + k >= 0,  # all ones
    lambda i, k: i + k == 0,  # a single entry
    lambda i, k: i == k,
    lambda i, k: i == k + 1,  # a nilpotent Jordan block, or the second unit vector
    lambda i, k: i == (k + 1) % len(i),  # a cyclic shift
    lambda i, k: i >= k,
    lambda i, k: (-1) ** (i + k),
    lambda i, k: i + 2 * k + 1,
    lambda i, k: (i + k < len(i) / 2) * -1,
    lambda i, k: (i == 0) * 1 - (i == 1) * (k == 0),
)
MAGNITUDES: Patterns = (
    lambda i, k: i + k >= 0,
    lambda i, k: 1 + 99 * (i + k == 0),
    lambda i, k: 100 - 99 * (i + k == 0),
    lambda i, k: i + k + 1,
    lambda i, k: 1 + 8 * ((i + k) % 2),
)
# Each is a non-singular factor F of the covariance F @ F.T.
FACTORS: Patterns = (
    lambda i, k: i == k,
    lambda i, k: (i == k) + 9 * (k == 0),  # equal, strong correlations
    lambda i, k: i >= k,  # a random walk
    lambda i, k: (i == k) * 1 - (i == k + 1),  # its increments
    lambda i, k: (i == k) * (1 + 9 * (i == 0)),
    lambda i, k: (i == k) + 2 * (k == 0) * (-1) ** i,
    lambda i, k: (i == k) * (1 + 2 * (i % 2)),
)
