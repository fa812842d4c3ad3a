"""Mutate every step of the book, and count the mutants that the checker kills.

A mutant that survives should be one that is still true, such as a symmetric matrix transposed.
Each is tested again with ten times the samples and larger sizes, and must pass again. The exact
prover sees every mutant too, with the numeric check off, and must prove none that is false.
"""

import argparse
import ast
import random
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple, cast

import nbformat

from gausslib.proof import Proof
from gausslib.proof.checker import resolve_statements
from gausslib.proof.decision import attempt_proof
from gausslib.proof.exact.prover import MAX_OPERATIONS, prove_claim
from gausslib.proof.exact.tensor.budget import Budget
from gausslib.proof.language.analyzer import Analyzer
from gausslib.proof.language.errors import CHECKED, PROVED, WRONG, SourceError
from gausslib.proof.language.parser import parse_statements
from gausslib.proof.language.tree import Claim, Node
from gausslib.proof.numeric.runner import verify_claim
from gausslib.proof.printing.layout import Row

CHAPTERS = Path(__file__).parent.parent / "chapters"
KINDS = ("sign", "transpose", "conjugate", "inverse", "order", "constant", "symbol")
REMOVAL_KINDS = {"-": "sign", ".T": "transpose", ".H": "transpose", "conj": "conjugate"}
REMOVAL_KINDS |= {"inv": "inverse", "pinv": "inverse"}
SCALARS = {"real", "positive", "above", "between", "size", "integer", "index", "complex"}
COMPLEX = {"complex", "cvector", "cmatrix", "unitary", "hermitian", "hpd", "hpsd", "√-1", "dft"}

Mutations = Iterator[tuple[str, str, Node]]


class BookStep(NamedTuple):
    chapter: str
    source: str
    claim: Claim  # before name resolution
    symbols: Analyzer
    wick: bool
    resolved: Claim


class Outcome(NamedTuple):
    kind: str
    status: str  # "killed", "survived", or one of the two failures "missed" and "falsely proved"
    description: str


@cache
def load_book_steps() -> list[BookStep]:
    """Every step of every `chain`, found by running only the statements that build proofs."""
    steps = []

    class Recorder(Proof):
        def define(self, text: str, **_: Any) -> Any:
            """Skip the text, since a definition is not a step."""

        def chain(self, text: str, **_: Any) -> Any:
            statements = parse_statements(text)
            claims = [s for s in statements if isinstance(s, Claim)]
            items = [
                i
                for i in resolve_statements(statements, self._symbols, False)
                if not isinstance(i, Row)
            ]
            for claim, (resolved, symbols) in zip(claims, items, strict=True):
                source = text.split("\n")[claim.line - 1].partition("#")[0].strip()
                steps.append(BookStep(path.stem, source, claim, symbols, self._wick, resolved))

    for path in sorted(CHAPTERS.glob("*.ipynb")):
        namespace = {"Proof": Recorder, "display": lambda *_: None}
        for cell in nbformat.read(path, 4).cells:
            if cell.cell_type == "code" and not cell.source.startswith(("%", "!")):
                for statement in ast.parse(cell.source).body:
                    if _is_proof_statement(statement):
                        exec(ast.unparse(statement), namespace)
    return steps


def _is_proof_statement(statement: ast.stmt) -> bool:
    """Return whether `statement` builds or chains a proof, or defines a text that one may use."""
    match statement:
        case ast.Assign([ast.Name()], ast.Constant(str())):
            return True
    calls = [node.func for node in ast.walk(statement) if isinstance(node, ast.Call)]
    called = {getattr(call, "attr", getattr(call, "id", "")) for call in calls}
    return bool(called & {"Proof", "let", "chain"}) and not called & {"check", "closed_form"}


def _mutate_node(node: Node, step: BookStep, names: set[str], is_complex: bool) -> Mutations:
    """Yield each mutation of `node`: its kind, its description and the new node."""
    op, args, label = node.op, node.args, node.text or node.op
    declared = step.symbols.get(node.text) if op == "name" else None

    def wrap_node(outer: str) -> Node:
        return replace(node, op=outer, args=(node,), text="")

    if op == "+":
        for i, term in enumerate(args):
            if term.op != "-":
                flipped = (*args[:i], Node("-", (term,)), *args[i + 1 :])
                yield "sign", f"negate term {i + 1}", replace(node, args=flipped)
    if op in REMOVAL_KINDS:
        yield REMOVAL_KINDS[op], f"drop {op}", args[0]
    if op == ".H":
        yield "conjugate", ".H to .T", replace(node, op=".T")
    if op == "/":
        yield "inverse", "/ to *", replace(node, op="*")
    if op in ("@", "kron"):
        first, second = args
        if first.op == op == "@":
            swapped = replace(first, args=(first.args[0], second)), first.args[1]
        else:
            swapped = second, first
        yield "order", "swap factors", replace(node, args=swapped)
    if op == "number":
        yield "constant", f"{label} plus 1", replace(node, text=f"{float(node.text) + 1:g}")
    if declared and not declared.is_size:
        yield "sign", f"negate {label}", wrap_node("-")
        yield "inverse", f"invert {label}", wrap_node("inv")
        if declared.body.text not in SCALARS:
            yield "transpose", f"transpose {label}", wrap_node(".T")
        if is_complex:
            yield "conjugate", f"conjugate {label}", wrap_node("conj")
    if op == "name":
        for other in sorted(names - {node.text}):
            yield "symbol", f"{label} to {other}", replace(node, text=other)


def _mutate_tree(node: Node, *context: Any) -> Mutations:
    for kind, description, mutated in _mutate_node(node, *context):
        yield kind, f"{description} at column {node.column}", mutated
    for i, arg in enumerate(node.args):
        for kind, description, mutated in _mutate_tree(arg, *context):
            yield (
                kind,
                description,
                replace(node, args=(*node.args[:i], mutated, *node.args[i + 1 :])),
            )


def select_mutants(step: BookStep, seed: int) -> list[tuple[str, str, Claim]]:
    """One mutant of each kind that applies to the step, chosen at random."""
    claim, rng = step.claim, random.Random(f"{seed} {step.source}")
    names = {n.text for side in claim.nodes for n in side.walk() if n.op == "name"}
    is_complex = bool(step.symbols.get_dependencies(*step.resolved.nodes).ops & COMPLEX)
    candidates = [
        (kind, f"{side}: {description}", replace(claim, **cast(Any, {side: mutated})))
        for side in (["left", "right"] if claim.starts_chain else ["right"])
        for kind, description, mutated in _mutate_tree(
            getattr(claim, side), step, names, is_complex
        )
    ]
    groups = ([mutant for mutant in candidates if mutant[0] == kind] for kind in KINDS)
    return [rng.choice(group) for group in groups if group]


def _classify_mutant(mutant: Claim, symbols: Analyzer) -> str:
    try:
        claim = symbols.resolve_claim(mutant)
        verdict = verify_claim(claim, symbols, seed=0).verdict
    except SourceError:
        return "killed"
    if verdict == CHECKED:
        return (
            "missed"
            if verify_claim(claim, symbols, 1, sample_multiplier=10).verdict == WRONG
            else "survived"
        )
    return "falsely proved" if verdict == WRONG and prove_claim(claim, symbols, True) else "killed"


def audit_step(index: int, seed: int = 0) -> list[Outcome]:
    step = load_book_steps()[index]
    return [
        Outcome(
            kind,
            _classify_mutant(mutant, step.symbols),
            f"{step.chapter}: {step.source}  [{description}]",
        )
        for kind, description, mutant in select_mutants(step, seed)
    ]


def _summarize_steps(steps: list[BookStep]) -> str:
    """Return the number of proved steps and the median processor time of a step."""
    proved_count, milliseconds = 0, []
    for step in steps:
        start, claim = time.process_time(), step.resolved
        prove = partial(attempt_proof, claim, step.symbols, step.wick, Budget(MAX_OPERATIONS))
        proved_count += verify_claim(claim, step.symbols, seed=0, prove=prove).verdict == PROVED
        milliseconds.append(1000 * (time.process_time() - start))
    return f"{len(steps)} steps, {proved_count} proved; median time {median(milliseconds):.0f} ms."


def main() -> bool:
    parser = argparse.ArgumentParser(prog="python book.py audit", description=__doc__)
    parser.add_argument("chapters", nargs="*", help="names such as conditioning (default: all)")
    parser.add_argument("--seed", type=int, default=0, help="chooses other mutants")
    parser.add_argument("--survivors", action="store_true", help="list the surviving mutants")
    options = parser.parse_args()
    chapters = options.chapters or {step.chapter for step in load_book_steps()}
    indices = [index for index, step in enumerate(load_book_steps()) if step.chapter in chapters]
    if not indices:
        parser.error(f"no steps in {', '.join(options.chapters)}")
    print(_summarize_steps([load_book_steps()[index] for index in indices]))
    outcomes = []
    with ProcessPoolExecutor() as pool:
        for step_count, step_outcomes in enumerate(
            pool.map(audit_step, indices, [options.seed] * len(indices)), 1
        ):
            outcomes += step_outcomes
            print(f"\r{step_count} of {len(indices)} steps", end="", file=sys.stderr, flush=True)
    print(file=sys.stderr)
    failures = [outcome for outcome in outcomes if outcome.status not in ("killed", "survived")]
    for outcome in outcomes:
        if outcome in failures or (options.survivors and outcome.status == "survived"):
            print(f"{outcome.status}: {outcome.description}")
    print(f"{'':11}{'mutants':>8}{'killed':>8}{'survived':>10}")
    for kind in (*KINDS, "all"):
        counts = Counter(outcome.status for outcome in outcomes if kind in (outcome.kind, "all"))
        print(f"{kind:11}{counts.total():8}{counts['killed']:8}{counts['survived']:10}")
    print(f"{len(failures)} false mutants were passed or proved.")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
