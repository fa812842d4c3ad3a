"""Numba's compilation options, and its disk cache.

Numba invalidates a cache entry only when the file of the entry point changes, although the entry
contains code and constants from other files. So each entry's name ends in a digest of all of them.
"""

import hashlib
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np
from numba import config, njit

from gausslib._kernels.subroutines import compile_subroutine
from gausslib._linalg import tolerances

_SOURCE_PATHS = [*sorted(Path(__file__).parent.glob("*.py")), Path(tolerances.__file__)]
_SOURCE_DIGEST = hashlib.sha256(b"".join(map(Path.read_bytes, _SOURCE_PATHS))).hexdigest()[:12]


def compile_cached(function: Callable[..., Any], **options: Any) -> Any:
    """Compile `function` at its first call, and cache it if a cache directory is writable."""
    if config.DISABLE_JIT:
        return np.errstate(all="ignore")(function)  # as in compiled code
    function.__qualname__ += f"_{_SOURCE_DIGEST}"
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:
        return njit(**options)(function)


_subroutine: Callable[..., Any]  # bound in the namespace of each entry point


def _call_subroutine(*args: Any) -> Any:
    return _subroutine(*args)  # noqa: F821


def compile_entry_point(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a subroutine that Python calls, with C-ordered arrays."""
    # Numba's cache key includes a pickle of any closure, which can differ between processes.
    namespace = globals() | {"_subroutine": compile_subroutine(function, **options)}
    call_subroutine = FunctionType(_call_subroutine.__code__, namespace)
    call_subroutine.__qualname__ = function.__qualname__
    # A subroutine allocates nothing, so it needs no reference counting.
    return compile_cached(call_subroutine, nogil=True, _nrt=False, no_cfunc_wrapper=True)
