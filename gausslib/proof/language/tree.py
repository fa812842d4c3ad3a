"""The abstract syntax tree: expression nodes and the statements that contain them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

from .errors import SourceError

# The resolver appends this to parameters and bound variables. No declared name can contain it, so
# binding a local name never changes what a definition or a distribution refers to.
LOCAL_SUFFIX = "'"


class Op(StrEnum):
    """The operation of a node, unless it calls a built-in function, whose name is then its op."""

    # `Node.text` contains the digits or the name.
    NUMBER = "number"
    NAME = "name"
    APPLY = "apply"  # a call of a declared function
    TYPE = "kind"
    DISTRIBUTION = "distribution"

    GIVEN = "|"
    ADD = "+"  # a difference is a sum whose later term is negated
    NEGATE = "-"
    MATMUL = "@"
    MULTIPLY = "*"
    DIVIDE = "/"
    POWER = "**"
    TRANSPOSE = ".T"
    ADJOINT = ".H"
    INDEX = "[]"
    PARENTHESES = "()"  # preserved for printing
    BLOCK = "[[]]"  # has one ROW for each row of blocks
    ROW = "row"
    PI = "π"
    IMAGINARY_UNIT = "√-1"
    INFINITY = "∞"


class Relation(StrEnum):
    """The relation between the two sides of a claim."""

    EQUAL = "="
    DISTRIBUTED_AS = "~"
    PROPORTIONAL = "propto"
    UP_TO_CONSTANT = "upto"
    LESS_EQUAL = "<="
    GREATER_EQUAL = ">="
    LESS = "<"
    GREATER = ">"

    @property
    def is_inequality(self) -> bool:
        return self.is_less or self in (Relation.GREATER, Relation.GREATER_EQUAL)

    @property
    def is_less(self) -> bool:
        return self in (Relation.LESS, Relation.LESS_EQUAL)

    @property
    def is_strict(self) -> bool:
        return self in (Relation.LESS, Relation.GREATER)

    @property
    def has_varying_symbols(self) -> bool:
        return self in (Relation.PROPORTIONAL, Relation.UP_TO_CONSTANT)


RELATIONS = tuple(Relation)


class DeclarationOperator(StrEnum):
    """The operator between the target and the body of a declaration."""

    TYPE = ":"
    DISTRIBUTION = "~"
    DEFINITION = ":="


@dataclass(frozen=True, eq=False, slots=True)
class Node:
    """One operation and its arguments. `op` is an `Op` or the name of a built-in function.

    If analysis expanded a shorthand, such as a bare `I`, then `source` is the node as written.
    """

    op: str
    args: tuple[Node, ...] = ()
    text: str = ""
    line: int = 1
    column: int = 1
    source: Node | None = field(default=None, repr=False)
    key: str = field(init=False, repr=False)  # equal for structurally equal trees

    def __post_init__(self) -> None:
        argument_keys = f"({','.join(arg.key for arg in self.args)})" if self.args else ""
        object.__setattr__(self, "key", f"{self.op}:{self.text}{argument_keys}")

    def make_error(self, message: str) -> SourceError:
        return SourceError(message, self.line, self.column)

    def walk(self) -> Iterator[Node]:
        yield self
        for arg in self.args:
            yield from arg.walk()

    @property
    def without_parentheses(self) -> Node:
        return self.args[0].without_parentheses if self.op == Op.PARENTHESES else self

    @property
    def without_sign(self) -> Node:
        return self.args[0] if self.op == Op.NEGATE else self

    @property
    def is_zero(self) -> bool:
        """Whether this is the literal 0, whose shape is inferred from its context."""
        return self.op == Op.NUMBER and float(self.text) == 0

    @property
    def is_bare_identity(self) -> bool:
        """Whether this is `I` without a size."""
        return self.op == "I" and not self.args

    @property
    def has_bare_identity(self) -> bool:
        return any(node.is_bare_identity for node in self.walk())

    @property
    def source_name(self) -> str:
        return self.text.removesuffix(LOCAL_SUFFIX)

    @property
    def simplifies_to_polynomial(self) -> bool:
        """Whether this is an even power of a modulus, or the logarithm of a Gaussian density."""
        inner_op = self.args[0].op if self.args else ""
        is_even_power = self.op == Op.POWER and self.args[1].text in ("2", "4", "6", "8")
        is_log_density = (self.op, inner_op) == ("log", "N")
        return (is_even_power and inner_op in ("abs", "norm")) or is_log_density

    @property
    def conditions(self) -> tuple[Node, ...]:
        """What follows the bar among the arguments, as the y of `E(x | y)` does."""
        return tuple(arg.args[1] for arg in self.args if arg.op == Op.GIVEN)

    @property
    def operands(self) -> tuple[Node, ...]:
        """The arguments, with the bar of `p(x | q)` treated as a comma."""
        return tuple(
            operand for arg in self.args for operand in (arg.args if arg.op == Op.GIVEN else [arg])
        )


@dataclass(frozen=True, eq=False)
class Claim:
    """One step, `left relation right`. Unless it starts a chain, `left` is the previous `right`."""

    left: Node
    relation: Relation
    right: Node
    line: int
    starts_chain: bool = True
    reason: str = ""
    varying_symbols: tuple[Node, ...] = ()  # the x of propto[x] and upto[x]
    equal_if: tuple[tuple[Node, Node], ...] = ()  # the equality case of an inequality

    @property
    def nodes(self) -> tuple[Node, ...]:
        equality_case = (node for pair in self.equal_if for node in pair)
        return self.left, self.right, *self.varying_symbols, *equality_case


@dataclass(frozen=True, eq=False)
class Declaration:
    """`target: type`, `target ~ distribution` or `target := definition`."""

    target: Node
    operator: DeclarationOperator
    body: Node
    reason: str = ""

    @property
    def is_random(self) -> bool:
        return self.operator == DeclarationOperator.DISTRIBUTION

    @property
    def is_definition(self) -> bool:
        return self.operator == DeclarationOperator.DEFINITION

    @property
    def type_name(self) -> str:
        """A key of `TYPES`; empty for a random variable or a definition."""
        return self.body.text if self.operator == DeclarationOperator.TYPE else ""

    @property
    def is_size(self) -> bool:
        return self.type_name == "size"

    @property
    def is_family(self) -> bool:
        """Whether the target was written `x[t]`. It is then stored as the call `x(t)`."""
        return self.target.source is not None

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The declared symbols: one, or the blocks of a pattern."""
        if self.target.op == Op.APPLY:
            return (self.target.text,)
        return tuple(dict.fromkeys(node.text for node in self.target.walk() if node.op == Op.NAME))

    @cached_property
    def parameters(self) -> tuple[Node, ...]:
        return self.target.operands if self.target.op == Op.APPLY else ()


@dataclass(frozen=True)
class Assumption:
    """`assume claim`: only values that satisfy the claim are sampled."""

    claim: Claim


@dataclass(frozen=True)
class Where:
    """`where C, c`: print these declarations."""

    names: tuple[Node, ...]


Statement = Claim | Declaration | Assumption | Where
