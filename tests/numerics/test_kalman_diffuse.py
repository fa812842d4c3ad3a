"""Priors with variances up to 1e24, against high-precision arithmetic at every step."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gausslib.kalman import passes
from tests.helpers.kalman_cases import (
    assert_same_estimates,
    build_model,
    filter_and_smooth,
    filter_online,
    make_random_case,
)
from tests.helpers.kalman_oracle import (
    compute_joint_estimates,
    compute_recursive_estimates,
    compute_residuals_and_lag_covs,
)
from tests.helpers.support import assert_moments, make_random_cov, seeded, seeds

RTOL = 1e-10


def make_diffuse_case(seed, kind):
    """Draw a model whose prior variances differ by up to 24 orders of magnitude."""
    rng = np.random.default_rng(seed)
    n, p, step_count = rng.integers(3, 7), rng.integers(1, 3), 7
    F, H = np.eye(n), rng.normal(size=(p, n))
    sd = 10.0 ** rng.choice([0, 3.5, 6, 8, 12], n)
    P0 = np.diag(sd**2)
    if kind == "sparse":
        F += rng.normal(0, 0.5, (n, n)) * (rng.random((n, n)) < 0.4)
        H *= rng.random((p, n)) < 0.5
    elif kind == "near the identity":
        F += rng.normal(0, 10.0 ** rng.integers(-4, 0), (n, n))
    else:
        H = rng.normal(size=(step_count, p, n)) * (rng.random((step_count, p, n)) < 0.7)
        cov = make_random_cov(rng, n) * np.outer(sd, sd)
        P0 = (cov + cov.T) / 2
    Q, R = (np.diag(10.0 ** rng.integers(-5, 1, dim)) for dim in (n, p))
    y = np.where(rng.random((step_count, p)) < 0.15, np.nan, rng.normal(size=(step_count, p)))
    return {"F": F, "H": H, "Q": Q, "R": R, "m0": rng.normal(size=n), "P0": P0, "y": y}


@pytest.mark.parametrize("kind", ["sparse", "near the identity", "regression"])
@settings(seeded, max_examples=40)
@given(seeds, st.sampled_from([0.0, 0.3]))
def test_diffuse_models_match_joint_gaussian(kind, seed, offset):
    case = make_diffuse_case(seed, kind)
    case["c"], case["d"] = offset * case["m0"], np.full(len(case["R"]), offset)
    filtered, smoothed = compute_joint_estimates(**case)
    actual = *filter_and_smooth(**case), filter_online(**case)
    assert_same_estimates(actual, [filtered, smoothed, filtered], RTOL)


@pytest.mark.parametrize("seed", [127, 196, 300, 360, 466])
def test_small_correlation_with_a_diffuse_state_is_not_flushed(seed):
    """Double precision changes a correlation by about 1e-8, and rounding the input by 1e-13."""
    case = make_diffuse_case(seed, "sparse")
    y = case.pop("y")
    expected, _ = compute_recursive_estimates(**case, y=y)
    actual = build_model(**case).filter(y), filter_online(**case, y=y)
    assert_same_estimates(actual, [expected] * 2, 1e-12)


def test_smoother_is_accurate_if_the_first_observation_is_late():
    case, gap_length = make_diffuse_case(0, "near the identity"), 2 * passes.LOW_BLOCK_COUNT
    y = case.pop("y")
    y = np.vstack([np.full((gap_length, y.shape[1]), np.nan), y])
    _, expected = compute_recursive_estimates(**case, y=y, smoothed_step=gap_length - 2)
    means, covs, _ = build_model(**case).smooth(y)
    assert_moments(means[gap_length - 2], covs[gap_length - 2], *expected, RTOL)


def test_low_parts_persist_between_chunks(monkeypatch):
    case = make_diffuse_case(1, "near the identity")
    monkeypatch.setattr(passes, "CHUNK_OPERATION_COUNT", 0)
    assert_same_estimates(filter_and_smooth(**case), compute_joint_estimates(**case), RTOL)


@seeded
@given(seeds)
def test_prior_mean_far_from_the_observations(seed):
    rng = np.random.default_rng(seed)
    case = {"F": np.eye(2), "H": rng.normal(size=(3, 2)), "Q": 1e-4 * np.eye(2)}
    case |= {"R": np.eye(3), "m0": [3e6, 0], "P0": np.diag([1e6, 1])}
    case["y"] = rng.normal(size=(1, 3))
    assert_same_estimates(filter_and_smooth(**case), compute_joint_estimates(**case), 1e-12)


def make_outlier_case(seed):
    """Draw a diffuse model whose observations are up to 1e6 standard deviations from the prior."""
    rng = np.random.default_rng(seed)
    n, p, step_count = rng.integers(2, 8), rng.integers(1, 4), 8
    F = np.eye(n) + 0.5 * rng.normal(size=(n, n)) * (rng.random((n, n)) < 0.4)
    H = rng.normal(size=(p, n)) * (rng.random((p, n)) < 0.5)
    Q = np.diag(10.0 ** rng.integers(-6, 1, n) * (rng.random(n) < 0.7))
    R = np.diag(10.0 ** rng.integers(-6, 1, p))
    m0 = rng.normal(size=n) * 10.0 ** rng.choice([0, 6])
    P0 = np.diag(10.0 ** rng.choice([0, 7, 12, 16, 24], n))
    y = rng.normal(size=(step_count, p))
    y[rng.random(y.shape) < 0.2] = np.nan
    return {"F": F, "H": H, "Q": Q, "R": R, "m0": m0, "P0": P0, "y": y}


@pytest.mark.parametrize("seed", [40041, 40404, 40443, 40677, 51204, 70662, 70695])
def test_outlier_does_not_amplify_earlier_roundoff(seed):
    case = make_outlier_case(seed)
    y, model = case["y"], build_model(**{name: case[name] for name in case.keys() - {"y"}})
    expected, smoothed = compute_recursive_estimates(**case, smoothed_step=len(y) - 2)
    assert_same_estimates([model.filter(y), filter_online(**case)], [expected] * 2, 1e-11)
    means, covs, _ = model.smooth(y)
    assert_moments(means[-2], covs[-2], *smoothed, 1e-11)


@pytest.mark.parametrize("seed", [115, 565, 814, 1087])
def test_singular_noise_keeps_small_correlation_with_a_diffuse_state(seed):
    case = make_random_case(seed, singular=True)
    case["P0"] *= 2.0**50
    expected, smoothed = compute_recursive_estimates(**case)
    (filtered, (means, covs, _)), online = filter_and_smooth(**case), filter_online(**case)
    assert_same_estimates([filtered, online], [expected] * 2, 1e-12, min_scale=1.0)
    assert_moments(means[0], covs[0], *smoothed, 1e-12)


@pytest.mark.parametrize(
    ("kind", "seed"),
    [("near the identity", 127), ("near the identity", 156), ("regression", 53), ("sparse", 61)],
)
def test_residuals_and_lag_covariances_match_mpmath(kind, seed):
    case = make_diffuse_case(seed, kind)
    expected_residuals, expected_lag_covs = compute_residuals_and_lag_covs(**case)
    y = case.pop("y")
    model = build_model(**case)
    residuals, covs, _, _ = model.compute_innovations(y)
    scales = np.fmax(abs(expected_residuals), np.sqrt(covs.diagonal(0, 1, 2)))
    np.testing.assert_allclose(residuals / scales, expected_residuals / scales, 0, 1e-12)
    _, covs, _, lag_covs = passes.smooth_series(model._build_problem(y), needs_lag_covs=True)
    sds = np.sqrt(covs.diagonal(0, 1, 2))
    assert (abs(lag_covs - expected_lag_covs) <= 1e-12 * sds[1:, :, None] * sds[:-1, None]).all()
