"""Run the samples of one claim within its limits. The first failure raises `VerdictError`."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache

import numpy as np

from ..language.errors import QuadratureLimitError, ResourceLimitError
from ..language.symbol_table import SymbolTable
from ..language.tree import Claim
from . import thresholds
from .budget import OperationBudget
from .context import Sample, SampleSpec
from .coverage import Coverage
from .generators import BOUNDARY_SAMPLE_COUNT, Strategy
from .integration import PIECEWISE_OPS
from .plan import make_sampling_plan
from .sampler import Sampler
from .status import ProofStatus, SampleResult, SampleStatus
from .thresholds import (
    DEFAULT_NODE_LIMIT,
    HIGH_NODE_LIMIT,
    MAX_NODE_LIMIT,
    MAX_PROBE_OPERATIONS,
)
from .tolerance import SampleTester

_DISCARDED_STATUSES = (SampleStatus.INDETERMINATE, SampleStatus.REJECTED, SampleStatus.INFEASIBLE)
_RETRY_COUNT = 12  # of a sample whose sizes must be covered


class VerdictError(Exception):
    """Ends the test of a claim that does not pass."""

    def __init__(self, status: SampleStatus, message: str) -> None:
        self.status, self.message = status, message


class SampleRunner:
    """Runs and records samples, and shrinks a counterexample."""

    def __init__(
        self,
        claim: Claim,
        symbols: SymbolTable,
        seed: int,
        budget: OperationBudget,
        multiplier: int,
    ) -> None:
        sampler = Sampler(symbols, claim.nodes, np.random.default_rng(seed), budget)
        self.claim, self.sampler, self.multiplier = claim, sampler, multiplier
        self.budget, self.size_names = sampler.budget, sampler.size_names
        self.tester, self.coverage = SampleTester(claim, sampler), Coverage()
        self.shrinks_counterexamples = True
        self.sample_cost = 0.0  # the mean number of operations of a random sample
        self.has_found_minimum = False  # whether a search has followed the margin to its minimum
        self.least_margin = 0.0  # relative to the terms, if a search has measured it
        self.plan = make_sampling_plan(claim, sampler)
        max_size = max(5, len(self.size_names) + 1) + 2 * (multiplier > 1)
        self.size_and_node_limits = [  # the first pair is in use
            *((size, DEFAULT_NODE_LIMIT * min(multiplier, 3)) for size in range(max_size, 3, -1)),
            *((size, HIGH_NODE_LIMIT) for size in (3, 2)),
            *((size, MAX_NODE_LIMIT) for size in (2, 1)),
        ]

    def run_random_samples(
        self, prove: Callable[[], ProofStatus] = lambda: ProofStatus.NONE
    ) -> ProofStatus:
        """Run the planned samples, and return the result of `prove`, which can end them early.

        Raises `VerdictError` with an inconclusive verdict if too few of them pass.
        """
        plan, multiplier, prove = self.plan, self.multiplier, cache(prove)
        min_count, target_count = plan.min_count * multiplier, plan.target_count * multiplier
        max_operations = thresholds.TARGET_CLAIM_OPERATIONS * multiplier
        for index, strategy in zip(range(10 * min_count), itertools.cycle(plan.strategies)):
            self._run_sample_with_retries(strategy, index)
            if self.budget.count > thresholds.FULL_SIZE_OPERATIONS * multiplier:
                self._reduce_covered_sizes()
            if self.budget.count > thresholds.COSTLY_CLAIM_OPERATIONS * multiplier:
                min_count = min(min_count, thresholds.COSTLY_CLAIM_SAMPLE_COUNT * multiplier)
            is_done = index + 1 >= target_count or self.budget.count > max_operations
            if (is_done and self.coverage.is_sufficient(min_count)) or (
                self.coverage.is_sufficient(plan.proof_count * multiplier) and prove()
            ):
                self.sample_cost = self.budget.count / self.coverage.sample_count
                return prove()
            if self.coverage.should_abort(index):
                break
        raise VerdictError(*self.coverage.describe_failure())

    def _reduce_covered_sizes(self) -> None:
        """Keep later samples below `MIN_COVERED_SIZE`, once every size has passed at it."""
        size = thresholds.MIN_COVERED_SIZE
        covered_sizes = Counter(dict.fromkeys(self.size_names, size)) | self.coverage.required_sizes
        if self.size_names and self.coverage.covers_sizes(covered_sizes):
            self.size_and_node_limits = [
                pair for pair in self.size_and_node_limits if pair[0] < size
            ]

    def _run_sample_with_retries(self, strategy: Strategy, index: int) -> None:
        """Run one sample. If it is well scaled and undecided at sizes that are not yet covered,
        mark those sizes as required and retry."""
        for _ in range(_RETRY_COUNT):
            result = self._run_sample_within_limits(strategy, index)
            if result.status is SampleStatus.PASSED or not strategy.is_well_scaled:
                break
            if self.coverage.covers_sizes(result.sizes):
                break
            self.coverage.required_sizes |= result.sizes

    def _run_sample_within_limits(self, strategy: Strategy, index: int) -> SampleResult:
        """Run one sample. On `ResourceLimitError`, lower the limits of all later ones and retry."""
        while True:
            try:
                return self.run_sample(self.make_spec(strategy, index))
            except ResourceLimitError as error:
                can_retry = self.size_names or isinstance(error, QuadratureLimitError)
                is_exhausted = len(self.size_and_node_limits) == 1 or self.budget.remaining < 0
                if is_exhausted or not can_retry:
                    raise
                self.size_and_node_limits.pop(0)

    def make_spec(self, strategy: Strategy, index: int = 0) -> SampleSpec:
        """Return the request for a sample within the current limits."""
        max_size, max_nodes = self.size_and_node_limits[0]
        max_size = min(max_size, 3) if strategy.is_integer else max_size
        return SampleSpec(
            strategy,
            index,
            max_size,
            max_nodes,
            has_kinks=bool(self.tester.ops & PIECEWISE_OPS),
            is_transcendental=not self.plan.has_polynomial_functions,
        )

    def run_optional_samples(
        self, specs: Iterable[SampleSpec], max_operations: float = MAX_PROBE_OPERATIONS
    ) -> list[SampleResult]:
        """Run `specs` until one exceeds a resource limit, and return the results that passed."""
        results = []
        with self.budget.limit_optional_work(max_operations):
            for spec in specs:
                results.append(self.run_sample(spec))
        return [result for result in results if result.status is SampleStatus.PASSED]

    def run_sample(self, spec: SampleSpec, sample: Sample | None = None) -> SampleResult:
        """Run and record one sample, and raise `VerdictError` if it ends the test."""
        result = self.tester.run_sample(spec, sample)
        if result.status.is_violation and self.shrinks_counterexamples:
            result = self._shrink_counterexample(spec, result)
        if result.status not in (SampleStatus.PASSED, *_DISCARDED_STATUSES):
            raise VerdictError(result.status, result.message)
        self.coverage.record_result(result, spec.strategy)
        return result

    def _shrink_counterexample(self, spec: SampleSpec, failure: SampleResult) -> SampleResult:
        """Return a failure on small integers or at a smaller size if found, else `failure`."""
        strategy = spec.strategy if spec.strategy.is_integer else Strategy.SMALL_INTEGER
        smaller_specs = [
            spec._replace(
                strategy=strategy,
                sample_index=index,
                max_size=size,
                pinned_sizes={},
                pinned_scalars={},
            )
            for index, size in enumerate([1] * 4 + [2] * 12 + [3] * 4, BOUNDARY_SAMPLE_COUNT)
        ]
        for name, pinned_size in spec.pinned_sizes.items():
            sizes = range(2, min(pinned_size, 13))
            smaller_specs += [spec._replace(pinned_sizes={name: size}) for size in sizes]
        max_operations = thresholds.TARGET_CLAIM_OPERATIONS
        with suppress(ResourceLimitError), self.budget.restrict_to(max_operations):
            for smaller_spec in smaller_specs:
                result = self.tester.run_sample(smaller_spec)
                if result.status.is_wrong:
                    return result
        return failure
