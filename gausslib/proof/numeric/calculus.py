"""Sums, products, substitution and directional derivatives."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial, reduce
from itertools import combinations, permutations

import numpy as np

from ..language.builtins import generate_pairings
from ..language.errors import DomainError, PrecisionError, ResourceLimitError
from ..language.shapes import SCALAR, infer_shape, make_shape
from ..language.tree import Node, Op
from . import quadrature, thresholds
from .arrays import (
    Array,
    Value,
    compute_max_entries,
    to_dimension,
    to_integer,
    to_scalar,
)
from .context import Context
from .integration import Estimate, align_rule, estimate_until_converged
from .screening import get_active_screen, mark_or_reject

ONE_SIDED_REACH = 0.02  # the length of a one-sided stencil, as a fraction of the direction
_STEP_SCALES = (1, 1 / 8, 1 / 64)
_CONFIRMING_STEP_SCALES = (1 / 512,)  # so that a feature narrower than the stencil refutes nothing


def _evaluate_term(context: Context, body: Node, indices: dict[Node, int]) -> Value:
    bindings = {name.text: Value(to_scalar(index)) for name, index in indices.items()}
    return context.bind_values(bindings).evaluate(body)


def _evaluate_range(context: Context, index: Node, limits: Sequence[Node]) -> range:
    if not limits:
        length = context.evaluate(context.symbols[index.text].body.args[0])
        return range(1, to_integer(length.data) + 1)
    first, last = (to_integer(context.evaluate(limit).data) for limit in limits)
    return range(first, last + 1)


def _evaluate_term_shape(context: Context, body: Node, *indices: Node) -> tuple[int, int]:
    """Return the shape of the terms of a sum or product from the shape rules, if it has none."""
    local_shapes = {
        name: make_shape(*value.data.shape[-2:])
        for name, value in context.values.items()
        if name not in context.symbols
    }
    local_shapes |= {index.text: SCALAR for index in indices}
    if (shape := infer_shape(body, context.symbols, local_shapes)) is None:
        raise DomainError("the shape of an empty sum or product is not determined")
    rows, columns = (to_dimension(context.evaluate(size).data) for size in shape)
    return rows, columns


def _add_terms(context: Context, terms: Sequence[Value], body: Node, *indices: Node) -> Value:
    if not terms:
        return Value(np.zeros(_evaluate_term_shape(context, body, *indices)))
    return context.apply_function(Op.ADD, *terms)


def _multiply_factors(context: Context, factors: list[Value], body: Node, *indices: Node) -> Value:
    if not factors:
        return Value(np.eye(_evaluate_term_shape(context, body, *indices)[0]))
    return reduce(partial(context.apply_function, Op.MATMUL), factors)


def evaluate_sum(context: Context, body: Node, index: Node, *limits: Node) -> Value:
    indices = _evaluate_range(context, index, limits)
    terms = [_evaluate_term(context, body, {index: i}) for i in indices]
    return _add_terms(context, terms, body, index)


def evaluate_product(context: Context, body: Node, index: Node, *limits: Node) -> Value:
    indices = _evaluate_range(context, index, limits)
    factors = [_evaluate_term(context, body, {index: i}) for i in indices]
    return _multiply_factors(context, factors, body, index)


def _evaluate_items(context: Context, count: Node, max_count: int) -> range:
    """Return the integers from 1 to `count`, which a sum pairs or permutes."""
    if (n := to_integer(context.evaluate(count).data)) > max_count:
        raise ResourceLimitError(
            f"a sum over pairings or permutations has n={n}; the limit is {max_count}"
        )
    return range(1, n + 1)


def evaluate_pairing_sum(context: Context, body: Node, a: Node, b: Node, count: Node) -> Value:
    items = _evaluate_items(context, count, thresholds.MAX_PAIRING_ITEMS)
    factors = {
        (i, k): _evaluate_term(context, body, {a: i, b: k}) for i, k in combinations(items, 2)
    }
    terms = [
        _multiply_factors(context, [factors[pair] for pair in pairing], body, a, b)
        for pairing in generate_pairings(items)
    ]
    return _add_terms(context, terms, body, a, b)


def evaluate_permutation_sum(context: Context, body: Node, name: Node, count: Node) -> Value:
    items = _evaluate_items(context, count, thresholds.MAX_PERMUTATION_ITEMS)
    columns = (Value(np.array(permutation, float)[:, None]) for permutation in permutations(items))
    terms = [context.bind_values({name.text: column}).evaluate(body) for column in columns]
    return context.apply_function(Op.ADD, *terms)


def evaluate_substitution(context: Context, body: Node, name: Node, value: Node) -> Value:
    return context.bind_values({name.text: context.evaluate(value)}).evaluate(body)


def compute_directional_derivative(
    context: Context, body: Node, name: str, direction: Array
) -> Value:
    """Differentiate `body` as `name` moves along `direction`, reducing the step if necessary."""
    point = context.values[name]

    def estimate_derivative(step_scale: float, outer: Context) -> Estimate:
        rule = quadrature.make_difference_rule(outer.refinement_level or 0)
        offsets, weights, kink_weights = (outer.align_batch_axis(to_scalar(a)) for a in rule)
        stencil = Value(point.data + step_scale * offsets * direction, point.degree)
        inner = outer.add_batch_axis(len(offsets), {name: stencil})
        inner.stencil_depth = inner.batch_depth if context.refinement_level is None else 0
        try:
            value = inner.evaluate(body)
        except DomainError:  # the stencil may cross the boundary of the domain
            raise PrecisionError from None
        terms = value.data * (weights / step_scale)
        magnitudes = np.abs(terms).sum(axis=0) / 100 + thresholds.MAGNITUDE_FLOOR
        if context.refinement_level is None:
            kink = np.abs((value.data * kink_weights).sum(axis=0)) / step_scale
            if mark_or_reject(kink > thresholds.KINK_RTOL * compute_max_entries(magnitudes)):
                raise PrecisionError
        return Value(terms.sum(axis=0), value.degree), magnitudes

    if (screen := get_active_screen()) and screen.tie_tolerance and context.sample.spec.has_kinks:
        screen.is_at_kink |= screen.to_rows(_find_kinks(context, body, name, direction)).any(axis=1)
    step_scales = _CONFIRMING_STEP_SCALES if context.run.is_confirming else _STEP_SCALES
    for step_scale in step_scales if context.refinement_level is None else (1,):
        with suppress(PrecisionError):
            estimate = partial(estimate_derivative, step_scale)
            return estimate_until_converged(context, estimate, is_integral=False)
    is_exact = context.refinement_level is None and context.sample.spec.has_moderate_values
    if (
        is_exact
        and context.sample.spec.has_kinks
        and _find_kinks(context, body, name, direction).any()
    ):
        raise DomainError("it takes a derivative at a kink or a jump")
    raise PrecisionError


def _find_kinks(context: Context, body: Node, name: str, direction: Array) -> Array:
    """Return where the slopes on the two sides stay apart as the step shrinks."""
    offsets = context.align_batch_axis(to_scalar(np.array([0, 1e-3, -1e-3, 1e-6, -1e-6])))
    try:
        points = Value(context.values[name].data + offsets * direction)
        y = context.evaluate_batch(body, name, points).data * np.ones_like(offsets)
    except DomainError:
        return np.zeros((1, 1), bool)
    coarse, fine = np.abs(y[1] + y[2] - 2 * y[0]) / 1e-3, np.abs(y[3] + y[4] - 2 * y[0]) / 1e-6
    noise = thresholds.KINK_RTOL * compute_max_entries(y).max(axis=0) + 1e-3 * np.abs(y[1] - y[2])
    return fine > coarse / 2 + noise


def compute_one_sided_derivative(
    context: Context, body: Node, name: str, direction: Array
) -> Value:
    """Differentiate `body` as `name` starts to move along `direction`, by a forward difference."""
    point = context.values[name]

    def estimate_derivative(outer: Context) -> Estimate:
        rule = quadrature.make_forward_difference_rule(outer.refinement_level or 0)
        offsets, weights = align_rule(outer, rule)
        stencil = Value(point.data + ONE_SIDED_REACH * offsets * direction, point.degree)
        try:
            terms = outer.evaluate_batch(body, name, stencil).data * weights / ONE_SIDED_REACH
        except DomainError:
            raise PrecisionError from None
        return Value(terms.sum(axis=0)), np.abs(terms).sum(
            axis=0
        ) / 100 + thresholds.MAGNITUDE_FLOOR

    return estimate_until_converged(context, estimate_derivative, is_integral=False)
