"""Block matrices of symbolic size, as grids of polynomials.

An axis lists its blocks, and a block lists the sizes that multiply to its length, most significant
index first. So `kron` and `vec` only rename indices, and a block of length 1 has none.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from .budget import consume_budget, require
from .network import (
    COLUMN_INDICES,
    ROW_INDICES,
    Factor,
    Tensor,
    delta,
    make_range_factors,
    rename_indices,
)
from .polynomial import HALF, Polynomial, Rational

Block = tuple[str, ...]
Axis = tuple[Block, ...]

SCALAR_AXIS: Axis = ((),)

_CONTRACTED_INDICES = range(50_000, 50_010)  # the indices that a product sums over
_CONTRACT_ROWS = dict(zip(ROW_INDICES, _CONTRACTED_INDICES))
_CONTRACT_COLUMNS = dict(zip(COLUMN_INDICES, _CONTRACTED_INDICES))
_TRANSPOSE = dict(zip([*ROW_INDICES, *COLUMN_INDICES], [*COLUMN_INDICES, *ROW_INDICES]))


def multiply_axes(outer: Axis, inner: Axis) -> Axis:
    """Return the axis of a Kronecker product."""
    require(len(inner) == 1 or not any(outer), "a Kronecker product would interleave blocks")
    require(len(outer) * len(inner) <= 64, "a matrix has too many blocks")
    axis = tuple(a + b for a in outer for b in inner)
    require(max(map(len, axis)) <= len(ROW_INDICES), "a matrix has too many indices")
    return axis


def get_block_indices(rows: Block, columns: Block = ()) -> tuple[int, ...]:
    return *ROW_INDICES[: len(rows)], *COLUMN_INDICES[: len(columns)]


@dataclass(frozen=True)
class Matrix:
    rows: Axis
    columns: Axis
    grid: tuple[tuple[Polynomial, ...], ...]

    @staticmethod
    def build(rows: Axis, columns: Axis, build_block: Callable[[int, int], Polynomial]) -> Matrix:
        consume_budget(len(rows) * len(columns))
        if len(rows) == len(columns) == 1:
            return Matrix(rows, columns, ((build_block(0, 0),),))
        grid = tuple(
            tuple(build_block(i, k) for k in range(len(columns))) for i in range(len(rows))
        )
        return Matrix(rows, columns, grid)

    @staticmethod
    def from_scalar(value: Polynomial) -> Matrix:
        return Matrix(SCALAR_AXIS, SCALAR_AXIS, ((value,),))

    @staticmethod
    def full(number: Rational, rows: Axis = SCALAR_AXIS, columns: Axis = SCALAR_AXIS) -> Matrix:
        return Matrix.build(rows, columns, lambda i, k: Polynomial.from_number(number))

    @staticmethod
    def identity(axis: Axis) -> Matrix:
        ones = [
            Polynomial.from_factors(*map(delta, block, ROW_INDICES, COLUMN_INDICES))
            for block in axis
        ]
        return Matrix.build(axis, axis, lambda i, k: ones[i] if i == k else Polynomial())

    @staticmethod
    def from_tensor(
        tensor: Tensor, rows: Axis, columns: Axis, indices: Sequence[int] = ()
    ) -> Matrix:
        """Return a matrix with one tensor for each block. `tensor.sizes` belong to `indices`."""

        def build_block(i: int, k: int) -> Polynomial:
            if tensor.is_hermitian and i > k:
                return build_block(k, i).reindex_and_multiply(_TRANSPOSE).conj()
            is_diagonal = tensor.is_hermitian and i == k
            block_tensor = Tensor(
                tensor.name + f"[{i},{k}]" * (len(rows) * len(columns) > 1),
                rows[i] + columns[k] + tensor.sizes,
                tensor.is_real or (is_diagonal and not rows[i]),
                is_diagonal and len(rows[i]) == 1,
            )
            value = Polynomial.from_factors(
                (block_tensor, (*get_block_indices(rows[i], columns[k]), *indices))
            )
            if is_diagonal and len(rows[i]) > 1:  # a tensor records symmetry in two axes only
                return (value + value.reindex_and_multiply(_TRANSPOSE).conj()).scale(HALF)
            return value

        return Matrix.build(rows, columns, build_block)

    @staticmethod
    def sum(terms: Sequence[Matrix]) -> Matrix:
        require(all(term.shape == terms[0].shape for term in terms))
        return Matrix.build(
            *terms[0].shape, lambda i, k: Polynomial.sum(t.grid[i][k] for t in terms)
        )

    @staticmethod
    def vstack(matrices: Sequence[Matrix]) -> Matrix:
        require(all(matrix.columns == matrices[0].columns for matrix in matrices))
        rows = tuple(block for matrix in matrices for block in matrix.rows)
        return Matrix(
            rows, matrices[0].columns, tuple(row for matrix in matrices for row in matrix.grid)
        )

    @staticmethod
    def hstack(matrices: Sequence[Matrix]) -> Matrix:
        return Matrix.vstack([matrix.T for matrix in matrices]).T

    def __iter__(self) -> Iterator[Polynomial]:
        return chain.from_iterable(self.grid)

    def __getitem__(self, key: tuple[slice, slice]) -> Matrix:
        grid = tuple(row[key[1]] for row in self.grid[key[0]])
        return Matrix(self.rows[key[0]], self.columns[key[1]], grid)

    @property
    def shape(self) -> tuple[Axis, Axis]:
        return self.rows, self.columns

    @property
    def is_scalar(self) -> bool:
        return self.rows == self.columns == SCALAR_AXIS

    @property
    def value(self) -> Polynomial:
        require(self.is_scalar)
        return self.grid[0][0]

    @property
    def is_square(self) -> bool:
        return self.rows == self.columns

    @property
    def is_single_block(self) -> bool:
        """Whether it is one block, with one row index and one column index."""
        return all(len(axis) == len(axis[0]) == 1 for axis in self.shape)

    def iter_factors(self) -> Iterator[Factor]:
        return (factor for block in self for factor in block.iter_factors())

    def map(self, function: Callable[[Polynomial], Polynomial]) -> Matrix:
        return Matrix.build(*self.shape, lambda i, k: function(self.grid[i][k]))

    def __add__(self, other: Matrix) -> Matrix:
        return Matrix.sum([self, other])

    def __neg__(self) -> Matrix:
        return self.map(Polynomial.__neg__)

    def __sub__(self, other: Matrix) -> Matrix:
        return self + -other

    def __mul__(self, other: Matrix) -> Matrix:
        scalar, matrix = (self, other) if self.is_scalar else (other, self)
        return matrix.scale(scalar.value)

    def scale(self, multiplier: Polynomial) -> Matrix:
        return self.map(multiplier.__mul__)

    def hadamard(self, other: Matrix) -> Matrix:
        require(self.shape == other.shape)
        return Matrix.build(*self.shape, lambda i, k: self.grid[i][k] * other.grid[i][k])

    def __matmul__(self, other: Matrix) -> Matrix:
        require(self.columns == other.rows)

        def build_block(i: int, k: int) -> Polynomial:
            return Polynomial.sum(
                row[k].reindex_and_multiply(
                    _CONTRACT_ROWS,
                    rename_indices(term.free_part, _CONTRACT_COLUMNS)
                    + make_range_factors(sizes, _CONTRACTED_INDICES),
                    term.scalars,
                    c,
                )
                for sizes, first, row in zip(self.columns, self.grid[i], other.grid)
                for term, c in first
            )

        return Matrix.build(self.rows, other.columns, build_block)

    def __pow__(self, count: int) -> Matrix:
        result = self if count else Matrix.identity(self.rows)
        for _ in range(count - 1):
            result @= self
        return result

    @property
    def T(self) -> Matrix:
        return Matrix.build(
            self.columns, self.rows, lambda i, k: self.grid[k][i].reindex_and_multiply(_TRANSPOSE)
        )

    @property
    def H(self) -> Matrix:
        return self.T.conj()

    def conj(self) -> Matrix:
        return self.map(Polynomial.conj)

    def sum_over(self, indices: Sequence[int], sizes: Block) -> Matrix:
        """Sum over the bound `indices`, whose ranges are `sizes`."""
        return self.map(
            lambda x: x.reindex_and_multiply(
                dict(zip(indices, _CONTRACTED_INDICES)),
                make_range_factors(sizes, _CONTRACTED_INDICES),
            )
        )

    def diag(self) -> Matrix:
        return self.hadamard(Matrix.identity(self.rows)) @ Matrix.full(1, self.rows)

    def trace(self) -> Matrix:
        return Matrix.full(1, SCALAR_AXIS, self.rows) @ self.diag()

    def expand_determinant(self) -> Polynomial:
        """Return the determinant by Laplace expansion. Each block must be a scalar."""
        if self.is_scalar:
            return self.value
        return Polynomial.sum(x * self.cofactor(0, k) for k, x in enumerate(self.grid[0]) if x)

    def cofactor(self, i: int, k: int) -> Polynomial:
        grid = tuple(row[:k] + row[k + 1 :] for row in self.grid[:i] + self.grid[i + 1 :])
        return (
            Matrix(self.rows[1:], self.columns[1:], grid)
            .expand_determinant()
            .scale((-1) ** (i + k))
        )

    def kron(self, other: Matrix) -> Matrix:
        def build_block(row: int, column: int) -> Polynomial:
            (i, p), (k, q) = divmod(row, len(other.rows)), divmod(column, len(other.columns))
            index_map = dict(zip(ROW_INDICES, ROW_INDICES[len(self.rows[i]) :]))
            index_map |= zip(COLUMN_INDICES, COLUMN_INDICES[len(self.columns[k]) :])
            return self.grid[i][k] * other.grid[p][q].reindex_and_multiply(index_map)

        return Matrix.build(
            multiply_axes(self.rows, other.rows),
            multiply_axes(self.columns, other.columns),
            build_block,
        )

    def vec(self) -> Matrix:
        def build_block(row: int, _: int) -> Polynomial:
            k, i = divmod(row, len(self.rows))
            index_map = dict(zip(COLUMN_INDICES, ROW_INDICES)) | dict(
                zip(ROW_INDICES, ROW_INDICES[len(self.columns[k]) :])
            )
            return self.grid[i][k].reindex_and_multiply(index_map)

        return Matrix.build(multiply_axes(self.columns, self.rows), SCALAR_AXIS, build_block)

    @staticmethod
    def commutation(rows: Axis, columns: Axis) -> Matrix:
        require(len(rows) == len(columns) == 1, "an argument of Tvec is a sum of sizes")
        (n,), (k,) = rows, columns
        swap = Polynomial.from_factors(
            *map(delta, n + k, ROW_INDICES, [*COLUMN_INDICES[len(k) :][: len(n)], *COLUMN_INDICES])
        )
        return Matrix(multiply_axes(rows, columns), multiply_axes(columns, rows), ((swap,),))


INVOLUTIONS: list[Callable[[Matrix], Matrix]] = [
    lambda a: a,
    lambda a: a.T,
    Matrix.conj,
    lambda a: a.H,
]


def iter_distinct_forms(a: Matrix) -> Iterator[tuple[Callable[[Matrix], Matrix], Matrix]]:
    """Yield each involution and its value at `a`, unless an earlier one has the same value."""
    forms = []
    for involution in INVOLUTIONS:
        if (form := involution(a)) not in forms:
            forms.append(form)
            yield involution, form
