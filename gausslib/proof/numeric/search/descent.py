"""One descent: screen a population of samples, and then minimize from the best of them.

It minimizes the margin of an inequality, and the distance to each jump, rank drop, branch cut,
kink, pole and peak. A violation that it meets is tested as an ordinary sample.
"""

import itertools

import numpy as np

from ...language.errors import DomainError, PrecisionError, SingularityError
from ..arrays import Array
from ..counterexamples import format_assignments
from ..execution import SampleRunner, VerdictError
from ..functions import APPROXIMATE_OPS
from ..screening import Screen
from ..status import SampleStatus
from ..thresholds import AGREEMENT_RTOL, EXTREME_RTOL
from ..tolerance import describe_domain_error
from .isolated_points import find_isolated_failure, score_neighbourhoods
from .latent_space import MAX_RESIDUAL, LatentSpace, Objective, Scores
from .optimizer import MAX_COORDINATE, TRIAL_COUNT, BatchOptimizer, Problem, compute_violations
from .trend import is_margin_falling, make_rays

NEGLIGIBLE_MARGIN = 1e-3  # a start with a smaller one is usually a limit
_SIGN_MARGIN = 0.999  # of a claim that only states the sign of one term
_MAX_LATENT_COUNT = 300
_MIN_POPULATION, _MAX_POPULATION = 8, 2048
_POPULATION_SHARE, _ITERATION_SHARE = 1 / 6, 1 / 2  # of the operations, without the overhead
_MAX_START_COUNT, _STARTS_PER_MARGIN, _STARTS_PER_DISTANCE = 24, 8, 4
_MIN_ITERATION_COUNT, _MAX_ITERATION_COUNT = 12, 40  # the starts are chosen to afford the first
_DISTANT_COUNT, _DISTANT_LIMITS = 64, (40, 14)  # of a scale, and of any other coordinate
_MAX_VERIFICATION_COUNT = 2
_LIMIT_MARGIN, _ROOT_TARGET = 1e-9, 1e-13  # a minimization ends below these
_CLEARANCE = 1e-5  # of a counterexample from the boundary of an assumed inequality
_POINT_NOISE = 1e-12  # changes all round-off, and nothing else
_MIN_GAP = 1e-5  # a smaller violation may be round-off, or the residual of an equation


class Descent:
    """The search of one `LatentSpace`, within about `operation_count` operations."""

    def __init__(self, runner: SampleRunner, space: LatentSpace, operation_count: float) -> None:
        self.runner, self.space, self.operation_count = runner, space, operation_count
        self.budget, self.rng = runner.budget, runner.sampler.rng
        self.has_equation, self.relation = runner.plan.has_equation, runner.claim.relation
        self.is_blocked = False  # whether the least margin lies where it cannot be evaluated
        self.least_margin = 1.0  # relative to the terms
        self.states_sign = False  # whether the claim only states the sign of one term
        self._verification_count = self._column_count = 0

    def run(self) -> bool:
        """Raise `VerdictError` at a failure; return False if there is nothing to minimize."""
        start_count = self.budget.count
        first_point = self.rng.normal(0, 0.3, (1, _MAX_LATENT_COUNT))
        first_scores = self.space.compute_scores(first_point)
        is_scale, overhead = first_scores.is_scale, self.budget.count - start_count
        if not is_scale.size:
            return False
        if not self._has_objectives(first_scores.screen):
            if self.runner.plan.has_restricted_domain:
                self._screen_population(is_scale, overhead)
            return False
        optimizer = self._make_optimizer(is_scale, overhead)
        if optimizer:
            for _ in range(_MAX_ITERATION_COUNT):
                if self.budget.count > start_count + self.operation_count or optimizer.is_finished:
                    break
                optimizer.run_iteration()
            with self.budget.lift_restriction():
                self._test_isolated_points(optimizer)
                self._test_trend(optimizer)
            self._test_distant_points(is_scale)
        return True

    def _has_objectives(self, screen: Screen) -> bool:
        if self.runner.plan.is_smooth:
            return False
        if self.runner.plan.needs_search or self.has_equation:
            return True
        if self.runner.tester.ops & APPROXIMATE_OPS:  # too costly to search where it is analytic
            return bool(screen.jump_distances) or screen.has_kinks
        return bool(screen.jump_distances or screen.feature_distances)

    def _make_optimizer(self, is_scale: Array, overhead: float) -> BatchOptimizer | None:
        """Return an optimizer with as many starts as are affordable, if any objective varies."""
        points, scores, point_cost = self._screen_population(is_scale, overhead)
        self._column_count = scores.objectives.shape[1]
        margins = np.sinh(scores.objectives[:, Objective.TERM_MARGIN])
        self.states_sign = bool(np.median(margins) > _SIGN_MARGIN)
        point_count = _MIN_ITERATION_COUNT * (1 + self.has_equation) * (len(is_scale) + TRIAL_COUNT)
        start_count = _ITERATION_SHARE * self.operation_count / (point_count * point_cost)
        columns = self._select_columns(scores, int(np.clip(start_count, 1, _MAX_START_COUNT)))
        if not columns.size:
            return None
        indices = _select_starts(scores, columns)
        is_relative = columns < Objective.ABSOLUTE_MARGIN
        is_squared = columns > Objective.ABSOLUTE_MARGIN
        problem = Problem(
            self._evaluate_points,
            columns,
            targets=np.where(is_relative, _LIMIT_MARGIN, _ROOT_TARGET ** (1 + is_squared)),
            is_free=~is_scale | (indices % 2 == 1)[:, None],
            is_equation=scores.is_equation,
            clearances=_CLEARANCE * is_relative,
        )
        return BatchOptimizer(problem, points[indices])

    def _screen_population(self, is_scale: Array, overhead: float) -> tuple[Array, Scores, float]:
        """Return random points, their scores, and the operations that one more point takes.

        In each point with an even index, all symbols have the same scale.
        """
        count = _MIN_POPULATION
        for _ in range(2):  # the first population measures the cost
            spreads = self.rng.lognormal(-0.15, 0.6, (count, 1))
            shifts = self.rng.normal(0, 0.5, (count, 1))
            points = shifts + spreads * self.rng.standard_normal((count, len(is_scale)))
            points[::2, is_scale] = 0
            points, start_count = points.clip(-MAX_COORDINATE, MAX_COORDINATE), self.budget.count
            scores = self.space.compute_scores(points)
            point_cost = max(self.budget.count - start_count - overhead, 1e-3) / (count - 1)
            self._inspect_scores(points, scores)
            count = int(min(_POPULATION_SHARE * self.operation_count / point_cost, _MAX_POPULATION))
            if count <= _MIN_POPULATION:
                break
        return points, scores, point_cost

    def _select_columns(self, scores: Scores, start_count: int) -> Array:
        """Return an objective for each start: margins and distances in turn, if they vary."""
        plan, table = self.runner.plan, scores.objectives
        table = np.where(np.isfinite(table), table, np.nan)
        is_varying = np.fmax.reduce(table) - np.fmin.reduce(table) > _LIMIT_MARGIN
        is_varying[Objective.TERM_MARGIN] |= self.has_equation
        is_relevant = {
            Objective.ABSOLUTE_MARGIN: self.relation.is_strict,
            Objective.TERM_MARGIN: plan.needs_search or self.has_equation,
            Objective.SIDE_MARGIN: plan.needs_search or self.has_equation,
            Objective.COMMON_ROOT: self.relation.is_strict or plan.has_jumps,
        }
        margins = [column for column in is_relevant if is_relevant[column] and is_varying[column]]
        distances = np.flatnonzero(is_varying[len(Objective) :]) + len(Objective)
        keys = distances + self.rng.uniform(0, len(distances), len(distances))  # jumps tend first
        groups = [itertools.cycle(g) for g in (margins, distances[keys.argsort()]) if len(g)]
        useful_count = _STARTS_PER_MARGIN * len(margins) + _STARTS_PER_DISTANCE * len(distances)
        rows = range(min(start_count, useful_count, len(table) // 2))
        return np.array([next(groups[row % len(groups)]) for row in rows], int)

    def _evaluate_points(self, points: Array) -> tuple[Array, Array]:
        scores = self.space.compute_scores(points)
        self._inspect_scores(points, scores)
        if scores.objectives.shape[1] != self._column_count:  # as when all exponents are integers
            raise PrecisionError
        return scores.objectives, scores.constraints

    def _inspect_scores(self, points: Array, scores: Scores) -> None:
        """Record the least margin, and run the most moderate point that seems to fail."""
        is_feasible = scores.violations <= MAX_RESIDUAL * self.has_equation
        margins = np.sinh(scores.objectives[is_feasible, Objective.TERM_MARGIN])
        self.least_margin = margins[margins > -_LIMIT_MARGIN].min(initial=self.least_margin)
        is_reversed = is_feasible & (scores.objectives[:, Objective.SIDE_MARGIN] < -EXTREME_RTOL)
        is_suspect = is_reversed & (scores.gaps < -AGREEMENT_RTOL * scores.scales)
        self.is_blocked |= bool((is_reversed & ~is_suspect).any())
        if self.has_equation:
            is_suspect &= scores.gaps < -_MIN_GAP * (1 + scores.scales)
        is_suspect |= is_feasible & scores.screen.is_undefined
        if is_suspect.any() and self._verification_count < _MAX_VERIFICATION_COUNT:
            self._verification_count += 1
            ranks = np.abs(points).mean(axis=1) + MAX_COORDINATE * (scores.gaps > -_MIN_GAP)
            point = points[np.where(is_suspect, ranks, np.inf).argmin()]
            self.is_blocked |= self._run_point(point)

    def _test_isolated_points(self, optimizer: BatchOptimizer) -> None:
        points, columns = optimizer.points, optimizer.problem.columns
        scores = score_neighbourhoods(self.space, points, optimizer.last_steps)
        is_invalid = (scores.screen.is_invalid & (scores.violations == 0)).reshape(-1, len(points))
        self.is_blocked |= bool(is_invalid[:, columns < Objective.ABSOLUTE_MARGIN].any())
        if failure := find_isolated_failure(points, scores, self.relation.is_strict):
            status, description, point = failure
            values = self.space.compute_values(point)
            assignments = format_assignments(values, self.runner.tester.reported_names)
            raise VerdictError(status, description + assignments)

    def _test_distant_points(self, is_scale: Array) -> None:
        """Run the worst of some points beyond the optimizer's range, if it clearly fails."""
        if not self.relation.is_inequality or self.runner.tester.ops & APPROXIMATE_OPS:
            return
        limits = np.where(is_scale, *_DISTANT_LIMITS) * self.rng.random((_DISTANT_COUNT, 1))
        points = self.rng.uniform(-limits, limits)
        points[::2, is_scale] = 0
        scores = self.space.compute_scores(points)
        is_failure = (scores.gaps < -NEGLIGIBLE_MARGIN * scores.scales) & (scores.violations == 0)
        if is_failure.any():
            self._run_point(points[np.where(is_failure, np.abs(points).mean(1), np.inf).argmin()])

    def _run_point(self, point: Array) -> bool:
        """Run `point` as an ordinary sample, and return whether it could not be decided."""
        try:
            sample = self.space.build_sample(point)
        except PrecisionError:
            return False
        except DomainError as error:  # in the parameters of a distribution
            if type(error) is not SingularityError and self._is_reproducible(error, point):
                raise VerdictError(SampleStatus.UNDEFINED, describe_domain_error(error)) from None
            return False
        return self.runner.run_sample(self.space.spec, sample).status is not SampleStatus.PASSED

    def _is_reproducible(self, error: DomainError, point: Array) -> bool:
        try:
            self.space.build_sample(point + self.rng.normal(0, _POINT_NOISE, len(point)))
        except (DomainError, PrecisionError) as repeated:
            return repeated.args == error.args
        return False

    def _test_trend(self, optimizer: BatchOptimizer) -> None:
        rays = make_rays(optimizer.points[optimizer.problem.columns == Objective.TERM_MARGIN])
        has_trend = self.relation.is_inequality and not self.runner.tester.ops & {"sin", "cos"}
        if rays.size and has_trend and self.least_margin > NEGLIGIBLE_MARGIN:
            scores = self.space.compute_scores(rays)
            self._inspect_scores(rays, scores)
            if is_margin_falling(scores, self.least_margin):
                message = "holds on the samples, but its margin is still falling at extreme values"
                raise VerdictError(SampleStatus.INCONCLUSIVE, message)


def _select_starts(scores: Scores, columns: Array) -> Array:
    """Return for each start the index of a point, from its own part of the population.

    The starts of one objective have equal and varied scales in turn. Half take the best feasible
    point, and half any feasible one, since the best points are often all in one basin.
    """
    values, repeats = scores.objectives[:, columns], np.tril(columns[:, None] == columns, -1).sum(1)
    is_limit = (columns < Objective.ABSOLUTE_MARGIN) & (np.abs(values) < NEGLIGIBLE_MARGIN)
    ranks = np.tanh(np.where(is_limit | (repeats % 4 > 1), 1, values))
    is_infeasible = (
        compute_violations(scores.constraints[:, ~scores.is_equation], np.array(False)) > 0
    )
    ranks += (3 * is_infeasible + 10 * scores.violations)[:, None]
    ranks = np.where(np.isfinite(values + ranks), ranks, np.finfo(float).max)
    indices = np.arange(len(values))[:, None]
    is_own = (indices // 2 % len(columns) == range(len(columns))) & (indices % 2 == repeats % 2)
    return np.where(is_own, ranks, np.inf).argmin(axis=0)
