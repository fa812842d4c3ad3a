"""Inverses, roots, powers and exponentials of matrices, as atoms with their defining relations."""

from collections.abc import Callable

from ..tensor.budget import require
from ..tensor.matrix import Axis, Matrix
from ..tensor.monomials import match_single_factor
from ..tensor.network import ROW_INDICES
from ..tensor.polynomial import HALF, ONE, Polynomial
from . import scalars
from .patterns import (
    FIRST,
    REST,
    extract_content,
    get_atom_argument,
    is_invertible,
    is_outer_product,
    split_two_terms,
)
from .state import Algebra


def inverse(algebra: Algebra, a: Matrix) -> Matrix:
    require(a.is_square)
    terms = (term for block in a for term in block.split_terms())
    require(not all(map(algebra.signs.may_be_zero, terms)), "it inverts a matrix that may be 0")
    algebra.inverted.append(a)
    if a.is_scalar:
        return a.map(algebra.reciprocal)
    if not any(a.rows):
        adjugate = Matrix.build(*a.shape, lambda i, k: a.cofactor(k, i))
        return adjugate.scale(algebra.reciprocal(a.expand_determinant()))
    scale, a = extract_content(algebra, a)
    return _invert_primitive(algebra, a).scale(algebra.reciprocal(scale))


def _invert_primitive(algebra: Algebra, a: Matrix) -> Matrix:
    """Invert by a closed formula if one applies, since a new atom needs a rule completion."""
    if a == (identity := Matrix.identity(a.rows)):
        return a
    if len(a.rows) > 1 and not any(a[REST, FIRST]):
        first, last = inverse(algebra, a[FIRST, FIRST]), inverse(algebra, a[REST, REST])
        top_row = Matrix.hstack([first, -first @ a[FIRST, REST] @ last])
        return Matrix.vstack([top_row, Matrix.hstack([a[REST, FIRST], last])])
    if len(a.rows) > 1 and not any(a[FIRST, REST]):
        return _invert_primitive(algebra, a.T).T
    if diagonal := _map_diagonal(algebra, a, algebra.reciprocal):
        return diagonal
    if (factor := match_single_factor(a)) and (inner := get_atom_argument(algebra, "inv", factor)):
        return inner
    for pivot, update in split_two_terms(a):  # Sherman-Morrison formula
        if is_outer_product(update) and is_invertible(algebra, pivot):
            first = inverse(algebra, pivot)
            denominator = (Matrix.full(1) + (first @ update).trace()).value
            return first - (first @ update @ first).scale(algebra.reciprocal(denominator))
    return _make_implicit_atom(algebra, "inv", a, lambda b: [a @ b - identity, b @ a - identity])


def pseudo_inverse(algebra: Algebra, a: Matrix) -> Matrix:
    def list_penrose_conditions(b: Matrix) -> list[Matrix]:
        return [a @ b @ a - a, b @ a @ b - b, a @ b - (a @ b).H, b @ a - (b @ a).H]

    return _make_implicit_atom(algebra, "pinv", a, list_penrose_conditions)


def _make_implicit_atom(
    algebra: Algebra, op: str, a: Matrix, relations: Callable[[Matrix], list[Matrix]]
) -> Matrix:
    """Return the atom `op(a)`, and record that its `relations` are 0."""
    if not (value := algebra.find_cached_value(op, a)):
        is_hermitian = op.startswith("root") or algebra.is_hermitian(a)
        value = algebra.make_atom(op, [a], (a.columns, a.rows), algebra.is_real(*a), is_hermitian)
        algebra.rules.add_relations(*relations(value))
    return value


def cholesky(algebra: Algebra, a: Matrix) -> Matrix:
    """Return an atom L with L @ L.H = `a`. That L is triangular is not used."""
    if a.is_scalar:
        return power(algebra, a, Polynomial.from_number(HALF))
    value = algebra.make_atom("chol", [a], a.shape, algebra.is_real(*a))
    algebra.rules.add_relations(value @ value.H - a)
    return value


def matrix_exponential(algebra: Algebra, a: Matrix) -> Matrix:
    """Return an atom that commutes with `a`, and is the inverse of the atom for -`a`."""
    identity = Matrix.identity(a.rows)
    if a.is_scalar or not any(a):
        return a.map(algebra.exp) if a.is_scalar else identity
    value = _make_implicit_atom(algebra, "expm", a, lambda b: [a @ b - b @ a])
    if negated := algebra.find_cached_value("expm", -a):
        algebra.rules.add_relations(value @ negated - identity, negated @ value - identity)
    return value


def add_orthonormal_relations(algebra: Algebra, a: Matrix) -> None:
    for side in (a, a.H) if a.is_square else (a,):
        algebra.rules.add_relations(side.H @ side - Matrix.identity(a.columns))


def make_fourier_matrix(algebra: Algebra, axis: Axis) -> Matrix:
    value = algebra.make_atom("dft", [Matrix.identity(axis)], (axis, axis), is_real=False)
    add_orthonormal_relations(algebra, value)
    algebra.rules.add_relations(value - value.T)
    return value


def power(algebra: Algebra, a: Matrix, exponent: Polynomial) -> Matrix:
    def raise_entry(x: Polynomial) -> Polynomial:
        return scalars.power(algebra, x, exponent)

    if a.is_scalar:
        return a.map(raise_entry)
    if not exponent.is_constant:
        return _symbolic_power(algebra, a, exponent)
    if diagonal := _map_diagonal(algebra, a, raise_entry):
        return diagonal
    count, order = exponent.constant.as_integer_ratio()
    require(order <= 4, f"a matrix root has order={order}; the limit is 4")
    root = (
        _make_implicit_atom(algebra, f"root {order}", a, lambda b: [b**order - a])
        if order > 1
        else a
    )
    return (root if count >= 0 else inverse(algebra, root)) ** abs(count)


def _symbolic_power(algebra: Algebra, a: Matrix, exponent: Polynomial) -> Matrix:
    count, rest = algebra.signs.split_exponent(exponent)
    if count and len(a.rows) == 1 and is_outer_product(a):
        return a.scale(scalars.power(algebra, a.trace().value, exponent - ONE))
    if count:
        return _symbolic_power(algebra, a, rest) @ a**count
    scale, base = extract_content(algebra, a)
    if algebra.signs.get_sign(scale) <= 0:
        scale, base = ONE, a
    is_real = algebra.is_real(*a, exponent)
    is_hermitian = algebra.is_hermitian(a) and algebra.is_real(exponent)
    value = algebra.make_atom(
        "power", [base, Matrix.from_scalar(exponent)], a.shape, is_real, is_hermitian
    )
    algebra.rules.add_relations(value @ base - base @ value)
    return value.scale(scalars.power(algebra, scale, exponent))


def _map_diagonal(
    algebra: Algebra, a: Matrix, function: Callable[[Polynomial], Polynomial]
) -> Matrix | None:
    """Apply `function` to the diagonal entries of `a`, or return None if it is not diagonal."""
    if not a.is_single_block or a != a.hadamard(one := Matrix.identity(a.rows)):
        return None
    with algebra.allocate_index() as i:
        value = function(a.diag().grid[0][0].reindex_and_multiply({ROW_INDICES[0]: i}))
    return one.scale(value.reindex_and_multiply({i: ROW_INDICES[0]}))
