"""Signs that all evaluations of a sample may share one error, so that their agreement is void."""

from collections.abc import Sequence

import numpy as np

from ..language.builtins import FUNCTIONS, OPTIMA
from ..language.signatures import Degree
from ..language.symbol_table import FRACTIONAL_POWER, SymbolTable
from ..language.tree import Claim, Op, Relation
from .arrays import Array, compute_max_abs
from .context import Context, Run
from .functions import APPROXIMATE_OPS, IMPLEMENTATIONS, JUMP_OPS
from .thresholds import MAX_RELATIVE_NOISE, TIE_RTOL

_MAX_SCALE = 1e3  # a larger factor, or its reciprocal, can narrow a feature or amplify a tail
_MAX_LOCATION = 25  # a larger summand, mean or limit can move a feature beyond the nodes
_MAX_CONSTANTS = {Degree.BILINEAR: _MAX_SCALE, Degree.QUOTIENT: _MAX_SCALE, Degree.POWER: 8}
_MAX_FEATURE_DISTANCE = 8  # from a pole, a kink or a peak to the nearest node
_NEIGHBOUR_COUNT, _NEIGHBOUR_RATIO = 8, 1.01  # so many nodes lie this near a resolved minimum
_MAX_STENCIL_CHANGE = 0.1  # of a value within the stencil of a confirming derivative
_NEAR_TIE_ATOL = 1e-5
_CANCELLATION_FREE_OPS = (Op.POWER, Op.MULTIPLY, Op.DIVIDE, "inv")
_ARITHMETIC_OPS = (Op.ADD, Op.NEGATE, Op.MULTIPLY, Op.DIVIDE, Op.PARENTHESES)
_SENSITIVE_OPS = APPROXIMATE_OPS | JUMP_OPS | {FRACTIONAL_POWER}


def record_hidden_features(context: Context, op: str, arrays: Sequence[Array]) -> None:
    """Record whether a call that depends on the nodes of a rule may have a feature between them."""
    run, degree = context.run, FUNCTIONS[op].degree
    constants = [compute_max_abs(a) for a in arrays if a.ndim == 2]
    if len(constants) == len(arrays):
        return
    limit = _MAX_CONSTANTS.get(degree, _MAX_LOCATION)
    is_extreme = any(0 < c < 1 / _MAX_SCALE or limit < c < np.inf for c in constants)
    is_tiny = any(0 < compute_max_abs(a) < _MAX_SCALE**-2 for a in arrays)  # at every node
    find_expressions = IMPLEMENTATIONS[op].breakpoint_expressions
    expressions = [y for y in find_expressions(*arrays) if y.ndim > 2] if find_expressions else []
    is_steep = degree is Degree.POWER and (is_extreme or is_tiny)
    run.has_extreme_scale |= is_extreme or is_tiny
    run.has_features |= bool(expressions) or degree is Degree.NONPOLYNOMIAL or is_steep
    run.has_unverified_decision |= any(map(_has_unresolved_minimum, expressions))
    if context.stencil_depth == context.batch_depth:
        stencils = (a for a in arrays if a.ndim == context.batch_depth + 2)
        run.has_unverified_decision |= any(map(_varies_widely, stencils))


def _varies_widely(a: Array) -> bool:
    return compute_max_abs(a - a[0]) > _MAX_STENCIL_CHANGE * (1 + compute_max_abs(a))


def _has_unresolved_minimum(expression: Array) -> bool:
    distances = np.sort(np.abs(expression).max(axis=(-2, -1)), axis=None)[: 1 + _NEIGHBOUR_COUNT]
    return bool(_MAX_FEATURE_DISTANCE < distances[0] < distances[-1] / _NEIGHBOUR_RATIO)


def is_near_tie(op: str, result: Array) -> bool:
    """Return whether `result` is so near a multiple of 1/2 that later rounding may reach it."""
    distances = np.abs(result - (2 * result).round() / 2)
    is_noise = distances <= TIE_RTOL * np.maximum(np.abs(result), op not in _CANCELLATION_FREE_OPS)
    if IMPLEMENTATIONS[op].is_nonzero and IMPLEMENTATIONS[op].saturates:
        is_noise = distances == 0
    return bool(((distances < _NEAR_TIE_ATOL) & ~is_noise).any())


def is_unstable(first: Run, second: Run) -> bool:
    """Return whether two perturbed runs part on the way, even if they reach the same result."""
    return not first.uses_monte_carlo and any(
        a.shape == b.shape
        and compute_max_abs(a - b) > MAX_RELATIVE_NOISE * (1 + compute_max_abs(a))
        for a, b in zip(first.results, second.results)
    )


def find_sensitive_names(claim: Claim, symbols: SymbolTable) -> frozenset[str]:
    """Return the symbols whose scale can affect a quadrature rule or a numerical decision."""
    if claim.relation is Relation.DISTRIBUTED_AS or claim.left.op in OPTIMA:
        return symbols.get_dependencies(*claim.nodes).free
    names, pending = frozenset[str](), [*claim.nodes]
    while pending:
        dependencies = symbols.get_dependencies(node := pending.pop())
        if node.op in _ARITHMETIC_OPS:
            pending += node.args
        elif dependencies.ops & _SENSITIVE_OPS:
            names |= dependencies.free
    return names
