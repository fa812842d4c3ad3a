"""Quadrature and finite-difference rules. None of them assumes a Gaussian identity.

An inexact rule has refinement levels 0 to 3. Two consecutive levels must agree, and a
counterexample is confirmed one level higher.
"""

import itertools
import math
from functools import lru_cache

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from numpy.polynomial.legendre import leggauss

from ..language.errors import PrecisionError, QuadratureLimitError, ResourceLimitError
from .arrays import Array, compute_max_abs
from .screening import get_active_screen
from .thresholds import MAX_DEGREE, MONTE_CARLO_NODES, NEGLIGIBLE_TERM_RTOL

Rule = tuple[Array, Array]  # nodes along the first axis, and their weights


def make_normal_rule(dim: int, degree: float, level: int, max_nodes: int) -> Rule:
    """Return a Gauss-Hermite rule for `dim` standard normals, exact for polynomials of `degree`."""
    if degree == math.inf:
        order = min(60, int(max_nodes ** (1 / dim)))
        if order < 28:
            raise QuadratureLimitError(f"a non-polynomial expectation has {dim} dimensions")
        return _make_tensor_rule(((order * 4 // 5, order, order + 3, order + 6)[level],) * dim)
    if degree > MAX_DEGREE:
        raise ResourceLimitError(
            f"an expectation has degree {degree:.0f}; the limit is {MAX_DEGREE}"
        )
    order = int(degree) // 2 + 1
    sparse_count = math.comb(2 * dim + order - 1, order - 1)
    if min(order**dim, sparse_count) > max_nodes or dim > 100:
        raise QuadratureLimitError(f"an expectation of degree {degree:.0f} has {dim} dimensions")
    if order**dim <= sparse_count:
        return _make_tensor_rule((order,) * dim)
    return _make_sparse_rule(dim, order)


@lru_cache(maxsize=256)
def _make_tensor_rule(orders: tuple[int, ...]) -> Rule:
    nodes, weights = np.zeros((1, 0)), np.ones(1)
    for order in orders:
        x, w = hermegauss(order)
        nodes = np.column_stack([nodes.repeat(order, axis=0), np.tile(x, len(nodes))])
        weights = np.outer(weights, w / w.sum()).ravel()
    return nodes, weights


@lru_cache(maxsize=64)
def _make_sparse_rule(dim: int, order: int) -> Rule:
    """Return Smolyak's sparse grid: a signed sum of small tensor rules, of the same degree."""
    all_nodes, all_weights = [], []
    for excess_order in range(max(0, order - dim), order):
        deficit = order - 1 - excess_order
        coefficient = (-1) ** deficit * math.comb(dim - 1, deficit)
        for refined_axes in itertools.combinations_with_replacement(range(dim), excess_order):
            axes = sorted(set(refined_axes))
            x, w = _make_tensor_rule(tuple(1 + refined_axes.count(axis) for axis in axes))
            nodes = np.zeros((len(w), dim))
            nodes[:, axes] = x
            all_nodes.append(nodes)
            all_weights.append(coefficient * w)
    nodes, indices = np.unique(np.concatenate(all_nodes), axis=0, return_inverse=True)
    return nodes, np.bincount(indices.ravel(), np.concatenate(all_weights))


def make_gamma_rule(shape: Array, order: int) -> Rule:
    """Return the Gauss-Laguerre rule for gamma(shape, 1), by the Golub-Welsch algorithm."""
    k = np.arange(order)
    subdiagonal = np.eye(order, k=-1) * np.sqrt((k + 1) * (k + shape))
    nodes, vectors = np.linalg.eigh(np.eye(order) * (2 * k + shape) + subdiagonal)
    weights = vectors[..., 0, :] ** 2
    return np.moveaxis(nodes, -1, 0)[..., None, None], np.moveaxis(weights, -1, 0)[..., None, None]


@lru_cache(maxsize=32)
def make_monte_carlo_rule(dim: int, level: int) -> Rule:
    """Return a quasi-Monte Carlo rule for `dim` standard normals; each level is a new replicate.

    The points are a randomly shifted Kronecker sequence under the Box-Muller transform. They are
    antithetic and whitened, so the rule is exact for cubics.
    """
    pair_count = (dim + 1) // 2
    primes = (n for n in itertools.count(2) if all(n % k for k in range(2, math.isqrt(n) + 1)))
    increments = np.sqrt(list(itertools.islice(primes, 2 * pair_count)))
    shift = np.random.default_rng([dim, level]).random(len(increments))
    points = (np.arange(MONTE_CARLO_NODES // 2)[:, None] * increments + shift) % 1
    z = np.sqrt(-2 * np.log1p(-points[:, ::2])) * np.exp(2j * np.pi * points[:, 1::2])
    half = np.concatenate([z.real, z.imag], axis=1)[:, :dim]
    half = np.linalg.solve(np.linalg.cholesky(half.T @ half / len(half)), half.T).T
    nodes = np.stack([half, -half], axis=1).reshape(-1, dim)
    return nodes, np.full(len(nodes), 1 / len(nodes))


@lru_cache
def make_double_exponential_grid(level: int, ndim: int) -> tuple[Array, Array, Array]:
    """Return the grid t, the step of log(distance) at each point, and the distance from an edge.

    The grid is shifted by `ndim`, so that nested rules cannot cancel by symmetry.
    """
    step, span = ((1 / 24, 3.9), (1 / 34, 4.1), (1 / 53, 4.2), (1 / 71, 4.25))[level]
    t = np.arange(-span, span, step) + step * (0.382 * (ndim - 2) % 1)
    return t, step * np.pi / 2 * np.cosh(t), np.exp(np.pi / 2 * np.sinh(t))


def make_interval_rule(edges: list[Array], level: int, ndim: int) -> Rule:
    """Return a double-exponential rule between ascending `edges`; the outer two may be infinite.

    The nodes cluster at each edge, so a kink, a pole or a narrow peak there is resolved.
    """
    grid = make_double_exponential_grid(level, ndim)
    t, log_step, distance = (a.reshape(-1, *[1] * ndim) for a in grid)
    # No node may round onto an edge. The offsets differ, so that the mass they omit at a
    # singularity shows as a failure to converge.
    min_offset = (1e-14, 3e-15, 1e-15, 3e-16)[level]
    pieces = []
    for low, high in itertools.pairwise(edges):
        if np.isinf(low).all():
            piece = high - np.maximum(distance, min_offset * abs(high)), log_step * distance
        elif np.isinf(high).all():
            piece = low + np.maximum(distance, min_offset * abs(low)), log_step * distance
        else:
            above, below = (high - low) / (1 + distance**-2), (high - low) / (1 + distance**2)
            from_low = low + np.maximum(above, min_offset * abs(low))
            from_high = high - np.maximum(below, min_offset * abs(high))
            piece = np.where(t < 0, from_low, from_high), 2 * log_step * above / (1 + distance**2)
        pieces.append(piece)
    return _concatenate_rules(pieces)


@lru_cache
def _make_clustered_legendre_rule(level: int) -> Rule:
    """Return a rule on (0, 1) whose sine substitution removes a square root at either end."""
    t, weights = leggauss((44, 56, 66, 78)[level])
    return (1 + np.sin(np.pi / 2 * t)) / 2, weights * np.pi / 4 * np.cos(np.pi / 2 * t)


def make_panel_rule(edges: list[Array], level: int, ndim: int) -> Rule:
    """Return a Gauss-Legendre rule between finite ascending `edges`, with few nodes for nesting."""
    t, weights = (a.reshape(-1, *[1] * ndim) for a in _make_clustered_legendre_rule(level))
    pieces = [(a + (b - a) * t, (b - a) * weights) for a, b in itertools.pairwise(edges)]
    return _concatenate_rules(pieces)


def _concatenate_rules(rules: list[Rule]) -> Rule:
    if len({a.shape for rule in rules for a in rule}) > 1:
        arrays = np.broadcast_arrays(*itertools.chain(*rules))
        rules = list(zip(arrays[::2], arrays[1::2]))
    nodes, weights = zip(*rules)
    return np.concatenate(nodes), np.concatenate(weights)


@lru_cache
def make_space_rule(dim: int, level: int) -> Rule:
    """Return a sinh-transformed trapezoidal rule for all of a line or a plane."""
    if dim > 2:
        raise QuadratureLimitError(f"an integral has {dim} dimensions; the limit is 2")
    step = (0.06, 0.045, 0.037, 0.031)[level]
    half_count = round((2.7 + level / 5) / step)
    t = step * np.arange(-half_count, half_count + 1)
    grid = np.stack(np.meshgrid(*[t] * dim), axis=-1).reshape(-1, dim)
    return 3 * np.sinh(grid), (3 * step * np.cosh(grid)).prod(axis=1)


@lru_cache
def make_difference_rule(level: int) -> tuple[Array, Array, Array]:
    """Return the offsets of a central stencil, and two sets of weights.

    The first gives the derivative to order 12. The second is the 12th difference over the step,
    which is negligible for a smooth function and of the size of the jump in slope at a kink.
    """
    step = (0.02, 0.013, 0.009, 0.006)[level]
    k = np.arange(-6, 7)
    binomials = np.array([(-1) ** i * math.comb(12, i) for i in range(13)]) / math.comb(12, 6)
    return step * k, -binomials / np.where(k == 0, np.inf, k) / step, binomials / step


def make_forward_difference_rule(level: int) -> Rule:
    """Return the offsets, in [0, 1], and weights of the forward difference of order 6."""
    step = (1, 0.65, 0.45, 0.3)[level] / 6
    weights = np.array([(-1) ** (k + 1) * math.comb(6, k) / k for k in range(1, 7)])
    return step * np.arange(7), np.append(-weights.sum(), weights) / step


def _sum_first_axis(a: Array) -> Array:
    """Sum by a matrix product, which is several times faster if the other axes are short."""
    return (np.ones(len(a)) @ a.reshape(len(a), -1)).reshape(a.shape[1:])


def compute_weighted_sum(values: Array, weights: Array) -> tuple[Array, Array]:
    """Return the sum along the first axis, and the sum of magnitudes that bounds its round-off.

    In the tails, 0 · ∞ occurs. Such terms are dropped if their neighbours are negligible.
    """
    terms = values * weights
    total_magnitude = _sum_first_axis(np.abs(terms))
    if compute_max_abs(total_magnitude) < math.inf:
        return _sum_first_axis(terms), total_magnitude
    is_invalid = ~np.isfinite(terms)
    terms = np.where(is_invalid, 0, terms)
    magnitudes = np.abs(terms)
    total_magnitude = magnitudes.sum(axis=0)
    is_adjacent = np.roll(is_invalid, 1, axis=0) | np.roll(is_invalid, -1, axis=0)
    is_truncated = (magnitudes * is_adjacent).max(axis=0) > NEGLIGIBLE_TERM_RTOL * total_magnitude
    is_unreliable = is_invalid.all(axis=0) | is_truncated
    if is_unreliable.all() and not get_active_screen():
        raise PrecisionError
    return np.where(is_unreliable, np.nan, terms.sum(axis=0)), total_magnitude
