"""Jacobians and gradients, assembled from directional derivatives along the unit matrices.

For a complex variable z the result is the Wirtinger derivative (d/dRe(z) - j d/dIm(z)) / 2, and
for conj(z) the sign of j is reversed. A Hermitian variable varies among Hermitian matrices only.
"""

from functools import lru_cache

import numpy as np

from ..language.builtins import FUNCTIONS
from ..language.errors import UnsupportedOperationError
from ..language.signatures import Sign
from ..language.tree import Node
from ..language.variables import Variable, describe_variable
from .arrays import Array, Value, format_shape, is_scalar
from .calculus import compute_directional_derivative
from .context import Context

_APPROXIMATE_OPS = {op for op, spec in FUNCTIONS.items() if spec.is_approximate}
_MAX_BATCHED_POINTS = 2000  # directions times enclosing batch points, above which they are looped


def _get_step_scale(variable: Variable, point: Array) -> Array:
    """Return a step size for each entry that keeps the stencil inside the variable's type."""
    if variable.sign is Sign.POSITIVE:
        return np.where(point == 0, 1, np.abs(point))
    if variable.sign is Sign.DEFINITE:
        min_eigenvalue = np.abs(np.linalg.eigvalsh(point)[..., :1, None])
        return np.where(min_eigenvalue == 0, 1, min_eigenvalue)
    return np.ones((1, 1))


def _differentiate_along(context: Context, body: Node, variable: Variable, steps: Array) -> Value:
    """Return the derivative along each of `steps`, on a new first axis."""
    name = variable.name.text
    scale = _get_step_scale(variable, context.values[name].data)
    is_nested = context.symbols.get_dependencies(body).ops & _APPROXIMATE_OPS
    is_batched = not is_nested and len(steps) * context.count_batch_points() <= _MAX_BATCHED_POINTS
    parts = []
    for chunk in [steps] if is_batched else steps[:, None]:
        directions = context.align_batch_axis(chunk) * scale
        inner = context.add_batch_axis(len(chunk), {})
        tangent = compute_directional_derivative(inner, body, name, directions)
        lengths = (scale * (directions != 0)).max(axis=(-2, -1), keepdims=True)
        parts.append(tangent.data / np.where(lengths == 0, 1, lengths))
    return Value(np.concatenate(parts), tangent.degree)


@lru_cache(maxsize=16)
def _make_steps(
    rows: int, columns: int, is_complex: bool, is_hermitian: bool
) -> tuple[Array, Array]:
    """Return the distinct directions in which entries vary, and the index of that of each entry."""
    steps = np.eye(rows * columns).reshape(-1, rows, columns)
    if is_complex:
        steps = np.concatenate([steps, 1j * steps])
    if not is_hermitian:
        return steps, np.arange(len(steps))
    return np.unique((steps.mT + steps.conj()) / 2, axis=0, return_inverse=True)


def _compute_partials(context: Context, body: Node, variable: Variable) -> Value:
    """Return the partial derivative by each entry, in row-major order on a new first axis."""
    point = context.evaluate(variable.name).data
    rows, columns = point.shape[-2:]
    context.run.consume_budget((rows * columns) ** 2 / 50)  # before the unit matrices are allocated
    is_untyped = variable.name.text not in context.symbols
    is_complex = variable.is_complex or (is_untyped and np.iscomplexobj(point))
    distinct_steps, step_indices = _make_steps(rows, columns, is_complex, variable.is_hermitian)
    tangents = _differentiate_along(context, body, variable, distinct_steps)
    partials = tangents.data[step_indices.ravel()]
    if is_complex:
        real_part, imaginary_part = np.split(partials, 2)
        partials = real_part + (1j if variable.is_conjugated else -1j) * imaginary_part
        partials = partials if variable.is_hermitian else partials / 2
    return Value(partials, tangents.degree)


def evaluate_derivative(context: Context, body: Node, variable_node: Node) -> Value:
    """Return the derivative of a matrix by a scalar, or the Jacobian of a column by a column."""
    value, point = context.evaluate(body).data, context.evaluate(variable_node).data
    if point.shape[-1] > 1 or (point.shape[-2] > 1 and value.shape[-1] > 1):
        raise UnsupportedOperationError(
            f"cannot differentiate a {format_shape(value)} by a {format_shape(point)}: D takes a "
            "matrix by a scalar or a column by a column, and grad takes a scalar by a matrix"
        )
    partials = _compute_partials(context, body, describe_variable(variable_node, context.symbols))
    return Value(np.concatenate(list(partials.data), axis=-1), partials.degree)


def evaluate_gradient(context: Context, body: Node, variable_node: Node) -> Value:
    """Return the gradient of a scalar, in the shape of the variable."""
    value, point = context.evaluate(body).data, context.evaluate(variable_node).data
    if not is_scalar(value):
        raise UnsupportedOperationError(
            f"grad takes a scalar, not a {format_shape(value)}; D(f, x) is the Jacobian of a column"
        )
    partials = _compute_partials(context, body, describe_variable(variable_node, context.symbols))
    entries = np.moveaxis(partials.data[..., 0, 0], 0, -1)
    return Value(entries.reshape(*entries.shape[:-1], *point.shape[-2:]), partials.degree)
