"""Measure errors against high-precision arithmetic, and write them to docs/accuracy.md."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import mpmath as mp
import numpy as np
from scipy import linalg
from tqdm import tqdm

import gausslib as gl
from benchmarks.report import DOCS_PATH, format_table, replace_generated_block
from gausslib._validation import Array
from tests.helpers.high_precision import (
    compute_exact_logpdf,
    compute_exact_update,
    to_array,
    to_matrix,
)

PERTURBATION_COUNT = 3


class Experiment(NamedTuple):
    """Three functions of `inputs`. `compute_exact` returns the value and the scale of its error."""

    inputs: tuple[Array, ...]
    compute_exact: Callable[..., tuple[Any, Any]]
    compute_candidate: Callable[..., Any]
    compute_baseline: Callable[..., Any]


def make_kernel_experiment(amplitude: float, jitter: float) -> Experiment:
    x = np.linspace(0, 10, 150)
    cov = amplitude * np.exp(-(np.subtract.outer(x, x) ** 2) / 2) + jitter * np.eye(len(x))

    def symmetrize(cov: Array) -> Array:
        return np.tril(cov) + np.tril(cov, -1).T

    def compute_baseline(cov: Array, y: Array) -> float:
        lower = np.linalg.cholesky(cov)
        whitened = linalg.solve_triangular(lower, y, lower=True)
        return -(whitened @ whitened) / 2 - np.log(np.sqrt(2 * np.pi) * lower.diagonal()).sum()

    return Experiment(
        (cov, np.sin(x)),
        lambda cov, y: (compute_exact_logpdf(cov, y), 1),
        lambda cov, y: gl.Gaussian(0 * y, symmetrize(cov)).logpdf(y),
        compute_baseline,
    )


def make_timestamp_experiment() -> Experiment:
    @mp.workdps(60)
    def compute_exact(A: Array) -> tuple[float, float]:
        return float(1 + mp.log(2 * mp.pi * abs(mp.det(to_matrix(A))))), 1

    return Experiment(
        (np.array([[1, 1.7e12], [1, 1.7e12 + 10]]),),
        compute_exact,
        lambda A: gl.Gaussian([0, 0], np.eye(2)).affine(A).entropy(),
        lambda A: 1 + np.log(2 * np.pi) + np.linalg.slogdet(A @ A.T)[1] / 2,
    )


def make_update_experiment(
    H: Array, y: Array, prior_var: float, noise_var: float, batch_count: int = 1
) -> Experiment:
    """Return the posterior mean, with the rows of `H` observed in `batch_count` calls."""
    mean, cov = np.zeros(H.shape[1]), prior_var * np.eye(H.shape[1])
    noise_cov = noise_var * np.eye(len(y))

    def compute_exact(H: Array, y: Array) -> tuple[Array, Array]:
        exact_mean, exact_cov, _ = compute_exact_update(mean, cov, H, y, noise_cov)
        return exact_mean, np.maximum(abs(exact_mean), np.sqrt(abs(exact_cov.diagonal())))

    def compute_candidate(H: Array, y: Array) -> Array:
        g = gl.Gaussian(mean, cov)
        for rows in np.array_split(np.arange(len(y)), batch_count):
            g = g.observe(H[rows], y[rows], noise_var).posterior
        return g.mean

    return Experiment(
        (H, y),
        compute_exact,
        compute_candidate,
        lambda H, y: cov @ H.T @ np.linalg.solve(H @ cov @ H.T + noise_cov, y),
    )


def make_regression_experiment(x: Array, column_count: int, batch_count: int = 1) -> Experiment:
    y = np.sin(np.linspace(0, 2, len(x))) + 1e-3 * np.random.default_rng(0).normal(size=len(x))
    return make_update_experiment(np.vander(x, column_count), y, 1e24, 1e-6, batch_count)


def make_constraint_experiment() -> Experiment:
    A = np.array([[1e8, 1.3, 1e-8], [1e8, 0.7, 3e-8]])
    return make_update_experiment(A, A @ [1, 2, 3], 1, 0)


def make_filter_experiment(F: Any, H: Any, Q: Any, prior: gl.Gaussian, y: Any) -> Experiment:
    """Return the last filtered mean, for one sensor with noise variance 0.1."""

    def run_filter(convert: Callable[[Any], Any], F: Any, H: Any, y: Array) -> tuple[Any, Any]:
        F, H, noise, mean, cov = map(convert, (F, H, Q, prior.mean[:, None], prior.cov))
        for step, value in enumerate(y):
            if step:
                mean, cov = F @ mean, F @ cov @ F.T + noise
            if not np.isnan(value):
                gain = cov @ H.T / ((H @ cov @ H.T)[0, 0] + 0.1)
                mean, cov = mean + gain * (value - (H @ mean)[0, 0]), cov - gain @ H @ cov
        return mean, cov

    @mp.workdps(100)
    def compute_exact(*inputs: Array) -> tuple[Array, Array]:
        mean, cov = map(to_array, run_filter(to_matrix, *inputs))
        return mean[:, 0], np.maximum(abs(mean[:, 0]), np.sqrt(cov.diagonal()))

    return Experiment(
        (np.array(F, float), np.array(H, float), np.array(y, float)),
        compute_exact,
        lambda F, H, y: gl.StateSpace(F, H, Q, 0.1, prior).filter(y).means[-1],
        lambda *inputs: run_filter(np.array, *inputs)[0][:, 0],
    )


def make_seasonal_experiment() -> Experiment:
    F = linalg.block_diag([[1, 1], [0, 1]], [[-1, -1, -1], [1, 0, 0], [0, 1, 0]])
    y = np.random.default_rng(0).normal(size=40).cumsum()
    prior = gl.Gaussian(np.zeros(5), 1e24 * np.eye(5))
    return make_filter_experiment(F, [[1, 0, 1, 0, 0]], np.diag([1, 0.1, 0.1, 0, 0]), prior, y)


def make_slow_transition_experiment() -> Experiment:
    rng = np.random.default_rng(0)
    F, prior = np.eye(4) + rng.normal(0, 1e-4, (4, 4)), gl.Gaussian(np.zeros(4), 1e24 * np.eye(4))
    return make_filter_experiment(F, rng.normal(size=(1, 4)), np.eye(4), prior, rng.normal(size=6))


EXPERIMENTS: dict[str, Callable[[], Experiment]] = {
    "`logpdf`, RBF kernel on 150 points, jitter 1e-6": partial(make_kernel_experiment, 1, 1e-6),
    "`logpdf`, the same times 400, jitter 1e-10": partial(make_kernel_experiment, 400, 1e-10),
    "`affine` by timestamps 1.7e12 and 1.7e12 + 10: entropy": make_timestamp_experiment,
    "`observe`, quintic on [1, 2], prior variance 1e24": partial(
        make_regression_experiment, np.linspace(1, 2, 30), 6
    ),
    "`observe`, the same, row by row": partial(
        make_regression_experiment, np.linspace(1, 2, 30), 6, 30
    ),
    "`observe`, a line on timestamps 1.7e9 + [0, 30)": partial(
        make_regression_experiment, 1.7e9 + np.arange(30), 2
    ),
    "Two constraints with terms from 1e-8 to 1e8": make_constraint_experiment,
    "`filter`, transition 1.05, after 800 missing steps": lambda: make_filter_experiment(
        [[1.05]], [[1]], [[0.1]], gl.Gaussian(1, 1), [1.3, 1.4, *[np.nan] * 800, 2.7]
    ),
    "`filter`, prior mean 1e12 and variance 1e24": lambda: make_filter_experiment(
        [[1]], [[1]], [[0]], gl.Gaussian(1e12, 1e24), [0.123456]
    ),
    "`filter`, trend and season, prior variance 1e24": make_seasonal_experiment,
    "`filter`, transition within 1e-4 of the identity, the same prior": (
        make_slow_transition_experiment
    ),
}


def measure_errors(experiment: Experiment) -> list[str]:
    """Return the errors of gausslib and of the baseline, and the effect of input round-off."""
    expected, scale = experiment.compute_exact(*experiment.inputs)

    def format_error(*values: Any) -> str:
        error = np.max([abs(value - expected) / scale for value in values])
        return "fails" if not np.isfinite(error) else f"{error:.0e}" if error else "0"

    def perturb_by_one_ulp(array: Array) -> Array:
        return array + np.spacing(array) * rng.integers(-1, 2, array.shape) * (array != 0)

    rng = np.random.default_rng(0)
    perturbed_values = [
        experiment.compute_exact(*map(perturb_by_one_ulp, experiment.inputs))[0]
        for _ in range(PERTURBATION_COUNT)
    ]
    try:
        with np.errstate(all="ignore"):
            baseline = experiment.compute_baseline(*experiment.inputs)
    except np.linalg.LinAlgError:
        baseline = np.nan
    candidate = experiment.compute_candidate(*experiment.inputs)
    return [format_error(candidate), format_error(*perturbed_values), format_error(baseline)]


def write_accuracy_table() -> None:
    rows = [
        [name, *measure_errors(make_experiment())]
        for name, make_experiment in tqdm(EXPERIMENTS.items(), "Accuracy", leave=False)
    ]
    table = format_table(["Input", "gausslib", "Input round-off", "Textbook formula"], rows)
    replace_generated_block(DOCS_PATH / "accuracy.md", table)
    print(table)


if __name__ == "__main__":
    write_accuracy_table()
