"""Time gausslib beside its baselines, and compare their results."""

import argparse
import re
import sys
import warnings
from typing import NamedTuple

import numba
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from benchmarks import distributions, estimation, hard_inputs, kalman, moments, regression, startup  # noqa: F401
from benchmarks.accuracy import write_accuracy_table
from benchmarks.checker import measure_checker
from benchmarks.harness import (
    CASES,
    NUMPY_BASELINE,
    Case,
    Timing,
    measure_peak_bytes,
    measure_seconds,
    run_benchmark,
)
from benchmarks.report import (
    DOCS_PATH,
    PREAMBLE,
    RESULTS_PATH,
    format_duration,
    format_machine_table,
    format_number,
    format_sections,
    format_table,
    replace_generated_block,
)
from tests.helpers.support import load_hard_cases

AGREEMENT_RTOL = 1e-7
IMPORT_TARGET = 2
NUMPY_TARGET, NUMPY_TARGET_MIN_DIM = 0.33, 100  # against an unchecked formula
HEADLINE_JOBS = re.compile(
    r"Gaussian and one logpdf|Gaussian.logpdf, d = 3|Gaussian.condition on a kernel matrix"
    r"|Gaussian.constrain, .*|Gaussian.observe, .*one variance|GaussianBatch.logpdf, d = (4|30)"
    r"|truncated_moments|product_moment, zero mean|OnlineFilter, fixed, .*"
    r"|StateSpace.(filter|smooth), varying, state (4|50)"
)
HARD_INPUT_LEGEND = (
    "The inputs are in `tests/cases/hard_inputs.json`. They were chosen because they are hard, so "
    "they do not show how often a peer fails in ordinary use. **right**: within the tolerance, or "
    "invalid input is rejected. **raises**: valid input is rejected. **wrong**: outside the "
    "tolerance, or invalid input gets an answer."
)


class Row(NamedTuple):
    """One job at one size."""

    job: str
    size: str
    target: float | None
    timing: Timing

    @property
    def ratio(self) -> float:
        return self.timing.baseline_seconds / self.timing.candidate_seconds


def measure_case(case: Case) -> tuple[list[Row], list[str]]:
    """Return a case's timings, and its row of the table of growth and memory."""
    rows = []
    for size, target in case.targets.items():
        benchmark = case.prepare(size)
        is_large = case.unit == "d" and size >= NUMPY_TARGET_MIN_DIM
        if not target and is_large and NUMPY_BASELINE in benchmark.baselines:
            target = NUMPY_TARGET
        rows.append(Row(case.name, f"{case.unit} = {size:,}", target, run_benchmark(benchmark)))
    timing = rows[-1].timing
    calls = benchmark.candidate, benchmark.baselines[timing.baseline_name]
    peak_megabytes = [format_number(measure_peak_bytes(call) / 1e6) for call in calls]
    scaled_call = case.prepare(case.scaling_size).candidate
    (scaled_seconds,) = measure_seconds([scaled_call])
    peak_megabytes.append(format_number(measure_peak_bytes(scaled_call) / 1e6))
    sizes = f"{case.unit} = {size:,} → {case.scaling_size:,}"
    growth = format_number(scaled_seconds / timing.candidate_seconds)
    return rows, [case.name, sizes, format_duration(scaled_seconds), growth, *peak_megabytes]


def format_speed_table(rows: list[Row]) -> str:
    def format_cells(row: Row) -> list[str]:
        candidate_seconds, baseline_seconds, baseline_name, difference = row.timing
        status = "met" if row.ratio >= (row.target or 0) else "**missed**"
        target = f"{row.target:g}, {status}" if row.target else ""
        times = format_duration(candidate_seconds), baseline_name, format_duration(baseline_seconds)
        return [row.job, row.size, *times, format_number(row.ratio), target, f"{difference:.0e}"]

    header = ["Job", "Size", "gausslib", "Fastest peer", "Its time", "Ratio", "Target"]
    return format_table([*header, "Difference"], map(format_cells, rows))


def measure_startup() -> str:
    """Return the tables of import times and first-call times."""
    candidate, baseline = startup.measure_import_seconds()
    ratio = format_number(baseline / candidate)
    import_rows = [[format_duration(candidate), format_duration(baseline), ratio, IMPORT_TARGET]]
    call_rows = [
        [name, *map(format_duration, startup.measure_first_call_seconds(statement))]
        for name, statement in tqdm(startup.FIRST_CALLS.items(), "First calls", leave=False)
    ]
    return (
        format_table(
            ["`from gausslib import *`", "`import scipy.stats`", "Ratio", "Target"], import_rows
        )
        + "\n\n"
        + format_table(["First call", "Empty compile cache", "Filled cache"], call_rows)
    )


def run_hard_inputs() -> str:
    """Return one table for each operation: the result of each solver on each hard input."""
    tables = [HARD_INPUT_LEGEND]
    for op, (fields, solvers) in tqdm(hard_inputs.SOLVERS.items(), "Hard inputs", leave=False):
        rows = [
            [case["id"], *(hard_inputs.classify_result(case, fields, s) for s in solvers.values())]
            for case in (parameter.values[0] for parameter in load_hard_cases(op))
        ]
        tables.append(format_table(["Input", *solvers], rows))
    return "\n\n".join(tables)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    group = parser.add_mutually_exclusive_group()
    group.add_argument("name", nargs="?", help="time only the jobs whose name contains this text")
    group.add_argument(
        "--write", action="store_true", help="update results.md and the docs' tables"
    )
    arguments = parser.parse_args()
    cases = [case for case in CASES if (arguments.name or "").lower() in case.name.lower()]
    if not cases:
        parser.error(f"no job's name contains {arguments.name!r}")

    warnings.simplefilter("ignore")  # the baselines warn on the hard inputs
    numba.set_num_threads(1)  # The Walrus runs on these threads
    with threadpool_limits(1):
        timings, growth_rows = zip(*map(measure_case, tqdm(cases, "Timing", leave=False)))
    rows = [row for case_rows in timings for row in case_rows]
    faster_rows = [row for row in rows if not row.target and row.ratio >= 1]
    slower_rows = [row for row in rows if not row.target and row.ratio < 1]
    header = ["Job", "Size", "Time at the larger", "Growth"]
    header += ["Peak MB", "Peer's peak MB", "Peak MB at the larger"]
    sections = {
        "Machine": format_machine_table(),
        "Jobs with a target": format_speed_table([row for row in rows if row.target]),
        "Other jobs where gausslib is faster": format_speed_table(faster_rows),
        "Other jobs where a peer is faster": format_speed_table(slower_rows),
        "Growth and memory": format_table(header, growth_rows),
    }
    if not arguments.name:
        sections["The checker"] = measure_checker()
        sections |= {"Import and first call": measure_startup(), "Hard inputs": run_hard_inputs()}
    report = format_sections(sections)
    print(report)

    mismatches = [
        f"{row.job} ({row.size})" for row in rows if not row.timing.difference <= AGREEMENT_RTOL
    ]
    if mismatches:
        sys.exit(f"Results differ by more than {AGREEMENT_RTOL:g}: {'; '.join(mismatches)}")
    if arguments.write:
        RESULTS_PATH.write_text(PREAMBLE + report, encoding="utf-8")
        headline_rows = [
            case_rows[-1] for case_rows in timings if HEADLINE_JOBS.fullmatch(case_rows[0].job)
        ]
        replace_generated_block(DOCS_PATH / "performance.md", format_speed_table(headline_rows))
        write_accuracy_table()


if __name__ == "__main__":
    main()
