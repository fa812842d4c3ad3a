"""Integrals, and the convergence test that every approximation must pass."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ..language.builtins import FUNCTIONS, TYPES
from ..language.errors import DomainError, PrecisionError, ShapeMismatchError
from ..language.signatures import Sign, Smoothness
from ..language.tree import Node
from . import quadrature, thresholds
from .arrays import INFINITY, Array, Value, is_scalar, to_real, to_scalar
from .breakpoints import find_breakpoints, sort_edges
from .context import Context
from .divergence import diverges_in_space, diverges_on_interval
from .generators import Strategy
from .quadrature import Rule
from .screening import get_active_screen

Integrand = Callable[[Context], Value]
Estimate = tuple[Value, Array]  # a weighted sum, and the sum of the magnitudes of its terms

# The tolerance of the convergence test, and the least error assumed.
_QUADRATURE_RTOLS = thresholds.CONVERGENCE_RTOL, thresholds.PERTURBATION_RTOL
_MONTE_CARLO_RTOLS = thresholds.MONTE_CARLO_CONVERGENCE_RTOL, thresholds.MONTE_CARLO_RTOL
# Integer samples reach the boundary of convergence by chance, and extreme ones hide peaks.
_DIVERGENCE_STRATEGIES = (Strategy.WELL_SCALED, Strategy.WIDE_RANGE, Strategy.NEAR_LITERAL)
PIECEWISE_OPS = {op for op, spec in FUNCTIONS.items() if spec.smoothness is Smoothness.PIECEWISE}
_ADAPTATION_STEP_COUNT = 4
_PROPOSAL_INFLATION = 1.3  # of the covariance of an importance-sampling proposal


def estimate_until_converged(
    context: Context, estimate: Callable[[Context], Estimate], is_integral: bool = True
) -> Value:
    """Run `estimate` at up to three refinement levels, until two consecutive ones agree.

    If they do not, raise `DomainError` for a divergent integral, and otherwise `PrecisionError`.
    Nested approximations use the level of the outermost one. A perturbed run returns the coarse
    estimate with noise added, so that the discretization error counts as round-off.
    """
    if context.refinement_level is not None:
        return estimate(context)[0]
    if get_active_screen():
        return estimate(context.with_refinement_level(0))[0]
    run = context.run
    run.divergence_tests.clear()
    run.uses_inexact_rule = True
    previously_used_monte_carlo, run.uses_monte_carlo = run.uses_monte_carlo, False
    try:
        fine, magnitudes = estimate(context.with_refinement_level(run.base_level))
        for level in (run.base_level + 1, run.base_level + 2):
            coarse, coarse_magnitudes = fine, magnitudes
            fine, magnitudes = estimate(context.with_refinement_level(level))
            coarse_scale, scale = (m.max(axis=(-2, -1)) for m in (coarse_magnitudes, magnitudes))
            difference = np.abs(fine.data - coarse.data).max(axis=(-2, -1))
            rtol, noise_rtol = _MONTE_CARLO_RTOLS if run.uses_monte_carlo else _QUADRATURE_RTOLS
            has_converged = (difference <= rtol * scale).all()
            if has_converged or not (difference <= thresholds.REFINEMENT_RTOL * scale).all():
                break
        if not has_converged and _accepts_coarse_estimate(context, is_integral):
            has_converged = (difference <= thresholds.COARSE_RTOL * scale).all()
            run.uses_monte_carlo, (rtol, noise_rtol) = True, _MONTE_CARLO_RTOLS
        # Equal symbols can make an integrand vanish; elsewhere, every node may have missed a peak.
        is_zero = not scale.max() and context.sample.spec.strategy.is_integer
        run.has_unverified_decision |= is_zero
        if not (has_converged and (is_zero or scale.max() > thresholds.MIN_INTEGRAL_MAGNITUDE)):
            raise PrecisionError
        tolerance = max(rtol, thresholds.MAGNITUDE_RTOL) * scale + thresholds.MAGNITUDE_ATOL
        if is_integral and not (np.abs(coarse_scale - scale) <= tolerance).all():
            raise PrecisionError  # without absolute convergence, the sum is a principal value
    except PrecisionError:
        if is_integral and any(is_divergent() for is_divergent in run.divergence_tests):
            raise DomainError("an integral or an expectation diverges") from None
        raise
    finally:
        run.uses_monte_carlo |= previously_used_monte_carlo
    run.record_summands(magnitudes)
    if not run.perturbation_rng:
        return fine
    noise = run.perturbation_rng.uniform(-noise_rtol, noise_rtol, coarse.data.shape)
    return Value(coarse.data + noise * magnitudes, coarse.degree)


def _accepts_coarse_estimate(context: Context, is_integral: bool) -> bool:
    """Return whether a kink that was not located may have slowed the convergence.

    The estimate can then refute a claim, although it cannot pass one.
    """
    spec = context.sample.spec
    return is_integral and spec.has_kinks and spec.strategy.is_well_scaled


def record_divergence_test(context: Context, test: Callable[..., bool], values: Array) -> None:
    """Keep `test(values)`, to be run if the estimate does not converge."""
    is_informative = context.sample.spec.strategy in _DIVERGENCE_STRATEGIES
    if is_informative and context.breakpoint_expressions is None:
        context.run.divergence_tests.append(partial(test, values))


def validate_monte_carlo_terms(values: Array, weights: Array) -> None:
    """Raise `PrecisionError` if a few nodes dominate, since the error estimate then fails."""
    terms = np.abs(values * weights).max(axis=(-2, -1))
    if not (terms.max(axis=0) < thresholds.MAX_MONTE_CARLO_TERM_SHARE * terms.sum(axis=0)).all():
        raise PrecisionError


def align_rule(context: Context, rule: Rule) -> Rule:
    """Move `rule` to a new batch axis, with each node as a column."""
    nodes, weights = rule
    columns = nodes.reshape(len(nodes), -1, 1)
    return context.align_batch_axis(columns), context.align_batch_axis(to_scalar(weights))


def make_split_rule(context: Context, low: Array, high: Array, breakpoints: list[Array]) -> Rule:
    """Return a rule from `low` to `high` that is split at the `breakpoints` between them."""
    edges = sort_edges(low, high, breakpoints)
    level = context.refinement_level or 0
    return quadrature.make_interval_rule(edges, level, context.batch_depth + 2)


def _make_importance_rule(context: Context, body: Node, name: str, dim: int) -> Rule:
    """Return a quasi-Monte Carlo rule whose Gaussian proposal is fitted to the integrand."""
    z, weights = align_rule(
        context, quadrature.make_monte_carlo_rule(dim, context.refinement_level or 0)
    )
    weights = weights * (2 * math.pi) ** (dim / 2) * np.exp(z.mT @ z / 2)
    mean, cov = np.zeros((dim, 1)), 2 * np.eye(dim)
    subset = slice(len(z) // 4)
    for _ in range(_ADAPTATION_STEP_COUNT):
        x = mean + np.linalg.cholesky(cov) @ z[subset]
        values = np.abs(context.evaluate_batch(body, name, Value(x)).data)
        masses = np.nan_to_num(values.sum(axis=(-2, -1), keepdims=True)) * weights[subset]
        masses = masses / masses.sum(axis=0)
        if not np.isfinite(masses).all():
            raise PrecisionError
        mean = (masses * x).sum(axis=0)
        shrinkage = np.minimum(0.5, dim * (masses**2).sum(axis=0))  # large if few nodes contribute
        scatter = (masses * (x - mean) * (x - mean).mT).sum(axis=0)
        cov = _PROPOSAL_INFLATION * (1 - shrinkage) * scatter + shrinkage * cov
    factor = np.linalg.cholesky(cov)
    return mean + factor @ z, weights * to_scalar(np.linalg.det(factor))


def _evaluate_declared_limits(context: Context, name: Node) -> list[Value]:
    declaration = context.symbols[name.text]
    spec = TYPES.get(declaration.type_name)
    if spec and spec.has_bounds:
        return [*map(context.evaluate, declaration.body.args), Value(INFINITY)][:2]
    is_positive = spec and spec.sign is Sign.POSITIVE
    return [Value(to_scalar(0) if is_positive else -INFINITY), Value(INFINITY)]


def evaluate_integral(context: Context, body: Node, name: Node, *limits: Node) -> Value:
    bounds = [*map(context.evaluate, limits)] or _evaluate_declared_limits(context, name)
    if not all(is_scalar(bound.data) for bound in bounds):
        raise ShapeMismatchError("the limits of an integral must be scalars")
    start, stop = (to_real(bound.data) for bound in bounds)
    low, high = np.minimum(start, stop), np.maximum(start, stop)
    sign = np.where(start < stop, 1, -1)
    dim = 1 if limits else context.evaluate(name).data.shape[-2]
    uses_monte_carlo = dim > 2 and context.sample.spec.allows_monte_carlo

    def evaluate_at(inner: Context, x: Array) -> Value:
        return inner.bind_values({name.text: Value(x)}).evaluate(body)

    def estimate_integral(outer: Context) -> Estimate:
        level = outer.refinement_level or 0
        outer.run.is_scale_sensitive |= dim > 1
        if dim == 1:
            rule = make_split_rule(
                outer, low, high, find_breakpoints(outer, evaluate_at, low, high)
            )
        elif uses_monte_carlo:
            rule = _make_importance_rule(outer, body, name.text, dim)
        else:
            rule = align_rule(outer, quadrature.make_space_rule(dim, level))
        value = outer.evaluate_batch(body, name.text, Value(rule[0]))
        if uses_monte_carlo:
            outer.run.uses_monte_carlo = True
            validate_monte_carlo_terms(value.data, rule[1])
        elif dim == 1:
            test = partial(diverges_on_interval, rule=rule, level=level)
            record_divergence_test(outer, test, value.data)
        elif context.sample.spec.has_moderate_values:  # else a peak may lie beyond the grid
            test = partial(diverges_in_space, nodes=rule[0], is_gaussian=False)
            record_divergence_test(outer, test, value.data)
        integral, magnitudes = quadrature.compute_weighted_sum(value.data, rule[1])
        if dim == 1 and context.symbols.get_dependencies(body).ops & PIECEWISE_OPS:
            magnitudes = magnitudes + thresholds.MAGNITUDE_FLOOR  # the support may be empty
        degree = math.inf if any(bound.degree for bound in bounds) else value.degree
        return Value(sign * integral, degree), magnitudes

    return estimate_until_converged(context, estimate_integral)
