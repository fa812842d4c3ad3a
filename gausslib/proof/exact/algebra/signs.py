"""Sign analysis: what the declarations and assumptions of a claim imply about signs."""

from ..tensor.network import TensorNetwork
from ..tensor.polynomial import IMAGINARY_UNIT, ONE, Polynomial
from .atoms import Atoms


class Signs:
    """The symbols whose type has a sign, and the other polynomials known to be >= 0."""

    def __init__(self, atoms: Atoms) -> None:
        self._atoms = atoms
        self.positive: set[str] = {"π"}
        self.definite: set[str] = set()
        self.semidefinite: set[str] = set()
        self.weights: set[str] = set()
        self.assumed: set[str] = set()  # the symbols that an assumption restricts
        self.equated: set[str] = set()  # those in an assumed equation, which are not generic
        self.random: set[str] = set()  # one outcome does not determine their signs
        self.nonnegative: list[Polynomial] = []

    def is_nonzero(self, x: Polynomial) -> bool:
        """Return whether the declarations imply that the scalar `x` is not 0."""
        return len({c > 0 for _, c in x}) == 1 and self.positive.issuperset(x.get_names())

    def may_be_zero(self, term: Polynomial) -> bool:
        """Return whether `term` contains a symbol whose type explicitly includes 0."""
        return not (self.semidefinite - self.assumed).isdisjoint(term.get_names())

    def get_sign(self, x: Polynomial) -> int:
        """Return 1 if `x` is known to be >= 0, -1 if it is known to be <= 0, and 0 otherwise."""
        for sign in (1, -1):
            if self._exceeds_known_bound(x.scale(sign)) or all(
                c * sign > 0
                and all(self._is_nonnegative(s, power) for s, power in term.scalars)
                and all(self._is_nonnegative((factor,), 1) for factor in term.free_part)
                for term, c in x
            ):
                return sign
        return 0

    def _exceeds_known_bound(self, x: Polynomial) -> bool:
        """Return whether `x` is a member of `nonnegative` plus a constant that is >= 0."""
        differences = (x - bound for bound in self.nonnegative if len(bound) <= len(x) + 1)
        return any(d.is_constant and d.constant >= 0 for d in differences)

    def _is_nonnegative(self, scalar: TensorNetwork, power: int) -> bool:
        (first, indices), *others = scalar
        is_on_diagonal = not others and len(indices) in (0, 2) and len(set(indices)) < 2
        if is_on_diagonal and first.name in self.definite | self.semidefinite:
            return True
        if all(tensor.is_real for tensor, _ in scalar) and scalar != IMAGINARY_UNIT:
            if power % 2 == 0 or all(tensor.name in self.positive for tensor, _ in scalar):
                return True
            if not others and (atom := self._atoms.get_atom(first)) and atom.op == "exp":
                return True
            if (denominator := self._atoms.match_argument("1/", scalar)) and self.get_sign(
                denominator
            ) > 0:
                return True
        return Polynomial.from_powers([(scalar, 1)]) in self.nonnegative

    def split_exponent(self, exponent: Polynomial) -> tuple[int, Polynomial]:
        """Split `exponent` into the largest integer that leaves a remainder >= 0, and that."""
        count = 0
        while self.get_sign(exponent - ONE) > 0:
            count, exponent = count + 1, exponent - ONE
        return count, exponent
