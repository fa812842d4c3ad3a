"""Expectations of polynomials, by Wick's theorem in the recursive form of Stein's lemma."""

import itertools
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import NamedTuple

from ..tensor.budget import require
from ..tensor.matrix import Matrix, get_block_indices
from ..tensor.network import (
    BOUND_INDICES,
    COLUMN_INDICES,
    ROW_INDICES,
    Factor,
    ScalarPowers,
    Tensor,
    TensorNetwork,
    Term,
    delta,
    make_range_factors,
    rename_indices,
)
from ..tensor.polynomial import ONE, Polynomial, Rational
from .state import Algebra


class RandomVariable(NamedTuple):
    """The known moments of a distribution, conditional on the variables declared earlier."""

    names: frozenset[str]
    blocks: Sequence[str]  # the tensor name of each block
    mean: Matrix | None = None
    cov: Matrix | None = None
    degree: float = 0  # the highest degree of a known moment
    moment: Callable[[int], Polynomial] | None = None  # k -> E[x**k], for a scalar
    has_pseudo_covariance: bool = False  # whether E[(x - m)(x - m).T] is unknown
    wishart_scale: Matrix | None = None
    find_atom_mean: Callable[[Tensor], Matrix | None] | None = None  # of a function of the variable


class _Partition(NamedTuple):
    """A term, partitioned into the factors that depend on given symbols and the others."""

    dependent: list[Factor]
    negative_powers: ScalarPowers  # negative powers that depend on them
    independent: TensorNetwork
    scalars: ScalarPowers


def _partition_term(algebra: Algebra, term: Term, names: frozenset[str]) -> _Partition:
    factors, negative_powers, scalars = list(term.free_part), [], []
    for scalar, power in term.scalars:
        if names.isdisjoint(algebra.atoms.get_dependencies(scalar)):
            scalars.append((scalar, power))
        elif power < 0:
            negative_powers.append((scalar, power))
        else:
            for _ in range(power):
                factors += rename_indices(scalar, {}, sum(len(f[1]) for f in factors))
    dependent = [f for f in factors if not names.isdisjoint(algebra.atoms.get_dependencies([f]))]
    independent = tuple(f for f in factors if f not in dependent)
    independent += tuple(
        r for tensor, indices in dependent for r in make_range_factors(tensor.sizes, indices)
    )
    return _Partition(dependent, tuple(negative_powers), independent, tuple(scalars))


def expectation(
    algebra: Algebra, x: Polynomial, variables: Sequence[RandomVariable]
) -> tuple[Polynomial, Polynomial]:
    """Return E[x], innermost variable first, and the terms whose moments are unknown."""
    unknown_terms = []
    for variable in reversed(variables):
        known_terms = []
        while x:
            parts = []
            for term, c in x:
                partition = _partition_term(algebra, term, variable.names)
                if not (partition.dependent or partition.negative_powers):
                    known_terms.append((term, c))
                elif _is_moment_known(partition, variable):
                    parts += _apply_stein_lemma(partition, variable, c)
                elif mean := _find_atom_mean(partition, variable, c):
                    parts.append(mean)
                else:
                    unknown_terms.append((term, c))
            x = Polynomial.sum(parts)
        x = Polynomial(known_terms)
    return x, Polynomial(unknown_terms)


def _is_moment_known(partition: _Partition, variable: RandomVariable) -> bool:
    """Return whether the moment is known. A complex covariance does not give E[x x.T]."""
    tensors = [tensor for tensor, _ in partition.dependent]
    if variable.has_pseudo_covariance and len({tensor.is_conjugated for tensor in tensors}) < len(
        tensors
    ):
        return False
    is_polynomial = all(tensor.name in variable.blocks for tensor in tensors)
    return is_polynomial and not partition.negative_powers and len(tensors) <= variable.degree


def _find_atom_mean(
    partition: _Partition, variable: RandomVariable, c: Rational
) -> Polynomial | None:
    """Return the mean of a term that is linear in one atom whose mean `variable` gives."""
    if len(partition.dependent) != 1 or partition.negative_powers or not variable.find_atom_mean:
        return None
    ((tensor, indices),) = partition.dependent
    if not (mean := variable.find_atom_mean(tensor)):
        return None
    index_map = dict(zip(get_block_indices(mean.rows[0], mean.columns[0]), indices))
    return mean.grid[0][0].reindex_and_multiply(
        index_map, partition.independent, partition.scalars, c
    )


def _apply_wishart_identity(
    partition: _Partition, mean: Matrix, scale: Matrix, c: Rational
) -> list[Polynomial]:
    """Apply E[W_ik f] = nu V_ik E[f] + the sum over a, b of E[(V_ia W_kb + V_ib W_ka) df/dW_ab].

    This is Stein's lemma for each Gaussian vector whose outer products sum to W.
    """
    (tensor, indices), *others = partition.dependent

    def multiply_entry(a: Matrix, at: Sequence[int], *factors: Factor) -> Polynomial:
        index_map = dict(zip((ROW_INDICES[0], COLUMN_INDICES[0]), at))
        network = (*partition.independent, *factors)
        return a.grid[0][0].reindex_and_multiply(index_map, network, partition.scalars, c)

    parts = [multiply_entry(mean, indices, *others)]
    for position, (_, partner) in enumerate(others):
        rest = others[:position] + others[position + 1 :]
        for order in (partner, partner[::-1]):
            factor = (tensor, indices[1:] + order[1:])
            parts.append(multiply_entry(scale, indices[:1] + order[:1], factor, *rest))
    return parts


def _apply_stein_lemma(
    partition: _Partition, variable: RandomVariable, c: Rational
) -> list[Polynomial]:
    """Apply E[x f] = m E[f] + S E[f'] to the first factor x."""
    if variable.moment:
        return [
            variable.moment(len(partition.dependent)).reindex_and_multiply(
                {}, partition.independent, partition.scalars, c
            )
        ]
    assert variable.mean is not None
    if variable.wishart_scale:
        return _apply_wishart_identity(partition, variable.mean, variable.wishart_scale, c)
    (tensor, indices), *others = partition.dependent
    i = variable.blocks.index(tensor.name)
    mean = variable.mean.grid[i][0]
    index_map = dict(
        zip(get_block_indices(variable.mean.rows[i], variable.mean.columns[0]), indices)
    )
    if variable.cov is None:  # a one-hot column, whose factors are 0 unless their indices agree
        others = [delta(tensor.sizes[0], indices[0], other[1][0]) for other in others]
    if tensor.is_conjugated:
        mean = mean.conj()
    parts = [
        mean.reindex_and_multiply(
            index_map, (*partition.independent, *others), partition.scalars, c
        )
    ]
    for position, (partner, partner_indices) in enumerate(others):
        if variable.cov is not None and (
            tensor.is_real or partner.is_conjugated != tensor.is_conjugated
        ):
            cov = variable.cov.grid[i][variable.blocks.index(partner.name)]
            index_map = dict(zip(ROW_INDICES, indices)) | dict(zip(COLUMN_INDICES, partner_indices))
            rest = (*partition.independent, *others[:position], *others[position + 1 :])
            cov = cov.conj() if tensor.is_conjugated else cov
            parts.append(cov.reindex_and_multiply(index_map, rest, partition.scalars, c))
    return parts


def integrate_by_linearity(
    algebra: Algebra, op: str, x: Polynomial, names: frozenset[str], *limits: Matrix
) -> Polynomial:
    """Integrate over `names` by linearity alone: the integral of each term becomes an atom."""
    parts, fresh_indices = [], BOUND_INDICES[algebra.bound_index_count :]
    for term, c in x:
        partition = _partition_term(algebra, term, names)
        dependent, unused_indices = sorted(partition.dependent), iter(fresh_indices)
        factors = tuple(
            (tensor, tuple(next(unused_indices) for _ in factor_indices))
            for tensor, factor_indices in dependent
        )
        integrand = algebra.merge_exponentials(
            ONE.reindex_and_multiply({}, factors, partition.negative_powers)
        )
        moment, permutations = (
            _make_integral_atom(algebra, op, integrand, names, limits),
            _list_index_permutations(dependent),
        )
        weight = Fraction(c, len(permutations))
        for order in permutations:
            parts.append(
                moment.reindex_and_multiply(
                    dict(zip(fresh_indices, order)),
                    partition.independent,
                    partition.scalars,
                    weight,
                )
            )
    return Polynomial.sum(parts)


def _make_integral_atom(
    algebra: Algebra, op: str, x: Polynomial, names: frozenset[str], limits: Sequence[Matrix]
) -> Polynomial:
    """Return the atom for the integral of `x`, shared with that of its conjugate."""
    args, conjugate_args = ([Matrix.from_scalar(f), *limits] for f in (x, x.conj()))
    if not algebra.find_atom(op, args) and algebra.find_atom(op, conjugate_args):
        return algebra.make_atom(op, conjugate_args).value.conj()
    return algebra.make_atom(op, args, is_real=algebra.is_real(x), bound_names=names).value


def _list_index_permutations(factors: list[Factor]) -> list[list[int]]:
    """List the indices of the sorted `factors` under each permutation of equal tensors."""
    indexed = [factor for factor in factors if factor[1]]
    require(len(indexed) <= 6, f"a moment has degree={len(indexed)}; the limit is 6")
    groups = (itertools.permutations(g) for _, g in itertools.groupby(indexed, key=lambda f: f[0]))
    return [
        [i for group in order for _, factor_indices in group for i in factor_indices]
        for order in itertools.product(*groups)
    ]
