"""Reduce each kind of claim to comparisons of two arrays."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ..language.builtins import OPTIMA
from ..language.errors import DomainError, PrecisionError, ShapeMismatchError, SingularityError
from ..language.tree import Claim, Node, Op, Relation
from .arrays import (
    Array,
    Value,
    format_shape,
    is_scalar,
    to_scalar,
)
from .calculus import ONE_SIDED_REACH, compute_one_sided_derivative
from .context import Bindings, Comparison, Context, SidesFunction
from .declarations import has_declared_type, is_integer_symbol
from .distribution_claims import generate_distribution_comparisons
from .generators import Strategy
from .sampler import Sampler
from .thresholds import DOMAIN_RTOL
from .unused_declarations import find_unused_restrictions

_TWO_POINT_LABELS = {
    Relation.UP_TO_CONSTANT: ("the change on the left", "that on the right"),
    Relation.PROPORTIONAL: (
        "the new left side times the old right",
        "the new right times the old left",
    ),
}
_UNIDENTIFIED_DISTRIBUTIONS = ("pdf", "slab")  # different parameters can give the same one
_STEP_FRACTIONS = (1e-1, 1e-2, 1e-4)  # of the distance from an equality case to the sampled point
_FEASIBLE_STEP_FRACTIONS = (ONE_SIDED_REACH, 1e-6, 1e-11)  # the feasible set may have a gap
_OPTIMUM_STEP_FRACTIONS = (1e-1, -1e-1, 1e-3, -1e-3)


def generate_comparisons(claim: Claim, context: Context, sampler: Sampler) -> Iterator[Comparison]:
    """Yield the comparisons that test `claim` on the sample of `context`."""
    left, right = claim.left, claim.right
    if claim.varying_symbols:
        names = [name.text for name in claim.varying_symbols]
        comparison = _compare_at_two_points(claim, sampler.resample_symbols(context.sample, names))
        bounds = (d.body for d in sampler.declarations if d.is_family)
        is_feasible = context.symbols.get_dependencies(*bounds).names.isdisjoint(names)
        yield comparison._replace(is_necessary=is_feasible)
    elif claim.relation == Relation.DISTRIBUTED_AS:
        yield from generate_distribution_comparisons(left, right, context, sampler.rng)
    elif left.op == Op.DISTRIBUTION:
        labels = "a parameter on the left", "the one on the right"
        is_point_mass = left.text == "student" and not context.evaluate(left.args[1]).data.any()
        is_identified = left.text not in _UNIDENTIFIED_DISTRIBUTIONS and not is_point_mass
        for pair in zip(left.args, right.args):
            evaluate_sides = _make_sides_function(*pair)
            yield Comparison(
                Relation.EQUAL, evaluate_sides, labels=labels, is_necessary=is_identified
            )
    elif left.op in OPTIMA:
        yield from _generate_optimum_comparisons(left, right, context, sampler)
    else:
        yield Comparison(claim.relation, _make_sides_function(left, right))
    if claim.equal_if:
        yield from _generate_equality_case_comparisons(claim, context, sampler)


def _make_sides_function(left: Node, right: Node) -> SidesFunction:
    return lambda context: context.evaluate_sides(left, right)


def _evaluate_override(context: Context, name: Node, value: Node) -> Value:
    """Evaluate `value`, which must have the shape of the symbol `name` that it replaces."""
    return Value(context.evaluate_sides(name, value)[1])


def _interpolate_point(context: Context, start: Bindings, t: float) -> Bindings:
    """Return the point at fraction `t` of the segment from `start` to the sampled values."""
    return {n: Value((1 - t) * v.data + t * context.values[n].data) for n, v in start.items()}


def _generate_equality_case_comparisons(
    claim: Claim, context: Context, sampler: Sampler
) -> Iterator[Comparison]:
    """Test equality at the point given by `equal if`, and the inequality near that point."""
    evaluate_sides = _make_sides_function(claim.left, claim.right)
    point = {name.text: _evaluate_override(context, name, value) for name, value in claim.equal_if}
    labels = "the sides should be equal, but the left", "the right"
    is_feasible = sampler.is_feasible(context, point)  # else other symbols would have to move too
    yield Comparison(Relation.EQUAL, evaluate_sides, point, labels, is_necessary=is_feasible)
    continuous = {
        name: value for name, value in point.items() if not is_integer_symbol(context.symbols[name])
    }
    for t in _STEP_FRACTIONS:
        neighbour = point | _interpolate_point(context, continuous, t)
        if sampler.is_feasible(context, neighbour):
            yield Comparison(claim.relation, evaluate_sides, neighbour, is_required=False)


def _compare_at_two_points(claim: Claim, second_point: Bindings) -> Comparison:
    """Test `upto` by differences, or `propto` by cross products, which cancel the constant."""

    def evaluate_sides(context: Context) -> tuple[Array, Array]:
        left, right = context.evaluate_sides(claim.left, claim.right)
        new_left, new_right = context.bind_values(second_point).evaluate_sides(
            claim.left, claim.right
        )
        if claim.relation == Relation.UP_TO_CONSTANT:
            context.run.record_summands(np.abs(left) + np.abs(right))
            return new_left - left, new_right - right
        products = np.kron(new_left, right), np.kron(new_right, left)
        if not (products[0].any() or products[1].any()):
            if left.any() != right.any():
                raise SingularityError("one side is zero, and the other is not")
            raise PrecisionError  # the ratio of the sides is 0/0
        return products

    labels = _TWO_POINT_LABELS[claim.relation]
    return Comparison(Relation.EQUAL, evaluate_sides, labels=labels, second_point=second_point)


def _is_clearly_outside(context: Context, name: str, value: Array) -> bool:
    """Return whether `value` is outside the declared interval of `name` by more than round-off."""
    nearby_values = (value + sign * DOMAIN_RTOL * (1 + np.abs(value)) for sign in (1, 0, -1))
    is_interval = context.symbols[name].type_name in ("positive", "above", "between")
    return is_interval and not any(has_declared_type(context, name, x) for x in nearby_values)


def _generate_optimum_comparisons(
    left: Node, right: Node, context: Context, sampler: Sampler
) -> Iterator[Comparison]:
    """Test `argmin(objective, name) = right` by objective values and by the derivative."""
    objective, name = left.args
    sampled, optimum = context.values[name.text], _evaluate_override(context, name, right)
    point = {name.text: optimum}
    if not is_scalar(value := context.evaluate(objective).data):
        raise ShapeMismatchError(f"{left.op} needs a scalar, not {format_shape(value)}")
    if not sampler.is_feasible(context, point):
        spec = context.sample.spec
        is_extreme = spec.strategy is not Strategy.WIDE_RANGE and not spec.has_moderate_values
        is_rounded = is_extreme and not _is_clearly_outside(context, name.text, optimum.data)
        is_coincidence = spec.strategy.is_integer or is_rounded
        error_type = SingularityError if is_coincidence else DomainError
        raise error_type(f"the claimed point is not a value that {name.text} may take")

    def bind_optimum(inner: Context) -> Context:
        return inner.bind_values({name.text: _evaluate_override(inner, name, right)})

    def evaluate_objectives(inner: Context) -> tuple[Array, Array]:
        return inner.evaluate(objective).data, bind_optimum(inner).evaluate(objective).data

    if np.allclose(*evaluate_objectives(context), rtol=DOMAIN_RTOL, atol=0):
        raise PrecisionError  # a constant objective confirms no optimum
    relation = Relation.GREATER_EQUAL if left.op == "argmin" else Relation.LESS_EQUAL
    labels = "the value", "that at the claimed point"
    yield Comparison(relation, evaluate_objectives, labels=labels)
    for t in _OPTIMUM_STEP_FRACTIONS:
        if sampler.is_feasible(context, neighbour := _interpolate_point(context, point, t)):
            yield Comparison(relation, evaluate_objectives, neighbour, labels, is_required=False)

    def evaluate_slope(sign: int, inner: Context) -> tuple[Array, Array]:
        direction = sign * (sampled.data - optimum.data)
        slope = compute_one_sided_derivative(bind_optimum(inner), objective, name.text, direction)
        return slope.data, to_scalar(0)

    # The first-order condition holds at a kink and on the boundary too, in each feasible direction.
    labels = "the slope from the claimed point", "its bound at an optimum"
    is_integer = is_integer_symbol(context.symbols[name.text])
    for sign in (1, -1):
        steps = (_interpolate_point(context, point, sign * t) for t in _FEASIBLE_STEP_FRACTIONS)
        if not is_integer and all(sampler.is_feasible(context, step) for step in steps):
            yield Comparison(
                relation,
                partial(evaluate_slope, sign),
                {},
                labels,
                is_required=False,
                is_necessary=not find_unused_restrictions(sampler),
            )
