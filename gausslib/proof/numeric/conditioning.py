"""Conditional expectations and covariances, `E(f | y)` and `Cov(f, g | y)`.

If y lists random variables together with their ancestors, those are held fixed. If everything is
jointly Gaussian, Matheron's rule applies: w + K (observed y - y), with the regression coefficient
K of w on y, has the distribution of w given the observed y.
"""

from collections.abc import Callable, Sequence
from operator import methodcaller

import numpy as np

from ..language.builtins import DISTRIBUTIONS
from ..language.errors import PrecisionError, ShapeMismatchError, UnsupportedOperationError
from ..language.tree import Node, Op
from ..language.variables import find_observed_ancestors, is_linear_gaussian, split_condition
from . import expectation
from .arrays import Array, Value, adjoint
from .context import Context
from .integration import Integrand
from .screening import get_active_screen

_ZERO_EIGENVALUE, _MIN_EIGENVALUE = 1e-14, 1e-9  # of a correlation matrix; between is undecidable
_ZERO_PROJECTED_VARIANCE = 1e-23


def _invert_covariance(context: Context, condition: Node) -> Array:
    """Return a generalized inverse of `Cov(condition)`, whose rank does not depend on the units."""
    cov = expectation.evaluate_covariance(context, condition).data
    if screen := get_active_screen():
        u, variances, _ = np.linalg.svd(np.nan_to_num(cov), hermitian=True)
        is_zero = screen.record_rank_drops(variances)
        is_zero |= variances < _ZERO_EIGENVALUE * variances[..., :1]
        return u / np.where(is_zero, np.inf, variances)[..., None, :] @ adjoint(u)
    std = np.sqrt(np.abs(np.linalg.diagonal(cov)))[..., None]
    std = np.where(std == 0, 1, std)
    eigenvalues, eigenvectors = np.linalg.eigh(cov / std / std.mT)
    is_zero = eigenvalues < _ZERO_EIGENVALUE
    if (~is_zero & (eigenvalues < _MIN_EIGENVALUE)).any():
        raise PrecisionError
    basis = eigenvectors / std
    if is_zero.any():  # projecting before squaring resolves a much smaller variance
        context.run.has_discontinuity = True
        projection = adjoint(basis * is_zero[..., None, :])

        def project_condition(inner: Context) -> list[Value]:
            value = inner.evaluate(condition)
            return [Value(projection @ value.data, value.degree)]

        residual = expectation.compute_covariance(context, [condition], project_condition)
        if (np.abs(residual.data) > _ZERO_PROJECTED_VARIANCE).any():
            raise PrecisionError
    return basis / np.where(is_zero, np.inf, eigenvalues)[..., None, :] @ adjoint(basis)


def _make_conditional_mean(
    context: Context, nodes: Sequence[Node], condition: Node
) -> Callable[[Integrand], Array]:
    """Return the operator that averages a function of `nodes`, given `condition`."""
    symbols = context.symbols
    if (fixed_names := find_observed_ancestors(condition, symbols)) is not None:
        return lambda f: expectation.compute_expectation(context, nodes, f, fixed=fixed_names).data
    variables = symbols.get_random_variables([*nodes, condition])
    if not is_linear_gaussian(variables, condition, symbols):
        raise UnsupportedOperationError(
            "a conditional expectation needs jointly Gaussian columns and a condition that is "
            "affine in them, or a condition that lists random variables with all their ancestors"
        )
    condition = Node("vec", (condition,))
    if variables[0].body.text == "normal" and np.iscomplexobj(context.evaluate(condition).data):
        rows = (Node(Op.ROW, (Node(part, (condition,)),)) for part in ("re", "im"))
        condition = Node(Op.BLOCK, tuple(rows))  # each part is an observation of real variables
    observed = context.evaluate(condition).data
    precision = _invert_covariance(context, condition)
    gains = {
        name: expectation.evaluate_covariance(context, Node(Op.NAME, text=name), condition).data
        @ precision
        for variable in symbols.get_random_variables(nodes)
        for name in variable.names
    }

    def bind_conditioned(inner: Context) -> Context:
        residual = observed - inner.evaluate(condition).data
        shifted = {name: inner.values[name].data + gain @ residual for name, gain in gains.items()}
        perturb_value = inner.run.perturb_value  # a distant observation absorbs the deviations
        return inner.bind_values({n: perturb_value(Value(data, 1)) for n, data in shifted.items()})

    def compute_mean(f: Integrand) -> Array:
        return expectation.compute_expectation(
            context, [*nodes, condition], lambda inner: f(bind_conditioned(inner))
        ).data

    return compute_mean


def evaluate_expectation(context: Context, *args: Node) -> Value:
    """Evaluate `E(f)` or `E(f | y)`."""
    (body,), condition = split_condition(args)
    if condition is None:
        return expectation.evaluate_expectation(context, body)
    compute_mean = _make_conditional_mean(context, [body], condition)
    return Value(compute_mean(lambda inner: inner.evaluate(body)), context.evaluate(body).degree)


def evaluate_covariance(context: Context, *args: Node) -> Value:
    """Evaluate `Cov(f)` or `Cov(f, g)`, with or without a condition."""
    nodes, condition = split_condition(args)
    if condition is None:
        return expectation.evaluate_covariance(context, *nodes)
    values = [context.evaluate(node) for node in nodes]
    if any(value.data.shape[-1] > 1 for value in values):
        raise ShapeMismatchError("a covariance is taken of scalars or columns; vec(A) is a column")
    compute_mean = _make_conditional_mean(context, nodes, condition)
    means = [compute_mean(methodcaller("evaluate", node)) for node in nodes]

    def multiply_deviations(inner: Context) -> Value:
        first, last = (
            inner.apply_function(Op.ADD, inner.evaluate(nodes[i]), Value(-means[i]))
            for i in (0, -1)
        )
        return inner.apply_function(Op.MATMUL, first, inner.apply_function(Op.ADJOINT, last))

    degree = values[0].degree + values[-1].degree
    variables = context.symbols.get_random_variables(args)
    if all(DISTRIBUTIONS[variable.body.text].is_gaussian for variable in variables):
        degree = max(0, degree - 2)  # each factor has an unobserved normal in every term
    return Value(compute_mean(multiply_deviations), degree)
