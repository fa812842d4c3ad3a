"""The state of an expansion, and the interface through which its handlers recurse."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import Enum, auto
from functools import cache
from typing import Self

from ...language.parser import parse_expression
from ...language.symbol_table import SymbolTable
from ...language.tree import Declaration, Node
from ..algebra.moments import RandomVariable, integrate_by_linearity
from ..algebra.state import Algebra
from ..tensor.budget import require
from ..tensor.matrix import SCALAR_AXIS, Matrix
from ..tensor.network import Factor
from ..tensor.polynomial import DUAL_UNIT, PI, J, Polynomial

_parse_formula = cache(parse_expression)


class Strategy(Enum):
    """An expansion strategy. Each but the first is tried only if it would change the expansion."""

    DEFAULT = auto()
    REVERSED_PRODUCTS = auto()  # a product of sizes has its factors in reverse order
    OPAQUE_DIAGONALS = auto()  # each Diag is an atom
    ENTRYWISE = auto()  # a small literal size is split into blocks of size 1
    RIGHT_SIDE_FIRST = auto()  # the left side may then rely on the inverses that the right takes


def find_dual_units(*values: Matrix) -> list[Factor]:
    return [f for value in values for f in value.iter_factors() if f[0].name.startswith(DUAL_UNIT)]


class ExpansionContext(ABC):
    """The algebraic state of one claim, and the variable bindings at one node of its tree.

    `max_degree` is that of the highest Gaussian moment that may be used. If the claim
    `is_continuous`, an identity for invertible values of a symbol extends to all values.
    """

    def __init__(
        self,
        symbols: SymbolTable,
        max_degree: float = math.inf,
        strategy: Strategy = Strategy.DEFAULT,
        is_continuous: bool = True,
    ) -> None:
        # Shared by all contexts of the claim.
        self.symbols, self.max_degree, self.is_continuous = symbols, max_degree, is_continuous
        self.algebra = Algebra()
        self.root = self  # the context without bindings
        self.strategy, self.applicable_strategies = strategy, set[Strategy]()
        self.fixed_indices: dict[tuple[str, str], int] = {}  # by name and size
        self.symbol_values: dict[str, Matrix] = {}
        # Replaced by `bind`.
        self.values: dict[str, Matrix] = {}
        self.expansions: dict[str, Matrix] = {}  # by `Node.key`
        self.depth = 0  # of nested derivatives and integrals

    @abstractmethod
    def expand(self, node: Node) -> Matrix:
        """Return the normal form of `node`."""

    @abstractmethod
    def apply(self, op: str, *args: Matrix) -> Matrix:
        """Apply the built-in function `op` to normal forms."""

    @abstractmethod
    def get_symbol_value(self, name: str) -> Matrix:
        """Return the tensor symbol of a declared name, ignoring the bindings."""

    @abstractmethod
    def get_random_variable(self, declaration: Declaration) -> RandomVariable:
        """Return the known moments of a random variable under the current bindings."""

    def bind(self, values: dict[str, Matrix]) -> Self:
        inner = object.__new__(type(self))
        vars(inner).update(vars(self))  # several times as fast as `copy`
        inner.values, inner.expansions = self.values | values, {}
        return inner

    def expand_nested(self, body: Node, name: Node, value: Matrix) -> Matrix:
        """Expand the body of a derivative or an integral, with its variable bound to `value`."""
        inner = self.bind({name.text: value})
        inner.depth += 1
        return inner.expand(body)

    def uses_strategy(self, strategy: Strategy) -> bool:
        """Return whether `strategy` is the current one, and record that it is applicable."""
        self.applicable_strategies.add(strategy)
        return strategy is self.strategy

    def depends_on_differential(self, *nodes: Node) -> bool:
        """Return whether `nodes` depend on the variable of an enclosing derivative."""
        perturbed = {name for name, value in self.values.items() if find_dual_units(value)}
        local_names = {part.text for node in nodes for part in node.walk()}
        return bool(perturbed & (local_names | self.symbols.get_dependencies(*nodes).names))

    def expand_sides(self, left: Node, right: Node) -> tuple[Matrix, Matrix]:
        if self.strategy is Strategy.RIGHT_SIDE_FIRST:
            self.expand(right)
        a, b = self.expand(left), self.expand(right)
        a = Matrix.full(0, *b.shape) if left.is_zero else a
        b = Matrix.full(0, *a.shape) if right.is_zero else b
        require(a.shape == b.shape)
        return a, b

    def expand_arguments(self, argument_shapes: str, nodes: Sequence[Node]) -> list[Matrix]:
        """Expand `nodes`, and require that their shapes match `argument_shapes`.

        A literal 0 gets the shape that the other arguments determine, if they do.
        """
        codes = argument_shapes.replace("#", "11").split()
        args, axes = [self.expand(node) for node in nodes], {"1": SCALAR_AXIS}
        for is_zero, i in sorted([(node.is_zero, i) for i, node in enumerate(nodes[: len(codes)])]):
            if is_zero and set(codes[i]) <= axes.keys():
                args[i] = Matrix.full(0, *(axes[name] for name in codes[i]))
            for name, axis in zip(codes[i], args[i].shape):
                require(axes.setdefault(name, axis) == axis)
        return args

    def expand_formula(self, text: str, *args: Matrix, **values: Matrix) -> Matrix:
        """Expand `text`, in the checker's syntax, with a, b and c bound to `args`."""
        values |= dict(zip("abc", args), pi=Matrix.from_scalar(PI), j=Matrix.from_scalar(J))
        return self.bind(values).expand(_parse_formula(text))

    def integrate_unknown_terms(self, x: Polynomial, names: frozenset[str]) -> Polynomial:
        """Return the expectation of the terms whose moments the distributions do not determine."""
        return integrate_by_linearity(self.algebra, "E", x, names)
