"""Sample the symbols of one declaration, given the values of the earlier ones."""

import math
from functools import partial
from itertools import accumulate, pairwise

import numpy as np

from ..language.builtins import DISTRIBUTIONS, TYPES
from ..language.errors import (
    ShapeMismatchError,
    SingularityError,
    UnsatisfiedAssumptionError,
)
from ..language.signatures import Structure
from ..language.tree import Declaration, Node, Op
from .arrays import (
    Array,
    Value,
    is_scalar,
    to_dimension,
    to_real,
    to_scalar,
)
from .context import Context, RandomInputs
from .distributions import DISTRIBUTION_SAMPLERS, LogDensity
from .expectation import make_density_rule
from .families import sample_family
from .generators import TYPE_SAMPLERS, Strategy, ValueGenerator
from .membership import is_member
from .random_functions import make_density, make_smooth_function


class InfeasibleSizesError(UnsatisfiedAssumptionError):
    """The declarations and assumptions exclude the sizes, whatever the other values are."""


def is_bounded_symbol(declaration: Declaration) -> bool:
    spec = TYPES.get(declaration.type_name)
    return spec is not None and spec.has_bounds and not declaration.parameters


def is_scalar_symbol(declaration: Declaration) -> bool:
    spec = TYPES.get(declaration.type_name)
    is_plain = declaration.target.op == Op.NAME and not declaration.is_size
    return is_plain and spec is not None and spec.is_scalar


def is_integer_symbol(declaration: Declaration) -> bool:
    return bool(declaration.type_name) and TYPES[declaration.type_name].is_integer


def sample_declaration(
    context: Context, declaration: Declaration, generator: ValueGenerator
) -> None:
    """Add values for the declared names to `context.sample`, whose values `context` shares."""
    if declaration.is_random:
        _sample_random_variable(context, declaration, generator)
    else:
        _sample_typed_symbol(context, declaration, generator)
    value = context.sample.values.get(declaration.names[0])
    context.run.consume_budget(4 + (value.data.size / 40 if value else 0))


def _sample_random_variable(
    context: Context, variable: Declaration, generator: ValueGenerator
) -> None:
    distribution, source = variable.body, _PointSource(context, generator)
    parameters = context.evaluate_parameters(distribution, variable.names[0])
    outcome = DISTRIBUTION_SAMPLERS[distribution.text](source, *parameters)
    context.sample.random_inputs[variable] = RandomInputs(source.normal_count, source.atoms)
    degree = _compute_variable_degree(context, distribution, source.normal_count)
    context.sample.values |= context.split_outcome(variable, outcome, degree)


def _sample_type_value(
    declaration: Declaration, generator: ValueGenerator, context: Context
) -> Array:
    spec = TYPES[declaration.type_name]
    arguments = [context.evaluate(arg).data for arg in declaration.body.args]
    if not all(map(is_scalar, arguments)):
        raise ShapeMismatchError(f"{spec.usage} takes scalars")
    try:
        type_arguments = [sum(arguments)] if declaration.target.op == Op.BLOCK else arguments
        return TYPE_SAMPLERS[spec.name](generator, *type_arguments)
    except SingularityError:
        is_interval = spec.structure is Structure.INTERVAL
        raise UnsatisfiedAssumptionError if is_interval else InfeasibleSizesError from None


def _sample_typed_symbol(
    context: Context, declaration: Declaration, generator: ValueGenerator
) -> None:
    sample, target, spec = context.sample, declaration.target, TYPES[declaration.type_name]
    sample_value = partial(_sample_type_value, declaration, generator)
    if declaration.is_family:
        sample.functions[target.text] = sample_family(context, declaration, sample_value)
        return
    value = sample_value(context)
    if target.op == Op.NAME:
        sample.values[target.text] = Value(value)
    elif target.op == Op.BLOCK:
        sizes = [to_dimension(context.evaluate(arg).data) for arg in declaration.body.args]
        spans = [slice(*bounds) for bounds in pairwise(accumulate(sizes, initial=0))]
        for row, rows in zip(target.args, spans):
            blocks = zip(row.args, spans)
            sample.values |= {
                n.text: Value(value[..., rows, s]) for n, s in blocks if n.op == Op.NAME
            }
    elif spec.structure is Structure.DENSITY:
        sample.functions[target.text] = make_density(generator, target)
    else:
        shape = value.shape[-2:]
        function = make_smooth_function(generator, shape, spec, sample.spec.is_transcendental)
        sample.functions[target.text] = function


class _PointSource:
    """A `RandomSource` that returns a single outcome."""

    def __init__(self, context: Context, generator: ValueGenerator) -> None:
        self.context, self.generator, self.normal_count = context, generator, 0
        self.degree: float | None = None
        self.atoms: tuple[Array, Array] | None = None

    def sample_normals(self, count: int) -> Array:
        self.normal_count += count
        return self.generator.sample_entries(count, 1)

    def sample_discrete(self, points: Array, weights: Array) -> Array:
        return points[self.generator.rng.integers(len(points))]

    def sample_standardized(self, dim: int, imaginary_unit: complex) -> Array:
        self.atoms = self.generator.sample_atoms(dim, imaginary_unit)
        return self.sample_discrete(*self.atoms)

    def sample_interval(
        self, log_density: LogDensity, low: Array, high: Array, mode: Array | None
    ) -> Array:
        nodes, weights = make_density_rule(self.context, log_density, low, high, [mode])
        self.context.run.consume_budget(10 + weights.size / 500)
        probability = self.generator.sample_between(to_scalar(0), to_scalar(1))
        indices = (np.nancumsum(weights, axis=0)[:-1] < probability).sum(axis=0, keepdims=True)
        quantile = np.take_along_axis(nodes, indices, axis=0)[0]
        if self.generator.strategy is not Strategy.EXTREME:
            return quantile
        outcome = self.generator.sample_between(to_real(low), to_real(high))  # however improbable
        return np.where(np.isfinite(log_density(outcome)), outcome, quantile)


def _compute_variable_degree(context: Context, distribution: Node, normal_count: int) -> float:
    """Return the degree of a random variable in the standard normals that it depends on."""
    if distribution.text == "pdf":
        parents = context.symbols.get_random_variables([distribution])
        return math.inf if any(context.values[p.names[0]].degree for p in parents) else 0
    first, *others = (context.evaluate(arg).degree for arg in distribution.args)
    spec = DISTRIBUTIONS[distribution.text]
    is_location = spec.has_moments and not spec.is_approximate
    if any(others) or (first and not is_location):
        return math.inf
    return 2 if distribution.text == "wishart" else max(first, min(normal_count, 1))


def has_declared_type(context: Context, name: str, value: Array) -> bool:
    declaration = context.symbols[name]
    if not declaration.type_name:
        return True
    arguments = [context.evaluate(arg).data.real for arg in declaration.body.args]
    return is_member(TYPES[declaration.type_name], value, *arguments)
