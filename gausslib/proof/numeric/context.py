"""The state of an evaluation: the sample, the variable bindings and the batch axes."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import reduce
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from ..language.errors import ResourceLimitError, ShapeMismatchError
from ..language.symbol_table import SymbolTable
from ..language.tree import Declaration, Node, Op, Relation
from .arrays import (
    Array,
    Value,
    compute_max_abs,
    compute_max_entries,
    format_shape,
    is_exact_integer,
)
from .budget import OperationBudget
from .generators import Strategy
from .thresholds import (
    ABSORPTION_RTOL,
    MAX_BATCH_DEPTH,
    MAX_BATCH_POINTS,
    MAX_EVALUATION_OPERATIONS,
    MAX_MODERATE_VALUE,
    MAX_RESOLVED_LITERAL,
    MAX_WELL_SCALED_VALUE,
    PERTURBATION_RTOL,
)

Bindings = dict[str, Value]


class BreakpointKind(Enum):
    """How a breakpoint of a function follows from an expression in its arguments."""

    ROOT = auto()  # a pole or a centre where the expression is zero
    KINK = auto()  # a kink there, which can bound a narrow feature
    JUMP = auto()  # a discontinuity there
    PEAK = auto()  # a maximum where the expression has one


class RandomInputs(NamedTuple):
    """What a random variable is constructed from, throughout one sample."""

    normal_count: int  # of independent standard normals
    atoms: tuple[Array, Array] | None = None  # the points and weights of an arbitrary distribution


class SampleSpec(NamedTuple):
    """What the runner requests of one sample."""

    strategy: Strategy
    sample_index: int  # selects extreme integers and ranks, and rotates the sizes
    max_size: int  # exceeded only by `pinned_sizes`, or where the assumptions require it
    max_nodes: int  # of a quadrature rule for Gaussian variables
    min_size: int = 1  # unless `max_size` is smaller
    pinned_sizes: dict[str, int] = {}
    pinned_scalars: dict[str, float] = {}
    corner: int | None = None  # its bits select the lower or upper end of each range of integers
    allows_monte_carlo: bool = False  # where a full-precision rule exceeds `max_nodes`
    has_kinks: bool = False  # whether the claim has a piecewise function
    is_transcendental: bool = False  # whether declared functions are non-polynomial

    @property
    def has_moderate_values(self) -> bool:
        """Whether no value of the sample is so large or small that it absorbs another."""
        pinned_values = (*self.pinned_scalars.values(), *self.pinned_sizes.values())
        if not all(1 / MAX_MODERATE_VALUE <= abs(x) <= MAX_MODERATE_VALUE for x in pinned_values):
            return False
        return bool(self.pinned_scalars) or self.strategy.is_well_scaled or self.strategy.is_integer


@dataclass
class Sample:
    """A value for each symbol. A random variable has one too, for use outside an expectation."""

    symbols: SymbolTable
    spec: SampleSpec
    budget: OperationBudget
    values: Bindings = field(default_factory=dict)
    functions: dict[str, Callable[..., Value]] = field(default_factory=dict)
    random_inputs: dict[Declaration, RandomInputs] = field(default_factory=dict)

    @property
    def has_exact_values(self) -> bool:
        """Whether all values are integers or halves, so that a tie is unlikely to be round-off."""
        arrays = [value.data for value in self.values.values()]
        is_resolved = all(compute_max_abs(a) <= MAX_RESOLVED_LITERAL for a in arrays)
        return is_resolved and all((a == (2 * a).round() / 2).all() for a in arrays)

    def is_well_conditioned(self, names: frozenset[str]) -> bool:
        """Return whether every singular value of each of these symbols is near 1."""
        arrays = (value.data for name, value in self.values.items() if name in names)
        values = np.concatenate([[1], *map(np.linalg.svdvals, arrays)])
        is_near_one = np.maximum(values, 1 / values).max() < MAX_WELL_SCALED_VALUE
        return is_near_one and names.isdisjoint(self.functions)

    def copy(self) -> Sample:
        """Return a sample in which symbols other than functions can be resampled."""
        return replace(self, values=dict(self.values), random_inputs=dict(self.random_inputs))


class Run:
    """One evaluation. With `perturbation_rng`, every result is perturbed, to measure round-off."""

    def __init__(self, sample: Sample, perturbation_rng: np.random.Generator | None) -> None:
        self.perturbation_rng, self.inputs = perturbation_rng, sample.values
        self.operation_count = 0.0
        self.budget = sample.budget
        self.base_level = 0  # the coarsest refinement level
        self.is_confirming = False  # whether the run repeats a failure, with additional checks
        self.divergence_tests: deque[Callable[[], bool]] = deque(maxlen=8)  # of the latest rules
        self.uses_monte_carlo = False
        # Set by a rank decision or a grid that is not centred: both need moderate conditioning.
        self.is_scale_sensitive = False
        self.has_ill_conditioned_power = False
        self.has_discontinuity = (
            False  # whether a value lies at a jump, a branch cut or a rank drop
        )
        self.has_unverified_decision = False  # a rank or a kink that exact arithmetic may not share
        self.records_summands = perturbation_rng is not None
        self.max_summand = 0.0  # the largest term of a sum or, if perturbed, input
        self.has_absorption = False  # whether a term was too small to change its sum
        self.term_shares: dict[Node, float] | None = None  # recorded on request
        self.has_features = False  # whether an integrand or a differentiated term is not polynomial
        self.has_extreme_scale = False  # whether it has a constant that may hide a feature
        self.has_near_tie = False  # whether some value is almost, but not quite, an integer
        self.results: list[Array] = []  # of each unbatched operation of a perturbed run
        self.is_unstable = False  # whether those results differ widely in another such run
        self.uses_inexact_rule = False  # for an integral, an expectation or a derivative
        if perturbation_rng:
            self.inputs = {
                name: value if is_exact_integer(value.data) else self.perturb_value(value)
                for name, value in self.inputs.items()
            }
            self.max_summand = max([0, *(compute_max_abs(v.data) for v in self.inputs.values())])

    def consume_budget(self, operation_count: float) -> None:
        self.budget.consume_operations(operation_count)
        self.operation_count += operation_count
        if self.operation_count > MAX_EVALUATION_OPERATIONS:
            raise ResourceLimitError(
                "one evaluation takes too many operations; "
                f"the limit is {MAX_EVALUATION_OPERATIONS:,}"
            )

    def perturb_value(self, value: Value) -> Value:
        if not self.perturbation_rng:
            return value
        noise = self.perturbation_rng.random(value.data.shape) * (2 * PERTURBATION_RTOL)
        factors = noise + (1 - PERTURBATION_RTOL)
        if value.data.dtype.kind == "c":  # round-off changes the phase too
            factors = factors + 1j * (factors - 1)
        return Value(value.data * factors, value.degree)

    def record_term_shares(self, terms: Sequence[Node], values: list[Value]) -> None:
        """Record the greatest magnitude of each term of a sum, relative to the largest term."""
        assert self.term_shares is not None
        magnitudes = [compute_max_entries(value.data) for value in values]
        largest = reduce(np.maximum, magnitudes)
        for term, magnitude in zip(terms, magnitudes):
            share = np.fmax.reduce(magnitude / largest, axis=None, initial=0)
            self.term_shares[term] = max(share, self.term_shares.get(term, 0))

    def record_summands(self, *terms: Array) -> None:
        if self.records_summands:
            magnitudes = [compute_max_abs(term) for term in terms]
            largest = max(magnitudes)
            self.max_summand = max(self.max_summand, largest)
            self.has_absorption |= any(0 < m < ABSORPTION_RTOL * largest for m in magnitudes)


class Context(ABC):
    """The bindings in force at one node of a tree. Constructing one starts a new `Run`."""

    def __init__(self, sample: Sample, perturbation_rng: np.random.Generator | None = None) -> None:
        self.sample, self.symbols, self.run = sample, sample.symbols, Run(sample, perturbation_rng)
        self.values = self.run.inputs
        self.batch_depth = 0  # the number of batch axes in use
        self.stencil_depth = 0  # that number, inside the stencil of an unnested derivative
        self.refinement_level: int | None = None  # of the enclosing approximation, if any
        # Collected only while `find_breakpoints` probes an integrand.
        self.breakpoint_expressions: list[tuple[BreakpointKind, Array]] | None = None
        self._cache: dict[str, Value] = {}  # by `Node.key`

    @abstractmethod
    def evaluate(self, node: Node) -> Value:
        """Return the value of a tree."""

    @abstractmethod
    def apply_function(self, op: str, *args: Value) -> Value:
        """Return the value of an eager built-in function."""

    @abstractmethod
    def evaluate_parameters(self, distribution: Node, name: str = "") -> list[Any]:
        """Return the parameters of a distribution; the first of `pdf` is a function of `name`."""

    def bind_values(self, values: Bindings) -> Self:
        """Return a context of the same run in which `values` are bound too."""
        context = object.__new__(type(self))  # copy.copy is several times slower
        context.__dict__ = self.__dict__.copy()
        context.values, context._cache = self.values | values, {}
        return context

    def clear_cache(self) -> None:
        """Discard the evaluated subtrees, after a change to the values of the sample."""
        self._cache.clear()

    def with_refinement_level(self, level: int) -> Self:
        context = self.bind_values({})
        context.refinement_level = level
        return context

    def count_batch_points(self) -> int:
        """Return the number of points at which the bound values are given."""
        if not self.batch_depth:
            return 1
        return math.prod(np.broadcast_shapes(*{v.data.shape[:-2] for v in self.values.values()}))

    def add_batch_axis(self, length: int, values: Bindings) -> Self:
        """Return a context with one more batch axis, along which `values` vary."""
        if (
            length * self.count_batch_points() > MAX_BATCH_POINTS
            or self.batch_depth > MAX_BATCH_DEPTH
        ):
            raise ResourceLimitError(
                "too many integrals, derivatives and random variables are nested"
            )
        context = self.bind_values(values)
        context.batch_depth += 1
        return context

    def align_batch_axis(self, a: Array) -> Array:
        """Reshape `a` so that its first axis is left of every batch axis in use."""
        return a.reshape(len(a), *[1] * (self.batch_depth + 3 - a.ndim), *a.shape[1:])

    def evaluate_batch(self, body: Node, name: str, points: Value) -> Value:
        """Evaluate `body` with `name` bound to each of `points`, along a new batch axis."""
        return self.add_batch_axis(len(points.data), {name: points}).evaluate(body)

    def evaluate_sides(self, left: Node, right: Node) -> tuple[Array, Array]:
        """Return two arrays of the same shape; a literal 0 gets the shape of the other side."""
        a, b = self.evaluate(left).data, self.evaluate(right).data
        if a.shape[-2:] == b.shape[-2:]:
            return a, b
        if left.is_zero or right.is_zero:
            return (np.zeros(b.shape), b) if left.is_zero else (a, np.zeros(a.shape))
        raise ShapeMismatchError(
            f"the left side is {format_shape(a)} and the right is {format_shape(b)}"
        )

    def split_outcome(self, variable: Declaration, outcome: Array, degree: float) -> Bindings:
        """Return the value of each declared name; a joint outcome is partitioned like its mean."""
        if variable.target.op == Op.NAME:
            return {variable.target.text: Value(outcome, degree)}
        mean_rows = variable.body.args[0].without_parentheses.args
        heights = (self.evaluate(row.args[0]).data.shape[-2] for row in mean_rows)
        bounds = pairwise(accumulate(heights, initial=0))
        parts = (Value(outcome[..., start:stop, :], degree) for start, stop in bounds)
        return dict(zip(variable.names, parts))


SidesFunction = Callable[[Context], tuple[Array, Array]]


class Comparison(NamedTuple):
    """Two arrays that must satisfy `relation`, with `overrides` replacing sampled values."""

    relation: Relation
    evaluate_sides: SidesFunction
    overrides: Bindings = {}
    labels: tuple[str, str] = ("the left side", "the right side")
    second_point: Bindings = {}  # another point at which the sides are evaluated
    is_required: bool = True  # whether the sample is indeterminate if this comparison is
    is_necessary: bool = True  # whether the claim is false if this comparison fails
