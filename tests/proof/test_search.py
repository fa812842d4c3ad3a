"""The batched search: its optimizer, its agreement with ordinary samples, and what it locates."""

import numpy as np
import pytest

from gausslib.proof import Proof
from gausslib.proof.language.parser import parse_statements
from gausslib.proof.numeric.arrays import compute_gap
from gausslib.proof.numeric.budget import OperationBudget
from gausslib.proof.numeric.evaluator import Evaluator
from gausslib.proof.numeric.execution import SampleRunner
from gausslib.proof.numeric.generators import Strategy
from gausslib.proof.numeric.screening import get_active_screen
from gausslib.proof.numeric.search.latent_space import LatentSpace
from gausslib.proof.numeric.search.optimizer import BatchOptimizer, Problem

START_COUNT = 6


def minimize(objective, constraints, is_equation):
    def evaluate(points):
        return objective(*points.T)[:, None], np.reshape(
            constraints(*points.T), (-1, len(points))
        ).T

    problem = Problem(
        evaluate,
        columns=np.zeros(START_COUNT, int),
        targets=np.full(START_COUNT, 1e-14),
        is_free=np.ones((START_COUNT, 2), bool),
        is_equation=np.array(is_equation, bool),
        clearances=np.zeros(START_COUNT),
    )
    optimizer = BatchOptimizer(problem, np.random.default_rng(0).normal(size=(START_COUNT, 2)))
    with np.errstate(all="ignore"):
        while not optimizer.is_finished:
            optimizer.run_iteration()
    return optimizer.points


def test_optimizer_follows_a_curved_valley():
    points = minimize(lambda x, y: 100 * (y - x**2) ** 2 + (1 - x) ** 2, lambda x, y: [], [])
    np.testing.assert_allclose(np.median(points, axis=0), [1, 1], atol=1e-4)


@pytest.mark.parametrize("is_equation", [False, True])
def test_optimizer_ends_on_an_active_constraint(is_equation):
    points = minimize(
        lambda x, y: 5 - 3 * x - 4 * y, lambda x, y: [1 - x**2 - y**2, x + 2], [is_equation, False]
    )
    np.testing.assert_allclose(np.median(points, axis=0), [0.6, 0.8], atol=1e-4)


def make_space(declarations, line):
    symbols = Proof(declarations)._symbols
    claim = symbols.resolve_claim(parse_statements(line)[0])
    runner = SampleRunner(claim, symbols, 0, OperationBudget(1e6), 1)
    spec = runner.make_spec(Strategy.EXTREME, 5)._replace(min_size=2, max_size=3)
    return LatentSpace(claim, runner.sampler, spec, attempt=1)


@pytest.mark.parametrize(
    ("declarations", "line"),
    [
        ("A: cmatrix(n, k); H: hpd(n); P: hpsd(k)", "A.H @ inv(H) @ A >= P"),
        ("U: orthonormal(n, n); w: weights(n); r: between(1, 3)", "U @ Diag(w) @ U.T <= r*I(n)"),
        ("[[A, B], [B.T, C]]: spd(n, k)", "tr(expm(-A)) >= norm(B) - log(det(C))"),
        ("m: vector(n); S: spd(n); x ~ anylaw(m, S)", "E((x.T @ x)**2) >= tr(S)"),
        ("a: real; b: above(a); t ~ truncnormal(0, 1, a, b)", "E(t**2) >= D(sin(a*b), a)"),
        ("f(t): real; p(t): density; t: index(T); c[t]: real", "f(p(1)) >= Sum(c[t], t)"),
        ("x, y ~ normal(0, 1); a: real", "Var(x | a*x + y) >= a"),
    ],
)
def test_batched_margins_agree_with_ordinary_samples(declarations, line):
    space = make_space(declarations, line)
    points = np.random.default_rng(1).normal(0, 0.2, (5, 300))
    with np.errstate(all="ignore"):
        gaps = space.compute_scores(points).gaps
        for point, gap in zip(points, gaps, strict=True):
            context = Evaluator(space.build_sample(point))
            left, right = context.evaluate_sides(space.claim.left, space.claim.right)
            expected = np.linalg.eigvalsh(compute_gap(left, space.claim.relation, right))[0]
            assert gap == pytest.approx(expected, rel=1e-6)
    assert get_active_screen() is None


def test_undefined_candidates_are_marked_and_the_others_are_evaluated():
    points = np.array([[-1.0, 0], [1, 0]])
    with np.errstate(all="ignore"):
        scores = make_space("a: real", "sqrt(a) >= 0").compute_scores(points)
    assert scores.screen.is_undefined.tolist() == [True, False]
    assert scores.gaps[1] == pytest.approx(np.sinh(1) ** 0.5)


@pytest.mark.parametrize(
    ("declarations", "false_line", "true_line"),
    [
        ("p, q: positive; assume p + q <= pi", "p*q < pi**2/4", "p*q <= pi**2/4"),
        ("a, b: real; assume exp(a) >= b**2 + pi", "a > log(pi)", "a >= log(pi)"),
        ("p: positive; assume exp(p) = p**9", "p < 2", "p > 1"),
        (
            "A, B: spd(n); F: matrix(n, n); assume A <= B; assume F @ F.T < I(n)",
            "A @ A <= B @ B",
            "inv(B) <= inv(A)",
        ),
        ("a: real; p: positive", "indicator((a - p*pi)**2, 0, oo) = 1", "indicator(p, 0, oo) = 1"),
        (
            "z: complex; r: between(0, 1)",
            "im(log(z - exp(j*pi*r))) < pi",
            "im(log(z - exp(j*pi*r))) <= pi",
        ),
        (
            "u, v ~ normal(0, 1); p: positive",
            "Var(u | (p - pi)*u) = 0",
            "Var(u | (p + pi)*u) = 0",
        ),
        ("x: real", "D(abs(x - pi), x)**2 = 1", "D(x*abs(x), x) = 2*abs(x)"),
        (
            "S: spd(n); c := tr(S)*tr(inv(S))/n**2",
            "sqrt(sqrt(c)) <= 1 + log(c)",
            "c >= 1 + log(c)",
        ),
        (
            "A, B: matrix(13, 13)",
            "norm(A @ B - B @ A) <= norm(A)*norm(B)",
            "norm(A @ B) <= norm(A)*norm(B)",
        ),
    ],
)
def test_search_refuses_false_claim_and_passes_similar_true_one(
    declarations, false_line, true_line
):
    proof = Proof(declarations)
    assert not any(proof.check(false_line, seed=seed).ok for seed in range(3))
    assert proof.check(true_line).ok


def test_claim_whose_critical_points_vary_with_its_values_gets_a_verdict():
    assert Proof("x: positive").check("x**x >= exp(-1/exp(1))").ok
