"""Logarithms, powers and special functions of scalars.

Invariant: the atom "log" is the logarithm of the modulus of an irreducible polynomial. Every root,
power and modulus is an exponential of a sum of these, so no identity crosses a branch cut.
"""

import math
from collections.abc import Iterable, Iterator

from ..tensor.budget import consume_budget, require
from ..tensor.matrix import Matrix
from ..tensor.polynomial import HALF, IMAGINARY_UNIT, ONE, Polynomial
from .factoring import factor_polynomial
from .state import Algebra


def log(algebra: Algebra, x: Polynomial) -> Polynomial:
    """Return log(x). Without complex types this presupposes x >= 0, which is recorded."""
    if not algebra.is_real(x) or (algebra.has_complex_types and algebra.signs.get_sign(x) <= 0):
        return algebra.make_atom("complex log", [Matrix.from_scalar(x)], is_real=False).value
    signs = algebra.signs
    require(signs.get_sign(x) >= 0, "it takes the logarithm or root of a negative number")
    factors = list(_factor_rational(algebra, x))
    odd = [(base, signs.get_sign(base)) for base, count in factors if count % 2]
    unknown_signs = [base for base, sign in odd if not sign]
    others = (base for base, count in factors if count > 0 and base not in unknown_signs)
    # If the other factors are non-zero, x >= 0 determines the one unknown sign.
    is_fixed = x.is_closed and signs.random.isdisjoint(
        algebra.atoms.get_dependencies(x.iter_factors())
    )
    if len(unknown_signs) == 1 and is_fixed and all(map(signs.is_nonzero, others)):
        signs.nonnegative.append(unknown_signs[0].scale(math.prod(sign or 1 for _, sign in odd)))
    return _log_modulus(algebra, factors)


def modulus(algebra: Algebra, x: Polynomial) -> Polynomial:
    return algebra.exp(_log_modulus(algebra, _factor_rational(algebra, x))) if x else x


def may_have_kink(algebra: Algebra, x: Polynomial, is_modulus: bool) -> bool:
    """Return whether |x|, or a root of `x`, takes the modulus of a factor of unknown sign."""
    return any(
        (is_modulus or count % 2 == 0) and not algebra.signs.get_sign(base)
        for base, count in _factor_rational(algebra, x)
    )


def _factor_rational(algebra: Algebra, x: Polynomial) -> Iterator[tuple[Polynomial, int]]:
    """Yield powers whose product is `x`, with its denominators factored too."""
    numerator, denominator = algebra.split_fraction(x)
    numerator = algebra.rules.reduce_entry(numerator)
    numerator = min(numerator, algebra.merge_exponentials(numerator), key=len)
    require(numerator, "it takes the logarithm of zero")
    for base, multiplicity in denominator:
        yield from (
            (part, -multiplicity * count) for part, count in _factor_rational(algebra, base)
        )
    yield from factor_polynomial(numerator)


def _log_modulus(algebra: Algebra, factors: Iterable[tuple[Polynomial, int]]) -> Polynomial:
    return Polynomial.sum(_log_factor(algebra, base).scale(count) for base, count in factors)


def _log_factor(algebra: Algebra, x: Polynomial) -> Polynomial:
    """Return log|x| for an irreducible `x`. It shares an atom with -x and their conjugates."""
    network = tuple(x.iter_factors()) if len(x) == 1 else ()
    if network == IMAGINARY_UNIT or x == Polynomial.from_number(-1):
        return Polynomial()
    if network and (exponent := algebra.atoms.match_argument("exp", network)):
        return (exponent + exponent.conj()).scale(HALF)
    conjugates = [x] if x == x.conj() else [x, x.conj()]
    forms = [Matrix.from_scalar(y.scale(sign)) for y in conjugates for sign in (1, -1)]
    existing = next((form for form in forms if algebra.find_atom("log", [form])), forms[0])
    return algebra.make_atom("log", [existing]).value


def power(algebra: Algebra, base: Polynomial, exponent: Polynomial) -> Polynomial:
    if exponent.is_integer:
        return algebra.integer_power(base, int(exponent.constant))
    if not base and exponent.is_constant and exponent.constant > 0:
        return base
    if exponent.is_constant or algebra.signs.get_sign(base) > 0:
        return algebra.exp(exponent * log(algebra, base))
    # A negative base has a power whenever the exponent is an integer, but no logarithm.
    count, rest = algebra.signs.split_exponent(exponent)
    args = [Matrix.from_scalar(base), Matrix.from_scalar(rest)]
    is_real = algebra.is_real(base, rest) and not algebra.has_complex_types
    return algebra.make_atom("**", args, is_real=is_real).value * base**count


def normal_cdf(algebra: Algebra, x: Polynomial) -> Polynomial:
    if algebra.is_zero(x):
        return Polynomial.from_number(HALF)
    if algebra.find_atom("Phi", [Matrix.from_scalar(-x)]):
        return ONE - algebra.make_scalar_atom("Phi", -x)
    return algebra.make_scalar_atom("Phi", x)


def digamma(algebra: Algebra, x: Polynomial) -> Polynomial:
    """Return digamma(x), shifting the constant term by digamma(x + 1) = digamma(x) + 1/x."""
    consume_budget(50)
    lower_bound = 0 if x.is_constant else -100
    require(lower_bound < x.constant < 100, "the argument of digamma is out of range")
    if x.constant > 1:
        return digamma(algebra, x - ONE) + algebra.reciprocal(x - ONE)
    if x.constant <= 0:
        return digamma(algebra, x + ONE) - algebra.reciprocal(x)
    return algebra.make_scalar_atom("digamma", x)


def gamma(algebra: Algebra, x: Polynomial) -> Polynomial:
    """Return Gamma(x), shifting the constant term into (0, 1] by Gamma(x + 1) = x Gamma(x)."""
    consume_budget(50)
    lower_bound = 0 if x.is_constant else -100
    require(lower_bound < x.constant < 100, "the argument of Gamma is out of range")
    if not algebra.signs.equated.isdisjoint(algebra.atoms.get_dependencies(x.iter_factors())):
        return algebra.make_scalar_atom("Gamma", x)  # the shifted argument may be a pole
    if x.constant > 1:
        return (x - ONE) * gamma(algebra, x - ONE)
    if x.constant <= 0:
        return gamma(algebra, x + ONE) * algebra.reciprocal(x)
    return ONE if x == ONE else algebra.make_scalar_atom("Gamma", x)
