"""The exact prover, with the numeric check disabled."""

import os
import random
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import pytest

from gausslib.proof import Proof
from gausslib.proof.exact.prover import prove_claim
from gausslib.proof.language.errors import CHECKED, WRONG, SourceError
from gausslib.proof.language.parser import parse_statements
from gausslib.proof.language.tree import Node
from gausslib.proof.numeric.runner import verify_claim

MATRICES = """
    A, B: cmatrix(n, n); D: cmatrix(k, k); U: cmatrix(n, k); V: cmatrix(k, n); u, v: cvector(n)
    W: hermitian(n); Q: orthonormal(n, k); i, l: index(n); t: real; G := inv(A - U @ inv(D) @ V)
"""
COVARIANCES = """
    A, B: spd(n); R: spd(k); S: psd(n); H: matrix(k, n); a, b, x: vector(n); y: vector(k)
    p: positive; i: index(n)
    C := inv(inv(A) + inv(B)); G := H @ A @ H.T + R; K := A @ H.T @ inv(G)
"""
QUARTIC = """
    S: psd(n); m: vector(n); x ~ normal(m, S); u := x - m; W: matrix(n, n)
    A: matrix(p, n); B, C: matrix(k, n); D: matrix(q, n); a: vector(p); b, c: vector(k)
    d: vector(q); α := A @ m + a; β := B @ m + b; γ := C @ m + c; δ := D @ m + d
"""
CIRCULAR = "S: hpsd(n); m: cvector(n); x ~ cnormal(m, S); u := x - m; w ~ canylaw(m, S)"
SCALARS = """
    s, t: positive; a, b: real; z: complex; h: between(0, 1); r: integer(1, 3); x: vector(N)
"""
CALCULUS = """
    q: vector(p); t: real; m(q): vector(n); S(q): spd(n); X(t): matrix(n, n); x: vector(n)
    A: matrix(n, n); Y ~ iidnormal(m, S, k); v := D(Sum(log(N(col(Y, i), m, S)), i, 1, k), q).T
"""
DISTRIBUTIONS = """
    a, b: positive; n: integer(1, 6); θ ~ beta(a, b); c ~ binomial(n, θ); g ~ gamma(a, b)
    u ~ uniform(-a, b); e ~ chi2(a); t ~ truncnormal(0, 1, -oo, a); S: psd(k); m: vector(k)
    x ~ normal(m, S); y ~ normal(2*x, a*I(k)); w: weights(K); z ~ onehot(w); f(x): real
"""
PARAMETRIC = """
    b: real; s: positive; x ~ normal(0, 1); w ~ normal(b*x, s); jump := abs(x - b)/(x - b)
    u ~ uniform(0, 1); y ~ normal(b**3/u**2*exp(-b**2/u), 1)
"""

TRUE_CLAIMS = {
    MATRICES: """
        (A @ U).H = U.H @ A.H
        tr(A @ U @ V) = tr(V @ A @ U)
        conj(W) = W.T
        vec(A @ U @ D) = kron(D.T, A) @ vec(U)
        Tvec(n, k) @ vec(U) = vec(U.T)
        Tvec(n, k).T @ Tvec(n, k) = I(n*k)
        had(u @ v.T, A) = Diag(u) @ A @ Diag(v)
        (A @ B)[i, l] = Sum(A[i, r]*B[r, l], r, 1, n)
        norm(u + v)**2 = norm(u)**2 + 2*re(u.H @ v) + norm(v)**2
        [[A, U], [V, D]] @ [u, V @ v] = [A @ u + U @ V @ v, V @ u + D @ V @ v]
        inv(A + U @ D @ V) = inv(A) - inv(A) @ U @ inv(inv(D) + V @ inv(A) @ U) @ V @ inv(A)
        inv(A + u @ v.H) = inv(A) - inv(A) @ u @ v.H @ inv(A)/(1 + v.H @ inv(A) @ u)
        inv(I(n) + U @ V) @ U = U @ inv(I(k) + V @ U)
        [[I(n), 0*U]] @ inv([[A, U], [V, D]]) = [[G, -G @ U @ inv(D)]]
        inv(kron(A, D)) = kron(inv(A), inv(D))
        det([[A, U], [V, D]]) = det(D)/det(G)
        det(D)/det(G) = det(A)*det(D - V @ inv(A) @ U)
        det(I(n) + U @ V) = det(I(k) + V @ U)
        det(2*A @ B.T) = 2**n*det(A)*det(B)
        U @ pinv(U) @ U @ V = U @ V
        (Q @ Q.T)**2 = Q @ Q.T
    """,
    COVARIANCES: """
        C = A @ inv(A + B) @ B
        det(A + B)*det(C) = det(A)*det(B)
        (I(n) - K @ H) @ A @ (I(n) - K @ H).T + K @ R @ K.T = A - K @ G @ K.T
        inv(inv(A) + H.T @ inv(R) @ H) @ H.T @ inv(R) = K
        tr(S @ inv(S + p*I(n))) = n - p*tr(inv(S + p*I(n)))
        A**(1/2) @ inv(A) @ A**(1/2) = I(n)
        inv(Diag(diag(A)))[i, i]*A[i, i] = 1
        N(x, a, A)*N(x, b, B) = N(a, b, A + B)*N(x, C @ (inv(A) @ a + inv(B) @ b), C)
        N(x, a, A)**p propto[x] N(x, a, A/p)
        log(N(x, a, A)) upto[x] x.T @ inv(A) @ (a - x/2)
        normal(K @ y, A - K @ H @ A) = normal(K @ y, A - K @ G @ K.T)
    """,
    QUARTIC: """
        E((A @ x + a) @ (B @ x + b).T @ (C @ x + c) @ (D @ x + d).T) = (
            (A @ S @ B.T + α @ β.T) @ (C @ S @ D.T + γ @ δ.T)
            + (A @ S @ C.T + α @ γ.T) @ (B @ S @ D.T + β @ δ.T)
            + (β.T @ γ)*(A @ S @ D.T - α @ δ.T) + tr(B @ S @ C.T)*(A @ S @ D.T + α @ δ.T))
        Var(x.T @ W @ x) = tr(W @ S @ (W + W.T) @ S) + m.T @ (W + W.T) @ S @ (W + W.T) @ m
        Cov(had(x, x)) = 2*had(S, S + 2*m @ m.T)
        Cov(vec(u @ u.T)) = kron(S, S) @ (I(n*n) + Tvec(n, n))
        E((u @ u.T)**2) = tr(S)*S + 2*S**2
    """,
    CIRCULAR: """
        E(x @ x.T) = m @ m.T
        E(w @ w.H) = S + m @ m.H
        E((u @ u.H)**2) = tr(S)*S + S**2
        Cov(had(x, conj(x))) = had(S, conj(S)) + 2*re(had(m @ m.H, S.T))
        Cov(re(x), im(x)) = -im(S)/2
    """,
    SCALARS: """
        1/(1/s + 1/t) = s*t/(s + t)
        sqrt(s**2 + 2*s*t + t**2) = s + t
        sqrt(a**2) = abs(a)
        abs(z*a) = abs(z)*abs(a)
        log(s**2/t) = 2*log(s) - log(t)
        h**s*(1 - h)**t*h = h**(s + 1)*(1 - h)**(t - 1)*(1 - h)
        a**(r + 1) = a*a**r
        sin(a)**2 + cos(a)**2 = 1
        Phi(-a/s) = 1 - Phi(a/s)
        N(a, b, s**2) = phi((a - b)/s)/s
        Beta(s + 1, t)/Beta(s, t) = s/(s + t)
        D(Phi(a/s), a) = phi(a/s)/s
        D(s**a, s) = a*s**(a - 1)
        Prod(N(x[i], a, s), i, 1, N) = N(x, a*ones(N), s*I(N))
        det([[a, b], [s, t]]) = a*t - b*s
    """,
    CALCULUS: """
        D(x.T @ A @ x, x) = x.T @ (A + A.T)
        D(det(X), t) = det(X)*tr(inv(X) @ D(X, t))
        D(inv(X), t) = -inv(X) @ D(X, t) @ inv(X)
        D(log(abs(det(X))), t) = tr(inv(X) @ D(X, t))
        E(v) = 0
        Cov(v) = k*(D(m, q).T @ inv(S) @ D(m, q)
                    + D(vec(S), q).T @ inv(kron(S, S)) @ D(vec(S), q)/2)
    """,
    DISTRIBUTIONS: """
        Var(c) = n*a*b*(a + b + n)/((a + b)**2*(a + b + 1))
        Var(g) + Var(u) + Var(e) = a/b**2 + (a + b)**2/12 + 2*a
        Var(2*t + 1) = 4*(E(t**2) - E(t)**2)
        Cov([x, y]) = [[S, 2*S], [2*S, 4*S + a*I(k)]]
        Cov(z) = Diag(w) - w @ w.T
        E((x - m)*f(x)) = E(x*f(x)) - m*E(f(x))
    """,
}


CASE_IDS = ["matrices", "covariances", "quartic", "circular", "scalars", "calculus", "moments"]


def is_proved(declarations, line, wick=True):
    symbols, (claim,) = Proof(declarations)._symbols, parse_statements(line)
    return prove_claim(symbols.resolve_claim(claim), symbols, wick)


@pytest.mark.parametrize("declarations", TRUE_CLAIMS, ids=CASE_IDS)
def test_true_claims_are_proved(declarations):
    report = Proof(declarations).check(TRUE_CLAIMS[declarations])
    assert [str(step) for step in report.steps if step.verdict != "proved"] == []


@pytest.mark.parametrize(
    ("declarations", "line"),
    [
        ("x: real; assume x = -1", "Gamma(x + 2) = 0"),
        ("A: matrix(n, n); assume A @ A = A", "grad(det(A), A) = det(A)*I(n)"),
        ("x ~ normal(0, 1); y: above(x)", "E(abs(y - x)) = y"),
        ("t: positive; b := 9 + j*j*t", "sqrt(b)*conj(sqrt(b)) = b"),
        ("z: complex; p: positive; b := z*conj(z) - 5", "conj(b**p) = b**p"),
        (MATRICES, "U @ V = (U @ V).T"),
        (MATRICES, "W = W.T"),
        (MATRICES, "U + V - V = U"),
        (MATRICES, "0*U = 0*V"),
        (MATRICES, "A*B = A*B"),
        (MATRICES, "tr(U) = tr(U)"),
        (MATRICES, "inv(U) @ U = I(k)"),
        (MATRICES, "inv(U @ V) = inv(V) @ inv(U)"),
        (MATRICES, "det(U @ V) = det(V @ U)"),
        (MATRICES, "pinv(U) @ U = I(k)"),
        (MATRICES, "Q @ Q.T = I(n)"),
        (MATRICES, "inv(A - A) = inv(A - A)"),
        (MATRICES, "kron(A, D) = kron(D, A)"),
        (MATRICES, "D[i, i] = D[i, i]"),
        (MATRICES, "det(-A) = det(A)"),
        (COVARIANCES, "inv(S) @ S = I(n)"),
        (COVARIANCES, "(A @ B @ A)**(1/2) = A**(1/2) @ B**(1/2) @ A**(1/2)"),
        (COVARIANCES, "0*x propto[x] x"),
        (CIRCULAR, "E(w @ w.T) = m @ m.T"),
        (CIRCULAR, "E((w - m) @ (w - m).H @ (w - m)) = 0"),
        (SCALARS, "sqrt(a**2) = a"),
        (SCALARS, "0*sqrt(a**2*b) + abs(b) = b"),
        (SCALARS, "0*sqrt((r - 1)*b) + abs(b) = b"),
        (SCALARS, "abs(z)**2 = z**2"),
        (SCALARS, "log(exp(z)) = z"),
        (SCALARS, "sqrt(z**2) = z"),
        (SCALARS, "a**r = abs(a)**r"),
        (SCALARS, "(r - 1)*(r - 2)*(r - 3) = 0"),
        (SCALARS, "a/(s - s) = a/(s - s)"),
        (SCALARS, "Int(phi(a), a, 0, s) = Int(phi(a), a, 0, t)"),
        (SCALARS, "Int(phi(a), a, -oo, 0) = Int(phi(a), a, oo, 0)"),
        (
            SCALARS,
            "0*Int(sqrt(a), a, 0, 1) + Int(abs(a), a, -1, 0) = Int(a, a, -1, 0)",
        ),
        (SCALARS, "D(D(Int(abs(a - b), a, -9, 9), b), b) = 0"),
        (SCALARS, "At(D(Int(b**3*exp(-b**2*a), a, 0, oo), b), b, 0) = 0"),
        (SCALARS, "D(D(abs(a), a), a) = 0"),
        (SCALARS, "D(D(sqrt((a - b)**2) + max(a, 0), a), a) = 0"),
        (SCALARS, "D(D(norm(a), a), a) = 0"),
        (SCALARS, "At(D(D(sqrt(a**4), a), a), a, 0) = 0"),
        (SCALARS, "At(D(D(norm(a**2), a), a), a, 0) = 0"),
        (SCALARS, "At(D(a**3*pinv(a**2), a), a, 0) = 0"),
        (SCALARS, "At(D(a*rank(a**2), a), a, 0) = rank(0*a)"),
        (PARAMETRIC, "D(D(E(abs(x - b)), b), b) = 0"),
        (PARAMETRIC, "D(Cov(x, jump), b) = 0"),
        (PARAMETRIC, "At(D(E(b**3/u**2*exp(-b**2/u)), b), b, 0) = 0"),
        (PARAMETRIC, "At(D(E(y), b), b, 0) = 0"),
        (DISTRIBUTIONS, "D(E(f(x)), m) = 0"),
        (DISTRIBUTIONS, "At(E(f(x)), m, 2*m) = E(f(x))"),
        (DISTRIBUTIONS, "At(E(m), m, x) = E(x)"),
        (DISTRIBUTIONS, "E(t**2) = E(t)**2"),
        (MATRICES, "U @ inv(V @ U) @ V + 0*At(D(det(U @ V + t*A), t), t, 0)*A = I(n)"),
        ("r: integer(-2, 2)", "Sum(1, i, 1, r) = r"),
        ("S: hpd(n); x ~ anylaw(zeros(n), S)", "E(x @ x.T) = S"),
        ("[[p, r], [r.T, q]]: spd(1, 1)", "abs(r) = r"),
    ],
)
def test_false_claims_and_shape_mismatches_are_not_proved(declarations, line):
    assert not is_proved(declarations, line)


@pytest.mark.parametrize(
    "line",
    [
        "D(E((w - b)**2/s), b) = 4*b/s",
        "D(E(log(N(x, b, s))), b) = -b/s",
        "D(b*E(abs(x)), b) = E(abs(x))",
    ],
)
def test_derivative_commutes_with_expectation_of_polynomial_or_constant(line):
    assert Proof(PARAMETRIC).check(line).steps[0].verdict == "proved"


def test_without_wick_no_moment_above_the_second_is_used():
    assert is_proved(QUARTIC, "E(x @ x.T) = S + m @ m.T", wick=False)
    for line in ("E(u @ u.T @ u) = 0", "E((u @ u.T)**2) = tr(S)*S + 2*S**2"):
        assert is_proved(QUARTIC, line)
        assert Proof(QUARTIC, wick=False).check(line).steps[0].verdict == "checked"


def test_enumerating_integer_values_is_not_a_proof():
    p = Proof("r: integer(1, 3); z ~ normal(0, 1)")
    assert p.check("E(z**(2*r)) = Prod(2*i - 1, i, 1, r)").steps[0].verdict == "checked"


@pytest.mark.parametrize(
    "line",
    [
        "(A + B + W)**40 = (W + B + A)**40",
        "(u[i] + v[i] + v[l])**200 = (v[i] + u[i] + v[l])**200",
        "((10**99)**99)**99*A = A*((10**99)**99)**99",
        "A**(10**12) = A**(10**12)",
    ],
)
def test_claim_exceeding_the_operation_budget_is_not_proved(line):
    assert not is_proved(MATRICES, line)


def mutate_tree(node, rng, names):
    """Return the tree with one random node replaced."""
    target = rng.choice([n for n in node.walk() if n.op != "row"])
    replacements = [Node(op, (target,)) for op in ("-", ".T", ".H", "conj", "inv", "abs")]
    replacements += (
        [replace(target, args=target.args[::-1])] * 3 * (target.op in ("@", "/", "kron"))
    )
    replacements += [replace(target, text=rng.choice(names))] * 3 * (target.op == "name")
    replacements += [replace(target, text=f"{rng.randrange(4)}")] * 6 * (target.op == "number")
    replacements += [*target.args] * 3 * (len(target.args) == 1 and target.op != "[[]]")
    replacement = rng.choice(replacements)

    def rebuild_node(n):
        return replacement if n is target else replace(n, args=tuple(map(rebuild_node, n.args)))

    return rebuild_node(node)


def generate_mutant_verdicts(declarations, seed, count):
    """Yield the numeric verdict of each mutant that is proved, and None for the others."""
    rng, symbols = random.Random(seed), Proof(declarations)._symbols
    for claim in parse_statements(TRUE_CLAIMS[declarations]) * count:
        names = [n.text for side in claim.nodes for n in side.walk() if n.op == "name"]
        side = rng.choice(["left", "right"])
        try:
            mutant = symbols.resolve_claim(
                replace(claim, **{side: mutate_tree(getattr(claim, side), rng, names)})
            )
        except SourceError:
            continue
        yield (
            verify_claim(mutant, symbols, seed).verdict
            if prove_claim(mutant, symbols, True)
            else None
        )


@pytest.mark.parametrize("declarations", TRUE_CLAIMS, ids=CASE_IDS)
def test_no_false_mutant_is_proved(declarations):
    verdicts = Counter(generate_mutant_verdicts(declarations, seed=0, count=3))
    assert verdicts[WRONG] == 0
    assert verdicts[None] > 0 and verdicts[CHECKED] > 0


def test_proof_is_independent_of_hash_seed_and_does_not_import_sympy():
    lines = "\n".join(TRUE_CLAIMS[COVARIANCES].splitlines()[:5])
    code = f"""
import sys
from gausslib.proof import Proof
from gausslib.proof.exact.tensor import network
print(Proof({COVARIANCES!r}).check({lines!r}), "sympy" in sys.modules)
print(network.canonicalize_network.cache_info())
"""
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": seed}, text=True
        )
        for seed in "12"
    )
    assert first == second
    assert " proved> False" in first
