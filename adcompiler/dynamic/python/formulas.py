"""Evaluate the formulas of dynamic code: as rows on numbers, and otherwise operator by operator."""

from __future__ import annotations

from functools import partial
from typing import Any

from adcompiler.dynamic.calls import call
from adcompiler.dynamic.codegen.formulas import Formula
from adcompiler.dynamic.core.ledger import current
from adcompiler.dynamic.modes.row_code import Run
from adcompiler.dynamic.modes.rows import RowCache, takes
from adcompiler.dynamic.python.operators import binary
from adcompiler.ir.nodes import Const


class FormulaSite(RowCache):
    """It keeps ``table[text]``, which dynamic code calls, at the head of its chain."""

    def __init__(self, formula: Formula, table: dict[str, Run], text: str) -> None:
        super().__init__(formula, partial(_evaluate, formula))
        self._table, self._text, self._is_warm = table, text, False
        table[text] = self.run

    def _install(self, run: Run) -> None:
        self._table[self._text] = run

    def _decline(self, leaves: tuple[Any, ...]) -> Any:
        result = _evaluate(self.formula, *leaves)
        if self._is_warm and (ledger := current()) is not None and takes(ledger, leaves):
            self.learn(ledger, leaves)
        self._is_warm = True  # Code that runs only once is not worth compiling.
        return result


def _evaluate(formula: Formula, *leaves: Any) -> Any:
    function, operands = formula
    values = []
    for operand in operands:
        if type(operand) is int:
            values.append(leaves[operand])
        elif type(operand) is Const:
            values.append(operand.value)
        else:
            values.append(_evaluate(operand, *leaves))  # type: ignore[arg-type]
    if len(values) == 1:
        return call(function, values[0])
    return binary(function, values[0], values[1])
