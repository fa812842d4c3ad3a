"""The construction of each distribution from primitive random inputs.

One `RandomSource` returns a single outcome and another a whole quadrature grid, so each
distribution is implemented once.
"""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Protocol

import numpy as np

from ..language.errors import DomainError, ResourceLimitError
from .arrays import (
    INFINITY,
    Array,
    binomial,
    decompose_psd,
    matmul,
    to_dimension,
    to_real,
    to_scalar,
)
from .quadrature import make_gamma_rule
from .screening import mark_or_reject
from .special import cholesky
from .thresholds import DOMAIN_RTOL

LogDensity = Callable[[Array], Array]

_ZERO, _ONE = to_scalar(0), to_scalar(1)


class RandomSource(Protocol):
    """The primitive random inputs of one variable."""

    degree: float | None  # of the integrand in the standard normals; None for a single outcome

    def sample_normals(self, count: int) -> Array:
        """Return a column of independent standard normals."""

    def sample_discrete(self, points: Array, weights: Array) -> Array:
        """Return one of `points`, along the first axis, with probabilities `weights`."""

    def sample_standardized(self, dim: int, imaginary_unit: complex) -> Array:
        """Return a column from an arbitrary distribution with mean 0 and covariance I."""

    def sample_interval(
        self, log_density: LogDensity, low: Array, high: Array, mode: Array | None
    ) -> Array:
        """Return a scalar between `low` and `high`; `log_density` need not be normalized."""


def factor_covariance(cov: Array) -> Array:
    """Return a square `F` with `F @ F.H == cov`, which may be singular."""
    return _factor_cached(cov.tobytes(), cov.shape, cov.dtype.str)


@lru_cache(maxsize=8)  # the expectations of one sample repeat the same covariances
def _factor_cached(entries: bytes, shape: tuple[int, ...], dtype: str) -> Array:
    eigenvalues, eigenvectors = decompose_psd(np.frombuffer(entries, dtype).reshape(shape))
    return eigenvectors * np.sqrt(eigenvalues)[..., None, :]


def validate_positive(*parameters: Array) -> None:
    if any(mark_or_reject(to_real(parameter) <= 0, is_undefined=True) for parameter in parameters):
        raise DomainError("a parameter of a distribution is outside its range")


def _sample_normal(source: RandomSource, mean: Array, cov: Array) -> Array:
    z = source.sample_normals(mean.shape[-2])
    return to_real(mean) + matmul(factor_covariance(to_real(cov)), z)


def _sample_complex_normal(source: RandomSource, mean: Array, cov: Array) -> Array:
    z = source.sample_normals(mean.shape[-2]) + 1j * source.sample_normals(mean.shape[-2])
    return mean + matmul(factor_covariance(cov / 2), z)


def _sample_normal_columns(source: RandomSource, mean: Array, cov: Array, count: Array) -> Array:
    columns = [source.sample_normals(mean.shape[-2]) for _ in range(to_dimension(count))]
    return to_real(mean) + matmul(factor_covariance(to_real(cov)), np.concatenate(columns, axis=-1))


def _sample_arbitrary(
    source: RandomSource, mean: Array, cov: Array, imaginary_unit: complex
) -> Array:
    return mean + factor_covariance(cov) @ source.sample_standardized(
        mean.shape[-2], imaginary_unit
    )


def sample_truncated_normal(
    source: RandomSource, mean: Array, variance: Array, low: Array, high: Array
) -> Array:
    validate_positive(variance)
    mean, variance = to_real(mean), to_real(variance)
    return source.sample_interval(lambda x: -((x - mean) ** 2) / (2 * variance), low, high, mean)


def _sample_slab(
    source: RandomSource, mean: Array, cov: Array, a: Array, low: Array, high: Array
) -> Array:
    factor, z = factor_covariance(to_real(cov)), source.sample_normals(mean.shape[-2])
    normal = factor.mT @ a
    length = np.sqrt(normal.mT @ normal)
    normal, centre = normal / length, a.mT @ mean
    limits = (low - centre) / length, (high - centre) / length
    t = sample_truncated_normal(source, _ZERO, _ONE, *limits)
    residual = z - normal * matmul(normal.mT, z)
    return mean + matmul(factor, residual) + factor @ normal * t


def _sample_uniform(source: RandomSource, low: Array, high: Array) -> Array:
    return source.sample_interval(np.zeros_like, low, high, None)


def _sample_beta(source: RandomSource, a: Array, b: Array) -> Array:
    validate_positive(a, b)
    return source.sample_interval(
        lambda x: (a - 1) * np.log(x) + (b - 1) * np.log1p(-x), _ZERO, _ONE, None
    )


def sample_gamma(source: RandomSource, shape: Array, rate: Array) -> Array:
    validate_positive(shape, rate)
    return source.sample_interval(
        lambda x: (shape - 1) * np.log(x) - rate * x, _ZERO, INFINITY, None
    )


def _sample_student(source: RandomSource, mean: Array, scale: Array, dof: Array) -> Array:
    deviation = _sample_normal(source, _ZERO * mean, scale)
    return to_real(mean) + deviation / np.sqrt(sample_gamma(source, dof / 2, dof / 2))


def _sample_wishart(source: RandomSource, scale: Array, dof: Array) -> Array:
    """Use the Bartlett decomposition, whose triangular factor has independent entries."""
    identity, dof = np.eye(scale.shape[-1]), to_real(dof)
    validate_positive(dof - len(identity) + 1)
    if source.degree == math.inf and len(identity) > 1:
        raise ResourceLimitError("a non-polynomial function of a Wishart matrix has size above 1")
    triangle = to_scalar(0)
    for i, unit in enumerate(identity[..., None]):
        if source.degree is None or source.degree == math.inf:
            chi_square = sample_gamma(source, (dof - i) / 2, _ONE / 2)
        else:  # the integrand has half this degree in each chi-square variable
            rule = make_gamma_rule((dof - i) / 2, int(source.degree) // 4 + 1)
            chi_square = 2 * source.sample_discrete(*rule)
        row = identity[:, :i] @ source.sample_normals(i) if i else 0
        triangle = triangle + unit * (row + np.sqrt(chi_square) * unit).mT
    factor = cholesky(to_real(scale)) @ triangle
    return factor @ factor.mT


def _sample_binomial(source: RandomSource, trial_count: Array, p: Array) -> Array:
    validate_positive(p, 1 - p)
    n = to_scalar(to_dimension(trial_count))
    counts = to_scalar(np.arange(to_dimension(trial_count) + 1))
    probabilities = [binomial(n, k) * p**k * (1 - p) ** (n - k) for k in counts]
    return source.sample_discrete(counts, np.stack(probabilities))


def _sample_one_hot(source: RandomSource, weights: Array) -> Array:
    validate_positive(weights, DOMAIN_RTOL - abs(weights.sum(axis=-2, keepdims=True) - 1))
    count = weights.shape[-2]
    probabilities = np.stack(np.split(weights, count, axis=-2))
    return source.sample_discrete(np.eye(count)[..., None], probabilities)


def _sample_pdf(
    source: RandomSource, log_density: LogDensity, low: Array = -INFINITY, high: Array = INFINITY
) -> Array:
    return source.sample_interval(log_density, low, high, None)


# Each takes a `RandomSource` and the parameters, by its key in `DISTRIBUTIONS`.
DISTRIBUTION_SAMPLERS: dict[str, Callable[..., Array]] = {
    "normal": _sample_normal,
    "cnormal": _sample_complex_normal,
    "iidnormal": _sample_normal_columns,
    "anylaw": partial(_sample_arbitrary, imaginary_unit=0),
    "canylaw": partial(_sample_arbitrary, imaginary_unit=1j),
    "truncnormal": sample_truncated_normal,
    "slab": _sample_slab,
    "uniform": _sample_uniform,
    "beta": _sample_beta,
    "gamma": sample_gamma,
    "chi2": lambda source, n: sample_gamma(source, n / 2, _ONE / 2),
    "student": _sample_student,
    "wishart": _sample_wishart,
    "binomial": _sample_binomial,
    "onehot": _sample_one_hot,
    "pdf": _sample_pdf,
}
