"""The verdict on one claim: the numeric check and the exact prover, under one budget."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from .domain.definedness import is_claim_defined
from .domain.terms import TermTable
from .exact.prover import MAX_OPERATIONS, format_difference, prove_claim
from .exact.tensor.budget import Budget
from .language.analyzer import Analyzer
from .language.errors import CHECKED, INCONCLUSIVE, PROVED, WRONG, SourceError
from .language.parser import parse_expression
from .language.tree import Claim, Node, Op, Relation
from .numeric.budget import OperationBudget
from .numeric.runner import VerificationResult, find_counterexample, verify_claim
from .numeric.status import ProofStatus

_PROVER_OPERATION_RATIO = 4  # prover operations that take as long as one numeric operation
_MIN_PROVER_OPERATIONS = 5000  # for each claim, after the budget of the text is exhausted

_DERIVATIVE_REPAIRS: dict[str, Callable[[Node], Node]] = {
    "the step holds with grad in place of D": lambda node: replace(node, op="grad"),
    "the step holds with D(...).T in place of D(...)": lambda node: Node(Op.TRANSPOSE, (node,)),
}


def decide_claim(
    claim: Claim, symbols: Analyzer, seed: int, wick: bool, text_budget: OperationBudget
) -> VerificationResult:
    return ClaimDecider(claim, symbols, wick).decide_verdict(seed, text_budget)


class ClaimDecider:
    """Decides one claim. The exact algebra is the same for every seed, so it runs at most once."""

    def __init__(self, claim: Claim, symbols: Analyzer, wick: bool) -> None:
        self.claim, self.symbols, self.wick = claim, symbols, wick
        self._proofs: dict[Claim, ProofStatus] = {}
        self._differences: list[tuple[str, Claim]] | None = None

    def decide_verdict(self, seed: int, text_budget: OperationBudget) -> VerificationResult:
        """Return the verdict on the claim, and charge all operations to `text_budget`."""
        claim, symbols = self.claim, self.symbols
        affordable = max(_MIN_PROVER_OPERATIONS, _PROVER_OPERATION_RATIO * text_budget.remaining)
        proof_budget, difference_budget = (
            Budget(min(limit, affordable)) for limit in (MAX_OPERATIONS, MAX_OPERATIONS // 2)
        )

        def prove(variant: Claim) -> ProofStatus:
            if variant not in self._proofs:
                self._proofs[variant] = attempt_proof(variant, symbols, self.wick, proof_budget)
            return self._proofs[variant]

        def verify(variant: Claim) -> VerificationResult:
            return verify_claim(variant, symbols, seed, 1, partial(prove, variant), text_budget)

        result = verify(claim)
        if result.verdict in (CHECKED, INCONCLUSIVE):
            if self._differences is None:
                self._differences = [*_subtract_sides(claim, symbols, self.wick, difference_budget)]
            for text, reduced_claim in self._differences:
                if counterexample := find_counterexample(reduced_claim, symbols, seed, text_budget):
                    message = f"the left side minus the right is {text}; comparing that with 0: "
                    result = result._replace(verdict=WRONG, message=message + counterexample)
        if result.verdict in (WRONG, INCONCLUSIVE):
            for hint, repaired_claim in _repair_derivatives(claim):
                if verify(repaired_claim).verdict in (PROVED, CHECKED):
                    result = result._replace(message=f"{result.message}; {hint}")
                    break
        prover_count = proof_budget.count + difference_budget.count
        text_budget.count += prover_count / _PROVER_OPERATION_RATIO
        return result


def attempt_proof(claim: Claim, symbols: Analyzer, wick: bool, budget: Budget) -> ProofStatus:
    """Compare the sides by exact algebra and, if they are equal, analyse their domains."""
    if not prove_claim(claim, symbols, wick, budget):
        return ProofStatus.NONE
    is_defined = is_claim_defined(claim, symbols, table := TermTable())
    budget.count += table.operation_count
    return ProofStatus.COMPLETE if is_defined else ProofStatus.WHERE_DEFINED


def _subtract_sides(
    claim: Claim, symbols: Analyzer, wick: bool, budget: Budget
) -> Iterator[tuple[str, Claim]]:
    """Yield the polynomial left - right, if terms cancel in it, and the claim as one about it.

    Large terms on both sides can hide a small one from floating point, but not from this claim.
    """
    if claim.equal_if or not (text := format_difference(claim, symbols, wick, budget)):
        return
    with suppress(SourceError):
        difference = symbols.resolve_expression(parse_expression(text))
        both_sides = Node(Op.ADD, (claim.left, Node(Op.NEGATE, (claim.right,))))
        if prove_claim(Claim(both_sides, Relation.EQUAL, difference, 1), symbols, wick, budget):
            # The cancelled symbols stay, since their declarations can restrict the others.
            zero, sides = Node(Op.NUMBER, text="0"), (claim.left, claim.right)
            products = (Node(Op.MULTIPLY, (zero, side)) for side in sides if not side.is_zero)
            yield text, replace(claim, left=difference, right=Node(Op.ADD, tuple(products)))


def _repair_derivatives(claim: Claim) -> Iterator[tuple[str, Claim]]:
    """Yield `claim` with its derivatives in each other layout convention, and the hint for it."""

    def rewrite_tree(node: Node, repair: Callable[[Node], Node]) -> Node:
        if node.op == "D":
            return repair(node)
        args = tuple(rewrite_tree(arg, repair) for arg in node.args)
        return node if args == node.args else replace(node, args=args)

    for hint, repair in _DERIVATIVE_REPAIRS.items():
        left, right = rewrite_tree(claim.left, repair), rewrite_tree(claim.right, repair)
        if (left, right) != (claim.left, claim.right):
            yield hint, replace(claim, left=left, right=right)
