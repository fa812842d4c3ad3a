"""The numeric implementation of each built-in function, by its key in `FUNCTIONS`."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ..language.builtins import FUNCTIONS
from ..language.errors import DomainError, ShapeMismatchError
from ..language.tree import Op
from . import arrays, calculus, conditioning, derivatives, integration, special
from .arrays import Array, format_shape, to_dimension, to_index, to_real, to_scalar
from .context import BreakpointKind
from .screening import mark_or_reject
from .thresholds import RANK_RTOL


class Implementation(NamedTuple):
    """How to compute a built-in function.

    `compute` takes arrays or, for a lazy function, a `Context` and the argument trees.
    `breakpoint_expressions` maps the arguments to the arrays that `breakpoint_kind` refers to.
    """

    compute: Callable[..., Any]
    breakpoint_expressions: Callable[..., Sequence[Array]] | None = None
    breakpoint_kind: BreakpointKind = BreakpointKind.ROOT
    is_expensive: bool = False  # each entry counts as more operations
    is_nonzero: bool = False  # a row of zeros in the result is an underflow
    is_rank_sensitive: bool = False  # discontinuous where the rank of the argument changes
    saturates: bool = False  # distinct values often round to the same float


def _add_terms(*terms: Array) -> Array:
    first, *others = terms
    for term in others:
        if term.shape[-2:] != first.shape[-2:]:
            raise ShapeMismatchError(f"cannot add {format_shape(first)} and {format_shape(term)}")
    return sum(others, first)


def _fill_matrix(number: float, rows: Array, columns: Array | None = None) -> Array:
    return np.full((to_dimension(rows), 1 if columns is None else to_dimension(columns)), number)


def _identity(n: Array) -> Array:
    return np.eye(to_dimension(n))


def _indicator(x: Array, low: Array, high: Array) -> Array:
    return 1.0 * (arrays.is_clearly_less(low, x) & arrays.is_clearly_less(x, high))


def _clip(x: Array, low: Array, high: Array) -> Array:
    if mark_or_reject(arrays.is_clearly_less(high, low), is_undefined=True):
        raise DomainError("the interval of clip is empty")
    return np.clip(to_real(x), to_real(low), to_real(high))


def _select_last(*args: Array) -> list[Array]:
    return [args[-1]]


def _select_singular_base(base: Array, exponent: Array) -> list[Array]:
    is_polynomial = ((exponent.real >= 0) & (np.abs(exponent - exponent.round()) < 1e-9)).all()
    return [] if is_polynomial else [base]


def _subtract_limits(x: Array, *limits: Array) -> list[Array]:
    return [x - limit for limit in limits]


def _reject_evaluation(*_: object) -> NoReturn:
    raise AssertionError("an optimum has no value; generate_comparisons handles it")


_KINK = BreakpointKind.KINK

# fmt: off
IMPLEMENTATIONS: dict[str, Implementation] = {
    Op.ADD: Implementation(_add_terms),
    Op.NEGATE: Implementation(np.negative),
    Op.MATMUL: Implementation(arrays.matmul),
    Op.MULTIPLY: Implementation(arrays.multiply),
    Op.DIVIDE: Implementation(np.divide, _select_last),
    Op.POWER: Implementation(arrays.power, _select_singular_base),
    Op.TRANSPOSE: Implementation(lambda a: a.mT),
    Op.ADJOINT: Implementation(arrays.adjoint),
    Op.INDEX: Implementation(arrays.get_entry),
    Op.PARENTHESES: Implementation(lambda a: a),
    Op.BLOCK: Implementation(lambda *rows: arrays.concatenate_blocks(list(rows), -2)),
    Op.ROW: Implementation(lambda *blocks: arrays.concatenate_blocks(list(blocks), -1)),
    Op.PI: Implementation(lambda: to_scalar(np.pi)),
    Op.IMAGINARY_UNIT: Implementation(lambda: to_scalar(1j)),
    Op.INFINITY: Implementation(lambda: arrays.INFINITY),
    "inv": Implementation(arrays.inverse, _select_last, is_expensive=True),
    "pinv": Implementation(lambda a: np.linalg.pinv(a, rtol=RANK_RTOL),
                           is_expensive=True, is_rank_sensitive=True),
    "det": Implementation(lambda a: to_scalar(np.linalg.det(a)), is_expensive=True),
    "pdet": Implementation(arrays.pseudo_determinant,
                           is_expensive=True, is_nonzero=True, is_rank_sensitive=True),
    "rank": Implementation(lambda a: to_scalar(np.linalg.matrix_rank(a, rtol=RANK_RTOL)),
                           is_expensive=True, is_rank_sensitive=True),
    "chol": Implementation(special.cholesky, is_expensive=True),
    "expm": Implementation(special.expm, is_expensive=True, is_nonzero=True, saturates=True),
    "tr": Implementation(lambda a: to_scalar(a.trace(axis1=-2, axis2=-1))),
    "diag": Implementation(lambda a: np.linalg.diagonal(a)[..., None]),
    "Diag": Implementation(lambda x: x * np.eye(x.shape[-2])),
    "had": Implementation(np.multiply),
    "kron": Implementation(arrays.kron),
    "vec": Implementation(lambda a: a.mT.reshape(*a.shape[:-2], -1, 1)),
    "Tvec": Implementation(arrays.commutation_matrix),
    "col": Implementation(lambda a, k: a[..., [to_index(k, a.shape[-1])]]),
    "I": Implementation(_identity),
    "unit": Implementation(lambda i, n: _identity(n)[:, [to_index(i, to_dimension(n))]]),
    "ones": Implementation(partial(_fill_matrix, 1.0)),
    "zeros": Implementation(partial(_fill_matrix, 0.0)),
    "dft": Implementation(lambda n: np.fft.fft(_identity(n), norm="ortho")),
    "circulant": Implementation(arrays.circulant),
    "conj": Implementation(np.conj),
    "re": Implementation(np.real),
    "im": Implementation(np.imag),
    "abs": Implementation(np.abs, _select_last, _KINK),
    "norm": Implementation(arrays.frobenius_norm, _select_last),
    "exp": Implementation(np.exp, _select_last, BreakpointKind.PEAK,
                          is_nonzero=True, saturates=True),
    "log": Implementation(lambda x: np.log(arrays.validate_nonnegative(x, "the logarithm")),
                          _select_last, saturates=True),
    "sqrt": Implementation(lambda x: np.sqrt(arrays.validate_nonnegative(x, "the square root")),
                           _select_last),
    "sin": Implementation(np.sin, saturates=True),
    "cos": Implementation(np.cos, saturates=True),
    "arcsin": Implementation(special.arcsin, saturates=True),
    "max": Implementation(lambda a, b: np.maximum(to_real(a), to_real(b)), _subtract_limits, _KINK),
    "min": Implementation(lambda a, b: np.minimum(to_real(a), to_real(b)), _subtract_limits, _KINK),
    "clip": Implementation(_clip, _subtract_limits, _KINK),
    "indicator": Implementation(_indicator, _subtract_limits, BreakpointKind.JUMP),
    "N": Implementation(lambda *args: np.exp(arrays.log_normal_density(*args)),
                        lambda x, mean, _: [x - mean], is_nonzero=True, saturates=True),
    "phi": Implementation(lambda x: np.exp(-x * x / 2) / math.sqrt(2 * math.pi), _select_last,
                          is_nonzero=True, saturates=True),
    "Phi": Implementation(arrays.normal_cdf, _select_last,
                          is_expensive=True, is_nonzero=True, saturates=True),
    "Gamma": Implementation(lambda a: np.exp(arrays.log_gamma(a)),
                            is_expensive=True, is_nonzero=True),
    "digamma": Implementation(special.digamma, is_expensive=True),
    "Beta": Implementation(arrays.beta, is_expensive=True, is_nonzero=True),
    "factorial": Implementation(lambda n: np.exp(arrays.log_gamma(n + 1)),
                                is_expensive=True, is_nonzero=True),
    "binom": Implementation(arrays.binomial, is_expensive=True, is_nonzero=True),
    "Sum": Implementation(calculus.evaluate_sum),
    "Prod": Implementation(calculus.evaluate_product),
    "Pairings": Implementation(calculus.evaluate_pairing_sum),
    "Perms": Implementation(calculus.evaluate_permutation_sum),
    "Int": Implementation(integration.evaluate_integral),
    "D": Implementation(derivatives.evaluate_derivative),
    "grad": Implementation(derivatives.evaluate_gradient),
    "At": Implementation(calculus.evaluate_substitution),
    "E": Implementation(conditioning.evaluate_expectation),
    "Var": Implementation(conditioning.evaluate_covariance),
    "Cov": Implementation(conditioning.evaluate_covariance),
    "argmin": Implementation(_reject_evaluation),
    "argmax": Implementation(_reject_evaluation),
}
# fmt: on

APPROXIMATE_OPS = {op for op, spec in FUNCTIONS.items() if spec.is_approximate} | {Op.DISTRIBUTION}
ROUNDING_OPS = {op for op, function in IMPLEMENTATIONS.items() if function.saturates}
RANK_OPS = {op for op, function in IMPLEMENTATIONS.items() if function.is_rank_sensitive}
JUMP_OPS = RANK_OPS | {"indicator", "complex", Op.IMAGINARY_UNIT}  # the last two, at a branch cut
