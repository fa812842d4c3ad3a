"""The plan for testing one claim, derived from the traits of its functions and declarations."""

from typing import NamedTuple

from ..language.builtins import DISTRIBUTIONS, FUNCTIONS, OPTIMA, TYPES
from ..language.signatures import Degree, Evaluation, Structure
from ..language.symbol_table import FRACTIONAL_POWER, SymbolTable
from ..language.tree import Claim, Node, Op, Relation
from .functions import JUMP_OPS, RANK_OPS
from .generators import Strategy
from .sampler import Sampler

WELL_SCALED, WIDE_RANGE, EXTREME = Strategy.WELL_SCALED, Strategy.WIDE_RANGE, Strategy.EXTREME
SMALL_INTEGER, RANK_DEFICIENT = Strategy.SMALL_INTEGER, Strategy.RANK_DEFICIENT

# fmt: off
_SMOOTH_STRATEGIES = (WELL_SCALED, WELL_SCALED, WELL_SCALED, WELL_SCALED, SMALL_INTEGER,
                      WELL_SCALED, WIDE_RANGE, SMALL_INTEGER, EXTREME, WIDE_RANGE)
_NONSMOOTH_STRATEGIES = (WELL_SCALED, WELL_SCALED, WIDE_RANGE, SMALL_INTEGER, EXTREME,
                         WELL_SCALED, WIDE_RANGE, SMALL_INTEGER, WIDE_RANGE)
_RANK_STRATEGIES = (WELL_SCALED, WELL_SCALED, RANK_DEFICIENT, WELL_SCALED, RANK_DEFICIENT,
                    WIDE_RANGE, RANK_DEFICIENT)
# fmt: on

_NONSMOOTH_OPS = {op for op, spec in FUNCTIONS.items() if spec.is_nonsmooth} | {FRACTIONAL_POWER}
_INTEGRAL_OPS = {op for op, spec in FUNCTIONS.items() if spec.evaluation is Evaluation.INTEGRAL}
_ENTIRE_OPS = {Op.PI, Op.IMAGINARY_UNIT, "exp", "expm", "sin", "cos", "phi"}
_PARTIAL_OPS = {Op.INDEX, FRACTIONAL_POWER, "col"} | {
    op
    for op, spec in FUNCTIONS.items()
    if spec.degree is Degree.NONPOLYNOMIAL
    and op not in _ENTIRE_OPS
    and spec.evaluation not in (Evaluation.SIZES, Evaluation.EXPECTATION)
}
_RESTRICTED_OPS = {
    "N",
    "Gamma",
    "digamma",
    "Beta",
    "factorial",
    "binom",
    "chol",
    "log",
    "sqrt",
    "arcsin",
}
_SIGN_CHANGING_OPS = {Op.NEGATE, Op.DIVIDE, "log", "sin", "cos", "digamma"}
_NONSCALAR_OPS = {Op.DISTRIBUTION, Op.BLOCK, Op.IMAGINARY_UNIT, "I", "ones", "Int", "D"}
_INTEGER_TYPES = {name for name, spec in TYPES.items() if spec.is_integer} - {"size"}
_REAL_SCALAR_TYPES = {"real", "positive", "above", "between", "size", *_INTEGER_TYPES}
_SMOOTH_PROOF_COUNT = 3  # they include the extreme integers and ranks, and both signs


class SamplingPlan(NamedTuple):
    """Which samples a claim gets."""

    strategies: tuple[Strategy, ...]  # used cyclically
    min_count: int  # of passed samples
    target_count: int  # of samples, unless they exceed `TARGET_CLAIM_OPERATIONS`
    proof_count: int  # of passed samples, after which a proof ends the sampling
    is_smooth: bool  # an identity without kinks, branches or rank decisions
    needs_search: bool
    has_partial_functions: bool  # a proof assumes that they are defined, which sizes may prevent
    has_restricted_domain: bool  # an argument may leave its domain in a small region
    has_polynomial_functions: bool  # declared ones, so that their Gaussian expectations are exact
    has_rank_decisions: bool
    has_jumps: bool  # of an indicator, at a rank drop, or perhaps across a branch cut
    has_only_integers: bool
    has_only_real_scalars: bool  # and is an equation or an inequality between them
    has_equation: bool  # among the assumptions


def _has_restricted_domain(nodes: list[Node], symbols: SymbolTable) -> bool:
    """Return whether an argument whose values are restricted may leave them far from the origin."""
    restricted: list[Node] = []
    for node in nodes:
        if node.op == Op.DISTRIBUTION:
            restricted += node.args[DISTRIBUTIONS[node.text].has_moments :]
        elif node.op in _RESTRICTED_OPS and not node.simplifies_to_polynomial:
            restricted += node.args[2:] if node.op == "N" else node.args
        elif node.op == Op.POWER and not node.args[1].without_sign.text.isdigit():
            restricted.append(node.args[0])
    return bool(symbols.get_dependencies(*restricted).ops & _SIGN_CHANGING_OPS)


def make_sampling_plan(claim: Claim, sampler: Sampler) -> SamplingPlan:
    """Return the plan for `claim`, from the operations and statements on which it depends."""
    declarations, assumptions = sampler.declarations, sampler.assumptions
    symbols = sampler.symbols
    dependencies = symbols.get_dependencies(*claim.nodes)
    names, ops = dependencies.names, dependencies.ops
    trees = (*claim.nodes, *(d.body for d in symbols.get_declarations(names)))
    nodes = [node for tree in trees for node in tree.walk()]
    has_divisors = any(n.op == Op.DIVIDE and n.args[1].op != Op.NUMBER for n in nodes)
    needs_search = claim.relation.is_inequality or claim.left.op in OPTIMA
    # The solution set of an assumed equation may have components far from each other.
    has_equation = any(assumption.relation is Relation.EQUAL for assumption in assumptions)
    is_smooth = not (needs_search or has_equation or ops & (_NONSMOOTH_OPS | RANK_OPS))
    distributions = [DISTRIBUTIONS[d.body.text] for d in declarations if d.is_random]
    may_diverge = bool(ops & _INTEGRAL_OPS) or any(d.is_approximate for d in distributions)
    has_families = any(d.is_family for d in declarations)
    has_functions = any(
        d.parameters and not d.is_family and TYPES[d.type_name].structure is not Structure.DENSITY
        for d in declarations
    )
    strategies: tuple[Strategy, ...]
    if not is_smooth:
        strategies = _RANK_STRATEGIES if ops & RANK_OPS else _NONSMOOTH_STRATEGIES
        min_count, target_count = 16, 63
    elif may_diverge:
        strategies, min_count, target_count = _NONSMOOTH_STRATEGIES, 6, 36
    else:
        strategies, min_count = _SMOOTH_STRATEGIES, 6
        target_count = 24 if ops & _INTEGER_TYPES else 10
    return SamplingPlan(
        strategies,
        min_count,
        target_count,
        target_count if may_diverge else _SMOOTH_PROOF_COUNT if is_smooth else min_count,
        is_smooth,
        needs_search=needs_search,
        has_partial_functions=has_families or has_divisors or bool(ops & _PARTIAL_OPS),
        has_restricted_domain=_has_restricted_domain(nodes, symbols),
        has_polynomial_functions=has_functions and any(d.has_moments for d in distributions),
        has_equation=has_equation,
        has_jumps=bool(ops & JUMP_OPS),
        has_rank_decisions=bool(ops & RANK_OPS),
        has_only_real_scalars=not (claim.varying_symbols or ops & (_NONSCALAR_OPS | OPTIMA))
        and all(d.type_name in _REAL_SCALAR_TYPES and not d.parameters for d in declarations),
        has_only_integers=all(d.is_size or d.type_name in _INTEGER_TYPES for d in declarations),
    )
