"""Read signatures and annotations into examples: values with placeholders for their leaves."""

from __future__ import annotations

import ast
import dataclasses
import difflib
import dis
import inspect
import sys
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from adcompiler.ir.types import PYTHON_SCALARS, AnyRank, Array, List, Numeric, Opaque, Scalar
from adcompiler.specialize.core.classes import is_named_tuple, is_plain_class
from adcompiler.specialize.core.placeholders import OpenDict, Placeholder
from adcompiler_rules.primitives import instance

Example = Any
Scope = Mapping[str, Any]

DTYPES: dict[str, np.dtype[Any]] = {
    f"{dtype.kind}{8 * dtype.itemsize}": dtype for dtype in map(np.dtype, "bhiqBHIQefdFD")
}
_BUILT_IN = {kind.__name__: kind for kind in (*PYTHON_SCALARS, str, tuple, list, dict)}
_EXAMPLE = "'loss(f64[:], f32[:, :], int)'"


class SignatureError(ValueError):
    """A signature is malformed, or does not fit its function."""


@dataclasses.dataclass(frozen=True)
class Signature:
    """``function(type, ..., name=type)``. Class names in it are looked up in ``scope``."""

    function: str
    call: ast.Call
    scope: Scope

    @staticmethod
    def parse(text: str, scope: Scope) -> Signature:
        try:
            call = ast.parse(text.strip(), mode="eval").body
        except (SyntaxError, ValueError):
            call = None
        if not (isinstance(call, ast.Call) and isinstance(call.func, (ast.Name, ast.Attribute))):
            raise SignatureError(f"cannot read the signature {text!r}: write it as in {_EXAMPLE}")
        signature = Signature(ast.unparse(call.func), call, scope)
        signature.examples()
        return signature

    def __str__(self) -> str:
        return ast.unparse(self.call)

    def examples(self) -> tuple[list[Example], dict[str, Example]]:
        """New examples for the positional and the named arguments."""
        try:
            positional = [_read(node, self.scope) for node in self.call.args]
            return positional, _read_keywords(self.call, self.scope)
        except SignatureError as error:
            raise SignatureError(f"bad signature '{self}': {error}") from None


def assumed() -> Placeholder:
    """What nothing is declared about: a number or an array of any rank."""
    return Placeholder(AnyRank(np.dtype(float)), assumed=True)


# Signatures


def _read(node: ast.expr, scope: Scope) -> Example:
    match node:
        case ast.Constant(value=None | bool() | str() | int() as value):
            return value
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int(value))):
            return -value
        case ast.Name() | ast.Attribute():
            return from_annotation(_named(node, scope), scope)
        case ast.Subscript(value=ast.Name() | ast.Attribute() as base, slice=inside):
            items = inside.elts if isinstance(inside, ast.Tuple) else [inside]
            return _subscripted(_named(base, scope), items, scope, ast.unparse(node))
        case ast.Call(func=ast.Name() | ast.Attribute() as base, args=[]):
            kind, given = _named(base, scope), _read_keywords(node, scope)
            if kind is dict:
                return given
            if _has_fields(kind):
                return _instance(kind, given, ())
    raise SignatureError(f"{ast.unparse(node)} is not a type; types look like those in {_EXAMPLE}")


def _read_keywords(call: ast.Call, scope: Scope) -> dict[str, Example]:
    if any(keyword.arg is None for keyword in call.keywords):
        raise SignatureError("** is not allowed")
    return {str(keyword.arg): _read(keyword.value, scope) for keyword in call.keywords}


def _named(node: ast.expr, scope: Scope) -> type:
    first, *rest = (name := ast.unparse(node)).split(".")
    known = {**scope, **_BUILT_IN, **{word: dtype.type for word, dtype in DTYPES.items()}}
    found = known.get(first)
    for step in rest:
        found = getattr(found, step, None)
    if not isinstance(found, type):
        names = [word for word, value in known.items() if isinstance(value, type)]
        close = difflib.get_close_matches(name.replace("float", "f"), names, n=1)
        raise SignatureError(
            f"{name} is not a type" + (f"; did you mean {close[0]}?" if close else "")
        )
    return found


def _subscripted(kind: type, items: Sequence[ast.expr], scope: Scope, text: str) -> Example:
    words = [ast.unparse(item) for item in items]
    if kind in PYTHON_SCALARS or issubclass(kind, np.number | np.bool):
        if words == ["..."]:
            return Placeholder(AnyRank(np.dtype(kind)))
        if set(words) <= {":"}:
            return Placeholder(Array(np.dtype(kind), len(words), contiguous=True))
        raise SignatureError(f"{text} needs one ':' for each axis, or '...' for any number of them")
    if kind is tuple and words[1:] == ["..."]:
        return Placeholder(Opaque(tuple))
    if kind is tuple or (kind is list and len(items) > 1):
        return kind(_read(item, scope) for item in items)
    if kind is list and items:
        return _list_of(_read(items[0], scope))
    if kind is dict and len(items) == 2 and words[0] in ("str", "int"):
        _read(items[1], scope)
        return OpenDict(lambda: _read(items[1], scope))
    raise SignatureError(f"{text} is not one of tuple[...], list[...] and dict[str, ...]")


def _list_of(item: Example) -> Placeholder:
    """A list of any length. Typed code takes one only of numbers, arrays, or tuples of them."""
    row = item if type(item) is tuple and len(item) > 1 else (item,)
    if all(isinstance(x, Placeholder) and isinstance(x.type, Numeric) for x in row):
        return Placeholder(List(tuple(x.type for x in row)), assumed=any(x.assumed for x in row))
    return Placeholder(Opaque(list))


# Annotations


def from_annotation(annotation: Any, scope: Scope, enclosing: tuple[type, ...] = ()) -> Example:
    """The example for an annotation. One that says nothing of use counts as none."""

    def read(part: Any) -> Example:
        return from_annotation(part, scope, enclosing)

    if isinstance(annotation, typing.ForwardRef):
        annotation = annotation.__forward_arg__
    if isinstance(annotation, str):
        return _from_text(annotation, scope, read)
    kind, parts = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if kind is typing.Annotated:
        return read(parts[0])
    if hasattr(kind, "__value__"):  # An alias, as NDArray is from Python 3.12 on.
        return read(kind.__value__[parts] if parts else kind.__value__)
    if not isinstance(kind, type) or kind in (Any, inspect.Parameter.empty):
        return assumed()
    if kind in PYTHON_SCALARS:
        return Placeholder(PYTHON_SCALARS[kind])
    if (dtype := _dtype_of(kind)) is not None:
        return Placeholder(Scalar(dtype))
    if kind is np.ndarray and len(parts) == 2:
        return _array_from(*map(typing.get_args, parts))
    if kind is tuple and parts and ... not in parts:
        return tuple(map(read, parts))
    if kind is list and parts:
        return _list_of(read(parts[0]))
    if kind is dict:
        return OpenDict(lambda: read(parts[1]) if parts else assumed())
    if kind in (str, tuple, list) or kind in enclosing:
        return Placeholder(Opaque(kind))
    return _instance(kind, {}, enclosing) if _has_fields(kind) else assumed()


def _from_text(text: str, scope: Scope, read: Callable[[Any], Example]) -> Example:
    try:
        return read(eval(text, dict(scope)))  # As typing.get_type_hints does.
    except Exception:
        pass
    try:
        return _read(ast.parse(text, mode="eval").body, scope)
    except (SyntaxError, ValueError):
        return assumed()


def _dtype_of(kind: Any) -> np.dtype[Any] | None:
    return next(
        (x for x in (*DTYPES.values(), np.dtype(bool), np.dtype(int)) if x.type is kind), None
    )


def _array_from(extents: tuple[Any, ...], scalars: tuple[Any, ...]) -> Placeholder:
    """The example for ``np.ndarray[tuple[*extents], np.dtype[*scalars]]``."""
    declared = _dtype_of(scalars[0]) if scalars else None
    dtype = np.dtype(float) if declared is None else declared
    has_rank = bool(extents) and ... not in extents
    type_ = Array(dtype, len(extents), declared is not None) if has_rank else AnyRank(dtype)
    return Placeholder(type_, assumed=declared is None)


# Classes


def _has_fields(kind: type) -> bool:
    is_own = kind.__module__.partition(".")[0] not in ("typing", "collections", "numbers", "numpy")
    return is_named_tuple(kind) or (is_own and is_plain_class(kind))


def _instance(kind: Any, given: dict[str, Example], enclosing: tuple[type, ...]) -> Example:
    scope = vars(sys.modules[kind.__module__]) if kind.__module__ in sys.modules else {}
    fields = _fields(kind)
    if is_named_tuple(kind) and (extra := sorted(given.keys() - fields.keys())):
        raise SignatureError(f"{kind.__name__} has no field {extra[0]}")
    attributes = {
        name: given[name] if name in given else from_annotation(hint, scope, (*enclosing, kind))
        for name, hint in fields.items()
    } | given
    return kind._make(attributes.values()) if is_named_tuple(kind) else instance(kind, attributes)


def _fields(kind: Any) -> dict[str, Any]:
    """The attributes of an instance, with their annotations or those of like-named parameters."""
    bases = kind.__mro__[-2::-1]
    annotations = {name: x for base in bases for name, x in inspect.get_annotations(base).items()}
    if is_named_tuple(kind):
        return {name: annotations.get(name) for name in kind._fields}
    names = [x.name for x in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    for base in bases:
        for method in map(vars(base).get, ("__init__", "__post_init__")):
            if inspect.isfunction(method):
                names += _assigned_attributes(method)
                annotations = inspect.get_annotations(method) | annotations
    stored = [name for name in names if not isinstance(getattr(kind, name, None), property)]
    return {name: annotations.get(name) for name in stored}


def _assigned_attributes(method: Any) -> list[str]:
    """The names in each ``self.name = ...``."""
    receiver, steps = method.__code__.co_varnames[:1], list(dis.get_instructions(method))
    return [
        store.argval
        for load, store in zip(steps, steps[1:], strict=False)
        # Newer versions of Python load two variables with one instruction.
        if store.opname == "STORE_ATTR"
        and (load.argval[-1:] if isinstance(load.argval, tuple) else (load.argval,)) == receiver
    ]
