"""The functions that the search minimizes, of the latent normals from which a sample is built.

Every point gives values of the declared types, and the assumptions are constraints.
"""

import math
from enum import IntEnum
from itertools import chain
from typing import NamedTuple

import numpy as np

from ...language.builtins import OPTIMA
from ...language.errors import PrecisionError, UnsatisfiedAssumptionError
from ...language.tree import Claim, Node, Op, Relation
from ..arrays import Array, Value, adjoint, compute_gap, compute_min_eigenvalues
from ..assumptions import is_assumption_satisfied
from ..context import Bindings, Context, Sample, SampleSpec
from ..generators import ValueGenerator
from ..sampler import Sampler
from ..screening import Screen, mark_or_reject
from ..thresholds import ASSUMPTION_RTOL, EXTREME_RTOL, SYMMETRY_RTOL
from .optimizer import compute_violations

MAX_RESIDUAL = 1e-9  # of the constraints, at a point that counts as feasible
_INFEASIBLE_OBJECTIVE = 10  # where a violated assumption leaves the claim undefined
_BATCH_COST, _LATENTS_PER_OPERATION = 20, 400  # the overhead of the optimizer
_MULTILINEAR_OPS = (Op.MATMUL, Op.MULTIPLY, "had", "kron")
_NORM_PRESERVING_OPS = (Op.PARENTHESES, Op.NEGATE, Op.TRANSPOSE, Op.ADJOINT, Op.INDEX, "tr", "re")


class Objective(IntEnum):
    """The first columns of `Scores.objectives`. Squared distances to critical points follow."""

    SIDE_MARGIN = 0  # relative to the sides
    TERM_MARGIN = 1  # relative to the terms that make them up
    ABSOLUTE_MARGIN = 2
    COMMON_ROOT = 3  # the sum of the squared arguments of all squares and moduli


class Scores(NamedTuple):
    """The results at a batch of points. Each is NaN or inf at a point that is invalid."""

    objectives: Array
    gaps: Array  # the absolute margin of the claim, negative where it is violated
    scales: Array  # the magnitude of its terms
    constraints: Array  # a margin for each assumed inequality, and the residuals of each equation
    relations: list[Relation]  # of each constraint
    is_scale: Array  # for each latent variable in use: whether it scales a whole symbol
    screen: Screen

    @property
    def is_equation(self) -> Array:
        return np.array([relation is Relation.EQUAL for relation in self.relations], bool)

    @property
    def violations(self) -> Array:
        return compute_violations(self.constraints, self.is_equation)


class _Comparison(NamedTuple):
    left: Array
    right: Array
    scale: Array
    distance: Array | float = 1  # from a point where the sides are known to be equal


class LatentSpace:
    """The samples of `claim` that have the given sizes, and the integers and ranks of one seed."""

    def __init__(self, claim: Claim, sampler: Sampler, spec: SampleSpec, attempt: int) -> None:
        self.claim, self.sampler, self.spec = claim, sampler, spec
        self.sizes = sampler.select_sizes(spec, attempt)
        entries = (node for tree in claim.nodes for node in tree.walk() if node.op == Op.INDEX)
        indices = (index.text for entry in entries for index in entry.args[1:])
        self.literal_indices = [int(index) for index in indices if index.isdigit()]
        self.seed = int(sampler.rng.integers(2**32))

    def _make_generator(self, latents: Array) -> ValueGenerator:
        rng, spec = np.random.default_rng(self.seed), self.spec
        generator = ValueGenerator(rng, spec.strategy, spec.sample_index, self.seed)
        generator.latents, generator.literal_indices = latents, self.literal_indices
        return generator

    def build_sample(self, point: Array) -> Sample:
        """Return the sample at `point`, projected onto the assumed equations."""
        return self.sampler.build_sample(self.spec, self.sizes, self._make_generator(point))

    def compute_values(self, point: Array) -> Bindings:
        """Return the values at `point`, which may violate the assumptions by round-off."""
        context = self.sampler.make_context(self.spec, self.sizes)
        list(self.sampler.sample_declarations(context, self._make_generator(point)))
        return context.sample.values

    def compute_scores(self, points: Array, tie_tolerance: float = 0) -> Scores:
        """Evaluate the claim at each row of `points`, which may have more columns than it needs."""
        screen, generator = Screen(len(points), tie_tolerance), self._make_generator(points)
        context = self.sampler.make_context(self.spec, self.sizes)
        context.batch_depth = 1
        context.run.consume_budget(_BATCH_COST + points.size / _LATENTS_PER_OPERATION)
        constraints, relations = [np.zeros((screen.point_count, 0))], list[Relation]()
        with screen.activate():
            assumptions = self.sampler.sample_declarations(context, generator)
            for assumption in chain.from_iterable(assumptions):
                was_undefined = screen.is_undefined.copy()
                constraints.append(screen.to_rows(_evaluate_constraint(context, assumption)))
                relations += [assumption.relation] * constraints[-1].shape[1]
                screen.is_undefined = was_undefined  # an assumption with no value is not met
            comparison = _evaluate_claim(context, self.claim)
            gaps, side_margins = _compute_margins(comparison, self.claim)
        gaps, side_margins, scales, distances = (
            screen.to_rows(np.atleast_2d(a))[:, 0]
            for a in (gaps, side_margins, comparison.scale, comparison.distance)
        )
        margins = [side_margins, gaps / scales / distances, gaps]
        squares = np.square([*screen.jump_distances, *screen.feature_distances])
        common_root = sum(np.square(screen.root_distances), 0 * gaps)
        table = np.arcsinh([*margins, common_root, *squares]).T
        scores = Scores(
            table,
            np.where(screen.is_invalid, np.nan, gaps),
            scales,
            np.hstack(constraints),
            relations,
            np.isin(range(generator.latent_count), generator.scale_indices),
            screen,
        )
        fallbacks = np.where(scores.violations > 0, _INFEASIBLE_OBJECTIVE, np.inf)[:, None]
        table[screen.is_invalid, : len(margins)] = np.nan  # a distance may lead to such a point
        np.copyto(table, fallbacks, where=np.isnan(table))
        return scores


def _evaluate_constraint(context: Context, assumption: Claim) -> Array:
    left, right = context.evaluate_sides(assumption.left, assumption.right)
    gap = compute_gap(left, assumption.relation, right)
    scales = 1 + _compute_norm(left) + _compute_norm(right)
    if assumption.relation is Relation.EQUAL:
        return (np.concatenate([gap.real, gap.imag], -1) if np.iscomplexobj(gap) else gap) / scales
    margins = compute_min_eigenvalues(np.nan_to_num(gap))
    if gap.ndim == 2 and not is_assumption_satisfied(context, assumption):
        raise UnsatisfiedAssumptionError
    return np.where(np.abs(margins) < ASSUMPTION_RTOL * _compute_norm(gap), 0, margins) / scales


def _evaluate_claim(context: Context, claim: Claim) -> _Comparison:
    """Return the sides or, for an optimum, the objective at the sample and at the claimed point."""
    if claim.left.op not in OPTIMA:
        left, right = context.evaluate_sides(claim.left, claim.right)
        scale = _estimate_terms(context, claim.left) + _estimate_terms(context, claim.right)
        return _Comparison(left, right, scale)
    objective, name = claim.left.args
    sampled, optimum = context.evaluate_sides(name, claim.right)
    left = context.evaluate(objective).data
    right = context.bind_values({name.text: Value(optimum)}).evaluate(objective).data
    # The plain margin would only lead a descent to the claimed optimum.
    distance = (_compute_norm(sampled - optimum) / (1 + _compute_norm(optimum))) ** 2
    scale = _estimate_terms(context, objective) + np.abs(right)
    return _Comparison(left, right, scale, distance / (1 + distance))


def _compute_margins(comparison: _Comparison, claim: Claim) -> tuple[Array, Array]:
    """Return the absolute margin, and the margin relative to the sides."""
    left, right = np.broadcast_arrays(comparison.left, comparison.right)
    is_finite = np.isfinite(left + right)
    if mark_or_reject(~is_finite):
        raise PrecisionError
    left, right = np.where(is_finite, left, 0), np.where(is_finite, right, 0)
    optimum_relation = Relation.GREATER_EQUAL if claim.left.op == "argmin" else Relation.LESS_EQUAL
    relation = optimum_relation if claim.left.op in OPTIMA else claim.relation
    magnitudes = _compute_norm(left) + _compute_norm(right)
    if relation is Relation.EQUAL:
        return -_compute_norm(left - right), -_compute_norm(left - right) / magnitudes
    gap = compute_gap(left, relation, right)
    is_round_off = _compute_norm(gap - adjoint(gap)) < SYMMETRY_RTOL * comparison.scale
    gap = np.where(is_round_off, (gap + adjoint(gap)) / 2, gap)
    gaps = compute_min_eigenvalues(gap)
    if gap.shape[-1] == 1 or claim.left.is_zero or claim.right.is_zero:
        return gaps, gaps / magnitudes
    return gaps, np.where(gaps > 0, _compute_whitened_margin(gap, left + right), gaps / magnitudes)


def _compute_whitened_margin(gap: Array, total: Array) -> Array:
    """Return the least eigenvalue of `gap` relative to `total` in the same direction.

    Relative to the largest entry, any ill-conditioned sample would seem to have a small margin.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(total)
    magnitudes = np.abs(eigenvalues)[..., None, :]
    floors = EXTREME_RTOL * magnitudes.max(axis=-1, keepdims=True)
    basis = eigenvectors / np.sqrt(np.where(floors, magnitudes + floors, 1))
    return np.linalg.eigvalsh(np.nan_to_num(adjoint(basis) @ gap @ basis))[..., :1, None]


def _estimate_terms(context: Context, node: Node) -> Array:
    """Return the magnitude that `node` would have if nothing cancelled in its sums and products."""
    if node.op in _NORM_PRESERVING_OPS:
        return _estimate_terms(context, node.args[0])
    if node.op == Op.ADD or node.op in _MULTILINEAR_OPS:
        first, *others = (_estimate_terms(context, arg) for arg in node.args)
        return sum(others, first) if node.op == Op.ADD else math.prod(others, start=first)
    return _compute_norm(context.evaluate(node).data)


def _compute_norm(a: Array) -> Array:
    return np.abs(a) if a.shape[-2:] == (1, 1) else np.linalg.matrix_norm(a, keepdims=True)
