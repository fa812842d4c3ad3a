"""Translate syntax trees to terms, and record each call, whose domain may be restricted."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import NamedTuple

from ..language.builtins import DISTRIBUTIONS, FUNCTIONS, TYPES
from ..language.signatures import DistributionSpec, Evaluation, FunctionSpec
from ..language.symbol_table import SymbolTable
from ..language.tree import Declaration, Node, Op
from ..language.variables import split_condition
from .terms import ONE, SCALAR, AnalysisError, Shape, Term, TermTable

BOUND_MARKER = "@"  # separates the name of a bound variable from the depth of its scope
PART = "part"  # the op of one name of a joint random variable
PERMUTATION = "permutation"  # the op of the variable of `Perms`
RANGE = "range"  # the op of a call that needs an index to lie between two bounds
_INTERVAL_OPS = ("indicator", "clip", "truncnormal", "slab", "between", "above")


class Call(NamedTuple):
    """A use of a function, a type or a distribution."""

    op: str
    args: tuple[Term, ...]
    is_differentiated: bool = False
    random_names: frozenset[str] = frozenset()  # those over which an expectation averages


@dataclass
class Inliner:
    """One scope. The variables that it binds have `depth` in their names, so none is captured."""

    symbols: SymbolTable
    table: TermTable
    calls: list[Call] = field(default_factory=list)
    values: dict[str, Term] = field(default_factory=dict)
    depth: int = 0
    has_substitutions: bool = False  # whether a name may stand for a term in other symbols
    _cache: dict[str, Term] = field(default_factory=dict)

    def inline_tree(self, node: Node) -> Term:
        if node.key not in self._cache:
            self.table.consume_operations(1)
            self._cache[node.key] = self._translate_node(node)
        return self._cache[node.key]

    def declare_symbols(self, declaration: Declaration, suffix: str = "") -> Term:
        """Bind the names of `declaration`, which is not a function, and return its target."""
        target, body, name = declaration.target, declaration.body, declaration.names[0] + suffix
        if declaration.is_random:
            term = self._make_random_variable(body, name)
            self.values[declaration.names[0]] = term
            for part in declaration.names if target.op == Op.BLOCK else ():
                shape = self._get_declared_shape(part)
                self.values[part] = self.table.intern_term(
                    PART, (term,), shape, part + suffix + "."
                )
        elif target.op == Op.BLOCK:
            general_type = "cmatrix" if TYPES[body.text].is_complex else "matrix"
            for i, row in enumerate(target.args):
                for k, block in enumerate(row.args):
                    if block.op == Op.NAME:
                        sizes = self._inline_trees((body.args[i], body.args[k]))
                        type_name = body.text if i == k else general_type
                        self.values[block.text] = self._make_symbol(type_name, block.text, sizes)
        else:
            self.values[name] = self._make_symbol(body.text, name, self._inline_arguments(body))
        return self.inline_tree(target)

    def _get_declared_shape(self, name: str) -> Shape:
        if name not in self.symbols.shapes:
            raise AnalysisError
        rows, columns = self._inline_trees(self.symbols.shapes[name])
        return rows, columns

    def _bind_values(self, values: dict[str, Term]) -> Inliner:
        return replace(self, values=self.values | values, depth=self.depth + 1, _cache={})

    def _substitute_values(self, values: dict[str, Term]) -> Inliner:
        return replace(self._bind_values(values), has_substitutions=True)

    def _inline_trees(self, nodes: Sequence[Node]) -> tuple[Term, ...]:
        return tuple(map(self.inline_tree, nodes))

    def _inline_arguments(self, call: Node) -> tuple[Term, ...]:
        """Return the arguments of `call`, which may be infinite where they are limits."""
        if (call.text or call.op) not in _INTERVAL_OPS:
            return self._inline_trees(call.args)
        infinity = self.table.make_call(Op.INFINITY, (), SCALAR)
        return tuple(
            self.table.scale_term(-1 if arg.op == Op.NEGATE else 1, infinity)
            if arg in call.args[-2:] and arg.without_sign.op == Op.INFINITY
            else self.inline_tree(arg)
            for arg in call.args
        )

    def _translate_node(self, node: Node) -> Term:
        match node.op:
            case Op.NUMBER:
                parse = int if node.text.isdigit() else Fraction
                return self.table.make_number(0 if node.is_zero else parse(node.text))
            case Op.NAME if node.text in self.values:
                return self.values[node.text]
            case Op.NAME | Op.APPLY:
                return self._call_declared(
                    self.symbols[node.text], self._inline_trees(node.operands)
                )
            case Op.PARENTHESES:
                return self.inline_tree(node.args[0])
            case Op.ADD:
                return self.table.add_terms(*self._inline_trees(node.args))
            case Op.NEGATE:
                return self.table.scale_term(-1, self.inline_tree(node.args[0]))
            case Op.BLOCK:
                return self._inline_blocks([row.args for row in node.args])
            case Op.DISTRIBUTION:
                return self._make_random_variable(node, "~")
            case Op.INFINITY:
                raise AnalysisError
            case Op.POWER if node.simplifies_to_polynomial:  # the modulus has no kink here
                modulus, exponent = node.args
                base = self.table.make_call(modulus.op, self._inline_trees(modulus.args), SCALAR)
                return self.table.make_call(Op.POWER, (base, self.inline_tree(exponent)), SCALAR)
            case Op.POWER if node.args[1].text.isdigit():  # it is defined and smooth everywhere
                args = self._inline_trees(node.args)
                return self.table.make_call(Op.POWER, args, args[0].shape)
        spec = FUNCTIONS[node.op]
        if spec.is_lazy:
            return self._inline_lazy_call(node)
        args = self._inline_arguments(node)
        self.calls.append(Call(node.op, args))
        return self.table.make_call(node.op, args, self._compute_shape(spec, args))

    def _compute_shape(self, spec: FunctionSpec | DistributionSpec, args: Sequence[Term]) -> Shape:
        sizes = {f"#{i}": arg for i, arg in enumerate(args, 1)}
        for code, arg in zip(spec.argument_shapes.split(), args):
            sizes |= {} if arg.is_zero and arg.is_scalar else dict(zip(code, arg.shape))
        if args:
            sizes |= dict(zip("RCL", (*args[0].shape, args[-1].shape[0])))
        rows, columns = (
            self.table.multiply_terms(*(sizes.get(f, ONE) for f in re.findall("#.|[^1]", code)))
            for code in (spec.result_shape or "1 1").split()
        )
        return rows, columns

    def _make_symbol(
        self, type_name: str, name: str, args: tuple[Term, ...], operands: tuple[Term, ...] = ()
    ) -> Term:
        self.calls.append(Call(type_name, args))
        rows, columns = (dict(zip("ab", args)).get(code, ONE) for code in TYPES[type_name].shape)
        return self.table.intern_term(type_name, args + operands, (rows, columns), name)

    def _make_random_variable(self, distribution: Node, name: str) -> Term:
        if distribution.text == "pdf":  # its integral must converge
            raise AnalysisError
        args = self._inline_arguments(distribution)
        self.calls.append(Call(distribution.text, args))
        shape = self._compute_shape(DISTRIBUTIONS[distribution.text], args)
        return self.table.intern_term(distribution.text, args, shape, name)

    def _call_declared(self, declaration: Declaration, operands: tuple[Term, ...]) -> Term:
        bindings = {p.text: operand for p, operand in zip(declaration.parameters, operands)}
        scope = self._substitute_values(bindings) if bindings else self
        if declaration.is_definition:
            return scope.inline_tree(declaration.body)
        if not bindings:
            raise AnalysisError
        for parameter, index in (
            zip(declaration.parameters, operands) if declaration.is_family else ()
        ):
            bounds = self._inline_trees(self.symbols[parameter.source_name].body.args)
            self.calls.append(Call(RANGE, (index, *(ONE, *bounds)[-2:])))
        args = scope._inline_trees(declaration.body.args)
        return self._make_symbol(declaration.type_name, declaration.names[0], args, operands)

    def _inline_blocks(self, nodes: list[tuple[Node, ...]]) -> Term:
        """Return a block matrix, in which a literal 0 is sized by its row and column."""
        table, rows = self.table, [*map(self._inline_trees, nodes)]
        sized = [(i, k) for i, row in enumerate(nodes) for k, n in enumerate(row) if not n.is_zero]
        heights = {i: rows[i][k].shape[0] for i, k in sized}
        widths = {k: rows[i][k].shape[1] for i, k in sized}
        if len(rows) == len(rows[0]) > 1:  # the diagonal blocks are square
            heights, widths = widths | heights, heights | widths
        blocks = [
            [
                table.combine_terms(block.summands, (heights.get(i, ONE), widths.get(k, ONE)))
                for k, block in enumerate(row)
            ]
            for i, row in enumerate(rows)
        ]
        return make_block_matrix(table, blocks)

    def _inline_lazy_call(self, node: Node) -> Term:
        spec, (body, *others) = FUNCTIONS[node.op], node.args
        match spec.evaluation:
            case Evaluation.SUBSTITUTION:
                name, value = others
                return self._substitute_values({name.text: self.inline_tree(value)}).inline_tree(
                    body
                )
            case Evaluation.DERIVATIVE:
                return self._inline_derivative(node)
            case Evaluation.SERIES:
                variables = dict(self._make_indices(node))
                term = self._bind_values(variables).inline_tree(body)
                return self.table.make_call(node.op, (term, *variables.values()), term.shape)
            case Evaluation.EXPECTATION:
                return self._inline_expectation(node)
        raise AnalysisError  # the convergence of an integral is not analysed

    def _inline_derivative(self, node: Node) -> Term:
        """Record again, as differentiated, each call that may depend on the variable."""
        body, name = node.args
        variable, start = self.inline_tree(name.args[0] if name.args else name), len(self.calls)
        value = replace(self, _cache={}).inline_tree(body)
        self.calls += [
            call._replace(is_differentiated=True)
            for call in self.calls[start:]
            if self.has_substitutions or any(variable.name in arg.names for arg in call.args)
        ]
        if not variable.name or (variable.op in TYPES and TYPES[variable.op].is_integer):
            powers = (call for call in self.calls[start:] if call.op == Op.POWER)
            # An exponent that is an integer here may vary, so each base must be positive.
            self.calls += [Call("sqrt", call.args[:1], is_differentiated=True) for call in powers]
        shape = value.shape if variable.is_scalar else (value.shape[0], variable.shape[0])
        shape = variable.shape if node.op == "grad" else shape
        return self.table.make_call(node.op, (value, self.inline_tree(name)), shape)

    def _make_indices(self, series: Node) -> Iterator[tuple[str, Term]]:
        """Yield the name and the term of each variable that `series` binds."""
        count = FUNCTIONS[series.op].argument_shapes.count("x")
        variables, limits = series.args[1 : 1 + count], series.args[1 + count :]
        bounds = self._inline_trees(limits or self.symbols[variables[0].text].body.args)
        low, high = (ONE, *bounds)[-2:]
        for variable in variables:
            name = f"{variable.text}{BOUND_MARKER}{self.depth}"
            term = self._make_symbol("integer", name, (low, high))
            if series.op == "Perms":
                term = self.table.intern_term(PERMUTATION, (term,), (high, ONE), name)
            yield variable.text, term
            low = self.table.add_terms(term, ONE)

    def _inline_expectation(self, node: Node) -> Term:
        """Bind the random variables anew, since their parameters may have been substituted."""
        scope, (bodies, condition) = self._bind_values({}), split_condition(node.args)
        variables = self.symbols.get_random_variables(node.operands)
        for variable in variables:
            scope.declare_symbols(variable, suffix := f"{BOUND_MARKER}{self.depth}")
        args, names = scope._inline_trees(bodies), (v.names[0] + suffix for v in variables)
        self.calls.append(Call(node.op, args, random_names=frozenset(names)))
        result = self.table.make_call(node.op, args, self._compute_shape(FUNCTIONS[node.op], args))
        if condition is None:
            return result
        return self.table.intern_term(Op.GIVEN, (result, self.inline_tree(condition)), result.shape)


def make_block_matrix(table: TermTable, blocks: Sequence[Sequence[Term]]) -> Term:
    height = table.add_terms(*(row[0].shape[0] for row in blocks))
    width = table.add_terms(*(block.shape[1] for block in blocks[0]))
    rows = (table.intern_term(Op.ROW, tuple(row), (row[0].shape[0], width)) for row in blocks)
    return table.intern_term(Op.BLOCK, tuple(rows), (height, width))
