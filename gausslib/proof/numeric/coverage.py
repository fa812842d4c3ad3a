"""The record of the samples that a claim has passed, and of the sizes that they cover."""

from collections import Counter

from .generators import Strategy
from .status import SampleResult, SampleStatus

_LARGE_SIZE, _STABLE_MARGIN_RATIO = 25, 0.8


class Coverage:
    """Counts samples, so that a claim cannot pass on integers or on small sizes alone."""

    def __init__(self) -> None:
        self.sample_count = self.passed_count = self.rejected_count = 0
        self.non_integer_count = self.well_scaled_count = 0  # of the passed samples
        self.required_sizes = Counter[str]()  # the largest sizes of the indeterminate samples
        self._max_sizes = {False: Counter[str](), True: Counter[str]()}  # by `both_zero`
        self._max_monte_carlo_sizes = Counter[str]()
        self._min_sizes: dict[str, int] = {}
        self._min_margins: dict[bool, float] = {}  # by whether some size is large

    def record_result(self, result: SampleResult, strategy: Strategy) -> None:
        self.sample_count += 1
        self.rejected_count += result.status in (SampleStatus.REJECTED, SampleStatus.INFEASIBLE)
        if result.margin > 0:
            is_large = max(result.sizes.values(), default=0) >= _LARGE_SIZE
            self._min_margins[is_large] = min(result.margin, self._min_margins.get(is_large, 2))
        if result.status is not SampleStatus.PASSED or strategy.is_patterned:
            return  # a patterned sample is too special to count as evidence
        if result.uses_monte_carlo:
            self._max_monte_carlo_sizes |= result.sizes
            return
        self.passed_count += 1
        self.non_integer_count += not strategy.is_integer
        self.well_scaled_count += strategy.is_well_scaled
        self._max_sizes[result.both_zero] |= result.sizes
        for name, size in result.sizes.items():
            self._min_sizes[name] = min(size, self._min_sizes.get(name, size))

    @property
    def has_stable_margin(self) -> bool:
        """Whether the least margin of an inequality is about as wide at large sizes as at small."""
        margins = self._min_margins
        return len(margins) == 2 and margins[True] > _STABLE_MARGIN_RATIO * margins[False]

    def covers_sizes(self, sizes: Counter[str]) -> bool:
        """Return whether `sizes` are covered; zero sides count only if no others have passed."""
        return (
            sizes <= (self._max_sizes[False] or self._max_sizes[True]) | self._max_monte_carlo_sizes
        )

    def is_sufficient(self, min_sample_count: int) -> bool:
        has_count = min(self.passed_count, 2 * self.non_integer_count) >= min_sample_count
        return has_count and self.well_scaled_count >= 2 and self.covers_sizes(self.required_sizes)

    def should_abort(self, sample_index: int) -> bool:
        """Return whether further samples are unlikely to pass."""
        is_unsatisfiable = self.rejected_count > 8 and not self.passed_count
        return is_unsatisfiable or (sample_index > 30 and not self.non_integer_count)

    def describe_failure(self) -> tuple[SampleStatus, str]:
        if self.rejected_count > self.passed_count:
            return (
                SampleStatus.REJECTED,
                "almost no values satisfy the declarations and assumptions",
            )
        causes = "overflow, underflow, cancellation or non-convergence"
        return SampleStatus.INDETERMINATE, f"too few valid samples: {causes}"

    @property
    def uses_monte_carlo(self) -> bool:
        """Whether some size was reached only to Monte Carlo precision."""
        return not self._max_monte_carlo_sizes <= self._max_sizes[False] | self._max_sizes[True]

    def describe_pass(self, size_names: list[str]) -> str:
        """Return text such as "holds on 12 random samples, with n from 1 to 30"."""
        ranges, max_sizes = [], self._max_sizes[False] | self._max_sizes[True]
        for name in size_names:
            low, high = self._min_sizes[name], max_sizes[name]
            text = f"{name} = {low}" if low == high else f"{name} from {low} to {high:g}"
            if (monte_carlo_size := self._max_monte_carlo_sizes[name]) > high:
                text += f" (and {monte_carlo_size} by Monte Carlo)"
            ranges.append(text)
        sizes = f", with {', '.join(ranges)}" if ranges else ""
        return f"holds on {self.passed_count} random samples{sizes}"
