"""Width estimation for LaTeX, and minimum-penalty line breaking by dynamic programming."""

import re
from functools import lru_cache

BREAK = "\u200b"  # marks a permitted line break

_TAB_WIDTHS = {r"\quad": 1.4, r"\qquad": 3.2}  # with an allowance for a product sign
_BOX = 0x10000  # a part that is already measured becomes one character, above this code point
_BOXES = "[\U00010000-\U0010ffff]"
_WIDTHS = {
    **dict.fromkeys(" " + BREAK, 0.0),
    **dict.fromkeys("()[],.;:!|il'", 0.39),
    **dict.fromkeys("ABCDEFGHKLNOPQRSTUVXYZw", 0.78),
    **dict.fromkeys("MWm", 0.95),
    **dict.fromkeys(["+", "-", r"\times", r"\circ", r"\otimes", r"\cdot", r"\mid", r"\ln"], 1.1),
    **dict.fromkeys(["=", "<", ">", r"\sim", r"\le", r"\ge", r"\propto", r"\in", r"\quad"], 1.33),
    **dict.fromkeys([r"\det", r"\exp", r"\sin", r"\cos", r"\sum", r"\prod", r"\int"], 1.6),
    **dict.fromkeys([r"\,", r"\;", r"\bigl", r"\bigr", r"\mathcal", r"\operatorname"], 0.15),
    **dict.fromkeys([r"\biggl", r"\biggr", r"\left", r"\right"], 0.35),
    **dict.fromkeys([r"\mathsf", r"\mathit", r"\mathrm", r"\mathbb", r"\mathbf", r"\text"], 0.0),
    **dict.fromkeys([r"\phantom", r"\bar", r"\hat", r"\tilde", r"\dot"], 0.0),
    r"\sqrt": 1.0,
}


def _encode_box(width_em: float) -> str:
    return chr(_BOX + min(round(100 * width_em), 1_000_000))


def _sum_token_widths(latex: str) -> float:
    tokens = re.findall(r"\\[A-Za-z]+|\\.|.", latex)
    return sum(
        (ord(t) - _BOX) / 100 if len(t) == 1 and ord(t) >= _BOX else _WIDTHS.get(t, 0.55)
        for t in tokens
    )


def _measure_matrix(match: re.Match[str]) -> str:
    rows = [[_sum_token_widths(block) for block in row.split("&")] for row in match[1].split(r"\\")]
    return _encode_box(sum(max(column) + 1 for column in zip(*rows)) + 0.3)


_RULES = (  # innermost parts first; B stands for a box
    (
        r"\\(?:t?frac|binom)(B)(B)",
        lambda m: _encode_box(max(_sum_token_widths(m[1]), _sum_token_widths(m[2])) + 0.45),
    ),
    (
        r"(\\sum|\\prod|)_(B)\^(B)",
        lambda m: (
            m[1]
            + _encode_box(
                max(
                    0,
                    0.72 * max(_sum_token_widths(m[2]), _sum_token_widths(m[3])) - 1.4 * bool(m[1]),
                )
            )
        ),
    ),
    (r"[_^](B)(?!\^)", lambda m: _encode_box(0.72 * _sum_token_widths(m[1]) + 0.05)),
    (r"⟦([^⟦⟧{}_^]*)⟧", _measure_matrix),
    (r"\\text\{([^{}]*)\}", lambda m: _encode_box(0.46 * len(m[1]))),
    (r"\{((?:[^{}_^⟦](?<!\\frac))*)\}", lambda m: _encode_box(_sum_token_widths(m[1]))),
)


@lru_cache(maxsize=4096)
def estimate_width(latex: str) -> float:
    """Return the printed width in em, to within about 10%."""
    latex = latex.replace(r"\begin{bmatrix}", "⟦").replace(r"\end{bmatrix}", "⟧")
    latex, previous = re.sub(r"\\[{}_]", "x", latex), ""
    while latex != previous:
        previous = latex
        for pattern, rule in _RULES:
            latex = re.sub(pattern.replace("B", _BOXES), rule, latex)
    return _sum_token_widths(latex)


def _count_unclosed(latex: str, opener: str, closer: str) -> int:
    return len(re.findall(opener, latex)) - len(re.findall(closer, latex))


@lru_cache(maxsize=256)  # a formula is broken once for each candidate layout
def _split_unbreakable(latex: str) -> tuple[tuple[str, float], ...]:
    """Return the unbreakable pieces, each with the penalty for a line break before it."""
    pieces: list[tuple[str, float]] = []
    group_depth = bracket_depth = 0
    for part in latex.split(BREAK):
        if group_depth:
            pieces[-1] = (f"{pieces[-1][0]} {part}", pieces[-1][1])
        else:
            pieces.append((part, 1 + 1.5 * bracket_depth + (0 if part[0] in "+-" else 2)))
        group_depth += _count_unclosed(part, r"\{|\\left\b", r"\}|\\right\b")
        bracket_depth += _count_unclosed(part, r"[(\[]|\\l[vV]ert", r"[)\]]|\\r[vV]ert")
    return tuple(pieces)


def break_lines(
    latex: str, max_width: float, indent: str = "", tab: str = r"\qquad"
) -> tuple[list[str], float]:
    """Return lines within `max_width`, and their penalty. Outermost sums are broken first.

    Each line but the first starts with `indent`, then `tab`, which is \\quad or \\qquad.
    """
    pieces, hanging_indent = _split_unbreakable(latex), _TAB_WIDTHS[tab] + estimate_width(indent)
    widths = [estimate_width(piece) for piece, _ in pieces]
    best: list[tuple[float, int]] = [
        (0.0, 0)
    ]  # for each end: minimum penalty, start of the last line
    for end in range(1, len(pieces) + 1):
        candidates, line_width = list[tuple[float, int]](), 0.0
        for start in reversed(range(end)):
            line_width += widths[start]
            excess = line_width + (hanging_indent if start else 0) - max_width
            if excess > 0 and candidates:
                break
            line_penalty = 0.3 * (excess / max_width) ** 2 if excess < 0 else 20 + 5 * excess
            candidates.append(
                (best[start][0] + (pieces[start][1] if start else 0) + line_penalty, start)
            )
        best.append(min(candidates))
    lines, end = list[str](), len(pieces)
    while end:
        start = best[end][1]
        line = " ".join(piece for piece, _ in pieces[start:end])
        lines.insert(0, indent + tab + _format_continuation(line) if start else line)
        end = start
    return lines, best[-1][0]


def _format_continuation(line: str) -> str:
    """Prefix a product sign to a continuation line if a product was broken."""
    product_sign = "" if line.startswith(("+", "-", r"\cdot", r"\quad")) else r"\times "
    return "{}" + product_sign + line.removeprefix(r"\quad")
