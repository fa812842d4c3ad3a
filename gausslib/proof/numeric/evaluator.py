"""Evaluate a syntax tree on one sample, tracking its degree in the Gaussian variables."""

import copy
import math
import sys
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from ..language.builtins import DISTRIBUTIONS, FUNCTIONS
from ..language.errors import (
    MAX_SIZE,
    DomainError,
    PrecisionError,
    ResourceLimitError,
    ShapeMismatchError,
    UnsupportedOperationError,
)
from ..language.signatures import Degree, Evaluation
from ..language.tree import Node, Op
from . import thresholds
from .arrays import (
    Array,
    Value,
    compute_max_abs,
    format_shape,
    frobenius_norm,
    is_exact_integer,
    is_scalar,
    log_normal_density,
    validate_nonnegative,
)
from .context import BreakpointKind, Context
from .critical_points import has_branch_cut, screen_arguments, screen_result
from .float_range import validate_range
from .functions import IMPLEMENTATIONS
from .resolution import is_near_tie, record_hidden_features
from .screening import get_active_screen

EVALUATION_ERRORS = (
    ArithmeticError,
    DomainError,
    np.linalg.LinAlgError,
    PrecisionError,
    ResourceLimitError,
    ShapeMismatchError,
    UnsupportedOperationError,
)
_RANGE_PRESERVING_OPS = {
    op for op, spec in FUNCTIONS.items() if spec.is_linear or spec.evaluation is Evaluation.SIZES
}
_EXACT_OPS = {Op.ADD, Op.NEGATE, Op.MULTIPLY}  # on small integers, so that 3 - 3 stays 0
_EXACT_FRACTION = 2**-10  # a literal that is a multiple of it is not rounded
_COUNT_DISTRIBUTIONS = ("binomial", "onehot")
_NODE_COST = 0.4  # in operations
_ENTRY_COUNT, _EXPENSIVE_ENTRY_COUNT = 500, 40  # entries of a result that cost one operation
_MAX_UNCHECKED_SIZE = 300  # smaller arguments cannot exhaust the memory


class Evaluator(Context):
    """A tree-walking interpreter that evaluates each distinct subtree once per context."""

    def evaluate(self, node: Node) -> Value:
        value = self._cache.get(node.key)
        if value is None:
            value = self._cache[node.key] = _EVALUATORS[node.op](self, node)
        return value

    def _evaluate_name(self, node: Node) -> Value:
        return self.values.get(node.text) or self._call_declared(node)

    def _evaluate_eagerly(self, node: Node) -> Value:
        return self.apply_function(node.op, *map(self.evaluate, node.args))

    def _evaluate_lazily(self, node: Node) -> Value:
        self.run.consume_budget(_NODE_COST)
        return IMPLEMENTATIONS[node.op].compute(self, *node.args)

    def _evaluate_sum(self, node: Node) -> Value:
        terms = [arg for arg in node.args if not arg.without_sign.is_zero] or node.args[:1]
        values = [*map(self.evaluate, terms)]
        if self.run.term_shares is not None:
            self.run.record_term_shares(terms, values)
        return self.apply_function(node.op, *values)

    def _evaluate_power(self, node: Node) -> Value:
        base_node, exponent = node.args[0], self.evaluate(node.args[1])
        if node.simplifies_to_polynomial:
            operand = self.evaluate(base_node.args[0])
            base = Value(self.apply_function(base_node.op, operand).data, operand.degree)
        elif _is_matrix_root(base := self.evaluate(base_node), exponent):
            base = self._remove_noise(base_node)
        result = self.apply_function(node.op, base, exponent)
        if base.degree and node.args[1].op != Op.NUMBER and self._may_be_random(node.args[1]):
            result = Value(result.data, math.inf)
        if not is_scalar(result.data):
            self.run.consume_budget(result.data.size / _EXPENSIVE_ENTRY_COUNT)
            if self.run.is_confirming and _is_ill_conditioned_power(base.data, exponent.data):
                self.run.has_ill_conditioned_power = True
        return result

    def _may_be_random(self, node: Node) -> bool:
        """Return whether `node` may depend on a discrete variable, which has degree 0."""
        dependencies = self.symbols.get_dependencies(node)
        if dependencies.random:
            return True
        names = dependencies.names | {part.text for part in node.walk() if part.op == Op.NAME}
        is_substituted = any(self.values.get(n) is not self.run.inputs.get(n) for n in names)
        variables = self.sample.random_inputs
        return is_substituted and any(v.body.text in _COUNT_DISTRIBUTIONS for v in variables)

    def _evaluate_number(self, node: Node) -> Value:
        value = _parse_number(node.text)
        is_rounded = self.run.perturbation_rng and (
            value.data.item() % _EXACT_FRACTION or len(node.text) > sys.float_info.dig
        )
        return self.run.perturb_value(value) if is_rounded else value

    def _evaluate_logarithm(self, node: Node) -> Value:
        if node.simplifies_to_polynomial:
            return self._compute_log_density(*self._evaluate_moments(node.args[0].args))
        return self._evaluate_eagerly(node)

    def _evaluate_density(self, node: Node) -> Value:
        return self.apply_function(node.op, *self._evaluate_moments(node.args))

    def _evaluate_rank_function(self, node: Node) -> Value:
        return self.apply_function(node.op, self._remove_noise(node.args[0]))

    def _remove_noise(self, node: Node) -> Value:
        """Evaluate `node`, and set to zero the singular values that round-off can explain.

        The round-off is measured by a perturbed evaluation, so it includes any cancellation.
        """
        value, perturbed = self.evaluate(node), self.bind_values({})
        if not np.isfinite(value.data).all():
            raise PrecisionError
        perturbed.run = copy.copy(self.run)
        perturbed.run.perturbation_rng = self.run.perturbation_rng or np.random.default_rng(0)
        changes = perturbed.evaluate(node).data - value.data
        noise = frobenius_norm(changes)
        self.run.consume_budget(5 + value.data.size / 40)
        u, singular_values, vh = np.linalg.svd(value.data, full_matrices=False)
        largest = singular_values[..., :1]
        noise = np.maximum(noise[..., 0], thresholds.PERTURBATION_RTOL * largest)
        is_noise = singular_values <= thresholds.RANK_SAFETY_FACTOR * noise
        if self.refinement_level is None and (screen := get_active_screen()):
            is_noise |= screen.record_rank_drops(singular_values)
        is_tiny = singular_values < thresholds.AMBIGUOUS_RANK_RTOL * largest
        if (is_noise | is_tiny).any():
            self.run.is_scale_sensitive = self.run.has_discontinuity = True
            kept_product = np.where(is_noise, 1, singular_values).prod(axis=-1, keepdims=True)
            is_resolved = (kept_product * thresholds.RANK_SAFETY_FACTOR * noise < 1).all()
            self.run.has_unverified_decision |= not (
                is_resolved and _is_integer_matrix(value.data, changes)
            )
        if not is_noise.any():
            return value
        return Value(u * np.where(is_noise, 0, singular_values)[..., None, :] @ vh, value.degree)

    def apply_function(self, op: str, *args: Value) -> Value:
        spec, implementation, run = FUNCTIONS[op], IMPLEMENTATIONS[op], self.run
        arrays, shapes, size, has_degree = [], [], 0, False
        for arg in args:  # one loop is faster than four comprehensions
            arrays.append(a := arg.data)
            shapes.append(a.shape[-2:])
            size, has_degree = size + a.size, has_degree or arg.degree != 0
        spec.validate_shapes(shapes)
        if size > _MAX_UNCHECKED_SIZE and self.batch_depth:
            _validate_batch_size(op, arrays)
        is_perturbed = run.perturbation_rng and not (
            op in _EXACT_OPS and all(map(is_exact_integer, arrays))
        )
        if is_perturbed and (implementation.is_expensive or len(args) > 2):
            arrays = [run.perturb_value(arg).data for arg in args]  # it rounds more than once
        screen = get_active_screen()
        if screen and args and (self.refinement_level is None or max(map(np.ndim, arrays)) == 3):
            arrays[0] = screen_arguments(screen, op, *arrays)
        result = implementation.compute(*arrays)
        if result.size > MAX_SIZE and (length := max(result.shape[-2:])) > MAX_SIZE:
            raise ResourceLimitError(
                f"a matrix has {length} rows or columns; the limit is {MAX_SIZE}"
            )
        entry_count = _EXPENSIVE_ENTRY_COUNT if implementation.is_expensive else _ENTRY_COUNT
        run.consume_budget(_NODE_COST + len(args) / 2 + result.size / entry_count)
        if screen and self.refinement_level is None:
            result = screen_result(screen, op, result)
        elif self.refinement_level is None:
            if args and op not in _RANGE_PRESERVING_OPS:
                validate_range(result, arrays, spec.degree, implementation.is_nonzero)
        elif self.breakpoint_expressions is not None:
            if find_expressions := implementation.breakpoint_expressions:
                kind = implementation.breakpoint_kind
                self.breakpoint_expressions += [(kind, y) for y in find_expressions(*arrays)]
        elif implementation.is_nonzero and not result.any():
            raise PrecisionError  # an integrand may underflow in its tails, but not at every node
        if run.is_confirming and args and self.refinement_level is None:
            run.has_discontinuity |= _is_at_discontinuity(op, *arrays)
            run.has_near_tie |= is_near_tie(op, result)
        elif run.is_confirming and self.breakpoint_expressions is None:
            record_hidden_features(self, op, arrays)
        if run.perturbation_rng and not self.batch_depth:
            run.results.append(result)
        if run.records_summands and op == Op.ADD:
            run.record_summands(*arrays)
        value = Value(result, _compute_degree(spec.degree, args) if has_degree else 0)
        return run.perturb_value(value) if is_perturbed else value

    def _call_declared(self, node: Node) -> Value:
        """Evaluate a definition, or the random instance of a declared function."""
        declaration, arguments = self.symbols[node.text], [*map(self.evaluate, node.operands)]
        self.run.consume_budget(_NODE_COST)
        if declaration.type_name:
            self.run.consume_budget(10 + max(argument.data.size for argument in arguments) / 100)
            if self.breakpoint_expressions is not None and declaration.type_name == "density":
                self.breakpoint_expressions.append((BreakpointKind.ROOT, arguments[0].data))
            return self.run.perturb_value(self.sample.functions[node.text](*arguments))
        bindings = {p.text: value for p, value in zip(declaration.parameters, arguments)}
        return (self.bind_values(bindings) if bindings else self).evaluate(declaration.body)

    def _evaluate_blocks(self, node: Node) -> Value:
        """Evaluate a block matrix, in which a literal 0 is sized by its row and column."""
        rows = [row.args for row in node.args]
        blocks = {
            (i, k): self.evaluate(block)
            for i, row in enumerate(rows)
            for k, block in enumerate(row)
            if not block.is_zero
        }
        heights = {i: value.data.shape[-2] for (i, _), value in blocks.items()}
        widths = {k: value.data.shape[-1] for (_, k), value in blocks.items()}
        is_square = len(rows) == len(rows[0]) > 1  # then the diagonal blocks are square

        def get_block(i: int, k: int) -> Value:
            if (i, k) in blocks:
                return blocks[i, k]
            height = heights.get(i, widths.get(i, 1) if is_square else 1)
            return Value(np.zeros((height, widths.get(k, heights.get(k, 1) if is_square else 1))))

        block_rows = [
            self.apply_function(Op.ROW, *(get_block(i, k) for k in range(len(row))))
            for i, row in enumerate(rows)
        ]
        return self.apply_function(Op.BLOCK, *block_rows)

    def _evaluate_moments(self, nodes: tuple[Node, ...]) -> list[Value]:
        """Evaluate vectors followed by a covariance, which gives a literal 0 its length."""
        *vectors, cov = map(self.evaluate, nodes)
        zero = Value(np.zeros((cov.data.shape[-2], 1)))
        return [*(zero if node.is_zero else v for node, v in zip(nodes, vectors)), cov]

    def _compute_log_density(self, x: Value, mean: Value, cov: Value) -> Value:
        """Compute log(N(...)) directly, since it is a polynomial and must not underflow."""
        arrays = [x.data, mean.data, cov.data]
        FUNCTIONS["N"].validate_shapes([a.shape[-2:] for a in arrays])
        self.run.consume_budget(10 + max(a.size for a in arrays) / 300)
        degree = math.inf if cov.degree else 2 * max(x.degree, mean.degree)
        return self.run.perturb_value(Value(log_normal_density(*arrays), degree))

    def evaluate_parameters(self, distribution: Node, name: str = "") -> list[Any]:
        if distribution.text == "pdf":
            return self._evaluate_pdf_parameters(distribution, name)
        spec = DISTRIBUTIONS[distribution.text]
        moments = self._evaluate_moments(distribution.args[:2]) if spec.has_moments else []
        others = map(self.evaluate, distribution.args[len(moments) :])
        arrays = [value.data for value in (*moments, *others)]
        spec.validate_shapes([a.shape[-2:] for a in arrays])
        return arrays

    def _evaluate_pdf_parameters(self, distribution: Node, name: str) -> list[Any]:
        context = self.with_refinement_level(self.refinement_level or 0)  # tails may underflow

        def log_density(x: Array) -> Array:
            density = context.evaluate_batch(distribution.args[0], name, Value(x)).data
            if not is_scalar(density):
                raise ShapeMismatchError("a density must be a scalar")
            return np.log(validate_nonnegative(density, "a density") + np.zeros_like(x))

        limits = [self.evaluate(arg).data for arg in distribution.args[1:]]
        if not all(map(is_scalar, limits)):
            shapes = " and ".join(map(format_shape, limits))
            raise ShapeMismatchError(f"the limits of a density must be scalars, not {shapes}")
        return [log_density, *limits]


@lru_cache(maxsize=1024)
def _parse_number(text: str) -> Value:
    number = float(text)
    if number and not thresholds.MIN_MAGNITUDE <= number <= thresholds.MAX_MAGNITUDE:
        raise PrecisionError
    return Value(np.broadcast_to(number, (1, 1)))  # read-only, since it is shared


def _select_evaluator(op: str) -> Callable[[Evaluator, Node], Value]:
    if FUNCTIONS[op].is_lazy:
        return Evaluator._evaluate_lazily
    if IMPLEMENTATIONS[op].is_rank_sensitive:
        return Evaluator._evaluate_rank_function
    return Evaluator._evaluate_eagerly


_EVALUATORS: dict[str, Callable[[Evaluator, Node], Value]] = {
    **{op: _select_evaluator(op) for op in FUNCTIONS},
    Op.NUMBER: Evaluator._evaluate_number,
    Op.PARENTHESES: lambda evaluator, node: evaluator.evaluate(node.args[0]),
    Op.NAME: Evaluator._evaluate_name,
    Op.APPLY: Evaluator._call_declared,
    Op.BLOCK: Evaluator._evaluate_blocks,
    Op.ADD: Evaluator._evaluate_sum,
    Op.POWER: Evaluator._evaluate_power,
    "log": Evaluator._evaluate_logarithm,
    "N": Evaluator._evaluate_density,
}


def _is_integer_matrix(a: Array, changes: Array) -> bool:
    """Return whether the entries are integers, up to the `changes` that perturbation causes.

    The product of the non-zero singular values of such a matrix is at least 1.
    """
    tolerances = thresholds.NOISE_SAFETY_FACTOR * np.abs(changes)
    limit = thresholds.TIE_RTOL * max(1, compute_max_abs(a))
    return bool((np.abs(a - a.round()) <= np.minimum(tolerances, limit)).all())


def _is_at_discontinuity(op: str, x: Array, *others: Array) -> bool:
    """Return whether `x` is at a jump of the function or on its branch cut."""
    tolerance = thresholds.TIE_RTOL * np.abs(x)
    if IMPLEMENTATIONS[op].breakpoint_kind is BreakpointKind.JUMP:
        return any((np.abs(x - limit) <= tolerance).any() for limit in others)
    return has_branch_cut(op, x) and bool(((x.real < 0) & (np.abs(x.imag) <= tolerance)).any())


def _is_matrix_root(base: Value, exponent: Value) -> bool:
    if is_scalar(base.data):
        return False
    fractions = np.abs(exponent.data - exponent.data.round())
    return bool((fractions >= thresholds.INTEGER_EXPONENT_ATOL).any())


def _is_ill_conditioned_power(base: Array, exponent: Array) -> bool:
    """Return whether the power may reduce a non-zero singular value to the level of round-off."""
    singular_values = np.linalg.svdvals(base)
    ratios = singular_values / singular_values[..., :1]
    ratios = ratios[ratios > thresholds.EIGENVALUE_RTOL]
    return bool((ratios ** np.abs(exponent).max() < thresholds.AMBIGUOUS_RANK_RTOL).any())


def _compute_degree(rule: Degree, args: tuple[Value, ...]) -> float:
    """Return the polynomial degree of a result, from the degrees of the arguments."""
    degrees = [arg.degree for arg in args]
    if rule is Degree.LINEAR:
        return max(degrees)
    if rule is Degree.BILINEAR:
        return sum(degrees)
    if rule is Degree.DETERMINANT:
        return degrees[0] * args[0].data.shape[-1]
    if rule is Degree.QUOTIENT and not degrees[1]:
        return degrees[0]
    if rule is Degree.POWER and not degrees[1] and args[1].data.size == 1:
        exponent = np.round(args[1].data.real).item()
        if exponent >= 0 and abs(args[1].data.item() - exponent) < thresholds.INTEGER_EXPONENT_ATOL:
            return degrees[0] * exponent if exponent else 0
    return math.inf


def _validate_batch_size(op: str, arrays: list[Array]) -> None:
    """Raise `ResourceLimitError` before an operation exhausts the memory."""
    point_count = math.prod(np.broadcast_shapes(*(a.shape[:-2] for a in arrays)))
    rows, columns = (max(a.shape[axis] for a in arrays) for axis in (-2, -1))
    if (
        point_count * (rows * columns) ** (2 if op in ("kron", "Diag") else 1)
        > 10 * thresholds.MAX_BATCH_POINTS
    ):
        raise ResourceLimitError("the matrices inside an integral or expectation are too large")
