"""The Cholesky factor, the matrix exponential, arcsin and digamma, on batches of arrays."""

import numpy as np

from ..language.errors import DomainError, MarginalDomainError, PrecisionError, SingularityError
from .arrays import Array, decompose_psd, to_real
from .screening import mark_or_reject
from .thresholds import DOMAIN_RTOL, TIE_RTOL

_EXPM_TAYLOR_DEGREE = 18  # the remainder is below 1e-17 where the norm is at most 1
_MAX_EXPM_NORM = 1e4  # squaring multiplies the round-off by the norm, which no perturbation shows
_DIGAMMA_SHIFT = 12  # above it, the remainder of the asymptotic series is below 1e-16
_BERNOULLI_NUMBERS = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)  # B_2 to B_14


def cholesky(a: Array) -> Array:
    """Return the lower triangular factor of a positive definite matrix."""
    if mark_or_reject(is_singular := decompose_psd(a)[0][..., :1, None] == 0):
        raise SingularityError("it takes the Cholesky factor of a singular matrix")
    return np.linalg.cholesky(np.where(is_singular, np.eye(a.shape[-1]), a))


def expm(a: Array) -> Array:
    """Return the matrix exponential, by scaling and squaring a Taylor polynomial."""
    norms = np.abs(a).sum(axis=-1, keepdims=True).max(axis=-2, keepdims=True)
    if mark_or_reject(is_large := ~(norms < _MAX_EXPM_NORM)):
        raise PrecisionError
    norms = np.where(is_large, 0, norms)
    squaring_counts = np.maximum(0, np.frexp(norms)[1])
    result = identity = np.eye(a.shape[-1])
    for degree in range(_EXPM_TAYLOR_DEGREE, 0, -1):
        result = identity + a @ result * (2.0**-squaring_counts / degree)
    for count in range(squaring_counts.max()):
        result = np.where(count < squaring_counts, result @ result, result)
    return result


def arcsin(a: Array) -> Array:
    x = to_real(a)
    if mark_or_reject(np.abs(x) > 1 + TIE_RTOL, is_undefined=True):
        excess = np.nanmax(np.abs(x)) - 1
        error_type = DomainError if excess > DOMAIN_RTOL else MarginalDomainError
        raise error_type(f"it takes arcsin of a number whose modulus exceeds 1 by {excess:.3g}")
    return np.arcsin(np.clip(x, -1, 1))


def digamma(a: Array) -> Array:
    """Return the derivative of log(Gamma(a)), by its recurrence and its asymptotic series."""
    x = to_real(a)
    if mark_or_reject(x <= 0, is_undefined=True):
        raise DomainError("it takes digamma of a number that is not positive")
    shifted = x + _DIGAMMA_SHIFT
    series = sum(b / (2 * k) * shifted ** (-2 * k) for k, b in enumerate(_BERNOULLI_NUMBERS, 1))
    recurrence = sum(1 / (x + i) for i in range(_DIGAMMA_SHIFT))
    return np.log(shifted) - 0.5 / shifted - series - recurrence
