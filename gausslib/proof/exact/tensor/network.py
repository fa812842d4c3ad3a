"""Tensor networks, and their canonical labelling.

A network is a product of indexed tensors. An index >= 0 is summed over, however many factors share
it. A negative index is free: a row, a column, the variable of an enclosing sum, or fixed for the
whole claim.

Invariant: networks with the same canonical form have the same value for all sizes.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

ROW_INDICES, COLUMN_INDICES = range(-1, -11, -1), range(-11, -21, -1)
BOUND_INDICES, FIXED_INDICES = range(-100, -1000, -1), range(-1000, -9000, -1)
DELTA = "="  # the name of the identity matrix

_MAX_TIES = 32  # above this, equal networks may keep different forms, which only loses a proof


class Tensor(NamedTuple):
    """A symbolic array with one axis for each entry of `sizes`."""

    name: str
    sizes: tuple[str, ...] = ()
    is_real: bool = True
    is_hermitian: bool = False  # in its first two axes
    is_conjugated: bool = False

    @property
    def is_symmetric(self) -> bool:
        return self.is_real and self.is_hermitian


Factor = tuple[Tensor, tuple[int, ...]]
TensorNetwork = tuple[Factor, ...]
ScalarPowers = tuple[tuple[TensorNetwork, int], ...]


class Term(NamedTuple):
    """Powers of connected scalars, times the network with the row, column and bound indices."""

    scalars: ScalarPowers = ()
    free_part: TensorNetwork = ()


def delta(size: str, i: int, k: int) -> Factor:
    return Tensor(DELTA, (size, size), is_hermitian=True), (i, k)


def collect_indices(factors: Iterable[Factor]) -> set[int]:
    return {i for _, indices in factors for i in indices}


def make_range_factors(sizes: Iterable[str], over: Iterable[int]) -> TensorNetwork:
    """Return factors equal to 1 that record the size of each summation index in `over`."""
    return tuple(delta(size, i, i) for size, i in zip(sizes, over))


def rename_indices(
    network: TensorNetwork, index_map: Mapping[int, int], shift: int = 0
) -> TensorNetwork:
    """Rename the free indices by `index_map`, and add `shift` to the summed ones."""
    return tuple(
        [
            (tensor, tuple([index_map.get(i, i) if i < 0 else i + shift for i in indices]))
            for tensor, indices in network
        ]
    )


def conjugate_factor(factor: Factor) -> Factor:
    tensor, indices = factor
    if tensor.is_real:
        return factor
    if tensor.is_hermitian:
        return tensor, (indices[1], indices[0], *indices[2:])
    return tensor._replace(is_conjugated=not tensor.is_conjugated), indices


@lru_cache(maxsize=1 << 14)
def canonicalize_network(network: TensorNetwork) -> tuple[int, Term]:
    """Return the integer coefficient and the canonical term whose product is `network`."""
    count, factors = _contract_deltas(network)
    scalars, free_factors = Counter[TensorNetwork](), list[Factor]()
    for component in find_components(factors):
        if any(FIXED_INDICES[0] < i < 0 for i in collect_indices(component)):
            free_factors += component
        else:
            scalars[_order_factors(_renumber_indices(component))] += 1
    return count, Term(
        tuple(sorted(scalars.items())), _order_factors(_renumber_indices(free_factors))
    )


def _contract_deltas(network: TensorNetwork) -> tuple[int, list[Factor]]:
    """Contract the Kronecker deltas by union-find. A sum over deltas alone yields its size."""
    parents: dict[int, int] = {}

    def find_root(i: int) -> int:
        return find_root(parents[i]) if i in parents else i

    sizes: dict[int, str] = {}
    for tensor, indices in network:
        if tensor.name == DELTA:
            sizes.update(zip(indices, tensor.sizes))
            low, high = sorted(map(find_root, indices))
            if low != high:
                parents[high] = low
    factors = [(a, tuple(map(find_root, indices))) for a, indices in network if a.name != DELTA]
    factors += [delta(sizes[i], find_root(i), i) for i in parents if i < 0]
    used_indices = collect_indices(factors)
    unused_sizes = [
        size for i, size in sizes.items() if i >= 0 and i not in parents and i not in used_indices
    ]
    factors += [(Tensor(size), ()) for size in unused_sizes if not size.isdigit()]
    return math.prod(int(size) for size in unused_sizes if size.isdigit()), factors


def find_components(factors: Iterable[Factor]) -> list[list[Factor]]:
    """Return the connected components: groups of factors linked by summed indices."""
    groups: list[tuple[set[int], list[Factor]]] = []
    for factor in factors:
        summed_indices, members = {i for i in factor[1] if i >= 0}, [factor]
        for group in [group for group in groups if not summed_indices.isdisjoint(group[0])]:
            groups.remove(group)
            summed_indices, members = summed_indices | group[0], group[1] + members
        groups.append((summed_indices, members))
    return [members for _, members in groups]


def _renumber_indices(factors: list[Factor]) -> TensorNetwork:
    labels: dict[int, int] = {}
    return tuple((tensor, _label_indices(indices, labels)) for tensor, indices in factors)


def _label_indices(indices: tuple[int, ...], labels: dict[int, int]) -> tuple[int, ...]:
    return tuple([i if i < 0 else labels.setdefault(i, len(labels)) for i in indices])


@lru_cache(maxsize=1 << 14)
def _order_factors(network: TensorNetwork) -> TensorNetwork:
    """Return the lexicographically least connected ordering and labelling of the factors."""
    ordering: list[Factor] = []
    ties: list[tuple[TensorNetwork, dict[int, int]]] = [(network, {})]  # remaining factors, labels
    for _ in network:
        candidates = []
        for remaining, labels in ties:
            adjacent = [
                f for f in remaining if any(i < 0 or i in labels for i in f[1])
            ] or remaining
            min_tensor = min(tensor for tensor, _ in adjacent)
            for factor in dict.fromkeys(f for f in adjacent if f[0] == min_tensor):
                indices, position = factor[1], remaining.index(factor)
                others = remaining[:position] + remaining[position + 1 :]
                swapped = (*indices[1::-1], *indices[2:]) if min_tensor.is_symmetric else indices
                for order in dict.fromkeys([indices, swapped]):
                    new_labels = dict(labels)
                    candidates.append(
                        ((min_tensor, _label_indices(order, new_labels)), others, new_labels)
                    )
        ordering.append(min(candidate[0] for candidate in candidates))
        ties = [candidate[1:] for candidate in candidates if candidate[0] == ordering[-1]][
            :_MAX_TIES
        ]
    return tuple(ordering)
