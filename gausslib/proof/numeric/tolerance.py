"""Test a claim on one sample, with a tolerance measured by perturbing the evaluation."""

import math
from collections import Counter
from dataclasses import replace
from typing import NamedTuple, NoReturn

import numpy as np

from ..language.errors import (
    DomainError,
    IndefiniteMatrixError,
    MarginalDomainError,
    PrecisionError,
    ShapeMismatchError,
    SingularityError,
    UnsatisfiedAssumptionError,
    UnsupportedOperationError,
    ZeroDivisorError,
)
from ..language.symbol_table import FRACTIONAL_POWER
from ..language.tree import Claim, Relation
from . import thresholds
from .arrays import Array, compute_gap, compute_max_abs, compute_min_eigenvalue
from .assumptions import is_assumption_marginal
from .comparisons import generate_comparisons
from .confirmation import has_unverified_hypothesis, make_confirming_context, may_be_unresolved
from .context import Bindings, Comparison, Run, Sample, SampleSpec
from .counterexamples import format_assignments, format_sides
from .declarations import InfeasibleSizesError
from .evaluator import Evaluator
from .functions import APPROXIMATE_OPS, ROUNDING_OPS
from .generators import Strategy
from .resolution import find_sensitive_names, is_unstable
from .sampler import Sampler
from .status import SampleResult, SampleStatus
from .unused_declarations import find_empty_declaration

SATURATING_OPS = APPROXIMATE_OPS | ROUNDING_OPS | {FRACTIONAL_POWER}
_UNCONFIRMED = "the sides differ in floating point, but that could not be confirmed"
NOT_STRICT = "the inequality is not strict"
_PERTURBED_RUN_COUNT, _CONFIRMATION_RUN_COUNT = 2, 3


class _Sides(NamedTuple):
    """The two arrays of a comparison, and the run that produced them."""

    left: Array
    right: Array
    run: Run
    scale: float  # the largest magnitude in either array
    margin: float = 0  # relative to `scale`, once the sides have been compared

    def compute_violation(self, relation: Relation) -> float:
        """Return by how much the sides violate `relation`; negative if it holds with a margin."""
        if relation == Relation.EQUAL:
            return compute_max_abs(self.left - self.right)
        return -compute_min_eigenvalue(compute_gap(self.left, relation, self.right))

    def compute_changes(self, others: list["_Sides"]) -> tuple[float, float]:
        """Return the largest difference from `others`, on the left and on the right."""
        return (
            max(compute_max_abs(other.left - self.left) for other in others),
            max(compute_max_abs(other.right - self.right) for other in others),
        )


class _ComparisonError(Exception):
    def __init__(self, status: SampleStatus, message: str) -> None:
        self.status, self.message = status, message


class SampleTester:
    """Tests one claim, a sample at a time."""

    def __init__(self, claim: Claim, sampler: Sampler) -> None:
        self.claim, self.sampler = claim, sampler
        self.has_matrix_sides = False
        self.excluding_name = ""  # of a declaration that has excluded a failure
        self._unresolved_count = 0  # of typical samples whose sides were round-off alone
        self.has_margin = False  # whether the sides of an inequality have differed in some sample
        dependencies = sampler.symbols.get_dependencies(*claim.nodes)
        self.ops = dependencies.ops
        self.integer_names = [
            d.target.text for d in sampler.declarations if d.is_size or d.type_name == "integer"
        ]
        self._has_equation = any(a.relation is Relation.EQUAL for a in sampler.assumptions)
        # A counterexample omits bound variables, which include those of a claimed distribution.
        self.reported_names = dependencies.free
        if claim.relation == Relation.DISTRIBUTED_AS:
            self.reported_names -= {n for n in dependencies.free if sampler.symbols[n].is_random}

    def run_sample(self, spec: SampleSpec, sample: Sample | None = None) -> SampleResult:
        """Test the claim on `sample`, or on a new one, and convert any exception to a status."""
        values: Bindings = {}
        sizes = Counter[str]()
        try:
            sample = sample or self.sampler.generate_sample(spec)
            values = sample.values
            sizes.update({name: int(abs(values[name].data.item())) for name in self.integer_names})
            passed = self._run_comparisons(sample)
            both_zero = all(sides.scale < thresholds.ZERO_ATOL for sides in passed)
            uses_monte_carlo = any(sides.run.uses_monte_carlo for sides in passed)
            return SampleResult(
                SampleStatus.PASSED,
                sizes,
                "",
                both_zero,
                uses_monte_carlo,
                passed[0].margin if passed else 0,
            )
        except _ComparisonError as error:
            return SampleResult(error.status, sizes, error.message)
        except ShapeMismatchError as error:
            if sample and self._is_excluded(sample):
                return SampleResult(SampleStatus.INDETERMINATE, sizes)
            names = self.reported_names.intersection(self.sampler.size_names)
            message = f"shape mismatch{format_assignments(values, names)}: {error}"
            return SampleResult(SampleStatus.SHAPE_MISMATCH, sizes, message)
        except DomainError as error:
            is_typical = spec.strategy.is_well_scaled and spec.has_moderate_values
            if isinstance(error, SingularityError) and not is_typical:
                return SampleResult(SampleStatus.INDETERMINATE, sizes)
            scalars = {name: value for name, value in values.items() if value.data.size == 1}
            where = format_assignments(scalars, self.reported_names)
            return SampleResult(SampleStatus.UNDEFINED, sizes, describe_domain_error(error, where))
        except UnsupportedOperationError as error:
            return SampleResult(SampleStatus.INCONCLUSIVE, sizes, str(error))
        except InfeasibleSizesError:
            return SampleResult(SampleStatus.INFEASIBLE, sizes)
        except UnsatisfiedAssumptionError:
            return SampleResult(SampleStatus.REJECTED, sizes)
        except (PrecisionError, ArithmeticError, np.linalg.LinAlgError):
            return SampleResult(SampleStatus.INDETERMINATE, sizes)

    def _run_comparisons(self, sample: Sample) -> list[_Sides]:
        """Run every comparison of the claim, and return the sides of those that were decided."""
        passed = []
        for comparison in generate_comparisons(self.claim, Evaluator(sample), self.sampler):
            try:
                sides = self._run_comparison(comparison, sample)
            except (PrecisionError, SingularityError):
                if comparison.is_required:
                    raise
                continue
            if comparison.is_required or not sides.run.uses_monte_carlo:
                passed.append(sides)
        return passed

    def _run_comparison(self, comparison: Comparison, sample: Sample) -> _Sides:
        """Return the sides if they satisfy the relation, and raise if not or if undecided."""
        try:
            sides = self._evaluate_sides(comparison, Evaluator(sample))
        except (DomainError, MarginalDomainError) as error:
            raise self._classify_error(error, comparison, sample) from None
        self.has_matrix_sides |= sides.left.size > 1
        scale, violation = sides.scale, sides.compute_violation(comparison.relation)
        is_strict, tolerance = comparison.relation.is_strict, thresholds.AGREEMENT_RTOL * scale
        self.has_margin |= violation < -tolerance
        if violation < -tolerance or (violation <= tolerance and scale and not is_strict):
            return sides._replace(margin=-violation / scale)
        if is_strict and not scale and self.ops & APPROXIMATE_OPS:  # no perturbation moves a zero
            self._report_tie(comparison, sample, sides, sides.run)
        with sample.budget.lift_restriction():  # an optional sample must not drop a violation
            change, run = self._measure_noise(comparison, sample, sides, _PERTURBED_RUN_COUNT)
            noise = _get_safety_factor(sides.run) * change
            if violation > max(noise, tolerance):
                is_confirmed = self._confirm_violation(comparison, sample, sides, violation)
                points = comparison.overrides, comparison.second_point
                if any(
                    self._is_excluded(replace(sample, values=sample.values | p)) for p in points
                ):
                    raise PrecisionError
                message = self._format_counterexample(comparison, sample, sides)
                if not (is_confirmed and comparison.is_necessary):
                    raise _ComparisonError(SampleStatus.UNCONFIRMED, f"{_UNCONFIRMED}: {message}")
                raise _ComparisonError(SampleStatus.FAILED, message)
        if not is_strict:
            self._validate_resolution(sample, scale, noise, run)
        elif -violation <= thresholds.STRICT_SAFETY_FACTOR * change:
            self._report_tie(comparison, sample, sides, run)
        return sides

    def _classify_error(
        self, error: Exception, comparison: Comparison, sample: Sample
    ) -> Exception:
        """Return `PrecisionError` if round-off may have caused `error`, a plain `DomainError` if
        chance cannot have, and otherwise `error` itself."""
        strategy = sample.spec.strategy
        # Two perturbed values coincide about once in 100 runs, and can cancel to zero again.
        repeats = (
            self._is_reproducible(error, comparison, sample) for _ in range(_CONFIRMATION_RUN_COUNT)
        )
        if not ((strategy.is_well_scaled and isinstance(error, DomainError)) or all(repeats)):
            return PrecisionError()
        is_special = strategy.is_integer or strategy.is_well_scaled or sample.spec.pinned_scalars
        is_open_set = isinstance(error, ZeroDivisorError) and not is_special
        if is_open_set or isinstance(error, IndefiniteMatrixError | MarginalDomainError):
            return DomainError(*error.args)
        return error

    def _confirm_violation(
        self, comparison: Comparison, sample: Sample, sides: _Sides, violation: float
    ) -> bool:
        """Raise `PrecisionError` unless `violation` survives finer rules and more perturbations.

        Return False if it depends on a numerical decision that could not be verified.
        """
        strategy = sample.spec.strategy
        if strategy is Strategy.EXTREME and violation < thresholds.EXTREME_RTOL * sides.scale:
            raise PrecisionError
        if self._has_equation and violation < thresholds.EQUATION_RTOL * max(1, sides.scale):
            raise PrecisionError
        context = make_confirming_context(sample)
        finer = self._evaluate_sides(comparison, context)
        change, perturbed = self._measure_noise(comparison, sample, sides, _CONFIRMATION_RUN_COUNT)
        change = max(change, *sides.compute_changes([finer]))
        if violation <= _get_safety_factor(sides.run) * change:
            raise PrecisionError
        is_well_conditioned = sample.is_well_conditioned(
            find_sensitive_names(self.claim, self.sampler.symbols)
        )
        is_moderate = is_well_conditioned or sample.spec.has_moderate_values
        is_well_conditioned |= strategy.is_well_scaled or strategy.is_integer
        if finer.run.is_scale_sensitive and (
            finer.run.has_ill_conditioned_power or not is_well_conditioned
        ):
            raise PrecisionError
        if finer.run.has_discontinuity or perturbed.has_discontinuity:
            if perturbed.has_absorption or not is_moderate:
                raise PrecisionError
            if self.ops & ROUNDING_OPS or finer.run.has_near_tie or not sample.has_exact_values:
                return False
        if any(is_assumption_marginal(context, a) for a in self.sampler.assumptions):
            if strategy.is_well_scaled and not self._has_equation and not sample.spec.pinned_sizes:
                return False  # a random sample is on a boundary only if every sample is
            raise PrecisionError
        is_extreme_integral = strategy is Strategy.EXTREME and "Int" in self.ops
        return not (
            finer.run.has_unverified_decision
            or perturbed.is_unstable
            or may_be_unresolved(finer.run, self.sampler, is_extreme_integral)
            or has_unverified_hypothesis(self.sampler, sample)
        )

    def _is_excluded(self, sample: Sample) -> bool:
        """Return whether the declaration of an unused symbol excludes `sample`, and record it."""
        name = find_empty_declaration(self.sampler, sample)
        self.excluding_name = name or self.excluding_name
        return bool(name)

    def _report_tie(
        self, comparison: Comparison, sample: Sample, sides: _Sides, perturbed_run: Run
    ) -> NoReturn:
        """Raise for a strict inequality whose sides agree: a failure only if they do so exactly."""
        if perturbed_run.has_absorption or not sample.spec.has_moderate_values:
            raise PrecisionError
        if self._is_excluded(sample):
            raise PrecisionError
        is_exact = np.array_equal(sides.left, sides.right) and not self.ops & SATURATING_OPS
        is_exact &= not self.sampler.has_extreme_literal
        assignments = format_assignments(sample.values, self.reported_names)
        if is_exact and sample.has_exact_values and self._is_exact_tie(comparison, sample):
            raise _ComparisonError(SampleStatus.FAILED, NOT_STRICT + assignments)
        is_special = sample.spec.pinned_scalars or sample.spec.strategy is Strategy.STRUCTURED
        if is_special and not is_exact:
            raise PrecisionError
        message = f"{NOT_STRICT} within round-off{assignments}"
        raise _ComparisonError(SampleStatus.TIED, message)

    def _is_exact_tie(self, comparison: Comparison, sample: Sample) -> bool:
        """Return whether the equal sides are short binary fractions that no rounding produced."""
        sides = self._evaluate_sides(comparison, make_confirming_context(sample))
        is_short = np.array_equal(sides.left, sides.left.astype(np.complex64))
        return is_short and not (
            sides.run.has_near_tie or has_unverified_hypothesis(self.sampler, sample)
        )

    def _validate_resolution(self, sample: Sample, scale: float, noise: float, run: Run) -> None:
        """Raise unless `noise` is small enough for agreement within it to be evidence."""
        reference_scale = scale
        if scale <= noise:  # both sides are zero, so use the terms that cancelled
            max_input = max([1, *(compute_max_abs(value.data) for value in sample.values.values())])
            reference_scale = min(run.max_summand, thresholds.MAX_CANCELLATION_RATIO * max_input)
        rtol = thresholds.RESOLUTION_RTOL
        if run.uses_monte_carlo:
            rtol = thresholds.MONTE_CARLO_RESOLUTION_RTOL
        if noise > rtol * reference_scale:
            is_typical = sample.spec.strategy.is_well_scaled and not sample.spec.pinned_sizes
            if is_typical and noise > scale and not self.ops & APPROXIMATE_OPS:
                self._unresolved_count += 1
                if self._unresolved_count > 1:  # one such sample may be ill-conditioned by chance
                    raise DomainError("a side is below its round-off bound")
            raise PrecisionError

    def _evaluate_sides(self, comparison: Comparison, context: Evaluator) -> _Sides:
        left, right = comparison.evaluate_sides(context.bind_values(comparison.overrides))
        magnitudes = compute_max_abs(left), compute_max_abs(right)
        if not all(map(math.isfinite, magnitudes)):
            raise PrecisionError
        return _Sides(left, right, context.run, max(magnitudes))

    def _is_reproducible(self, error: Exception, comparison: Comparison, sample: Sample) -> bool:
        """Return whether `error` recurs under perturbation, so that round-off is not its cause."""
        try:
            self._evaluate_sides(comparison, Evaluator(sample, self.sampler.rng))
        except (DomainError, MarginalDomainError) as repeated:
            return repeated.args == error.args
        return False

    def _measure_noise(
        self, comparison: Comparison, sample: Sample, sides: _Sides, run_count: int
    ) -> tuple[float, Run]:
        """Return the largest change of `sides` in `run_count` perturbed runs, and one such run."""
        contexts = [Evaluator(sample, self.sampler.rng) for _ in range(run_count)]
        try:
            changes = sides.compute_changes([self._evaluate_sides(comparison, c) for c in contexts])
        except (DomainError, PrecisionError):
            violation = sides.compute_violation(comparison.relation)
            is_large = violation > thresholds.UNCONFIRMED_TOL * max(1, sides.scale)
            if is_large and sample.spec.strategy.is_well_scaled and not sides.run.uses_monte_carlo:
                message = self._format_counterexample(comparison, sample, sides)
                raise _ComparisonError(
                    SampleStatus.UNCONFIRMED, f"{_UNCONFIRMED}: {message}"
                ) from None
            raise PrecisionError from None
        # A side that has lost all precision may be wrong by any factor.
        if not sample.spec.has_moderate_values and any(
            change > thresholds.MAX_RELATIVE_NOISE * compute_max_abs(side)
            for change, side in zip(changes, (sides.left, sides.right))
        ):
            raise PrecisionError
        contexts[0].run.is_unstable = is_unstable(contexts[0].run, contexts[1].run)
        return max(changes), contexts[0].run

    def _format_counterexample(self, comparison: Comparison, sample: Sample, sides: _Sides) -> str:
        where = format_assignments(sample.values | comparison.overrides, self.reported_names)
        where += format_assignments(comparison.second_point, self.reported_names, " and then")
        text = format_sides(comparison.labels, sides.left, sides.right)
        return f"{where.strip()}, {text}" if where else text


def describe_domain_error(error: DomainError, assignments: str = "") -> str:
    values = f"for some values that the declarations allow{assignments}"
    return f"a hypothesis is missing: {values}, {error}"


def _get_safety_factor(run: Run) -> float:
    """Return the ratio of the error bound to the change that perturbation causes."""
    if run.uses_monte_carlo:
        return thresholds.MONTE_CARLO_SAFETY_FACTOR
    return thresholds.NOISE_SAFETY_FACTOR
