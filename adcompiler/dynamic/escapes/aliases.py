"""Refuse a write to the constant that ``stop_gradient`` or ``ignore`` made of an active array.

The constant shares the array's memory but not its shadow, so a write through it would leave the
shadow stale. It is therefore read-only, and NumPy raises a ValueError that a plain call would not.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from adcompiler.dynamic.core.refusals import refuse
from adcompiler.dynamic.rollback.muting import muted
from adcompiler.dynamic.rollback.state import snapshot
from adcompiler.objects.copying import map_data
from adcompiler.objects.memory import Alias, owner_of
from adcompiler.objects.structures import walk


def _is_protected(value: Any) -> bool:
    """Whether it is an array that is read-only only because of us."""
    if type(value) is not np.ndarray or value.flags.writeable:
        return False
    return type(owner := owner_of(value, ())) is Alias and owner.array.flags.writeable


def require_unprotected(written: Iterable[Any]) -> None:
    if any(map(_is_protected, written)):
        refuse(
            "this writes to a constant that shares its memory with a differentiated array",
            "copy the constant first, as in adcompiler.stop_gradient(x).copy()",
        )


def run_uncompiled(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Make a plain call. If it fails, but not on copies of such constants, it wrote to one."""
    try:
        return function(*args, **kwargs)
    except ValueError:
        protected = [part for _, part in walk((args, kwargs)) if _is_protected(part)]
        if protected and _runs_on_copies(function, args, kwargs):
            require_unprotected(protected)
        raise


def _runs_on_copies(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    before = snapshot([function, args, kwargs])
    args, kwargs = map_data((args, kwargs), lambda x: x.copy() if _is_protected(x) else x)
    try:
        with muted():
            function(*args, **kwargs)
    except Exception:
        return False
    finally:
        before.restore()
    return True
