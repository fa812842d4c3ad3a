"""Run the compiled forward pass one step at a time, for `OnlineFilter`.

A prediction is deferred until the next call, so that it and the update are one step of the kernel.
Invariant: the kernel works on a copy of the state, which replaces it only if the step succeeds.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from gausslib._kernels import workspace
from gausslib._kernels.kalman_filter import run_forward_pass
from gausslib._kernels.validation import try_validate_and_factor
from gausslib._linalg.covariance import get_input_rtol
from gausslib._linalg.tolerances import MAX_ONLINE_CONDITION_NUMBER
from gausslib._validation import Array, validate_array
from gausslib.gaussian import Gaussian
from gausslib.kalman.arguments import Argument, build_argument, make_prior_step, validate_steps
from gausslib.kalman.passes import NO_BUFFERS, NO_OUTPUT, make_error, make_options

MAX_CACHED_SIZE = 10**4  # entries of a covariance whose factor is kept for the next calls
_FLOAT, _NO_BUFFERS = np.dtype(float), tuple(NO_BUFFERS)
_CONDITION_INDEX = workspace.ERROR_BOUND, workspace.DOUBLE_CONDITION_NUMBER


class FilterStepper:
    """The state of an online filter, its deferred prediction, and the kernel's buffers."""

    def __init__(self, prior: Gaussian) -> None:
        self.dim = n = prior.dim
        self._state, self._step_count = workspace.allocate_state(n), 0
        self._identity_step = np.eye(n)[None], np.zeros((1, n, n)), np.zeros((1, n))
        self._pending_step, self._transition_rtol = make_prior_step(prior), 0.0
        self._singular_rtol: float | None = None  # the input's, from the first singular noise on
        self._options, _ = make_options(0.0, False)
        self._buffers_by_dim: dict[int, tuple[Array, Array, tuple[Array, ...], Array]] = {}

    def compute_state(self) -> Gaussian:
        """Return the distribution of the current state."""
        state, n = self._run_pending_step(), self.dim
        return Gaussian.from_factor(state[workspace.MEAN, :n], state[workspace.FACTOR :][:n, :n].T)

    def predict(self, transition: Any, transition_cov: Any, offset: Any) -> None:
        """Validate a prediction, and defer it."""
        n, c = self.dim, self._identity_step[2]
        F, input_rtol = _copy_as_stack("transition", transition, (n, n))
        cov, cov_rtol = _copy_as_stack("transition_cov", transition_cov, (n, n))
        if not try_validate_and_factor(F, cov, Q := np.empty((1, n, n))):
            validate_array("transition", F, copy=False)
            Q = _factor_covariance("transition_cov", cov, cov_rtol).stack
        if offset is not None:
            c = validate_array("offset", offset, (n,))[None]
        self._state = self._run_pending_step()
        self._pending_step, self._transition_rtol = (F, Q, c), input_rtol
        self._step_count += 1

    def update(
        self, observation: Any, values: Any, observation_cov: Any, gate: float | None
    ) -> tuple[Array, Array, Array, float, bool]:
        """Validate an observation, and apply it unless `gate` rejects it. Return the innovation."""
        H, input_rtol = _copy_as_stack("observation", observation, ("p", self.dim))
        if not (p := H.shape[1]):
            raise ValueError(f"observation must not be empty, got shape {H.shape[1:]}")
        cov, cov_rtol = _copy_as_stack("observation_cov", observation_cov, (p, p))
        y, y_rtol = _copy_as_stack("y", values, (p,))
        singular_rtol, arguments = self._singular_rtol, {}
        is_regular = try_validate_and_factor(H, cov, R := np.empty((1, p, p)))
        if not is_regular or math.inf in map(abs, y.tolist()[0]):
            validate_array("y", y, allow_nan=True, copy=False)
            validate_array("observation", H, allow_nan=True, copy=False)
            arguments["observation"] = build_argument("observation", H, True, input_rtol)
            arguments["observation_cov"] = noise = _factor_covariance(
                "observation_cov", cov, cov_rtol
            )
            validate_steps(arguments, y)
            H, R = arguments["observation"].stack, noise.stack
            if noise.is_singular:
                singular_rtol = max(singular_rtol or 0.0, self._transition_rtol, input_rtol, y_rtol)

        state, innovations, loglik = self._run_step(H, R, y, singular_rtol, gate is not None)
        residual, standardized, cov = innovations[0], innovations[1], innovations[2:]
        for argument in arguments.values():
            if argument.is_undefined is not None:
                cov[argument.is_undefined[0]] = cov[:, argument.is_undefined[0]] = np.nan
        is_accepted = gate is None or (
            loglik > -math.inf
            and sum(entry * entry for entry in standardized.tolist() if not math.isnan(entry))
            <= gate
        )
        if is_accepted:
            self._state, self._pending_step = state, self._identity_step
            self._singular_rtol = singular_rtol
        return residual, cov, standardized, loglik, is_accepted

    def _run_pending_step(self) -> Array:
        """Return the kernel's state after the deferred prediction, if there is one."""
        if self._pending_step is self._identity_step:
            return self._state
        H, R, y = np.zeros((1, 1, self.dim)), np.array([[[1.0]]]), np.array([[np.nan]])
        return self._run_step(H, R, y, self._singular_rtol, False)[0]

    def _run_step(
        self, H: Array, R: Array, y: Array, singular_rtol: float | None, is_gated: bool
    ) -> tuple[Array, Array, float]:
        """Return the state after the deferred prediction and y, the innovations and their density.

        If `is_gated`, an inconsistent y has the log density ``-inf`` and does not raise.
        """
        n, p, (F, Q, c) = self.dim, y.shape[1], self._pending_step
        if p not in self._buffers_by_dim:
            # The covariance is computed so that its overflow is detected.
            output = NO_OUTPUT._replace(
                covs=np.empty((1, n, n)), innovations=np.empty((1, 2 + p, p))
            )
            d, scratch = np.zeros((1, p)), workspace.allocate_scratch(n, p)
            self._buffers_by_dim[p] = d, scratch, tuple(output), output.innovations[0]
        d, scratch, output_arrays, innovations = self._buffers_by_dim[p]
        options, consistency_rtol = self._options, None
        if singular_rtol is not None:
            options, consistency_rtol = make_options(singular_rtol, True)
        # A later outlier can amplify this step's round-off, and then the step cannot be repeated.
        while True:
            state = self._state.copy()
            loglik, status, _, i = run_forward_pass(
                (F, H, Q, R, c, d),
                y,
                0,
                1,
                state,
                scratch,
                tuple(options),
                consistency_rtol,
                output_arrays,
                _NO_BUFFERS,
            )
            is_accurate = state.item(_CONDITION_INDEX) <= MAX_ONLINE_CONDITION_NUMBER
            if is_accurate or options.extended_step_count:
                break
            options = options._replace(tracked_step_count=1, extended_step_count=1)
        if status == workspace.INCONSISTENT and is_gated:
            loglik = -math.inf
        elif status != workspace.SUCCESS:
            raise make_error(status, self._step_count, f"y[{i}]", y[0, i])
        return state, innovations.copy(), loglik


def _copy_as_stack(name: str, value: Any, shape: tuple[int | str, ...]) -> tuple[Array, float]:
    """Validate the type and shape of `value`. Return a stack of one, and its relative error."""
    if (
        type(value) is np.ndarray
        and value.dtype is _FLOAT
        and (value.shape == shape or (shape[0] == "p" and value.shape[1:] == shape[1:]))
    ):
        return value[None].copy(), 0.0
    array = validate_array(name, value, shape, allow_inf=True, allow_nan=True)
    return array[None], get_input_rtol(value)


def _factor_covariance(name: str, cov: Array, input_rtol: float) -> Argument:
    """Validate and factor a stack of one covariance, which may be singular."""
    factor_bytes = _factor_bytes if cov.size <= MAX_CACHED_SIZE else _factor_bytes.__wrapped__
    return factor_bytes(name, cov.tobytes(), cov.shape, input_rtol)


@lru_cache(maxsize=32)
def _factor_bytes(name: str, data: bytes, shape: tuple[int, ...], input_rtol: float) -> Argument:
    allows_nan = name == "observation_cov"
    cov = validate_array(name, np.frombuffer(data).reshape(shape), allow_nan=allows_nan)
    return build_argument(name, cov, True, input_rtol)
