"""Find the terms of a claim that may be lost in their sums, so that no sample tests them."""

import math
from collections.abc import Iterator
from contextlib import suppress

from ..language.builtins import OPTIMA
from ..language.tree import Claim, Node, Op
from .evaluator import EVALUATION_ERRORS, Evaluator
from .execution import SampleRunner
from .generators import BOUNDARY_SAMPLE_COUNT, Strategy
from .literals import select_value_arguments

AMPLIFICATION = 1e6  # exposes a term that is below the Monte Carlo error
_MIN_SHARE = 1e-9  # of a term in its sum
_SHARE_RTOL = 1e-3  # a term that perturbation changes by more is round-off


def find_small_terms(runner: SampleRunner, trees: list[Node]) -> Iterator[tuple[Node, float]]:
    """Yield each such term among `trees`, with a factor that would expose it."""
    if runner.coverage.uses_monte_carlo:
        yield from ((term, AMPLIFICATION) for term in _find_size_terms(trees, runner.size_names))
    if runner.claim.left.op not in OPTIMA and runner.claim.right.op != Op.DISTRIBUTION:
        yield from ((term, 1 / share) for term, share in _measure_small_shares(runner).items())


def _find_size_terms(trees: list[Node], size_names: list[str]) -> Iterator[Node]:
    """Yield the terms that use a size as a number, and so may vanish at small sizes."""
    for node in (node for tree in trees for node in _walk_values(tree)):
        for term in node.args if node.op == Op.ADD else ():
            parts = [*_walk_values(term)]
            if len(parts) > 2 and any(p.op == Op.NAME and p.text in size_names for p in parts):
                yield term


def _walk_values(node: Node) -> Iterator[Node]:
    yield node
    for arg in select_value_arguments(node):
        yield from _walk_values(arg)


def _measure_small_shares(runner: SampleRunner) -> dict[Node, float]:
    spec = runner.make_spec(Strategy.WELL_SCALED, BOUNDARY_SAMPLE_COUNT)._replace(max_size=2)
    with suppress(*EVALUATION_ERRORS):
        sample = runner.sampler.generate_sample(spec)
        shares = _measure_shares(runner.claim, Evaluator(sample))
        if small := {term: share for term, share in shares.items() if 0 < share < _MIN_SHARE}:
            perturbed = _measure_shares(runner.claim, Evaluator(sample, runner.sampler.rng))
            return {
                term: share
                for term, share in small.items()
                if math.isclose(perturbed.get(term, 0), share, rel_tol=_SHARE_RTOL)
            }
    return {}


def _measure_shares(claim: Claim, context: Evaluator) -> dict[Node, float]:
    context.run.term_shares = shares = dict[Node, float]()
    context.evaluate_sides(claim.left, claim.right)
    return shares
