"""A Numba type for a view of a C-ordered array: a pointer and a shape.

Numba's own array has strides and an owner too, and allows negative indices. That makes the code of
each subscript and call several times as long, and as slow to compile. A view has `len`, `shape`,
and subscripts of non-negative integers, of which the last may be a slice with no step.
"""

import operator
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import intp, types
from numba.core import cgutils
from numba.core.typing.templates import (
    AbstractTemplate,
    AttributeTemplate,
    infer_getattr,
    infer_global,
)
from numba.extending import lower_builtin, lower_cast, lower_getattr, models, register_model


class View(types.Type):
    """The type of a view with this entry type and number of axes."""

    def __init__(self, dtype: Any, ndim: int) -> None:
        self.dtype, self.ndim = dtype, ndim
        super().__init__(f"View({dtype}, {ndim})")


@register_model(View)
class _ViewModel(models.PrimitiveModel):
    def __init__(self, manager: Any, view_type: View) -> None:
        pointer = manager[view_type.dtype].get_data_type().as_pointer()
        fields = [pointer, *[cgutils.intp_t] * view_type.ndim]
        super().__init__(manager, view_type, ir.LiteralStructType(fields))


def replace_array_types(value_type: Any) -> Any:
    """Return the type with each C-ordered array replaced by a view, and with no literals."""
    if isinstance(value_type, types.BaseAnonymousTuple):
        return types.Tuple([replace_array_types(entry) for entry in value_type])
    if isinstance(value_type, types.Array) and value_type.layout == "C":
        return View(value_type.dtype, value_type.ndim)
    return types.unliteral(value_type)


@lower_cast(types.Array, View)
def _emit_cast(context: Any, builder: Any, array_type: Any, _: View, value: Any) -> Any:
    array = context.make_array(array_type)(context, builder, value)
    shape = cgutils.unpack_tuple(builder, array.shape)
    return cgutils.make_anonymous_struct(builder, [array.data, *shape])


def _infer_subscript(view_type: Any, index_type: Any) -> tuple[Any, Any] | None:
    """Return the types of the result and of the index of a subscript, if it is valid."""
    if not isinstance(view_type, View):
        return None
    indices = list(index_type) if isinstance(index_type, types.BaseTuple) else [index_type]
    if indices[-1] == types.slice2_type:
        indices.pop()
    if len(indices) > view_type.ndim or any(types.unliteral(index) != intp for index in indices):
        return None
    ndim = view_type.ndim - len(indices)
    return View(view_type.dtype, ndim) if ndim else view_type.dtype, types.unliteral(index_type)


@infer_global(operator.getitem)
class _GetItem(AbstractTemplate):
    def generic(self, args: Any, _: Any) -> Any:
        return (subscript := _infer_subscript(*args)) and subscript[0](args[0], subscript[1])


@infer_global(operator.setitem)
class _SetItem(AbstractTemplate):
    def generic(self, args: Any, _: Any) -> Any:
        return (subscript := _infer_subscript(*args[:2])) and types.none(args[0], *subscript[::-1])


@infer_global(len)
class _Length(AbstractTemplate):
    def generic(self, args: Any, _: Any) -> Any:
        return intp(*args) if isinstance(args[0], View) else None


@infer_getattr
class _Attributes(AttributeTemplate):
    key = View

    def resolve_shape(self, view_type: View) -> Any:
        return types.UniTuple(intp, view_type.ndim)


def emit_pointer(builder: Any, view: Any, indices: list[Any]) -> Any:
    """Emit a pointer to the first entry of ``view[*indices]``."""
    offset = indices[0]
    for axis in range(1, len(view.type) - 1):
        offset = builder.mul(offset, builder.extract_value(view, 1 + axis), flags=["nsw"])
        if axis < len(indices):
            offset = builder.add(offset, indices[axis], flags=["nsw"])
    return builder.gep(builder.extract_value(view, 0), [offset], inbounds=True)


def _emit_indices(builder: Any, index_type: Any, index: Any) -> list[Any]:
    return (
        cgutils.unpack_tuple(builder, index) if isinstance(index_type, types.BaseTuple) else [index]
    )


def _emit_shape(builder: Any, view: Any, start: int) -> list[Any]:
    return [builder.extract_value(view, 1 + axis) for axis in range(start, len(view.type) - 1)]


@lower_builtin(operator.getitem, View, types.Any)
def _emit_getitem(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    view, indices = args[0], _emit_indices(builder, signature.args[1], args[1])
    if not isinstance(signature.return_type, View):
        return builder.load(emit_pointer(builder, view, indices))
    shape = _emit_shape(builder, view, signature.args[0].ndim - signature.return_type.ndim)
    if indices[-1].type != cgutils.intp_t:
        start, stop = cgutils.unpack_tuple(builder, indices.pop(), 2)
        stop = builder.select(builder.icmp_signed("<", stop, shape[0]), stop, shape[0])
        indices, shape[0] = [*indices, start], builder.sub(stop, start)
    return cgutils.make_anonymous_struct(builder, [emit_pointer(builder, view, indices), *shape])


@lower_builtin(operator.setitem, View, types.Any, types.Number)
def _emit_setitem(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    indices = _emit_indices(builder, signature.args[1], args[1])
    builder.store(args[2], emit_pointer(builder, args[0], indices))
    return context.get_dummy_value()


@lower_builtin(len, View)
def _emit_length(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.extract_value(args[0], 1)


@lower_getattr(View, "shape")
def _emit_shape_attribute(context: Any, builder: Any, view_type: View, view: Any) -> Any:
    return cgutils.pack_array(builder, _emit_shape(builder, view, 0))
