"""What ``groupby``, ``resample``, ``rolling``, ``expanding`` and ``ewm`` give for an active table.

pandas' own objects keep copies of the data, which would have no derivatives. A ``Split`` keeps just
the table and the calls that split it, and repeats those on whatever table a rule needs: the table
itself, its twin, or the numbers of its rows. Dynamic code hands ``invoke`` to ``grouping.py``.
"""

import inspect
from collections.abc import Iterator
from types import MethodType
from typing import Any, NamedTuple

from adcompiler_rules.containers import Arguments, Keywords


class Step(NamedTuple):
    method: str
    args: Arguments
    kwargs: Keywords


def replay(steps: tuple[Step, ...], table: Any) -> Any:
    for method, args, kwargs in steps:
        table = getattr(table, method)(*args, **kwargs)
    return table


class Split:
    def __init__(self, table: Any, steps: tuple[Step, ...], keys: dict[Any, Any]) -> None:
        """``keys`` has copies of the columns that the table is split by."""
        self._table, self._steps, self._keys = table, steps, keys

    def __getattr__(self, name: str) -> Any:
        return attribute(self, name, invoke)

    def __getitem__(self, key: Any) -> Any:
        return invoke(self, "__getitem__", key)

    def __iter__(self) -> Iterator[Any]:
        items: Iterator[Any] = invoke(self, "__iter__")
        return items

    def __len__(self) -> int:
        return len(replay(self._steps, self._table))


def invoke(split: Split, name: str, /, *args: Any, **kwargs: Any) -> Any:
    return getattr(replay(split._steps, split._table), name)(*args, **kwargs)


def attribute(split: Split, name: str, call: Any) -> Any:
    """A method, a column or a property. ``call`` does for the last two what ``invoke`` would."""
    if name.startswith("_"):
        raise AttributeError(name)
    own = replay(split._steps, split._table.copy(deep=False))
    if name == "nth" or inspect.ismethod(getattr(own, name)):
        return MethodType(MethodType(invoke, split), name)
    is_column = not (hasattr(type(own), name) or name in vars(own))
    return call(split, "__getitem__" if is_column else "__getattribute__", name)
