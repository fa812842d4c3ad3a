"""Recognize a point at which a claim fails although it holds nearby: a jump, or a tie.

No float need lie exactly at such a point, so it makes the claim inconclusive and never wrong.
"""

import numpy as np

from ..arrays import Array
from ..status import SampleStatus
from ..tolerance import NOT_STRICT
from .latent_space import MAX_RESIDUAL, LatentSpace, Scores

MAX_MODERATE_COORDINATE = 4  # a point with a larger one may be approaching a limit
_AT_KINK = "a hypothesis is missing: it takes a derivative at a kink or a jump"
_OFFSETS = np.array([0, 0.02, -0.02])[:, None, None]  # of a point and its two neighbours
_TIE_TOLERANCE, _AMBIGUOUS_DISTANCE = 1e-10, 1e-3  # of the distance to a discontinuity
_POLE_RATIO = 0.1  # of a divisor at a pole, over that at the neighbours
_TIE_RATIO = 1e-5  # of the margin at a tie, over that at the neighbours
_MIN_RISE_RTOL, _MIN_JUMP_RTOL = 1e-8, 1e-3  # of a margin, relative to the terms
_MIN_JUMP_SCALE = 0.1  # used for smaller terms, which may be round-off
_MIN_STRICT_MARGIN = 2e-5  # of a strict assumption, at a point that is not on its boundary


def score_neighbourhoods(space: LatentSpace, points: Array, steps: Array) -> Scores:
    """Evaluate `points`, then a neighbour of each along its step, then the opposite neighbours."""
    directions = np.nan_to_num(steps / np.linalg.norm(steps, axis=1, keepdims=True))
    return space.compute_scores(np.concatenate(points + _OFFSETS * directions), _TIE_TOLERANCE)


def find_isolated_failure(
    points: Array, scores: Scores, is_strict: bool
) -> tuple[SampleStatus, str, Array] | None:
    """Return the first of `points` that fails, with its status and a description."""
    is_allowed = _is_feasible(scores) & (np.abs(points) < MAX_MODERATE_COORDINATE).all(axis=1)
    for divisors in map(_group_neighbours, scores.screen.divisors):  # taken to be non-zero
        is_allowed &= divisors[0] > _POLE_RATIO * divisors[1:].min(axis=0)
    is_at_kink = _group_neighbours(scores.screen.is_at_kink)
    failures = (
        (SampleStatus.UNDEFINED, _AT_KINK, is_at_kink[0] & ~is_at_kink[1:].any(axis=0)),
        (SampleStatus.UNCONFIRMED, "the sides differ at a discontinuity", _is_at_jump(scores)),
        (SampleStatus.TIED, f"{NOT_STRICT} within round-off", _is_tie(scores) & is_strict),
    )
    for status, description, is_failure in failures:
        for point in points[is_failure & is_allowed]:
            return status, description, point
    return None


def _group_neighbours(values: Array) -> Array:
    return values.reshape(len(_OFFSETS), len(values) // len(_OFFSETS), *values.shape[1:])


def _is_feasible(scores: Scores) -> Array:
    """Return which points satisfy the assumptions, and are not a limit of a strict one."""
    is_strict = np.array([relation.is_strict for relation in scores.relations], bool)
    margins = _group_neighbours(scores.constraints[:, is_strict])
    is_interior = margins[0] > np.maximum(margins.max(axis=0) / 2, _MIN_STRICT_MARGIN)
    return is_interior.all(axis=1) & (_group_neighbours(scores.violations)[0] < MAX_RESIDUAL)


def _is_tie(scores: Scores) -> Array:
    """Return where the margin touches zero, and on each side rises or meets an assumption.

    A margin that only tends to zero, as in `Phi(x) < 1`, keeps falling on one side.
    """
    gaps, violations = _group_neighbours(np.abs(scores.gaps)), _group_neighbours(scores.violations)
    scales = np.fmax.reduce(_group_neighbours(scores.scales))
    merits = np.where(violations > 0, np.nan_to_num(gaps) + violations * scales, gaps)
    rises = merits[1:].min(axis=0)
    tails = _group_neighbours(scores.screen.least_values)[0]  # one may be all of the margin
    return (rises > _MIN_RISE_RTOL * scales) & (gaps[0] < _TIE_RATIO * np.minimum(rises, tails))


def _is_at_jump(scores: Scores) -> Array:
    """Return where the claim fails at a discontinuity, although it holds on each side."""
    gaps, scales = _group_neighbours(scores.gaps), np.fmax.reduce(_group_neighbours(scores.scales))
    distances = np.reshape(scores.screen.jump_distances, (-1, *gaps.shape))[:, 0]
    is_zero = distances < _TIE_TOLERANCE
    is_decided = is_zero.any(axis=0) & (is_zero | (distances > _AMBIGUOUS_DISTANCE)).all(axis=0)
    is_feasible = _group_neighbours(scores.violations) < MAX_RESIDUAL
    is_violated = (gaps < -_MIN_RISE_RTOL * scales) & is_feasible
    holds_nearby = np.isfinite(gaps[1:]).any(axis=0) & ~is_violated[1:].any(axis=0)
    has_jump = gaps[0] < -_MIN_JUMP_RTOL * np.maximum(scales, _MIN_JUMP_SCALE)
    return is_decided & holds_nearby & has_jump
