"""Tensor symbols for declared names, with the facts that their types and distributions imply."""

import itertools
from collections.abc import Sequence

from ...language.builtins import DISTRIBUTIONS, TYPES
from ...language.signatures import Sign, Structure
from ...language.tree import Claim, Declaration, Node, Op, Relation
from ..algebra.inverses import add_orthonormal_relations
from ..tensor.budget import require
from ..tensor.matrix import SCALAR_AXIS, Axis, Matrix
from ..tensor.network import Tensor
from ..tensor.polynomial import ONE, Polynomial
from .context import ExpansionContext
from .differentiation import apply_declared_function
from .indexing import expand_axis, get_fixed_index, get_single_size, make_index_value


def record_assumption(context: ExpansionContext, claim: Claim) -> None:
    signs = context.algebra.signs
    names = context.symbols.get_dependencies(claim.left, claim.right).names
    signs.assumed |= names
    left, right = context.expand_sides(claim.left, claim.right)
    require(left.is_square or claim.relation is Relation.EQUAL)
    if claim.relation is Relation.EQUAL:
        signs.equated |= names
        context.algebra.rules.add_relations(left - right)
    elif left.is_scalar:
        signs.nonnegative.append((right - left if claim.relation.is_less else left - right).value)


def make_symbol_values(
    context: ExpansionContext, declaration: Declaration, suffix: str = ""
) -> dict[str, Matrix]:
    """Return a value for each declared name. A `suffix` makes an independent second value."""
    target, body = declaration.target, declaration.body
    if declaration.is_random:
        return _make_random_values(context, declaration, suffix)
    if target.op == Op.BLOCK:
        return _make_block_values(context, target, body)
    return {target.text: _make_deterministic_value(context, target.text + suffix, body)}


def _record_sign(context: ExpansionContext, sign: Sign, names: Sequence[str]) -> None:
    signs = context.algebra.signs
    names_by_sign = {
        Sign.POSITIVE: signs.positive,
        Sign.DEFINITE: signs.definite,
        Sign.SEMIDEFINITE: signs.semidefinite,
    }
    names_by_sign.get(sign, set()).update(names)


def _make_deterministic_value(context: ExpansionContext, name: str, type_node: Node) -> Matrix:
    if type_node.text == "index":
        size = get_single_size(expand_axis(context, type_node.args[0]))
        return make_index_value(get_fixed_index(context, name, size), size)
    spec, signs = TYPES[type_node.text], context.algebra.signs
    _record_sign(context, spec.sign, [name])
    tensor = Tensor(name, (), not spec.is_complex, spec.is_hermitian)
    value = Matrix.from_tensor(tensor, *_expand_shape(context, type_node))
    if spec.structure is Structure.SIMPLEX:
        signs.weights.add(name)
    if spec.structure is Structure.ORTHONORMAL:
        add_orthonormal_relations(context.algebra, value)
    if spec.has_bounds and not context.symbols.get_dependencies(type_node).random:
        low, *high = context.expand_arguments("11 11", type_node.args)
        signs.nonnegative += [(value - low).value, *((bound - value).value for bound in high)]
        if low.value.is_constant and low.value.constant >= (1 if spec.is_integer else 0):
            signs.positive.add(name)
    return value


def apply_declared_type(
    context: ExpansionContext, declaration: Declaration, args: list[Matrix]
) -> Matrix:
    """Return the value of a function or an indexed family that is declared by its type."""
    spec, shape = TYPES[declaration.type_name], _expand_shape(context, declaration.body)
    tensor = Tensor(declaration.target.text, (), not spec.is_complex, spec.is_hermitian)
    value = apply_declared_function(context.algebra, tensor, shape, args)
    if spec.sign is Sign.POSITIVE and value.is_scalar and len(value.value) == 1:
        _record_sign(context, spec.sign, value.value.get_names())
    return value


def _expand_shape(context: ExpansionContext, type_node: Node) -> tuple[Axis, Axis]:
    rows, columns = (
        SCALAR_AXIS if code == "1" else expand_axis(context, type_node.args["ab".index(code)])
        for code in TYPES[type_node.text].shape
    )
    return rows, columns


def _make_block_values(
    context: ExpansionContext, pattern: Node, type_node: Node
) -> dict[str, Matrix]:
    spec, axes = TYPES[type_node.text], [expand_axis(context, arg) for arg in type_node.args]
    _record_sign(context, spec.sign, [row.args[i].text for i, row in enumerate(pattern.args)])
    values: dict[str, Matrix] = {}
    for i, k in itertools.product(range(len(axes)), repeat=2):
        block, mirror = pattern.args[i].args[k], pattern.args[k].args[i]
        if block.op == Op.NAME and mirror.text in values:
            values[block.text] = values[mirror.text].H
        elif block.op == Op.NAME:
            tensor = Tensor(block.text, (), not spec.is_complex, i == k)
            values[block.text] = Matrix.from_tensor(tensor, axes[i], axes[k])
    return values


def _make_random_values(
    context: ExpansionContext, declaration: Declaration, suffix: str
) -> dict[str, Matrix]:
    spec, names = DISTRIBUTIONS[declaration.body.text], [n + suffix for n in declaration.names]
    _record_sign(context, spec.sign, names)
    context.algebra.signs.random.update(names)
    if spec.name == "beta":
        complement = ONE - Polynomial.from_name(names[0])
        context.algebra.signs.nonnegative.append(complement)
    tensors = (Tensor(name, (), not spec.is_complex, spec.sign is Sign.DEFINITE) for name in names)
    shapes = _expand_random_shapes(context, declaration)
    return {
        name: Matrix.from_tensor(tensor, *shape)
        for name, tensor, shape in zip(declaration.names, tensors, shapes)
    }


def _expand_random_shapes(
    context: ExpansionContext, declaration: Declaration
) -> list[tuple[Axis, Axis]]:
    args, spec = declaration.body.args, DISTRIBUTIONS[declaration.body.text]
    if spec.name == "pdf":
        return [(SCALAR_AXIS, SCALAR_AXIS)]
    finite_args = [arg for arg in args if arg.without_sign.op != Op.INFINITY]
    parameters = context.expand_arguments(spec.argument_shapes, finite_args)
    are_equal, is_sample = context.algebra.are_equal, spec.name == "iidnormal"
    if not spec.is_complex:
        is_real = all(are_equal(parameter, parameter.conj()) for parameter in parameters)
        require(is_real, "a real distribution has a complex parameter")
    if spec.has_moments:
        require(are_equal(parameters[1], parameters[1].H), "a covariance is not symmetric")
    if declaration.target.op != Op.NAME:
        require(not is_sample, "a sample is declared in blocks")
        return [context.expand(row.args[0]).shape for row in args[0].without_parentheses.args]
    if spec.sign is Sign.DEFINITE:
        require(are_equal(parameters[0], parameters[0].H), "a scale matrix is not symmetric")
        return [parameters[0].shape]
    rows = parameters[0].rows if parameters else SCALAR_AXIS
    return [(rows, expand_axis(context, args[2]) if is_sample else SCALAR_AXIS)]
