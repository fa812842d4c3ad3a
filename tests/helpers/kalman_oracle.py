"""The Kalman filter's results in high-precision arithmetic, by two methods that it does not use."""

from decimal import Decimal, localcontext

import mpmath as mp
import numpy as np

DIGITS = 250
ZERO = "1e-150"


def compute_joint_estimates(F, H, Q, R, m0, P0, y, c=0.0, d=0.0):
    """Return filtered and smoothed ``(means, covs, loglik)``, from the whole joint Gaussian."""
    with localcontext(prec=DIGITS):
        (steps, p), n = np.shape(y), len(m0)
        mean, cov = _convert(m0, Decimal), _convert(P0, Decimal)
        for t in range(steps):
            state = slice(len(mean) - n, len(mean))
            for arrays in [(H, R, d), (F, Q, c)][: steps - t]:
                mean, cov = _append_block(mean, cov, state, *_get_step(arrays, t, Decimal))
        blocks = [slice(t * (n + p), t * (n + p) + n) for t in range(steps)]
        filtered, loglik = [], 0.0
        for t, block in enumerate(blocks):
            mean, cov, step_loglik = _condition(mean, cov, block.stop, y[t], Decimal)
            filtered.append((mean[block], cov[block, block]))
            loglik += step_loglik
        smoothed = [(mean[block], cov[block, block]) for block in blocks]
        return [_to_estimates(moments, loglik) for moments in (filtered, smoothed)]


def compute_recursive_estimates(F, H, Q, R, m0, P0, y, c=0.0, d=0.0, smoothed_step=0):
    """Return filtered ``(means, covs, loglik)``, and the smoothed mean and covariance of one step.

    This is the covariance form in mpmath, with a copy of that step's state appended to the state.
    """
    with mp.workdps(DIGITS):
        n, filtered, loglik = len(m0), [], 0.0
        mean, cov, state = _convert(m0, mp.mpf), _convert(P0, mp.mpf), slice(0, len(m0))
        for t, values in enumerate(y):
            if t > 0:
                mean, cov = _append_block(mean, cov, state, *_get_step((F, Q, c), t - 1, mp.mpf))
                indices = np.r_[-n:0]
                if t > smoothed_step:
                    indices = np.r_[indices, np.arange(n) + n * (t > smoothed_step + 1)]
                mean, cov = mean[indices], cov[np.ix_(indices, indices)]
            if not np.isnan(values).all():
                size = len(mean)
                mean, cov = _append_block(mean, cov, state, *_get_step((H, R, d), t, mp.mpf))
                mean, cov, step_loglik = _condition(mean, cov, size, values, mp.mpf)
                mean, cov, loglik = mean[:size], cov[:size, :size], loglik + step_loglik
            filtered.append((mean[state], cov[state, state]))
        (smoothed_mean,), (smoothed_cov,), _ = _to_estimates([(mean[-n:], cov[-n:, -n:])], loglik)
        return _to_estimates(filtered, loglik), (smoothed_mean, smoothed_cov)


def compute_residuals_and_lag_covs(F, H, Q, R, m0, P0, y):
    """Return the prediction errors and the smoothed covariances of x[t+1] with x[t], in mpmath."""
    with mp.workdps(DIGITS):
        n, residuals = len(m0), []
        mean, cov = _convert(m0, mp.mpf), _convert(P0, mp.mpf)
        for t, values in enumerate(y):
            if t > 0:
                step = _get_step((F, Q, 0.0), t - 1, mp.mpf)
                mean, cov = _append_block(mean, cov, slice((t - 1) * n, t * n), *step)
            size, step = len(mean), _get_step((H, R, 0.0), t, mp.mpf)
            mean, cov = _append_block(mean, cov, slice(t * n, size), *step)
            residuals.append([float(float(a) - b) for a, b in zip(values, mean[size:])])
            mean, cov, _ = _condition(mean, cov, size, values, mp.mpf)
            mean, cov = mean[:size], cov[:size, :size]
        blocks = cov.astype(float).reshape(len(y), n, len(y), n)
        return np.array(residuals), np.array([blocks[t + 1, :, t] for t in range(len(y) - 1)])


def _convert(values, number_type):
    return np.vectorize(number_type, [object])(np.asarray(values, float))


def _get_step(arrays, t, number_type):
    """Return entry t of a matrix, a noise covariance and an offset."""
    return [
        _convert(array[t] if np.ndim(array) == ndim else array, number_type)
        for array, ndim in zip(arrays, (3, 3, 2))
    ]


def _append_block(mean, cov, state, matrix, noise_cov, offset):
    """Return the joint moments with ``matrix @ x[state] + offset + noise``."""
    cross = matrix @ cov[state]
    cov = np.block([[cov, cross.T], [cross, cross[:, state] @ matrix.T + noise_cov]])
    return np.concatenate([mean, matrix @ mean[state] + offset]), cov


def _condition(mean, cov, start, values, number_type):
    """Condition on the coordinates from `start`. Return their log density on their support too."""
    observed = start + np.flatnonzero(~np.isnan(values))
    basis, determinant, distance = [], number_type(1), 0
    for i in observed:
        if cov[i, i] > number_type(ZERO):
            residual, gain = number_type(float(values[i - start])) - mean[i], cov[i] / cov[i, i]
            determinant, distance = determinant * cov[i, i], distance + residual**2 / cov[i, i]
            mean, cov = mean + gain * residual, cov - np.outer(gain, cov[i])
            # Gram-Schmidt on the gains turns the product of the pivots into the pseudo-determinant.
            vector = gain[observed]
            for other in basis:
                vector = vector - other * (other @ vector / (other @ other))
            basis.append(vector)
            determinant *= vector @ vector
    log_det = float(mp.log(str(determinant)))
    return mean, cov, -(len(basis) * np.log(2 * np.pi) + log_det + float(distance)) / 2


def _to_estimates(moments, loglik):
    means, covs = (np.array(part).astype(float) for part in zip(*moments))
    return means, np.where(abs(covs) > float(ZERO), covs, 0), loglik
