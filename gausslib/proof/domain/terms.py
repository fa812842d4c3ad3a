"""Interned terms: expressions without definitions, with sums and products in a canonical form."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction

from ..language.builtins import COMPLEX_OPS, DISTRIBUTIONS, FUNCTIONS, TYPES
from ..language.tree import Op

Coefficient = int | Fraction

MAX_OPERATIONS = 20_000  # of one analysis
IDENTITY = "I"  # has ones on its diagonal, and may be rectangular

_MAX_EXPANDED_POWER = 8
_MAX_COEFFICIENT_BITS = 4000
_REAL_OPS = {
    "abs",
    "norm",
    "re",
    "im",
    "rank",
    "max",
    "min",
    "clip",
    "N",
    *TYPES,
    *DISTRIBUTIONS,
} - COMPLEX_OPS
_ZERO_PRESERVING_OPS = {op for op, spec in FUNCTIONS.items() if spec.is_linear} - {Op.BLOCK, Op.ROW}


class AnalysisError(Exception):
    """The analysis cannot continue."""


@dataclass(eq=False, slots=True)
class Term:
    """An operation, or a symbol whose `op` is its type or distribution. Equal terms are identical.

    The `args` of a symbol are those of its type or distribution, and then those of its call.
    """

    op: str
    args: tuple[Term, ...] = ()
    shape: Shape = field(init=False, repr=False)
    name: str = ""
    coefficients: tuple[Coefficient, ...] = ()  # of a sum, one for each argument
    index: int = 0  # in order of creation, so it exceeds those of the arguments
    is_real: bool = True
    names: frozenset[str] = frozenset()  # of all symbols in the term

    @property
    def is_scalar(self) -> bool:
        return self.shape[0] is ONE and self.shape[1] is ONE

    @property
    def is_square(self) -> bool:
        return self.shape[0] is self.shape[1]

    @property
    def is_zero(self) -> bool:
        return self.op == Op.ADD and not self.args

    @property
    def summands(self) -> list[tuple[Coefficient, Term]]:
        return [*zip(self.coefficients, self.args)] if self.op == Op.ADD else [(1, self)]

    @property
    def constant(self) -> Coefficient | None:
        """The value of a rational number."""
        summands = self.summands
        return sum(c for c, _ in summands) if all(t is ONE for _, t in summands) else None

    def get_factors(self, op: str) -> tuple[Term, ...]:
        return self.args if self.op == op else (self,)

    def walk(self) -> Iterator[Term]:
        """Yield each distinct subterm once."""
        pending, visited = [self], {self}
        while pending:
            yield (term := pending.pop())
            pending += [arg for arg in dict.fromkeys(term.args) if arg not in visited]
            visited.update(term.args)


Shape = tuple[Term, Term]
ONE = Term(IDENTITY)
SCALAR = ONE.shape = ONE, ONE


class TermTable:
    """Constructs and interns the terms of one analysis, and counts its operations."""

    def __init__(self) -> None:
        self.operation_count = 0
        self._terms: dict[tuple[object, ...], Term] = {}
        self._adjoints: dict[Term, Term] = {}

    def consume_operations(self, count: int) -> None:
        self.operation_count += count
        if self.operation_count > MAX_OPERATIONS:
            raise AnalysisError

    def intern_term(
        self,
        op: str,
        args: tuple[Term, ...],
        shape: Shape,
        name: str = "",
        coefficients: tuple[Coefficient, ...] = (),
    ) -> Term:
        self.consume_operations(1 + len(args) // 4)
        key = op, args, shape, name, coefficients
        if key not in self._terms:
            is_real = op in _REAL_OPS or (op not in COMPLEX_OPS and all(a.is_real for a in args))
            names = frozenset([name] if name else []).union(*(arg.names for arg in args))
            term = Term(op, args, name, coefficients, len(self._terms) + 1, is_real, names)
            term.shape, self._terms[key] = shape, term
        return self._terms[key]

    def make_call(self, op: str, args: tuple[Term, ...], shape: Shape) -> Term:
        """Return the term for a built-in function other than a sum."""
        match op, args:
            case Op.MULTIPLY, _:
                return self.multiply_terms(*args)
            case Op.MATMUL, _:
                return self.multiply_matrices(*args)
            case Op.DIVIDE, (a, b):
                return self.multiply_terms(a, self.invert_term(b))
            case "inv", (a,):
                return self.invert_term(a)
            case "I", _:
                return self.make_identity(shape)
            case "zeros", _:
                return self.combine_terms([], shape)
            case Op.ADJOINT | Op.TRANSPOSE, (a,) if a.is_real or op == Op.ADJOINT:
                return self.make_adjoint(a)
            case "conj", (a,) if a.is_real or a.is_scalar:
                return a if a.is_real else self.make_adjoint(a)
            case Op.POWER, (a, Term(constant=int(count))) if 0 < abs(count) <= _MAX_EXPANDED_POWER:
                multiply = self.multiply_terms if a.is_scalar else self.multiply_matrices
                return multiply(*[a if count > 0 else self.invert_term(a)] * abs(count))
            case _, (a, *_) if a.is_zero and op in _ZERO_PRESERVING_OPS:
                return self.combine_terms([], shape)
        return self.intern_term(op, args, shape)

    def make_number(self, value: Coefficient) -> Term:
        return self.combine_terms([(value, ONE)], SCALAR)

    def make_identity(self, shape: Shape) -> Term:
        return ONE if shape == SCALAR else self.intern_term(IDENTITY, (), shape)

    def combine_terms(self, summands: Iterable[tuple[Coefficient, Term]], shape: Shape) -> Term:
        totals = defaultdict[Term, Coefficient](int)
        for factor, summand in summands:
            for coefficient, term in summand.summands:
                totals[term] += factor * coefficient
        terms = tuple(sorted((t for t in totals if totals[t]), key=lambda t: t.index))
        coefficients = tuple(
            int(c) if c.denominator == 1 else c for c in map(totals.__getitem__, terms)
        )
        if any(
            c.numerator.bit_length() + c.denominator.bit_length() > _MAX_COEFFICIENT_BITS
            for c in coefficients
        ):
            raise AnalysisError
        if coefficients == (1,):
            return terms[0]
        return self.intern_term(Op.ADD, terms, shape, coefficients=coefficients)

    def add_terms(self, *terms: Term) -> Term:
        """Return the sum, to which a literal 0 does not give its shape."""
        shape = next((term.shape for term in terms if not term.is_scalar), SCALAR)
        return self.combine_terms(((1, term) for term in terms), shape)

    def scale_term(self, factor: Coefficient, term: Term) -> Term:
        return term if factor == 1 else self.combine_terms([(factor, term)], term.shape)

    def subtract_terms(self, a: Term, b: Term) -> Term:
        return self.combine_terms([(1, a), (-1, b)], b.shape if a.is_zero else a.shape)

    def multiply_terms(self, *terms: Term) -> Term:
        """Return the product of scalars and at most one matrix, which comes last."""
        if len(terms) < 2:
            return terms[0] if terms else ONE
        coefficient, scalars, matrices = _split_factors(terms)
        if len(matrices) > 1:
            raise AnalysisError
        for scalar in [s for s in scalars if s.op == "inv"]:
            if scalar.args[0] in scalars:
                scalars.remove(scalar)
                scalars.remove(scalar.args[0])
        factors = (*sorted(scalars, key=lambda t: t.index), *matrices) or (ONE,)
        product = self._join_factors(Op.MULTIPLY, factors, factors[-1].shape)
        return self.scale_term(coefficient, product)

    def multiply_matrices(self, *terms: Term) -> Term:
        coefficient, scalars, matrices = _split_factors(terms)
        chain: list[Term] = []
        for factor in (f for matrix in matrices for f in matrix.get_factors(Op.MATMUL)):
            if chain and _are_inverses(chain[-1], factor):
                chain.pop()
            elif not (factor.op == IDENTITY and factor.is_square):
                chain.append(factor)
        shape = terms[0].shape[0], terms[-1].shape[1]
        product = self._join_factors(Op.MATMUL, tuple(chain) or (self.make_identity(shape),), shape)
        return self.scale_term(coefficient, self.multiply_terms(*scalars, product))

    def _join_factors(self, op: str, factors: tuple[Term, ...], shape: Shape) -> Term:
        return self.intern_term(op, factors, shape) if len(factors) > 1 else factors[0]

    def invert_term(self, term: Term) -> Term:
        match term.op, term.summands:
            case Op.ADD, [(coefficient, summand)]:
                return self.scale_term(1 / Fraction(coefficient), self.invert_term(summand))
            case Op.MULTIPLY, _:
                return self.multiply_terms(*map(self.invert_term, term.args))
            case "inv", _:
                return term.args[0]
        return term if term.op == IDENTITY else self.intern_term("inv", (term,), term.shape)

    def make_adjoint(self, term: Term) -> Term:
        if term not in self._adjoints:
            self._adjoints[term] = self._compute_adjoint(term)
        return self._adjoints[term]

    def _compute_adjoint(self, term: Term) -> Term:
        shape = term.shape[1], term.shape[0]
        if (term.is_scalar and term.is_real) or _is_hermitian(term):
            return term
        match term.op:
            case Op.ADJOINT:
                return term.args[0]
            case Op.ADD:
                return self.combine_terms(
                    ((c, self.make_adjoint(t)) for c, t in term.summands), shape
                )
            case Op.MULTIPLY | Op.MATMUL | "inv" | "I":
                return self.make_call(term.op, (*map(self.make_adjoint, term.args[::-1]),), shape)
        return self.intern_term(Op.ADJOINT, (term,), shape)


def _split_factors(terms: Iterable[Term]) -> tuple[Coefficient, list[Term], list[Term]]:
    """Return the rational, the other scalar and the matrix factors of `terms`, each in order."""
    coefficient: Coefficient = 1
    factors: list[Term] = []
    for term in terms:
        if len(summands := term.summands) == 1:
            ((factor, term),) = summands
            coefficient *= factor
        coefficient *= not term.is_zero
        factors += (f for f in term.get_factors(Op.MULTIPLY) if f is not ONE)
    return coefficient, [f for f in factors if f.is_scalar], [f for f in factors if not f.is_scalar]


def _are_inverses(a: Term, b: Term) -> bool:
    return (a.op == "inv" and a.args[0] is b) or (b.op == "inv" and b.args[0] is a)


def _is_hermitian(term: Term) -> bool:
    match term.op, term.args:
        case "Diag", (diagonal,):
            return diagonal.is_real
        case "Var" | "Cov", (_,):
            return True
        case Op.POWER, (base, exponent):
            return not base.is_scalar and _is_hermitian(base) and exponent.is_real
    return term.op == "wishart" or (term.op in TYPES and TYPES[term.op].is_hermitian)
