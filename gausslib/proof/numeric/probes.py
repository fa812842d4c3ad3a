"""Samples at particular sizes and values, where random ones seldom find an error."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence

from ..language.errors import ResourceLimitError
from . import thresholds
from .execution import SampleRunner, VerdictError
from .functions import APPROXIMATE_OPS
from .generators import BOUNDARY_SAMPLE_COUNT, Strategy
from .status import SampleStatus
from .thresholds import (
    HIGH_NODE_LIMIT,
    MAX_PROBE_OPERATIONS,
    PROBE_NODE_LIMIT,
)

_COVERAGE_MAX_SIZES = (2,) * 4 + (1,) * 24  # of the other sizes, in each attempt
_LOW_RANK_SIZE = 10
_PATTERN_SAMPLE_COUNT = 20  # for each size
_MIN_MARGIN_DECREMENT, _SCALAR_TREND_RATIO = 1e-3, 0.35


def run_unit_and_equal_size_samples(runner: SampleRunner) -> None:
    """Test with all sizes 1 and, given two or more sizes, with all equal to 3 at most.

    If the assumptions exclude those equal sizes, a size above every literal is tried.
    """
    spec = runner.make_spec(Strategy.WELL_SCALED)
    sizes = [1, min(3, spec.max_size), runner.sampler.max_size_literal + 1]
    for size in sizes if len(runner.size_names) > 1 else sizes[: len(runner.size_names)]:
        pinned_spec = spec._replace(pinned_sizes=dict.fromkeys(runner.size_names, size))
        try:
            if runner.run_sample(pinned_spec).status is not SampleStatus.INFEASIBLE and size > 1:
                return
        except ResourceLimitError:
            return


def run_corner_samples(runner: SampleRunner) -> None:
    """Test each combination of the ends of several ranges of integers."""
    count = sum(d.type_name == "integer" and not d.parameters for d in runner.sampler.declarations)
    spec = runner.make_spec(Strategy.WELL_SCALED)
    runner.run_optional_samples(spec._replace(corner=corner) for corner in range(1, 2**count - 1))


def run_large_size_samples(runner: SampleRunner, large_sizes: tuple[int, ...]) -> None:
    """Test each size far above the others, and all together.

    The candidates are `large_sizes` and one above every literal. They are tried in descending
    order, until one passes within its operation limit. An inequality is also tested with
    nearly equal entries and, at the second size, by Monte Carlo.
    """
    is_costly = runner.sample_cost > MAX_PROBE_OPERATIONS
    large_sizes = large_sizes[-1:] if is_costly else large_sizes
    literal_size, min_size = runner.sampler.max_size_literal + 1, min(large_sizes)
    sizes = sorted({*large_sizes, max(literal_size, min_size)}, reverse=True)
    groups = [[name] for name in runner.size_names]
    if len(groups) > 1:
        groups.append(runner.size_names)
    failed_names = set[str]()
    for names in groups:
        for size in () if failed_names.intersection(names) else sizes:
            allows_monte_carlo = runner.plan.needs_search and size == thresholds.LARGE_SIZES[1]
            has_high_limits = size == literal_size or (
                runner.plan.needs_search and size < thresholds.LARGE_SIZES[0]
            )
            spec = runner.make_spec(Strategy.WELL_SCALED)._replace(
                max_size=2,
                max_nodes=HIGH_NODE_LIMIT if has_high_limits else PROBE_NODE_LIMIT,
                allows_monte_carlo=allows_monte_carlo,
                pinned_sizes=dict.fromkeys(names, size),
            )
            max_operations = MAX_PROBE_OPERATIONS * (4 if has_high_limits else 1)
            if runner.run_optional_samples([spec], max_operations):
                if runner.plan.needs_search and not is_costly:
                    runner.run_optional_samples([spec._replace(strategy=Strategy.NEAR_CONSTANT)])
                break
        else:
            failed_names.update(names if is_costly else ())  # growing all sizes would cost more


def run_size_sweep(runner: SampleRunner, sequences: Sequence[Sequence[int]]) -> None:
    """Test each size at each of `sequences`, in order, while operations remain."""
    spec = runner.make_spec(Strategy.WELL_SCALED)._replace(max_nodes=PROBE_NODE_LIMIT)
    for sizes in sequences:
        pairs = itertools.product(sizes, runner.size_names)
        runner.run_optional_samples(
            spec._replace(sample_index=n, pinned_sizes={name: n}) for n, name in pairs
        )


def run_constant_samples(runner: SampleRunner) -> None:
    """Test with symbols that coincide: ones, zeros and identities, at each boundary rank."""
    spec = runner.make_spec(Strategy.CONSTANT)
    runner.run_optional_samples(
        spec._replace(sample_index=index, pinned_sizes=dict.fromkeys(runner.size_names, size))
        for size in ((2, 5) if runner.size_names else (1,))
        for index in range(BOUNDARY_SAMPLE_COUNT)
    )


def run_structured_samples(runner: SampleRunner) -> None:
    """Test with patterned arrays, which are extremal for many inequalities."""
    if not runner.sampler.has_arrays:
        return
    spec = runner.make_spec(Strategy.STRUCTURED)._replace(max_nodes=PROBE_NODE_LIMIT)
    max_size = thresholds.MAX_STRUCTURED_RANK_SIZE if runner.plan.has_rank_decisions else math.inf
    sizes = [size for size in thresholds.STRUCTURED_SIZES if size <= max_size]
    if runner.plan.has_rank_decisions:
        pinned_sizes = dict.fromkeys(runner.size_names, _LOW_RANK_SIZE)
        runner.run_optional_samples(
            [spec._replace(strategy=Strategy.RANK_DEFICIENT, pinned_sizes=pinned_sizes)]
        )
    for size in sizes:
        specs = (
            spec._replace(sample_index=index, pinned_sizes=_select_sizes_near(runner, size, index))
            for index in runner.sampler.rng.permutation(_PATTERN_SAMPLE_COUNT).tolist()
        )
        runner.run_optional_samples(specs, thresholds.STRUCTURED_OPERATIONS / len(sizes))


def _select_sizes_near(runner: SampleRunner, size: int, index: int) -> dict[str, int]:
    """Return `size` for one size name, and for each other `size` or about half of it."""
    sizes = {name: -(-size // int(runner.sampler.rng.integers(1, 3))) for name in runner.size_names}
    return sizes | dict.fromkeys(runner.size_names[index % (len(sizes) or 1) :][:1], size)


def run_integer_samples(runner: SampleRunner) -> None:
    """Test every combination of sizes and integers, smallest first, while operations remain."""
    spec = runner.make_spec(Strategy.WELL_SCALED)._replace(max_nodes=PROBE_NODE_LIMIT)
    size_names, integer_names = runner.size_names, runner.sampler.scalar_names
    combinations = (
        values
        for largest in range(1, thresholds.MAX_ENUMERATED_SIZE)
        for values in itertools.product(
            *[range(1, largest + 1)] * len(size_names),
            *[range(-largest * runner.sampler.has_negatives, largest + 1)] * len(integer_names),
        )
        if largest == 1 or largest in map(abs, values)
    )
    specs = (
        spec._replace(
            pinned_sizes=dict(zip(size_names, values)),
            pinned_scalars=dict(zip(integer_names, values[len(size_names) :])),
        )
        for values in combinations
    )
    if runner.sampler.declarations:
        divisor = 4 if runner.plan.is_smooth else 1
        runner.run_optional_samples(specs, thresholds.INTEGER_OPERATIONS / divisor)


def require_settled_margin(runner: SampleRunner) -> None:
    """Raise `VerdictError` if the margin of an inequality keeps falling as a size or scalar grows.

    All other symbols are ones or identities. A margin whose decrements shrink is converging.
    """
    spec = runner.make_spec(Strategy.CONSTANT)._replace(max_size=2, max_nodes=PROBE_NODE_LIMIT)
    sequences = [
        (name, ratio, [spec._replace(pinned_sizes={name: size}) for size in sizes])
        for name in runner.size_names
        for sizes, ratio in thresholds.TREND_RATIOS.items()
    ]
    if not runner.tester.ops & APPROXIMATE_OPS:
        sequences += [
            (
                name,
                _SCALAR_TREND_RATIO,
                [spec._replace(pinned_scalars={name: base**k}) for k in (9, 35, 140)],
            )
            for name in runner.sampler.scalar_names
            for base in (10.0, 0.1)
        ]
    settled_names = set()
    max_operations = thresholds.INTEGER_OPERATIONS
    max_operations = max_operations if runner.plan.has_only_integers else MAX_PROBE_OPERATIONS
    for name, ratio, specs in sequences:
        if name in settled_names:
            continue
        if len(results := runner.run_optional_samples(specs, max_operations)) < 3:
            continue
        if name in runner.size_names:
            settled_names.add(name)
        first, second, last = (result.margin for result in results)
        decrement = min(last, second - last)
        if decrement > _MIN_MARGIN_DECREMENT and second - last > ratio * (first - second) > 0:
            message = f"holds on the samples, but its margin is still falling at the extreme {name}"
            raise VerdictError(SampleStatus.INCONCLUSIVE, message)


def run_literal_samples(runner: SampleRunner) -> None:
    """Pin each scalar in turn to each value derived from the numbers in the claim."""
    spec = runner.make_spec(Strategy.NEAR_LITERAL)
    sequences = [runner.sampler.special_values]
    if not (runner.plan.is_smooth or runner.tester.ops & APPROXIMATE_OPS):
        sequences.append([sign * value for value in thresholds.FAR_VALUES for sign in (1, -1)])
    for values in sequences:
        pairs = itertools.product(values, runner.sampler.scalar_names)
        specs = (spec._replace(pinned_scalars={name: value}) for value, name in pairs)
        runner.run_optional_samples(specs, thresholds.LITERAL_OPERATIONS)


def run_transcendental_samples(runner: SampleRunner) -> None:
    """Test at sizes 1 and 2 with declared functions that are not polynomials."""
    spec = runner.make_spec(Strategy.WELL_SCALED)._replace(
        is_transcendental=True, allows_monte_carlo=True
    )
    specs = (spec._replace(max_size=size) for size in (1, 1, 2, 2))
    runner.run_optional_samples(specs, runner.budget.remaining)


def require_size_coverage(runner: SampleRunner, name: str) -> None:
    """Raise `VerdictError` unless a sample in which the size `name` is at least
    `MIN_COVERED_SIZE` has passed, passes now, or is excluded by the declarations."""
    size, reason = thresholds.MIN_COVERED_SIZE, "no sample could be decided"
    if runner.coverage.covers_sizes(Counter({name: size})):
        return
    for attempt, max_size in enumerate(_COVERAGE_MAX_SIZES):
        index = BOUNDARY_SAMPLE_COUNT + attempt if attempt else 0
        spec = runner.make_spec(Strategy.SMALL_SCALE, index)._replace(
            max_size=max_size,
            max_nodes=HIGH_NODE_LIMIT,
            pinned_sizes={name: size},
            allows_monte_carlo=True,
        )
        try:
            if runner.run_sample(spec).status in (SampleStatus.PASSED, SampleStatus.INFEASIBLE):
                return
        except ResourceLimitError as error:
            reason = str(error)
    message = f"holds at smaller sizes, but was not tested with {name} = {size}: {reason}"
    raise VerdictError(SampleStatus.INCONCLUSIVE, message)
