"""Decide whether a term is invertible for almost all values, whatever the sizes and integers are.

A rational function that is not zero at one point is zero only on a null set. The point is found
by substituting 0 or a multiple of the identity for each symbol that ranges over an open set.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations

from ..language.builtins import DISTRIBUTIONS, TYPES
from ..language.signatures import Sign, Structure
from ..language.tree import Op
from .inliner import PART
from .order import POSITIVE, Order, get_determinant_factors
from .terms import Term

_RATIONAL_OPS: set[str] = {Op.ADD, Op.MULTIPLY, Op.MATMUL, Op.ADJOINT, Op.BLOCK, Op.ROW, Op.INDEX}
_RATIONAL_OPS |= {"inv", "det", "tr", "kron", "had", "diag", "Diag", "Sum"}
_OPEN_STRUCTURES = (Structure.GENERAL, Structure.INTERVAL, Structure.HERMITIAN)
_OPEN_OPS = {"uniform", "beta", "gamma", "chi2", "truncnormal", "wishart"} | {
    name
    for name, spec in TYPES.items()
    if spec.structure in _OPEN_STRUCTURES and spec.sign is not Sign.SEMIDEFINITE
}
_MAX_ZERO_COUNT = 4


class _PoleError(Exception):
    """A substitution may make the argument of an inverse singular."""


class Genericity:
    """`constrained_names` are the symbols that a hypothesis may confine to a null set."""

    def __init__(self, order: Order) -> None:
        self.order, self.table = order, order.table
        self.constrained_names: set[str] = set()
        self._results: dict[Term, bool] = {}

    def is_invertible(self, term: Term) -> bool:
        if term not in self._results:
            factors = get_determinant_factors(term)
            self._results[term] = (
                (bool(factors) and all(map(self.is_invertible, factors)))
                or self._is_free(term.args[0] if term.op == Op.INDEX else term)
                or self.order.is_nonsingular(term)
                or any(map(self.is_invertible, self._generate_instances(term)))
            )
        return self._results[term]

    def _is_free(self, term: Term) -> bool:
        """Return whether `term` is a symbol that ranges over an open set."""
        if term.op == PART:
            return self._is_free(term.args[0])
        if term.name in self.constrained_names:
            return False
        if term.op in DISTRIBUTIONS and (
            DISTRIBUTIONS[term.op].is_gaussian or term.op == "student"
        ):
            return self.order.get_positivity(term.args[1]) is POSITIVE
        return term.op in _OPEN_OPS

    def _generate_instances(self, term: Term) -> Iterator[Term]:
        """Yield `term` with a constant for each free symbol in which it is rational."""
        free_names, other_names = set[str](), set[str]()
        for part in term.walk():
            if self._is_free(part):
                free_names.add(part.name)
            elif part.op not in _RATIONAL_OPS:
                other_names |= part.names
        names = sorted(free_names - other_names)
        for count in range(min(len(names), _MAX_ZERO_COUNT) + 1) if names else ():
            for zero_names in combinations(names, count):
                values = {name: 0 if name in zero_names else 2 + i for i, name in enumerate(names)}
                with suppress(_PoleError):
                    instance = self._substitute_values(term, values, {})
                    if instance is not term:
                        yield instance

    def _substitute_values(
        self, term: Term, values: dict[str, int], cache: dict[Term, Term]
    ) -> Term:
        table = self.table
        if term.name in values:
            return table.scale_term(values[term.name], table.make_identity(term.shape))
        if term.name or term.names.isdisjoint(values):
            return term
        if term not in cache:
            args = tuple(self._substitute_values(arg, values, cache) for arg in term.args)
            if term.op == "inv" and not self.is_invertible(args[0]):
                raise _PoleError
            if term.op == Op.ADD:
                cache[term] = table.combine_terms(zip(term.coefficients, args), term.shape)
            else:
                cache[term] = table.make_call(term.op, args, term.shape)
        return cache[term]
