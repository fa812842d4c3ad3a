"""Decide whether an expectation exists, from a polynomial bound on its integrand.

Each random variable contributes one independent noise, so the mean of the bound is finite if each
noise has a moment of its degree.
"""

import math
from collections import Counter
from collections.abc import Iterable
from fractions import Fraction
from functools import reduce
from operator import or_

from ..language.builtins import DISTRIBUTIONS, EXPECTATIONS, FUNCTIONS, TYPES
from ..language.signatures import Smoothness
from ..language.tree import Op
from .inliner import PART
from .order import POSITIVE, Order
from .terms import ONE, AnalysisError, Term

Degrees = Counter[Term]  # in each random variable or its inverse; the total degree is at `ONE`

_ANY_DEGREE = 10**9  # a bound of this degree needs every moment
_PRODUCT_OPS = (Op.MULTIPLY, Op.MATMUL, "had", "kron")
_SUBLINEAR_OPS = {PART, "abs", "norm", "sqrt", "chol", "max", "min", "clip", "indicator", "Phi"}
_POLYNOMIAL_OPS = {"det", "Prod", "Pairings", "Perms"}
_DERIVATIVES = ("D", "grad")
_HEAVY_TAILED = ("anylaw", "canylaw", "student")
_BOUNDED = ("beta", "onehot", "binomial", "uniform")
_WISHART_FAMILY = ("gamma", "chi2", "wishart")


class Growth:
    """Bounds terms by polynomials in the random variables `names`, or raises `AnalysisError`."""

    def __init__(self, order: Order, names: frozenset[str]) -> None:
        self.order, self.table, self.names = order, order.table, names
        self._degrees: dict[Term, Degrees] = {}

    def has_moment(self, term: Term, order: int) -> bool:
        degrees = self._get_degrees(term)
        return all(self._has_noise_moment(key, order * degree) for key, degree in degrees.items())

    def _has_noise_moment(self, noise: Term, degree: int) -> bool:
        table = self.table
        match noise.op, noise.args:
            case "anylaw" | "canylaw", _:
                return degree <= 2
            case "student", (_, _, limit):
                pass
            case "inv", (Term(op="gamma", args=(limit, _)),):
                pass
            case "inv", (Term(args=(*_, dof), shape=(size, _)),):
                excess = table.subtract_terms(table.add_terms(dof, ONE), size)
                limit = table.scale_term(Fraction(1, 2), excess)
            case _:
                return True
        margin = self.order.compare_terms(table.make_number(degree), limit)
        return degree < _ANY_DEGREE and margin is POSITIVE

    def _is_random(self, *terms: Term) -> bool:
        return any(term.names & self.names for term in terms)

    def _get_degrees(self, term: Term) -> Degrees:
        if term not in self._degrees:
            self._degrees[term] = (
                self._compute_degrees(term) if self._is_random(term) else Degrees()
            )
        return self._degrees[term]

    def _get_max_degrees(self, terms: Iterable[Term], factor: int = 1) -> Degrees:
        degrees = reduce(or_, map(self._get_degrees, terms), Degrees())
        return Degrees({noise: factor * degree for noise, degree in degrees.items()})

    def _compute_degrees(self, term: Term) -> Degrees:
        op, args = term.op, term.args
        if op in DISTRIBUTIONS:
            return self._compute_variable_degrees(term)
        if op in _PRODUCT_OPS:
            return sum(map(self._get_degrees, args), Degrees())
        if op in _POLYNOMIAL_OPS or (op in TYPES and op != "density" and TYPES[op].allows_function):
            return self._get_max_degrees(args, _ANY_DEGREE)
        if op in _DERIVATIVES:
            if self._is_regular(term):
                return self._get_max_degrees(args, _ANY_DEGREE)
        elif op in _SUBLINEAR_OPS or (op in FUNCTIONS and FUNCTIONS[op].is_linear):
            return self._get_max_degrees(args)
        match op, args:
            case "sin" | "cos" | "phi", (a,) if a.is_real:
                return self._get_degrees(a)
            case ("N", (*points, cov)) | ("log", (Term(op="N", args=(*points, cov)),)):
                if not self._is_random(cov):
                    return self._get_max_degrees(points, 2)
            case "log", (Term(op="det", args=(a,)) | a,) if a.op in (*_WISHART_FAMILY, "beta"):
                if not self._is_random(*a.args):
                    return Degrees({term: 1, ONE: 1})  # it has all moments, but is not bounded
            case "inv", (a,) if a.op in _WISHART_FAMILY and not self._is_random(*a.args):
                return Degrees({term: 1, ONE: 1})
            case "inv" | "log", (a,) if self._is_bounded_below(a):
                return self._get_degrees(a)
            case "exp", (a,) if self._has_exponential_moments(a):
                return self._get_max_degrees(args, _ANY_DEGREE)
            case Op.POWER, (base, exponent) if not self._is_random(exponent):
                if self.order.get_positivity(exponent):
                    return self._get_max_degrees(
                        [base], math.ceil(exponent.constant or _ANY_DEGREE)
                    )
            case Op.GIVEN, (moment, condition) if moment.op in EXPECTATIONS:
                if not (
                    self._is_random(moment)
                    or any(t.op in _HEAVY_TAILED + _WISHART_FAMILY for t in term.walk())
                ):
                    return self._get_max_degrees([condition], _ANY_DEGREE)
        raise AnalysisError

    def _compute_variable_degrees(self, variable: Term) -> Degrees:
        noise, spec = Degrees({variable: 1, ONE: 1}), DISTRIBUTIONS[variable.op]
        if variable.name not in self.names:  # one outcome, whose parameters are random here
            raise AnalysisError
        if variable.op in _BOUNDED:
            return noise + self._get_max_degrees(variable.args)
        if spec.is_gaussian or variable.op in _HEAVY_TAILED:
            mean, cov, *others = variable.args
            if not self._is_random(*others):
                return self._get_degrees(mean) | (noise + self._get_degrees(cov))
        if self._is_random(*variable.args):
            raise AnalysisError
        return noise

    def _is_regular(self, term: Term) -> bool:
        """Return whether the bound on each random part of `term` extends to its derivatives."""
        calls = [part for part in term.walk() if self._is_random(part)]
        return not any(call.op in TYPES for call in calls) and all(
            (call.op != "inv" and FUNCTIONS[call.op].smoothness is Smoothness.SMOOTH)
            or (call.op, call.args[0].op) == ("log", "N")
            for call in calls
            if call.op in FUNCTIONS
        )

    def _is_bounded_below(self, term: Term) -> bool:
        """Return whether `term` is a positive constant plus a non-negative random term."""
        summands = ((c, t) for c, t in term.summands if not self._is_random(t))
        bound = self.table.combine_terms(summands, term.shape)
        is_positive = self.order.get_positivity(bound) is POSITIVE
        return is_positive and bool(self.order.compare_terms(bound, term))

    def _has_exponential_moments(self, exponent: Term) -> bool:
        degrees = self._get_degrees(exponent)
        noises = (DISTRIBUTIONS.get(noise.op) for noise in degrees if noise is not ONE)
        is_light = all(spec and (spec.is_gaussian or spec.name in _BOUNDED) for spec in noises)
        is_negative = self.order.get_positivity(self.table.scale_term(-1, exponent))
        return (is_light and degrees[ONE] <= 1) or bool(is_negative)
