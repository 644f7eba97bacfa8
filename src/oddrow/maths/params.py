"""Typed parameters: frozen records of arrays with declared shapes, plain constants, and more such records.

A constant that a score depends on is a field with a default. It is then saved with the arrays, and changing the
default cannot change a saved model.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, get_type_hints

import msgspec
import numpy as np

from oddrow.maths.arrays import Array


class Params(msgspec.Struct, frozen=True, tag_field="kind"):
    """Declare an array as `Annotated[Array, "components columns"]`: a name for the size of each axis."""

    def is_consistent(self) -> bool:
        """What must hold of a record from a file, beyond its shapes."""
        return True


def _mapped(node: Any, function: Callable[[str, Array], Array], path: tuple[str, ...] = ()) -> Any:
    """A copy with `function(name, array)` in place of each array. A name is a path, such as 'encoder.0.bias'."""
    if isinstance(node, Params):
        fields = {name: _mapped(getattr(node, name), function, (*path, name)) for name in node.__struct_fields__}
        return type(node)(**fields)
    if isinstance(node, tuple):
        return tuple(_mapped(item, function, (*path, str(at))) for at, item in enumerate(node))
    if node is None or isinstance(node, str | int | float):
        return node
    return function(".".join(path), node)


def map_arrays[SomeParams: Params](function: Callable[[Array], Array], params: SomeParams) -> SomeParams:
    return _mapped(params, lambda _, array: function(array))


def arrays_of(params: Params) -> dict[str, Array]:
    found: dict[str, Array] = {}
    _mapped(params, found.setdefault)
    return found


def with_arrays[SomeParams: Params](params: SomeParams, arrays: Mapping[str, Array]) -> SomeParams:
    """`params` with the named arrays replaced."""
    return _mapped(params, arrays.get)


def single_precision[SomeParams: Params](params: SomeParams) -> SomeParams:
    return map_arrays(as_single, params)


def as_single(values: Array) -> np.ndarray:
    """Floats and booleans as float32; whole numbers, which serve as positions, as int64."""
    array = np.asarray(values)
    return np.asarray(array, np.float32 if array.dtype.kind in "fb" else np.int64, order="C")


def check_params(params: Params, known: Mapping[str, int]) -> None:
    """Raise ValueError unless axes of one name have one size, and this record and those in it are consistent."""
    sizes = dict(known)
    for name, axes in _declared_axes(type(params)).items():
        if (array := getattr(params, name)) is None:
            continue
        for axis, size in zip(axes, array.shape, strict=True):
            if size != (int(axis) if axis.isdigit() else sizes.setdefault(axis, size)):
                raise ValueError(f"{type(params).__name__}.{name} has the wrong shape")
    if not params.is_consistent():
        raise ValueError(f"{type(params).__name__} is inconsistent")
    for value in msgspec.structs.astuple(params):
        for inner in value if isinstance(value, tuple) else [value]:
            if isinstance(inner, Params):
                check_params(inner, sizes)


@cache
def _declared_axes(kind: type[Params]) -> dict[str, list[str]]:
    hints = get_type_hints(kind, include_extras=True)
    return {name: hint.__metadata__[0].split() for name, hint in hints.items() if hasattr(hint, "__metadata__")}
