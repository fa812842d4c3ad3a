"""Labelled claims aimed at the checker's weak spots, the limits on work, and steps of the book."""

import random

import numpy as np
import pytest

from gausslib.proof import Proof
from gausslib.proof.checker import check_file_text
from gausslib.proof.numeric import budget
from gausslib.proof.numeric.generators import Strategy, ValueGenerator
from tools.mutation_audit import load_book_steps
from tools.seed_sweep import load_cases, sweep_case, sweep_step


def test_labelled_claims_get_sound_verdicts():
    results = [sweep_case(case, range(2)) for case in load_cases("soundness.json")]
    assert [error for result in results for error in result.errors] == []
    for group, min_fraction in (("true", 0.75), ("false, other", 0.5)):
        is_ideal = [result.is_ideal for result in results if result.group == group]
        assert sum(is_ideal) >= min_fraction * len(is_ideal)


def test_sampled_adversarial_claims_get_sound_verdicts():
    cases = random.Random(0).sample(load_cases("adversarial.json", "review.json"), 120)
    assert [error for case in cases for error in sweep_case(case, range(1)).errors] == []


def test_overflow_and_underflow_are_detected_from_values():
    cases = [case for case in load_cases("adversarial.json") if case["kind"] == "float-range"]
    assert len(cases) > 10
    assert all(sweep_case(case, range(2)).is_ideal for case in cases)


def test_sampled_book_steps_pass_on_other_seeds():
    indices = random.Random(1).sample(range(len(load_book_steps())), 30)
    assert [error for index in indices for error in sweep_step(index, range(1, 4)).errors] == []


def test_truncated_mean_passes_on_seeds_where_two_estimates_agree_by_chance():
    proof = Proof("alpha: real; t ~ truncnormal(0, 1, alpha, oo)")
    assert all(proof.check("E(t) = phi(alpha)/Phi(-alpha)", seed=seed).ok for seed in range(25))


@pytest.mark.parametrize(
    ("declarations", "line", "coverage"),
    [
        ("x: vector(n)", "x.T @ x >= 0", "with n from 1 to 199"),
        ("x: vector(n); assume n <= 2", "x.T @ x >= 0", "with n from 1 to 2"),
        ("x: vector(n)", "Int(N(x, 0, I(n))**2, x) <= 1", "n from 1 to 2 (and 13 by Monte Carlo)"),
    ],
)
def test_numeric_pass_reports_its_samples_and_sizes(declarations, line, coverage):
    (step,) = Proof(declarations).check(line).steps
    assert step.verdict == "checked"
    assert step.message.startswith("holds on ")
    assert step.message.endswith(coverage)


def test_claim_that_exceeds_the_limits_at_size_4_is_inconclusive():
    (step,) = Proof("x: vector(5**n)").check("norm(x) >= 0").steps
    assert step.verdict == "inconclusive"
    assert "not tested with n = 4" in step.message


def test_divergence_is_reported_with_its_parameter():
    (step,) = Proof("a: real").check("Int(exp(-a*x), x, 0, oo) = 1/a").steps
    assert step.verdict == "inconclusive"
    assert "with a = -" in step.message
    assert step.message.endswith("diverges")


def test_wrong_distribution_is_reported_by_its_moments():
    (step,) = Proof("u ~ normal(0, 1)").check("2*u ~ normal(0, 2)").steps
    assert step.message == "the variance is 4 and that of the claimed distribution is 2"


@pytest.mark.parametrize(
    "text",
    [
        "x: real\nf0(t) := t\n"
        + "".join(f"f{i + 1}(t) := f{i}(t) + f{i}(-t)\n" for i in range(25))
        + "f25(x) = 0",
        "x ~ normal(0, 1)\nE(x**100) = 1",
        "A: matrix(100000, 100000)\nA = A",
        "A: matrix(100, 100)\nkron(A, A) = kron(A, A)",
        "x ~ normal(zeros(60), I(60))\nE((x.T @ x)**4) = 1",
        "Sum(Sum(Sum(1, a, 1, 200), b, 1, 200), c, 1, 200) = 1",
        "Perms(1, v, 12) = 1",
        "x := ones(150)\n[x, x] = 0",
        "Int(Int(Int(Int(a*b*c*d, a, 0, 1), b, 0, 1), c, 0, 1), d, 0, 1) = 1",
    ],
    ids=lambda text: text[:30],
)
def test_step_past_a_limit_is_inconclusive_and_later_steps_are_checked(text):
    large, small = check_file_text(f"{text}\n1 + 1 = 2").steps
    assert large.verdict == "inconclusive"
    assert "too large" in large.message
    assert small.ok


def test_retries_of_an_assumption_count_towards_the_limit_of_the_text(monkeypatch):
    monkeypatch.setattr(budget, "MAX_TEXT_OPERATIONS", 20_000)
    text = "A: spd(200); assume Sum(A**(1/(i+1)), i, 1, 200) < 0\nA = A\nA = A\n1 + 1 = 2"
    first, second, third = check_file_text(text).steps
    assert "the text takes too many operations; the limit is 20,000" in first.message
    assert (first.verdict, second.verdict, third.verdict) == (
        "inconclusive",
        "inconclusive",
        "proved",
    )


@pytest.mark.parametrize("strategy", Strategy)
def test_atoms_of_an_arbitrary_distribution_are_white_to_round_off(strategy):
    for seed in range(300):
        generator = ValueGenerator(np.random.default_rng(seed), strategy, 5, seed)
        try:
            points, weights = generator.sample_atoms(6, 0)
        except np.linalg.LinAlgError:  # the runner discards such a sample
            continue
        assert np.abs((weights * points @ points.mT).sum(axis=0) - np.eye(6)).max() < 1e-13
