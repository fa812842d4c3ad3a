"""Random values of each declared type."""

import math
from collections.abc import Callable
from enum import Enum, auto
from functools import cached_property

import numpy as np

from ..language.errors import ResourceLimitError, SingularityError
from . import patterns
from .arrays import (
    INFINITY,
    Array,
    adjoint,
    compute_max_entries,
    to_dimension,
    to_integer,
    to_real,
    to_scalar,
)
from .screening import mark_or_reject
from .thresholds import MAX_INTEGER

BOUNDARY_SAMPLE_COUNT = 4  # the first samples of a claim use extreme integers and ranks


_SMALL_SCALE_DIVISORS = (3, 1, 6, 1.5, 10)  # retries vary, since a side may also be too small
_EXTREME_LOG_SCALE_STD = 3.5
_LOW_RANK = 3
_MAX_VARIED_ENTRIES, _VARIED_SIZE = (
    100,
    4,
)  # a search varies only some rows and columns of a larger array
_MAX_SHORT_RANGE = 12  # of integers; random ones seldom come near the ends of a longer one
_MIN_EXTRA_ATOMS = 4
_MIN_ATOM_VARIANCE = 1e-15
_MAX_LOG_SCALE = 14  # of a symbol in an extreme sample
_MAX_LOG_SPREAD = 5  # of one entry or eigenvalue, relative to that scale


class Strategy(Enum):
    """The distribution of the values in one sample."""

    WELL_SCALED = auto()  # magnitudes near 1, so that round-off is small
    SMALL_SCALE = auto()  # the same with smaller entries, so that Monte Carlo error is small
    WIDE_RANGE = auto()  # magnitudes from 1e-2 to 1e2
    EXTREME = auto()  # a scale from 1e-6 to 1e6 for each symbol; used by the search too
    NEAR_LITERAL = auto()  # well scaled, except for a scalar pinned near a number in the claim
    NEAR_CONSTANT = auto()  # all entries near 1, where many inequalities are tight
    SMALL_INTEGER = auto()  # produces zeros and ties, and counterexamples that are easy to verify
    CONSTANT = auto()  # all entries 1 or 0 and all covariances diagonal, so that symbols coincide
    STRUCTURED = auto()  # a pattern for each symbol, such as a unit vector or a Jordan block
    RANK_DEFICIENT = auto()  # small integers, in singular and nilpotent matrices

    @cached_property
    def is_integer(self) -> bool:
        return self.is_patterned or self in (Strategy.SMALL_INTEGER, Strategy.RANK_DEFICIENT)

    @cached_property
    def is_patterned(self) -> bool:
        return self in (Strategy.CONSTANT, Strategy.STRUCTURED)

    @cached_property
    def is_well_scaled(self) -> bool:
        return self in (Strategy.WELL_SCALED, Strategy.SMALL_SCALE)


class ValueGenerator:
    """Generates the values of one sample. An `imaginary_unit` of 1j makes a value complex.

    An extreme sample is a continuous function of a sequence of standard normal latent variables.
    The search replays `rng` and supplies that sequence as `latents`, with a row for each candidate.
    """

    def __init__(
        self, rng: np.random.Generator, strategy: Strategy, sample_index: int, integer_seed: int
    ) -> None:
        self.rng, self.strategy = rng, strategy
        self.sample_index, self.integer_seed = sample_index, integer_seed
        self.log_scale_std = _EXTREME_LOG_SCALE_STD if strategy is Strategy.EXTREME else 0.0
        self.log_scale_mean = 0.0
        self.latents: Array | None = None
        self.corner: int | None = None  # see `SampleSpec`
        self.literal_indices: list[int] = []  # of the entries that the claim names
        self.latent_count = 0
        self.extra_atom_count = (
            _MIN_EXTRA_ATOMS  # beyond the dimension, in an arbitrary distribution
        )
        self.scale_indices: list[int] = []  # of the latents that scale a whole symbol

    def sample_latents(self, rows: int, columns: int, imaginary_unit: complex = 0) -> Array:
        if imaginary_unit:
            real_part = self.sample_latents(rows, columns)
            return real_part + imaginary_unit * self.sample_latents(rows, columns)
        if self.latents is None:
            return self.rng.standard_normal((rows, columns))
        if rows * columns > _MAX_VARIED_ENTRIES:
            block = self.sample_latents(min(rows, _VARIED_SIZE), min(columns, _VARIED_SIZE))
            latents = np.zeros((*block.shape[:-2], 1, 1)) + np.eye(rows, columns) / 100
            i, k = np.ix_(*map(self._select_varied_indices, (rows, columns)))
            latents[..., i, k] = block
            return latents
        start, self.latent_count = self.latent_count, self.latent_count + rows * columns
        if self.latent_count > self.latents.shape[-1]:
            raise ResourceLimitError(f"a search has {self.latent_count} variables")
        latents = self.latents[..., start : self.latent_count]
        return latents.reshape(*latents.shape[:-1], rows, columns)

    def _select_varied_indices(self, length: int) -> list[int]:
        indices = (*(i - 1 for i in self.literal_indices if 1 <= i <= length), *range(length))
        return [*dict.fromkeys(indices)][:_VARIED_SIZE]

    def sample_seed(self) -> int:
        """Return the seed of a declared function; in a constant sample, all functions share one."""
        return 0 if self.strategy is Strategy.CONSTANT else int(self.rng.integers(2**32))

    def _sample_scale(self) -> Array | float:
        """Return a factor common to all entries of one symbol."""
        if not self.log_scale_std:
            return 1
        self.scale_indices.append(self.latent_count)
        log_scale = self.log_scale_mean + self.log_scale_std * self.sample_latents(1, 1)
        return np.exp(self._clip_random(log_scale, _MAX_LOG_SCALE))

    def _clip_random(self, logs: Array, limit: float) -> Array:
        """Bound random logarithms; the search bounds its own."""
        return np.minimum(np.maximum(logs, -limit), limit) if self.latents is None else logs

    def sample_entries(self, rows: int, columns: int, imaginary_unit: complex = 0) -> Array:
        entries = self._sample_real_entries(rows, columns)
        if imaginary_unit:
            entries = entries + imaginary_unit * self._sample_real_entries(rows, columns)
        return entries * self._sample_scale()

    def _sample_real_entries(self, rows: int, columns: int) -> Array:
        if self.strategy is Strategy.CONSTANT:
            return np.full((rows, columns), float(self.sample_index != 2))
        if self.strategy is Strategy.STRUCTURED:
            return self._sample_pattern(patterns.ENTRIES, rows, columns)
        if self.strategy.is_integer:
            return self.rng.integers(-2, 3, (rows, columns)) * 1.0
        latents = self.sample_latents(rows, columns)
        if self.strategy is Strategy.EXTREME:
            return np.sinh(self._clip_random(latents, _MAX_LOG_SPREAD))
        if self.strategy is Strategy.WIDE_RANGE:
            shape = (rows, columns) if self.sample_index % 3 else (1, 1)
            return latents * self.sample_magnitudes(*shape)
        entries = latents + np.copysign(0.2, latents)
        if rows == columns == 1 and self.sample_index in (1, 2):  # all scalars share a sign
            entries = np.copysign(entries, self.sample_index - 1.5)
        if self.strategy is Strategy.SMALL_SCALE:
            return entries / _SMALL_SCALE_DIVISORS[self.sample_index % len(_SMALL_SCALE_DIVISORS)]
        return 1 + entries / 50 if self.strategy is Strategy.NEAR_CONSTANT else entries

    def _sample_pattern(self, choices: patterns.Patterns, rows: int, columns: int) -> Array:
        """Return one of `choices`: in every other sample, the same one for all symbols."""
        index = self.rng.integers(len(choices)) if self.sample_index % 2 else self.sample_index // 2
        return choices[index % len(choices)](*np.indices((rows, columns))) * 1.0

    def sample_matrix(self, rows: int, columns: int, imaginary_unit: complex = 0) -> Array:
        """Return a general matrix; a rank-deficient one is nilpotent, sparse or a thin product."""
        matrix = self.sample_entries(rows, columns, imaginary_unit)
        if self.strategy is not Strategy.RANK_DEFICIENT:
            return matrix
        rank = max(1, min(rows - 1, columns - 1, _LOW_RANK))
        product = matrix[:, :rank] @ self.sample_entries(rank, columns, imaginary_unit)
        if rank == _LOW_RANK:  # a large triangular matrix is too ill-conditioned
            return product
        sparse = matrix * self.rng.integers(2, size=matrix.shape)
        return (np.triu(matrix, 1), sparse, product)[self.rng.integers(3)]

    def sample_magnitudes(self, rows: int = 1, columns: int = 1) -> Array:
        if self.strategy is Strategy.CONSTANT:
            magnitudes: Array = np.ones((rows, columns))
        elif self.strategy is Strategy.STRUCTURED:
            magnitudes = self._sample_pattern(patterns.MAGNITUDES, rows, columns)
        elif self.strategy.is_integer:
            magnitudes = self.rng.integers(1, 4, (rows, columns)) * 1.0
        elif self.strategy is Strategy.EXTREME:
            latents = self.sample_latents(rows, columns)
            magnitudes = np.exp(self._clip_random(latents, _MAX_LOG_SPREAD))
        else:
            base = {Strategy.WIDE_RANGE: 100, Strategy.NEAR_CONSTANT: 1.02}.get(self.strategy, 2)
            magnitudes = base ** self.rng.uniform(-1, 1, (rows, columns))
        return magnitudes * self._sample_scale()

    def sample_atoms(self, dim: int, imaginary_unit: complex) -> tuple[Array, Array]:
        """Return the points and weights of a distribution with mean 0 and covariance I.

        The rarer a point is, the farther out it lies, so unequal weights give heavy tails.
        """
        if self.strategy.is_integer and self.rng.random() < 0.75:
            return _make_symmetric_atoms(dim, tail_probability=self.rng.choice((1, 0.04, 0.01)))
        is_minimal = not self.strategy.is_well_scaled and self.rng.random() < 0.5
        count = dim + (1 if is_minimal else self.extra_atom_count)  # few make many bounds tight
        weights = self.sample_weights(count).mT
        if self.strategy is Strategy.WIDE_RANGE:
            weights = weights**1.5 / (weights**1.5).sum()
        z = self.sample_latents(dim, count, imaginary_unit) / np.sqrt(weights)
        for _ in range(2):  # one pass leaves an error of eps times the squared condition number
            z = z - z @ weights.mT
            cov = (z * weights) @ adjoint(z)
            if self.latents is not None:  # one singular candidate would fail the whole batch
                cov = cov + _MIN_ATOM_VARIANCE * np.eye(dim) * compute_max_entries(cov)
            z = np.linalg.solve(np.linalg.cholesky(cov), z)
        return np.moveaxis(z, -1, 0)[..., None], np.moveaxis(weights, -1, 0)[..., None]

    def sample_integer(self, low: int, high: int) -> int:
        """Return `high`, then `low`, then random integers that depend only on the sample index."""
        if low > high:
            raise SingularityError(f"there is no integer from {low} to {high}")
        if self.corner is not None:
            self.corner, is_high = divmod(self.corner, 2)
            return high if is_high else low
        self.integer_seed += 1
        if self.sample_index < 2:
            return (high, low)[self.sample_index]
        rng = np.random.default_rng([self.integer_seed, self.sample_index])
        if high - low > _MAX_SHORT_RANGE and self.sample_index % 2:  # near either end
            offset = int(rng.integers(1, 3))
            return (low + offset, high - offset)[rng.integers(2)]
        return int(rng.integers(low, high + 1))

    def sample_between(self, low: Array, high: Array) -> Array:
        if mark_or_reject(to_real(low) >= to_real(high)):
            raise SingularityError("an interval is empty")
        if np.isinf(low).all() and np.isinf(high).all():
            return self.sample_entries(1, 1)
        if np.isinf(low).all():
            return high - self.sample_magnitudes()
        if np.isinf(high).all():
            return low + self.sample_magnitudes()
        odds = self.sample_magnitudes() ** (1 if self.strategy is Strategy.EXTREME else 2)
        return low + (high - low) / (1 + odds)

    def sample_hermitian(self, dim: int, imaginary_unit: complex = 0) -> Array:
        square = self.sample_entries(dim, dim, imaginary_unit)
        if self.strategy is Strategy.RANK_DEFICIENT:
            return square * self.rng.integers(-1, 2, dim) @ adjoint(square)
        return square + adjoint(square)

    def sample_orthonormal(self, rows: int, columns: int, imaginary_unit: complex = 0) -> Array:
        if columns > rows:
            raise SingularityError("orthonormal columns cannot outnumber the rows")
        if self.strategy.is_integer:  # a signed permutation; half are the identity
            identity = np.eye(rows, columns)
            permutation = self.rng.permutation(identity) * self.rng.choice((-1, 1), columns)
            return (identity, permutation)[self.rng.integers(2)]
        z = self.sample_latents(rows, columns, imaginary_unit)
        u, _, vh = np.linalg.svd(z, full_matrices=False)
        return u @ vh

    def sample_definite(
        self, dim: int, imaginary_unit: complex = 0, rank: int | None = None
    ) -> Array:
        if self.strategy is Strategy.CONSTANT:
            factor = np.eye(dim) + 0 * imaginary_unit
        elif self.strategy is Strategy.STRUCTURED:
            factor = self._sample_pattern(patterns.FACTORS, dim, dim) + 0 * imaginary_unit
            factor = np.roll(factor, self.sample_index % 2 * self.rng.integers(dim), axis=0)
        elif self.strategy.is_integer:
            lower = np.tril(self.sample_entries(dim, dim, imaginary_unit), -1)
            factor = lower + np.diag(self.rng.integers(1, 3, dim))
        else:
            z = self.sample_latents(dim, dim, imaginary_unit)
            eigenvectors = np.linalg.eigh(z + adjoint(z))[1]
            factor = eigenvectors * np.sqrt(self.sample_magnitudes(1, dim))
        product = factor[..., :rank] @ adjoint(factor[..., :rank])
        return (product + adjoint(product)) / 2

    def sample_semidefinite(self, dim: int, imaginary_unit: complex = 0) -> Array:
        if self.strategy is Strategy.RANK_DEFICIENT and dim > 2 * (_LOW_RANK + 1):
            return self.sample_definite(dim, imaginary_unit, _LOW_RANK + 1)
        ranks = [dim, dim - 1, 0, 1, dim, dim, int(self.rng.integers(dim + 1))]
        is_boundary = self.sample_index < BOUNDARY_SAMPLE_COUNT
        rank = ranks[self.sample_index] if is_boundary else ranks[self.rng.integers(7)]
        return self.sample_definite(dim, imaginary_unit, rank)

    def sample_weights(self, count: int) -> Array:
        weights = self.sample_magnitudes(count)
        return weights / weights.sum(axis=-2, keepdims=True)


def _make_symmetric_atoms(dim: int, tail_probability: float) -> tuple[Array, Array]:
    """Return opposite points on each axis, with the remaining probability at the origin."""
    tails = math.sqrt(dim / tail_probability) * np.concatenate([np.eye(dim), -np.eye(dim)])
    points = np.concatenate([tails, np.zeros((1, dim))])[..., None]
    weights = np.append(np.full(2 * dim, tail_probability / (2 * dim)), 1 - tail_probability)
    return points[weights > 0], to_scalar(weights[weights > 0])


def _convert_sizes(generate: Callable[..., Array], *extra: object) -> Callable[..., Array]:
    """Adapt a method of `ValueGenerator` to take its sizes as arrays, followed by `extra`."""
    return lambda generator, *sizes: generate(generator, *map(to_dimension, sizes), *extra)


# Each takes a `ValueGenerator` and the arguments of the type, by its key in `TYPES`.
TYPE_SAMPLERS: dict[str, Callable[..., Array]] = {
    "real": lambda g: g.sample_entries(1, 1),
    "complex": lambda g: g.sample_entries(1, 1, 1j),
    "positive": ValueGenerator.sample_magnitudes,
    "above": lambda g, low: g.sample_between(to_real(low), INFINITY),
    "between": ValueGenerator.sample_between,
    "size": ValueGenerator.sample_magnitudes,
    "integer": lambda g, *bounds: to_scalar(
        g.sample_integer(*(to_integer(bound, MAX_INTEGER) for bound in bounds))
    ),
    "index": lambda g, n: to_scalar(g.rng.integers(to_dimension(n)) + 1),
    "vector": _convert_sizes(ValueGenerator.sample_entries, 1),
    "cvector": _convert_sizes(ValueGenerator.sample_entries, 1, 1j),
    "pvector": _convert_sizes(ValueGenerator.sample_magnitudes),
    "weights": _convert_sizes(ValueGenerator.sample_weights),
    "matrix": _convert_sizes(ValueGenerator.sample_matrix),
    "cmatrix": _convert_sizes(ValueGenerator.sample_matrix, 1j),
    "orthonormal": _convert_sizes(ValueGenerator.sample_orthonormal),
    "unitary": lambda g, n: g.sample_orthonormal(to_dimension(n), to_dimension(n), 1j),
    "symmetric": _convert_sizes(ValueGenerator.sample_hermitian),
    "hermitian": _convert_sizes(ValueGenerator.sample_hermitian, 1j),
    "spd": _convert_sizes(ValueGenerator.sample_definite),
    "psd": _convert_sizes(ValueGenerator.sample_semidefinite),
    "hpd": _convert_sizes(ValueGenerator.sample_definite, 1j),
    "hpsd": _convert_sizes(ValueGenerator.sample_semidefinite, 1j),
    "density": ValueGenerator.sample_magnitudes,
}
