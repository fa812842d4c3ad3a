"""Operation counts, which bound the work of a check without reading the clock."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from ..language.errors import ResourceLimitError
from .thresholds import (
    MAX_CLAIM_OPERATIONS,
    MAX_TEXT_OPERATIONS,
    MIN_CLAIM_OPERATIONS,
    TEXT_STEP_COUNT,
)


class OperationBudget:
    """A counter that raises `ResourceLimitError` with `message` once it exceeds `limit`."""

    def __init__(self, limit: float, message: str = "") -> None:
        self.limit, self.message = limit, message
        self.count = 0.0
        self._unrestricted_limit = limit

    @property
    def remaining(self) -> float:
        return self.limit - self.count

    def consume_operations(self, count: float) -> None:
        self.count += count
        if self.count > self.limit:
            raise ResourceLimitError(self.message)

    def restrict_to(self, count: float) -> AbstractContextManager[None]:
        """Allow at most `count` further operations inside the block."""
        return self._use_limit(min(self.limit, self.count + count))

    @contextmanager
    def limit_optional_work(self, count: float) -> Iterator[None]:
        """End the block without an error after `count` operations, or at a lesser limit."""
        with suppress(ResourceLimitError), self.restrict_to(count):
            yield
        self.consume_operations(0)  # raises if the suppressed limit was this budget's own

    def lift_restriction(self) -> AbstractContextManager[None]:
        """Undo any `restrict_to` inside the block."""
        return self._use_limit(self._unrestricted_limit)

    @contextmanager
    def _use_limit(self, limit: float) -> Iterator[None]:
        previous_limit, self.limit = self.limit, limit
        try:
            yield
        finally:
            self.limit = previous_limit


def make_text_budget(step_count: int) -> OperationBudget:
    """Return the budget that the steps of one text share."""
    return OperationBudget(MAX_TEXT_OPERATIONS * max(1, step_count / TEXT_STEP_COUNT))


def make_claim_budget(text_budget: OperationBudget, multiplier: int) -> OperationBudget:
    """Return the budget of one claim: its own limit or, if less, what remains for the text."""
    claim_limit = MAX_CLAIM_OPERATIONS * multiplier
    message = "the {} takes too many operations; the limit is {:,.0f}"
    if text_budget.remaining >= claim_limit:
        return OperationBudget(claim_limit, message.format("step", claim_limit))
    limit = max(text_budget.remaining, MIN_CLAIM_OPERATIONS)
    return OperationBudget(limit, message.format("text", text_budget.limit))
