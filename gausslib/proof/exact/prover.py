"""Decide whether exact algebra proves a claim: expand both sides, and test the difference for 0."""

import math
from contextlib import suppress

from ..language.builtins import COMPLEX_OPS, OPTIMA
from ..language.symbol_table import SymbolTable
from ..language.tree import Claim, Node, Op, Relation
from .expansion import declarations
from .expansion.context import ExpansionContext, Strategy
from .expansion.expander import Expander
from .tensor.budget import Budget, UnsupportedExpressionError, use_budget
from .tensor.matrix import Matrix
from .unparser import Unparser

MAX_OPERATIONS = 200_000  # per claim
_PROVABLE_RELATIONS = (Relation.EQUAL, Relation.PROPORTIONAL, Relation.UP_TO_CONSTANT)


def prove_claim(
    claim: Claim, symbols: SymbolTable, wick: bool, budget: Budget | None = None
) -> bool:
    """Return whether the sides are equal for all sizes and values at which both are defined.

    False means only that no proof was found. Whether the inverses, roots and integrals exist is
    not considered. Without `wick`, no Gaussian moment above the second is used.
    """
    if claim.relation not in _PROVABLE_RELATIONS or claim.left.op in OPTIMA:
        return False
    ops = symbols.get_dependencies(*claim.nodes).ops
    applicable_strategies = {Strategy.DEFAULT}
    with use_budget(budget or Budget(MAX_OPERATIONS)):
        for strategy in Strategy:
            if strategy not in applicable_strategies:
                continue
            context = Expander(symbols, math.inf if wick else 2, strategy, "pinv" not in ops)
            context.algebra.has_complex_types = _has_complex_types(claim, symbols)
            with suppress(UnsupportedExpressionError, RecursionError):
                if _prove_relation(claim, context):
                    return True
            applicable_strategies |= context.applicable_strategies
    return False


def format_difference(claim: Claim, symbols: SymbolTable, wick: bool, budget: Budget) -> str:
    """Return the text of left - right if terms cancel in it, and otherwise an empty string.

    The difference must be a polynomial in symbols, constants and unevaluated moments.
    """
    is_comparison = claim.relation is Relation.EQUAL or claim.relation.is_inequality
    if not is_comparison or claim.left.op in (*OPTIMA, Op.DISTRIBUTION):
        return ""
    context = Expander(symbols, math.inf if wick else 2, is_continuous=False)
    with use_budget(budget), suppress(UnsupportedExpressionError, RecursionError):
        left, right = context.expand_sides(claim.left, claim.right)
        difference = (left - right).map(context.algebra.rules.reduce_entry)
        atoms = (context.algebra.atoms.get_atom(tensor) for tensor, _ in difference.iter_factors())
        is_polynomial = not any(atom and atom.dependencies for atom in atoms)
        if is_polynomial and 0 < sum(map(len, difference)) < sum(map(len, [*left, *right])):
            return Unparser(context).format_matrix(difference)
    return ""


def _has_complex_types(claim: Claim, symbols: SymbolTable) -> bool:
    declarations, assumptions = symbols.get_required_declarations(*claim.nodes)
    nodes = (node for statement in (claim, *assumptions) for node in statement.nodes)
    ops = symbols.get_dependencies(*nodes).ops | {d.body.text for d in declarations}
    return not COMPLEX_OPS.isdisjoint(ops)


def _prove_relation(claim: Claim, context: ExpansionContext) -> bool:
    for assumption in context.symbols.get_required_declarations(*claim.nodes)[1]:
        declarations.record_assumption(context, assumption)
    if claim.varying_symbols:
        return _prove_up_to_constant(claim, context)
    if claim.left.op == Op.DISTRIBUTION:
        return all(_prove_equal(context, *pair) for pair in zip(claim.left.args, claim.right.args))
    return _prove_equal(context, claim.left, claim.right)


def _prove_equal(context: ExpansionContext, left: Node, right: Node) -> bool:
    algebra, (a, b) = context.algebra, context.expand_sides(left, right)
    if a == b:
        return True
    inverses = [x for x in algebra.atoms.values() if x.op == "inv" and not x.tensor.sizes]
    for atom in inverses:  # inv(A) = B follows from A @ B = I
        inverse, identity = atom.value, Matrix.identity(atom.shape[0])
        if inverse in (a, b) and algebra.are_equal(
            atom.args[0] @ (b if a == inverse else a), identity
        ):
            return True
    if algebra.are_equal(a, b):
        return True
    # A determinant or an inverse may have needed an inverse that occurs only later in the claim.
    should_retry = len(inverses) + any(atom.op == "det" for atom in algebra.atoms.values()) > 1
    return should_retry and algebra.are_equal(*context.bind({}).expand_sides(left, right))


def _prove_up_to_constant(claim: Claim, context: ExpansionContext) -> bool:
    """Return whether the difference or the ratio of the sides is the same at a second point."""
    second: dict[str, Matrix] = {}
    for name in claim.varying_symbols:
        second |= declarations.make_symbol_values(context, context.symbols[name.text], suffix="′")
    a, b = context.expand_sides(claim.left, claim.right)
    other_a, other_b = context.bind(second).expand_sides(claim.left, claim.right)
    equal, zero = context.algebra.are_equal, Matrix.full(0, *a.shape)
    if claim.relation is Relation.UP_TO_CONSTANT:
        return equal(a - b, other_a - other_b)
    return equal(other_a.kron(b), other_b.kron(a)) and not (equal(a, zero) or equal(b, zero))
