"""Closed forms: their text, their values, and their error messages."""

import random
import re

import pytest

from gausslib.proof import Proof
from gausslib.proof.exact.unparser import Unparser

REAL = Proof("""
    A, B, C, D: matrix(n, n); W: symmetric(n); F: matrix(k, n); f: vector(k); S: psd(n); P: spd(n)
    m, a: vector(n); c: real; s: positive; i, l: index(n); x ~ normal(m, S); u ~ normal(zeros(n), S)
    y ~ normal(F @ x + f, s**2*I(k)); z ~ normal(zeros(n), I(n)); w ~ normal(m, P)
    X ~ iidnormal(m, S, N); v ~ anylaw(m, S); t ~ normal(c, s**2)
""")
CIRCULAR = Proof("""
    A, B: cmatrix(n, n); W: hermitian(n); S: hpsd(n); m, a: cvector(n); c: complex; i: index(n)
    x ~ cnormal(m, S); u := x - m
""")
JOINT = Proof("""
    [[P, R], [R.T, Q]]: psd(n, k); p: vector(n); q: vector(k)
    [x, y] ~ normal([p, q], [[P, R], [R.T, Q]])
""")


@pytest.mark.parametrize(
    ("proof", "text", "expected"),
    [
        (REAL, "E(x.T @ A @ x)", "tr(A @ S) + m.T @ A @ m"),
        (REAL, "Var(x.T @ W @ x)", "2 * tr((S @ W)**2) + 4 * m.T @ W @ S @ W @ m"),
        (REAL, "E(u @ u.T @ A @ u @ u.T)", "S @ (A + A.T) @ S + tr(A @ S) * S"),
        (REAL, "E((z.T @ z)**3)", "n**3 + 6 * n**2 + 8 * n"),
        (REAL, "E(t**4)/3", "1/3 * c**4 + 2 * c**2 * s**2 + s**4"),
        (REAL, "E((w - m).T @ inv(P) @ (w - m))", "n"),
        (REAL, "E(inv(P) @ x)", "inv(P) @ m"),
        (REAL, "E(t/(1 + s))", "c / (s + 1)"),
        (REAL, "E(sqrt(s)*x)", "sqrt(s) * m"),
        (REAL, "E(log(abs(s))*x)", "log(s) * m"),
        (REAL, "E(y @ x.T)", "F @ S + (F @ m + f) @ m.T"),
        (REAL, "E((x + a) @ (x + a).T - x @ x.T)", "a @ a.T + a @ m.T + m @ a.T"),
        (REAL, "E(X @ X.T)", "N * S + N * m @ m.T"),
        (REAL, "E(v @ v.T)", "S + m @ m.T"),
        (REAL, "E(u)", "zeros(n)"),
        (REAL, "E(u[i]**2*u[l]**2)", "S[i, i] * S[l, l] + 2 * S[i, l]**2"),
        (REAL, "Cov(had(x, x))", "2 * had(S, S) + 4 * Diag(m) @ S @ Diag(m)"),
        (REAL, "Cov(vec(u @ u.T))", "Tvec(n, n) @ kron(S, S) + kron(S, S)"),
        (CIRCULAR, "E(x @ x.T)", "m @ m.T"),
        (CIRCULAR, "E((u @ u.H)**2)", "S**2 + tr(S) * S"),
        (CIRCULAR, "Var(u.H @ A @ u)", "tr(A @ S @ A.H @ S)"),
        (JOINT, "Cov(x.T @ x, y.T @ y)", "2 * tr(R @ R.T) + 4 * p.T @ R @ q"),
        (JOINT, "Cov([y, x])", "[[Q, R.T], [R, P]]"),
    ],
)
def test_closed_form_has_expected_text_and_is_proved(proof, text, expected):
    assert str(proof.closed_form(text)) == expected
    assert proof.check(f"{text} = {expected}", seed=1).steps[0].verdict == "proved"


def test_four_quadratic_forms_with_a_mean():
    text = "E((x.T@A@x)*(x.T@B@x)*(x.T@C@x)*(x.T@D@x))"
    form = REAL.closed_form(text)
    # The cumulant of 1, 2, 3 or 4 forms has 2, 2, 4 or 15 terms; these combine into 123.
    assert re.sub(r" \+ \w\.T\)", "", str(form)).count("+") + 1 == 123
    assert REAL.check(f"{text} = {form}", seed=1).ok
    latex = form._repr_latex_()
    assert latex.count(r"\mathbb{E}") == 1 and latex.count("\\\\\n") > 30


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("E(exp(t))", "must be a polynomial in Gaussian vectors"),
        ("E(1/t)", "must be a polynomial in Gaussian vectors"),
        ("E(v @ v.T @ v)", "gives only a mean and a covariance"),
        ("E(t**18)", "of degree 16 at most"),
        ("E((x @ x.T @ A + B @ x @ x.T + C)**8)", "too many terms"),
        ("E(x @ x)", "takes n×k and k×p"),
        ("E(x) + x", "x is random"),
        ("E(kron(kron(u, u), kron(u, u)))", "cannot be written with matrices"),
        ("E(xx)", "xx is not declared"),
        ("E(x) = m", "expected the end of the line"),
    ],
)
def test_unsupported_expression_raises_with_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        REAL.closed_form(text)


def test_result_that_fails_the_numeric_check_raises(monkeypatch):
    monkeypatch.setattr(Unparser, "format_matrix", lambda *_: "tr(A @ S)")
    with pytest.raises(ValueError, match="could not be confirmed"):
        REAL.closed_form("E(x.T @ A @ x)")


GRAMMAR = {  # s, v and M denote a scalar, a column and a square matrix
    "s": "c|2|n|j|tr(M)|(v.T @ v)|(v.H @ v)|(s + s)|(s*s)|re(s)|v[i]|M[i, i]|(s/3)|E(s)",
    "v": "x|u|a|m|ones(n)|(M @ v)|(v - v)|(s*v)|had(v, v)|diag(M)|conj(v)|im(v)|col(M, i)",
    "M": "A|W|S|I(n)|(v @ v.H)|(v @ v.T)|(M @ M)|(M + M)|M.T|M.H|had(M, M)|Diag(v)|(s*M)|Cov(v)",
}


def generate_expression(rng, sort, depth):
    productions = GRAMMAR[sort].split("|")
    form = rng.choice(productions[4:] if depth else productions[:4])
    return re.sub(
        r"\b[svM]\b", lambda m: generate_expression(rng, m[0], rng.randrange(depth)), form
    )


@pytest.mark.parametrize("proof", [REAL, CIRCULAR], ids=["real", "circular"])
def test_random_polynomials_agree_with_quadrature(proof):
    rng, success_count = random.Random(0), 0
    for _ in range(100):
        try:
            proof.closed_form(f"E({generate_expression(rng, rng.choice('svM'), 4)})")
            success_count += 1
        except ValueError as error:
            assert "no closed form was found" in str(error)
    assert success_count > 90
