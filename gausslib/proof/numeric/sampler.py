"""Rejection sampling of values that satisfy the declarations and assumptions of a claim."""

from collections.abc import Iterator

import numpy as np

from ..language.errors import (
    MAX_SIZE,
    PrecisionError,
    UnsatisfiedAssumptionError,
)
from ..language.symbol_table import SymbolTable
from ..language.tree import Claim, Declaration, Node, Op, Relation
from .arrays import (
    Value,
    to_scalar,
)
from .assumptions import is_assumption_satisfied, project_sample
from .budget import OperationBudget
from .context import Bindings, Context, Sample, SampleSpec
from .declarations import (
    InfeasibleSizesError,
    has_declared_type,
    is_bounded_symbol,
    is_integer_symbol,
    is_scalar_symbol,
    sample_declaration,
)
from .evaluator import Evaluator
from .generators import BOUNDARY_SAMPLE_COUNT, Strategy, ValueGenerator
from .literals import derive_special_values, find_literals, has_extreme_literal

_MAX_ATTEMPTS = 60
_MAX_MOMENT_ORDER = 12
_LOG_SCALE_MEANS = (10, -10, 0)  # successive extreme samples are large, small and mixed
_SCALE_ATTEMPT = 6  # after this many rejected values, the symbols get ever more varied scales
_SIZE_ATTEMPT = 30  # after this many attempts, sizes may be equal or exceed the requested maximum


class Sampler:
    """Generates the samples for one claim, whose trees are `nodes`."""

    def __init__(
        self,
        symbols: SymbolTable,
        nodes: tuple[Node, ...],
        rng: np.random.Generator,
        budget: OperationBudget,
    ) -> None:
        self.symbols, self.rng, self.budget = symbols, rng, budget
        self.declarations, self.assumptions = symbols.get_required_declarations(*nodes)
        self.size_names = [d.target.text for d in self.declarations if d.is_size]
        self.size_permutation = rng.permutation(len(self.size_names)).tolist()
        self.integer_seed = int(rng.integers(2**32))
        assumed_nodes = tuple(node for assumption in self.assumptions for node in assumption.nodes)
        literals = find_literals(symbols, nodes + assumed_nodes, budget)
        self.has_extreme_literal = has_extreme_literal(symbols, nodes + assumed_nodes, literals)
        self.has_extreme_assumption = has_extreme_literal(
            symbols, assumed_nodes, find_literals(symbols, assumed_nodes, budget)
        )
        self.special_values = derive_special_values(literals)
        self.scalar_names = [d.names[0] for d in self.declarations if is_scalar_symbol(d)]
        bounds = (node for d in self.declarations if d.type_name for node in d.body.walk())
        self.has_negatives = any(node.op == Op.NEGATE for node in bounds)
        self.has_arrays = any(
            not (d.is_size or d.is_random or d.names[0] in self.scalar_names)
            for d in self.declarations
        )
        self.max_size_literal = int(max((x for x in literals if x < MAX_SIZE), default=0))
        # Few atoms would constrain high moments, and the rank of a matrix of moments.
        has_rank = symbols.get_dependencies(*nodes).ops & {"det", "rank"}
        self._moment_order = min(MAX_SIZE if has_rank else self.max_size_literal, _MAX_MOMENT_ORDER)
        # Each assumption is tested as early as possible, since a later declaration may need it.
        self.size_assumptions: list[Claim] = []
        self.assumptions_by_declaration: dict[Declaration, list[Claim]] = {}
        for assumption in self.assumptions:
            names = symbols.get_dependencies(*assumption.nodes).names
            if declarations := [
                d for d in self.declarations if d.names[0] in names and not d.is_size
            ]:
                self.assumptions_by_declaration.setdefault(declarations[-1], []).append(assumption)
            else:
                self.size_assumptions.append(assumption)

    def generate_sample(self, spec: SampleSpec) -> Sample:
        """Return a sample that satisfies the assumptions, by rejection of sizes and values."""
        rejected_value_count = 0
        is_fixed = spec.pinned_scalars or spec.strategy.is_patterned
        for attempt in range(1 if is_fixed else _MAX_ATTEMPTS):
            index = spec.sample_index if attempt < 3 else spec.sample_index + attempt + 1
            generator = ValueGenerator(self.rng, spec.strategy, index, self.integer_seed)
            if spec.strategy is Strategy.EXTREME and not attempt:
                generator.log_scale_mean = _LOG_SCALE_MEANS[index // 9 % len(_LOG_SCALE_MEANS)]
            if not spec.strategy.is_integer or attempt > _SIZE_ATTEMPT:
                generator.log_scale_std += max(0, rejected_value_count - _SCALE_ATTEMPT) / 12
            try:
                return self.build_sample(spec, self.select_sizes(spec, attempt), generator)
            except UnsatisfiedAssumptionError as error:
                rejected_value_count += not isinstance(error, InfeasibleSizesError)
        raise UnsatisfiedAssumptionError if rejected_value_count else InfeasibleSizesError

    def select_sizes(self, spec: SampleSpec, attempt: int) -> dict[str, int]:
        """Return distinct sizes as far as `spec` allows; later attempts vary them more freely."""
        count = len(self.size_names)
        has_room = not spec.strategy.is_integer and spec.max_size > max(2, count)
        min_size = min(max(spec.min_size, 1 + has_room), spec.max_size)
        candidates = range(min_size, spec.max_size + 1)
        if attempt > (3 if spec.pinned_sizes else _SIZE_ATTEMPT):
            offsets = [0, *spec.pinned_sizes.values()]
            if attempt > (_SIZE_ATTEMPT + _MAX_ATTEMPTS) // 2:
                offsets += [self.max_size_literal, 2 * self.max_size_literal]
            small_sizes = self.rng.integers(1, spec.max_size + 1, count)
            sizes = (small_sizes + self.rng.choice(offsets, count)).tolist()
        elif attempt:
            indices = self.rng.permutation(max(len(candidates), count))[:count].tolist()
            sizes = [candidates[i % len(candidates)] for i in indices]
        else:
            indices = [i + spec.sample_index for i in self.size_permutation]
            sizes = [candidates[i % len(candidates)] for i in indices]
        return dict(zip(self.size_names, sizes)) | spec.pinned_sizes

    def make_context(self, spec: SampleSpec, sizes: dict[str, int]) -> Context:
        """Return the context of a sample that has only `sizes`, or raise `InfeasibleSizesError`."""
        values = {name: Value(to_scalar(size)) for name, size in sizes.items()}
        context = Evaluator(Sample(self.symbols, spec, self.budget, values))
        self.budget.consume_operations(4)
        if not all(
            is_assumption_satisfied(context, assumption) for assumption in self.size_assumptions
        ):
            raise InfeasibleSizesError
        return context

    def sample_declarations(
        self, context: Context, generator: ValueGenerator
    ) -> Iterator[list[Claim]]:
        """Sample each declaration in turn, and yield the assumptions that it completes."""
        values, pinned_scalars = context.sample.values, context.sample.spec.pinned_scalars
        generator.extra_atom_count = max(generator.extra_atom_count, self._moment_order + 1)
        generator.corner = context.sample.spec.corner
        for declaration in self.declarations:
            if not declaration.is_size:
                sample_declaration(context, declaration, generator)
            if (name := declaration.names[0]) in pinned_scalars:
                values[name] = Value(pinned_scalars[name] + 0 * values[name].data)
                if not has_declared_type(context, name, values[name].data):
                    raise InfeasibleSizesError
            yield self.assumptions_by_declaration.get(declaration, [])

    def build_sample(
        self, spec: SampleSpec, sizes: dict[str, int], generator: ValueGenerator
    ) -> Sample:
        """Return the values of `generator`, or raise `UnsatisfiedAssumptionError`."""
        context, due = self.make_context(spec, sizes), list[Claim]()
        for index, assumptions in enumerate(self.sample_declarations(context, generator)):
            due += assumptions
            has_equation = any(assumption.relation is Relation.EQUAL for assumption in assumptions)
            if has_equation and not spec.strategy.is_patterned:  # a pattern may be a solution
                project_sample(context, due, self.declarations[: index + 1], generator)
                assumptions = due
            if not all(is_assumption_satisfied(context, assumption) for assumption in assumptions):
                is_integer = is_integer_symbol(self.declarations[index])
                raise InfeasibleSizesError if is_integer else UnsatisfiedAssumptionError
        return context.sample

    def resample_symbols(self, sample: Sample, names: list[str]) -> Bindings:
        """Return new values for `names` that satisfy the assumptions, with all others fixed."""
        for _ in range(30):
            other = sample.copy()
            for declaration in self.symbols.get_declarations(names):
                strategy, seed = sample.spec.strategy, int(self.rng.integers(2**32))
                generator = ValueGenerator(self.rng, strategy, BOUNDARY_SAMPLE_COUNT, seed)
                sample_declaration(Evaluator(other), declaration, generator)
            point = {name: other.values[name] for name in names}
            if self.is_feasible(Evaluator(sample), point):
                return point
        raise PrecisionError

    def is_feasible(self, context: Context, overrides: Bindings) -> bool:
        """Return whether the types and assumptions allow `overrides` to replace sampled values."""
        context = context.bind_values(overrides)
        names = {*overrides, *(d.names[0] for d in self.declarations if is_bounded_symbol(d))}
        has_types = all(has_declared_type(context, n, context.values[n].data) for n in names)
        return has_types and all(is_assumption_satisfied(context, a) for a in self.assumptions)
