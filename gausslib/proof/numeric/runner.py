"""The randomized test driver: choose the samples of a claim, and decide its verdict.

A claim is tested on random samples, then at particular sizes and values, and is then searched
for a counterexample. A pass that is not a proof must then be sensitive to
the claim's constants.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ..language.errors import CHECKED, INCONCLUSIVE, PROVED, WRONG, ResourceLimitError
from ..language.symbol_table import SymbolTable
from ..language.tree import Claim, Op
from . import probes, thresholds
from .budget import OperationBudget, make_claim_budget
from .consequences import derive_equations
from .execution import SampleRunner, VerdictError
from .integration import PIECEWISE_OPS
from .literals import MAX_ORDINARY_VALUE
from .search.driver import search_counterexamples
from .sensitivity import VariantTest, find_insensitivity
from .status import ProofStatus, SampleStatus


class VerificationResult(NamedTuple):
    """The verdict on a claim, with its counterexample, its reason or what it covered."""

    verdict: str
    message: str
    has_matrix_sides: bool = False


def verify_claim(
    claim: Claim,
    symbols: SymbolTable,
    seed: int,
    sample_multiplier: int = 1,
    prove: Callable[[], ProofStatus] = lambda: ProofStatus.NONE,
    text_budget: OperationBudget | None = None,
) -> VerificationResult:
    """Test `claim` on random samples, and return its verdict.

    `prove` attempts an exact proof. It is called at most once, after the minimum number of
    samples has passed, and a proof can end the sampling early. `sample_multiplier` multiplies
    the number of samples and enlarges their sizes. The operations are charged to `text_budget`,
    which the claims of one text share.
    """
    text_budget = text_budget or OperationBudget(thresholds.MAX_TEXT_OPERATIONS * sample_multiplier)
    budget = make_claim_budget(text_budget, sample_multiplier)

    def test_variant(variant: Claim, variant_symbols: SymbolTable) -> SampleStatus:
        variant_budget = OperationBudget(budget.remaining, budget.message)
        variant_runner = SampleRunner(
            variant, variant_symbols, seed, variant_budget, sample_multiplier
        )
        variant_runner.shrinks_counterexamples = False
        try:
            _run_variant_samples(variant_runner)
            status = SampleStatus.PASSED
        except VerdictError as error:
            status = error.status
        except ResourceLimitError:
            status = SampleStatus.INCONCLUSIVE
        budget.consume_operations(variant_budget.count)
        return status

    with np.errstate(all="ignore"):  # `validate_range` tests values instead
        runner = SampleRunner(claim, symbols, seed, budget, sample_multiplier)
        try:
            verdict, message = _run_all_tests(runner, prove, test_variant)
        except VerdictError as error:
            verdict, message = WRONG if error.status.is_wrong else INCONCLUSIVE, error.message
        except ResourceLimitError as error:
            verdict, message = INCONCLUSIVE, f"too large to check: {error}"
    text_budget.count += budget.count
    return VerificationResult(verdict, message, runner.tester.has_matrix_sides)


def find_counterexample(
    claim: Claim, symbols: SymbolTable, seed: int, text_budget: OperationBudget
) -> str:
    """Return a counterexample that the random samples or the search confirm, or an empty string."""
    budget, message = make_claim_budget(text_budget, 1), ""
    with np.errstate(all="ignore"), suppress(ResourceLimitError):
        runner = SampleRunner(claim, symbols, seed, budget, 1)
        try:
            runner.run_random_samples()
            probes.run_large_size_samples(runner, thresholds.LARGE_SIZES)
            if runner.plan.needs_search:
                search_counterexamples(runner, thresholds.SEARCH_OPERATIONS / 2)
        except VerdictError as error:
            message = error.message if error.status.is_wrong else ""
    text_budget.count += budget.count
    return message


def _run_all_tests(
    runner: SampleRunner, prove: Callable[[], ProofStatus], test_variant: VariantTest
) -> tuple[str, str]:
    proof = runner.run_random_samples(prove)
    if proof is ProofStatus.COMPLETE and runner.plan.is_smooth:
        _run_small_size_probes(runner, is_proved=True)
    else:
        _run_probes(runner, is_proved=bool(proof))
        _run_search(runner, is_proved=bool(proof))
    if name := runner.tester.excluding_name:
        return INCONCLUSIVE, f"fails only where {name} can have no value; exclude that with assume"
    if proof is ProofStatus.COMPLETE:
        return PROVED, "holds for all sizes, by exact algebra"
    if runner.plan.has_only_real_scalars:
        from .tails import run_tail_samples  # mpmath is slow to import

        run_tail_samples(runner)
    if proof:
        coverage = runner.coverage.describe_pass(runner.size_names)
        return CHECKED, f"{coverage}, and by exact algebra wherever both sides are defined"
    if not runner.plan.is_smooth:
        _search_consequences(runner)
    if runner.plan.has_polynomial_functions:
        probes.run_transcendental_samples(runner)
    for name in runner.size_names:
        probes.require_size_coverage(runner, name)
    if reason := find_insensitivity(runner, test_variant):
        return INCONCLUSIVE, reason
    return CHECKED, runner.coverage.describe_pass(runner.size_names)


def _run_variant_samples(runner: SampleRunner) -> None:
    """Test a variant of a claim. A changed identity fails at almost all values, if at any."""
    if not runner.plan.needs_search:
        runner.plan = runner.plan._replace(target_count=runner.plan.min_count)
    runner.run_random_samples()
    if runner.plan.needs_search or runner.tester.ops & PIECEWISE_OPS:
        _run_probes(runner, is_proved=False)
    if runner.plan.needs_search:
        _run_search(runner, is_proved=False)
    for name in runner.size_names:
        probes.require_size_coverage(runner, name)


def _run_small_size_probes(runner: SampleRunner, is_proved: bool) -> None:
    if not is_proved or runner.plan.has_partial_functions:
        probes.run_unit_and_equal_size_samples(runner)
        probes.run_corner_samples(runner)


def _run_probes(runner: SampleRunner, is_proved: bool) -> None:
    """Run the particular samples that the claim's plan and cost allow.

    After a proof only definedness is in question, so fewer are needed.
    """
    plan, sample_cost = runner.plan, runner.sample_cost
    is_affordable = sample_cost < thresholds.MAX_PROBE_SAMPLE_COST
    _run_small_size_probes(runner, is_proved)
    if (plan.needs_search or is_affordable) and (not is_proved or plan.has_partial_functions):
        probes.run_large_size_samples(runner, thresholds.LARGE_SIZES[1 if is_proved else 0 :])
    if is_affordable and not plan.is_smooth:
        probes.run_constant_samples(runner)
    if is_affordable and not (is_proved and plan.is_smooth):
        probes.run_literal_samples(runner)
    if plan.has_only_integers and not is_proved:
        probes.run_integer_samples(runner)
    has_size_limit = (
        plan.has_partial_functions and runner.sampler.max_size_literal > MAX_ORDINARY_VALUE
    )
    is_plain = is_proved or plan.is_smooth
    if sample_cost < thresholds.MAX_SWEEP_SAMPLE_COST and (has_size_limit or not is_proved):
        sequence_count = 1 if is_plain and not has_size_limit else None
        probes.run_size_sweep(runner, thresholds.SWEPT_SIZES[:sequence_count])
    if not is_plain:
        if is_affordable or plan.has_equation:  # a patterned sample is not projected
            probes.run_structured_samples(runner)
        if runner.claim.relation.is_inequality and is_affordable:
            probes.require_settled_margin(runner)


def _search_consequences(runner: SampleRunner) -> None:
    """Search the equations that stand for a distribution, a constant or an equality case."""
    for equation, symbols in derive_equations(runner.claim, runner.sampler):
        seed = int(runner.sampler.rng.integers(2**32))
        other = SampleRunner(equation, symbols, seed, runner.budget, runner.multiplier)
        other.shrinks_counterexamples = False
        try:
            search_counterexamples(other, runner.multiplier * thresholds.CONSEQUENCE_OPERATIONS)
        except VerdictError as error:
            if error.status is not SampleStatus.INCONCLUSIVE:  # the equation may be unsupported
                message = f"it implies an equation that does not pass: {error.message}"
                raise VerdictError(SampleStatus.UNCONFIRMED, message) from None


def _run_search(runner: SampleRunner, is_proved: bool) -> None:
    """Search with as many operations as the kind of the claim warrants."""
    claim, plan = runner.claim, runner.plan
    if claim.varying_symbols or claim.right.op == Op.DISTRIBUTION:
        return
    if plan.is_smooth:
        operation_count = thresholds.DOMAIN_SEARCH_OPERATIONS * plan.has_restricted_domain
    elif is_proved:  # only definedness is in question
        may_be_undefined = plan.has_restricted_domain or bool(runner.tester.ops & PIECEWISE_OPS)
        operation_count = thresholds.SEARCH_OPERATIONS // 2 * may_be_undefined
    else:
        is_costly = runner.budget.count > thresholds.COSTLY_SEARCH_OPERATIONS
        is_full = (plan.needs_search or plan.has_jumps) and not is_costly
        operation_count = thresholds.SEARCH_OPERATIONS // (1 if is_full else 2)
    if operation_count:
        search_counterexamples(runner, runner.multiplier * operation_count)
