"""Suggest a signature, by trying types for what has none until the function has a typed form."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from adcompiler.aot.signatures import DTYPES, Signature, SignatureError
from adcompiler.aot.subjects import Call, has_any_rank
from adcompiler.errors import CompileError, UntypableError
from adcompiler.ir import ops
from adcompiler.ir.types import PYTHON_SCALARS, AnyRank, Array, List, Numeric, Opaque, Scalar, Type
from adcompiler.objects.structures import children
from adcompiler.specialize import specialize
from adcompiler.specialize.core.placeholders import OpenDict, Placeholder

_MOST_TRIES = 40
_OPEN = "?"  # It stands for a type that is yet to be chosen.
_GUESSES = "f64[:]", "float", "f64[:, :]", "int", "dict[str, f64[:]]"


def suggested_signature(call: Call) -> str | None:
    """It keeps what is declared, and what typing has found. None if no guess has a typed form."""
    subject = call.subject
    scope = getattr(inspect.unwrap(subject.function), "__globals__", {})
    words: list[str] = []
    for argument in call.arguments:
        text, parameter = _spelled(argument.example), argument.parameter
        is_open = any(has_any_rank(x.type) for x in argument.placeholders())
        if parameter.default is parameter.empty or is_open:
            is_next = argument.variable == len(words)
            words.append(text if is_next else f"{argument.name}={text}")
    if subject.owner is not None and words[:1] == [subject.owner.__qualname__]:
        del words[0]
    name = getattr(subject.function, "__qualname__", "").rpartition("<locals>.")[2]
    name = name if name.replace(".", "_").isidentifier() else subject.name
    first, *rest = f"{name}({', '.join(words) or _OPEN * (not call.arguments)})".split(_OPEN)
    for guesses in itertools.islice(_simplest_first(len(rest)), _MOST_TRIES):
        text = first + "".join(itertools.chain(*zip(guesses, rest, strict=True)))
        try:
            trial = Call(replace(subject, signature=Signature.parse(text, scope)))
            typed = specialize(subject.function, trial.args, trial.kwargs)
        except (UntypableError, SignatureError, CompileError):
            continue
        if not any(isinstance(op, ops.Raise) for op in typed.function.body.ops):
            return text
    return None


def _simplest_first(count: int) -> Iterator[list[str]]:
    """All vectors, all numbers, and then more and more departures from vectors."""
    yield from ([guess] * count for guess in _GUESSES[: 2 if count else 1])
    for departures in range(1, count + 1):
        for places in itertools.combinations(range(count), departures):
            for others in itertools.product(_GUESSES[1:], repeat=departures):
                chosen = dict(zip(places, others, strict=True))
                yield [chosen.get(place, _GUESSES[0]) for place in range(count)]


def _spelled(example: Any) -> str:
    if isinstance(example, Placeholder):
        text = _spelled_type(example.type)
        return "float" if text == _OPEN and example.default is not inspect.Parameter.empty else text
    if isinstance(example, OpenDict):
        return f"dict[str, {_spelled(example.make_value())}]"
    if example is None or isinstance(example, (int, str)):
        return repr(example)
    parts = {key: _spelled(part) for key, part in children(example).items()}
    if type(example) in (tuple, list):
        return f"{type(example).__name__}[{', '.join(parts.values())}]"
    names = getattr(example, "_fields", parts)
    fields = [
        f"{name}={text}"
        for name, text in zip(names, parts.values(), strict=True)
        if _OPEN in text or type(example) is dict
    ]
    return type(example).__qualname__ + f"({', '.join(fields)})" * bool(fields)


def _spelled_type(type_: Type) -> str:
    if isinstance(type_, List):
        row = ", ".join(map(_spelled_type, type_.columns))
        return f"list[{row}]" if len(type_.columns) == 1 else f"list[tuple[{row}]]"
    if not isinstance(type_, Numeric):
        return type_.kind.__name__ if isinstance(type_, Opaque) else _OPEN
    if isinstance(type_, Scalar) and type_.flavor == "python":
        return next(kind.__name__ for kind, x in PYTHON_SCALARS.items() if x == type_)
    name = next((name for name, dtype in DTYPES.items() if dtype == type_.dtype), "bool")
    if isinstance(type_, AnyRank):
        return _OPEN if type_.dtype == np.float64 else f"{name}[:]"
    return f"{name}[{', '.join(':' * type_.rank)}]" if isinstance(type_, Array) else name
