"""Projection of a sample onto the solution set of `assume a = b`, by the Gauss-Newton method.

Every continuous symbol of the equations moves, by the step of least norm, so the result is a
generic solution near the random start. Steps are taken in local coordinates that preserve each
symbol's type. At a degenerate solution convergence is only linear, and the claim is inconclusive.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..language.builtins import TYPES
from ..language.errors import (
    DomainError,
    PrecisionError,
    ResourceLimitError,
    UnsatisfiedAssumptionError,
    UnsupportedOperationError,
)
from ..language.signatures import Sign, Structure, TypeSpec
from ..language.tree import Claim, Declaration, Op
from .arrays import Array, Value, adjoint, compute_max_abs, to_dimension
from .context import Bindings, Context
from .evaluator import Evaluator
from .special import expm

_MAX_UNKNOWNS = 400
_MAX_ITERATIONS = 40
_STALL_RATIO = 0.7  # three iterations must reduce the residual norm by at least this factor
_DIFFERENCE_STEP = 1e-4
_JACOBIAN_RTOL = 1e-6  # smaller singular values belong to redundant equations
_SOLUTION_RTOL = 1e-13  # of each entry, which the round-off bound of a claim then covers
_NEGLIGIBLE_STEP, _SMALL_STEP = 1e-11, 1e-3
_MAX_SMALL_STEPS, _DEGENERATE_STEP_COUNT = 4, 8
_ZERO_RTOL = 1e-13  # smaller entries of a solution, relative to the start, are exactly zero
_NOISE_FACTOR = 10  # a residual may be this multiple of the change that perturbation causes


class _Unknown:
    """A symbol, or a whole block pattern, with local coordinates around its current value."""

    def __init__(
        self, context: Context, declaration: Declaration, rng: np.random.Generator
    ) -> None:
        self.target, self.spec = declaration.target, TYPES[declaration.type_name]
        self.value = context.evaluate(self.target).data
        # Equal weights would lead a*b = 0 to the degenerate solution a = b = 0.
        self.scale = rng.uniform(0.3, 2) * (compute_max_abs(self.value) or 1)
        self.coordinate_count = _get_step_shape(self.spec, self.value).prod()
        sizes = declaration.body.args if self.target.op == Op.BLOCK else ()
        self.offsets = np.cumsum([to_dimension(context.evaluate(size).data) for size in sizes])

    def move(self, coordinates: Array) -> Array:
        """Return the value at `coordinates`, which lie along the last axis."""
        spec, value = self.spec, self.value
        parts = coordinates.reshape(*coordinates.shape[:-1], *_get_step_shape(spec, value))
        step = parts[..., 0] + 1j * parts[..., 1] if spec.is_complex else parts[..., 0]
        if spec.structure is Structure.ORTHONORMAL:
            return expm(step - adjoint(step)) @ value
        if spec.sign is Sign.POSITIVE:
            value = value * np.exp(step)
            is_simplex = spec.structure is Structure.SIMPLEX
            return value / value.sum(axis=-2, keepdims=True) if is_simplex else value
        if spec.sign is Sign.ANY:
            value = value + self.scale * step
        else:
            congruence = expm(step / 2)
            value = congruence @ value @ adjoint(congruence)
        value = np.where(np.abs(value) < _ZERO_RTOL * self.scale, 0, value)
        return (value + adjoint(value)) / 2 if spec.is_hermitian else value

    def apply_step(self, coordinates: Array) -> float:
        """Move to `coordinates`, and return the largest relative change of a non-zero entry."""
        previous, self.value = self.value, self.move(coordinates)
        return compute_max_abs((self.value - previous) / np.where(self.value, self.value, np.inf))

    def make_bindings(self, value: Array) -> Bindings:
        if self.target.op == Op.NAME:
            return {self.target.text: Value(value)}
        return {
            name.text: Value(block)
            for row, strip in zip(self.target.args, np.split(value, self.offsets, axis=-2))
            for name, block in zip(row.args, np.split(strip, self.offsets, axis=-1))
            if name.op == Op.NAME
        }


def _get_step_shape(spec: TypeSpec, value: Array) -> Array:
    rows, columns = value.shape
    is_rotation = spec.structure is Structure.ORTHONORMAL
    return np.array([rows, rows if is_rotation else columns, 1 + spec.is_complex])


def _compute_residual(context: Context, equations: Sequence[Claim], count: int = 1) -> Array:
    """Return the real and imaginary parts of all residuals, as a row for each of `count` points."""
    parts = []
    for equation in equations:
        left, right = context.evaluate(equation.left).data, context.evaluate(equation.right).data
        difference = left - right
        parts.append(np.broadcast_to(difference, (count, *difference.shape[-2:])))
    residual = np.hstack([part.reshape(count, -1) for part in parts])
    return np.hstack([residual.real, residual.imag])


def satisfies_equation(context: Context, equation: Claim) -> bool:
    """Return whether the sides of `equation` agree within their round-off."""
    sample = replace(context.sample, values=context.values)
    residual = _compute_residual(context, [equation])
    perturbed = _compute_residual(Evaluator(sample, np.random.default_rng(0)), [equation])
    return compute_max_abs(residual) <= _NOISE_FACTOR * compute_max_abs(perturbed - residual)


def _compute_newton_step(
    context: Context, equations: Sequence[Claim], unknowns: Sequence[_Unknown]
) -> tuple[list[Array], float]:
    """Return the least-norm Newton step for each unknown, and the current residual norm."""
    offsets = np.cumsum([unknown.coordinate_count for unknown in unknowns])
    if (count := offsets[-1]) > _MAX_UNKNOWNS:
        raise ResourceLimitError(f"an equation has {count} unknowns; the limit is {_MAX_UNKNOWNS}")
    context.run.consume_budget(30 * len(unknowns) + count)
    stencil = _DIFFERENCE_STEP * np.vstack([np.zeros(count), np.eye(count), -np.eye(count)])
    bindings: Bindings = {}
    for unknown, coordinates in zip(unknowns, np.split(stencil, offsets, axis=1)):
        bindings |= unknown.make_bindings(unknown.move(coordinates))
    batch = context.add_batch_axis(len(stencil), bindings)
    residuals = _compute_residual(batch, equations, len(stencil))
    if not np.isfinite(residuals).all():
        raise UnsatisfiedAssumptionError
    jacobian = (residuals[1 : count + 1] - residuals[count + 1 :]).T / (2 * _DIFFERENCE_STEP)
    step = np.linalg.lstsq(jacobian, -residuals[0], rcond=_JACOBIAN_RTOL)[0]
    steps = np.split(step / max(1, np.linalg.norm(step)), offsets[:-1])
    return steps, float(np.linalg.norm(residuals[0]))


def _count_small_steps(step_sizes: Sequence[float]) -> int:
    """Count the steps close to a solution: few if convergence is quadratic, many if linear."""
    return sum(_NEGLIGIBLE_STEP < size < _SMALL_STEP for size in step_sizes)


def solve_equations(
    context: Context, equations: Sequence[Claim], rng: np.random.Generator
) -> Bindings:
    """Return new values for the symbols of `equations`, which the caller must then test."""
    sides = [side for equation in equations for side in (equation.left, equation.right)]
    unknowns = [
        _Unknown(context, d, rng)
        for d in context.symbols.get_declarations(context.symbols.get_dependencies(*sides).names)
        if d.type_name and not d.parameters and not TYPES[d.type_name].is_integer
    ]
    for equation in equations:
        context.evaluate_sides(equation.left, equation.right)  # raises on a shape mismatch
    if not unknowns:
        return {}
    step_sizes, residual_norms = list[float](), list[float]()
    for _ in range(_MAX_ITERATIONS):
        try:
            steps, residual_norm = _compute_newton_step(context, equations, unknowns)
        except (DomainError, PrecisionError, np.linalg.LinAlgError):
            break
        changes = [unknown.apply_step(step) for unknown, step in zip(unknowns, steps)]
        step_size = max(map(compute_max_abs, steps))
        if max(changes) < _SOLUTION_RTOL:
            if _count_small_steps(step_sizes) > _MAX_SMALL_STEPS:
                break
            return {k: v for u in unknowns for k, v in u.make_bindings(u.value).items()}
        step_sizes.append(step_size)
        residual_norms.append(residual_norm)
        if min(residual_norms[-3:]) > _STALL_RATIO * min(residual_norms[:-3] or [np.inf]):
            break
        if _count_small_steps(step_sizes) > _DEGENERATE_STEP_COUNT:
            if context.sample.spec.strategy.is_well_scaled:
                raise UnsupportedOperationError(
                    "an equation among the assumptions has no solution, or a degenerate one that "
                    "cannot be sampled accurately; write a = 0, not a**2 = 0"
                )
            break
    raise UnsatisfiedAssumptionError
