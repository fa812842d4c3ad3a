"""Decide whether a term is positive, as a non-negative combination of known facts.

The order is entrywise for a column, and the Loewner order for a square matrix. A term that is not
real, or not Hermitian, has no sign.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum
from fractions import Fraction
from itertools import combinations, permutations
from typing import NamedTuple

from ..language.builtins import DISTRIBUTIONS, TYPES
from ..language.signatures import Sign
from ..language.tree import Op
from .inliner import PERMUTATION, make_block_matrix
from .terms import ONE, Term, TermTable


class Positivity(IntEnum):
    """What is known about the sign of a term; the weaker of two is their minimum."""

    UNKNOWN = 0
    NONNEGATIVE = 1
    POSITIVE = 2


UNKNOWN, NONNEGATIVE, POSITIVE = Positivity


class Fact(NamedTuple):
    """A term and its positivity."""

    term: Term
    positivity: Positivity


DECLARED_POSITIVITY = {
    name: {Sign.ANY: UNKNOWN, Sign.SEMIDEFINITE: NONNEGATIVE}.get(spec.sign, POSITIVE)
    for name, spec in (TYPES | DISTRIBUTIONS).items()
}
_NONSINGULAR_OPS = ("inv", "exp", "expm", "chol", "dft", "Tvec", "unitary", Op.IMAGINARY_UNIT)


class Order(ABC):
    """The hypotheses of one claim, and the facts that each kind of term contributes."""

    def __init__(self, table: TermTable) -> None:
        self.table = table
        self._hypotheses = defaultdict[Term, list[Fact]](list)  # by each of their summands
        self._facts: dict[Term, list[Fact]] = {}
        self._positivities: dict[Term, Positivity] = {}

    def add_hypothesis(self, term: Term, positivity: Positivity) -> None:
        if positivity is POSITIVE and self.is_integer(term):
            term, positivity = self.table.subtract_terms(term, ONE), NONNEGATIVE
        for _, summand in term.summands:
            self._hypotheses[summand].append(Fact(term, positivity))
        self._facts.clear()
        self._positivities.clear()
        if positivity and term.op == Op.BLOCK and len(term.args) == len(term.args[0].args):
            self._add_block_hypotheses([row.args for row in term.args], positivity)

    def _add_block_hypotheses(self, rows: list[tuple[Term, ...]], positivity: Positivity) -> None:
        """Add the principal submatrices and the Schur complements of a positive block matrix."""
        if not all(row[i].is_square for i, row in enumerate(rows)):
            return
        for kept in combinations(range(len(rows)), len(rows) - 1):
            blocks = [[rows[i][k] for k in kept] for i in kept]
            if blocks:
                minor = make_block_matrix(self.table, blocks) if blocks[1:] else blocks[0][0]
                self.add_hypothesis(minor, positivity)
        for i, k in permutations(range(len(rows)), 2):
            self.add_hypothesis(self._make_schur_complement(rows, i, k), positivity)

    def _make_schur_complement(self, rows: list[tuple[Term, ...]], i: int, k: int) -> Term:
        table = self.table
        product = table.multiply_matrices(rows[k][i], table.invert_term(rows[i][i]), rows[i][k])
        return table.subtract_terms(rows[k][k], product)

    def is_integer(self, term: Term) -> bool:
        match term.op, term.args:
            case Op.ADD | Op.MULTIPLY | "max" | "min", args:
                is_integral = all(c.denominator == 1 for c in term.coefficients)
                return is_integral and all(map(self.is_integer, args))
            case Op.INDEX, (vector, *_):
                return vector.op == PERMUTATION
        return term is ONE or (term.op in TYPES and TYPES[term.op].is_integer)

    def compare_terms(self, low: Term, high: Term) -> Positivity:
        """Return the positivity of `high - low`."""
        if Op.INFINITY in (high.op, self.table.scale_term(-1, low).op):
            return POSITIVE if low is not high and low.is_real and high.is_real else UNKNOWN
        return self.get_positivity(self.table.subtract_terms(high, low))

    def get_positivity(self, term: Term) -> Positivity:
        if term not in self._positivities:
            self._positivities[term] = UNKNOWN  # a hypothesis can lead back to `term`
            positivity = self._eliminate_summands(term, ())
            if positivity is not POSITIVE and (expanded := self._expand_term(term)) is not term:
                positivity = max(positivity, self.get_positivity(expanded))
            self._positivities[term] = positivity
        return self._positivities[term]

    def _eliminate_summands(self, term: Term, used_facts: tuple[Fact, ...]) -> Positivity:
        """Cancel the newest summand of `term` with each fact that bounds it, in turn."""
        if (constant := term.constant) is not None:
            return Positivity((constant >= 0) + (constant > 0))
        (coefficient, summand), result = term.summands[-1], UNKNOWN
        for fact in (*self._get_facts(summand), *self._hypotheses[summand]):
            weight = next((c for c, t in fact.term.summands if t is summand), 0)
            if fact.positivity and weight * coefficient > 0 and fact not in used_facts:
                summands = (1, term), (-Fraction(coefficient) / weight, fact.term)
                rest = self.table.combine_terms(summands, term.shape)
                if positivity := self._eliminate_summands(rest, (*used_facts, fact)):
                    result = max(result, positivity, fact.positivity)
                if result is POSITIVE:
                    break
        return result

    def _expand_term(self, term: Term) -> Term:
        """Return a term of the same sign, with a factor cancelled or a product expanded."""
        table, summands = self.table, term.summands
        for _, summand in summands if len(summands) > 1 else ():
            for factor in summand.get_factors(Op.MULTIPLY):
                if factor.op == "inv" and factor.is_scalar and self.get_positivity(factor):
                    products = ((c, table.multiply_terms(factor.args[0], t)) for c, t in summands)
                    return table.combine_terms(products, term.shape)
        factor_sets = [summand.get_factors(Op.MULTIPLY) for _, summand in summands]
        for factor in factor_sets[0] if len(summands) > 1 else ():
            is_common = factor.is_scalar and all(factor in factors for factors in factor_sets)
            if is_common and self.get_positivity(factor) is POSITIVE:
                quotients = (
                    (c, table.multiply_terms(table.invert_term(factor), t)) for c, t in summands
                )
                return table.combine_terms(quotients, term.shape)
        for coefficient, summand in summands:
            if (expanded := self._distribute_product(summand)) is not summand:
                change = (1, term), (coefficient, expanded), (-coefficient, summand)
                return table.combine_terms(change, term.shape)
        return term

    def _distribute_product(self, term: Term) -> Term:
        for i, factor in enumerate(term.args if term.op in (Op.MULTIPLY, Op.MATMUL) else ()):
            if (expanded := self._distribute_product(factor)).op == Op.ADD:
                before, after = term.args[:i], term.args[i + 1 :]
                products = (
                    (c, self.table.make_call(term.op, (*before, summand, *after), term.shape))
                    for c, summand in expanded.summands
                )
                return self.table.combine_terms(products, term.shape)
        return term

    def is_nonsingular(self, term: Term) -> bool:
        """Return whether the square `term` is invertible for all values."""
        if term.op in _NONSINGULAR_OPS or (term.op == "orthonormal" and term.is_square):
            return True
        factors = get_determinant_factors(term)
        if factors and all(map(self.is_nonsingular, factors)):
            return True
        return POSITIVE in (self.get_positivity(self.table.scale_term(c, term)) for c in (1, -1))

    def _get_facts(self, term: Term) -> list[Fact]:
        if term not in self._facts:
            self._facts[term] = []  # a hypothesis can lead back to `term`
            self._facts[term] = [*self._generate_facts(term)]
        return self._facts[term]

    @abstractmethod
    def _generate_facts(self, term: Term) -> Iterator[Fact]:
        """Yield facts in which `term`, which is not a sum, is a summand."""


def get_determinant_factors(term: Term) -> tuple[Term, ...]:
    """Return square terms such that `term` is invertible if they all are, or no terms."""
    factors: tuple[Term, ...] = ()
    match term.op, term.args:
        case (Op.MULTIPLY | Op.MATMUL | "kron", _) | (Op.ADD, (_,)):
            factors = term.args
        case Op.ADJOINT | Op.TRANSPOSE | Op.POWER | "conj" | "det" | "abs" | "sqrt" | "Prod", args:
            factors = args[:1]
        case Op.BLOCK, rows if len(rows) == len(rows[0].args):
            pairs = [*combinations(range(len(rows)), 2)]
            is_lower = all(rows[i].args[k].is_zero for i, k in pairs)
            if is_lower or all(rows[k].args[i].is_zero for i, k in pairs):
                factors = tuple(row.args[i] for i, row in enumerate(rows))
    return factors if all(factor.is_square for factor in factors) else ()
