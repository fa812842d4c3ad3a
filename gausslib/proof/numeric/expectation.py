"""Expectations and covariances, as weighted sums over a product grid of outcomes."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ..language.builtins import DISTRIBUTIONS
from ..language.errors import (
    MAX_SIZE,
    DomainError,
    PrecisionError,
    QuadratureLimitError,
    ShapeMismatchError,
)
from ..language.tree import Declaration, Node, Op
from .arrays import INFINITY, Array, Value, adjoint, concatenate_blocks, to_real, to_scalar
from .breakpoints import find_breakpoints, sort_edges
from .context import Context
from .distributions import DISTRIBUTION_SAMPLERS, LogDensity, sample_truncated_normal
from .divergence import diverges_in_space, diverges_on_interval
from .integration import (
    PIECEWISE_OPS,
    Estimate,
    Integrand,
    align_rule,
    estimate_until_converged,
    make_split_rule,
    record_divergence_test,
    validate_monte_carlo_terms,
)
from .quadrature import (
    Rule,
    compute_weighted_sum,
    make_monte_carlo_rule,
    make_normal_rule,
    make_panel_rule,
)
from .screening import mark_or_reject
from .thresholds import AMBIGUOUS_RANK_RTOL, MAGNITUDE_FLOOR

_PLANE_RADII = (
    10,
    11.5,
    13,
    14,
)  # standard deviations covered by a panel rule, by refinement level
_MIN_PLANE_MAGNITUDE = 1e-14  # a smaller expectation may lie mostly beyond those radii


class _GridSource:
    """A `RandomSource` that returns all nodes along a batch axis, and stores the weights."""

    def __init__(self, context: Context, integrand: Integrand, degree: float = 0) -> None:
        self.context, self.integrand = context, integrand
        self.degree: float | None = degree
        self.axes: list[tuple[Array, Callable[[Array], None] | None]] = []  # weights, value check
        self.unused_normals = np.zeros((0, 1))
        self.variable: Declaration | None = None  # the one that is being bound
        self.has_breakpoints = False  # whether that variable equals the node of its interval rule

    def add_axis(self, rule: Rule, check_values: Callable[[Array], None] | None = None) -> Array:
        """Add a batch axis for `rule`, and return its nodes."""
        self.axes.append((rule[1], check_values))
        self.context = self.context.add_batch_axis(len(rule[0]), {})
        return rule[0]

    def add_normal_axis(self, dim: int, degree: float) -> None:
        """Lay out `dim` standard normals on a Gauss-Hermite grid."""
        context = self.context
        level, max_nodes = context.refinement_level or 0, context.sample.spec.max_nodes
        rule = align_rule(context, make_normal_rule(dim, degree, level, max_nodes))
        context.run.is_scale_sensitive |= degree == math.inf
        test = partial(diverges_in_space, nodes=rule[0], is_gaussian=True)
        record = partial(record_divergence_test, context, test)
        self.unused_normals = self.add_axis(rule, record if degree == math.inf else None)

    def add_monte_carlo_axis(self, dim: int) -> None:
        """Lay out `dim` standard normals on quasi-Monte Carlo points."""
        context = self.context
        context.run.consume_budget(dim * 10)
        context.run.uses_monte_carlo = True
        rule = align_rule(context, make_monte_carlo_rule(dim, context.refinement_level or 0))
        validate = partial(validate_monte_carlo_terms, weights=rule[1])
        self.unused_normals = self.add_axis(rule, validate)

    def add_plane_axes(self, variables: list[Declaration]) -> None:
        """Lay out two standard normals on nested panels that are split at the breakpoints."""
        level, zero = self.context.refinement_level or 0, to_scalar(0)
        high = to_scalar(_PLANE_RADII[level])
        normals = [zero, zero]

        def evaluate_at(axis: int, context: Context, z: Array) -> None:
            grid = _GridSource(context, self.integrand, math.inf)
            grid.unused_normals = concatenate_blocks([*normals[:axis], z, *normals[axis + 1 :]], -2)
            for variable in variables:
                grid.bind_variable(variable)
            self.integrand(grid.context)

        for axis in range(2):
            points = find_breakpoints(self.context, partial(evaluate_at, axis), -high, high)
            edges = sort_edges(-high, high, [zero, *points])
            z, weights = make_panel_rule(edges, level, self.context.batch_depth + 2)
            normals[axis] = self.add_axis(
                (z, weights * np.exp(-z * z / 2) / math.sqrt(2 * math.pi))
            )
        self.unused_normals = concatenate_blocks(normals, -2)

    def sample_normals(self, count: int) -> Array:
        normals = self.unused_normals
        self.unused_normals = normals[..., count:, :]
        return normals[..., :count, :]

    def sample_discrete(self, points: Array, weights: Array) -> Array:
        align = self.context.align_batch_axis
        return self.add_axis((align(points), align(weights)))

    def sample_standardized(self, dim: int, imaginary_unit: complex) -> Array:
        atoms = self.variable and self.context.sample.random_inputs[self.variable].atoms
        assert atoms
        return self.sample_discrete(*atoms)

    def sample_interval(
        self, log_density: LogDensity, low: Array, high: Array, mode: Array | None
    ) -> Array:
        context, points = self.context, []
        if self.has_breakpoints:
            points = find_breakpoints(context, self._evaluate_at, low, high)
        rule = make_density_rule(context, log_density, low, high, [*points, mode])
        test = partial(diverges_on_interval, rule=rule, level=context.refinement_level or 0)
        return self.add_axis(rule, partial(record_divergence_test, context, test))

    def _evaluate_at(self, context: Context, x: Array) -> None:
        """Evaluate the integrand, and any explicit density, with the current variable at `x`."""
        assert self.variable
        context = context.bind_values({self.variable.names[0]: Value(x)})
        self.integrand(context)
        if self.variable.body.text == "pdf":
            context.evaluate(self.variable.body.args[0])

    def bind_variable(self, variable: Declaration, uses_interval_rule: bool = False) -> None:
        """Bind `variable` to all of its outcomes; `uses_interval_rule` is for a scalar normal."""
        distribution, self.variable = variable.body, variable
        self.has_breakpoints = (
            uses_interval_rule or DISTRIBUTIONS[distribution.text].result_shape == "1 1"
        )
        parameters = self.context.evaluate_parameters(distribution, variable.names[0])
        if uses_interval_rule:
            mean, variance = parameters
            outcomes = sample_truncated_normal(self, mean, variance, -INFINITY, INFINITY)
        else:
            outcomes = DISTRIBUTION_SAMPLERS[distribution.text](self, *parameters)
            if DISTRIBUTIONS[distribution.text].has_moments:
                run = self.context.run
                outcomes = run.perturb_value(Value(outcomes)).data  # adding the mean rounds them
                if run.is_confirming:
                    variances = np.abs(np.linalg.diagonal(parameters[1]))
                    run.is_scale_sensitive |= _has_tiny_entry(np.linalg.eigvalsh(parameters[1]))
                    run.has_unverified_decision |= _has_tiny_entry(
                        np.where(variances, variances, variances.max())
                    )
        self.context = self.context.bind_values(self.context.split_outcome(variable, outcomes, 0))

    def compute_mean(self, values: Array) -> Estimate:
        magnitudes = np.abs(values)
        for index, (weights, check_values) in enumerate(reversed(self.axes)):
            if check_values:
                check_values(magnitudes)
            values, sums = compute_weighted_sum(values, weights)
            magnitudes = compute_weighted_sum(magnitudes, weights)[1] if index else sums
        return Value(values), magnitudes + MAGNITUDE_FLOOR


def _has_tiny_entry(variances: Array) -> bool:
    """Return whether factoring a covariance may have taken one of `variances` for zero."""
    return bool((variances.min(axis=-1) < AMBIGUOUS_RANK_RTOL * variances.max(axis=-1)).any())


def make_density_rule(
    context: Context,
    log_density: LogDensity,
    low: Array,
    high: Array,
    breakpoints: list[Array | None],
) -> Rule:
    """Return a rule on an interval whose weights follow a density and sum to 1."""
    low, high = to_real(low), to_real(high)
    if mark_or_reject(low >= high):
        raise DomainError("the interval of a distribution is empty")
    nodes, weights = make_split_rule(context, low, high, [p for p in breakpoints if p is not None])
    log_values = log_density(nodes)
    weights = weights * np.exp(log_values - np.fmax.reduce(log_values, axis=0))
    return nodes, weights / compute_weighted_sum(weights, to_scalar(1))[0]


def compute_expectation(
    context: Context,
    nodes: Sequence[Node],
    integrand: Integrand,
    degree: float | None = None,
    statistic: Callable[[_GridSource, Array], Estimate] = _GridSource.compute_mean,
    fixed: frozenset[str] = frozenset(),
) -> Value:
    """Average `integrand`, a polynomial of `degree`, over the random variables in `nodes`.

    Those in `fixed` keep their current values.
    """
    variables = [v for v in context.symbols.get_random_variables(nodes) if v.names[0] not in fixed]
    inputs = context.run.inputs
    context = context.bind_values({name: inputs[name] for v in variables for name in v.names})
    context.breakpoint_expressions = None
    if degree is None:  # the refinement level disables the range checks at this arbitrary point
        probe = context.with_refinement_level(context.refinement_level or 0)
        probe.breakpoint_expressions = []
        degree = integrand(probe).degree
    is_approximate = any(DISTRIBUTIONS[v.body.text].is_approximate for v in variables)
    if is_approximate and degree == 1:
        degree = 2  # a single node at the mean would hide that a scale mixture diverges
    counts = [context.sample.random_inputs[variable].normal_count for variable in variables]
    dim, spec = sum(counts), context.sample.spec
    is_polynomial = degree < math.inf or not dim
    # A single scalar normal uses an interval rule, and a pair uses panels: both can be split.
    scalar_normal = variables[counts.index(1)] if dim == 1 and not is_polynomial else None
    if scalar_normal and not _has_normal_density(context, scalar_normal.body):
        scalar_normal = None
    is_piecewise = (
        not is_polynomial and context.symbols.get_dependencies(*nodes).ops & PIECEWISE_OPS
    )
    is_gaussian = all(DISTRIBUTIONS[v.body.text].is_gaussian for v in variables)
    uses_plane = is_piecewise and dim == 2 and is_gaussian
    uses_monte_carlo = False
    if dim and not (scalar_normal or uses_plane):
        try:
            if is_piecewise and dim > 2:
                raise QuadratureLimitError(f"a piecewise expectation has {dim} dimensions")
            make_normal_rule(dim, degree, 0, spec.max_nodes)
        except QuadratureLimitError:
            if not spec.allows_monte_carlo or dim > MAX_SIZE:
                raise
            uses_monte_carlo = True

    def estimate_statistic(outer: Context) -> Estimate:
        grid = _GridSource(outer, integrand, degree)
        if uses_plane:
            grid.add_plane_axes(variables)
        elif uses_monte_carlo:
            grid.add_monte_carlo_axis(dim)
        elif dim and not scalar_normal:
            grid.add_normal_axis(dim, degree)
        for variable in variables:
            grid.bind_variable(variable, variable is scalar_normal)
        value, magnitudes = statistic(grid, integrand(grid.context).data)
        if uses_plane and magnitudes.max() < _MIN_PLANE_MAGNITUDE:
            raise PrecisionError
        return value, magnitudes

    if is_approximate or uses_monte_carlo or not is_polynomial:
        value = estimate_until_converged(context, estimate_statistic)
    else:
        value, magnitudes = estimate_statistic(context)
        context.run.record_summands(magnitudes)
    return Value(value.data, math.inf) if _has_random_parameter(context) else value


def _has_random_parameter(context: Context) -> bool:
    """Return whether a substitution has bound a Gaussian value, which is not averaged over."""
    bound = (context.symbols.get(name) for name, value in context.values.items() if value.degree)
    return not all(declaration and declaration.is_random for declaration in bound)


def _has_normal_density(context: Context, distribution: Node) -> bool:
    return distribution.text == "normal" and bool(context.evaluate(distribution.args[1]).data.all())


def compute_distribution_mean(
    context: Context, distribution: Node, function: Callable[[Array], Array]
) -> Value:
    """Average a smooth `function` over a distribution that uses no standard normals."""

    def estimate_mean(outer: Context) -> Estimate:
        grid = _GridSource(outer, lambda _: Value(to_scalar(0)))
        parameters = outer.evaluate_parameters(distribution)
        outcomes = DISTRIBUTION_SAMPLERS[distribution.text](grid, *parameters)
        return grid.compute_mean(function(outcomes))

    return estimate_until_converged(context, estimate_mean)


def evaluate_expectation(context: Context, body: Node) -> Value:
    return compute_expectation(context, [body], lambda inner: inner.evaluate(body))


def evaluate_covariance(context: Context, *nodes: Node) -> Value:
    return compute_covariance(context, nodes, lambda inner: [inner.evaluate(n) for n in nodes])


def compute_covariance(
    context: Context, nodes: Sequence[Node], evaluate_columns: Callable[[Context], list[Value]]
) -> Value:
    """Return the covariance of the first and last of the columns, which share one grid."""
    heights = [0, 0]

    def stack_columns(inner: Context) -> Value:
        values = evaluate_columns(inner)
        if any(value.data.shape[-1] > 1 for value in values):
            raise ShapeMismatchError(
                "a covariance is taken of scalars or columns; vec(A) is a column"
            )
        heights[:] = values[0].data.shape[-2], values[-1].data.shape[-2]
        stacked = concatenate_blocks([value.data for value in values], -2)
        return Value(stacked, values[0].degree + values[-1].degree)

    def average_products(grid: _GridSource, values: Array) -> Estimate:
        perturbed = grid.context.run.perturb_value(Value(values)).data
        centred = perturbed - grid.compute_mean(values)[0].data
        first, last = centred[..., : heights[0], :], centred[..., -heights[1] :, :]
        products = grid.context.apply_function(Op.MATMUL, Value(first), Value(adjoint(last)))
        return grid.compute_mean(products.data)

    return compute_expectation(context, nodes, stack_columns, statistic=average_products)
