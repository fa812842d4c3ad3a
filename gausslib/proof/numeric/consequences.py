"""Plain equations that follow from a claim of another form, so that they can be searched."""

from collections.abc import Iterator
from dataclasses import replace

from ..language.builtins import DISTRIBUTIONS
from ..language.symbol_table import SymbolTable
from ..language.tree import LOCAL_SUFFIX, Claim, Node, Op, Relation
from .sampler import Sampler

_SECOND_POINT_SUFFIX = 2 * LOCAL_SUFFIX


def derive_equations(claim: Claim, sampler: Sampler) -> Iterator[tuple[Claim, SymbolTable]]:
    """Yield each equation, with the table that declares its symbols."""
    symbols = SymbolTable(sampler.symbols)
    left, right = claim.left, claim.right
    pairs = []
    if claim.relation is Relation.DISTRIBUTED_AS and DISTRIBUTIONS[right.text].is_gaussian:
        pairs = [(Node(op, (left,)), moment) for op, moment in zip(("E", "Cov"), right.args)]
    elif claim.equal_if:
        names = {name.text for name, _ in claim.equal_if}
        if names.isdisjoint(
            symbols.get_dependencies(*(value for _, value in claim.equal_if)).names
        ):
            pairs = [
                (_substitute_point(left, claim.equal_if), _substitute_point(right, claim.equal_if))
            ]
    elif claim.varying_symbols and _are_independent(claim.varying_symbols, sampler):
        point = tuple((name, _declare_copy(name, symbols)) for name in claim.varying_symbols)
        op = Op.ADD if claim.relation is Relation.UP_TO_CONSTANT else "kron"
        new_left, new_right = (_substitute_point(side, point) for side in (left, right))
        pairs = [(Node(op, (new_left, right)), Node(op, (new_right, left)))]
    for left, right in pairs:
        yield Claim(left, Relation.EQUAL, right, claim.line), symbols


def _substitute_point(node: Node, point: tuple[tuple[Node, Node], ...]) -> Node:
    for name, value in point:
        node = Node("At", (node, name, value))
    return node


def _are_independent(names: tuple[Node, ...], sampler: Sampler) -> bool:
    """Return whether no assumption and no other declaration depends on `names`."""
    nodes = [node for assumption in sampler.assumptions for node in assumption.nodes]
    dependencies = sampler.symbols.get_dependencies(*nodes, *(d.body for d in sampler.declarations))
    return dependencies.names.isdisjoint(name.text for name in names)


def _declare_copy(name: Node, symbols: SymbolTable) -> Node:
    copy = replace(name, text=name.text + _SECOND_POINT_SUFFIX)
    symbols.declarations[copy.text] = replace(symbols[name.text], target=copy)
    return copy
