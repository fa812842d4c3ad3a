"""Verdicts, exceptions, and the limits that several stages of the checker share."""

PROVED, CHECKED, WRONG, INCONCLUSIVE = "proved", "checked", "wrong", "inconclusive"
DEFINED, UNREADABLE = "defined", "unreadable"  # only for LaTeX and Markdown

MAX_SIZE = 200  # rows or columns of a matrix, and terms of a sum


class SourceError(ValueError):
    """The source text is invalid or exceeds a limit, at a 1-based `line` and `column`."""

    def __init__(self, message: str, line: int, column: int = 1) -> None:
        super().__init__(message, line, column)
        self.message, self.line, self.column = message, line, column
        self.source_line = ""  # set by `attach_source`

    def __str__(self) -> str:
        return f"line {self.line}, column {self.column}: {self.message}"

    def format_excerpt(self) -> list[str]:
        """Return up to 100 characters of the source line, and a caret under the column."""
        line = self.source_line.expandtabs(1).rstrip()
        start = min(max(len(line) - len(line.lstrip()), self.column - 80), self.column - 1)
        caret = " " * (self.column - 1 - start) + "^"
        return [f"    {line[start : start + 100]}", f"    {caret}"] if line else []

    def _render_traceback_(self) -> list[str]:
        """IPython shows these lines in place of a traceback."""
        return [f"{type(self).__name__}: {self}", *self.format_excerpt()]


class ShapeMismatchError(Exception):
    """The operand shapes are incompatible, so the claim is false for all values."""


class UnsupportedOperationError(Exception):
    """The checker cannot evaluate this use of a function, so the claim is inconclusive."""


class DomainError(Exception):
    """An argument is outside a function's domain, so a hypothesis is missing."""


class SingularityError(DomainError):
    """A zero divisor or singular matrix, which integer and extreme samples produce by chance."""


class ZeroDivisorError(SingularityError):
    """A divisor of exactly zero. If perturbation leaves it zero, it is so on an open set."""


class IndefiniteMatrixError(SingularityError):
    """A negative eigenvalue. It counts on any sample if perturbation does not change it."""


class PrecisionError(Exception):
    """Floating-point arithmetic cannot decide the claim on this sample."""


class MarginalDomainError(PrecisionError):
    """An argument is outside a function's domain, but by so little that it may be round-off."""


class UnsatisfiedAssumptionError(PrecisionError):
    """No sample was found that satisfies the assumptions."""


class ResourceLimitError(Exception):
    """Evaluating this sample exceeds a time or memory limit; smaller sizes may not."""


class QuadratureLimitError(ResourceLimitError):
    """A quadrature rule needs more nodes than its limit."""
