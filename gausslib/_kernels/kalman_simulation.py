"""The simulation of a state-space model."""

from functools import partial

from gausslib._kernels.jit import compile_entry_point
from gausslib._kernels.kalman_filter import Model, get_step_arrays
from gausslib._kernels.matrices import compute_dot
from gausslib._validation import Array


@partial(compile_entry_point, is_vectorized=True)
def simulate_steps(model: Model, start: int, stop: int, x: Array, y: Array, noise: Array) -> None:
    """Fill these rows of the states x and observations y from standard normal `noise`.

    `noise` has shape (steps, n + p). Step 0 has no previous state, and does not use F.
    """
    n = x.shape[1]
    for t in range(start, stop):
        F, H, Q, R, c, d = get_step_arrays(model, t)
        for j in range(n):
            propagated = compute_dot(F[j], x[t - 1]) if t > 0 else 0.0
            x[t, j] = propagated + c[j] + compute_dot(Q[j], noise[t])
        for i in range(len(H)):
            y[t, i] = compute_dot(H[i], x[t]) + d[i] + compute_dot(R[i], noise[t, n:])
