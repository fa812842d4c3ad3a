"""Escape a reason or a message, which may contain any character, as LaTeX text."""

import re
import unicodedata
from contextlib import suppress
from functools import lru_cache

from ..language.builtins import FUNCTIONS
from ..language.errors import SourceError
from ..language.identifiers import format_greek_letter
from ..language.parser import parse_expression
from .latex import RELATION_SIGNS, format_expression
from .line_breaking import estimate_width

# These leave text mode, because MathJax and LaTeX escape them differently inside it.
_ESCAPES = {
    **{sign: "\\" + sign for sign in "%_$&#{}"},
    **{sign: f"{{{sign}}}" for sign in "<>|"},
    **{"\\": r"\backslash", "^": r"\hat{\ }", "~": r"{\sim}", "−": "{-}", "×": r"{\times}"},
    **{"≤": r"{\le}", "≥": r"{\ge}", "≠": r"{\ne}", "≈": r"{\approx}"},
    **{"→": r"{\to}", "∞": r"\infty"},
}
_TEXT_RUN = re.compile(r"(?<=\\text\{)(?:[^{}]*\}\\text\{)+")  # \text{a}\text{b}, to be merged


def wrap_text(text: str, max_width: float) -> list[str]:
    """Return `text` as lines of LaTeX. An expression in backticks is typeset."""
    lines: list[str] = []
    for latex in map(_format_word, re.findall(r"(?:`[^`]*`|\S)+", text)):
        if lines and estimate_width(lines[-1]) + 0.35 + estimate_width(latex) <= max_width:
            lines[-1] += r"\text{ }" + latex
        else:
            lines.append(latex)
    return [_TEXT_RUN.sub(lambda run: run[0].replace(r"}\text{", ""), line) for line in lines]


@lru_cache(maxsize=1024)  # a reason is wrapped once for each candidate layout
def _format_word(word: str) -> str:
    fragments = re.findall(r"`[^`]*`|`|[^`]+", word)
    return "".join(format_code_span(f) or "".join(map(_escape_character, f)) for f in fragments)


def format_code_span(text: str) -> str | None:
    """Return the LaTeX of an expression in backticks, or None if `text` is anything else."""
    if len(text) > 2 and text[0] == text[-1] == "`":
        with suppress(SourceError):  # what is not an expression stays text
            return "{" + " ".join(map(_format_quoted, re.split("([<>]=?|=)", text[1:-1]))) + "}"
    return None


def _format_quoted(text: str) -> str:
    if text in RELATION_SIGNS:
        return RELATION_SIGNS[text]
    tree = parse_expression(text)
    for node in tree.walk():
        if node.op in FUNCTIONS and FUNCTIONS[node.op].argument_shapes:
            FUNCTIONS[node.op].validate_argument_count(node)
    return format_expression(tree, inline=True)


def _escape_character(character: str) -> str:
    if character in _ESCAPES:
        return _ESCAPES[character] + "{}"
    if greek := format_greek_letter(character):
        return f"{{{greek}}}"
    return rf"\text{{{character if character.isprintable() else '?'}}}"


def escape_for_pdftex(latex: str) -> str:
    """Replace each character that pdfTeX's default fonts lack with its code point."""
    return "".join(
        character if _is_in_plain_fonts(character) else f"[U+{ord(character):04X}]"
        for character in latex
    )


def _is_in_plain_fonts(character: str) -> bool:
    accent = unicodedata.normalize("NFD", character)[1:]
    is_accented = character < "\u0180" and accent in tuple(
        "\u0300\u0301\u0302\u0303\u0308\u030a\u030c"
    )
    return character.isascii() or is_accented or character in "–—‘’“”ßçÇøØæÆłŁ"
