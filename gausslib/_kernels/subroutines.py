"""Functions that only kernels call, compiled in a fraction of the time that `numba.njit` takes.

`njit` optimizes each function and generates its machine code, and does both again in each of its
callers. A subroutine is only translated to LLVM IR, and is optimized as part of an entry point.
It allocates no memory, and receives each array as a `View`.
"""

import gc
import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Flags, compile_extra
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from gausslib._kernels.views import replace_array_types

Function = TypeVar("Function", bound=Callable[..., Any])


class _UnoptimizedLibrary(JITCodeLibrary):
    """The IR of one subroutine, which is neither optimized nor linked with its `callees`."""

    def __init__(self, name: str, attribute: str) -> None:
        super().__init__(cpu_target.target_context.codegen(), name)
        self.attribute, self.callees = attribute, list[Any]()

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if not function.is_declaration:
                function.attributes.add(self.attribute)
        super().add_ir_module(module)

    def add_linking_library(self, library: Any) -> None:
        # The linker drops a function that has no caller yet, so each one follows all its callers.
        added = [library, *getattr(library, "callees", [])]
        self.callees = [callee for callee in self.callees if callee not in added] + added

    def finalize(self) -> None:
        self._finalized = True

    def _optimize_functions(self, module: Any) -> None:
        pass


def _translate_function(
    function: Callable[..., Any], arg_types: tuple[Any, ...], is_vectorized: bool, fastmath: Any
) -> Any:
    """Return Numba's compilation result for `function`, with an `_UnoptimizedLibrary`."""
    flags = Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.no_rewrites = types.none not in arg_types  # they remove the branches that None disables
    flags.error_model, flags.fastmath = "numpy", fastmath
    # LLVM does not unroll or vectorize the loops of an optsize function, or those inlined into one.
    library = _UnoptimizedLibrary(function.__name__, "noinline" if is_vectorized else "optsize")
    contexts = cpu_target.typing_context, cpu_target.target_context
    was_collecting = gc.isenabled()
    gc.disable()  # collections would take a tenth of the time
    try:
        return compile_extra(*contexts, function, arg_types, None, flags, {}, library)
    finally:
        if was_collecting:
            gc.enable()


def compile_subroutine(
    function: Function, is_vectorized: bool = False, fastmath: Any = False
) -> Function:
    """Let kernels call `function`, and return it unchanged.

    If `is_vectorized`, LLVM may vectorize its loops, which is slow to compile, and does not inline
    it. `fastmath` is as for `numba.njit`.
    """
    translate = cache(
        lambda arg_types: _translate_function(function, arg_types, is_vectorized, fastmath)
    )

    class CallTemplate(AbstractTemplate):
        key = function

        def generic(self, args: Any, _: Any) -> Any:
            signature = translate(tuple(map(replace_array_types, args))).signature
            return signature.replace(pysig=inspect.signature(function))

    def emit_call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = translate(signature.args)
        context.add_linking_libs([result.library, *result.library.callees])
        return context.call_internal_no_propagate(builder, result.fndesc, signature, args)[1]

    infer_global(function, types.Function(CallTemplate))
    lower_builtin(function, types.VarArg(types.Any))(emit_call)
    return function
