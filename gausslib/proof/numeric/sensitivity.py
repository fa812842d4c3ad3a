"""Test whether the samples of a claim that has passed could have exposed an error in it.

Each test changes one part of the claim and checks the variant. A claim that also passes with a
nearby constant, but fails with a distant one, depends on that constant in a way that no sample
resolves: below round-off, as in `Phi(norm(x) + 9) = 1`, or beyond the range tested.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain

from ..language.builtins import FUNCTIONS, OPTIMA, TYPES
from ..language.signatures import Evaluation
from ..language.symbol_table import SymbolTable
from ..language.tree import Claim, Declaration, Node, Op
from .execution import SampleRunner
from .functions import APPROXIMATE_OPS
from .integration import PIECEWISE_OPS
from .literals import (
    MAX_DIGIT_COUNT,
    MAX_ORDINARY_VALUE,
    count_digits,
    evaluate_constant,
    select_value_arguments,
)
from .relaxation import relax_integers
from .small_terms import AMPLIFICATION, find_small_terms
from .status import SampleStatus
from .tolerance import SATURATING_OPS

VariantTest = Callable[[Claim, SymbolTable], SampleStatus]

_ORDINARY_LITERALS = (0, 1, 2, 0.5)
_MAX_SCALAR_CONSTANT, _MAX_ARRAY_CONSTANT = 50, 10  # that a claim in such symbols can resolve
_MAX_SHORT_DIGIT_COUNT = 2
_NEAR_FACTOR, _SHRINK_FACTOR = 1.001, 0.02
_MAX_SHARP_MARGIN = 0.03
_FLAT_TAIL_OPS = ("exp", "Phi", "phi", "sin", "cos", "max", "min", "clip")
_SERIES_OPS = {op for op, spec in FUNCTIONS.items() if spec.evaluation is Evaluation.SERIES}


def find_insensitivity(runner: SampleRunner, test_variant: VariantTest) -> str:
    """Return the reason why a pass of the runner's claim is no evidence, or an empty string."""
    is_numerical = not (runner.sampler.declarations or runner.tester.ops & APPROXIMATE_OPS)
    if is_numerical and runner.tester.has_margin:  # one evaluation decides such an inequality
        return ""
    reasons = chain(
        _test_extremality(runner),
        _test_relaxation(runner, test_variant),
        _SensitivityTest(runner, test_variant).generate_reasons(),
    )
    return next(reasons, "")


def _test_extremality(runner: SampleRunner) -> Iterator[str]:
    """Refuse a bound on all functions, unless a sampled one shows that it is sharp."""
    symbols, relation = runner.sampler.symbols, runner.claim.relation
    declarations = symbols.get_declarations(symbols.get_dependencies(*runner.claim.nodes).names)
    trees = (*runner.claim.nodes, *(declaration.body for declaration in declarations))
    functionals = (node for tree in trees for node in tree.walk() if node.op in APPROXIMATE_OPS)
    operands = symbols.get_declarations(symbols.get_dependencies(*functionals).names)
    has_functions = any(d.type_name and d.parameters and not d.is_family for d in operands)
    if has_functions and relation.is_inequality:
        if relation.is_strict:
            yield "holds on the samples, but they cannot show that no function gives equality"
        if runner.least_margin > _MAX_SHARP_MARGIN:
            yield "holds on the samples, but no sampled function comes near the bound"


def _test_relaxation(runner: SampleRunner, test_variant: VariantTest) -> Iterator[str]:
    if runner.claim.relation.is_inequality or runner.tester.ops & PIECEWISE_OPS - OPTIMA:
        names, symbols = relax_integers(runner.claim, runner.sampler)
        if names and test_variant(runner.claim, symbols).is_violation:
            integers = " and ".join(names)
            yield f"holds on the samples, but fails between the integer values of {integers}"


def _has_arbitrary_functions(runner: SampleRunner) -> bool:
    return any(
        (d.parameters and not d.is_family) or d.body.text.endswith("anylaw")
        for d in runner.sampler.declarations
    )


def _get_max_resolved_constant(runner: SampleRunner) -> float:
    """Return the largest constant whose scale the samples and the search reach, or 1 for none."""
    ops, has_margin = runner.tester.ops, runner.tester.has_margin
    may_hide_error = ops & (SATURATING_OPS | _SERIES_OPS) and not (
        has_margin and runner.has_found_minimum
    )
    if may_hide_error or _has_arbitrary_functions(runner):
        return 1
    has_hidden_sizes = runner.size_names and ops & (APPROXIMATE_OPS | _SERIES_OPS)
    if not (runner.sampler.has_arrays or has_hidden_sizes):
        return _MAX_SCALAR_CONSTANT
    is_stable = runner.coverage.has_stable_margin or not runner.size_names
    return _MAX_ARRAY_CONSTANT if runner.has_found_minimum and is_stable else 1


class _SensitivityTest:
    """Changes one constant or call at a time. An inequality with no margin is an equality."""

    def __init__(self, runner: SampleRunner, test_variant: VariantTest) -> None:
        self.claim, self.sampler, self.test_variant = runner.claim, runner.sampler, test_variant
        self.symbols, self.is_equality = self.sampler.symbols, not runner.tester.has_margin
        names = self.symbols.get_dependencies(*self.claim.nodes).names
        self.declarations = self.symbols.get_declarations(names)
        self.trees = [*self.claim.nodes, *(d.body for d in self.declarations if not d.type_name)]
        self.hypotheses = [node for claim in self.sampler.assumptions for node in claim.nodes]
        self.hypotheses += [d.body for d in self.declarations if _has_bounds(d)]
        self.has_arbitrary_functions = _has_arbitrary_functions(runner)
        self.small_terms = find_small_terms(runner, self.trees)
        self.max_resolved_constant = _get_max_resolved_constant(runner)

    def generate_reasons(self) -> Iterator[str]:
        for node, value in self._select_constants(self.trees):
            yield from self._test_constant(node, value)
        if self.is_equality:
            # A hypothesis can confine the samples to where an error is below round-off.
            for node, value in self._select_constants(self.hypotheses):
                yield from self._test_hypothesis(node, value)
            for call in (node for tree in self.trees for node in tree.walk()):
                yield from self._test_arguments(call)
            for term, factor in self.small_terms:
                if self._is_unresolved(term, factor):
                    position = f"line {term.line}, column {term.column}"
                    yield f"holds on the samples, but the term at {position} is too small in them"
        piecewise_nodes = {
            n: None for tree in self.claim.nodes for n in _find_piecewise_nodes(tree)
        }
        for node in piecewise_nodes if len(piecewise_nodes) > 1 else ():
            if not self._is_influential(node):
                yield f"holds on the samples, but {_describe_call(node)} affects none of them"

    def _select_constants(self, trees: list[Node]) -> Iterator[tuple[Node, float]]:
        constants = dict(pair for tree in trees for pair in self._find_constants(tree))
        if not self.is_equality:  # any coefficient of a bound is in question, however ordinary
            for node in (*_find_operands(self.claim.left), *_find_operands(self.claim.right)):
                if (value := self._evaluate_constant(node)) and abs(value) not in (1, 0.5):
                    constants[node] = value
        for node, value in constants.items():
            is_short = _count_digits(node) <= _MAX_SHORT_DIGIT_COUNT
            if not (is_short and _is_within(value, self.max_resolved_constant)):
                yield node, value

    def _find_constants(self, node: Node, is_nested: bool = False) -> Iterator[tuple[Node, float]]:
        """Yield the literals and the maximal constant expressions that are not ordinary."""
        if node.op == Op.NUMBER:
            if not _is_ordinary(node):
                yield node, float(node.text)
            return
        is_signed_literal = node.without_parentheses.without_sign.op == Op.NUMBER
        if not (is_nested or is_signed_literal):
            value = self._evaluate_constant(node)
            if value and (
                not _is_within(value, MAX_ORDINARY_VALUE) or _count_digits(node) > MAX_DIGIT_COUNT
            ):
                yield node, value
            is_nested = value is not None
        for arg in select_value_arguments(node):
            yield from self._find_constants(arg, is_nested)

    def _evaluate_constant(self, node: Node) -> float | None:
        return evaluate_constant(node, self.symbols, self.sampler.budget)

    def _test_constant(self, node: Node, value: float) -> Iterator[str]:
        is_sharp = self._is_sharp(node, value)
        if (self.is_equality or is_sharp) and _count_digits(node) > MAX_DIGIT_COUNT:
            yield f"the constant {value:.15g} has more digits than the samples can confirm"
        if is_sharp:
            return
        sign, size = math.copysign(1, value), abs(value)
        distant_sizes = (1.0, 4 * size) if size > 1 else (size / 4, 1.0)
        if self.has_arbitrary_functions:  # no sample is extremal among all functions
            distant_sizes = (distant_sizes[0] / 100, distant_sizes[1] * 100)
        for distant in (sign * distant_size for distant_size in distant_sizes):
            status = self._test_replacement(node, _make_number(distant))
            if _is_failure(status) or status is SampleStatus.INDETERMINATE:
                yield _describe_constant(value, distant)

    def _test_hypothesis(self, node: Node, value: float) -> Iterator[str]:
        def is_wrong_with(replacement: float) -> bool:
            return _is_refuted(self._test_replacement(node, _make_number(replacement)))

        distant = math.copysign(1, value)
        step = distant if value.is_integer() else value / 1000
        if is_wrong_with(distant) and not any(map(is_wrong_with, (value - step, value + step))):
            yield _describe_constant(value, distant)

    def _test_arguments(self, call: Node) -> Iterator[str]:
        """Test whether an argument holds `call` where it is constant to round-off."""
        for argument in call.args if call.op in _FLAT_TAIL_OPS else ():
            if self._is_unresolved(argument, _SHRINK_FACTOR):
                yield f"holds on the samples, but {_describe_call(call)} varies too little in them"

    def _is_unresolved(self, node: Node, distant_factor: float) -> bool:
        """Return whether the claim passes with `node` changed a little, but not by the factor."""
        is_insensitive = self._test_multiple(node, _NEAR_FACTOR) is SampleStatus.PASSED
        return is_insensitive and _is_refuted(self._test_multiple(node, distant_factor))

    def _test_multiple(self, node: Node, factor: float) -> SampleStatus:
        return self._test_replacement(node, Node(Op.MULTIPLY, (_make_number(factor), node)))

    def _is_sharp(self, node: Node, value: float) -> bool:
        """Return whether a small change of the constant, in either direction for an equality or
        in one for an inequality, makes the claim fail."""

        def test_change(change: float) -> SampleStatus:
            return self._test_replacement(node, _make_number(value + change))

        step = value * 10.0 ** -min(max(3, _count_digits(node) + 1), 7)
        failures = []
        for sign in (-1, 1):
            status = test_change(sign * step)
            is_decided = status is SampleStatus.PASSED or _is_refuted(status)
            if value.is_integer() and not is_decided:  # it must be an integer
                status = test_change(sign)
            failures.append(_is_failure(status))
            if failures[-1] != self.is_equality:
                break
        return failures[-1]

    def _is_influential(self, node: Node) -> bool:
        statuses = (self._test_multiple(node, sign * AMPLIFICATION) for sign in (1, -1))
        return any(status is not SampleStatus.PASSED for status in statuses)

    def _test_replacement(self, old: Node, new: Node) -> SampleStatus:
        """Return the status of the claim with this one occurrence of `old` replaced by `new`."""

        def rewrite_tree(node: Node) -> Node:
            args = tuple(map(rewrite_tree, node.args))
            return new if node is old else node if args == node.args else replace(node, args=args)

        def rewrite_claim(claim: Claim) -> Claim:
            equal_if = tuple((name, rewrite_tree(value)) for name, value in claim.equal_if)
            left, right = rewrite_tree(claim.left), rewrite_tree(claim.right)
            return replace(claim, left=left, right=right, equal_if=equal_if)

        symbols = SymbolTable(self.symbols)
        symbols.assumptions = [*map(rewrite_claim, self.sampler.assumptions)]
        for declaration in self.declarations:
            rewritten = replace(declaration, body=rewrite_tree(declaration.body))
            symbols.declarations |= dict.fromkeys(declaration.names, rewritten)
        return self.test_variant(rewrite_claim(self.claim), symbols)


def _describe_call(call: Node) -> str:
    return f"{call.op}(...) at line {call.line}, column {call.column}"


def _describe_constant(value: float, distant: float) -> str:
    return (
        f"holds on the samples, but they do not determine the constant {value:.6g}: "
        f"the step also passes with nearby values, and fails with {distant:.6g}"
    )


def _is_refuted(status: SampleStatus) -> bool:
    """A variant need not be confirmed: the claim itself has passed on the same samples."""
    return status.is_wrong or status is SampleStatus.UNCONFIRMED


def _is_failure(status: SampleStatus) -> bool:
    return _is_refuted(status) or status is SampleStatus.UNDEFINED


def _has_bounds(declaration: Declaration) -> bool:
    return bool(declaration.type_name) and TYPES[declaration.type_name].has_bounds


def _find_operands(side: Node) -> Iterator[Node]:
    """Yield `side`, and its terms and factors down to the constant ones."""
    yield side
    is_arithmetic = side.op in (Op.ADD, Op.NEGATE, Op.MULTIPLY, Op.PARENTHESES)
    if is_arithmetic and any(part.op == Op.NAME for part in side.walk()):
        for arg in side.args:
            yield from _find_operands(arg)


def _find_piecewise_nodes(node: Node) -> Iterator[Node]:
    """Yield the calls of piecewise functions, outside integrals, where symmetry may cancel one."""
    if node.op in PIECEWISE_OPS and node.op not in OPTIMA:
        yield node
    if node.op not in APPROXIMATE_OPS and not node.simplifies_to_polynomial:
        for arg in node.args:
            yield from _find_piecewise_nodes(arg)


def _count_digits(node: Node) -> int:
    """Return the number of significant digits in the literals of a tree that are not ordinary."""
    literals = (part for part in node.walk() if part.op == Op.NUMBER)
    return sum(count_digits(part.text) for part in literals if not _is_ordinary(part))


def _is_ordinary(literal: Node) -> bool:
    return float(literal.text) in _ORDINARY_LITERALS and count_digits(literal.text) <= 1


def _is_within(value: float, limit: float) -> bool:
    return 1 / limit <= abs(value) <= limit


def _make_number(value: float) -> Node:
    number = Node(Op.NUMBER, text=repr(float(abs(value))))
    return Node(Op.NEGATE, (number,)) if value < 0 else number
