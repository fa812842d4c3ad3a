"""Claims in real scalars are tested by interval arithmetic, beyond the reach of floating point."""

import mpmath
import pytest

from gausslib.proof import Proof
from gausslib.proof.language.parser import parse_expression
from gausslib.proof.numeric.budget import OperationBudget
from gausslib.proof.numeric.intervals import IntervalEvaluator


@pytest.mark.parametrize(
    ("declarations", "true_line", "false_line"),
    [
        ("x: positive", "Phi(-x) <= phi(x)/x", "Phi(-x)*(1 + log(1 + x))**3 >= phi(x)"),
        (
            "x: positive",
            "Phi(-x) <= phi(x)*(x**2 + 2)/(x**3 + 3*x)",
            "Phi(-x) <= phi(x)*(x**2 + 2)/(x**3 + 3*x)*min(1, 1e4/x)",
        ),
        ("x: above(1)", "Gamma(x) <= x**x", "Gamma(x) <= exp(x)**7"),
        ("x: positive", "sin(x) >= x - x**3/6", "sin(x) >= x - x**3*sqrt(sqrt(x))"),
        ("x: above(3)", "log(log(x)) > 0", "cos(log(log(log(x)))/2) > 0"),
        ("x: real", "sin(1.0*x) = sin(x)", "sin(1.00000000000000001*x) = sin(x)"),
        ("x: real; c: above(35)", "exp(x) >= 1 + x - exp(-c)", "exp(x) >= 1 + x + exp(-c)"),
        (
            "p: between(0, 1)",
            "(1 - p)*(1 - log(1 - p)) <= 1",
            "sqrt(sqrt(sqrt(sqrt(1 - p))))*(1 - log(1 - p)) >= 1",
        ),
    ],
)
def test_failure_outside_floating_point_is_wrong(declarations, true_line, false_line):
    proof = Proof(declarations)
    assert proof.check(true_line).ok
    assert proof.check(false_line).steps[0].verdict == "wrong"


def test_counterexample_gives_the_point_and_the_difference():
    (step,) = Proof("x: positive").check("x**x <= exp(x)**7").steps
    assert step.message.startswith("with x = 1e+20, the left side minus the right is 1e+2000000")


def test_side_that_is_undefined_where_another_factor_overflows_lacks_a_hypothesis():
    line = "exp(x**4)*sqrt(2 - log(x))**2 = exp(x**4)*(2 - log(x))"
    (step,) = Proof("x: positive").check(line).steps
    assert step.message.startswith("a hypothesis is missing")


def test_points_outside_an_assumption_or_an_unused_declaration_refute_nothing():
    line = "Gamma(x) <= exp(x)**7"
    assert Proof("x: above(1); assume x < 2000").check(line).steps[0].verdict != "wrong"
    assert Proof("x: above(1); y: between(x, 2000)").check(line).steps[0].verdict != "wrong"


@pytest.mark.parametrize(
    ("text", "compute_expected"),
    [
        ("Phi(-50)", lambda: mpmath.erfc(50 / mpmath.sqrt(2)) / 2),
        ("arcsin(1/2) - (-2)**3", lambda: mpmath.pi / 6 + 8),
        ("Beta(1/2, 1/2)*binom(5, 2)", lambda: 10 * mpmath.pi),
        ("N(3, 1, 4)", lambda: mpmath.npdf(3, 1, 2)),
        ("Sum(1/factorial(i), i, 0, 150)", lambda: +mpmath.e),
        ("max(1/3, 0.3) + min(2, 3)*indicator(1, -oo, 2)", lambda: mpmath.mpf(7) / 3),
    ],
)
def test_interval_is_narrow_and_contains_the_value(text, compute_expected):
    symbols = Proof("")._symbols
    node = symbols.resolve_expression(parse_expression(text))
    interval = IntervalEvaluator(symbols, OperationBudget(1e5)).evaluate(node)
    with mpmath.workdps(150):
        low, high = mpmath.mpf(interval.a), mpmath.mpf(interval.b)
        assert low <= compute_expected() <= high < low * (1 + mpmath.mpf("1e-70"))
