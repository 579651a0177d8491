"""Whether a region hands out text that it has made of an active number (``escapes/text.py``)."""

from __future__ import annotations

from itertools import compress

from adcompiler.analysis.aliases import Aliases
from adcompiler.analysis.influence import Influence
from adcompiler.ir.nodes import Operand, producer
from adcompiler.ir.types import List, Opaque
from adcompiler.specialize import Specialization

_TEXT = Opaque(str)


class TextMaking:
    def __init__(self, typed: Specialization) -> None:
        self._function, body = typed.function, typed.function.body
        leaving: list[Operand] = [*compress(body.params, typed.written), *body.results]
        self._texts = [x for x in leaving if isinstance(x.type, List) and _TEXT in x.type.columns]
        self._texts += [x for x in body.results if isinstance(x.type, Opaque) and producer(x)]
        self.is_possible = bool(self._texts)
        self._known: dict[tuple[bool, ...], bool] = {}

    def is_varied(self, active: tuple[bool, ...]) -> bool:
        """Whether these parameters have a bearing on it. So may any object, but for a string."""
        if active not in self._known:
            params = self._function.body.params
            objects = [x for x in params if isinstance(x.type, Opaque) and x.type != _TEXT]
            inputs = [*compress(params, active), *objects]
            varied = Influence(self._function, Aliases(self._function), inputs)
            self._known[active] = any(text in varied for text in self._texts)
        return self._known[active]
