"""Double-double arithmetic: a number is a float plus its *low part*, and has about 32 digits.

The low part of ``scratch[matrix]`` is ``scratch[LOW + matrix]``. That of a zero is ignored, so
setting an entry to zero needs no second write.
"""

from functools import partial

from gausslib._kernels.simd import add_scaled_row, set_scaled_row
from gausslib._kernels.subroutines import compile_subroutine
from gausslib._kernels.workspace import LOW, ZEROS
from gausslib._validation import Array

_SPLITTER = 2.0**27 + 1  # splits a float into halves whose products are exact


@compile_subroutine
def add_product(
    a: float, a_low: float, b: float, b_low: float, c: float, c_low: float
) -> tuple[float, float]:
    """Return ``a + b * c`` and its low part."""
    b_head, c_head = _SPLITTER * b, _SPLITTER * c
    b_head, c_head = b_head - (b_head - b), c_head - (c_head - c)
    b_tail, c_tail, product = b - b_head, c - c_head, b * c
    low = b_head * c_head - product + b_head * c_tail + b_tail * c_head + b_tail * c_tail
    low += (a_low if a != 0 else 0.0) + (b_low * c + c_low * b if product != 0 else 0.0)
    total = a + product
    addend = total - a
    low += (a - (total - addend)) + (product - addend)
    high = total + low
    return high, low - (high - total)


@compile_subroutine
def divide_extended(a: float, a_low: float, b: float, b_low: float) -> tuple[float, float]:
    """Return ``a / b`` and its low part."""
    remainder, _ = add_product(a, a_low, -a / b, 0.0, b, b_low)
    return a / b, remainder / b


@partial(compile_subroutine, is_vectorized=True)
def add_extended_row(
    a: Array, a_low: Array, b: Array, b_low: Array, scale: float, scale_low: float
) -> None:
    """Add `scale` times the leading entries of b to a."""
    for j in range(len(a)):
        a[j], a_low[j] = add_product(a[j], a_low[j], b[j], b_low[j], scale, scale_low)


@compile_subroutine
def add_extended_product(
    a: Array, a_low: Array, x: Array, x_low: Array, B: Array, B_low: Array
) -> None:
    """Add ``x @ B`` to a. Any padding of x and of the rows of B is unused."""
    for k in range(len(B)):
        if x[k] != 0:
            add_extended_row(a, a_low, B[k], B_low[k], x[k], x_low[k])


@compile_subroutine
def multiply_extended(
    scratch: Array, target: int, A: Array, A_low: Array, B: Array, B_low: Array
) -> None:
    """Write ``A @ B`` into ``scratch[target]``, where all three are ``len(B)`` square."""
    for i in range(len(B)):
        set_scaled_row(scratch[target], i, scratch[ZEROS], 0, 0, B.shape[1], 1.0)
        row, row_low = scratch[target, i, : len(B)], scratch[LOW + target, i]
        add_extended_product(row, row_low, A[i], A_low[i], B, B_low)


@compile_subroutine
def add_row(
    scratch: Array,
    target: tuple[int, int],
    source: tuple[int, int],
    start: int,
    stop: int,
    scale: float,
    scale_low: float,
    is_extended: bool,
) -> None:
    """Do as `add_scaled_row`, in double-double if `is_extended`.

    `target` and `source` are the indices of a matrix in `scratch` and of its row.
    """
    (A, i), (B, k) = target, source
    if not is_extended:
        add_scaled_row(scratch[A], i, scratch[B], k, start, stop, scale)
    elif scale != 0:
        a, a_low = scratch[A, i, start:stop], scratch[LOW + A, i, start:]
        add_extended_row(
            a, a_low, scratch[B, k, start:], scratch[LOW + B, k, start:], scale, scale_low
        )
