"""Determinants, factored by Schur complements, multiplicativity and the determinant lemma.

Each rule returns matrices and exponents whose determinants multiply to the result, or [] if it does
not apply. A determinant to which no rule applies becomes an atom.
"""

from ..tensor.budget import require
from ..tensor.matrix import Matrix
from ..tensor.monomials import (
    build_matrix,
    get_shape,
    list_rotations,
    match_monomials,
    match_single_factor,
)
from ..tensor.polynomial import HALF, ONE, Polynomial
from .inverses import inverse
from .patterns import (
    FIRST,
    REST,
    extract_content,
    get_atom_argument,
    is_invertible,
    is_outer_product,
    is_positive_sum,
    split_square_prefix,
    split_two_terms,
)
from .scalars import power
from .state import Algebra

Factors = list[tuple[Matrix, Polynomial]]


def det(algebra: Algebra, a: Matrix, pending: tuple[Matrix, ...] = ()) -> Polynomial:
    """Return det(a). `pending` lists the enclosing calls' matrices, to prevent a cycle."""
    require(a.is_square)
    if not any(a.rows):
        return a.expand_determinant()
    if not any(a):
        return Polynomial()
    value = ONE
    if len(a.rows) > 1:
        factors = _factor_by_blocks(algebra, a)
    else:
        scale, a = extract_content(
            algebra, min(a, _reduce_matrix(algebra, a), key=lambda b: _list_inverses(algebra, b))
        )
        value = power(algebra, scale, (identity := Matrix.identity(a.rows)).trace().value)
        if a == identity:
            return value
        factors = (
            _factor_by_power(algebra, a) or _factor_by_product(a) or _factor_by_clearing(algebra, a)
        )
        if not factors and a not in pending:  # the other rules may undo this one
            factors = _factor_by_update(algebra, a)
    for factor, exponent in factors:
        value *= power(algebra, det(algebra, factor, (*pending, a)), exponent)
    return value if factors else value * _make_determinant_atom(algebra, a)


def _with_unit_exponents(*matrices: Matrix) -> Factors:
    return [(a, ONE) for a in matrices]


def _factor_by_blocks(algebra: Algebra, a: Matrix) -> Factors:
    """Factor a block triangular matrix, or pivot on the invertible block with fewer terms."""
    halves = [(REST, FIRST), (FIRST, REST)]
    for p, q in halves:
        if not any(a[p, q]):
            return _with_unit_exponents(a[p, p], a[q, q])
    for p, q in sorted(halves, key=lambda half: sum(map(len, a[half[0], half[0]]))):
        if is_invertible(algebra, a[p, p]):
            return _with_unit_exponents(
                a[p, p], a[q, q] - a[q, p] @ inverse(algebra, a[p, p]) @ a[p, q]
            )
    return []


def _factor_by_power(algebra: Algebra, a: Matrix) -> Factors:
    """det(A**p) = det(A)**p, det(chol(A)) = det(A)**(1/2) and det(expm(A)) = exp(tr(A))."""
    if factor := match_single_factor(a):
        for op in ("root 2", "chol"):
            if base := get_atom_argument(algebra, op, factor):
                return [(base, Polynomial.from_number(HALF))]
        if base := get_atom_argument(algebra, "expm", factor):
            return [(base.trace().map(algebra.exp), ONE)]
        if (base := get_atom_argument(algebra, "power", factor)) and factor[0].is_real:
            return [(base, algebra.atoms[factor[0].name].args[1].value)]
    return []


def _factor_by_product(a: Matrix) -> Factors:
    """det(A B) = det(A) det(B)."""
    return _with_unit_exponents(*(split_square_prefix(a) or split_square_prefix(a.T) or ()))


def _factor_by_clearing(algebra: Algebra, a: Matrix) -> Factors:
    """det(A) = det(B A) / det(B), where B cancels an inverse at one end of a monomial of A."""
    for side in (a, a.T):
        for monomial in sorted(filter(None, match_monomials(side))):
            if base := get_atom_argument(algebra, "inv", monomial[0]):
                cleared = _reduce_matrix(algebra, base @ side)
                if _list_inverses(algebra, cleared) < _list_inverses(algebra, a):
                    return [*_with_unit_exponents(cleared), (base, Polynomial.from_number(-1))]
    return []


def _factor_by_update(algebra: Algebra, a: Matrix) -> Factors:
    """det(A + U V) = det(A) det(I + V inv(A) U)."""
    for pivot, update in split_two_terms(a):
        if is_invertible(algebra, pivot) and (
            b := _rotate_update(algebra, inverse(algebra, pivot) @ update)
        ):
            return _with_unit_exponents(pivot, Matrix.identity(b.rows) + b)
    return []


def _rotate_update(algebra: Algebra, a: Matrix) -> Matrix | None:
    """Return a canonical B with det(I + B) = det(I + A): a scalar, or the least rotation."""
    if is_outer_product(a):
        return a.trace()
    if len(monomials := match_monomials(a)) != 1:
        return None
    ((monomial, c),) = monomials.items()
    best = min(
        list_rotations(monomial),
        key=lambda w: (not (w and get_atom_argument(algebra, "inv", w[0])), w),
    )
    return build_matrix({best: c}, get_shape(best)[0]) if best != monomial else None


def _reduce_matrix(algebra: Algebra, a: Matrix) -> Matrix:
    monomials = match_monomials(a.map(algebra.rules.reduce_entry))
    return (
        build_matrix(algebra.rules.reduce_to_normal_form(monomials), a.rows[0][0])
        if monomials
        else a
    )


def _list_inverses(algebra: Algebra, a: Matrix) -> list[str]:
    """List the inverse atoms of `a`, latest first, so that a smaller list is a simpler matrix."""
    atoms = (algebra.atoms.get_atom(tensor) for tensor, _ in a.iter_factors())
    return sorted((atom.tensor.name for atom in atoms if atom and atom.op == "inv"), reverse=True)


def _make_determinant_atom(algebra: Algebra, a: Matrix) -> Polynomial:
    if len(a.rows) > 1 and algebra.find_cached_value("det", reversed_blocks := a[::-1, ::-1]):
        a = reversed_blocks
    is_real, signs = algebra.is_real(*a) or algebra.is_hermitian(a), algebra.signs
    value = (
        algebra.find_cached_value("det", a) or algebra.make_atom("det", [a], is_real=is_real)
    ).value
    if is_positive_sum(algebra, a, signs.definite | signs.semidefinite):
        signs.nonnegative.append(value)
    return value
