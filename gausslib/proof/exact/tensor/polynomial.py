"""Sparse polynomials over the rationals, whose monomials are canonical tensor networks.

Invariant: every term is canonical and has a non-zero coefficient, so 0 has no terms.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction

from .budget import Budget, UnsupportedExpressionError, consume_budget, use_budget
from .network import (
    Factor,
    ScalarPowers,
    Tensor,
    TensorNetwork,
    Term,
    canonicalize_network,
    conjugate_factor,
    rename_indices,
)

Rational = int | Fraction

MAX_FACTORS = 100  # in one term
MAX_BITS = 4000  # of a coefficient
HALF = Fraction(1, 2)
IMAGINARY_UNIT: TensorNetwork = ((Tensor("√-1"), ()),)
DUAL_UNIT = "ε#"  # name prefix of the dual units, whose squares are 0

_CONSTANT_TERM = Term()
_INDEX_SHIFT = 100_000  # added to summed indices, so that two networks share none


class Polynomial:
    """An entry of a matrix. It is constant along any free index that it does not contain."""

    __slots__ = ("terms",)

    def __init__(self, terms: Iterable[tuple[Term, Rational]] = ()) -> None:
        total: dict[Term, Rational] = {}
        for term, c in terms:
            previous = total.get(term)
            total[term] = c if previous is None else previous + c
        consume_budget(len(total))
        self.terms = total if all(total.values()) else {t: c for t, c in total.items() if c}

    @staticmethod
    def from_number(c: Rational) -> Polynomial:
        return Polynomial([(_CONSTANT_TERM, _check_coefficient(c))])

    @staticmethod
    def from_name(name: str) -> Polynomial:
        """Return the real scalar symbol `name`."""
        return Polynomial.from_factors((Tensor(name), ()))

    @staticmethod
    def from_factors(*factors: Factor) -> Polynomial:
        return ONE.reindex_and_multiply({}, factors)

    @staticmethod
    def from_powers(scalars: Iterable[tuple[TensorNetwork, int]], c: Rational = 1) -> Polynomial:
        return ONE.reindex_and_multiply({}, (), tuple(scalars), c)

    @staticmethod
    def sum(parts: Iterable[Polynomial]) -> Polynomial:
        nonzero = [part for part in parts if part.terms]
        if len(nonzero) == 1:
            return nonzero[0]
        return Polynomial([item for part in nonzero for item in part.terms.items()])

    def __iter__(self) -> Iterator[tuple[Term, Rational]]:
        return iter(self.terms.items())

    def __len__(self) -> int:
        return len(self.terms)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self.terms == other.terms

    def __add__(self, other: Polynomial) -> Polynomial:
        return Polynomial([*self.terms.items(), *other.terms.items()])

    def __neg__(self) -> Polynomial:
        return Polynomial([(term, -c) for term, c in self.terms.items()])

    def __sub__(self, other: Polynomial) -> Polynomial:
        return self + -other

    def __mul__(self, other: Polynomial) -> Polynomial:
        if self is ONE:
            return other
        if self.is_constant:
            return other.scale(self.constant)
        if other.is_constant:
            return self.scale(other.constant)
        return Polynomial.sum(
            other.reindex_and_multiply({}, term.free_part, term.scalars, c) for term, c in self
        )

    def __pow__(self, count: int) -> Polynomial:
        result = self if count else ONE
        for _ in range(count - 1):
            result *= self
        return result

    def scale(self, multiplier: Rational) -> Polynomial:
        if multiplier == 1:
            return self
        return Polynomial([(term, _multiply_coefficients(c, multiplier)) for term, c in self])

    def reindex_and_multiply(
        self,
        index_map: Mapping[int, int],
        factors: TensorNetwork = (),
        scalars: ScalarPowers = (),
        multiplier: Rational = 1,
    ) -> Polynomial:
        """Rename the free indices by `index_map`, and multiply by the other arguments."""
        if not (factors or scalars) and self.is_closed:
            return self.scale(multiplier)
        terms = []
        for (own_scalars, free_part), c in self.terms.items():
            length = len(factors) + len(free_part)
            consume_budget(4 + len(scalars) + len(own_scalars) + length * (4 + length // 4))
            if length > MAX_FACTORS:
                raise UnsupportedExpressionError(f"a term exceeds {MAX_FACTORS} factors")
            count, new_scalars = 1, scalars
            if factors or (free_part and index_map):
                network = factors + rename_indices(free_part, index_map, _INDEX_SHIFT)
                count, (closed_parts, free_part) = canonicalize_network(network)
                new_scalars += closed_parts
            sign, powers = _multiply_powers(own_scalars, new_scalars)
            if multiplier != 1 or count * sign != 1:
                c = _multiply_coefficients(c, _multiply_coefficients(multiplier, count * sign))
            terms.append((Term(powers, free_part), c))
        return Polynomial(terms)

    def conj(self) -> Polynomial:
        if all(a.is_real and a != IMAGINARY_UNIT[0][0] for a, _ in self.iter_factors()):
            return self
        terms = []
        for term, c in self:
            consume_budget(10 * len(term.scalars) + 5 * len(term.free_part))
            scalars = sorted(
                (_conjugate_network(s).scalars[0][0], power) for s, power in term.scalars
            )
            sign = -1 if (IMAGINARY_UNIT, 1) in scalars else 1
            terms.append(
                (Term(tuple(scalars), _conjugate_network(term.free_part).free_part), sign * c)
            )
        return Polynomial(terms)

    def iter_factors(self) -> Iterator[Factor]:
        for term in self.terms:
            yield from term.free_part
            for scalar, _ in term.scalars:
                yield from scalar

    def get_names(self) -> list[str]:
        return [tensor.name for tensor, _ in self.iter_factors()]

    def get_scalars(self) -> list[TensorNetwork]:
        return sorted({scalar for term in self.terms for scalar, _ in term.scalars})

    def split_terms(self) -> list[Polynomial]:
        return [Polynomial([item]) for item in self]

    def group_by_power(self, scalar: TensorNetwork) -> dict[int, Polynomial]:
        """Return the coefficient of each power of `scalar`."""
        groups: dict[int, list[tuple[Term, Rational]]] = {}
        for term, c in self:
            powers = dict(term.scalars)
            group = groups.setdefault(powers.pop(scalar, 0), [])
            group.append((Term(tuple(powers.items()), term.free_part), c))
        return {power: Polynomial(group) for power, group in groups.items()}

    def group_by_network(self) -> dict[TensorNetwork, Polynomial]:
        """Return the scalar coefficient of each network with free indices."""
        groups: dict[TensorNetwork, list[tuple[Term, Rational]]] = {}
        for term, c in self:
            groups.setdefault(term.free_part, []).append((Term(term.scalars), c))
        return {network: Polynomial(group) for network, group in groups.items()}

    @property
    def constant(self) -> Rational:
        return self.terms.get(_CONSTANT_TERM, 0)

    @property
    def is_constant(self) -> bool:
        return len(self.terms) == (_CONSTANT_TERM in self.terms)

    @property
    def is_integer(self) -> bool:
        return self.is_constant and self.constant.denominator == 1

    @property
    def is_closed(self) -> bool:
        """Whether it contains no row, column or bound index."""
        return not any(term.free_part for term in self.terms)


def _check_coefficient(c: Rational) -> Rational:
    numerator, denominator = c.as_integer_ratio()
    if numerator.bit_length() + denominator.bit_length() > MAX_BITS:
        raise UnsupportedExpressionError(f"a coefficient exceeds {MAX_BITS} bits")
    return numerator if denominator == 1 else c  # int arithmetic is much faster


def _multiply_coefficients(a: Rational, b: Rational) -> Rational:
    return a if b == 1 else _check_coefficient(b if a == 1 else a * b)


def _conjugate_network(network: TensorNetwork) -> Term:
    return canonicalize_network(tuple(map(conjugate_factor, network)))[1]


def _multiply_powers(canonical: ScalarPowers, others: ScalarPowers) -> tuple[int, ScalarPowers]:
    """Return the product of both arguments as a sign (or 0) and one power of each scalar."""
    if not others:
        return 1, canonical
    total, sign = dict(canonical), 1
    for scalar, power in others:
        power += total.pop(scalar, 0)
        if scalar == IMAGINARY_UNIT:
            sign, power = sign * (1, 1, -1, -1)[power % 4], power % 2
        if abs(power) > MAX_FACTORS:
            raise UnsupportedExpressionError(f"an exponent exceeds {MAX_FACTORS}")
        if power > 1 and scalar[0][0].name.startswith(DUAL_UNIT):
            return 0, ()
        if power:
            total[scalar] = power
    return sign, tuple(sorted(total.items()))


with use_budget(Budget(math.inf)):
    ONE = Polynomial.from_number(1)
    PI = Polynomial.from_name("π")
    J = Polynomial.from_factors(*IMAGINARY_UNIT)
