"""Distinguish a divergent integral from one that a quadrature rule merely fails to resolve.

Each test runs only after a rule has failed to converge. The integrand must grow towards the
boundary, and the growth must not be concave, which excludes the near side of a distant peak.
"""

import numpy as np

from .arrays import Array
from .quadrature import Rule, make_double_exponential_grid
from .thresholds import (
    DIVERGENCE_FIT_ATOL,
    MIN_DIVERGENT_LOG_GROWTH,
    MIN_OVERFLOWING_MASS,
    POWER_LAW_ATOL,
    RESOLVED_NODE_RTOL,
)

_BATCH_SAMPLE_COUNT = 7  # batch elements examined; most of them must diverge


def diverges_on_interval(values: Array, rule: Rule, level: int) -> bool:
    """Return whether the integral of `values` under an interval rule diverges at some edge."""
    _, log_step, distance = make_double_exponential_grid(level, rule[0].ndim - 1)
    terms = np.abs(values * rule[1]).max(axis=(-2, -1))
    nodes = np.broadcast_to(rule[0][..., 0, 0], terms.shape).reshape(len(terms), -1)
    terms = terms.reshape(nodes.shape)
    count = min(_BATCH_SAMPLE_COUNT, terms.shape[1])
    indices = np.arange(len(distance))
    halves = indices[len(indices) // 4 :], indices[len(indices) // 2 :: -1]  # towards each edge
    divergent_count = sum(
        any(
            _diverges_at_edge(
                terms[start + half, column] / log_step[half],
                nodes[start + half, column],
                distance[half],
            )
            for start in range(0, len(terms), len(distance))
            for half in halves
        )
        for column in (2 * np.arange(count) + 1) * terms.shape[1] // (2 * count)
    )
    return 2 * divergent_count > count


def _diverges_at_edge(masses: Array, nodes: Array, distance: Array) -> bool:
    """Return whether `masses`, the integrand times the distance, fail to decay towards an edge."""
    spacings = np.abs(np.diff(nodes, prepend=np.inf))
    is_usable = np.isfinite(masses) & (spacings > RESOLVED_NODE_RTOL * np.abs(nodes))
    end = len(masses) if is_usable.all() else int(is_usable.argmin())
    if end < 8 or not masses[end - 7 : end].all():
        return False
    last = slice(end - 7, end, 2)
    log_masses, x = np.log(masses[last]), distance[last] / distance[end - 1]
    exponents = np.diff(log_masses) / np.abs(np.diff(np.log(x)))
    if exponents.min() < -POWER_LAW_ATOL:
        return False
    if end == len(masses) or spacings[end - 1] < spacings[end - 2]:
        return bool(np.diff(exponents).min() >= -POWER_LAW_ATOL)
    if masses[end - 1] < MIN_OVERFLOWING_MASS:  # only one of its factors overflowed
        return False
    # The integrand overflows on the way to infinity: fit it by x**k * exp(c + b*x + a*x**2).
    a, b, _, _ = np.linalg.solve(np.column_stack([x**2, x, np.log(x), x**0]), log_masses)
    return bool(min(a, 2 * a + b) > -DIVERGENCE_FIT_ATOL)


def diverges_in_space(values: Array, nodes: Array, is_gaussian: bool) -> bool:
    """Return whether an unnested integrand grows in both directions along a line through 0.

    Reversing `nodes` must negate them. `is_gaussian` includes the standard normal density.
    """
    if values[..., 0, 0].size != len(nodes):
        return False
    squared_radii = (nodes.reshape(len(nodes), -1) ** 2).sum(axis=1)
    logs = np.log(np.abs(values).max(axis=(-2, -1)).ravel()) - is_gaussian * squared_radii / 2
    even_part = (logs + logs[::-1]) / 2
    centre = max(0, even_part[squared_radii < 1].max())  # the inner nodes can miss a narrow ridge
    is_high = ~(even_part < centre + MIN_DIVERGENT_LOG_GROWTH)
    is_outer = squared_radii > squared_radii.max() / 4  # a pair of peaks is high only nearer
    return bool((is_high & np.isfinite(even_part)).any() and (is_high & is_outer).any())
