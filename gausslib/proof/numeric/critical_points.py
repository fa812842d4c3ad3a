"""Under a screen, record how far each call is from its jumps, cuts, kinks, poles and peaks.

A discontinuity has probability zero and is seldom a float, so an argument within the screen's tie
tolerance is moved onto it.
"""

import numpy as np

from ..language.builtins import FUNCTIONS
from ..language.signatures import Smoothness
from ..language.tree import Op
from .arrays import Array, compute_max_entries, is_scalar
from .context import BreakpointKind
from .functions import IMPLEMENTATIONS
from .screening import Screen, mark_or_reject
from .thresholds import MAX_MAGNITUDE, MIN_MAGNITUDE

_POLE_OPS = (Op.DIVIDE, "inv", "log")


def has_branch_cut(op: str, x: Array) -> bool:
    is_branched = op == Op.POWER or FUNCTIONS[op].smoothness is Smoothness.BRANCHED
    return is_branched and x.dtype.kind == "c" and is_scalar(x)


def screen_arguments(screen: Screen, op: str, first: Array, *others: Array) -> Array:
    """Record the distances of a call, and return the value to use for its `first` argument."""
    implementation = IMPLEMENTATIONS[op]
    if not implementation.breakpoint_expressions:
        return first
    is_square = op == Op.POWER and others[0].ndim == 2 and others[0].item() in (2, 4)
    if (is_square or op in ("abs", "norm")) and first.ndim == 3:
        screen.root_distances.append(np.linalg.norm(screen.to_rows(first), axis=1))
    is_jump = implementation.breakpoint_kind is BreakpointKind.JUMP
    if op in _POLE_OPS:
        divisors = compute_max_entries(others[0] if others else first)
        screen.divisors.append(screen.to_rows(divisors).min(axis=1))
        mark_or_reject(divisors == 0, is_undefined=True)
    screen.has_kinks |= implementation.breakpoint_kind is BreakpointKind.KINK
    for y in implementation.breakpoint_expressions(first, *others):
        if y.shape[-1] == 1 and not np.isinf(y).all():
            is_zero = screen.record_distances(np.linalg.norm(y, axis=-2, keepdims=True), is_jump)
            first = np.where(is_zero, first - y, first) if is_jump else first
        if has_branch_cut(op, first):
            distances = np.abs(first.imag) + np.maximum(first.real, 0)
            first = np.where(screen.record_distances(distances, True), first.real + 0j, first)
    return first


def screen_result(screen: Screen, op: str, result: Array) -> Array:
    """Mark the candidates at which `result` is out of range, and give them a finite value."""
    if result.ndim == 2 or FUNCTIONS[op].is_linear:
        return result
    magnitudes = compute_max_entries(result)
    is_invalid = ~(magnitudes < MAX_MAGNITUDE)
    if IMPLEMENTATIONS[op].is_nonzero:
        is_invalid |= magnitudes < MIN_MAGNITUDE
        screen.least_values = np.fmin(screen.least_values, screen.to_rows(magnitudes).min(axis=1))
    if op == "inv":
        screen.divisors.append(screen.to_rows(1 / magnitudes).min(axis=1))
    mark_or_reject(is_invalid)
    return np.where(is_invalid, np.eye(*result.shape[-2:]), result) if is_invalid.any() else result
