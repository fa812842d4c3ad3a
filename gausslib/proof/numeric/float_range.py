"""Detect overflow, underflow and poles from values, since WebAssembly has no exception flags."""

import math

import numpy as np

from ..language.errors import PrecisionError, ZeroDivisorError
from ..language.signatures import Degree
from .arrays import Array, compute_max_abs
from .thresholds import MAX_MAGNITUDE, MIN_MAGNITUDE

_LOG_MIN_MAGNITUDE = math.log(MIN_MAGNITUDE)
_MAX_LISTED_SIZE = 40  # Python scans a smaller array faster than NumPy


def validate_range(result: Array, operands: list[Array], degree: Degree, is_nonzero: bool) -> None:
    """Raise `ZeroDivisorError` at a pole, and `PrecisionError` on overflow or underflow.

    `degree` is the function's degree rule, and `is_nonzero` says that no row of it is ever zero.
    """
    smallest, largest = _find_magnitude_range(result)
    if smallest >= MIN_MAGNITUDE and largest <= MAX_MAGNITUDE:
        return
    if largest == 0 and degree is Degree.BILINEAR and not all(map(np.count_nonzero, operands)):
        return
    if not all(np.isfinite(operand).all() for operand in operands):
        return  # arithmetic on the limit oo
    if not largest <= MAX_MAGNITUDE:
        if not is_nonzero and not all(operand.all() for operand in operands):
            raise ZeroDivisorError("it divides by zero")
        raise PrecisionError
    if (is_nonzero and not result.any(axis=-1).all()) or _find_min_log(result) < _LOG_MIN_MAGNITUDE:
        raise PrecisionError
    if _estimate_min_log(operands, degree) < _LOG_MIN_MAGNITUDE:
        raise PrecisionError  # a zero in the result may be an underflow


def _find_magnitude_range(a: Array) -> tuple[float, float]:
    """Return the least magnitude in `a`, and a bound on the greatest that is NaN if any is."""
    if a.size <= _MAX_LISTED_SIZE:
        entries = [*map(abs, a.ravel().tolist())]
        return min(entries), sum(entries)
    magnitudes = np.abs(a)
    return magnitudes.min(), magnitudes.max()


def _find_min_log(a: Array) -> float:
    """Return the logarithm of the least non-zero magnitude in `a`, or 0 if there is none."""
    entries = a[a != 0]
    return math.log(_find_magnitude_range(entries)[0]) if entries.size else 0


def _estimate_min_log(operands: list[Array], degree: Degree) -> float:
    """Estimate the logarithm of the least non-zero product that an operation can form."""
    logs = [_find_min_log(operand) for operand in operands]
    match degree:
        case Degree.BILINEAR:
            return sum(logs)
        case Degree.QUOTIENT:
            return logs[0] - math.log(compute_max_abs(operands[1]))
        case Degree.DETERMINANT:
            return logs[0] * operands[0].shape[-1]
        case Degree.POWER:
            exponent = operands[1].real
            if exponent.min() < 0:
                return math.log(compute_max_abs(operands[0]) or 1) * exponent.min()
            return logs[0] * exponent.max()
    return 0
