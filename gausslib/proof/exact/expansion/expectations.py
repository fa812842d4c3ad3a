"""Expectations and covariances, with or without a condition.

A jointly Gaussian condition y is eliminated by Matheron's rule: w + K (observed y - y), with the
regression coefficient K of w on y, has the distribution of w given the observed y.
"""

import math
from collections.abc import Callable, Sequence

from ...language.builtins import DISTRIBUTIONS, FUNCTIONS
from ...language.signatures import Degree
from ...language.symbol_table import SymbolTable
from ...language.tree import Node, Op
from ...language.variables import find_observed_ancestors, is_linear_gaussian, split_condition
from ..algebra import moments
from ..algebra.patterns import is_invertible
from ..tensor.budget import consume_budget, require
from ..tensor.matrix import SCALAR_AXIS, Matrix
from ..tensor.network import Tensor
from ..tensor.polynomial import Polynomial
from .context import ExpansionContext, Strategy


def _is_multilinear(node: Node) -> bool:
    if node.op == Op.DISTRIBUTION:
        return DISTRIBUTIONS[node.text].is_gaussian
    return node.op in FUNCTIONS and FUNCTIONS[node.op].degree in (Degree.LINEAR, Degree.BILINEAR)


def _is_polynomial(symbols: SymbolTable, node: Node) -> bool:
    """Return whether `node` is syntactically a polynomial in its random variables."""
    consume_budget(5)
    op, args = node.op, node.args
    if not symbols.get_dependencies(node).random:
        return True
    if op == Op.NAME:
        return not symbols[node.text].type_name and _is_polynomial(symbols, symbols[node.text].body)
    if node.simplifies_to_polynomial:  # the third argument of N is its covariance
        operands, constants = args[0].args[:2], args[0].args[2:]
    elif op == Op.DIVIDE or (op == Op.POWER and args[1].text.isdigit()):
        operands, constants = args[:1], args[1:]
    elif _is_multilinear(node):
        operands, constants = args, ()
    else:
        return False
    has_random_constant = symbols.get_dependencies(*constants).random
    return not has_random_constant and all(_is_polynomial(symbols, arg) for arg in operands)


def _bind_conditioned(
    outer: ExpansionContext, inner: ExpansionContext, nodes: Sequence[Node], condition: Node
) -> tuple[ExpansionContext, moments.RandomVariable]:
    """Apply Matheron's rule in `inner`, with a placeholder for the value of `condition` in `outer`.

    The placeholder is returned as a random variable of covariance 0, so that averaging over it
    last substitutes that value.
    """
    algebra, observed = outer.algebra, outer.expand(condition)
    cov = expand_covariance(outer, condition)
    if not (is_definite := is_invertible(algebra, cov)):
        outer.uses_strategy(Strategy.RIGHT_SIDE_FIRST)
    precision = outer.apply("inv" if is_definite else "pinv", cov)
    tensor = Tensor(
        f"observed#{outer.depth}", is_real=algebra.is_real(*observed, *inner.expand(condition))
    )
    placeholder = Matrix.from_tensor(tensor, *observed.shape)
    innovation = precision @ (placeholder - inner.expand(condition))
    names = (Node(Op.NAME, text=name) for name in outer.symbols.get_dependencies(*nodes).random)
    conditioned = inner.bind(
        {
            name.text: inner.expand(name) + expand_covariance(outer, name, condition) @ innovation
            for name in sorted(names, key=lambda name: name.text)
        }
    )
    conditioned.depth += 1
    blocks = [block.get_names()[0] for block in placeholder]
    zero = Matrix.full(0, *cov.shape)
    variable = moments.RandomVariable(frozenset([tensor.name]), blocks, observed, zero, math.inf)
    return conditioned, variable


def _prepare_expectation(
    context: ExpansionContext, *args: Node
) -> tuple[list[Matrix], Callable[[Matrix], Matrix]]:
    """Return the values of `args` inside an expectation, and the expectation operator."""
    algebra, symbols = context.algebra, context.symbols
    nodes, condition = split_condition(args)
    fixed_names = find_observed_ancestors(condition, symbols) if condition else frozenset()
    declarations = symbols.get_declarations(
        symbols.get_dependencies(*args).random - (fixed_names or frozenset())
    )
    names = frozenset(name for declaration in declarations for name in declaration.names)
    inner = context.bind({})
    inner.values = {name: value for name, value in context.values.items() if name not in names}
    bound_factors = (factor for value in inner.values.values() for factor in value.iter_factors())
    bound_symbols = algebra.atoms.get_dependencies(bound_factors)
    require(names.isdisjoint(bound_symbols), "a random value is bound outside an expectation")
    if inner.depends_on_differential(*args):
        # D and E need not commute at a kink, a pole or a heavy tail.
        is_safe = all(_is_polynomial(symbols, node) for node in nodes)
        require(is_safe, "the expectation of a non-polynomial is differentiated")
    variables = [inner.get_random_variable(declaration) for declaration in declarations]
    parameters = symbols.get_dependencies(*(d.body for d in declarations)).names
    has_fixed_distribution = not condition and parameters.isdisjoint(inner.values)
    if condition and fixed_names is None:
        is_gaussian = is_linear_gaussian(declarations, condition, symbols)
        require(is_gaussian, "a condition is not jointly Gaussian")
        is_circular = DISTRIBUTIONS[declarations[0].body.text].is_complex
        is_real = algebra.is_real(*inner.expand(condition))
        require(is_circular or is_real, "real variables have a complex condition")
        inner, observation = _bind_conditioned(context, inner, nodes, condition)
        variables.insert(0, observation)

    def take_mean(x: Polynomial) -> Polynomial:
        known, unknown = moments.expectation(algebra, x, variables)
        require(not unknown or has_fixed_distribution, "an unknown moment varies")
        return known + inner.integrate_unknown_terms(unknown, names)

    return [inner.expand(node) for node in nodes], lambda a: a.map(take_mean)


def expand_expectation(context: ExpansionContext, body: Node) -> Matrix:
    (value,), take_mean = _prepare_expectation(context, body)
    return take_mean(value)


def expand_covariance(context: ExpansionContext, *args: Node) -> Matrix:
    values, take_mean = _prepare_expectation(context, *args)
    require(all(value.columns == SCALAR_AXIS for value in values))
    return take_mean(values[0] @ values[-1].H) - take_mean(values[0]) @ take_mean(values[-1]).H
