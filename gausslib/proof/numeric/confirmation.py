"""Conditions under which finer rules and perturbations do not confirm a counterexample."""

from itertools import chain, product

import numpy as np

from ..language.tree import Relation
from .assumptions import is_equation_flat
from .context import Run, Sample
from .declarations import is_bounded_symbol
from .evaluator import Evaluator
from .resolution import is_unstable
from .sampler import Sampler


def make_confirming_context(sample: Sample) -> Evaluator:
    """Return a context with finer rules, whose run records what it could not verify."""
    context = Evaluator(sample)
    context.run.base_level, context.run.is_confirming = 1, True
    return context


def may_be_unresolved(run: Run, sampler: Sampler, is_extreme_integral: bool) -> bool:
    """Return whether the scale of a value may hide something from all evaluations alike."""
    is_sensitive = run.is_scale_sensitive or run.uses_inexact_rule or run.has_discontinuity
    if sampler.has_extreme_assumption or (sampler.has_extreme_literal and is_sensitive):
        return True
    return is_extreme_integral or (run.has_features and run.has_extreme_scale)


def has_unverified_hypothesis(sampler: Sampler, sample: Sample) -> bool:
    """Return whether round-off may have decided a bound or an assumption of `sample`."""
    bounds = (d.body.args for d in sampler.declarations if is_bounded_symbol(d))
    nodes = chain(*bounds, *(assumption.nodes for assumption in sampler.assumptions))
    confirming = make_confirming_context(sample)
    first, second = (Evaluator(sample, np.random.default_rng(seed)) for seed in range(2))
    for context, node in product((confirming, first, second), nodes):
        context.evaluate(node)
    equations = [a for a in sampler.assumptions if a.relation is Relation.EQUAL]
    is_flat = (is_equation_flat(Evaluator(sample), equation) for equation in equations)
    if not sample.has_exact_values and any(is_flat):
        return True
    run = confirming.run
    has_tie = run.has_near_tie and (run.has_discontinuity or bool(equations))
    is_unresolved = run.has_unverified_decision or (run.has_features and run.has_extreme_scale)
    return has_tie or is_unresolved or is_unstable(first.run, second.run)
