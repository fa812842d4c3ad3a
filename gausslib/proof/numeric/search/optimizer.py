"""Sequential quadratic programming with BFGS updates, from many starts in one batch."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..arrays import Array

MAX_COORDINATE = 5
_INITIAL_STEP, _MAX_STEP = 0.5, 2.0
_STEP_FACTORS = np.array([4, 1, 0.3, 0.06, 0.005])  # of the quasi-Newton step
_ROOT_MULTIPLICITIES = np.array([1, 2, 4])  # for each, Newton's step to a root is tried too
_MIN_SPACING, _MAX_SPACING = 1e-11, 1e-7  # of the forward differences
_MIN_PROGRESS = 2e-3  # the fraction of its merit that a step must remove
_MAX_STALLED_STEPS = 2
_ACTIVE_SET_PASS_COUNT = 3
_REGULARIZATION = 1e-10  # for redundant constraints
TRIAL_COUNT = len(_STEP_FACTORS) + len(_ROOT_MULTIPLICITIES)


class Problem(NamedTuple):
    """What each start minimizes. `evaluate` returns a table of objectives, and constraints."""

    evaluate: Callable[[Array], tuple[Array, Array]]
    columns: Array  # the objective of each start
    targets: Array  # a start ends at a feasible point whose objective is lower
    is_free: Array  # for each start and coordinate
    is_equation: Array  # for each constraint: whether it must be zero, and not just at least zero
    clearances: Array  # by which each start keeps inside the inequalities


def compute_violations(constraints: Array, is_equation: Array) -> Array:
    return np.where(is_equation, np.abs(constraints), np.maximum(-constraints, 0)).sum(axis=-1)


class BatchOptimizer:
    """Moves each row of `points` until it stalls or reaches its target."""

    def __init__(self, problem: Problem, points: Array) -> None:
        self.problem, self.points = problem, points
        self.last_steps = np.zeros_like(points)
        self._gradients = np.zeros_like(points)  # of the Lagrangian, before the last step
        self._multipliers = np.zeros((len(points), len(problem.is_equation), 1))
        self._inverse_hessians = np.zeros((*points.shape, points.shape[1]))
        self._penalties = np.zeros((len(points), 1))  # of the violations, in the merit function
        self._stall_counts = np.zeros(len(points))

    @property
    def is_finished(self) -> bool:
        return bool((self._stall_counts >= _MAX_STALLED_STEPS).all())

    def run_iteration(self) -> None:
        rows = np.flatnonzero(self._stall_counts < _MAX_STALLED_STEPS)
        is_equation = self.problem.is_equation
        values, jacobians = self._linearize(rows)
        gradients, normals = jacobians[..., :1], jacobians[..., 1:]
        h = self._update_inverse_hessians(rows, gradients - normals @ self._multipliers[rows])
        multipliers = _solve_dual(h, gradients, normals, values[:, 1:, None], is_equation)
        gradients = gradients - normals @ multipliers
        self._multipliers[rows], self._gradients[rows] = multipliers, gradients[..., 0]
        trials = self._make_trials(rows, values[:, :1], gradients[..., 0], -(h @ gradients)[..., 0])
        table = np.concatenate([values[:, None], self._evaluate_rows(rows, trials)], axis=1)
        violations = compute_violations(table[..., 1:], is_equation)
        penalties = 2 * np.abs(multipliers).max(axis=1, initial=_REGULARIZATION)
        self._penalties[rows] = penalties = np.maximum(penalties, self._penalties[rows] / 2)
        merits = np.nan_to_num(table[..., 0] + penalties * violations, nan=np.inf)
        best = np.arange(len(rows)), merits.argmin(axis=1)
        has_moved = best[1] > 0
        moved, new_points = rows[has_moved], trials[best[0], best[1] - 1][has_moved]
        self.last_steps[moved], self.points[moved] = new_points - self.points[moved], new_points
        self._inverse_hessians[rows[~has_moved]] = 0  # restart along the gradient
        has_progressed = merits[:, 0] - merits[best] > _MIN_PROGRESS * np.abs(merits[:, 0])
        has_progressed |= violations[best] < violations[:, 0] / 2
        self._stall_counts[rows] = np.where(has_progressed, 0, self._stall_counts[rows] + 1)
        is_done = np.maximum(table[best][:, 0], violations[best]) < self.problem.targets[rows]
        self._stall_counts[rows[is_done]] = _MAX_STALLED_STEPS

    def _make_trials(self, rows: Array, values: Array, gradients: Array, steps: Array) -> Array:
        """Return the points of a line search along each of `steps`."""
        root_factors = np.abs(values / np.vecdot(steps, gradients)[:, None]) * _ROOT_MULTIPLICITIES
        max_factors = _MAX_STEP / np.linalg.norm(steps, axis=1, keepdims=True)
        line_factors = _STEP_FACTORS * np.minimum(1, max_factors / 2)
        factors = np.hstack([line_factors, np.minimum(root_factors, max_factors)])
        trials = self.points[rows, None] + np.nan_to_num(factors[..., None] * steps[:, None])
        return trials.clip(-MAX_COORDINATE, MAX_COORDINATE)

    def _evaluate_rows(self, rows: Array, points: Array) -> Array:
        """Return the objective and the constraints of each of `rows`, at each of its `points`."""
        problem, (row_count, point_count, dim) = self.problem, points.shape
        table, constraints = problem.evaluate(points.reshape(-1, dim))
        owners = rows.repeat(point_count)
        values = table[np.arange(len(table)), problem.columns[owners]]
        constraints = constraints - np.outer(problem.clearances[owners], ~problem.is_equation)
        return np.column_stack([values, constraints]).reshape(row_count, point_count, -1)

    def _linearize(self, rows: Array) -> tuple[Array, Array]:
        """Return values and derivatives, and fix each coordinate on which no start depends."""
        points, is_free = self.points[rows], self.problem.is_free
        axes = np.flatnonzero(is_free[rows].any(axis=0))
        last_lengths = np.linalg.norm(self.last_steps[rows], axis=1)[:, None, None]
        spacings = np.where(last_lengths, last_lengths / 1e4, 1).clip(_MIN_SPACING, _MAX_SPACING)
        offsets = np.eye(points.shape[1] + 1)[[-1, *axes], :-1]
        values = self._evaluate_rows(rows, points[:, None] + spacings * offsets)
        jacobians = np.zeros((*points.shape, values.shape[-1]))
        jacobians[:, axes] = (values[:, 1:] - values[:, :1]) / spacings
        if not self.last_steps.any():
            is_free &= jacobians.any(axis=(0, 2))
        is_outward = (np.abs(points) == MAX_COORDINATE) & (jacobians[..., 0] * points < 0)
        is_usable = (is_free[rows] & ~is_outward)[..., None] & np.isfinite(jacobians)
        return values[:, 0], np.where(is_usable, jacobians, 0)

    def _update_inverse_hessians(self, rows: Array, gradients: Array) -> Array:
        """Apply the BFGS update to each row whose curvature is positive, and restart the others."""
        s, y = self.last_steps[rows, :, None], gradients - self._gradients[rows, :, None]
        h, curvatures = self._inverse_hessians[rows], s.mT @ y
        hy = h @ y / curvatures
        updated = h - hy * s.mT + s * ((1 + y.mT @ hy) / curvatures * s - hy).mT
        is_updated = (curvatures > 0) & (np.abs(updated).max(axis=(1, 2), keepdims=True) < 1e20)
        is_updated &= h[:, :1, :1] > 0
        lengths = np.linalg.norm(gradients, axis=1, keepdims=True)
        initial = np.eye(h.shape[-1]) * _INITIAL_STEP / np.where(lengths, lengths, 1)
        self._inverse_hessians[rows] = h = np.where(is_updated, updated, initial)
        return h


def _solve_dual(
    h: Array, gradients: Array, normals: Array, constraints: Array, is_equation: Array
) -> Array:
    """Return the multipliers of the step that satisfies the linearized `constraints`."""
    multipliers, identity = np.zeros_like(constraints), np.eye(len(is_equation))
    scaled = normals.mT @ h
    gram, slacks = scaled @ normals, np.nan_to_num(constraints - scaled @ gradients, posinf=0)
    diagonal = np.linalg.diagonal(gram)[..., None]
    for _ in range(_ACTIVE_SET_PASS_COUNT if len(identity) else 0):
        is_active = is_equation[:, None] | (diagonal * multipliers > slacks + gram @ multipliers)
        is_active &= diagonal > 0
        ridge = np.where(is_active, _REGULARIZATION * diagonal.max(axis=1, keepdims=True), 1)
        system = gram * (is_active & is_active.mT) + identity * ridge
        multipliers = np.linalg.solve(system, -slacks * is_active)
    return np.where(is_equation[:, None], multipliers, np.maximum(multipliers, 0))
