"""Which rules and markers a function may meet, for code that will run in another process."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from types import FunctionType
from typing import Any

from adcompiler.dynamic.core.reach import within_program
from adcompiler.frontend.bytecode import nested_code
from adcompiler.objects.libraries import is_library_file
from adcompiler.specialize.core.overrides import Override


def is_users(value: Any) -> bool:
    return type(value) is FunctionType and not is_library_file(value.__code__.co_filename)


def overrides_in_use(
    known: Sequence[Override], function: Any, others: Iterable[object] = ()
) -> list[Override]:
    """Those of ``known`` whose functions the user's code holds or mentions."""
    found: dict[int, Override] = {}
    held, names = set[int](), set[str]()
    roots: list[object] = [*others]
    while len(found) < len(known):
        for part in within_program(function, roots):
            held.add(id(part))
            for code in nested_code(part.__code__) if is_users(part) else ():
                names.update(code.co_names)
                held.update(id(part.__globals__.get(name)) for name in code.co_names)
        used = (x for x in known if id(x.function) in held or _name(x.function) in names)
        if not (new := {id(x): x for x in used if id(x) not in found}):
            break
        found |= new
        roots = list(new.values())  # A rule may call a function that has another.
    return list(found.values())


def _name(function: Any) -> str | None:
    return getattr(function, "__name__", None)
