"""Linear-Gaussian state-space models: the Kalman filter and smoother."""

import copy
import sys
from collections.abc import Callable, Collection
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from gausslib._linalg.covariance import get_input_rtol
from gausslib._validation import (
    Array,
    Seed,
    make_generator,
    set_read_only,
    validate_array,
    validate_count,
    validate_positive_scalar,
    validate_shape,
    validate_type,
)
from gausslib.gaussian import Gaussian
from gausslib.kalman.arguments import (
    Problem,
    build_argument,
    make_prior_step,
    validate_argument,
    validate_lengths,
    validate_steps,
)
from gausslib.kalman.em import maximize_parameters, validate_parameters


class StateEstimates(NamedTuple):
    """The states' means (steps, n) and covariances (steps, n, n), and the log-likelihood."""

    means: Array
    covs: Array
    loglik: float


class Innovations(NamedTuple):
    """The one-step prediction errors of a series; see `StateSpace.compute_innovations`."""

    residuals: Array
    covs: Array
    standardized: Array
    logliks: Array


class Trajectory(NamedTuple):
    """One sample of the states (steps, n) and their observations (steps, p)."""

    states: Array
    observations: Array


def _make_argument_property(name: str) -> Any:
    return property(lambda model: set_read_only(model._arguments[name].value.view()))


class StateSpace:
    """A linear-Gaussian state-space model.

    The model is ``x[t + 1] = transition @ x[t] + transition_offset + noise`` and
    ``y[t] = observation @ x[t] + observation_offset + noise``. The noises have mean zero, and are
    independent of each other and across time. Each argument is also a read-only attribute.

    Any matrix or offset may vary in time, through a leading axis with one entry for each step.
    Entry ``t`` of the transition's arguments takes state ``t`` to state ``t + 1``, so their last
    entry is unused and may be left out. An unused entry may be NaN, as may the entries for a
    missing ``y[t, i]``. A scalar stands for an array with one entry.

    Parameters
    ----------
    transition : (n, n) or (steps, n, n)
        May be singular.
    observation : (p, n) or (steps, p, n)
        One row for each observation component.
    transition_cov : (n, n) or (steps, n, n)
        Covariance of the process noise. May be singular or zero.
    observation_cov : (p, p) or (steps, p, p)
        Covariance of the observation noise. May be singular or zero.
    prior : Gaussian
        The distribution of the first state, before ``y[0]`` is observed.
    transition_offset : (n,) or (steps, n), optional
        A known input, such as ``u @ B.T`` for controls ``u`` with one row for each step.
    observation_offset : (p,) or (steps, p), optional
        A known intercept.

    Examples
    --------
    >>> import gausslib as gl
    >>> gl.StateSpace([[1, 1], [0, 1]], [[1, 0]], np.eye(2), 4, gl.Gaussian([0, 0], np.eye(2)))
    <StateSpace: state dimension 2, observation dimension 1>
    """

    transition = _make_argument_property("transition")
    observation = _make_argument_property("observation")
    transition_cov = _make_argument_property("transition_cov")
    observation_cov = _make_argument_property("observation_cov")
    transition_offset = _make_argument_property("transition_offset")
    observation_offset = _make_argument_property("observation_offset")

    def __init__(
        self,
        transition: ArrayLike,
        observation: ArrayLike,
        transition_cov: ArrayLike,
        observation_cov: ArrayLike,
        prior: Gaussian,
        *,
        transition_offset: ArrayLike | None = None,
        observation_offset: ArrayLike | None = None,
    ) -> None:
        validate_type("prior", prior, Gaussian)
        n = prior.dim
        self._arguments = arguments = {
            "transition": validate_argument("transition", transition, (n, n)),
            "observation": validate_argument("observation", observation, ("p", n)),
        }
        shape = arguments["observation"].value.shape
        self._dim, self._observation_dim = _, p = n, shape[-2]
        if not n or not p:
            raise ValueError(f"observation must not be empty, got shape {shape}")
        for name, value, expected_shape in [
            ("transition_cov", transition_cov, (n, n)),
            ("observation_cov", observation_cov, (p, p)),
            ("transition_offset", transition_offset, (n,)),
            ("observation_offset", observation_offset, (p,)),
        ]:
            arguments[name] = validate_argument(name, value, expected_shape)
        if lengths := [len(entry.value) for entry in arguments.values() if entry.is_time_varying]:
            validate_lengths(arguments, max(lengths))
        self._prior, self._prior_step = prior, make_prior_step(prior)

    def __repr__(self) -> str:
        n, p = self._dim, self._observation_dim
        return f"<StateSpace: state dimension {n}, observation dimension {p}>"

    @property
    def prior(self) -> Gaussian:
        return self._prior

    def filter(self, y: ArrayLike) -> StateEstimates:
        """Return the distribution of each state given the observations up to and including its own.

        Noise-free observations may have a singular distribution. The log-likelihood then uses the
        density on its support, as `Gaussian.observe` does. A ValueError is raised if they
        contradict each other in their first ten digits (five for float32), or if they amplify their
        own round-off, as in a non-invertible moving average, until an innovation has three digits.

        Time and memory are linear in the number of steps. The first call compiles the recursion,
        in several seconds, and caches it on disk.

        Proved in :result:`The Kalman filter` and :result:`The likelihood of a series`.

        Parameters
        ----------
        y : (steps, p), or (steps,) if p is 1
            NaN marks a missing value; the rest of its row is still used. Append rows of NaN to
            forecast.

        Examples
        --------
        >>> import gausslib as gl
        >>> level = gl.StateSpace(1, 1, 0.5, 1, prior=gl.Gaussian(0, 1))
        >>> means, covs, loglik = level.filter([2, np.nan, 6])
        >>> means.ravel().round(3), covs.ravel().round(3), round(loglik, 3)
        (array([1., 1., 4.]), array([0.5, 1. , 0.6]), -8.643)
        """
        from gausslib.kalman.passes import filter_series

        return StateEstimates(*filter_series(self._build_problem(y)))

    def smooth(self, y: ArrayLike) -> StateEstimates:
        """Return the distribution of each state given the whole series.

        `y` and the log-likelihood are as for `filter`. No covariance needs to be invertible.

        Proved in :result:`The Rauch-Tung-Striebel smoother`.

        Examples
        --------
        >>> import gausslib as gl
        >>> level = gl.StateSpace(1, 1, 0.5, 1, prior=gl.Gaussian(0, 1))
        >>> means, covs, _ = level.smooth([2, np.nan, 6])
        >>> means.ravel().round(3), covs.ravel().round(3)
        (array([2., 3., 4.]), array([0.4, 0.6, 0.6]))
        """
        from gausslib.kalman.passes import smooth_series

        return StateEstimates(*smooth_series(self._build_problem(y), needs_lag_covs=False)[:3])

    def compute_innovations(self, y: ArrayLike) -> Innovations:
        """Return the error of predicting each ``y[t]`` from the earlier observations.

        `y` is as for `filter`. Proved in :result:`The likelihood of a series`.

        Returns
        -------
        residuals : (steps, p)
            ``y[t]`` minus its prediction, or NaN where it is missing.
        covs : (steps, p, p)
            The covariance of the prediction error, for missing components too.
        standardized : (steps, p)
            The observed residuals, whitened by the Cholesky factor of their covariance. They are
            independent standard normals if the model is right. A component that is missing, or
            that the earlier ones determine exactly, is NaN.
        logliks : (steps,)
            The terms of the log-likelihood.

        Examples
        --------
        >>> import gausslib as gl
        >>> level = gl.StateSpace(1, 1, 0.5, 1, prior=gl.Gaussian(0, 1))
        >>> residuals, covs, _, _ = level.compute_innovations([2, np.nan, 6])
        >>> residuals.ravel().round(3), covs.ravel().round(3)
        (array([ 2., nan,  5.]), array([2. , 2. , 2.5]))
        """
        from gausslib.kalman.passes import compute_innovations

        innovations = Innovations(*compute_innovations(self._build_problem(y)))
        for name in "observation", "observation_cov":
            if (is_undefined := self._arguments[name].is_undefined) is not None:
                innovations.covs[is_undefined] = innovations.covs.mT[is_undefined] = np.nan
        return innovations

    def fit_em(
        self,
        y: ArrayLike,
        parameters: Collection[str] = ("transition_cov", "observation_cov"),
        *,
        max_iterations: int = 100,
        tolerance: float = 1e-6,
        progress: bool | Callable[[int, float], object] = False,
    ) -> tuple[Self, Array]:
        """Estimate `parameters` by expectation-maximization, starting from this model.

        No iteration lowers the log-likelihood, but the limit may be a local maximum. A singular
        noise covariance keeps its range, so a variance that starts at zero stays zero.

        Parameters
        ----------
        y : (steps, p), or (steps,) if p is 1
            NaN marks a missing value.
        parameters : collection of str
            Names of the constructor's arguments. Each must be constant in time, and so must the
            noise covariance of its equation.
        max_iterations : int
        tolerance : float
            Stop when an iteration raises the log-likelihood by less than this.
        progress : bool or callable
            If True, print the iteration and the log-likelihood to standard error. A callable is
            called with the two instead.

        Returns
        -------
        model : StateSpace
        logliks : (iterations + 1,)
            The log-likelihoods, from this model's to the returned model's.

        Examples
        --------
        >>> import gausslib as gl
        >>> start = gl.StateSpace(1, 1, 1000, 10000, prior=gl.Gaussian(0, 1e12))
        >>> model, logliks = start.fit_em(gl.datasets.nile()[1], max_iterations=1000)
        >>> model.transition_cov.round(-2), model.observation_cov.round(-2)
        (array([[1500.]]), array([[15100.]]))
        """
        from gausslib.kalman.passes import smooth_series

        names = validate_parameters(parameters, self._arguments)
        max_iterations = validate_count("max_iterations", max_iterations)
        tolerance = validate_positive_scalar("tolerance", tolerance, allow_zero=True)
        model, logliks = self, list[float]()
        while True:
            problem = model._build_problem(y)
            means, covs, loglik, lag_covs = smooth_series(problem, needs_lag_covs=True)
            iteration = len(logliks)
            logliks.append(loglik)
            is_last = iteration == max_iterations or (
                iteration > 0 and loglik - logliks[-2] < tolerance
            )
            if callable(progress):
                progress(iteration, loglik)
            elif progress:
                message = f"\rEM iteration {iteration} of {max_iterations}: loglik={loglik:<14.10g}"
                print(message, end="\n" * is_last, file=sys.stderr, flush=True)
            if is_last:
                return model, np.array(logliks)
            values = maximize_parameters(names, model._arguments, problem.y, means, covs, lag_covs)
            model = copy.copy(model)
            model._arguments = model._arguments | {
                name: build_argument(name, value, False, 0.0) for name, value in values.items()
            }
            if "prior" in names:
                model._prior = Gaussian(means[0], covs[0])
                model._prior_step = make_prior_step(model._prior)

    def sample(self, steps: int, rng: Seed = None) -> Trajectory:
        """Draw one series of states and observations.

        Parameters
        ----------
        steps : int
            The length of the series.
        rng : seed or Generator, optional
            As for ``numpy.random.default_rng``.

        Examples
        --------
        >>> import gausslib as gl
        >>> halving = gl.StateSpace(0.5, 1, 0, 1, prior=gl.Gaussian(8, 0))
        >>> states, observations = halving.sample(4, rng=0)
        >>> states.ravel(), observations.shape
        (array([8., 4., 2., 1.]), (4, 1))
        """
        from gausslib.kalman.passes import simulate_series

        problem = self._build_problem(
            np.full((validate_count("steps", steps), self._observation_dim), np.nan)
        )
        states = simulate_series(problem, make_generator(rng))
        for name in "observation", "observation_cov", "observation_offset":
            if (is_undefined := self._arguments[name].is_undefined) is not None:
                problem.y[is_undefined] = np.nan
        return Trajectory(states, problem.y)

    def _build_problem(self, raw_y: ArrayLike) -> Problem:
        """Validate a series, and pair it with the arrays that the kernels read."""
        p = self._observation_dim
        y = validate_array("y", raw_y, allow_nan=True)
        if y.shape[1:] != (p,):
            y = validate_shape("y", y, ("steps", p), *[("steps",)] * (p == 1)).reshape(-1, p)
        validate_steps(self._arguments, y)
        F, H, Q, R, c, d = self._arguments.values()
        identity, prior_factor, prior_mean = self._prior_step
        return Problem(
            y,
            (identity, H.stack, prior_factor, R.stack, prior_mean, d.stack),
            (F.stack, H.stack, Q.stack, R.stack, c.stack, d.stack),
            (len(y), self._dim, p),
            max(F.input_rtol, H.input_rtol, c.input_rtol, d.input_rtol, get_input_rtol(raw_y)),
            R.is_singular,
        )
