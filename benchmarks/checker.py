"""The time that the checker takes for each step of the book."""

import time
from statistics import median

from tqdm import tqdm

from benchmarks.report import format_duration, format_table
from gausslib.proof.decision import decide_claim
from gausslib.proof.numeric.budget import make_text_budget
from tools.mutation_audit import BookStep, load_book_steps

MEDIAN_TARGET_SECONDS, INEQUALITY_TARGET_SECONDS = 0.02, 0.5


def measure_step_seconds(step: BookStep) -> float:
    """Return the processor time of one verdict, with its samples and its proof."""
    start = time.process_time()
    decide_claim(step.resolved, step.symbols, 0, step.wick, make_text_budget(1))
    return time.process_time() - start


def measure_checker() -> str:
    """Return the table of times. A step's time is the less of two passes over the book."""
    steps = load_book_steps()
    passes = [[*map(measure_step_seconds, tqdm(steps, "Steps", leave=False))] for _ in range(2)]
    seconds = [*map(min, *passes)]
    inequality_seconds = [t for t, s in zip(seconds, steps) if s.resolved.relation.is_inequality]
    measurements = [
        (f"Median of the book's {len(steps):,} steps", median(seconds), MEDIAN_TARGET_SECONDS),
        ("Median inequality", median(inequality_seconds), None),
        ("Slowest inequality", max(inequality_seconds), INEQUALITY_TARGET_SECONDS),
        ("Slowest step", max(seconds), None),
        ("All steps", sum(seconds), None),
    ]
    rows = [
        [name, format_duration(value), _format_target(value, target) if target else ""]
        for name, value, target in measurements
    ]
    return format_table(["Verdict on", "Time", "Target"], rows)


def _format_target(seconds: float, target: float) -> str:
    return f"{format_duration(target)}, {'met' if seconds <= target else '**missed**'}"


if __name__ == "__main__":
    print(measure_checker())
