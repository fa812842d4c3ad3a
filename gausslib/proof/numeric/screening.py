"""Evaluation of many candidate samples at once, along one batch axis.

While a `Screen` is active, an error at some candidates marks them instead of raising, and
approximations are not tested for convergence. The results only guide the search.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MAX_DISTANCE_COUNT = 16  # recorded for one call, which an expectation evaluates at many atoms


class Screen:
    """What one batched evaluation has found at each of `point_count` candidates."""

    def __init__(self, point_count: int, tie_tolerance: float) -> None:
        self.point_count = point_count
        self.tie_tolerance = tie_tolerance  # a smaller distance to a discontinuity counts as zero
        self.is_invalid = np.zeros(point_count, bool)
        self.is_undefined = np.zeros(point_count, bool)  # outside the domain of a function
        self.divisors: list[NDArray[Any]] = []  # the magnitude of each
        self.is_at_kink = np.zeros(point_count, bool)  # of a function that is differentiated
        self.least_values = np.ones(point_count)  # of the functions that are never zero
        self.has_kinks = False
        self.jump_distances: list[NDArray[Any]] = []  # to each discontinuity
        self.feature_distances: list[NDArray[Any]] = []  # to each kink, pole and peak
        self.root_distances: list[NDArray[Any]] = []  # to the zero of each square and modulus

    @contextmanager
    def activate(self) -> Iterator[None]:
        token = _ACTIVE_SCREEN.set(self)
        try:
            yield
        finally:
            _ACTIVE_SCREEN.reset(token)

    def to_rows(self, a: NDArray[Any]) -> NDArray[Any]:
        """Return the entries of a value as one row for each candidate."""
        rows = np.moveaxis(a, -3, 0) if a.ndim > 2 else a[None]
        rows = rows.reshape(len(rows), -1)
        return np.broadcast_to(rows, (self.point_count, rows.shape[1]))

    def record_distances(self, distances: NDArray[Any], is_jump: bool) -> NDArray[np.bool_]:
        """Record distances to critical points, and return where they count as zero."""
        if distances.ndim > 2:
            records = self.jump_distances if is_jump else self.feature_distances
            records += list(self.to_rows(distances).T[-_MAX_DISTANCE_COUNT:])
        return distances < self.tie_tolerance

    def record_rank_drops(self, singular_values: NDArray[Any]) -> NDArray[np.bool_]:
        """Record the distance to each lower rank, and return which values count as zero.

        The values lie along the last axis, in descending order.
        """
        distances = np.sqrt((singular_values[..., ::-1] ** 2).cumsum(axis=-1))[..., None, ::-1]
        return self.record_distances(distances, is_jump=True)[..., 0, :]


_ACTIVE_SCREEN = ContextVar[Screen | None]("screen", default=None)
get_active_screen = _ACTIVE_SCREEN.get


def mark_or_reject(is_bad: NDArray[np.bool_], is_undefined: bool = False) -> bool:
    """Return whether any entry `is_bad`; under a screen, mark those candidates instead."""
    if not is_bad.any():
        return False
    if not (screen := get_active_screen()):
        return True
    is_marked = screen.to_rows(is_bad).any(axis=1)
    if is_undefined:
        screen.is_undefined |= is_marked & ~screen.is_invalid
    screen.is_invalid |= is_marked
    return False
