"""Interval arithmetic on real scalars, with `DIGIT_COUNT` digits and no limit on the exponent."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from mpmath import MPContext, MPIntervalContext

from ..language.errors import DomainError, PrecisionError, UnsupportedOperationError
from ..language.symbol_table import SymbolTable
from ..language.tree import Node, Op
from .budget import OperationBudget

Interval = Any  # an interval of `iv`, whose ends are `a` and `b`

DIGIT_COUNT = 80
_MAX_ARGUMENT = 1e60  # a function of a larger one may take unbounded time
_MAX_INTEGER = 1000  # of the number of terms of a series, or of an exponent of a negative base
_NODE_COST, _TRANSCENDENTAL_COST = 2, 8  # in operations

iv, mp = MPIntervalContext(), MPContext()
iv.dps, mp.dps = DIGIT_COUNT, DIGIT_COUNT + 10


def _validate_nonnegative(x: Interval, operation: str) -> Interval:
    if x.b < 0:
        raise DomainError(f"it takes {operation} of {format_interval(x)}")
    if x.a < 0:
        raise PrecisionError
    return x


def _validate_magnitude(x: Interval) -> Interval:
    if not abs(x).b < _MAX_ARGUMENT:
        raise PrecisionError
    return x


def _apply_increasing(function: Callable[[Any], Any], x: Interval) -> Interval:
    """Enclose a function that `iv` lacks, from its values at the higher precision of `mp`."""
    with mp.extraprec(2 * max(0, mp.mag(mp.mpf(abs(_validate_magnitude(x)).b)))):  # for x**2
        ends = [function(mp.mpf(end)) for end in (x.a, x.b)]
    return iv.mpf(ends) * (1 + iv.eps * iv.mpf([-1, 1]))


def _exp(x: Interval) -> Interval:
    return iv.exp(_validate_magnitude(x))


def _log(x: Interval, operation: str = "the logarithm") -> Interval:
    if not _validate_nonnegative(x, operation).a:
        raise PrecisionError
    return iv.log(x)


def _power(base: Interval, exponent: Interval) -> Interval:
    if iv.isint(exponent) and abs(exponent) <= _MAX_INTEGER:
        return base ** int(exponent)
    if base.a < 0 and mp.ceil(exponent.a) <= exponent.b:  # the exponent may be an integer
        raise PrecisionError
    return _exp(exponent * _log(base, "a fractional power"))


def _gamma(x: Interval) -> Interval:
    _log(x, "a factorial or the Gamma function")
    return iv.gamma(_validate_magnitude(x))


def _arcsin(x: Interval) -> Interval:
    if abs(x).a > 1:
        raise DomainError(f"it takes arcsin of {format_interval(x)}")
    if abs(x).b > 1:
        raise PrecisionError
    return _apply_increasing(mp.asin, x)


def _select_extremum(select: Callable[..., Any], x: Interval, y: Interval) -> Interval:
    return iv.mpf([select(x.a, y.a), select(x.b, y.b)])


def _indicator(x: Interval, low: Interval, high: Interval) -> Interval:
    return iv.mpf([int(low.b < x.a and x.b < high.a), int(low.a < x.b and x.a < high.b)])


def _phi(x: Interval) -> Interval:
    return _exp(-(x**2) / 2) / iv.sqrt(2 * iv.pi)


def _normal_density(x: Interval, mean: Interval, variance: Interval) -> Interval:
    std = iv.sqrt(_validate_nonnegative(variance, "the square root"))
    return _phi((x - mean) / std) / std


_ARITHMETIC: dict[str, Callable[..., Interval]] = {
    Op.ADD: lambda *terms: sum(terms),
    Op.NEGATE: operator.neg,
    Op.MULTIPLY: operator.mul,
    Op.DIVIDE: operator.truediv,
    Op.PARENTHESES: operator.pos,
    Op.PI: lambda: +iv.pi,
    Op.INFINITY: lambda: iv.inf,
    "inv": lambda x: 1 / x,
    "abs": abs,
    "max": partial(_select_extremum, max),
    "min": partial(_select_extremum, min),
    "indicator": _indicator,
}
_FUNCTIONS: dict[str, Callable[..., Interval]] = _ARITHMETIC | {
    Op.POWER: _power,
    "sqrt": lambda x: iv.sqrt(_validate_nonnegative(x, "the square root")),
    "exp": _exp,
    "log": _log,
    "sin": lambda x: iv.sin(_validate_magnitude(x)),
    "cos": lambda x: iv.cos(_validate_magnitude(x)),
    "arcsin": _arcsin,
    "phi": _phi,
    "Phi": partial(_apply_increasing, mp.ncdf),
    "N": _normal_density,
    "Gamma": _gamma,
    "factorial": lambda n: _gamma(n + 1),
    "Beta": lambda a, b: _gamma(a) * _gamma(b) / _gamma(a + b),
    "binom": lambda n, k: _gamma(n + 1) / (_gamma(k + 1) * _gamma(n - k + 1)),
}
_SERIES: dict[str, Callable[..., Interval]] = {"Sum": sum, "Prod": math.prod}


def format_interval(x: Interval, digit_count: int = 4) -> str:
    return (
        str(mp.nstr(mp.mpf(x.mid), digit_count, max_fixed=7)).replace(".0e", "e").removesuffix(".0")
    )


@dataclass
class IntervalEvaluator:
    """Encloses the value of a tree. It raises `DomainError` only if there certainly is none."""

    symbols: SymbolTable
    budget: OperationBudget
    values: dict[str, Interval] = field(default_factory=dict)

    def evaluate(self, node: Node) -> Interval:
        is_transcendental = node.op in _FUNCTIONS and node.op not in _ARITHMETIC
        self.budget.consume_operations(_TRANSCENDENTAL_COST if is_transcendental else _NODE_COST)
        if node.op == Op.NUMBER:
            return iv.mpf(0 if node.is_zero else node.text)
        if node.op == Op.NAME and node.text in self.values:
            return self.values[node.text]
        if declaration := self.symbols.find_declaration(node):
            names = (parameter.text for parameter in declaration.parameters)
            arguments = dict(zip(names, map(self.evaluate, node.operands)))
            return self._bind_values(arguments).evaluate(declaration.body)
        if node.op in _SERIES and len(node.args) == 4:
            return self._evaluate_series(node)
        if node.op not in _FUNCTIONS:
            raise UnsupportedOperationError(f"{node.op} has no interval implementation")
        result = _FUNCTIONS[node.op](*map(self.evaluate, node.args))
        if node.op not in (Op.INFINITY, Op.NEGATE) and not abs(result).b < iv.inf:
            raise PrecisionError
        return result

    def _bind_values(self, values: dict[str, Interval]) -> "IntervalEvaluator":
        return replace(self, values=self.values | values)

    def _evaluate_series(self, node: Node) -> Interval:
        body, index, *limits = node.args
        low, high = map(self.evaluate, limits)
        if not all(iv.isint(limit) and abs(limit) <= _MAX_INTEGER for limit in (low, high)):
            raise PrecisionError
        scopes = (
            self._bind_values({index.text: iv.mpf(i)}) for i in range(int(low), int(high) + 1)
        )
        return iv.mpf(_SERIES[node.op](scope.evaluate(body) for scope in scopes))
