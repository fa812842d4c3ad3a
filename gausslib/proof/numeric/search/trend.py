"""Recognize a margin that keeps falling beyond the edge of the search, as `9 - log(log(x))` does.

It is read along a ray on which the logarithms of the extreme values grow linearly.
"""

import numpy as np

from ..arrays import Array
from .isolated_points import MAX_MODERATE_COORDINATE
from .latent_space import Objective, Scores

_RAY_FRACTIONS = np.array([0.75, 1.5, 2.7, 3])[:, None, None]
_MIN_RATIO, _MAX_RATIO = 0.6, 2  # of successive decrements; a margin of 1/log(x) gives 0.5
_MIN_DECREMENT = 1e-3
_MIN_END_SHARE = 0.06  # of the last decrement, between the last two points
_RECIPROCAL_ATOL = 0.2  # for recognizing 1/(a + log(x)), which never reaches zero
_MAX_END_RATIO = 1.5  # of the margin at the end of a ray, over the least that the search found


def make_rays(points: Array) -> Array:
    """Return the rays through those `points` that have an extreme coordinate."""
    points = points[(np.abs(points) >= MAX_MODERATE_COORDINATE).any(axis=1)]
    ends = points.clip(-MAX_MODERATE_COORDINATE, MAX_MODERATE_COORDINATE)
    is_extreme = np.abs(ends) == MAX_MODERATE_COORDINATE
    return np.concatenate(np.where(is_extreme, ends * _RAY_FRACTIONS, points))


def is_margin_falling(ray_scores: Scores, least_margin: float) -> bool:
    margins = ray_scores.objectives[:, Objective.TERM_MARGIN]
    margins = np.where(ray_scores.violations > 0, np.nan, margins)
    quarter, half, near, end = margins.reshape(len(_RAY_FRACTIONS), -1)
    ratios = (half - end) / (quarter - half)
    is_steady = (ratios > _MIN_RATIO) & (ratios < _MAX_RATIO) & (half - end > _MIN_DECREMENT)
    is_steady &= near - end > _MIN_END_SHARE * (half - end)
    is_reciprocal = np.abs((1 / end - 1 / half) / (1 / half - 1 / quarter) - 2) < _RECIPROCAL_ATOL
    is_least = (end > _MIN_DECREMENT) & (end < _MAX_END_RATIO * least_margin)
    return bool((is_steady & is_least & ~is_reciprocal).any())
