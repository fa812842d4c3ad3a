"""Test `x ~ L` and `x | y ~ L(y)` by moments and by the characteristic function.

`x | y ~ L(y)` holds if E[f(x) g(y)] = E[(the mean of f under L(y)) g(y)] for all complex
exponentials f and g. Their frequency is random in coordinates that centre and whiten (x, y), so
that no direction is hidden by its scale.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from ..language.builtins import DISTRIBUTIONS
from ..language.errors import ShapeMismatchError
from ..language.tree import Node, Op, Relation
from .arrays import Array, Value, adjoint, concatenate_blocks, decompose_psd, format_shape, to_real
from .context import Comparison, Context
from .expectation import (
    compute_covariance,
    compute_distribution_mean,
    compute_expectation,
    evaluate_covariance,
    evaluate_expectation,
)

# The standard deviation of the phase. For an affine function of Gaussians it is so small that a
# polynomial of _AFFINE_DEGREE matches the exponential to 1e-14.
_AFFINE_PHASE_STDS = (0.03,)
_PHASE_STDS = (0.3, 2.5)  # the higher one exposes high cumulants, where quadrature can resolve it
_AFFINE_DEGREE = 7
_MIN_CORRELATION_EIGENVALUE = 1e-6  # bounds the frequency in a degenerate direction
_MIN_RELATIVE_STD = 1e-6  # a coordinate that varies less, relative to its mean, is constant


def generate_distribution_comparisons(
    left: Node, distribution: Node, context: Context, rng: np.random.Generator
) -> Iterator[Comparison]:
    """Yield comparisons of the means, the covariances and the characteristic functions."""
    x, *conditions = variables = left.args if left.op == Op.GIVEN else (left,)
    values, spec = [context.evaluate(node) for node in variables], DISTRIBUTIONS[distribution.text]
    first_parameter = context.evaluate_parameters(distribution)[0]
    rows = first_parameter.shape[-2] if spec.argument_shapes.startswith("n1") else 1
    if values[0].data.shape != (rows, 1):
        raise ShapeMismatchError(
            f"the variable is {format_shape(values[0].data)}, but its distribution is {rows}×1"
        )
    if not conditions:
        for order, name in ((1, "mean"), (2, "variance" if rows == 1 else "covariance")):
            labels = f"the {name}", "that of the claimed distribution"
            evaluate_moments = partial(_evaluate_moments, x, distribution, order)
            yield Comparison(Relation.EQUAL, evaluate_moments, labels=labels, is_required=False)
    mean, *other_parameters = (context.evaluate(arg) for arg in distribution.args)
    sources = context.symbols.get_random_variables([*variables, distribution])
    is_affine = (
        all(
            DISTRIBUTIONS[node.text].is_gaussian
            for node in (distribution, *(s.body for s in sources))
        )
        and all(value.degree <= 1 for value in (*values, mean))
        and not any(value.degree for value in other_parameters)
    )
    centre, frequency = _sample_frequency(context, variables, rng)
    x_centre, y_centre = np.split(centre, [rows])
    is_constant = not context.symbols.get_dependencies(distribution).random

    def evaluate_integrand(phase_std: float, outer: Context, inner: Context) -> Value:
        t, s = np.split(phase_std * frequency, [rows])
        parameter_context = inner
        if is_constant:  # its own quadrature then need not be nested in the grid
            parameter_context = outer.with_refinement_level(inner.refinement_level or 0)
        pair = np.broadcast_arrays(
            _compute_phase_factor(t, x_centre, inner.evaluate(x).data),
            _compute_characteristic_function(parameter_context, distribution, t, x_centre),
        )
        weight = _compute_phase_factor(s, y_centre, _stack(inner, conditions).data) if s.size else 1
        return inner.run.perturb_value(Value(np.concatenate(pair, axis=-1) * weight))

    def evaluate_sides(phase_std: float, outer: Context) -> tuple[Array, Array]:
        integrand = partial(evaluate_integrand, phase_std, outer)
        degree = _AFFINE_DEGREE if is_affine else math.inf
        means = compute_expectation(outer, [*variables, distribution], integrand, degree).data
        return means[:, :1], means[:, 1:]

    labels = "a value of the characteristic function", "that of the claimed distribution"
    for index, std in enumerate(_AFFINE_PHASE_STDS if is_affine else _PHASE_STDS):
        evaluate = partial(evaluate_sides, std)
        yield Comparison(Relation.EQUAL, evaluate, labels=labels, is_required=index == 0)


def _evaluate_moments(
    x: Node, distribution: Node, order: int, context: Context
) -> tuple[Array, Array]:
    """Return the means (`order` 1) or covariances (`order` 2) of `x` and of `distribution`."""
    actual = (evaluate_expectation if order == 1 else evaluate_covariance)(context, x).data
    if DISTRIBUTIONS[distribution.text].is_gaussian:
        return actual, context.evaluate_parameters(distribution)[order - 1]
    compute_mean = partial(compute_distribution_mean, context, distribution)
    mean = compute_mean(lambda z: z).data
    return actual, mean if order == 1 else compute_mean(lambda z: (z - mean) * (z - mean).mT).data


def _stack(context: Context, nodes: Sequence[Node]) -> Value:
    columns = [context.apply_function("vec", context.evaluate(node)) for node in nodes]
    stacked = concatenate_blocks([column.data for column in columns], -2)
    return Value(stacked, max(column.degree for column in columns))


def _sample_frequency(
    context: Context, nodes: Sequence[Node], rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return the mean of the stacked `nodes`, and a random frequency of unit phase variance."""

    def stack_real_parts(inner: Context) -> Value:
        column = _stack(inner, nodes)
        return Value(np.concatenate([column.data.real, column.data.imag], axis=-2), column.degree)

    mean = compute_expectation(context, nodes, stack_real_parts).data
    cov = compute_covariance(context, nodes, lambda inner: [stack_real_parts(inner)]).data
    variance = np.maximum(np.abs(cov.diagonal()[:, None]), (_MIN_RELATIVE_STD * mean) ** 2)
    largest = variance.max() or 1
    std = np.sqrt(np.where(variance > _MIN_RELATIVE_STD**4 * largest, variance, largest))
    eigenvalues, eigenvectors = np.linalg.eigh(cov / std / std.T)
    direction = rng.standard_normal(len(cov))
    direction /= np.linalg.norm(direction[eigenvalues > _MIN_CORRELATION_EIGENVALUE]) or 1
    is_degenerate = eigenvalues <= _MIN_CORRELATION_EIGENVALUE
    direction[is_degenerate] = np.tanh(direction[is_degenerate])
    direction /= np.sqrt(np.maximum(eigenvalues, _MIN_CORRELATION_EIGENVALUE))
    frequency = eigenvectors @ direction[:, None] / std
    (real_mean, imaginary_mean), (real, imaginary) = np.split(mean, 2), np.split(frequency, 2)
    return real_mean + 1j * imaginary_mean, real + 1j * imaginary


def _compute_phase_factor(frequency: Array, centre: Array, x: Array) -> Array:
    return np.exp(1j * (frequency.conj() * (x - centre)).real.sum(axis=(-2, -1), keepdims=True))


def _compute_characteristic_function(
    context: Context, distribution: Node, t: Array, centre: Array
) -> Array:
    spec = DISTRIBUTIONS[distribution.text]
    phase_factor: Callable[[Array], Array] = partial(_compute_phase_factor, t, centre)
    if not spec.is_gaussian:
        return compute_distribution_mean(context, distribution, phase_factor).data
    mean, cov = context.evaluate_parameters(distribution)
    decompose_psd(cov)  # raises unless cov is a covariance
    if spec.is_complex:
        return phase_factor(mean) * np.exp(-adjoint(t) @ cov @ t / 4)
    return phase_factor(to_real(mean)) * np.exp(-t.real.T @ to_real(cov) @ t.real / 2)
