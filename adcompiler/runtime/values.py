"""Typed code for a call itself, with no derivative of it. Any derivatives are inside the call."""

from __future__ import annotations

from adcompiler.ir.builder import Builder
from adcompiler.runtime.boundary import pack
from adcompiler.runtime.typed import Compiled, Draft, _filled


class TypedValue(Compiled):
    def build(self) -> Draft:
        body = self.function.body
        body.results = [pack(Builder(body), _filled(self.value, body.results))]
        return self.finish(self.function, summary="Value")
