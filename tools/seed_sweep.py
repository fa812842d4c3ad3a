"""Check every step of the book on a range of seeds, and list those that do not pass.

With --cases, check instead the labelled claims in tests/cases. No false claim may be proved, no
true one may be called wrong, and a required false claim may not pass. Claims marked as known
faults are only counted.
"""

import argparse
import json
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from gausslib.proof import Proof
from gausslib.proof.decision import ClaimDecider
from gausslib.proof.language.errors import CHECKED, PROVED, WRONG
from gausslib.proof.numeric.budget import make_text_budget
from tools.mutation_audit import load_book_steps

CASES_DIRECTORY = Path(__file__).parent.parent / "tests/cases"
CASE_FILES = ("soundness.json", "adversarial.json", "review.json")

Case = dict[str, Any]


class SweepResult(NamedTuple):
    """The outcome of one step or labelled claim on all seeds."""

    group: str
    is_ideal: bool  # whether it passed on every seed if true, and on none if false
    errors: list[str]
    seconds: float  # of processor time, for each seed


def load_cases(*file_names: str) -> list[Case]:
    texts = ((CASES_DIRECTORY / name).read_text(encoding="utf-8") for name in file_names)
    return [case for text in texts for case in json.loads(text)]


def sweep_step(index: int, seeds: range) -> SweepResult:
    """Check step `index` of the book."""
    step, start = load_book_steps()[index], time.process_time()
    claim = step.resolved
    decider = ClaimDecider(claim, step.symbols, step.wick)
    results = {seed: decider.decide_verdict(seed, make_text_budget(1)) for seed in seeds}
    errors = [
        f"{step.chapter}, step {index}: {step.source}  [seed {seed}: {verdict}: {message}]"
        for seed, (verdict, message, _) in results.items()
        if verdict not in (PROVED, CHECKED)
    ]
    group = "inequalities" if claim.relation.is_inequality else "other steps"
    return SweepResult(group, not errors, errors, (time.process_time() - start) / len(seeds))


def sweep_case(case: Case, seeds: range) -> SweepResult:
    """Check one labelled claim."""
    proof, start = Proof(case["declarations"]), time.process_time()
    steps = {seed: proof.check(case["line"], seed=seed).steps[0] for seed in seeds}
    forbidden = [WRONG] if case["true"] else [PROVED, CHECKED] if case["required"] else [PROVED]
    errors = [
        f"{case['id']}: {case['line']}  [seed {seed}: {step.verdict}: {step.message}]"
        for seed, step in steps.items()
        if step.verdict in forbidden
    ]
    group = "true" if case["true"] else "false, required" if case["required"] else "false, other"
    if case.get("known_fault"):
        group, errors = "known faults", []
    is_ideal = all(step.ok == case["true"] for step in steps.values())
    return SweepResult(group, is_ideal, errors, (time.process_time() - start) / len(seeds))


def main() -> bool:
    parser = argparse.ArgumentParser(prog="python book.py seeds", description=__doc__)
    parser.add_argument("chapters", nargs="*", help="names such as conditioning (default: all)")
    parser.add_argument("--first", type=int, default=0, help="the first seed (default: 0)")
    parser.add_argument("--count", type=int, default=100, help="number of seeds (default: 100)")
    parser.add_argument(
        "--cases", nargs="*", choices=CASE_FILES, help="check labelled claims instead"
    )
    parser.add_argument("--jobs", type=int, help="number of processes (default: one for each core)")
    options = parser.parse_args()
    if options.first < 0 or options.count < 1:
        parser.error(
            f"expected --first >= 0 and --count >= 1, got {options.first}, {options.count}"
        )
    items: list[Any]
    has_cases = options.cases is not None
    if has_cases:
        items = load_cases(*(options.cases or CASE_FILES))
    else:
        chapters = [step.chapter for step in load_book_steps()]
        if unknown := set(options.chapters) - set(chapters):
            parser.error(f"no steps in {', '.join(sorted(unknown))}")
        items = [i for i, name in enumerate(chapters) if name in (options.chapters or chapters)]
    seeds = range(options.first, options.first + options.count)
    results = []
    with ProcessPoolExecutor(options.jobs) as pool:
        sweep = sweep_case if has_cases else sweep_step
        for result in pool.map(sweep, items, [seeds] * len(items)):
            results.append(result)
            print(f"\r{len(results)} of {len(items)}", end="", file=sys.stderr, flush=True)
            for error in result.errors:
                print(f"\n{error}", flush=True)
    print(file=sys.stderr)
    for group, count in sorted(Counter(result.group for result in results).items()):
        members = [result for result in results if result.group == group]
        seconds = [result.seconds for result in members]
        print(
            f"{group}: {sum(result.is_ideal for result in members)} of {count} always right; "
            f"seconds for each seed: median {median(seconds):.3f}, maximum {max(seconds):.2f}, "
            f"total {sum(seconds):.0f}"
        )
    return any(result.errors for result in results)


if __name__ == "__main__":
    sys.exit(main())
