"""What is known about the sign and the bounds of each built-in function, type and distribution."""

from collections.abc import Iterator
from itertools import combinations

from ..language.builtins import DISTRIBUTIONS
from ..language.tree import Op
from .inliner import BOUND_MARKER, PERMUTATION
from .order import DECLARED_POSITIVITY, NONNEGATIVE, POSITIVE, UNKNOWN, Fact, Order, Positivity
from .terms import IDENTITY, ONE, Term

_POSITIVE_OPS = ("Gamma", "Beta", "factorial", "binom", "pdet", "N", "Phi")
_MONOTONE_OPS = ("tr", "diag", "Diag", "re", "E")  # they preserve either positivity
_CONTINUOUS_DISTRIBUTIONS = ("uniform", "beta", "gamma", "chi2", "truncnormal")
_COVARIANCE_DISTRIBUTIONS = ("normal", "cnormal", "anylaw", "canylaw")


class BuiltinOrder(Order):
    """Each fact presupposes that its term is defined."""

    def _generate_facts(self, term: Term) -> Iterator[Fact]:
        yield Fact(term, self._get_own_positivity(term))
        yield from self._bound_term(term)

    def _has_independent_columns(self, term: Term) -> bool:
        rows, columns = term.shape
        if term.op == IDENTITY:
            return bool(self.compare_terms(columns, rows))
        if term.is_square:
            return self.is_nonsingular(term)
        is_positive_column = columns is ONE and self.get_positivity(term) is POSITIVE
        return is_positive_column or term.op in ("orthonormal", "unit")

    def _get_own_positivity(self, term: Term) -> Positivity:
        get_positivity = self.get_positivity
        match term.op, term.args:
            case Op.MULTIPLY, factors:
                return self._get_product_positivity(factors, 1)
            case Op.MATMUL, _:
                return self._get_congruence_positivity(term)
            case Op.BLOCK, rows:
                return self._get_block_positivity([row.args for row in rows], term)
            case "inv", (a,):
                return POSITIVE if get_positivity(a) else UNKNOWN
            case "det", (a,):
                return get_positivity(a)
            case "abs" | "norm", (a,):
                is_nonzero = self._has_independent_columns(a)
                return POSITIVE if is_nonzero else NONNEGATIVE
            case "sqrt", (a,):
                return max(get_positivity(a), NONNEGATIVE if a.is_real else UNKNOWN)
            case "log", (a,):
                return self.compare_terms(ONE, a) if a.is_scalar else UNKNOWN
            case Op.POWER, (base, exponent) if exponent.is_real:
                return get_positivity(base)
            case "kron", (a, b) if a.is_square and b.is_square:
                return min(get_positivity(a), get_positivity(b))
            case "had", (a, b):
                return min(get_positivity(a), get_positivity(b))
            case Op.INDEX, (a, i, *others) if a.shape[1] is ONE or others == [i]:
                return get_positivity(a)
            case "Sum", (body, index):
                is_nonempty = self.compare_terms(*index.args)
                return min(get_positivity(body), POSITIVE if is_nonempty else NONNEGATIVE)
            case "Prod", (body, _) if body.is_scalar:
                return get_positivity(body)
            case ("Var" | "Cov" | "rank", (_,)) | ("indicator" | "unit" | "binomial" | "onehot", _):
                return NONNEGATIVE
            case Op.GIVEN, (Term(op=op, args=(body,)), _):
                return get_positivity(body) if op == "E" else NONNEGATIVE
            case "exp" | "phi", (a,):
                return POSITIVE if a.is_real else UNKNOWN
            case "I", _:
                return POSITIVE if term.is_square else UNKNOWN
            case "ones", _:
                return POSITIVE if term.shape[1] is ONE else Positivity(term.is_square)
            case op, (a, *_) if op in _MONOTONE_OPS:
                return get_positivity(a)
        return POSITIVE if term.op in _POSITIVE_OPS else DECLARED_POSITIVITY.get(term.op, UNKNOWN)

    def _get_product_positivity(self, factors: tuple[Term, ...], sign: int) -> Positivity:
        """Return the positivity of `sign` times the product of `factors`."""
        remaining, positivity = [*factors], POSITIVE
        while remaining:
            factor = remaining.pop()
            if (adjoint := self.table.make_adjoint(factor)) in remaining:
                remaining.remove(adjoint)
                own = POSITIVE if self.is_nonsingular(factor) else NONNEGATIVE
            elif not (own := self.get_positivity(factor)):
                sign, own = -sign, self.get_positivity(self.table.scale_term(-1, factor))
            positivity = min(positivity, own)
        return positivity if sign > 0 else UNKNOWN

    def _get_congruence_positivity(self, product: Term) -> Positivity:
        table, (first, *inner, last) = self.table, product.args
        if table.make_adjoint(last) is not first:
            is_dot_product = product.is_scalar and not inner and first.is_real
            columns = (table.make_adjoint(first), last) if is_dot_product else ()
            return min(map(self.get_positivity, columns), default=UNKNOWN)
        positivity = self.get_positivity(table.multiply_matrices(*inner)) if inner else POSITIVE
        if positivity is POSITIVE and not self._has_independent_columns(last):
            return NONNEGATIVE
        return positivity

    def _get_block_positivity(self, rows: list[tuple[Term, ...]], term: Term) -> Positivity:
        if term.shape[1] is ONE:
            return min(self.get_positivity(block) for row in rows for block in row)
        if len(rows) != len(rows[0]) or not all(row[i].is_square for i, row in enumerate(rows)):
            return UNKNOWN
        pairs = [(rows[i][k], rows[k][i]) for i, k in combinations(range(len(rows)), 2)]
        if all(a.is_zero and b.is_zero for a, b in pairs):
            return min(self.get_positivity(row[i]) for i, row in enumerate(rows))
        if len(pairs) > 1 or self.table.make_adjoint(pairs[0][0]) is not pairs[0][1]:
            return UNKNOWN
        return max(
            self.get_positivity(self._make_schur_complement(rows, i, 1 - i))
            if self.get_positivity(rows[i][i]) is POSITIVE
            else UNKNOWN
            for i in (0, 1)
        )

    def _bound_term(self, term: Term) -> Iterator[Fact]:
        """Yield the facts that compare `term` with anything but 0 from below."""
        table, subtract = self.table, self.table.subtract_terms
        match term.op, term.args:
            case "size" | "index" | "integer", bounds:
                low, *high = bounds if term.op == "integer" else (ONE, *bounds)
                yield from self._bound_by_interval(term, NONNEGATIVE, low, *high)
            case "above", (low, *_):
                yield from self._bound_by_interval(term, POSITIVE, low)
            case ("between" | "uniform", (low, high, *_)) | ("truncnormal", (_, _, low, high)):
                yield from self._bound_by_interval(term, POSITIVE, low, high)
            case "Phi" | "beta", _:
                yield Fact(subtract(ONE, term), POSITIVE)
            case "sin" | "cos", (a,) if a.is_real:
                yield from self._bound_by_interval(term, NONNEGATIVE, table.make_number(-1), ONE)
            case "exp", (a,) if a.is_scalar and a.is_real:
                yield Fact(subtract(term, table.add_terms(ONE, a)), NONNEGATIVE)
                yield Fact(subtract(ONE, term), self.get_positivity(table.scale_term(-1, a)))
            case "max" | "min", args:
                differences = (
                    subtract(term, a) if term.op == "max" else subtract(a, term) for a in args
                )
                yield from (Fact(difference, NONNEGATIVE) for difference in differences)
            case Op.PI, _:
                yield from self._bound_by_interval(term, POSITIVE, *map(table.make_number, (3, 4)))
            case Op.INDEX, (vector, _) if vector.op == PERMUTATION:
                yield from self._bound_by_interval(term, NONNEGATIVE, *vector.args[0].args)
            case Op.MULTIPLY, factors:
                yield Fact(table.scale_term(-1, term), self._get_product_positivity(factors, -1))
                yield from self._bound_by_unit(term, factors)
            case "inv", (a,):
                if self.get_positivity(table.scale_term(-1, a)):
                    yield Fact(table.scale_term(-1, term), POSITIVE)
                yield from self._bound_inverse(term, a)
            case "Var" | "Cov", (a,):
                yield from self._bound_by_noise(term, a)
            case Op.MATMUL, _:
                yield from self._bound_explained_covariance(term)

    def _bound_inverse(self, inverse: Term, total: Term) -> Iterator[Fact]:
        """Bound the inverse of a sum by that of each positive summand."""
        table = self.table
        for summand in total.summands if total.op == Op.ADD else ():
            if self.get_positivity(bound := table.scale_term(*summand)) is POSITIVE:
                difference = table.subtract_terms(table.invert_term(bound), inverse)
                yield Fact(difference, self.compare_terms(bound, total))

    def _bound_by_noise(self, cov: Term, vector: Term) -> Iterator[Fact]:
        """Bound the covariance of `vector` by that of a summand on which no other one depends."""
        for coefficient, noise in vector.summands:
            others = (t for _, t in vector.summands if t is not noise)
            is_averaged = noise.op in DISTRIBUTIONS and BOUND_MARKER in noise.name
            if is_averaged and not any(noise.name in other.names for other in others):
                if noise.op in _CONTINUOUS_DISTRIBUTIONS:
                    yield Fact(cov, POSITIVE)
                elif noise.op in _COVARIANCE_DISTRIBUTIONS and not _is_bound(noise.args[1]):
                    bound = self.table.scale_term(coefficient**2, noise.args[1])
                    yield Fact(self.table.subtract_terms(cov, bound), NONNEGATIVE)

    def _bound_by_interval(
        self, term: Term, positivity: Positivity, low: Term, high: Term | None = None
    ) -> Iterator[Fact]:
        yield Fact(self.table.subtract_terms(term, low), positivity)
        if high:
            yield Fact(self.table.subtract_terms(high, term), positivity)

    def _bound_by_unit(self, product: Term, factors: tuple[Term, ...]) -> Iterator[Fact]:
        """Bound a product of scalars that all lie between -1 and 1."""
        minus_one = self.table.make_number(-1)
        margins = []
        for factor in factors:
            margin = self.compare_terms(factor, ONE) if factor.is_scalar else UNKNOWN
            if not (margin := margin and min(margin, self.compare_terms(minus_one, factor))):
                return
            margins.append(margin)
        yield from self._bound_by_interval(product, max(margins), minus_one, ONE)

    def _bound_explained_covariance(self, term: Term) -> Iterator[Fact]:
        """Bound P H' inv(S) H P by P, which may be I, where S exceeds H P H'."""
        table, middle = self.table, len(term.args) // 2
        right = table.multiply_matrices(*term.args[-middle:])
        if len(term.args) % 2 == 0 or (centre := term.args[middle]).op != "inv":
            return
        if table.make_adjoint(right) is not table.multiply_matrices(*term.args[:middle]):
            return
        for prior in (term.args[-1], table.make_identity(term.shape)):
            if prior.is_square and (positivity := self.get_positivity(prior)):
                inverse = table.invert_term(prior)
                predicted = table.multiply_matrices(right, inverse, table.make_adjoint(right))
                positivity = min(positivity, self.compare_terms(predicted, centre.args[0]))
                yield Fact(table.subtract_terms(prior, term), positivity)


def _is_bound(term: Term) -> bool:
    return any(BOUND_MARKER in name for name in term.names)
