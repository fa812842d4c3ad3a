"""Values derived from the numbers in a claim, near which its truth is most likely to change."""

import itertools
import math
from collections.abc import Iterator
from contextlib import suppress

from ..language.builtins import FUNCTIONS
from ..language.signatures import Evaluation
from ..language.symbol_table import SymbolTable
from ..language.tree import Node, Op
from .budget import OperationBudget
from .context import Sample, SampleSpec
from .evaluator import EVALUATION_ERRORS, Evaluator
from .generators import Strategy
from .thresholds import MAX_RESOLVED_LITERAL

MAX_ORDINARY_VALUE = 7  # of an exponent, or of a constant expression such as 2*pi
MAX_DIGIT_COUNT = 10  # of one constant; a longer one can match another number to round-off
_ORDINARY_LITERALS = {1, 2}  # small-integer samples cover these
_NEIGHBOUR_FACTORS = (1.001, 0.999, 2.1, 0.47, 11)
_SYMBOL_OPS = (Op.NAME, Op.APPLY, Op.TYPE, Op.DISTRIBUTION, Op.GIVEN, Op.ROW)


def evaluate_constant(node: Node, symbols: SymbolTable, budget: OperationBudget) -> float | None:
    """Return the value of a tree without symbols, if it is a finite real scalar."""
    if any(part.op in _SYMBOL_OPS for part in node.walk()):
        return None
    spec = SampleSpec(Strategy.WELL_SCALED, 0, 1, 1)
    with suppress(*EVALUATION_ERRORS):
        data = Evaluator(Sample(symbols, spec, budget)).evaluate(node).data
        if data.size == 1 and data.dtype.kind == "f" and math.isfinite(data.item()):
            return float(data.item())
    return None


def find_literals(
    symbols: SymbolTable, nodes: tuple[Node, ...], budget: OperationBudget
) -> list[float]:
    """Return the positive numbers in `nodes` and in their declarations, in ascending order.

    They include the values of large or tiny constant expressions.
    """

    def generate_numbers(node: Node) -> Iterator[float]:
        if node.op == Op.NUMBER:
            yield float(node.text)
        elif node.args and (value := evaluate_constant(node, symbols, budget)):
            is_unusual = not 1 / MAX_RESOLVED_LITERAL < abs(value) <= MAX_ORDINARY_VALUE
            yield from [_round_literal(abs(value))] * is_unusual
            yield from (float(part.text) for part in node.walk() if part.op == Op.NUMBER)
        else:
            for arg in node.args:
                yield from generate_numbers(arg)

    trees = _list_trees(symbols, nodes)
    return sorted({number for tree in trees for number in generate_numbers(tree)} - {0})


def select_value_arguments(node: Node) -> tuple[Node, ...]:
    """Return the arguments of `node` other than sizes, indices and small integer exponents."""
    if node.op in (Op.INDEX, "col"):
        return node.args[:1]
    if node.op == Op.POWER and node.args[1].text.isdigit():
        return node.args if int(node.args[1].text) > MAX_ORDINARY_VALUE else node.args[:1]
    is_sizes = node.op in FUNCTIONS and FUNCTIONS[node.op].evaluation is Evaluation.SIZES
    return () if is_sizes else node.args


def count_digits(literal: str) -> int:
    """Return the number of significant digits in the text of a number."""
    return len(literal.lower().partition("e")[0].replace(".", "").strip("0"))


def has_extreme_literal(symbols: SymbolTable, nodes: tuple[Node, ...], values: list[float]) -> bool:
    """Return whether a number in `nodes`, whose literals have `values`, can absorb other values
    or match one to round-off."""
    parts = (part for tree in _list_trees(symbols, nodes) for part in tree.walk())
    is_long = any(p.op == Op.NUMBER and count_digits(p.text) > MAX_DIGIT_COUNT for p in parts)
    return is_long or not all(1 / MAX_RESOLVED_LITERAL <= x <= MAX_RESOLVED_LITERAL for x in values)


def _list_trees(symbols: SymbolTable, nodes: tuple[Node, ...]) -> tuple[Node, ...]:
    declarations = symbols.get_declarations(symbols.get_dependencies(*nodes).names)
    return *nodes, *(declaration.body for declaration in declarations)


def _round_literal(value: float) -> float:
    return float(f"{value:.{MAX_DIGIT_COUNT}g}")


def derive_special_values(literals: list[float]) -> list[float]:
    """Return the literals, their neighbours, reciprocals and roots, most promising first."""
    exact = [x for x in literals if x not in _ORDINARY_LITERALS]
    midpoints = [(a + b) / 2 for a, b in itertools.pairwise(exact)]
    derived = [y for x in exact for y in (1 / x, math.sqrt(x))]
    neighbours = [x * factor for factor in _NEIGHBOUR_FACTORS for x in exact]
    derived_neighbours = [x * factor for factor in (2.1, 0.47) for x in derived]
    values = dict.fromkeys([*exact, *midpoints, *neighbours, *derived, *derived_neighbours])
    return [sign * value for value in values for sign in (1, -1)]
