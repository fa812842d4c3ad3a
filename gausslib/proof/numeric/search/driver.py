"""Divide the operations of a search among descents at several sizes."""

from contextlib import suppress

from ..declarations import InfeasibleSizesError
from ..evaluator import EVALUATION_ERRORS
from ..execution import SampleRunner
from ..generators import BOUNDARY_SAMPLE_COUNT, Strategy
from .descent import NEGLIGIBLE_MARGIN, Descent
from .latent_space import LatentSpace

_SIZE_RANGES = ((2, 2), (1, 3), (1, 1), (3, 5), (12, 14), (1, 4))  # in successive descents
_MAX_SMALL_SIZE = 5
_SIZE_ATTEMPTS = range(1, 60, 3)
_MIN_DESCENT_COUNT = 3  # the others use what these leave
_OVERRUN_FACTOR = 1.5  # of its share, at which a descent is interrupted
_STABLE_MARGIN_RATIO = 0.8  # of the least margin at large sizes, over that at small ones


def search_counterexamples(runner: SampleRunner, operation_count: float) -> None:
    """Raise `VerdictError` if a descent finds a counterexample, or a point that may be one."""
    budget, descents = runner.budget, []
    limit = budget.count + operation_count
    size_ranges = _SIZE_RANGES if runner.size_names else _SIZE_RANGES[:_MIN_DESCENT_COUNT]
    size_ranges = size_ranges[:1] if runner.plan.is_smooth else size_ranges
    for index, size_range in enumerate(size_ranges):
        share = (limit - budget.count) / min(len(size_ranges) - index, _MIN_DESCENT_COUNT)
        with suppress(*EVALUATION_ERRORS), budget.restrict_to(_OVERRUN_FACTOR * share):
            descent = Descent(runner, _select_space(runner, size_range, index), share)
            has_objectives = descent.run()
            descents.append(descent)
            if not has_objectives:
                break
        budget.consume_operations(0)  # raises if the suppressed limit was the claim's own
        if budget.count > limit - operation_count / 10:
            break
    _record_least_margin(runner, descents)


def _select_space(runner: SampleRunner, size_range: tuple[int, int], index: int) -> LatentSpace:
    """Return a space whose sizes the assumptions allow."""
    min_size, max_size = size_range
    spec = runner.make_spec(Strategy.EXTREME, BOUNDARY_SAMPLE_COUNT + index)._replace(
        min_size=max(min_size, max_size + 1 - len(runner.size_names)), max_size=max_size
    )
    for attempt in _SIZE_ATTEMPTS:
        space = LatentSpace(runner.claim, runner.sampler, spec, attempt)
        with suppress(InfeasibleSizesError):
            runner.sampler.make_context(spec, space.sizes)
            return space
    raise InfeasibleSizesError


def _record_least_margin(runner: SampleRunner, descents: list[Descent]) -> None:
    margins = {False: 1.0, True: 1.0}  # by whether the sizes are large
    for descent in descents:
        is_large = descent.space.spec.min_size > _MAX_SMALL_SIZE
        margins[is_large] = min(margins[is_large], descent.least_margin)
    is_stable = margins[True] > _STABLE_MARGIN_RATIO * margins[False] - NEGLIGIBLE_MARGIN
    runner.has_found_minimum = is_stable and {d.is_blocked for d in descents} == {False}
    if descents and not any(descent.states_sign for descent in descents):
        runner.least_margin = min(margins.values())
