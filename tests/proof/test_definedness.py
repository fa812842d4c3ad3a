"""A step is proved only if static analysis establishes that its sides are defined."""

import math
import random

import numpy as np
import pytest

from gausslib.proof import Proof
from gausslib.proof.domain.definedness import is_claim_defined
from gausslib.proof.domain.terms import TermTable
from gausslib.proof.language.parser import parse_statements

MATRICES = """
    P: spd(n); R: spd(k); Q: psd(n); H: matrix(k, n); A, B: matrix(n, n); x, y: vector(n)
    S := H @ P @ H.T + R; K := P @ H.T @ inv(S)
"""
SCALARS = "a, b: real; s, t: positive; r: between(-1, 1); z: complex; n: size; i: index(n)"


def is_defined(symbols, expression):
    (claim,) = parse_statements(f"{expression} = 0")
    return is_claim_defined(symbols.resolve_claim(claim), symbols, TermTable())


@pytest.mark.parametrize(
    ("declarations", "defined", "undefined"),
    [
        (SCALARS, "sqrt(1 - r**2)", "sqrt(1 - 1.001*r**2)"),
        (SCALARS, "log(s - s**2/(s + t))", "log(s - s**2/t)"),
        (SCALARS, "sqrt(n/300)", "sqrt(1 - n/300)"),
        (SCALARS, "log(1 + log(1 + s))", "log(900 - log(1 + s))"),
        (SCALARS, "1/(a - b + n)", "1/(n - 37)"),
        (SCALARS, "1/max(s, 9 - a)", "1/max(0, 9 - a)"),
        (SCALARS, "log(1 + abs(z)**2)", "log(abs(z)**2)"),
        (SCALARS, "binom(n, i)", "binom(n, 2*i)"),
        (SCALARS, "Sum(1/m, m, 1, n)", "Sum(1/(m - 50), m, 1, n)"),
        (SCALARS, "Sum(Sum(1/(m + l), m, 1, n), l, 1, n)", "Sum(Sum(1/(m - l), m, 1, n), l, 1, n)"),
        (SCALARS, "At(1/(a + 1), a, 0)", "At(1/a, a, 0)"),
        (SCALARS, "D(a*abs(b) + abs(a)**2, a)", "D(abs(a - pi), a)"),
        (SCALARS, "At(D(sqrt(a**2 + 1), a), a, 0)", "At(D(sqrt(a**2), a), a, 0)"),
        (SCALARS, "arcsin(r*sin(a))", "arcsin(r + sin(a))"),
        (SCALARS, "s**a", "r**a"),
        (SCALARS, "indicator(a, -oo, s)", "oo - oo"),
        ("a, b: real; assume a > b", "log(a - b)", "log(a)"),
        ("a, b, c: real; assume a = b", "1/c", "1/(a - b)"),
        (MATRICES, "chol(P - K @ H @ P)", "chol(P - 2*K @ H @ P)"),
        (MATRICES, "chol((I(n) - K @ H) @ P)", "chol(K @ H @ P)"),
        (MATRICES, "inv(P + Q)", "inv(Q + x @ x.T)"),
        (MATRICES, "inv(A + B @ inv(P) @ A)", "inv(A - A.T)"),
        (MATRICES, "inv([[P, H.T], [H, R]])", "inv([[A, A], [A, A]])"),
        (MATRICES, "1/(x.T @ A @ y)", "1/(x.T @ Q @ x)"),
        (MATRICES, "x[n]", "x[2]"),
        ("X: matrix(n, k); assume k <= n", "log(det(X.T @ X))", "log(det(X @ X.T))"),
        ("U: matrix(n, 7)", "inv(U @ U.T + I(n))", "inv(U @ U.T + 2*U @ U.T)"),
        ("[[P, C], [C.T, R]]: spd(n, k)", "chol(P - C @ inv(R) @ C.T)", "chol(P - C @ C.T)"),
        ("x, y ~ normal(0, 1)", "E(exp(x + y)/(1 + x**2))", "E(exp(x*y))"),
        ("x, y ~ normal(0, 1)", "1/Var(x + y)", "1/Var(x + y - x - y)"),
        ("x, y ~ normal(0, 1)", "1/(x + y + 60)", "E(1/(x + y + 60))"),
        ("x, y ~ anylaw(0, 1)", "Var(x*y)", "Var(x**2)"),
        ("v: above(2); x ~ student(0, 1, v)", "E(x**2)", "E(x**3)"),
        ("v: above(1); g ~ gamma(v, 1)", "E(log(g) + 1/g)", "E(1/g**2)"),
        ("V: spd(n); v: above(n + 1); W ~ wishart(V, v)", "E(inv(W))", "E(inv(W) @ inv(W))"),
        ("s: positive; x ~ beta(9, 2)", "E(s*log(x))", "E(exp(-s*log(x)))"),
        ("s: positive; x ~ gamma(s, 1)", "E(D(x**2, x))", "E(D(log(x), x))"),
        (SCALARS, "At(D(abs(a - b + s), a), a, b)", "At(D(abs(a - b + r), a), a, b)"),
        (SCALARS, "D(a**n + s**i, a) + D(s**i, i)", "D(a**i, i)"),
        ("A, B: matrix(n, n); assume rank(A) < 9", "inv(B)", "inv(A)"),
        ("S: spd(n); H: hpd(n); x: vector(n)", "N(x, 0, S)", "N(x, 0, H)"),
        ("f(t): real; x ~ normal(0, 1)", "E(f(x))", "E(D(f(x), x))"),
        ("x ~ gamma(2, 1)", "E(1/x)", "E(E(1/x | x)**2)"),
        (SCALARS, "sqrt(z)", "sqrt(9 + j*j*s)"),
        (MATRICES, "grad(log(abs(det(A))), A)", "grad(abs(det(A)), A)"),
        ("s: positive; x ~ normal(0, s)", "At(E(x), s, 1)", "At(E(x), s, -1)"),
    ],
)
def test_analysis_accepts_only_the_defined_expression(declarations, defined, undefined):
    symbols = Proof(declarations)._symbols
    assert is_defined(symbols, defined)
    assert not is_defined(symbols, undefined)


@pytest.mark.parametrize(
    ("declarations", "line"),
    [
        ("c, m: real; x ~ normal(m, 1)", "E(log(abs(c))*x) = log(abs(c))*m"),
        ("a, s: real", "Int((2*a + s)*phi(a), a) = 2*Int(a*phi(a), a) + s*Int(phi(a), a)"),
        ("x ~ anylaw(0, 1)", "E((x + 1)**3) = E(x**3) + 4"),
    ],
)
def test_equal_sides_that_are_not_known_to_be_defined_are_only_checked(declarations, line):
    (step,) = Proof(declarations).check(line).steps
    assert step.verdict == "checked"
    assert step.message.endswith("by exact algebra wherever both sides are defined")


def test_pole_that_the_prover_introduces_on_an_open_set_prevents_a_proof():
    line = "1 + 1e-40*factorial(max(1 - x.T @ x, 0))*min(1 - x.T @ x, 0) = 1"
    assert Proof("x: vector(n)").check(line).steps[0].verdict != "proved"


def test_ratio_that_vanishes_at_one_size_is_not_proved():
    (step,) = Proof("x: real; n: size").check("(n - 4321)*x propto[x] x").steps
    assert step.verdict != "proved"


PRODUCTIONS = {
    "s": """a b p q r n 1 2 (#s+#s) (#s+#s) (#s-#s) (#s*#s) (#s*#s) (#s/#s) (#s)**2 (1-#s)
        exp(-#s) sin(#s) abs(#s) max(#s,#s) min(#s,#s) tr(#m) det(#m)""",
    "m": """A P P R Q I(n) (#m+#m) (#m+#m) (#m-#m) (#m@#m) (#s*#m) inv(#m) (#m).T (A@#m@A.T)
        (P@#m@P) (P-P@inv(P+#m)@P) had(#m,#m)""",
}
FUNCTIONS = {"exp": math.exp, "sin": math.sin, "tr": np.trace, "det": np.linalg.det}
FUNCTIONS |= {"inv": np.linalg.inv, "I": np.eye, "had": np.multiply}


def generate_expression(rng, kind, depth):
    choices = [text for text in PRODUCTIONS[kind].split() if depth or "#" not in text]
    first, *others = rng.choice(choices).split("#")
    return first + "".join(generate_expression(rng, t[0], depth - 1) + t[1:] for t in others)


def sample_values(rng):
    n = int(rng.integers(1, 4))
    A, F, G, H = rng.standard_normal((4, n, n)) * rng.lognormal(0, 1, (4, 1, 1))
    a, b = rng.normal(0, 2, 2)
    p, q = rng.lognormal(0, 1.5, 2)
    matrices = {"A": A, "P": F @ F.T + 0.1 * np.eye(n), "R": G @ G.T + 0.1 * np.eye(n)}
    scalars = {"a": a, "b": b, "p": p, "q": p + q, "r": rng.uniform(-1, 1), "n": n}
    return matrices | scalars | {"Q": H[:, 1:] @ H[:, 1:].T}


def test_random_expression_with_an_established_root_is_semidefinite_in_numpy():
    symbols = Proof("""
        a, b: real; p: positive; q: above(p); r: between(-1, 1)
        A: matrix(n, n); P, R: spd(n); Q: psd(n)
    """)._symbols
    rng, value_rng, established_count = random.Random(0), np.random.default_rng(0), 0
    for _ in range(1500):
        text = generate_expression(rng, rng.choice("sm"), depth=3)
        if not is_defined(symbols, f"({text})**0.5"):
            continue
        established_count += 1
        for _ in range(10):
            with np.errstate(all="ignore"):
                try:
                    value = np.atleast_2d(eval(text, FUNCTIONS | sample_values(value_rng)))
                except OverflowError:
                    continue
            tolerance = 1e-6 * (1 + np.abs(value).max())
            assert np.abs(value - value.T).max() <= tolerance, text
            assert np.linalg.eigvalsh(value).min() >= -tolerance, text
    assert established_count > 400
