"""Atoms: values of non-polynomial functions, each represented by a new tensor symbol."""

from collections.abc import Iterable
from typing import NamedTuple

from ..tensor.matrix import Axis, Matrix
from ..tensor.network import BOUND_INDICES, Factor, Tensor, TensorNetwork, Term
from ..tensor.polynomial import Polynomial


class Atom(NamedTuple):
    """The value of `op(*args)`. Its bound indices are renumbered from the first bound index."""

    op: str
    args: tuple[Matrix, ...]
    tensor: Tensor
    shape: tuple[Axis, Axis]
    dependencies: frozenset[str]  # the symbols that it depends on

    @property
    def value(self) -> Matrix:
        """Its tensor as a matrix. The atom must contain no bound index."""
        return Matrix.from_tensor(self.tensor, *self.shape)


class Atoms(dict[str, Atom]):
    """The atoms of one claim, by name. Later atoms have greater names."""

    def get_atom(self, tensor: Tensor) -> Atom | None:
        """Return the atom of which `tensor` is the value or a block, or None."""
        return self.get(tensor.name.partition("[")[0])

    def get_dependencies(self, factors: Iterable[Factor]) -> frozenset[str]:
        """Return the names of the symbols on which `factors` depend."""
        names = {tensor.name.partition("[")[0] for tensor, _ in factors}
        return frozenset().union(*(self[n].dependencies if n in self else {n} for n in names))

    def match_argument(self, op: str, network: TensorNetwork) -> Polynomial | None:
        """Return x if `network` is the single atom `op(x)`, and None otherwise."""
        tensor, indices = network[0]
        atom = self.get(tensor.name)
        if not atom or atom.op != op or len(network) > 1 or any(i >= 0 for i in indices):
            return None
        x = atom.args[0].value
        x = x.reindex_and_multiply(dict(zip(BOUND_INDICES, indices))) if indices else x
        return x.conj() if tensor.is_conjugated else x

    def match_logarithm(self, term: Term) -> Polynomial | None:
        """Return x if `term` is exactly log|x|, and None otherwise."""
        if term.free_part or [power for _, power in term.scalars] != [1]:
            return None
        return self.match_argument("log", term.scalars[0][0])
