"""Declarations that a claim does not use, but that restrict it, as `y: between(0, x)` does `x`."""

from dataclasses import replace

import numpy as np

from ..language.builtins import DISTRIBUTIONS, TYPES
from ..language.errors import UnsatisfiedAssumptionError
from ..language.symbol_table import SymbolTable
from ..language.tree import Declaration, Node, Op
from .arrays import Value, compute_max_entries, to_scalar
from .assumptions import is_assumption_satisfied
from .context import Context, Sample
from .declarations import sample_declaration
from .evaluator import EVALUATION_ERRORS, Evaluator
from .expectation import compute_expectation
from .generators import Strategy, ValueGenerator
from .sampler import Sampler

_MAX_ATTEMPTS = 60
_GRID_DEGREE = 6  # of the rule whose nodes stand for the outcomes of Gaussian parents
_CANDIDATE_SIZES = (1, 2, 12)


def find_unused_restrictions(sampler: Sampler) -> list[Declaration]:
    """Return the unused declarations that may restrict the used ones, with those that they need."""
    symbols, restrictions = sampler.symbols, list[Declaration]()
    names = {name for declaration in sampler.declarations for name in declaration.names}
    unused = [
        d
        for d in symbols.get_declarations(symbols.declarations.keys() - names)
        if not d.is_definition
    ]
    links = {d: _find_requirements(d, symbols) for d in unused if _may_be_empty(d, symbols)}
    while linked := [d for d in links if links[d] & names and d not in restrictions]:
        restrictions += linked
        names.update(*(links[d] | {*d.names} for d in linked))
    return [declaration for declaration in unused if declaration.names[0] in names]


def _find_requirements(declaration: Declaration, symbols: SymbolTable) -> frozenset[str]:
    """Return the symbols that need values before `declaration` can be sampled."""
    names = symbols.get_dependencies(
        declaration.target if declaration.is_family else declaration.body
    ).names
    return names.difference(declaration.names)


def _may_be_empty(declaration: Declaration, symbols: SymbolTable) -> bool:
    if declaration.is_random or declaration.type_name in ("between", "integer", "orthonormal"):
        return True
    if declaration.type_name == "above":
        return bool(symbols.get_dependencies(*declaration.body.args).ops - TYPES.keys())
    sizes = declaration.body.args
    return not all(
        s.op == Op.NUMBER or (s.op == Op.NAME and symbols[s.text].is_size) for s in sizes
    )


def find_empty_declaration(sampler: Sampler, sample: Sample) -> str:
    """Return an unused symbol for which no value was found, given `sample`, or an empty string."""
    declarations, rng = find_unused_restrictions(sampler), np.random.default_rng(0)
    if declarations and sample.spec.pinned_scalars and not sample.spec.has_moderate_values:
        return declarations[-1].names[0]  # a tolerance may admit such a value to a domain
    used_sizes = (sample.values[name].data.item() for name in sampler.size_names)
    sizes = [*_CANDIDATE_SIZES, sampler.max_size_literal + 1, *used_sizes]
    for attempt in range(_MAX_ATTEMPTS):
        context = Evaluator(replace(sample.copy(), functions=dict(sample.functions)))
        generator = ValueGenerator(rng, Strategy.WIDE_RANGE, attempt, attempt)
        for declaration in declarations:
            if not _extend_sample(context, declaration, generator, int(rng.choice(sizes))):
                break
        else:
            return ""
    return declaration.names[0]


def _extend_sample(
    context: Context, declaration: Declaration, generator: ValueGenerator, size: int
) -> bool:
    """Add a value for `declaration`, and return False if none was found that is allowed."""
    symbols, name = context.symbols, declaration.names[0]
    try:
        if declaration.is_size:
            context.sample.values[name] = Value(to_scalar(size))
        else:
            sample_declaration(context, declaration, generator)
        if declaration.is_random:
            _validate_distribution(context, declaration)
        for assumption in symbols.assumptions:
            names = symbols.get_dependencies(*assumption.nodes).names
            is_due = assumption.relation.is_inequality and name in names
            if (
                is_due
                and _has_values(context, names)
                and not is_assumption_satisfied(context, assumption)
            ):
                return False
    except (UnsatisfiedAssumptionError, *EVALUATION_ERRORS):
        return False
    return True


def _validate_distribution(context: Context, variable: Declaration) -> None:
    """Raise if a density has no integral, or if an outcome of a parent is no valid parameter."""
    distribution = variable.body
    parameters = distribution.args[DISTRIBUTIONS[distribution.text].has_moments :]
    if distribution.text == "pdf" or context.symbols.get_dependencies(*parameters).random:
        outcome = Node(Op.NAME, text=variable.names[0])

        def evaluate_bounded(inner: Context) -> Value:
            return Value(1 / (2 + compute_max_entries(inner.evaluate(outcome).data) ** 2))

        compute_expectation(context, [outcome], evaluate_bounded, _GRID_DEGREE)


def _has_values(context: Context, names: frozenset[str]) -> bool:
    known = context.values.keys() | context.sample.functions.keys()
    return all(name in known or context.symbols[name].is_definition for name in names)
