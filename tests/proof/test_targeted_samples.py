"""Each mechanism beyond random sampling refuses a false claim and passes a similar true one."""

import pytest

from gausslib.proof import Proof

PROOF = Proof(
    """
    a, b: real; p, q: positive; r: between(0, 1); k, l: integer(1, 2000)
    x, y: vector(n); v: vector(3); A, B: matrix(n, n); S, R: spd(n); P, Q: psd(n)
    u ~ normal(0, 1); f(x): real
    """
)
SEEDS = range(3)


def get_step(line, seed=0):
    (step,) = PROOF.check(line, seed=seed).steps
    return step


@pytest.mark.parametrize(
    ("false_line", "true_line"),
    [
        ("Phi(p + 9) = 1", "Phi(p + 9) + Phi(-p - 9) = 1"),
        ("E(max(u, -2*exp(2 + p))) = 0", "E(max(u, -p)) = phi(p) - p*Phi(-p)"),
        ("Sum(abs(x[i]), i, 1, n) <= 20*norm(x)", "Sum(abs(v[i]), i, 1, 3) <= 3*norm(v)"),
        ("Sum(1/i, i, 1, n) <= 9", "Sum(1/i**2, i, 1, n) < 2"),
        ("cos(p) < 1", "sin(r) < r"),
        ("(p*log(p) - 1)**2 + (q - p**2)**2 > 0", "(p*log(p) - 1)**2 + (p - 1)**2 > 0"),
        ("indicator(p**2, 0, 2) + indicator(p**2, 2, oo) = 1", "indicator(p**2, 0, oo) = 1"),
        ("abs(k**2 - l**3 - 1) > 0", "abs(k**2 + l**3 - 1) > 0"),
        ("rank(had(A, B)) <= rank(A) + rank(B)", "rank(A + B) <= rank(A) + rank(B)"),
        ("tr(S @ R @ (P + S)) >= 0", "tr(S @ (P + R)) >= 0"),
        ("D(D(abs(a), a), a) = 0", "D(max(a, 0)**2, a) = 2*max(a, 0)"),
    ],
)
def test_false_claim_is_refused_and_similar_true_claim_passes(false_line, true_line):
    assert not any(get_step(false_line, seed).ok for seed in SEEDS)
    assert get_step(true_line).ok


@pytest.mark.parametrize(
    "line",
    [
        "rank(expm(10*(A + A.T))) = n",
        "indicator(p + q, p, oo) = 1",
        "2**(r**40) > 1",
        "norm([1, r**12]) > 1",
        "Beta(p, 1) >= 1/p",
        "pinv(1 + r**20 - 1)*r**20 = 1",
        "At(D(a*exp(-1e8*a**2), a), a, 0) = 1",
    ],
)
def test_true_claim_that_fails_in_floating_point_is_not_called_wrong(line):
    assert all(get_step(line, seed).verdict != "wrong" for seed in SEEDS)


def test_undetermined_constant_is_named():
    message = get_step("Int(phi(a), a, -8, 8) = 1").message
    assert "they do not determine the constant 8" in message


def test_strict_inequality_is_tested_on_the_boundary_of_an_assumption():
    proof = Proof("a: real; p: positive; assume a**2 <= p*pi")
    assert not proof.check("a < sqrt(p*pi)").ok
    assert proof.check("a <= sqrt(p*pi)").ok


def test_declared_function_has_a_hessian_of_full_rank():
    assert not get_step("rank(D(grad(f(x), x), x)) <= 2 + 1").ok
