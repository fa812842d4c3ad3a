"""True claims pass; false and undefined claims do not."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import special, stats

from gausslib.proof import Proof, ProofError
from gausslib.proof.language.builtins import DISTRIBUTIONS, FUNCTIONS, TYPES
from gausslib.proof.language.parser import parse_statements
from gausslib.proof.numeric.distributions import DISTRIBUTION_SAMPLERS
from gausslib.proof.numeric.functions import IMPLEMENTATIONS
from gausslib.proof.numeric.generators import TYPE_SAMPLERS
from gausslib.proof.numeric.quadrature import make_normal_rule
from gausslib.proof.numeric.runner import verify_claim

CASES = Path(__file__).parent.parent / "cases"


def parametrize_cases(name):
    cases = json.loads((CASES / name).read_text(encoding="utf-8"))
    return pytest.mark.parametrize("case", cases, ids=[case["id"] for case in cases])


def check_step(declarations, text):
    (step,) = Proof(declarations).check(text).steps
    return step


@parametrize_cases("derivations.json")
def test_first_wrong_step_is_reported_on_every_seed(case):
    proof = Proof(case["declarations"])
    for seed in range(50):
        assert proof.check(case["right"], seed=seed).ok
        failed = [step for step in proof.check(case["wrong"], seed=seed).steps if not step.ok]
        assert (failed[0].line, failed[0].verdict) == (case["wrong_line"], "wrong")


@parametrize_cases("vocabulary.json")
def test_each_builtin_passes_a_true_claim_and_fails_a_false_one(case):
    proof = Proof(case["declarations"])
    assert proof.check(case["right"], seed=1).ok
    assert not proof.check(case["wrong"], seed=1).ok


@pytest.mark.parametrize(
    ("declarations", "line"),
    [
        ("A: matrix(n, k); B: matrix(n, k)", "A @ B = B @ A"),
        ("x: vector(n); y: vector(k)", "x + y = y + x"),
        ("x: vector(n)", "x + 1 = 1 + x"),
        ("x: vector(n)", "x = x.T"),
        ("x: vector(n)", "x <= x"),
        ("A: matrix(n, k)", "tr(A) = tr(A.T)"),
    ],
)
def test_operands_do_not_broadcast(declarations, line):
    step = check_step(declarations, line)
    assert step.verdict == "wrong"
    assert "shape mismatch" in step.message


@pytest.mark.parametrize(
    ("declarations", "line"),
    [
        ("S: psd(n)", "inv(S) @ S = I(n)"),
        ("x: real", "exp(log(x)) = x"),
        ("x: positive", "sqrt(10 - x)**2 = 10 - x"),
        ("A: matrix(n, k)", "inv(A.T @ A) @ A.T @ A = I(k)"),
        ("S: symmetric(n); x ~ normal(zeros(n), S)", "E(x @ x.T) = S"),
        ("a: vector(n); S: psd(n)", "a.T @ S @ a / (a.T @ S @ a) = 1"),
    ],
)
def test_a_missing_hypothesis_is_named(declarations, line):
    step = check_step(declarations, line)
    assert step.verdict == "inconclusive"
    assert "hypothesis is missing" in step.message


@pytest.mark.parametrize(
    ("declarations", "line"),
    [
        ("x: positive", "exp(-1000 - x) = 0"),
        ("x: positive", "Phi(-50 - x) = 0"),
        ("x: positive", "exp(1000 + x) = exp(1001 + x)"),
        ("x: real", "1e-200*x = 2e-200*x"),
        ("x: real", "x + 1e20 - 1e20 = 0"),
        ("x: real", "Int(exp(-1e12*(x - 50)**2), x) = 0"),
        ("x: positive", "Int(1/x, x) = Int(1/x, x) + 1"),
        ("x: real; assume x > x", "x = x + 1"),
        ("x, y: real", "0*x propto[x] x"),
        ("x, y: real", "argmin(y**2, x) = 3"),
        ("x, a: positive", "argmin((x + a - 10)**2, x) = 10 - a"),
        ("x: real", "argmin(x**3 - 3*x, x) = 1"),
        ("x: real", "argmin((x - 1)**2, x) = 1.000001"),
        ("z, w: complex", "argmin(abs(z - w)**2, z) = re(w)"),
        ("x: positive", "x + 1/x >= 1.9 equal if x = 1"),
        ("x: positive", "x + 1/x >= 2.0001"),
        ("x, y: real", "x**2 + y**2 > 2*x*y"),
        ("A: matrix(n, n)", "A @ A.T + A - A.T >= 0"),
        ("x: vector(n)", "det(x @ x.T) = 0"),
        ("i, k: index(n)", "I(n)[i, k] = 0"),
        ("r: integer(1, 41)", "clip(r, 0, 40) = r"),
        ("r: integer(1, 2); x ~ normal(0, I(2))", "E((x.T @ x)**(1/r)) = 2"),
        ("r: integer(1, 3); S: psd(2); x ~ normal(0, S)", "E((x.T @ x)**(1/r)) = tr(S)"),
        ("x ~ normal(0, 1)", "E(1/x) = 0"),
        ("x: real", "Int(x/(1 + x**2), x) = 0"),
        ("x ~ normal(0, 1)", "abs(x) ~ normal(0, 1)"),
        ("x ~ uniform(-sqrt(3), sqrt(3))", "x ~ normal(0, 1)"),
        ("u, v ~ normal(0, 1)", "u + v | u ~ normal(0, 2)"),
    ],
)
def test_false_or_undefined_claims_never_pass(declarations, line):
    proof = Proof(declarations)
    assert not any(proof.check(line, seed=seed).ok for seed in range(3))


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("Phi(-7.5)", stats.norm.cdf(-7.5)),
        (
            "N([1, 2], [0, 3], [[2, 1], [1, 3]])",
            stats.multivariate_normal([0, 3], [[2, 1], [1, 3]]).pdf([1, 2]),
        ),
        ("Beta(2.5, 4)", special.beta(2.5, 4)),
        ("binom(10, 3)*factorial(4)*Gamma(0.5)", 120 * 24 * np.sqrt(np.pi)),
        ("Int(sin(t), t, pi, 0)", -2),
        ("kron([[1, 2]], [3, 4])[2, 1] + 10*vec([[1, 2], [3, 4]])[2]", 34),
        ("circulant([1, 2, 3])[1, 2] + 10*im(dft(4)[2, 2])", -2),
        ("pdet([[1, 1], [1, 1]]) + rank([[1, 1], [1, 1]]) + pinv([[1, 1], [1, 1]])[1, 2]", 3.25),
        ("Pairings(1, a, b, 6) + Perms(v[1], v, 3)", 27),
        ("At(D(D(t**4, t), t), t, 2)", 48),
    ],
)
def test_values_match_reference_values(expression, expected):
    for factor, is_close in ((1, True), (1 + 1e-6, False)):
        claim = f"abs(({expression})/({float(expected) * factor!r}) - 1) <= 1e-11"
        assert Proof().check(claim).ok == is_close


@pytest.mark.parametrize(("dim", "degree"), [(2, 8), (6, 4), (7, 6)])
def test_cubature_is_exact_to_its_degree(dim, degree):
    nodes, weights = make_normal_rule(dim, degree, 0, 10_000)
    rng = np.random.default_rng(dim)
    for powers in rng.multinomial(degree, np.full(dim, 1 / dim), size=40):
        expected = np.prod([stats.norm.moment(power) for power in powers])
        assert weights @ (nodes**powers).prod(axis=1) == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize(
    ("type_name", "inside", "outside"),
    [
        ("real", "1 + 0*j", "j"),
        ("positive", "1", "-1"),
        ("above(2)", "3", "2"),
        ("between(0, 1)", "1/2", "2"),
        ("integer(0, 5)", "3", "1.2"),
        ("index(3)", "1", "4"),
        ("pvector(2)", "[1, 2]", "[1, -2]"),
        ("weights(2)", "[1, 2]/3", "[1, 2]"),
        ("orthonormal(2, 1)", "[3, 4]/5", "[3, 4]"),
        ("unitary(2)", "j*I(2)", "2*I(2)"),
        ("symmetric(2)", "ones(2, 2)", "[[1, 2], [3, 4]]"),
        ("hermitian(2)", "[[1, j], [-j, 1]]", "j*I(2)"),
        ("spd(2)", "I(2)", "-I(2)"),
        ("hpd(2)", "I(2)", "0*I(2)"),
        ("psd(2)", "ones(2, 2)", "[[1, 2], [2, 1]]"),
        ("hpsd(2)", "0*I(2)", "-I(2)"),
        ("real; assume x > 1", "2", "0"),
    ],
)
def test_optimum_must_be_feasible(type_name, inside, outside):
    line = "argmin(1 + norm(x - ({0}))**2, x) = {0}"
    assert check_step(f"x: {type_name}", line.format(inside)).ok
    step = check_step(f"x: {type_name}", line.format(outside))
    assert step.verdict == "inconclusive"
    assert "not a value that x may take" in step.message


@pytest.mark.parametrize(
    ("declarations", "optimum", "right", "wrong"),
    [
        ("x: real; assume x >= 1", "argmin(x**2, x)", "1", "2"),
        ("x: real", "argmin(abs(x) + x/2, x)", "0", "-5"),
        ("k: integer(0, 5)", "argmin((k - 1.2)**2, k)", "1", "5"),
        ("a, x: vector(2); assume norm(x) <= 1", "argmax(a.T @ x, x)", "a/norm(a)", "-a/norm(a)"),
    ],
)
def test_optimum_at_a_kink_or_on_the_boundary_is_decided(declarations, optimum, right, wrong):
    assert check_step(declarations, f"{optimum} = {right}").ok
    assert check_step(declarations, f"{optimum} = {wrong}").verdict == "wrong"


def test_neighbours_of_an_equality_case_stay_in_their_type():
    assert check_step("Q: orthonormal(n, n)", "tr(Q.T @ Q) >= n equal if Q = I(n)").ok


@pytest.mark.parametrize(
    "line",
    [
        "(I(n) - A) @ Sum(A**l, l, 0, r - 1) = I(n) - A**r",
        "Prod(A, l, 1, r) = A**r",
        "Sum(col(A, l), l, 1, i - 1) + Sum(col(A, l), l, i, n) = A @ ones(n)",
        "Sum(col(A, l), l, 1, i) + Sum(col(A, l), l, i + 1, n) = A @ ones(n)",
        "Sum(A[l, l], l, n + 2, n) = 0",
    ],
)
def test_an_empty_sum_or_product_has_the_shape_of_its_terms(line):
    assert check_step("A: matrix(n, n); r: integer(0, 3); i: index(n)", line).ok


@pytest.mark.parametrize(
    ("limits", "right", "wrong"),
    [("-oo, 0", "x < 0", "x > -3"), ("1, oo", "x > 1", "x < 3"), ("-oo, oo", "x < x + 1", "x > 0")],
)
def test_an_interval_may_be_infinite(limits, right, wrong):
    assert check_step(f"x: between({limits})", right).ok
    assert check_step(f"x: between({limits})", wrong).verdict == "wrong"


@pytest.mark.parametrize(
    ("declarations", "line"),
    [
        ("x: above(2)", "Int(1/x**2, x) = 1/2"),
        ("x: between(1, 3)", "Int(x, x) = 4"),
        ("x: vector(n); i: index(n)", "Sum(x[i], i) = ones(n).T @ x"),
    ],
)
def test_limits_may_come_from_a_declaration(declarations, line):
    assert check_step(declarations, line).ok
    assert check_step(declarations, f"{line} + 1").verdict == "wrong"


def test_true_claim_passes_despite_roundoff_at_extreme_scales():
    proof = Proof("A: spd(n); p: positive")
    line = "det(p*(2*pi*A)**(p - 1))**(-1/2) = p**(-n/2)*det(2*pi*A)**((1 - p)/2)"
    assert all(proof.check(line, seed=seed).ok for seed in range(12))


def test_true_distribution_passes_despite_roundoff_in_many_dimensions():
    proof = Proof("m: vector(12); S: spd(12); x ~ normal(m, S)")
    claim = proof._symbols.resolve_claim(parse_statements("2*x ~ normal(2*m, 4*S)")[0])
    assert verify_claim(claim, proof._symbols, seed=0, sample_multiplier=10).verdict == "checked"


def test_zero_covariance_passes_despite_roundoff():
    proof = Proof("m: cvector(n); S: hpsd(n); x ~ canylaw(m, S)")
    assert all(proof.check("S = Cov(x)", seed=seed).ok for seed in range(30))


def test_counterexample_is_small_and_parses():
    message = check_step("A, B: matrix(n, n)", "A @ B = B @ A").message
    values = message.removeprefix("with n = 2, ").partition(", the left")[0]
    assert "." not in values
    definitions = values.replace(" = ", " := ").replace(", B", "; B")
    assert not Proof(definitions).check("A @ B = B @ A").ok


def test_chain_raises_and_quotes_the_line():
    with pytest.raises(ProofError, match=r"line 2: wrong.*\n +\= 3\*x"):
        Proof("x: real").chain("x + x = 2*x\n = 3*x")


def test_let_and_local_definitions_do_not_mutate_the_proof():
    proof = Proof("x: real")
    assert proof.let("y := 2*x").check("y = x + x").ok
    assert proof.check("y := 3*x\ny = x + x + x").ok
    with pytest.raises(ValueError, match="y is not declared"):
        proof.check("y = y")


def test_the_numeric_check_needs_only_numpy():
    program = (
        "import sys\n"
        "from gausslib.proof import Proof\n"
        "assert Proof('x ~ normal(0, 1)').check('E(abs(x)) <= 1').ok\n"
        "assert not {'scipy', 'sympy', 'gausslib.gaussian'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True, cwd=CASES.parent.parent)


def test_a_parameter_is_not_captured_by_a_random_variable_declared_later():
    declarations = "x ~ normal(1, 1); f(t) := E(t*x); t ~ normal(0, 1)"
    assert check_step(declarations, "f(2) + E(t) = 2").verdict == "proved"
    assert check_step(declarations, "f(2) + E(t) = 0").verdict == "wrong"


@pytest.mark.parametrize(
    ("specifications", "implementations"),
    [(FUNCTIONS, IMPLEMENTATIONS), (TYPES, TYPE_SAMPLERS), (DISTRIBUTIONS, DISTRIBUTION_SAMPLERS)],
    ids=["functions", "types", "distributions"],
)
def test_every_specification_has_one_implementation(specifications, implementations):
    assert specifications.keys() == implementations.keys()
