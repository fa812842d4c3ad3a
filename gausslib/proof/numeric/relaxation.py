"""The continuous relaxation of a claim's integers.

An inequality that fails between the integers holds, if at all, because no integer comes close
enough. Samples cannot establish that: `cos(n) < 1 - 1/(2*n)**2` first fails at n = 710.
"""

from collections.abc import Iterator
from dataclasses import replace

from ..language.builtins import DISTRIBUTIONS, FUNCTIONS, TYPES
from ..language.signatures import Signature
from ..language.symbol_table import SymbolTable
from ..language.tree import Claim, Declaration, Node, Op
from .declarations import is_integer_symbol
from .sampler import Sampler

_MIN_RELAXED_SIZE = Node(Op.NUMBER, text="4")  # the smaller ones are all tested
_ONE = Node(Op.NUMBER, text="1")
_END_COUNT = Node(Op.NUMBER, text="2")  # of integers at each end of a range that are not relaxed


def relax_integers(claim: Claim, sampler: Sampler) -> tuple[list[str], SymbolTable]:
    """Return the integers that are used only as numbers, and a table in which they are real."""
    symbols = SymbolTable(sampler.symbols)
    trees = [node for statement in (claim, *sampler.assumptions) for node in statement.nodes]
    declarations = symbols.get_declarations(symbols.get_dependencies(*trees).names)
    integers = [d for d in declarations if is_integer_symbol(d) and not d.parameters]
    trees += [d.body for d in declarations if d not in integers]
    discrete_nodes = (arg for tree in trees for arg in _find_integer_arguments(tree, symbols))
    discrete_names = symbols.get_dependencies(*discrete_nodes).names
    relaxed = [d for d in integers if d.names[0] not in discrete_names]
    symbols.declarations |= {d.names[0]: replace(d, body=_relax_type(d)) for d in relaxed}
    return [d.names[0] for d in relaxed], symbols


def _relax_type(declaration: Declaration) -> Node:
    if declaration.is_size:
        return Node(Op.TYPE, (_MIN_RELAXED_SIZE,), "above")
    low, high = (_ONE, *declaration.body.args)[-2:]
    bounds = Node(Op.ADD, (low, _END_COUNT)), Node(Op.ADD, (high, Node(Op.NEGATE, (_END_COUNT,))))
    return Node(Op.TYPE, bounds, "between")


def _find_integer_arguments(tree: Node, symbols: SymbolTable) -> Iterator[Node]:
    """Yield the sizes, indices and limits of sums in `tree`."""
    for node in tree.walk():
        if node.op == Op.APPLY and symbols[node.text].is_family:
            yield node
        elif signature := _get_signature(node):
            codes = signature.argument_shapes.split()
            yield from (arg for code, arg in zip(codes, node.args) if code == "#")
            if node.op in ("Sum", "Prod") and len(node.args) == 2:
                yield node.args[1]


def _get_signature(node: Node) -> Signature | None:
    if node.op in (Op.TYPE, Op.DISTRIBUTION):
        return TYPES[node.text] if node.op == Op.TYPE else DISTRIBUTIONS[node.text]
    return FUNCTIONS.get(node.op)
