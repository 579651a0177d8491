"""A record of the code that the calls of each differentiated function have run, for ``source``."""

from __future__ import annotations

from dataclasses import dataclass, field
from types import CodeType

from adcompiler.dynamic.codegen.versions import Version
from adcompiler.frontend.functions import CodeTable

_MOST_FUNCTIONS = 256


@dataclass
class Reached:
    """Each is a set, in the order in which its members first ran."""

    versions: dict[Version, None] = field(default_factory=dict)
    derivatives: dict[str, None] = field(default_factory=dict)  # The source of each region's.


_records: CodeTable[dict[tuple[bool, str], Reached]] = CodeTable(most=_MOST_FUNCTIONS)


def reached_from(code: CodeType, reverse: bool, target: str) -> Reached:
    if (records := _records.get(code)) is None:
        records = _records[code] = {}
    return records.setdefault((reverse, target), Reached())
