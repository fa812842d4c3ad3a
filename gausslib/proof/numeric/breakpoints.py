"""Locate the kinks, jumps, poles and peaks of an integrand, so that a rule can be split there.

The integrand is evaluated at four points. Each function reports expressions whose roots or
maximum are its breakpoints, and those that are linear or quadratic in the variable are solved.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from ..language.errors import PrecisionError
from .arrays import Array, is_scalar, to_scalar
from .context import BreakpointKind, Context
from .thresholds import BREAKPOINT_FIT_RTOL, BREAKPOINT_RTOL

_PROBE_FRACTIONS = to_scalar(np.array([0.13, 0.37, 0.59, 0.89]))
_MIN_FITTED_FRACTION = 0.3  # of the batch; the extreme nodes of an outer rule absorb the variable


def find_breakpoints(
    context: Context, evaluate_at: Callable[[Context, Array], object], low: Array, high: Array
) -> list[Array]:
    """Return the breakpoints of `evaluate_at(context, x)` as a function of the scalar `x`.

    Raises `PrecisionError` if a jump cannot be located, since every node might miss it.
    """
    x, expressions = _probe_expressions(context, evaluate_at, low, high)
    kinds = {kind for kind, _ in expressions}
    if not kinds >= {BreakpointKind.KINK, BreakpointKind.JUMP}:
        return _solve_expressions(context, x, expressions)
    # The argument of a jump may have kinks, and so a different formula on each side of them.
    kinks = _solve_expressions(context, x, [e for e in expressions if e[0] is BreakpointKind.KINK])
    pieces = pairwise(sort_edges(low, high, kinks))
    probes = (_probe_expressions(context, evaluate_at, *piece) for piece in pieces)
    return kinks + [point for probe in probes for point in _solve_expressions(context, *probe)]


def _probe_expressions(
    context: Context, evaluate_at: Callable[[Context, Array], object], low: Array, high: Array
) -> tuple[Array, list[tuple[BreakpointKind, Array]]]:
    """Return four points between `low` and `high`, and the distinct expressions at them."""
    start = np.where(np.isinf(low), np.where(np.isinf(high), 0, high - 1), low)
    width = np.where(np.isinf(high - low), 1, high - low)
    x = start + context.align_batch_axis(_PROBE_FRACTIONS) * width
    inner = context.add_batch_axis(len(x), {})
    inner.breakpoint_expressions = []
    evaluate_at(inner, x)
    distinct = {(kind, y.tobytes()): (kind, y) for kind, y in inner.breakpoint_expressions}
    return x, [*distinct.values()]


def _solve_expressions(
    context: Context, x: Array, expressions: list[tuple[BreakpointKind, Array]]
) -> list[Array]:
    breakpoints = []
    for kind, y in expressions:
        if is_scalar(y) and y.ndim == x.ndim and len(y) == len(x) and _is_varying(y):
            points = _solve_expression(kind, x, y.real)
            context.run.has_unverified_decision |= points is None and kind is BreakpointKind.KINK
            breakpoints += points or []
    return breakpoints


def _is_varying(y: Array) -> bool:
    """Return whether `y` changes along its first axis by more than a perturbation of round-off."""
    return bool((np.abs(y - y[0]) > BREAKPOINT_RTOL * np.abs(y).max()).any())


def _is_common(mask: Array) -> bool:
    return bool(np.count_nonzero(mask) >= _MIN_FITTED_FRACTION * mask.size)


def _solve_expression(kind: BreakpointKind, x: Array, y: Array) -> list[Array] | None:
    """Return the roots or the maximum of the quadratic through `(x, y)`, or None if none fits."""
    first = (y[1:] - y[:-1]) / (x[1:] - x[:-1])  # Newton's divided differences
    second = (first[1:] - first[:-1]) / (x[2:] - x[:-2])
    width = np.abs(x[3] - x[0])
    tolerance = BREAKPOINT_FIT_RTOL * np.abs(first).max(axis=0) / width
    is_fitted = np.abs(second[1] - second[0]) < tolerance
    if not _is_common(is_fitted):
        if kind is BreakpointKind.JUMP:
            raise PrecisionError
        return None
    a = second[0]
    if _is_common(np.abs(a) < tolerance):
        is_fitted &= kind is not BreakpointKind.PEAK
        points = [x[0] - y[0] * (x[3] - x[0]) / (y[3] - y[0])]
    else:
        vertex = (x[0] + x[1] - first[0] / a) / 2
        offset = (x[0] - vertex) ** 2
        square = offset - y[0] / a  # of the distance from the vertex to the roots
        square = np.where(np.abs(square) < BREAKPOINT_RTOL * offset, 0, square)
        if kind is BreakpointKind.PEAK:
            is_fitted &= a < 0
            points = [vertex]
        else:
            is_fitted &= (square >= 0).any()
            points = [vertex + sign * np.sqrt(np.maximum(square, 0)) for sign in (-1, 1)]
    if not is_fitted.any():
        return []
    return [np.where(is_fitted & (np.abs(p) > BREAKPOINT_RTOL * width), p, 0) for p in points]


def sort_edges(low: Array, high: Array, breakpoints: list[Array]) -> list[Array]:
    """Return `low`, the distinct interior `breakpoints` in ascending order, and `high`."""
    edges: list[Array] = []
    for point in breakpoints:
        is_new = (low < point) & (point < high)
        for edge in (low, high, *edges):
            is_new = is_new & (np.abs(point - edge) > BREAKPOINT_RTOL * np.abs(point))
        if is_new.any():
            edges.append(np.clip(point, low, high))
    if not edges and np.isinf(low).all() and np.isinf(high).all():
        edges = [to_scalar(0)]
    return [low, *(np.sort(np.broadcast_arrays(*edges), axis=0) if edges else ()), high]
