"""Faults that reviews found in the evaluators. Each right value was derived by other means."""

import pytest

from gausslib.proof import Proof


def get_verdict(declarations, line):
    (step,) = Proof(declarations).check(line).steps
    return step.verdict


@pytest.mark.parametrize(
    ("declarations", "left", "right_value", "wrong_value"),
    [
        ("x, y ~ normal(0, 1)", "E(x | x + j*y) =", "x", "(x + j*y)/2"),
        ("x, y ~ normal(0, I(n))", "E(x | (x + y).T) =", "(x + y)/2", "x"),
        ("m: real; x ~ normal(m, 1); y ~ normal(0, 1)", "E(At(E(x**2), m, y)) =", "2", "1"),
        ("k ~ binomial(2, 1/2); x ~ normal(0, 1)", "E(x**k) =", "1/2", "1/4"),
        ("W ~ wishart(1, 4); x ~ pdf(1, 0, W)", "E(x**2) =", "8", "16/3"),
        ("x ~ normal(0, 1)", "E(indicator(abs(x), 2, 2.001))/(Phi(2.001) - Phi(2)) =", "2", "1"),
        ("x: real", "Int(100*exp(-x**2), x) =", "100*sqrt(pi)", "10*sqrt(pi)"),
        ("k: integer(0, 100)", "argmin((k - 0.3)**2, k) =", "0", "1"),
        ("a: real; b: above(a)", "abs(b - a) upto[a]", "-a", "a"),
        ("x: real; z: complex", "At(D(re(x), x), x, z + conj(z)) =", "1", "1/2"),
    ],
)
def test_right_value_passes_and_wrong_one_is_refuted(declarations, left, right_value, wrong_value):
    assert get_verdict(declarations, f"{left} {right_value}") in ("checked", "proved")
    assert get_verdict(declarations, f"{left} {wrong_value}") == "wrong"


@pytest.mark.parametrize(
    ("declarations", "line"),
    [
        ("a ~ binomial(1, 1/2); b ~ binomial(1, 1/3)", "sqrt(3)*(2*a - 1)*b ~ normal(0, 1)"),
        ("v ~ uniform(0.99, 1.01); x ~ normal(0, v)", "x ~ normal(0, 1)"),
        ("x: real; assume phi(x) > 0", "abs(x) < 9"),
        ("A, B: matrix(n, n); assume A @ B = 0", "B @ A = 0"),
        ("a, b: positive; n: size; t ~ beta(a, b); k ~ binomial(n, t)", "a/(a + b) = b/(a + b)"),
        ("S: spd(n); W ~ wishart(S, n + 3); x ~ normal(zeros(n), W)", "S @ S = S"),
    ],
)
def test_false_claim_is_refuted(declarations, line):
    assert get_verdict(declarations, line) == "wrong"


@pytest.mark.parametrize(
    ("declarations", "line"),
    [
        ("s: positive; x ~ normal(0, 3 - s)", "E(x**2) = 3 - s"),
        ("a: positive", "Gamma(4 - a) = (3 - a)*Gamma(3 - a)"),
        ("x, y: real; q := (x - 3)**2 + (y - 5)**2 - 0.01", "sqrt(q)**2 = abs(q)"),
        (
            "n: integer(0, 50); k: integer(0, 2)",
            "binom(n, k)*factorial(k)*factorial(n - k) = factorial(n)",
        ),
        ("x, a, b: real", "clip(x, a, b) <= b"),
        ("x, a: real", "x propto[x] max(a, 0)*x"),
    ],
)
def test_claim_that_is_undefined_at_some_values_lacks_a_hypothesis(declarations, line):
    (step,) = Proof(declarations).check(line).steps
    assert step.verdict == "inconclusive"
    assert step.message.startswith("a hypothesis is missing")


@pytest.mark.parametrize(
    ("declarations", "line"),
    [
        ("x ~ truncnormal(9, 1, -1, 20)", "sqrt(x)**2 + E(abs(x)) = x + E(x)"),
        ("x: real", "1e13*(1 + x**2) + sin(x) = 1e13*(1 + x**2)"),
        ("n: size", "cos(n) < 1 - 1/(2*n)**2"),
        ("a: real", "Int(a**2*exp(-a**2*x), x, 0, oo) = 1"),
        ("t: real; f(t): real", "abs(f(0)) <= 2*Int(abs(f(t)), t, -1, 1)"),
    ],
)
def test_false_claim_without_a_confirmed_counterexample_is_not_passed(declarations, line):
    assert get_verdict(declarations, line) in ("inconclusive", "wrong")


@pytest.mark.parametrize(
    ("declarations", "line"),
    [
        ("A: matrix(n, n); k ~ binomial(1, 1/2)", "E(A**k) = (I + A)/2"),
        ("a: real; b: between(0, a)", "abs(a) = a"),
        ("x: real", "pdf(exp(-x**2)) = pdf(2*exp(-x**2))"),
        ("x ~ normal(0, 1)", "E(1 + exp(60*x - 1800)) = 2"),
        ("x ~ normal(0, Diag([1e13, 1]))", "Var(x[2]) = 1"),
        ("x: real; assume abs(x) >= 0.001", "argmin((x - 0.0005)**2, x) = 0.001"),
        ("x: real", "x*(1.000001 - 1) = x*0.000001"),
        ("c := pi", "c > 3.141592653589793"),
        ("x: real; assume Phi(x + 10) >= Phi(10)", "x >= 0"),
    ],
)
def test_true_claim_that_cannot_be_evaluated_is_not_called_wrong(declarations, line):
    assert get_verdict(declarations, line) != "wrong"


def test_failure_at_the_boundary_of_an_assumption_on_a_size_is_refuted():
    line = "Sum(cos(2*pi*i/n)**4, i, 1, n) = 3*n/8"
    assert get_verdict("n: size; assume n >= 4", line) == "wrong"
    assert get_verdict("n: size; assume n >= 5", line) == "checked"


def test_divisor_that_is_zero_on_an_open_set_lacks_a_hypothesis():
    (step,) = Proof("x: real; g := max(0, 9 - x)").check("g/g = 1").steps
    assert step.message.startswith("a hypothesis is missing")
    assert get_verdict("x: real; g := 9 - x", "g/g = 1") == "proved"


@pytest.mark.parametrize(
    ("declarations", "line"),
    [
        ("a: real; b: between(0, 1); c: between(b, a)", "a > 0"),
        ("Q: orthonormal(n, k); R: orthonormal(k, n); A: matrix(n, k)", "tr(A) = tr(A.T)"),
        ("a: between(1000000, 2000000); x: above(a**3)", "x > a**3"),
        ("x: real; i: index(n); y[i]: between(0, x)", "abs(x) = x"),
        ("x: real; y: between(0, x)", "abs(x) upto[x] x"),
        ("p: between(0.01, 0.02)", "tr(Diag([1, 0])**(p**8)) = 1"),
        ("n: size; m := n - 2; x: vector(m)", "n >= 3"),
        ("a, b: real; x ~ uniform(a, b)", "max(a, b) = b"),
        ("h(u) := (u + 4/u)/2", "h(h(h(h(h(h(h(1))))))) > 2"),
        ("g(u) := 7.1 - 0.7/u; h(u) := g(g(g(g(u))))", "h(h(h(h(h(h(h(h(0.1)))))))) = 0.1"),
        ("x: positive", "0.99999999999999999*x < x"),
        ("c: between(20, 21)", "expm([[1, exp(c)], [0, 2]])[1, 1] = exp(1)"),
        ("x: between(0, 1); c: between(30, 31); s := exp(-c)", "Int(1 + s*x**(s - 1), x) = 2"),
        ("x: vector(2); m := 20*ones(2)", "Int(N(x, 0, I(2)) + N(x, 2*m, I(2)), x) = 2"),
    ],
)
def test_true_claim_that_floating_point_cannot_decide_is_not_wrong(declarations, line):
    assert get_verdict(declarations, line) != "wrong"


@pytest.mark.parametrize(
    ("declarations", "line"),
    [
        ("x: real; u := 40*(x - 2*pi)**2 - 1/20", "abs(u) upto[x] u"),
        ("x: real; u := 40*(x + 2*pi)**2 - 1/20", "abs(u) propto[x] u"),
        (
            "a, b: real; u := (a - 5)**2 + (b + 4)**2 - 1/4; x ~ normal(0, 1)",
            "sqrt(abs(u))*x ~ normal(0, u)",
        ),
        ("x, a: real", "abs(x - a) + max(0, (a - pi)*(3.15 - a)) >= 0 equal if x = a"),
        ("a: positive; x, y ~ normal(0, 1)", "log(a)*E(cos(x + y)) <= 1"),
        ("a: positive; x: above(-18)", "argmin(exp(x) - a*x, x) = log(a)"),
        ("x ~ gamma(2, 1)", "log(x) - 2 <= 2"),
        ("A: matrix(12, 12)", "A[7, 9]*A[9, 7] <= norm(A)**2/2/2"),
        ("U: matrix(6, n); A: matrix(n, k); V: matrix(k, 6)", "1 + det(U @ A @ V) = 1"),
        ("Q: orthonormal(n, k); assume n >= k; assume k > 3", "det(Q @ Q.T) + 1 = 1"),
        ("n: integer(300, 900); k: integer(1, n); x: positive", "x*(n - k - 1)**2 >= x/2"),
    ],
)
def test_claim_that_fails_in_a_narrow_case_does_not_pass(declarations, line):
    assert get_verdict(declarations, line) in ("wrong", "inconclusive")
