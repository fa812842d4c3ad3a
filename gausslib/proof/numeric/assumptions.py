"""Test an assumption on a sample, and move a sample onto the assumed equations."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..language.builtins import TYPES
from ..language.errors import (
    DomainError,
    PrecisionError,
    SingularityError,
    UnsatisfiedAssumptionError,
)
from ..language.tree import Claim, Declaration, Relation
from . import thresholds
from .arrays import (
    Array,
    Value,
    compute_gap,
    compute_max_abs,
    compute_min_eigenvalue,
)
from .constraints import satisfies_equation, solve_equations
from .context import Context
from .declarations import (
    has_declared_type,
    is_bounded_symbol,
    is_integer_symbol,
    sample_declaration,
)
from .evaluator import Evaluator
from .functions import ROUNDING_OPS
from .generators import ValueGenerator

_INPUT_NOISE = 1e-6  # an equation that still holds after this change is saturated


def project_sample(
    context: Context,
    assumptions: list[Claim],
    declarations: list[Declaration],
    generator: ValueGenerator,
) -> None:
    """Move the sample onto the equations among `assumptions`, and update what depends on it."""
    equations = [a for a in assumptions if a.relation is Relation.EQUAL]
    context.sample.values |= solve_equations(context, equations, generator.rng)
    context.clear_cache()
    generator.latents = None  # a search has none to spare for the values that are sampled again
    for declaration in declarations:
        name, is_bounded = declaration.names[0], is_bounded_symbol(declaration)
        if declaration.is_random or (
            declaration.is_family and TYPES[declaration.type_name].has_bounds
        ):
            sample_declaration(context, declaration, generator)
        if is_bounded and not has_declared_type(context, name, context.values[name].data):
            raise UnsatisfiedAssumptionError


def is_assumption_satisfied(context: Context, assumption: Claim) -> bool:
    try:
        if assumption.relation is Relation.EQUAL:
            return satisfies_equation(context, assumption)
        left, right = context.evaluate_sides(assumption.left, assumption.right)
    except (SingularityError, PrecisionError):
        return False
    gap = compute_gap(left, assumption.relation, right)
    margin = compute_min_eigenvalue(gap)
    if not assumption.relation.is_strict:
        scale = compute_max_abs(left) + compute_max_abs(right)
        return margin >= -thresholds.ASSUMPTION_RTOL * scale
    rtol = thresholds.STRICT_ASSUMPTION_RTOL
    if context.sample.spec.strategy.is_well_scaled:
        rtol = thresholds.WELL_SCALED_ASSUMPTION_RTOL
    if not margin > rtol * compute_max_abs(gap):
        return False
    return margin > thresholds.STRICT_ASSUMPTION_ATOL or _is_resolved(context, assumption, gap)


def is_assumption_marginal(context: Context, assumption: Claim) -> bool:
    """Return whether the sample may satisfy `assumption` only because of round-off."""
    symbols, sample = context.symbols, context.sample
    dependencies = symbols.get_dependencies(*assumption.nodes)
    declarations = [d for d in symbols.get_declarations(dependencies.names) if not d.is_definition]
    has_exact_inputs = all(map(is_integer_symbol, declarations)) or (
        sample.spec.strategy.is_integer and sample.has_exact_values
    )
    saturates = bool(dependencies.ops & ROUNDING_OPS)
    if has_exact_inputs and not saturates:
        return False
    if assumption.relation is Relation.EQUAL:
        return saturates and is_equation_flat(context, assumption)
    left, right = context.evaluate_sides(assumption.left, assumption.right)
    margin = compute_min_eigenvalue(compute_gap(left, assumption.relation, right))
    if margin < thresholds.AGREEMENT_RTOL * compute_max_abs(left):
        return True
    return saturates and not _is_resolved(
        context, assumption, compute_gap(left, assumption.relation, right)
    )


def is_equation_flat(context: Context, equation: Claim) -> bool:
    """Return whether `equation` also holds near the sample, so that it does not locate a root."""
    rng = np.random.default_rng(0)
    moved = {
        name: Value(value.data * rng.normal(1, _INPUT_NOISE, value.data.shape))
        for name, value in context.values.items()
        if not is_integer_symbol(context.symbols[name])
    }
    return is_assumption_satisfied(context.bind_values(moved), equation)


def _is_resolved(context: Context, assumption: Claim, gap: Array) -> bool:
    """Return whether the `gap` of `assumption` is more than round-off."""
    perturbed = Evaluator(replace(context.sample, values=context.values), np.random.default_rng(0))
    with suppress(DomainError, PrecisionError):
        left, right = perturbed.evaluate_sides(assumption.left, assumption.right)
        change = compute_max_abs(compute_gap(left, assumption.relation, right) - gap)
        return change < thresholds.RESOLUTION_RTOL * compute_max_abs(gap)
    return False
