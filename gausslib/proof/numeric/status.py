"""The outcome of testing a claim on one sample."""

from collections import Counter
from enum import Enum, IntEnum, auto
from typing import NamedTuple


class ProofStatus(IntEnum):
    """How much of a claim exact methods have established."""

    NONE = 0
    WHERE_DEFINED = 1  # the sides are equal wherever both have a value
    COMPLETE = 2


class SampleStatus(Enum):
    """The result of testing a claim on one sample."""

    PASSED = auto()
    INDETERMINATE = auto()  # floating point cannot decide
    REJECTED = auto()  # no values were found that satisfy the assumptions
    INFEASIBLE = auto()  # the declarations exclude the requested sizes
    INCONCLUSIVE = auto()  # the claim can be neither passed nor refuted
    UNDEFINED = auto()  # a side has no value, so a hypothesis is missing
    UNCONFIRMED = auto()  # the sides differ, but perhaps only in floating point
    TIED = auto()  # the sides of a strict inequality agree, but perhaps only in floating point
    FAILED = auto()
    SHAPE_MISMATCH = auto()

    @property
    def is_violation(self) -> bool:
        return self in (SampleStatus.FAILED, SampleStatus.UNCONFIRMED, SampleStatus.TIED)

    @property
    def is_wrong(self) -> bool:
        return self in (SampleStatus.FAILED, SampleStatus.SHAPE_MISMATCH)


class SampleResult(NamedTuple):
    """The status of one sample, with the values of its sizes and integers."""

    status: SampleStatus
    sizes: Counter[str]
    message: str = ""
    both_zero: bool = False  # whether the claim passed with zero on both sides
    uses_monte_carlo: bool = False  # whether it passed only to Monte Carlo precision
    margin: float = 0  # of an inequality that passed, relative to its sides
