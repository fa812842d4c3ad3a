"""The algebraic state of one claim, and the zero test.

A polynomial is 0 if no term remains after clearing denominators, applying the rewrite rules and
merging exponentials. The test is sound but incomplete. Reciprocals and exponentials are part of it,
so they are defined here, and the other functions are built on them.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from fractions import Fraction

from ..tensor.budget import consume_budget, require
from ..tensor.matrix import SCALAR_AXIS, Axis, Block, Matrix, iter_distinct_forms
from ..tensor.network import (
    BOUND_INDICES,
    ROW_INDICES,
    Tensor,
    TensorNetwork,
    Term,
    collect_indices,
    delta,
)
from ..tensor.polynomial import ONE, Polynomial
from ..tensor.rewriting import RewritingSystem
from .atoms import Atom, Atoms
from .signs import Signs


class Algebra:
    """The atoms of one claim, with their signs and the rewrite rules for their products."""

    def __init__(self) -> None:
        self.atoms = Atoms()
        self.signs = Signs(self.atoms)
        self.rules = RewritingSystem(
            lambda c: self.reciprocal(c) if self.signs.is_nonzero(c) else None
        )
        self.inverted: list[Matrix] = []  # the claim presupposes that these are invertible
        self.has_complex_types = True  # a negative number may then have a root
        self.bound_index_count = 0
        self._comparison_depth = 0  # recursion depth of `find_atom`

    @contextmanager
    def allocate_index(self) -> Iterator[int]:
        """Yield a bound index that no enclosing expression uses."""
        self.bound_index_count += 1
        yield BOUND_INDICES[self.bound_index_count - 1]
        self.bound_index_count -= 1

    def iter_basis_vectors(self, axis: Axis) -> Iterator[tuple[Block, Matrix, list[int]]]:
        """Yield for each block its sizes, a generic basis vector, and that vector's indices."""
        for block_index, sizes in enumerate(axis):
            with ExitStack() as stack:
                indices = [stack.enter_context(self.allocate_index()) for _ in sizes]
                one = Polynomial.from_factors(*map(delta, sizes, ROW_INDICES, indices))
                grid = tuple((one if i == block_index else Polynomial(),) for i in range(len(axis)))
                yield sizes, Matrix(axis, SCALAR_AXIS, grid), indices

    def find_atom(
        self, op: str, args: Sequence[Matrix], sizes: tuple[str, ...] = ()
    ) -> Atom | None:
        """Return the atom of `op` with equal arguments, or None."""
        consume_budget(5 * len(self.atoms))
        candidates = [
            atom
            for atom in self.atoms.values()
            if (atom.op, atom.tensor.sizes) == (op, sizes)
            and [a.shape for a in atom.args] == [a.shape for a in args]
        ]
        match = next((atom for atom in candidates if atom.args == tuple(args)), None)
        if match or self._comparison_depth > 1:  # comparing creates atoms recursively
            return match
        self._comparison_depth += 1
        match = next(
            (atom for atom in candidates if all(map(self.are_equal, atom.args, args))), None
        )
        self._comparison_depth -= 1
        return match

    def find_cached_value(self, op: str, a: Matrix) -> Matrix | None:
        """Return the existing value of `op(a)`, for an `op` that commutes with .T and conj."""
        if any(i in BOUND_INDICES for i in collect_indices(a.iter_factors())):
            return None
        for involution, form in iter_distinct_forms(a):
            if atom := self.find_atom(op, [form]):
                return involution(atom.value)
        return None

    def make_atom(
        self,
        op: str,
        args: Sequence[Matrix],
        shape: tuple[Axis, Axis] = (SCALAR_AXIS, SCALAR_AXIS),
        is_real: bool = True,
        is_hermitian: bool = False,
        bound_names: Iterable[str] = (),
    ) -> Matrix:
        """Return the atom `op(*args)`, new if necessary. It does not depend on `bound_names`."""
        factors = [factor for arg in args for factor in arg.iter_factors()]
        index_sizes = {
            i: n for a, indices in factors for i, n in zip(indices, a.sizes) if i in BOUND_INDICES
        }
        bound = sorted(index_sizes, reverse=True)
        sizes = tuple(index_sizes[i] for i in bound)
        if bound:
            args = [
                arg.map(lambda block: block.reindex_and_multiply(dict(zip(bound, BOUND_INDICES))))
                for arg in args
            ]
        if not (atom := self.find_atom(op, args, sizes)):
            tensor = Tensor(f"~{len(self.atoms):04}", sizes, is_real, is_hermitian)
            atom = Atom(
                op,
                tuple(args),
                tensor,
                shape,
                self.atoms.get_dependencies(factors).difference(bound_names),
            )
            self.atoms[tensor.name] = atom
        return Matrix.from_tensor(atom.tensor, *atom.shape, bound)

    def make_scalar_atom(self, op: str, x: Polynomial) -> Polynomial:
        """Return the atom `op(x)`, for a scalar function that is real at real arguments."""
        return self.make_atom(op, [Matrix.from_scalar(x)], is_real=self.is_real(x)).value

    def is_real(self, *values: Polynomial) -> bool:
        return all(x == (y := x.conj()) or not self._simplify(x - y) for x in values)

    def is_hermitian(self, a: Matrix) -> bool:
        return a.is_square and (a == (b := a.H) or not any(map(self._simplify, a - b)))

    def are_equal(self, a: Matrix, b: Matrix) -> bool:
        return a.shape == b.shape and all(x == y or self.is_zero(x - y) for x, y in zip(a, b))

    def is_zero(self, x: Polynomial) -> bool:
        """Return whether `x` is provably 0, extending the rewrite rules as far as necessary."""
        while x := self._simplify(x):
            if not (self.rules.applies_to(x) and self.rules.resolve_critical_pairs()):
                return False
        return True

    def _simplify(self, x: Polynomial) -> Polynomial:
        """Return a non-zero multiple of `x`, reduced by the current rules."""
        for _ in range(4):
            if x.is_constant:
                break
            previous = x
            x = self.merge_exponentials(self.rules.reduce_entry(self.split_fraction(x)[0]))
            if x == previous:
                break
        return x

    def split_fraction(self, x: Polynomial) -> tuple[Polynomial, list[tuple[Polynomial, int]]]:
        """Return a numerator of `x`, and the powers whose product is its denominator."""
        denominator = []
        while bases := self._collect_arguments("1/", x):
            latest = max(bases)
            base, parts = bases[latest], x.group_by_power(latest)
            max_power = max(parts)
            x = Polynomial.sum(part * base ** (max_power - power) for power, part in parts.items())
            denominator.append((base, max_power))
        return x, denominator

    def merge_exponentials(self, x: Polynomial) -> Polynomial:
        """Return `x` with one exponential in each term, and each sum of weights set to 1."""
        exponents, parts = self._collect_arguments("exp", x), []
        if not (exponents or self.signs.weights):
            return x
        for term, c in x:
            rest = [
                (s, n) for s, n in term.scalars if s not in exponents and not self._is_weight_sum(s)
            ]
            part = Polynomial([(Term(tuple(rest), term.free_part), c)])
            total = Polynomial.sum(exponents[s].scale(n) for s, n in term.scalars if s in exponents)
            parts.append(part * self.exp(total) if total else part)
        return Polynomial.sum(parts)

    def _collect_arguments(self, op: str, x: Polynomial) -> dict[TensorNetwork, Polynomial]:
        """Map each scalar of `x` that is an atom of `op` to its argument."""
        return {
            s: argument for s in x.get_scalars() if (argument := self.atoms.match_argument(op, s))
        }

    def _is_weight_sum(self, scalar: TensorNetwork) -> bool:
        """Return whether `scalar` is the sum of a probability vector, which is 1."""
        (tensor, indices), *others = scalar
        return not others and indices == (0,) and tensor.name in self.signs.weights

    def reciprocal(self, x: Polynomial) -> Polynomial:
        if not x.is_closed:
            return self.make_scalar_atom("1/", x)
        numerator, denominator = self.split_fraction(x)
        require(self._simplify(numerator), "it divides by zero")
        term, c = min(numerator)
        result = Polynomial.from_number(1 / Fraction(c))
        if len(numerator) > 1:
            result *= self.make_scalar_atom("1/", numerator * result)
        else:
            result = math.prod((self._invert_power(*power) for power in term.scalars), start=result)
        return math.prod((base**power for base, power in denominator), start=result)

    def _invert_power(self, scalar: TensorNetwork, power: int) -> Polynomial:
        """Return `scalar**-power`. Only a tensor without indices may have a negative power."""
        if len(scalar) == 1 and not scalar[0][1]:
            return Polynomial.from_powers([(scalar, -power)])
        return self.make_scalar_atom("1/", Polynomial.from_powers([(scalar, 1)])) ** power

    def integer_power(self, x: Polynomial, count: int) -> Polynomial:
        return x**count if count >= 0 else self.reciprocal(x) ** -count

    def exp(self, x: Polynomial) -> Polynomial:
        """Return exp(x). Integer powers leave exp(c log|b|); bound indices get their own atom."""
        result, rest = ONE, []
        for term, c in x:
            if base := self.atoms.match_logarithm(term):
                sign = self.signs.get_sign(base)
                count, c = divmod(c, 1 if sign else 2)
                result *= self.integer_power(
                    base.scale(sign) if sign else base * base.conj(), count
                )
            rest.append((term, c))
        for has_free_indices in (False, True):
            part = Polynomial(item for item in rest if bool(item[0].free_part) == has_free_indices)
            if part and not self.is_zero(part):
                result *= self.make_scalar_atom("exp", part)
        return result
