"""Establish that every call in a claim has its arguments in its domain."""

from contextlib import suppress

from ..language.builtins import DISTRIBUTIONS, EXPECTATIONS, FUNCTIONS, TYPES
from ..language.signatures import Sign, Smoothness, Structure
from ..language.symbol_table import SymbolTable
from ..language.tree import Claim, Declaration, Op, Relation
from .facts import BuiltinOrder
from .genericity import Genericity
from .growth import Growth
from .inliner import RANGE, Call, Inliner
from .order import DECLARED_POSITIVITY, NONNEGATIVE, POSITIVE, get_determinant_factors
from .terms import ONE, SCALAR, AnalysisError, Term, TermTable

_SIGNATURES = FUNCTIONS | TYPES | DISTRIBUTIONS
_DISCONTINUOUS_OPS = {"rank", "pinv", "pdet", "indicator", Op.GIVEN}
_GAMMA_OPS = ("Gamma", "digamma", "Beta", "factorial", "binom")
_REAL_ARGUMENT_OPS = {"max", "min", "clip", "indicator", "N", "Phi", "arcsin"} | {
    name for name, spec in DISTRIBUTIONS.items() if not spec.is_complex
}


def is_claim_defined(claim: Claim, symbols: SymbolTable, table: TermTable) -> bool:
    """Return whether the sides have a value for all sizes and values that the hypotheses allow.

    A divisor or an inverted matrix may be singular on a null set of the symbols that range over
    open sets. False means only that this was not established.
    """
    with suppress(AnalysisError, RecursionError):
        return _DomainAnalysis(symbols, table).is_defined(claim)
    return False


class _DomainAnalysis:
    def __init__(self, symbols: SymbolTable, table: TermTable) -> None:
        self.symbols, self.table = symbols, table
        self.inliner, self.order = Inliner(symbols, table), BuiltinOrder(table)
        self.genericity = Genericity(self.order)

    def is_defined(self, claim: Claim) -> bool:
        declarations, assumptions = self.symbols.get_required_declarations(*claim.nodes)
        for declaration in declarations:
            if not declaration.parameters:
                self._add_declaration(declaration)
        sides = [self.inliner.inline_tree(side) for side in (claim.left, claim.right)]
        calls = dict.fromkeys(self.inliner.calls)  # an assumption that holds is defined
        for assumption in assumptions:
            with suppress(AnalysisError):
                self._add_assumption(assumption)
        divisors = sides if claim.relation is Relation.PROPORTIONAL else ()
        has_ratio = all(d.is_square and self.genericity.is_invertible(d) for d in divisors)
        return has_ratio and all(map(self._is_call_defined, calls))

    def _add_declaration(self, declaration: Declaration) -> None:
        term, table = self.inliner.declare_symbols(declaration), self.table
        if not (spec := TYPES.get(declaration.type_name)):
            return
        if declaration.target.op == Op.BLOCK:
            self.order.add_hypothesis(term, DECLARED_POSITIVITY[spec.name])
            if spec.sign is Sign.SEMIDEFINITE:
                self.genericity.constrained_names.update(declaration.names)
        elif spec.has_bounds and len(term.args) == 2:
            width = table.subtract_terms(*term.args[::-1])
            self.order.add_hypothesis(width, NONNEGATIVE if spec.is_integer else POSITIVE)
        elif spec.structure is Structure.ORTHONORMAL:
            self.order.add_hypothesis(table.subtract_terms(*term.shape), NONNEGATIVE)
        for size in term.shape:
            if size.op == Op.ADD:
                self.order.add_hypothesis(size, POSITIVE)

    def _add_assumption(self, assumption: Claim) -> None:
        relation, table = assumption.relation, self.table
        dependencies = self.symbols.get_dependencies(*assumption.nodes)
        if not relation.is_strict or dependencies.ops & _DISCONTINUOUS_OPS:  # its set is not open
            self.genericity.constrained_names |= dependencies.names
        gap = table.subtract_terms(
            *map(self.inliner.inline_tree, (assumption.left, assumption.right))
        )
        for sign in (1, -1) if relation is Relation.EQUAL else (-1 if relation.is_less else 1,):
            positivity = POSITIVE if relation.is_strict else NONNEGATIVE
            self.order.add_hypothesis(table.scale_term(sign, gap), positivity)

    def _is_call_defined(self, call: Call) -> bool:
        op, args = call.op, call.args
        if op in EXPECTATIONS:
            growth = Growth(self.order, call.random_names)
            return all(growth.has_moment(arg, 1 if op == "E" else 2) for arg in args)
        if call.is_differentiated:
            return self._is_smooth(op, args)
        codes = "###" if op == RANGE else _SIGNATURES[op].argument_shapes.split()
        if not all(self.order.is_integer(arg) for code, arg in zip(codes, args) if code == "#"):
            return False
        is_real = all(
            arg.is_real or (arg.is_scalar and self.order.get_positivity(arg))
            for arg in args
            if op in _REAL_ARGUMENT_OPS
        )
        return is_real and self._is_in_domain(op, args) and self._has_isolated_poles(op, args)

    def _has_isolated_poles(self, op: str, args: tuple[Term, ...]) -> bool:
        """Return whether the divisors that the prover introduces for a call are seldom zero.

        It shifts the argument of Gamma by integers, and splits integers off an exponent.
        """
        if op == Op.POWER and args[1].constant is None:
            args = () if self.genericity.is_invertible(args[0]) else args[:1]
        elif op not in _GAMMA_OPS:
            return True
        parts = [part for arg in args for part in arg.walk()]
        names = (part.name for part in parts if not self.order.is_integer(part))
        is_analytic = all(self._is_smooth(part.op, part.args) for part in parts)
        return is_analytic and self.genericity.constrained_names.isdisjoint(names)

    def _is_in_domain(self, op: str, args: tuple[Term, ...]) -> bool:
        table, order, is_invertible = self.table, self.order, self.genericity.is_invertible
        match op, args:
            case (Op.DIVIDE | "inv", (*_, divisor)):
                return is_invertible(divisor)
            case Op.POWER, (base, exponent):
                is_polynomial = order.is_integer(exponent) and bool(order.get_positivity(exponent))
                if is_polynomial or (order.is_integer(exponent) and is_invertible(base)):
                    return True
                has_roots = order.get_positivity(base) or base.op == "complex"
                return bool(has_roots) and (self._is_positive(exponent) or is_invertible(base))
            case "sqrt" | "log", (a,):
                has_sign = order.get_positivity(a) or a.op == "complex"
                return bool(has_sign) and (op == "sqrt" or self._is_nonzero(a))
            case "chol", (cov,):
                return self._is_positive(cov)
            case "N", (*_, cov):
                return self._is_ascending(table.make_number(0), cov) and is_invertible(cov)
            case "pdet", (cov,):
                return bool(order.get_positivity(cov))
            case "arcsin", (a,):
                return self._is_ascending(table.make_number(-1), a, ONE)
            case "clip", (_, low, high):
                return self._is_ascending(low, high)
            case "factorial", (n,):
                return self._is_positive(table.add_terms(n, ONE))
            case "binom", (n, k):
                return all(
                    self._is_in_domain("factorial", (a,))
                    for a in (n, k, table.subtract_terms(n, k))
                )
            case Op.INDEX, (a, i) if ONE in a.shape:
                return self._is_ascending(ONE, i, table.multiply_terms(*a.shape))
            case Op.INDEX, (a, *indices):
                return len(indices) == 2 and all(
                    map(self._is_ascending, (ONE, ONE), indices, a.shape)
                )
            case ("col", (Term(shape=(_, size)), i)) | ("unit", (i, size)):
                return self._is_ascending(ONE, i, size)
            case "range", (i, low, high):
                return self._is_ascending(low, i, high)
            case "Gamma" | "digamma" | "Beta" | "I" | "ones" | "zeros" | "dft" | "Tvec", _:
                return self._is_positive(*args)
        return op not in DISTRIBUTIONS or self._has_valid_parameters(op, args)

    def _has_valid_parameters(self, distribution: str, args: tuple[Term, ...]) -> bool:
        table, subtract = self.table, self.table.subtract_terms
        match distribution, args:
            case "slab", (_, cov, a, low, high):
                variance = table.multiply_matrices(table.make_adjoint(a), cov, a)
                is_interval = self.order.compare_terms(low, high) is POSITIVE
                return (
                    is_interval
                    and self._is_positive(cov)
                    and self.genericity.is_invertible(variance)
                )
            case _, (_, cov, *others) if DISTRIBUTIONS[distribution].has_moments:
                return bool(self.order.get_positivity(cov)) and self._is_positive(*others)
            case "wishart", (scale, dof):
                return self._is_positive(scale, subtract(table.add_terms(dof, ONE), scale.shape[0]))
            case "uniform" | "truncnormal", (*moments, low, high):
                is_interval = self.order.compare_terms(low, high) is POSITIVE
                return is_interval and self._is_positive(*moments[1:])
            case "binomial", (count, p):
                return self._is_positive(count, p, subtract(ONE, p))
            case "onehot", (weights,):
                return weights.op == "weights"
        return self._is_positive(*args)

    def _is_smooth(self, op: str, args: tuple[Term, ...]) -> bool:
        """Return whether a call that is defined is also differentiable."""
        match op, args:
            case "abs" | "norm", (a,):
                modulus = self.table.make_call(op, args, SCALAR)
                return self._is_positive(modulus) or Call("log", (modulus,)) in self.inliner.calls
            case Op.POWER, (_, exponent) if self.order.is_integer(exponent):
                return True
            case Op.POWER | "sqrt" | "chol", (a, *_):
                return self._is_positive(a)
            case "log", (a,):
                return bool(self.order.get_positivity(a))
            case "arcsin", (a,):
                return self._is_positive(
                    self.table.subtract_terms(ONE, self.table.multiply_terms(a, a))
                )
        return op not in FUNCTIONS or FUNCTIONS[op].smoothness is Smoothness.SMOOTH

    def _is_nonzero(self, term: Term) -> bool:
        """Return whether `term` is zero only where a generically invertible matrix is singular."""
        if term.op == "det":
            return self.genericity.is_invertible(term)
        if (factors := get_determinant_factors(term)) and all(map(self._is_nonzero, factors)):
            return True
        return self.order.is_nonsingular(term) if term.is_square else self._is_positive(term)

    def _is_positive(self, *terms: Term) -> bool:
        return all(self.order.get_positivity(term) is POSITIVE for term in terms)

    def _is_ascending(self, *terms: Term) -> bool:
        return all(map(self.order.compare_terms, terms, terms[1:]))
