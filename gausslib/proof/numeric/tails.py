"""Test a claim in real scalars beyond the range and the precision of floating point.

Each symbol in turn, and then all together, approach the ends of their types. Interval arithmetic
decides each point, so a counterexample needs no confirmation.
"""

import itertools
from collections.abc import Iterator
from contextlib import suppress

from ..language.errors import DomainError, PrecisionError, UnsupportedOperationError
from ..language.tree import Claim, Declaration, Relation
from .declarations import is_integer_symbol
from .execution import SampleRunner, VerdictError
from .intervals import DIGIT_COUNT, Interval, IntervalEvaluator, format_interval, iv, mp
from .status import SampleStatus
from .thresholds import TAIL_OPERATIONS
from .tolerance import describe_domain_error
from .unused_declarations import find_unused_restrictions

# The decimal exponents of the distance from the lower end of a type, in the order of testing.
_EXPONENTS = (0, 3, -10, 20, -30, 2, 1000, -1000, 5, -4, 10, -16, 1, 70, 10**5, 10**12, -(10**12))


def run_tail_samples(runner: SampleRunner) -> None:
    """Raise `VerdictError` at the first point where the claim certainly fails."""
    limit = runner.multiplier * TAIL_OPERATIONS
    with runner.budget.limit_optional_work(limit), suppress(UnsupportedOperationError):
        for distances in _generate_distances(runner):
            with suppress(PrecisionError, ArithmeticError):
                _test_point(runner, distances)


def _generate_distances(runner: SampleRunner) -> Iterator[dict[str, str]]:
    """Yield a decimal number for each symbol. Its sign matters only to a `real` one."""
    declarations, rng = runner.sampler.declarations, runner.sampler.rng
    names = [declaration.names[0] for declaration in declarations]
    signs = ("", "-") if any(d.type_name == "real" for d in declarations) else ("",)
    groups = dict.fromkeys([*((name,) for name in names), tuple(names)])
    for exponent, group, sign in itertools.product(_EXPONENTS if names else [0], groups, signs):
        moderate = {name: f"{rng.uniform(0.3, 1):.2f}" for name in names}
        yield moderate | dict.fromkeys(group, f"{sign}1e{exponent}")


def _select_value(context: IntervalEvaluator, declaration: Declaration, text: str) -> Interval:
    """Return a point of the declared type, which nears an end as `text` tends to 0 or infinity."""
    if declaration.type_name == "real":
        return iv.mpf(text).mid
    bounds, distance = [*map(context.evaluate, declaration.body.args)], abs(iv.mpf(text))
    is_integer = is_integer_symbol(declaration)
    if declaration.type_name in ("positive", "size", "index"):
        bounds.insert(0, iv.mpf(int(is_integer)))
    low, high = [*bounds, iv.inf][:2]
    if not abs(low).b < iv.inf:
        raise PrecisionError
    fraction = distance / 2 if distance <= 1 else 1 - 1 / (2 * distance)
    value = (low + (distance if high == iv.inf else (high - low) * fraction)).mid
    if is_integer:
        value = iv.mpf(mp.nint(mp.mpf(value)))
    if not (low.b <= value <= high.a if is_integer else low.b < value < high.a):
        raise PrecisionError
    return value


def _evaluate_gap(context: IntervalEvaluator, claim: Claim) -> Interval:
    gap = context.evaluate(claim.left) - context.evaluate(claim.right)
    return (
        -abs(gap) if claim.relation is Relation.EQUAL else -gap if claim.relation.is_less else gap
    )


def _test_point(runner: SampleRunner, distances: dict[str, str]) -> None:
    claim, sampler = runner.claim, runner.sampler
    context = IntervalEvaluator(sampler.symbols, runner.budget)
    try:
        for declaration in sampler.declarations:
            name = declaration.names[0]
            context.values[name] = _select_value(context, declaration, distances[name])
        for assumption in sampler.assumptions:
            gap = _evaluate_gap(context, assumption)
            if not (gap.a > 0 if assumption.relation.is_strict else gap.a >= 0):
                return
    except DomainError:
        return
    try:
        gap = _evaluate_gap(context, claim)
    except DomainError as error:
        message = describe_domain_error(error, _format_point(context, " with "))
        raise VerdictError(SampleStatus.UNDEFINED, message) from None
    if gap.b < 0:
        difference = format_interval(context.evaluate(claim.left) - context.evaluate(claim.right))
        point = _format_point(context, "with ")
        message = f"{point}{', ' * bool(point)}the left side minus the right is {difference}"
        is_allowed = not find_unused_restrictions(sampler)
        raise VerdictError(SampleStatus.FAILED if is_allowed else SampleStatus.UNCONFIRMED, message)


def _format_point(context: IntervalEvaluator, prefix: str) -> str:
    pairs = [
        f"{name} = {format_interval(x, DIGIT_COUNT - 10)}" for name, x in context.values.items()
    ]
    return prefix + ", ".join(pairs) if pairs else ""
