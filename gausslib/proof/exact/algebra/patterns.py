"""Pattern matching on square matrices, for the inverse and determinant formulas."""

from ..tensor.matrix import INVOLUTIONS, Matrix
from ..tensor.monomials import (
    MatrixFactor,
    build_matrix,
    get_shape,
    match_monomials,
    match_single_factor,
)
from ..tensor.network import COLUMN_INDICES, ROW_INDICES, collect_indices, find_components
from ..tensor.polynomial import ONE, Polynomial
from .state import Algebra

FIRST, REST = slice(1), slice(1, None)  # block slices of an axis


def extract_content(algebra: Algebra, a: Matrix) -> tuple[Polynomial, Matrix]:
    """Split `a` into a scalar and a primitive matrix, so that multiples share one atom."""
    parts = [item for block in a for item in block.group_by_network().items()]
    if not parts:
        return ONE, a
    network, scale = min(parts, key=lambda part: sorted(tensor.name for tensor, _ in part[0]))
    if len(parts) == 1:
        return scale, a.map(lambda block: block and Polynomial.from_factors(*network))
    if len(scale) == 1 and algebra.signs.is_nonzero(scale):
        scale = scale.scale(algebra.signs.get_sign(scale))
        return scale, a.scale(algebra.reciprocal(scale))
    return ONE, a


def get_atom_argument(algebra: Algebra, op: str, factor: MatrixFactor) -> Matrix | None:
    """Return the matrix A if `factor` is `op(A)`, and None otherwise."""
    tensor, is_transposed = factor
    atom = algebra.atoms.get(tensor.name)
    if not atom or atom.op != op or atom.tensor.sizes:
        return None
    return INVOLUTIONS[is_transposed + 2 * tensor.is_conjugated](atom.args[0])


def split_square_prefix(a: Matrix) -> tuple[Matrix, Matrix] | None:
    """Split off the shortest square prefix that is common to all monomials of `a`."""
    monomials = match_monomials(a)
    first = min(monomials, key=len, default=())
    for length in range(1, len(first) + (len(monomials) > 1)):
        prefix, size = first[:length], a.rows[0][0]
        if get_shape(prefix)[1] == size and all(
            monomial[:length] == prefix for monomial in monomials
        ):
            rest = {monomial[length:]: c for monomial, c in monomials.items()}
            return build_matrix({prefix: ONE}, size), build_matrix(rest, size)
    return None


def split_two_terms(a: Matrix) -> list[tuple[Matrix, Matrix]]:
    """Return the terms of a sum of two networks in both orders, or [] for any other matrix."""
    parts = a.grid[0][0].group_by_network() if len(a.rows) == 1 else {}
    terms = [
        Matrix(*a.shape, ((c.reindex_and_multiply({}, network),),)) for network, c in parts.items()
    ]
    return list(zip(terms, reversed(terms))) if len(terms) == 2 else []


def is_outer_product(a: Matrix) -> bool:
    """Return whether `a` is one network in which no component has both a row and a column."""
    networks = list(a.grid[0][0].group_by_network())
    component_indices = (
        collect_indices(part) for network in networks for part in find_components(network)
    )
    return len(networks) == 1 and not any(
        h & {*ROW_INDICES} and h & {*COLUMN_INDICES} for h in component_indices
    )


def is_positive_sum(algebra: Algebra, a: Matrix, names: set[str]) -> bool:
    """Return whether `a` is a sum of positive multiples of the Hermitian symbols `names`."""
    monomials, signs = match_monomials(a), algebra.signs
    return bool(monomials) and all(
        len(monomial) == 1
        and monomial[0][0].name in names
        and monomial[0][0].is_hermitian
        and signs.is_nonzero(c)
        and signs.get_sign(c) > 0
        for monomial, c in monomials.items()
    )


def is_invertible(algebra: Algebra, a: Matrix) -> bool:
    """Return whether `a` is an inverse, has an invertible type, or is inverted by the claim."""
    scale, a = extract_content(algebra, a)
    if (factor := match_single_factor(a)) and get_atom_argument(algebra, "inv", factor):
        return algebra.signs.is_nonzero(scale)
    is_definite = a == Matrix.identity(a.rows) or is_positive_sum(
        algebra, a, algebra.signs.definite
    )
    return algebra.signs.is_nonzero(scale) and bool(
        is_definite or algebra.find_cached_value("inv", a)
    )


def is_unconstrained(algebra: Algebra, a: Matrix) -> bool:
    """Return whether `a` is a multiple of one declared symbol: invertible values are dense."""
    if not (factor := match_single_factor(a)):
        return False
    atom = algebra.atoms.get_atom(factor[0])
    is_symbol = not atom or atom.op.endswith("()")
    return is_symbol and algebra.signs.assumed.isdisjoint(
        algebra.atoms.get_dependencies(a.iter_factors())
    )
