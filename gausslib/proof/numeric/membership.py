"""Whether a value belongs to a declared type."""

import numpy as np
from numpy.typing import ArrayLike

from ..language.signatures import Sign, Structure, TypeSpec
from .arrays import (
    Array,
    adjoint,
    compute_max_abs,
    compute_min_eigenvalue,
    to_scalar,
)
from .thresholds import DOMAIN_RTOL


def is_member(spec: TypeSpec, value: Array, *arguments: Array) -> bool:
    """Return whether `value`, which has the right shape, is in the type with these `arguments`."""
    if not spec.is_complex:
        if compute_max_abs(value.imag) > DOMAIN_RTOL * compute_max_abs(value):
            return False
        value = value.real
    return _has_structure(spec, value, *arguments) and _has_sign(spec.sign, value)


def _has_structure(spec: TypeSpec, value: Array, *arguments: Array) -> bool:
    match spec.structure:
        case Structure.INTERVAL:
            return _is_between(value, *arguments)
        case Structure.INTEGER:
            low, high = arguments if spec.has_bounds else (to_scalar(1), *arguments)
            return _is_close(value, value.round()) and _is_between(value.round(), low - 1, high + 1)
        case Structure.SIMPLEX:
            return _is_close(value.sum(), 1)
        case Structure.ORTHONORMAL:
            return _is_close(adjoint(value) @ value, np.eye(value.shape[-1]))
        case Structure.HERMITIAN:
            return _is_close(value, adjoint(value))
    return True


def _has_sign(sign: Sign, value: Array) -> bool:
    match sign:
        case Sign.POSITIVE:
            return _is_between(value, 0)
        case Sign.DEFINITE:
            return compute_min_eigenvalue(value) > 0
        case Sign.SEMIDEFINITE:
            return compute_min_eigenvalue(value) >= -DOMAIN_RTOL * compute_max_abs(value)
    return True


def _is_close(a: Array, b: ArrayLike) -> bool:
    return compute_max_abs(a - b) <= DOMAIN_RTOL * compute_max_abs(a)


def _is_between(x: Array, low: ArrayLike, high: ArrayLike = np.inf) -> bool:
    return bool(np.all((low < x) & (x < high)))
