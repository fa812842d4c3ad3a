"""Random instances of declared functions, such as `S(q): spd(n)` and `p(x | q): density`."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from ..language.signatures import Sign, TypeSpec
from ..language.tree import Node, Op
from .arrays import Array, Value, concatenate_blocks, matmul, to_scalar
from .generators import Strategy, ValueGenerator

_MAX_DENSITY_OFFSET = 16  # in units of its scale; quadrature would miss a more distant density


@lru_cache(maxsize=16)
def _sample_coefficients(seed: int, *shape: int) -> Array:
    return np.random.default_rng(seed).standard_normal(shape)


def _stack_arguments(arguments: tuple[Value, ...]) -> Array:
    return concatenate_blocks([a.data.reshape(*a.data.shape[:-2], -1, 1) for a in arguments], -2)


def _split_entries(column: Array) -> list[Array]:
    return [column[..., i : i + 1, :] for i in range(column.shape[-2])]


def _project_to_type(spec: TypeSpec, a: Array) -> Array:
    """Map an unconstrained array into the type, by a polynomial of degree at most 2."""
    if spec.sign is not Sign.ANY:
        return matmul(a, a.mT) / a.shape[-1] + np.eye(a.shape[-1]) / 2
    return a + a.mT if spec.is_hermitian else a


def make_smooth_function(
    generator: ValueGenerator, shape: tuple[int, ...], spec: TypeSpec, is_transcendental: bool
) -> Callable[..., Value]:
    """Return a function into the type `spec`, of random amplitude and length scale.

    It is a cubic plus, if `is_transcendental`, a sinusoid, which no finite formula for
    polynomials matches. Without the sinusoid its Gaussian expectations are exact in any dimension.
    """
    seed = generator.sample_seed()
    amplitude = (
        generator.sample_entries(1, 1) if spec.sign is Sign.ANY else generator.sample_magnitudes()
    )
    frequency = generator.sample_magnitudes() ** 0.5
    entries = generator.sample_entries(5, 1)  # the search varies them
    weights = _split_entries((np.sign if generator.strategy.is_well_scaled else np.tanh)(entries))

    def evaluate_function(*arguments: Value) -> Value:
        x = frequency * _stack_arguments(arguments)
        dim = x.shape[-2]
        terms = _sample_coefficients(seed, 5, math.prod(shape), dim + 1)
        forms = matmul(terms[:4, :, 1:].reshape(-1, dim), x / (2 * math.sqrt(dim)))
        forms = forms.reshape(*x.shape[:-2], 4, -1, 1) + terms[:4, :, :1]
        phase, linear, quadratic, cubic = (forms[..., i, :, :] for i in range(4))
        entries = weights[0] * terms[0, :, :1] + weights[1] * linear
        squares = quadratic**2 + matmul(terms[4, :, 1:] / dim, x * x)  # a Hessian of full rank
        entries = entries + weights[2] / 4 * squares + weights[3] / 16 * cubic**2 * cubic
        degree = (3 if spec.sign is Sign.ANY else 6) * max(a.degree for a in arguments)
        if is_transcendental:
            entries, degree = entries + weights[4] * np.sin(2 * phase), degree and math.inf
        value = _project_to_type(spec, entries.reshape(*entries.shape[:-2], *shape))
        return Value(amplitude * value, degree)

    return evaluate_function


def _gaussian_density(z: Array) -> Array:
    return np.exp(-0.5 * z * z - math.log(2 * math.pi) / 2)


def _logistic_density(z: Array) -> Array:
    return 0.5 / np.cosh(z) ** 2


def make_density(generator: ValueGenerator, call: Node) -> Callable[..., Value]:
    """Return a two-component mixture of random location, scale and weights.

    One component is Gaussian, and the other has exponential tails if the scale varies widely.
    The means and widths of the components depend on the arguments after the bar in `call`.
    """
    bar_positions = (i + 1 for i, arg in enumerate(call.args) if arg.op == Op.GIVEN)
    variable_count = next(bar_positions, len(call.args))
    seed, weights = generator.sample_seed(), _split_entries(generator.sample_weights(2))
    scale = generator.sample_magnitudes()
    sensitivity = generator.sample_magnitudes()
    sensitivity = 3 * sensitivity if generator.strategy.is_integer else sensitivity**0.75 / 2
    separation = np.minimum(generator.sample_magnitudes(), _MAX_DENSITY_OFFSET / 4)
    location = _MAX_DENSITY_OFFSET * np.tanh(np.sinh(generator.sample_latents(1, 1)) / 32)
    has_tails = generator.strategy in (Strategy.WIDE_RANGE, Strategy.EXTREME)
    kernels = _gaussian_density, _logistic_density if has_tails else _gaussian_density
    coupling = 0.7
    if generator.strategy is Strategy.CONSTANT:  # one Gaussian, whatever the conditions
        location, coupling = 0 * location, 0

    def evaluate_density(*arguments: Value) -> Value:
        x = _stack_arguments(arguments[:variable_count]) / scale - location
        conditions = _stack_arguments((*arguments[variable_count:], Value(1 / sensitivity)))
        density, dim = to_scalar(0), x.shape[-2]
        matrices = coupling * _sample_coefficients(seed, 2, 2 * dim, conditions.shape[-2])
        for weight, matrix, kernel in zip(weights, matrices, kernels):
            parameters = np.sin(matmul(matrix, sensitivity * conditions))
            mean, std = parameters[..., :dim, :], np.exp(parameters[..., dim:, :] / 4)
            factors = kernel((x - separation * mean) / std) / (scale * std)
            density = density + math.prod(_split_entries(factors), start=weight)
        return Value(density, math.inf if any(a.degree for a in arguments) else 0)

    return evaluate_density
