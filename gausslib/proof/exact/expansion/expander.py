"""Expand a syntax tree into a matrix of polynomials, by structural recursion.

Invariant: the result equals the expression for all sizes and values at which it is defined.
"""

import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial

from ...language.builtins import FUNCTIONS
from ...language.signatures import Smoothness
from ...language.tree import Declaration, Node, Op
from ..algebra.inverses import make_fourier_matrix
from ..algebra.moments import RandomVariable
from ..tensor.budget import consume_budget, require
from ..tensor.matrix import SCALAR_AXIS, Matrix
from ..tensor.polynomial import PI, J
from . import calculus, declarations, derivatives, distributions, expectations, indexing
from .context import ExpansionContext, Strategy, find_dual_units
from .differentiation import apply_function

_POLYNOMIAL_OPS: dict[str, Callable[..., Matrix]] = {
    Op.NEGATE: operator.neg,
    Op.MATMUL: operator.matmul,
    Op.MULTIPLY: operator.mul,
    Op.TRANSPOSE: lambda a: a.T,
    Op.ADJOINT: lambda a: a.H,
    "conj": Matrix.conj,
    "tr": Matrix.trace,
    "diag": Matrix.diag,
    "Diag": lambda x: (x @ Matrix.full(1, SCALAR_AXIS, x.rows)).hadamard(Matrix.identity(x.rows)),
    "had": Matrix.hadamard,
    "kron": Matrix.kron,
    "vec": Matrix.vec,
    Op.PI: lambda: Matrix.from_scalar(PI),
    Op.IMAGINARY_UNIT: lambda: Matrix.from_scalar(J),
}
_SIZE_CONSTRUCTORS: dict[str, Callable[..., Matrix]] = {
    "I": Matrix.identity,
    "ones": lambda *axes: Matrix.full(1, *axes),
    "zeros": lambda *axes: Matrix.full(0, *axes),
    "Tvec": Matrix.commutation,
}
_DEFINITIONS = {  # in terms of the arguments a, b and c
    Op.DIVIDE: "a * inv(b)",
    "re": "(a + conj(a)) / 2",
    "im": "(a - conj(a)) / (2 * j)",
    "sqrt": "a**(1/2)",
    "norm": "sqrt(tr(a.H @ a))",
    "sin": "(exp(j * a) - exp(-j * a)) / (2 * j)",
    "cos": "(exp(j * a) + exp(-j * a)) / 2",
    "max": "(a + b + abs(a - b)) / 2",
    "min": "(a + b - abs(a - b)) / 2",
    "phi": "exp(-a**2 / 2) / sqrt(2 * pi)",
    "N": "exp(log(N(a, b, c)))",
    "Beta": "Gamma(a) * Gamma(b) / Gamma(a + b)",
    "factorial": "Gamma(a + 1)",
    "binom": "factorial(a) / factorial(b) / factorial(a - b)",
}
_LOG_DENSITY = "-(log(det(2 * pi * c)) + (a - b).T @ inv(c) @ (a - b)) / 2"
# Dual numbers drop second-order terms, which these can magnify: sqrt(x**4) is x**2.
_NONDIFFERENTIABLE_OPS = {
    op for op, spec in FUNCTIONS.items() if spec.smoothness != Smoothness.SMOOTH
}
_ENTRYWISE_OPS = ("exp", "log")
_SPECIAL_FORMS: dict[str, Callable[..., Matrix]] = {  # these take the context and unexpanded nodes
    Op.INDEX: indexing.expand_entry,
    Op.BLOCK: indexing.expand_blocks,
    "col": indexing.expand_column,
    "unit": lambda context, i, n: indexing.make_basis_vector(
        context, i, indexing.expand_axis(context, n)
    ),
    "dft": lambda context, n: make_fourier_matrix(
        context.algebra, indexing.expand_axis(context, n)
    ),
    "Sum": partial(calculus.expand_series, is_sum=True),
    "Prod": partial(calculus.expand_series, is_sum=False),
    "Pairings": calculus.expand_pairings,
    "Perms": calculus.expand_permutations,
    "At": calculus.expand_substitution,
    "D": derivatives.expand_derivative,
    "grad": derivatives.expand_gradient,
    "Int": calculus.expand_integral,
    "E": expectations.expand_expectation,
    "Var": expectations.expand_covariance,
    "Cov": expectations.expand_covariance,
}


class Expander(ExpansionContext):
    """Dispatches each node to the handler of its operation."""

    def expand(self, node: Node) -> Matrix:
        consume_budget(5)
        if node.key not in self.expansions:  # the sides of a step share most subexpressions
            self.expansions[node.key] = self._expand_root(node)
        return self.expansions[node.key]

    def _expand_root(self, node: Node) -> Matrix:
        op, args = node.op, node.args
        if op == Op.NUMBER:
            return Matrix.full(0 if node.is_zero else Fraction(node.text))
        if op == Op.PARENTHESES:
            return self.expand(args[0])
        if op == Op.NAME:
            name = node.text
            return self.values.get(name) or self.expand_name(self.symbols[name], name)
        if op == Op.APPLY:
            return self._expand_call(self.symbols[node.text], node.operands)
        if op == Op.ADD:
            terms = [arg for arg in args if not arg.without_sign.is_zero]
            return Matrix.sum([self.expand(term) for term in terms or args[:1]])
        if op in _SIZE_CONSTRUCTORS:
            return _SIZE_CONSTRUCTORS[op](*(indexing.expand_axis(self, arg) for arg in args))
        if op in _SPECIAL_FORMS:
            return _SPECIAL_FORMS[op](self, *args)
        if value := self._expand_composition(node):
            return value
        operands = self._expand_operands(node)
        is_integer_power = op == Op.POWER and operands[1].value.is_integer
        is_nondifferentiable = op in _NONDIFFERENTIABLE_OPS and not is_integer_power
        if is_nondifferentiable and self.depth and not find_dual_units(*operands):
            is_constant = not self.depends_on_differential(*args)
            require(is_constant, f"{op} may have no derivative at this point")
        return self.apply(op, *operands)

    def _expand_composition(self, node: Node) -> Matrix | None:
        """Return the value of a composition of two functions if a rule covers the pair, or None."""
        op, inner = node.op, node.args[0].without_parentheses if node.args else node
        if op == "log" and node.simplifies_to_polynomial:
            return self.expand_formula(_LOG_DENSITY, *self._expand_operands(inner))
        if op == Op.POWER and node.simplifies_to_polynomial:
            (a,) = self._expand_operands(inner)
            return (a.H @ a).trace() ** (int(node.args[1].text) // 2)
        if op == "inv" and inner.op == "Tvec":  # a permutation, though its two axes differ
            return self.expand(inner).T
        if (op, inner.op) in (("det", Op.MATMUL), ("inv", Op.MATMUL), ("inv", "kron")):
            return self._apply_to_product(op, inner.op, *self._expand_operands(inner))
        modulus = inner.args[0] if inner.op == "abs" else inner
        if op == "log" and modulus.op == "det" and self.depth:  # its derivative needs the inverse
            self.apply("inv", *self._expand_operands(modulus))
        return None

    def _apply_to_product(self, op: str, product: str, a: Matrix, b: Matrix) -> Matrix:
        """Return the determinant or inverse of a product, factor by factor if both are square."""
        if not (a.is_square and b.is_square):
            return self.apply(op, self.apply(product, a, b))
        a, b = self.apply(op, a), self.apply(op, b)
        return b @ a if product == Op.MATMUL else a.kron(b)

    def _expand_operands(self, call: Node) -> list[Matrix]:
        return self.expand_arguments(FUNCTIONS[call.op].argument_shapes, call.args)

    def apply(self, op: str, *args: Matrix) -> Matrix:
        if op == "Diag" and self.uses_strategy(Strategy.OPAQUE_DIAGONALS):
            (x,), is_real = args, self.algebra.is_real(*args[0])
            return self.algebra.make_atom(op, args, (x.rows, x.rows), is_real, is_hermitian=is_real)
        if op in _POLYNOMIAL_OPS:
            return _POLYNOMIAL_OPS[op](*args)
        if op in _DEFINITIONS:
            return self.expand_formula(_DEFINITIONS[op], *args)
        if op in _ENTRYWISE_OPS and not args[0].is_scalar:
            return self._apply_entrywise(op, *args)
        return apply_function(self, op, *args)

    def _apply_entrywise(self, op: str, column: Matrix) -> Matrix:
        terms = [
            direction.scale(self.apply(op, direction.T @ column).value).sum_over(indices, sizes)
            for sizes, direction, indices in self.algebra.iter_basis_vectors(column.rows)
        ]
        return Matrix.sum(terms)

    def expand_name(self, declaration: Declaration, name: str) -> Matrix:
        if declaration.is_definition:
            return self.expand(declaration.body)
        return self.get_symbol_value(name)

    def get_symbol_value(self, name: str) -> Matrix:
        if name not in self.symbol_values:
            self.symbol_values.update(
                declarations.make_symbol_values(self.root, self.symbols[name])
            )
        return self.symbol_values[name]

    def _expand_call(self, declaration: Declaration, nodes: Sequence[Node]) -> Matrix:
        args = [self.expand(node) for node in nodes]
        if not declaration.is_definition:
            return declarations.apply_declared_type(self.root, declaration, args)
        bound = {parameter.text: arg for parameter, arg in zip(declaration.parameters, args)}
        return (self.bind(bound) if bound else self).expand(declaration.body)

    def get_random_variable(self, declaration: Declaration) -> RandomVariable:
        return distributions.make_random_variable(self, declaration)
