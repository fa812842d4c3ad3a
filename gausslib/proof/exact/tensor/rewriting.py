"""Noncommutative Buchberger completion (Mora's algorithm), truncated by fixed limits.

Invariant: each rule follows from the relations, and replaces a monomial by smaller ones in the
degree-lexicographic order. So reduction terminates and preserves the value. The rules need not be
confluent, which can only lose a proof.
"""

import heapq
import itertools
from collections.abc import Callable, Iterator

from .budget import consume_budget, require
from .matrix import Matrix, iter_distinct_forms
from .monomials import (
    Monomial,
    MonomialSum,
    build_network,
    find_chains,
    get_shape,
    list_rotations,
    match_entry_monomials,
    match_trace,
    transpose_monomial,
)
from .network import TensorNetwork, Term
from .polynomial import HALF, ONE, Polynomial

_BATCH_SIZE, _MAX_CRITICAL_PAIRS, _MAX_RULES = 40, 400, 80


def _get_order_key(monomial: Monomial) -> tuple[int, Monomial]:
    return len(monomial), monomial


def _add_multiple(
    total: MonomialSum,
    monomials: MonomialSum,
    multiplier: Polynomial,
    prefix: Monomial = (),
    suffix: Monomial = (),
) -> None:
    """Add `multiplier * prefix @ monomials @ suffix` to `total`, in place."""
    for monomial, c in monomials.items():
        key = prefix + monomial + suffix
        total[key] = total[key] + multiplier * c if key in total else multiplier * c
        if not total[key]:
            del total[key]


class RewritingSystem:
    """Rewrite rules by leading monomial. `reciprocal` inverts a scalar known to be non-zero."""

    def __init__(self, reciprocal: Callable[[Polynomial], Polynomial | None]) -> None:
        self._reciprocal = reciprocal
        self._rules: dict[Monomial, MonomialSum] = {}
        self._pending_relations: list[Matrix] = []
        self._critical_pairs: list[tuple[int, Monomial, Monomial, int]] = []  # a heap, by length
        self._resolved_count = 0  # critical pairs resolved since the last relation was added
        self._names: set[str] = set()  # of the tensors in the relations
        self._reduced_networks: dict[TensorNetwork, Polynomial] = {}  # under the current rules

    def add_relations(self, *zeros: Matrix) -> None:
        """Record that the matrices `zeros` are 0. Only blocks that are sums of monomials count."""
        self._pending_relations += zeros
        self._names.update(tensor.name for zero in zeros for tensor, _ in zero.iter_factors())

    def _process_relations(self) -> None:
        """Convert the pending relations to rules. This is deferred, as it is often unnecessary."""
        while self._pending_relations:
            zero, self._resolved_count = self._pending_relations.pop(0), 0
            for _, form in iter_distinct_forms(zero):
                for (rows, columns), block in zip(itertools.product(*form.shape), form):
                    if len(rows) == len(columns) == 1 and (
                        monomials := match_entry_monomials(block)
                    ):
                        self._add_rule(monomials)

    def _add_rule(self, relation: MonomialSum) -> None:
        """Solve for the leading monomial, and interreduce the rules that contain it."""
        pending = [relation]
        while pending:
            monomials = self.reduce_to_normal_form(pending.pop(0))
            if not monomials:
                continue
            leading = max(monomials, key=_get_order_key)
            scale = self._reciprocal(monomials.pop(leading))
            if scale is None:
                continue
            require(leading, "an inverse does not exist")
            for old in [old for old in self._rules if _contains(old, leading)]:
                pending.append(self._rules.pop(old) | {old: Polynomial.from_number(-1)})
            self._rules[leading] = {monomial: -c * scale for monomial, c in monomials.items()}
            self._reduced_networks.clear()
            self._queue_critical_pairs(leading)

    def _queue_critical_pairs(self, leading: Monomial) -> None:
        consume_budget(3 * len(self._rules))
        for other in self._rules:
            for a, b in dict.fromkeys([(leading, other), (other, leading)]):
                for overlap_length in range(1, min(len(a), len(b))):
                    if a[-overlap_length:] == b[:overlap_length]:
                        heapq.heappush(
                            self._critical_pairs,
                            (len(a + b) - overlap_length, a, b, overlap_length),
                        )

    def resolve_critical_pairs(self) -> bool:
        """Resolve one batch of critical pairs, shortest first. Return whether there were any."""
        initial_count = self._resolved_count
        while self._critical_pairs and self._resolved_count < min(
            initial_count + _BATCH_SIZE, _MAX_CRITICAL_PAIRS
        ):
            if len(self._rules) > _MAX_RULES:
                break
            _, a, b, overlap_length = heapq.heappop(self._critical_pairs)
            if a in self._rules and b in self._rules:
                self._resolved_count += 1
                s_polynomial: MonomialSum = {}
                _add_multiple(
                    s_polynomial,
                    self._rules[a],
                    ONE,
                    suffix=b[overlap_length:],
                )
                _add_multiple(
                    s_polynomial,
                    self._rules[b],
                    Polynomial.from_number(-1),
                    prefix=a[:-overlap_length],
                )
                self._add_rule(s_polynomial)
        return self._resolved_count > initial_count

    def reduce_to_normal_form(self, monomials: MonomialSum) -> MonomialSum:
        """Rewrite `monomials` until no rule applies."""
        pending, reduced = dict(monomials), MonomialSum()
        while pending:
            monomial = max(pending, key=_get_order_key)
            c = pending.pop(monomial)
            consume_budget(len(monomial) ** 2 // 4 + len(pending) // 4)
            for i, k in _iter_spans(len(monomial)):
                if monomial[i:k] in self._rules:
                    _add_multiple(
                        pending, self._rules[monomial[i:k]], c, monomial[:i], monomial[k:]
                    )
                    break
            else:
                reduced[monomial] = c
        return reduced

    def reduce_entry(self, entry: Polynomial) -> Polynomial:
        """Apply the rules to every monomial in `entry`."""
        if not self.applies_to(entry):
            return entry
        self._process_relations()
        reduced, parts = self._reduced_networks, []
        for term, c in entry:
            negative_powers = tuple((scalar, power) for scalar, power in term.scalars if power < 0)
            part = Polynomial([(Term(negative_powers), c)])
            for network, power in (*term.scalars, (term.free_part, 1)):
                if network and power > 0:
                    if network not in reduced:
                        reduced[network] = self._reduce_network(network)
                    part *= reduced[network] ** power
            parts.append(part)
        return Polynomial.sum(parts)

    def applies_to(self, entry: Polynomial) -> bool:
        return not self._names.isdisjoint(entry.get_names())

    def _reduce_network(self, network: TensorNetwork) -> Polynomial:
        if traced := match_trace(network):
            return self._reduce_trace(traced, get_shape(traced)[0])
        chains, others = find_chains(network)
        choices = [(others, ONE)]
        for n, (monomial, start, stop) in enumerate(chains):
            monomials = self._reduce_symmetrically(monomial)
            choices = [
                (factors + build_network(w, get_shape(monomial)[0], start, stop, n), c * scale)
                for factors, scale in choices
                for w, c in monomials.items()
            ]
        return Polynomial.sum(c.reindex_and_multiply({}, factors) for factors, c in choices)

    def _reduce_symmetrically(self, monomial: Monomial) -> MonomialSum:
        """Average the normal forms of `monomial` and its transpose: a chain has no direction."""
        forward = self.reduce_to_normal_form({monomial: ONE})
        backward = self.reduce_to_normal_form({transpose_monomial(monomial): ONE})
        backward = {transpose_monomial(w): c for w, c in backward.items()}
        if forward == backward:
            return forward
        _add_multiple(forward, backward, ONE)
        return {w: c.scale(HALF) for w, c in forward.items()}

    def _reduce_trace(self, monomial: Monomial, size: str) -> Polynomial:
        """Return the trace of `monomial`, rewritten from any rotation that makes it smaller."""
        min_key = min(map(_get_order_key, list_rotations(monomial)))
        for rotation in list_rotations(monomial):
            monomials = self.reduce_to_normal_form({rotation: ONE})
            if all(min(map(_get_order_key, list_rotations(w))) < min_key for w in monomials):
                return Polynomial.sum(
                    c * self._reduce_trace(w, get_shape(rotation)[0]) for w, c in monomials.items()
                )
        return Polynomial.from_factors(*build_network(monomial, size, 0, 0))


def _iter_spans(length: int) -> Iterator[tuple[int, int]]:
    return ((i, i + n) for n in range(1, length + 1) for i in range(length - n + 1))


def _contains(monomial: Monomial, part: Monomial) -> bool:
    return any(monomial[i : i + len(part)] == part for i in range(len(monomial)))
